//! Unified diffs, with secrets hidden and endless lines cut short.

use std::ops::Range;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::secrets::{self, Secrets};
use crate::document::{Format, Splice, text};
use crate::plan::Change;

const CONTEXT_LINES: usize = 3;
const LONGEST_LINE: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Header,
    Same,
    Removed,
    Added,
}

/// A line with its marker and without its line end.
pub struct Line {
    pub kind: Kind,
    pub text: String,
}

pub fn lines(change: &Change, mask: bool) -> Vec<Line> {
    let note = |text: &str| Line { kind: Kind::Header, text: text.to_owned() };
    if change.document.format() == Format::Binary {
        return vec![note("(binary content)")];
    }
    let (old, new) = (change.file.text(), change.document.text());
    // Only the part that differs is split into lines: a file can have millions.
    let differing = Splice::between(old, new);
    let above = |at: usize, _| text::line_start(old, old.floor_char_boundary(at.saturating_sub(1)));
    let start = (0..CONTEXT_LINES).fold(text::line_start(old, differing.at), above);
    let start = if start == text::start(old) { 0 } else { start };
    let tail =
        old.len() - (0..=CONTEXT_LINES).fold(differing.at + differing.len, |at, _| text::line_end(old, at));
    let sides = [old, new].map(|text| Side::new(text, start..text.len() - tail, differing.at, mask));
    let diff =
        TextDiff::configure().timeout(Duration::from_secs(2)).diff_slices(&sides[0].lines, &sides[1].lines);
    let skipped = text::line_number(old.as_bytes(), start) - 1;
    let mut lines = Vec::new();
    for hunk in diff.grouped_ops(CONTEXT_LINES) {
        let Some((first, last)) = hunk.first().zip(hunk.last()) else {
            continue;
        };
        let place =
            |from: usize, to: usize| format!("{},{}", skipped + from + usize::from(to > from), to - from);
        let (before, after) = (
            place(first.old_range().start, last.old_range().end),
            place(first.new_range().start, last.new_range().end),
        );
        lines.push(note(&format!("@@ -{before} +{after} @@")));
        for change in hunk.iter().flat_map(|op| diff.iter_changes(op)) {
            let (kind, marker, side, index) = match change.tag() {
                ChangeTag::Equal => (Kind::Same, ' ', &sides[0], change.old_index()),
                ChangeTag::Delete => (Kind::Removed, '-', &sides[0], change.old_index()),
                ChangeTag::Insert => (Kind::Added, '+', &sides[1], change.new_index()),
            };
            let line = side.lines[index.unwrap_or_default()];
            lines.push(Line { kind, text: format!("{marker}{}", side.show(line)) });
            lines.extend((!line.ends_with('\n')).then(|| note("\\ No newline at end of file")));
        }
    }
    lines
}

struct Side<'a> {
    text: &'a str,
    lines: Vec<&'a str>,
    /// The first byte that differs, which a shortened line still shows.
    focus: usize,
    secrets: Secrets,
}

impl<'a> Side<'a> {
    fn new(text: &'a str, part: Range<usize>, focus: usize, mask: bool) -> Self {
        let mut side = Self {
            text,
            lines: text[part].split_inclusive('\n').collect(),
            focus,
            secrets: Secrets::default(),
        };
        if let Some((first, last)) = side.lines.first().zip(side.lines.last()).filter(|_| mask) {
            side.secrets = Secrets::find(text, side.visible(first).start..side.visible(last).end);
        }
        side
    }

    fn visible(&self, line: &str) -> Range<usize> {
        let whole = text::range_of(self.text, line.strip_suffix('\n').unwrap_or(line));
        if whole.len() <= LONGEST_LINE {
            return whole;
        }
        let around = self.focus.saturating_sub(LONGEST_LINE / 10).max(whole.start);
        let start = if (whole.start..=whole.end).contains(&self.focus) {
            self.text.floor_char_boundary(around)
        } else {
            whole.start
        };
        start..self.text.floor_char_boundary(start + LONGEST_LINE).min(whole.end)
    }

    fn show(&self, line: &str) -> String {
        let (whole, visible) = (text::range_of(self.text, line), self.visible(line));
        let dots = |cut: bool| if cut { "…" } else { "" };
        let (before, after) = (dots(visible.start > whole.start), dots(visible.end + 1 < whole.end));
        format!("{before}{}{after}", self.secrets.hide(self.text, visible, secrets::stars))
    }
}
