//! `header` rules on Pi. Where an edit would cost a file its updates, or the file is a package's, the
//! runner's own override takes the value.

use std::collections::HashSet;

use camino::Utf8PathBuf;

use super::agents::{self, Agent};
use super::conditions::never_waits;
use super::runners::{PI_SUBAGENTS, Runner};
use super::setup::Setup;
use super::{Pi, Scope, beyond};
use crate::document::front_matter::{Header, without_comment};
use crate::document::tool_list::ToolList;
use crate::document::{Format, Slot};
use crate::engine::{Files, Goal, Lock};
use crate::rules::headers::KeyEdit;
use crate::rules::{Rules, RunnerName, Survey, markdown};
use crate::system::finding::{Code, Finding, Level};

/// The keys of `agentOverrides` that mean what they do in a header.
const OVERRIDABLE: [&str; 12] = [
    "acceptanceRole",
    "advertise",
    "defaultContext",
    "description",
    "inheritGlobalContext",
    "inheritProjectContext",
    "inheritSkills",
    "model",
    "output",
    "outputMode",
    "systemPromptMode",
    "thinking",
];

/// A key in a runner's settings that outranks one of an agent's header.
struct Override {
    file: Utf8PathBuf,
    slot: Slot,
    lock: Option<Lock>,
}

/// What the rules ask of one agent's header.
pub struct Keys<'a> {
    pi: &'a Pi,
    setup: &'a Setup,
    agent: &'a Agent,
    edits: Vec<KeyEdit<'a>>,
}

impl<'a> Keys<'a> {
    pub fn select(pi: &'a Pi, setup: &'a Setup, rules: &'a Rules, agent: &'a Agent) -> Self {
        let mut edits = Vec::new();
        if rules.agents.iter().any(|rule| !rule.header.is_empty()) {
            let list = agent.list().ok().flatten();
            let listed: Vec<_> = list.iter().flat_map(ToolList::names).collect();
            edits = setup.select(rules, &agent.name, &listed, never_waits).header_edits();
        }
        Self { pi, setup, agent, edits }
    }

