//! `agents` rules: the tool lists of agents.

use schemars::JsonSchema;
use serde::Deserialize;

use super::pattern::{Pattern, any_matches};
use super::values::ToolName;
use super::{Abilities, Conventions, Kind, Only, Problem, Survey, names};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct AgentRule {
    /// Globs on the agent's name. Default: all agents.
    #[serde(rename = "match")]
    pub matches: Option<Vec<Pattern>>,
    /// Globs on the names of agents to leave alone.
    pub except: Vec<Pattern>,
    /// Only agents whose tool list has an entry that one of these names or globs matches.
    pub holds: Option<Vec<Pattern>>,
    /// What the tool list should be.
    pub tools: Tools,
    /// Pi only: conditions on who runs the agent, and on what it gets there.
    pub only: Only,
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
}

impl AgentRule {
    /// Whether it takes away more than dead entries.
    pub fn takes_a_power(&self) -> bool {
        let is_dead = |entry: &str| self.only.dead.iter().any(|dead| dead == entry);
        self.tools.remove.iter().any(|entry| !is_dead(entry.as_str())) || self.tools.exactly.is_some()
    }
}

impl Kind for AgentRule {
    fn validate(&self, _: &str) -> Result<(), Problem> {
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
        true
    }

    fn lacks(&self) -> Option<&'static str> {
        let Tools { add, remove, exactly, .. } = &self.tools;
        let is_empty = add.is_empty() && remove.is_empty() && exactly.is_none();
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
