//! `agents` rules on Pi. An agent with no tool list, or an empty one, gets its runner's default tools,
//! so a list is never emptied and only `tools.exactly` creates one.

use std::rc::Rc;

use indexmap::IndexMap;

use super::agents::Agent;
use super::conditions::{lacks_text, never_waits};
use super::foresight;
use super::gentle::Gentle;
use super::grants::{Grants, Proxy, Refusal, covers};
use super::runners::{self, Effect, McpNames, Runner};
use crate::document::tool_list::ToolList;
use crate::document::{Dialect, Slot};
use crate::engine::{Certainty, File, Goal, OnDelete, Want};
use crate::rules::agents::AgentRule;
use crate::rules::markdown::{Body, BodyRule};
use crate::rules::tools::ToolRules;
use crate::rules::{Only, Rule, Survey};
use crate::system::finding::{Code, Finding, Level, RuleId};

/// The rule, the tool, the cause, and what decides the remedy.
type RefusedGrant = (RuleId, String, Refusal, Proxy);

pub struct Tools<'a> {
    gentle: &'a Gentle,
    grants: &'a Grants<'a>,
    overlay: Option<Rc<File>>,
    /// Whether some agent's list is unknown, and with it what the overlay should hold.
    pub unread: bool,
    /// The agents that go without a tool, gathered so that each cause is said once.
    refused: IndexMap<RefusedGrant, (Level, Vec<String>)>,
}

/// What the other rules and gentle-pi do with an agent's file.
pub struct Outlook<'a> {
    pub body: Body,
    pub body_rules: &'a [BodyRule<'a>],
    /// Whether gentle-pi still updates the file.
    pub is_shipped: bool,
}

/// One agent's list, with the rules for it.
struct Subject<'a> {
    agent: &'a Agent,
    listed: &'a [&'a str],
    rules: ToolRules<'a>,
    /// Whether grants go into the overlay.
    overlaid: bool,
    reader: &'static Runner,
}

impl Subject<'_> {
    fn holds(&self, tool: &str) -> bool {
        self.listed
            .iter()
            .any(|entry| covers(entry, tool, self.reader) && self.rules.revoker(entry).is_none())
    }

    /// The entry that would reach every server, if the rules leave the list without any MCP tool.
    fn opener(&self) -> Option<&str> {
        let kept = self.listed.iter().copied().filter(|entry| self.rules.revoker(entry).is_none());
        let after: Vec<_> = kept.chain(self.rules.grants().map(|(tool, _)| tool)).collect();
        runners::gateway(&after).filter(|_| self.reader.mcp == McpNames::Pi)
    }

    /// Whether the rules as they stand edit the list.
    fn changes(&self, grants: &Grants) -> bool {
        let is_added = |(tool, _)| !self.holds(tool) && grants.refusal(tool, self.reader).is_none();
        !self.rules.revoked(self.listed).is_empty() || self.rules.grants().any(is_added)
    }
}

impl<'a> Tools<'a> {
    pub fn new(gentle: &'a Gentle, grants: &'a Grants<'a>, overlay: Option<Rc<File>>) -> Self {
        Self { gentle, grants, overlay, unread: false, refused: IndexMap::new() }
    }

    pub fn will_offer(&self, agent: &Agent, only: &Only) -> bool {
        only.offered.iter().all(|tool| self.will_get(agent, tool))
    }

    /// Whether the agent gets the tool once the rules that wait for nothing are applied.
    fn will_get(&self, agent: &Agent, tool: &str) -> bool {
        let Ok(list) = agent.list() else {
            return false;
        };
        let listed: Vec<_> = list.iter().flat_map(ToolList::names).collect();
        let (grants, overlaid) = (self.grants, self.overlay.is_some());
        let rules = grants.setup.select(grants.rules, &agent.name, &listed, never_waits);
        let subject = Subject { agent, listed: &listed, rules, overlaid, reader: grants.reader(overlaid) };
        let has_list = !listed.is_empty() || subject.rules.exactly().is_some();
        let gives = |(granted, _)| {
            grants.refusal(granted, subject.reader).is_none() && covers(granted, tool, subject.reader)
        };
        let is_misread = list.iter().flat_map(ToolList::misread).any(|name| name == tool);
        let is_held = subject.holds(tool) || (has_list && subject.rules.grants().any(gives));
        is_held && !is_misread && grants.works(tool, subject.reader)
    }

