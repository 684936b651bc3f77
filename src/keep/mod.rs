//! `keep`: makes someone's change to a file the desired state, by an override in their own policy.
//!
//! Overrides are proposed from the narrowest on, and the planner judges each. One works if the edit
//! that would undo the change is gone from the plan, and nothing else in the plan is new.

mod own_policy;
mod proposals;
mod search;

use std::collections::HashSet;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use crate::document::Slot;
use crate::engine::history::{Entry, History, Occasion};
use crate::engine::ledger::Ledger;
use crate::engine::plan::{Change, Plan, Reason};
use crate::run::Run;
use crate::system::disk;
use crate::system::finding::{Code, Finding, Level};
use own_policy::OwnPolicy;
use search::Search;

/// Without `patience`, only plans it. Nothing is written unless the whole change can be kept.
pub fn keep(run: &Run, path: &Utf8Path, patience: Option<Duration>) -> Result<Plan, Finding> {
    let real = disk::canonical(path);
    let live = run.try_policy(&run.policy, None);
    let is_in_the_way = |finding: &&Finding| {
        let is_here = finding.path.as_ref().is_some_and(|path| disk::canonical(path) == real);
        finding.code == Code::Contradiction || (finding.level == Level::Error && is_here)
    };
    if let Some(finding) = live.findings.iter().find(is_in_the_way) {
        return Err(finding.clone());
    }
    let Some(Disputed { slots, revival, plan }) = disputed(run, &real, live)? else {
        disk::open(path, disk::Links::Follow).map_err(|error| Finding::io("read the file", path, &error))?;
        return Ok(Plan { findings: Vec::from_iter(typed_revert(run, &real)?), ..Plan::default() });
    };
    let mut search = Search::new(run, &real, revival.as_ref(), plan);
    search.require_open_rules(&slots)?;
    let mut own = OwnPolicy::find(run)?;
    for slot in &slots {
        search.settle(slot, &mut own)?;
    }
    let (change, mut findings) = (own.change(search.overridden()), search.findings());
    // Without its override, the next hook would revert the change again.
    let changes: Vec<_> = [change].into_iter().chain(revival).collect();
    let Some(patience) = patience else {
        return Ok(Plan { changes, findings, ..Plan::default() });
    };
    let remember = |ledger: &Ledger| {
        let mut memory = ledger.memory.clone();
        if own.is_saved() {
            own.take_over(run, &mut memory);
            memory.held.entry(real.to_string()).and_modify(|it| it.slots.retain(|it, _| !slots.contains(it)));
            memory.held.retain(|_, hold| !hold.slots.is_empty());
        }
        memory
    };
    let occasion = Occasion { forgot: own.is_new().then(|| run.choices()), ..run.occasion("keep") };
    let mut done = run.write(&changes, occasion, &remember, patience);
    if own.is_saved() {
        done.findings.append(&mut findings);
    }
    Ok(done)
}

/// The slots of one file in which the policy would overrule the user.
struct Disputed {
    slots: Vec<Slot>,
    /// Brings the user's change back, if a hook has reverted it.
    revival: Option<Change>,
    /// With that change in place.
    plan: Plan,
}

fn disputed(run: &Run, real: &Utf8PathBuf, live: Plan) -> Result<Option<Disputed>, Finding> {
    if let Some(change) = live.changes.iter().find(|change| change.file.real == *real) {
        let (reverts, hold) = (change.reverts(), run.ledger().memory.held.get(real.as_str()));
        let is_users = |slot: &Slot| reverts.contains(slot) || hold.is_some_and(|hold| hold.covers(slot));
        let slots = slots_of(change, is_users)?;
        if !slots.is_empty() {
            return Ok(Some(Disputed { slots, revival: None, plan: live }));
        }
    }
    let Some(revival) = revival(run, real)? else { return Ok(None) };
    let plan = run.try_policy(&run.policy, Some(&revival));
    let revived: HashSet<_> = revival.edits.iter().map(|edit| &edit.slot).collect();
    let slots = match plan.changes.iter().find(|change| change.file.real == *real) {
        Some(change) => slots_of(change, |slot| revived.iter().any(|it| it.overlaps(slot)))?,
        None => Vec::new(),
    };
    Ok((!slots.is_empty()).then_some(Disputed { slots, revival: Some(revival), plan }))
}

/// Our own hooks get lost with a file far more often than someone removes them, so they are not kept.
fn slots_of(change: &Change, is_users: impl Fn(&Slot) -> bool) -> Result<Vec<Slot>, Finding> {
    let edits = change.edits.iter().filter(|edit| edit.reason == Reason::Rule && is_users(&edit.slot));
    let (glue, others): (Vec<_>, Vec<_>) = edits.partition(|edit| edit.is_glue);
    if let Some(edit) = glue.first().filter(|_| others.is_empty()) {
        let finding = Finding::unmet(Code::NotKept, "a change to reconcile's own hooks cannot be kept");
        let help = format!("to do without them, set `enabled = false` in [{}]", edit.rule);
        return Err(finding.at(&change.file.path).rule(&edit.rule).help(help));
    }
    Ok(others.into_iter().map(|edit| edit.slot.clone()).collect())
}

/// Undoes what the last run to change the file reverted, if that was a hook.
fn revival(run: &Run, real: &Utf8PathBuf) -> Result<Option<Change>, Finding> {
    let Some(entry) = last_run(run, real)?.filter(|entry| entry.occasion.hook.is_some()) else {
        return Ok(None);
    };
    let mut plan = run.plan_undo(&entry, &|file, step| file.real == *real && step.reverts && !step.glue);
    match plan.findings.into_iter().find(|finding| finding.level <= Level::Unmet) {
        Some(obstacle) => Err(obstacle),
        None => Ok(plan.changes.pop()),
    }
}

/// A typed apply overrules on purpose, and its edits cannot be told from those of a new rule.
fn typed_revert(run: &Run, real: &Utf8PathBuf) -> Result<Option<Finding>, Finding> {
    let Some(entry) = last_run(run, real)? else { return Ok(None) };
    let mut steps = entry.files.iter().filter(|file| file.real == *real).flat_map(|file| &file.steps);
    if entry.occasion.hook.is_some() || entry.occasion.command != "apply" || !steps.any(|step| step.reverts) {
        return Ok(None);
    }
    let message = format!("run {}, a typed --apply, has overruled what this file held", entry.id);
    let help = format!("to keep that, run `reconcile undo {}`, then `keep` again", entry.id);
    Ok(Some(Finding::note(Code::NotKept, message).at(real).help(help)))
}

fn last_run(run: &Run, real: &Utf8PathBuf) -> Result<Option<Entry>, Finding> {
    let history = History::in_state(&run.environment.state);
    let last = history.entries()?.flatten().find(|entry| entry.files.iter().any(|file| file.real == *real));
    Ok(last)
}
