//! One file while it is being planned: its content, our claims on it, and the edits so far.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::{Action, Edit, Reason};
use crate::document::{Document, Fault, Format, Hint, Revision, Shape, Slot, depth, equal, lines};
use crate::engine::ledger::{Claim, Earlier, Holdings, Mark, WayBack, references};
use crate::engine::{File, Goal, Want, script};

/// The way back could not be read again if it held a value much deeper than this.
const MAX_DEPTH: usize = 100;

pub struct Draft<'a> {
    pub file: &'a File,
    pub revision: Revision,
    /// Oldest first.
    pub claims: IndexMap<Slot, Claim>,
    pub containers: IndexSet<Slot>,
    pub way_back: WayBack,
    pub edits: Vec<Edit>,
    /// The slots that the edits so far have created.
    added: HashSet<Slot>,
    /// Whether an earlier run created the file.
    created: bool,
}

impl<'a> Draft<'a> {
    pub fn new(file: &'a File, holdings: &Holdings, way_back: WayBack) -> Self {
        Self {
            file,
            revision: Revision::new(file.document.clone()),
            claims: holdings.claims.iter().map(|claim| (claim.slot.clone(), claim.clone())).collect(),
            containers: holdings.containers.iter().cloned().collect(),
            way_back,
            edits: Vec::new(),
            added: HashSet::new(),
            created: holdings.created,
        }
    }

    pub fn release(&mut self, slot: &Slot) {
        self.claims.shift_remove(slot);
        self.way_back.earlier.swap_remove(slot);
    }

    pub fn stands(&self, claim: &Claim) -> bool {
        claim.is_unknown()
            || self.revision.get(&claim.slot).is_ok_and(|live| claim.stands_with(live.as_ref()))
    }

    pub fn is_ours(&self, slot: &Slot, live: Option<&Value>) -> bool {
        self.claims.get(slot).is_some_and(|claim| claim.is_ours(live))
    }

    /// False if the slot held something that this machine has no copy of.
    pub fn knows_way_back(&self, claim: &Claim) -> bool {
        !claim.replaced || self.way_back.earlier.contains_key(&claim.slot)
    }

    /// Fills a slot that is not right yet. What it held is remembered, unless that was ours.
    pub fn fill(&mut self, want: &Want, live: Option<Value>, value: Option<&Value>) -> Result<(), Fault> {
        let slot = &want.slot;
        let action = Action::between(live.is_some(), value.is_some());
        // A script of ours that someone has edited is nothing to give back.
        let is_script = *slot == Slot::File && script::is_ours(self.revision.written().text());
        let (replaced, earlier) = match self.claims.get(slot) {
            Some(claim) if is_script || claim.is_ours(live.as_ref()) => {
                (claim.replaced, self.way_back.earlier.get(slot).cloned())
            }
            // What others added to an entry of ours would come back as half an entry.
            Some(claim) if claim.whole && !claim.replaced && value.is_none() => (false, None),
            _ => (live.is_some(), live.map(|value| Earlier { value, hint: self.revision.hint(slot) })),
        };
        if earlier.as_ref().is_some_and(|earlier| depth(&earlier.value) > MAX_DEPTH) {
            let cause =
                format!("{slot} is nested more than {MAX_DEPTH} levels deep, too deep to be given back");
            return Err(Fault { at: None, ..Fault::malformed(0, cause, "change it by hand") });
        }
        let mut created = if value.is_some() { slot.containers() } else { Vec::new() };
        created.retain(|container| self.is_missing(container));
        let line = self.set(slot, value, &Hint::default())?;
        self.containers.extend(created);
        self.release(slot);
        let is_as_before = replaced == value.is_some() && equal(earlier.as_ref().map(|it| &it.value), value);
        if !is_as_before {
            self.claims.insert(slot.clone(), claim_for(want, value, replaced));
            self.way_back.earlier.extend(earlier.map(|earlier| (slot.clone(), earlier)));
        }
        let (rule, is_glue) = (want.rule.clone(), want.is_glue);
        self.describe(Edit { action, slot: slot.clone(), rule, reason: Reason::Rule, is_glue, line });
        Ok(())
    }

    /// Puts back what the slot held if it still holds what we wrote, and releases the claim.
    pub fn undo(&mut self, claim: &Claim, reason: Reason) -> Result<(), Fault> {
        let slot = &claim.slot;
        // With its container gone, a removed entry has no place to go back to.
        let is_homeless =
            claim.wrote.is_none() && slot.containers().iter().any(|outer| self.is_missing(outer));
        if !self.is_displaced(slot) && claim.is_ours(self.revision.get(slot)?.as_ref()) && !is_homeless {
            let line = match self.way_back.earlier.get(slot).cloned() {
                Some(Earlier { value, hint }) => self.set(slot, Some(&value), &hint)?,
                None => self.set(slot, None, &Hint::default())?,
            };
            let action = Action::between(claim.wrote.is_some(), claim.replaced);
            let (rule, is_glue) = (claim.rule.clone(), claim.glue);
            self.describe(Edit { action, slot: slot.clone(), rule, reason, is_glue, line });
        }
        self.release(slot);
        Ok(())
    }

    fn is_missing(&self, slot: &Slot) -> bool {
        matches!(self.revision.shape(slot), Ok(None))
    }

