//! Pi, and the packages that give it subagents.

mod agents;
mod beyond;
mod conditions;
mod definitions;
mod extensions;
mod foresight;
mod gentle;
mod grants;
mod holdings;
mod launch;
mod live;
mod mcp;
mod offers;
mod overlays;
mod removals;
mod roles;
mod runners;
mod servers;
mod setup;
mod tool_lists;
mod values;

use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::live::Live;
use super::offers::{Offer, Server};
use super::{File, Files, Harness, Lock, Standing, Survey, glue, markdown, settings, skills};
use crate::document::{Format, front_matter};
use crate::environment::Environment;
use crate::finding::Finding;
use crate::policy::{HarnessName, Rules};
use gentle::Gentle;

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
        let folder = super::home_folder(environment, HarnessName::Pi, "PI_CODING_AGENT_DIR", ".pi/agent")?;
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

    fn want_settings(&self, survey: &mut Survey) {
        for rule in &survey.rules.settings {
            if let Some(file) = survey.read(&self.settings_file(), Format::Json) {
                survey.lock(&file, Lock::Directory(self.folder.join("settings.json.lock")));
                settings::want(survey, &file, rule);
            }
        }
    }

    fn want_hook(&self, survey: &mut Survey) {
        let folder = self.folder.join("extensions");
        survey.enter(&[&self.folder]);
        glue::want(survey, &folder.join("reconcile.js"), glue::PI);
        roles::want(self, survey);
        let indexes = ["index.js", "index.ts"].map(|name| folder.join(name));
        if let Some(index) =
            indexes.iter().find(|index| glue::program(survey.rules).is_some() && index.exists())
        {
            let finding = Finding::warning(
                "hooks-off",
                "this file hides the other extensions in its folder, reconcile's too",
            );
            survey.report(finding.at(index).help("rename it, or move it into a folder of its own"));
        }
    }

    /// Pi loads one context file per folder: the first of three that exists. That one comes first.
    fn instruction_files(&self) -> Vec<Utf8PathBuf> {
        let folder = if let Scope::Project(_) = self.scope { &self.project } else { &self.folder };
        let context = ["AGENTS.override.md", "AGENTS.md", "CLAUDE.md"].map(|name| folder.join(name));
        let loaded = context.iter().find(|path| path.exists()).unwrap_or(&context[1]);
        vec![loaded.clone(), self.folder.join("APPEND_SYSTEM.md")]
    }
}

impl Harness for Pi {
    fn name(&self) -> HarnessName {
        HarnessName::Pi
    }

    fn folders(&self) -> Vec<&Utf8Path> {
        vec![&self.folder, &self.gentle.home, &self.gentle.config]
    }

    fn survey(&self, survey: &mut Survey) {
        for rule in &survey.rules.mcp {
            mcp::want(self, survey, rule);
        }
        self.want_settings(survey);
        skills::want(survey, &self.folder.join("skills"));
        markdown::want_instructions(survey, &self.instruction_files());
        agents::want(self, survey);
        self.want_hook(survey);
    }

    fn review(&self, rules: &Rules, planned: &Files, changed: &[Rc<File>]) -> Vec<Finding> {
        let servers = rules.mcp.iter().flat_map(|rule| servers::review(self, planned, rule));
        let has_say = !rules.mcp.is_empty() || !rules.settings.is_empty() || !rules.skills.is_empty();
        let ignored = self
            .running()
            .filter(|pi| has_say && matches!(pi.scope, Scope::Guest) && !pi.trusts_project(planned))
            .map(|_| {
                let finding = Finding::note(
                    "project-untrusted",
                    "Pi reads a project's servers, settings and skills only once you trust the project in Pi",
                );
                finding.at(&self.folder).help("start Pi in the project and agree")
            });
        servers
            .chain(self.gentle.cost_of_editing(changed, planned))
            .chain(ignored)
            .chain(beyond::review(self, rules, planned))
            .chain(removals::review(self, rules, planned))
            .collect()
    }

    fn describe(&self, files: &Files) -> Live {
        live::describe(self, files)
    }

    fn offers(&self, rules: &Rules, files: &Files) -> Vec<Offer> {
        self.running().map(|pi| offers::list(pi, rules, files)).unwrap_or_default()
    }

    fn servers(&self, rules: &Rules, files: &Files) -> Vec<Server> {
        let servers = rules.mcp.iter().filter_map(|rule| self.running()?.server(files, rule.server()).ok());
        servers.filter_map(|server| launch::read(self, &server).ok()).collect()
    }

    fn standing(&self, files: &Files, _: Option<&str>, tool: &str) -> Option<Standing> {
        let (server, tool) = super::offers::split_tool(tool)?;
        self.server(files, server).ok()?.offers(tool?).ok().map(|()| Standing { read_only: false })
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

    fn is_pristine(&self, file: &File, files: &Files) -> bool {
        self.gentle.manifest(files).manages(file)
    }
}
