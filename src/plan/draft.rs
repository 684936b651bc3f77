//! One file while it is being planned: its text, our claims on it, and the edits so far.

use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Value, json};

use super::ledger::{Claim, Holdings, equal};
use super::version::Version;
use super::{Action, Edit, Reason};
use crate::document::{Document, Fault, Hint, Slot, Splice, lines};
use crate::harness::{File, Goal, Want, glue};

/// The ledger could not be read again if it held a value much deeper than this.
const MAX_DEPTH: usize = 100;

#[derive(Clone)]
pub struct Draft<'a> {
    pub file: &'a File,
    pub document: Rc<Document>,
    pub holdings: Holdings,
    /// From the draft back to the live text, last to first.
    pub splices: Vec<Splice>,
    pub edits: Vec<Edit>,
}

impl<'a> Draft<'a> {
    pub fn new(file: &'a File, holdings: Holdings) -> Self {
        Self { file, document: file.document.clone(), holdings, splices: Vec::new(), edits: Vec::new() }
    }

    pub fn version(&self) -> Version {
        Version::new(&self.file.document, &self.document)
    }

    pub fn claim(&self, slot: &Slot) -> Option<&Claim> {
        self.holdings.claims.iter().find(|claim| claim.slot == *slot)
    }

    pub fn release(&mut self, slot: &Slot) -> Option<Claim> {
        let index = self.holdings.claims.iter().position(|claim| claim.slot == *slot)?;
        Some(self.holdings.claims.remove(index))
    }

    /// Where an offset into the draft lies in the live text.
    pub fn live_offset(&self, offset: usize) -> usize {
        self.splices.iter().rev().fold(offset, |offset, splice| splice.shift(offset))
    }

    /// Fills a slot that is not right yet. What it held becomes the claim's `prior`, unless that was ours.
    pub fn fill(&mut self, want: &Want, live: Option<Value>, value: Option<&Value>) -> Result<(), Fault> {
        let slot = &want.slot;
        // A script of ours that someone has edited is nothing to give back.
        let is_script = *slot == Slot::File && glue::is_ours(self.document.text());
        let ours = self.claim(slot).filter(|claim| is_script || equal(claim.wrote.as_ref(), live.as_ref()));
        let (prior, hint) = match ours {
            Some(claim) => (claim.prior.clone(), claim.hint.clone()),
            None => (live.clone(), self.document.hint(slot)),
        };
        if prior.as_ref().is_some_and(|prior| depth(prior) > MAX_DEPTH) {
            let cause =
                format!("{slot} is nested more than {MAX_DEPTH} levels deep, too deep to be given back");
            return Err(Fault { at: None, ..Fault::malformed(0, cause, "change it by hand") });
        }
        let is_missing = |container: &Slot| matches!(self.document.get(container), Ok(None));
        let created: Vec<_> = slot
            .containers()
            .into_iter()
            .filter(|container| value.is_some() && is_missing(container))
            .collect();
        let line = self.set(slot, value, &Hint::default())?;
        self.holdings.containers.retain(|container| !created.contains(container));
        self.holdings.containers.extend(created);
        self.release(slot);
        if !equal(prior.as_ref(), value) {
            let (owner, rule, whole) =
                (want.owner.clone(), want.rule.clone(), matches!(want.goal, Goal::Exists(_)));
            self.holdings.claims.push(Claim {
                slot: slot.clone(),
                owner,
                rule,
                prior,
                wrote: value.cloned(),
                hint,
                whole,
            });
        }
        self.describe(slot, Action::between(live.as_ref(), value), &want.rule, Reason::Rule, line);
        Ok(())
    }

    /// Puts `prior` back if the slot still holds what we wrote, and releases the claim.
    pub fn undo(&mut self, claim: &Claim, reason: Reason) -> Result<(), Fault> {
        if !self.is_displaced(&claim.slot)
            && equal(self.document.get(&claim.slot)?.as_ref(), claim.wrote.as_ref())
        {
            // With its container gone, a removed entry has no place to go back to.
            let homeless = claim.wrote.is_none()
                && claim
                    .slot
                    .containers()
                    .iter()
                    .any(|container| matches!(self.document.get(container), Ok(None)));
            if !homeless {
                // The edits so far may have given it new neighbours.
                let hint = self.claim(&claim.slot).unwrap_or(claim).hint.clone();
                let line = self.set(&claim.slot, claim.prior.as_ref(), &hint)?;
                self.describe(
                    &claim.slot,
                    Action::between(claim.wrote.as_ref(), claim.prior.as_ref()),
                    &claim.rule,
                    reason,
                    line,
                );
            }
        }
        self.release(&claim.slot);
        Ok(())
    }

