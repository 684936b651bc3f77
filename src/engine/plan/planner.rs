//! Plans a whole run: surveys the subjects, plans each file, and reviews the result.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::changes::Planner;
use super::file::Remarks;
use super::records::{Coverage, Search};
use super::review::{review, veto};
use super::spared::{self, Terms};
use super::version::Version;
use super::{Plan, Purpose};
use crate::document::Slot;
use crate::engine::ledger::Ledger;
use crate::engine::{Certainty, File, Files, Owner, Subject, Survey, Wanted};
use crate::system::finding::{self, Code};

/// How long a chain of rules may be that each hold only because of the last one's stale edit.
const MAX_PASSES: usize = 8;

pub fn plan(subjects: &[&dyn Subject], ledger: &Ledger, purpose: Purpose) -> Plan {
    plan_on(subjects, ledger, purpose, &Terms::default())
}

pub fn plan_on(subjects: &[&dyn Subject], ledger: &Ledger, purpose: Purpose, terms: &Terms) -> Plan {
    let files = &terms.files;
    let (mut plan, remarks, wanted) = settle(subjects, ledger, purpose, terms);
    plan.findings.extend(remarks.findings.into_iter().chain(wanted.findings));
    if plan.is_void() {
        plan.findings.retain(|finding| finding.code == Code::Contradiction);
        plan.findings.truncate(1);
        return Plan { findings: plan.findings, ..Plan::default() };
    }
    plan.changes.sort_by(|a, b| a.file.path.cmp(&b.file.path));
    veto(subjects, files, &mut plan);
    if purpose != Purpose::Restore {
        review(subjects, files, &mut plan);
    }
    plan.folders.extend(wanted.folders);
    plan.matched = wanted.matched;
    plan.reached = wanted.reached;
    plan.matched.extend(remarks.found_lines);
    finding::sort(&mut plan.findings);
    plan
}

/// What a harness wants depends on what it reads, and it must not be misled by our own edits that
/// are about to go: the next run would disagree. So a run that prunes surveys the pruned files too.
fn settle(
    subjects: &[&dyn Subject],
    ledger: &Ledger,
    purpose: Purpose,
    terms: &Terms,
) -> (Plan, Remarks, Wanted) {
    let files = &terms.files;
    let mut pruned = HashMap::<String, Version>::new();
    let mut passes = 0;
    loop {
        let mut wanted = Wanted::default();
        let seen = (!pruned.is_empty()).then(|| {
            let documents: Vec<_> = pruned.values().map(Version::document).collect();
            files.with(&pruned.keys().map(String::as_str).zip(&documents).collect())
        });
        let coverage =
            Coverage(survey(subjects, seen.as_ref().unwrap_or(files), ledger, purpose, &mut wanted));
        drop(seen);
        files.forget_foresight();
        for (_, target) in wanted.targets.iter_mut().filter(|(real, _)| pruned.contains_key(*real)) {
            match files.read(&target.file.path, target.file.document.format()) {
                Ok(live) => target.file = live,
                Err(_) => target.certainty = Certainty::Broken,
            }
        }
        let (mut plan, mut remarks) = (Plan::default(), Remarks::default());
        let records = Search { files, coverage: &coverage, purpose }.records(ledger, &mut wanted, &mut plan);
        if let Some(spares) = terms.spares {
            for (real, target) in &mut wanted.targets {
                spared::set_aside(target, records.get(real).map(AsRef::as_ref), spares);
            }
        }
        let mut planner =
            Planner::new(subjects, files, &coverage, &ledger.blobs, purpose, plan, &wanted.findings);
        for (real, target) in
            wanted.targets.iter().filter(|(_, target)| target.certainty != Certainty::Broken)
        {
            planner.plan_file(target, records.get(real).map(AsRef::as_ref), &mut remarks);
        }
        let plan = planner.plan;
        let was_seen = |(real, version): (&String, &Version)| pruned.get(real) == Some(version);
        passes += 1;
        if purpose == Purpose::Restore || passes == MAX_PASSES || remarks.pruned.iter().all(was_seen) {
            return (plan, remarks, wanted);
        }
        pruned.extend(remarks.pruned);
    }
}

/// Collects the wants, and returns an owner for each harness that was surveyed in full.
fn survey(
    subjects: &[&dyn Subject],
    files: &Files,
    ledger: &Ledger,
    purpose: Purpose,
    wanted: &mut Wanted,
) -> Vec<Owner> {
    let slots_by_file = RefCell::new(HashMap::<&str, HashSet<&Slot>>::new());
    let claimed = |real: &str, slot: &Slot| {
        ledger.files.get_key_value(real).is_some_and(|(real, record)| {
            let slots = || record.claims().map(|claim| &claim.slot).collect();
            slots_by_file.borrow_mut().entry(real).or_insert_with(slots).contains(slot)
        })
    };
    let is_our_copy = |file: &File| {
        let record = ledger.files.get(file.real.as_str());
        record.is_some_and(|record| record.claims().any(|claim| claim.is_of_whole(&file.document)))
    };
    let mut complete = Vec::new();
    for subject in subjects {
        let owner = subject.owner();
        let in_own_folder =
            Owner { folders: owner.folders.iter().take(1).cloned().collect(), ..owner.clone() };
        wanted.is_partial = false;
        subject.survey(&mut Survey {
            policy: subject.policy(),
            bounds: subject.bounds(),
            rules: &(),
            files,
            owner: Rc::new(in_own_folder),
            only_checks: purpose == Purpose::Check,
            wanted,
            claimed: &claimed,
            is_our_copy: &is_our_copy,
            ledger,
        });
        if !wanted.is_partial {
            complete.push(owner);
        }
    }
    complete
}
