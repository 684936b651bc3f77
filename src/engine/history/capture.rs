//! Turns a change that is about to be written into its part of an entry.

use std::collections::{HashMap, HashSet};

use super::{Changed, Content, Step, excerpt};
use crate::document::{Document, Format, Slot, Splice};
use crate::engine::ledger::{Blobs, Claim, Snapshot, WayBack};
use crate::engine::plan::{Change, Edit, Reason};
use crate::system::disk;
use crate::system::durable::Access;

/// Of larger JSON only the edited slots are kept. A harness's state file can have many megabytes.
const MAX_WHOLE_JSON: usize = 256 * 1024;

impl Changed {
    /// The file and the ledger's blobs must still be as the change found them.
    pub fn of(change: &Change, blobs: &Blobs) -> Self {
        let file = &change.file;
        let mode = file.real.metadata().ok();
        let executable = match &mode {
            Some(mode) => disk::is_executable(mode),
            None => matches!(change.access, Access::Executable | Access::PrivateExecutable),
        };
        let private = mode.as_ref().is_some_and(disk::is_private)
            || matches!(change.access, Access::Private | Access::PrivateExecutable);
        let reverts = change.reverts();
        let step = |edit: &Edit| {
            let Edit { action, slot, rule, reason, is_glue, line } = edit.clone();
            let reverts = reverts.contains(&slot);
            Step { action, slot, rule, reason, glue: is_glue, line, reverts }
        };
        Self {
            path: file.path.clone(),
            real: file.real.clone(),
            format: file.document.format(),
            harness: change.harness.clone(),
            locks: change.record.locks.clone(),
            executable,
            private,
            steps: change.edits.iter().map(step).collect(),
            content: content(change, blobs),
        }
    }
}

impl Change {
    /// The slots in which a rule overrules someone else. The other edits follow a change of the policy.
    pub fn reverts(&self) -> HashSet<&Slot> {
        let (ours, live) = (&self.record.done, &self.file.document);
        if ours.fit(live) {
            return HashSet::new();
        }
        let standing = ours.claims.iter().filter(|claim| claim.stands(live));
        let standing: HashSet<_> = standing.map(|claim| &claim.slot).collect();
        let wanted = self.edits.iter().filter(|edit| edit.reason == Reason::Rule);
        wanted.map(|edit| &edit.slot).filter(|slot| !standing.contains(slot)).collect()
    }
}

fn content(change: &Change, blobs: &Blobs) -> Option<Content> {
    let claims = change.record.pending.iter().flat_map(|holdings| &holdings.claims);
    let narrowing: Vec<_> = claims.filter(|claim| claim.took_away()).cloned().collect();
    let mut ours = ours_before(change, blobs);
    let versions = [&*change.file.document, &*change.document];
    let is_large = versions.iter().any(|version| version.text().len() > MAX_WHOLE_JSON);
    if !is_large || change.document.format() != Format::Json {
        return Some(between(versions, ours, narrowing));
    }
    let lists: Vec<_> = narrowing.iter().filter_map(Claim::narrowed_list).collect();
    let slots: Vec<_> = change.edits.iter().map(|edit| &edit.slot).chain(&lists).collect();
    let [before, after] = versions.map(|version| excerpt::of(version, &slots));
    (ours.holdings.left, ours.way_back.original) = (None, None);
    Some(Content { excerpt: true, ..between([&before?, &after?], ours, narrowing) })
}

fn between([before, after]: [&Document; 2], ours: Snapshot, narrowing: Vec<Claim>) -> Content {
    Content {
        before: before.exists().then(|| before.text().to_owned()),
        after: after.exists().then(|| Splice::between(before.text(), after.text())),
        excerpt: false,
        ours,
        narrowing,
    }
}

/// Without the claims that the run found lapsed or forfeited, which an undo must not revive.
fn ours_before(change: &Change, blobs: &Blobs) -> Snapshot {
    let (done, live) = (&change.record.done, &change.file.document);
    let way_back = WayBack::read(done, live.format(), blobs).ok().flatten().unwrap_or_default();
    let mut ours = Snapshot::new(done, way_back);
    let after = change.record.pending.iter().flat_map(|holdings| &holdings.claims);
    let after: HashMap<_, _> = after.map(|claim| (&claim.slot, claim)).collect();
    let edited: HashSet<_> = change.edits.iter().map(|edit| &edit.slot).collect();
    ours.retain(|claim| {
        let lasts = after.get(&claim.slot).is_some_and(|later| later.wrote == claim.wrote);
        if claim.stands(live) { lasts || claim.slot.is_within(&edited) } else { is_trace(claim, &edited) }
    });
    ours
}

/// A hook is known by its digest, so only the lapsed claim tells that another is its edited version.
pub fn is_trace(claim: &Claim, edited: &HashSet<&Slot>) -> bool {
    matches!(claim.slot, Slot::Hook { .. })
        && claim.wrote.is_some()
        && edited.iter().any(|slot| slot.entry() == claim.slot.entry())
}
