//! The plan that takes one recorded run back, except where someone has changed its slots since.

use std::collections::HashSet;
use std::rc::Rc;

use indexmap::IndexMap;
use serde_json::json;

use super::review::veto;
use super::{Action, BackupPlace, Change, Edit, Plan, Reason};
use crate::document::{Document, Fault, Hint, Revision, Slot, equal};
use crate::engine::history::{Changed, Content, Entry, Step, is_trace};
use crate::engine::ledger::{
    Claim, Holdings, Ledger, Record, Snapshot, WayBack, company, is_same_list, is_same_text,
};
use crate::engine::{File, Files, Subject};
use crate::system::finding::{self, Code, Finding};

/// Takes back the chosen steps of the entry.
pub fn undo(
    subjects: &[&dyn Subject],
    entry: &Entry,
    ledger: &Ledger,
    is_chosen: &dyn Fn(&Changed, &Step) -> bool,
) -> Plan {
    let (files, mut plan, mut seen) = (Files::default(), Plan::default(), HashSet::new());
    for changed in entry.files.iter().rev() {
        let steps: Vec<_> = changed.steps.iter().filter(|step| is_chosen(changed, step)).collect();
        if steps.is_empty() || !seen.insert(&changed.real) {
            continue;
        }
        match undo_file(changed, &steps, &files, ledger, &mut plan.findings) {
            Ok(change) => plan.changes.extend(change),
            Err(finding) => plan.findings.push(finding),
        }
    }
    plan.changes.sort_by(|a, b| a.file.path.cmp(&b.file.path));
    veto(subjects, &files, &mut plan);
    finding::sort(&mut plan.findings);
    plan
}

fn undo_file(
    changed: &Changed,
    steps: &[&Step],
    files: &Files,
    ledger: &Ledger,
    findings: &mut Vec<Finding>,
) -> Result<Option<Change>, Finding> {
    let (Some(content), Some([before, after])) = (&changed.content, changed.documents()) else {
        let message = "this file was too large for the history, so its edits are not undone";
        let help = "take them back with `reconcile --restore --file`, or copy it from its backup";
        return Err(Finding::unmet(Code::NotUndone, message).at(&changed.path).help(help));
    };
    let file = files.read(&changed.path, changed.format)?;
    if file.real != changed.real {
        let message = format!(
            "this name leads to another file than during that run, {}, so it is left alone",
            file.real
        );
        let help = "see the run's edits with `reconcile log --patch`, and take them back by hand";
        return Err(Finding::unmet(Code::ChangedSince, message).at(&file.path).help(help));
    }
    let record = ledger.files.get(file.real.as_str());
    let done = record.map(|it| it.holdings(&file.document, &ledger.blobs).into_owned()).unwrap_or_default();
    let reversal = Reversal { file: &file, content, before: Rc::new(before), after, done: &done };
    let steps = &reversal.without_disowned(steps, findings);
    let is_whole = !content.excerpt && steps.len() == changed.steps.len();
    let (document, ours, undone) = if is_whole && is_same(&file.document, &reversal.after) {
        (reversal.before.clone(), content.ours.clone(), steps.to_vec())
    } else {
        let way_back = WayBack::read(&done, changed.format, &ledger.blobs).ok().flatten();
        let (document, undone) = reversal.slot_by_slot(steps, findings).map_err(|it| file.finding(it))?;
        let ours = reversal.claims_after(&document, &undone, way_back.unwrap_or_default());
        (document, ours, undone)
    };
    if is_same(&document, &file.document) {
        return Ok(None);
    }
    if file.read_only {
        let finding = Finding::error(Code::ReadOnly, "the file needs a change but is read-only");
        return Err(finding.at(&file.path).help("make it writable"));
    }
    let backed_up = record.is_some_and(|record| record.backed_up);
    let is_anothers = file.document.exists() && !is_same(&file.document, &reversal.after);
    let backup = is_anothers.then_some(if backed_up { BackupPlace::Replaced } else { BackupPlace::State });
    let record = Record::of_write(&file, done, ours.into_holdings(changed.format));
    Ok(Some(Change {
        file,
        document,
        harness: changed.harness.clone(),
        edits: undone.into_iter().map(reversed).collect(),
        access: changed.access(),
        backup,
        record: Record { locks: changed.locks.clone(), backed_up, ..record },
    }))
}

fn is_same(a: &Document, b: &Document) -> bool {
    a.exists() == b.exists() && a.text() == b.text()
}

fn reversed(step: &Step) -> Edit {
    let action = match step.action {
        Action::Add => Action::Remove,
        Action::Remove => Action::Add,
        Action::Change => Action::Change,
    };
    let reason = if step.reason == Reason::Rule { Reason::Restore } else { Reason::Rule };
    Edit { action, reason, ..step.to_edit() }
}

/// One file that has been written since the run, or of which only a part is undone.
struct Reversal<'a> {
    file: &'a File,
    content: &'a Content,
    before: Rc<Document>,
    after: Document,
    /// What is ours now.
    done: &'a Holdings,
}

