//! Claude Code: its subagent files, MCP servers, settings, skills and CLAUDE.md.

mod agent_file;
mod agents;
mod doubts;
mod driver;
mod events;
mod header;
mod hooks;
mod inventory;
mod live;
mod mcp;
mod offers;
mod paths;
mod plugins;
mod provider;
mod removals;
mod review;
mod servers;
mod session;
mod settings;
mod shapes;
mod spelling;
pub(super) mod tool_names;
mod void;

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
use crate::system::finding::{Code, Finding};
pub use hooks::ClaudeHooks;
pub use paths::Paths;
pub use paths::Surroundings;
pub use session::Session;

const OWN_FILES: &[&str] = &[
    ".claude.json",
    ".config.json",
    ".credentials.json",
    "backups",
    "cache",
    "debug",
    "file-history",
    "history.jsonl",
    "ide",
    "local",
    "paste-cache",
    "plugins/cache",
    "plugins/data",
    "plugins/installed_plugins.json",
    "plugins/known_marketplaces.json",
    "plugins/marketplaces",
    "projects",
    "session-env",
    "sessions",
    "shell-snapshots",
    "skills/reconcile-session",
    "stats-cache.json",
    "statsig",
    "tasks",
    "telemetry",
    "todos",
];

pub const NAME: HarnessName = HarnessName(&Spec {
    key: "claude",
    conventions: Conventions {
        title: "Claude Code",
        kept_in_tool_names: Some("_-"),
        has_runners: false,
        taken_commands: "",
        own_files: OWN_FILES,
        tool_names: &[],
        hook_events: events::EVENTS,
        translate_hook: None,
        creates_index: Create::OptIn,
    },
    folder_title: "folder",
    folder_variable: paths::VARIABLE,
    default_folder: ".claude",
    open: |environment| Some(Box::new(Claude::find(environment)?)),
    open_project: |environment, root| Box::new(Claude::in_project(environment, root)),
    project_signs: &[".claude", ".mcp.json", "CLAUDE.md"],
    joins_every_project: true,
    approves,
    variable_files: &[".claude/settings.json", ".claude/settings.local.json"],
    start_variable: Some("CLAUDE_PROJECT_DIR"),
    hooks: Hooks::Commands,
    driver: &driver::Headless,
    reads_after_hook: |file| file.path.ends_with("CLAUDE.md"),
    writing_tools: &["Bash", "Edit", "Write"],
    client: offers::CLIENT,
});

fn approves(environment: &Environment, server: &Server, files: &Files) -> bool {
    let around = Surroundings::new(environment);
    let session = Session::new(&around, files);
    // A server inside an agent's file has no approval of its own.
    if server.file.ends_with(".mcp.json") { session.approves(&server.name) } else { session.trusts_project() }
}

pub struct Claude {
    /// The files that rules act on.
    pub paths: Paths,
    around: Surroundings,
    reach: Reach,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Everything,
    /// A checkout that keeps `.claude.json` and not the folder, which is never created.
    Servers,
}

impl Claude {
    /// The user's own files, if Claude Code's folder exists or `--home` holds its `.claude.json`.
    pub fn find(environment: &Environment) -> Option<Self> {
        let given = &environment.given;
        let is_kept = |home: &Utf8PathBuf| home.join(".claude.json").symlink_metadata().is_ok();
        let reach = match NAME.folder(environment) {
            Some(_) => Reach::Everything,
            None if NAME.given_folder(environment).is_none() && given.home.as_ref().is_some_and(is_kept) => {
                Reach::Servers
            }
            None => return None,
        };
        Some(Self { paths: Paths::user(environment), around: Surroundings::new(environment), reach })
    }

    /// The project's own files, whether or not any of them exists yet.
    pub fn in_project(environment: &Environment, root: &Utf8Path) -> Self {
        Self { paths: Paths::project(root), around: Surroundings::new(environment), reach: Reach::Everything }
    }
}

impl Abilities for Claude {
    fn want_servers(&self, survey: &mut Survey) -> Ability {
        survey.rules.mcp.iter().for_each(|rule| mcp::want(&self.paths, survey, rule));
        Ok(())
    }

    fn settings(&self) -> Ability<SettingsFile> {
        let path = self.paths.settings.clone();
        Ok(SettingsFile { path, format: Format::Json, lock: None, check: settings::check, own_list: None })
    }

    fn hooks(&self) -> Ability<SettingsFile> {
        self.settings()
    }

    fn files_folder(&self) -> Ability<Utf8PathBuf> {
        Ok(self.paths.folder.clone())
    }

    fn skills_folder(&self) -> Ability<Utf8PathBuf> {
        Ok(self.paths.skills.clone())
    }

    fn instruction_files(&self, _: &Files) -> Vec<Utf8PathBuf> {
        self.paths.instructions.clone()
    }

    fn want_agents(&self, survey: &mut Survey) -> Ability {
        agents::want(&self.paths, survey);
        Ok(())
    }

    fn agent_bodies(&self) -> Ability {
        Ok(())
    }

    fn want_roles(&self, _: &mut Survey) -> Ability {
        Err(glue::NO_ROLES)
    }

    fn want_session(&self, survey: &mut Survey) -> Ability {
        hooks::want(&self.paths, survey);
        Ok(())
    }
}

impl Harness for Claude {
    fn name(&self) -> HarnessName {
        NAME
    }

    fn hook_files(&self, _: &Files) -> Vec<Utf8PathBuf> {
        vec![self.paths.settings.clone(), hooks::manifest(&self.paths)]
    }

    fn folders(&self) -> Vec<&Utf8Path> {
        vec![&self.paths.folder, &self.paths.servers_place]
    }

    fn survey(&self, survey: &mut Survey) {
        if self.reach == Reach::Servers {
            survey.rules.mcp.iter().for_each(|rule| mcp::want_server(&self.paths, survey, rule));
            let finding = Finding::note(
                Code::ServersOnly,
                "there is no .claude folder beside this file, so only its servers are governed",
            );
            return survey.report(finding.at(&self.paths.servers).help("add the folder for the other rules"));
        }
        rules::want(self, survey);
    }

    fn review(&self, rules: &Rules, planned: &Files, _changed: &[Rc<File>]) -> Vec<Finding> {
        [review::review(self, rules, planned), removals::review(self, rules, planned)].concat()
    }

    fn servers(&self, rules: &Rules, files: &Files) -> Vec<Server> {
        offers::servers(self, rules, files)
    }

    fn describe(&self, files: &Files) -> Live {
        live::describe(&self.paths, files)
    }

    fn inventory(&self, files: &Files) -> Option<Inventory> {
        Some(inventory::take(&self.paths, files))
    }

    fn offers(&self, rules: &Rules, files: &Files) -> Vec<Offer> {
        offers::offers(self, rules, files)
    }

    fn withheld(&self, rules: &Rules, files: &Files) -> Vec<Withheld> {
        removals::withheld::list(self, rules, files)
    }

    fn standing(&self, files: &Files, agent: Option<&str>, tool: &str) -> Option<Standing> {
        offers::standing(self, files, agent, tool)
    }

    /// The user's skill outranks a project's.
    fn skill(&self, name: &str) -> Option<Utf8PathBuf> {
        Some(self.paths.skills.join(name).join("SKILL.md"))
    }

    fn vetoes(&self, _live: &Files, planned: &Files, changed: &[Rc<File>]) -> Vec<Finding> {
        settings::veto(&self.paths, planned, changed).into_iter().collect()
    }
}
