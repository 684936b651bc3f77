//! `blocks` rules: Markdown between two marker lines, in agents and in instructions.

use schemars::JsonSchema;
use serde::Deserialize;

use super::checks::{one_line, require, text_or_absent};
use super::pattern::Pattern;
use super::{Abilities, Conventions, Kind, Only, Problem, SourceFile, State, Survey, markdown};
use crate::document::text;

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
    /// The line that opens the block. Default: "<!-- reconcile:NAME -->".
    pub start: Option<String>,
    /// The line that closes the block. Default: "<!-- /reconcile:NAME -->".
    pub end: Option<String>,
    /// "absent" removes the block.
    pub state: Option<State>,
    /// The text to keep between the markers.
    pub content: Option<String>,
    /// A file that holds that text, relative to the policy file.
    pub source: Option<String>,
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

impl BlockRule {
    fn validate_markers(&self, name: &str) -> Result<(), Problem> {
        if self.start.is_none() && self.end.is_none() {
            return require(
                !name.is_empty() && !name.contains(char::is_control) && !name.contains("-->"),
                "",
                "has a name that cannot stand in a marker",
                "rename it, or give it `start` and `end`",
            );
        }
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
        )
    }
}

impl Kind for BlockRule {
    fn validate(&self, name: &str) -> Result<(), Problem> {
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
        self.validate_markers(name)?;
        if self.source.is_some() {
            require(
                self.content.is_none(),
                "source",
                "has both `content` and `source`",
                "keep one of the two",
            )?;
            return text_or_absent(true, self.state, "source");
        }
        text_or_absent(self.content.is_some(), self.state, "content")
    }

    fn excludes() -> super::Excludes {
        &[
            ("content", &["state", "source"]),
            ("source", &["state", "content"]),
            ("state", &["content", "source"]),
        ]
    }

    fn source(&self) -> Option<&str> {
        self.source.as_deref()
    }

    fn take_source(&mut self, files: &[SourceFile], _: &Conventions) -> Result<(), Problem> {
        if self.source.is_none() {
            return Ok(());
        }
        let file = files.first().filter(|file| file.is_alone);
        let content = file.and_then(|file| text::decode(file.bytes.clone()).ok());
        self.content = content.map(|content| text::without_bom(&content).to_owned());
        let problem = "has a `source` that is not one file of text";
        require(self.content.is_some(), "source", problem, "name a Markdown file that is saved as UTF-8")
    }

    fn adapt(&mut self, name: &str, _: &Conventions) -> Result<(), Problem> {
        self.start.get_or_insert_with(|| format!("<!-- reconcile:{name} -->"));
        self.end.get_or_insert_with(|| format!("<!-- /reconcile:{name} -->"));
        Ok(())
    }

    fn selects(&self) -> bool {
        true
    }

    /// Blocks in agents are wanted together with their tool lists.
    fn want(harness: &dyn Abilities, survey: &mut Survey) {
        markdown::want_instructions(survey, &harness.instruction_files(survey.files));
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
