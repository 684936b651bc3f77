//! `mcp` rules: the server's entry, and the permission rules for its tools.

use serde_json::Value;

use super::{Paths, tool_names};
use crate::document::{Format, Slot};
use crate::engine::{Certainty, Goal};
use crate::rules::mcp::{Exposure, McpRule};
use crate::rules::servers::{self, Setting};
use crate::rules::values::{Part, Template};
use crate::rules::{Rule, Survey};

pub fn want_server(paths: &Paths, survey: &mut Survey, rule: &Rule<McpRule>) {
    survey.matched(&rule.id);
    survey.enter(&[&paths.folder, &paths.servers_place]);
    want_entry(paths, survey, rule);
    survey.enter(&[&paths.folder]);
}

pub fn want(paths: &Paths, survey: &mut Survey, rule: &Rule<McpRule>) {
    want_server(paths, survey, rule);
    want_permissions(paths, survey, rule);
    if asks(rule, Exposure::Codemode) {
        survey.report(survey.unsupported(rule, "the exposure \"codemode\"", "it runs no scripts"));
    }
    if asks(rule, Exposure::Direct) && asks(rule, Exposure::Deferred) {
        let why = "it loads a server's tools all or none, and another is to be direct";
        survey.report(survey.unsupported(rule, "the exposure \"deferred\"", why));
    }
}

/// Whether the rule wants this exposure for the server or any of its tools.
pub fn asks(rule: &McpRule, exposure: Exposure) -> bool {
    rule.exposure.iter().chain(rule.expose.values()).any(|wanted| *wanted == exposure)
}

fn want_entry(paths: &Paths, survey: &mut Survey, rule: &Rule<McpRule>) {
    let Some(file) = survey.read(&paths.servers, Format::Json) else {
        return;
    };
    survey.target(&file).access = paths.servers_access;
    if let Some(lock) = &paths.servers_lock {
        survey.lock(&file, lock.clone());
    }
    let Some(live) = survey.check(&file, file.value(&["mcpServers", rule.server()])) else {
        return;
    };
    let Some(mut settings) = survey.check(&file, servers::launch(survey, rule, spell)) else {
        return;
    };
    let kind = live.as_ref().and_then(|server| server.get("type"));
    let right = match (&rule.command, kind) {
        (Some(_), _) => "stdio",
        (None, Some(kind)) if kind == "streamable-http" => "streamable-http",
        (None, _) => "http",
    };
    // `codegraph install` writes the type and a stdio server needs none, so neither state is drift.
    if rule.declares() && (live.is_none() || kind.is_some() || rule.url.is_some()) {
        let place = if live.is_none() { 0 } else { settings.len() };
        settings.insert(place, Setting::new(rule, &["type"], right));
    }
    if asks(rule, Exposure::Direct) || asks(rule, Exposure::Deferred) {
        settings.push(Setting::new(rule, &["alwaysLoad"], asks(rule, Exposure::Direct)));
    }
    servers::want_entry(survey, &file, rule, live.as_ref(), settings);
}

fn want_permissions(paths: &Paths, survey: &mut Survey, rule: &Rule<McpRule>) {
    if !rule.allow && !asks(rule, Exposure::Hidden) {
        return;
    }
    let Some(file) = survey.read(&paths.settings, Format::Json) else {
        return;
    };
    let server = format!("mcp__{}", rule.server());
    let all = format!("{server}__*");
    let hidden = rule.expose.iter().filter(|(_, exposure)| **exposure == Exposure::Hidden);
    let mut wanted: Vec<_> =
        hidden.map(|(tool, _)| ("deny", tool_names::spelled(&format!("{server}__{tool}")))).collect();
    if rule.exposure == Some(Exposure::Hidden) {
        if wanted.len() == rule.expose.len() {
            wanted = vec![("deny", all.clone())];
        } else {
            survey.doubt(&file, Certainty::Partial);
            let why = "a deny rule for a server has no exceptions";
            survey.report(survey.unsupported(rule, "the exposure \"hidden\"", why));
        }
    }
    wanted.extend(rule.allow.then(|| ("allow", all.clone())));
    for (list, permission) in wanted {
        let slot = |permission: &str| Slot::member(&["permissions", list], permission);
        let holds =
            |other: &String| *other != permission && matches!(file.document.get(&slot(other)), Ok(Some(_)));
        let goal = if holds(&server) || holds(&all) { Goal::AsIs } else { Goal::Is(true.into()) };
        survey.want(&file, &rule.id, slot(&permission), goal);
    }
}

/// Claude Code expands `${NAME}` in every key, and has no way to escape it.
fn spell(key: &str, template: &Template) -> Result<Value, &'static str> {
    if key == "cwd" {
        return Err("it starts every server in the session's own directory");
    }
    let part = |part: &Part| match part {
        Part::Reference(name) => Ok(format!("${{{name}}}")),
        Part::Text(text) if text.contains("${") => {
            Err("it would take a literal ${ for the start of a variable")
        }
        Part::Text(text) => Ok(text.clone()),
    };
    template.parts().iter().map(part).collect::<Result<String, _>>().map(Value::from)
}
