//! What the state folder holds about one project: the workers' lock, and their last failure.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::event::Event;
use super::site::Site;
use crate::engine::apply::state;
use crate::system::disk;
use crate::system::durable::{self, Access};

pub struct Records {
    state: Utf8PathBuf,
    lock: Utf8PathBuf,
}

pub fn folder(state: &Utf8Path) -> Utf8PathBuf {
    state.join("index")
}

pub fn create_folder(state: &Utf8Path) -> io::Result<Utf8PathBuf> {
    let folder = folder(state);
    if !folder.is_dir() {
        state::create_inside(state, &folder)?;
    }
    Ok(folder)
}

pub fn open_or_create(path: &Utf8Path) -> io::Result<File> {
    match durable::create_new(path, Access::Private) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => File::options().read(true).write(true).open(path),
    }
}

impl Records {
    pub fn of(state: &Utf8Path, site: &Site) -> Self {
        let name = format!("{}.lock", disk::short_digest(site.identity()));
        Self { state: state.to_owned(), lock: folder(state).join(name) }
    }

    /// None if another worker has it. The system releases it when its owner dies, and the file is
    /// never deleted, since two workers could then lock two files.
    pub fn lock(&self) -> io::Result<Option<File>> {
        create_folder(&self.state)?;
        let file = open_or_create(&self.lock)?;
        for _ in 0..100 {
            match file.try_lock() {
                Ok(()) => return Ok(Some(file)),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if self.is_locked() => break,
                // Someone was only looking.
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(1)),
            }
        }
        Ok(None)
    }

    pub fn is_locked(&self) -> bool {
        File::open(&self.lock)
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// A detached worker has nobody to tell.
    pub fn failure(&self) -> Option<Event> {
        serde_json::from_slice(&disk::read(&self.failure_file(), 64 * 1024).ok()?).ok()
    }

    pub fn set_failure(&self, failure: Option<&Event>) -> io::Result<()> {
        disk::optional(fs::remove_file(self.failure_file()))?;
        let Some(failure) = failure else { return Ok(()) };
        durable::create_new(&self.failure_file(), Access::Private)?.write_all(&serde_json::to_vec(failure)?)
    }

    fn failure_file(&self) -> Utf8PathBuf {
        self.lock.with_extension("failure")
    }
}
