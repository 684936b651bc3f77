//! The agents of a `source`, written anew with the keys and names that Gemini CLI accepts.

use serde_json::Value;

use super::agent_file::{self, FOLDER, TOOLS};
use super::{Gemini, tool_names};
use crate::document::{header_keys, text};
use crate::harness::translation::{Obstacle, Translator};
use crate::rules::Survey;
use crate::rules::agents::SourceAgent;
use crate::rules::copies::Delivery;

/// How the names of its models start. An agent with another's model would fail at its first request.
const MODELS: [&str; 5] = ["auto", "flash", "gemini", "gemma", "pro"];

pub fn want(gemini: &Gemini, survey: &mut Survey) {
    let rules = survey.rules;
    let entry_for =
        |tool: &str| Some(tool_names::spelled(tool).into_owned()).filter(|it| tool_names::is_valid(it));
    for rule in rules.agents.iter().filter(|rule| rule.source.is_some()) {
        let mut translator = Translator::new(rules, rule, &entry_for);
        for agent in &rule.delivered {
            match translate(&mut translator, agent) {
                Ok(text) => {
                    // Gemini CLI skips subfolders, and a file whose name starts with `_`.
                    let name = format!("{}.md", agent.name.trim_start_matches('_'));
                    let (path, source) = (gemini.folder.join(FOLDER).join(name), &rule.files[agent.index]);
                    Delivery { rule: &rule.id, existing: rule.existing, source }.want_as(survey, &path, text);
                }
                Err(obstacle) => translator.refuse(survey, agent, obstacle),
            }
        }
        translator.finish(survey);
    }
}

fn translate(translator: &mut Translator, source: &SourceAgent) -> Result<String, Obstacle> {
    let mut agent = translator.read(source)?;
    let is_its_model = |model: &str| MODELS.iter().any(|start| model.starts_with(start));
    agent.take_if("model", |model| model == "inherit");
    let keys = [
        ("name", Some(source.name.as_str().into())),
        ("description", agent.take("description").map(Value::from)),
        (TOOLS, agent.tools.take().map(Value::from)),
        ("model", agent.take_if("model", is_its_model).map(Value::from)),
        ("max_turns", agent.take_number("maxTurns").map(Value::from)),
    ];
    let eol = text::eol(agent.body, 0);
    let lines = keys.into_iter().filter_map(|(key, value)| Some(header_keys::spell(key, &value?, eol)));
    let text = format!("---{eol}{}---{eol}{}", lines.collect::<String>(), agent.body);
    if let Some(cause) = agent_file::defect(&text) {
        return Err(Obstacle(
            format!("it would not start there, because {cause}"),
            "correct its source".into(),
        ));
    }
    translator.drop_rest(agent);
    Ok(text)
}
