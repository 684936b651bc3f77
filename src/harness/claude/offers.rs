//! Whether each granted MCP tool would be in the requests of the main session and of each subagent.

use std::collections::HashMap;
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use semver::Version;

use super::agent_file::{self, Agent, TOOLS};
use super::doubts::Doubts;
use super::plugins::{self, PluginAgent};
use super::servers::{Candidate, Origin};
use super::session::{PLUGINS_ONLY, Session};
use super::{Claude, tool_names};
use crate::engine::Files;
use crate::harness::Standing;
use crate::harness::offers::{Client, ListedTool, Offer, Server};
use crate::rules::Rules;
use crate::rules::mcp::Exposure;
use crate::rules::names::split_tool;
use crate::rules::tools::ToolRules;
use crate::system::finding::{Code, Finding};

pub const CLIENT: Client = Client {
    tested: Version::new(2, 1, 358),
    name_tool: |server, tool, _| tool_names::spelled(&format!("mcp__{server}__{tool}")),
    speaks_stateless: true,
    retries: true,
    takes_odd_parameters: false,
};

/// The server from which an agent has a tool.
struct Reach {
    server: Candidate,
    /// The tool's name without the server's. None for all of them.
    tool: Option<String>,
    /// Whether the agent has `ToolSearch`, behind which the tool may wait.
    searches: bool,
}

impl Reach {
    fn loads(&self) -> Result<(), Finding> {
        if self.searches { self.server.loads(self.tool.as_deref()) } else { Ok(()) }
    }
}

type Judge<'a> = dyn Fn(&Session) -> Result<Reach, Finding> + 'a;

pub fn offers(claude: &Claude, rules: &Rules, files: &Files) -> Vec<Offer> {
    let session = Session::new(&claude.around, files);
    let everyone = everyone(claude, files);
    // Collected from the back, so that the first of a name wins.
    let winners: HashMap<_, _> = everyone.iter().rev().map(|agent| (agent.name.as_str(), agent)).collect();
    // The setting `agent` gives the main session that agent's tools.
    let persona =
        session.values(&["agent"]).first().and_then(|(.., name)| winners.get(name.as_str()?).copied());
    let doubts = Doubts::find(&session, persona.is_some());
    let mut offers = Vec::new();
    for tool in rules.session_tools() {
        offers.push(offer(&doubts, None, &tool, &|session| reaches(session, persona, &tool)));
    }
    let own: Vec<_> = agent_file::read(&claude.paths.agents, files).into_iter().flatten().collect();
    let mut granted = IndexMap::new();
    for agent in &own {
        for tool in mcp_grants(&agent.rules(rules)) {
            granted.entry((agent.name.as_str(), tool)).or_insert(agent);
        }
    }
    for ((name, tool), agent) in granted {
        let winner = winners.get(name).copied();
        if !(is_meant_to_wait(rules, tool) && winner.is_some_and(searches_tools)) {
            offers.push(offer(&doubts, Some(name), tool, &|session| delegated(session, agent, winner, tool)));
        }
    }
    for plugin in plugins::agents(&session) {
        offers.extend(of_plugin(&doubts, &plugin, rules));
    }
    offers
}

fn mcp_grants<'a>(rules: &ToolRules<'a>) -> IndexSet<&'a str> {
    rules.grants().map(|(tool, _)| tool).filter(|tool| split_tool(tool).is_some()).collect()
}

/// No rule can give a plugin's agent a tool, so only one that asks for it as `plugin:name` makes a row.
fn of_plugin(doubts: &Doubts, PluginAgent { full_name, agent }: &PluginAgent, rules: &Rules) -> Vec<Offer> {
    let naming = rules
        .agents
        .iter()
        .filter(|rule| rule.matches.iter().flatten().any(|name| name.as_str().contains(':')));
    let listed = agent.effective(TOOLS).unwrap_or_default();
    let rules = ToolRules::select_with(naming, full_name, &listed, |entry| entry.into());
    let mut offers = Vec::new();
    for tool in mcp_grants(&rules) {
        let judge = |session: &Session| {
            is_not_barred(session, full_name)?;
            reaches(session, Some(agent), tool).map_err(|cause| match cause.code {
                Code::ToolUnlisted => {
                    cause.help("copy the agent into your own `agents`, where rules reach it")
                }
                _ => cause,
            })
        };
        offers.push(offer(doubts, Some(full_name), tool, &judge));
    }
    offers
}

fn offer(doubts: &Doubts, agent: Option<&str>, tool: &str, judge: &Judge) -> Offer {
    let session = doubts.session;
    let or_void = |cause: Finding| {
        let void =
            session.if_mended().find(|(_, mended)| judge(mended).and_then(|reach| reach.loads()).is_ok());
        void.map_or(cause, |(finding, _)| finding.clone())
    };
    let reach = match judge(session) {
        Ok(reach) => reach,
        Err(cause) => {
            let doubt = doubts.about_cause(&cause, tool);
            return Offer { doubt, ..Offer::new(agent, tool, Err(or_void(cause))) };
        }
    };
    let mut offer = Offer::new(agent, tool, Ok(session.start(reach.server.clone())));
    offer.doubt = doubts.about_server(&reach.server, agent.is_some());
    offer.presumed = reach.loads().err().map(or_void);
    if reach.searches {
        let presumed = offer.presumed.clone();
        offer.sieve = Some(Rc::new(move |listed: &ListedTool| {
            let loads = reach.server.loads_if(reach.tool.as_deref(), listed.asks_to_be_loaded);
            loads.map_err(|cause| presumed.clone().unwrap_or(cause))
        }));
    }
    offer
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
    reaches(&session, agent.as_ref(), tool).ok()?.loads().ok()?;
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
fn delegated(session: &Session, agent: &Agent, winner: Option<&Agent>, tool: &str) -> Result<Reach, Finding> {
    let name = &agent.name;
    let Some(winner) = winner else {
        return agent.loads().and_then(|()| reaches(session, Some(agent), tool));
    };
    is_not_barred(session, name)?;
    is_admitted(session, winner)?;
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

fn is_not_barred(session: &Session, name: &str) -> Result<(), Finding> {
    let Some((rule, path)) = session.bars(name) else {
        return Ok(());
    };
    let finding =
        Finding::warning(Code::AgentDenied, format!("the deny rule {rule} keeps {name} from starting"));
    Err(finding.at(&path).help(format!("take {rule} out of `permissions.deny`")))
}

/// Whether the administrator lets an agent load that is not a plugin's.
pub fn is_admitted(session: &Session, agent: &Agent) -> Result<(), Finding> {
    let is_managed =
        session.around.managed.as_ref().is_some_and(|folder| agent.file.path.starts_with(folder));
    let Some(path) = session.plugins_only(Some("agents")).filter(|_| !is_managed) else {
        return Ok(());
    };
    let message = format!("`{PLUGINS_ONLY}` lets only plugins bring agents, so {} is not loaded", agent.name);
    Err(Finding::warning(Code::AgentDenied, message).at(path).help("ask your administrator"))
}

fn reaches(session: &Session, agent: Option<&Agent>, tool: &str) -> Result<Reach, Finding> {
    let (name, single) = session.split(tool_names::base(tool));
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
    let searches = session.searches_tools() && agent.is_none_or(searches_tools);
    Ok(Reach { server, tool: single.map(str::to_owned), searches })
}

fn unlisted(agent: &Agent, tool: &str) -> Finding {
    let message = format!("no entry of `{TOOLS}` gives {tool} to {}", agent.name);
    Finding::warning(Code::ToolUnlisted, message).at(&agent.file.path).help("run `reconcile --apply`")
}
