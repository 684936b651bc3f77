//! The agents of a `source`, each as a TOML file.

use std::rc::Rc;

use camino::Utf8PathBuf;
use serde_json::{Map, Value, json};

use super::Codex;
use super::agents::{self, EVERYTHING};
use crate::document::{Document, Fault, Format, Hint, Revision, Slot};
use crate::engine::Goal;
use crate::harness::translation::{Obstacle, Translator};
use crate::rules::Survey;
use crate::rules::agents::SourceAgent;
use crate::rules::copies::Delivery;
use crate::rules::headers::KeyEdit;
use crate::rules::tools::ToolRules;
use crate::rules::values::is_identifier;

/// Codex reads these in an agent's file, and does nothing with them.
const IGNORED: [&str; 2] = ["mcp_servers", "sandbox_mode"];

/// Returns the files that it delivers.
pub fn want(codex: &Codex, survey: &mut Survey) -> Vec<Utf8PathBuf> {
    let rules = survey.rules;
    let mut delivered = Vec::new();
    for rule in rules.agents.iter().filter(|rule| rule.source.is_some()) {
        let entry_for = |tool: &str| Some(tool.to_owned());
        let mut translator = Translator::new(rules, rule, &entry_for);
        for agent in &rule.delivered {
            match translate(survey, &mut translator, agent) {
                Ok(text) => {
                    let path = codex.folder.join(agents::FOLDER).join(format!("{}.toml", agent.name));
                    let source = &rule.files[agent.index];
                    Delivery { rule: &rule.id, existing: rule.existing, source }.want_as(survey, &path, text);
                    delivered.push(path);
                }
                Err(obstacle) => translator.refuse(survey, agent, obstacle),
            }
        }
        if rule
            .delivered
            .iter()
            .any(|agent| delivered.iter().any(|path| path.file_stem() == Some(&agent.name)))
        {
            translator.finish(survey);
        }
    }
    delivered
}

/// Whether an agent's file can take the key. If not, that is reported.
pub fn takes(survey: &mut Survey, edit: &KeyEdit) -> bool {
    let Goal::Is(value) = &edit.goal else { return true };
    let why = match agents::unknown_key(&json!({ edit.key: value })) {
        _ if IGNORED.contains(&edit.key) => "it ignores that in an agent's file".to_owned(),
        Some(key) => {
            format!("`{key}` is not known to be a key of it, and it drops an agent with a strange one")
        }
        None => return true,
    };
    survey.report(survey.unsupported(edit.rule, &format!("`header.set.{}`", edit.key), &why));
    false
}

fn translate(
    survey: &mut Survey,
    translator: &mut Translator,
    source: &SourceAgent,
) -> Result<String, Obstacle> {
    if !is_identifier(&source.name) {
        return Err(Obstacle(
            "its name has more than letters, digits, _ and -".into(),
            "rename the agent".into(),
        ));
    }
    let selected = ToolRules::select(&survey.rules.agents, &source.name, &[]);
    let mut agent = translator.read(source)?;
    let is_narrowed =
        survey.rules.agents.iter().any(|rule| rule.names(&source.name) && agents::narrows(rule));
    if is_narrowed || (agent.tools.is_some() && selected.grants().all(|(tool, _)| tool != EVERYTHING)) {
        return Err(Obstacle(
            "its tools are limited, and Codex would give it all those of its parent".into(),
            "to accept that, set codex.tools.exactly = [\"*\"] in the rule".into(),
        ));
    }
    let mut keys = Map::new();
    keys.insert("name".into(), source.name.as_str().into());
    keys.extend(agent.take("description").map(|text| ("description".into(), text.into())));
    keys.extend(agent.take_model().map(|model| ("model".into(), model.into())));
    keys.insert("developer_instructions".into(), agent.body.trim().replace("\r\n", "\n").into());
    for edit in selected.header_edits().into_iter().filter(|edit| takes(survey, edit)) {
        match edit.goal {
            Goal::Is(value) => keys.insert(edit.key.to_owned(), value),
            Goal::Absent => keys.shift_remove(edit.key),
            _ => None,
        };
    }
    if let Some(cause) = agents::defect(&keys.clone().into()) {
        return Err(Obstacle(format!("Codex would drop it, because {cause}"), "correct its source".into()));
    }
    translator.drop_rest(agent);
    as_toml(&keys).map_err(|fault| Obstacle(fault.cause, fault.remedy))
}

fn as_toml(keys: &Map<String, Value>) -> Result<String, Fault> {
    let mut revision = Revision::new(Rc::new(Document::new(Format::Toml, None)));
    for (key, value) in keys {
        revision.set(&Slot::key(&[key]), Some(value), &Hint::default())?;
    }
    Ok(revision.write()?.text().to_owned())
}
