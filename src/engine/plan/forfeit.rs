//! A removed thing goes back only into the list or file that it came out of. This tells when
//! someone has put another in its place, and lets those claims go.

use std::collections::HashSet;

use indexmap::IndexSet;
use serde_json::Value;

use super::draft::Draft;
use crate::document::{Slot, equal};
use crate::engine::ledger::{Claim, Mark};

/// Whether someone has put a new text in place of ours.
pub fn file_was_replaced(draft: &Draft) -> bool {
    let is_reverted = |claim: &Claim| {
        let earlier = draft.way_back.earlier.get(&claim.slot).map(|earlier| &earlier.value);
        let live = draft.revision.get(&claim.slot);
        live.is_ok_and(|live| match live {
            None => !claim.replaced,
            Some(live) => claim.is_removal() || equal(Some(&live), earlier),
        })
    };
    // A key that only made room stands for as long as it is away, whatever else comes back.
    let survives = |claim: &Claim| !claim.is_removal() && draft.stands(claim);
    let claims = || draft.claims.values();
    !draft.file.document.exists() || (!claims().any(survives) && claims().any(is_reverted))
}

/// The removals from lists that are no longer the ones that we left. A list is the same one while
/// it has nine in ten of the entries that others had in it: in a short list, all of them.
pub fn removals_from_replaced_lists(draft: &Draft) -> Vec<Slot> {
    let mut replaced = HashSet::new();
    for (list, company) in &draft.way_back.company {
        let now: HashSet<_> = entries_of_others(draft, list).into_iter().collect();
        let missing = company.iter().filter(|entry| !now.contains(entry)).count();
        if missing * 10 > company.len() || (company.is_empty() && !now.is_empty()) {
            replaced.insert(list);
        }
    }
    let removals = draft.claims.values().filter(|claim| claim.is_removal());
    let lost = removals.filter(|claim| claim.slot.entry().is_some_and(|(list, _)| replaced.contains(&list)));
    lost.map(|claim| claim.slot.clone()).collect()
}

/// Notes how the lists that we took something out of can be known again.
pub fn note_company(draft: &mut Draft) {
    let removals = draft.claims.values().filter(|claim| claim.is_removal());
    let lists: IndexSet<_> = removals.filter_map(|claim| Some(claim.slot.entry()?.0)).collect();
    let company = lists.into_iter().map(|list| (list.clone(), entries_of_others(draft, &list))).collect();
    draft.way_back.company = company;
}

fn entries_of_others(draft: &Draft, list: &Slot) -> Vec<Mark> {
    let entries: Vec<(Slot, Value)> = match (draft.revision.get(list), list) {
        (Ok(Some(Value::Object(keys))), Slot::Key { path }) => {
            let slot =
                |key: &String| Slot::Key { path: [path.as_slice(), std::slice::from_ref(key)].concat() };
            keys.keys().map(|key| (slot(key), key.as_str().into())).collect()
        }
        (Ok(Some(Value::Array(members))), Slot::Key { path }) => {
            members.into_iter().map(|member| (Slot::member(path, member.clone()), member)).collect()
        }
        (Ok(Some(Value::Array(names))), Slot::ToolList { list, dialect }) => {
            let slot = |name: &Value| Slot::Tool {
                list: list.clone(),
                dialect: *dialect,
                name: name.as_str().unwrap_or_default().to_owned(),
            };
            names.into_iter().map(|name| (slot(&name), name)).collect()
        }
        _ => Vec::new(),
    };
    let is_ours = |slot: &Slot| draft.claims.get(slot).is_some_and(|claim| !claim.replaced);
    entries.iter().filter(|(slot, _)| !is_ours(slot)).map(|(_, entry)| Mark::of(entry)).collect()
}
