//! The values with which Codex refuses to start, as far as shapes.txt and the checks here know them.

use std::sync::LazyLock;

use serde_json::Value;

use super::spelling::{HTTP_EXTRAS, SERVERS, STDIO_KEYS};
pub use crate::harness::shapes::Defect;
use crate::harness::shapes::Shapes;
use crate::harness::{members, strings};

/// Each names a file that must exist.
pub const FILE_KEYS: [&str; 3] =
    ["model_instructions_file", "experimental_compact_prompt_file", "model_catalog_json"];
const RESERVED_PROVIDERS: [&str; 3] = ["openai", "ollama", "lmstudio"];

static SHAPES: LazyLock<Shapes> = LazyLock::new(|| Shapes::new(include_str!("shapes.txt")));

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
    let chooses_sandbox = config.get("default_permissions").or(config.get("sandbox_mode")).is_some();
    if members(&config["permissions"]).next().is_some() && !chooses_sandbox {
        defects.push(Defect::new(&["permissions"], "has profiles, but `default_permissions` is not set"));
    }
    defects.extend(provider_defects(config));
    defects
}

/// Of any part of one.
pub fn mistyped(config: &Value) -> Vec<Defect> {
    SHAPES.mistyped(config)
}

/// The keys of which it is not known what Codex takes.
pub fn unknown(config: &Value) -> Vec<String> {
    SHAPES.unknown(config)
}

pub fn server_problem(entry: &Value) -> Option<String> {
    let has = |key: &&str| entry.get(key).is_some();
    let (transport, foreign) = match (has(&"command"), has(&"url")) {
        (false, false) => return Some("has neither `command` nor `url`".to_owned()),
        (true, _) => ("command", [&["url", "http_headers"], HTTP_EXTRAS].concat()),
        (false, true) => ("url", STDIO_KEYS.to_vec()),
    };
    if let Some(key) = foreign.into_iter().chain(["bearer_token"]).find(has) {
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
