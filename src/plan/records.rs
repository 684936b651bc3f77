//! Which of the ledger's records a run is responsible for, and where their files are today.

use std::collections::HashMap;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::ledger::{Ledger, Record};
use super::{Plan, Purpose};
use crate::disk;
use crate::finding::{self, Finding};
use crate::harness::{File, Files, Owner, Target, Wanted};

/// The owners whose wants this run knows in full.
pub struct Coverage(pub Vec<Owner>);

impl Coverage {
    pub fn covers(&self, owner: &Owner) -> bool {
        let among = |folder: &Utf8PathBuf, known: &[Utf8PathBuf]| {
            known.iter().any(|known| known.as_str() == folder.as_str())
                || known.iter().any(|known| disk::canonical(known) == disk::canonical(folder))
        };
        let mut peers =
            self.0.iter().filter(|known| known.harness == owner.harness && known.project == owner.project);
        peers.any(|known| owner.folders.iter().all(|folder| among(folder, &known.folders)))
    }
}

/// A record, with the key under which a change to it is filed.
pub type Filed<'l> = (String, &'l Record);

pub struct Search<'a> {
    pub files: &'a Files,
    pub coverage: &'a Coverage,
    pub purpose: Purpose,
}

impl Search<'_> {
    /// The ledger's records by the real paths of today. A file in which nothing is wanted any more
    /// becomes a target here, so that it is pruned.
    pub fn records<'l>(
        &self,
        ledger: &'l Ledger,
        wanted: &mut Wanted,
        plan: &mut Plan,
    ) -> HashMap<String, Filed<'l>> {
        let mut records = HashMap::with_capacity(ledger.files.len());
        let mut elsewhere = Vec::new();
        for (key, record) in &ledger.files {
            if self.purpose == Purpose::Restore
                && !record.claims().all(|claim| self.coverage.covers(&claim.owner))
            {
                elsewhere.push(record);
            }
            if wanted.targets.contains_key(key) {
                records.insert(key.clone(), (key.clone(), record));
            } else if record.claims().any(|claim| self.coverage.covers(&claim.owner)) {
                for (key, file) in self.follow(key, record, ledger, plan) {
                    records.insert(file.real.to_string(), (key, record));
                    wanted.targets.entry(file.real.to_string()).or_insert_with(|| Target::new(file));
                }
            }
        }
        plan.findings.extend(remaining(&elsewhere));
        records
    }

    /// The files that hold a record's edits now, each with its key.
    fn follow(
        &self,
        key: &str,
        record: &Record,
        ledger: &Ledger,
        plan: &mut Plan,
    ) -> Vec<(String, Rc<File>)> {
        let mut read =
            |path| self.files.read(path, record.format).map_err(|error| plan.findings.push(error)).ok();
        let Some(named) = read(&record.path) else {
            return Vec::new();
        };
        let old = Utf8Path::new(key);
        let has_own_record = named.real != key && ledger.files.contains_key(named.real.as_str());
        if named.real == key || !old.is_file() || disk::canonical(old) != old {
            // The file is where it was, or has moved into a dotfiles repository and left a link.
            if has_own_record {
                plan.bookkeeping.push((key.to_owned(), None));
                return Vec::new();
            }
            return vec![(key.to_owned(), named)];
        }
        // The name leads to another file now. That deletes no rule, so the old file waits for a
        // restore; and a copy that took a link's place holds our edits as well.
        let took_its_place = || {
            !record.path.is_symlink()
                && record.claims().any(|claim| claim.wrote.is_some() && claim.stands(&named.document))
        };
        let is_copy = record.done.rewind.as_ref().is_some_and(|rewind| rewind.fits(&named.document))
            || took_its_place();
        let copy = (is_copy && !has_own_record).then(|| (named.real.to_string(), named));
        let original = (self.purpose == Purpose::Restore).then(|| read(old)).flatten();
        copy.into_iter().chain(original.map(|file| (key.to_owned(), file))).collect()
    }
}

fn remaining(elsewhere: &[&Record]) -> Option<Finding> {
    let (files, example) = (finding::count(elsewhere.len(), "file"), &elsewhere.first()?.path);
    let message = format!("edits remain in {files} outside this run, such as {example}");
    let help = match example.parent().is_some_and(Utf8Path::exists) {
        true => "restore again with the --harness, --project or folder options that they were made with",
        false => "that folder is gone; if it has moved, move it back to restore it",
    };
    Some(Finding::note("edits-elsewhere", message).help(help))
}
