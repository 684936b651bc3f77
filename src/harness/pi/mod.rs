//! Pi, and the packages that give it subagents.

mod agents;
mod beyond;
mod conditions;
mod definitions;
mod delivery;
mod doubts;
mod driver;
mod extensions;
mod foresight;
mod gentle;
mod grants;
mod headers;
mod holdings;
mod inventory;
mod live;
mod mcp;
mod offers;
mod overlays;
mod packages;
mod removals;
mod roles;
mod runners;
mod servers;
mod setup;
mod spelling;
mod tool_lists;

use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::inventory::Inventory;
use super::live::Live;
use super::offers::{Offer, Server};
use super::withheld::Withheld;
use super::{Harness, HarnessName, Hooks, Spec, Standing, glue};
use crate::document::{Format, front_matter};
use crate::engine::{File, Files, Lock};
use crate::rules::index::Create;
use crate::rules::settings::SettingsFile;
use crate::rules::{self, Abilities, Ability, Conventions, Rules, Survey};
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};
use crate::system::npm;
use gentle::Gentle;

/// Pi's own slash commands, which would hide a role's, and the two that come with roles.
const TAKEN_COMMANDS: &str = "\
    bug chain changelog clone compact copy export fork hotkeys import login logout mcp model name new \
    quit reload resume scoped-models session settings share subagents thinking tree trust";

const HOOK: &str = "extensions/reconcile.js";

const OWN_FILES: &[&str] = &[
    "auth.json",
    "crashes.json",
    HOOK,
    "gentle-ai/managed-assets.json",
    "git",
    "mcp-auth.json",
    "mcp-cache.json",
    "mcp-oauth",
    "mcp.log",
    "models-store.json",
    "npm",
    "oauth.json",
    "run-history.jsonl",
    "sessions",
    "settings.json.lock",
    "tmp",
    "trust.json",
];

pub const NAME: HarnessName = HarnessName(&Spec {
    key: "pi",
    conventions: Conventions {
        title: "Pi",
        kept_in_tool_names: Some("_"),
        has_runners: true,
        taken_commands: TAKEN_COMMANDS,
        own_files: OWN_FILES,
        tool_names: delivery::TOOL_NAMES,
        hook_events: &[],
        translate_hook: None,
        creates_index: Create::Manifest,
    },
    folder_title: "agent folder",
    folder_variable: "PI_CODING_AGENT_DIR",
    default_folder: ".pi/agent",
    open: |environment| Some(Box::new(Pi::find(environment)?)),
    open_project: |environment, root| Box::new(Pi::in_project(environment, root)),
    project_signs: &[".pi"],
    joins_every_project: false,
    approves: |environment, _, files| Pi::find(environment).is_some_and(|pi| pi.trusts_project(files)),
    variable_files: &[],
    start_variable: None,
    hooks: Hooks::Glue,
    driver: &driver::Headless,
    reads_after_hook,
    writing_tools: &["bash", "edit", "write"],
    client: offers::CLIENT,
});

fn reads_after_hook(file: &File) -> bool {
    let folder = file.path.parent().and_then(Utf8Path::file_name);
    file.path.ends_with("mcp.json") || matches!(folder, Some("agents" | "subagents" | "agent-overlays.d"))
}

pub struct Pi {
    folder: Utf8PathBuf,
    gentle: Gentle,
    /// Where a session would start, whose `.pi/` can override the user's files.
    project: Utf8PathBuf,
    /// What a running Pi has decided about that project.
    trusted: Option<bool>,
    /// What `~` means in a server's entry.
    home: Utf8PathBuf,
    scope: Scope,
}

enum Scope {
    User,
    /// `folder` is a project's `.pi`. With the user's Pi, which is the one that runs there.
    Project(Option<Box<Pi>>),
    /// The user's Pi, when it is asked about the agents of a project's policy.
    Guest,
}

impl Pi {
    pub fn find(environment: &Environment) -> Option<Self> {
        let folder = NAME.folder(environment)?;
        Some(Self {
            gentle: Gentle::find(environment, &folder),
            project: environment.project.clone(),
            trusted: environment.project_trusted,
            home: environment.home.clone(),
            folder,
            scope: Scope::User,
        })
    }

    pub fn in_project(environment: &Environment, root: &Utf8Path) -> Self {
        let user = Self::find(environment)
            .map(|user| Box::new(Self { scope: Scope::Guest, project: root.to_owned(), ..user }));
        Self {
            folder: root.join(".pi"),
            gentle: Gentle::in_project(&root.join(".pi")),
            project: root.to_owned(),
            // No other folder overrides this one.
            trusted: Some(false),
            home: environment.home.clone(),
            scope: Scope::Project(user),
        }
    }

