//! The history as files: one for each entry, named by its number.

use std::cmp::Reverse;
use std::fs;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use super::{Entry, Occasion};
use crate::system::disk::{self, MEGABYTE};
use crate::system::finding::{Code, Finding};

const VERSION: u64 = 1;
pub const MAX_ENTRIES: usize = 50;
/// For all entries together.
pub const MAX_BYTES: u64 = 16 * MEGABYTE;

/// The folder of entries.
pub struct History(Utf8PathBuf);

impl History {
    pub fn in_state(state: &Utf8Path) -> Self {
        Self(state.join("history"))
    }

    pub fn folder(&self) -> &Utf8Path {
        &self.0
    }

    pub fn path(&self, id: u64) -> Utf8PathBuf {
        self.0.join(format!("{id}.json"))
    }

    /// Newest first.
    pub fn ids(&self) -> Result<Vec<u64>, Finding> {
        let listing = disk::optional(fs::read_dir(&self.0))
            .map_err(|error| Finding::io("list the history", &self.0, &error))?;
        let mut ids: Vec<u64> = Vec::new();
        for file in listing.into_iter().flatten().flatten() {
            let name = file.file_name();
            ids.extend(name.to_str().and_then(|name| name.strip_suffix(".json")?.parse::<u64>().ok()));
        }
        ids.sort_by_key(|id| Reverse(*id));
        Ok(ids)
    }

    /// Newest first, each read when it is reached.
    pub fn entries(&self) -> Result<impl Iterator<Item = Result<Entry, Finding>>, Finding> {
        Ok(self.ids()?.into_iter().map(|id| self.read(id)))
    }

    pub fn read(&self, id: u64) -> Result<Entry, Finding> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let path = self.path(id);
        let bytes =
            disk::read(&path, MAX_BYTES).map_err(|error| Finding::io("read the history", &path, &error))?;
        let damaged = || {
            let finding = Finding::error(Code::History, format!("the record of run {id} is damaged"));
            finding.at(&path).help("delete this file; only `log` and `undo` of that run need it")
        };
        let Versioned { version } = serde_json::from_slice(&bytes).map_err(|_| damaged())?;
        if version > VERSION {
            let message = format!(
                "the record of run {id} has version {version}, and this reconcile reads up to version {VERSION}"
            );
            return Err(Finding::error(Code::History, message).at(&path).help("upgrade reconcile"));
        }
        Ok(Entry { id, ..serde_json::from_slice(&bytes).map_err(|_| damaged())? })
    }

    /// Deletes the oldest entries that exceed a limit.
    pub fn trim(&self) {
        let mut bytes = 0;
        for (newer, id) in self.ids().unwrap_or_default().into_iter().enumerate() {
            let path = self.path(id);
            bytes += path.metadata().map_or(0, |found| found.len());
            if newer >= MAX_ENTRIES || bytes > MAX_BYTES {
                fs::remove_file(path).ok();
            }
        }
    }
}

impl Entry {
    pub fn new(id: u64, occasion: Occasion) -> Self {
        let time = humantime::format_rfc3339_seconds(SystemTime::now().max(SystemTime::UNIX_EPOCH));
        Self { version: VERSION, id, time: time.to_string(), occasion, files: Vec::new() }
    }

    /// Gives up the largest contents for as long as the entry alone would overfill the history.
    pub fn fit_and_serialize(&mut self) -> serde_json::Result<Vec<u8>> {
        let bytes = serde_json::to_vec(self)?;
        let mut size = bytes.len() as u64;
        if size <= MAX_BYTES {
            return Ok(bytes);
        }
        let mut contents = Vec::new();
        for file in &mut self.files {
            contents.push((serde_json::to_vec(&file.content)?.len() - "null".len(), &mut file.content));
        }
        contents.sort_by_key(|(saving, _)| Reverse(*saving));
        for (saving, content) in contents {
            if size > MAX_BYTES {
                size -= saving as u64;
                *content = None;
            }
        }
        serde_json::to_vec(self)
    }
}
