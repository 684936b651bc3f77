//! What bears on Claude Code's tools in ways that the doctor does not model.

use camino::Utf8Path;
use serde_json::Value;

use super::servers::{Candidate, OF_A_PLUGIN, Origin, WAIT};
use super::session::Session;
use super::{plugins, tool_names};
use crate::harness::members;
use crate::harness::offers::unmodelled;
use crate::system::finding::{Code, Finding};

/// Each starts a session with other tools, servers or agents.
const MODES: [&str; 3] = ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_COORDINATOR_MODE"];
/// Each limits the wait for a server, in milliseconds.
const TIME_LIMITS: [&str; 2] = ["MCP_TIMEOUT", "MCP_CONNECT_TIMEOUT_MS"];
/// Where an administrator's profile puts settings on macOS.
const PROFILE: &str = "/Library/Managed Preferences/com.anthropic.claudecode.plist";
/// How the name of a connector starts, which comes with a sign-in.
const OF_AN_ACCOUNT: &str = "mcp__claude_ai_";

pub struct Doubts<'a> {
    pub session: &'a Session<'a>,
    /// Settings that cannot be read here, and may give a tool as well as take one.
    unseen: Option<Finding>,
    /// What may take any tool away.
    general: Option<Finding>,
    /// What may keep any subagent from starting.
    delegation: Option<Finding>,
}

impl<'a> Doubts<'a> {
    /// `knows_persona` says whether the setting `agent` names an agent whose file was found.
    pub fn find(session: &'a Session<'a>, knows_persona: bool) -> Self {
        let persona = session.values(&["agent"]).first().map(|(_, path, _)| {
            unmodelled(
                "the setting `agent` makes the main session an agent with tools of its own",
                Some(path),
            )
        });
        let unknown_persona = persona.clone().filter(|_| !knows_persona);
        let general = variable(session).or(unknown_persona).or_else(|| plugins_persona(session));
        Self { session, unseen: unseen_settings(session), general, delegation: persona }
    }

    /// Why a tool that the files give may be missing all the same.
    pub fn about_server(&self, server: &Candidate, is_for_an_agent: bool) -> Option<Finding> {
        let (name, file) = (&server.declared.name, Some(&*server.declared.file));
        if let Some(doubt) = self.unseen.as_ref().or(self.general.as_ref()) {
            return Some(doubt.clone());
        }
        if is_for_an_agent && self.delegation.is_some() {
            return self.delegation.clone();
        }
        if server.declared.config.get("oauth").is_some() {
            return Some(unmodelled(&format!("the {name} server needs a sign-in"), file));
        }
        if server.origin == Origin::Plugin && self.has_a_twin(server) {
            let what =
                format!("Claude Code starts a program only once, and another server is the same as {name}");
            return Some(unmodelled(&what, file));
        }
        let searching = self.session.variable("ENABLE_TOOL_SEARCH", true).unwrap_or_default();
        if searching.starts_with("auto") && server.declared.config["alwaysLoad"] != true {
            return Some(unmodelled("ENABLE_TOOL_SEARCH defers tools only once they are too many", None));
        }
        None
    }

    /// Why a tool that the files do not give may be there all the same.
    pub fn about_cause(&self, cause: &Finding, tool: &str) -> Option<Finding> {
        if cause.code != Code::ServerMissing {
            return None;
        }
        if tool.starts_with(OF_AN_ACCOUNT) {
            return Some(unmodelled(
                "a connector of claude.ai comes with the account that is signed in",
                None,
            ));
        }
        let may_bring_it =
            |plugin: &String| tool.starts_with(&tool_names::spelled(&format!("mcp__{OF_A_PLUGIN}{plugin}_")));
        if let Some(plugin) = self.switched_on().into_iter().find(may_bring_it) {
            return Some(unmodelled(
                &format!("the plugin {plugin} may bring a server that cannot be read here"),
                None,
            ));
        }
        self.unseen.clone()
    }

    /// The names of the plugins that load, and of those that Claude Code would first have to install.
    fn switched_on(&self) -> Vec<String> {
        let mut names: Vec<_> = plugins::enabled(self.session).into_iter().map(|(name, _)| name).collect();
        for (.., switches) in self.session.values(&["enabledPlugins"]) {
            let on = members(&switches).filter(|(_, switch)| **switch != false);
            names.extend(on.filter_map(|(id, _)| id.split('@').next()).map(str::to_owned));
        }
        names
    }

    fn has_a_twin(&self, server: &Candidate) -> bool {
        let target =
            |server: &Candidate| ["command", "args", "url"].map(|key| server.declared.config[key].clone());
        let mut others =
            self.session.server_names().into_iter().filter_map(|name| self.session.server(&name).ok());
        others.any(|other| other.declared.name != server.declared.name && target(&other) == target(server))
    }
}

fn variable(session: &Session) -> Option<Finding> {
    let is_short = |name: &&str| {
        let limit = session.variable(name, true).and_then(|limit| limit.trim().parse::<u128>().ok());
        limit.is_some_and(|limit| limit < WAIT.as_millis())
    };
    let name = MODES
        .into_iter()
        .find(|name| session.is_on(name))
        .or_else(|| TIME_LIMITS.into_iter().find(is_short))?;
    let file = session.values(&["env", name]).first().map(|(_, path, _)| *path);
    Some(unmodelled(&format!("{name} is set"), file))
}

fn unseen_settings(session: &Session) -> Option<Finding> {
    for key in ["policyHelper", "managedMcpServers"] {
        if let Some((_, path, _)) = session.values(&[key]).first() {
            return Some(unmodelled(
                &format!("`{key}` brings settings or servers from elsewhere"),
                Some(path),
            ));
        }
    }
    let cached = session.around.user.folder.join("remote-settings.json");
    let text = std::fs::read_to_string(&cached).unwrap_or_default();
    if members(&serde_json::from_str::<Value>(&text).unwrap_or_default()).next().is_some() {
        return Some(unmodelled("your organisation sends settings when Claude Code signs in", Some(&cached)));
    }
    let profile = Utf8Path::new(PROFILE);
    (session.around.managed.is_some() && profile.exists())
        .then(|| unmodelled("a profile of this machine manages Claude Code", Some(profile)))
}

fn plugins_persona(session: &Session) -> Option<Finding> {
    for (plugin, folder) in plugins::enabled(session) {
        let settings = folder.join("settings.json");
        if session.files.peek(&settings, &["agent"]).is_some() {
            let what = format!("the plugin {plugin} makes the main session one of its agents");
            return Some(unmodelled(&what, Some(&settings)));
        }
    }
    None
}
