//! What OpenCode has today, for `init` and `export`.

use camino::Utf8Path;
use serde_json::{Value, json};

use super::config::Config;
use super::layer::SERVERS;
use super::names::{self, EVERYTHING};
use super::permissions::{DENY, PERMISSION};
use super::spelling::OpenCodeSpelling;
use super::{OpenCode, defects, instructions};
use crate::document::Format;
use crate::engine::Files;
use crate::harness::declaration::Declaration;
use crate::harness::inventory::{self, INSTRUCTIONS, Inventory, SKILLS, Settings};
use crate::harness::live::{Agent, Live, LiveServer};
use crate::harness::members;
use crate::system::finding::{Code, Finding};

/// By custom, `prompts` holds the texts that `{file:…}` puts into agents.
const LOADED: &[(&str, &str)] = &[
    (instructions::USUAL, INSTRUCTIONS),
    ("agent", "agent"),
    ("agents", "agents"),
    ("command", "command"),
    ("commands", "commands"),
    ("mode", "mode"),
    ("modes", "modes"),
    ("plugin", "plugin"),
    ("plugins", "plugins"),
    ("prompt", "prompt"),
    ("prompts", "prompts"),
    ("skill", "skill"),
    ("skills", SKILLS),
    ("themes", "themes"),
    ("tool", "tool"),
    ("tools", "tools"),
    ("tui.json", "tui"),
    ("tui.jsonc", "tui"),
];

fn servers(config: &Config) -> Live {
    let mut live = Live::default();
    let json = config.layers.iter().filter(|layer| layer.page.is_none());
    live.findings.extend(json.filter_map(|layer| layer.fault.clone()));
    live.findings.extend(
        config
            .unread
            .iter()
            .filter(|it| it.path.as_ref().is_none_or(|it| it.extension() != Some("md")))
            .cloned(),
    );
    for (name, entry) in members(&config.merged[SERVERS]).filter(|(_, entry)| entry.get("type").is_some()) {
        let file = config.origin(&[SERVERS, name, "type"]);
        let declared = Declaration::new(name, file, entry.clone(), &OpenCodeSpelling);
        // OpenCode ignores `env`, and `codemode` is for its next version.
        let described = ["enabled", "disabled", "codemode", "env"];
        live.servers.push(LiveServer::new(declared, entry["enabled"] != false, &described));
    }
    live
}

pub fn describe(opencode: &OpenCode, files: &Files) -> Live {
    let config = Config::governed(opencode, files);
    let (mut live, servers) = (servers(&config), config.server_names());
    for name in config.agents() {
        let Some(definition) = config.definitions(name).next_back() else { continue };
        let (own, permissions) = (&config.agent(name)[PERMISSION], config.permissions(name));
        let listed: Vec<_> =
            permissions.listed().into_iter().map(|key| names::in_policy(key, &servers)).collect();
        let listed: Vec<_> = listed.iter().map(String::as_str).collect();
        let has_list = own[EVERYTHING] == DENY;
        let mut agent = Agent::new(name, &definition.file.path, has_list.then_some(&listed), |_| true);
        let denied = members(own).filter(|(key, _)| *key != EVERYTHING && !permissions.offers(key));
        agent.denied = denied.filter(|_| !has_list).map(|(key, _)| names::in_policy(key, &servers)).collect();
        live.agents.push(agent);
    }
    live
}

pub fn inventory(opencode: &OpenCode, files: &Files) -> Inventory {
    let config = Config::governed(opencode, files);
    let main = opencode.main_file();
    let below = opencode.config_files().into_iter().filter(|path| *path != main).collect();
    let mut beyond = Vec::from_iter(inventory::common_skills(&opencode.environment.home));
    for layer in config.layers.iter().filter(|layer| layer.page.is_none()) {
        let included = defects::included(layer, &opencode.environment.home);
        beyond.extend(included.iter().filter(|path| !is_exported(opencode, path)).map(|path| {
            let message =
                format!("OpenCode does not start without {path}, which only --include would export");
            let help =
                "name it with --include unless it holds a secret, or bring it to the new machine first";
            Finding::warning(Code::NotPortable, message).at(&layer.file.path).help(help)
        }));
    }
    Inventory {
        folder: opencode.folder.clone(),
        loaded: LOADED,
        has_json_configuration: false,
        installed: Vec::new(),
        settings: Some(Settings {
            path: main,
            below,
            format: Format::Jsonc,
            refuses,
            merged_last: None,
            hooks: None,
        }),
        live: servers(&config),
        described: opencode.config_files(),
        beyond,
    }
}

fn is_exported(opencode: &OpenCode, path: &Utf8Path) -> bool {
    let top = path.strip_prefix(&opencode.folder).ok().and_then(|below| below.iter().next());
    top.is_some_and(|top| top.ends_with(".md") || LOADED.iter().any(|(name, _)| *name == top))
}

fn refuses(key: &str, value: &Value) -> Option<&'static str> {
    match key {
        SERVERS => Some(inventory::SERVERS_APART),
        "keybinds" | "theme" | "tui" => Some("OpenCode reads that only from tui.json"),
        _ if !defects::mistyped(&json!({ key: value })).is_empty() => {
            Some("with this value OpenCode does not start")
        }
        _ => None,
    }
}
