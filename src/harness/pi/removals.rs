//! Whether Pi would still offer a tool that a rule removes or hides, once the plan is applied. A list
//! cannot say "all but this one", so what a wider entry gives is reported and not edited.

pub mod withheld;

use std::cell::OnceCell;

use serde_json::{Value, json};

use super::definitions::{self, Definition};
use super::grants::Grants;
use super::holdings::{Holdings, Source};
use super::offers::{pi_name, server_names};
use super::overlays::Overlays;
use super::runners::{self, McpNames, PROXY, Runner};
use super::servers;
use super::setup::Setup;
use super::{Pi, beyond};
use crate::engine::Files;
use crate::harness::declaration::Declaration;
use crate::harness::{members, strings};
use crate::rules::mcp::McpRule;
use crate::rules::names::{self, plain};
use crate::rules::pattern::{Pattern, wildcard};
use crate::rules::tools::ToolRules;
use crate::rules::{Rule, Rules};
use crate::system::finding::{Code, Finding, Level, RuleId};

const BUILT_IN: [&str; 10] =
    ["read", "bash", "powershell", "edit", "write", "grep", "find", "ls", "codemode", "tool_search"];
const EVERY_SERVER: &str = "mcp__*";
const LIST_THEM: &str =
    "list the agent's tools one by one, as `tools.exactly` does, or hide an MCP tool with `expose`";
const HIDE_IT: &str = "set that to \"hidden\", or put the rule's pattern before it; existing = \"keep\" leaves others' values alone";

pub fn review(pi: &Pi, rules: &Rules, files: &Files) -> Vec<Finding> {
    let removes = rules.agents.iter().any(|rule| rule.takes_a_power());
    let hides = rules.mcp.iter().any(|rule| !rule.hidden().is_empty());
    let Some(pi) = pi.running().filter(|_| removes || hides) else {
        return Vec::new();
    };
    let setup = pi.session_setup(files);
    let judge = Judge { pi, rules, files, setup: &setup, servers: OnceCell::new() };
    let mut findings = judge.hidden();
    if removes {
        findings.extend(judge.agents());
    }
    findings
}

struct Judge<'a> {
    pi: &'a Pi,
    rules: &'a Rules,
    files: &'a Files,
    setup: &'a Setup,
    /// Those that would start. Read only for an agent with a wide entry.
    servers: OnceCell<Vec<Declaration>>,
}

/// An agent as one runner starts it.
struct Child<'a> {
    name: &'a str,
    definition: &'a Definition,
    rules: &'a ToolRules<'a>,
    runner: &'a Runner,
    holdings: Holdings,
    /// For an agent from outside Pi's folders: how to bring it under the rules.
    elsewhere: Option<&'a str>,
}

/// One way in which an agent comes by tools that it does not list by name.
struct Way {
    /// The names that it gives, in Pi's spelling.
    reach: String,
    /// With where that comes from. None for an agent without a list.
    entry: Option<(String, Source)>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Entry,
    /// `codemode` or `tool_search`.
    Gateway,
    /// Through pi-mcp-adapter, which knows nothing of `exposure`.
    Adapter,
    /// What an agent without a list inherits.
    Inherited,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Offered,
    /// Only if an extension, or a server of some project, has such a tool.
    Unseen,
}

