//! Plans one file: takes back what is no longer wanted, then fills the slots that are.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::draft::Draft;
use super::ledger::{Claim, Holdings, Rewind, equal};
use super::{Edit, Reason};
use crate::disk;
use crate::document::{Document, Fault, FaultKind, Format, Slot};
use crate::finding::{Finding, Level};
use crate::harness::{Certainty, File, Goal, Owner, Target, Want, Yields};

/// Past this many splices the exact way back is dropped, and a restore goes slot by slot.
const MAX_SPLICES: usize = 4096;

pub struct Scope<'a> {
    /// Why claims are taken back in this run.
    pub reason: Reason,
    /// Whether the run would have heard of it if this owner still wanted a slot.
    pub covers: &'a dyn Fn(&Owner) -> bool,
    pub is_pristine: &'a dyn Fn(&File) -> bool,
}

pub struct Outcome {
    pub document: Rc<Document>,
    pub holdings: Holdings,
    pub edits: Vec<Edit>,
}

pub enum Failure<'a> {
    File(Finding),
    /// The second want undoes the first.
    Contradiction(&'a Want, &'a Want),
}

/// What a run has to say about a file besides its edits.
#[derive(Default)]
pub struct Remarks {
    pub findings: Vec<Finding>,
    /// The rules that found their line.
    pub found_lines: Vec<Arc<str>>,
}

/// None if neither the file nor its record has to change.
pub fn plan<'a>(
    target: &'a Target,
    holdings: &Holdings,
    scope: &Scope,
    remarks: &mut Remarks,
) -> Result<Option<Outcome>, Failure<'a>> {
    let file = &*target.file;
    let stale = stale_claims(target, holdings, scope);
    if stale.is_empty() && target.wants.iter().all(|want| is_met(want, &file.document)) {
        note_lines(target, &file.document, remarks);
        return Ok(None);
    }
    let rewind = holdings.rewind.as_ref().filter(|rewind| rewind.fits(&file.document));
    let mut kept = holdings.clone();
    if rewind.is_none() && was_replaced(file, holdings, scope) {
        kept = Holdings { created: holdings.created, ..Holdings::default() };
    }
    let standing = kept.claims.iter().any(|claim| claim.stands(&file.document));
    let mut planner = Planner {
        draft: Draft::new(file, kept),
        reason: scope.reason,
        remarks,
        orphaned: Vec::new(),
        filled: Vec::new(),
        yielded: Vec::new(),
    };
    planner.run(target, &stale).map_err(|fault| Failure::File(planner.finding(fault)))?;
    let Planner { draft, filled, remarks, .. } = planner;
    note_lines(target, &draft.document, remarks);
    if let Some(undone) = filled.iter().find(|want| !is_met(want, &draft.document)) {
        return Err(blame(undone, &filled, file));
    }
    let released = stale.iter().any(|claim| draft.claim(&claim.slot).is_none());
    let outcome = finish(draft, rewind, standing);
    Ok((released || !outcome.edits.is_empty()).then_some(outcome))
}

fn is_met(want: &Want, document: &Document) -> bool {
    want.goal == Goal::AsIs
        || document.get(&want.slot).is_ok_and(|live| change_for(want, live.as_ref()).is_none())
}

/// What to put into the slot, if it is not right as it is.
fn change_for<'a>(want: &'a Want, live: Option<&Value>) -> Option<Option<&'a Value>> {
    match (&want.goal, live) {
        // A line is replaced, never added.
        (Goal::Is(_), None) if matches!(want.slot, Slot::Line { .. }) => None,
        (Goal::Is(value), _) if !equal(Some(value), live) => Some(Some(value)),
        (Goal::Exists(value), None) => Some(Some(value)),
        (Goal::Absent, Some(_)) => Some(None),
        _ => None,
    }
}

fn note_lines(target: &Target, document: &Document, remarks: &mut Remarks) {
    let lines = target.wants.iter().filter(|want| matches!(want.slot, Slot::Line { .. }));
    let found =
        lines.filter(|want| want.goal == Goal::Absent || !matches!(document.get(&want.slot), Ok(None)));
    remarks.found_lines.extend(found.map(|want| want.rule.clone()));
}

/// The claims to take back, newest first.
fn stale_claims<'a>(target: &Target, holdings: &'a Holdings, scope: &Scope) -> Vec<&'a Claim> {
    let mut candidates = holdings
        .claims
        .iter()
        .rev()
        .filter(|claim| scope.reason == Reason::Restore || !claim.is_removal())
        .peekable();
    if target.certainty != Certainty::Complete || candidates.peek().is_none() {
        return Vec::new();
    }
    let goals: HashMap<_, _> = target.wants.iter().map(|want| (&want.slot, &want.goal)).collect();
    let left_alone =
        |slot: &Slot| slot.containers().iter().any(|outer| goals.get(outer) == Some(&&Goal::AsIs));
    let is_stale = |claim: &&Claim| match goals.get(&claim.slot) {
        Some(Goal::Exists(value)) => claim.whole && !equal(Some(value), claim.wrote.as_ref()),
        Some(_) => false,
        None => !left_alone(&claim.slot),
    };
    candidates.filter(is_stale).filter(|claim| (scope.covers)(&claim.owner)).collect()
}

