//! What the harnesses make of a finished plan: the changes that they veto, and what will still not work.

use std::rc::Rc;
use std::sync::Arc;

use super::{Part, Plan};
use crate::finding::Finding;
use crate::harness::{File, Files};

/// Drops the changes that would break a harness, until those that are left are safe together.
pub fn veto(parts: &[Part], files: &Files, plan: &mut Plan) {
    while let (Some(planned), changed) = outcome(files, plan) {
        for harness in parts.iter().flat_map(|part| part.harnesses) {
            for finding in harness.vetoes(files, &planned, &changed) {
                plan.changes.retain(|change| finding.path.as_ref() != Some(&change.file.path));
                plan.findings.push(finding.harness(harness.name().key()));
            }
        }
        if plan.changes.len() == changed.len() {
            return;
        }
    }
}

pub fn review(parts: &[Part], files: &Files, plan: &mut Plan) {
    let (planned, changed) = outcome(files, plan);
    for part in parts {
        for harness in part.harnesses {
            let rules = part.policy.rules(harness.name());
            let findings = harness.review(rules, planned.as_ref().unwrap_or(files), &changed);
            plan.findings.extend(findings.into_iter().map(|finding| finding.harness(harness.name().key())));
        }
    }
}

/// The rules that found nothing in any harness that they were tried on.
pub fn unmatched(part: &Part, matched: &foldhash::HashSet<Arc<str>>) -> Vec<Finding> {
    let required = part.harnesses.iter().flat_map(|harness| part.policy.rules(harness.name()).selecting());
    let finding = |id: &Arc<str>| {
        let help = "check its `match`, `holds` and `starts_with`, or mark it `optional = true`";
        part.policy.point_at_rule(
            Finding::warning("rule-unmatched", format!("{id} matches nothing")).rule(id).help(help),
            id,
            "this rule",
        )
    };
    required.filter(|id| !matched.contains(*id)).map(finding).collect()
}

/// The files as the plan leaves them, if it changes any, and those that it changes as they are now.
fn outcome(files: &Files, plan: &Plan) -> (Option<Files>, Vec<Rc<File>>) {
    let documents = plan.changes.iter().map(|change| (change.file.real.as_str(), &change.document)).collect();
    let changed = plan.changes.iter().map(|change| change.file.clone()).collect();
    ((!plan.changes.is_empty()).then(|| files.with(&documents)), changed)
}
