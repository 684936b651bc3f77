//! Knows a list again by the entries that others had in it, so that what we took away returns only to
//! the list that it came out of.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::{Claim, Mark};
use crate::document::{Document, Format, Slot};

/// For each list in which we took something away, the entries of others. Under [`Slot::File`], a
/// sample of a text's lines.
pub type Company = IndexMap<Slot, Vec<Mark>>;

const SAMPLED_LINES: usize = 32;

impl Claim {
    /// The list that this edit took something away in, by removing an entry or by adding a denial.
    pub fn narrowed_list(&self) -> Option<Slot> {
        Some(self.slot.entry().filter(|_| self.took_away() && !self.whole)?.0)
    }
}

pub fn company<'a>(document: &Document, claims: impl Iterator<Item = &'a Claim> + Clone) -> Company {
    let ours = claims.clone().filter(|claim| !claim.replaced || claim.wrote.is_none());
    let ours: HashSet<_> = ours.filter_map(|claim| claim.slot.entry()).collect();
    let mut company = Company::new();
    if document.format() == Format::Markdown && claims.clone().any(Claim::took_away) {
        let lines = telling_lines(document, claims.clone());
        let sample = lines.iter().step_by(lines.len().div_ceil(SAMPLED_LINES).max(1));
        company.insert(Slot::File, sample.map(|line| Mark::of(&(*line).into())).collect());
    }
    for list in claims.filter_map(Claim::narrowed_list) {
        company.entry(list).or_insert_with_key(|list| {
            let others = entries(document, list).into_iter().filter_map(|slot| slot.entry());
            others.filter(|entry| !ours.contains(entry)).map(|(_, known_by)| Mark::of(&known_by)).collect()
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

/// A text is the same one while it has half of its lines. Its lists may be equal by chance.
pub fn is_same_text(before: &[Mark], document: &Document) -> bool {
    let now: HashSet<_> = document.text().lines().map(|line| Mark::of(&line.trim().into())).collect();
    before.iter().filter(|line| !now.contains(line)).count() * 2 <= before.len()
}

/// The lines that say which text this is: not those of a list that we edit, nor mere punctuation.
fn telling_lines<'d, 'c>(document: &'d Document, claims: impl Iterator<Item = &'c Claim>) -> Vec<&'d str> {
    let mut lists = HashSet::new();
    for claim in claims {
        if let Slot::Tool { list, .. } | Slot::ToolList { list, .. } = &claim.slot {
            lists.insert(list.as_str());
        }
    }
    let is_list = |line: &str| line.split_once(':').is_some_and(|(key, _)| lists.contains(key));
    let lines = document.text().lines().map(str::trim);
    lines.filter(|line| line.contains(char::is_alphanumeric) && !is_list(line)).collect()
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
