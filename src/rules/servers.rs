//! The keys that start an MCP server, which all harnesses name alike and spell differently.

use std::rc::Rc;

use serde_json::Value;

use super::mcp::{Exposure, McpRule};
use super::values::Template;
use super::{Existing, Rule, Survey};
use crate::document::Slot;
use crate::engine::{File, Goal, OnDelete, Want, Yields};
use crate::system::finding::{Code, Finding};

/// Spells the text of the named key for one harness, or says why that cannot be done.
pub type Speller = fn(&str, &Template) -> Result<Value, &'static str>;

/// One key inside a server's entry.
pub struct Setting {
    pub path: Vec<String>,
    /// None if the key must not be there.
    pub value: Option<Value>,
    pub yields: Yields,
    pub on_delete: OnDelete,
}

impl Setting {
    pub fn new(rule: &McpRule, path: &[&str], value: impl Into<Value>) -> Self {
        Self { value: Some(value.into()), on_delete: OnDelete::TakeBack, ..Self::absent(rule, path) }
    }

    /// A key that belongs to the command or address that the rule replaces, and comes back with it.
    fn displaced(rule: &McpRule, key: &str) -> Self {
        Self { on_delete: OnDelete::TakeBack, ..Self::absent(rule, &[key]) }
    }

    pub fn absent(rule: &McpRule, path: &[&str]) -> Self {
        let launches = matches!(path, ["command" | "args" | "cwd" | "url" | "type" | "transport"]);
        let yields =
            if launches && rule.existing == Existing::Keep { Yields::Together } else { rule.existing.into() };
        Self {
            path: path.iter().map(|&key| key.to_owned()).collect(),
            value: None,
            yields,
            on_delete: OnDelete::Leave,
        }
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
            settings.extend([Setting::displaced(rule, rival), Setting::new(rule, &[key], spell(key, text)?)]);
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

/// The keys that go when the rule's `command` or `url` takes the place of someone else's: arguments
/// belong to their command, and each transport has its own keys. `is_ours` is asked about a key of `live`.
pub fn displaced(
    survey: &Survey,
    rule: &Rule<McpRule>,
    settings: &[Setting],
    live: &Value,
    is_ours: impl Fn(&str) -> bool,
) -> Vec<Setting> {
    let (key, others): (_, &[&str]) = match rule.command {
        Some(_) => ("command", &["args", "headers"]),
        None => ("url", &["args", "cwd", "env"]),
    };
    let Some(wanted) = settings.iter().find(|setting| setting.path == [key]) else {
        return Vec::new();
    };
    let is_replaced = live.get(key) != wanted.value.as_ref() || is_ours(key);
    if !rule.declares() || rule.existing == Existing::Keep || !is_replaced {
        return Vec::new();
    }
    let is_set =
        |key: &str| survey.rules.mcp.iter().any(|other| other.server() == rule.server() && other.sets(key));
    others.iter().filter(|key| !is_set(key)).map(|key| Setting::displaced(rule, key)).collect()
}

impl McpRule {
    /// Whether the rule gives the key a value, or something inside it.
    fn sets(&self, key: &str) -> bool {
        match key {
            "args" => self.args.is_some(),
            "cwd" => self.cwd.is_some(),
            "env" => self.env.values().any(|variable| variable.0.is_some()),
            "headers" => self.headers.values().any(|variable| variable.0.is_some()),
            _ => false,
        }
    }

    /// The names and patterns of the tools that the rule hides, without the server's prefix.
    pub fn hidden(&self) -> Vec<&str> {
        let single = self.expose.iter().filter(|(_, exposure)| **exposure == Exposure::Hidden);
        let whole = (self.exposure == Some(Exposure::Hidden)).then_some("*");
        whole.into_iter().chain(single.map(|(tool, _)| tool.as_str())).collect()
    }
}

impl Rule<McpRule> {
    /// Whether the rule does nothing but take away, so that it holds where the server does not run.
    pub fn only_withholds(&self) -> bool {
        let gives = self.declares()
            || self.allow
            || ["args", "cwd", "env", "headers"].iter().any(|key| self.sets(key))
            || self.exposure.iter().chain(self.expose.values()).any(|wanted| *wanted != Exposure::Hidden);
        let takes = !self.hidden().is_empty() || !self.env.is_empty() || !self.headers.is_empty();
        takes && !gives
    }
}

/// Wants the settings below a path.
fn want(survey: &mut Survey, file: &Rc<File>, rule: &Rule<McpRule>, base: &[&str], settings: Vec<Setting>) {
    for Setting { path, value, yields, on_delete } in settings {
        let path = base.iter().map(|&key| key.to_owned()).chain(path).collect();
        let want = survey.new_want(&rule.id, Slot::Key { path }, value.map_or(Goal::Absent, Goal::Is));
        survey.add(file, Want { yields, on_delete, ..want });
    }
}

/// Wants a server in a file's `mcpServers`. A rule that declares none adjusts only what is there.
pub fn want_entry(
    survey: &mut Survey,
    file: &Rc<File>,
    rule: &Rule<McpRule>,
    live: Option<&Value>,
    mut settings: Vec<Setting>,
) {
    let base = ["mcpServers", rule.server()];
    if let Some(live) = live {
        let is_ours = |key: &str| survey.is_ours(file, &Slot::key(&[base[0], base[1], key]));
        settings.extend(displaced(survey, rule, &settings, live, is_ours));
    }
    if rule.declares() {
        survey.want(file, &rule.id, Slot::key(&base), Goal::Exists(Value::Object(Default::default())));
    }
    if live.is_some()
        || survey.rules.mcp.iter().any(|other| other.declares() && other.server() == rule.server())
    {
        want(survey, file, rule, &base, settings);
    }
}

pub fn missing(server: &str, file: &camino::Utf8Path) -> Finding {
    Finding::warning(
        Code::ServerMissing,
        format!("there is no MCP server named {server}, so no agent can call its tools"),
    )
    .at(file)
    .server(server)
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
