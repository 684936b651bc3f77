//! Keeps the history's entry for the run that is under way.
//!
//! The entry is written before the files, so that a run which is killed can still be undone. It may
//! then list an edit that was never made, which an undo finds already as it was.

use std::fs;
use std::io;

use super::round::Fate;
use super::state::State;
use crate::engine::history::{Changed, Entry, History, Occasion};
use crate::engine::ledger::Blobs;
use crate::engine::plan::Change;
use crate::system::durable::{self, Access, Like, Staged};
use crate::system::finding::{Code, Finding};

pub struct Journal<'a> {
    state: &'a State,
    history: History,
    occasion: &'a Occasion,
    /// None until there is a change.
    entry: Option<Entry>,
    /// Why the entry is not on disk. That does not stop the run.
    pub trouble: Option<Finding>,
}

impl<'a> Journal<'a> {
    pub fn new(state: &'a State, occasion: &'a Occasion) -> Self {
        Self { state, history: History::in_state(&state.folder), occasion, entry: None, trouble: None }
    }

    /// Notes the changes that are about to be written.
    pub fn announce(&mut self, changes: &[Change], blobs: &Blobs) {
        if changes.is_empty() {
            return;
        }
        let entry = self.entry.get_or_insert_with(|| {
            let last = self.history.ids().unwrap_or_default().first().copied().unwrap_or(0);
            Entry::new(last.saturating_add(1), self.occasion.clone())
        });
        entry.files.extend(changes.iter().map(|change| Changed::of(change, blobs)));
        self.save();
    }

    /// Strikes out those of the last `announced` changes that were not written. No fates: none was.
    pub fn settle(&mut self, announced: usize, fates: &[Fate]) {
        let Some(entry) = &mut self.entry else { return };
        let expected = entry.files.len();
        let last = entry.files.split_off(expected - announced).into_iter().zip(fates);
        entry.files.extend(last.filter(|(_, fate)| matches!(fate, Fate::Written)).map(|(file, _)| file));
        if entry.files.len() < expected {
            self.save();
        }
        self.history.trim();
    }

    fn save(&mut self) {
        self.trouble = self.write().err().map(|error| {
            let cause = Finding::io("record this run", self.history.folder(), &error);
            let finding = Finding::warning(Code::History, &cause.message).at(self.history.folder());
            finding.help("`log` and `undo` will not know of it; `--restore` still works")
        });
    }

    fn write(&mut self) -> io::Result<()> {
        let Some(entry) = &mut self.entry else { return Ok(()) };
        let path = self.history.path(entry.id);
        if entry.files.is_empty() {
            return fs::remove_file(path);
        }
        durable::create_folder(self.history.folder(), Access::Private)?;
        let temporary = self.state.scratch().join("entry.json");
        Staged::write(temporary, &entry.fit_and_serialize()?, Like::New(Access::Private))?.rename(&path)
    }
}
