//! The steps of index work, and what a worker tells of them.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Create,
    Repair,
    Sync,
    Warm,
}

impl Step {
    pub fn key(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Repair => "repair",
            Self::Sync => "sync",
            Self::Warm => "warm",
        }
    }

    /// Whether the index cannot be relied on until this step has ended.
    pub fn builds(self) -> bool {
        matches!(self, Self::Create | Self::Repair)
    }

    /// As an order: "create the CodeGraph index".
    pub fn words(self) -> &'static str {
        match self {
            Self::Create => "create the CodeGraph index",
            Self::Repair => "repair the CodeGraph index",
            Self::Sync => "sync the CodeGraph index",
            Self::Warm => "warm up CodeGraph",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    Started(Step),
    Ended(Step),
    /// With the reason, in one line.
    Failed(Step, String),
    /// On a closer look the step would do harm.
    Skipped(Step, String),
}

impl Event {
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Failed(..))
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Started(Step::Create) => "creating the CodeGraph index of this project...",
            Self::Started(Step::Repair) => "repairing the CodeGraph index...",
            Self::Started(Step::Sync) => "syncing the CodeGraph index...",
            Self::Started(Step::Warm) => "warming up CodeGraph...",
            Self::Ended(Step::Create) => "CodeGraph index created",
            Self::Ended(Step::Repair) => "CodeGraph index repaired",
            Self::Ended(Step::Sync) => "CodeGraph index synced",
            Self::Ended(Step::Warm) => "CodeGraph ready",
            Self::Failed(step, reason) => return write!(f, "could not {}: {reason}", step.words()),
            Self::Skipped(step, reason) => return write!(f, "did not {}: {reason}", step.words()),
        })
    }
}
