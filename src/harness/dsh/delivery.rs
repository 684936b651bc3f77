//! The agents of a `source`, each as a subagent row in every profile.

use serde_json::{Value, json};

use super::agents;
use super::profile::{Layer, Profile, Row, SUBAGENT};
use super::tools::{self, Known};
use crate::document::Slot;
use crate::engine::{Goal, Want};
use crate::harness::translation::{Obstacle, Translator};
use crate::rules::agents::{AgentRule, SourceAgent};
use crate::rules::values::is_identifier;
use crate::rules::{Rule, Survey};

pub const TOOL_NAMES: &[(&str, &str)] = &[
    ("Read", "read"),
    ("Grep", "grep"),
    ("Glob", "glob"),
    ("Bash", "bash"),
    ("Edit", "edit"),
    ("Write", "write"),
    ("WebSearch", "web_search"),
    ("WebFetch", "web_fetch"),
    ("Skill", "skill"),
    ("TodoWrite", "todo_write"),
];

/// What a delivered row's config can hold.
const PATHS: [&[&str]; 6] = [
    &["provider"],
    &["toolName"],
    &["persona"],
    &["toolFilter", "allow"],
    &["toolFilter", "deny"],
    &["agentOptions", "model"],
];

/// Returns the names of the agents that get a row.
pub fn want<'a>(survey: &mut Survey<'a>, profile: &Profile) -> Vec<&'a str> {
    let rules = survey.rules;
    let entry_for = |tool: &str| matches!(tools::known(profile, tool), Known::Yes).then(|| tool.to_owned());
    let mut delivered = Vec::new();
    for rule in rules.agents.iter().filter(|rule| rule.source.is_some()) {
        let mut translator = Translator::new(rules, rule, &entry_for);
        for agent in &rule.delivered {
            let config =
                check_name(profile, &agent.name, &delivered).and_then(|()| translate(&mut translator, agent));
            match config {
                Ok(config) => {
                    want_row(survey, profile, rule, &agent.name, &config);
                    delivered.push(agent.name.as_str());
                }
                Err(obstacle) => translator.refuse(survey, agent, obstacle),
            }
        }
        translator.finish(survey);
    }
    delivered
}

fn row_id(agent: &str) -> String {
    format!("agent-{agent}")
}

/// A subagent is a tool, and DSH does not start with two tools of one name.
fn check_name(profile: &Profile, name: &str, delivered: &[&str]) -> Result<(), Obstacle> {
    let refuse = |cause: &str, remedy: &str| Err(Obstacle(cause.to_owned(), remedy.to_owned()));
    if name.len() > 64 || !is_identifier(name) {
        return refuse("a tool's name has at most 64 letters, digits, _ and -", "rename the agent");
    }
    let id = row_id(name);
    let is_its_own = |row: &Row| {
        row.id.as_ref() == Some(&id) && row.agent() == Some(name) && row.inserted.layer == Layer::Profile
    };
    let own = profile.rows.iter().find(|row| is_its_own(row));
    let is_rival =
        |row: &Row| !is_its_own(row) && (row.id.as_ref() == Some(&id) || row.agent() == Some(name));
    let is_a_tool = own.is_none() && tools::plain_names(profile).contains(&name);
    if is_a_tool || delivered.contains(&name) || profile.rows.iter().any(is_rival) {
        let cause = format!("the profile {} has another tool or row of that name", profile.name);
        return refuse(&cause, "rename one of the two");
    }
    if own.is_some_and(|row| row.config_from.key != row.inserted.key) {
        return refuse(&format!("a patch overrides the config of its row {id}"), "delete the override");
    }
    Ok(())
}

fn translate(translator: &mut Translator, source: &SourceAgent) -> Result<Value, Obstacle> {
    let mut agent = translator.read(source)?;
    if agent.body.split_once("{{").is_some_and(|(_, rest)| rest.contains("}}")) {
        let cause = "DSH takes {{…}} in its text for a variable, and fails the delegation";
        return Err(Obstacle(cause.into(), "write the text without double braces".into()));
    }
    let config = json!({
        "provider": "spawn",
        "toolName": source.name,
        "persona": agent.body.trim().replace("\r\n", "\n"),
        "toolFilter": { "allow": agent.tools },
        "agentOptions": { "model": agent.take_model() },
    });
    translator.drop_rest(agent);
    Ok(config)
}

fn want_row(survey: &mut Survey, profile: &Profile, rule: &Rule<AgentRule>, name: &str, config: &Value) {
    let row = json!({ "id": row_id(name), "name": SUBAGENT, "config": config });
    let row = Row::new(&row, Layer::Profile, &profile.patch);
    let mut config = config.clone();
    for wish in agents::wishes_for(survey, profile, name, &row) {
        grant(&mut config, wish);
    }
    let key = row.inserted.key.as_str();
    let empty = json!({ "name": SUBAGENT, "config": {} });
    survey.want(&profile.patch, &rule.id, Slot::key(&[key]), Goal::Exists(empty));
    for path in PATHS {
        let value = path.iter().fold(&config, |value, key| &value[key]);
        if !value.is_null() {
            let slot = Slot::key(&[&[key, "config"], path].concat());
            let want = survey.new_want(&rule.id, slot, Goal::Is(value.clone()));
            survey.add(&profile.patch, Want { yields: rule.existing.into(), ..want });
        }
    }
}

/// Makes a wish come true in a config in which null stands for a missing key.
fn grant(config: &mut Value, wish: Want) {
    let (Slot::Key { path } | Slot::Member { path, .. }) = &wish.slot else { return };
    let place = path.iter().fold(config, |value, key| &mut value[key]);
    let mut members = place.as_array().cloned().unwrap_or_default();
    match (&wish.slot, wish.goal) {
        (Slot::Member { value, .. }, Goal::Is(_)) if !members.contains(value) => {
            members.push(value.clone());
            *place = members.into();
        }
        (Slot::Member { value, .. }, Goal::Absent) if members.contains(value) => {
            members.retain(|member| member != value);
            *place = members.into();
        }
        (Slot::Key { .. }, Goal::Is(value) | Goal::Exists(value)) => *place = value,
        (Slot::Key { .. }, Goal::Absent) => *place = Value::Null,
        _ => {}
    }
}
