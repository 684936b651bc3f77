//! Plans a whole run: surveys the harnesses, plans each file, and reviews the result.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use camino::Utf8Path;

use super::changes::Planner;
use super::file::Remarks;
use super::ledger::Ledger;
use super::records::{Coverage, Search};
use super::review::{idle, review, unmatched, veto};
use super::version::Version;
use super::{Part, Plan, Purpose};
use crate::document::Slot;
use crate::finding::{self};
use crate::harness::{CONTRADICTION, Certainty, Files, Owner, Survey, Target, Wanted};

/// How long a chain of rules may be that each hold only because of the last one's stale edit.
const MAX_PASSES: usize = 8;

pub fn plan(parts: &[Part], ledger: &Ledger, purpose: Purpose) -> Plan {
    let files = Files::default();
    let (mut plan, remarks, mut wanted) = settle(parts, ledger, purpose, &files);
    plan.findings.extend(remarks.findings.into_iter().chain(wanted.findings));
    if plan.is_void() {
        plan.findings.retain(|finding| finding.code == CONTRADICTION);
        plan.findings.truncate(1);
        return Plan { findings: plan.findings, ..Plan::default() };
    }
    plan.changes.sort_by(|a, b| a.file.path.cmp(&b.file.path));
    veto(parts, &files, &mut plan);
    if purpose != Purpose::Restore {
        review(parts, &files, &mut plan);
        let found_lines: HashSet<_> = remarks.found_lines.into_iter().collect();
        wanted.matched.retain(|rule| {
            found_lines.contains(rule) || !wanted.targets.values().any(|target| is_line_rule(target, rule))
        });
        for part in parts {
            plan.findings.extend(unmatched(part, &wanted.matched));
            plan.findings.extend(idle(part.policy));
        }
    }
    finding::sort(&mut plan.findings);
    plan
}

/// What a harness wants depends on what it reads, and it must not be misled by our own edits that
/// are about to go: the next run would disagree. So a run that prunes surveys the pruned files too.
fn settle(parts: &[Part], ledger: &Ledger, purpose: Purpose, files: &Files) -> (Plan, Remarks, Wanted) {
    let mut pruned = HashMap::<String, Version>::new();
    let mut passes = 0;
    loop {
        let mut wanted = Wanted::default();
        let seen = (!pruned.is_empty()).then(|| {
            let documents: Vec<_> = pruned.values().map(Version::document).collect();
            files.with(&pruned.keys().map(String::as_str).zip(&documents).collect())
        });
        let coverage = Coverage(survey(parts, seen.as_ref().unwrap_or(files), ledger, purpose, &mut wanted));
        drop(seen);
        for (_, target) in wanted.targets.iter_mut().filter(|(real, _)| pruned.contains_key(*real)) {
            match files.read(&target.file.path, target.file.document.format()) {
                Ok(live) => target.file = live,
                Err(_) => target.certainty = Certainty::Broken,
            }
        }
        let mut plan = Plan::default();
        let records = Search { files, coverage: &coverage, purpose }.records(ledger, &mut wanted, &mut plan);
        let mut planner =
            Planner::new(parts, files, &coverage, &ledger.blobs, purpose, plan, &wanted.findings);
        for (real, target) in
            wanted.targets.iter().filter(|(_, target)| target.certainty != Certainty::Broken)
        {
            planner.plan_file(target, records.get(real).map(AsRef::as_ref));
        }
        let Planner { plan, remarks, .. } = planner;
        let was_seen = |(real, version): (&String, &Version)| pruned.get(real) == Some(version);
        passes += 1;
        if purpose == Purpose::Restore || passes == MAX_PASSES || remarks.pruned.iter().all(was_seen) {
            return (plan, remarks, wanted);
        }
        pruned.extend(remarks.pruned);
    }
}

/// A rule that replaces a line has matched only if it found the line.
fn is_line_rule(target: &Target, rule: &Arc<str>) -> bool {
    rule.starts_with("lines.") && target.wants.iter().any(|want| want.rule == *rule)
}

/// Collects the wants, and returns an owner for each harness that was surveyed in full.
fn survey(
    parts: &[Part],
    files: &Files,
    ledger: &Ledger,
    purpose: Purpose,
    wanted: &mut Wanted,
) -> Vec<Owner> {
    let claimed = &|real: &str, slot: &Slot| {
        ledger.files.get(real).is_some_and(|record| record.claims().any(|claim| claim.slot == *slot))
    };
    let mut complete = Vec::new();
    for part in parts {
        wanted.findings.extend(part.policy.findings.iter().cloned());
        for harness in part.harnesses {
            let folders: Vec<_> = harness.folders().into_iter().map(Utf8Path::to_owned).collect();
            let owner = Owner {
                project: part.bounds.map(|bounds| bounds.root.clone()),
                harness: harness.name(),
                folders,
            };
            let first = Owner { folders: owner.folders.iter().take(1).cloned().collect(), ..owner.clone() };
            let rules = part.policy.rules(harness.name());
            let mut survey = Survey {
                policy: part.policy,
                bounds: part.bounds,
                rules,
                files,
                owner: Rc::new(first),
                complete: true,
                only_checks: purpose == Purpose::Check,
                wanted,
                claimed,
            };
            harness.survey(&mut survey);
            complete.extend(survey.complete.then_some(owner));
        }
    }
    complete
}
