//! What keeps OpenCode from starting, and the veto of a change that would bring that about.

use std::rc::Rc;
use std::sync::LazyLock;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::OpenCode;
use super::config::{self, Config};
use super::layer::{AGENT, Layer, SERVERS};
use crate::document::Format;
use crate::engine::{File, Files};
use crate::harness::members;
use crate::harness::shapes::{Defect, Shapes};
use crate::system::disk;
use crate::system::finding::{Code, Finding};

pub static SHAPES: LazyLock<Shapes> = LazyLock::new(|| Shapes::new(include_str!("shapes.txt")));
static LOCAL: LazyLock<Shapes> = LazyLock::new(|| {
    Shapes::new("command strings\ncwd string\nenvironment object\nenvironment.* string\nenabled boolean")
});
static REMOTE: LazyLock<Shapes> = LazyLock::new(|| {
    Shapes::new("url string\nheaders object\nheaders.* string\noauth object|boolean\nenabled boolean")
});
const COLORS: [&str; 7] = ["primary", "secondary", "accent", "success", "warning", "error", "info"];
const DEFAULT_AGENT: &str = "default_agent";

/// One reason for which OpenCode does not start. It never holds a value, which may be a secret.
struct Stop {
    cause: String,
    /// The file that says it, then any whose removal is as much to blame.
    files: Vec<Utf8PathBuf>,
    line: Option<usize>,
}

/// What is wrong with a server's entry, in words that follow its name.
pub fn of_server(entry: &Value, is_nested: bool) -> Option<String> {
    let (shapes, needed) = match entry["type"].as_str() {
        Some("local") => (&LOCAL, "command"),
        Some("remote") => (&REMOTE, "url"),
        _ => return Some("has no `type` of \"local\" or \"remote\"".to_owned()),
    };
    if entry.get(needed).is_none() {
        return Some(format!("has no `{needed}`"));
    }
    let is_number_allowed = !is_nested || entry["enabled"].is_boolean();
    let is_timeout =
        |it: &Value| it.is_object() || (is_number_allowed && it.as_u64().is_some_and(|ms| ms > 0));
    if entry["oauth"] == true || !entry.get("timeout").is_none_or(is_timeout) {
        return Some("has an `oauth` or a `timeout` of the wrong kind".to_owned());
    }
    shapes.mistyped(entry).first().map(|defect| format!("has a wrong value: {defect}"))
}

/// Of any part of a configuration.
pub fn mistyped(content: &Value) -> Vec<Defect> {
    let mut defects = SHAPES.mistyped(content);
    defects.retain(|defect| {
        let value = defect.path.iter().fold(content, |value, key| &value[key]);
        // What a reference stands for is not known here.
        !value.as_str().is_some_and(|text| text.starts_with("{env:") || text.starts_with("{file:"))
    });
    if content["mode"].is_object() {
        defects.extend(mistyped(&json!({ AGENT: content["mode"] })));
    }
    for (name, keys) in members(&content[AGENT]) {
        if keys["color"].as_str().is_some_and(|color| !is_color(color)) {
            let problem = "is neither like \"#FF5733\" nor a theme's colour, such as \"accent\"";
            defects.push(Defect::new(&[AGENT, name, "color"], problem));
        }
    }
    defects
}

fn is_color(color: &str) -> bool {
    let is_hex = |digits: &str| digits.len() == 6 && digits.chars().all(|c| c.is_ascii_hexdigit());
    COLORS.contains(&color) || color.strip_prefix('#').is_some_and(is_hex)
}

fn of_layer(layer: &Layer) -> Vec<Defect> {
    let mut defects = mistyped(&layer.content);
    for (name, entry, is_nested) in layer.servers() {
        // OpenCode takes such an entry for a bare switch.
        if !is_nested && !entry["enabled"].is_boolean() {
            defects.extend(of_server(entry, false).map(|problem| Defect::new(&[SERVERS, name], problem)));
        }
    }
    for (name, keys) in members(&layer.content["command"]) {
        if layer.page.is_none() && keys.get("template").is_none() {
            defects.push(Defect::new(&["command", name], "has no `template`"));
        }
    }
    defects
}

