//! gentle-pi's folders, its record of the agent files that it manages, and its tool overlays.

use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::disk;
use crate::environment::Environment;
use crate::finding::{Finding, count};
use crate::harness::{File, Files, Lock};

/// The first release that reads overlays.
const OVERLAYS_SINCE: (u64, u64) = (4, 9);

pub struct Gentle {
    /// Holds `agents/` and `subagents/`.
    pub home: Utf8PathBuf,
    /// Holds the overlays.
    pub config: Utf8PathBuf,
    /// A project's agents are its own, so gentle-pi has no updates for them to lose.
    ships_agents: bool,
}

/// The SHA-256 of each file as gentle-pi wrote it. A file that differs gets no more updates.
pub struct Manifest<'a> {
    home: &'a Utf8Path,
    assets: Option<Value>,
}

impl Gentle {
    pub fn find(environment: &Environment, pi: &Utf8Path) -> Self {
        let home =
            environment.folder_from("GENTLE_PI_AGENT_HOME").filter(|_| environment.given.pi_dir.is_none());
        let launcher = environment.home.join(".gentle-shell");
        let default = if pi.starts_with(&launcher) { launcher } else { environment.home.join(".pi") };
        let config = environment.folder_from("GENTLE_PI_CONFIG_HOME").or_else(|| {
            environment
                .variable("GENTLE_SHELL_CONFIG_HOME")
                .map(Utf8PathBuf::from)
                .filter(|path| path.is_absolute())
        });
        Self {
            home: home.unwrap_or_else(|| pi.to_owned()),
            config: config.unwrap_or_else(|| default.join("gentle-ai")),
            ships_agents: true,
        }
    }

    pub fn in_project(folder: &Utf8Path) -> Self {
        Self { home: folder.to_owned(), config: folder.join("gentle-ai"), ships_agents: false }
    }

    /// The one overlay that is ours, if the installed gentle-pi reads overlays.
    pub fn overlay(&self, files: &Files) -> Option<Utf8PathBuf> {
        let version = files.peek(&self.home.join("npm/node_modules/gentle-pi/package.json"), &["version"])?;
        let version = semver::Version::parse(version.as_str()?).ok()?;
        (self.ships_agents && (version.major, version.minor) >= OVERLAYS_SINCE)
            .then(|| self.config.join("agent-overlays.d/reconcile.json"))
    }

    pub fn manifest(&self, files: &Files) -> Manifest<'_> {
        Manifest {
            home: &self.home,
            assets: files.peek(&self.home.join("gentle-ai/managed-assets.json"), &["assets"]),
        }
    }

    pub fn cost_of_editing(&self, changed: &[Rc<File>], files: &Files) -> Option<Finding> {
        let manifest = self.manifest(files);
        let frozen: Vec<_> = changed
            .iter()
            .filter(|file| manifest.manages(file))
            .filter_map(|file| file.path.file_name())
            .collect();
        let message = format!(
            "gentle-pi stops updating a file once it is edited, so this costs {} future updates: {}",
            count(frozen.len(), "agent"),
            frozen.join(", ")
        );
        let help = "with gentle-pi 4.9 or later, tool lists change through an overlay and these files stay as shipped";
        (!frozen.is_empty()).then(|| Finding::warning("updates-frozen", message).help(help))
    }
}

impl Manifest<'_> {
    pub fn manages(&self, file: &File) -> bool {
        let recorded = self.assets.as_ref().and_then(|assets| {
            assets.get(file.path.strip_prefix(self.home).ok()?.as_str().replace('\\', "/"))?.as_str()
        });
        recorded.is_some_and(|recorded| recorded == disk::digest(file.text().as_bytes()))
    }

    /// The lock under which gentle-pi refreshes its files, if it has any here.
    pub fn lock(&self) -> Option<Lock> {
        self.assets.as_ref().map(|_| Lock::GentleAssets(self.home.join("gentle-ai/managed-assets.lock")))
    }
}
