//! Holds: the slots that the user has taken back, and that hooks leave alone.

use std::rc::Rc;

use camino::Utf8PathBuf;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Memory;
use crate::document::Slot;
use crate::engine::Owner;
use crate::engine::plan::Change;
use crate::system::finding::RuleId;

/// The held slots of one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    /// The path by which the harness knows the file.
    pub path: Utf8PathBuf,
    pub owner: Rc<Owner>,
    #[serde(with = "indexmap::map::serde_seq")]
    pub slots: IndexMap<Slot, RuleId>,
}

impl Hold {
    /// Whether an edit of the slot would touch one that is held.
    pub fn covers(&self, slot: &Slot) -> bool {
        self.slots.contains_key(slot) || self.slots.keys().any(|held| held.overlaps(slot))
    }
}

impl Memory {
    /// Holds every slot that these changes edit.
    pub fn hold(&mut self, changes: &[Change]) {
        for change in changes {
            // Without a claim before or after, no rule has a say in the file.
            let Some(claim) = change.record.claims().next() else { continue };
            let hold = self.held.entry(change.file.real.to_string()).or_insert_with(|| Hold {
                path: change.file.path.clone(),
                owner: claim.owner.clone(),
                slots: IndexMap::new(),
            });
            hold.slots.extend(change.edits.iter().map(|edit| (edit.slot.clone(), edit.rule.clone())));
        }
    }
}
