//! One file of a plan, for people: its name, its edits and its diff.

use anstyle::Style;
use camino::Utf8Path;

use super::Voice;
use super::diff::{self, Kind};
use super::text::{BOLD, CYAN, DIM, GREEN, RED, YELLOW};
use crate::document::{Format, Slot};
use crate::engine::File;
use crate::engine::plan::{Action, Change, Reason};
use crate::engine::script;
use crate::system::disk;
use crate::system::finding::count;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// The list of edits alone.
    Edits,
    /// The diffs, except those of new files.
    Summary,
    Diff,
}

pub fn file(change: &Change, detail: Detail, voice: &Voice) -> String {
    let is_summary = is_summarised(change, detail, voice);
    let name = voice.plain(change.file.path.as_str());
    let target = link_target(&change.file, &voice.home).map(|path| format!(" -> {}", voice.plain(&path)));
    let mut text =
        format!("{BOLD}{name}{BOLD:#}{}{}\n", target.unwrap_or_default(), fate(change, is_summary));
    text += &edits(change, voice);
    let is_left_out = is_summary || (is_our_script(change) && !voice.full);
    if detail != Detail::Edits && !is_left_out {
        text += &differences(change, voice);
    }
    text
}

pub fn sign(action: Action) -> (char, Style) {
    match action {
        Action::Add => ('+', GREEN),
        Action::Remove => ('-', RED),
        Action::Change => ('~', YELLOW),
    }
}

/// A new file of settings is never summarised: its values are the commands that the policy will run.
/// Nor is any under `--show-secrets`, whose diffs have to apply.
pub fn is_summarised(change: &Change, detail: Detail, voice: &Voice) -> bool {
    detail == Detail::Summary
        && voice.mask
        && !voice.full
        && !change.file.document.exists()
        && !change.document.is_binary()
        && matches!(change.document.format(), Format::Markdown | Format::Whole)
}

/// A script of ours is not for reading, unless it replaces someone else's.
fn is_our_script(change: &Change) -> bool {
    let sides = [&change.document, &change.file.document];
    sides.iter().all(|side| !side.exists() || script::is_ours(side.text()))
        && change.edits.iter().all(|edit| edit.is_glue && edit.slot == Slot::File)
}

/// Where a write lands, if the file or a folder above it is a link. A link to the home itself is no news.
fn link_target(file: &File, home: &Utf8Path) -> Option<String> {
    if file.real == file.path {
        return None;
    }
    let real_home = disk::canonical(home);
    let target = file.real.strip_prefix(real_home).map_or_else(|_| file.real.clone(), |rest| home.join(rest));
    (target != file.path).then(|| target.into_string())
}

fn fate(change: &Change, is_summary: bool) -> String {
    match (change.file.document.exists(), change.document.exists()) {
        (false, _) if is_summary => {
            format!(" (new file), {}", count(change.document.text().lines().count(), "line"))
        }
        (false, _) => " (new file)".to_owned(),
        (_, false) => " (deleted)".to_owned(),
        _ => String::new(),
    }
}

fn edits(change: &Change, voice: &Voice) -> String {
    let slots: Vec<_> = change.edits.iter().map(|edit| voice.plain(&voice.slot(&edit.slot))).collect();
    let width = slots.iter().map(|slot| slot.chars().count()).max().unwrap_or(0).clamp(40, 64);
    let mut text = String::new();
    for (edit, slot) in change.edits.iter().zip(slots) {
        let (sign, style) = sign(edit.action);
        let rule = voice.plain(&edit.rule.to_string());
        let why = if edit.reason == Reason::Prune { " (no longer wanted)" } else { "" };
        text += &format!("  {style}{sign} {slot:width$}{style:#}  {DIM}{rule}{why}{DIM:#}\n");
    }
    text
}

fn differences(change: &Change, voice: &Voice) -> String {
    let mut text = String::new();
    for line in diff::lines(change, voice) {
        let style = match line.kind {
            Kind::Header => CYAN,
            Kind::Same => Style::new(),
            Kind::Removed => RED,
            Kind::Added => GREEN,
        };
        let shown = super::printable(line.text.trim_end_matches([' ', '\t', '\r']));
        text += &if shown.is_empty() { "\n".to_owned() } else { format!("    {style}{shown}{style:#}\n") };
    }
    text
}
