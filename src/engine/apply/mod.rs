//! Locks, backups, the ledger and atomic replacement: the only writer of a harness's files.

mod backups;
mod journal;
mod locks;
mod receipts;
mod round;
pub mod state;

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use camino::{Utf8DirEntry, Utf8Path, Utf8PathBuf};

use super::Lock;
use super::history::Occasion;
use super::ledger::{Ledger, Memory, Upgrade};
use super::plan::{Change, Plan};
use crate::system::finding::{self, Code, Finding};
pub use backups::first_backup;
use journal::Journal;
use round::{Fate, Round};
use state::State;

/// How often a file that others keep changing is planned again.
const ATTEMPTS: usize = 10;
/// From this attempt on, the harness's lock is held from reading to writing, which cannot lose.
const LOCK_FIRST_FROM: usize = 2;

pub struct Job<'a> {
    pub state: &'a Utf8Path,
    pub upgrade: Upgrade,
    pub plan: &'a dyn Fn(&Ledger) -> Plan,
    /// What the ledger should remember, given the ledger as this run leaves it.
    pub remember: &'a dyn Fn(&Ledger) -> Memory,
    /// How long to wait for a lock.
    pub patience: Duration,
    pub occasion: Occasion,
    /// Whether hooks are to leave alone what this run edits.
    pub holds: bool,
}

/// Converges, and returns the plan of what was done. With nothing to do it only reads.
pub fn apply(job: &Job, ledger: &Ledger) -> Plan {
    let plan = (job.plan)(ledger);
    let is_tidy = || !State::was_abandoned(job.state) && unused_folders(ledger).is_empty();
    if plan.is_void() || (!plan.has_work() && (job.remember)(ledger) == ledger.memory && is_tidy()) {
        return plan;
    }
    let mut done = Plan::default();
    if let Err(finding) = converge(job, ledger, plan, &mut done) {
        done.findings.push(finding);
    }
    done.changes.sort_by(|a, b| a.file.path.cmp(&b.file.path));
    finding::sort(&mut done.findings);
    done
}

fn converge(job: &Job, planned_from: &Ledger, plan: Plan, done: &mut Plan) -> Result<(), Finding> {
    let state = State::lock(job.state, job.patience)?;
    let mut ledger = Ledger::load(job.state, job.upgrade)?;
    let mut first = Some(plan).filter(|_| ledger == *planned_from);
    clear_leftovers(&state, &ledger);
    let (mut contended, mut failed) = (Vec::<Lock>::new(), HashSet::new());
    let mut journal = Journal::new(&state, &job.occasion);
    for attempt in 0..ATTEMPTS {
        let early = contended.iter().filter(|_| attempt >= LOCK_FIRST_FROM);
        let held: Vec<_> =
            early.filter_map(|lock| locks::take(lock, &state.mark, job.patience).ok()).collect();
        let mut plan = first.take().unwrap_or_else(|| (job.plan)(&ledger));
        plan.changes.retain(|change| !failed.contains(&change.file.real));
        let before = (plan.changes.is_empty()).then(|| ledger.clone());
        let has_sequel = plan.has_sequel();
        ledger.folders.extend(plan.folders);
        for (key, record) in plan.bookkeeping {
            ledger.files.remove(&key);
            ledger.files.extend(record.map(|record| (key, record)));
        }
        receipts::announce(&plan.receipts, &state)?;
        if job.holds {
            ledger.memory.hold(&plan.changes);
        }
        journal.announce(&plan.changes, &ledger.blobs);
        let fates =
            Round { state: &state, held: &held, patience: job.patience }.write(&plan.changes, &mut ledger);
        drop(held);
        journal.settle(plan.changes.len(), fates.as_deref().unwrap_or_default());
        let fates = fates?;
        receipts::settle(&plan.receipts, &plan.changes, &fates, &state, done);
        done.right =
            plan.right.saturating_sub(done.changes.iter().filter(|change| change.document.exists()).count());
        done.findings.extend(keep_stuck(&plan.changes, &state, &mut ledger));
        let mut outdated = Vec::new();
        for (change, fate) in plan.changes.into_iter().zip(fates) {
            match fate {
                Fate::Written => done.changes.push(change),
                Fate::Outdated => {
                    let new: Vec<_> =
                        change.record.locks.into_iter().filter(|lock| !contended.contains(lock)).collect();
                    contended.extend(new);
                    outdated.push(change.file.path.clone());
                }
                Fate::Failed(finding) => {
                    failed.insert(change.file.real.clone());
                    done.findings.push(finding.harness(&change.harness));
                }
            }
        }
        release(&mut ledger);
        ledger.memory = (job.remember)(&ledger);
        if before.is_none_or(|before| before != ledger) {
            state.save(&ledger)?;
        }
        state.collect_blobs(&ledger);
        if (outdated.is_empty() && !has_sequel) || attempt + 1 == ATTEMPTS {
            done.findings.extend(plan.findings.into_iter().chain(outdated.iter().map(|path| restless(path))));
            break;
        }
    }
    done.findings.extend(journal.trouble);
    Ok(())
}

