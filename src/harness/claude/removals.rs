//! Whether Claude Code would still offer a tool that a rule removes or hides, once the plan is applied.

pub mod withheld;

use std::collections::HashSet;

use super::agent_file::{self, Agent, DISALLOWED, OWN_SERVERS, Source, TOOLS};
use super::plugins::{self, PluginAgent};
use super::session::Session;
use super::tool_names::{self, CORE, EVERY_SERVER, EVERYTHING, OTHERS};
use super::{Claude, Reach, settings};
use crate::engine::Files;
use crate::rules::Rules;
use crate::rules::mcp::Exposure;
use crate::rules::names;
use crate::rules::pattern::{Pattern, wildcard};
use crate::rules::tools::ToolRules;
use crate::system::finding::{Code, Finding, RuleId};

pub fn review(claude: &Claude, rules: &Rules, files: &Files) -> Vec<Finding> {
    let removes = rules.agents.iter().any(|rule| rule.takes_a_power());
    let hides = rules.mcp.iter().any(|rule| !rule.hidden().is_empty());
    if claude.reach == Reach::Servers || !(removes || hides) {
        return Vec::new();
    }
    let session = Session::new(&claude.around, files);
    let mut findings = hidden(claude, &session, rules);
    let own = agent_file::loaded(&claude.paths.agents, files);
    findings.extend(own.iter().flat_map(|agent| hidden_from(agent, rules)));
    if removes {
        findings.extend(own.iter().flat_map(|agent| governed(&session, agent, rules)));
        if is_users(claude) {
            findings.extend(namesakes(&session, &own, rules));
            findings
                .extend(plugins::agents(&session).iter().flat_map(|agent| of_plugin(&session, agent, rules)));
        }
    }
    findings
}

fn is_users(claude: &Claude) -> bool {
    claude.paths.folder == claude.around.user.folder
}

/// The deny rules that the plan writes are of no use in a file that Claude Code ignores.
fn hidden(claude: &Claude, session: &Session, rules: &Rules) -> Vec<Finding> {
    let mut findings = Vec::new();
    let Some(file) = settings::read(&claude.paths, session.files) else {
        return findings;
    };
    // A project's settings count only in its top folder, and this run may have started below it.
    if !is_users(claude) && settings::loads(&file).is_ok() {
        return findings;
    }
    for rule in &rules.mcp {
        let has_exception = rule.exposure == Some(Exposure::Hidden)
            && rule.expose.values().any(|exposure| *exposure != Exposure::Hidden);
        // The survey reports an exception as unsupported.
        if has_exception {
            continue;
        }
        for tool in rule.hidden() {
            let tool = tool_names::spelled(&rule.full_name(tool));
            if session.permits(&tool).is_ok() && session.server(rule.server()).is_ok() {
                let message = format!("{} hides {tool}, but no deny rule for it is in force", rule.id);
                let help = "see to it that Claude Code uses the `permissions` of this file; `reconcile doctor` says why it does not";
                findings.push(
                    Finding::unmet(Code::StillOffered, message).at(&file.path).rule(&rule.id).help(help),
                );
            }
        }
    }
    findings
}

/// No deny rule hides a tool from an agent that has the server as its own.
fn hidden_from(agent: &Agent, rules: &Rules) -> Vec<Finding> {
    let mut findings = Vec::new();
    let implied = agent.implied();
    for rule in &rules.mcp {
        let server = tool_names::spelled(&rule.full_name("*"));
        if implied.iter().all(|implied| implied.entry != server) {
            continue;
        }
        for tool in rule.hidden() {
            let tool = tool_names::spelled(&rule.full_name(tool));
            if agent.allows(&tool).is_err() {
                continue;
            }
            let message = format!(
                "{} hides {tool}, but {} still gets it through its `{OWN_SERVERS}`",
                rule.id, agent.name
            );
            let finding = Finding::unmet(Code::StillOffered, message).at(&agent.file.path).rule(&rule.id);
            findings.push(finding.help(format!(
                "name the tool in an `agents` rule's `tools.remove` too, or take the server out of `{OWN_SERVERS}`"
            )));
        }
    }
    findings
}

fn governed(session: &Session, agent: &Agent, rules: &Rules) -> Vec<Finding> {
    let mut findings = Vec::new();
    // The survey has reported a list that it cannot read or reach, and an entry that it cannot take out.
    let (Ok(written), None) = (agent.list(TOOLS), agent.cut) else {
        return findings;
    };
    let rules = agent.rules(rules);
    let stuck = rules.revoked(&written.unwrap_or_default());
    for kept in kept(session, agent, &rules) {
        if stuck.iter().any(|(entry, _)| *entry == kept.source.entry) {
            continue;
        }
        let message =
            format!("{}, and `{DISALLOWED}` cannot take away just that", kept.describe(&agent.name));
        let finding = Finding::unmet(Code::Unsupported, message).at(&agent.file.path).rule(kept.rule);
        findings.push(finding.help(if kept.source.key == Some(OWN_SERVERS) {
            "remove each tool by its name, or take the server out of `mcpServers`"
        } else {
            "list the agent's tools one by one, or add a deny rule with a `settings` rule"
        }));
    }
    findings
}

/// A project's agent takes the place of the user's agent of that name.
fn namesakes(session: &Session, own: &[Agent], rules: &Rules) -> Vec<Finding> {
    let names: HashSet<_> = own.iter().map(|agent| &agent.name).collect();
    let mut findings = Vec::new();
    for folder in
        session.around.agent_folders().iter().filter(|folder| **folder != session.around.user.agents)
    {
        for agent in
            agent_file::loaded(folder, session.files).iter().filter(|agent| names.contains(&agent.name))
        {
            for kept in kept(session, agent, &agent.rules(rules)) {
                let message = format!(
                    "this file takes the place of your own agent, so here {}",
                    kept.describe(&agent.name)
                );
                let finding =
                    Finding::warning(Code::AgentShadowed, message).at(&agent.file.path).rule(kept.rule);
                findings.push(
                    finding.help("put the rule into the project's policy too, or change the agent's `name`"),
                );
            }
        }
    }
    findings
}

