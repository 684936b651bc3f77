//! The order of the edits in one file, and what is said about those that are not made.

use std::sync::Arc;

use serde_json::Value;

use super::Reason;
use super::draft::Draft;
use super::ledger::{Claim, equal};
use super::version::Version;
use crate::document::{Fault, FaultKind, Slot};
use crate::finding::{Finding, Level};
use crate::harness::{Goal, Target, Want, Yields, glue};

/// What to put into the slot, if it is not right as it is.
pub fn change_for<'a>(want: &'a Want, live: Option<&Value>) -> Option<Option<&'a Value>> {
    match (&want.goal, live) {
        // A line is replaced, never added.
        (Goal::Is(_), None) if matches!(want.slot, Slot::Line { .. }) => None,
        (Goal::Is(value), _) if !equal(Some(value), live) => Some(Some(value)),
        (Goal::Exists(value), None) => Some(Some(value)),
        (Goal::Absent, Some(_)) => Some(None),
        _ => None,
    }
}

pub struct Steps<'a> {
    pub draft: Draft<'a>,
    /// The wants that must hold in the end.
    pub filled: Vec<&'a Want>,
    pub findings: Vec<Finding>,
    /// The file with the stale claims taken back and our outdated values renewed, if that changed it.
    pub pruned: Option<Version>,
    reason: Reason,
    /// Whole slots that were pruned, so that nothing is wanted inside them any more.
    orphaned: Vec<Slot>,
    /// The rules whose [`Yields::Together`] wants have yielded.
    yielded: Vec<&'a Arc<str>>,
}

impl<'a> Steps<'a> {
    pub fn take(
        draft: Draft<'a>,
        target: &'a Target,
        stale: &[&Claim],
        reason: Reason,
    ) -> Result<Self, Finding> {
        let mut steps = Self {
            draft,
            filled: Vec::new(),
            findings: Vec::new(),
            pruned: None,
            reason,
            orphaned: Vec::new(),
            yielded: Vec::new(),
        };
        steps.run(target, stale).map_err(|fault| steps.finding(fault))?;
        Ok(steps)
    }

    fn run(&mut self, target: &'a Target, stale: &[&Claim]) -> Result<(), Fault> {
        let (wholes, parts): (Vec<&Claim>, Vec<&Claim>) = stale.iter().partition(|claim| claim.whole);
        for whole in wholes {
            self.undo_whole(whole, target, &parts)?;
        }
        // A list may not be empty even in between, so a tool that cannot go yet is tried again.
        let mut deferred = Vec::new();
        // If one of our tools has to stay, it is the newest, which no other was granted for holding.
        let (tools, others): (Vec<&Claim>, Vec<&Claim>) = parts
            .iter()
            .partition(|claim| matches!(claim.slot, Slot::Tool { .. }) && self.reason == Reason::Prune);
        for claim in others.into_iter().chain(tools.into_iter().rev()) {
            if self.draft.claim(&claim.slot).is_some() && self.undo(claim).is_err() {
                deferred.push(claim);
            }
        }
        // What is left of our containers must not pass for a value that someone else set.
        let values: Vec<_> = target.wants.iter().filter(|want| matches!(want.goal, Goal::Is(_))).collect();
        if !self.draft.edits.is_empty() {
            self.draft
                .drop_empty_containers(|container| values.iter().any(|want| want.slot.spans(container)))?;
        }
        // An outdated value of ours would mislead a survey just as a stale one would.
        for want in values
            .iter()
            .filter(|want| matches!(want.slot, Slot::Key { .. }) && want.yields != Yields::Together)
        {
            if self
                .draft
                .claim(&want.slot)
                .is_some_and(|claim| claim.wrote.is_some() && claim.stands(&self.draft.document))
            {
                self.fill(want)?;
            }
        }
        self.pruned = (!self.draft.edits.is_empty()).then(|| self.draft.version());
        // A want that would yield has nothing to note when another insists on the same.
        let is_overruled = |want: &Want| {
            want.yields == Yields::Alone
                && target.wants.iter().any(|other| {
                    other.yields == Yields::Never && other.slot == want.slot && other.goal == want.goal
                })
        };
        let (removals, others): (Vec<&Want>, Vec<&Want>) = target
            .wants
            .iter()
            .filter(|want| !is_overruled(want))
            .partition(|want| want.goal == Goal::Absent && matches!(want.slot, Slot::Tool { .. }));
        others.into_iter().try_for_each(|want| self.fill(want))?;
        deferred.into_iter().try_for_each(|claim| self.undo_or_leave(claim))?;
        removals.into_iter().try_for_each(|want| self.fill(want))?;
        if !self.draft.edits.is_empty() {
            self.draft
                .drop_empty_containers(|container| !values.iter().any(|want| want.slot.spans(container)))?;
        }
        Ok(())
    }

