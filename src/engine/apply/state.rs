//! The state folder while we hold its lock: the ledger and our temporary files.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use crate::engine::ledger::{Blob, Ledger};
use crate::system::disk::{self, short_digest};
use crate::system::durable::{self, Access, Like, Staged};
use crate::system::finding::{Code, Finding};
use crate::system::wait;

/// Exists while a run holds the lock, and after one that has left something to clear away.
const SCRATCH: &str = ".reconcile-tmp";

pub struct State {
    pub(super) folder: Utf8PathBuf,
    /// Marks our temporary files and locks. Whatever bears it when we get the lock is a dead run's.
    pub mark: String,
    may_have_stray_blobs: AtomicBool,
    _lock: File,
}

/// Creates the state folder: private, and ignored by git in a home that is a repository.
pub fn create(folder: &Utf8Path) -> io::Result<()> {
    let ignore = folder.join(".gitignore");
    durable::create_folders_above(folder)?;
    durable::create_folder(folder, Access::Private)?;
    // A folder that holds other things is the user's, and its files are not ours to hide from git.
    let is_ours = || Ok::<_, io::Error>(folder.read_dir()?.next().is_none());
    match ignore.metadata() {
        Ok(found) if found.len() > 0 => Ok(()),
        Err(_) if !is_ours()? => Ok(()),
        _ => durable::create_new(&ignore, Access::Plain)
            .or_else(|_| File::options().write(true).open(&ignore))?
            .write_all(b"*\n"),
    }
}

/// Creates a private folder inside the state folder, and the state folder too if need be.
pub fn create_inside(state: &Utf8Path, folder: &Utf8Path) -> io::Result<()> {
    create(state)?;
    durable::create_folder(folder, Access::Private)
}

impl State {
    /// The lock is on a file of its own that is never deleted, since a rename would defeat it.
    pub fn lock(folder: &Utf8Path, patience: Duration) -> Result<Self, Finding> {
        let path = folder.join("lock");
        let lock = || -> io::Result<_> {
            create(folder)?;
            let file = durable::create_new(&path, Access::Private)
                .or_else(|_| File::options().write(true).open(&path))?;
            let locked = wait::try_until(patience, || match file.try_lock() {
                Ok(()) => Ok(true),
                Err(TryLockError::WouldBlock) => Ok(false),
                Err(TryLockError::Error(error)) => Err(error),
            });
            Ok(locked?.then_some(file))
        };
        let file = lock().map_err(|error| Finding::io("use the state folder", folder, &error))?;
        let file = file.ok_or_else(|| {
            Finding::error(Code::Locked, "another reconcile is still at work")
                .at(&path)
                .help("run again when it has finished")
        })?;
        let mark = format!("reconcile-{}", short_digest(disk::canonical(folder).as_str()));
        let state = Self { folder: folder.to_owned(), mark, may_have_stray_blobs: false.into(), _lock: file };
        let scratch = state.scratch();
        let empty = disk::optional(fs::remove_dir_all(&scratch))
            .and_then(|_| durable::create_folder(&scratch, Access::Private));
        empty.map_err(|error| Finding::io("use the state folder", folder, &error))?;
        Ok(state)
    }

    /// Whether a run may have died and left temporary files.
    pub fn was_abandoned(folder: &Utf8Path) -> bool {
        folder.join(SCRATCH).exists()
    }

    /// The blobs go first, so that the ledger never names one that a crash has lost.
    pub fn save(&self, ledger: &Ledger) -> Result<(), Finding> {
        self.may_have_stray_blobs.store(true, Relaxed);
        let folder = ledger.blobs.folder();
        let new: BTreeMap<_, _> = ledger
            .named_blobs()
            .filter_map(|blob| Some((folder.join(blob.digest()), blob.new_bytes()?)))
            .filter(|(path, bytes)| !path.metadata().is_ok_and(|found| found.len() == bytes.len() as u64))
            .collect();
        let write = |(path, bytes): &(&Utf8PathBuf, &&[u8])| {
            durable::create_folder(folder, Access::Private)?;
            let temporary = self.scratch().join(path.file_name().unwrap_or_default());
            Staged::write(temporary, bytes, Like::New(Access::Private))?.rename(path)
        };
        let written = disk::in_parallel(&new.iter().collect::<Vec<_>>(), durable::WRITERS, write);
        let written: io::Result<()> = written.into_iter().collect();
        written.map_err(|error| Finding::io("write the ledger", folder, &error))?;
        durable::sync_folders(new.keys().map(Utf8PathBuf::as_path));
        self.store(Ledger::FILE, "the ledger", ledger.to_bytes())
    }

    /// Deletes the blobs that nothing names.
    pub fn collect_blobs(&self, ledger: &Ledger) {
        let named: HashSet<_> = ledger.named_blobs().map(Blob::digest).collect();
        let unknown: String = ledger.unknown.values().map(ToString::to_string).collect();
        let blobs = ledger.blobs.folder().read_dir_utf8().into_iter().flatten().flatten();
        let strays = blobs.filter(|it| !named.contains(it.file_name()) && !unknown.contains(it.file_name()));
        let stuck = strays.filter(|stray| fs::remove_file(stray.path()).is_err() && stray.path().is_file());
        self.may_have_stray_blobs.store(stuck.count() > 0, Relaxed);
    }

    /// Replaces one of the folder's own JSON files.
    pub fn store(&self, name: &str, what: &str, json: serde_json::Result<Vec<u8>>) -> Result<(), Finding> {
        let path = self.folder.join(name);
        let save = || -> io::Result<()> {
            let bytes = json?;
            Staged::write(self.scratch().join(name), &bytes, Like::New(Access::Private))?.rename(&path)
        };
        save().map_err(|error| Finding::io(&format!("write {what}"), &path, &error))?;
        durable::sync_folders([&*path].into_iter());
        Ok(())
    }

    /// Where the next content of a file waits: in its folder, under a name that no harness loads.
    pub fn temporary(&self, file: &Utf8Path) -> Utf8PathBuf {
        let name = short_digest(file.file_name().unwrap_or_default());
        file.with_file_name(format!(".{}-{name}.tmp", self.mark))
    }

    pub(super) fn scratch(&self) -> Utf8PathBuf {
        self.folder.join(SCRATCH)
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if !self.may_have_stray_blobs.load(Relaxed) {
            fs::remove_dir(self.scratch()).ok();
        }
    }
}
