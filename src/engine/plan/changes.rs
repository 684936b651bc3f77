//! Turns the outcome of each file into a change, a new record in the ledger, or nothing.

use std::collections::HashSet;

use camino::Utf8Path;

use super::copies;
use super::file::{self, Failure, Planned, Remarks, Scope};
use super::records::Coverage;
use super::{Action, BackupPlace, Change, Plan, Purpose, Reason};
use crate::document::Slot;
use crate::engine::ledger::{Blobs, Claim, Holdings, Record};
use crate::engine::{File, Files, Goal, Owner, Subject, Target, contradiction};
use crate::system::durable::Access;
use crate::system::finding::{self, Code, Finding};

pub struct Planner<'a> {
    subjects: &'a [&'a dyn Subject],
    files: &'a Files,
    coverage: &'a Coverage,
    blobs: &'a Blobs,
    purpose: Purpose,
    pub plan: Plan,
    /// The files in which the survey found a rule that cannot be met.
    unmet: HashSet<&'a Utf8Path>,
}

fn unmet_files(findings: &[Finding]) -> HashSet<&Utf8Path> {
    findings
        .iter()
        .filter(|finding| finding.level == finding::Level::Unmet)
        .filter_map(|finding| finding.path.as_deref())
        .collect()
}

fn is_checked(target: &Target) -> bool {
    let must_be_absent =
        || target.wants.iter().any(|want| want.slot == Slot::File && want.goal == Goal::Absent);
    target.is_covered && (target.file.document.exists() || must_be_absent())
}

impl<'a> Planner<'a> {
    /// `surveyed` is what the harnesses found while they collected their wants.
    pub fn new(
        subjects: &'a [&'a dyn Subject],
        files: &'a Files,
        coverage: &'a Coverage,
        blobs: &'a Blobs,
        purpose: Purpose,
        plan: Plan,
        surveyed: &'a [Finding],
    ) -> Self {
        Self { subjects, files, coverage, blobs, purpose, plan, unmet: unmet_files(surveyed) }
    }

    pub fn plan_file(&mut self, target: &Target, record: Option<&Record>, remarks: &mut Remarks) {
        let file = &target.file;
        let holdings = record.map(|record| record.holdings(&file.document, self.blobs)).unwrap_or_default();
        let remarked = remarks.findings.len();
        let outcome = match self.outcome(target, &holdings, remarks) {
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
        let differs = |outcome: &Planned| {
            outcome.document.exists() != file.document.exists() || outcome.document.text() != file.text()
        };
        match outcome {
            Some(outcome) if differs(&outcome) => {
                let record = record_with(holdings.into_owned(), Some(outcome.holdings.clone()));
                self.push_change(target, record, outcome);
            }
            outcome => {
                let unmet = self.unmet.contains(&*file.path)
                    || !unmet_files(&remarks.findings[remarked..]).is_empty();
                self.plan.right += usize::from(!unmet && is_checked(target));
                if record.is_some_and(|record| outcome.is_some() || record.pending.is_some()) {
                    let done = outcome.map_or_else(|| holdings.into_owned(), |outcome| outcome.holdings);
                    self.plan.bookkeeping.push((file.real.to_string(), Some(record_with(done, None))));
                }
            }
        }
    }

    /// Any of those under the owner's policy, since they share it and its bounds.
    fn subject_of(&self, owner: &Owner) -> Option<&'a dyn Subject> {
        self.subjects
            .iter()
            .copied()
            .find(|subject| owner.is_of(subject.bounds().map(|bounds| &*bounds.root)))
    }

    fn outcome(
        &self,
        target: &Target,
        holdings: &Holdings,
        remarks: &mut Remarks,
    ) -> Result<Option<Planned>, Finding> {
        let file = &target.file;
        // A file of a project may have become a link to elsewhere since we edited it.
        let in_bounds =
            |subject: &dyn Subject| subject.bounds().is_none_or(|bounds| bounds.holds(&file.real));
        let scope = Scope {
            reason: if self.purpose == Purpose::Restore { Reason::Restore } else { Reason::Prune },
            covers: &|owner| self.coverage.covers(owner) && self.subject_of(owner).is_some_and(in_bounds),
            has_rule: &|Claim { owner, rule, .. }| {
                self.subject_of(owner).is_some_and(|subject| subject.policy().has_rule(&owner.harness, rule))
            },
            is_as_shipped: &|file: &File| self.subjects.iter().any(|it| it.is_as_shipped(file, self.files)),
            blobs: self.blobs,
        };
        let explain = |failure: Failure| match failure {
            Failure::File(finding) => finding,
            Failure::Contradiction(first, second) => {
                let policy = self.subject_of(&first.owner).unwrap_or(self.subjects[0]).policy();
                contradiction(
                    policy,
                    [&first.rule, &second.rule],
                    &format!("{} in {}", first.slot, file.path),
                )
            }
        };
        let folded = copies::fold(target, holdings, &scope, remarks, &explain)?;
        let mut planned =
            file::plan(folded.as_ref().unwrap_or(target), holdings, &scope, remarks).map_err(explain)?;
        if let Some(planned) = &mut planned
            && planned.holdings.has_removed_the_file()
        {
            planned.holdings.access = Access::of(&file.real).or(holdings.access);
        }
        Ok(planned)
    }

    fn push_change(&mut self, target: &Target, record: Record, outcome: Planned) {
        let file = &target.file;
        if file.read_only && self.purpose != Purpose::Check {
            let link =
                if file.real == file.path { String::new() } else { format!(" (it links to {})", file.real) };
            let finding =
                Finding::error(Code::ReadOnly, format!("the file needs a change but is read-only{link}"))
                    .at(&file.path);
            self.plan
                .findings
                .push(finding.help("make it writable, or make the change where the file is generated"));
            return;
        }
        if file.hard_linked {
            let finding =
                Finding::warning(Code::HardLink, "the file has other hard links, which keep the old content")
                    .at(&file.path);
            self.plan.findings.push(finding.help("use a symbolic link instead"));
        }
        let wanting = target.wants.first().map(|want| &want.owner);
        let Some(owner) = wanting.or(record.done.claims.first().map(|claim| &claim.owner)) else {
            return;
        };
        let harness = owner.harness.clone();
        let is_as_we_left_it = record.done.fit(&file.document);
        // The name of a project's file may lie in a linked folder outside it.
        let subject =
            self.subject_of(owner).filter(|subject| subject.bounds().is_none() || file.path == file.real);
        let place = match subject.and_then(|subject| subject.policy().backup_suffix()) {
            Some(suffix) => BackupPlace::Beside(suffix.to_owned()),
            None => BackupPlace::State,
        };
        let Planned { document, edits, .. } = outcome;
        let backup = match record.backed_up {
            _ if !file.document.exists() => None,
            false => (!(record.done.created && is_as_we_left_it)).then_some(place),
            true => {
                let takes_away = edits.iter().any(|edit| edit.action != Action::Add);
                (takes_away && !is_as_we_left_it).then_some(BackupPlace::Replaced)
            }
        };
        let access = match record.done.access {
            Some(as_removed) if target.wants.is_empty() => as_removed,
            _ => target.access,
        };
        self.plan.changes.push(Change {
            file: file.clone(),
            document,
            harness,
            edits,
            access,
            backup,
            record,
        });
    }
}
