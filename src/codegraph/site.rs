//! Which index belongs to a folder, and what its files say. They may have come with a clone, so
//! no link among them is followed.

use camino::{Utf8Path, Utf8PathBuf};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::database::{self, Condition};
use super::folder::{self, MAX_RECORD, Mode, Writer};
use super::spelling::{self, System};
use crate::system::disk::{self, Links};
use crate::system::environment::{self, Environment};
use crate::system::finding::{Code, Finding};
use crate::system::git;

pub const DATABASE: &str = "codegraph.db";
/// CodeGraph's own lock, which holds the pid of whoever is writing.
pub const WRITE_LOCK: &str = "codegraph.lock";
/// Names the one process that serves the index.
pub const WRITER: &str = "writer.pid";
/// Ours: there from before a build until the index has been found whole.
pub const BUILD_MARK: &str = "reconcile-building";

const MANIFESTS: [&str; 9] = [
    "package.json",
    "Cargo.toml",
    "pyproject.toml",
    "go.mod",
    "composer.json",
    "Gemfile",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
];

/// Where an index is, or would be.
#[derive(Clone, Debug)]
pub struct Site {
    pub root: Utf8PathBuf,
    pub folder: Utf8PathBuf,
}

impl Site {
    pub fn at(root: &Utf8Path) -> Self {
        Self { root: root.to_owned(), folder: root.join(folder_name(root)) }
    }

    pub fn condition(&self) -> Condition {
        if self.folder.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            return Condition::Foreign;
        }
        let database = database::examine(&self.folder.join(DATABASE));
        // A live writer of a logged database is only syncing, which readers need not wait for.
        let is_cut_short = || self.holds(WRITE_LOCK) && !(database.has_log && self.lock_holder().is_some());
        match database.condition {
            Condition::Whole if self.holds(BUILD_MARK) || is_cut_short() => Condition::Unfinished,
            condition => condition,
        }
    }

    pub fn holds(&self, name: &str) -> bool {
        self.folder.join(name).symlink_metadata().is_ok()
    }

    pub fn record<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let file = disk::open(&self.folder.join(name), Links::Refuse).ok()?;
        serde_json::from_slice(&disk::read_open(file, MAX_RECORD).ok()?.0).ok()
    }

    /// The pid in one of CodeGraph's records: a bare number, or a key of an object.
    fn pid_in(&self, name: &str) -> Option<u32> {
        let record: Value = self.record(name)?;
        record.get("pid").unwrap_or(&record).as_u64()?.try_into().ok()
    }

    /// The live process that wrote one of CodeGraph's records.
    pub fn holder(&self, name: &str) -> Option<u32> {
        self.pid_in(name).filter(|pid| folder::is_held(&self.folder.join(name), *pid))
    }

    /// The live process that is writing to the database.
    pub fn lock_holder(&self) -> Option<u32> {
        self.holder(WRITE_LOCK).or_else(|| self.holder("rebuild.pid"))
    }

    /// A record outlives a crash, so it counts only while its process does.
    pub fn writer(&self) -> Option<Writer> {
        self.record(WRITER).filter(|writer: &Writer| folder::is_held(&self.folder.join(WRITER), writer.pid))
    }

    /// The live server that works without a daemon, and beside which none can start.
    pub fn direct_server(&self) -> Option<u32> {
        self.writer().filter(|writer| writer.mode == Mode::Direct).map(|writer| writer.pid)
    }

    /// Removes the records whose pids are now other programs', which would stop CodeGraph for good.
    pub fn release_recycled(&self) -> Result<(), String> {
        for name in [WRITE_LOCK, "rebuild.pid", WRITER, "daemon.pid"] {
            let path = self.folder.join(name);
            if self.pid_in(name).is_some_and(|pid| folder::is_recycled(&path, pid)) {
                disk::optional(std::fs::remove_file(&path))
                    .map_err(|error| format!("cannot remove {path}: {error}"))?;
            }
        }
        Ok(())
    }

    pub fn identity(&self) -> String {
        identity(self.root.as_str())
    }

    pub fn foreign(&self) -> Finding {
        let message =
            "this folder or its database is a link, a special file or unreadable, so the index is left alone";
        Finding::warning(Code::IndexForeign, message)
            .at(&self.folder)
            .help("remove it to have an index built, or run codegraph yourself")
    }
}

