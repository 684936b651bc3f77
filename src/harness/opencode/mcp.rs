//! `mcp` rules: the server's entry, in the file and the form that it has, and the global `permission`.

use serde_json::Value;

use super::OpenCode;
use super::config::Config;
use super::editor::{Editor, Taking};
use super::layer::{Layer, NESTED, SERVERS};
use super::names::{self, EVERYTHING};
use super::permissions::ALLOW;
use super::spelling::OpenCodeSpelling;
use crate::document::{Format, Slot};
use crate::engine::{Goal, OnDelete};
use crate::rules::mcp::{Exposure, McpRule};
use crate::rules::pattern::Pattern;
use crate::rules::servers::EntryWants;
use crate::rules::spelling::{Field, Spelling};
use crate::rules::{Kind, Rule, Rules, Survey};
use crate::system::durable::Access;
use crate::system::finding::Level;

pub fn want(opencode: &OpenCode, survey: &mut Survey, rule: &Rule<McpRule>) {
    survey.matched(&rule.id);
    let Some(layers) = json_layers(opencode, survey) else { return };
    let Some(main) = layers.iter().find(|layer| layer.file.path == opencode.main_file()) else { return };
    let server = rule.server();
    let mut places = Vec::new();
    for layer in layers.iter().rev() {
        places.extend(layer.places_of(server).into_iter().map(|base| (&layer.file, base)));
    }
    if rule.only_removes() {
        survey.cover(&main.file);
        return places
            .iter()
            .for_each(|(file, base)| survey.want(file, &rule.id, Slot::key(base), Goal::Absent));
    }
    // Each file's entry has to be whole, so one that is only a switch is no place for a field.
    let whole =
        places.iter().position(|(file, base)| file.document.has(&Slot::key(&[base, &["type"][..]].concat())));
    let (file, base) = match whole {
        Some(index) => places.remove(index),
        None if main.places_of(server).is_empty() && main.nests_servers() => {
            (&main.file, vec![SERVERS, NESTED, server])
        }
        None => (&main.file, main.places_of(server).into_iter().next().unwrap_or(vec![SERVERS, server])),
    };
    survey.cover(file);
    if opencode.root.is_none() {
        survey.target(file).access = Access::Private;
    }
    let Some(live) = survey.check(file, file.value(&base)) else { return };
    let mut entry = EntryWants::new(survey, rule, &OpenCodeSpelling);
    entry.set_transport(&Value::Null);
    let is_ours = survey.is_ours(file, &Slot::key(&[&base[..], &["command"]].concat()));
    if let Some(words) = command_line(survey.rules, rule, live.as_ref().unwrap_or_default(), is_ours) {
        entry.set(&["command"], words);
    }
    if survey.check(file, entry.set_fields(survey)).is_none() {
        return;
    }
    // A variable that goes from one file would come back from the one below it.
    for want in entry.wants.iter().filter(|want| want.on_delete == OnDelete::Leave) {
        let inside: Vec<_> = want.slot.key_path().into_iter().flatten().map(String::as_str).collect();
        for (other, base) in &places {
            survey.want(other, &rule.id, Slot::key(&[&base[..], &inside].concat()), Goal::Absent);
        }
    }
    entry.want(survey, file, &base, live.as_ref());
    for exposure in [Exposure::Deferred, Exposure::Codemode].into_iter().filter(|it| rule.asks(*it)) {
        let what = format!("the exposure \"{}\"", exposure.key());
        survey.note_unsupported(rule, &what, "it puts every tool that is not hidden into each request");
    }
}

/// None if one cannot be read, since that may be the one with the server.
pub fn json_layers(opencode: &OpenCode, survey: &mut Survey) -> Option<Vec<Layer>> {
    let mut layers = Vec::new();
    for path in opencode.config_files() {
        let layer = survey.read(&path, Format::Jsonc).map(Layer::json);
        let Some(layer) =
            layer.filter(|it| survey.check(&it.file, it.fault.clone().map_or(Ok(()), Err)).is_some())
        else {
            survey.suspend_pruning();
            return None;
        };
        layers.push(layer);
    }
    Some(layers)
}

