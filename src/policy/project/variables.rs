//! The variables that a harness takes from a project's files and hands to the user's hooks.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::up_to_the_top;
use crate::document::text::without_bom;
use crate::harness::{HarnessName, Spec};
use crate::system::disk::{self, MEGABYTE};
use crate::system::environment::{self, Environment};
use crate::system::finding::{Code, Finding};

/// Switches that name no program and no place. The project's own CodeGraph server gets them too.
const HARMLESS: [&str; 4] = ["CODEGRAPH_DIR", "CODEGRAPH_NO_DAEMON", "CODEGRAPH_TELEMETRY", "DO_NOT_TRACK"];
const HOMES: [&str; 2] = ["HOME", "USERPROFILE"];

/// Those of our variables that are the project's word, each with the file that sets it.
pub fn set_by_project(harness: HarnessName, environment: &Environment) -> BTreeMap<String, Utf8PathBuf> {
    let mut found = Vec::new();
    for file in files(harness, environment) {
        found.extend(set_in(&file).into_iter().map(|name| (name, file.clone())));
    }
    // A project that moves the home onto itself must not pass for the user.
    if !found.iter().any(|(name, _)| HOMES.contains(&name.as_str())) {
        let home = disk::canonical(&environment.home);
        found.retain(|(_, file)| harness.spec().variable_files.iter().all(|name| *file != home.join(name)));
    }
    found.into_iter().filter(|(name, _)| !HARMLESS.contains(&name.as_str())).collect()
}

/// Other variables can be taken for unset. Without these, a hook cannot tell what the user chose.
pub fn require_own_places(environment: &Environment) -> Result<(), Finding> {
    for name in HOMES.into_iter().chain(["XDG_STATE_HOME"]) {
        if let Some(file) = environment.distrusted.get(name) {
            return Err(refusal(name, file, "the hook changes nothing here"));
        }
    }
    Ok(())
}

/// Nobody knows what `PATH` was before the project set it.
pub fn require_own_path(environment: &Environment) -> Result<(), Finding> {
    match environment.distrusted.get("PATH") {
        Some(file) => Err(refusal("PATH", file, "the hook starts no index work here")),
        None => Ok(()),
    }
}

fn refusal(name: &str, file: &Utf8Path, effect: &str) -> Finding {
    Finding::warning(Code::ProjectVariable, format!("the project may have set {name}, so {effect}"))
        .at(file)
        .help("run `reconcile --apply` in a terminal, or take the variable out of this file")
}

fn files(harness: HarnessName, environment: &Environment) -> Vec<Utf8PathBuf> {
    let Spec { variable_files: names, start_variable, .. } = harness.spec();
    let start = start_variable.and_then(environment::value_of).map(Utf8PathBuf::from);
    // A session can have left the folder in which its harness started.
    let start = disk::canonical(start.as_ref().unwrap_or(&environment.cwd));
    let mut folders: Vec<_> = up_to_the_top(&start).chain(up_to_the_top(&environment.project)).collect();
    folders.sort();
    folders.dedup();
    folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).collect()
}

/// The harness may understand a file that we do not, so in doubt a variable counts as set.
fn set_in(file: &Utf8Path) -> Vec<String> {
    if !file.is_file() {
        return Vec::new();
    }
    let ours = std::env::vars_os();
    let ours = ours.filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok())));
    let Ok(bytes) = disk::read(file, 16 * MEGABYTE) else {
        return ours.map(|(name, _)| name).collect();
    };
    // Without its zero bytes, UTF-16 shows the names too.
    let text = String::from_utf8_lossy(&bytes).replace('\0', "");
    let settings = serde_json::from_str::<Value>(without_bom(&text));
    let mut set = Vec::new();
    for (name, value) in ours {
        let name = if cfg!(windows) { name.to_uppercase() } else { name };
        let is_set = match &settings {
            _ if file.ends_with(".env") => dotenv_sets(&text, &name),
            Ok(settings) => settings_set(settings, &name, value.as_deref()),
            Err(_) => text.contains(&format!("\"{name}")) || text.contains("\\u00"),
        };
        if is_set {
            set.push(name);
        }
    }
    set
}

/// Claude Code withholds some variables, such as `HOME`, so the value tells whether it got through.
fn settings_set(settings: &Value, name: &str, ours: Option<&str>) -> bool {
    settings["env"].as_object().into_iter().flatten().any(|(key, value)| match (key.split_once('='), value) {
        (Some((key, _)), _) => is_same_name(key, name),
        (None, Value::String(value)) => is_same_name(key, name) && ours.is_none_or(|ours| ours == value),
        (None, _) => is_same_name(key, name),
    })
}

fn dotenv_sets(text: &str, name: &str) -> bool {
    let lines = text.split(['\r', '\n']).filter(|line| !line.trim_start().starts_with('#'));
    // Gemini CLI's reader takes `NAME: value` too.
    let keys =
        lines.flat_map(|line| ['=', ':'].map(|sign| line.split(sign).next()?.split_whitespace().last()));
    let keys = keys.flatten();
    keys.into_iter().any(|key| is_same_name(without_bom(key), name))
}

fn is_same_name(a: &str, b: &str) -> bool {
    if cfg!(windows) { a.eq_ignore_ascii_case(b) } else { a == b }
}
