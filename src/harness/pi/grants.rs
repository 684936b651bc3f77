//! Whether the runner can give an agent a granted MCP tool, or why not.

use camino::Utf8PathBuf;
use indexmap::IndexMap;
use serde_json::Value;

use super::Pi;
use super::runners::{Effect, GENTLE, McpNames, PROXY, Runner, from_selector};
use super::servers::is_direct;
use super::setup::Setup;
use super::spelling::SERVERS;
use crate::engine::Files;
use crate::harness::members;
use crate::rules::Rules;
use crate::rules::names::{plain, split_tool};
use crate::rules::pattern::wildcard;
use crate::rules::tools::ToolRules;
use crate::system::finding::{Code, Finding};

/// Why no entry of a list would give an agent the tool.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Refusal {
    cause: String,
    /// What would give the tool by its own name.
    remedy: String,
    /// Whether pi-mcp-adapter is loaded. None if installing it would be a needless detour.
    adapter: Option<bool>,
}

/// How an agent stands to pi-mcp-adapter's tool.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Proxy {
    Listed,
    Unlisted,
    /// A rule would take it out again.
    Forbidden,
}

impl Proxy {
    pub fn of(listed: &[&str], rules: &ToolRules) -> Self {
        if rules.forbids(PROXY) {
            return Self::Forbidden;
        }
        if listed.iter().any(|entry| wildcard(entry, PROXY)) { Self::Listed } else { Self::Unlisted }
    }
}

pub struct Grants<'a> {
    pub setup: &'a Setup,
    pub rules: &'a Rules,
    /// Those of the files that the policy governs. Another project's are left out, or the working directory
    /// would decide what is written.
    servers: IndexMap<String, Value>,
}

impl Refusal {
    pub fn finding(&self, tool: &str, agents: &str, proxy: Proxy) -> Finding {
        let Self { cause, remedy, adapter } = self;
        let help = match (adapter, proxy) {
            (None, _) | (_, Proxy::Forbidden) => remedy.clone(),
            (Some(true), Proxy::Listed) => {
                format!(
                    "the agent lists `{PROXY}`, so it reaches the server already; for the tool by name, {remedy}"
                )
            }
            (Some(true), Proxy::Unlisted) => {
                format!("{remedy}; or add `{PROXY}` to the agent's `tools`, which pi-mcp-adapter serves")
            }
            (Some(false), _) => {
                format!(
                    "{remedy}; or install pi-mcp-adapter, and after that add `{PROXY}` to the agent's `tools`"
                )
            }
        };
        Finding::unmet(Code::RunnerLacksTool, format!("{tool} does not reach {agents}: {cause}")).help(help)
    }

    /// What holds for every MCP tool under this runner.
    pub fn of_runner(setup: &Setup, runner: &Runner) -> Option<Self> {
        let package = runner.package;
        let cause = match runner.mcp {
            McpNames::Pi => {
                let remedy = setup.mcp_off.as_ref()?.help.clone().unwrap_or_default();
                let cause = "Pi's own MCP support is off".to_owned();
                return Some(Self { cause, remedy, adapter: setup.adapter.then_some(true) });
            }
            // It looks for the selected tools before the child's servers have connected.
            McpNames::Selector => format!("{package} fails to start an agent that lists an MCP tool"),
            McpNames::None => format!("{package} drops MCP tools"),
        };
        let remedy = "let gentle-pi's own runner run the agents".to_owned();
        Some(Self { cause, remedy, adapter: Some(setup.adapter) })
    }
}

impl<'a> Grants<'a> {
    pub fn new(pi: &Pi, setup: &'a Setup, rules: &'a Rules, files: &Files) -> Self {
        let mut servers = IndexMap::new();
        for path in server_files(pi) {
            let table = files.peek(&path, &[SERVERS]).unwrap_or_default();
            for (name, config) in members(&table) {
                if config.get("command").is_some() || config.get("url").is_some() {
                    // Of two of one name, the first is the project's.
                    servers.entry(name.clone()).or_insert_with(|| config.clone());
                }
            }
        }
        Self { setup, rules, servers }
    }

    /// The runner that reads a grant: only gentle-pi's own reads an overlay.
    pub fn reader(&self, overlaid: bool) -> &'static Runner {
        if overlaid { &GENTLE } else { self.setup.runner() }
    }

    /// Only Pi's spelling of an MCP tool is refused. Any other name is written as the rule has it.
    pub fn refusal(&self, tool: &str, runner: &Runner) -> Option<Refusal> {
        if McpNames::of(tool) != Some(McpNames::Pi) {
            return None;
        }
        Refusal::of_runner(self.setup, runner)
    }

    /// Whether an agent whose list has the tool gets it wherever the agent runs.
    pub fn works(&self, tool: &str, reader: &Runner) -> bool {
        if McpNames::of(tool).is_none() {
            return self.setup.effect(tool) == Effect::Works;
        }
        let serves = |setup: &Setup| {
            [reader].iter().chain(setup.runners()).all(|runner| Refusal::of_runner(setup, runner).is_none())
        };
        serves(self.setup) && self.setup.in_projects.iter().all(serves) && self.is_direct(tool)
    }

    fn is_direct(&self, tool: &str) -> bool {
        // Exposure goes by the server's own name for the tool, which Pi's spelling no longer shows.
        let mut respelled = self.rules.agents.iter().flat_map(|rule| &rule.tools.respelled);
        let written = respelled.find(|(name, _)| name == tool).map_or(tool, |(_, written)| written);
        let (server, name) = split(written, self.servers.keys());
        self.servers.get(&server).is_some_and(|config| is_direct(config, &name) && config["enabled"] != false)
    }
}

/// The server and the tool, or `*`. A server's name may hold `__` itself, so the known ones are tried first.
pub fn split<'a>(tool: &str, known: impl DoubleEndedIterator<Item = &'a String>) -> (String, String) {
    let is_prefix = |server: &&String| (plain(tool) + "__").starts_with(&format!("mcp__{}__", plain(server)));
    let Some(server) = known.rev().filter(is_prefix).max_by_key(|server| server.len()) else {
        let (server, name) = split_tool(tool).unwrap_or_default();
        return (server.to_owned(), name.unwrap_or("*").to_owned());
    };
    let name: String = tool.chars().skip("mcp____".len() + server.chars().count()).collect();
    (server.clone(), if name.is_empty() { "*".to_owned() } else { name })
}

/// Whether an entry of a list asks this runner for the tool.
pub fn covers(entry: &str, tool: &str, runner: &Runner) -> bool {
    if McpNames::of(tool).is_none() || runner.mcp != McpNames::Selector {
        return wildcard(entry, tool);
    }
    McpNames::of(entry) == Some(McpNames::Selector) && wildcard(&from_selector(entry), &from_selector(tool))
}

/// A project's policy writes for the user's servers too.
pub fn server_files(pi: &Pi) -> Vec<Utf8PathBuf> {
    let mut paths = vec![pi.mcp_file()];
    paths.extend(pi.running().map(Pi::mcp_file));
    paths.dedup();
    paths
}
