//! `skills` rules: every file of a skill's folder is one slot.

use camino::Utf8Path;
use schemars::JsonSchema;
use serde::Deserialize;
use walkdir::WalkDir;

use super::checks::require;
use super::pattern::Pattern;
use super::values::is_identifier;
use super::{Abilities, Existing, Kind, Problem, SourceFile, Survey};
use crate::document::{Document, Format, Slot};
use crate::engine::{File, Goal, Want};
use crate::system::disk;
use crate::system::durable::Access;
use crate::system::finding::{Code, Finding};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SkillRule {
    /// The folder that holds SKILL.md, relative to the policy file.
    pub source: Option<String>,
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
        require(self.source.is_some(), "", "has no `source`", "name the folder that holds SKILL.md")
    }

    fn source(&self) -> Option<&str> {
        self.source.as_deref()
    }

    fn validate_source(&self, files: &[SourceFile]) -> Result<(), Problem> {
        let remedy = "name the folder that holds it, relative to the policy file";
        require(
            files.iter().any(|file| file.path == "SKILL.md"),
            "source",
            "has a `source` that holds no SKILL.md",
            remedy,
        )
    }

    fn want(harness: &dyn Abilities, survey: &mut Survey) {
        match harness.skills_folder() {
            Ok(folder) => want_copies(survey, &folder),
            Err(why) => survey.refuse(&survey.rules.skills, "the skill", why),
        }
    }
}

fn want_copies(survey: &mut Survey, folder: &Utf8Path) {
    for rule in &survey.rules.skills {
        for source in rule.files.iter() {
            let Ok(content) = Document::from_bytes(Format::Whole, source.bytes.clone()) else {
                continue;
            };
            let path = folder.join(&rule.name).join(&source.path);
            if survey.files.read(&path, Format::Whole).is_err() && is_blocked_by_us(survey, &path) {
                let message = "an older copy is in this file's way, so it is made once that has gone";
                survey.matched(&rule.id);
                survey.report(Finding::note(Code::InTheWay, message).at(&path).rule(&rule.id));
            } else if let Some(file) = survey.read(&path, Format::Whole) {
                let want = survey.new_want(&rule.id, Slot::File, Goal::Is(content.text().into()));
                survey.add(&file, Want { yields: rule.existing.into(), ..want });
                survey.target(&file).access = match (source.executable, source.private) {
                    (true, true) => Access::PrivateExecutable,
                    (true, false) => Access::Executable,
                    (false, true) => Access::Private,
                    (false, false) => Access::Plain,
                };
                if source.executable && file.document.exists() && !file.executable {
                    survey.report(not_executable(&file).rule(&rule.id));
                }
            }
        }
    }
}

/// Whether the skill had a file where it now has a folder, or the reverse.
fn is_blocked_by_us(survey: &Survey, path: &Utf8Path) -> bool {
    let is_ours = |file: &Utf8Path| (survey.claimed)(disk::canonical(file).as_str(), &Slot::File);
    let mut inside = WalkDir::new(path).min_depth(1).into_iter().flatten();
    path.ancestors().skip(1).any(|above| above.is_file() && is_ours(above))
        || inside.any(|entry| Utf8Path::from_path(entry.path()).is_some_and(is_ours))
}

/// A file that exists keeps its mode, which may be the user's choice.
fn not_executable(file: &File) -> Finding {
    Finding::warning(Code::NotExecutable, "the skill's script is executable, but this copy of it is not")
        .at(&file.path)
        .help("run `chmod +x` on it, or delete it and apply again")
}
