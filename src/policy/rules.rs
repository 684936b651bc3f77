//! Rules as they apply to one harness.

use std::ops::Deref;
use std::sync::Arc;

use super::SkillFile;
use super::language::{
    AgentRule, BlockRule, Create, HarnessName, IndexRule, LineRule, McpRule, RoleRule, SessionRule,
    SettingRule, SkillRule,
};
use super::values::ToolName;

/// A rule as it applies to one harness.
#[derive(Debug)]
pub struct Rule<T> {
    /// `section.name`
    pub id: Arc<str>,
    pub name: String,
    pub optional: bool,
    /// Whether the rule names this harness, as opposed to being for every harness found.
    pub explicit: bool,
    pub body: T,
}

impl<T> Deref for Rule<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.body
    }
}

impl Rule<AgentRule> {
    /// Pi and Claude Code turn `.` and the like in an MCP tool's name into `_`, Pi `-` too, and ignore any
    /// other spelling.
    pub(super) fn spelled_for(mut self, harness: HarnessName) -> Self {
        let kept = match harness {
            HarnessName::Pi => "_*?{},",
            HarnessName::Claude => "_-*?{},",
            HarnessName::Dsh => return self,
        };
        let respell = |name: &str| {
            let is_replaced = |c: char| !c.is_ascii_alphanumeric() && !kept.contains(c);
            let differs =
                name.starts_with("mcp__") && name.contains(is_replaced) && !name.contains(['[', '(']);
            differs.then(|| name.replace(is_replaced, "_"))
        };
        let AgentRule { tools, holds, .. } = &mut self.body;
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
        self
    }
}

impl Rule<McpRule> {
    pub fn server(&self) -> &str {
        self.body.server.as_deref().unwrap_or(&self.name)
    }

    /// Whether the rule creates the server, as opposed to adjusting one that exists.
    pub fn declares(&self) -> bool {
        self.command.is_some() || self.url.is_some()
    }
}

/// The enabled rules for one harness.
#[derive(Debug, Default)]
pub struct Rules {
    pub agents: Vec<Rule<AgentRule>>,
    pub blocks: Vec<Rule<BlockRule>>,
    pub lines: Vec<Rule<LineRule>>,
    pub mcp: Vec<Rule<McpRule>>,
    pub roles: Vec<Rule<RoleRule>>,
    pub settings: Vec<Rule<SettingRule>>,
    pub skills: Vec<(Rule<SkillRule>, Vec<SkillFile>)>,
    pub index: Option<Upkeep>,
    pub session: Option<Rule<SessionRule>>,
}

/// `[index]` for one harness, with its defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Upkeep {
    pub create: Create,
    pub sync: bool,
    pub warm: bool,
    pub prefetch: bool,
}

impl Upkeep {
    pub(super) fn new(rule: &IndexRule, harness: HarnessName) -> Self {
        let create = if harness == HarnessName::Pi { Create::Manifest } else { Create::OptIn };
        let [sync, warm, prefetch] =
            [rule.sync, rule.warm, rule.prefetch].map(|switch| switch.unwrap_or(true));
        Self { create: rule.create.unwrap_or(create), sync, warm, prefetch }
    }
}

impl Rules {
    /// The rules that are expected to select something.
    pub fn selecting(&self) -> impl Iterator<Item = &Arc<str>> {
        fn required<T>(rules: &[Rule<T>]) -> impl Iterator<Item = &Arc<str>> {
            rules.iter().filter(|rule| !rule.optional).map(|rule| &rule.id)
        }
        required(&self.agents).chain(required(&self.blocks)).chain(required(&self.lines))
    }
}
