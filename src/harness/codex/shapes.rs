//! The values with which Codex refuses to start, as far as shapes.txt and the checks here know them.

use std::fmt;
use std::sync::LazyLock;

use serde_json::Value;

use super::spelling::{HTTP_KEYS, SERVERS, STDIO_KEYS};
use crate::harness::{members, strings};
use crate::system::finding;

/// Each names a file that must exist.
pub const FILE_KEYS: [&str; 3] =
    ["model_instructions_file", "experimental_compact_prompt_file", "model_catalog_json"];
const RESERVED_PROVIDERS: [&str; 3] = ["openai", "ollama", "lmstudio"];

static SHAPES: LazyLock<Vec<(Vec<&str>, &str)>> = LazyLock::new(|| {
    let lines = include_str!("shapes.txt").lines().filter(|line| !line.starts_with('#'));
    lines
        .filter_map(|line| line.split_once(' '))
        .map(|(path, shape)| (path.split('.').collect(), shape))
        .collect()
});

/// It never holds a value, which may be a secret.
#[derive(PartialEq, Eq)]
pub struct Defect {
    pub path: Vec<String>,
    problem: String,
}

impl Defect {
    pub fn new(path: &[&str], problem: impl Into<String>) -> Self {
        Self { path: path.iter().map(|&key| key.to_owned()).collect(), problem: problem.into() }
    }
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {}", self.path.join("."), self.problem)
    }
}

/// Of a whole configuration.
pub fn defects(config: &Value) -> Vec<Defect> {
    let mut defects = mistyped(config);
    for (name, entry) in members(&config[SERVERS]) {
        defects.extend(server_problem(entry).map(|problem| Defect::new(&[SERVERS, name], problem)));
    }
    if config.get("profile").is_some() {
        defects.push(Defect::new(&["profile"], "is no longer supported"));
    }
    if config["default_permissions"]
        .as_str()
        .is_some_and(|name| !name.starts_with(':') && config["permissions"].get(name).is_none())
    {
        defects.push(Defect::new(&["default_permissions"], "names no table of `permissions`"));
    }
    defects.extend(provider_defects(config));
    defects
}

/// Of any part of one.
pub fn mistyped(config: &Value) -> Vec<Defect> {
    let mut defects = Vec::new();
    walk(config, &mut Vec::new(), &mut |path, value| {
        if let Some(shape) = shape_of(path).filter(|shape| !shape.split('|').any(|one| fits(one, value))) {
            let choices: Vec<_> = shape.split('|').map(in_words).collect();
            defects.push(Defect::new(path, format!("is not {}", finding::either(&choices))));
        }
    });
    defects
}

/// The keys of which it is not known what Codex takes.
pub fn unknown(config: &Value) -> Vec<String> {
    let mut keys = Vec::new();
    walk(config, &mut Vec::new(), &mut |path, value| {
        if !value.is_object() && shape_of(path).is_none() {
            keys.push(path.join("."));
        }
    });
    keys
}

fn walk<'a>(table: &'a Value, path: &mut Vec<&'a str>, visit: &mut dyn FnMut(&[&str], &Value)) {
    for (key, value) in members(table) {
        path.push(key);
        visit(path, value);
        walk(value, path, visit);
        path.pop();
    }
}

fn shape_of(path: &[&str]) -> Option<&'static str> {
    let is_for_it = |keys: &[&str]| {
        keys.len() == path.len() && keys.iter().zip(path).all(|(key, own)| *key == "*" || key == own)
    };
    SHAPES.iter().find(|(keys, _)| is_for_it(keys)).map(|(_, shape)| *shape)
}

fn fits(shape: &str, value: &Value) -> bool {
    match shape {
        "boolean" => value.is_boolean(),
        "string" => value.is_string(),
        "text" => value.as_str().is_some_and(|text| !text.is_empty()),
        "integer" => value.is_i64(),
        "count" => value.as_i64().is_some_and(|number| number >= 0),
        "positive" => value.as_i64().is_some_and(|number| number > 0),
        "seconds" => value.as_f64().is_some_and(|number| number >= 0.0),
        "table" => value.is_object(),
        "array" => value.is_array(),
        "strings" => value.as_array().is_some_and(|all| all.iter().all(Value::is_string)),
        word => value == word.trim_matches('\''),
    }
}

fn in_words(shape: &str) -> &str {
    match shape {
        "boolean" => "a boolean",
        "string" => "a string",
        "text" => "a string with something in it",
        "integer" => "a whole number",
        "count" => "a whole number from 0 up",
        "positive" => "a whole number from 1 up",
        "seconds" => "a number from 0 up",
        "table" => "a table",
        "array" => "an array",
        "strings" => "an array of strings",
        word => word,
    }
}

pub fn server_problem(entry: &Value) -> Option<String> {
    let has = |key: &&str| entry.get(key).is_some();
    let (transport, foreign) = match (has(&"command"), has(&"url")) {
        (false, false) => return Some("has neither `command` nor `url`".to_owned()),
        (true, _) => ("command", HTTP_KEYS),
        (false, true) => ("url", STDIO_KEYS),
    };
    if let Some(key) = foreign.iter().copied().chain(["bearer_token"]).find(has) {
        return Some(format!("has `{key}` beside `{transport}`"));
    }
    let is_odd = |place: &str| !["code_mode", "deferred", "direct"].contains(&place);
    strings(&entry["omit_tools_from"])
        .any(is_odd)
        .then(|| "has an unknown word in `omit_tools_from`".to_owned())
}

fn provider_defects(config: &Value) -> Vec<Defect> {
    // Codex brings these too, and lets a table adjust them.
    let is_bedrock = |name: &str| name.starts_with("amazon-bedrock");
    let providers = &config["model_providers"];
    let mut defects = Vec::new();
    for (name, provider) in members(providers).filter(|(name, _)| !is_bedrock(name)) {
        if RESERVED_PROVIDERS.contains(&name.as_str()) {
            defects.push(Defect::new(&["model_providers", name], "has the name of a built-in provider"));
        } else if provider.get("name").is_none() {
            defects.push(Defect::new(&["model_providers", name], "has no `name`"));
        }
    }
    let is_known =
        |name: &str| RESERVED_PROVIDERS.contains(&name) || is_bedrock(name) || providers.get(name).is_some();
    if config["model_provider"].as_str().is_some_and(|name| !is_known(name)) {
        defects.push(Defect::new(&["model_provider"], "names no table of `model_providers`"));
    }
    defects
}
