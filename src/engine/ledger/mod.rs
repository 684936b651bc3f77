//! The ledger: which slots we have written. It holds no content: what we wrote is known by its
//! digest, and what was there before lies in a blob beside it.

mod blob;
mod company;
mod holds;
mod projects;
mod snapshot;
mod store;
mod way_back;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use camino::Utf8PathBuf;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Lock, OnDelete, Owner};
use crate::document::{Document, Format, Slot, canonical};
use crate::system::disk;
use crate::system::durable::Access;
use crate::system::finding::RuleId;
pub use blob::{Blob, Blobs};
pub use company::{company, is_same_list, is_same_text};
pub use holds::Hold;
pub use snapshot::Snapshot;
pub use store::Upgrade;
pub use way_back::{Earlier, WayBack};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    pub memory: Memory,
    /// The folders that we created.
    pub folders: BTreeSet<Utf8PathBuf>,
    /// By real path.
    pub files: BTreeMap<String, Record>,
    /// The records of a later release whose format or lock is unknown, by real path.
    pub unknown: BTreeMap<String, Value>,
    /// The file system that each project was last seen on.
    pub disks: BTreeMap<Utf8PathBuf, u64>,
    pub blobs: Blobs,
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
    pub restored: BTreeSet<String>,
    /// The harnesses that only the plugin in them has edited. The user agreed to no more than that.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub by_plugin: BTreeSet<String>,
    /// Whether hooks change no file.
    #[serde(skip_serializing_if = "is_false")]
    pub paused: bool,
    /// By real path.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub held: BTreeMap<String, Hold>,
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
    #[serde(skip_serializing_if = "is_false")]
    pub created: bool,
    /// The digest of the file as we left it, if nobody else has written it since our first claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left: Option<String>,
    /// Holds the [`WayBack`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub way_back: Option<Blob>,
    /// The mode of a file that we removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub slot: Slot,
    pub owner: Rc<Owner>,
    /// Steers nothing: renaming a rule changes no file.
    pub rule: RuleId,
    /// None if we emptied the slot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wrote: Option<Mark>,
    /// Whether the slot held something before.
    #[serde(default, skip_serializing_if = "is_false")]
    pub replaced: bool,
    /// Whether the slot holds others and goes only as a whole; `wrote` is then what it started as.
    #[serde(default, skip_serializing_if = "is_false")]
    pub whole: bool,
    pub on_delete: OnDelete,
    /// Whether the user has been told that its rule is gone and that it stays.
    #[serde(default, skip_serializing_if = "is_false")]
    pub orphaned: bool,
    /// Whether it is one of our own hooks, which nobody else writes.
    #[serde(default, skip_serializing_if = "is_false")]
    pub glue: bool,
    /// How many variables we referred to, in a slot that the harness may save with their values.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub references: usize,
    /// The receipt that has listed it, by its path in the checkout. It is ours only while that does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<String>,
}

/// Enough to know a value again, and no way to read it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mark(String);

fn is_false(flag: &bool) -> bool {
    !flag
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

/// How many `${VARIABLES}` a value has.
pub fn references(value: &Value) -> usize {
    value.to_string().matches("${").count()
}

impl Mark {
    pub fn of(value: &Value) -> Self {
        let spelling = canonical(value);
        Self(if value.is_boolean() { spelling } else { disk::digest(spelling.as_bytes())[..32].to_owned() })
    }

    /// The reverse of [`Self::as_str`].
    pub fn stored(text: String) -> Self {
        Self(text)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Ledger {
    /// Those on every file.
    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.files.values().flat_map(Record::claims)
    }
}

impl Claim {
    pub fn is_what_we_wrote(&self, live: Option<&Value>) -> bool {
        live.is_some() == self.wrote.is_some() && live.map(Mark::of) == self.wrote
    }

    /// Also if the harness has filled in our variables. Taken for someone's value, such a secret would be
    /// put back by a restore.
    pub fn is_ours(&self, live: Option<&Value>) -> bool {
        self.is_what_we_wrote(live)
            || (self.references > 0 && live.is_some_and(|live| references(live) < self.references))
    }

    /// Whether the slot still holds what we wrote. One of a later release is taken at its word.
    pub fn stands(&self, document: &Document) -> bool {
        self.is_unknown() || document.get(&self.slot).is_ok_and(|live| self.stands_with(live.as_ref()))
    }

    pub fn stands_with(&self, live: Option<&Value>) -> bool {
        if self.whole { live.is_some() } else { self.is_ours(live) }
    }

    /// Whether we wrote this whole document.
    pub fn is_of_whole(&self, document: &Document) -> bool {
        self.slot == Slot::File && self.stands(document)
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.slot, Slot::Unknown(_))
    }

    /// Whether it took something away, which deleting its rule does not bring back.
    pub fn took_away(&self) -> bool {
        self.on_delete == OnDelete::Leave
    }

    pub fn is_removal(&self) -> bool {
        self.wrote.is_none() && self.took_away()
    }
}

impl Holdings {
    pub fn has_removed_the_file(&self) -> bool {
        self.claims.iter().any(|claim| claim.slot == Slot::File && claim.is_removal())
    }

    /// Whether the file is, to the byte, as we left it.
    pub fn fit(&self, document: &Document) -> bool {
        self.left.as_ref().is_some_and(|left| *left == disk::digest(document.text().as_bytes()))
    }
}

impl Record {
    /// Those of an interrupted write included.
    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.states().flat_map(|holdings| &holdings.claims)
    }

    fn states(&self) -> impl Iterator<Item = &Holdings> {
        std::iter::once(&self.done).chain(&self.pending)
    }

    /// What is ours, settling an interrupted write by what the file holds.
    pub fn holdings(&self, document: &Document, blobs: &Blobs) -> Cow<'_, Holdings> {
        let (done, Some(pending)) = (&self.done, &self.pending) else {
            return Cow::Borrowed(&self.done);
        };
        if let Some(known) = [pending, done].into_iter().find(|holdings| holdings.fit(document)) {
            return Cow::Borrowed(known);
        }
        let (mut claims, mut way_back) = (Vec::new(), WayBack::default());
        let mut settled = HashSet::new();
        for holdings in [pending, done] {
            let mut theirs = WayBack::read(holdings, self.format, blobs).ok().flatten().unwrap_or_default();
            let standing = holdings.claims.iter().rev().filter(|claim| claim.stands(document));
            for claim in standing.filter(|claim| settled.insert(&claim.slot)) {
                way_back.earlier.extend(theirs.earlier.swap_remove_entry(&claim.slot));
                claims.push(claim.clone());
            }
            way_back.company.extend(theirs.company);
        }
        claims.reverse();
        let containers: IndexSet<_> = done.containers.iter().chain(&pending.containers).cloned().collect();
        Cow::Owned(Holdings {
            way_back: way_back.to_blob(&claims, self.format),
            claims,
            containers: containers.into_iter().collect(),
            created: done.created || pending.created,
            left: None,
            access: pending.access.or(done.access),
        })
    }
}
