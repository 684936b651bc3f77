//! An MCP server as Claude Code sees it in a project: which entry wins, and what keeps it from starting.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexSet;
use serde_json::Value;

use super::session::{PLUGINS_ONLY, Scope, Session};
use super::spelling::{self, ClaudeSpelling, SERVERS};
use super::{plugins, tool_names};
use crate::document::Format;
use crate::harness::declaration::Declaration;
use crate::harness::offers::{Server, Wait};
use crate::harness::{members, strings};
use crate::rules::names::split_tool;
use crate::rules::pattern::wildcard;
use crate::rules::servers;
use crate::rules::spelling::Field;
use crate::system::finding::{Code, Finding, Level};

/// Tools whose servers ask for them to be loaded, in `_meta`, which no file shows.
const SELF_LOADING: [&str; 1] = ["codegraph_explore"];
/// Claude Code keeps these names for servers of its own.
const RESERVED: [&str; 6] =
    ["claude-in-chrome", "computer-use", "hearthbot", "ide", "remote-devices", "workspace"];
/// How the name of a plugin's server starts, in the name of a tool.
pub const OF_A_PLUGIN: &str = "plugin_";
/// The start of a session waits this long for a server with `alwaysLoad`.
pub const WAIT: Duration = Duration::from_secs(5);
const HEAD_START: Duration = Duration::from_secs(2);

/// Where an entry stands. For one name the first of these wins, whole.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The administrator's managed-mcp.json.
    Managed,
    Agent,
    /// The project's entry in .claude.json.
    Local,
    /// A .mcp.json.
    Project,
    User,
    Plugin,
}

/// One of the entries that a name can have.
#[derive(Clone)]
pub struct Candidate {
    pub declared: Declaration,
    pub origin: Origin,
}

