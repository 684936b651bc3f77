//! Which of the ledger's records a run is responsible for, and where their files are today.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::ErrorKind;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::ledger::{Claim, Ledger, Record};
use super::{Plan, Purpose};
use crate::disk;
use crate::document::Format;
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
pub type Filed<'l> = (String, Cow<'l, Record>);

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
                records.insert(key.clone(), (key.clone(), Cow::Borrowed(record)));
            } else if record.claims().any(|claim| self.coverage.covers(&claim.owner)) {
                for (filed, file) in self.follow(key, record, ledger, plan) {
                    records.insert(file.real.to_string(), filed);
                    wanted.targets.entry(file.real.to_string()).or_insert_with(|| Target::new(file));
                }
            }
        }
        plan.findings.extend(remaining(&elsewhere));
        records
    }

    /// The files that hold a record's edits now, each with its record.
    fn follow<'l>(
        &self,
        key: &str,
        record: &'l Record,
        ledger: &Ledger,
        plan: &mut Plan,
    ) -> Vec<(Filed<'l>, Rc<File>)> {
        if record.format == Format::Whole && is_displaced(&record.path) {
            plan.bookkeeping.push((key.to_owned(), None));
            return Vec::new();
        }
        let read = |path, plan: &mut Plan| {
            self.files.read(path, record.format).map_err(|error| plan.findings.push(error)).ok()
        };
        let Some(named) = read(&record.path, plan) else {
            return Vec::new();
        };
        let as_filed = |file| ((key.to_owned(), Cow::Borrowed(record)), file);
        if named.real == key {
            return vec![as_filed(named)];
        }
        let mut projects = record.claims().filter_map(|claim| claim.owner.project.as_ref());
        // A project's claims never pass to a file outside it.
        let is_within_reach = projects.all(|root| named.real.starts_with(root));
        let (old, has_own_record) = (Utf8Path::new(key), ledger.files.contains_key(named.real.as_str()));
        let is_as_we_left_it = record.done.rewind.as_ref().is_some_and(|rewind| rewind.fits(&named.document));
        let stands = |claim: &Claim| claim.stands(&named.document);
        // Filed at once, while it can still be told from a file that the name leads to later.
        let refile = |plan: &mut Plan| {
            let backed_up = record.backed_up && is_as_we_left_it;
            let record = Record { linked: named.linked, backed_up, ..record.clone() };
            plan.bookkeeping.push((named.real.to_string(), Some(record.clone())));
            ((named.real.to_string(), Cow::Owned(record)), named.clone())
        };
        if !old.is_file() || disk::canonical(old) != old {
            // The file has moved, as into a dotfiles repository, and a link leads there.
            if !is_within_reach {
                return Vec::new();
            }
            if !has_own_record && !(named.document.exists() && record.claims().all(stands)) {
                return vec![as_filed(named)];
            }
            plan.bookkeeping.push((key.to_owned(), None));
            if has_own_record {
                return Vec::new();
            }
            plan.folders.extend(moved_folders(ledger, old, &named));
            return vec![refile(plan)];
        }
        // The name leads to another file now. That deletes no rule, so the old file waits for a restore.
        // An equal value in the other file is its owner's, unless a program has saved ours over the link.
        let was_saved_over = record.linked && !named.linked;
        if was_saved_over {
            plan.bookkeeping.push((key.to_owned(), Some(Record { linked: false, ..record.clone() })));
        }
        let is_copy = is_as_we_left_it
            || (was_saved_over && record.claims().any(|claim| claim.wrote.is_some() && stands(claim)));
        let copy = (is_copy && is_within_reach && !has_own_record).then(|| refile(plan));
        let original = (self.purpose == Purpose::Restore).then(|| read(old, plan)).flatten();
        copy.into_iter().chain(original.map(as_filed)).collect()
    }
}

/// Whether a folder has taken a file's place, or a file that of its folder.
fn is_displaced(path: &Utf8Path) -> bool {
    path.symlink_metadata()
        .map_or_else(|error| error.kind() == ErrorKind::NotADirectory, |found| found.is_dir())
}

/// Where the folders that we created above a file have gone with it. One that a link leads to must stay.
fn moved_folders(ledger: &Ledger, old: &Utf8Path, file: &File) -> Vec<Utf8PathBuf> {
    let levels = old.ancestors().zip(file.real.ancestors()).zip(file.path.ancestors());
    let along =
        levels.take_while(|((old, new), name)| old.file_name() == new.file_name() && !name.is_symlink());
    along.filter(|((old, _), _)| ledger.folders.contains(*old)).map(|((_, new), _)| new.to_owned()).collect()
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
