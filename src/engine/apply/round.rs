//! Writes one plan, in the order that loses nothing to a crash: backup, claim, file, release.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::first_backup;
use super::locks::{self, Held};
use super::state::State;
use crate::engine::Lock;
use crate::engine::ledger::Ledger;
use crate::engine::plan::{BackupPlace, Change};
use crate::system::disk::{self, Links};
use crate::system::durable::{self, Like, Staged};
use crate::system::finding::{Code, Finding};

/// What became of one change.
pub enum Fate {
    Written,
    /// The file is no longer what the plan was made from.
    Outdated,
    Failed(Finding),
}

pub struct Round<'a> {
    pub state: &'a State,
    /// Locks that were taken before planning.
    pub held: &'a [Held],
    pub patience: Duration,
}

impl Round<'_> {
    /// Leaves the final ledger for the caller to save. Fails only while no file has been touched.
    pub fn write(&self, changes: &[Change], ledger: &mut Ledger) -> Result<Vec<Fate>, Finding> {
        let stopped = self.back_up(changes, ledger);
        let going = changes.iter().zip(&stopped).filter(|(_, stopped)| stopped.is_none());
        let going: Vec<_> = going.map(|(change, _)| change).collect();
        for change in &going {
            let mut record = change.record.clone();
            record.backed_up |= change.backup.is_some();
            ledger.files.insert(change.file.real.to_string(), record);
            if !change.file.document.exists() {
                let missing = durable::missing_folders(&change.file.real);
                ledger.folders.extend(missing.into_iter().map(Utf8Path::to_owned));
            }
        }
        if !going.is_empty() {
            self.state.save(ledger)?;
        }
        let mut staged = self.stage(&going).into_iter();
        let mut refused = Vec::new();
        let mut fates = Vec::with_capacity(changes.len());
        for (change, stopped) in changes.iter().zip(stopped) {
            let replace = || staged.next().map(|staged| self.replace(change, staged, &mut refused));
            let fate = stopped.or_else(replace).unwrap_or(Fate::Outdated);
            if let Some(record) = ledger.files.get_mut(change.file.real.as_str()) {
                match fate {
                    Fate::Written => record.done = record.pending.take().unwrap_or_default(),
                    _ => (record.done, record.pending) = (change.record.done.clone(), None),
                }
            }
            fates.push(fate);
        }
        durable::sync_folders(going.iter().map(|change| &*change.file.real));
        Ok(fates)
    }

    /// For each change, why it goes no further.
    fn back_up(&self, changes: &[Change], ledger: &Ledger) -> Vec<Option<Fate>> {
        let jobs: Vec<_> = changes
            .iter()
            .map(|change| {
                Some((self.place_for_backup(change)?, &*change.file.real, change.file.document.bytes()))
            })
            .collect();
        let state = self.state;
        let failures = disk::in_parallel(&jobs, durable::WRITERS, |job| {
            job.as_ref().and_then(|(backup, real, bytes)| state.back_up(real, bytes, backup).err())
        });
        durable::sync_folders(jobs.iter().flatten().map(|(backup, ..)| &**backup));
        let fate = |(change, failure): (&Change, Option<io::Error>)| {
            if ledger.unknown.contains_key(change.file.real.as_str()) {
                let message = "a later release has edited this file in a way that this one cannot record";
                let finding = Finding::error(Code::Ledger, message).at(&change.file.path);
                return Some(Fate::Failed(finding.help("upgrade reconcile; the file was left as it is")));
            }
            failure.map(|error| failed(change, "back the file up", &error))
        };
        changes.iter().zip(failures).map(fate).collect()
    }

    fn place_for_backup(&self, change: &Change) -> Option<Utf8PathBuf> {
        let first = match change.backup.as_ref()? {
            BackupPlace::State => Some(first_backup(&self.state.folder, &change.file.real)),
            BackupPlace::Beside(suffix) => Some(format!("{}{suffix}", change.file.path).into()),
            BackupPlace::Replaced => None,
        };
        self.state.place_for_copy(&change.file.real, &change.file.document.bytes(), first)
    }

    /// All the slow work, done before any harness's lock is taken. A deletion stages nothing.
    fn stage(&self, changes: &[&Change]) -> Vec<io::Result<Option<Staged>>> {
        let jobs = changes.iter().map(|change| {
            let real = &*change.file.real;
            let like =
                if change.file.document.exists() { Like::File(real) } else { Like::New(change.access) };
            change.document.exists().then(|| (self.state.temporary(real), change.document.bytes(), like))
        });
        let stage = |(temporary, bytes, like): &(Utf8PathBuf, std::borrow::Cow<[u8]>, Like)| {
            durable::create_folders_above(temporary)?;
            Staged::write(temporary.clone(), bytes, *like)
        };
        disk::in_parallel(&jobs.collect::<Vec<_>>(), durable::WRITERS, |job| {
            job.as_ref().map(stage).transpose()
        })
    }

    /// `refused` holds the locks that were waited for in vain. One lock can guard many files.
    fn replace(&self, change: &Change, staged: io::Result<Option<Staged>>, refused: &mut Vec<Lock>) -> Fate {
        let staged = match staged {
            Ok(staged) => staged,
            Err(error) => return failed(change, "write the file", &error),
        };
        let needed = change.record.locks.iter().filter(|lock| !self.held.iter().any(|held| held.0 == **lock));
        // With its folder gone, a lock guards nothing.
        let needed = needed.filter(|lock| lock.path().parent().is_some_and(Utf8Path::is_dir));
        let take = |lock: &Lock| {
            let patience = if refused.contains(lock) { Duration::ZERO } else { self.patience };
            locks::take(lock, &self.state.mark, patience).inspect_err(|_| refused.push(lock.clone()))
        };
        let _locks = match needed.map(take).collect::<Result<Vec<_>, _>>() {
            Ok(locks) => locks,
            Err(finding) => return Fate::Failed(finding),
        };
        if !is_unchanged(change) {
            return Fate::Outdated;
        }
        let real = &change.file.real;
        let replaced = match staged.map(|staged| staged.rename(real)) {
            None => fs::remove_file(real),
            Some(Err(error)) if error.kind() == ErrorKind::ResourceBusy => self.write_in_place(change),
            Some(renamed) => renamed,
        };
        match replaced {
            Ok(()) => Fate::Written,
            Err(error) => failed(change, "replace the file", &error),
        }
    }

    /// Nothing can be renamed over a file that is mounted on its own, as in a dev container. A crash
    /// can tear such a write, so the text that it replaces is copied first, every time.
    fn write_in_place(&self, change: &Change) -> io::Result<()> {
        let (real, old) = (&change.file.real, change.file.document.bytes());
        if let Some(copy) =
            self.state.place_for_copy(real, &old, Some(first_backup(&self.state.folder, real)))
        {
            self.state.back_up(real, &old, &copy)?;
            durable::sync_folders([&*copy].into_iter());
        }
        let written = durable::overwrite(real, &change.document.bytes());
        if written.is_err() {
            durable::overwrite(real, &old).ok();
        }
        written
    }
}

/// An error that comes of the file having changed under us is no error.
fn failed(change: &Change, action: &str, error: &io::Error) -> Fate {
    match is_unchanged(change) {
        true => Fate::Failed(Finding::io(action, &change.file.path, error)),
        false => Fate::Outdated,
    }
}

/// Compares piece by piece, so that a large file is not in memory once more.
fn is_unchanged(change: &Change) -> bool {
    let planned_from = &change.file.document;
    let compare = || -> io::Result<bool> {
        let Some(mut live) = disk::optional(disk::open(&change.file.real, Links::Refuse))? else {
            return Ok(!planned_from.exists());
        };
        let bytes = planned_from.bytes();
        let mut buffer = vec![0; bytes.len().clamp(1, 1 << 16)];
        for piece in bytes.chunks(buffer.len()) {
            live.read_exact(&mut buffer[..piece.len()])?;
            if buffer[..piece.len()] != *piece {
                return Ok(false);
            }
        }
        Ok(planned_from.exists() && live.read(&mut buffer)? == 0)
    };
    compare().unwrap_or(false)
}
