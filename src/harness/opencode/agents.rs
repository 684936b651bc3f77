//! `agents`, `blocks` and `lines` rules, on pages, on agents in the JSON and on the built-in ones.

use serde_json::{Value, json};

use super::config::{Config, PRIMARY};
use super::editor::{Editor, Taking};
use super::layer::AGENT;
use super::names::{self, EVERYTHING};
use super::permissions::{ALLOW, EXPLORER, Entry, Origin, PERMISSION};
use super::{OpenCode, defects, delivery, mcp, settings};
use crate::document::ranked::covers;
use crate::engine::{Certainty, Goal, OnDelete};
use crate::harness::withheld::Removal;
use crate::rules::agents::AgentRule;
use crate::rules::headers::KeyEdit;
use crate::rules::markdown::{self, Body, BodyRule};
use crate::rules::tools::ToolRules;
use crate::rules::{Rule, Rules, Survey};
use crate::system::finding::{Code, Finding, Level, RuleId};

pub fn want(opencode: &OpenCode, survey: &mut Survey) {
    if mcp::json_layers(opencode, survey).is_none() {
        return;
    }
    let rules = survey.rules;
    // Each step depends on what the ones before it want of the files.
    if rules.mcp.iter().any(mcp::needs_permissions) {
        let config = settings::foreseen(opencode, survey);
        mcp::want_permissions(opencode, survey, &config);
    }
    if rules.agents.iter().any(|rule| rule.source.is_some()) {
        let config = settings::foreseen(opencode, survey);
        delivery::want(opencode, survey, &config);
    }
    let config = settings::foreseen(opencode, survey);
    markdown::readable::<()>(survey, config.unread.iter().cloned().map(Err).collect());
    let hiding = mcp::all_hiding(rules);
    for name in config.agents() {
        want_agent(opencode, survey, &config, name, &hiding);
    }
    for layer in &config.layers {
        let selected = layer.page.as_ref().map(|name| BodyRule::select(rules, name)).unwrap_or_default();
        if !selected.is_empty() {
            markdown::want_body(survey, &layer.file, &selected, Body::Editable);
        }
    }
}

/// The main session is no agent in other harnesses, so only a rule that names one of its agents selects that.
pub fn select<'a>(rules: &'a Rules, config: &Config, name: &str) -> ToolRules<'a> {
    let is_for_it = |rule: &&Rule<AgentRule>| {
        !PRIMARY.contains(&name) || rule.matches.iter().flatten().any(|pattern| pattern.as_str() == name)
    };
    let (permissions, servers) = (config.permissions(name), config.server_names());
    let listed: Vec<_> =
        permissions.listed().into_iter().map(|key| names::in_policy(key, &servers)).collect();
    let listed: Vec<_> = listed.iter().map(String::as_str).collect();
    ToolRules::select_with(rules.agents.iter().filter(is_for_it), name, &listed, names::meaning)
}

/// The keys that one removal stands for.
pub fn takings<'a>(removal: &Removal<'a>, selected: &ToolRules, servers: &[&str]) -> Vec<Taking<'a>> {
    let given: Vec<_> = selected.grants().flat_map(|(tool, _)| names::keys(tool, servers)).collect();
    let keys = names::keys_of_glob(&removal.pattern, servers);
    keys.into_iter().map(|key| Taking::new(key, &given, removal.rule)).collect()
}

fn want_agent(opencode: &OpenCode, survey: &mut Survey, config: &Config, name: &str, hiding: &[Taking]) {
    let selected = select(survey.rules, config, name);
    if (selected.is_empty() && hiding.is_empty()) || !selected.agree(survey, name) {
        return;
    }
    if let Some((layer, fault)) = config.definitions(name).find_map(|it| Some((it, it.fault.clone()?))) {
        if !selected.is_empty() {
            survey.doubt(&layer.file, Certainty::Partial);
            survey.report(fault);
        }
        return;
    }
    let (mut editor, servers) = (Editor::of_agent(opencode, config, name), config.server_names());
    let removals = Removal::all(&selected, &[]);
    let mut takings: Vec<_> = removals.iter().flat_map(|it| takings(it, &selected, &servers)).collect();
    if name == EXPLORER {
        takings.extend(unasked_for(config, &selected, hiding));
    }
    let takings: Vec<_> = hiding.iter().chain(&takings).collect();
    takings.iter().for_each(|taking| editor.withhold(survey, taking));
    let usual = config.inherited("");
    for (tool, rule) in selected.grants() {
        let keys = names::keys(tool, &servers);
        if keys.is_empty() && !tool.starts_with("mcp__") {
            survey.report(unknown(tool, rule, selected.is_optional(rule)));
        }
        for key in keys.iter().filter(|key| !takings.iter().any(|taking| taking.takes(key))) {
            if selected.is_optional(rule) && !usual.offers(key) {
                continue;
            }
            editor.keep(survey, key, rule);
            editor.renew(survey, key, rule);
            if !editor.now().offers(key)
                && let Some(value) = granting(config, name, key, selected.is_optional(rule))
            {
                editor.put(survey, key, value, rule, OnDelete::TakeBack);
                editor.repeat_exceptions(survey, key, &usual, rule, OnDelete::TakeBack);
            }
        }
    }
    for (tool, rule) in selected.settled() {
        names::keys(tool, &servers).iter().for_each(|key| editor.keep(survey, key, rule));
    }
    // The grant of a whole server brings along the tools of it that are to go.
    takings.iter().for_each(|taking| editor.withhold(survey, taking));
    if !selected.is_empty() {
        want_keys(survey, &editor, &selected);
    }
}