/// Whether someone has put a new text in place of ours. What we removed from the old text has no
/// place in the new one.
fn was_replaced(file: &File, holdings: &Holdings, scope: &Scope) -> bool {
    let document = &file.document;
    let reverted = |claim: &Claim| {
        document.get(&claim.slot).is_ok_and(|live| {
            equal(live.as_ref(), claim.prior.as_ref()) || (claim.wrote.is_none() && live.is_some())
        })
    };
    let survives = |claim: &Claim| claim.wrote.is_some() && claim.stands(document);
    let claims = &holdings.claims;
    !document.exists()
        || (!claims.iter().any(survives) && (claims.iter().any(reverted) || (scope.is_pristine)(file)))
}

fn blame<'a>(undone: &'a Want, filled: &[&'a Want], file: &File) -> Failure<'a> {
    let overlaps = |other: &&&Want| {
        other.slot == undone.slot || other.slot.contains(&undone.slot) || undone.slot.contains(&other.slot)
    };
    let others =
        || filled.iter().rev().filter(|other| other.rule != undone.rule || other.owner != undone.owner);
    match others().find(overlaps).or_else(|| others().next()) {
        Some(other) => Failure::Contradiction(undone, other),
        None => Failure::File(
            Finding::error("malformed-file", format!("{} undoes its own {}", undone.rule, undone.slot))
                .at(&file.path),
        ),
    }
}

/// Settles the exact way back, and takes it if no claim is left.
fn finish(draft: Draft, rewind: Option<&Rewind>, standing: bool) -> Outcome {
    let Draft { file, mut document, mut holdings, splices, edits } = draft;
    let live = &file.document;
    holdings.created |= !live.exists();
    if holdings.claims.is_empty() {
        // A whole file is its own slot, and undoing that is exact already.
        let original = rewind
            .filter(|_| document.exists() && !edits.is_empty())
            .and_then(|rewind| rewind.original(live.text()));
        if let Some(original) = original.map(|original| Document::new(live.format(), Some(original))) {
            // A patch without a list stops DSH, so there the `[]` stays.
            let harmful =
                !holdings.created && live.format() == Format::Patch && matches!(original.entries(), Ok(None));
            document = if harmful { document } else { Rc::new(original) };
        }
        if holdings.created && !edits.is_empty() && (document.is_vacant() || document.text().is_empty()) {
            document = Rc::new(Document::new(live.format(), None));
        }
        holdings = Holdings::default();
    } else if !edits.is_empty() {
        let earlier = rewind.map(|rewind| rewind.splices.clone()).or((!standing).then(Vec::new));
        let all = earlier.map(|earlier| [earlier, splices].concat()).filter(|all| all.len() <= MAX_SPLICES);
        holdings.rewind =
            all.map(|splices| Rewind { digest: disk::digest(document.text().as_bytes()), splices });
    }
    Outcome { document, holdings, edits }
}

struct Planner<'a, 'r> {
    draft: Draft<'a>,
    reason: Reason,
    remarks: &'r mut Remarks,
    /// Whole slots that were pruned, so that nothing is wanted inside them any more.
    orphaned: Vec<Slot>,
    /// The wants that must hold in the end.
    filled: Vec<&'a Want>,
    /// The rules whose [`Yields::Together`] wants have yielded.
    yielded: Vec<&'a Arc<str>>,
}

impl<'a> Planner<'a, '_> {
    fn run(&mut self, target: &'a Target, stale: &[&Claim]) -> Result<(), Fault> {
        let (wholes, parts): (Vec<&Claim>, Vec<&Claim>) = stale.iter().partition(|claim| claim.whole);
        for whole in wholes {
            self.undo_whole(whole, target, &parts)?;
        }
        // A list may not be empty even in between, so a tool that cannot go yet is tried again.
        let mut deferred = Vec::new();
        for claim in parts {
            if self.draft.claim(&claim.slot).is_some() && self.draft.undo(claim, self.reason).is_err() {
                deferred.push(claim);
            }
        }
        let (removals, others): (Vec<&Want>, Vec<&Want>) = target
            .wants
            .iter()
            .partition(|want| want.goal == Goal::Absent && matches!(want.slot, Slot::Tool { .. }));
        others.into_iter().try_for_each(|want| self.fill(want))?;
        deferred.into_iter().try_for_each(|claim| self.undo_or_leave(claim))?;
        removals.into_iter().try_for_each(|want| self.fill(want))?;
        match self.draft.edits.iter().any(|edit| edit.reason != Reason::Rule) {
            true => self.draft.drop_empty_containers(None),
            false => Ok(()),
        }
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
            added.chain([&whole]).for_each(|claim| drop(self.draft.release(&claim.slot)));
            let message = format!("{} stays, because someone has changed it since we added it", whole.slot);
            self.remark(
                Finding::note("kept", message).help("remove it by hand if you no longer want it"),
                &whole.rule,
            );
        }
        Ok(())
    }

    fn undo_or_leave(&mut self, claim: &Claim) -> Result<(), Fault> {
        match self.draft.undo(claim, self.reason) {
            Err(fault) if fault.kind == FaultKind::Unsafe => {
                self.draft.release(&claim.slot);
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
            self.draft.fill(want, live, value)?;
        }
        self.filled.push(want);
        Ok(())
    }

    fn finding(&self, fault: Fault) -> Finding {
        self.draft.file.finding(Fault { at: fault.at.map(|at| self.draft.live_offset(at)), ..fault })
    }

    fn remark(&mut self, finding: Finding, rule: &Arc<str>) {
        self.remarks.findings.push(finding.at(&self.draft.file.path).rule(rule));
    }
}
