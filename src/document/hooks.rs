//! Hooks in a JSON list of groups, each group a `matcher` and its `hooks`.
//!
//! People and tools move hooks between groups, so a hook is handled as a group of its own, whichever
//! others share its group in the file.

use std::rc::Rc;

use serde_json::{Value, json};

use super::{Document, Fault, Format, Hint, Revision, Slot, canonical};
use crate::system::disk;

const HOOKS: &str = "hooks";
const MATCHER: &str = "matcher";

/// One hook with the matcher of its group.
#[derive(Clone, Debug)]
pub struct Hook {
    pub matcher: Option<Value>,
    pub entry: Value,
    /// The same for all spellings of one hook. The ledger stores it, so it must not change.
    pub digest: String,
}

impl Hook {
    pub fn new(matcher: Option<Value>, entry: Value) -> Self {
        let meaning = canonical(&json!([selection(matcher.as_ref()), entry]));
        Self { matcher, entry, digest: disk::digest(meaning.as_bytes())[..32].to_owned() }
    }

    pub fn command(&self) -> &str {
        self.entry["command"].as_str().unwrap_or_default()
    }

    pub fn has_matcher_of(&self, other: &Self) -> bool {
        selection(self.matcher.as_ref()) == selection(other.matcher.as_ref())
    }

    /// What its slot holds.
    pub fn group(&self) -> Value {
        match &self.matcher {
            Some(matcher) => json!({ MATCHER: matcher, HOOKS: [self.entry] }),
            None => json!({ HOOKS: [self.entry] }),
        }
    }
}

/// No matcher, an empty one and `*` all select everything.
fn selection(matcher: Option<&Value>) -> Option<&Value> {
    matcher.filter(|matcher| *matcher != "" && *matcher != "*")
}

pub fn in_group(group: &Value) -> Vec<Hook> {
    let entries = group[HOOKS].as_array().into_iter().flatten();
    entries.map(|entry| Hook::new(group.get(MATCHER).cloned(), entry.clone())).collect()
}

pub(super) fn get(groups: &[Value], digest: &str) -> Option<Value> {
    groups.iter().flat_map(in_group).find(|hook| hook.digest == digest).map(|hook| hook.group())
}

/// Only a hook that is alone in its group has a spelling and a place to return to.
pub(super) fn hint(revision: &Revision, path: &[String], digest: &str) -> Option<Hint> {
    let groups = revision.members(path).ok()?;
    let group =
        groups.into_iter().find(|group| matches!(&in_group(group)[..], [it] if it.digest == digest))?;
    Some(revision.hint(&Slot::member(path, group)))
}

/// Adds the hook as a group of its own, or takes it out of every group that has it.
pub(super) fn set(
    revision: &mut Revision,
    path: &[String],
    digest: &str,
    value: Option<&Value>,
    hint: &Hint,
) -> Result<usize, Fault> {
    let mut at = 0;
    for group in revision.members(path)? {
        let (gone, kept): (Vec<_>, Vec<_>) =
            in_group(&group).into_iter().partition(|hook| hook.digest == digest);
        if gone.is_empty() {
            continue;
        }
        let old = Slot::member(path, group.clone());
        if !kept.is_empty() {
            let raw = revision.hint(&old).raw.and_then(|raw| spelling_without(&raw, &gone[0].entry));
            let in_its_place = Hint { raw, after: Some(group.to_string()), ..Hint::default() };
            let mut rest = group;
            rest[HOOKS] = kept.into_iter().map(|hook| hook.entry).collect();
            revision.set(&Slot::member(path, rest), Some(&true.into()), &in_its_place)?;
        }
        at = revision.set(&old, None, &Hint::default())?;
    }
    match value {
        Some(group) => revision.set(&Slot::member(path, group.clone()), Some(&true.into()), hint),
        None => Ok(at),
    }
}

/// A group's text with one entry cut out, so that its other hooks keep their bytes.
fn spelling_without(group: &str, entry: &Value) -> Option<String> {
    let mut revision = Revision::new(Rc::new(Document::new(Format::Jsonc, Some(group.to_owned()))));
    revision.set(&Slot::member(&[HOOKS], entry.clone()), None, &Hint::default()).ok()?;
    Some(revision.write().ok()?.text().to_owned())
}
