//! The user's own part of Pi's folder.

use camino::Utf8PathBuf;

use super::{Pi, live};
use crate::document::Format;
use crate::engine::Files;
use crate::harness::inventory::{self, INSTRUCTIONS, Inventory, SKILLS, STATE, Settings, left_out};

const LOADED: &[(&str, &str)] = &[
    ("AGENTS.md", INSTRUCTIONS),
    ("AGENTS.override.md", "instructions-override"),
    ("SYSTEM.md", "system-prompt"),
    ("APPEND_SYSTEM.md", "appended-prompt"),
    ("agents", "agents"),
    ("subagents", "subagents"),
    ("chains", "chains"),
    ("prompts", "commands"),
    ("skills", SKILLS),
    ("extensions", "extensions"),
    ("themes", "themes"),
];

pub fn take(pi: &Pi, files: &Files) -> Inventory {
    let mut beyond = Vec::from_iter(inventory::common_skills(&pi.home));
    if pi.gentle.home != pi.folder {
        beyond.push(left_out("this folder of agents", "it lies outside Pi's own").at(&pi.gentle.home));
    }
    let own_overlays = pi.gentle.config.join("tools.json");
    if own_overlays.exists() {
        beyond.push(left_out("this file", "it lies outside Pi's folder").at(&own_overlays));
    }
    let mut live = live::servers(pi, files);
    // Pi has a key for that, so the entry can be rebuilt as it is.
    for server in live.servers.iter_mut().filter(|server| !server.enabled) {
        server.enabled = true;
        server.other_keys.insert("enabled".to_owned(), false.into());
    }
    let settings = Settings {
        path: pi.settings_file(),
        format: Format::Json,
        refuses: |key, _| (key == "lastChangelogVersion").then_some(STATE),
        below: Vec::new(),
        merged_last: Some("packages"),
        hooks: None,
    };
    Inventory {
        folder: pi.folder.clone(),
        loaded: LOADED,
        // Models and keys, and by custom each extension's options.
        has_json_configuration: true,
        installed: shipped(pi, files).into_iter().map(|path| (path, "gentle-pi installs it")).collect(),
        settings: Some(settings),
        live,
        described: vec![pi.mcp_file()],
        beyond,
    }
}

/// The files that are still as gentle-pi wrote them.
fn shipped(pi: &Pi, files: &Files) -> Vec<Utf8PathBuf> {
    let manifest = pi.gentle.manifest(files);
    let mut shipped = Vec::new();
    for path in manifest.paths() {
        if files.read(&path, Format::Markdown).is_ok_and(|file| manifest.manages(&file)) {
            shipped.push(path);
        }
    }
    shipped
}
