//! Plans a whole run: surveys the harnesses, plans each file, and reviews the result.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use camino::Utf8Path;

use super::file::{self, Failure, Outcome, Remarks, Scope};
use super::ledger::{Holdings, Ledger, Record};
use super::records::{Coverage, Search};
use super::version::Version;
use super::{BackupPlace, Change, Part, Plan, Purpose, Reason};
use crate::document::Slot;
use crate::finding::{self, Finding};
use crate::harness::{self, CONTRADICTION, Certainty, File, Files, Owner, Survey, Target, Wanted};

/// How long a chain of rules may be that each hold only because of the last one's stale edit.
const MAX_PASSES: usize = 8;

pub fn plan(parts: &[Part], ledger: &Ledger, purpose: Purpose) -> Plan {
    let files = Files::default();
    for part in parts {
        part.harnesses.iter().for_each(|harness| harness.prepare(part.policy.rules(harness.name()), &files));
    }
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
        parts.iter().for_each(|part| plan.findings.extend(unmatched(part, &wanted.matched)));
    }
    finding::sort(&mut plan.findings);
    if !plan.has_work() {
        // The process is about to end, and freeing thousands of files would be a tenth of its time.
        std::mem::forget((files, wanted.targets));
    }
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
        let coverage = Coverage(survey(parts, seen.as_ref().unwrap_or(files), ledger, &mut wanted));
        drop(seen);
        for (_, target) in wanted.targets.iter_mut().filter(|(real, _)| pruned.contains_key(*real)) {
            match files.read(&target.file.path, target.file.document.format()) {
                Ok(live) => target.file = live,
                Err(_) => target.certainty = Certainty::Broken,
            }
        }
        let mut plan = Plan::default();
        let records = Search { files, coverage: &coverage, purpose }.records(ledger, &mut wanted, &mut plan);
        let mut planner = Planner {
            parts,
            files,
            coverage: &coverage,
            purpose,
            plan,
            unmet: unmet_files(&wanted.findings),
            remarks: Remarks::default(),
        };
        for (real, target) in
            wanted.targets.iter().filter(|(_, target)| target.certainty != Certainty::Broken)
        {
            planner.plan_file(target, records.get(real).map(|(key, record)| (key.as_str(), *record)));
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
fn survey(parts: &[Part], files: &Files, ledger: &Ledger, wanted: &mut Wanted) -> Vec<Owner> {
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
                wanted,
                claimed,
            };
            harness.survey(&mut survey);
            complete.extend(survey.complete.then_some(owner));
        }
    }
    complete
}

struct Planner<'a> {
    parts: &'a [Part<'a>],
    files: &'a Files,
    coverage: &'a Coverage,
    purpose: Purpose,
    plan: Plan,
    /// The files in which the survey found a rule that cannot be met.
    unmet: HashSet<&'a Utf8Path>,
    remarks: Remarks,
}

fn unmet_files(findings: &[Finding]) -> HashSet<&Utf8Path> {
    findings
        .iter()
        .filter(|finding| finding.level == finding::Level::Unmet)
        .filter_map(|finding| finding.path.as_deref())
        .collect()
}

fn part_of<'a>(parts: &'a [Part<'a>], owner: &Owner) -> Option<&'a Part<'a>> {
    parts.iter().find(|part| part.bounds.map(|bounds| &bounds.root) == owner.project.as_ref())
}

