//! An MCP server as Pi sees it in a project, and whether its tools reach the model.

use serde_json::Value;

use super::Pi;
use super::setup::Setup;
use super::spelling::{PiSpelling, SERVERS};
use crate::document::{Format, same};
use crate::engine::Files;
use crate::harness::declaration::Declaration;
use crate::harness::members;
use crate::rules::mcp::{Exposure, McpRule};
use crate::rules::names;
use crate::rules::pattern::wildcard;
use crate::rules::spelling::Field;
use crate::rules::{Kind, Rule, Rules, servers};
use crate::system::finding::{Code, Finding};

const EXPOSURES: [&str; 5] = ["codemode", "codemode-deferred", "deferred", "direct", "hidden"];
/// All that a project's entry may hold if it only adjusts the user's server.
const OVERRIDE_KEYS: [&str; 3] = ["enabled", "exposure", "toolExposure"];

/// What decides a tool's exposure, in the order of precedence.
pub enum Decider<'a> {
    Key,
    Pattern(&'a str),
    Server,
}

/// `tool` may be a pattern itself, which any earlier pattern that covers it outranks.
pub fn exposure<'a>(server: &'a Value, tool: &str) -> (&'a str, Decider<'a>) {
    let tools = &server["toolExposure"];
    let pattern = || tools.as_object()?.iter().find(|(pattern, _)| wildcard(pattern, tool));
    let (value, decider) = match (tools.get(tool).filter(|_| !tool.contains('*')), pattern()) {
        (Some(value), _) => (value, Decider::Key),
        (None, Some((pattern, value))) => (value, Decider::Pattern(pattern)),
        (None, None) => (&server["exposure"], Decider::Server),
    };
    (value.as_str().unwrap_or("codemode"), decider)
}

/// What still lets the model reach a tool that the name or pattern means: a key of `toolExposure`, or
/// the server's own exposure. Keys that `is_spared` are meant to.
pub fn unhidden(server: &Value, tools: &str, is_spared: impl Fn(&str) -> bool) -> Option<String> {
    let by_key = |key: &str, value: &Value| Some(format!("\"{key}\": {value} in `toolExposure`"));
    let (patterns, exact): (Vec<_>, Vec<_>) =
        members(&server["toolExposure"]).partition(|(key, _)| key.contains('*'));
    for (key, value) in exact.into_iter().chain(patterns) {
        if !names::overlap(key, tools) {
            continue;
        }
        if value != "hidden" && !is_spared(key) {
            return by_key(key, value);
        }
        if wildcard(key, tools) {
            return None;
        }
    }
    let whole = server["exposure"].as_str().unwrap_or("codemode");
    (whole != "hidden").then(|| format!("the server's exposure, \"{whole}\""))
}

/// Whether a rule exposes the key as an exception to the pattern that hides it.
pub fn is_exception(rules: &Rules, server: &str, hidden: &str, key: &str) -> bool {
    let exposed = rules.for_server(server).flat_map(|rule| &rule.expose);
    let mut exposed = exposed.filter(|(_, exposure)| **exposure != Exposure::Hidden);
    exposed.any(|(tool, _)| wildcard(hidden, tool) && wildcard(tool, key))
}

impl Pi {
    /// The nearest decision in trust.json, else the default. Without a terminal, "ask" means no.
    pub fn trusts_project(&self, files: &Files) -> bool {
        let trust = self.folder.join("trust.json");
        let decided =
            self.project.ancestors().find_map(|folder| files.peek(&trust, &[folder.as_str()])?.as_bool());
        self.trusted.or(decided).unwrap_or_else(|| {
            files
                .peek(&self.settings_file(), &["defaultProjectTrust"])
                .is_some_and(|default| default == "always")
        })
    }

    /// The server that a session in the project would start, or why there is none.
    pub(super) fn server(&self, files: &Files, name: &str) -> Result<Declaration, Finding> {
        let server = self.configured(files, name)?;
        self.session_setup(files).mcp_off.map_or(Ok(server), Err)
    }

    /// The same, whether or not Pi's own MCP support is on.
    pub(super) fn configured(&self, files: &Files, name: &str) -> Result<Declaration, Finding> {
        let path = self.mcp_file();
        let own = files
            .peek(&path, &[SERVERS, name])
            .map(|config| Declaration::new(name, &path, config, &PiSpelling));
        let in_project = self.project_server(files, name, own.as_ref().filter(|own| defect(own).is_none()));
        let server = in_project.or(own).ok_or_else(|| servers::missing(name, &path))?;
        if let Some(defect) = defect(&server) {
            return Err(server.dropped("Pi", defect));
        }
        if server.config["enabled"] == false {
            let help = match server.file == path {
                true => format!("remove \"enabled\": false, or set existing = \"replace\" in [mcp.{name}]"),
                false => "remove \"enabled\": false".to_owned(),
            };
            let message = format!("the {name} server is disabled, so no agent can call it");
            return Err(Finding::warning(Code::ServerDisabled, message).at(&server.file).help(help));
        }
        Ok(server)
    }