/// The files that `{file:…}` puts into the JSON.
pub fn included(layer: &Layer, home: &Utf8Path) -> Vec<Utf8PathBuf> {
    let lines = layer.file.text().lines().filter(|line| !line.trim_start().starts_with("//"));
    let names = lines.flat_map(|line| line.split("{file:").skip(1)).filter_map(|rest| rest.split_once('}'));
    let known = names.map(|(name, _)| name).filter(|name| !name.is_empty() && !name.contains("{env:"));
    let resolved = known.map(|name| match name.strip_prefix("~/") {
        Some(rest) => home.join(rest),
        None => layer.file.path.with_file_name("").join(name).components().collect(),
    });
    resolved.collect()
}

fn stops(opencode: &OpenCode, config: &Config, files: &Files) -> Vec<Stop> {
    let commands: Vec<_> =
        config.folders.iter().flat_map(|it| config::pages(it, "command", files).0).collect();
    let mut stops = Vec::new();
    for layer in config.layers.iter().chain(&commands) {
        let stop = |cause: String| Stop { cause, files: vec![layer.file.path.clone()], line: None };
        stops.extend(of_layer(layer).iter().map(|defect| stop(defect.to_string())));
        if layer.page.is_some() {
            continue;
        }
        if let Some(fault) = &layer.fault {
            stops.push(Stop { line: fault.line, ..stop("it cannot read this file".to_owned()) });
        }
        for path in included(layer, &opencode.environment.home) {
            if !will_exist(&path, files) {
                let mut stop = stop(format!("a `{{file:…}}` names {path}, which does not exist"));
                stop.files.push(path);
                stops.push(stop);
            }
        }
    }
    let main = config.main_agent();
    if !config.agents().contains(&main) || !config.can_lead(main) {
        let cause = format!("`{DEFAULT_AGENT}` is {main}, which is missing, hidden or only a subagent");
        stops.push(Stop { cause, files: vec![config.origin(&[DEFAULT_AGENT]).to_owned()], line: None });
    }
    stops
}

/// The same plan may deliver the file, or remove it.
fn will_exist(path: &Utf8Path, files: &Files) -> bool {
    let format = if path.extension() == Some("md") { Format::Markdown } else { Format::Whole };
    files.read(path, format).map_or(path.exists(), |file| file.document.exists())
}

pub fn starts(opencode: &OpenCode, config: &Config, files: &Files) -> Result<(), Finding> {
    let Some(Stop { cause, files, line }) = stops(opencode, config, files).into_iter().next() else {
        return Ok(());
    };
    let finding = Finding::warning(Code::BootFails, format!("OpenCode does not start, because {cause}"));
    Err(finding.at(&files[0]).line(line).help("correct it; `opencode debug config` then runs"))
}

/// `changed` holds the files that the plan changes, as they are now.
pub fn vetoes(opencode: &OpenCode, live: &Files, planned: &Files, changed: &[Rc<File>]) -> Vec<Finding> {
    if changed.is_empty() {
        return Vec::new();
    }
    let [before, after] = [live, planned].map(|files| Config::of_session(opencode, files));
    let veto = |suspects: &[Utf8PathBuf], effect: String| {
        let reals: Vec<_> = suspects.iter().map(|path| disk::canonical(path)).collect();
        let file = reals.iter().find_map(|real| changed.iter().find(|file| file.real == *real))?;
        let message = format!("the file is left as it is, because after the change {effect}");
        let help = "make that valid, in the policy or by hand, or delete what holds it";
        Some(Finding::unmet(Code::WouldBreak, message).at(&file.path).help(help))
    };
    let mut vetoes = Vec::new();
    let known = stops(opencode, &before, live);
    for mut stop in stops(opencode, &after, planned) {
        if known.iter().any(|old| (&old.cause, &old.files) == (&stop.cause, &stop.files)) {
            continue;
        }
        if stop.cause.contains(DEFAULT_AGENT) {
            let main = after.main_agent();
            let definitions = before.definitions(main).chain(after.definitions(main));
            stop.files.splice(..0, definitions.map(|layer| layer.file.path.clone()));
        }
        vetoes.extend(veto(&stop.files, format!("{}, and OpenCode would not start", stop.cause)));
    }
    let is_void = |layer: &&Layer| layer.page.is_some() && layer.fault.is_some();
    for layer in after.layers.iter().filter(is_void) {
        if before.layers.iter().filter(is_void).all(|old| old.file.path != layer.file.path) {
            let effect = "its header is not valid YAML, and OpenCode would give the agent every tool";
            vetoes.extend(veto(std::slice::from_ref(&layer.file.path), effect.to_owned()));
        }
    }
    vetoes.dedup_by(|a, b| a.path == b.path);
    vetoes
}
