//! Codex's agents. Each has all the tools of its parent, so rules can change only their other keys.

use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::config::{self, Layer};
use super::spelling::SERVERS;
use super::{CONFIG, Codex, delivery, shapes};
use crate::document::{Format, Slot};
use crate::engine::{File, Files};
use crate::harness::{files_below, members};
use crate::rules::agents::AgentRule;
use crate::rules::tools::ToolRules;
use crate::rules::{Rule, Survey};
use crate::system::finding::{Code, Finding};

pub const FOLDER: &str = "agents";
pub const EVERYTHING: &str = "*";

pub struct Agent {
    pub name: String,
    /// Its own file, or the configuration that declares it.
    pub path: Utf8PathBuf,
    /// None for one that is declared as `[agents.NAME]`.
    pub file: Option<Rc<File>>,
    pub keys: Value,
}

impl Agent {
    pub fn loads(&self) -> Result<(), Finding> {
        let Some(file) = &self.file else { return Ok(()) };
        let linked = file.linked.then(|| "its file is a symbolic link".to_owned());
        let Some(cause) = defect(&self.keys).or(linked) else { return Ok(()) };
        let message = format!("Codex cannot start {}, because {cause}", self.name);
        Err(Finding::warning(Code::AgentNotLoaded, message).at(&self.path).help("correct the file"))
    }
}

/// Why Codex drops an agent with these keys.
pub fn defect(keys: &Value) -> Option<String> {
    let is_missing = |key: &&str| keys[*key].as_str().is_none_or(|text| text.trim().is_empty());
    if let Some(key) = ["name", "description", "developer_instructions"].into_iter().find(is_missing) {
        return Some(format!("it has no `{key}`"));
    }
    let mut servers = members(&keys[SERVERS]);
    let partial = servers
        .find_map(|(name, entry)| Some(format!("its server {name} {}", shapes::server_problem(entry)?)));
    partial.or_else(|| shapes::mistyped(keys).first().map(ToString::to_string))
}

/// The first key that may make Codex drop the agent, as any that it does not know does.
pub fn unknown_key(keys: &Value) -> Option<String> {
    let own = ["name", "description", "nickname_candidates"];
    shapes::unknown(keys).into_iter().find(|key| !own.contains(&key.as_str()))
}

/// The agents of one layer, and what could not be read.
pub fn of_layer(layer: &Layer, files: &Files) -> (Vec<Agent>, Vec<Finding>) {
    let mut agents = Vec::new();
    let declared = layer.content.iter().flat_map(|content| members(&content[FOLDER]));
    for (name, keys) in declared.filter(|(_, keys)| keys.is_object()) {
        agents.push(Agent {
            name: name.clone(),
            path: layer.folder.join(CONFIG),
            file: None,
            keys: keys.clone(),
        });
    }
    let (paths, mut findings) = files_below(&layer.folder.join(FOLDER), files);
    let is_agents = |name: &str| name.ends_with(".toml") && !name.starts_with('.');
    for path in paths.iter().filter(|path| path.file_name().is_some_and(is_agents)) {
        agents.extend(read(path, files).map_err(|it| findings.push(it)).ok().flatten());
    }
    (agents, findings)
}

fn read(path: &Utf8Path, files: &Files) -> Result<Option<Agent>, Finding> {
    let file = files.read(path, Format::Toml)?;
    let keys = config::content(&file)?;
    let name = keys["name"].as_str().or(path.file_stem()).unwrap_or_default().to_owned();
    Ok(file.document.exists().then(|| Agent { name, path: path.to_owned(), file: Some(file.clone()), keys }))
}

/// Whether the rule would leave an agent fewer tools than its parent has.
pub fn narrows(rule: &AgentRule) -> bool {
    let is_limited = rule.tools.exactly.is_some() && rule.grants().all(|tool| tool != EVERYTHING);
    is_limited || !rule.tools.remove.is_empty()
}

pub fn want(codex: &Codex, survey: &mut Survey) {
    let rules = survey.rules;
    if rules.agents.is_empty() {
        return;
    }
    let delivered = delivery::want(codex, survey);
    let (agents, findings) = of_layer(&Layer::read(&codex.folder, survey.files), survey.files);
    for finding in findings {
        survey.suspend_pruning();
        survey.report(finding);
    }
    for agent in &agents {
        let selected = ToolRules::select(&rules.agents, &agent.name, &[]);
        if selected.agree(survey, &agent.name) && !delivered.contains(&agent.path) {
            want_keys(survey, agent, &selected);
        }
    }
    let selects =
        |rule: &Rule<AgentRule>| rule.holds.is_none() && agents.iter().any(|agent| rule.names(&agent.name));
    for rule in rules.agents.iter().filter(|rule| narrows(rule) && selects(rule)) {
        survey.report(survey.unsupported(rule, "the tool list", "an agent has all the tools of its parent"));
    }
    let by_list = rules.agents.iter().filter(|rule| rule.holds.is_some());
    survey.refuse(by_list, "`holds`", "its agents have no tool lists");
}

fn want_keys(survey: &mut Survey, agent: &Agent, selected: &ToolRules) {
    for edit in selected.header_edits() {
        let Some(file) = agent.file.as_ref().filter(|file| file.document.format() == Format::Toml) else {
            let why = format!("{} is declared in config.toml, or copied whole", agent.name);
            survey.report(survey.unsupported(edit.rule, "`header`", &why));
            continue;
        };
        if delivery::takes(survey, &edit) {
            survey.want(file, &edit.rule.id, Slot::key(&[edit.key]), edit.goal);
        }
    }
}
