//! The tools that a policy removes or hides, and whether a harness would offer them all the same.

use super::offers::Answer;
use crate::rules::Rule;
use crate::rules::mcp::{Exposure, McpRule};
use crate::rules::names::{self, plain};
use crate::rules::pattern::{Pattern, wildcard};
use crate::rules::tools::ToolRules;
use crate::system::finding::{Code, Finding, RuleId};

/// Stands for every tool beyond a `tools.exactly`.
const THE_REST: &str = "*";

/// One name or glob that the policy keeps from one agent.
pub struct Withheld {
    /// The DSH profile.
    pub profile: Option<String>,
    /// None for the main session.
    pub agent: Option<String>,
    pub tool: String,
    /// The names and wildcards that `tool` covers and the policy gives all the same.
    pub spared: Vec<String>,
    pub answer: Answer,
}

/// What the `agents` rules take from one agent.
pub struct Removal<'a> {
    pub pattern: Pattern,
    pub rule: &'a RuleId,
    spared: Vec<String>,
    /// Whether it means all that `tools.exactly` leaves out.
    pub is_the_rest: bool,
}

impl<'a> Removal<'a> {
    /// A `tools.exactly` leaves out too many tools to list, so only the `writing_tools` get a row each.
    pub fn all(rules: &ToolRules<'a>, writing_tools: &[&str]) -> Vec<Self> {
        let granted: Vec<_> = rules.grants().map(|(tool, _)| tool).collect();
        let mut removals = Vec::<Self>::new();
        let mut add = |pattern: Pattern, rule, is_the_rest| {
            // A rule holds a name once as it was written, and once as the harness spells it.
            if removals.iter().any(|known| plain(known.pattern.as_str()) == plain(pattern.as_str())) {
                return;
            }
            // A grant that is wider than the removal makes no exception to it.
            let spared = granted.iter().filter(|tool| names::covers(&pattern, tool));
            let spared = spared.map(|tool| (*tool).to_owned()).collect();
            removals.push(Self { pattern, rule, spared, is_the_rest });
        };
        for (pattern, rule) in rules.removals() {
            add(pattern.clone(), rule, false);
        }
        if let Some((_, rule)) = rules.exactly() {
            let is_granted = |tool: &str| {
                granted.iter().any(|entry| wildcard(entry.split('(').next().unwrap_or(entry), tool))
            };
            for tool in writing_tools.iter().copied().chain([THE_REST]).filter(|tool| !is_granted(tool)) {
                if let Ok(pattern) = Pattern::try_from(tool.to_owned()) {
                    add(pattern, rule, tool == THE_REST);
                }
            }
        }
        removals
    }

    pub fn spares(&self, entry: &str) -> bool {
        self.spared.iter().any(|spared| spared == entry)
    }

    /// What the agent has, in words that follow "keeps".
    pub fn what(&self) -> &str {
        if self.is_the_rest { "more than `tools.exactly` lists" } else { self.pattern.as_str() }
    }

    pub fn still_offered(&self, message: String) -> Finding {
        Finding::unmet(Code::StillOffered, message).rule(self.rule)
    }

    pub fn row(self, agent: &str, answer: Answer) -> Withheld {
        let tool = self.pattern.as_str().to_owned();
        Withheld { profile: None, agent: Some(agent.to_owned()), tool, spared: self.spared, answer }
    }
}

impl Withheld {
    /// The row for one of the names in [`McpRule::hidden`].
    pub fn hidden(rule: &Rule<McpRule>, tools: &str, agent: Option<&str>, cause: Option<Finding>) -> Self {
        let mut spared = Vec::new();
        for (tool, exposure) in &rule.expose {
            if *exposure != Exposure::Hidden && wildcard(tools, tool) {
                spared.push(rule.full_name(tool));
            }
        }
        let answer = cause.map_or(Answer::Met, |cause| Answer::Unmet(cause.rule(&rule.id)));
        Self { profile: None, agent: agent.map(str::to_owned), tool: rule.full_name(tools), spared, answer }
    }
}
