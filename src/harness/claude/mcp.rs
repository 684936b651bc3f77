//! `mcp` rules: the server's entry, and the permission rules for its tools.

use std::rc::Rc;

use serde_json::Value;

use super::spelling::{ClaudeSpelling, SERVERS};
use super::{Paths, tool_names};
use crate::document::{Format, Slot};
use crate::engine::{Certainty, File, Goal};
use crate::harness::members;
use crate::rules::mcp::{Exposure, McpRule};
use crate::rules::servers::EntryWants;
use crate::rules::{Kind, Rule, Survey};

pub fn want_server(paths: &Paths, survey: &mut Survey, rule: &Rule<McpRule>) {
    survey.matched(&rule.id);
    survey.enter(&[&paths.folder, &paths.servers_place]);
    want_entry(paths, survey, rule);
    survey.enter(&[&paths.folder]);
}

pub fn want(paths: &Paths, survey: &mut Survey, rule: &Rule<McpRule>) {
    want_server(paths, survey, rule);
    want_permissions(paths, survey, rule);
    if rule.asks(Exposure::Codemode) {
        survey.report(survey.unsupported(rule, "the exposure \"codemode\"", "it runs no scripts"));
    }
    if rule.asks(Exposure::Direct) && rule.asks(Exposure::Deferred) {
        let why = "it loads a server's tools all or none, and another is to be direct";
        survey.report(survey.unsupported(rule, "the exposure \"deferred\"", why));
    }
}

fn want_entry(paths: &Paths, survey: &mut Survey, rule: &Rule<McpRule>) {
    let Some(file) = survey.read(&paths.servers, Format::Json) else {
        return;
    };
    survey.target(&file).access = paths.servers_access;
    if let Some(lock) = &paths.servers_lock {
        survey.lock(&file, lock.clone());
    }
    let base = [SERVERS, rule.server()];
    let Some(live) = survey.check(&file, file.value(&base)) else {
        return;
    };
    if rule.only_removes() {
        survey.want(&file, &rule.id, Slot::key(&base), Goal::Absent);
        return remove_from_projects(survey, &file, rule);
    }
    let mut entry = EntryWants::new(survey, rule, &ClaudeSpelling);
    if live.is_none() {
        entry.set_transport(&Value::Null);
    }
    if survey.check(&file, entry.set_fields(survey)).is_none() {
        return;
    }
    // `codegraph install` writes the type and a stdio server needs none, so neither state is drift.
    if let Some(live) = live.as_ref().filter(|live| live.get("type").is_some() || rule.url.is_some()) {
        entry.set_transport(live);
    }
    if rule.asks(Exposure::Direct) || rule.asks(Exposure::Deferred) {
        entry.set(&["alwaysLoad"], rule.asks(Exposure::Direct));
    }
    entry.want(survey, &file, &base, live.as_ref());
}

/// `claude mcp add` puts a server into the current project's part of the user's file, unless told otherwise.
fn remove_from_projects(survey: &mut Survey, file: &Rc<File>, rule: &Rule<McpRule>) {
    // That part can hold many megabytes of history.
    if !file.text().contains(&format!("\"{}\"", rule.server())) {
        return;
    }
    let projects = file.value(&["projects"]).ok().flatten().unwrap_or_default();
    for (folder, project) in members(&projects) {
        if project[SERVERS].get(rule.server()).is_some() {
            survey.want(
                file,
                &rule.id,
                Slot::key(&["projects", folder, SERVERS, rule.server()]),
                Goal::Absent,
            );
        }
    }
}

fn want_permissions(paths: &Paths, survey: &mut Survey, rule: &Rule<McpRule>) {
    if !rule.allow && !rule.asks(Exposure::Hidden) {
        return;
    }
    let Some(file) = survey.read(&paths.settings, Format::Json) else {
        return;
    };
    let server = format!("mcp__{}", rule.server());
    let all = format!("{server}__*");
    let hidden = rule.exposed(Exposure::Hidden);
    let mut wanted: Vec<_> =
        hidden.map(|tool| ("deny", tool_names::spelled(&rule.full_name(tool)))).collect();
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
