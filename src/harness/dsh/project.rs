//! All that DSH takes from a project's policy: blocks in its instructions.

use camino::{Utf8Path, Utf8PathBuf};

use crate::engine::Files;
use crate::harness::{Harness, HarnessName};
use crate::rules::settings::SettingsFile;
use crate::rules::{self, Abilities, Ability, Survey};

const WHY: &str = "in a project, it takes only blocks in instructions";

/// Holds the project's root.
pub struct Instructions(pub Utf8PathBuf);

impl Harness for Instructions {
    fn name(&self) -> HarnessName {
        super::NAME
    }

    fn folders(&self) -> Vec<&Utf8Path> {
        vec![&self.0]
    }

    fn survey(&self, survey: &mut Survey) {
        rules::want(self, survey);
    }
}

impl Abilities for Instructions {
    fn instruction_files(&self, _: &Files) -> Vec<Utf8PathBuf> {
        let files = ["AGENTS.md", "CLAUDE.md"].map(|name| self.0.join(name));
        vec![files.iter().find(|path| path.exists()).unwrap_or(&files[0]).clone()]
    }

    fn want_servers(&self, _: &mut Survey) -> Ability {
        Err(WHY)
    }

    fn settings(&self) -> Ability<SettingsFile> {
        Err(WHY)
    }

    fn hooks(&self) -> Ability<SettingsFile> {
        Err(WHY)
    }

    fn files_folder(&self) -> Ability<Utf8PathBuf> {
        Err(WHY)
    }

    fn skills_folder(&self) -> Ability<Utf8PathBuf> {
        Err(WHY)
    }

    fn want_agents(&self, _: &mut Survey) -> Ability {
        Err(WHY)
    }

    fn agent_bodies(&self) -> Ability {
        Err(WHY)
    }

    fn want_roles(&self, _: &mut Survey) -> Ability {
        Err(WHY)
    }

    fn want_session(&self, _: &mut Survey) -> Ability {
        Err(WHY)
    }
}
