//! Reads a ledger of version 1, which held every content itself. The next write stores version 2.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::document::{Format, Hint, Slot, Splice};
use crate::engine::ledger::{Claim, Earlier, Holdings, Ledger, Mark, Memory, Record, WayBack};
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

pub fn upgrade(bytes: &[u8]) -> serde_json::Result<Ledger> {
    let OldLedger { memory, folders, files, dormant } = serde_json::from_slice(bytes)?;
    let files =
        files.into_iter().chain(dormant).map(|(real, old)| (real.clone(), record(real.as_ref(), old)));
    Ok(Ledger { memory, folders, files: files.collect(), ..Ledger::default() })
}

fn record(real: &Utf8Path, old: OldRecord) -> Record {
    let OldRecord { path, format, locks, backed_up, done, pending } = old;
    let file = Files::default().read(if real.exists() { real } else { &path }, format);
    let text = file.as_ref().map_or("", |file| file.text());
    let lock = |old| match old {
        OldLock::GentleAssets(path) => Lock::JsonFile(path),
        OldLock::Same(lock) => lock,
    };
    Record {
        done: holdings(done, format, text),
        pending: pending.map(|pending| holdings(pending, format, text)),
        locks: locks.into_iter().map(lock).collect(),
        path,
        format,
        backed_up,
    }
}

fn holdings(old: OldHoldings, format: Format, text: &str) -> Holdings {
    let rewind = old.rewind.filter(|rewind| rewind.digest == disk::digest(text.as_bytes()));
    let original = rewind.as_ref().and_then(|rewind| {
        let step = |text: String, splice: &Splice| Splice::apply_all(vec![splice.clone()], &text);
        rewind.splices.iter().rev().try_fold(text.to_owned(), step)
    });
    let mut way_back =
        WayBack { original: original.map(|it| Splice::between(text, &it)), ..WayBack::default() };
    let claimed: HashSet<_> = old.claims.iter().filter_map(|claim| claim.slot.entry()).collect();
    let mut claims = Vec::new();
    for old in old.claims {
        if let Some((list, neighbour)) = neighbour(&old).filter(|entry| !claimed.contains(entry)) {
            way_back.company.entry(list).or_default().push(Mark::of(&neighbour));
        }
        claims.push(Claim {
            wrote: old.wrote.as_ref().map(Mark::of),
            replaced: old.prior.is_some(),
            on_delete: on_delete(&old),
            glue: old.rule == RuleId::new(&["session"]),
            orphaned: false,
            slot: old.slot.clone(),
            owner: old.owner,
            rule: old.rule,
            whole: old.whole,
        });
        way_back.earlier.extend(old.prior.map(|value| (old.slot, Earlier { value, hint: old.hint })));
    }
    Holdings {
        way_back: way_back.to_blob(&claims, format),
        left: rewind.map(|rewind| rewind.digest),
        claims,
        containers: old.containers,
        created: old.created,
    }
}

/// The entry before a removed one, with its list, is all that version 1 knew of that list.
fn neighbour(claim: &OldClaim) -> Option<(Slot, Value)> {
    let (list, after) = (claim.slot.entry()?.0, claim.hint.after.as_deref()?);
    match claim.slot {
        Slot::Tool { .. } => Some((list, after.into())),
        _ => Some((list, serde_json::from_str(after).ok()?)),
    }
}

fn on_delete(claim: &OldClaim) -> OnDelete {
    let took_away = match &claim.slot {
        Slot::Tool { list, .. } | Slot::ToolList { list, .. } if list == "disallowedTools" => {
            claim.prior.is_none()
        }
        // Any other key went to make room for a new command or address.
        Slot::Key { path } => {
            claim.wrote.is_none()
                && path.iter().rev().nth(1).is_some_and(|key| key == "env" || key == "headers")
        }
        _ => claim.wrote.is_none(),
    };
    if took_away { OnDelete::Leave } else { OnDelete::TakeBack }
}
