//! Unified diffs, with secrets hidden and endless lines cut short.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, ChangeTag, DiffOp};

use super::Voice;
use super::secrets::{self, Secrets};
use crate::document::{Format, Splice, text};
use crate::harness::Access;
use crate::plan::Change;

const CONTEXT_LINES: usize = 3;
const LONGEST_FOR_PEOPLE: usize = 1000;
/// A diff with a shortened line no longer applies, so for programs only a minified giant is cut.
const LONGEST_FOR_PROGRAMS: usize = 64 * 1024;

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

pub fn lines(change: &Change, voice: &Voice) -> Vec<Line> {
    if change.file.document.is_binary() || change.document.is_binary() {
        return vec![note("(binary content)")];
    }
    let is_dotenv =
        change.file.path.file_name().is_some_and(|name| name.starts_with(".env") || name.ends_with(".env"));
    if voice.mask
        && change.document.format() == Format::Whole
        && (is_dotenv || change.access == Access::Private)
    {
        return vec![note("(private content)")];
    }
    between(change.file.text(), change.document.text(), voice)
}

fn note(text: &str) -> Line {
    Line { kind: Kind::Header, text: text.to_owned() }
}

pub(super) fn between(old: &str, new: &str, voice: &Voice) -> Vec<Line> {
    // Only the part that differs is split into lines: a file can have millions.
    let differing = Splice::between(old, new);
    let above = |at: usize, _| text::line_start(old, old.floor_char_boundary(at.saturating_sub(1)));
    let start = (0..CONTEXT_LINES).fold(text::line_start(old, differing.at), above);
    let start = if start == text::start(old) { 0 } else { start };
    let tail =
        old.len() - (0..=CONTEXT_LINES).fold(differing.at + differing.len, |at, _| text::line_end(old, at));
    let sides = [old, new].map(|text| Side::new(text, start..text.len() - tail, differing.at, voice));
    let skipped = text::line_number(old.as_bytes(), start) - 1;
    let mut lines = Vec::new();
    for hunk in hunks(&sides[0].lines, &sides[1].lines) {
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
        for change in hunk.iter().flat_map(|op| op.iter_changes(&sides[0].lines, &sides[1].lines)) {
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

/// The outermost lines stay out of the comparison. Among equal lines a change can slide, and a
/// hunk that slid into them would lack the context that `patch` and `git apply` insist on.
fn hunks(old: &[&str], new: &[&str]) -> Vec<Vec<DiffOp>> {
    let lead = old.iter().zip(new).take(CONTEXT_LINES).take_while(|(a, b)| a == b).count();
    let from_the_end = old[lead..].iter().rev().zip(new[lead..].iter().rev());
    let trail = from_the_end.take(CONTEXT_LINES).take_while(|(a, b)| a == b).count();
    let (old_end, new_end) = (old.len() - trail, new.len() - trail);
    let deadline = Some(Instant::now() + Duration::from_secs(2));
    let mut ops = vec![DiffOp::Equal { old_index: 0, new_index: 0, len: lead }];
    ops.extend(similar::capture_diff_deadline(
        Algorithm::Myers,
        old,
        lead..old_end,
        new,
        lead..new_end,
        deadline,
    ));
    ops.push(DiffOp::Equal { old_index: old_end, new_index: new_end, len: trail });
    ops.dedup_by(|next, kept| match (next, kept) {
        (DiffOp::Equal { len: more, .. }, DiffOp::Equal { len, .. }) => {
            *len += *more;
            true
        }
        _ => false,
    });
    similar::group_diff_ops(ops, CONTEXT_LINES)
}

struct Side<'a> {
    text: &'a str,
    lines: Vec<&'a str>,
    /// The first byte that differs, which a shortened line still shows.
    focus: usize,
    longest: usize,
    secrets: Secrets,
}

impl<'a> Side<'a> {
    fn new(text: &'a str, part: Range<usize>, focus: usize, voice: &Voice) -> Self {
        let mut side = Self {
            text,
            lines: text[part].split_inclusive('\n').collect(),
            focus,
            longest: if voice.format == super::Format::Text {
                LONGEST_FOR_PEOPLE
            } else {
                LONGEST_FOR_PROGRAMS
            },
            secrets: Secrets::default(),
        };
        if let Some((first, last)) = side.lines.first().zip(side.lines.last()).filter(|_| voice.mask) {
            side.secrets = Secrets::find(text, side.visible(first).start..side.visible(last).end);
        }
        side
    }

    fn visible(&self, line: &str) -> Range<usize> {
        let whole = text::range_of(self.text, line.strip_suffix('\n').unwrap_or(line));
        if whole.len() <= self.longest {
            return whole;
        }
        let around = self.focus.saturating_sub(self.longest / 10).max(whole.start);
        let start = if (whole.start..=whole.end).contains(&self.focus) {
            self.text.floor_char_boundary(around)
        } else {
            whole.start
        };
        start..self.text.floor_char_boundary(start + self.longest).min(whole.end)
    }

    fn show(&self, line: &str) -> String {
        let (whole, visible) = (text::range_of(self.text, line), self.visible(line));
        let dots = |cut: bool| if cut { "…" } else { "" };
        let (before, after) = (dots(visible.start > whole.start), dots(visible.end + 1 < whole.end));
        format!("{before}{}{after}", self.secrets.hide(self.text, visible, secrets::stars))
    }
}
