//! What Gemini CLI has today, for `init` and `export`.

use serde_json::{Value, json};

use super::config::Config;
use super::mcp::{LISTS, TRUST};
use super::spelling::{self, SERVERS};
use super::{Gemini, SETTINGS, agent_file, approval, hooks, settings, tool_names};
use crate::document::{Format, Slot};
use crate::engine::Files;
use crate::harness::declaration::Declaration;
use crate::harness::inventory::{self, CommandHooks, INSTRUCTIONS, Inventory, SKILLS, Settings};
use crate::harness::live::{Agent, Live, LiveServer};
use crate::harness::members;

/// Agents and commands have labels of their own, since no other harness reads their format.
const LOADED: &[(&str, &str)] = &[
    (super::INSTRUCTIONS, INSTRUCTIONS),
    ("agents", "gemini-agents"),
    ("commands", "gemini-commands"),
    ("hooks", "hooks"),
    ("keybindings.json", "gemini-keybindings"),
    ("policies", "gemini-policies"),
    ("skills", SKILLS),
];

pub fn describe(gemini: &Gemini, files: &Files) -> Live {
    let mut live = servers(gemini, files);
    let names = Config::governed(gemini, files).server_names();
    for agent in agent_file::read(&gemini.folder, &names, files) {
        let Some(agent) = live.keep(agent).filter(|agent| agent.defect().is_none()) else { continue };
        let tools: Option<Vec<_>> =
            agent.tools.as_ref().map(|tools| tools.iter().map(String::as_str).collect());
        let is_grantable = |tool: &str| tool_names::is_valid(&tool_names::spelled(tool));
        live.agents.push(Agent::new(&agent.name, &agent.file.path, tools.as_deref(), is_grantable));
    }
    live
}

fn servers(gemini: &Gemini, files: &Files) -> Live {
    let (mut live, path) = (Live::default(), gemini.folder.join(SETTINGS));
    let entries = live.keep(files.read(&path, Format::Jsonc).and_then(|file| file.value(&[SERVERS])));
    let config = Config::governed(gemini, files);
    let approvals = files.read(&gemini.folder.join(approval::OWN_FILE), Format::Toml);
    for (name, entry) in members(&entries.flatten().unwrap_or_default()).filter(|(_, it)| it.is_object()) {
        // At home `allow` is written elsewhere, so a `trust` key comes back only as it is.
        let is_allowed = match &gemini.root {
            Some(_) => entry[TRUST] == true,
            None => {
                let slot = Slot::member(&["rule"], approval::own_rule(name));
                approvals.as_ref().is_ok_and(|file| file.document.has(&slot))
            }
        };
        let described: &[_] = if is_allowed && gemini.root.is_some() { &[TRUST] } else { &[] };
        let declared = Declaration::new(name, &path, entry.clone(), spelling::of_entry(entry));
        let mut server = LiveServer::new(declared, !config.is_switched_off(name), described);
        if is_allowed {
            server.set(&["allow"], true);
        }
        describe_exposure(&mut server, is_allowed || entry[TRUST] == true);
        live.servers.push(server);
    }
    live
}

/// Without approval, not every session has the tools, so they are not called direct.
fn describe_exposure(server: &mut LiveServer, is_approved: bool) {
    let has = |key: &str| server.other_keys.contains_key(key);
    match (has(LISTS.only), has(LISTS.except)) {
        (false, _) if is_approved => server.set(&["exposure"], "direct"),
        (true, false) if is_approved => {
            if let Some(tools) = server.take_names(LISTS.only) {
                server.set(&["exposure"], "hidden");
                tools.iter().for_each(|tool| server.set(&["expose", tool], "direct"));
            }
        }
        _ => {}
    }
    server.describe_hidden(&LISTS);
}

pub fn inventory(gemini: &Gemini, files: &Files) -> Inventory {
    // No event is named, so the hooks stay among the settings, with their own units and names.
    let hooks = CommandHooks { events: &[], is_glue: hooks::is_glue, file: None };
    Inventory {
        folder: gemini.folder.clone(),
        loaded: LOADED,
        has_json_configuration: false,
        installed: Vec::new(),
        settings: Some(Settings {
            path: gemini.folder.join(SETTINGS),
            format: Format::Jsonc,
            refuses,
            below: Vec::new(),
            merged_last: None,
            hooks: Some(hooks),
        }),
        live: servers(gemini, files),
        described: vec![gemini.folder.join(approval::OWN_FILE)],
        beyond: gemini.user.parent().and_then(inventory::common_skills).into_iter().collect(),
    }
}

fn refuses(key: &str, value: &Value) -> Option<&'static str> {
    if key == SERVERS {
        return Some(inventory::SERVERS_APART);
    }
    let is_fatal = !settings::mistyped(&json!({ key: value })).is_empty();
    is_fatal.then_some("with this value Gemini CLI does not start")
}
