//! Which values of a changed file a review needs: the policy's, and a little of what they replace.

use serde_json::Value;

use super::secrets::pieces::{self, Reader};
use super::secrets::{Author, Known};
use crate::document::{Document, Format, Slot, patch};
use crate::engine::plan::{Change, Edit, Reason};

/// How to read both versions of the file, and what to show of them.
pub fn of(change: &Change) -> (Reader, Known) {
    let mut known = Known::default();
    let reader = if change.document.format() == Format::Whole || change.edits.iter().any(is_of_whole_file) {
        add_file(&mut known, change)
    } else {
        add_slots(&mut known, change)
    };
    (reader, known)
}

fn is_of_whole_file(edit: &Edit) -> bool {
    edit.slot == Slot::File
}

/// The version that holds the policy's value, then the one that holds what was there before it.
fn versions(change: &Change, reason: Reason) -> [&Document; 2] {
    match reason {
        Reason::Rule => [&change.document, &change.file.document],
        Reason::Prune | Reason::Restore => [&change.file.document, &change.document],
    }
}

fn add_file(known: &mut Known, change: &Change) -> Reader {
    let [ours, theirs] = versions(change, change.edits.first().map_or(Reason::Rule, |edit| edit.reason));
    if matches!(change.file.path.extension(), Some("json" | "jsonc"))
        && let Some(value) = json_content(ours.text())
    {
        known.add_value(&[], &value);
        return pieces::json;
    }
    known.add_lines(ours.text(), Author::Policy);
    known.add_lines(theirs.text(), Author::Other);
    pieces::lines
}

fn json_content(text: &str) -> Option<Value> {
    if text.trim().is_empty() {
        return None;
    }
    serde_json::from_str(text).ok().or_else(|| Document::new(Format::Jsonc, Some(text.into())).content().ok())
}

fn add_slots(known: &mut Known, change: &Change) -> Reader {
    // Some of the policy's values stay as they are, such as the command of new arguments.
    for holdings in change.record.pending.iter().chain([&change.record.done]) {
        for claim in &holdings.claims {
            let values = [&change.document, &change.file.document]
                .map(|version| version.get(&claim.slot).ok().flatten());
            add_ours(
                known,
                &claim.slot,
                values.iter().flatten().find(|value| claim.is_what_we_wrote(Some(value))),
            );
        }
    }
    for edit in &change.edits {
        let [ours, theirs] = versions(change, edit.reason);
        // Someone may have added to an entry of the policy's since, so what goes is not read from the file.
        let value = if edit.reason == Reason::Rule { ours.get(&edit.slot).ok().flatten() } else { None };
        add_ours(known, &edit.slot, value.as_ref());
        add_theirs(known, &edit.slot, theirs);
    }
    match change.document.format() {
        Format::Json | Format::Jsonc => pieces::json,
        Format::Toml => pieces::toml,
        Format::Patch => pieces::yaml,
        Format::Markdown | Format::Whole => {
            known.add_text("name", change.file.path.file_stem().unwrap_or_default());
            pieces::markdown
        }
    }
}

fn add_ours(known: &mut Known, slot: &Slot, value: Option<&Value>) {
    match slot {
        Slot::Key { path } | Slot::Ranked { path } => {
            add_path(known, path);
            if let Some(value) = value
                && !restates_a_bundle(path)
            {
                known.add_value(&keys(path), value);
            }
        }
        Slot::Member { path, value } => {
            add_path(known, path);
            known.add_value(&keys(path), value);
        }
        Slot::Header { key } => known.add_value(&[key], value.unwrap_or(&Value::Null)),
        Slot::Hook { path, .. } => {
            add_path(known, path);
            if let Some(value) = value {
                known.add_value(&keys(path), value);
            }
        }
        Slot::Tool { name, .. } => add_tool(known, name),
        Slot::ToolList { .. } => {
            for name in value.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str) {
                add_tool(known, name);
            }
        }
        Slot::Block { start, end } => {
            known.add_lines(&format!("{start}\n{end}"), Author::Policy);
            known.add_lines(value.and_then(Value::as_str).unwrap_or_default(), Author::Policy);
        }
        Slot::Line { .. } | Slot::File => {
            known.add_lines(value.and_then(Value::as_str).unwrap_or_default(), Author::Policy);
        }
        Slot::Unknown(_) => {}
    }
}

/// What an edit takes away, or gives back.
fn add_theirs(known: &mut Known, slot: &Slot, document: &Document) {
    let value = document.get(slot).ok().flatten().unwrap_or_default();
    match slot {
        // What such a key does depends on those around it.
        Slot::Ranked { path } => {
            let object = keys(&path[..path.len().saturating_sub(1)]);
            let around = document.value(&object).ok().flatten().unwrap_or_default();
            for (key, value) in around.as_object().into_iter().flatten() {
                known.add_if_plain(&[&object[..], &[key]].concat(), value);
            }
        }
        Slot::Key { path } => {
            let mut path = keys(path);
            known.add_if_plain(&path, &value);
            // Arguments mean little without their command.
            if path.pop() == Some("args") {
                path.push("command");
                known.add_if_plain(&path, &document.value(&path).ok().flatten().unwrap_or_default());
            }
        }
        Slot::Header { key } => known.add_if_plain(&[key], &value),
        Slot::Block { .. } | Slot::Line { .. } => {
            known.add_lines(value.as_str().unwrap_or_default(), Author::Other);
        }
        _ => {}
    }
}

fn add_path(known: &mut Known, path: &[String]) {
    for pair in path.windows(2) {
        known.add_text(&pair[0], &pair[1]);
    }
    // A DSH row is known by its id, as in `row mcp-notes`.
    if let Some((_, id)) = path.first().and_then(|row| row.split_once(' ')) {
        known.add_text("id", id);
    }
}

fn add_tool(known: &mut Known, name: &str) {
    if let Some((_, pattern)) = name.strip_suffix(')').and_then(|name| name.split_once('(')) {
        known.add_text("tools", pattern.trim());
    }
}

/// DSH's override of a row repeats its whole config, of which only the slots inside are the policy's.
fn restates_a_bundle(path: &[String]) -> bool {
    path.len() <= 2 && path.first().is_some_and(|row| row.starts_with(&patch::override_key("")))
}

fn keys(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}
