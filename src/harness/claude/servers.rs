//! An MCP server as Claude Code sees it in a project: which entry wins, and what keeps it from starting.

use camino::Utf8PathBuf;
use serde_json::Value;

use super::session::{Scope, Session};
use crate::document::Format;
use crate::harness::offers::{self, Transport};
use crate::rules::pattern::wildcard;
use crate::rules::servers;
use crate::system::finding::{Code, Finding};

/// Tools whose servers ask for them to be loaded, in `_meta`, which no file shows.
const SELF_LOADING: [&str; 1] = ["codegraph_explore"];

/// Where an entry stands. For one name the first of these wins, whole.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Agent,
    /// The project's entry in .claude.json.
    Local,
    /// A .mcp.json.
    Project,
    User,
}

#[derive(Clone)]
pub struct Server {
    pub name: String,
    pub config: Value,
    pub file: Utf8PathBuf,
    pub origin: Origin,
}

impl Session<'_> {
    /// The server that the session would start, or why there is none.
    pub fn server(&self, name: &str) -> Result<Server, Finding> {
        let server = self.declared(name)?;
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
    pub fn declared(&self, name: &str) -> Result<Server, Finding> {
        let user = &self.around.user.servers;
        self.files.read(user, Format::Json)?.value(&[""])?;
        let entry = |origin, file: &Utf8PathBuf, config: Option<Value>| {
            config.map(|config| Server { name: name.to_owned(), config, file: file.clone(), origin })
        };
        let key = ["mcpServers", name];
        let shared = self.around.project.ancestors().map(|folder| folder.join(".mcp.json"));
        let entries = entry(Origin::Local, user, self.local(&key))
            .into_iter()
            .chain(shared.filter_map(|file| entry(Origin::Project, &file, self.files.peek(&file, &key))))
            .chain(entry(Origin::User, user, self.files.peek(user, &key)));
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
            return Err(Finding::warning(Code::ServerUnapproved, message).at(&server.file).help(help));
        }
        self.admits(&server).map(|()| server)
    }

    /// A .mcp.json that is not JSON may well be where the server was meant to come from.
    fn missing(&self, name: &str) -> Finding {
        let shared = self.files.read(&self.around.project.join(".mcp.json"), Format::Json).ok();
        let broken = shared.filter(|file| file.text().contains(&format!("\"{name}\"")));
        let fault = broken.and_then(|file| file.value(&["mcpServers"]).err());
        fault.map_or_else(
            || servers::missing(name, &self.around.user.servers),
            |fault| fault.level(crate::system::finding::Level::Warning),
        )
    }

    fn accepts(&self, server: &Server) -> Result<(), Finding> {
        const KEY: &str = "disabledMcpjsonServers";
        if server.origin != Origin::Project {
            return Ok(());
        }
        let name = &server.name;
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

    /// A clone must not redirect the user's own server by setting a variable that its entry refers to.
    fn trusted_variable(&self, name: &str) -> Option<String> {
        if self.trusts_project() {
            return self.variable(name);
        }
        match self.values(&["env", name]).into_iter().find(|(scope, ..)| *scope != Scope::Project) {
            Some((_, _, Value::String(text))) => Some(text),
            Some((_, _, value)) => Some(value.to_string()),
            None => std::env::var(name).ok(),
        }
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
    pub fn admits(&self, server: &Server) -> Result<(), Finding> {
        let holds =
            |list: &Value| list.as_array().is_some_and(|list| list.iter().any(|entry| server.fits(entry)));
        let refuse = |path, cause: &str, help: &str| {
            let message = format!("Claude Code does not start the {} server, because {cause}", server.name);
            Err(Finding::warning(Code::ServerDenied, message).at(path).help(help))
        };
        if let Some((_, path, _)) = self.values(&["deniedMcpServers"]).iter().find(|(.., list)| holds(list)) {
            return refuse(path, "`deniedMcpServers` lists it", "take it out of that list");
        }
        let allowed = self.values(&["allowedMcpServers"]);
        match allowed.iter().find(|(.., list)| list.is_array()) {
            Some((_, path, _)) if !allowed.iter().any(|(.., list)| holds(list)) => {
                refuse(path, "`allowedMcpServers` leaves it out", "add it to that list")
            }
            _ => Ok(()),
        }
    }

    /// The server as it would be started.
    pub fn launched(&self, server: Server) -> offers::Server {
        let expand =
            |key: &str, value: &Value| value.as_str().filter(|_| key != "cwd").map(|text| self.expand(text));
        let transport = match (server.config["type"].as_str(), server.config.get("headersHelper")) {
            (None | Some("stdio" | "http" | "streamable-http"), None) => {
                Transport::read(&server.config, expand)
            }
            _ => Transport::Opaque,
        };
        offers::Server { name: server.name, file: server.file, transport }
    }

    /// `${NAME}` and `${NAME:-default}`. A variable that is not set stays as it is written.
    fn expand(&self, text: &str) -> String {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, (inner, after))) =
            rest.split_once("${").and_then(|(before, after)| Some((before, after.split_once('}')?)))
        {
            let (name, default) =
                inner.split_once(":-").map_or((inner, None), |(name, text)| (name, Some(text)));
            let value = self.trusted_variable(name).or(default.map(str::to_owned));
            expanded.extend([before, &value.unwrap_or_else(|| format!("${{{inner}}}"))]);
            rest = after;
        }
        expanded + rest
    }
}

