//! The agents of a `source`, each as a page whose `permission` allows only the tools of its list.

use serde_json::{Map, Value};

use super::OpenCode;
use super::config::{Config, INTERNAL, PRIMARY};
use super::names::{self, EVERYTHING};
use super::permissions::{DENY, PERMISSION};
use crate::document::patch::header;
use crate::document::text;
use crate::harness::translation::{Obstacle, Translator};
use crate::rules::Survey;
use crate::rules::agents::SourceAgent;
use crate::rules::copies::Delivery;
use crate::rules::values::is_identifier;

pub fn want(opencode: &OpenCode, survey: &mut Survey, config: &Config) {
    let rules = survey.rules;
    for rule in rules.agents.iter().filter(|rule| rule.source.is_some()) {
        let entry_for = |tool: &str| Some(tool.to_owned());
        let mut translator = Translator::new(rules, rule, &entry_for);
        for agent in &rule.delivered {
            match translate(&mut translator, config, agent) {
                Ok(text) => {
                    let path = opencode.folder.join("agents").join(format!("{}.md", agent.name));
                    let source = &rule.files[agent.index];
                    Delivery { rule: &rule.id, existing: rule.existing, source }.want_as(survey, &path, text);
                }
                Err(obstacle) => translator.refuse(survey, agent, obstacle),
            }
        }
        translator.finish(survey);
    }
}

fn translate(translator: &mut Translator, config: &Config, source: &SourceAgent) -> Result<String, Obstacle> {
    let name = source.name.as_str();
    if !is_identifier(name) {
        return Err(Obstacle("its name has more than letters, digits, _ and -".into(), "rename it".into()));
    }
    if PRIMARY.contains(&name) || INTERNAL.contains(&name) {
        return Err(Obstacle("it would replace an agent that OpenCode needs".into(), "rename it".into()));
    }
    let mut agent = translator.read(source)?;
    let model = agent.take_if("model", |model| model == "inherit" || model.contains('/'));
    let keys = [
        ("description", agent.take("description").map(Value::from)),
        ("mode", Some("subagent".into())),
        ("model", model.filter(|model| model != "inherit").map(Value::from)),
        (PERMISSION, agent.tools.as_ref().map(|tools| only(tools, config))),
    ];
    let eol = text::eol(agent.body, 0);
    let lines: String =
        keys.into_iter().filter_map(|(key, value)| Some(header::lines(key, &value?, eol))).collect();
    let text = format!("---{eol}{lines}---{eol}{}", agent.body);
    translator.drop_rest(agent);
    Ok(text)
}

/// A plain `allow` would overrule what the user's global keys deny or ask about, so each tool repeats those.
fn only(tools: &[String], config: &Config) -> Value {
    let (usual, servers) = (config.inherited(""), config.server_names());
    let mut table = Map::from_iter([(EVERYTHING.to_owned(), DENY.into())]);
    for key in tools.iter().flat_map(|tool| names::keys(tool, &servers)) {
        if usual.offers(&key) {
            table.insert(key.clone(), usual.value_for(&key));
        }
        for (narrower, value) in usual.exceptions(&key) {
            table.shift_remove(&narrower);
            table.insert(narrower, value);
        }
    }
    table.into()
}