impl Planner<'_> {
    fn plan_file(&mut self, target: &Target, known: Option<(&str, &Record)>) {
        let file = &target.file;
        let record = known.map(|(_, record)| record);
        let holdings = record.map(|record| record.holdings(&file.document)).unwrap_or_default();
        let is_pristine = |file: &File| {
            self.parts
                .iter()
                .flat_map(|part| part.harnesses)
                .any(|harness| harness.is_pristine(file, self.files))
        };
        let reason = if self.purpose == Purpose::Restore { Reason::Restore } else { Reason::Prune };
        // A file of a project may have become a link to elsewhere since we edited it.
        let in_bounds = |owner: &Owner| {
            part_of(self.parts, owner)
                .is_some_and(|part| part.bounds.is_none_or(|bounds| bounds.holds(&file.real)))
        };
        let scope = Scope {
            reason,
            covers: &|owner| self.coverage.covers(owner) && in_bounds(owner),
            is_pristine: &is_pristine,
        };
        let remarked = self.remarks.findings.len();
        let outcome = match file::plan(target, &holdings, &scope, &mut self.remarks) {
            Ok(outcome) => outcome,
            Err(Failure::File(finding)) => return self.plan.findings.push(finding),
            Err(Failure::Contradiction(first, second)) => {
                let about = format!("{} in {}", first.slot, file.path);
                return self.plan.findings.push(harness::contradiction(
                    part_of(self.parts, &first.owner).unwrap_or(&self.parts[0]).policy,
                    [&first.rule, &second.rule],
                    &about,
                ));
            }
        };
        let locks = || {
            record.filter(|_| target.locks.is_empty()).map_or(&target.locks, |record| &record.locks).clone()
        };
        let record_with = |done: Holdings, pending: Option<Holdings>| {
            let backed_up = record.is_some_and(|record| record.backed_up);
            Record {
                path: file.path.clone(),
                format: file.document.format(),
                locks: locks(),
                backed_up,
                done,
                pending,
            }
        };
        let differs = |outcome: &Outcome| {
            outcome.document.exists() != file.document.exists() || outcome.document.text() != file.text()
        };
        match outcome {
            Some(outcome) if differs(&outcome) => {
                // A file that has moved keeps its record even if the write then fails.
                let moved = known.filter(|(key, _)| *key != file.real).map(|(key, _)| {
                    let record = record_with(holdings.clone().into_owned(), None);
                    [(key.to_owned(), None), (file.real.to_string(), Some(record))]
                });
                let record = record_with(holdings.into_owned(), Some(outcome.holdings.clone()));
                if self.push_change(target, record, outcome) {
                    self.plan.bookkeeping.extend(moved.into_iter().flatten());
                }
            }
            outcome => {
                let unmet = self.unmet.contains(&*file.path)
                    || !unmet_files(&self.remarks.findings[remarked..]).is_empty();
                self.plan.right += usize::from(!unmet && target.is_covered && file.document.exists());
                if let Some((key, _)) =
                    known.filter(|(_, record)| outcome.is_some() || record.pending.is_some())
                {
                    let done = outcome.map_or_else(|| holdings.into_owned(), |outcome| outcome.holdings);
                    self.plan.bookkeeping.push((key.to_owned(), Some(record_with(done, None))));
                }
            }
        }
    }

    /// False if the file cannot be changed.
    fn push_change(&mut self, target: &Target, record: Record, outcome: Outcome) -> bool {
        let file = &target.file;
        if file.read_only && self.purpose != Purpose::Check {
            let link =
                if file.real == file.path { String::new() } else { format!(" (it links to {})", file.real) };
            let finding =
                Finding::error("read-only", format!("the file needs a change but is read-only{link}"))
                    .at(&file.path);
            self.plan
                .findings
                .push(finding.help("make it writable, or make the change where the file is generated"));
            return false;
        }
        if file.hard_linked {
            let finding =
                Finding::warning("hard-link", "the file has other hard links, which keep the old content")
                    .at(&file.path);
            self.plan.findings.push(finding.help("use a symbolic link instead"));
        }
        let owners = || {
            target
                .wants
                .iter()
                .map(|want| &want.owner)
                .chain(record.done.claims.iter().map(|claim| &claim.owner))
        };
        let Some((harness, part)) = owners().next().map(|owner| (owner.harness, part_of(self.parts, owner)))
        else {
            return false;
        };
        let all_ours = record.done.created
            && record.done.rewind.as_ref().is_some_and(|rewind| rewind.fits(&file.document));
        // The name of a project's file may lie in a linked folder outside it.
        let suffix = part
            .filter(|part| part.bounds.is_none() || file.path == file.real)
            .and_then(|part| part.policy.backup.beside.clone());
        let place = suffix.map_or(BackupPlace::State, BackupPlace::Beside);
        let backup = (file.document.exists() && !record.backed_up && !all_ours).then_some(place);
        let Outcome { document, edits, .. } = outcome;
        self.plan.changes.push(Change {
            file: file.clone(),
            document,
            harness,
            edits,
            access: target.access,
            backup,
            record,
        });
        true
    }
}

/// The files as the plan leaves them, if it changes any, and those that it changes as they are now.
fn outcome(files: &Files, plan: &Plan) -> (Option<Files>, Vec<Rc<File>>) {
    let documents = plan.changes.iter().map(|change| (change.file.real.as_str(), &change.document)).collect();
    let changed = plan.changes.iter().map(|change| change.file.clone()).collect();
    ((!plan.changes.is_empty()).then(|| files.with(&documents)), changed)
}

/// Drops the changes that would break a harness, until those that are left are safe together.
fn veto(parts: &[Part], files: &Files, plan: &mut Plan) {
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

fn review(parts: &[Part], files: &Files, plan: &mut Plan) {
    let (planned, changed) = outcome(files, plan);
    for part in parts {
        for harness in part.harnesses {
            let findings = harness.review(
                part.policy.rules(harness.name()),
                planned.as_ref().unwrap_or(files),
                &changed,
            );
            plan.findings.extend(findings.into_iter().map(|finding| finding.harness(harness.name().key())));
        }
    }
}

/// The rules that found nothing in any harness that they were tried on.
fn unmatched(part: &Part, matched: &foldhash::HashSet<Arc<str>>) -> Vec<Finding> {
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
