//! Wanted slots, live files and the ledger become one value: the plan. Nothing here writes.

mod changes;
mod copies;
mod draft;
mod file;
mod forfeit;
mod planner;
mod records;
mod review;
mod spared;
mod steps;
mod swapped;
mod undo;
mod version;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use camino::Utf8PathBuf;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::File;
use super::ledger::Record;
use super::receipt::Update;
use crate::document::{Document, Slot};
use crate::system::durable::Access;
use crate::system::finding::{Code, Finding, Level, RuleId};
pub use planner::{plan, plan_on};
pub use spared::Terms;
pub use undo::undo;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Converge,
    /// Like `Converge`, for a tree that nobody means to write.
    Check,
    /// Every claim is taken back, removals included.
    Restore,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// Sorted by path.
    pub changes: Vec<Change>,
    /// Records to replace although their files stay as they are, by their keys in the ledger.
    pub bookkeeping: Vec<(String, Option<Record>)>,
    /// The new places of folders that we created, and that have moved with their files.
    pub folders: Vec<Utf8PathBuf>,
    /// One for each receipt of the run, whether or not it changes.
    pub receipts: Vec<Update>,
    pub findings: Vec<Finding>,
    /// How many files the rules cover that need no change.
    pub right: usize,
    /// The rules that found something to act on.
    pub matched: HashSet<RuleId>,
    /// The names that each rule found, if it lists several.
    pub reached: HashMap<RuleId, Vec<String>>,
}

#[derive(Clone, Debug)]
pub struct Change {
    /// The file as it was read.
    pub file: Rc<File>,
    /// What it becomes. A document that does not exist deletes the file.
    pub document: Rc<Document>,
    pub harness: String,
    pub edits: Vec<Edit>,
    pub access: Access,
    /// Where the file is backed up, if it is to be.
    pub backup: Option<BackupPlace>,
    /// The file's record while the write is under way: `done` is now, `pending` afterwards.
    pub record: Record,
}

#[derive(Clone, Debug)]
pub enum BackupPlace {
    State,
    Beside(String),
    /// Among the later versions: the file has its backup, but someone has written it since.
    Replaced,
}

#[derive(Clone, Debug)]
pub struct Edit {
    pub action: Action,
    pub slot: Slot,
    pub rule: RuleId,
    pub reason: Reason,
    /// Whether it is one of our own hooks.
    pub is_glue: bool,
    /// In the live file.
    pub line: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Add,
    Remove,
    Change,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reason {
    /// The rule wants it.
    Rule,
    /// The rule made an edit that it no longer wants.
    Prune,
    /// `--restore` takes the rule's edit back.
    Restore,
}

impl Action {
    pub(super) fn between(had_value: bool, has_value: bool) -> Self {
        match (had_value, has_value) {
            (false, _) => Self::Add,
            (_, false) => Self::Remove,
            _ => Self::Change,
        }
    }
}

impl Plan {
    pub fn failed(finding: Finding) -> Self {
        Self { findings: vec![finding], ..Self::default() }
    }

    /// Whether applying the plan would write anything at all.
    pub fn has_work(&self) -> bool {
        !self.changes.is_empty()
            || !self.bookkeeping.is_empty()
            || self.receipts.iter().any(Update::changes_it)
    }

    /// Moves the receipts that change among the files, for a report.
    pub fn list_receipts(&mut self) {
        let changing = std::mem::take(&mut self.receipts).into_iter().filter(Update::changes_it);
        self.changes.extend(changing.map(Update::into_change));
        self.changes.sort_by(|a, b| a.file.path.cmp(&b.file.path));
    }

    /// Whether the policy turned out to make no sense, so that nothing at all may follow from it.
    pub fn is_void(&self) -> bool {
        self.findings.iter().any(|finding| finding.code == Code::Contradiction)
    }

    /// Whether more is to be done once the plan has cleared the way.
    pub fn has_sequel(&self) -> bool {
        self.has_work() && self.findings.iter().any(|finding| finding.code == Code::InTheWay)
    }

    pub fn count(&self, level: Level) -> usize {
        self.findings.iter().filter(|finding| finding.level == level).count()
    }
}
