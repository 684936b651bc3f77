//! The `only` table of a rule. Where `runner` or `mcp_adapter` does not hold, the rule counts as deleted.
//! Where `offered` or `unless_text` does not, it waits: it makes no edit and takes none back, so that a
//! server that is off for a day rewrites no agent.

use super::grants::{Grants, covers};
use super::setup::Setup;
use crate::document::front_matter;
use crate::rules::tools::ToolRules;
use crate::rules::{Only, Rules};

impl Setup {
    pub fn admits(&self, only: &Only) -> bool {
        let is_named = |names: &Vec<_>| self.runners().iter().any(|runner| names.contains(&runner.name));
        only.runner.as_ref().is_none_or(is_named)
            && only.mcp_adapter.is_none_or(|wanted| wanted == self.adapter)
    }

    /// The `agents` rules for one agent, of those that do not wait.
    pub fn select<'a>(
        &self,
        rules: &'a Rules,
        agent: &str,
        listed: &[&str],
        is_ready: impl Fn(&Only) -> bool,
    ) -> ToolRules<'a> {
        let rules = rules.agents.iter().filter(|rule| rule.names(agent));
        let rules = rules.filter(|rule| self.admits(&rule.only) && is_ready(&rule.only));
        ToolRules::select_with(rules, agent, listed, self.meaning()).expanding_servers()
    }
}

impl<'a> Grants<'a> {
    /// The rules that must hold of an agent as it stands. `held` is its list with the overlays applied.
    pub fn in_force(&self, agent: &str, listed: &[&str], held: &[String], text: &str) -> ToolRules<'a> {
        let reader = self.reader(self.setup.reads_overlays());
        let gets =
            |tool: &str| held.iter().any(|entry| covers(entry, tool, reader)) && self.works(tool, reader);
        let is_ready = |only: &Only| only.offered.iter().all(|tool| gets(tool)) && lacks_text(only, text);
        let mut rules = self.setup.select(self.rules, agent, listed, is_ready);
        rules.spare(|_| true);
        rules
    }
}

pub fn never_waits(only: &Only) -> bool {
    only.offered.is_empty() && only.unless_text.is_none()
}

/// `file` is the whole text of the agent's file.
pub fn lacks_text(only: &Only, file: &str) -> bool {
    only.unless_text.as_ref().is_none_or(|text| !file[front_matter::body_start(file)..].contains(text))
}
