//! What the subjects make of a finished plan: the changes that they veto, and what will still not work.

use std::rc::Rc;

use super::Plan;
use crate::engine::{File, Files, Subject};

/// Drops the changes that would break a subject, until those that are left are safe together.
pub fn veto(subjects: &[&dyn Subject], files: &Files, plan: &mut Plan) {
    while let (Some(planned), changed) = once_applied(files, plan) {
        for subject in subjects {
            for finding in subject.vetoes(files, &planned, &changed) {
                plan.changes.retain(|change| finding.path.as_ref() != Some(&change.file.path));
                plan.findings.push(finding.harness(&subject.owner().harness));
            }
        }
        if plan.changes.len() == changed.len() {
            return;
        }
    }
}

pub fn review(subjects: &[&dyn Subject], files: &Files, plan: &mut Plan) {
    let (planned, changed) = once_applied(files, plan);
    for subject in subjects {
        for finding in subject.review(planned.as_ref().unwrap_or(files), &changed) {
            plan.findings.push(finding.harness(&subject.owner().harness));
        }
    }
}

/// The files as the plan leaves them, if it changes any, and those that it changes as they are now.
fn once_applied(files: &Files, plan: &Plan) -> (Option<Files>, Vec<Rc<File>>) {
    let documents = plan.changes.iter().map(|change| (change.file.real.as_str(), &change.document)).collect();
    let changed = plan.changes.iter().map(|change| change.file.clone()).collect();
    ((!plan.changes.is_empty()).then(|| files.with(&documents)), changed)
}
