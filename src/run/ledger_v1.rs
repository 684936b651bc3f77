//! Reads a ledger of version 1, which held every content itself. The next write stores version 2.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::document::{Document, Format, Hint, Revision, Slot, Splice};
use crate::engine::apply::first_backup;
use crate::engine::ledger::{Claim, Earlier, Holdings, Ledger, Mark, Memory, Record, WayBack, company};
use crate::engine::{Files, Lock, OnDelete, Owner};
use crate::system::disk;
use crate::system::finding::RuleId;

#[derive(Deserialize)]
struct OldLedger {
    #[serde(default)]
    memory: Memory,
    #[serde(default)]
    folders: BTreeSet<Utf8PathBuf>,
    files: BTreeMap<String, OldRecord>,
    /// The records that held only removals.
    #[serde(default)]
    dormant: BTreeMap<String, OldRecord>,
}

#[derive(Deserialize)]
struct OldRecord {
    path: Utf8PathBuf,
    format: Format,
    #[serde(default)]
    locks: Vec<OldLock>,
    #[serde(default)]
    backed_up: bool,
    done: OldHoldings,
    pending: Option<OldHoldings>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum OldLock {
    GentleAssets(Utf8PathBuf),
    #[serde(untagged)]
    Same(Lock),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldHoldings {
    claims: Vec<OldClaim>,
    containers: Vec<Slot>,
    created: bool,
    rewind: Option<Rewind>,
}

#[derive(Deserialize)]
struct OldClaim {
    slot: Slot,
    owner: Rc<Owner>,
    rule: RuleId,
    #[serde(default, deserialize_with = "present")]
    prior: Option<Value>,
    #[serde(default, deserialize_with = "present")]
    wrote: Option<Value>,
    #[serde(default)]
    hint: Hint,
    #[serde(default)]
    whole: bool,
}

#[derive(Deserialize)]
struct Rewind {
    /// Of the file as it was left.
    digest: String,
    /// To be applied last to first.
    splices: Vec<Splice>,
}

/// A JSON `null` that a slot held is a value, not the lack of one.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

pub fn upgrade(bytes: &[u8], state: &Utf8Path) -> serde_json::Result<Ledger> {
    let OldLedger { memory, folders, files, dormant } = serde_json::from_slice(bytes)?;
    let upgraded = |(real, old): (String, _)| (real.clone(), record(real.as_ref(), old, state));
    let files = files.into_iter().chain(dormant).map(upgraded).collect();
    Ok(Ledger { memory, folders, files, ..Ledger::default() })
}

fn record(real: &Utf8Path, old: OldRecord, state: &Utf8Path) -> Record {
    let OldRecord { path, format, locks, backed_up, done, pending } = old;
    let live = read(if real.exists() { real } else { &path }, format);
    let backup = first_backup(state, real);
    let lock = |old| match old {
        OldLock::GentleAssets(path) => Lock::JsonFile(path),
        OldLock::Same(lock) => lock,
    };
    Record {
        done: holdings(done, &live, &backup),
        pending: pending.map(|pending| holdings(pending, &live, &backup)),
        locks: locks.into_iter().map(lock).collect(),
        path,
        format,
        backed_up,
    }
}

fn read(path: &Utf8Path, format: Format) -> Rc<Document> {
    let file = Files::default().read(path, format);
    file.map_or_else(|_| Rc::new(Document::new(format, None)), |file| file.document.clone())
}

fn holdings(old: OldHoldings, live: &Rc<Document>, backup: &Utf8Path) -> Holdings {
    let (text, format) = (live.text(), live.format());
    let rewind = old.rewind.filter(|rewind| rewind.digest == disk::digest(text.as_bytes()));
    let original = rewind.as_ref().and_then(|rewind| {
        let step = |text: String, splice: &Splice| Splice::apply_all(vec![splice.clone()], &text);
        rewind.splices.iter().rev().try_fold(text.to_owned(), step)
    });
    let mut way_back =
        WayBack { original: original.map(|it| Splice::between(text, &it)), ..WayBack::default() };
    let mut claims = Vec::new();
    for old in old.claims {
        claims.push(Claim {
            receipt: None,
            wrote: old.wrote.as_ref().map(Mark::of),
            replaced: old.prior.is_some(),
            on_delete: on_delete(&old),
            glue: old.rule == RuleId::new(&["session"]),
            orphaned: false,
            references: 0,
            slot: old.slot.clone(),
            owner: old.owner,
            rule: old.rule,
            whole: old.whole,
        });
        way_back.earlier.extend(old.prior.map(|value| (old.slot, Earlier { value, hint: old.hint })));
    }
    if claims.iter().any(Claim::took_away) {
        // Version 1 did not record the lists. If others have written since, only the backup shows them.
        let edited =
            if rewind.is_some() { live.clone() } else { without_our_text(read(backup, format), &claims) };
        way_back.company = company(&edited, claims.iter());
    }
    Holdings {
        access: None,
        way_back: way_back.to_blob(&claims, format),
        left: rewind.map(|rewind| rewind.digest),
        claims,
        containers: old.containers,
        created: old.created,
    }
}

/// Blocks and lines that we removed or replaced must not be missed as if someone else had.
fn without_our_text(backup: Rc<Document>, claims: &[Claim]) -> Rc<Document> {
    let mut revision = Revision::new(backup);
    for slot in claims.iter().map(|claim| &claim.slot) {
        let value = match slot {
            Slot::Block { .. } => None,
            Slot::Line { becomes, .. } => becomes.clone().map(Value::from),
            _ => continue,
        };
        revision.set(slot, value.as_ref(), &Hint::default()).ok();
    }
    revision.written().clone()
}

fn on_delete(claim: &OldClaim) -> OnDelete {
    let (is_added, is_removed) = (claim.prior.is_none(), claim.wrote.is_none());
    let took_away = match &claim.slot {
        Slot::Tool { list, .. } if list == "disallowedTools" => is_added,
        Slot::ToolList { .. } => is_added,
        // An entry of gentle-pi's overlay. Only there does an edit on Pi have a second folder.
        Slot::Member { path, .. } if claim.owner.harness == "pi" && claim.owner.folders.len() > 1 => {
            is_added && path.last().is_some_and(|list| list == "remove")
        }
        Slot::Key { path } => match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [.., "toolFilter", "allow"] => claim.whole,
            [.., "env" | "headers", _] => is_removed,
            // Any other key went to make room for a new command or address.
            _ => false,
        },
        _ => is_removed,
    };
    if took_away { OnDelete::Leave } else { OnDelete::TakeBack }
}
