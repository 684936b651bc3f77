//! `mcp` rules, on Pi's mcp.json.

use serde_json::Value;

use super::Pi;
use super::servers::{Decider, exposure, is_exception};
use super::spelling::{PiSpelling, SERVERS};
use crate::document::{Format, Slot};
use crate::engine::{Goal, Lock};
use crate::harness::members;
use crate::rules::mcp::{Exposure, McpRule};
use crate::rules::pattern::wildcard;
use crate::rules::servers::EntryWants;
use crate::rules::{Existing, Kind, Rule, Rules, Survey};

pub fn want(pi: &Pi, survey: &mut Survey, rule: &Rule<McpRule>) {
    survey.matched(&rule.id);
    let Some(file) = survey.read(&pi.mcp_file(), Format::Json) else {
        return;
    };
    // Pi takes no lock on this file, but gentle-shell does.
    survey.lock(&file, Lock::TokenFile(pi.folder.join(".mcp.json.lock")));
    let base = [SERVERS, rule.server()];
    let Some(live) = survey.check(&file, file.value(&base)) else {
        return;
    };
    if rule.only_removes() {
        return survey.want(&file, &rule.id, Slot::key(&base), Goal::Absent);
    }
    let mut entry = EntryWants::new(survey, rule, &PiSpelling);
    if survey.check(&file, entry.set_fields(survey)).is_none() {
        return;
    }
    if rule.allow {
        survey.note_unsupported(rule, "`allow`", "it has no list of approved tools, and does not ask");
    }
    let server = live.as_ref().unwrap_or(&Value::Null);
    let keep = rule.existing == Existing::Keep;
    if keep && server["enabled"] == false {
        return survey.want(&file, &rule.id, Slot::key(&base), Goal::AsIs);
    }
    // A rule that only hides must not start a server that someone has switched off.
    if server["enabled"].is_boolean() && !rule.only_withholds() {
        entry.set(&["enabled"], true);
    }
    if server["type"].is_string() {
        entry.set_transport(server);
    }
    if let Some(exposure) = rule.exposure {
        entry.set(&["exposure"], exposure.key());
    }
    for (tool, wanted) in &rule.expose {
        // An exact key outranks a pattern and a hidden server, so adding one would overrule the user.
        let overrules = match exposure(server, tool) {
            (_, Decider::Pattern(pattern)) => !rule.expose.contains_key(pattern),
            (live, Decider::Server) => live == "hidden" && rule.exposure != Some(Exposure::Hidden),
            (_, Decider::Key) => false,
        };
        if !(keep && overrules) {
            entry.set(&["toolExposure", tool], wanted.key());
        }
    }
    for key in outranking(survey.rules, rule, server) {
        entry.set(&["toolExposure", key], Exposure::Hidden.key());
    }
    entry.want(survey, &file, &base, live.as_ref());
}

/// Other people's keys of `toolExposure` that would outrank the server or the pattern that the rule hides.
fn outranking<'a>(rules: &Rules, rule: &Rule<McpRule>, server: &'a Value) -> Vec<&'a str> {
    let hidden = rule.hidden();
    let mut keys = Vec::new();
    for (key, _) in members(&server["toolExposure"]) {
        let is_meant = |tools: &&str| wildcard(tools, key) && !is_exception(rules, rule.server(), tools, key);
        if !rule.expose.contains_key(key) && hidden.iter().any(is_meant) {
            keys.push(key.as_str());
        }
    }
    keys
}