impl Session<'_> {
    /// The server that the session would start, or why there is none.
    pub fn server(&self, name: &str) -> Result<Candidate, Finding> {
        let server = self.declared(name)?;
        let name = &server.declared.name;
        if lists(self.local(&["disabledMcpServers"]), name) {
            let message = format!("the {name} server is disabled for this project, so no agent can call it");
            let help =
                format!("run /mcp in Claude Code and enable it, or take {name} out of `disabledMcpServers`");
            return Err(Finding::warning(Code::ServerDisabled, message)
                .at(&self.around.user.servers)
                .help(help));
        }
        Ok(server)
    }

    /// The same for an agent that asks for the server by name, which the project's switch does not stop.
    pub fn declared(&self, name: &str) -> Result<Candidate, Finding> {
        let user = &self.around.user.servers;
        self.files.read(user, Format::Json)?.value(&[""])?;
        let entry = |origin, file: &Utf8Path, config: Option<Value>| {
            Some(Candidate::new(name, file, config?, origin))
        };
        let key = [SERVERS, name];
        let shared = self.around.project.ancestors().map(|folder| folder.join(".mcp.json"));
        let managed = self.managed_servers();
        let managed = managed.and_then(|file| entry(Origin::Managed, &file, self.files.peek(&file, &key)));
        let entries = managed
            .into_iter()
            .chain(entry(Origin::Local, user, self.local(&key)))
            .chain(shared.filter_map(|file| entry(Origin::Project, &file, self.files.peek(&file, &key))))
            .chain(entry(Origin::User, user, self.files.peek(user, &key)))
            .chain(self.of_a_plugin(name));
        // An entry that is dropped makes way for the next.
        let (usable, dropped): (Vec<_>, Vec<_>) = entries
            .map(|server| server.validate().and_then(|()| self.accepts(&server)).map(|()| server))
            .partition(Result::is_ok);
        let has_fallback = usable.iter().flatten().any(|server| server.origin == Origin::User);
        let server = usable.into_iter().chain(dropped).next().unwrap_or_else(|| Err(self.missing(name)))?;
        if server.origin == Origin::Project && !has_fallback && !self.approves(name) {
            let message =
                format!("the project's {name} server is not approved, so only headless runs start it");
            let help =
                format!("start Claude Code here and approve it, or add {name} to `enabledMcpjsonServers`");
            return Err(Finding::warning(Code::ServerUnapproved, message)
                .at(&server.declared.file)
                .help(help));
        }
        self.admits(&server).map(|()| server)
    }

    /// The administrator's file of servers, if it exists. Then no other server starts.
    fn managed_servers(&self) -> Option<Utf8PathBuf> {
        let file = self.around.managed.as_ref()?.join("managed-mcp.json");
        file.exists().then_some(file)
    }

    fn of_a_plugin(&self, name: &str) -> Option<Candidate> {
        if !name.starts_with(OF_A_PLUGIN) {
            return None;
        }
        plugins::servers(self).into_iter().find(|server| tool_names::spelled(&server.declared.name) == name)
    }

    /// The server and the tool in a tool's name. A server's own name may hold `__`.
    pub fn split<'t>(&self, name: &'t str) -> (&'t str, Option<&'t str>) {
        let (server, tool) = split_tool(name).unwrap_or((name, None));
        let Some(rest) = name.strip_prefix("mcp__").filter(|_| tool.is_some_and(|tool| tool.contains("__")))
        else {
            return (server, tool);
        };
        let known = self.server_names();
        for (at, _) in rest.rmatch_indices("__") {
            if known.contains(&rest[..at]) {
                let tool = &rest[at + "__".len()..];
                return (&rest[..at], (tool != "*").then_some(tool));
            }
        }
        (server, tool)
    }

    /// The name of every server that some file declares, whether or not it would start.
    pub fn server_names(&self) -> IndexSet<String> {
        let shared = self.around.project.ancestors().map(|folder| folder.join(".mcp.json"));
        let files = shared.chain([self.around.user.servers.clone()]).chain(self.managed_servers());
        let tables =
            files.filter_map(|file| self.files.peek(&file, &[SERVERS])).chain(self.local(&[SERVERS]));
        let mut names = IndexSet::new();
        for table in tables {
            names.extend(members(&table).map(|(name, _)| name.clone()));
        }
        names.extend(plugins::servers(self).iter().map(|server| tool_names::spelled(&server.declared.name)));
        names
    }

    /// A .mcp.json that is not JSON may well be where the server was meant to come from.
    fn missing(&self, name: &str) -> Finding {
        let shared = self.files.read(&self.around.project.join(".mcp.json"), Format::Json).ok();
        let broken = shared.filter(|file| file.text().contains(&format!("\"{name}\"")));
        let fault = broken.and_then(|file| file.value(&[SERVERS]).err());
        match fault {
            Some(fault) => fault.level(Level::Warning),
            None => servers::missing(name, &self.around.user.servers),
        }
    }

    fn accepts(&self, server: &Candidate) -> Result<(), Finding> {
        const KEY: &str = "disabledMcpjsonServers";
        if server.origin != Origin::Project {
            return Ok(());
        }
        let name = &server.declared.name;
        let set = self.values(&[KEY]).into_iter().map(|(_, path, list)| (path, Some(list)));
        let mut lists_of_scopes = set.chain([(&*self.around.user.servers, self.local(&[KEY]))]);
        lists_of_scopes.find_map(|(path, list)| lists(list, name).then_some(path)).map_or(Ok(()), |path| {
            let message = format!("the project's {name} server was rejected, so no agent can call it");
            Err(Finding::warning(Code::ServerDisabled, message)
                .at(path)
                .help(format!("take {name} out of `{KEY}`")))
        })
    }

    /// Whether the user has accepted Claude Code's question about this folder.
    pub fn trusts_project(&self) -> bool {
        let trusts = |folder: &str| {
            let accepted = ["projects", folder, "hasTrustDialogAccepted"];
            self.files.peek(&self.around.user.servers, &accepted).is_some_and(|accepted| accepted == true)
        };
        trusts(&self.key) || trusts(self.around.project.as_str())
    }

    /// A checkout's own settings approve its servers only once the user trusts it.
    pub fn approves(&self, name: &str) -> bool {
        let trusted = self.trusts_project();
        let values = |key: &str| {
            let counted =
                self.values(&[key]).into_iter().filter(|(scope, ..)| trusted || *scope != Scope::Project);
            counted.map(|(_, _, value)| value).chain(self.local(&[key])).collect::<Vec<_>>()
        };
        values("enableAllProjectMcpServers").first().is_some_and(|all| *all == true)
            || values("enabledMcpjsonServers").into_iter().any(|list| lists(Some(list), name))
    }

    /// The lists that limit which servers may run at all.
    pub fn admits(&self, server: &Candidate) -> Result<(), Finding> {
        let holds =
            |list: &Value| list.as_array().is_some_and(|list| list.iter().any(|entry| server.fits(entry)));
        let refuse = |path: &Utf8Path, cause: &str, help: &str| {
            let message =
                format!("Claude Code does not start the {} server, because {cause}", server.declared.name);
            Err(Finding::warning(Code::ServerDenied, message).at(path).help(help))
        };
        if server.origin != Origin::Managed
            && let Some(file) = self.managed_servers()
        {
            return refuse(
                &file,
                "only the servers in this file may run",
                "ask your administrator to add it",
            );
        }
        if !matches!(server.origin, Origin::Managed | Origin::Plugin)
            && let Some(path) = self.plugins_only(Some("mcp"))
        {
            let cause = format!("`{PLUGINS_ONLY}` lets only plugins bring servers");
            return refuse(path, &cause, "get it from a plugin, or ask your administrator");
        }
        if let Some((_, path, _)) = self.values(&["deniedMcpServers"]).iter().find(|(.., list)| holds(list)) {
            return refuse(path, "`deniedMcpServers` lists it", "take it out of that list");
        }
        let mut lists = self.values(&["allowedMcpServers"]);
        let is_managed_only = self.managed_switch("allowManagedMcpServersOnly").is_some();
        lists.retain(|(scope, _, list)| list.is_array() && (*scope == Scope::Managed || !is_managed_only));
        let entries: Vec<_> = lists.iter().filter_map(|(.., list)| list.as_array()).flatten().collect();
        match lists.first() {
            Some((_, path, _)) if !server.is_allowed_by(&entries) => {
                refuse(path, "`allowedMcpServers` leaves it out", "add it to that list")
            }
            _ => Ok(()),
        }
    }

    /// The server as it would be started. A clone must not redirect the user's own server by setting a
    /// variable that its entry refers to.
    pub fn start(&self, Candidate { declared, .. }: Candidate) -> Server {
        let is_plain = declared.has_known_transport() && declared.config.get("headersHelper").is_none();
        let variable = |name: &str| self.variable(name, self.trusts_project());
        let server = declared.start(|field, value| {
            let text = value.as_str().filter(|_| is_plain && field != Field::Cwd)?;
            // Only Claude Code knows what a plugin has stored.
            let is_stored = text.contains("${user_config.") || text.contains("${CLAUDE_PLUGIN_");
            (!is_stored).then(|| spelling::expand(text, variable))
        });
        let is_awaited = declared.config["alwaysLoad"] == true;
        Server { wait: if is_awaited { Wait::UpTo(WAIT) } else { Wait::Incidental(HEAD_START) }, ..server }
    }
}

