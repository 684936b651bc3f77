//! The `[index]` rule: the upkeep of a project's CodeGraph index.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Abilities, Kind, Problem, Rules, Survey};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct IndexRule {
    /// Where a missing index is built. Default: "manifest" on Pi, "opt-in" elsewhere.
    pub create: Option<Create>,
    /// Bring the index up to date when a session starts. Default: true.
    pub sync: Option<bool>,
    /// Start the daemon and run a first query. Default: true.
    pub warm: Option<bool>,
    /// Hand a read-only subagent CodeGraph's answer to its task. Default: true.
    pub prefetch: Option<bool>,
}

/// From the least eager to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Create {
    Never,
    /// Where .codegraph/ exists without a usable database.
    OptIn,
    /// Also in a git project with a manifest such as package.json.
    Manifest,
}

/// `[index]` for one harness, with its defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Upkeep {
    pub create: Create,
    pub sync: bool,
    pub warm: bool,
    pub prefetch: bool,
}

impl Rules {
    pub fn upkeep(&self) -> Option<Upkeep> {
        let rule = self.index.as_ref()?;
        let [sync, warm, prefetch] =
            [rule.sync, rule.warm, rule.prefetch].map(|switch| switch.unwrap_or(true));
        Some(Upkeep { create: rule.create.unwrap_or(self.conventions.creates_index), sync, warm, prefetch })
    }
}

impl Kind for IndexRule {
    fn validate(&self, _: &str) -> Result<(), Problem> {
        Ok(())
    }

    /// The index is no file of a harness.
    fn want(_: &dyn Abilities, _: &mut Survey) {}
}
