//! `agents` rules, on subagent files. An agent with no `tools` inherits every tool and one with an
//! empty list gets none, so only `tools.exactly` creates a list, and `disallowedTools` takes away
//! what no entry of `tools` spells out.

use indexmap::IndexSet;

use super::Paths;
use super::agent_file::{self, Agent, DISALLOWED, TOOLS};
use super::tool_names::{self, CORE, EVERY_SERVER, EVERYTHING, OTHERS};
use crate::document::{Dialect, Slot};
use crate::engine::{Certainty, Goal, OnDelete, Want};
use crate::rules::markdown::{self, Body, BodyRule};
use crate::rules::pattern::Pattern;
use crate::rules::tools::ToolRules;
use crate::rules::{Survey, copies, names};
use crate::system::finding::{Code, Finding, RuleId};

type Named<'a> = (&'a str, &'a RuleId);

pub fn want(paths: &Paths, survey: &mut Survey) {
    let rules = &survey.rules.agents;
    for rule in rules {
        copies::want_in(survey, &rule.id, rule.existing, &rule.files, &paths.agents);
    }
    let edits_headers = rules.iter().any(|rule| !rule.header.is_empty());
    for agent in markdown::readable(survey, agent_file::read(&paths.agents, survey.files)) {
        if let Err(finding) = agent.loads() {
            survey.doubt(&agent.file, Certainty::Partial);
            if !agent.rules(survey.rules).is_empty() {
                survey.report(finding);
            }
            continue;
        }
        if rules.iter().any(|rule| rule.concerns_tools() && rule.names(&agent.name)) {
            let wanted = want_tools(survey, &agent);
            survey.check(&agent.file, wanted);
        }
        if edits_headers {
            let wanted = want_header(survey, &agent);
            survey.check(&agent.file, wanted);
        }
        markdown::want_body(
            survey,
            &agent.file,
            &BodyRule::select(survey.rules, &agent.name),
            Body::Editable,
        );
    }
}

fn want_header(survey: &mut Survey, agent: &Agent) -> Result<(), Finding> {
    for edit in agent.rules(survey.rules).header_edits() {
        survey.matched(&edit.rule.id);
        require_whole_header(agent, "its keys")?;
        edit.want(survey, &agent.file);
    }
    Ok(())
}

fn require_whole_header(agent: &Agent, what: &str) -> Result<(), Finding> {
    let (file, Some(cut)) = (&agent.file, agent.cut) else {
        return Ok(());
    };
    let message = format!(
        "Claude Code ends the header of {} at the --- inside a value, so {what} are left alone",
        agent.name
    );
    let finding = Finding::unmet(Code::HeaderCut, message).at(&file.path).line(Some(file.line_of(cut)));
    Err(finding.help("write the value without three dashes in a row"))
}

fn want_tools(survey: &mut Survey, agent: &Agent) -> Result<(), Finding> {
    let file = &agent.file;
    let list = agent.list(TOOLS)?;
    let rules = agent.rules(survey.rules);
    if rules.is_empty() || !rules.agree(survey, &agent.name) {
        return Ok(());
    }
    require_whole_header(agent, "its tool lists")?;
    let (granted, unknown): (Vec<Named>, Vec<Named>) =
        rules.grants().partition(|(tool, _)| tool_names::is_well_formed(tool));
    unknown.iter().for_each(|&(tool, rule)| survey.report(unknown_tool(agent, tool, rule)));
    let exactly = rules.exactly();
    let listed =
        list.clone().unwrap_or_else(|| if exactly.is_some() { Vec::new() } else { vec![EVERYTHING] });
    let revoked = if list.is_some() { rules.revoked(&listed) } else { Vec::new() };
    let kept: Vec<_> =
        listed.iter().copied().filter(|entry| revoked.iter().all(|(gone, _)| gone != entry)).collect();
    // An entry with an argument gives the whole tool too, but says something else to its reader.
    let is_covered = |tool: &str| {
        kept.iter().any(|&entry| entry == tool || (!entry.contains('(') && tool_names::grants(entry, tool)))
    };
    let (covered, added): (Vec<Named>, Vec<Named>) = granted.iter().partition(|(tool, _)| is_covered(tool));
    let result: Vec<_> = kept.iter().copied().chain(added.iter().map(|(tool, _)| *tool)).collect();
    // With none of its names known, `exactly` would leave the agent no tools at all.
    let meant_for_another = exactly.as_ref().filter(|(tools, _)| !tools.is_empty() && granted.is_empty());
    let breaker =
        revoked.iter().chain(&added).map(|(_, rule)| *rule).find(|_| !tool_names::lets_start(&result));
    if let Some(rule) = breaker.or(meant_for_another.map(|(_, rule)| *rule)) {
        let message = format!(
            "{rule} would leave {} with no entry that Claude Code is known to match, and such an agent never starts",
            agent.name
        );
        let finding = Finding::unmet(Code::LastTool, message).at(&file.path).rule(rule);
        return Err(finding.help("list a tool that the agent should have, such as Read"));
    }
    if let Some((mut tools, rule)) = exactly {
        tools.retain(|tool| tool_names::is_well_formed(tool));
        let slot = Slot::ToolList { list: TOOLS.into(), dialect: Dialect::Yaml };
        survey.want_denial(file, rule, slot, Goal::Exists(tools.into()));
    }
    survey.cover(file);
    let goals = [
        (covered, Goal::AsIs),
        (rules.settled().collect(), Goal::AsIs),
        (added, Goal::Is(true.into())),
        (revoked, Goal::Absent),
    ];
    for (tools, goal) in goals {
        tools.into_iter().for_each(|(tool, rule)| survey.want(file, rule, slot(TOOLS, tool), goal.clone()));
    }
    want_disallowed(survey, agent, &rules, &result)
}