    /// The Pi that a session would be.
    fn running(&self) -> Option<&Self> {
        if let Scope::Project(user) = &self.scope { user.as_deref() } else { Some(self) }
    }

    fn settings_file(&self) -> Utf8PathBuf {
        self.folder.join("settings.json")
    }

    fn mcp_file(&self) -> Utf8PathBuf {
        self.folder.join("mcp.json")
    }

    fn is_a_lost_package(&self, source: &str) -> bool {
        let root = extensions::installed_at(&self.folder, &self.home, source);
        let is_a_path = root == extensions::local(&self.folder, &self.home, source);
        is_a_path && root.file_name() == Some(npm::PACKAGE) && !root.exists()
    }

    fn report_hidden_extensions(&self, survey: &mut Survey) {
        let folder = self.folder.join("extensions");
        let indexes = ["index.js", "index.ts"].map(|name| folder.join(name));
        if let Some(index) =
            indexes.iter().find(|index| glue::program(survey.rules).is_some() && index.exists())
        {
            let finding = Finding::warning(
                Code::HooksOff,
                "this file hides the other extensions in its folder, reconcile's too",
            );
            survey.report(finding.at(index).help("rename it, or move it into a folder of its own"));
        }
    }
}

impl Abilities for Pi {
    fn want_servers(&self, survey: &mut Survey) -> Ability {
        survey.rules.mcp.iter().for_each(|rule| mcp::want(self, survey, rule));
        Ok(())
    }

    fn settings(&self) -> Ability<SettingsFile> {
        let lock = Some(Lock::Directory(self.folder.join("settings.json.lock")));
        let own_list = Some(packages::LIST);
        Ok(SettingsFile {
            path: self.settings_file(),
            format: Format::Json,
            lock,
            check: |_, _| Ok(()),
            own_list,
        })
    }

    fn hooks(&self) -> Ability<SettingsFile> {
        Err("it has no command hooks, only extensions")
    }

    fn files_folder(&self) -> Ability<Utf8PathBuf> {
        Ok(self.folder.clone())
    }

    fn skills_folder(&self) -> Ability<Utf8PathBuf> {
        Ok(self.folder.join("skills"))
    }

    /// Pi loads one context file per folder: the first of three that exists. That one comes first.
    fn instruction_files(&self, files: &Files) -> Vec<Utf8PathBuf> {
        let folder = if let Scope::Project(_) = self.scope { &self.project } else { &self.folder };
        let context = ["AGENTS.override.md", "AGENTS.md", "CLAUDE.md"].map(|name| folder.join(name));
        let loaded = context.iter().find(|path| files.will_exist(path)).unwrap_or(&context[1]);
        vec![loaded.clone(), self.folder.join("APPEND_SYSTEM.md")]
    }

    fn want_agents(&self, survey: &mut Survey) -> Ability {
        agents::want(self, survey);
        Ok(())
    }

    fn agent_bodies(&self) -> Ability {
        Ok(())
    }

    fn want_roles(&self, survey: &mut Survey) -> Ability {
        roles::want(self, survey);
        Ok(())
    }

    fn want_session(&self, survey: &mut Survey) -> Ability {
        let path = self.folder.join(HOOK);
        if glue::is_installed(survey, &path) || !self.has_package(survey.files) {
            glue::want(survey, &path, glue::PI);
        }
        Ok(())
    }
}

impl Harness for Pi {
    fn name(&self) -> HarnessName {
        NAME
    }

    fn has_package(&self, files: &Files) -> bool {
        let installed = extensions::installed(&self.folder, &self.home, files);
        // Pi installs a missing package from npm when it starts, but not one that is given by its path.
        let from_npm = self.folder.join("npm/node_modules");
        installed.iter().any(|extension| {
            let will_load = !extension.entries.is_empty() || extension.root.starts_with(&from_npm);
            extension.is_loaded && will_load && extension.package == npm::PACKAGE
        })
    }

    fn lost_packages(&self, files: &Files) -> Vec<Finding> {
        let settings = self.settings_file();
        let listed = files.peek(&settings, &["packages"]).unwrap_or_default();
        let sources = listed.as_array().into_iter().flatten().filter_map(packages::source);
        let lost = sources.filter(|source| self.is_a_lost_package(source)).map(|source| {
            let message = format!("the package {source} is listed, but its folder is gone");
            let help = format!("install it again, or run `pi remove` with that path from {}", self.folder);
            Finding::warning(Code::HookUnreachable, message).at(&settings).harness(NAME.key()).help(help)
        });
        lost.collect()
    }