    pub fn want(&mut self, survey: &mut Survey, agent: &Agent, outlook: &Outlook) {
        let (file, grants, setup) = (&agent.file, self.grants, self.grants.setup);
        let named =
            || grants.rules.agents.iter().filter(|rule| rule.names(&agent.name) && setup.admits(&rule.only));
        if !named().any(|rule| rule.concerns_tools()) {
            return;
        }
        let Some(list) = survey.check(file, agent.list()) else {
            self.unread = true;
            return;
        };
        let listed: Vec<_> = list.iter().flat_map(ToolList::names).collect();
        let new_body = || foresight::body(file, outlook.body_rules, outlook.body);
        let lacks_text = |only: &Only| lacks_text(only, new_body().as_ref().unwrap_or(&file.document).text());
        let is_ready = |only: &Only| never_waits(only) || (self.will_offer(agent, only) && lacks_text(only));
        for rule in named().filter(|rule| !is_ready(&rule.only)) {
            self.leave(survey, agent, &listed, rule);
        }
        let rules = setup.select(grants.rules, &agent.name, &listed, is_ready);
        if rules.is_empty() || !rules.agree(survey, &agent.name) {
            return;
        }
        survey.cover(file);
        // An overlay can only add to a list and take from it, so a whole list goes into the file if it may.
        let gives_list = rules.exactly().is_some_and(|(tools, _)| !tools.is_empty());
        let overlaid = self.overlay.is_some() && (!gives_list || outlook.body != Body::Editable);
        let mut subject =
            Subject { agent, listed: &listed, rules, overlaid, reader: grants.reader(overlaid) };
        // An entry that does no harm is not worth a file's updates.
        subject.rules.spare(|entry| setup.effect(entry) != Effect::Fatal);
        if !outlook.is_shipped || overlaid || subject.changes(grants) || new_body().is_some() {
            subject.rules.spare(|entry| setup.effect(entry) == Effect::Works);
        }
        for (entry, rule) in subject.rules.spared().filter(|(entry, _)| setup.effect(entry) == Effect::Works)
        {
            self.keep_removal(survey, agent, &listed, rule, entry, Level::Warning);
        }
        let has_new_list = gives_list && self.want_whole_list(survey, &subject);
        if listed.is_empty() && !has_new_list {
            return report_default_tools(survey, &subject, list.as_ref());
        }
        let gains = self.want_grants(survey, &subject, list.as_ref());
        self.want_removals(survey, &subject, outlook.body, gains);
    }

    /// False if the runner can be given none of its tools.
    fn want_whole_list(&self, survey: &mut Survey, subject: &Subject) -> bool {
        let Some((tools, rule)) = subject.rules.exactly() else {
            return false;
        };
        let entries: Vec<_> = tools
            .iter()
            .filter(|tool| self.is_harmless(tool, subject.reader))
            .map(|tool| tool.to_string())
            .collect();
        if entries.is_empty() {
            return false;
        }
        if !subject.overlaid {
            let slot = Slot::ToolList { list: "tools".into(), dialect: Dialect::ByLine };
            survey.want_denial(&subject.agent.file, rule, slot, Goal::Exists(entries.into()));
        }
        true
    }

    /// Whether any grant is in the list afterwards.
    fn want_grants(&mut self, survey: &mut Survey, subject: &Subject, list: Option<&ToolList>) -> bool {
        let (agent, file) = (subject.agent, &subject.agent.file);
        let mut gains = false;
        for (tool, rule) in subject.rules.grants() {
            if let Some(refusal) = self.grants.refusal(tool, subject.reader) {
                gains |= subject.listed.contains(&tool) && !subject.reader.is_strict;
                self.refuse(survey, subject, tool, rule, refusal);
                continue;
            }
            gains = true;
            // A removal outlasts the rule that made it, but not a rule that grants the tool.
            if self.is_removed_by_us(survey, agent, tool) {
                self.want_in_overlay(survey, agent, rule, "remove", tool, Goal::Absent);
            }
            if subject.holds(tool) {
                survey.want(file, rule, slot(tool), Goal::AsIs);
            } else if subject.overlaid {
                self.want_in_overlay(survey, agent, rule, "add", tool, Goal::Is(true.into()));
            } else {
                survey.want(file, rule, slot(tool), Goal::Is(true.into()));
            }
            if list.into_iter().flat_map(ToolList::misread).any(|name| name == tool) {
                survey.report(misread(tool, &agent.name).at(&file.path).rule(rule));
            }
        }
        for (tool, rule) in subject.rules.settled() {
            self.keep_grant(survey, agent, rule, tool);
        }
        gains
    }

