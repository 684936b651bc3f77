//! What Pi would offer its main session and each of its runner's agents.

use std::rc::Rc;

use indexmap::IndexSet;
use semver::Version;
use serde_json::Value;

use super::Pi;
use super::definitions::{self, Definition};
use super::doubts::Doubts;
use super::grants::{self, Grants, Proxy, Refusal};
use super::overlays::Overlays;
use super::runners::{McpNames, Runner};
use super::servers::{is_direct, not_direct};
use super::setup::Setup;
use super::spelling::{self, SERVERS};
use crate::document::{Format, text};
use crate::engine::Files;
use crate::harness::members;
use crate::harness::offers::{Client, ListedTool, Offer, Server};
use crate::rules::Rules;
use crate::rules::names::{self, plain, split_tool};
use crate::rules::pattern::wildcard;
use crate::system::finding::{Code, Finding, Level};

pub const CLIENT: Client = Client {
    tested: Version::new(1, 10, 0),
    name_tool: listed_name,
    speaks_stateless: true,
    retries: true,
    takes_odd_parameters: false,
};

pub fn list(pi: &Pi, rules: &Rules, files: &Files) -> Vec<Offer> {
    let setup = pi.session_setup(files);
    let grants = Grants::new(pi, &setup, rules, files);
    let judge = Judge {
        pi,
        files,
        servers: server_names(pi, rules, files),
        overlays: Overlays::find(pi, files),
        doubts: Doubts::find(pi, &setup, files),
        setup: &setup,
        runner: grants.reader(setup.reads_overlays()),
    };
    let mut offers = Vec::new();
    for tool in rules.session_tools() {
        let server = judge.reach(&tool).map(|(server, _)| server);
        offers.push(judge.offer(None, &tool, server));
    }
    for (name, namesakes) in &definitions::read(pi, files, |_| !rules.agents.is_empty()) {
        let Some((governed, used)) = definitions::choose(name, namesakes) else {
            continue;
        };
        let listed: Vec<_> = governed.tools.iter().map(String::as_str).collect();
        let held = judge.overlays.apply(files, name, governed.passed()).tools;
        let rules = grants.in_force(name, &listed, &held, governed.file.text());
        let proxy = Proxy::of(&held.iter().map(String::as_str).collect::<Vec<_>>(), &rules);
        for (granted, _) in rules.grants() {
            for tool in judge.mcp_tools(&setup.meaning()(granted)) {
                let server = judge.reach_from_child(&tool, proxy).and_then(|(server, spelled)| {
                    judge.lists(name, namesakes, used, &tool, &spelled).map(|()| server)
                });
                offers.push(judge.offer(Some(name), &tool, server));
            }
        }
    }
    offers
}

struct Judge<'a> {
    pi: &'a Pi,
    files: &'a Files,
    servers: IndexSet<String>,
    overlays: Overlays,
    doubts: Doubts,
    setup: &'a Setup,
    runner: &'a Runner,
}