    fn hook_files(&self, _: &Files) -> Vec<Utf8PathBuf> {
        vec![self.folder.join(HOOK), self.folder.join(roles::EXTENSION)]
    }

    fn folders(&self) -> Vec<&Utf8Path> {
        vec![&self.folder, &self.gentle.home, &self.gentle.config]
    }

    fn survey(&self, survey: &mut Survey) {
        rules::want(self, survey);
        self.report_hidden_extensions(survey);
    }

    fn review(&self, rules: &Rules, planned: &Files, changed: &[Rc<File>]) -> Vec<Finding> {
        let setup = self.session_setup(planned);
        let servers = rules.mcp.iter().flat_map(|rule| servers::review(self, &setup, planned, rule));
        let has_say = !rules.mcp.is_empty() || !rules.settings.is_empty() || !rules.skills.is_empty();
        let ignored = self
            .running()
            .filter(|pi| has_say && matches!(pi.scope, Scope::Guest) && !pi.trusts_project(planned))
            .map(|_| {
                let finding = Finding::note(
                    Code::ProjectUntrusted,
                    "Pi reads a project's servers, settings and skills only once you trust the project in Pi",
                );
                finding.at(&self.folder).help("start Pi in the project and agree")
            });
        servers
            .chain(self.gentle.cost_of_editing(changed, planned))
            .chain(ignored)
            .chain(beyond::other_runner(self, rules, planned))
            .chain(removals::review(self, rules, planned))
            .collect()
    }

    /// Codex needs a project's AGENTS.md, beside which Pi would no longer read its CLAUDE.md.
    fn vetoes(&self, live: &Files, _planned: &Files, changed: &[Rc<File>]) -> Vec<Finding> {
        let (hiding, hidden) = (self.project.join("AGENTS.md"), self.project.join("CLAUDE.md"));
        let is_created = changed.iter().any(|file| file.path == hiding && !file.document.exists());
        if !is_created || !self.instruction_files(live).contains(&hidden) {
            return Vec::new();
        }
        let message = "the file is not created, because Pi would then no longer read CLAUDE.md";
        let help = "make it a link, with `ln -s CLAUDE.md AGENTS.md`, or give it the text that Pi is to read";
        vec![Finding::unmet(Code::WouldBreak, message).at(&hiding).help(help)]
    }

    fn describe(&self, files: &Files) -> Live {
        live::describe(self, files)
    }

    fn inventory(&self, files: &Files) -> Option<Inventory> {
        Some(inventory::take(self, files))
    }

    fn offers(&self, rules: &Rules, files: &Files) -> Vec<Offer> {
        self.running().map(|pi| offers::list(pi, rules, files)).unwrap_or_default()
    }

    fn withheld(&self, rules: &Rules, files: &Files) -> Vec<Withheld> {
        self.running().map(|pi| removals::withheld::list(pi, rules, files)).unwrap_or_default()
    }

    fn servers(&self, rules: &Rules, files: &Files) -> Vec<Server> {
        let servers = rules.mcp.iter().filter_map(|rule| self.running()?.server(files, rule.server()).ok());
        servers.filter_map(|server| spelling::start(&server, &self.home).ok()).collect()
    }

    fn standing(&self, files: &Files, _: Option<&str>, tool: &str) -> Option<Standing> {
        let (server, tool) = rules::names::split_tool(tool)?;
        let is_direct = servers::is_direct(&self.server(files, server).ok()?.config, tool?);
        is_direct.then_some(Standing { read_only: false })
    }

    fn agent_with_body(&self, files: &Files, instructions: &str) -> Option<String> {
        let body = |agent: &agents::Agent| {
            agent.file.text()[front_matter::body_start(agent.file.text())..].trim().to_owned()
        };
        let setup = self.session_setup(files);
        let known = [self.gentle.home.clone(), self.project.join(".pi")]
            .into_iter()
            .flat_map(|folder| agents::read(&folder, &setup, files));
        let fitting =
            known.flatten().filter(|agent| !body(agent).is_empty() && instructions.contains(&body(agent)));
        fitting.max_by_key(|agent| body(agent).len()).map(|agent| agent.name)
    }

    fn is_as_shipped(&self, file: &File, files: &Files) -> bool {
        self.gentle.manifest(files).manages(file)
    }
}
