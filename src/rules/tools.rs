//! What the `agents` rules, taken together, ask of one agent's tool list.

use std::borrow::Cow;

use super::agents::AgentRule;
use super::headers::KeyEdit;
use super::names::{plain, whole_server};
use super::pattern::{Pattern, any_matches, selects};
use super::{Rule, Survey};
use crate::engine::{Goal, contradiction};
use crate::system::finding::{Code, Finding, RuleId};

type AgentsRule = Rule<AgentRule>;
/// Turns an entry of a list into the spelling of rules. A rule may use either.
pub type Meaning = fn(&str) -> Cow<'_, str>;

pub struct ToolRules<'a> {
    selected: Vec<&'a AgentsRule>,
    /// Rules whose `holds` names a tool that the policy takes away. They cannot select the agent a
    /// second time, so what they added the first time stays.
    spent: Vec<&'a AgentsRule>,
    /// Listed tools that a rule would remove but for a slip in their spelling.
    missed: Vec<(String, &'a RuleId)>,
    meaning: Meaning,
    /// Entries that stay for a rule that names them in `only.dead`.
    spared: Vec<&'a str>,
    /// Whether removing `mcp__server` takes each of that server's entries out of the list.
    expands_servers: bool,
}

impl AgentRule {
    pub fn grants(&self) -> impl Iterator<Item = &str> {
        let exactly =
            self.tools.exactly.iter().flatten().filter(|tool| !any_matches(&self.tools.remove, tool));
        exactly.chain(&self.tools.add).map(|tool| &**tool)
    }

    pub fn revokes(&self, tool: &str, meaning: Meaning) -> bool {
        names(&self.tools.remove, tool, meaning)
            || (self.tools.exactly.is_some()
                && !self.grants().any(|granted| meaning(granted) == meaning(tool)))
    }

    /// Whether a mistyped name could hide behind the others, which match.
    fn lists_several(&self) -> bool {
        self.holds.is_none() && self.matches.as_ref().is_some_and(|patterns| patterns.len() > 1)
    }

    pub fn names(&self, agent: &str) -> bool {
        let is_for_others_too = self.source.is_none() || self.matches.is_some();
        (is_for_others_too || self.delivered.iter().any(|delivered| delivered.name == agent))
            && selects(self.matches.as_deref(), &self.except, agent)
    }
}

fn names(patterns: &[Pattern], entry: &str, meaning: Meaning) -> bool {
    any_matches(patterns, entry)
        || matches!(meaning(entry), Cow::Owned(meant) if any_matches(patterns, &meant))
}

/// Whether a name was most likely meant to be this tool's. Real tools can differ by one letter, so
/// only a letter that is swapped or doubled counts.
fn is_slip(written: &str, entry: &str) -> bool {
    // `Bash(git diff:*)` grants Bash. The right spelling is no slip: what it leaves is judged elsewhere.
    let tool = entry.split_once('(').map_or(entry, |(tool, _)| tool);
    if written == tool {
        return false;
    }
    let has_same_letters =
        written.chars().all(|c| tool.contains(c)) && tool.chars().all(|c| written.contains(c));
    let is_typo = has_same_letters && !tool.starts_with("mcp__") && strsim::osa_distance(written, tool) == 1;
    is_typo || written.split(',').any(|name| name.trim().eq_ignore_ascii_case(tool))
}

impl<'a> ToolRules<'a> {
    /// The rules for an agent with these tools. `holds` looks at the list as the other rules leave
    /// it, so that a second run finds nothing new.
    pub fn select(rules: &'a [AgentsRule], agent: &str, listed: &[&str]) -> Self {
        Self::select_with(rules.iter(), agent, listed, |entry| entry.into())
    }

    /// For lists that have a spelling of their own.
    pub fn select_with(
        rules: impl Iterator<Item = &'a AgentsRule>,
        agent: &str,
        listed: &[&str],
        meaning: Meaning,
    ) -> Self {
        let (mut selected, mut waiting): (Vec<_>, Vec<_>) =
            rules.filter(|rule| rule.names(agent)).partition(|rule| rule.holds.is_none());
        let unconditional = selected.len();
        while let Some(index) = waiting.iter().position(|rule| {
            let held = listed.iter().copied().chain(selected.iter().flat_map(|rule| rule.grants()));
            held.filter(|tool| !selected[..unconditional].iter().any(|rule| rule.revokes(tool, meaning)))
                .any(|tool| names(rule.holds.as_deref().unwrap_or_default(), tool, meaning))
        }) {
            selected.push(waiting.remove(index));
        }
        let conditional = || waiting.iter().chain(&selected[unconditional..]);
        let is_spent = |rule: &&AgentsRule| {
            rule.holds
                .iter()
                .flatten()
                .any(|held| conditional().any(|other| other.revokes(held.as_str(), meaning)))
        };
        let nearly = |tool: &&str| {
            let removes =
                |rule: &&&AgentsRule| rule.tools.remove.iter().any(|name| is_slip(name.as_str(), tool));
            let rule = selected
                .iter()
                .find(removes)
                .filter(|_| !selected.iter().any(|rule| rule.revokes(tool, meaning)))?;
            Some(((*tool).to_owned(), &rule.id))
        };
        Self {
            spent: waiting.iter().copied().filter(is_spent).collect(),
            missed: listed.iter().filter_map(nearly).collect(),
            selected,
            meaning,
            spared: Vec::new(),
            expands_servers: false,
        }
    }

    /// For lists in which `mcp__server` is no entry, and can only mean the server's tools.
    pub fn expanding_servers(self) -> Self {
        Self { expands_servers: true, ..self }
    }

