//! Keys that several kinds of rule have.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Problem;
use super::checks::require;
use super::values::ToolName;
use crate::engine::Yields;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Present,
    Absent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Existing {
    /// The policy wins; a restore brings the other value back.
    #[default]
    Replace,
    /// The other value wins, with a note.
    Keep,
}

impl From<Existing> for Yields {
    fn from(existing: Existing) -> Self {
        match existing {
            Existing::Replace => Self::Never,
            Existing::Keep => Self::Alone,
        }
    }
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, expecting = "a table of conditions")]
pub struct Only {
    /// Only where one of these runs the agents.
    pub runner: Option<Vec<RunnerName>>,
    /// true: only where pi-mcp-adapter is loaded. false: only where it is not.
    pub mcp_adapter: Option<bool>,
    /// Edit only an agent that gets each of these tools once the policy is applied.
    pub offered: Vec<ToolName>,
    /// For `agents` rules: edit only an agent whose instructions, as the policy leaves them, lack this text.
    pub unless_text: Option<String>,
    /// For `agents` rules: entries of `tools.remove` that stay wherever they give the agent a tool.
    pub dead: Vec<String>,
}

/// A package that runs Pi's agent files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RunnerName {
    GentlePi,
    PiSubagents,
    PiSubagentsJ0k3r,
}

impl Only {
    pub(super) fn fits_a_body(&self) -> Result<(), Problem> {
        require(
            self.unless_text.is_none() && self.dead.is_empty(),
            "only",
            "has `only.unless_text` or `only.dead`, which are for `agents` rules",
            "remove it",
        )
    }
}