/// A rule selects a plugin's agent by its own name or by its full one, and `except` spares it by either.
fn of_plugin(session: &Session, plugin: &PluginAgent, rules: &Rules) -> Vec<Finding> {
    let PluginAgent { full_name, agent } = plugin;
    let bar = format!("Agent({full_name})");
    let mut findings = Vec::new();
    if session.permission("deny", |rule| rule == bar || tool_names::rule_covers(rule, "Agent")).is_some() {
        return findings;
    }
    let is_spared = |id: &RuleId| {
        let mut excepted = rules.agents.iter().filter(|rule| rule.id == *id).flat_map(|rule| &rule.except);
        excepted.any(|pattern| pattern.matches(full_name) || pattern.matches(&agent.name))
    };
    let listed = agent.effective(TOOLS).unwrap_or_default();
    for name in [&agent.name, full_name] {
        for kept in kept(session, agent, &ToolRules::select(&rules.agents, name, &listed)) {
            if is_spared(kept.rule) {
                continue;
            }
            let message =
                format!("{}: it belongs to a plugin, whose files are not edited", kept.describe(full_name));
            let help = format!(
                "deny {bar} with a `settings` rule, disable the plugin, or add the agent to the rule's `except`"
            );
            findings.push(
                Finding::warning(Code::PluginAgent, message).at(&agent.file.path).rule(kept.rule).help(help),
            );
        }
    }
    findings
}

/// Something that a rule takes away and a source still gives.
struct Kept<'a> {
    what: String,
    rule: &'a RuleId,
    source: Source,
}

impl Kept<'_> {
    fn describe(&self, agent: &str) -> String {
        let Self { what, source: Source { entry, key }, .. } = self;
        match key {
            None => format!("{agent} keeps {what}, as it has no `{TOOLS}`"),
            Some(_) if what == entry && *key == Some(TOOLS) => format!("{agent} keeps {what}"),
            Some(TOOLS) => format!("{agent} keeps {what} through {entry} in `{TOOLS}`"),
            Some(key) => format!("{agent} keeps {what} through its `{key}`, which gives {entry}"),
        }
    }
}

fn kept<'a>(session: &Session, agent: &Agent, rules: &ToolRules<'a>) -> Vec<Kept<'a>> {
    let mut kept = Vec::new();
    if rules.is_empty() {
        return kept;
    }
    for source in agent.sources() {
        let heeds_denials = source.key != Some(OWN_SERVERS);
        let is_withheld =
            |tools: &str| agent.allows(tools).is_err() || (heeds_denials && session.permits(tools).is_err());
        let entry = source.entry.as_str();
        for (pattern, rule) in rules.removals() {
            let gives = gives(pattern, entry, is_withheld);
            if gives && !is_traded(rules, pattern, entry) && !are_calls_denied(session, pattern) {
                kept.push(Kept { what: pattern.as_str().to_owned(), rule, source: source.clone() });
            }
        }
        let Some((tools, rule)) = rules.exactly() else {
            continue;
        };
        let is_listed = tools.iter().any(|tool| tool_names::grants(tool, entry));
        if !is_listed && !is_withheld(&names::as_wildcard(tool_names::base(entry))) {
            kept.push(Kept { what: "more than `tools.exactly` lists".to_owned(), rule, source });
        }
    }
    kept
}

/// Whether the rules give up a whole server for this one tool of it.
fn is_traded(rules: &ToolRules, pattern: &Pattern, entry: &str) -> bool {
    let is_one_tool = entry != EVERYTHING && names::whole_server(entry).is_none();
    is_one_tool
        && names::whole_server(pattern.as_str()).is_some()
        && rules.grants().any(|(granted, _)| granted == entry)
}

/// Only a deny rule can take away some calls of a tool, such as `Bash(rm:*)`.
fn are_calls_denied(session: &Session, pattern: &Pattern) -> bool {
    pattern.as_str().contains('(') && session.permission("deny", |rule| rule == pattern.as_str()).is_some()
}

/// Whether the entry gives a tool that the pattern means, and that is not withheld in another way.
fn gives(pattern: &Pattern, entry: &str, is_withheld: impl Fn(&str) -> bool) -> bool {
    let (named, given) = (tool_names::base(pattern.as_str()), tool_names::base(entry));
    // Any entry for a tool gives all of it, so an argument in the pattern makes no difference.
    let gives_built_in = |tool: &str| (pattern.matches(tool) || wildcard(named, tool)) && !is_withheld(tool);
    // The tools that two wildcards have in common are gone if those of either are.
    let gives_mcp = |reach: &str| {
        names::spelled_shapes(pattern, reach, "_-")
            .iter()
            .any(|shape| !is_withheld(shape) && !is_withheld(reach))
    };
    if entry == EVERYTHING {
        // The rule may name a built-in tool that is newer than these lists.
        let newer = (named.starts_with(char::is_uppercase) && !names::is_glob(named)).then_some(named);
        return CORE.into_iter().chain(OTHERS).chain(newer).any(gives_built_in) || gives_mcp(EVERY_SERVER);
    }
    if given.starts_with("mcp__") {
        return gives_mcp(&names::as_wildcard(given));
    }
    gives_built_in(given) || (pattern.matches(entry) && !is_withheld(given))
}
