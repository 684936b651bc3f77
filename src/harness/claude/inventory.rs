//! The user's own part of Claude Code's folder.

use serde_json::Value;

use super::spelling::SERVERS;
use super::{Paths, live, shapes};
use crate::document::Format;
use crate::engine::Files;
use crate::harness::inventory::{CommandHooks, INSTRUCTIONS, Inventory, SKILLS, STATE, Settings, left_out};
use crate::harness::members;
use crate::system::finding::Finding;

const LOADED: &[(&str, &str)] = &[
    ("CLAUDE.md", INSTRUCTIONS),
    ("agents", "agents"),
    ("commands", "commands"),
    ("rules", "rules"),
    ("skills", SKILLS),
    ("hooks", "hooks"),
    ("output-styles", "output-styles"),
    ("themes", "themes"),
    ("workflows", "workflows"),
    ("keybindings.json", "keybindings"),
];

pub fn take(paths: &Paths, files: &Files) -> Inventory {
    let mut live = live::servers(paths, files);
    // The settings hold the permission already.
    for server in &mut live.servers {
        server.own.retain(|(path, _)| *path != ["allow"]);
    }
    let hooks = CommandHooks { events: super::events::EVENTS, is_glue, file: None };
    Inventory {
        folder: paths.folder.clone(),
        loaded: LOADED,
        has_json_configuration: false,
        installed: Vec::new(),
        settings: Some(Settings {
            path: paths.settings.clone(),
            format: Format::Json,
            refuses,
            below: Vec::new(),
            merged_last: None,
            hooks: Some(hooks),
        }),
        live,
        described: vec![paths.servers.clone()],
        beyond: servers_of_projects(paths, files),
    }
}

fn is_glue(command: &str) -> bool {
    command.contains(" hook claude ") && command.contains(" 2>/dev/null || ")
}

fn refuses(key: &str, value: &Value) -> Option<&'static str> {
    match key {
        "feedbackSurveyState" => Some(STATE),
        SERVERS => Some("Claude Code ignores servers in its settings"),
        _ if !shapes::defects(|top| (top == key).then(|| value.clone())).is_empty() => {
            Some("with this value Claude Code ignores the whole file")
        }
        _ => None,
    }
}

fn servers_of_projects(paths: &Paths, files: &Files) -> Vec<Finding> {
    let projects = files.peek(&paths.servers, &["projects"]).unwrap_or_default();
    let mut findings = Vec::new();
    for (project, state) in members(&projects) {
        for (name, _) in members(&state[SERVERS]) {
            let why = format!("it is for the project {project} alone");
            findings.push(left_out(&format!("the server {name}"), &why).at(&paths.servers));
        }
    }
    findings
}