/// Takes away what the rules remove and the agent would still have, through the entries in `result`
/// or its other keys. What cannot be said here is found by `removals`, once the plan is made.
fn want_disallowed(
    survey: &mut Survey,
    agent: &Agent,
    rules: &ToolRules,
    result: &[&str],
) -> Result<(), Finding> {
    let implied = agent.implied();
    let implied: Vec<_> = implied.iter().map(|implied| implied.entry.as_str()).collect();
    let held = [result, &implied].concat();
    let mut unwanted: Vec<Named> = Vec::new();
    for (pattern, rule) in rules.removals() {
        unwanted.extend(spell(pattern, &held).into_iter().map(|tool| (tool, rule)));
    }
    if let Some((tools, rule)) = rules.exactly() {
        let is_extra = |entry: &&str| !tools.iter().any(|tool| tool_names::grants(tool, entry));
        unwanted.extend(implied.iter().copied().filter(is_extra).map(|entry| (entry, rule)));
    }
    for (tool, rule) in unwanted {
        let is_held =
            held.iter().any(|entry| tool_names::grants(entry, tool) || tool_names::disallows(tool, entry));
        // Disallowing a server would take with it the one tool of it that a rule grants.
        let is_traded = rules.grants().any(|(granted, _)| tool_names::disallows(tool, granted));
        if !is_held || is_traded {
            continue;
        }
        let denials = agent.list(DISALLOWED)?.unwrap_or_default();
        let is_denied = denials.iter().any(|entry| tool_names::disallows(entry, tool));
        let goal = if is_denied { Goal::AsIs } else { Goal::Is(true.into()) };
        survey.want_denial(&agent.file, rule, slot(DISALLOWED, tool), goal);
    }
    // A denial outlasts the rule that made it, but not a rule that grants the tool.
    for (tool, rule) in rules.grants() {
        if survey.is_ours(&agent.file, &slot(DISALLOWED, tool)) {
            let want = survey.new_want(rule, slot(DISALLOWED, tool), Goal::Absent);
            survey.add(&agent.file, Want { on_delete: OnDelete::TakeBack, ..want });
        }
    }
    Ok(())
}

/// The entries of `disallowedTools` that take away nothing but what a name or glob means.
fn spell<'a>(pattern: &'a Pattern, held: &[&'a str]) -> Vec<&'a str> {
    let text = pattern.as_str();
    if text.contains('(') {
        return Vec::new();
    }
    if text != EVERYTHING && tool_names::is_well_formed(text) && !text.contains(['?', '[', '{']) {
        return vec![text];
    }
    let known = CORE.into_iter().chain(OTHERS).chain([EVERY_SERVER]);
    let mut tools: IndexSet<_> = known.filter(|tool| names::covers(pattern, tool)).collect();
    for entry in held.iter().map(|entry| tool_names::base(entry)) {
        let is_taken = tools.iter().any(|tool| tool_names::disallows(tool, entry));
        if entry != EVERYTHING
            && tool_names::is_well_formed(entry)
            && !is_taken
            && names::covers(pattern, entry)
        {
            tools.insert(entry);
        }
    }
    tools.into_iter().collect()
}

fn slot(list: &str, tool: &str) -> Slot {
    Slot::Tool { list: list.into(), dialect: Dialect::Yaml, name: tool.to_owned() }
}

fn unknown_tool(agent: &Agent, tool: &str, rule: &RuleId) -> Finding {
    let message = format!("{} does not get {tool}: to Claude Code that names no tool", agent.name);
    Finding::unmet(Code::UnknownTool, message).at(&agent.file.path).rule(rule).help(
        "write it like Read, mcp__server__tool or mcp__server__*, if need be in the rule's `claude.tools`",
    )
}