    /// Whether someone has put a value of another kind where one of the slot's containers was.
    fn is_displaced(&self, slot: &Slot) -> bool {
        let containers = slot.containers();
        containers.iter().enumerate().any(|(depth, container)| {
            let holds_members = depth + 1 == containers.len() && !matches!(slot, Slot::Key { .. });
            let found = self.document.get(container).ok().flatten();
            found.is_some_and(|found| if holds_members { !found.is_array() } else { !found.is_object() })
        })
    }

    /// Removes a slot that we created whole, with all our claims inside it. False, changing
    /// nothing, if it also holds something that is not ours.
    pub fn undo_whole(&mut self, whole: &Claim, reason: Reason) -> Result<bool, Fault> {
        if self.is_displaced(&whole.slot) {
            self.release(&whole.slot);
            return Ok(true);
        }
        // A file that cannot be read says nothing about what someone has changed.
        self.document.get(&whole.slot)?;
        // The trial takes the text, so that only one draft of it is in memory.
        let (trial, before) = (self.clone(), self.version());
        self.document = self.file.document.clone();
        let undone = self.adopt_if_undone(trial, whole, reason);
        if !matches!(undone, Ok(true)) {
            self.document = before.document();
        }
        undone
    }

    fn adopt_if_undone(&mut self, mut trial: Self, whole: &Claim, reason: Reason) -> Result<bool, Fault> {
        for inner in self.holdings.claims.iter().rev().filter(|claim| whole.slot.contains(&claim.slot)) {
            if trial.undo(inner, reason).is_err() {
                return Ok(false);
            }
        }
        trial.drop_empty_containers(|container| whole.slot.contains(container))?;
        let live = trial.document.get(&whole.slot)?;
        if live.is_some() && !equal(live.as_ref(), whole.wrote.as_ref()) {
            return Ok(false);
        }
        trial.edits.truncate(self.edits.len());
        trial.undo(whole, reason)?;
        *self = trial;
        Ok(true)
    }

    /// Removes the chosen containers of our making that have become empty, innermost first. One
    /// from which we took someone's entry stays, as the place to which a restore returns it.
    pub fn drop_empty_containers(&mut self, chosen: impl Fn(&Slot) -> bool) -> Result<(), Fault> {
        let mut containers = self.holdings.containers.clone();
        containers.sort_by_key(|container| std::cmp::Reverse(container.containers().len()));
        for container in containers.iter().filter(|container| chosen(container)) {
            let overlaps = |claim: &Claim| {
                container.spans(&claim.slot) || (!claim.whole && claim.slot.contains(container))
            };
            if self.holdings.claims.iter().any(|claim| overlaps(claim) && claim.stands(&self.document)) {
                continue;
            }
            if let Ok(Some(value)) = self.document.get(container) {
                if value != json!({}) && value != json!([]) {
                    continue;
                }
                self.set(container, None, &Hint::default())?;
            }
            self.holdings.containers.retain(|other| other != container);
        }
        Ok(())
    }

    /// Edits the text, and returns the line of the live file at which that happened.
    fn set(&mut self, slot: &Slot, value: Option<&Value>, hint: &Hint) -> Result<usize, Fault> {
        let edited = self.document.set(slot, value, hint)?;
        let back = Splice::between(edited.text(), self.document.text());
        let line = self.file.line_of(self.live_offset(back.at));
        // Neighbours that we remove are back before they are needed. Those that we rewrite are not.
        if value.is_some() || self.claim(slot).is_some_and(|claim| claim.prior.is_none()) {
            let is_text = |claim: &&mut Claim| matches!(claim.slot, Slot::Block { .. } | Slot::Line { .. });
            for claim in self.holdings.claims.iter_mut().filter(is_text).filter(|claim| claim.is_removal()) {
                if let Some(hint) = lines::carry(self.document.text(), edited.text(), &claim.hint) {
                    claim.hint = hint;
                }
            }
        }
        self.splices.push(back);
        self.document = Rc::new(edited);
        Ok(line)
    }

    /// What fills a slot that has just been created whole needs no words of its own.
    fn describe(&mut self, slot: &Slot, action: Action, rule: &Arc<str>, reason: Reason, line: usize) {
        if !self.edits.iter().any(|edit| edit.action == Action::Add && edit.slot.contains(slot)) {
            self.edits.push(Edit { action, slot: slot.clone(), rule: rule.clone(), reason, line });
        }
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(members) => 1 + members.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
