//! The ledger: which slots we have written, and what they held before.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use camino::Utf8PathBuf;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::disk;
use crate::document::{Document, Format, Hint, Slot, Splice, same};
use crate::harness::{Lock, Owner};
use crate::policy::HarnessName;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    pub memory: Memory,
    /// The folders that we created.
    pub folders: BTreeSet<Utf8PathBuf>,
    /// By real path.
    pub files: BTreeMap<String, Record>,
    /// Whether records that hold only removals were left unread. No plan with work may rest on that.
    pub is_partial: bool,
}

/// What the user last asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// The policy last applied with `--policy`.
    pub policy: Option<String>,
    /// The policy of the last apply, if variables had a say in finding it.
    pub found: Option<String>,
    /// The harnesses that were restored and not applied to since.
    pub restored: BTreeSet<HarnessName>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The path by which the harness knows the file.
    pub path: Utf8PathBuf,
    pub format: Format,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub locks: Vec<Lock>,
    #[serde(default)]
    pub backed_up: bool,
    pub done: Holdings,
    /// What `done` becomes once a write that is under way has happened. After a crash, the file
    /// itself shows which of the two is true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending: Option<Holdings>,
}

/// All that is ours in one file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Holdings {
    /// Oldest first.
    pub claims: Vec<Claim>,
    /// The objects, arrays and lists that we created, which go once they are empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<Slot>,
    /// Whether we created the file.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub created: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rewind: Option<Rewind>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub slot: Slot,
    pub owner: Rc<Owner>,
    /// For reports only. Renaming a rule changes nothing.
    pub rule: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub prior: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub wrote: Option<Value>,
    #[serde(default, skip_serializing_if = "Hint::is_empty")]
    pub hint: Hint,
    /// Whether the slot holds others and goes only as a whole; `wrote` is then what it started as.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub whole: bool,
}

/// The way back to the exact bytes before our first claim, while nobody else has written the file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rewind {
    /// Of the file as we left it.
    pub digest: String,
    /// To be applied last to first.
    pub splices: Vec<Splice>,
}

/// A JSON `null` that a slot held is a value, not the lack of one.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

pub fn equal(a: Option<&Value>, b: Option<&Value>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => same(a, b),
        (a, b) => a.is_none() && b.is_none(),
    }
}

impl Ledger {
    /// Those on every file.
    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.files.values().flat_map(Record::claims)
    }
}

impl Claim {
    /// Whether the slot still holds what we wrote.
    pub fn stands(&self, document: &Document) -> bool {
        let live = document.get(&self.slot);
        live.is_ok_and(
            |live| if self.whole { live.is_some() } else { equal(live.as_ref(), self.wrote.as_ref()) },
        )
    }

    /// A tool, block, line or member that we took out. Deleting its rule does not bring it back.
    pub fn is_removal(&self) -> bool {
        self.wrote.is_none() && !matches!(self.slot, Slot::Key { .. })
    }
}

impl Holdings {
    /// Whether the file is, to the byte, as we left it.
    pub fn fit(&self, document: &Document) -> bool {
        self.rewind.as_ref().is_some_and(|rewind| rewind.fits(document))
    }
}

impl Rewind {
    pub fn fits(&self, document: &Document) -> bool {
        self.digest == disk::digest(document.text().as_bytes())
    }

    pub fn original(&self, written: &str) -> Option<String> {
        // With room for all that comes back, since a string that grows doubles.
        let growth: usize = self.splices.iter().map(|splice| splice.text.len()).sum();
        let mut text = String::with_capacity(written.len() + growth) + written;
        self.splices.iter().rev().try_for_each(|splice| splice.apply(&mut text))?;
        Some(text)
    }
}

impl Record {
    /// Those of an interrupted write included.
    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.done.claims.iter().chain(self.pending.iter().flat_map(|pending| &pending.claims))
    }

    /// What is ours, settling an interrupted write by what the file holds.
    pub fn holdings(&self, document: &Document) -> std::borrow::Cow<'_, Holdings> {
        let (done, Some(pending)) = (&self.done, &self.pending) else {
            return std::borrow::Cow::Borrowed(&self.done);
        };
        if let Some(known) = [pending, done].into_iter().find(|holdings| holdings.fit(document)) {
            return std::borrow::Cow::Borrowed(known);
        }
        let made: Vec<_> = pending.claims.iter().filter(|claim| claim.stands(document)).collect();
        let earlier = done
            .claims
            .iter()
            .filter(|claim| claim.stands(document) && !made.iter().any(|made| made.slot == claim.slot));
        let containers: indexmap::IndexSet<_> =
            done.containers.iter().chain(&pending.containers).cloned().collect();
        std::borrow::Cow::Owned(Holdings {
            claims: earlier.chain(made.iter().copied()).cloned().collect(),
            containers: containers.into_iter().collect(),
            created: done.created || pending.created,
            rewind: None,
        })
    }
}
