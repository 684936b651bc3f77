//! Turns the outcome of each file into a change, a new record in the ledger, or nothing.

use std::collections::HashSet;

use camino::Utf8Path;

use super::file::{self, Failure, Outcome, Remarks, Scope};
use super::ledger::{Blobs, Holdings, Record};
use super::records::Coverage;
use super::{Action, BackupPlace, Change, Part, Plan, Purpose, Reason};
use crate::finding::{self, Finding};
use crate::harness::{self, File, Files, Owner, Target};

pub struct Planner<'a> {
    parts: &'a [Part<'a>],
    files: &'a Files,
    coverage: &'a Coverage,
    blobs: &'a Blobs,
    purpose: Purpose,
    pub plan: Plan,
    /// The files in which the survey found a rule that cannot be met.
    unmet: HashSet<&'a Utf8Path>,
    pub remarks: Remarks,
}

fn unmet_files(findings: &[Finding]) -> HashSet<&Utf8Path> {
    findings
        .iter()
        .filter(|finding| finding.level == finding::Level::Unmet)
        .filter_map(|finding| finding.path.as_deref())
        .collect()
}

fn part_of<'a>(parts: &'a [Part<'a>], owner: &Owner) -> Option<&'a Part<'a>> {
    parts.iter().find(|part| owner.is_of(part.bounds.map(|bounds| &*bounds.root)))
}

impl<'a> Planner<'a> {
    /// `surveyed` is what the harnesses found while they collected their wants.
    pub fn new(
        parts: &'a [Part<'a>],
        files: &'a Files,
        coverage: &'a Coverage,
        blobs: &'a Blobs,
        purpose: Purpose,
        plan: Plan,
        surveyed: &'a [Finding],
    ) -> Self {
        Self {
            parts,
            files,
            coverage,
            blobs,
            purpose,
            plan,
            unmet: unmet_files(surveyed),
            remarks: Remarks::default(),
        }
    }

    pub fn plan_file(&mut self, target: &Target, record: Option<&Record>) {
        let file = &target.file;
        let holdings = record.map(|record| record.holdings(&file.document, self.blobs)).unwrap_or_default();
        let remarked = self.remarks.findings.len();
        let outcome = match self.outcome(target, &holdings) {
            Ok(outcome) => outcome,
            Err(finding) => return self.plan.findings.push(finding),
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
                let record = record_with(holdings.into_owned(), Some(outcome.holdings.clone()));
                self.push_change(target, record, outcome);
            }
            outcome => {
                let unmet = self.unmet.contains(&*file.path)
                    || !unmet_files(&self.remarks.findings[remarked..]).is_empty();
                self.plan.right += usize::from(!unmet && target.is_covered && file.document.exists());
                if record.is_some_and(|record| outcome.is_some() || record.pending.is_some()) {
                    let done = outcome.map_or_else(|| holdings.into_owned(), |outcome| outcome.holdings);
                    self.plan.bookkeeping.push((file.real.to_string(), Some(record_with(done, None))));
                }
            }
        }
    }

    fn outcome(&mut self, target: &Target, holdings: &Holdings) -> Result<Option<Outcome>, Finding> {
        let file = &target.file;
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
            blobs: self.blobs,
            has_rule: &|claim| {
                part_of(self.parts, &claim.owner).is_some_and(|part| {
                    let r = part.policy.rules(claim.owner.harness);
                    r.agents
                        .iter()
                        .map(|r| &r.id)
                        .chain(r.blocks.iter().map(|r| &r.id))
                        .chain(r.lines.iter().map(|r| &r.id))
                        .chain(r.mcp.iter().map(|r| &r.id))
                        .chain(r.settings.iter().map(|r| &r.id))
                        .any(|id| *id == claim.rule)
                })
            },
        };
        file::plan(target, holdings, &scope, &mut self.remarks).map_err(|failure| match failure {
            Failure::File(finding) => finding,
            Failure::Contradiction(first, second) => {
                let policy = part_of(self.parts, &first.owner).unwrap_or(&self.parts[0]).policy;
                let about = format!("{} in {}", first.slot, file.path);
                harness::contradiction(policy, [&first.rule, &second.rule], &about)
            }
        })
    }

    fn push_change(&mut self, target: &Target, record: Record, outcome: Outcome) {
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
            return;
        }
        if file.hard_linked {
            let finding =
                Finding::warning("hard-link", "the file has other hard links, which keep the old content")
                    .at(&file.path);
            self.plan.findings.push(finding.help("use a symbolic link instead"));
        }
        let wanting = target.wants.first().map(|want| &want.owner);
        let Some(owner) = wanting.or(record.done.claims.first().map(|claim| &claim.owner)) else {
            return;
        };
        let (harness, part) = (owner.harness, part_of(self.parts, owner));
        let is_as_we_left_it = record.done.fit(&file.document);
        // The name of a project's file may lie in a linked folder outside it.
        let suffix = part
            .filter(|part| part.bounds.is_none() || file.path == file.real)
            .and_then(|part| part.policy.backup.beside.clone());
        let place = suffix.map_or(BackupPlace::State, BackupPlace::Beside);
        let Outcome { document, edits, .. } = outcome;
        let backup = match record.backed_up {
            _ if !file.document.exists() => None,
            false => (!(record.done.created && is_as_we_left_it)).then_some(place),
            true => {
                let takes_away = edits.iter().any(|edit| edit.action != Action::Add);
                (takes_away && !is_as_we_left_it).then_some(BackupPlace::Replaced)
            }
        };
        self.plan.changes.push(Change {
            file: file.clone(),
            document,
            harness,
            edits,
            access: target.access,
            backup,
            record,
        });
    }
}
