//! Which of the ledger's records a run is responsible for, and where their files are today.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::ErrorKind;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::{Plan, Purpose};
use crate::document::Format;
use crate::engine::ledger::{Claim, Holdings, Ledger, Record};
use crate::engine::{File, Files, Owner, Target, Wanted, script};
use crate::system::disk;
use crate::system::finding::{self, Code, Finding, Level};

/// The owners whose wants this run knows in full.
pub struct Coverage(pub Vec<Owner>);

impl Coverage {
    pub fn covers(&self, owner: &Owner) -> bool {
        let among = |folder: &Utf8PathBuf, known: &[Utf8PathBuf]| {
            known.iter().any(|known| known.as_str() == folder.as_str())
                || known.iter().any(|known| disk::canonical(known) == disk::canonical(folder))
        };
        let mut peers = self
            .0
            .iter()
            .filter(|known| known.harness == owner.harness && owner.is_of(known.project.as_deref()));
        peers.any(|known| owner.folders.iter().all(|folder| among(folder, &known.folders)))
    }
}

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
    ) -> HashMap<String, Cow<'l, Record>> {
        let mut records = HashMap::with_capacity(ledger.files.len());
        let mut elsewhere = Vec::new();
        for (key, record) in &ledger.files {
            if self.purpose == Purpose::Restore
                && !record.claims().all(|claim| self.coverage.covers(&claim.owner))
            {
                elsewhere.push(record);
            }
            if wanted.targets.contains_key(key) {
                records.insert(key.clone(), Cow::Borrowed(record));
            } else if record.claims().any(|claim| self.coverage.covers(&claim.owner)) {
                for (record, file) in self.follow(key, record, ledger, plan) {
                    records.insert(file.real.to_string(), record);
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
    ) -> Vec<(Cow<'l, Record>, Rc<File>)> {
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
        if named.real == key {
            return vec![(Cow::Borrowed(record), named)];
        }
        let old = Utf8Path::new(key);
        let is_gone = !old.is_file() || disk::canonical(old) != old;
        // A name that leads to another file deletes no rule, so the old file waits for a restore.
        let original = (!is_gone && self.purpose == Purpose::Restore).then(|| read(old, plan)).flatten();
        let mut found: Vec<_> = original.into_iter().map(|file| (Cow::Borrowed(record), file)).collect();
        // A project's claims never pass to a file outside it.
        let mut projects = record.claims().filter_map(|claim| claim.owner.project.as_deref());
        if !projects.all(|root| named.real.starts_with(disk::canonical(root))) {
            return found;
        }
        plan.bookkeeping.extend(is_gone.then(|| (key.to_owned(), None)));
        if ledger.files.contains_key(named.real.as_str()) {
            return found;
        }
        // Two profiles can be equal to the byte, so a copy counts only if it has taken a link's place.
        let may_be_it = if is_gone { is_likeliest(key, &named, ledger) } else { named.real == named.path };
        let passed = passed_on(record, &named, may_be_it, ledger);
        let is_left =
            |claim: &&Claim| passed.iter().flat_map(Record::claims).all(|kept| kept.slot != claim.slot);
        let mut left = record.claims().filter(is_left);
        let is_equal = |claim: &Claim| claim.wrote.is_some() && claim.stands(&named.document);
        if left.any(|claim| is_gone || (self.purpose == Purpose::Restore && is_equal(claim))) {
            plan.findings.push(disowned(old, &named, is_gone));
        }
        // Filed at once: when others have written the file, it can no longer be told from a stranger.
        if let Some(passed) = passed {
            plan.bookkeeping.push((named.real.to_string(), Some(passed.clone())));
            plan.folders.extend(moved_folders(ledger, old, &named));
            found.push((Cow::Owned(passed), named));
        }
        found
    }
}

/// The claims that hold for another file, which may be ours after a move, or a copy, or another
/// profile that has equal values of its own. Nobody else writes our hooks. A file that we copied is never
/// taken along, since nothing tells it from its source.
fn passed_on(record: &Record, file: &File, may_be_it: bool, ledger: &Ledger) -> Option<Record> {
    let holdings = record.holdings(&file.document, &ledger.blobs);
    let is_copy = record.format == Format::Whole && !script::is_ours(file.text());
    if may_be_it && !is_copy && holdings.fit(&file.document) {
        return Some(record.clone());
    }
    let is_hook = |claim: &&Claim| claim.glue && claim.stands(&file.document);
    let claims: Vec<_> = holdings.claims.iter().filter(is_hook).cloned().collect();
    let done = Holdings { claims, containers: holdings.containers.clone(), ..Holdings::default() };
    (!done.claims.is_empty()).then(|| Record { backed_up: false, done, pending: None, ..record.clone() })
}

/// Whether, of the files that we knew by its name, this one's path ends most like the file's.
fn is_likeliest(key: &str, file: &File, ledger: &Ledger) -> bool {
    let likeness = |key: &str| {
        let pairs = Utf8Path::new(key).iter().rev().zip(file.real.iter().rev());
        pairs.take_while(|(old, new)| old == new).count()
    };
    let mut rivals =
        ledger.files.iter().filter(|(other, record)| record.path.as_str() == file.path && *other != key);
    rivals.all(|(other, _)| likeness(other) < likeness(key))
}

fn disowned(old: &Utf8Path, file: &File, is_gone: bool) -> Finding {
    let level = if is_gone && file.document.format() != Format::Whole { Level::Warning } else { Level::Note };
    let message = match is_gone {
        true => format!(
            "a link has changed since we edited {old}; wherever that is now, what it holds counts as yours"
        ),
        false => format!("this name led to {old} when we edited it, so what is here now counts as yours"),
    };
    Finding::new(level, Code::Relinked, message).at(&file.path).help(
        "a prune or restore takes only our hooks out of it; remove any other edit by hand if you want to",
    )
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
    Some(Finding::note(Code::EditsElsewhere, message).help(help))
}
