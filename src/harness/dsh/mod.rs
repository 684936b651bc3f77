//! DSH, whose profiles are composed from layers of patches. A wrong patch stops it from starting.

mod agents;
mod boot;
mod config;
mod hook;
mod live;
mod mcp;
mod offers;
mod profile;
mod removals;
mod tools;

use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::live::Live;
use super::offers::Offer;
use super::{Certainty, File, Files, Harness, Lock, Survey, markdown, skills};
use crate::document::Format;
use crate::environment::Environment;
use crate::finding::{Finding, Level};
use crate::git;
use crate::policy::language::BlockPlace;
use crate::policy::{HarnessName, Rules};
use profile::{PATCH, Profile};

pub struct Dsh {
    home: Utf8PathBuf,
    project: Utf8PathBuf,
}

impl Dsh {
    pub fn find(environment: &Environment) -> Option<Self> {
        super::home_folder(environment, HarnessName::Dsh, "DSH_HOME", ".dsh")
            .map(|home| Self { home, project: environment.project.clone() })
    }

    /// Each profile by name. A folder that cannot be listed has been reported by the survey.
    fn profiles(&self, files: &Files) -> Vec<(String, Result<Profile, Finding>)> {
        let names = profile::names(&self.home, files).unwrap_or_default().into_iter();
        names.map(|name| (name.clone(), Profile::load(&self.home, &name, files))).collect()
    }

    fn want_rows(&self, survey: &mut Survey) {
        let names = profile::names(&self.home, survey.files).unwrap_or_else(|finding| {
            survey.complete = false;
            survey.report(finding);
            Vec::new()
        });
        let mut profiles = Vec::new();
        for name in &names {
            match Profile::load(&self.home, name, survey.files) {
                Ok(profile) => profiles.push(profile),
                Err(finding) => {
                    survey.report(finding);
                    for (folder, certainty) in [
                        (self.home.join("profiles").join(name), Certainty::Broken),
                        (self.home.clone(), Certainty::Partial),
                    ] {
                        survey
                            .files
                            .read(&folder.join(PATCH), Format::Patch)
                            .into_iter()
                            .for_each(|file| survey.doubt(&file, certainty));
                    }
                }
            }
        }
        for profile in &mut profiles {
            survey.lock(&profile.patch, Lock::PidFile(profile.folder.join("package.json.lock")));
            mcp::want(survey, profile, &names);
            hook::want(survey, profile);
        }
        profiles.iter().for_each(|profile| agents::want(survey, profile, &profiles));
        for rule in survey.rules.mcp.iter().filter(|rule| !names.iter().any(|name| rule.is_for_profile(name)))
        {
            let finding = match names.is_empty() {
                true if rule.only_withholds() => continue,
                true => Finding::warning("no-profile", "DSH has no profile yet to hold a server")
                    .help("start DSH once, then apply again"),
                false if rule.optional => continue,
                false => Finding::warning("rule-unmatched", format!("{} matches no DSH profile", rule.id))
                    .help(format!("the profiles are {}", names.join(", "))),
            };
            survey.report(finding.at(&self.home.join("profiles")));
        }
    }
}

fn concern_rows(rules: &Rules) -> bool {
    !rules.mcp.is_empty() || !rules.agents.is_empty() || rules.session.is_some()
}

fn report_unsupported(survey: &mut Survey) {
    const NO_FILES: &str = "its subagents are rows of a patch, not files";
    let rules = survey.rules;
    let blocks = rules.blocks.iter().filter(|rule| rule.places.as_deref() == Some(&[BlockPlace::Agents]));
    let level = |explicit: bool| if explicit { Level::Unmet } else { Level::Note };
    let mut findings = Vec::new();
    findings.extend(
        blocks.map(|rule| survey.unsupported(rule, "the block", NO_FILES).level(level(rule.explicit))),
    );
    findings.extend(
        rules
            .lines
            .iter()
            .map(|rule| survey.unsupported(rule, "the line", NO_FILES).level(level(rule.explicit))),
    );
    findings.extend(rules.settings.iter().map(|rule| {
        survey.unsupported(rule, "the key", "it has no settings.json").level(level(rule.explicit))
    }));
    findings.into_iter().for_each(|finding| survey.report(finding));
}

impl Harness for Dsh {
    fn name(&self) -> HarnessName {
        HarnessName::Dsh
    }

    fn folders(&self) -> Vec<&Utf8Path> {
        vec![&self.home]
    }

    fn survey(&self, survey: &mut Survey) {
        if concern_rows(survey.rules) {
            self.want_rows(survey);
        }
        skills::want(survey, &self.home.join("skills"));
        markdown::want_instructions(survey, &[self.home.join("AGENTS.md")]);
        report_unsupported(survey);
        super::glue::refuse_roles(survey);
    }

    fn review(&self, rules: &Rules, planned: &Files, _: &[Rc<File>]) -> Vec<Finding> {
        let mut findings = Vec::new();
        let profiles = if concern_rows(rules) { self.profiles(planned) } else { Vec::new() };
        for profile in profiles.iter().filter_map(|(_, profile)| profile.as_ref().ok()) {
            findings.extend(boot::defects(profile));
            findings.extend(rules.mcp.iter().filter_map(|rule| mcp::review(profile, rule)));
            findings.extend(removals::review(profile, rules));
            findings.extend(
                agents::rows(profile).filter_map(|(agent, row)| offers::failing_filter(profile, agent, row)),
            );
        }
        findings
    }

    fn servers(&self, rules: &Rules, files: &Files) -> Vec<super::offers::Server> {
        self.profiles(files)
            .iter()
            .flat_map(|(name, profile)| offers::servers(name, profile, rules))
            .collect()
    }

    fn describe(&self, files: &Files) -> Live {
        live::describe(self, files)
    }

    fn offers(&self, rules: &Rules, files: &Files) -> Vec<Offer> {
        self.profiles(files)
            .iter()
            .flat_map(|(name, profile)| offers::of_profile(name, profile, rules))
            .collect()
    }

    fn skill(&self, name: &str) -> Option<Utf8PathBuf> {
        let root = git::top(&self.project).unwrap_or(&self.project);
        let folders = [root.join(".dsh"), root.join(".agents"), self.home.clone()];
        folders
            .iter()
            .map(|folder| folder.join("skills").join(name).join("SKILL.md"))
            .find(|file| file.exists())
    }

    fn vetoes(&self, live: &Files, planned: &Files, changed: &[Rc<File>]) -> Vec<Finding> {
        let changed: Vec<_> = changed.iter().filter(|file| file.document.format() == Format::Patch).collect();
        let mut vetoes = Vec::new();
        for name in
            profile::names(&self.home, live).unwrap_or_default().iter().filter(|_| !changed.is_empty())
        {
            let (Ok(before), Ok(after)) =
                (Profile::load(&self.home, name, live), Profile::load(&self.home, name, planned))
            else {
                continue;
            };
            let known = boot::defects(&before);
            let Some(new) = boot::defects(&after)
                .into_iter()
                .find(|defect| known.iter().all(|old| old.message != defect.message))
            else {
                continue;
            };
            for file in changed
                .iter()
                .filter(|file| [&before.patch.real, &before.home_patch.real].contains(&&file.real))
            {
                let finding = Finding::unmet(
                    "would-break",
                    format!("the file is left as it is, because after the change {}", new.message),
                );
                vetoes.push(finding.at(&file.path).help(new.help.clone().unwrap_or_default()));
            }
        }
        vetoes
    }
}
