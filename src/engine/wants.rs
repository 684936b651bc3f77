//! What is wanted of the files: the input of the planner.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::File;
use crate::document::Slot;
use crate::system::disk;
use crate::system::durable::Access;
use crate::system::finding::{Finding, RuleId};

/// On whose behalf an edit is made. An edit is pruned only in a run that covers its owner.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    /// The project whose policy it is; none for the user's policy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<Utf8PathBuf>,
    pub harness: String,
    /// The harness's folders that led to the edit. Options and variables can move each of them.
    pub folders: Vec<Utf8PathBuf>,
}

impl Owner {
    /// A project that has moved and left a link is the same one.
    pub fn is_of(&self, project: Option<&Utf8Path>) -> bool {
        match (self.project.as_deref(), project) {
            (Some(own), Some(other)) => own == other || disk::canonical(own) == other,
            (own, other) => own == other,
        }
    }
}

/// A lock that a harness takes around its own writes to a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lock {
    /// A directory, stale after ten seconds.
    Directory(Utf8PathBuf),
    /// A file holding `pid:token`, stale after ten seconds.
    TokenFile(Utf8PathBuf),
    /// A file holding a process id, stale once that process is gone.
    PidFile(Utf8PathBuf),
    /// A file of JSON with a token, a process id and a time, which never goes stale.
    JsonFile(Utf8PathBuf),
}

impl Lock {
    pub fn path(&self) -> &Utf8Path {
        match self {
            Self::Directory(path) | Self::TokenFile(path) | Self::PidFile(path) | Self::JsonFile(path) => {
                path
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Goal {
    Is(Value),
    Absent,
    /// The slot holds other slots. If it is missing it is created with this value, and it is
    /// removed again only as a whole: never would a harness be left with half a server.
    Exists(Value),
    /// Leave the slot, and all inside it, with whoever has it.
    AsIs,
}

/// What happens when someone else has filled the slot differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yields {
    Never,
    Alone,
    /// With the rule's later wants that are marked so: arguments are of no use without their command.
    Together,
}

/// What becomes of an edit when no rule wants it any more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnDelete {
    TakeBack,
    /// It took something away, which only a restore gives back. So does one of a kind that only a
    /// later release knows.
    #[serde(other)]
    Leave,
}

#[derive(Clone, Debug)]
pub struct Want {
    pub slot: Slot,
    pub goal: Goal,
    pub yields: Yields,
    pub on_delete: OnDelete,
    /// Whether it is one of our own hooks, which nobody else writes.
    pub is_glue: bool,
    /// Whether the harness may save the slot with the values of its `${VARIABLES}` in their place.
    pub gets_expanded: bool,
    pub rule: RuleId,
    pub owner: Rc<Owner>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// What is not among the wants is not wanted.
    Complete,
    /// Some wants may be missing, so nothing is pruned.
    Partial,
    /// The file is not understood and is left alone.
    Broken,
}

/// One real file with all that is wanted of it.
#[derive(Debug)]
pub struct Target {
    pub file: Rc<File>,
    pub wants: Vec<Want>,
    pub locks: Vec<Lock>,
    pub access: Access,
    pub certainty: Certainty,
    /// Whether a rule covers the file. One that finds nothing to remove has no want to show for it.
    pub is_covered: bool,
    /// The claimed slots that this run does not take back.
    pub spared: HashSet<Slot>,
}

impl Target {
    pub fn new(file: Rc<File>) -> Self {
        Self {
            file,
            wants: Vec::new(),
            locks: Vec::new(),
            access: Access::Plain,
            certainty: Certainty::Complete,
            is_covered: false,
            spared: HashSet::new(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Wanted {
    /// By real path.
    pub targets: IndexMap<String, Target>,
    pub findings: Vec<Finding>,
    /// Set when a whole folder could not be read, so that wants of the current subject may be missing.
    pub is_partial: bool,
    /// Folders to remove once they are empty, although we did not create them.
    pub folders: Vec<Utf8PathBuf>,
    /// The rules that found something to act on.
    pub matched: HashSet<RuleId>,
    /// The names that each rule found, if it lists several.
    pub reached: HashMap<RuleId, Vec<String>>,
}
