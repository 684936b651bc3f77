//! `blocks` rules: Markdown between two marker lines, in agents and in instructions.

use schemars::JsonSchema;
use serde::Deserialize;

use super::checks::{one_line, require, text_or_absent};
use super::pattern::Pattern;
use super::{Abilities, Kind, Only, Problem, State, Survey, markdown};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct BlockRule {
    /// The files that the rule is for.
    #[serde(rename = "in")]
    pub places: Option<Vec<BlockPlace>>,
    /// Globs on the agent's name. Default: all agents.
    #[serde(rename = "match")]
    pub matches: Option<Vec<Pattern>>,
    /// Globs on the names of agents to leave alone.
    pub except: Vec<Pattern>,
    /// The line that opens the block.
    pub start: Option<String>,
    /// The line that closes the block.
    pub end: Option<String>,
    /// "absent" removes the block.
    pub state: Option<State>,
    /// The text to keep between the markers.
    pub content: Option<String>,
    /// true edits an agent file even though gentle-pi then stops updating it.
    pub edit_managed: bool,
    /// Pi only: conditions on who runs the agent, and on what it gets there.
    pub only: Only,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BlockPlace {
    /// Agent files.
    Agents,
    /// AGENTS.md, CLAUDE.md and APPEND_SYSTEM.md.
    Instructions,
}

impl Kind for BlockRule {
    fn validate(&self, _: &str) -> Result<(), Problem> {
        self.only.fits_a_body()?;
        require(
            self.only == Only::default()
                || !self.places.iter().flatten().any(|place| *place == BlockPlace::Instructions),
            "only",
            "has `only`, which is for agents, and is in \"instructions\" too",
            "give the instructions a rule of their own",
        )?;
        require(
            self.places.is_some(),
            "",
            "has no `in`",
            "add in = [\"agents\"], [\"instructions\"] or both",
        )?;
        for (marker, key) in [(&self.start, "start"), (&self.end, "end")] {
            one_line(marker.as_deref(), key)?;
            let trimmed = marker.as_deref().is_some_and(|marker| marker.trim() == marker);
            require(trimmed, key, "has a marker with spaces around it", "remove the spaces")?;
        }
        require(
            self.start != self.end,
            "end",
            "opens and closes its block with the same line",
            "use two different markers",
        )?;
        text_or_absent(self.content.is_some(), self.state, "content")
    }

    fn excludes() -> super::Excludes {
        &[("content", &["state"]), ("state", &["content"])]
    }

    fn selects(&self) -> bool {
        true
    }

    /// Blocks in agents are wanted together with their tool lists.
    fn want(harness: &dyn Abilities, survey: &mut Survey) {
        markdown::want_instructions(survey, &harness.instruction_files());
        if let Err(why) = harness.agent_bodies() {
            let rules = survey.rules.blocks.iter();
            survey.refuse(
                rules.filter(|rule| rule.places.as_deref() == Some(&[BlockPlace::Agents])),
                "the block",
                why,
            );
        }
    }
}