impl Reversal<'_> {
    /// An entry that the run added can have been pruned since, in another clone, and written again by hand.
    fn without_disowned<'s>(&self, steps: &[&'s Step], findings: &mut Vec<Finding>) -> Vec<&'s Step> {
        let claims = self.done.claims.iter().chain(&self.content.ours.holdings.claims);
        let claimed: HashSet<_> = claims.map(|claim| &claim.slot).collect();
        let is_disowned = |step: &&Step| {
            // A whole file, such as a policy that we created, need never have had a claim.
            let is_added =
                step.reason == Reason::Rule && step.action == Action::Add && step.slot != Slot::File;
            is_added && !claimed.contains(&step.slot) && self.file.document.has(&step.slot)
        };
        let (disowned, others): (Vec<&Step>, Vec<&Step>) = steps.iter().copied().partition(is_disowned);
        for step in disowned {
            let message = format!("{} is not undone: it has since become someone else's", step.slot);
            let finding = Finding::unmet(Code::ChangedSince, message).at(&self.file.path).rule(&step.rule);
            findings.push(finding.help("remove it by hand if you no longer want it"));
        }
        others
    }

    /// Returns the new content, and the steps that it undoes.
    fn slot_by_slot<'s>(
        &self,
        steps: &[&'s Step],
        findings: &mut Vec<Finding>,
    ) -> Result<(Rc<Document>, Vec<&'s Step>), Fault> {
        let mut revision = Revision::new(self.file.document.clone());
        let hints = Revision::new(self.before.clone());
        let forfeited = self.forfeited();
        let mut undone = Vec::new();
        for step in outermost(steps).into_iter().rev() {
            let (slot, earlier) = (&step.slot, self.before.get(&step.slot)?);
            let live = self.file.document.get(slot)?;
            if equal(live.as_ref(), earlier.as_ref()) {
                continue;
            }
            let why_not = if !equal(live.as_ref(), self.after.get(slot)?.as_ref()) {
                Some("it has changed since".to_owned())
            } else if forfeited.contains(slot) || self.has_lost_its_place(slot) {
                Some("what held it has changed since".to_owned())
            } else {
                revision.set(slot, earlier.as_ref(), &hints.hint(slot)).err().map(|fault| fault.cause)
            };
            match why_not {
                None => undone.push(step),
                Some(cause) => {
                    let finding =
                        Finding::unmet(Code::ChangedSince, format!("{slot} is not undone: {cause}"));
                    let help = "`reconcile log --patch` shows what it was";
                    findings.push(finding.at(&self.file.path).rule(&step.rule).help(help));
                }
            }
        }
        undone.reverse();
        self.drop_new_containers(&mut revision, &undone)?;
        let document = revision.write()?;
        if !undone.is_empty() && !self.before.exists() && document.is_vacant() {
            return Ok((self.before.clone(), undone));
        }
        Ok((document, undone))
    }

    /// Whether the file, or a container of the slot, has gone since the run.
    fn has_lost_its_place(&self, slot: &Slot) -> bool {
        let live = &self.file.document;
        let is_lost = |outer: &Slot| self.after.has(outer) && !live.has(outer);
        (self.after.exists() && !live.exists()) || slot.containers().iter().any(is_lost)
    }

    /// The slots by which the run took something away in a list or a text that is now another one.
    fn forfeited(&self) -> HashSet<&Slot> {
        let claims = || self.content.narrowing.iter().chain(&self.done.claims);
        let (then, now) = (company(&self.after, claims()), company(&self.file.document, claims()));
        let is_new_text =
            then.get(&Slot::File).is_some_and(|lines| !is_same_text(lines, &self.file.document));
        let is_replaced = |claim: &&Claim| {
            let lists = claim.narrowed_list().and_then(|list| then.get(&list).zip(now.get(&list)));
            is_new_text || lists.is_some_and(|(then, now)| !is_same_list(then, now))
        };
        self.content.narrowing.iter().filter(is_replaced).map(|claim| &claim.slot).collect()
    }

    /// Removes the containers that the run created and that are empty again.
    fn drop_new_containers(&self, revision: &mut Revision, undone: &[&Step]) -> Result<(), Fault> {
        for container in undone.iter().flat_map(|step| step.slot.containers().into_iter().rev()) {
            if self.before.has(&container) {
                continue;
            }
            if revision.get(&container)?.is_some_and(|value| value == json!({}) || value == json!([])) {
                revision.set(&container, None, &Hint::default())?;
            }
        }
        Ok(())
    }

    /// The undone slots get the claims that they had before the run. The others keep theirs.
    fn claims_after(&self, document: &Document, undone: &[&Step], way_back: WayBack) -> Snapshot {
        let slots: HashSet<_> = undone.iter().map(|step| &step.slot).collect();
        let (mut ours, mut revived) = (Snapshot::new(self.done, way_back), self.content.ours.clone());
        ours.retain(|claim| !claim.slot.is_within(&slots));
        revived.retain(|claim| claim.slot.is_within(&slots) || is_trace(claim, &slots));
        let Snapshot { holdings, way_back } = &mut ours;
        let lists = company(document, revived.holdings.claims.iter().chain(&holdings.claims));
        for (list, others) in lists {
            way_back.company.entry(list).or_insert(others);
        }
        holdings.claims.extend(revived.holdings.claims);
        way_back.earlier.extend(revived.way_back.earlier);
        revived.holdings.containers.retain(|container| !holdings.containers.contains(container));
        holdings.containers.extend(revived.holdings.containers);
        holdings.containers.retain(|container| document.has(container));
        holdings.created |= revived.holdings.created;
        (holdings.left, way_back.original) = (None, None);
        ours
    }
}

/// Each slot once, and none that lies inside another.
fn outermost<'s>(steps: &[&'s Step]) -> Vec<&'s Step> {
    let by_slot: IndexMap<_, _> = steps.iter().map(|step| (&step.slot, *step)).collect();
    if let Some(whole) = by_slot.get(&Slot::File) {
        return vec![whole];
    }
    let is_inner = |step: &Step| step.slot.containers().iter().any(|outer| by_slot.contains_key(outer));
    by_slot.values().copied().filter(|step| !is_inner(step)).collect()
}
