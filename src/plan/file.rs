//! Plans one file: takes back what is no longer wanted, then fills the slots that are.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::draft::Draft;
use super::ledger::{Claim, Holdings, Rewind, equal};
use super::steps::{Steps, change_for};
use super::version::Version;
use super::{Edit, Reason};
use crate::disk;
use crate::document::{Document, Format, Slot};
use crate::finding::Finding;
use crate::harness::{Certainty, File, Goal, Owner, Target, Want};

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
    /// By real path, the files with their stale claims taken back and our outdated values renewed.
    pub pruned: HashMap<String, Version>,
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
    // Our own clean-up can give back the shipped text, which is then no installer's doing.
    let only_removed = rewind.is_some() && holdings.claims.iter().all(Claim::is_removal);
    let pristine = !holdings.claims.is_empty() && !only_removed && (scope.is_pristine)(file);
    let rewind = rewind.filter(|_| !pristine);
    let mut kept = holdings.clone();
    if pristine || (rewind.is_none() && was_replaced(&file.document, &holdings.claims)) {
        kept = Holdings { created: holdings.created, ..Holdings::default() };
        remarks.findings.extend(forfeited(file, &stale).filter(|_| !pristine));
    }
    let standing = kept.claims.iter().any(|claim| claim.stands(&file.document));
    let Steps { draft, filled, findings, pruned, .. } =
        Steps::take(Draft::new(file, kept), target, &stale, scope.reason).map_err(Failure::File)?;
    remarks.findings.extend(findings);
    remarks.pruned.extend(pruned.map(|pruned| (file.real.to_string(), pruned)));
    note_lines(target, &draft.document, remarks);
    if let Some(undone) = filled.iter().find(|want| !is_met(want, &draft.document)) {
        return Err(blame(undone, &filled, file));
    }
    let released = stale.iter().any(|claim| draft.claim(&claim.slot).is_none());
    let outcome = finish(draft, rewind, standing, &filled);
    Ok((released || !outcome.edits.is_empty()).then_some(outcome))
}

fn is_met(want: &Want, document: &Document) -> bool {
    want.goal == Goal::AsIs
        || document.get(&want.slot).is_ok_and(|live| change_for(want, live.as_ref()).is_none())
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
fn was_replaced(document: &Document, claims: &[Claim]) -> bool {
    let reverted = |claim: &Claim| {
        document.get(&claim.slot).is_ok_and(|live| {
            equal(live.as_ref(), claim.prior.as_ref()) || (claim.wrote.is_none() && live.is_some())
        })
    };
    let survives = |claim: &Claim| claim.wrote.is_some() && claim.stands(document);
    !document.exists() || (!claims.iter().any(survives) && claims.iter().any(reverted))
}

/// Tells a restore which of our removals it does not give back.
fn forfeited(file: &File, stale: &[&Claim]) -> Option<Finding> {
    let removals = stale.iter().filter(|claim| claim.is_removal() && claim.stands(&file.document));
    let slots: Vec<_> = removals.map(|claim| claim.slot.to_string()).collect();
    (!slots.is_empty() && file.document.exists()).then(|| {
        let message =
            format!("someone has undone our other edits, so this is not put back: {}", slots.join(", "));
        Finding::note("not-undone", message).at(&file.path).help("copy it from the backup if you want it")
    })
}

fn blame<'a>(undone: &'a Want, filled: &[&'a Want], file: &File) -> Failure<'a> {
    let overlaps = |other: &&&Want| other.slot.spans(&undone.slot) || undone.slot.spans(&other.slot);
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
fn finish(draft: Draft, rewind: Option<&Rewind>, standing: bool, filled: &[&Want]) -> Outcome {
    let Draft { file, mut document, mut holdings, splices, edits } = draft;
    let live = &file.document;
    holdings.created |= !live.exists();
    if holdings.claims.is_empty() {
        let edited = document.clone();
        // A whole file is its own slot, and undoing that is exact already.
        let original = rewind
            .filter(|_| document.exists() && !edits.is_empty())
            .and_then(|rewind| rewind.original(live.text()))
            .map(|original| Document::new(live.format(), Some(original)))
            // A patch without a list stops DSH, so there the `[]` stays.
            .filter(|original| {
                holdings.created || live.format() != Format::Patch || !matches!(original.entries(), Ok(None))
            })
            .filter(|original| filled.iter().all(|want| is_met(want, original)));
        document = original.map_or(document, Rc::new);
        if holdings.created && !edits.is_empty() && (document.is_vacant() || document.text().is_empty()) {
            document = match file.linked {
                // Deleting the file would leave its link dangling, and an empty file is no JSON.
                true => edited,
                false => Rc::new(Document::new(live.format(), None)),
            };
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
