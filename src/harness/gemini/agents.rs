//! `agents`, `blocks` and `lines` rules, on agents' files. An agent with no `tools` inherits every tool,
//! and no key takes single ones away, so only `tools.exactly` can narrow it.

use super::agent_file::{self, Agent, TOOLS};
use super::config::Config;
use super::{Gemini, delivery, tool_names};
use crate::document::{Dialect, Slot};
use crate::engine::{Certainty, Goal};
use crate::harness::strings;
use crate::rules::markdown::{self, Body, BodyRule};
use crate::rules::tools::ToolRules;
use crate::rules::{Rules, Survey, names};
use crate::system::finding::{Code, Finding, RuleId};

/// The names by which to read a list's entries.
pub fn server_names(config: &Config, rules: &Rules) -> Vec<String> {
    let of_rules = rules.mcp.iter().map(|rule| rule.server().to_owned());
    config.server_names().into_iter().chain(of_rules).collect()
}

pub fn want(gemini: &Gemini, survey: &mut Survey) {
    delivery::want(gemini, survey);
    let servers = server_names(&Config::governed(gemini, survey.files), survey.rules);
    for agent in markdown::readable(survey, agent_file::read(&gemini.folder, &servers, survey.files)) {
        let rules = agent.rules(survey.rules);
        if !rules.agree(survey, &agent.name) {
            continue;
        }
        // A rule may be what mends the header. The review says if the agent still does not load.
        if !agent.header.is_object() || agent.header.get(TOOLS).is_some_and(|list| !list.is_array()) {
            survey.doubt(&agent.file, Certainty::Partial);
        } else if !rules.is_empty() {
            want_tools(survey, &agent, &rules);
            want_header(survey, &agent, &rules);
        }
        let of_body = BodyRule::select(survey.rules, &agent.name);
        markdown::want_body(survey, &agent.file, &of_body, Body::Editable);
    }
}

fn want_header(survey: &mut Survey, agent: &Agent, rules: &ToolRules) {
    for edit in rules.header_edits() {
        let problem = match &edit.goal {
            Goal::Is(value) => agent_file::key_problem(edit.key, value),
            _ => None,
        };
        match problem {
            Some(problem) => {
                let why = format!("it drops an agent if {problem}");
                survey.report(survey.unsupported(edit.rule, &format!("`header.set.{}`", edit.key), &why));
            }
            None => edit.want(survey, &agent.file),
        }
    }
}

fn want_tools(survey: &mut Survey, agent: &Agent, rules: &ToolRules) {
    let file = &agent.file;
    survey.cover(file);
    let is_valid = |tool: &str| tool_names::is_valid(&tool_names::spelled(tool));
    let (granted, unknown): (Vec<_>, Vec<_>) = rules.grants().partition(|(tool, _)| is_valid(tool));
    unknown.iter().for_each(|&(tool, rule)| survey.report(unknown_tool(agent, tool, rule)));
    let exactly = rules.exactly();
    if let Some((tools, rule)) = &exactly {
        // With none of its names known, the list was meant for another harness.
        if granted.is_empty() && !tools.is_empty() {
            return survey.doubt(file, Certainty::Partial);
        }
        let entries: Vec<_> =
            tools.iter().filter(|it| is_valid(it)).map(|it| tool_names::spelled(it)).collect();
        let list = Slot::ToolList { list: TOOLS.into(), dialect: Dialect::Sequence };
        survey.want_denial(file, rule, list, Goal::Exists(entries.into()));
    } else if agent.tools.is_none() {
        return;
    }
    let mut kept = Vec::new();
    for (entry, meant) in strings(&agent.header[TOOLS]).zip(agent.tools.iter().flatten()) {
        match rules.revoker(meant).or_else(|| remover_of_server(rules, meant)) {
            Some(rule) => survey.want(file, rule, slot(entry), Goal::Absent),
            None => kept.push(meant),
        }
    }
    for (tool, rule) in granted {
        let is_covered = kept.iter().any(|entry| agent_file::gives(entry, tool));
        let goal = if is_covered { Goal::AsIs } else { Goal::Is(true.into()) };
        survey.want(file, rule, slot(&tool_names::spelled(tool)), goal);
    }
    for (tool, rule) in rules.settled() {
        survey.want(file, rule, slot(&tool_names::spelled(tool)), Goal::AsIs);
    }
}

/// The rule that removes the whole server of a tool which no rule grants.
fn remover_of_server<'a>(rules: &ToolRules<'a>, tool: &str) -> Option<&'a RuleId> {
    if rules.grants().any(|(granted, _)| tool_names::spelled(granted) == tool_names::spelled(tool)) {
        return None;
    }
    let server = names::split_tool(tool)?.0;
    let mut removals = rules.removals();
    removals.find(|(pattern, _)| names::whole_server(pattern.as_str()) == Some(server)).map(|(_, rule)| rule)
}

fn slot(entry: &str) -> Slot {
    Slot::Tool { list: TOOLS.into(), dialect: Dialect::Sequence, name: entry.to_owned() }
}

fn unknown_tool(agent: &Agent, tool: &str, rule: &RuleId) -> Finding {
    let message = format!("{} does not get {tool}: Gemini CLI drops an agent that lists that", agent.name);
    let help = "write it like Read, read_file or mcp__server__tool, if need be in the rule's `gemini.tools`; \
                a whole server must have no _ in its name";
    Finding::unmet(Code::UnknownTool, message).at(&agent.file.path).rule(rule).help(help)
}
