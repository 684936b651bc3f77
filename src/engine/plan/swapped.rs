//! Tools that switch profiles put whole copies of a settings file at one path, in turn. Once we have
//! edited two of them, both hold our values, and only the rest of the content tells which is there.
//! So the way back of the copy that left is kept, and taken up again when that copy returns.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::document::{Document, Format, Slot};
use crate::engine::ledger::{Claim, Holdings, Mark, Snapshot, WayBack};

/// A larger file is a program's state, which nobody swaps.
const MAX_SIZE: usize = 64 * 1024;
const MAX_FORMERS: usize = 8;

/// A mark for each value in the document, with its place.
pub fn look(document: &Document) -> Vec<Mark> {
    let mut marks = Vec::new();
    if matches!(document.format(), Format::Json | Format::Jsonc | Format::Toml)
        && document.text().len() <= MAX_SIZE
        && let Ok(root) = document.content()
    {
        mark_values(&mut Vec::new(), &root, &mut marks);
    }
    marks
}

fn mark_values(path: &mut Vec<String>, value: &Value, marks: &mut Vec<Mark>) {
    match value {
        Value::Object(keys) => {
            for (key, inner) in keys {
                path.push(key.clone());
                mark_values(path, inner, marks);
                path.pop();
            }
        }
        Value::Array(members) => marks.extend(members.iter().map(|member| Mark::of(&json!([path, member])))),
        _ => marks.push(Mark::of(&json!([path, value]))),
    }
}

/// What is ours, if the file is more like a former copy than like the one that we last edited.
pub fn returned(live: &Document, holdings: &Holdings, way_back: &WayBack) -> Option<Holdings> {
    if way_back.formers.is_empty() || holdings.fit(live) {
        return None;
    }
    let now = look(live);
    let now: HashSet<_> = now.iter().collect();
    let distance = |look: &[Mark]| look.iter().collect::<HashSet<_>>().symmetric_difference(&now).count();
    let formers = way_back.formers.iter().enumerate();
    let possible = formers.filter(|(_, former)| !holds_a_later_edit(live, holdings, former));
    let (index, nearest) = possible.min_by_key(|(_, former)| distance(&former.way_back.look))?;
    if now.is_empty() || distance(&nearest.way_back.look) >= distance(&way_back.look) {
        return None;
    }
    let mut formers = with_current(holdings, way_back);
    let mut returned = formers.remove(index + 1);
    returned.way_back.formers = formers;
    keep_to_the_receipt(&mut returned, live, holdings);
    Some(returned.into_holdings(live.format()))
}

/// Git swaps files too, and their receipt with them. It has already said which entries are ours.
fn keep_to_the_receipt(former: &mut Snapshot, live: &Document, holdings: &Holdings) {
    let listed = holdings.claims.iter().filter(|claim| claim.receipt.is_some() && claim.stands(live));
    let mut listed: IndexMap<_, _> = listed.map(|claim| (&claim.slot, claim)).collect();
    let before = former.holdings.claims.len();
    former.retain(|claim| match listed.get(&claim.slot) {
        Some(current) => current.wrote == claim.wrote,
        None => claim.receipt.is_none() || !claim.stands(live),
    });
    for claim in &former.holdings.claims {
        listed.shift_remove(&claim.slot);
    }
    if former.holdings.claims.len() != before || !listed.is_empty() {
        (former.holdings.left, former.way_back.original) = (None, None);
    }
    former.holdings.claims.extend(listed.into_values().cloned());
}

/// A file with something that we wrote only after the former copy left is not that copy.
fn holds_a_later_edit(live: &Document, holdings: &Holdings, former: &Snapshot) -> bool {
    let had: HashSet<_> = former.way_back.look.iter().collect();
    let is_new = |claim: &Claim| {
        let mut marks = Vec::new();
        match (&claim.slot, live.get(&claim.slot)) {
            (Slot::Key { path } | Slot::Ranked { path }, Ok(Some(value))) => {
                mark_values(&mut path.clone(), &value, &mut marks)
            }
            (Slot::Hook { path, .. }, Ok(Some(group))) => marks.push(Mark::of(&json!([path, group]))),
            (Slot::Member { path, value }, Ok(Some(_))) => marks.push(Mark::of(&json!([path, value]))),
            _ => {}
        }
        marks.iter().any(|mark| !had.contains(mark))
    };
    holdings.claims.iter().any(|claim| !claim.whole && claim.stands(live) && is_new(claim))
}

/// The copies to remember from now on. If an edit of ours is gone, another copy may have taken its place.
pub fn formers(live: &Document, holdings: &Holdings, way_back: &WayBack) -> Vec<Snapshot> {
    if way_back.look.is_empty() || holdings.claims.iter().all(|claim| claim.stands(live)) {
        return way_back.formers.clone();
    }
    with_current(holdings, way_back)
}

/// Newest first.
fn with_current(holdings: &Holdings, way_back: &WayBack) -> Vec<Snapshot> {
    let mut current = way_back.clone();
    let formers = std::mem::take(&mut current.formers);
    std::iter::once(Snapshot::new(holdings, current)).chain(formers).collect()
}

/// Notes how the edited file looks. A former copy that looks the same was this one, changed by hand.
pub fn note(way_back: &mut WayBack, edited: &Document) {
    way_back.look = look(edited);
    let now: HashSet<_> = way_back.look.iter().collect();
    way_back.formers.retain(|former| former.way_back.look.iter().collect::<HashSet<_>>() != now);
    way_back.formers.truncate(MAX_FORMERS);
}
