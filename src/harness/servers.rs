//! The keys that start an MCP server, which all harnesses name alike and spell differently.

use std::rc::Rc;

use serde_json::Value;

use super::{File, Goal, Survey, Yields};
use crate::document::Slot;
use crate::finding::Finding;
use crate::policy::Rule;
use crate::policy::language::{Existing, McpRule};
use crate::policy::values::Template;

/// Spells the text of the named key for one harness, or says why that cannot be done.
pub type Speller = fn(&str, &Template) -> Result<Value, &'static str>;

/// One key inside a server's entry.
pub struct Setting {
    pub path: Vec<String>,
    /// None if the key must not be there.
    pub value: Option<Value>,
    pub yields: Yields,
}

impl Setting {
    pub fn new(rule: &McpRule, path: &[&str], value: impl Into<Value>) -> Self {
        Self { value: Some(value.into()), ..Self::absent(rule, path) }
    }

    pub fn absent(rule: &McpRule, path: &[&str]) -> Self {
        let launches = matches!(path, ["command" | "args" | "cwd" | "url" | "type" | "transport"]);
        let yields =
            if launches && rule.existing == Existing::Keep { Yields::Together } else { rule.existing.into() };
        Self { path: path.iter().map(|&key| key.to_owned()).collect(), value: None, yields }
    }
}

/// The settings for a rule's `command`, `args`, `cwd`, `env`, `url` and `headers`.
pub fn launch(survey: &Survey, rule: &Rule<McpRule>, speller: Speller) -> Result<Vec<Setting>, Finding> {
    let spell = |key: &str, text: &Template| {
        speller(key, text).map_err(|why| survey.unsupported(rule, &format!("`{key}`"), why))
    };
    let mut settings = Vec::new();
    for (key, text, rival) in [("command", &rule.command, "url"), ("url", &rule.url, "command")] {
        if let Some(text) = text {
            settings.extend([Setting::absent(rule, &[rival]), Setting::new(rule, &[key], spell(key, text)?)]);
        }
    }
    if let Some(args) = &rule.args {
        let args = args.iter().map(|arg| spell("args", arg)).collect::<Result<Vec<_>, _>>()?;
        settings.push(Setting::new(rule, &["args"], args));
    }
    if let Some(cwd) = &rule.cwd {
        settings.push(Setting::new(rule, &["cwd"], spell("cwd", cwd)?));
    }
    for (key, variables) in [("env", &rule.env), ("headers", &rule.headers)] {
        for (name, variable) in variables {
            settings.push(match &variable.0 {
                Some(text) => Setting::new(rule, &[key, name], spell(key, text)?),
                None => Setting::absent(rule, &[key, name]),
            });
        }
    }
    Ok(settings)
}

/// Wants the settings below a path.
fn want(survey: &mut Survey, file: &Rc<File>, rule: &Rule<McpRule>, base: &[&str], settings: Vec<Setting>) {
    for Setting { path, value, yields } in settings {
        let path = base.iter().map(|&key| key.to_owned()).chain(path).collect();
        survey.want_unless_set(
            file,
            &rule.id,
            Slot::Key { path },
            value.map_or(Goal::Absent, Goal::Is),
            yields,
        );
    }
}

/// Wants a server in a file's `mcpServers`. A rule that declares none adjusts only what is there.
pub fn want_entry(
    survey: &mut Survey,
    file: &Rc<File>,
    rule: &Rule<McpRule>,
    exists: bool,
    settings: Vec<Setting>,
) {
    let base = ["mcpServers", rule.server()];
    if rule.declares() {
        survey.want(file, &rule.id, Slot::key(&base), Goal::Exists(Value::Object(Default::default())));
    }
    if exists || survey.rules.mcp.iter().any(|other| other.declares() && other.server() == rule.server()) {
        want(survey, file, rule, &base, settings);
    }
}

pub fn missing(server: &str, file: &camino::Utf8Path) -> Finding {
    Finding::warning(
        "server-missing",
        format!("there is no MCP server named {server}, so no agent can call its tools"),
    )
    .at(file)
    .help(format!("add the server, or give [mcp.{server}] a `command` or a `url`"))
}

/// Whether an entry's `args`, `env` or `headers` is absent, or the right container with only strings in it.
pub fn holds_strings(config: &Value, key: &str) -> bool {
    match &config[key] {
        Value::Array(items) => key == "args" && items.iter().all(Value::is_string),
        Value::Object(members) => key != "args" && members.values().all(Value::is_string),
        _ => config.get(key).is_none(),
    }
}
