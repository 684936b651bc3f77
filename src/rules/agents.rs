//! `agents` rules: agents to deliver, and the tool lists and headers of agents.

use schemars::JsonSchema;
use serde::Deserialize;

use super::checks::require;
use super::headers::HeaderKeys;
use super::pattern::{Pattern, any_matches};
use super::values::ToolName;
use super::{Abilities, Conventions, Existing, Kind, Only, Problem, SourceFile, Survey, markdown, names};
use crate::document::front_matter::Header;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct AgentRule {
    /// An agent's file or a folder of them to deliver, in Claude Code's format, relative to the policy file.
    pub source: Option<String>,
    /// Who wins when someone else has written a delivered agent's file.
    pub existing: Existing,
    /// Globs on the names of the agents to edit. Default: those of `source`, or else all.
    #[serde(rename = "match")]
    pub matches: Option<Vec<Pattern>>,
    /// Globs on the names of agents to leave alone.
    pub except: Vec<Pattern>,
    /// Only agents whose tool list has an entry that one of these names or globs matches.
    pub holds: Option<Vec<Pattern>>,
    /// What the tool list should be.
    pub tools: Tools,
    /// What the other keys of the front matter should be.
    pub header: HeaderKeys,
    /// true edits a header even though gentle-pi then stops updating the file.
    pub edit_managed: bool,
    /// Pi only: conditions on who runs the agent, and on what it gets there.
    pub only: Only,
    #[serde(skip)]
    pub delivered: Vec<SourceAgent>,
}

#[derive(Debug)]
pub struct SourceAgent {
    pub name: String,
    /// Its place among the rule's files.
    pub index: usize,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, expecting = "a table with `add`, `remove` or `exactly`")]
pub struct Tools {
    /// Tools to add to a list that exists.
    pub add: Vec<ToolName>,
    /// Names or globs to take out of the list.
    pub remove: Vec<Pattern>,
    /// The whole list, before `add` and `remove`. Only this creates a list where there is none.
    pub exactly: Option<Vec<ToolName>>,
    /// Each granted name that the harness spells otherwise, with the name as the policy wrote it.
    #[serde(skip)]
    pub respelled: Vec<(String, String)>,
    /// The granted names that were left out, because the harness has no counterpart.
    #[serde(skip)]
    pub untranslated: Vec<String>,
}

impl Tools {
    fn is_empty(&self) -> bool {
        self.add.is_empty() && self.remove.is_empty() && self.exactly.is_none()
    }
}

/// None for a file that is no agent, such as a README.
fn agent_name(file: &SourceFile) -> Option<String> {
    if !file.path.file_name().is_some_and(markdown::is_agent_file_name) {
        return None;
    }
    let text = String::from_utf8_lossy(&file.bytes);
    Some(Header::parse(&text)?.scalar("name").or(file.path.file_stem())?.to_owned())
}

impl AgentRule {
    /// False for a rule that only delivers agents or changes their headers.
    pub fn concerns_tools(&self) -> bool {
        !self.tools.is_empty() || (self.source.is_none() && self.header.is_empty())
    }

    /// A rule with a `source` may name tools as its agents do.
    fn translate_tools(&mut self, conventions: &Conventions) {
        let Tools { add, remove, exactly, untranslated, .. } = &mut self.tools;
        for granted in [add].into_iter().chain(exactly) {
            for tool in std::mem::take(granted) {
                match conventions.counterpart(&tool) {
                    Some(own) => granted.extend(ToolName::try_from(own.to_owned())),
                    None if tool.starts_with(char::is_uppercase) => untranslated.push(tool.to_string()),
                    None => granted.push(tool),
                }
            }
        }
        for patterns in [remove].into_iter().chain(&mut self.holds) {
            let meant = conventions.tool_names.iter().filter(|(name, _)| any_matches(patterns, name));
            let own: Vec<_> = meant.flat_map(|(_, own)| Pattern::try_from((*own).to_owned())).collect();
            patterns.extend(own);
        }
    }

    /// Whether it takes away more than dead entries.
    pub fn takes_a_power(&self) -> bool {
        let is_dead = |entry: &str| self.only.dead.iter().any(|dead| dead == entry);
        self.tools.remove.iter().any(|entry| !is_dead(entry.as_str())) || self.tools.exactly.is_some()
    }
}

impl Kind for AgentRule {
    fn validate(&self, _: &str) -> Result<(), Problem> {
        self.header.validate()?;
        let waits = !self.only.offered.is_empty() || self.only.unless_text.is_some();
        require(
            !waits || (self.source.is_none() && self.header.is_empty()),
            "only",
            "has `only.offered` or `only.unless_text` beside `source` or `header`",
            "give the tools that wait a rule of their own",
        )?;
        match self.tools.add.iter().find(|tool| any_matches(&self.tools.remove, tool)) {
            Some(tool) => {
                Err(Problem("tools", format!("both adds and removes {}", &**tool), "keep one of the two"))
            }
            None => Ok(()),
        }
    }

    fn excludes() -> super::Excludes {
        &[("exactly", &["add", "remove"])]
    }

    fn source(&self) -> Option<&str> {
        self.source.as_deref()
    }

    fn take_source(&mut self, files: &[SourceFile], conventions: &Conventions) -> Result<(), Problem> {
        if self.source.is_none() {
            return Ok(());
        }
        for (index, file) in files.iter().enumerate() {
            self.delivered.extend(agent_name(file).map(|name| SourceAgent { name, index }));
        }
        if !conventions.tool_names.is_empty() {
            self.translate_tools(conventions);
        }
        require(
            !self.delivered.is_empty(),
            "source",
            "has a `source` that holds no agent",
            "name a .md file that starts with a header between --- lines, or a folder of such files",
        )
    }

    /// A harness that replaces characters in the names of MCP tools ignores any other spelling.
    fn adapt(&mut self, _: &str, conventions: &Conventions) -> Result<(), Problem> {
        let Some(kept) = conventions.kept_in_tool_names else {
            return Ok(());
        };
        let respell = |name: &str| {
            let spelled = names::spelled(name, &format!("{kept}?{{}},"));
            (name.starts_with("mcp__") && spelled != name && !name.contains(['[', '('])).then_some(spelled)
        };
        let AgentRule { tools, holds, .. } = self;
        for tool in tools.add.iter_mut().chain(tools.exactly.iter_mut().flatten()) {
            if let Some(name) = respell(tool).and_then(|name| ToolName::try_from(name).ok()) {
                tools.respelled.push((name.to_string(), tool.to_string()));
                *tool = name;
            }
        }
        for patterns in [&mut tools.remove].into_iter().chain(holds) {
            let respelled: Vec<_> =
                patterns.iter().filter_map(|pattern| respell(pattern.as_str())?.try_into().ok()).collect();
            patterns.extend(respelled);
        }
        Ok(())
    }

    fn selects(&self) -> bool {
        self.source.is_none()
    }

    fn lacks(&self) -> Option<&'static str> {
        let is_empty = self.tools.is_empty() && self.source.is_none() && self.header.is_empty();
        is_empty.then_some("`tools.add`, `tools.remove` or `tools.exactly`")
    }

    fn want(harness: &dyn Abilities, survey: &mut Survey) {
        if survey.rules.concern_agents()
            && let Err(why) = harness.want_agents(survey)
        {
            survey.refuse(&survey.rules.agents, "the tool list", why);
        }
    }
}