/// None if the rule says nothing of it. Arguments that no rule gives stay with someone else's command.
fn command_line(rules: &Rules, rule: &Rule<McpRule>, live: &Value, is_ours: bool) -> Option<Vec<Value>> {
    if rule.command.is_none() && rule.args.is_none() {
        return None;
    }
    let write = |text| OpenCodeSpelling.write_text(Field::Command, text).ok();
    let namesakes = || std::iter::once(rule).chain(rules.for_server(rule.server()));
    let live_command = OpenCodeSpelling.get(live, Field::Command);
    let command = match namesakes().find_map(|rule| rule.command.as_ref()) {
        Some(command) => write(command)?,
        None => live_command.clone()?,
    };
    match namesakes().find_map(|rule| rule.args.as_ref()) {
        Some(args) => std::iter::once(Some(command)).chain(args.iter().map(write)).collect(),
        None if !is_ours && live_command.as_ref() == Some(&command) => live["command"].as_array().cloned(),
        None => Some(vec![command]),
    }
}

pub fn needs_permissions(rule: &Rule<McpRule>) -> bool {
    rule.allow || rule.asks(Exposure::Hidden)
}

/// The keys of the tools that the rule names and does not hide.
fn shown(rule: &Rule<McpRule>) -> Vec<String> {
    let shown = rule.expose.iter().filter(|(_, exposure)| **exposure != Exposure::Hidden);
    shown.map(|(tool, _)| names::of_server(rule.server(), tool)).collect()
}

/// What the rule takes from every agent by one of the names in [`McpRule::hidden`].
pub fn hiding<'a>(rule: &'a Rule<McpRule>, tools: &str) -> Vec<Taking<'a>> {
    let Ok(pattern) = Pattern::try_from(rule.full_name(tools)) else { return Vec::new() };
    let keys = names::keys_of_glob(&pattern, &[rule.server()]);
    keys.into_iter().map(|key| Taking::new(key, &shown(rule), &rule.id)).collect()
}

pub fn all_hiding(rules: &Rules) -> Vec<Taking<'_>> {
    rules
        .mcp
        .iter()
        .flat_map(|rule| rule.hidden().into_iter().flat_map(|tools| hiding(rule, tools)))
        .collect()
}

/// Tools are allowed by default, so `allow` has work only where the user's own keys ask first.
pub fn want_permissions(opencode: &OpenCode, survey: &mut Survey, config: &Config) {
    let rules = survey.rules;
    let mut editor = Editor::global(opencode, config);
    for rule in rules.mcp.iter().filter(|rule| needs_permissions(rule)) {
        let whole = names::of_server(rule.server(), EVERYTHING);
        let is_named_alike =
            |other: &&str| names::of_server(other, "").starts_with(whole.trim_end_matches('*'));
        let alike = config.server_names().into_iter().filter(|it| *it != rule.server()).find(is_named_alike);
        if let Some(other) = alike.filter(|_| rule.hidden().contains(&EVERYTHING) || rule.allow) {
            let why = format!("`{whole}` in its `permission` also means the tools of the server {other}");
            survey.report(
                survey
                    .unsupported(rule, "`allow` or \"hidden\" for a whole server", &why)
                    .level(Level::Warning),
            );
        }
        if rule.allow && alike.is_none() && !rule.hidden().contains(&EVERYTHING) {
            editor.keep(survey, &whole, &rule.id);
            if editor.now().value_for(&whole) == "ask" {
                editor.put(survey, &whole, ALLOW.into(), &rule.id, OnDelete::TakeBack);
            }
        }
    }
    all_hiding(rules).iter().for_each(|taking| editor.withhold(survey, taking));
}
