//! Whether the runner can give an agent a granted MCP tool, or why not.

use camino::Utf8PathBuf;
use serde_json::Value;

use super::Pi;
use super::runners::{Effect, GENTLE, McpNames, PROXY, Runner, from_selector};
use super::servers::exposure;
use super::setup::Setup;
use crate::finding::Finding;
use crate::harness::Files;
use crate::harness::offers::{plain, split_tool};
use crate::policy::Rules;
use crate::policy::pattern::wildcard;

/// Why no entry of a list would give an agent the tool.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Refusal {
    cause: String,
    remedy: String,
}

pub struct Grants<'a> {
    pub setup: &'a Setup,
    pub rules: &'a Rules,
    /// Those of the files that the policy governs. Another project's are left out, or the working directory
    /// would decide what is written.
    servers: Vec<Entry>,
}

struct Entry {
    name: String,
    config: Value,
}

impl Refusal {
    pub fn finding(&self, tool: &str, agents: &str) -> Finding {
        let message = format!("{tool} does not reach {agents}: {}", self.cause);
        Finding::unmet("runner-lacks-tool", message).help(&self.remedy)
    }

    /// What holds for every MCP tool under this runner.
    pub fn of_runner(setup: &Setup, runner: &Runner) -> Option<Self> {
        let package = runner.package;
        let cause = match runner.mcp {
            McpNames::Pi => {
                let remedy = setup.mcp_off.as_ref()?.help.clone().unwrap_or_default();
                return Some(Self { cause: "Pi's own MCP support is off".to_owned(), remedy });
            }
            // It looks for the selected tools before the child's servers have connected.
            McpNames::Selector => format!("{package} fails to start an agent that lists an MCP tool"),
            McpNames::None => format!("{package} drops MCP tools"),
        };
        let remedy = if setup.adapter {
            format!("an agent that lists `{PROXY}` reaches the server through pi-mcp-adapter")
        } else {
            format!("let gentle-pi's own runner run the agents, or install pi-mcp-adapter and list `{PROXY}`")
        };
        Some(Self { cause, remedy })
    }
}

impl<'a> Grants<'a> {
    pub fn new(pi: &Pi, setup: &'a Setup, rules: &'a Rules, files: &Files) -> Self {
        let mut servers = Vec::new();
        for path in server_files(pi) {
            let table = files.peek(&path, &["mcpServers"]).unwrap_or_default();
            for (name, config) in table.as_object().into_iter().flatten() {
                if config.get("command").is_some() || config.get("url").is_some() {
                    servers.push(Entry { name: name.clone(), config: config.clone() });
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
        let is_direct = |(server, name): (&Entry, String)| {
            exposure(&server.config, &name).0 == "direct" && server.config["enabled"] != false
        };
        serves(self.setup)
            && self.setup.in_projects.iter().all(serves)
            && self.split(tool).is_some_and(is_direct)
    }

    /// The server, and its own name for the tool, which Pi's spelling no longer shows.
    fn split(&self, tool: &str) -> Option<(&Entry, String)> {
        let mut respelled = self.rules.agents.iter().flat_map(|rule| &rule.tools.respelled);
        let written = respelled.find(|(name, _)| name == tool).map_or(tool, |(_, written)| written);
        let prefix = |server: &Entry| format!("mcp__{}__", plain(&server.name));
        let fitting =
            self.servers.iter().filter(|server| (plain(written) + "__").starts_with(&prefix(server)));
        // A server's name may hold `__` itself. Of two of one name, the first is the project's.
        let server = fitting.rev().max_by_key(|server| server.name.len())?;
        if split_tool(written)?.1.is_none() {
            return Some((server, "*".to_owned()));
        }
        Some((server, written.chars().skip(prefix(server).len()).collect()))
    }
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