impl Judge<'_> {
    fn hidden(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for rule in &self.rules.mcp {
            findings.extend(rule.hidden().into_iter().filter_map(|tools| self.unhidden(rule, tools)));
        }
        findings
    }

    /// What still offers the tools that the rule hides.
    fn unhidden(&self, rule: &Rule<McpRule>, tools: &str) -> Option<Finding> {
        let name = rule.server();
        let server = self.pi.configured(self.files, name).ok()?;
        let is_spared = |key: &str| servers::is_exception(self.rules, name, tools, key);
        let (cause, help) = if self.setup.adapter && adapter_serves(&server.config, tools) {
            let help = "list it in the server's `excludeTools`, which the adapter reads";
            ("pi-mcp-adapter, which ignores exposures".to_owned(), help)
        } else if self.setup.mcp_off.is_none() {
            (servers::unhidden(&server.config, tools, is_spared)?, HIDE_IT)
        } else {
            return None;
        };
        let message =
            format!("{} hides mcp__{name}__{tools}, but Pi still offers it through {cause}", rule.id);
        Some(Finding::unmet(Code::StillOffered, message).at(&server.file).rule(&rule.id).help(help))
    }

    fn agents(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        self.for_each_child(|child| {
            findings.extend(self.kept_by_name(child));
            findings.extend(self.kept_otherwise(child));
        });
        findings
    }

    /// Each agent from which a rule takes something, once for each runner.
    fn for_each_child(&self, mut visit: impl FnMut(&Child)) {
        let (pi, files) = (self.pi, self.files);
        let (overlays, grants) = (Overlays::find(pi, files), Grants::new(pi, self.setup, self.rules, files));
        let mut judge =
            |name: &str, definition: &Definition, runners: &[&Runner], elsewhere: Option<&str>| {
                let listed: Vec<_> = definition.tools.iter().map(String::as_str).collect();
                let overlaid = overlays.apply(files, name, definition.passed());
                let rules = &grants.in_force(name, &listed, &overlaid.tools, definition.file.text());
                if rules.removals().next().is_none() && rules.exactly().is_none() {
                    return;
                }
                for runner in runners {
                    let holdings = Holdings::read(pi, files, runner, definition, &overlaid);
                    visit(&Child { name, definition, rules, runner, holdings, elsewhere });
                }
            };
        let is_judged =
            |name: &str| self.rules.agents.iter().any(|rule| rule.takes_a_power() && rule.names(name));
        for (name, namesakes) in &definitions::read(pi, files, is_judged) {
            if let Some((_, used)) = definitions::choose(name, namesakes) {
                judge(name, used, self.setup.runners(), None);
            }
        }
        for (name, definition, help) in beyond::foreign_agents(pi, self.rules, self.setup, files) {
            judge(&name, &definition, &[&runners::PI_SUBAGENTS], Some(&help));
        }
    }

    /// Entries that a rule takes away, and that come from where no edit of the list reaches.
    fn kept_by_name(&self, child: &Child) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (entry, source) in &child.holdings.entries {
            // The survey has said what it could not do in the policy's own file.
            let is_reported = child.definition.is_governed
                && (*source == Source::List
                    || (*source == Source::Defaults && child.runner == self.setup.runner()));
            if is_reported || child.holdings.excluded.contains(entry) {
                continue;
            }
            if let Some(rule) = child.rules.revoker(entry) {
                let message = format!("{} keeps {entry}{}", child.name, because(*source));
                let help = if matches!(source, Source::Other(_)) { "change that" } else { LIST_THEM };
                let finding = Finding::unmet(Code::StillOffered, message).help(child.help(help));
                findings.push(child.place(finding, rule));
            }
        }
        findings
    }

    fn kept_otherwise(&self, child: &Child) -> Vec<Finding> {
        let mut findings = Vec::new();
        for way in self.ways(child, |entry| child.rules.revoker(entry).is_some()) {
            let is_granted = child.rules.grants().any(|(granted, _)| granted == way.reach);
            for (pattern, rule) in child.rules.removals() {
                // A rule may swap a whole server for some of its tools.
                let is_traded =
                    is_granted && !way.reach.contains('*') && names::whole_server(pattern.as_str()).is_some();
                if is_traded || self.is_closed(child, &way, pattern) {
                    continue;
                }
                let verdict = self.verdict(pattern, &way);
                findings.extend(verdict.and_then(|verdict| child.keeps(pattern, rule, &way, verdict)));
            }
        }
        findings
    }

    /// Whether the way gives nothing of that name, whatever it reaches.
    fn is_closed(&self, child: &Child, way: &Way, pattern: &Pattern) -> bool {
        let is_named = |name: &String| name == pattern.as_str() && !name.contains('*');
        let is_excluded = way.kind != Kind::Adapter && child.holdings.excluded.iter().any(is_named);
        // Such as `mcp` where there is no adapter: nothing to inherit has that name.
        let is_dead = way.kind == Kind::Inherited
            && McpNames::of(pattern.as_str()).is_none()
            && !child.runner.takes(pattern.as_str(), self.setup.adapter);
        is_excluded || is_dead
    }

    fn ways(&self, child: &Child, is_left_out: impl Fn(&str) -> bool) -> Vec<Way> {
        let (runner, adapter) = (child.runner, self.setup.adapter);
        let list: Vec<_> = child.holdings.entries.iter().map(|(entry, _)| entry.as_str()).collect();
        let gateway = runners::gateway(&list).filter(|_| runner.mcp != McpNames::None);
        let mut ways = Vec::new();
        for (entry, source) in &child.holdings.entries {
            if !runner.takes(entry, adapter) || is_left_out(entry) {
                continue;
            }
            let mut add = |reach: &str, kind| {
                ways.push(Way { reach: reach.to_owned(), entry: Some((entry.clone(), *source)), kind });
            };
            let reach = runners::from_selector(entry);
            if adapter && McpNames::of(entry) == Some(McpNames::Selector) {
                add(&reach, Kind::Adapter);
            } else if reach.contains('*') || McpNames::of(entry).is_some() {
                add(&reach, Kind::Entry);
            }
            if gateway == Some(entry) {
                add(EVERY_SERVER, Kind::Gateway);
            }
            if adapter && wildcard(entry, PROXY) {
                add(EVERY_SERVER, Kind::Adapter);
            }
        }
        if child.holdings.inherits {
            let way = |reach: &str, kind| Way { reach: reach.to_owned(), entry: None, kind };
            ways.push(way("*", Kind::Inherited));
            ways.extend(adapter.then(|| way(EVERY_SERVER, Kind::Adapter)));
        }
        ways
    }

    /// None if the way gives nothing that the pattern means.
    fn verdict(&self, pattern: &Pattern, way: &Way) -> Option<Verdict> {
        let mut built_in = BUILT_IN.iter().filter(|tool| pattern.matches(tool));
        if way.kind == Kind::Entry && built_in.any(|tool| wildcard(&way.reach, tool)) {
            return Some(Verdict::Offered);
        }
        if way.kind == Kind::Inherited && self.setup.adapter && pattern.matches(PROXY) {
            return Some(Verdict::Offered);
        }
        let mut verdict = None;
        let text = pattern.as_str();
        let shapes = if names::is_too_long(text) {
            self.shortened(text).into_iter().filter(|name| wildcard(&way.reach, name)).collect()
        } else {
            Vec::new()
        };
        for shape in names::spelled_shapes(pattern, &way.reach, "").into_iter().chain(shapes) {
            if self.servers().iter().any(|server| self.serves(server, &shape, way)) {
                return Some(Verdict::Offered);
            }
            let is_of_known_server =
                |name: &str| self.servers().iter().any(|server| name.starts_with(&prefix(server)));
            let is_known = BUILT_IN.contains(&shape.as_str())
                || is_of_known_server(&shape)
                || is_of_known_server(&way.reach);
            let is_named =
                way.kind == Kind::Entry || (way.kind == Kind::Inherited && !shape.starts_with("mcp__"));
            if is_named && !is_known {
                verdict = Some(Verdict::Unseen);
            }
        }
        verdict
    }

    /// Whether the server has a reachable tool that fits both the shape and the way.
    fn serves(&self, server: &Declaration, shape: &str, way: &Way) -> bool {
        let prefix = prefix(server);
        let all = format!("{prefix}*");
        let is_reachable = |name: &str| {
            let tools = name.strip_prefix(&prefix).unwrap_or("*");
            if way.kind == Kind::Adapter {
                return adapter_serves(&server.config, tools);
            }
            self.setup.mcp_off.is_none()
                && servers::unhidden(&respelled(&server.config), tools, |_| false).is_some()
        };
        [shape, &way.reach].into_iter().all(|name| names::overlap(name, &all) && is_reachable(name))
    }

    /// The names that Pi may have made of one that is too long.
    fn shortened(&self, name: &str) -> Vec<String> {
        let own_name = |server: &Declaration| {
            Some(pi_name(&server.name, name.strip_prefix(&format!("mcp__{}__", server.name))?))
        };
        self.servers().iter().filter_map(own_name).collect()
    }

    fn servers(&self) -> &[Declaration] {
        self.servers.get_or_init(|| {
            let names = server_names(self.pi, self.rules, self.files);
            names.iter().filter_map(|name| self.pi.configured(self.files, name).ok()).collect()
        })
    }
}

