//! A home in which the policy holds for one harness, and what the real harness offers there.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use crate::drivers::{ECHO_SERVER, Model, Project, Reply, Request, Supervise, claude, dsh, pi};
use crate::support::{BINARY, Home, Run};

pub const PING: &str = "mcp__echo__ping";
pub const PROFILE_PATCH: &str = ".dsh/profiles/headless/cordis.patch.yml";
const TASK: &str = "Find the light.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harness {
    Claude,
    Dsh,
    Pi,
}

impl Harness {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Dsh, Self::Pi];

    pub fn shell(self) -> &'static str {
        if self == Self::Claude { "Bash" } else { "bash" }
    }

    pub fn reader(self) -> &'static str {
        if self == Self::Claude { "Read" } else { "read" }
    }
}

pub struct Setting {
    pub harness: Harness,
    pub home: Home,
    /// Set for the doctor and for the harness alike.
    pub variables: Vec<(&'static str, String)>,
}

impl Setting {
    /// A trusted project, and a policy that gives the agents `scout*` the tool `ping` and takes their shell.
    pub fn new(harness: Harness) -> Self {
        let setting = Self { harness, home: Home::new(), variables: Vec::new() };
        setting.home.folder("project").folder("etc");
        setting.grant("ping", "ping");
        match harness {
            Harness::Claude => {
                let trust = json!({setting.root(): {"hasTrustDialogAccepted": true}});
                setting.merge(".claude.json", json!({"projects": trust})).home.folder(".claude");
            }
            Harness::Pi => {
                setting.merge(".pi/agent/trust.json", json!({setting.root(): true}));
            }
            Harness::Dsh => {
                setting
                    .project()
                    .pinned("dsh")
                    .args(["--profile", "headless", "--dump-config"])
                    .run()
                    .exits(0);
            }
        }
        setting
    }

    /// The same with the server and the agent `scout`, all as the policy wants.
    pub fn healthy(harness: Harness) -> Self {
        let setting = Self::new(harness);
        setting.server("echo", echo(&["ping"]), true).agent("scout", Some(&[harness.reader(), PING]));
        setting
    }

    pub fn grant(&self, exposed: &str, granted: &str) -> &Self {
        let shell = self.harness.shell();
        self.home.policy(&format!(
            "[mcp.echo]\nexpose.{exposed} = 'direct'\n\
             [agents.scouts]\nmatch = ['scout*']\ntools.add = ['mcp__echo__{granted}']\ntools.remove = ['{shell}']\n"
        ));
        self
    }

    pub fn root(&self) -> String {
        self.home.path("project").into_string()
    }

    pub fn project(&self) -> Project<'_> {
        Project { home: &self.home, root: self.home.path("project") }
    }

    /// Merges objects into a JSON file.
    pub fn merge(&self, path: &str, addition: Value) -> &Self {
        let mut content = if self.home.exists(path) { self.home.json(path) } else { json!({}) };
        merge(&mut content, addition);
        self.home.write(path, content.to_string());
        self
    }

    /// Adds an entry to a patch of DSH's.
    pub fn patch(&self, path: &str, entry: Value) -> &Self {
        let before = if self.home.exists(path) { self.home.read(path) } else { String::new() };
        let before = if before.starts_with('-') { before } else { String::new() };
        self.home.write(path, format!("{before}- {entry}\n"));
        self
    }

    pub fn server(&self, name: &str, mut entry: Value, is_direct: bool) -> &Self {
        match self.harness {
            Harness::Claude => {
                entry["alwaysLoad"] = is_direct.into();
                self.merge(".claude.json", json!({"mcpServers": {name: entry}}))
            }
            Harness::Pi => {
                entry["exposure"] = if is_direct { "direct" } else { "deferred" }.into();
                self.merge(".pi/agent/mcp.json", json!({"mcpServers": {name: entry}}))
            }
            Harness::Dsh => self.patch(PROFILE_PATCH, json!({"insert": [server_row(name, entry)]})),
        }
    }