fn restless(path: &Utf8Path) -> Finding {
    let message = format!(
        "another program changed the file {ATTEMPTS} times while we were editing it, so it was left alone"
    );
    Finding::error(Code::Contended, message).at(path).help("run again")
}

/// A record that is still pending marks where a run died.
fn clear_leftovers(state: &State, ledger: &Ledger) {
    for (real, record) in ledger.files.iter().filter(|(_, record)| record.pending.is_some()) {
        fs::remove_file(state.temporary(real.as_ref())).ok();
        record.locks.iter().for_each(|lock| locks::clear_if_ours(lock, &state.mark));
    }
}

/// A lock that could not be released leaves its records pending, so that the next run clears it.
fn keep_stuck(changes: &[Change], state: &State, ledger: &mut Ledger) -> Vec<Finding> {
    let mut stuck: Vec<&Lock> = changes.iter().flat_map(|change| &change.record.locks).collect();
    stuck.dedup();
    stuck.retain(|lock| locks::is_ours(lock, &state.mark));
    let records = ledger.files.values_mut();
    for record in records.filter(|record| record.locks.iter().any(|lock| stuck.contains(&lock))) {
        record.pending = Some(record.done.clone());
    }
    let finding = |lock: &&Lock| {
        Finding::error(Code::Io, "cannot release the harness's lock")
            .at(lock.path())
            .help("run again, which removes it")
    };
    stuck.iter().map(finding).collect()
}

/// Forgets the files in which nothing is ours, and removes the folders that we made for them.
fn release(ledger: &mut Ledger) {
    ledger.forget_deleted_projects();
    ledger.files.retain(|_, record| record.pending.is_some() || !record.done.claims.is_empty());
    for folder in unused_folders(ledger) {
        // One that holds someone else's files stays, and is theirs from now on.
        let is_ours = |entry: Utf8DirEntry| ledger.folders.contains(entry.path());
        let is_empty = || folder.read_dir_utf8().is_ok_and(|mut all| all.all(|it| it.is_ok_and(is_ours)));
        if fs::remove_dir(&folder).is_ok() || folder.is_symlink() || !is_empty() {
            ledger.folders.remove(&folder);
        }
    }
}

/// Innermost first.
fn unused_folders(ledger: &Ledger) -> Vec<Utf8PathBuf> {
    let is_unused = |folder: &&Utf8PathBuf| {
        let inside = format!("{folder}{}", std::path::MAIN_SEPARATOR);
        let mut records =
            ledger.files.range(inside.clone()..).take_while(|(file, _)| file.starts_with(&inside));
        records.all(|(_, record)| record.pending.is_none() && record.done.has_removed_the_file())
    };
    ledger.folders.iter().rev().filter(is_unused).cloned().collect()
}
