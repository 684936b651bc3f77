//! OpenCode: its opencode.json, agents, plugins, skills and AGENTS.md. One wrong value stops it from
//! starting, and the order of the keys in `permission` decides which tools an agent gets.

mod agents;
mod config;
mod defects;
mod delivery;
mod driver;
mod editor;
mod instructions;
mod layer;
mod limits;
mod live;
mod mcp;
mod names;
mod offers;
mod permissions;
mod review;
mod settings;
mod spelling;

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

const FOLDER: &str = ".opencode";
/// In the order in which they are merged. Only the user's folder has the first.
const CONFIGS: [&str; 3] = ["config.json", "opencode.json", "opencode.jsonc"];
const PLUGIN: &str = "plugins/reconcile.js";

pub const NAME: HarnessName = HarnessName(&Spec {
    key: "opencode",
    conventions: Conventions {
        title: "OpenCode",
        kept_in_tool_names: Some("-"),
        has_runners: false,
        taken_commands: "",
        hook_events: &[],
        translate_hook: None,
        own_files: &[
            CONFIGS[0],
            CONFIGS[1],
            CONFIGS[2],
            PLUGIN,
            "node_modules",
            "bun.lock",
            "package-lock.json",
        ],
        tool_names: names::IN_SOURCES,
        creates_index: Create::OptIn,
    },
    folder_title: "folder",
    folder_variable: "XDG_CONFIG_HOME/opencode",
    default_folder: ".config/opencode",
    open: |environment| NAME.folder(environment).map(|_| Box::new(OpenCode::of_user(environment)) as _),
    open_project: |environment, root| {
        let user = OpenCode::of_user(environment);
        Box::new(OpenCode { folder: root.join(FOLDER), root: Some(root.to_owned()), ..user })
    },
    project_signs: &[FOLDER, CONFIGS[1], CONFIGS[2]],
    joins_every_project: true,
    // It starts a project's servers without asking anyone.
    approves: |_, _, _| false,
    variable_files: &[],
    start_variable: None,
    hooks: Hooks::Glue,
    driver: &driver::Headless,
    reads_after_hook: |file| file.path.file_name().is_some_and(instructions::is_page),
    writing_tools: &names::WRITING,
    client: offers::CLIENT,
});

#[derive(Clone)]
pub struct OpenCode {
    /// The folder that rules act on.
    folder: Utf8PathBuf,
    /// Set for a project's own files.
    root: Option<Utf8PathBuf>,
    /// The user's folder, which need not exist.
    user: Utf8PathBuf,
    environment: Environment,
    /// Whether this run writes AGENTS.md for a harness that was surveyed earlier.
    shares_instructions: bool,
}

impl OpenCode {
    fn of_user(environment: &Environment) -> Self {
        let (user, environment) = (NAME.place(environment), environment.clone());
        Self { folder: user.clone(), root: None, user, environment, shares_instructions: false }
    }

    /// The JSON files that rules act on, in the order in which they are merged.
    fn config_files(&self) -> Vec<Utf8PathBuf> {
        match &self.root {
            Some(root) => [root, &self.folder].into_iter().flat_map(|it| config::files_in(it)).collect(),
            None => CONFIGS.map(|name| self.folder.join(name)).into(),
        }
    }

    /// Where a new key goes: into the file that has the last word.
    fn main_file(&self) -> Utf8PathBuf {
        let existing = self.config_files().into_iter().rfind(|path| path.symlink_metadata().is_ok());
        existing.unwrap_or_else(|| self.root.as_ref().unwrap_or(&self.folder).join(CONFIGS[1]))
    }
}

impl Abilities for OpenCode {
    fn want_servers(&self, survey: &mut Survey) -> Ability {
        survey.rules.mcp.iter().for_each(|rule| mcp::want(self, survey, rule));
        Ok(())
    }

    fn settings(&self) -> Ability<SettingsFile> {
        let path = self.main_file();
        Ok(SettingsFile { path, format: Format::Jsonc, lock: None, check: settings::check, own_list: None })
    }

    fn hooks(&self) -> Ability<SettingsFile> {
        Err("it runs no commands at events, only plugins, which a `files` rule can deliver")
    }

    fn files_folder(&self) -> Ability<Utf8PathBuf> {
        Ok(self.folder.clone())
    }

    fn skills_folder(&self) -> Ability<Utf8PathBuf> {
        Ok(self.folder.join("skills"))
    }

    fn instruction_files(&self, files: &Files) -> Vec<Utf8PathBuf> {
        instructions::pages(self, files)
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
        glue::want(survey, &self.folder.join(PLUGIN), glue::OPENCODE);
        Ok(())
    }
}

impl Harness for OpenCode {
    fn name(&self) -> HarnessName {
        NAME
    }

    fn hook_files(&self, _: &Files) -> Vec<Utf8PathBuf> {
        vec![self.folder.join(PLUGIN)]
    }

    fn folders(&self) -> Vec<&Utf8Path> {
        vec![&self.folder]
    }

    fn survey(&self, survey: &mut Survey) {
        let shares_instructions = instructions::are_shared(self, survey);
        rules::want(&Self { shares_instructions, ..self.clone() }, survey);
        // Any agent's own `permission` could give back a tool that an `mcp` rule hides.
        if !survey.rules.concern_agents() && survey.rules.mcp.iter().any(mcp::needs_permissions) {
            agents::want(self, survey);
        }
        instructions::want_listed(self, survey);
        settings::finish(self, survey);
    }

    fn review(&self, rules: &Rules, planned: &Files, changed: &[Rc<File>]) -> Vec<Finding> {
        review::review(self, rules, planned, changed)
    }

    fn vetoes(&self, live: &Files, planned: &Files, changed: &[Rc<File>]) -> Vec<Finding> {
        defects::vetoes(self, live, planned, changed)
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
        let config = Config::of_session(self, files);
        let running = rules.mcp.iter().filter_map(|rule| config.server(rule.server()).ok());
        running.map(|declared| offers::start(&declared)).collect()
    }

    fn standing(&self, files: &Files, agent: Option<&str>, tool: &str) -> Option<Standing> {
        let config = Config::of_session(self, files);
        offers::reaches(&config, agent, tool).ok()?;
        let permissions = config.permissions(agent.unwrap_or(config.main_agent()));
        // The built-in explorer has a shell, and is told to change nothing with it.
        let may_run = permissions.offers("bash") && agent != Some(permissions::EXPLORER);
        Some(Standing { read_only: !may_run && !permissions.offers("edit") })
    }

    fn skill(&self, name: &str) -> Option<Utf8PathBuf> {
        Some(self.folder.join("skills").join(name).join("SKILL.md"))
    }
}
