//! Which MCP tools run without asking. A headless session is offered no others.
//!
//! Gemini CLI turns its settings and its policy files into one list of rules, and the highest that fits decides.

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::Gemini;
use super::config::Config;
use super::mcp::TRUST;
use super::spelling::SERVERS;
use super::tool_names::{self, EVERY_SERVER, EVERYTHING};
use crate::document::{Format, Slot};
use crate::engine::{Files, Goal};
use crate::harness::{members, one_or_many, strings};
use crate::rules::mcp::McpRule;
use crate::rules::{Rule, Survey};
use crate::system::finding::{Code, Finding};

/// Installers replace a server's entry whole, and with it a `trust` key. They leave this file alone.
pub const OWN_FILE: &str = "policies/reconcile.toml";
const RULES: &str = "rule";
/// As with `trust`, plan mode still asks.
const MODES: [&str; 3] = ["default", "autoEdit", "yolo"];

/// It has the lowest priority, so that any rule of the user's outranks it.
pub fn own_rule(server: &str) -> Value {
    json!({ "mcpName": server, "toolName": EVERYTHING, "decision": "allow", "priority": 0, "modes": MODES })
}

pub fn want(gemini: &Gemini, survey: &mut Survey, rule: &Rule<McpRule>) {
    let Some(file) = survey.read(&gemini.folder.join(OWN_FILE), Format::Toml) else { return };
    let slot = Slot::member(&[RULES], own_rule(rule.server()));
    let Some(live) = survey.check(&file, file.document.get(&slot).map_err(|it| file.finding(it))) else {
        return;
    };
    let settings = survey.files.read(&gemini.settings_file().path, Format::Jsonc).ok();
    let key = [SERVERS, rule.server(), TRUST];
    let is_trusted = settings.is_some_and(|it| it.value(&key).is_ok_and(|it| it == Some(true.into())));
    if live.is_some() || !is_trusted {
        survey.want(&file, &rule.id, slot, Goal::Is(true.into()));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Decision {
    Allow,
    Ask,
    Deny,
}

struct Entry {
    /// A full name, or one of Gemini CLI's three wildcards.
    tool: String,
    decision: Decision,
    priority: u64,
    /// What to call it in a finding.
    source: String,
    file: Utf8PathBuf,
}

/// The rules that bear on a headless session, highest first.
#[derive(Default)]
pub struct Approvals {
    entries: Vec<Entry>,
    /// A file with a rule that depends on more than the tool's name.
    pub unmodelled: Option<Utf8PathBuf>,
}

impl Approvals {
    pub fn read(gemini: &Gemini, config: &Config, files: &Files) -> Self {
        let mode = match config.merged["general"]["defaultApprovalMode"].as_str() {
            Some("auto_edit") => "autoEdit",
            Some("plan") => "plan",
            _ => "default",
        };
        let mut approvals = Self::default();
        for path in policy_files(gemini, config, files) {
            let Some(file) = files.read(&path, Format::Toml).ok().filter(|file| !file.linked) else {
                continue;
            };
            let rules = file.value(&[RULES]).ok().flatten().unwrap_or_default();
            // One invalid rule voids its file.
            if let Some(rules) = rules.as_array().filter(|rules| rules.iter().all(is_valid)) {
                rules.iter().for_each(|rule| approvals.add_rule(rule, mode, &path));
            }
        }
        approvals.add_settings(config, mode == "plan");
        approvals.entries.sort_by_key(|entry| std::cmp::Reverse(entry.priority));
        approvals
    }

    fn add_rule(&mut self, rule: &Value, mode: &str, file: &Utf8PathBuf) {
        let is_for_mode =
            strings(&rule["modes"]).next().is_none() || strings(&rule["modes"]).any(|it| it == mode);
        if !is_for_mode || rule["interactive"] == true || rule.get("subagent").is_some() {
            return;
        }
        let mut decision = match rule["decision"].as_str() {
            Some("deny") => Decision::Deny,
            Some("allow") => Decision::Allow,
            _ => Decision::Ask,
        };
        if ["argsPattern", "commandPrefix", "commandRegex"].iter().any(|key| rule.get(key).is_some()) {
            // Only some calls are denied, so the tool stays in the request.
            if decision == Decision::Deny {
                return;
            }
            decision = Decision::Ask;
        }
        let server = rule["mcpName"].as_str();
        for tool in one_or_many(&rule["toolName"]).iter().filter_map(Value::as_str) {
            let tool = match server {
                Some(EVERYTHING) if tool == EVERYTHING => EVERY_SERVER.to_owned(),
                Some(server) => format!("mcp_{server}_{tool}"),
                None => tool.to_owned(),
            };
            if rule.get("toolAnnotations").is_some() || server == Some(EVERYTHING) && tool != EVERY_SERVER {
                self.unmodelled = Some(file.clone());
                continue;
            }
            let priority = rule["priority"].as_u64().unwrap_or_default();
            let source = "a rule of this file".to_owned();
            self.entries.push(Entry { tool, decision, priority, source, file: file.clone() });
        }
    }

    /// Each setting has a fixed place among the priorities of the user's files.
    fn add_settings(&mut self, config: &Config, is_planning: bool) {
        let settings = &config.merged;
        let mut add = |key: [&str; 2], tool: String, decision, priority| {
            let (source, file) = (format!("`{}`", key.join(".")), config.origin(&key));
            self.entries.push(Entry { tool, decision, priority, source, file });
        };
        let lists = [("confirmationRequired", Decision::Ask, 350), ("allowed", Decision::Allow, 300)];
        for (key, decision, priority) in lists {
            for tool in strings(&settings["tools"][key]) {
                add(["tools", key], tool.split('(').next().unwrap_or(tool).to_owned(), decision, priority);
            }
        }
        for tool in config.gathered(["tools", "exclude"]) {
            add(["tools", "exclude"], tool.to_owned(), Decision::Deny, 400);
        }
        if is_planning {
            return;
        }
        if let Some(core) = settings["tools"].get("core").filter(|core| core.is_array()) {
            strings(core).for_each(|tool| add(["tools", "core"], tool.to_owned(), Decision::Allow, 250));
            add(["tools", "core"], EVERYTHING.to_owned(), Decision::Deny, 240);
        }
        let allows_all = settings["mcp"]["autoAllowInHeadless"] == true;
        for (server, entry) in members(&settings[SERVERS]) {
            let is_allowed = allows_all || strings(&settings["mcp"]["allowed"]).any(|it| it == server);
            if entry[TRUST] == true || is_allowed {
                let priority = if entry[TRUST] == true { 200 } else { 100 };
                add([SERVERS, server], format!("mcp_{server}_*"), Decision::Allow, priority);
            }
        }
    }

    /// Whether a headless request holds the tool or, with no tool, the server's tools as a whole.
    pub fn offer(&self, config: &Config, server: &str, tool: Option<&str>) -> Result<(), Finding> {
        let name = tool_names::of_server(server, tool.unwrap_or(EVERYTHING));
        let whole_server = format!("mcp_{server}_*");
        let fits = |entry: &&Entry| [EVERYTHING, EVERY_SERVER, &whole_server, &name].contains(&&*entry.tool);
        let denied = |source: &str, file| {
            let finding = Finding::warning(Code::ToolDenied, format!("{source} keeps {name} from the model"));
            Err(finding.at(file).help("change that, if the tool is meant to be offered"))
        };
        // This one list takes a tool's bare name too.
        if config.gathered(["tools", "exclude"]).any(|excluded| Some(excluded) == tool || excluded == name) {
            return denied("`tools.exclude`", &config.origin(&["tools", "exclude"]));
        }
        match self.entries.iter().find(fits) {
            Some(entry) if entry.decision == Decision::Deny => denied(&entry.source, &entry.file),
            Some(_) => Ok(()),
            None => Err(unapproved(config, server, &name)),
        }
    }
}

fn unapproved(config: &Config, server: &str, tool: &str) -> Finding {
    let message =
        format!("{tool} needs approval, so only an interactive session of Gemini CLI is offered it");
    let help = match strings(&config.merged["policyPaths"]).next() {
        Some(_) => {
            format!("set allow = true in [mcp.{server}], and list the folder `policies` in `policyPaths`")
        }
        None => format!("set allow = true in [mcp.{server}], and apply"),
    };
    Finding::warning(Code::ToolUnapproved, message).at(&config.origin(&[SERVERS, server])).help(help)
}

/// `policyPaths` takes the place of the user's folder.
fn policy_files(gemini: &Gemini, config: &Config, files: &Files) -> Vec<Utf8PathBuf> {
    let mut places: Vec<_> = strings(&config.merged["policyPaths"]).map(|it| gemini.resolve(it)).collect();
    if places.is_empty() {
        places.push(gemini.user.join("policies"));
    }
    let mut paths = Vec::new();
    for place in places {
        if place.is_file() {
            paths.push(place);
        } else {
            let entries = files.list(&place).unwrap_or_default();
            paths.extend(entries.into_iter().map(|(name, _)| place.join(name)));
        }
    }
    paths.retain(|path| path.extension() == Some("toml"));
    paths
}

fn is_valid(rule: &Value) -> bool {
    matches!(rule["decision"].as_str(), Some("allow" | "deny" | "ask_user"))
        && rule["priority"].as_u64().is_some_and(|priority| priority <= 999)
        && one_or_many(&rule["toolName"]).iter().all(Value::is_string)
        && strings(&rule["modes"]).all(|mode| mode == "plan" || MODES.contains(&mode))
}
