//! Locks, backups, the ledger and atomic replacement: the only writer of a harness's files.

pub mod durable;
mod locks;
mod round;
pub mod state;

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use crate::finding::{self, Finding};
use crate::harness::Lock;
use crate::plan::Plan;
use crate::plan::ledger::Ledger;
use round::{Outcome, Round};
use state::State;

/// How often a file that others keep changing is planned again.
const ATTEMPTS: usize = 10;
/// From this attempt on, the harness's lock is held from reading to writing, which cannot lose.
const LOCK_FIRST_FROM: usize = 2;

pub struct Job<'a> {
    pub state: &'a Utf8Path,
    pub plan: &'a dyn Fn(&Ledger) -> Plan,
    /// The policy that the ledger should remember, given the ledger as this run leaves it.
    pub remember: &'a dyn Fn(&Ledger) -> Option<String>,
    /// How long to wait for a lock.
    pub patience: Duration,
}

/// Converges, and returns the plan of what was done. With nothing to do it only reads.
pub fn apply(job: &Job, ledger: &Ledger) -> Plan {
    let plan = (job.plan)(ledger);
    if plan.is_void() || (!plan.has_work() && (job.remember)(ledger) == ledger.policy) {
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
    let mut ledger = state.load()?;
    let mut first = Some(plan).filter(|_| ledger == *planned_from);
    clear_leftovers(&state, &ledger);
    let (mut contended, mut failed) = (Vec::<Lock>::new(), HashSet::new());
    for attempt in 0..ATTEMPTS {
        let early = contended.iter().filter(|_| attempt >= LOCK_FIRST_FROM);
        let held: Vec<_> =
            early.filter_map(|lock| locks::take(lock, &state.mark, job.patience).ok()).collect();
        let mut plan = first.take().unwrap_or_else(|| (job.plan)(&ledger));
        plan.changes.retain(|change| !failed.contains(&change.file.real));
        let before = (plan.changes.is_empty()).then(|| ledger.clone());
        for (key, record) in plan.bookkeeping {
            ledger.files.remove(&key);
            ledger.files.extend(record.map(|record| (key, record)));
        }
        let outcomes =
            Round { state: &state, held: &held, patience: job.patience }.write(&plan.changes, &mut ledger)?;
        drop(held);
        done.right = plan.right.saturating_sub(done.changes.len());
        let mut outdated = Vec::new();
        for (change, outcome) in plan.changes.into_iter().zip(outcomes) {
            match outcome {
                Outcome::Written => done.changes.push(change),
                Outcome::Outdated => {
                    let new: Vec<_> =
                        change.record.locks.into_iter().filter(|lock| !contended.contains(lock)).collect();
                    contended.extend(new);
                    outdated.push(change.file.path.clone());
                }
                Outcome::Failed(finding) => {
                    failed.insert(change.file.real.clone());
                    done.findings.push(finding.harness(change.harness.key()));
                }
            }
        }
        release(&mut ledger);
        ledger.policy = (job.remember)(&ledger);
        if before.is_none_or(|before| before != ledger) {
            state.save(&ledger)?;
        }
        if outdated.is_empty() || attempt + 1 == ATTEMPTS {
            done.findings.extend(plan.findings.into_iter().chain(outdated.iter().map(|path| restless(path))));
            break;
        }
    }
    Ok(())
}

fn restless(path: &Utf8Path) -> Finding {
    let message = format!(
        "another program changed the file {ATTEMPTS} times while we were editing it, so it was left alone"
    );
    Finding::error("contended", message).at(path).help("run again")
}

/// A record that is still pending marks where a run died.
fn clear_leftovers(state: &State, ledger: &Ledger) {
    for (real, record) in ledger.files.iter().filter(|(_, record)| record.pending.is_some()) {
        fs::remove_file(state.temporary(real.as_ref())).ok();
        record.locks.iter().for_each(|lock| locks::clear_if_ours(lock, &state.mark));
    }
}

/// Forgets the files in which nothing is ours, and removes the folders that we made for them.
fn release(ledger: &mut Ledger) {
    ledger.files.retain(|_, record| record.pending.is_some() || !record.done.claims.is_empty());
    let in_use: HashSet<&Utf8Path> =
        ledger.files.keys().flat_map(|file| Utf8Path::new(file).ancestors()).collect();
    let unused: Vec<Utf8PathBuf> =
        ledger.folders.iter().rev().filter(|folder| !in_use.contains(folder.as_path())).cloned().collect();
    for folder in unused {
        // One that holds someone else's files stays, and is theirs from now on.
        fs::remove_dir(&folder).ok();
        ledger.folders.remove(&folder);
    }
}
