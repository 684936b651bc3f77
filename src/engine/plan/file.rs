//! Plans one file: takes back what is no longer wanted, then fills the slots that are.

use std::collections::HashMap;
use std::rc::Rc;

use indexmap::IndexMap;

use super::draft::Draft;
use super::steps::{Steps, change_for};
use super::version::Version;
use super::{Edit, Reason, forfeit, swapped};
use crate::document::{Document, Slot, Splice};
use crate::engine::ledger::{Blobs, Claim, Holdings, WayBack, company};
use crate::engine::{Certainty, File, Goal, Owner, Target, Want};
use crate::system::finding::{Code, Finding, RuleId};
use crate::system::{disk, process};

pub struct Scope<'a> {
    /// Why claims are taken back in this run.
    pub reason: Reason,
    /// Whether the run would have heard of it if this owner still wanted a slot.
    pub covers: &'a dyn Fn(&Owner) -> bool,
    /// Whether the claim's rule is still in the policy.
    pub has_rule: &'a dyn Fn(&Claim) -> bool,
    pub is_as_shipped: &'a dyn Fn(&File) -> bool,
    pub blobs: &'a Blobs,
}

/// A file as the plan leaves it.
pub struct Planned {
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
    pub found_lines: Vec<RuleId>,
    /// By real path, the files with their stale claims taken back and our outdated values renewed.
    pub pruned: HashMap<String, Version>,
}

/// None if neither the file nor its record has to change.
pub fn plan<'a>(
    target: &'a Target,
    holdings: &Holdings,
    scope: &Scope,
    remarks: &mut Remarks,
) -> Result<Option<Planned>, Failure<'a>> {
    let file = &*target.file;
    let Unwanted { stale, orphans } = unwanted_claims(target, holdings, scope);
    let is_right = stale.is_empty() && target.wants.iter().all(|want| is_met(want, &file.document));
    if is_right && orphans.is_empty() {
        note_lines(target, &file.document, remarks);
        return Ok(None);
    }
    let way_back = way_back(file, holdings, scope, remarks).map_err(Failure::File)?;
    if let Some(returned) = swapped::returned(&file.document, holdings, &way_back) {
        return plan(target, &returned, scope, remarks);
    }
    let formers = swapped::formers(&file.document, holdings, &way_back);
    let mut draft = Draft::new(file, holdings, way_back);
    let is_untouched = drop_lapsed_claims(&mut draft, holdings, scope, &stale, remarks);
    draft.way_back.formers = formers;
    for orphan in &orphans {
        draft.claims.entry(orphan.slot.clone()).and_modify(|claim| claim.orphaned = true);
    }
    let original = original_text(&draft, is_untouched);
    let Steps { draft, filled, findings, pruned, .. } =
        Steps::take(draft, target, &stale, scope.reason).map_err(Failure::File)?;
    remarks.findings.extend(staying_away(&draft, &orphans));
    remarks.findings.extend(findings);
    remarks.pruned.extend(pruned.map(|pruned| (file.real.to_string(), pruned)));
    let edited = draft.revision.written();
    note_lines(target, edited, remarks);
    if let Some(undone) = filled.iter().find(|want| !is_met(want, edited)) {
        return Err(blame(undone, &filled, file));
    }
    if draft.edits.is_empty() && draft.claims.values().eq(&holdings.claims) {
        return Ok(None);
    }
    let created = holdings.created || (!file.document.exists() && !holdings.has_removed_the_file());
    let original = original.and_then(|original| Splice::apply_all(vec![original], file.text()));
    if draft.claims.is_empty() {
        return Ok(Some(without_claims(draft, original, created, &filled)));
    }
    Ok(Some(with_claims(draft, original, created)))
}

fn way_back(
    file: &File,
    holdings: &Holdings,
    scope: &Scope,
    remarks: &mut Remarks,
) -> Result<WayBack, Finding> {
    let read = WayBack::read(holdings, file.document.format(), scope.blobs)
        .map_err(|error| Finding::io("read what the ledger keeps", scope.blobs.folder(), &error))?;
    Ok(read.unwrap_or_else(|| {
        let message =
            format!("what this file held before our edits is missing from {}", scope.blobs.folder());
        let finding = Finding::warning(Code::Ledger, message).help("compare the file with its backup");
        remarks.findings.push(finding.at(&file.path));
        WayBack::default()
    }))
}

