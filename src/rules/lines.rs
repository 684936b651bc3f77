//! `lines` rules: single lines of an agent's body.

use schemars::JsonSchema;
use serde::Deserialize;

use super::checks::{one_line, text_or_absent};
use super::pattern::Pattern;
use super::{Abilities, Kind, Only, Problem, State, Survey};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct LineRule {
    /// Globs on the agent's name. Default: all agents.
    #[serde(rename = "match")]
    pub matches: Option<Vec<Pattern>>,
    /// Globs on the names of agents to leave alone.
    pub except: Vec<Pattern>,
    /// How the line starts.
    pub starts_with: Option<String>,
    /// The whole new line.
    pub replace: Option<String>,
    /// "absent" removes the line.
    pub state: Option<State>,
    /// true edits an agent file even though gentle-pi then stops updating it.
    pub edit_managed: bool,
    /// Pi only: conditions on who runs the agent, and on what it gets there.
    pub only: Only,
}

impl Kind for LineRule {
    fn validate(&self, _: &str) -> Result<(), Problem> {
        self.only.fits_a_body()?;
        one_line(self.starts_with.as_deref(), "starts_with")?;
        text_or_absent(self.replace.is_some(), self.state, "replace")?;
        self.replace.as_deref().map_or(Ok(()), |line| one_line(Some(line), "replace"))
    }

    fn excludes() -> super::Excludes {
        &[("replace", &["state"]), ("state", &["replace"])]
    }

    fn selects(&self) -> bool {
        true
    }

    /// The lines themselves are wanted together with the agents' tool lists.
    fn want(harness: &dyn Abilities, survey: &mut Survey) {
        if let Err(why) = harness.agent_bodies() {
            survey.refuse(&survey.rules.lines, "the line", why);
        }
    }
}
