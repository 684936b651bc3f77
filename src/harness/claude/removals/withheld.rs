//! The doctor's rows for what the rules remove or hide, judged from Claude Code's files as they are.

use super::{Kept, are_calls_denied, gives, is_users, kept};
use crate::engine::Files;
use crate::harness::claude::agent_file::{self, Agent, OWN_SERVERS, Source, TOOLS};
use crate::harness::claude::plugins::{self, PluginAgent};
use crate::harness::claude::session::Session;
use crate::harness::claude::{Claude, NAME, offers, tool_names};
use crate::harness::offers::Answer;
use crate::harness::withheld::{Removal, Withheld};
use crate::rules::Rules;
use crate::rules::names;
use crate::rules::pattern::any_matches;
use crate::rules::tools::ToolRules;
use crate::system::finding::{Code, Finding};

pub fn list(claude: &Claude, rules: &Rules, files: &Files) -> Vec<Withheld> {
    let session = Session::new(&claude.around, files);
    let everyone = offers::everyone(claude, files);
    let mut rows = hidden(&session, rules);
    for own in agent_file::loaded(&claude.paths.agents, files) {
        let used = everyone.iter().find(|agent| agent.name == own.name).unwrap_or(&own);
        if offers::is_admitted(&session, used).is_err() {
            continue;
        }
        rows.extend(hidden_from(used, rules));
        let help = "take it out of the agent's file, or name it in `disallowedTools`";
        rows.extend(removed(&session, &own.name, used, &own.rules(rules), help));
    }
    if is_users(claude) {
        rows.extend(plugins::agents(&session).iter().flat_map(|agent| of_plugin(&session, agent, rules)));
    }
    rows
}

fn hidden(session: &Session, rules: &Rules) -> Vec<Withheld> {
    let mut rows = Vec::new();
    for rule in &rules.mcp {
        for tools in rule.hidden() {
            let tool = tool_names::spelled(&rule.full_name(tools));
            let mut cause = None;
            if session.permits(&tool).is_ok()
                && let Ok(server) = session.server(rule.server())
            {
                let message = format!("{} hides {tool}, but no deny rule for it is in force", rule.id);
                let finding = Finding::unmet(Code::StillOffered, message).at(&server.declared.file);
                cause =
                    Some(finding.help("add it to `permissions.deny`, in settings that Claude Code heeds"));
            }
            rows.push(Withheld::hidden(rule, tools, None, cause));
        }
    }
    rows
}

/// An agent has a row for a hidden tool only if it gets past the deny rule, with a server of its own.
fn hidden_from(agent: &Agent, rules: &Rules) -> Vec<Withheld> {
    let mut rows = Vec::new();
    for rule in rules.mcp.iter().filter(|rule| agent.own_server(rule.server()).is_some()) {
        for tools in rule.hidden() {
            let tool = tool_names::spelled(&rule.full_name(tools));
            let cause = agent.allows(&tool).is_ok().then(|| {
                let message = format!("{} still gets {tool} through its `{OWN_SERVERS}`", agent.name);
                let finding = Finding::unmet(Code::StillOffered, message).at(&agent.file.path);
                finding.help("name the tool in an `agents` rule's `tools.remove` too")
            });
            rows.push(Withheld::hidden(rule, tools, Some(&agent.name), cause));
        }
    }
    rows
}

/// A rule selects a plugin's agent by its own name or by its full one, and `except` spares it by either.
fn of_plugin(session: &Session, plugin: &PluginAgent, rules: &Rules) -> Vec<Withheld> {
    let PluginAgent { full_name, agent } = plugin;
    let names = [full_name, &agent.name];
    let listed = agent.effective(TOOLS).unwrap_or_default();
    let help =
        format!("deny Agent({full_name}), disable the plugin, or add the agent to the rule's `except`");
    let mut rows = Vec::new();
    for name in names {
        let unspared =
            rules.agents.iter().filter(|rule| !names.iter().any(|name| any_matches(&rule.except, name)));
        let rules = ToolRules::select_with(unspared, name, &listed, |entry| entry.into());
        rows.extend(removed(session, full_name, agent, &rules, &help));
    }
    rows
}

fn removed(session: &Session, name: &str, agent: &Agent, rules: &ToolRules, help: &str) -> Vec<Withheld> {
    let is_barred = session.bars(name).is_some();
    let mut rows = Vec::new();
    for removal in Removal::all(rules, NAME.spec().writing_tools) {
        let mut answer = Answer::Met;
        if !is_barred && let Some(source) = source(session, agent, rules, &removal) {
            let kept = Kept { what: removal.what().to_owned(), rule: removal.rule, source };
            answer =
                Answer::Unmet(removal.still_offered(kept.describe(name)).at(&agent.file.path).help(help));
        }
        rows.push(removal.row(name, answer));
    }
    rows
}

/// The first way in which the agent comes by a tool that the removal means.
fn source(session: &Session, agent: &Agent, rules: &ToolRules, removal: &Removal) -> Option<Source> {
    if removal.is_the_rest {
        let found = kept(session, agent, rules).into_iter().find(|kept| kept.what == removal.what());
        return found.map(|kept| kept.source);
    }
    if are_calls_denied(session, &removal.pattern) || lacks_the_server(session, agent, removal) {
        return None;
    }
    agent.sources().into_iter().find(|source| {
        let heeds_denials = source.key != Some(OWN_SERVERS);
        let is_withheld =
            |tools: &str| agent.allows(tools).is_err() || (heeds_denials && session.permits(tools).is_err());
        !removal.spares(&source.entry) && gives(&removal.pattern, &source.entry, is_withheld)
    })
}

/// Whether the removal means only MCP tools, and none of a server that the agent could have.
fn lacks_the_server(session: &Session, agent: &Agent, removal: &Removal) -> bool {
    let means = |tools: &str| !names::spelled_shapes(&removal.pattern, tools, "_-").is_empty();
    let runs = |name: &String| {
        means(&tool_names::spelled(&format!("mcp__{name}__*"))) && session.server(name).is_ok()
    };
    removal.pattern.as_str().starts_with("mcp__")
        && !session.server_names().iter().any(runs)
        && !agent.implied().iter().any(|source| means(&source.entry))
}