    /// The edits that only the agent's file can take.
    pub fn needing_the_file(&self) -> impl Iterator<Item = &KeyEdit<'a>> {
        self.edits.iter().filter(|edit| !edit.is_met_in(&self.agent.file) && self.overrides(edit).is_none())
    }

    pub fn want_in_file(&self, survey: &mut Survey) {
        for edit in &self.edits {
            edit.want(survey, &self.agent.file);
            self.check_comment(survey, edit);
            self.check_outranked(survey, edit);
        }
    }

    /// Leaves the file as it is. `because` says why, for an edit that no override can take.
    pub fn want_beside_file(&self, survey: &mut Survey, code: Code, because: &str, help: &str) {
        let file = &self.agent.file;
        for edit in &self.edits {
            let rule = edit.rule;
            survey.matched(&rule.id);
            if let Some(overrides) = self.overrides(edit) {
                overrides.into_iter().for_each(|place| want_override(survey, edit, place));
            } else if edit.is_met_in(file) {
                survey.cover(file);
                self.check_outranked(survey, edit);
            } else {
                let level = if rule.optional { Level::Note } else { Level::Unmet };
                let message = format!("{} does not change `{}`, because {because}", rule.id, edit.key);
                survey.report(Finding::new(level, code, message).at(&file.path).rule(&rule.id).help(help));
            }
        }
    }

    /// One for each runner, or none if any of them has no way to say it.
    fn overrides(&self, edit: &KeyEdit) -> Option<Vec<Override>> {
        if !matches!(edit.goal, Goal::Is(_)) || !self.setup.is_known() {
            return None;
        }
        self.setup.runners().iter().map(|runner| self.override_of(runner, edit.key)).collect()
    }

    fn override_of(&self, runner: &Runner, key: &str) -> Option<Override> {
        let (pi, name) = (self.pi, self.agent.name.as_str());
        match (runner.name, key) {
            (RunnerName::PiSubagents, _) if OVERRIDABLE.contains(&key) => Some(Override {
                file: pi.settings_file(),
                slot: Slot::key(&["subagents", "agentOverrides", name, key]),
                lock: Some(Lock::Directory(pi.folder.join("settings.json.lock"))),
            }),
            (RunnerName::GentlePi, "model" | "thinking") => Some(Override {
                file: pi.gentle.home.join("subagents.json"),
                slot: Slot::key(&["model_profiles", name, if key == "model" { key } else { "effort" }]),
                lock: None,
            }),
            _ => None,
        }
    }

    fn check_outranked(&self, survey: &mut Survey, edit: &KeyEdit) {
        for place in self.setup.runners().iter().filter_map(|runner| self.override_of(runner, edit.key)) {
            let Ok(settings) = survey.files.read(&place.file, Format::Json) else { continue };
            let Ok(Some(value)) = settings.document.get(&place.slot) else { continue };
            if !edit.is_met_by(Some(&value)) {
                let (id, slot) = (&edit.rule.id, &place.slot);
                let message = format!(
                    "{id} has no effect on `{}` of {}: {slot} outranks it",
                    edit.key, self.agent.name
                );
                let finding = Finding::unmet(Code::HeaderOutranked, message).at(&place.file).rule(id);
                survey.report(finding.help("delete that key, or set it with a `settings` rule instead"));
            }
        }
    }

    fn check_comment(&self, survey: &mut Survey, edit: &KeyEdit) {
        let file = &self.agent.file;
        let field = Header::parse(file.text()).and_then(|header| header.fields(edit.key).last());
        if let (Some(field), Goal::Is(_)) = (field, &edit.goal)
            && without_comment(field.value) != field.value
        {
            let message = format!("the runner takes the comment after `{}` for part of its value", edit.key);
            let finding = Finding::unmet(Code::UnsafeEdit, message).at(&file.path).rule(&edit.rule.id);
            let finding = finding.line(Some(file.line_of(field.line.start)));
            survey.report(finding.help("move the comment to a line of its own"));
        }
    }
}

fn want_override(survey: &mut Survey, edit: &KeyEdit, place: Override) {
    let Some(file) = survey.read(&place.file, Format::Json) else { return };
    survey.want(&file, &edit.rule.id, place.slot, edit.goal.clone());
    if let Some(lock) = place.lock {
        survey.lock(&file, lock);
    }
}

/// For the agents that pi-subagents loads from packages and other folders, if a rule's `match` names them.
/// The packages are those of the `planned` settings.
pub fn want_elsewhere(pi: &Pi, survey: &mut Survey, setup: &Setup, own: &[Agent], planned: &Files) {
    let rules = survey.rules;
    let may_reach = rules.agents.iter().any(|rule| rule.matches.is_some() && !rule.header.is_empty());
    if !may_reach || !matches!(pi.scope, Scope::User) || !setup.runners().contains(&&PI_SUBAGENTS) {
        return;
    }
    let mut seen: HashSet<_> = own.iter().map(|agent| agent.name.clone()).collect();
    let help = "deliver an agent of that name with `source`";
    for (folder, _) in beyond::folders(pi, planned) {
        let paths = agents::list(&folder, true, survey.files).into_iter().flatten().flatten();
        for path in paths.filter(|path| !path.starts_with(pi.home.join(".agents/skills"))) {
            let Some(agent) = markdown::read_agent(survey.files, &path).ok().and_then(Agent::new) else {
                continue;
            };
            if seen.insert(agent.name.clone()) {
                let mut keys = Keys::select(pi, setup, rules, &agent);
                keys.edits.retain(|edit| edit.rule.matches.is_some());
                keys.want_beside_file(survey, Code::AgentElsewhere, "the file is not in Pi's folder", help);
            }
        }
    }
}
