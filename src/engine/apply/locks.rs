//! The harnesses' own locks, each taken by its owner's protocol.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::time::{Duration, SystemTime};

use crate::engine::Lock;
use crate::system::durable::{self, Access};
use crate::system::finding::{Code, Finding};
use crate::system::{disk, process, wait};

const STALE: Duration = Duration::from_secs(10);
/// A lock folder must stay empty, so its mode is the only way to tell that it is ours.
const OUR_MODE: u32 = 0o1700;

/// Releases the lock when dropped.
pub struct Held(pub Lock);

impl Drop for Held {
    fn drop(&mut self) {
        remove(&self.0).ok();
    }
}

pub fn take(lock: &Lock, mark: &str, patience: Duration) -> Result<Held, Finding> {
    let taken = wait::try_until(patience, || match create(lock, mark) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Ok(is_stale(lock) && remove(lock).is_ok() && create(lock, mark).is_ok())
        }
        other => other.map(|()| true),
    });
    if taken.map_err(|error| Finding::io("take the harness's lock", lock.path(), &error))? {
        return Ok(Held(lock.clone()));
    }
    let message = "another program holds this lock, so what it guards was not changed";
    let help = "run again; if no harness is running, delete the lock";
    Err(Finding::error(Code::Locked, message).at(lock.path()).help(help))
}

pub fn is_ours(lock: &Lock, mark: &str) -> bool {
    match lock {
        #[cfg(unix)]
        Lock::Directory(path) => path
            .metadata()
            .is_ok_and(|found| std::os::unix::fs::MetadataExt::mode(&found) & 0o1777 == OUR_MODE),
        Lock::PidFile(_) => content(lock) == Some(format!("{}\n", std::process::id())),
        _ => content(lock).is_some_and(|content| content.contains(mark)),
    }
}

/// Removes the lock if a run of ours died holding it, or between creating and filling it.
pub fn clear_if_ours(lock: &Lock, mark: &str) {
    if is_ours(lock, mark) || content(lock).is_some_and(|content| content.is_empty()) || is_stale(lock) {
        remove(lock).ok();
    }
}

fn create(lock: &Lock, mark: &str) -> io::Result<()> {
    let pid = std::process::id();
    let content = match lock {
        Lock::Directory(path) => return durable::folder_builder(OUR_MODE).create(path),
        Lock::TokenFile(_) => format!("{pid}:{mark}"),
        Lock::PidFile(_) => format!("{pid}\n"),
        Lock::JsonFile(_) => {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
            format!(r#"{{"schemaVersion":1,"token":"{mark}","pid":{pid},"createdAtMs":{now}}}"#)
        }
    };
    let mut file = durable::create_new(lock.path(), Access::Plain)?;
    file.write_all(content.as_bytes()).inspect_err(|_| drop(remove(lock)))
}

fn is_stale(lock: &Lock) -> bool {
    let age = || lock.path().symlink_metadata().ok()?.modified().ok()?.elapsed().ok();
    let is_old = || age().is_some_and(|age| age > STALE);
    match lock {
        Lock::Directory(_) | Lock::TokenFile(_) => is_old(),
        Lock::PidFile(_) => content(lock)
            .and_then(|pid| pid.trim().parse().ok())
            .map_or_else(is_old, |pid| !process::is_alive(pid)),
        Lock::JsonFile(_) => false,
    }
}

fn content(lock: &Lock) -> Option<String> {
    disk::read_text(lock.path(), 4096)
}

fn remove(lock: &Lock) -> io::Result<()> {
    match lock {
        Lock::Directory(path) => fs::remove_dir(path),
        _ => fs::remove_file(lock.path()),
    }
}
