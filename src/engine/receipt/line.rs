//! One line of a receipt: a claim with no value in it, or a container that we created.

use camino::{Utf8Component, Utf8Path};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::document::{Document, Fault, Slot};
use crate::engine::ledger::Mark;
use crate::system::disk;
use crate::system::finding::RuleId;

/// No slot of ours lies deeper than documents are read.
const MAX_KEYS: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    /// From the top of the checkout.
    pub file: String,
    /// From the harness's folder, or the project's.
    #[serde(rename = "as")]
    pub name: String,
    pub harness: String,
    /// Any value, since a later release may know more formats.
    pub format: Value,
    /// As [`without_value`] leaves it.
    pub slot: Slot,
    /// None for a container or a file that we created on the way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<RuleId>,
    /// See [`digest`]. For a slot that goes only whole, the [`Mark`] of what it started as.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wrote: Option<String>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub replaced: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub whole: bool,
    /// Whether it outlasts its rule.
    #[serde(default, skip_serializing_if = "is_false")]
    pub stays: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub glue: bool,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl Line {
    pub fn text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Why no release would have written it.
    pub fn flaw(&self) -> Option<&'static str> {
        let stays_below = |path: &str| {
            Utf8Path::new(path).components().all(|part| matches!(part, Utf8Component::Normal(_)))
        };
        if self.file.is_empty() || !stays_below(&self.file) || !stays_below(&self.name) {
            return Some("names a path that is not inside the checkout");
        }
        let is_a_place = match &self.slot {
            Slot::Key { path }
            | Slot::Ranked { path }
            | Slot::Member { path, .. }
            | Slot::Hook { path, .. } => (1..=MAX_KEYS).contains(&path.len()),
            Slot::Block { start, end } => !start.trim().is_empty() && !end.trim().is_empty(),
            Slot::Line { starts_with, .. } => !starts_with.is_empty(),
            _ => true,
        };
        (!is_a_place).then_some("names no place in its file")
    }
}

/// Some slots are known by a value, which may hold a secret. Returns the slot without it, and the value.
pub fn without_value(slot: &Slot) -> (Slot, Option<Value>) {
    let mut bare = slot.clone();
    let value = match &mut bare {
        Slot::Member { value, .. } => Some(value.take()),
        Slot::Line { becomes, .. } => becomes.take().map(Value::from),
        // Only a tool with a pattern, such as a command line, is more than a name.
        Slot::Tool { name, .. } if name.contains('(') => Some(std::mem::take(name).into()),
        _ => None,
    };
    (bare, value)
}

/// Every slot of the document that would be `bare` without its value, with that value. None if `bare`
/// has not lost one.
pub fn candidates(bare: &Slot, document: &Document) -> Result<Option<Vec<(Slot, Value)>>, Fault> {
    let members =
        |list: Slot| Ok(document.get(&list)?.and_then(|it| it.as_array().cloned()).unwrap_or_default());
    let values: Result<Vec<Value>, Fault> = match bare {
        Slot::Member { path, .. } => members(Slot::key(path)),
        Slot::Tool { list, dialect, name } if name.is_empty() => {
            members(Slot::ToolList { list: list.clone(), dialect: *dialect })
        }
        Slot::Line { .. } => Ok(document.text().lines().map(Value::from).collect()),
        _ => return Ok(None),
    };
    Ok(Some(values?.into_iter().map(|value| (with_value(bare, &value), value)).collect()))
}

fn with_value(bare: &Slot, known_by: &Value) -> Slot {
    let mut slot = bare.clone();
    match &mut slot {
        Slot::Member { value, .. } => *value = known_by.clone(),
        Slot::Line { becomes, .. } => *becomes = known_by.as_str().map(str::to_owned),
        Slot::Tool { name, .. } => *name = known_by.as_str().unwrap_or_default().to_owned(),
        _ => {}
    }
    slot
}

/// Salted with the file, so that no table of digests gives a value away. Stored receipts rest on it.
pub fn digest(file: &str, value: &Mark) -> String {
    disk::short_digest(format!("receipt\0{file}\0{}", value.as_str()))
}
