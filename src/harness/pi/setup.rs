//! Who runs the agents of one Pi, and who serves its MCP tools, as its packages say.

use std::borrow::Cow;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::extensions::{self, Extension, Release};
use super::runners::{self, Effect, GENTLE, J0K3R, McpNames, PI_SUBAGENTS, Runner};
use super::{Pi, Scope};
use crate::document::Format;
use crate::engine::Files;
use crate::system::finding::{Code, Finding};

pub const ADAPTER: &str = "pi-mcp-adapter";
/// From this release on, the adapter has a file of its own and leaves mcp.json to Pi.
const ADAPTER_BESIDE_PI_SINCE: Release = (3, 0);
/// gentle-pi's extension that runs agents. Early releases have none.
const GENTLE_RUNNER: &str = "extensions/gentle-agents.ts";
const OVERLAYS_SINCE: Release = (4, 9);

pub struct Setup {
    /// All that are loaded, the one that is hardest to please first.
    loaded: Vec<&'static Runner>,
    /// Whether the installed gentle-pi has overlays. Only its own runner reads them.
    pub has_overlays: bool,
    /// Whether pi-mcp-adapter is loaded.
    pub adapter: bool,
    /// Whether any extension but reconcile's is loaded, whose tools no file lists.
    pub has_extensions: bool,
    /// Why Pi's own MCP support gives no tools.
    pub mcp_off: Option<Finding>,
    /// For the user's files: how it is in each trusted project that has packages of its own.
    pub in_projects: Vec<Setup>,
}

impl Pi {
    /// What the policy's files are written for. For the user's, it does not depend on the working directory.
    pub fn setup(&self, files: &Files) -> Setup {
        if !matches!(self.scope, Scope::User) {
            return Setup::read(self.running().unwrap_or(self), Some(&self.project), files);
        }
        let mut setup = Setup::read(self, None, files);
        let projects = self.projects_with_settings(files);
        setup.in_projects = projects.iter().map(|root| Setup::read(self, Some(root), files)).collect();
        // With no runner of the user's, their agents run only where a project brings one.
        if setup.loaded.is_empty()
            && let Some(first) = setup.in_projects.iter().find(|project| !project.loaded.is_empty())
        {
            setup.loaded.clone_from(&first.loaded);
            setup.has_overlays = first.has_overlays;
        }
        setup
    }

    /// What a session in the project would load.
    pub fn session_setup(&self, files: &Files) -> Setup {
        let pi = self.running().unwrap_or(self);
        Setup::read(pi, pi.trusts_project(files).then_some(&*pi.project), files)
    }

    fn projects_with_settings(&self, files: &Files) -> Vec<Utf8PathBuf> {
        let mut roots = Vec::new();
        let trust = files.read(&self.folder.join("trust.json"), Format::Json).ok();
        let decisions: Option<Value> = trust.and_then(|file| serde_json::from_str(file.text()).ok());
        for (root, is_trusted) in decisions.iter().filter_map(Value::as_object).flatten() {
            let root = Utf8Path::new(root);
            if *is_trusted == true && root.is_absolute() && root.join(".pi/settings.json").is_file() {
                roots.push(root.to_owned());
            }
        }
        roots.sort();
        roots
    }
}

impl Setup {
    fn read(pi: &Pi, project: Option<&Utf8Path>, files: &Files) -> Self {
        // Where both list a package, the project's entry counts.
        let folders: Vec<_> =
            project.map(|root| root.join(".pi")).into_iter().chain([pi.folder.clone()]).collect();
        let installed: Vec<_> =
            folders.iter().flat_map(|folder| extensions::installed(folder, &pi.home, files)).collect();
        let listed = |name: &str| installed.iter().find(|extension| extension.package == name);
        let active = |name: &str| listed(name).filter(|extension| extension.is_loaded);

        let mut loaded: Vec<_> =
            [&PI_SUBAGENTS, &J0K3R].into_iter().filter(|runner| active(runner.package).is_some()).collect();
        let gentle = listed(GENTLE.package);
        let mut release = pi.gentle.launched_release(files).or(gentle.and_then(|gentle| gentle.release));
        if gentle.is_none() && loaded.is_empty() {
            release = release.or_else(|| pi.gentle.npm_release(files));
        }
        let has_overlays = release.is_some_and(|release| release >= OVERLAYS_SINCE);
        let gentle_runs = match gentle {
            Some(gentle) => gentle.admits(GENTLE_RUNNER) && (has_overlays || gentle.has(GENTLE_RUNNER)),
            None => has_overlays,
        };
        // Both would register the same tool, so gentle-pi gives way.
        if gentle_runs && !loaded.contains(&&J0K3R) {
            loaded.push(&GENTLE);
        }
        Self {
            loaded,
            has_overlays,
            adapter: active(ADAPTER).is_some(),
            has_extensions: installed.iter().any(|extension| extension.is_loaded && !extension.is_ours()),
            mcp_off: mcp_off(&folders, active(ADAPTER), files),
            in_projects: Vec::new(),
        }
    }

    /// Where none is found, gentle-pi may still come from Pi's command line.
    pub fn runners(&self) -> &[&'static Runner] {
        if self.loaded.is_empty() { &[&GENTLE] } else { &self.loaded }
    }

    /// The one for which an agent's file is written.
    pub fn runner(&self) -> &'static Runner {
        self.runners()[0]
    }

    pub fn is_known(&self) -> bool {
        !self.loaded.is_empty()
    }

    pub fn reads_overlays(&self) -> bool {
        self.has_overlays && self.loaded.contains(&&GENTLE)
    }

    /// Turns an entry of a list into the spelling of rules, which is Pi's own.
    pub fn meaning(&self) -> fn(&str) -> Cow<'_, str> {
        match self.runner().mcp {
            McpNames::Selector => runners::from_selector,
            McpNames::Pi | McpNames::None => |entry| entry.into(),
        }
    }

    /// An entry works if it does so under any runner, or in any of the user's projects.
    pub fn effect(&self, entry: &str) -> Effect {
        let is_served = McpNames::of(entry) != Some(McpNames::Pi) || self.mcp_off.is_none();
        let is_taken = self.runners().iter().any(|runner| runner.takes(entry, self.adapter));
        if (is_served && is_taken)
            || self.in_projects.iter().any(|setup| setup.effect(entry) == Effect::Works)
        {
            Effect::Works
        } else if self.runner().is_strict && !self.reads_overlays() {
            Effect::Fatal
        } else {
            Effect::Idle
        }
    }
}

/// `folders` hold the settings, the one with the last word first.
fn mcp_off(folders: &[Utf8PathBuf], adapter: Option<&Extension>, files: &Files) -> Option<Finding> {
    let finding = |culprit: &str, place: &Utf8Path| {
        let message = format!("{culprit} turns Pi's own MCP support off, so no tool is named mcp__…");
        Finding::warning(Code::McpOff, message).at(place)
    };
    if let Some(adapter) = adapter
        && adapter.release.is_none_or(|release| release < ADAPTER_BESIDE_PI_SINCE)
    {
        let help = format!("update {ADAPTER} to 3.0 or later, or uninstall that package");
        return Some(finding(&format!("the package {ADAPTER}"), &adapter.origin).help(help));
    }
    for folder in folders {
        let settings = folder.join("settings.json");
        match extensions::switch(&settings, "builtin:mcp", files) {
            Some(entry) if entry.starts_with('+') => return None,
            Some(entry) => {
                let help = format!("take \"{entry}\" out of `extensions`");
                return Some(finding(&format!("\"{entry}\" in `extensions`"), &settings).help(help));
            }
            None => {}
        }
    }
    None
}
