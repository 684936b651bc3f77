//! DSH, whose profiles are composed from layers of patches. A wrong patch stops it from starting.

mod absent;
mod agents;
mod boot;
mod config;
mod delivery;
mod doubts;
mod driver;
mod hook;
mod inventory;
mod live;
mod mcp;
mod offers;
mod profile;
mod project;
mod removals;
mod rows;
mod spelling;
mod tools;
mod withheld;

use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::inventory::Inventory;
use super::live::Live;
use super::offers::{Offer, Server};
use super::withheld::Withheld;
use super::{Harness, HarnessName, Hooks, Spec};
use crate::document::Format;
use crate::engine::{File, Files};
use crate::rules::index::Create;
use crate::rules::{self, Conventions, Rules, Survey};
use crate::system::finding::{Code, Finding};
use crate::system::git;
use profile::Profile;

/// A patch that is copied whole could stop the boot unseen, so only rows are written.
const OWN_FILES: &[&str] =
    &[".anonymous-user-id", ".credentials.yaml", ".env", profile::PATCH, "profiles", "sessions", "storages"];

pub const NAME: HarnessName = HarnessName(&Spec {
    key: "dsh",
    conventions: Conventions {
        title: "DSH",
        kept_in_tool_names: None,
        has_runners: false,
        taken_commands: "",
        own_files: OWN_FILES,
        tool_names: delivery::TOOL_NAMES,
        hook_events: &[],
        translate_hook: None,
        creates_index: Create::OptIn,
    },
    folder_title: "folder",
    folder_variable: "DSH_HOME",
    default_folder: ".dsh",
    open: |environment| {
        let (project, by_package) = (environment.project.clone(), environment.by_package);
        Some(Box::new(Dsh { home: NAME.folder(environment)?, project, by_package }))
    },
    open_project: |_, root| Box::new(project::Instructions(root.to_owned())),
    project_signs: &[".dsh", "AGENTS.md"],
    joins_every_project: false,
    approves: |_, _, _| false,
    variable_files: &[".env"],
    start_variable: None,
    hooks: Hooks::Glue,
    driver: &driver::Headless,
    reads_after_hook: |file| file.document.format() == Format::Markdown,
    writing_tools: &["bash", "edit", "write"],
    client: offers::CLIENT,
});

pub struct Dsh {
    home: Utf8PathBuf,
    project: Utf8PathBuf,
    /// Whether the npm package started this run.
    by_package: bool,
}

impl Dsh {
    fn profile_folders(&self, files: &Files) -> Vec<Utf8PathBuf> {
        let names = profile::names(&self.home, files).unwrap_or_default();
        names.iter().map(|name| self.home.join("profiles").join(name)).collect()
    }

    /// Each profile by name. A folder that cannot be listed has been reported by the survey.
    fn profiles(&self, files: &Files) -> Vec<(String, Result<Profile, Finding>)> {
        let names = profile::names(&self.home, files).unwrap_or_default().into_iter();
        names.map(|name| (name.clone(), Profile::load(&self.home, &name, files))).collect()
    }
}

fn concern_rows(rules: &Rules) -> bool {
    !rules.mcp.is_empty() || !rules.agents.is_empty() || rules.session.is_some()
}

impl Harness for Dsh {
    fn name(&self) -> HarnessName {
        NAME
    }

    fn has_package(&self, files: &Files) -> bool {
        self.profile_folders(files).iter().any(|profile| hook::has_package(profile, files))
    }

    fn lost_packages(&self, files: &Files) -> Vec<Finding> {
        self.profile_folders(files).iter().filter_map(|profile| hook::lost_package(profile, files)).collect()
    }

    fn hook_files(&self, files: &Files) -> Vec<Utf8PathBuf> {
        self.profile_folders(files).iter().map(|profile| hook::script(profile)).collect()
    }

    fn folders(&self) -> Vec<&Utf8Path> {
        vec![&self.home]
    }

    fn survey(&self, survey: &mut Survey) {
        rules::want(&rows::Rows::read(self, survey), survey);
    }

    fn review(&self, rules: &Rules, planned: &Files, _: &[Rc<File>]) -> Vec<Finding> {
        let mut findings = Vec::new();
        let profiles = if concern_rows(rules) { self.profiles(planned) } else { Vec::new() };
        for profile in profiles.iter().filter_map(|(_, profile)| profile.as_ref().ok()) {
            findings.extend(boot::findings(profile));
            findings.extend(rules.mcp.iter().filter_map(|rule| mcp::review(profile, rule)));
            findings.extend(removals::review(profile, rules));
            findings.extend(
                agents::rows(profile).filter_map(|(agent, row)| offers::failing_filter(profile, agent, row)),
            );
        }
        findings
    }

    fn servers(&self, rules: &Rules, files: &Files) -> Vec<Server> {
        let profiles = self.profiles(files).into_iter().flat_map(|(_, profile)| profile);
        profiles.flat_map(|profile| offers::servers(&profile, rules)).collect()
    }

    fn describe(&self, files: &Files) -> Live {
        live::describe(self, files)
    }

    fn inventory(&self, files: &Files) -> Option<Inventory> {
        Some(inventory::take(self, files))
    }

    fn offers(&self, rules: &Rules, files: &Files) -> Vec<Offer> {
        let profiles = self.profiles(files);
        let doubts = doubts::Doubts::find(&self.home, &self.project);
        profiles
            .iter()
            .flat_map(|(name, profile)| offers::of_profile(name, profile, rules, &doubts))
            .collect()
    }

    fn withheld(&self, rules: &Rules, files: &Files) -> Vec<Withheld> {
        let profiles = self.profiles(files).into_iter().flat_map(|(_, profile)| profile);
        profiles.flat_map(|profile| withheld::of_profile(&profile, rules)).collect()
    }

    fn skill(&self, name: &str) -> Option<Utf8PathBuf> {
        let root = git::top(&self.project).unwrap_or(&self.project);
        let folders = [root.join(".dsh"), root.join(".agents"), self.home.clone()];
        let files = folders.map(|folder| folder.join("skills").join(name).join("SKILL.md"));
        files.into_iter().find(|file| file.exists())
    }

    fn vetoes(&self, live: &Files, planned: &Files, changed: &[Rc<File>]) -> Vec<Finding> {
        let changed: Vec<_> = changed.iter().filter(|file| file.document.format() == Format::Patch).collect();
        let mut vetoes = Vec::new();
        if changed.is_empty() {
            return vetoes;
        }
        for (name, before) in self.profiles(live) {
            let (Ok(before), Ok(after)) = (before, Profile::load(&self.home, &name, planned)) else {
                continue;
            };
            let known = boot::defects(&before);
            let mut defects = boot::defects(&after).into_iter().map(|(defect, _)| defect);
            let Some(new) = defects.find(|defect| known.iter().all(|(old, _)| old != defect)) else {
                continue;
            };
            let (what, remedy) = new.explain(&after);
            let message = format!("the file is left as it is, because after the change {what}");
            let patches = [&before.patch.real, &before.home_patch.real];
            for file in changed.iter().filter(|file| patches.contains(&&file.real)) {
                vetoes.push(Finding::unmet(Code::WouldBreak, &message).at(&file.path).help(remedy));
            }
        }
        vetoes
    }
}