    /// Whether someone has put a value of another kind where one of the slot's containers was.
    fn is_displaced(&self, slot: &Slot) -> bool {
        let containers = slot.containers();
        containers.iter().enumerate().any(|(depth, container)| {
            let holds_members = depth + 1 == containers.len() && slot.key_path().is_none();
            let needed = if holds_members { Shape::Array } else { Shape::Object };
            self.revision.shape(container).ok().flatten().is_some_and(|shape| shape != needed)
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
        self.revision.get(&whole.slot)?;
        let is_inside = |slot: &Slot| whole.slot.contains(slot);
        let inside = Holdings {
            claims: self.claims.values().filter(|claim| is_inside(&claim.slot)).cloned().collect(),
            containers: self.containers.iter().filter(|slot| is_inside(slot)).cloned().collect(),
            ..Holdings::default()
        };
        let earlier = self.way_back.earlier.iter().filter(|(slot, _)| is_inside(slot));
        let earlier = earlier.map(|(slot, earlier)| (slot.clone(), earlier.clone())).collect();
        let mut trial = Draft::new(self.file, &inside, WayBack { earlier, ..WayBack::default() });
        if trial.undo_inside(&inside, reason).is_err() {
            return Ok(false);
        }
        if trial.revision.get(&whole.slot)?.is_some_and(|rest| !whole.is_what_we_wrote(Some(&rest))) {
            return Ok(false);
        }
        let described = self.edits.len();
        self.undo_inside(&inside, reason)?;
        self.edits.truncate(described);
        self.undo(whole, reason)?;
        Ok(true)
    }

    fn undo_inside(&mut self, inside: &Holdings, reason: Reason) -> Result<(), Fault> {
        for claim in inside.claims.iter().rev() {
            self.undo(claim, reason)?;
        }
        self.drop_empty_containers(|container| inside.containers.contains(container))
    }

    /// Removes the chosen containers of our making that have become empty, innermost first. One
    /// from which we took someone's entry stays, as the place to which a restore returns it.
    pub fn drop_empty_containers(&mut self, is_chosen: impl Fn(&Slot) -> bool) -> Result<(), Fault> {
        let mut containers: Vec<_> = self.containers.iter().filter(|it| is_chosen(it)).cloned().collect();
        containers.sort_by_key(|container| std::cmp::Reverse(container.containers().len()));
        for container in &containers {
            let value = self.revision.get(container).ok().flatten();
            if value.as_ref().is_some_and(|value| *value != json!({}) && *value != json!([])) {
                continue;
            }
            let overlaps = |claim: &Claim| {
                container.spans(&claim.slot) || (!claim.whole && claim.slot.contains(container))
            };
            if self.claims.values().any(|claim| overlaps(claim) && self.stands(claim)) {
                continue;
            }
            if value.is_some() && !self.revision.written().has_comment_in(container) {
                self.set(container, None, &Hint::default())?;
            }
            self.containers.shift_remove(container);
        }
        Ok(())
    }

    /// Before the file is replaced whole: what our undone edits have left of it is nobody's to give back.
    pub fn drop_remains(&mut self) -> Result<(), Fault> {
        self.drop_empty_containers(|_| true)?;
        let rest = self.revision.write()?;
        let is_vacant = |format| Document::new(format, Some(rest.text().to_owned())).is_vacant();
        if self.created && self.claims.is_empty() && (is_vacant(Format::Json) || is_vacant(Format::Markdown))
        {
            self.set(&Slot::File, None, &Hint::default())?;
        }
        Ok(())
    }

    /// Edits the content, and returns the line of the live file at which that happened.
    fn set(&mut self, slot: &Slot, value: Option<&Value>, hint: &Hint) -> Result<usize, Fault> {
        let before = self.revision.written().clone();
        let at = self.revision.set(slot, value, hint)?;
        // A removed block or line finds its way back by its neighbours. One that we remove too is put
        // back first, but one that we rewrite never is, so the hint must name the new text.
        let rewrites = value.is_some() || self.claims.get(slot).is_some_and(|claim| !claim.replaced);
        if rewrites && !matches!(slot, Slot::Key { .. } | Slot::Member { .. }) {
            for (slot, earlier) in &mut self.way_back.earlier {
                let is_text = matches!(slot, Slot::Block { .. } | Slot::Line { .. });
                if is_text
                    && self.claims.get(slot).is_some_and(|claim| claim.wrote.is_none())
                    && let Some(hint) =
                        lines::carry(before.text(), self.revision.written().text(), &earlier.hint)
                {
                    earlier.hint = hint;
                }
            }
        }
        Ok(self.file.line_of(at))
    }

    /// What fills a slot that has just been created whole needs no words of its own.
    fn describe(&mut self, edit: Edit) {
        if edit.slot.containers().iter().any(|outer| self.added.contains(outer)) {
            return;
        }
        if edit.action == Action::Add {
            self.added.insert(edit.slot.clone());
        }
        self.edits.push(edit);
    }
}

fn claim_for(want: &Want, value: Option<&Value>, replaced: bool) -> Claim {
    Claim {
        slot: want.slot.clone(),
        owner: want.owner.clone(),
        rule: want.rule.clone(),
        wrote: value.map(Mark::of),
        replaced,
        whole: matches!(want.goal, Goal::Exists(_)),
        on_delete: want.on_delete,
        orphaned: false,
        glue: want.is_glue,
        references: value.filter(|_| want.gets_expanded).map_or(0, references),
        receipt: None,
    }
}
