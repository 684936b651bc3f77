//! One home with its own ledger, and what must hold of it after each run.

use std::collections::BTreeSet;

use super::dice::Dice;
use super::file::{File, NAMES};
use super::kind::Kind;
use super::policy::{Policy, SECRET};
use crate::support::{BINARY, Home, Run, STATE};

const MAX_LEDGER: usize = 16_000;
/// A blob, a first backup and ten later ones for each name of each file, and the history.
const MAX_STATE_FILES: usize = Kind::ALL.len() * NAMES * 12 + 50;

pub struct Machine {
    pub home: Home,
    pub files: Vec<File>,
}

impl Machine {
    pub fn new(dice: &mut Dice) -> Self {
        let home = Home::volatile();
        let files = Kind::ALL.map(|kind| File::install(kind, &home, dice)).into();
        Self { home, files }
    }

    fn run(&self, mode: &str) -> Run {
        let program = std::env::var("HISTORY_PROGRAM").unwrap_or(BINARY.to_owned());
        self.home.finish(self.home.program(&program).arg(mode))
    }

    pub fn apply(&mut self, policy: &Policy) {
        policy.save(&self.home);
        let run = self.run("--apply");
        self.files.iter_mut().for_each(|file| file.check_applied(&self.home, policy));
        run.exits(self.files.iter().any(|file| file.lacks_a_grant(policy)).into());
        self.check_state();
    }

    pub fn check_converged(&self) {
        let before = self.home.stamps();
        let run = self.run("--apply");
        assert!(self.home.stamps() == before, "a second run wrote:\n{run}");
    }

    pub fn restore(&mut self) {
        self.run("--restore").exits(0);
        self.files.iter_mut().for_each(|file| file.check_restored(&self.home));
        assert_eq!(self.check_state(), 0, "records are left after a restore");
    }

    /// Returns the number of files that the ledger has a record of.
    fn check_state(&self) -> usize {
        let Ok(text) = std::fs::read_to_string(self.home.path(&format!("{STATE}/ledger.json"))) else {
            return 0;
        };
        assert!(text.len() < MAX_LEDGER && !text.contains(SECRET), "{text}");
        let ledger: serde_json::Value = serde_json::from_str(&text).unwrap();
        let records = ledger["files"].as_object().unwrap();
        assert!(records.len() <= self.files.len(), "{:#?}", records.keys().collect::<Vec<_>>());

        let state = walkdir::WalkDir::new(self.home.path(STATE)).into_iter().map(Result::unwrap);
        let state: Vec<_> = state.filter(|entry| entry.file_type().is_file()).collect();
        assert!(state.len() <= MAX_STATE_FILES, "{} files in the state folder", state.len());
        let blobs = state.iter().filter(|entry| entry.path().parent().unwrap().ends_with("blobs"));
        let blobs: BTreeSet<_> = blobs.map(|entry| entry.file_name().to_str().unwrap()).collect();
        let named = records.values().filter_map(|record| record["done"]["way_back"].as_str());
        assert_eq!(blobs, named.collect(), "the blobs are not those that the ledger names");
        records.len()
    }
}
