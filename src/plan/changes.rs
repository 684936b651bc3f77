//! Turns the outcome of each file into a change, a new record in the ledger, or nothing.

use std::collections::HashSet;

use camino::Utf8Path;

use super::file::{self, Failure, Outcome, Remarks, Scope};
use super::ledger::{Holdings, Record};
use super::records::Coverage;
use super::{BackupPlace, Change, Part, Plan, Purpose, Reason};
use crate::finding::{self, Finding};
use crate::harness::{self, File, Files, Owner, Target};

pub struct Planner<'a> {
    parts: &'a [Part<'a>],
    files: &'a Files,
    coverage: &'a Coverage,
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
    parts.iter().find(|part| part.bounds.map(|bounds| &bounds.root) == owner.project.as_ref())
}

impl<'a> Planner<'a> {
    /// `surveyed` is what the harnesses found while they collected their wants.
    pub fn new(
        parts: &'a [Part<'a>],
        files: &'a Files,
        coverage: &'a Coverage,
        purpose: Purpose,
        plan: Plan,
        surveyed: &'a [Finding],
    ) -> Self {
        Self {
            parts,
            files,
            coverage,
            purpose,
            plan,
            unmet: unmet_files(surveyed),
            remarks: Remarks::default(),
        }
    }

    /// `known` is the file's record in the ledger, with its key there.
    pub fn plan_file(&mut self, target: &Target, known: Option<(&str, &Record)>) {
        let file = &target.file;
        let record = known.map(|(_, record)| record);
        let holdings = record.map(|record| record.holdings(&file.document)).unwrap_or_default();
        let remarked = self.remarks.findings.len();
        let outcome = match self.outcome(target, &holdings) {
            Ok(outcome) => outcome,
            Err(finding) => return self.plan.findings.push(finding),
        };
        let locks = || {
            record.filter(|_| target.locks.is_empty()).map_or(&target.locks, |record| &record.locks).clone()
        };
        let record_with = |done: Holdings, pending: Option<Holdings>| {
            // What stands in a vanished file's place may be another one, of which there is no backup.
            let backed_up = known.is_some_and(|(key, record)| record.backed_up && key == file.real);
            Record {
                path: file.path.clone(),
                linked: file.linked,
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
        let wanting = target.wants.first().map(|want| &want.owner);
        let Some(owner) = wanting.or(record.done.claims.first().map(|claim| &claim.owner)) else {
            return false;
        };
        let (harness, part) = (owner.harness, part_of(self.parts, owner));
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
