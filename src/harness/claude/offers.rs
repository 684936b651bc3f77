//! Whether each granted MCP tool would be in the requests of the main session and of each subagent.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};

use super::agent_file::{self, Agent, TOOLS};
use super::servers::{Candidate, Origin};
use super::session::Session;
use super::{Claude, tool_names};
use crate::engine::Files;
use crate::harness::Standing;
use crate::harness::offers::{Offer, Server};
use crate::rules::Rules;
use crate::rules::mcp::Exposure;
use crate::rules::names::split_tool;
use crate::system::finding::{Code, Finding};

pub fn offers(claude: &Claude, rules: &Rules, files: &Files) -> Vec<Offer> {
    let session = Session::new(&claude.around, files);
    let everyone = everyone(claude, files);
    // Collected from the back, so that the first of a name wins.
    let winners: HashMap<_, _> = everyone.iter().rev().map(|agent| (agent.name.as_str(), agent)).collect();
    let mut offers = Vec::new();
    let mut offer =
        |agent: Option<&str>, tool: &str, judge: &dyn Fn(&Session) -> Result<Candidate, Finding>| {
            let server = judge(&session).map(|server| session.start(server)).map_err(|cause| {
                let void = session.if_mended().find(|(_, mended)| judge(mended).is_ok());
                void.map_or(cause, |(finding, _)| finding.clone())
            });
            offers.push(Offer::new(agent, tool, server));
        };
    // The setting `agent` gives the main session that agent's tools.
    let persona =
        session.values(&["agent"]).first().and_then(|(.., name)| winners.get(name.as_str()?).copied());
    for tool in rules.session_tools() {
        offer(None, &tool, &|session| reaches(session, persona, &tool));
    }
    let own: Vec<_> = agent_file::read(&claude.paths.agents, files).into_iter().flatten().collect();
    let mut granted = IndexMap::new();
    for agent in &own {
        let tools: IndexSet<_> = agent.rules(rules).grants().map(|(tool, _)| tool).collect();
        for tool in tools.into_iter().filter(|tool| split_tool(tool).is_some()) {
            granted.entry((agent.name.as_str(), tool)).or_insert(agent);
        }
    }
    for ((name, tool), agent) in granted {
        let winner = winners.get(name).copied();
        if !(is_meant_to_wait(rules, tool) && winner.is_some_and(searches_tools)) {
            offer(Some(name), tool, &|session| delegated(session, agent, winner, tool));
        }
    }
    offers
}

/// The agents that a session loads. The first of a name wins.
pub fn everyone(claude: &Claude, files: &Files) -> Vec<Agent> {
    claude.around.agent_folders().iter().flat_map(|folder| agent_file::loaded(folder, files)).collect()
}

/// The rules' servers that a session would start.
pub fn servers(claude: &Claude, rules: &Rules, files: &Files) -> Vec<Server> {
    let session = Session::new(&claude.around, files);
    let servers = rules.mcp.iter().filter_map(|rule| session.server(rule.server()).ok());
    servers.map(|server| session.start(server)).collect()
}

/// The built-in agents that search inherit MCP tools. Explore and Plan are told never to write.
pub fn standing(claude: &Claude, files: &Files, name: Option<&str>, tool: &str) -> Option<Standing> {
    let session = Session::new(&claude.around, files);
    let agent = name.and_then(|name| everyone(claude, files).into_iter().find(|agent| agent.name == name));
    reaches(&session, agent.as_ref(), tool).ok()?;
    let read_only = match (&agent, name) {
        (Some(agent), _) => !may_write(agent),
        (None, Some("Explore" | "Plan")) => true,
        (None, None | Some("general-purpose")) => false,
        (None, Some(_)) => return None,
    };
    Some(Standing { read_only })
}

fn may_write(agent: &Agent) -> bool {
    const COMMON: [&str; 3] = ["Bash", "Edit", "Write"];
    /// Nobody thinks of forbidding these, so they count only for an agent with a list.
    const RARE: [&str; 2] = ["PowerShell", "NotebookEdit"];
    let list = agent.effective(TOOLS);
    let is_named = |tool: &str| list.iter().flatten().any(|entry| tool_names::base(entry) == tool);
    let mut writing = COMMON.into_iter().chain(RARE.into_iter().filter(|_| list.is_some()));
    let is_implied = |tool: &str| agent.implied().iter().any(|implied| implied.entry == tool);
    writing
        .any(|tool| (agent.lists(tool) || is_named(tool) || is_implied(tool)) && agent.allows(tool).is_ok())
}

/// A tool that the policy itself defers is not missed from the first request.
fn is_meant_to_wait(rules: &Rules, tool: &str) -> bool {
    let Some((server, tool)) = split_tool(tool) else {
        return false;
    };
    rules.for_server(server).any(|rule| {
        tool.and_then(|tool| rule.expose.get(tool).copied()).or(rule.exposure) == Some(Exposure::Deferred)
    })
}

fn searches_tools(agent: &Agent) -> bool {
    agent.lists("ToolSearch") && agent.allows("ToolSearch").is_ok()
}

/// `winner` is the file that Claude Code uses for the agent's name.
fn delegated(
    session: &Session,
    agent: &Agent,
    winner: Option<&Agent>,
    tool: &str,
) -> Result<Candidate, Finding> {
    let name = &agent.name;
    let Some(winner) = winner else {
        return agent.loads().and_then(|()| reaches(session, Some(agent), tool));
    };
    if let Some((rule, path)) = session.bars(name) {
        let finding =
            Finding::warning(Code::AgentDenied, format!("the deny rule {rule} keeps {name} from starting"));
        return Err(finding.at(&path).help(format!("take {rule} out of `permissions.deny`")));
    }
    reaches(session, Some(winner), tool).map_err(|cause| {
        if winner.file.real == agent.file.real || cause.path.as_ref() != Some(&winner.file.path) {
            return cause;
        }
        let message = format!("this file takes the place of {}, and {}", agent.file.path, cause.message);
        Finding::warning(Code::AgentShadowed, message)
            .at(&winner.file.path)
            .help("give the tool to this agent too, or change its `name`")
    })
}

fn reaches(session: &Session, agent: Option<&Agent>, tool: &str) -> Result<Candidate, Finding> {
    let (name, single) = split_tool(tool_names::base(tool)).unwrap_or((tool, None));
    let own = agent.and_then(|agent| Some((agent, agent.own_server(name)?)));
    if let Some(agent) = agent {
        agent.allows(tool)?;
        if own.is_none() && !(agent.lists(tool) && tool_names::is_well_formed(tool)) {
            return Err(unlisted(agent, tool));
        }
    }
    let server = match own {
        None => session.server(name)?,
        Some((_, entry)) if entry.is_string() => session.declared(name)?,
        Some((agent, config)) => {
            let server = Candidate::new(name, &agent.file.path, config.clone(), Origin::Agent);
            server.validate().and_then(|()| session.admits(&server))?;
            server
        }
    };
    session.permits(tool)?;
    if session.searches_tools() && agent.is_none_or(searches_tools) {
        server.loads(single)?;
    }
    Ok(server)
}

fn unlisted(agent: &Agent, tool: &str) -> Finding {
    let message = format!("no entry of `{TOOLS}` gives {tool} to {}", agent.name);
    Finding::warning(Code::ToolUnlisted, message).at(&agent.file.path).help("run `reconcile --apply`")
}
