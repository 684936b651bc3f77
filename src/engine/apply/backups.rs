//! Copies of files from before we changed them: the first for ever, and the latest that others wrote.

use std::fs;
use std::io::{self, ErrorKind};
use std::time::SystemTime;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

use super::state::State;
use crate::system::disk::{self, short_digest};
use crate::system::durable::{self, Access, Like, Staged};

const FIRST: &str = "backups";
const LATER: &str = "replaced";
/// For each file.
const MAX_LATER: usize = 10;

pub fn first_backup(state: &Utf8Path, real: &Utf8Path) -> Utf8PathBuf {
    mirror(state.join(FIRST), real)
}

impl State {
    /// At `first` unless something stands there, else among the later versions. None if there is such a copy.
    pub fn place_for_copy(
        &self,
        real: &Utf8Path,
        bytes: &[u8],
        first: Option<Utf8PathBuf>,
    ) -> Option<Utf8PathBuf> {
        if let Some(first) = first {
            let is_taken = first
                .symlink_metadata()
                .map_or_else(|error| error.kind() == ErrorKind::NotADirectory, |_| true);
            if !is_taken {
                return Some(first);
            }
            if disk::read(&first, bytes.len() as u64).is_ok_and(|copy| copy == bytes) {
                return None;
            }
        }
        let (folder, digest) = (mirror(self.folder.join(LATER), real), short_digest(bytes));
        let time = humantime::format_rfc3339_millis(SystemTime::now().max(SystemTime::UNIX_EPOCH));
        let is_new = versions(&folder).iter().all(|version| !version.as_str().ends_with(&digest));
        is_new.then(|| folder.join(format!("{}-{digest}", time.to_string().replace(':', ""))))
    }

    /// Copies `bytes`, which `original` held, but over nothing.
    pub fn back_up(&self, original: &Utf8Path, bytes: &[u8], copy: &Utf8Path) -> io::Result<()> {
        if copy.symlink_metadata().is_ok() {
            return Ok(());
        }
        let Some(top) =
            [FIRST, LATER].map(|top| self.folder.join(top)).into_iter().find(|top| copy.starts_with(top))
        else {
            return Staged::write(self.temporary(copy), bytes, Like::File(original))?.rename(copy);
        };
        durable::create_folder(&top, Access::Private)?;
        durable::create_folders_above(copy)?;
        Staged::write(self.scratch().join(short_digest(original.as_str())), bytes, Like::File(original))?
            .rename(copy)?;
        if top.ends_with(LATER) {
            let others = versions(&mirror(top, original)).into_iter().filter(|version| version != copy);
            others.rev().skip(MAX_LATER - 1).for_each(|oldest| drop(fs::remove_file(oldest)));
        }
        Ok(())
    }
}

/// The file's own path below one of our folders.
fn mirror(top: Utf8PathBuf, real: &Utf8Path) -> Utf8PathBuf {
    let parts = real.components().filter_map(|part| match part {
        Utf8Component::Prefix(drive) => Some(drive.as_str().replace([':', '?', '\\'], "")),
        Utf8Component::Normal(name) => Some(name.to_owned()),
        _ => None,
    });
    parts.fold(top, |path, part| path.join(part))
}

/// Oldest first.
fn versions(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let entries = folder.read_dir_utf8().into_iter().flatten().flatten();
    let mut versions: Vec<_> = entries.map(|entry| entry.into_path()).filter(|path| path.is_file()).collect();
    versions.sort();
    versions
}
