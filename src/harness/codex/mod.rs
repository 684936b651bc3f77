//! Codex: its config.toml, agents, hooks, skills and AGENTS.md. One wrong value stops it from starting.

mod agents;
mod approvals;
mod config;
mod delivery;
mod driver;
mod hooks;
mod live;
mod mcp;
mod offers;
mod review;
mod settings;
mod shapes;
mod skills;
mod spelling;
mod vetoes;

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

const FOLDER: &str = ".codex";
const CONFIG: &str = "config.toml";
const HOOKS: &str = "hooks.json";

pub const NAME: HarnessName = HarnessName(&Spec {
    key: "codex",
    conventions: Conventions {
        title: "Codex",
        kept_in_tool_names: Some("_"),
        has_runners: false,
        taken_commands: "",
        hook_events: hooks::EVENTS,
        translate_hook: None,
        own_files: &[CONFIG, HOOKS, "auth.json", ".credentials.json", ".env", "history.jsonl", "sessions"],
        tool_names: &[],
        creates_index: Create::OptIn,
    },
    folder_title: "folder",
    folder_variable: "CODEX_HOME",
    default_folder: FOLDER,
    open: |environment| NAME.folder(environment).map(|_| Box::new(Codex::of_user(environment)) as _),
    open_project: |environment, root| {
        Box::new(Codex {
            folder: root.join(FOLDER),
            root: Some(root.to_owned()),
            ..Codex::of_user(environment)
        })
    },
    project_signs: &[FOLDER],
    joins_every_project: true,
    approves: |environment, _, files| Config::load(&Codex::of_user(environment), files).trusts_project,
    variable_files: &[],
    start_variable: None,
    hooks: Hooks::Commands,
    driver: &driver::Headless,
    reads_after_hook: |_| false,
    // No list can name them.
    writing_tools: &[],
    client: offers::CLIENT,
});

pub struct Codex {
    /// The folder that rules act on.
    folder: Utf8PathBuf,
    /// Set for a project's own files.
    root: Option<Utf8PathBuf>,
    /// The user's folder, which need not exist.
    user: Utf8PathBuf,
    home: Utf8PathBuf,
    /// Where a session starts.
    start: Utf8PathBuf,
}

impl Codex {
    fn of_user(environment: &Environment) -> Self {
        let user = NAME.place(environment);
        let (home, start) = (environment.home.clone(), environment.project.clone());
        Self { folder: user.clone(), root: None, user, home, start }
    }
}

impl Abilities for Codex {
    fn want_servers(&self, survey: &mut Survey) -> Ability {
        survey.rules.mcp.iter().for_each(|rule| mcp::want(self, survey, rule));
        Ok(())
    }

    fn settings(&self) -> Ability<SettingsFile> {
        let path = self.folder.join(CONFIG);
        Ok(SettingsFile { path, format: Format::Toml, lock: None, check: settings::check, own_list: None })
    }

    fn hooks(&self) -> Ability<SettingsFile> {
        let path = self.folder.join(HOOKS);
        Ok(SettingsFile { path, format: Format::Json, lock: None, check: |_, _| Ok(()), own_list: None })
    }

    fn files_folder(&self) -> Ability<Utf8PathBuf> {
        Ok(self.folder.clone())
    }

    fn skills_folder(&self) -> Ability<Utf8PathBuf> {
        Ok(self.folder.join("skills"))
    }

    /// Codex reads only the first file that it finds, so to create one would hide those after it.
    fn instruction_files(&self, files: &Files) -> Vec<Utf8PathBuf> {
        let folder = self.root.as_ref().unwrap_or(&self.folder);
        let overriding = folder.join("AGENTS.override.md");
        let says_something =
            || files.read(&overriding, Format::Markdown).is_ok_and(|it| !it.text().trim().is_empty());
        let is_overridden = files.will_exist(&overriding) && (self.root.is_some() || says_something());
        if is_overridden {
            return vec![overriding];
        }
        let mut pages = vec![folder.join("AGENTS.md")];
        if self.root.is_some() {
            let config = Config::governed(self, files).merged;
            let names = super::strings(&config["project_doc_fallback_filenames"]);
            pages.extend(names.filter(|name| !name.contains(['/', '\\'])).map(|name| folder.join(name)));
        }
        let found = pages.iter().position(|page| files.will_exist(page) && !page.is_dir());
        vec![pages.swap_remove(found.unwrap_or(0))]
    }

    fn want_agents(&self, survey: &mut Survey) -> Ability {
        agents::want(self, survey);
        Ok(())
    }

    fn agent_bodies(&self) -> Ability {
        Err("an agent's instructions are one TOML string, which only `header.set` replaces")
    }

    fn want_roles(&self, _: &mut Survey) -> Ability {
        Err(glue::NO_ROLES)
    }

    fn want_session(&self, survey: &mut Survey) -> Ability {
        hooks::want_session(self, survey);
        Ok(())
    }
}

impl Harness for Codex {
    fn name(&self) -> HarnessName {
        NAME
    }

    fn hook_files(&self, _: &Files) -> Vec<Utf8PathBuf> {
        vec![self.folder.join(HOOKS)]
    }

    fn folders(&self) -> Vec<&Utf8Path> {
        vec![&self.folder]
    }

    fn survey(&self, survey: &mut Survey) {
        rules::want(self, survey);
    }

    fn review(&self, rules: &Rules, planned: &Files, changed: &[Rc<File>]) -> Vec<Finding> {
        review::review(self, rules, planned, changed)
    }

    fn vetoes(&self, live: &Files, planned: &Files, changed: &[Rc<File>]) -> Vec<Finding> {
        changed.iter().filter_map(|file| vetoes::of(self, file, live, planned)).collect()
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
        offers::withheld(self, rules, files)
    }

    fn servers(&self, rules: &Rules, files: &Files) -> Vec<Server> {
        let config = Config::load(self, files);
        let running = rules.mcp.iter().filter_map(|rule| config.server(rule.server()).ok());
        running.map(|declared| offers::start(&config, &declared)).collect()
    }

    /// Every agent has the session's tools, so none is known to only read.
    fn standing(&self, files: &Files, _agent: Option<&str>, tool: &str) -> Option<Standing> {
        offers::reaches(&Config::load(self, files), tool).ok().map(|_| Standing { read_only: false })
    }

    fn skill(&self, name: &str) -> Option<Utf8PathBuf> {
        Some(self.folder.join("skills").join(name).join("SKILL.md"))
    }
}
