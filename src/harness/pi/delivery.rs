//! The agents of a `source`, written anew for the runner in force.

use std::path::MAIN_SEPARATOR;

use camino::{Utf8Path, Utf8PathBuf};

use super::grants::Grants;
use super::runners::McpNames;
use crate::document::{header_keys, text};
use crate::harness::translation::{Obstacle, Translator};
use crate::rules::agents::{AgentRule, SourceAgent};
use crate::rules::copies::Delivery;
use crate::rules::{Rule, Survey, names};

pub const TOOL_NAMES: &[(&str, &str)] = &[
    ("Read", "read"),
    ("Grep", "grep"),
    ("Glob", "find"),
    ("Bash", "bash"),
    ("Edit", "edit"),
    ("Write", "write"),
];

/// The values of Claude Code's `effort` that Pi has for `thinking`.
const EFFORTS: [&str; 4] = ["low", "medium", "high", "xhigh"];

pub fn want(survey: &mut Survey, grants: &Grants, folder: &Utf8Path) {
    let delivers = |rule: &&Rule<AgentRule>| rule.source.is_some() && grants.setup.admits(&rule.only);
    for rule in grants.rules.agents.iter().filter(delivers) {
        let entry_for = |tool: &str| entry_for(grants, tool);
        let mut translator = Translator::new(grants.rules, rule, &entry_for);
        for agent in &rule.delivered {
            let source = &rule.files[agent.index];
            match translate(&mut translator, grants, agent) {
                Ok(text) => {
                    let path = folder.join(file_name(&source.path, grants));
                    Delivery { rule: &rule.id, existing: rule.existing, source }.want_as(survey, &path, text);
                }
                Err(obstacle) => translator.refuse(survey, agent, obstacle),
            }
        }
        translator.finish(survey);
    }
}

fn entry_for(grants: &Grants, tool: &str) -> Option<String> {
    if McpNames::of(tool) != Some(McpNames::Pi) {
        return Some(tool.to_owned());
    }
    let is_given = grants.refusal(tool, grants.setup.runner()).is_none();
    is_given.then(|| names::plain(&names::as_wildcard(tool)))
}

fn file_name(in_source: &Utf8Path, grants: &Grants) -> Utf8PathBuf {
    if grants.setup.runners().iter().all(|runner| runner.loads_subfolders) {
        return in_source.to_owned();
    }
    in_source.as_str().replace(['/', MAIN_SEPARATOR], "-").into()
}

fn translate(translator: &mut Translator, grants: &Grants, source: &SourceAgent) -> Result<String, Obstacle> {
    let mut agent = translator.read(source)?;
    let description = agent.take("description").ok_or_else(|| {
        Obstacle("it has no `description`, without which it is not loaded".into(), "give it one".into())
    })?;
    let tools = match agent.tools.take() {
        Some(tools) if tools.is_empty() => Some(list_from_rules(grants, &source.name)?),
        tools => tools,
    };
    let effort = agent.take_if("effort", |effort| EFFORTS.contains(&effort));
    let keys = [
        ("name", Some(source.name.clone())),
        ("description", Some(description)),
        ("tools", tools.map(|tools| tools.join(", "))),
        ("model", agent.take_model()),
        ("thinking", agent.take("thinking").or(effort)),
    ];
    let eol = text::eol(agent.body, 0);
    let lines =
        keys.into_iter().filter_map(|(key, value)| Some(header_keys::spell(key, &value?.into(), eol)));
    let text = format!("---{eol}{}---{eol}{}", lines.collect::<String>(), agent.body);
    translator.drop_rest(agent);
    Ok(text)
}

/// An empty list would give the runner's default tools, so a rule has to name others.
fn list_from_rules(grants: &Grants, agent: &str) -> Result<Vec<String>, Obstacle> {
    let rules = grants.setup.select(grants.rules, agent, &[], super::conditions::never_waits);
    let given = rules.exactly().map(|(tools, _)| tools).unwrap_or_default();
    let tools: Vec<_> = given.into_iter().filter_map(|tool| entry_for(grants, tool)).collect();
    if tools.is_empty() {
        let defaults = grants.setup.runner().default_tools.join(", ");
        let cause = format!("none of its tools has a counterpart, and an empty list grants {defaults}");
        return Err(Obstacle(cause, "give it a list with `pi.tools.exactly`".into()));
    }
    Ok(tools)
}
