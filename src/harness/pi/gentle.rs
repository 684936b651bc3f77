//! gentle-pi's folders, its record of the agent files that it manages, and its tool overlays.

use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::extensions::{Release, release_at, release_of};
use super::foresight;
use super::setup::Setup;
use crate::document::{Format, Slot};
use crate::engine::{Certainty, File, Files, Goal, Lock, OnDelete, Want};
use crate::rules::Survey;
use crate::system::disk;
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding, count};

const MANIFEST: &str = "gentle-ai/managed-assets.json";

pub struct Gentle {
    /// Holds `agents/` and `subagents/`.
    pub home: Utf8PathBuf,
    /// Holds the overlays.
    pub config: Utf8PathBuf,
    /// A project's agents are its own, so gentle-pi has no updates for them to lose.
    ships_agents: bool,
    /// The package inside a bundled install of the launcher.
    bundled: Option<Utf8PathBuf>,
    /// Where the launcher records the release with which it set up each home.
    launcher_config: Option<Utf8PathBuf>,
}

/// The SHA-256 of each file as gentle-pi wrote it. A file that differs gets no more updates.
pub struct Manifest<'a> {
    home: &'a Utf8Path,
    assets: Option<Value>,
}

impl Gentle {
    pub fn find(environment: &Environment, pi: &Utf8Path) -> Self {
        let home = environment
            .folder_from("GENTLE_PI_AGENT_HOME")
            .filter(|_| super::NAME.given_folder(environment).is_none());
        let launcher = environment.home.join(".gentle-shell");
        let launcher_config = Some(launcher.join("config.json"));
        let prefix = environment.folder_from("GENTLE_SHELL_PREFIX").or(pi.parent().map(Utf8Path::to_owned));
        let bundle =
            prefix.and_then(|prefix| Some((bundled_package(&prefix)?, prefix.join("config/gentle-ai"))));
        let (bundled, bundled_config) = bundle.unzip();
        let default = if pi.starts_with(&launcher) { launcher } else { environment.home.join(".pi") };
        let config = environment.folder_from("GENTLE_PI_CONFIG_HOME").or_else(|| {
            environment
                .variable("GENTLE_SHELL_CONFIG_HOME")
                .map(Utf8PathBuf::from)
                .filter(|path| path.is_absolute())
        });
        Self {
            home: home.unwrap_or_else(|| pi.to_owned()),
            config: bundled_config.or(config).unwrap_or_else(|| default.join("gentle-ai")),
            ships_agents: true,
            bundled,
            launcher_config,
        }
    }

    pub fn in_project(folder: &Utf8Path) -> Self {
        Self {
            home: folder.to_owned(),
            config: folder.join("gentle-ai"),
            ships_agents: false,
            bundled: None,
            launcher_config: None,
        }
    }

    /// The release that the standalone launcher passes to Pi, which no setting names.
    pub fn launched_release(&self, files: &Files) -> Option<Release> {
        if let Some(package) = &self.bundled {
            return release_at(package, files);
        }
        let homes = files.peek(self.launcher_config.as_ref()?, &["provisioned"])?;
        release_of(homes[disk::canonical(&self.home).as_str()]["gentlePi"].as_str()?)
    }

    pub fn npm_release(&self, files: &Files) -> Option<Release> {
        release_at(&self.home.join("npm/node_modules/gentle-pi"), files)
    }

    /// The one overlay that is ours, if the runner reads overlays.
    pub fn overlay(&self, setup: &Setup) -> Option<Utf8PathBuf> {
        (self.ships_agents && setup.reads_overlays()).then(|| self.overlay_file())
    }

    pub fn overlay_file(&self) -> Utf8PathBuf {
        self.config.join("agent-overlays.d/reconcile.json")
    }

    pub fn manifest(&self, files: &Files) -> Manifest<'_> {
        Manifest { home: &self.home, assets: files.peek(&self.home.join(MANIFEST), &["assets"]) }
    }

    pub fn cost_of_editing(&self, changed: &[Rc<File>], files: &Files) -> Option<Finding> {
        let mut manifest = self.manifest(files);
        // The plan takes the edited files out of the manifest.
        let path = self.home.join(MANIFEST);
        if let Some(live) = changed.iter().find(|file| file.path == path) {
            manifest.assets = live.value(&["assets"]).ok()?;
        }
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
        let help = "a restore gives the updates back; under gentle-pi's own runner from 4.9, tool lists change through an overlay";
        (!frozen.is_empty()).then(|| Finding::warning(Code::UpdatesFrozen, message).help(help))
    }
}

/// `current` is a link to the version in use, or on Windows a file that names it.
fn bundled_package(prefix: &Utf8Path) -> Option<Utf8PathBuf> {
    let mut version = prefix.join("current");
    if version.is_file() {
        let name = String::from_utf8(disk::read(&version, disk::MEGABYTE).ok()?).ok()?;
        version = prefix.join("versions").join(name.trim());
    }
    Some(version.join("node_modules/gentle-pi")).filter(|package| package.is_dir())
}

impl Manifest<'_> {
    fn key(&self, file: &File) -> Option<String> {
        Some(file.path.strip_prefix(self.home).ok()?.as_str().replace('\\', "/"))
    }

    /// gentle-pi drops an edited file's digest at its next start, and the shipped text does not bring that
    /// back. Dropped together with the edit, it is ours to put back.
    pub fn drop_if_edited(&self, survey: &mut Survey, file: &File) {
        let Some(rule) = foresight::pending(survey, file).next().map(|want| want.rule.clone()) else {
            return;
        };
        let Ok(manifest) = survey.files.read(&self.home.join(MANIFEST), Format::Json) else {
            return;
        };
        if let (Some(key), Some(lock)) = (self.key(file), self.lock())
            && !file.read_only
            && !manifest.read_only
        {
            // It gives no power back, so it returns however gentle-pi has rewritten the list since.
            let want = survey.new_want(&rule, Slot::key(&["assets", &key]), Goal::Absent);
            survey.add(&manifest, Want { on_delete: OnDelete::TakeBack, ..want });
            survey.lock(&manifest, lock);
        }
    }

    /// An edited file no longer asks for its digest to go. Were that pruned, gentle-pi would drop it for good.
    pub fn keep_dropped(&self, survey: &mut Survey) {
        if self.assets.is_some()
            && let Ok(manifest) = survey.files.read(&self.home.join(MANIFEST), Format::Json)
        {
            survey.doubt(&manifest, Certainty::Partial);
        }
    }

    pub fn paths(&self) -> Vec<Utf8PathBuf> {
        let keys = self.assets.iter().filter_map(Value::as_object).flat_map(|assets| assets.keys());
        keys.map(|key| self.home.join(key)).collect()
    }

    pub fn manages(&self, file: &File) -> bool {
        let recorded = self.assets.as_ref().and_then(|assets| assets.get(self.key(file)?)?.as_str());
        recorded.is_some_and(|recorded| recorded == disk::digest(file.text().as_bytes()))
    }

    /// The lock under which gentle-pi refreshes its files, if it has any here.
    pub fn lock(&self) -> Option<Lock> {
        self.assets.as_ref().map(|_| Lock::JsonFile(self.home.join("gentle-ai/managed-assets.lock")))
    }
}
