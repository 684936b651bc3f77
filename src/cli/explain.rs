//! `reconcile explain`.

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexMap;

use super::{Context, Status};
use crate::document::Slot;
use crate::engine::history::{Entry, History};
use crate::engine::plan::Purpose;
use crate::engine::{Files, Owner, Rulebook};
use crate::report::history::{Explained, Explanation, SlotState, headline};
use crate::run::Run;
use crate::system::disk;
use crate::system::finding::{Finding, Level, RuleId};

#[derive(Debug, clap::Args)]
pub struct Options {
    /// A file of a harness
    path: Utf8PathBuf,
}

pub fn run(context: &Context, options: &Options) -> Result<Status, Finding> {
    let Context { environment, selection, console } = context;
    let run = Run::new(environment, selection, Purpose::Converge).map_err(|refusal| refusal.finding)?;
    let path = environment.expand(options.path.as_str());
    let real = disk::canonical(&path);
    let slots = slots(&run, &real)?;
    if slots.is_empty() {
        // A mistyped path must not pass for a file in which nothing is ours.
        disk::open(&path, disk::Links::Follow)
            .map_err(|error| Finding::io("read the file", &path, &error))?;
    }
    let (mut entries, mut findings) = (Vec::new(), Vec::from_iter(run.inert.clone()));
    for entry in History::in_state(&environment.state).entries()? {
        match entry {
            Ok(mut entry) => {
                entry.files.retain(|file| file.real == real);
                entries.push(entry);
            }
            Err(finding) => findings.push(finding.level(Level::Warning)),
        }
    }
    let with_run = |slot: Explained| Explained { run: last_write(&entries, &slot.slot), ..slot };
    let explanation = Explanation { path, slots: slots.into_iter().map(with_run).collect(), findings };
    Ok(console.print(&explanation.render(&console.voice)))
}

/// Those that the ledger claims or holds.
fn slots(run: &Run, real: &Utf8Path) -> Result<Vec<Explained>, Finding> {
    let (ledger, mut slots) = (run.corrected_ledger(), IndexMap::new());
    let mut add = |slot: &Slot, rule: &RuleId, owner: &Owner, state| {
        let layers = layers(run, owner, rule);
        slots.insert(
            slot.clone(),
            Explained { slot: slot.clone(), rule: rule.clone(), state, layers, run: None },
        );
    };
    if let Some(record) = ledger.files.get(real.as_str()) {
        let file = Files::default().read(real, record.format)?;
        for claim in &record.holdings(&file.document, &ledger.blobs).claims {
            let state = match (claim.stands(&file.document), &claim.wrote) {
                (false, _) => SlotState::Changed,
                (true, Some(_)) => SlotState::Written,
                (true, None) => SlotState::Removed,
            };
            add(&claim.slot, &claim.rule, &claim.owner, state);
        }
    }
    if let Some(hold) = ledger.memory.held.get(real.as_str()) {
        for (slot, rule) in &hold.slots {
            add(slot, rule, &hold.owner, SlotState::Held);
        }
    }
    Ok(slots.into_values().collect())
}

fn layers(run: &Run, owner: &Owner, rule: &RuleId) -> Vec<String> {
    match run.policy_of(owner) {
        Some(policy) if policy.has_rule(&owner.harness, rule) => {
            policy.origins(&rule.keys()).map(ToString::to_string).collect()
        }
        _ => Vec::new(),
    }
}

/// An edit of a whole counts for all inside it.
fn last_write(entries: &[Entry], slot: &Slot) -> Option<(u64, String)> {
    let wrote = |entry: &&Entry| {
        let mut steps = entry.files.iter().flat_map(|file| &file.steps);
        steps.any(|step| step.slot == Slot::File || step.slot.spans(slot))
    };
    entries.iter().find(wrote).map(|entry| (entry.id, headline(entry)))
}