impl Judge<'_> {
    fn offer(&self, agent: Option<&str>, tool: &str, server: Result<Server, Finding>) -> Offer {
        let mut offer = Offer::new(agent, tool, server);
        let configured = match &offer.server {
            Ok(server) => self.pi.configured(self.files, &server.name),
            Err(cause) => Err(cause.clone()),
        };
        match configured {
            Ok(declared) => {
                offer.doubt = self.doubts.about_server(&declared, &self.servers, agent.is_some());
                // Only the server's list shows the name by which `toolExposure` goes.
                offer.sieve = Some(Rc::new(move |ListedTool { name, .. }: &ListedTool| {
                    if is_direct(&declared.config, name) {
                        return Ok(());
                    }
                    Err(not_direct(&declared, name, &format!("{name} is not exposed directly")))
                }));
            }
            Err(cause) => offer.doubt = self.doubts.about_cause(&cause),
        }
        offer
    }

    /// None for a tool of Pi's own, and one for each server if a pattern spans servers.
    fn mcp_tools(&self, granted: &str) -> Vec<String> {
        match split_tool(granted) {
            None => Vec::new(),
            Some((pattern, tool)) if pattern.contains('*') => {
                let servers = self.servers.iter().map(|server| plain(server));
                let matching = servers.filter(|server| wildcard(pattern, server));
                matching.map(|server| format!("mcp__{server}__{}", tool.unwrap_or("*"))).collect()
            }
            Some(_) => vec![granted.to_owned()],
        }
    }

    fn reach_from_child(&self, granted: &str, proxy: Proxy) -> Result<(Server, String), Finding> {
        // That Pi's own MCP support is off is the server's finding.
        if self.runner.mcp != McpNames::Pi
            && let Some(refusal) = Refusal::of_runner(self.setup, self.runner)
        {
            return Err(refusal.finding(granted, "subagents", proxy));
        }
        self.reach(granted)
    }

    /// The server that puts the tool into the model's requests, and Pi's name for the tool.
    fn reach(&self, granted: &str) -> Result<(Server, String), Finding> {
        let (name, written) = grants::split(granted, self.servers.iter());
        let server =
            self.pi.configured(self.files, &name).map_err(|cause| self.or_unreadable(cause, &name))?;
        if let Some(off) = &self.setup.mcp_off {
            return Err(off.clone());
        }
        // `toolExposure` goes by the server's own names, which Pi's spelling no longer shows.
        let keys = || members(&server.config["toolExposure"]).map(|(key, _)| key);
        let own =
            keys().find(|key| **key == written).or_else(|| keys().find(|key| pi_name(&name, key) == granted));
        let tool = own.unwrap_or(&written);
        let is_offered = |tool: &str| is_direct(&server.config, tool);
        let covers_one = tool.contains('*') && keys().any(|key| wildcard(tool, key) && is_offered(key));
        if !is_offered(tool) && !covers_one {
            let finding = if tool == "*" {
                let finding = not_direct(&server, tool, &format!("no tool of {name} is exposed directly"));
                finding.help("set the server's `exposure` to \"direct\"")
            } else {
                not_direct(&server, tool, &format!("{tool} is not exposed directly"))
            };
            return Err(finding.level(Level::Unmet));
        }
        Ok((spelling::start(&server, &self.pi.home)?, pi_name(&name, tool)))
    }

    /// A server seems to be missing from a file that cannot be read.
    fn or_unreadable(&self, cause: Finding, server: &str) -> Finding {
        let read = self.files.read(&self.pi.mcp_file(), Format::Json);
        let fault = read.clone().and_then(|file| file.value(&[SERVERS, server])).err();
        let Some(fault) = fault.filter(|_| cause.code == Code::ServerMissing) else {
            return cause;
        };
        // Pi takes some files that we refuse, such as one that gives a key twice.
        let pi_takes_it = read.is_ok_and(|file| {
            let parsed = serde_json::from_str::<Value>(file.text().trim_start_matches(text::BOM));
            parsed.is_ok_and(|parsed| parsed[SERVERS].is_object())
        });
        if pi_takes_it || fault.code == Code::Io {
            return fault;
        }
        let message = format!("Pi cannot read the file, so it starts none of its servers: {}", fault.message);
        let help = fault.help.clone().unwrap_or_default();
        Finding::unmet(Code::ServersUnreadable, message).at(&self.pi.mcp_file()).line(fault.line).help(help)
    }

    /// Whether the runner would start the agent with the tool.
    fn lists(
        &self,
        agent: &str,
        namesakes: &[Definition],
        used: &Definition,
        granted: &str,
        spelled: &str,
    ) -> Result<(), Finding> {
        let covers = |entry: &String| grants::covers(entry, spelled, self.runner);
        let overlaid = self.overlays.apply(self.files, agent, used.passed());
        starts(agent, used, &overlaid.tools)?;
        if overlaid.tools.iter().any(covers) {
            return Ok(());
        }
        if let Some((entry, overlay)) = overlaid.removed.iter().rfind(|(entry, _)| covers(entry)) {
            let message = format!("an overlay takes {entry} away from {agent}");
            let finding = Finding::unmet(Code::OverlayRemoves, message).at(overlay);
            return Err(finding.help("take it out of `remove`"));
        }
        let hidden = namesakes.iter().rfind(|other| {
            other.file.path != used.file.path
                && other.is_governed
                && (!used.is_governed || other.passed().iter().any(covers))
        });
        let is_misspelled = spelled != granted && !granted.contains('*');
        Err(if used.misread.iter().any(covers) {
            super::tool_lists::misread(spelled, agent).at(&used.file.path).line(used.line)
        } else if is_misspelled && overlaid.tools.iter().any(|entry| entry == granted) {
            let message =
                format!("Pi calls this tool {spelled}, and ignores {granted} in the list of {agent}");
            let help =
                format!("grant {spelled} in the policy, in its `pi` table if other harnesses share the rule");
            used.cause(Code::ToolMisspelled, message, help)
        } else if let Some(hidden) = hidden.map(|hidden| &hidden.file.path) {
            let message =
                format!("this file takes the place of {hidden} as {agent}, and does not list {spelled}");
            let help = "add the tool to this file's `tools`, or remove the file";
            used.cause(Code::AgentShadowed, message, help)
        } else if let Some(unseen) = &used.unseen {
            unseen.clone()
        } else if used.tools.is_empty() {
            let message = format!("{agent} has no tool list, so it gets Pi's default tools and no others");
            used.cause(Code::NoToolList, message, "give the agent a `tools:` list, or use `tools.exactly`")
        } else {
            used.cause(Code::ToolUnlisted, format!("{agent} does not list {spelled}"), "add it to `tools`")
        })
    }
}