    fn project_server(&self, files: &Files, name: &str, own: Option<&Declaration>) -> Option<Declaration> {
        let file = self.project.join(".pi/mcp.json");
        let entry = files.peek(&file, &[SERVERS, name]).filter(|_| self.trusts_project(files))?;
        let keys = entry.as_object()?;
        let mut config = entry.clone();
        if !["command", "url", "type"].iter().any(|key| keys.contains_key(*key)) {
            config =
                own.filter(|_| keys.keys().all(|key| OVERRIDE_KEYS.contains(&key.as_str())))?.config.clone();
            config.as_object_mut()?.extend(keys.clone());
        }
        let server = Declaration::new(name, &file, config, &PiSpelling);
        (own.is_none() || defect(&server).is_none()).then_some(server)
    }
}

/// Why Pi would refuse the whole entry.
fn defect(server: &Declaration) -> Option<&'static str> {
    let config = &server.config;
    let is_exposure = |value: &Value| value.as_str().is_some_and(|value| EXPOSURES.contains(&value));
    let are_exposures =
        |tools: &Value| tools.as_object().is_some_and(|tools| tools.values().all(is_exposure));
    if !config["command"].is_string() && !config["url"].is_string() {
        Some("it has neither a `command` nor a `url`")
    } else if (server.names_http() && !config["url"].is_string())
        || (config["type"] == "stdio" && !config["command"].is_string())
    {
        Some("its `type` does not fit its `command` or `url`")
    } else if !config.get("timeout").is_none_or(|limit| limit.as_f64().is_some_and(|limit| limit > 0.0)) {
        Some("`timeout` is not a number of seconds above 0")
    } else if !config.get("enabled").is_none_or(Value::is_boolean) {
        Some("`enabled` is neither true nor false")
    } else if !["cwd", "description"].iter().all(|key| config.get(key).is_none_or(Value::is_string)) {
        Some("`cwd` or `description` is not a string")
    } else if !config.get("exposure").is_none_or(is_exposure)
        || !config.get("toolExposure").is_none_or(are_exposures)
    {
        Some("an exposure is not one of codemode, deferred, direct and hidden")
    } else if ![Field::Args, Field::Env, Field::Headers].into_iter().all(|field| server.holds_strings(field))
    {
        Some("`args`, `env` or `headers` holds something other than strings")
    } else if !server.has_known_transport() {
        Some("its `type` is not one of stdio, http and streamable-http")
    } else {
        None
    }
}

/// Whether the tool is in the model's requests, which is the only way that a subagent gets it.
pub fn is_direct(server: &Value, tool: &str) -> bool {
    exposure(server, tool).0 == "direct"
}

/// Says why a tool is not direct, after `claim`.
pub fn not_direct(server: &Declaration, tool: &str, claim: &str) -> Finding {
    let name = &server.name;
    let (code, cause) = match exposure(&server.config, tool) {
        ("hidden", Decider::Server) => (Code::ServerHidden, format!("the {name} server is hidden")),
        (value, Decider::Server) => (Code::ToolNotDirect, format!("the {name} server's exposure is {value}")),
        (value, Decider::Key) => (Code::ToolNotDirect, format!("`toolExposure` sets it to {value}")),
        (value, Decider::Pattern(pattern)) => {
            (Code::ToolNotDirect, format!("the pattern \"{pattern}\" in `toolExposure` sets it to {value}"))
        }
    };
    let place = if tool.contains('*') { "at the top of" } else { "in" };
    let help = format!("set \"{tool}\": \"direct\" {place} the server's `toolExposure`");
    Finding::warning(code, format!("{claim}: {cause}")).at(&server.file).help(help)
}

pub fn review(pi: &Pi, setup: &Setup, files: &Files, rule: &Rule<McpRule>) -> Vec<Finding> {
    let name = rule.server();
    // What cannot be read has been reported as an error already.
    let own = match files.read(&pi.mcp_file(), Format::Json).and_then(|file| file.value(&[SERVERS, name])) {
        Ok(own) if own.as_ref().is_none_or(Value::is_object) => own,
        _ => return Vec::new(),
    };
    if rule.only_removes() {
        let left = pi.running().and_then(|pi| pi.configured(files, name).ok());
        return left.map(|server| servers::remains(rule, &server.file)).into_iter().collect();
    }
    let running = pi.configured(files, name).and_then(|server| setup.mcp_off.clone().map_or(Ok(server), Err));
    let server = match running {
        Ok(server) => server,
        Err(cause) => return rule.misses(cause).into_iter().collect(),
    };
    let mut findings = Vec::new();
    if !own.is_some_and(|own| same(&own, &server.config)) {
        let message = format!(
            "this trusted project overrides the {name} server, so {} may not take effect here",
            rule.id
        );
        let help = "remove the project's entry, or make it say the same";
        findings.push(Finding::warning(Code::ServerOverridden, message).at(&server.file).help(help));
    }
    for tool in rule.exposed(Exposure::Direct) {
        if !is_direct(&server.config, tool) {
            findings.push(not_direct(&server, tool, &format!("{tool} is not offered to subagents")));
        } else if server.config["exposure"] == "hidden" && rule.exposure != Some(Exposure::Hidden) {
            let message =
                format!("the {name} server is hidden, but Pi still offers {tool}, which is set to direct");
            let help = "to hide it too, set it to \"hidden\" in `toolExposure` and use existing = \"keep\"";
            findings.push(Finding::warning(Code::HiddenButDirect, message).at(&server.file).help(help));
        }
    }
    findings.into_iter().map(|finding| finding.rule(&rule.id)).collect()
}