fn prefix(server: &Declaration) -> String {
    format!("mcp__{}__", plain(&server.name))
}

/// The server's exposures, with its tools named as in a list.
fn respelled(config: &Value) -> Value {
    let tools = members(&config["toolExposure"]);
    let tools: Value = tools.map(|(tool, exposure)| (plain(tool), exposure.clone())).collect();
    json!({ "exposure": config["exposure"], "toolExposure": tools })
}

fn adapter_serves(config: &Value, tools: &str) -> bool {
    let mut excluded = strings(&config["excludeTools"]);
    config["disabled"] != true && !excluded.any(|pattern| wildcard(&plain(pattern), &plain(tools)))
}

fn because(source: Source) -> String {
    match source {
        Source::List => String::new(),
        Source::Defaults => ", as it runs without a tool list".to_owned(),
        Source::Other(cause) => format!(", because of {cause}"),
    }
}

impl Way {
    fn how(&self) -> String {
        match &self.entry {
            Some((entry, source)) => format!("through the entry {entry}{}", because(*source)),
            None => "as it runs without a tool list".to_owned(),
        }
    }
}

impl Child<'_> {
    fn keeps(&self, pattern: &Pattern, rule: &RuleId, way: &Way, verdict: Verdict) -> Option<Finding> {
        let (agent, what) = (self.name, pattern.as_str());
        let how = way.how();
        let exclude = "or list the tool in the server's `excludeTools`";
        let help = match (way.kind, &way.entry) {
            (Kind::Entry, _) if !way.reach.contains('*') => {
                format!("add {} to the rule's `tools.remove`", way.reach)
            }
            (Kind::Adapter, Some(_)) => format!("take that entry out too, {exclude}"),
            (Kind::Adapter, None) => format!("give the agent a `tools` list without `{PROXY}`, {exclude}"),
            _ => self.help(LIST_THEM),
        };
        let (is_listed, is_optional) = (way.kind != Kind::Inherited, self.rules.is_optional(rule));
        let finding = if verdict == Verdict::Offered || (is_listed && !is_optional) {
            Finding::unmet(Code::StillOffered, format!("{agent} keeps {what} {how}"))
        } else if is_optional && !is_listed {
            return None;
        } else {
            let message = format!("if an extension or a project's server has {what}, {agent} keeps it {how}");
            Finding::new(if is_optional { Level::Note } else { Level::Warning }, Code::MaybeOffered, message)
        };
        Some(self.place(finding.help(help), rule))
    }

    fn help(&self, usual: &str) -> String {
        if *self.runner == runners::PI_SUBAGENTS {
            return format!("name the tool in the agent's `excludeTools`, or {usual}");
        }
        usual.to_owned()
    }

    /// An agent from elsewhere, or a project's in place of the user's, is not the policy's to change, so it only warns.
    fn place(&self, mut finding: Finding, rule: &RuleId) -> Finding {
        let level = finding.level.max(Level::Warning);
        if let Some(help) = self.elsewhere {
            let message = format!("{}: pi-subagents loads it from outside Pi's agents", finding.message);
            finding = Finding::new(level, Code::AgentElsewhere, message).help(help);
        } else if !self.definition.is_governed {
            let message = format!("this file takes the place of your own agent, so here {}", finding.message);
            finding = Finding::new(level, Code::AgentShadowed, message)
                .help("put the rule into the project's policy too, or change the agent's `name`");
        }
        finding.at(&self.definition.file.path).line(self.definition.line).rule(rule)
    }
}
