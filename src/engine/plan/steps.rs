//! The order of the edits in one file, and what is said about those that are not made.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Reason;
use super::draft::Draft;
use super::version::Version;
use crate::document::{Fault, FaultKind, Slot, equal};
use crate::engine::ledger::{Claim, Mark};
use crate::engine::{Goal, Target, Want, Yields, script};
use crate::system::finding::{Code, Finding, RuleId};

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
    yielded: Vec<&'a RuleId>,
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
        let deferred = self.take_back(target, stale)?;
        let values: Vec<_> = target.wants.iter().filter(|want| matches!(want.goal, Goal::Is(_))).collect();
        let value_slots: HashSet<_> = values.iter().map(|want| &want.slot).collect();
        let is_in_a_value = |container: &Slot| {
            value_slots.contains(container)
                || container.containers().iter().any(|outer| value_slots.contains(outer))
        };
        // What is left of our containers must not pass for a value that someone else set.
        if !self.draft.edits.is_empty() {
            self.draft.drop_empty_containers(is_in_a_value)?;
            if value_slots.contains(&Slot::File) {
                self.draft.drop_remains()?;
            }
        }
        // An outdated value of ours would mislead a survey just as a stale one would.
        for want in values {
            let claim = self.draft.claims.get(&want.slot);
            let is_ours = claim.is_some_and(|claim| claim.wrote.is_some() && self.draft.stands(claim));
            if is_ours && want.slot.key_path().is_some() && want.yields != Yields::Together {
                self.fill(want)?;
            }
        }
        if !self.draft.edits.is_empty() && self.reason == Reason::Prune {
            self.pruned = Some(Version::new(&self.draft.file.document, &*self.draft.revision.write()?));
        }
        self.fill_all(target, deferred)?;
        if !self.draft.edits.is_empty() {
            self.draft.drop_empty_containers(|container| !is_in_a_value(container))?;
        }
        self.draft.revision.write().map(drop)
    }

    /// Returns the claims that cannot be taken back yet: a tool list may not be empty even in between.
    fn take_back<'c>(&mut self, target: &Target, stale: &[&'c Claim]) -> Result<Vec<&'c Claim>, Fault> {
        let (wholes, parts): (Vec<&Claim>, Vec<&Claim>) = stale.iter().partition(|claim| claim.whole);
        for whole in wholes {
            self.undo_whole(whole, target, &parts)?;
        }
        // If one of our tools has to stay, it is the newest, which no other was granted for holding.
        let (tools, others): (Vec<&Claim>, Vec<&Claim>) = parts
            .iter()
            .partition(|claim| matches!(claim.slot, Slot::Tool { .. }) && self.reason == Reason::Prune);
        let mut deferred = Vec::new();
        for claim in others.into_iter().chain(tools.into_iter().rev()) {
            if self.draft.claims.contains_key(&claim.slot) && self.undo(claim).is_err() {
                deferred.push(claim);
            }
        }
        Ok(deferred)
    }

    /// Tools are added before any goes, so that their list is never empty.
    fn fill_all(&mut self, target: &'a Target, deferred: Vec<&Claim>) -> Result<(), Fault> {
        let insisting = target.wants.iter().filter(|want| want.yields == Yields::Never);
        let insisted: HashMap<_, _> = insisting.map(|want| (&want.slot, &want.goal)).collect();
        let mut removals = Vec::new();
        for want in &target.wants {
            // A want that would yield has nothing to note when another insists on the same.
            if want.yields == Yields::Alone && insisted.get(&want.slot) == Some(&&want.goal) {
                continue;
            }
            if want.goal == Goal::Absent && matches!(want.slot, Slot::Tool { .. }) {
                removals.push(want);
            } else {
                self.fill(want)?;
            }
        }
        deferred.into_iter().try_for_each(|claim| self.undo_or_leave(claim))?;
        removals.into_iter().try_for_each(|want| self.fill(want))
    }

    fn undo(&mut self, claim: &Claim) -> Result<(), Fault> {
        if claim.slot == Slot::File && !claim.replaced && self.draft.file.linked {
            self.keep(claim, "someone has moved it and left a link to it");
            return Ok(());
        }
        if !self.draft.knows_way_back(claim) && self.draft.stands(claim) {
            self.keep(claim, "what it held before is not known here");
            return Ok(());
        }
        let document = self.draft.revision.written();
        if claim.slot == Slot::File && document.exists() && !claim.stands(document) {
            if !script::is_ours(document.text()) {
                self.keep(claim, "someone has changed it since we wrote it");
                return Ok(());
            }
            // A script of ours goes, however it has been saved since.
            let wrote = Some(Mark::of(&document.text().into()));
            return self.draft.undo(&Claim { wrote, ..claim.clone() }, self.reason);
        }
        self.draft.undo(claim, self.reason)
    }

    fn keep(&mut self, claim: &Claim, because: &str) {
        self.draft.release(&claim.slot);
        let finding = Finding::note(Code::Kept, format!("{} stays, because {because}", claim.slot));
        self.remark(finding.help("remove it by hand if you no longer want it"), &claim.rule);
    }

    fn undo_whole(&mut self, whole: &Claim, target: &Target, parts: &[&Claim]) -> Result<(), Fault> {
        let wanted = target.wants.iter().any(|want| want.slot == whole.slot);
        if !self.draft.claims.contains_key(&whole.slot) {
            return Ok(());
        }
        if self.draft.undo_whole(whole, self.reason)? {
            self.orphaned.extend((!wanted).then(|| whole.slot.clone()));
        } else if !wanted {
            let added = parts.iter().filter(|claim| whole.slot.contains(&claim.slot) && !claim.replaced);
            added.for_each(|claim| self.draft.release(&claim.slot));
            self.keep(whole, "someone has changed it since we added it");
        }
        Ok(())
    }

    fn undo_or_leave(&mut self, claim: &Claim) -> Result<(), Fault> {
        match self.draft.undo(claim, self.reason) {
            // In a file that can be read, one edit that cannot be undone does not hold up the others.
            Err(fault) if fault.kind == FaultKind::Unsafe || self.draft.revision.get(&claim.slot).is_ok() => {
                // A restore gives back what pruning may not, and so can often make room.
                if self.reason == Reason::Restore {
                    self.draft.release(&claim.slot);
                }
                let message = format!("our edit of {} is not taken back: {}", claim.slot, fault.cause);
                self.remark(Finding::warning(Code::NotUndone, message).help(fault.remedy), &claim.rule);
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
                let cause = format!("{} cannot be met: {}", want.rule, fault.cause);
                let finding = self.finding(Fault { cause, ..fault });
                self.remark(finding.harness(&want.owner.harness), &want.rule);
                Ok(())
            }
            other => other,
        }
    }

    fn try_fill(&mut self, want: &'a Want) -> Result<(), Fault> {
        let Want { slot, rule, owner, yields, .. } = want;
        let live = self.draft.revision.get(slot)?;
        if let Some(value) = change_for(want, live.as_ref()) {
            let is_foreign = live.is_some() && !self.draft.is_ours(slot, live.as_ref());
            if is_foreign && *yields != Yields::Never {
                self.yielded.extend((*yields == Yields::Together).then_some(rule));
                let message = format!("{slot} differs from {rule} and is kept, because someone else set it");
                let help = format!("set existing = \"replace\" in [{rule}] to overwrite it");
                self.remark(Finding::note(Code::Kept, message).harness(&owner.harness).help(help), rule);
                return Ok(());
            }
            if is_foreign && *slot == Slot::File && value.is_some() && !want.is_glue {
                let message = format!("someone else's version of this file is replaced by that of {rule}");
                let help = format!(
                    "it is backed up first; to keep such changes in place, \
                     make them in its source or set existing = \"keep\" in [{rule}]"
                );
                let finding = Finding::warning(Code::Overwritten, message).harness(&owner.harness);
                self.remark(finding.help(help), rule);
            }
            let is_expanded =
                |claim: &Claim| claim.is_ours(live.as_ref()) && !claim.is_what_we_wrote(live.as_ref());
            if self.draft.claims.get(slot).is_some_and(is_expanded) {
                let message = format!("{slot} was saved with a value in place of its variable");
                let help = "if that is a secret, and this file or reconcile's state folder is shared, replace the secret";
                let finding = Finding::warning(Code::VariableWrittenOut, message).harness(&owner.harness);
                self.remark(finding.help(help), rule);
            }
            self.draft.fill(want, live, value)?;
        }
        self.filled.push(want);
        Ok(())
    }

    fn finding(&self, fault: Fault) -> Finding {
        let at = fault.at.map(|at| self.draft.revision.first_offset(at));
        self.draft.file.finding(Fault { at, ..fault })
    }

    fn remark(&mut self, finding: Finding, rule: &RuleId) {
        self.findings.push(finding.at(&self.draft.file.path).rule(rule));
    }
}