/// Lets go of what others have overwritten. True if they have not written the file at all.
fn drop_lapsed_claims(
    draft: &mut Draft,
    holdings: &Holdings,
    scope: &Scope,
    stale: &[&Claim],
    remarks: &mut Remarks,
) -> bool {
    let file = draft.file;
    let fits = holdings.fit(&file.document);
    // Our own clean-up can give back the shipped text, which is then no installer's doing.
    let only_removed = fits && holdings.claims.iter().all(|claim| claim.wrote.is_none());
    let is_reinstalled = !holdings.claims.is_empty() && !only_removed && (scope.is_as_shipped)(file);
    if fits && !is_reinstalled {
        return true;
    }
    if is_reinstalled || forfeit::file_was_replaced(draft) {
        *draft = Draft::new(file, &Holdings::default(), WayBack::default());
        if !is_reinstalled {
            remarks.findings.extend(forfeited(draft, stale, "someone has undone our other edits"));
        }
        return false;
    }
    for slot in forfeit::in_replaced_lists(draft) {
        draft.release(&slot);
    }
    remarks.findings.extend(forfeited(draft, stale, "the list or text is no longer the one that we edited"));
    false
}

/// How to get from the live text to the bytes before our first claim, if those are known.
fn original_text(draft: &Draft, is_untouched: bool) -> Option<Splice> {
    if is_untouched {
        return draft.way_back.original.clone();
    }
    let is_fresh_start = !draft.claims.values().any(|claim| draft.stands(claim));
    is_fresh_start.then(|| Splice::new(0..0, ""))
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

#[derive(Default)]
struct Unwanted<'a> {
    /// To be taken back or let go, newest first.
    stale: Vec<&'a Claim>,
    /// What a deleted rule took away, and the user has not been told of yet.
    orphans: Vec<&'a Claim>,
}

fn unwanted_claims<'a>(target: &Target, holdings: &'a Holdings, scope: &Scope) -> Unwanted<'a> {
    let mut unwanted = Unwanted::default();
    if target.certainty != Certainty::Complete || holdings.claims.is_empty() {
        return unwanted;
    }
    let goals: HashMap<_, _> = target.wants.iter().map(|want| (&want.slot, &want.goal)).collect();
    let document = &target.file.document;
    for claim in holdings.claims.iter().rev() {
        // What someone has changed since is theirs, whatever they or the policy do with it next.
        let has_lapsed = || {
            let is_in_a_lost_file = !document.exists() && claim.slot != Slot::File;
            is_in_a_lost_file || document.get(&claim.slot).is_ok_and(|live| !claim.stands_with(live.as_ref()))
        };
        let goal = goals.get(&claim.slot);
        let is_wanted = match goal {
            Some(Goal::Exists(value)) => !claim.whole || claim.is_what_we_wrote(Some(value)),
            Some(Goal::Is(value)) => {
                claim.slot == Slot::File || claim.is_what_we_wrote(Some(value)) || !has_lapsed()
            }
            Some(Goal::Absent) => claim.wrote.is_none() || !has_lapsed(),
            Some(Goal::AsIs) => claim.whole || !claim.took_away() || !has_lapsed(),
            None => claim.slot.containers().iter().any(|outer| goals.get(outer) == Some(&&Goal::AsIs)),
        };
        if is_wanted
            || claim.is_unknown()
            || target.spared.contains(&claim.slot)
            || !(scope.covers)(&claim.owner)
        {
            continue;
        }
        if scope.reason == Reason::Restore || !claim.took_away() || goal.is_some() || has_lapsed() {
            unwanted.stale.push(claim);
        } else if !claim.orphaned && !(scope.has_rule)(claim) {
            unwanted.orphans.push(claim);
        }
    }
    unwanted
}