pub fn identity(path: &str) -> String {
    System::THIS.identity(path, |path| disk::resolve(path.into()).ok().map(String::from))
}

/// CodeGraph's own rules. WSL keeps its index apart from the one that Windows has for the same files.
fn folder_name(root: &Utf8Path) -> String {
    let renamed = std::env::var(folder::FOLDER).ok().filter(|name| !name.trim().is_empty());
    let is_wsl = || {
        ["WSL_DISTRO_NAME", "WSL_INTEROP"].iter().any(|name| std::env::var_os(name).is_some())
            || std::fs::read_to_string("/proc/version")
                .is_ok_and(|text| text.to_lowercase().contains("microsoft"))
    };
    let (usual, apart) = (folder::folder_name(renamed.as_deref()), ".codegraph-wsl");
    let is_apart = renamed.is_none()
        && spelling::is_drive_mount(root.as_str())
        && is_wsl()
        && (root.join(apart).is_dir() || !root.join(usual).join(DATABASE).exists());
    (if is_apart { apart } else { usual }).to_owned()
}

/// The way up from the folder that a session starts in.
pub struct Search<'a> {
    start: &'a Utf8Path,
    homes: Vec<Utf8PathBuf>,
    repository: Option<&'a Utf8Path>,
}

impl<'a> Search<'a> {
    /// The user's own home is out of bounds even when a run is given another.
    pub fn new(environment: &'a Environment) -> Self {
        let start = &environment.project;
        let homes = environment::own_home()
            .iter()
            .chain([&environment.home])
            .map(|home| disk::canonical(home))
            .collect();
        let this = Self { start, homes, repository: None };
        let repository = this.folders().find(|folder| git::is_top(folder));
        Self { repository, ..this }
    }

    /// Never a home or what is above one: `~/.codegraph` holds CodeGraph's global state.
    fn folders(&self) -> impl Iterator<Item = &'a Utf8Path> {
        self.start.ancestors().take_while(|folder| {
            folder.parent().is_some() && !self.homes.iter().any(|home| home.starts_with(folder))
        })
    }

    /// The nearest folder with an index, or that has opted in to one.
    pub fn existing(&self) -> Option<Site> {
        for folder in self.folders() {
            let site = Site::at(folder);
            let is_near = self.repository.map_or(folder == self.start, |root| folder.starts_with(root));
            let has_opted_in = || site.folder.is_symlink() || site.folder.is_dir() || has_usual_folder(&site);
            let serves = if is_near { has_opted_in() } else { site.holds(DATABASE) };
            if serves {
                return Some(site);
            }
            // CodeGraph would go on to the index of the main checkout, which holds other code.
            if is_worktree(folder) {
                break;
            }
        }
        None
    }

    /// The git repository, if it has a manifest and no index of its own. A submodule is part of
    /// the index around it.
    pub fn with_manifest(&self, existing: Option<&Site>) -> Option<Site> {
        let root = self.repository?;
        let is_covered =
            existing.is_some_and(|site| site.root.starts_with(root) || root.join(".git").is_file());
        (!is_covered && MANIFESTS.iter().any(|name| root.join(name).is_file())).then(|| Site::at(root))
    }

    /// Where an index that is asked for by name goes.
    pub fn for_adoption(&self) -> Option<Site> {
        let root = self.repository.or_else(|| self.folders().next())?;
        Some(self.existing().filter(|site| site.root.starts_with(root)).unwrap_or_else(|| Site::at(root)))
    }
}

/// The committed folder is `.codegraph` even where this machine's index has another name.
fn has_usual_folder(site: &Site) -> bool {
    let usual = folder::folder_name(None);
    site.folder.file_name() != Some(usual) && site.root.join(usual).is_dir()
}

/// A submodule has a `.git` file too, but its folder has no `commondir`.
fn is_worktree(folder: &Utf8Path) -> bool {
    git::linked_folder(folder).is_some_and(|target| {
        target.rsplit(['/', '\\']).nth(1) == Some("worktrees")
            || folder.join(target).join("commondir").is_file()
    })
}