    /// Whether the rule removes the entry's whole server, and no rule grants the entry in its place.
    fn removes_server_of(&self, rule: &AgentRule, entry: &str) -> bool {
        let meant = (self.meaning)(entry);
        let is_its_server = |pattern: &Pattern| {
            whole_server(pattern.as_str()).is_some() && meant.starts_with(&(plain(pattern.as_str()) + "__"))
        };
        self.expands_servers
            && rule.tools.remove.iter().any(is_its_server)
            && self.grants().all(|(granted, _)| (self.meaning)(granted) != meant)
    }

    /// Chooses which entries of `only.dead` stay.
    pub fn spare(&mut self, stays: impl Fn(&str) -> bool) {
        let dead = self.selected.iter().flat_map(|rule| &rule.only.dead);
        self.spared = dead.map(String::as_str).filter(|entry| stays(entry)).collect();
    }

    /// Each entry that stays, with the rule that spares it.
    pub fn spared(&self) -> impl Iterator<Item = (&'a str, &'a RuleId)> + '_ {
        let rule = |entry| self.selected.iter().find(|rule| self.spares(rule, entry));
        self.spared.iter().filter_map(move |&entry| Some((entry, &rule(entry)?.id)))
    }

    fn spares(&self, rule: &AgentsRule, entry: &str) -> bool {
        self.spared.contains(&entry) && rule.only.dead.iter().any(|dead| dead == entry)
    }

    /// Whether a rule takes the entry away even where it gives a tool.
    pub fn forbids(&self, entry: &str) -> bool {
        let is_dead = |rule: &AgentsRule| rule.only.dead.iter().any(|dead| dead == entry);
        self.selected.iter().any(|rule| rule.revokes(entry, self.meaning) && !is_dead(rule))
    }

    pub fn is_optional(&self, id: &RuleId) -> bool {
        self.selected.iter().any(|rule| rule.optional && rule.id == *id)
    }

    /// Records that the rules found their agent. False if two of them disagree about it.
    pub fn agree(&self, survey: &mut Survey, agent: &str) -> bool {
        self.selected.iter().chain(&self.spent).for_each(|rule| survey.matched(&rule.id));
        for rule in self.selected.iter().filter(|rule| !rule.optional && rule.lists_several()) {
            survey.reached(&rule.id, agent);
        }
        for (tool, rule) in &self.missed {
            let title = survey.rules.conventions.title;
            let message = format!(
                "{agent} keeps {tool}: {rule} spells it differently, and {title} tells the two apart"
            );
            survey.report(Finding::warning(Code::ToolCase, message).rule(rule).help(format!(
                "spell it \"{tool}\" in `tools.remove`, with one name in each pair of quotes"
            )));
        }
        let dispute = self.grants().find_map(|(tool, granter)| Some((tool, granter, self.revoker(tool)?)));
        if let Some((tool, granter, revoker)) = dispute {
            let about = format!("the tool {tool} of {agent}");
            survey.report(contradiction(survey.policy, [granter, revoker], &about));
        }
        dispute.is_none()
    }

    pub fn is_empty(&self) -> bool {
        self.selected.is_empty() && self.spent.is_empty()
    }

    /// Each tool that a rule grants, with that rule.
    pub fn grants(&self) -> impl Iterator<Item = (&'a str, &'a RuleId)> + '_ {
        self.selected.iter().flat_map(|rule| rule.grants().map(|tool| (tool, &rule.id)))
    }

    /// What the same rules ask of the agent's other keys.
    pub fn header_edits(&self) -> Vec<KeyEdit<'a>> {
        let of_spent = self.spent.iter().flat_map(|rule| KeyEdit::all_of(rule));
        let settled = of_spent.map(|edit| KeyEdit { goal: Goal::AsIs, ..edit });
        self.selected.iter().flat_map(|rule| KeyEdit::all_of(rule)).chain(settled).collect()
    }

    /// Tools to leave wherever they are.
    pub fn settled(&self) -> impl Iterator<Item = (&'a str, &'a RuleId)> + '_ {
        self.spent.iter().flat_map(|rule| rule.grants().map(|tool| (tool, &rule.id)))
    }

    pub fn revoker(&self, tool: &str) -> Option<&'a RuleId> {
        self.selected
            .iter()
            .filter(|rule| !self.spares(rule, tool))
            .find(|rule| rule.revokes(tool, self.meaning) || self.removes_server_of(rule, tool))
            .map(|rule| &rule.id)
    }

    /// Those of `listed` that a rule takes away, with that rule.
    pub fn revoked<'t>(&self, listed: &[&'t str]) -> Vec<(&'t str, &'a RuleId)> {
        listed.iter().filter_map(|&tool| Some((tool, self.revoker(tool)?))).collect()
    }

    /// Each name or glob that a rule removes, with that rule.
    pub fn removals(&self) -> impl Iterator<Item = (&'a Pattern, &'a RuleId)> + '_ {
        self.selected.iter().flat_map(move |&rule| {
            let patterns =
                rule.tools.remove.iter().filter(move |pattern| !self.spares(rule, pattern.as_str()));
            patterns.map(|pattern| (pattern, &rule.id))
        })
    }

    /// The whole list, if a rule gives one.
    pub fn exactly(&self) -> Option<(Vec<&'a str>, &'a RuleId)> {
        let rule = self.selected.iter().find(|rule| rule.tools.exactly.is_some())?;
        let tools: indexmap::IndexSet<_> = rule.grants().collect();
        Some((tools.into_iter().collect(), &rule.id))
    }
}