/// Says, once for each deleted rule, what does not come back. A hidden tool whose server has gone with
/// the rule has no claim any more.
fn staying_away(draft: &Draft, orphans: &[&Claim]) -> Vec<Finding> {
    let mut slots = IndexMap::<_, Vec<_>>::new();
    for orphan in orphans.iter().rev() {
        if draft.claims.contains_key(&orphan.slot) {
            slots.entry(&orphan.rule).or_default().push(orphan.slot.to_string());
        }
    }
    let finding = |(rule, slots): (&RuleId, Vec<String>)| {
        let message = format!("{rule} is deleted, but what it took away stays away: {}", slots.join(", "));
        let id = process::quoted(&rule.to_string());
        let help = format!("`reconcile --restore --rule {id}` brings it back");
        Finding::note(Code::StaysAway, message).at(&draft.file.path).rule(rule).help(help)
    };
    slots.into_iter().map(finding).collect()
}

/// Tells a restore which of our removals it does not give back.
fn forfeited(draft: &Draft, stale: &[&Claim], because: &str) -> Option<Finding> {
    let lapsed = stale.iter().filter(|claim| !draft.claims.contains_key(&claim.slot));
    let standing = lapsed.filter(|claim| claim.took_away() && draft.stands(claim));
    let words = |claim: &&Claim| match claim.wrote {
        Some(_) => format!("the tools denied by {}", claim.slot),
        None => claim.slot.to_string(),
    };
    let slots: Vec<_> = standing.map(words).collect();
    if slots.is_empty() || !draft.file.document.exists() {
        return None;
    }
    let message = format!("{because}, so this is not put back: {}", slots.join(", "));
    let help = "if you want it, copy it from the backup, by default in the state folder's backups/";
    Some(Finding::note(Code::NotUndone, message).at(&draft.file.path).help(help))
}

fn blame<'a>(undone: &'a Want, filled: &[&'a Want], file: &File) -> Failure<'a> {
    let overlaps = |other: &&&Want| other.slot.spans(&undone.slot) || undone.slot.spans(&other.slot);
    let others =
        || filled.iter().rev().filter(|other| other.rule != undone.rule || other.owner != undone.owner);
    match others().find(overlaps).or_else(|| others().next()) {
        Some(other) => Failure::Contradiction(undone, other),
        None => Failure::File(
            Finding::error(Code::MalformedFile, format!("{} undoes its own {}", undone.rule, undone.slot))
                .at(&file.path),
        ),
    }
}

/// With our last claim gone, the file returns to its exact bytes, or goes if we created it.
fn without_claims(draft: Draft, original: Option<String>, created: bool, filled: &[&Want]) -> Planned {
    let (file, edited) = (draft.file, draft.revision.written());
    let format = file.document.format();
    let mut document = edited.clone();
    if draft.edits.is_empty() {
        return Planned { document, holdings: Holdings::default(), edits: draft.edits };
    }
    if original.is_some() {
        let original = Document::new(format, original);
        let is_fit = edited.exists() && (created || !original.lacks_required_list());
        if is_fit && original.text() != file.text() && filled.iter().all(|want| is_met(want, &original)) {
            document = Rc::new(original);
        }
    }
    if created && (document.is_vacant() || document.text().is_empty()) {
        // Deleting a linked file would leave its link dangling, and an empty file is no JSON.
        document = if file.linked { edited.clone() } else { Rc::new(Document::new(format, None)) };
    }
    Planned { document, holdings: Holdings::default(), edits: draft.edits }
}

fn with_claims(draft: Draft, original: Option<String>, created: bool) -> Planned {
    let Draft { revision, claims, containers, mut way_back, edits, .. } = draft;
    let document = revision.written().clone();
    let is_one_file = claims.keys().eq([&Slot::File]);
    swapped::note(&mut way_back, &document);
    way_back.company = company(&document, claims.values());
    way_back.original = original.map(|original| Splice::between(document.text(), &original));
    let left = (is_one_file || way_back.original.is_some()).then(|| disk::digest(document.text().as_bytes()));
    let claims: Vec<_> = claims.into_values().collect();
    let way_back = way_back.to_blob(&claims, document.format());
    let holdings = Holdings {
        claims,
        containers: containers.into_iter().collect(),
        created,
        left,
        way_back,
        access: None,
    };
    Planned { document, holdings, edits }
}
