//! How a granted MCP tool is written for the runner, or why it cannot be.

use camino::Utf8PathBuf;
use serde_json::Value;

use super::Pi;
use super::runners::{Effect, GENTLE, McpNames, PROXY, Runner, from_selector};
use super::servers::exposure;
use super::setup::Setup;
use crate::document::{Format, Slot};
use crate::finding::Finding;
use crate::harness::offers::{plain, split_tool};
use crate::harness::{Files, Survey};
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
    /// Whether it is there only because the policy declares it, so that its program may be missing.
    is_untried: bool,
}

impl Refusal {
    fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: remedy.into() }
    }

    pub fn finding(&self, tool: &str, agents: &str) -> Finding {
        let message = format!("{tool} does not reach {agents}: {}", self.cause);
        Finding::unmet("runner-lacks-tool", message).help(&self.remedy)
    }

    /// What holds for every MCP tool under this runner.
    pub fn of_runner(setup: &Setup, runner: &Runner) -> Option<Self> {
        let package = runner.package;
        let use_proxy = format!("an agent that lists `{PROXY}` reaches the server through pi-mcp-adapter");
        match runner.mcp {
            McpNames::None if setup.adapter => {
                Some(Self::new(format!("{package} drops MCP tools"), use_proxy))
            }
            McpNames::None => Some(Self::new(
                format!("{package} drops MCP tools"),
                "let gentle-pi's own runner or pi-subagents run the agents",
            )),
            McpNames::Selector if setup.adapter => Some(Self::new(
                format!("beside pi-mcp-adapter, {package} fails to start such an agent in the foreground"),
                use_proxy,
            )),
            McpNames::Selector if setup.lacks_selectors => Some(Self::new(
                format!("this release of {package} does not know Pi's own MCP support"),
                format!("update {package}"),
            )),
            McpNames::Pi | McpNames::Selector => {
                let off = setup.mcp_off.as_ref()?;
                Some(Self::new("Pi's own MCP support is off", off.help.clone().unwrap_or_default()))
            }
        }
    }
}

impl<'a> Grants<'a> {
    pub fn new(pi: &Pi, setup: &'a Setup, rules: &'a Rules, files: &Files) -> Self {
        let mut servers = Vec::new();
        for path in server_files(pi) {
            let table = files.peek(&path, &["mcpServers"]).unwrap_or_default();
            for (name, config) in table.as_object().into_iter().flatten() {
                if config.get("command").is_some() || config.get("url").is_some() {
                    servers.push(Entry { name: name.clone(), config: config.clone(), is_untried: false });
                }
            }
        }
        Self { setup, rules, servers }
    }

    pub fn mark_untried(&mut self, pi: &Pi, survey: &Survey) {
        let Ok(file) = survey.files.read(&pi.mcp_file(), Format::Json) else {
            return;
        };
        for server in &mut self.servers {
            let slot = Slot::key(&["mcpServers", &server.name]);
            let is_declared =
                self.rules.mcp.iter().any(|rule| rule.declares() && rule.server() == server.name);
            let is_new = matches!(file.document.get(&slot), Ok(None));
            server.is_untried = is_declared && (is_new || survey.is_ours(&file, &slot));
        }
    }

    /// The runner that reads a grant: only gentle-pi's own reads an overlay.
    pub fn reader(&self, overlaid: bool) -> &'static Runner {
        if overlaid { &GENTLE } else { self.setup.runner() }
    }

    /// The entry that gives the tool. A name that is not in Pi's spelling of an MCP tool is written as it is.
    pub fn spell(&self, tool: &str, runner: &Runner, is_optional: bool) -> Result<String, Refusal> {
        if McpNames::of(tool) != Some(McpNames::Pi) {
            return Ok(tool.to_owned());
        }
        if let Some(refusal) = Refusal::of_runner(self.setup, runner) {
            return Err(refusal);
        }
        if runner.mcp == McpNames::Pi {
            return Ok(tool.to_owned());
        }
        let package = runner.package;
        let fails = format!("{package} fails to start an agent whose server does not offer the tool");
        let Some((server, name)) = self.split(tool) else {
            return Err(Refusal::new(
                format!("{fails}, and mcp.json has no such server"),
                "declare the server",
            ));
        };
        if name.contains('*') && name != "*" {
            let cause = format!("{package} selects one tool or a whole server, and takes no pattern");
            return Err(Refusal::new(cause, "name each tool"));
        }
        if !server.offers(&name, runner) {
            let cause = format!("{fails}, and mcp.json disables or hides it");
            return Err(Refusal::new(cause, "enable the server, and do not hide the tool"));
        }
        if server.is_untried && is_optional {
            let cause = format!("{fails}, and nothing shows that the {} server runs here", server.name);
            let remedy =
                "once `reconcile doctor --probe` has started it, set `optional = false` in this rule";
            return Err(Refusal::new(cause, remedy));
        }
        Ok(if name == "*" { format!("mcp:{}", server.name) } else { format!("mcp:{}/{name}", server.name) })
    }

    /// Whether an agent whose list has the tool, as `reader` spells it, gets it wherever the agent runs.
    pub fn works(&self, tool: &str, reader: &Runner) -> bool {
        if McpNames::of(tool).is_none() {
            return self.setup.effect(tool) == Effect::Works;
        }
        let tool = &from_selector(tool);
        let serves = |setup: &Setup| {
            Refusal::of_runner(setup, reader).is_none()
                && (!setup.is_known() || setup.runners().iter().all(|runner| runner.mcp == reader.mcp))
        };
        serves(self.setup)
            && self.setup.in_projects.iter().all(serves)
            && self.split(tool).is_some_and(|(server, name)| server.offers(&name, reader))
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

impl Entry {
    fn offers(&self, tool: &str, runner: &Runner) -> bool {
        let (exposure, _) = exposure(&self.config, tool);
        // A selector makes a tool direct for the child.
        let is_exposed = exposure == "direct" || (runner.mcp == McpNames::Selector && exposure != "hidden");
        is_exposed && self.config["enabled"] != false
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
