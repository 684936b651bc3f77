//! Knows a list again by the entries that others had in it, so that what we took away returns only to
//! the list that it came out of.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::{Claim, Mark};
use crate::document::{Document, Slot};

/// For each list in which we took something away, the entries of others.
pub type Company = IndexMap<Slot, Vec<Mark>>;

impl Claim {
    /// The list that this edit took something away in, by removing an entry or by adding a denial.
    pub fn narrowed_list(&self) -> Option<Slot> {
        Some(self.slot.entry().filter(|_| self.took_away() && !self.whole)?.0)
    }
}

pub fn company<'a>(document: &Document, claims: impl Iterator<Item = &'a Claim> + Clone) -> Company {
    let ours = claims.clone().filter(|claim| !claim.replaced || claim.wrote.is_none());
    let ours: HashSet<_> = ours.map(|claim| &claim.slot).collect();
    let mut company = Company::new();
    for list in claims.filter_map(Claim::narrowed_list) {
        company.entry(list).or_insert_with_key(|list| {
            let others = entries(document, list).into_iter().filter(|slot| !ours.contains(slot));
            others.filter_map(|slot| Some(Mark::of(&slot.entry()?.1))).collect()
        });
    }
    company
}

/// A list is the same one while it has nine in ten of the entries that others had in it: in a short
/// list, all of them.
pub fn is_same_list(before: &[Mark], now: &[Mark]) -> bool {
    let now: HashSet<_> = now.iter().collect();
    let missing = before.iter().filter(|entry| !now.contains(entry)).count();
    missing * 10 <= before.len() && (!before.is_empty() || now.is_empty())
}

fn entries(document: &Document, list: &Slot) -> Vec<Slot> {
    match (document.get(list), list) {
        (Ok(Some(Value::Object(keys))), Slot::Key { path }) => {
            keys.into_iter().map(|(key, _)| Slot::Key { path: [path.clone(), vec![key]].concat() }).collect()
        }
        (Ok(Some(Value::Array(members))), Slot::Key { path }) => {
            members.into_iter().map(|member| Slot::member(path, member)).collect()
        }
        (Ok(Some(Value::Array(names))), Slot::ToolList { list, dialect }) => {
            let slot = |name: &str| Slot::Tool { list: list.clone(), dialect: *dialect, name: name.into() };
            names.iter().filter_map(Value::as_str).map(slot).collect()
        }
        _ => Vec::new(),
    }
}