    fn undo(&mut self, claim: &Claim) -> Result<(), Fault> {
        if claim.slot == Slot::File && claim.prior.is_none() && self.draft.file.linked {
            self.keep(claim, "someone has moved it and left a link to it");
            return Ok(());
        }
        let document = &self.draft.document;
        if claim.slot == Slot::File && document.exists() && !claim.stands(document) {
            if !glue::is_ours(document.text()) {
                self.keep(claim, "someone has changed it since we wrote it");
                return Ok(());
            }
            // A script of ours goes, however it has been saved since.
            return self
                .draft
                .undo(&Claim { wrote: Some(document.text().into()), ..claim.clone() }, self.reason);
        }
        self.draft.undo(claim, self.reason)
    }

    fn keep(&mut self, claim: &Claim, because: &str) {
        self.draft.release(&claim.slot);
        let finding = Finding::note("kept", format!("{} stays, because {because}", claim.slot));
        self.remark(finding.help("remove it by hand if you no longer want it"), &claim.rule);
    }

    fn undo_whole(&mut self, whole: &Claim, target: &Target, parts: &[&Claim]) -> Result<(), Fault> {
        let wanted = target.wants.iter().any(|want| want.slot == whole.slot);
        if self.draft.claim(&whole.slot).is_none() {
            return Ok(());
        }
        if self.draft.undo_whole(whole, self.reason)? {
            self.orphaned.extend((!wanted).then(|| whole.slot.clone()));
        } else if !wanted {
            let added =
                parts.iter().filter(|claim| whole.slot.contains(&claim.slot) && claim.prior.is_none());
            added.for_each(|claim| drop(self.draft.release(&claim.slot)));
            self.keep(whole, "someone has changed it since we added it");
        }
        Ok(())
    }

    fn undo_or_leave(&mut self, claim: &Claim) -> Result<(), Fault> {
        match self.draft.undo(claim, self.reason) {
            // In a file that can be read, one edit that cannot be undone does not hold up the others.
            Err(fault) if fault.kind == FaultKind::Unsafe || self.draft.document.get(&claim.slot).is_ok() => {
                // A restore gives back what pruning may not, and so can often make room.
                if self.reason == Reason::Restore {
                    self.draft.release(&claim.slot);
                }
                let message = format!("our edit of {} is not taken back: {}", claim.slot, fault.cause);
                self.remark(Finding::warning("not-undone", message).help(fault.remedy), &claim.rule);
                Ok(())
            }
            other => other,
        }
    }

    fn fill(&mut self, want: &'a Want) -> Result<(), Fault> {
        let yielded = want.yields == Yields::Together && self.yielded.contains(&&want.rule);
        if yielded || want.goal == Goal::AsIs || self.orphaned.iter().any(|gone| gone.contains(&want.slot)) {
            return Ok(());
        }
        match self.try_fill(want) {
            Err(fault) if fault.kind == FaultKind::Unsafe => {
                let finding = self.finding(Fault {
                    cause: format!("{} cannot be met: {}", want.rule, fault.cause),
                    ..fault
                });
                self.remark(finding.harness(want.owner.harness.key()), &want.rule);
                Ok(())
            }
            other => other,
        }
    }

    fn try_fill(&mut self, want: &'a Want) -> Result<(), Fault> {
        let live = self.draft.document.get(&want.slot)?;
        if let Some(value) = change_for(want, live.as_ref()) {
            let ours =
                self.draft.claim(&want.slot).is_some_and(|claim| equal(claim.wrote.as_ref(), live.as_ref()));
            if want.yields != Yields::Never && live.is_some() && !ours {
                self.yielded.extend((want.yields == Yields::Together).then_some(&want.rule));
                let message = format!(
                    "{} differs from {} and is kept, because someone else set it",
                    want.slot, want.rule
                );
                let finding = Finding::new(Level::Note, "kept", message).harness(want.owner.harness.key());
                self.remark(
                    finding.help(format!("set existing = \"replace\" in [{}] to overwrite it", want.rule)),
                    &want.rule,
                );
                return Ok(());
            }
            if want.slot == Slot::File && want.rule.starts_with("skills.") && live.is_some() && !ours {
                let message =
                    format!("someone else's version of this file is replaced by that of {}", want.rule);
                let help = format!(
                    "it is backed up first; to keep such changes in place, \
                     make them in the skill's source or set existing = \"keep\" in [{}]",
                    want.rule
                );
                let finding = Finding::warning("overwritten", message).harness(want.owner.harness.key());
                self.remark(finding.help(help), &want.rule);
            }
            self.draft.fill(want, live, value)?;
        }
        self.filled.push(want);
        Ok(())
    }

    fn finding(&self, fault: Fault) -> Finding {
        self.draft.file.finding(Fault { at: fault.at.map(|at| self.draft.live_offset(at)), ..fault })
    }

    fn remark(&mut self, finding: Finding, rule: &Arc<str>) {
        self.findings.push(finding.at(&self.draft.file.path).rule(rule));
    }
}