    fn want_removals(&self, survey: &mut Survey, subject: &Subject, body: Body, gains: bool) {
        let Subject { agent, listed, rules, overlaid, reader } = subject;
        let revoked =
            rules.revoked(if *overlaid && listed.is_empty() { reader.default_tools } else { listed });
        let empties = revoked.len() == listed.len();
        if let (Some((_, rule)), true) = (revoked.first(), empties && !gains) {
            let message = format!(
                "{rule} would empty the tool list of {}, and an empty list grants {}",
                agent.name,
                reader.default_tools.join(", ")
            );
            let finding = Finding::unmet(Code::LastTool, message).at(&agent.file.path).rule(rule);
            return survey.report(finding.help("list the tools that the agent should have"));
        }
        let opener = subject.opener();
        for (tool, rule) in revoked {
            if let Some(opener) = opener
                && McpNames::of(tool) == Some(McpNames::Pi)
            {
                let message = format!(
                    "{} keeps {tool}: in a list with no MCP tool, {opener} reaches those of every server",
                    agent.name
                );
                let finding = Finding::unmet(Code::LastTool, message).at(&agent.file.path).rule(rule);
                survey.report(finding.help(format!("remove {opener} too, or hide the tool in its server")));
                continue;
            }
            // A file that gentle-pi no longer updates can be rid of the entry at no cost.
            if !(*overlaid && (body != Body::Editable || empties)) {
                survey.want(&agent.file, rule, slot(tool), Goal::Absent);
                continue;
            }
            self.want_in_overlay(survey, agent, rule, "remove", tool, Goal::Is(true.into()));
            let other = self.grants.setup.runner();
            if other != *reader && other.takes(tool, self.grants.setup.adapter) {
                let message =
                    format!("{} keeps {tool} under {}, which reads no overlay", agent.name, other.package);
                let finding = Finding::unmet(Code::OverlayIgnored, message).at(&agent.file.path).rule(rule);
                survey
                    .report(finding.help("remove one of the two runners, or take the entry out of the file"));
            }
        }
    }

    fn refuse(&mut self, survey: &mut Survey, subject: &Subject, tool: &str, rule: &RuleId, why: Refusal) {
        self.keep_grant(survey, subject.agent, rule, tool);
        // An extension may provide a listed name in a way that no file shows.
        let may_work = subject.holds(tool);
        let proxy = Proxy::of(subject.listed, &subject.rules);
        let level = if may_work || subject.rules.is_optional(rule) { Level::Warning } else { Level::Unmet };
        let (gravest, agents) =
            self.refused.entry((rule.clone(), tool.to_owned(), why, proxy)).or_insert((level, Vec::new()));
        if level == Level::Unmet {
            *gravest = level;
        }
        agents.push(subject.agent.name.clone());
    }

    /// Whether a list may hold the tool, if need be to no effect, without failing the launch.
    fn is_harmless(&self, tool: &str, reader: &Runner) -> bool {
        !reader.is_strict || self.grants.refusal(tool, reader).is_none()
    }

    /// Leaves a grant wherever an earlier run wrote it.
    fn keep_grant(&self, survey: &mut Survey, agent: &Agent, rule: &RuleId, tool: &str) {
        if self.is_harmless(tool, self.grants.reader(self.overlay.is_some())) {
            survey.want(&agent.file, rule, slot(tool), Goal::AsIs);
        }
        self.want_in_overlay(survey, agent, rule, "add", tool, Goal::AsIs);
    }