    pub fn agent(&self, name: &str, tools: Option<&[&str]>) -> &Self {
        let folder = match self.harness {
            Harness::Claude => ".claude/agents",
            Harness::Pi => ".pi/agent/agents",
            Harness::Dsh => {
                let config = tools.map_or(json!({}), |tools| json!({"toolFilter": {"allow": tools}}));
                return self.subagent_row(name, config);
            }
        };
        let list = tools.map(|tools| format!("tools: {}\n", tools.join(", ")));
        self.home.write(&format!("{folder}/{name}.md"), agent_file(name, &list.unwrap_or_default()));
        self
    }

    pub fn subagent_row(&self, name: &str, more: Value) -> &Self {
        let mut config = json!({"provider": "spawn", "toolName": name});
        merge(&mut config, more);
        let row = json!({"id": name, "name": "@deepseek-ai/dsh-tool-subagent", "config": config});
        self.patch(PROFILE_PATCH, json!({"insert": [row]}))
    }

    /// Runs a command in a mount namespace of its own, where `/etc` is the home's `etc`.
    fn run(&self, command: &Command) -> Run {
        let mut confined = self.project().command("unshare");
        confined.args(["--mount", "sh", "-c", r#"mount --bind "$HOME/etc" /etc && exec "$@""#, "sh"]);
        confined.arg(command.get_program()).args(command.get_args());
        confined.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        confined.envs(self.variables.iter().cloned()).run()
    }

    pub fn reconcile(&self, arguments: &[&str]) -> Run {
        self.run(self.project().command(BINARY).args(arguments))
    }

    pub fn doctor(&self, option: &str) -> Run {
        self.reconcile(&["doctor", option, "--format", "json"])
    }

    /// The first request of the main session or of an agent. None if it does not start.
    pub fn request(&self, agent: Option<&str>) -> Option<Request> {
        let project = self.project();
        let delegation = match (self.harness, agent) {
            (Harness::Claude, Some(agent)) => Some(claude::delegate(agent, TASK)),
            (Harness::Dsh, Some(agent)) => Some(dsh::delegate(agent, TASK)),
            _ => None,
        };
        let model = Model::new(move |request| match &delegation {
            Some(call) if !request.asks(TASK) && request.results().is_empty() => call.clone(),
            _ => Reply::text("Done."),
        });
        match (self.harness, agent) {
            (Harness::Claude, _) => self.run(&claude::headless(&project, &model, &[], "Hello.")),
            (Harness::Dsh, _) => self.run(&dsh::headless(&project, &model, &[], "Hello.")),
            (Harness::Pi, None) => self.run(&pi::headless(&project, &model, &[], "Hello.")),
            (Harness::Pi, Some(agent)) => pi::subagent(&project, &model, agent, TASK),
        };
        model.requests().into_iter().find(|request| request.asks(TASK) == agent.is_some())
    }
}

pub fn echo(tools: &[&str]) -> Value {
    json!({"command": "node", "args": ([&[ECHO_SERVER], tools].concat())})
}

pub fn server_row(name: &str, mut config: Value) -> Value {
    merge(&mut config, json!({"serverName": name, "transport": "stdio"}));
    json!({"id": format!("mcp-{name}"), "name": "@deepseek-ai/dsh-mcp-client", "config": config})
}

pub fn agent_file(name: &str, keys: &str) -> String {
    format!("---\nname: {name}\ndescription: Scouts.\n{keys}---\nWalk the coast.\n")
}

fn merge(content: &mut Value, addition: Value) {
    match addition {
        Value::Object(members) if content.is_object() => {
            members.into_iter().for_each(|(key, value)| merge(&mut content[key], value));
        }
        other => *content = other,
    }
}

/// The granted rows of a report, then the withheld ones.
pub fn rows(report: &Value) -> Vec<&Value> {
    ["offers", "withheld"].iter().flat_map(|list| report[list].as_array().unwrap()).collect()
}

/// What a report says that one session was offered.
pub fn tools_of<'a>(report: &'a Value, agent: Option<&str>) -> Option<BTreeSet<&'a str>> {
    let session = report["sessions"].as_array()?.iter().find(|session| session["agent"].as_str() == agent)?;
    Some(session["tools"].as_array()?.iter().filter_map(Value::as_str).collect())
}
