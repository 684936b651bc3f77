//! `agents` rules, on subagent files. An agent with no `tools` inherits every tool and one with an
//! empty list gets none, so only `tools.exactly` creates a list, and `disallowedTools` takes away
//! what no entry of `tools` spells out.

use std::sync::Arc;

use super::Paths;
use super::agent_file::{self, Agent, DISALLOWED, TOOLS};
use super::tool_names::{self, CORE, EVERY_SERVER, EVERYTHING, OTHERS};
use crate::document::{Dialect, Slot};
use crate::finding::Finding;
use crate::harness::markdown::{self, Body};
use crate::harness::tools::ToolRules;
use crate::harness::{Certainty, Goal, Survey};
use crate::policy::pattern::Pattern;

type Named<'a> = (&'a str, &'a Arc<str>);

pub fn want(paths: &Paths, survey: &mut Survey) {
    if !survey.rules.concern_agents() {
        return;
    }
    for agent in markdown::readable(survey, agent_file::read(&paths.agents, survey.files), &mut false) {
        if let Err(finding) = agent.loads() {
            survey.doubt(&agent.file, Certainty::Partial);
            if !agent.rules(survey.rules).is_empty() {
                survey.report(finding);
            }
            continue;
        }
        if survey.rules.agents.iter().any(|rule| rule.names(&agent.name)) {
            let wanted = want_tools(survey, &agent);
            survey.check(&agent.file, wanted);
        }
        markdown::want_agent_body(survey, &agent.file, &agent.name, Body::Editable);
    }
}

fn want_tools(survey: &mut Survey, agent: &Agent) -> Result<(), Finding> {
    let file = &agent.file;
    let list = agent.list(TOOLS)?;
    let rules = agent.rules(survey.rules);
    if rules.is_empty() || !rules.agree(survey, &agent.name) {
        return Ok(());
    }
    if let Some(cut) = agent.cut {
        let message = format!(
            "Claude Code ends the header of {} at the --- inside a value, so its tool lists are left alone",
            agent.name
        );
        let finding = Finding::unmet("header-cut", message).at(&file.path).line(Some(file.line_of(cut)));
        return Err(finding.help("write the value without three dashes in a row"));
    }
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
        let finding = Finding::unmet("last-tool", message).at(&file.path).rule(rule);
        return Err(finding.help("list a tool that the agent should have, such as Read"));
    }
    if let Some((mut tools, rule)) = exactly {
        tools.retain(|tool| tool_names::is_well_formed(tool));
        let slot = Slot::ToolList { list: TOOLS.into(), dialect: Dialect::Claude };
        survey.want(file, rule, slot, Goal::Exists(tools.into()));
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

/// Takes away what the rules remove and the entries in `result` would still give.
fn want_disallowed(
    survey: &mut Survey,
    agent: &Agent,
    rules: &ToolRules,
    result: &[&str],
) -> Result<(), Finding> {
    for (pattern, rule) in rules.removals() {
        let overlaps = |tool: &&str| {
            result.iter().any(|entry| tool_names::grants(entry, tool) || tool_names::disallows(tool, entry))
        };
        let (tools, exact) = spell(pattern);
        if !exact && result.iter().any(|entry| hides_part(entry, pattern.as_str())) {
            survey.report(inexpressible(
                agent,
                pattern.as_str(),
                rule,
                "it takes only whole tools and servers",
            ));
        }
        for tool in tools.into_iter().filter(overlaps) {
            let denials = agent.list(DISALLOWED)?.unwrap_or_default();
            // Trading Bash for Bash(git:*), or a server for one of its tools, is the business of `tools`.
            if let Some((granted, _)) =
                rules.grants().find(|(granted, _)| tool_names::disallows(tool, granted))
            {
                if result.contains(&EVERYTHING) {
                    survey.report(inexpressible(agent, tool, rule, &format!("{granted} would go with it")));
                }
            } else if denials.iter().any(|entry| tool_names::disallows(entry, tool)) {
                survey.want(&agent.file, rule, slot(DISALLOWED, tool), Goal::AsIs);
            } else {
                survey.want(&agent.file, rule, slot(DISALLOWED, tool), Goal::Is(true.into()));
            }
        }
    }
    Ok(())
}

/// The entries of `disallowedTools` for a name or glob, and whether they say all that it does.
fn spell(pattern: &Pattern) -> (Vec<&str>, bool) {
    let text = pattern.as_str();
    if text.contains('(') {
        return (Vec::new(), false);
    }
    if text != EVERYTHING && tool_names::is_well_formed(text) && !text.contains(['?', '[', '{']) {
        return (vec![text], true);
    }
    let known = CORE.into_iter().chain(OTHERS).chain([EVERY_SERVER]);
    let tools: Vec<_> = known.filter(|tool| pattern.matches(tool)).collect();
    let exact = tools.contains(&EVERY_SERVER) || !text.starts_with("mcp__");
    (tools, exact)
}

/// Whether an entry stands for unnamed tools, some of which the glob may mean.
fn hides_part(entry: &str, glob: &str) -> bool {
    let server = entry.strip_suffix("__*").unwrap_or(entry);
    let whole_server = server.strip_prefix("mcp__").is_some_and(|name| !name.contains("__"));
    let fixed = glob.split(['*', '?', '[', '{']).next().unwrap_or(glob);
    let prefix = format!("{server}__");
    entry == EVERYTHING || (whole_server && (fixed.starts_with(&prefix) || prefix.starts_with(fixed)))
}

fn slot(list: &str, tool: &str) -> Slot {
    Slot::Tool { list: list.into(), dialect: Dialect::Claude, name: tool.to_owned() }
}

fn unknown_tool(agent: &Agent, tool: &str, rule: &Arc<str>) -> Finding {
    let message = format!("{} does not get {tool}: to Claude Code that names no tool", agent.name);
    Finding::unmet("unknown-tool", message).at(&agent.file.path).rule(rule).help(
        "write it like Read, mcp__server__tool or mcp__server__*, if need be in the rule's `claude.tools`",
    )
}

fn inexpressible(agent: &Agent, tool: &str, rule: &Arc<str>, why: &str) -> Finding {
    let message = format!("{} keeps {tool}, which `{DISALLOWED}` cannot take away: {why}", agent.name);
    Finding::unmet("unsupported", message)
        .at(&agent.file.path)
        .rule(rule)
        .help("list the agent's tools one by one, or add a deny rule with a `settings` rule")
}