    /// Leaves what a waiting rule has done in an earlier run.
    fn leave(&self, survey: &mut Survey, agent: &Agent, listed: &[&str], rule: &Rule<AgentRule>) {
        survey.matched(&rule.id);
        for tool in rule.grants() {
            self.keep_grant(survey, agent, &rule.id, tool);
        }
        for entry in listed.iter().filter(|entry| rule.revokes(entry, self.grants.setup.meaning())) {
            self.want_in_overlay(survey, agent, &rule.id, "remove", entry, Goal::AsIs);
        }
        // With its replacement in place, an agent can do without the tool.
        let level = if self.will_offer(agent, &rule.only) { Level::Note } else { Level::Warning };
        for entry in &rule.tools.remove {
            self.keep_removal(survey, agent, listed, &rule.id, entry.as_str(), level);
        }
    }

    /// Only a restore gives a tool back, so this says when one is due.
    fn keep_removal(
        &self,
        survey: &mut Survey,
        agent: &Agent,
        listed: &[&str],
        rule: &RuleId,
        entry: &str,
        level: Level,
    ) {
        let is_gone = if listed.contains(&entry) {
            self.want_in_overlay(survey, agent, rule, "remove", entry, Goal::AsIs);
            self.is_removed_by_us(survey, agent, entry)
        } else {
            survey.is_ours(&agent.file, &slot(entry))
        };
        if is_gone {
            let message =
                format!("an earlier run took {entry} from {}, which {rule} would now leave", agent.name);
            let finding = Finding::new(level, Code::ToolLost, message).at(&agent.file.path).rule(rule);
            survey
                .report(finding.help("to get it back, run `reconcile --restore`, then `reconcile --apply`"));
        }
    }

    fn is_removed_by_us(&self, survey: &Survey, agent: &Agent, tool: &str) -> bool {
        let slot = Slot::member(&[&agent.name, "remove"], tool);
        self.overlay.as_ref().is_some_and(|overlay| survey.is_ours(overlay, &slot))
    }

    fn want_in_overlay(
        &self,
        survey: &mut Survey,
        agent: &Agent,
        rule: &RuleId,
        list: &str,
        tool: &str,
        goal: Goal,
    ) {
        if let Some(overlay) = &self.overlay {
            survey.enter(&[&self.gentle.home, &self.gentle.config]);
            let want = survey.new_want(rule, Slot::member(&[&agent.name, list], tool), goal);
            let on_delete = if list == "remove" { OnDelete::Leave } else { OnDelete::TakeBack };
            survey.add(overlay, Want { on_delete, ..want });
            survey.enter(&[&self.gentle.home]);
        }
    }

    pub fn finish(self, survey: &mut Survey) {
        if let (Some(overlay), true) = (&self.overlay, self.unread) {
            survey.doubt(overlay, Certainty::Partial);
        }
        for ((rule, tool, refusal, proxy), (level, agents)) in self.refused {
            survey.report(refusal.finding(&tool, &agents.join(", "), proxy).level(level).rule(&rule));
        }
    }
}

/// What the plan and the doctor both say of a name with a comment stuck to it.
pub fn misread(tool: &str, agent: &str) -> Finding {
    let message = format!(
        "gentle-shell takes the comment after {tool} for part of its name, so {agent} does not get it"
    );
    Finding::unmet(Code::ToolMisread, message).help("move the comment to a line of its own")
}

fn slot(tool: &str) -> Slot {
    Slot::Tool { list: "tools".into(), dialect: Dialect::ByLine, name: tool.to_owned() }
}

/// Reports the rules that an agent with no usable list cannot meet.
fn report_default_tools(survey: &mut Survey, subject: &Subject, list: Option<&ToolList>) {
    let (agent, rules) = (subject.agent, &subject.rules);
    let name = &agent.name;
    let granted = rules.grants().map(|(tool, rule)| {
        (rule, format!("{name} does not get {tool}: it has no tool list, and a list would take its default tools away"))
    });
    let revoked = rules.revoked(subject.reader.default_tools).into_iter().map(|(tool, rule)| {
        (rule, format!("{name} keeps {tool}: it has no tool list, so it gets Pi's default tools"))
    });
    for (rule, message) in granted.chain(revoked) {
        let finding = match list.map(ToolList::editable) {
            Some(Err(fault)) => agent.file.finding(fault),
            _ => Finding::unmet(Code::NoToolList, message)
                .at(&agent.file.path)
                .help("give the agent a `tools:` list, or use `tools.exactly`"),
        };
        survey.report(finding.rule(rule));
    }
}