/// A global exception from a hidden server also overrules the explorer's built-in `"*": deny`.
fn unasked_for<'a>(config: &Config, selected: &ToolRules, hiding: &[Taking<'a>]) -> Vec<Taking<'a>> {
    if config.inherited(EXPLORER).offers(EVERYTHING) {
        return Vec::new();
    }
    let (permissions, servers) = (config.permissions(EXPLORER), config.server_names());
    let given: Vec<_> = selected.grants().flat_map(|(tool, _)| names::keys(tool, &servers)).collect();
    let mut takings = Vec::new();
    for taking in hiding {
        for key in taking.spared.iter().filter(|key| !given.iter().any(|wide| covers(wide, key))) {
            if permissions.decisive(key).is_some_and(|entry| entry.origin == Origin::Global) {
                takings.push(Taking::new(key.clone(), &[], taking.rule));
            }
        }
    }
    takings
}

/// An agent's own key overrules the global ones, so it repeats what those say of asking first.
/// None where the user has denied the agent this very tool, and the rule is only `optional`.
fn granting(config: &Config, agent: &str, key: &str, is_optional: bool) -> Option<Value> {
    let (usual, own) = (config.inherited(""), config.permissions(agent));
    let is_denied_by_name =
        own.decisive(key).is_some_and(|it| it.origin == Origin::Agent && it.key != EVERYTHING);
    if is_optional && is_denied_by_name {
        return None;
    }
    let outranked = config.agent(agent)[PERMISSION].get(key).cloned();
    let outranked = outranked.map(|value| Entry { key: key.to_owned(), value, origin: Origin::Agent });
    Some(match outranked.filter(|entry| !entry.hides()) {
        Some(entry) => entry.value,
        None if usual.offers(key) => usual.value_for(key),
        None => ALLOW.into(),
    })
}

fn unknown(tool: &str, rule: &RuleId, is_optional: bool) -> Finding {
    let level = if is_optional { Level::Note } else { Level::Warning };
    let message = format!("OpenCode has no tool {tool}, so {rule} does not give it");
    let help = format!("in `opencode.tools`, use its names: {}", names::BUILT_IN.join(", "));
    Finding::new(level, Code::UnknownTool, message).rule(rule).help(help)
}

fn want_keys(survey: &mut Survey, editor: &Editor, selected: &ToolRules) {
    let Some(last) = editor.places.last() else { return };
    survey.cover(&last.file(survey));
    for edit in selected.header_edits() {
        if let Some(why) = refusal(&edit) {
            survey.report(survey.unsupported(edit.rule, &format!("`header.set.{}`", edit.key), &why));
            continue;
        }
        // Taking a key out of one definition would uncover that of another.
        let first = if edit.goal == Goal::Absent { 0 } else { editor.places.len() - 1 };
        for place in &editor.places[first..] {
            survey.want(&place.file(survey), &edit.rule.id, place.slot(edit.key), edit.goal.clone());
        }
    }
}

/// Why an agent does not get a key of the header.
fn refusal(edit: &KeyEdit) -> Option<String> {
    let Goal::Is(value) = &edit.goal else { return None };
    if let Some(defect) = defects::mistyped(&json!({ AGENT: { "NAME": { edit.key: value } } })).first() {
        return Some(format!("it does not start if {defect}"));
    }
    if edit.key == PERMISSION {
        return Some(
            "the order of its keys would go unchecked; use `tools`, or a `settings` rule".to_owned(),
        );
    }
    if edit.key == "model" && value.as_str().is_some_and(|model| !model.contains('/')) {
        return Some("it starts no agent whose model is not named like provider/model".to_owned());
    }
    let is_unknown = defects::SHAPES.of(&[AGENT, "NAME", edit.key]).is_none();
    (is_unknown && !edit.rule.explicit)
        .then(|| "it sends a key that it does not know to the provider".to_owned())
}
