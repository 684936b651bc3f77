//! What Codex has today, for `init` and `export`.

use serde_json::Value;

use super::config::{Config, Layer};
use super::mcp::{APPROVAL, GRACE, LISTS};
use super::spelling::{BEARER, CodexSpelling, FILLED_HEADERS, FORWARDED, SERVERS};
use super::{CONFIG, Codex, HOOKS, hooks, offers, shapes};
use crate::document::Format;
use crate::engine::Files;
use crate::harness::declaration::Declaration;
use crate::harness::inventory::{
    CommandHooks, INSTRUCTIONS, Inventory, SERVERS_APART, SKILLS, STATE, Settings,
};
use crate::harness::live::{Live, LiveServer};
use crate::harness::members;

/// Agents and prompts have labels of their own, since no other harness reads their format.
const LOADED: &[(&str, &str)] = &[
    ("AGENTS.md", INSTRUCTIONS),
    ("AGENTS.override.md", "instructions-override"),
    ("agents", "codex-agents"),
    ("prompts", "codex-prompts"),
    ("rules", "codex-rules"),
    ("hooks", "hooks"),
    ("skills", SKILLS),
];

pub fn describe(codex: &Codex, files: &Files) -> Live {
    let mut live = Live::default();
    let content = live.keep(Layer::read(&codex.folder, files).content).unwrap_or_default();
    let config = Config::governed(codex, files);
    for (name, entry) in members(&content[SERVERS]).filter(|(_, entry)| entry.is_object()) {
        let declared = Declaration::new(name, &codex.folder.join(CONFIG), entry.clone(), &CodexSpelling);
        let mut described = vec![FORWARDED, BEARER, FILLED_HEADERS, "enabled"];
        let is_allowed = entry[APPROVAL] == "approve";
        described.extend(is_allowed.then_some(APPROVAL));
        let mut server = LiveServer::new(declared, entry["enabled"] != false, &described);
        if is_allowed {
            server.set(&["allow"], true);
        }
        if codex.root.is_none() && content[GRACE] == 0 && offers::is_listed_as_direct(&config, name) {
            server.set(&["exposure"], "direct");
        }
        server.describe_hidden(&LISTS);
        live.servers.push(server);
    }
    live
}

pub fn inventory(codex: &Codex, files: &Files) -> Inventory {
    let hooks =
        CommandHooks { events: hooks::EVENTS, is_glue: hooks::is_glue, file: Some(codex.folder.join(HOOKS)) };
    Inventory {
        folder: codex.folder.clone(),
        loaded: LOADED,
        has_json_configuration: false,
        installed: vec![(codex.folder.join("skills/.system"), "Codex brings these skills itself")],
        settings: Some(Settings {
            path: codex.folder.join(CONFIG),
            format: Format::Toml,
            refuses,
            below: Vec::new(),
            merged_last: None,
            hooks: Some(hooks),
        }),
        live: describe(codex, files),
        described: vec![codex.folder.join(HOOKS)],
        beyond: Vec::new(),
    }
}

fn refuses(key: &str, value: &Value) -> Option<&'static str> {
    match key {
        "projects" | "notice" => Some(STATE),
        "hooks" => Some("it holds your approvals, and only the hooks of hooks.json are exported"),
        SERVERS => Some(SERVERS_APART),
        _ if !shapes::mistyped(&serde_json::json!({ key: value })).is_empty() => {
            Some("with this value Codex does not start")
        }
        _ => None,
    }
}
