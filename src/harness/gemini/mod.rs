//! Gemini CLI: its settings.json, approval policies, agents, hooks, skills and GEMINI.md.

mod agent_file;
mod agents;
mod approval;
mod config;
mod delivery;
mod driver;
mod hooks;
mod live;
mod mcp;
mod offers;
mod review;
mod settings;
mod spelling;
mod tool_names;
mod trust;

use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::inventory::Inventory;
use super::live::Live;
use super::offers::{Offer, Server};
use super::withheld::Withheld;
use super::{Harness, HarnessName, Hooks, Spec, Standing, glue};
use crate::document::Format;
use crate::engine::{File, Files};
use crate::rules::index::Create;
use crate::rules::settings::SettingsFile;
use crate::rules::{self, Abilities, Ability, Conventions, Rules, Survey};
use crate::system::environment::Environment;
use crate::system::finding::Finding;
use config::Config;
use trust::Trust;

const FOLDER: &str = ".gemini";
const SETTINGS: &str = "settings.json";
const INSTRUCTIONS: &str = "GEMINI.md";

pub const NAME: HarnessName = HarnessName(&Spec {
    key: "gemini",
    conventions: Conventions {
        title: "Gemini CLI",
        kept_in_tool_names: Some("_-.:"),
        has_runners: false,
        taken_commands: "",
        hook_events: hooks::EVENTS,
        translate_hook: Some(hooks::translate),
        own_files: &[
            SETTINGS,
            approval::OWN_FILE,
            trust::FILE,
            ".env",
            "a2a-oauth-tokens.json",
            "acknowledgments",
            "gemini-credentials.json",
            "google_accounts.json",
            "history",
            "mcp-oauth-tokens.json",
            "oauth_creds.json",
            "tmp",
            "trusted_hooks.json",
        ],
        tool_names: tool_names::COUNTERPARTS,
        creates_index: Create::OptIn,
    },
    folder_title: "folder",
    folder_variable: "GEMINI_CLI_HOME/.gemini",
    default_folder: FOLDER,
    open: |environment| NAME.folder(environment).map(|_| Box::new(Gemini::of_user(environment)) as _),
    open_project: |environment, root| {
        let user = Gemini::of_user(environment);
        Box::new(Gemini { folder: root.join(FOLDER), root: Some(root.to_owned()), ..user })
    },
    project_signs: &[FOLDER, INSTRUCTIONS],
    joins_every_project: true,
    approves: |environment, _, files| {
        Config::load(&Gemini::of_user(environment), files).trust == Trust::Given
    },
    variable_files: &[".env", ".gemini/.env"],
    start_variable: None,
    hooks: Hooks::CommandsOfTheSession,
    driver: &driver::Headless,
    reads_after_hook: |_| false,
    writing_tools: &["Bash", "Edit", "Write"],
    client: offers::CLIENT,
});

#[derive(Clone)]
pub struct Gemini {
    /// The folder that rules act on.
    folder: Utf8PathBuf,
    /// Set for a project's own files.
    root: Option<Utf8PathBuf>,
    /// The user's folder, which need not exist.
    user: Utf8PathBuf,
    /// Where a session starts. Gemini CLI reads no project's folder above it.
    start: Utf8PathBuf,
    /// Gemini CLI runs hooks only in a folder that it trusts, by whatever means.
    is_in_hook: bool,
}

impl Gemini {
    fn of_user(environment: &Environment) -> Self {
        let (user, start) = (NAME.place(environment), environment.project.clone());
        Self { folder: user.clone(), root: None, user, start, is_in_hook: environment.in_hook }
    }

    fn settings_file(&self) -> SettingsFile {
        let path = self.folder.join(SETTINGS);
        SettingsFile { path, format: Format::Jsonc, lock: None, check: settings::check, own_list: None }
    }
}

impl Abilities for Gemini {
    fn want_servers(&self, survey: &mut Survey) -> Ability {
        survey.rules.mcp.iter().for_each(|rule| mcp::want(self, survey, rule));
        Ok(())
    }

    fn settings(&self) -> Ability<SettingsFile> {
        Ok(self.settings_file())
    }

    fn hooks(&self) -> Ability<SettingsFile> {
        Ok(self.settings_file())
    }

    fn files_folder(&self) -> Ability<Utf8PathBuf> {
        Ok(self.folder.clone())
    }

    fn skills_folder(&self) -> Ability<Utf8PathBuf> {
        Ok(self.folder.join("skills"))
    }

    /// `context.fileName` adds names, and GEMINI.md is read all the same.
    fn instruction_files(&self, _: &Files) -> Vec<Utf8PathBuf> {
        vec![self.root.as_ref().unwrap_or(&self.folder).join(INSTRUCTIONS)]
    }

    fn want_agents(&self, survey: &mut Survey) -> Ability {
        agents::want(self, survey);
        Ok(())
    }

    fn agent_bodies(&self) -> Ability {
        Ok(())
    }

    fn want_roles(&self, _: &mut Survey) -> Ability {
        Err(glue::NO_ROLES)
    }

    fn want_session(&self, survey: &mut Survey) -> Ability {
        hooks::want_session(self, survey);
        Ok(())
    }
}

impl Harness for Gemini {
    fn name(&self) -> HarnessName {
        NAME
    }

    fn hook_files(&self, _: &Files) -> Vec<Utf8PathBuf> {
        vec![self.folder.join(SETTINGS)]
    }

    fn folders(&self) -> Vec<&Utf8Path> {
        vec![&self.folder]
    }

    fn survey(&self, survey: &mut Survey) {
        rules::want(self, survey);
    }

    fn review(&self, rules: &Rules, planned: &Files, _: &[Rc<File>]) -> Vec<Finding> {
        review::review(self, rules, planned)
    }

    fn vetoes(&self, live: &Files, planned: &Files, changed: &[Rc<File>]) -> Vec<Finding> {
        changed.iter().filter_map(|file| review::veto(self, file, live, planned)).collect()
    }

    fn describe(&self, files: &Files) -> Live {
        live::describe(self, files)
    }

    fn inventory(&self, files: &Files) -> Option<Inventory> {
        Some(live::inventory(self, files))
    }

    fn offers(&self, rules: &Rules, files: &Files) -> Vec<Offer> {
        offers::offers(self, rules, files)
    }

    fn withheld(&self, rules: &Rules, files: &Files) -> Vec<Withheld> {
        offers::withheld(self, &Config::load(self, files), rules, files)
    }

    fn servers(&self, rules: &Rules, files: &Files) -> Vec<Server> {
        let config = Config::load(self, files);
        let running = rules.mcp.iter().filter_map(|rule| config.server(rule.server()).ok());
        running.map(|declared| offers::start(&declared)).collect()
    }

    fn standing(&self, files: &Files, agent: Option<&str>, tool: &str) -> Option<Standing> {
        offers::standing(self, files, agent, tool)
    }

    fn skill(&self, name: &str) -> Option<Utf8PathBuf> {
        Some(self.folder.join("skills").join(name).join("SKILL.md"))
    }
}
