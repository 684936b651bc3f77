//! The rules for the user's DSH. Servers, subagents and the hook are all rows of a profile.

use std::cell::RefCell;

use camino::{Utf8Path, Utf8PathBuf};

use super::profile::{self, PATCH, Profile};
use super::{Dsh, agents, concern_rows, delivery, hook, mcp};
use crate::document::Format;
use crate::engine::{Certainty, Files, Lock};
use crate::harness::glue;
use crate::rules::settings::SettingsFile;
use crate::rules::{Abilities, Ability, Survey};
use crate::system::finding::{Code, Finding};

pub struct Rows<'a> {
    home: &'a Utf8Path,
    by_package: bool,
    names: Vec<String>,
    /// The rules for servers leave these as they will be, since the names of tools depend on that.
    profiles: RefCell<Vec<Profile>>,
}

impl<'a> Rows<'a> {
    pub fn read(dsh: &'a Dsh, survey: &mut Survey) -> Self {
        let (home, by_package) = (dsh.home.as_path(), dsh.by_package);
        let mut rows = Self { home, by_package, names: Vec::new(), profiles: RefCell::default() };
        if !concern_rows(survey.rules) {
            return rows;
        }
        match profile::names(home, survey.files) {
            Ok(names) => rows.names = names,
            Err(finding) => {
                survey.suspend_pruning();
                survey.report(finding);
            }
        }
        for name in &rows.names {
            match Profile::load(home, name, survey.files) {
                Ok(profile) => {
                    survey.lock(&profile.patch, Lock::PidFile(profile.folder.join("package.json.lock")));
                    rows.profiles.get_mut().push(profile);
                }
                Err(finding) => {
                    survey.report(finding);
                    doubt_patch(survey, &home.join("profiles").join(name), Certainty::Broken);
                    doubt_patch(survey, home, Certainty::Partial);
                }
            }
        }
        rows
    }

    fn report_rules_without_a_profile(&self, survey: &mut Survey) {
        let names = &self.names;
        for rule in survey.rules.mcp.iter().filter(|rule| !names.iter().any(|name| rule.is_for_profile(name)))
        {
            let folder = self.home.join("profiles");
            if names.is_empty() && !rule.only_withholds() {
                let finding = Finding::warning(Code::NoProfile, "DSH has no profile yet to hold a server");
                survey.report(finding.at(&folder).help("start DSH once, then apply again"));
            } else if !names.is_empty() && !rule.optional {
                let finding =
                    Finding::warning(Code::RuleUnmatched, format!("{} matches no DSH profile", rule.id));
                survey.report(finding.at(&folder).help(format!("the profiles are {}", names.join(", "))));
            }
        }
    }
}

fn doubt_patch(survey: &mut Survey, folder: &Utf8Path, certainty: Certainty) {
    if let Ok(file) = survey.files.read(&folder.join(PATCH), Format::Patch) {
        survey.doubt(&file, certainty);
    }
}

impl Abilities for Rows<'_> {
    fn want_servers(&self, survey: &mut Survey) -> Ability {
        for profile in self.profiles.borrow_mut().iter_mut() {
            mcp::want(survey, profile, &self.names);
        }
        self.report_rules_without_a_profile(survey);
        Ok(())
    }

    fn settings(&self) -> Ability<SettingsFile> {
        Err("it has no settings.json")
    }

    fn hooks(&self) -> Ability<SettingsFile> {
        Err("it has no command hooks, only plugins")
    }

    fn files_folder(&self) -> Ability<Utf8PathBuf> {
        Ok(self.home.to_owned())
    }

    fn skills_folder(&self) -> Ability<Utf8PathBuf> {
        Ok(self.home.join("skills"))
    }

    fn instruction_files(&self, _: &Files) -> Vec<Utf8PathBuf> {
        vec![self.home.join("AGENTS.md")]
    }

    fn want_agents(&self, survey: &mut Survey) -> Ability {
        let profiles = self.profiles.borrow();
        for profile in profiles.iter() {
            let delivered = delivery::want(survey, profile);
            agents::want(survey, profile, &profiles, &delivered);
        }
        if self.names.is_empty() && survey.rules.agents.iter().any(|rule| rule.source.is_some()) {
            let finding = Finding::warning(Code::NoProfile, "DSH has no profile yet to hold an agent");
            survey.report(finding.at(&self.home.join("profiles")).help("start DSH once, then apply again"));
        }
        Ok(())
    }

    fn agent_bodies(&self) -> Ability {
        Err("its subagents are rows of a patch, not files")
    }

    fn want_roles(&self, _: &mut Survey) -> Ability {
        Err(glue::NO_ROLES)
    }

    fn want_session(&self, survey: &mut Survey) -> Ability {
        self.profiles.borrow().iter().for_each(|profile| hook::want(survey, profile, self.by_package));
        Ok(())
    }
}