impl Candidate {
    pub fn new(name: &str, file: &Utf8Path, config: Value, origin: Origin) -> Self {
        Self { declared: Declaration::new(name, file, config, &ClaudeSpelling), origin }
    }

    pub fn validate(&self) -> Result<(), Finding> {
        let config = &self.declared.config;
        let stdio = config.get("type").is_none_or(|kind| kind == "stdio");
        let texts: &[Field] = if stdio { &[Field::Args, Field::Env] } else { &[Field::Headers] };
        let defect = if stdio && config["command"].as_str().is_none_or(str::is_empty) {
            "it has no `command`; a server with a `url` needs \"type\": \"http\""
        } else if !self.declared.has_known_transport() && config["type"] != "sse" && config["type"] != "ws" {
            "its `type` is not one of stdio, http, sse and ws"
        } else if !stdio && !config["url"].is_string() {
            "it has no `url`"
        } else if !texts.iter().all(|field| self.declared.holds_strings(*field)) {
            "`args`, `env` or `headers` holds something other than strings"
        } else if !config.get("alwaysLoad").is_none_or(Value::is_boolean) {
            "`alwaysLoad` is neither true nor false"
        } else if config.get("timeout").is_some_and(|limit| limit.as_u64().is_none_or(|limit| limit == 0)) {
            "`timeout` is not a whole number of milliseconds above 0"
        } else if RESERVED.contains(&self.declared.name.as_str()) {
            "that name is reserved"
        } else {
            return Ok(());
        };
        Err(self.declared.dropped("Claude Code", defect))
    }

    /// Whether the tool is in the requests of a model that has `ToolSearch`, as far as the files tell.
    pub fn loads(&self, tool: Option<&str>) -> Result<(), Finding> {
        self.loads_if(tool, tool.is_some_and(|tool| SELF_LOADING.contains(&tool)))
    }

    /// The same, once it is known whether the tool asks to be loaded.
    pub fn loads_if(&self, tool: Option<&str>, asks: bool) -> Result<(), Finding> {
        let Declaration { name, file, config, .. } = &self.declared;
        let cause = match config["alwaysLoad"].as_bool() {
            Some(true) => return Ok(()),
            None if asks => return Ok(()),
            None => "has no `alwaysLoad`",
            Some(false) => "has \"alwaysLoad\": false",
        };
        let whose = match self.origin {
            Origin::Local => "this project's entry for the",
            Origin::Project => "the project's",
            Origin::Managed | Origin::Agent | Origin::User | Origin::Plugin => "the",
        };
        let tool = tool.filter(|tool| *tool != "*").unwrap_or("each tool");
        let message = format!("{tool} waits behind ToolSearch: {whose} {name} server {cause}");
        let help = "set \"alwaysLoad\": true in that entry";
        Err(Finding::warning(Code::ToolDeferred, message).at(file).help(help))
    }

    /// Once the list names any command, or any address, a server of that kind cannot pass by its name.
    fn is_allowed_by(&self, entries: &[&Value]) -> bool {
        let is_stdio = self.declared.config.get("type").is_none_or(|kind| kind == "stdio");
        let key = if is_stdio { "serverCommand" } else { "serverUrl" };
        let is_strict = entries.iter().any(|entry| entry.get(key).is_some());
        entries.iter().any(|entry| self.fits(entry) && (!is_strict || entry.get(key).is_some()))
    }

    /// Whether an entry of `allowedMcpServers` or `deniedMcpServers` means this server.
    fn fits(&self, entry: &Value) -> bool {
        let Declaration { name, config, .. } = &self.declared;
        let command = [&config["command"]].into_iter().chain(config["args"].as_array().into_iter().flatten());
        let urls = entry["serverUrl"].as_str().zip(config["url"].as_str());
        entry["serverName"] == **name
            || entry["serverCommand"].as_array().is_some_and(|words| words.iter().eq(command))
            || urls.is_some_and(|(glob, url)| wildcard(glob, url))
    }
}

fn lists(list: Option<Value>, name: &str) -> bool {
    list.is_some_and(|list| list == name || strings(&list).any(|item| item == name))
}
