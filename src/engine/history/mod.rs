//! The history: one entry for each run that changed something, with what it takes to show that run
//! and to take it back. Unlike the ledger it holds content, and no plan depends on it.

mod capture;
mod excerpt;
mod store;

use std::collections::BTreeMap;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::ledger::{Claim, Holdings, Memory, Record, Snapshot};
use super::plan::{Action, Change, Edit, Reason};
use super::{File, Lock};
use crate::document::{Document, Format, Slot, Splice};
use crate::system::disk;
use crate::system::durable::Access;
use crate::system::finding::RuleId;
pub(super) use capture::is_trace;
pub use store::{History, MAX_BYTES, MAX_ENTRIES};

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    version: u64,
    /// The name of its file.
    #[serde(skip)]
    pub id: u64,
    /// RFC 3339, in UTC.
    pub time: String,
    pub occasion: Occasion,
    pub files: Vec<Changed>,
}

/// Why a run took place.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Occasion {
    pub command: String,
    /// The harness whose hook it was. None if the command was typed.
    pub hook: Option<String>,
    pub home: Utf8PathBuf,
    pub project: Option<Utf8PathBuf>,
    /// The one that was chosen, even by a run that did not load it.
    pub policy: Option<String>,
    /// The commit of each repository that the policy came from.
    pub pins: BTreeMap<String, String>,
    pub undoes: Option<u64>,
    /// What the ledger remembered before a run that may choose another policy, or none, in passing.
    pub forgot: Option<Memory>,
}

/// One file of a run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Changed {
    pub path: Utf8PathBuf,
    pub real: Utf8PathBuf,
    pub format: Format,
    pub harness: String,
    pub locks: Vec<Lock>,
    pub executable: bool,
    pub private: bool,
    pub steps: Vec<Step>,
    /// None if it was too large to keep.
    pub content: Option<Content>,
}

/// An edit as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub action: Action,
    pub slot: Slot,
    pub rule: RuleId,
    pub reason: Reason,
    pub glue: bool,
    pub line: usize,
    /// Whether it overruled what someone else had made of the slot.
    pub reverts: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Content {
    /// None if there was no file.
    before: Option<String>,
    /// From the text before. None if the file was deleted.
    after: Option<Splice>,
    /// Whether both hold only the edited slots.
    pub excerpt: bool,
    /// What was ours before the run.
    pub ours: Snapshot,
    /// The claims by which, after the run, we had taken something away.
    pub narrowing: Vec<Claim>,
}

impl Occasion {
    pub fn typed(command: &str, home: &Utf8Path) -> Self {
        Self { command: command.to_owned(), home: disk::canonical(home), ..Self::default() }
    }
}

impl Changed {
    /// Whether a path, as the user gives it, is this file or a folder above it.
    pub fn is_at(&self, path: &Utf8Path) -> bool {
        self.path.starts_with(path) || self.real.starts_with(disk::canonical(path))
    }

    /// The file before and after the run.
    pub fn documents(&self) -> Option<[Document; 2]> {
        let Content { before, after, .. } = self.content.as_ref()?;
        let after = match after {
            Some(splice) => Some(Splice::apply_all(vec![splice.clone()], before.as_deref().unwrap_or(""))?),
            None => None,
        };
        Some([before.clone(), after].map(|text| Document::new(self.format, text)))
    }

    pub fn access(&self) -> Access {
        match (self.executable, self.private) {
            (true, true) => Access::PrivateExecutable,
            (true, false) => Access::Executable,
            (false, true) => Access::Private,
            (false, false) => Access::Plain,
        }
    }

    /// As its plan had it, to be shown. Without its content, both versions are empty.
    pub fn to_change(&self) -> Change {
        let empty = || [(); 2].map(|()| Document::new(self.format, Some(String::new())));
        let [before, after] = self.documents().unwrap_or_else(empty);
        let file = File {
            path: self.path.clone(),
            real: self.real.clone(),
            document: Rc::new(before),
            read_only: false,
            executable: self.executable,
            linked: false,
            hard_linked: false,
        };
        let ours = self.content.as_ref().map(|content| content.ours.holdings.clone());
        let record = Record::of_write(&file, ours.unwrap_or_default(), Holdings::default());
        let edits = self.steps.iter().map(Step::to_edit).collect();
        Change {
            file: Rc::new(file),
            document: Rc::new(after),
            harness: self.harness.clone(),
            edits,
            access: self.access(),
            backup: None,
            record,
        }
    }
}

impl Step {
    pub fn to_edit(&self) -> Edit {
        let Self { action, slot, rule, reason, glue, line, .. } = self.clone();
        Edit { action, slot, rule, reason, is_glue: glue, line }
    }
}