impl Server {
    pub fn validate(&self) -> Result<(), Finding> {
        let config = &self.config;
        let strings = |key: &str| servers::holds_strings(config, key);
        let stdio = config.get("type").is_none_or(|kind| kind == "stdio");
        let defect = if stdio && config["command"].as_str().is_none_or(str::is_empty) {
            "it has no `command`; a server with a `url` needs \"type\": \"http\""
        } else if !stdio
            && !["http", "streamable-http", "sse", "ws"].iter().any(|kind| config["type"] == *kind)
        {
            "its `type` is not one of stdio, http, sse and ws"
        } else if !stdio && !config["url"].is_string() {
            "it has no `url`"
        } else if !(if stdio { strings("args") && strings("env") } else { strings("headers") }) {
            "`args`, `env` or `headers` holds something other than strings"
        } else if !config.get("alwaysLoad").is_none_or(Value::is_boolean) {
            "`alwaysLoad` is neither true nor false"
        } else {
            return Ok(());
        };
        let message = format!("Claude Code drops the server {}, because {defect}", self.name);
        Err(Finding::warning(Code::ServerInvalid, message).at(&self.file).help("correct the entry"))
    }

    /// Whether the tool is in the requests of a model that has `ToolSearch`.
    pub fn loads(&self, tool: Option<&str>) -> Result<(), Finding> {
        let cause = match self.config["alwaysLoad"].as_bool() {
            Some(true) => return Ok(()),
            None if tool.is_some_and(|tool| SELF_LOADING.contains(&tool)) => return Ok(()),
            None => "has no `alwaysLoad`",
            Some(false) => "has \"alwaysLoad\": false",
        };
        let whose = match self.origin {
            Origin::Local => "this project's entry for the",
            Origin::Project => "the project's",
            Origin::Agent | Origin::User => "the",
        };
        let tool = tool.filter(|tool| *tool != "*").unwrap_or("each tool");
        let message = format!("{tool} waits behind ToolSearch: {whose} {} server {cause}", self.name);
        Err(Finding::warning(Code::ToolDeferred, message)
            .at(&self.file)
            .help("set \"alwaysLoad\": true in that entry"))
    }

    /// Whether an entry of `allowedMcpServers` or `deniedMcpServers` means this server.
    fn fits(&self, entry: &Value) -> bool {
        let config = &self.config;
        let command = [&config["command"]].into_iter().chain(config["args"].as_array().into_iter().flatten());
        entry["serverName"] == *self.name
            || entry["serverCommand"].as_array().is_some_and(|words| words.iter().eq(command))
            || entry["serverUrl"]
                .as_str()
                .zip(config["url"].as_str())
                .is_some_and(|(glob, url)| wildcard(glob, url))
    }
}

fn lists(list: Option<Value>, name: &str) -> bool {
    list.is_some_and(|list| {
        list == name || list.as_array().is_some_and(|list| list.iter().any(|item| item == name))
    })
}