/// Whether the runner would start the agent with this list at all.
fn starts(agent: &str, used: &Definition, tools: &[String]) -> Result<(), Finding> {
    if used.file.text().starts_with(text::BOM) {
        let message = format!(
            "gentle-shell does not see a header after a byte order mark, so {agent} has no tool list"
        );
        let help = "save the file as UTF-8 without BOM";
        return Err(used.cause(Code::ByteOrderMark, message, help).line(Some(1)));
    }
    if used.loads_as.is_none() {
        let message =
            format!("gentle-shell does not load {agent}, because the file has nothing after its header");
        let help = "write the agent's instructions below the header";
        return Err(used.cause(Code::AgentNotLoaded, message, help).line(None));
    }
    // gentle-shell always adds a plain name of its own.
    if let Some(entry) = tools.iter().find(|entry| entry.starts_with(['+', '-'])) {
        let message = format!("Pi refuses to start {agent}, because its list mixes {entry} with plain names");
        return Err(used.cause(Code::AgentNotLoaded, message, "write every name without a sign before it"));
    }
    Ok(())
}

/// Those in the files come first, because theirs is the spelling that Pi knows.
pub fn server_names(pi: &Pi, rules: &Rules, files: &Files) -> IndexSet<String> {
    let project = pi.trusts_project(files).then(|| pi.project.join(".pi/mcp.json"));
    let mut names = IndexSet::new();
    for table in project.into_iter().chain([pi.mcp_file()]).filter_map(|path| files.peek(&path, &[SERVERS])) {
        names.extend(members(&table).map(|(name, _)| name.clone()));
    }
    names.extend(rules.mcp.iter().map(|rule| rule.server().to_owned()));
    names
}

pub fn pi_name(server: &str, tool: &str) -> String {
    let name = plain(&format!("mcp__{server}__{tool}"));
    if !names::is_too_long(&name) || name.contains('*') {
        return name;
    }
    names::hashed(&name, server, tool, 8)
}

/// Tools whose names differ only in what Pi replaces all get a hash.
fn listed_name(server: &str, tool: &str, all: &[ListedTool]) -> String {
    if all.iter().any(|other| other.name != tool && plain(&other.name) == plain(tool)) {
        return names::hashed(&plain(&format!("mcp__{server}__{tool}")), server, tool, 8);
    }
    pi_name(server, tool)
}
