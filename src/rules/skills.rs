//! `skills` rules: every file of a skill's folder is one slot.

use schemars::JsonSchema;
use serde::Deserialize;

use super::checks::require;
use super::pattern::Pattern;
use super::values::is_identifier;
use super::{Abilities, Conventions, Existing, Kind, Problem, SourceFile, State, Survey, copies};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SkillRule {
    /// The folder that holds SKILL.md, relative to the policy file.
    pub source: Option<String>,
    /// "absent" removes the skill's folder.
    pub state: Option<State>,
    /// Who wins when someone else has written one of the skill's files.
    pub existing: Existing,
    /// true has the hooks remind the main session of the skill, once.
    pub remind: bool,
    /// Globs on the names of subagents to remind likewise.
    pub remind_agents: Vec<Pattern>,
}

impl Kind for SkillRule {
    fn validate(&self, name: &str) -> Result<(), Problem> {
        let plain = is_identifier(&name.replace('.', "-")) && !name.starts_with('.');
        require(plain, "", "has a name that cannot be a folder's", "use letters, digits, _ and -")?;
        if self.state == Some(State::Absent) {
            let is_bare = self.source.is_none() && !self.remind && self.remind_agents.is_empty();
            let problem = "has `source` or a reminder beside state = \"absent\"";
            return require(is_bare, "state", problem, "keep one of the two");
        }
        require(self.source.is_some(), "", "has no `source`", "name the folder that holds SKILL.md")
    }

    fn excludes() -> super::Excludes {
        &[("source", &["state"]), ("state", &["source", "remind", "remind_agents"])]
    }

    fn source(&self) -> Option<&str> {
        self.source.as_deref()
    }

    fn take_source(&mut self, files: &[SourceFile], _: &Conventions) -> Result<(), Problem> {
        require(
            self.source.is_none() || files.iter().any(|file| file.path == "SKILL.md" && !file.is_alone),
            "source",
            "has a `source` that holds no SKILL.md",
            "name the folder that holds it, relative to the policy file",
        )
    }

    fn only_removes(&self) -> bool {
        self.state == Some(State::Absent)
    }

    fn want(harness: &dyn Abilities, survey: &mut Survey) {
        let rules = &survey.rules.skills;
        let skills = match harness.skills_folder() {
            Ok(folder) => folder,
            Err(why) => return survey.refuse(rules, "the skill", why),
        };
        for rule in rules {
            let folder = skills.join(&rule.name);
            match rule.state {
                Some(State::Absent) => copies::want_absent(survey, &rule.id, &folder),
                _ => copies::want_in(survey, &rule.id, rule.existing, &rule.files, &folder),
            }
        }
    }
}
