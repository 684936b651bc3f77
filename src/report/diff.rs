//! Unified diffs, with other people's values left out and endless lines cut short.

use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, ChangeTag, DiffOp};

use super::secrets::pieces::Reader;
use super::secrets::{Known, LEFT_OUT, Veil};
use super::{Voice, review};
use crate::document::{Format, Splice, text};
use crate::engine::plan::Change;
use crate::system::durable::Access;

const CONTEXT_LINES: usize = 3;
const LONGEST_FOR_PEOPLE: usize = 1000;
const LONGEST_FOR_PROGRAMS: usize = 64 * 1024;
/// How much of a shortened line is shown on each side of a value.
const MARGIN: usize = 100;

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
    let review = voice.mask.then(|| review::of(change));
    between(change.file.text(), change.document.text(), review.as_ref(), voice)
}

fn note(text: &str) -> Line {
    Line { kind: Kind::Header, text: text.to_owned() }
}

/// Without a `review`, every byte is shown, so that the diff applies.
pub(super) fn between(old: &str, new: &str, review: Option<&(Reader, Known)>, voice: &Voice) -> Vec<Line> {
    // Only the part that differs is split into lines: a file can have millions.
    let differing = Splice::between(old, new);
    let above = |at: usize, _| text::line_start(old, old.floor_char_boundary(at.saturating_sub(1)));
    let start = (0..CONTEXT_LINES).fold(text::line_start(old, differing.at), above);
    let start = if start == text::start(old) { 0 } else { start };
    let tail =
        old.len() - (0..=CONTEXT_LINES).fold(differing.at + differing.len, |at, _| text::line_end(old, at));
    let sides = [old, new].map(|text| {
        let mut side = Side::new(text, start..text.len() - tail, differing.at);
        if let Some((reader, known)) = review {
            side.veil = Veil::new(text, start..text.len() - tail, *reader, known);
            side.longest =
                if voice.format == super::Format::Text { LONGEST_FOR_PEOPLE } else { LONGEST_FOR_PROGRAMS };
        }
        side
    });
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
    veil: Veil,
}

impl<'a> Side<'a> {
    fn new(text: &'a str, part: Range<usize>, focus: usize) -> Self {
        let lines = text[part].split_inclusive('\n').collect();
        Self { text, lines, focus, longest: usize::MAX, veil: Veil::default() }
    }

    fn show(&self, line: &str) -> String {
        let line = text::range_of(self.text, line.strip_suffix('\n').unwrap_or(line));
        let whole = self.veil.show(self.text, line.clone());
        if whole.len() <= self.longest {
            return whole;
        }
        let mut shown = String::new();
        let mut at = line.start;
        for part in self.kept(&line) {
            let start = self.text.floor_char_boundary(part.start.saturating_sub(MARGIN)).max(at);
            let end = self.text.ceil_char_boundary(part.end + MARGIN).clamp(start, line.end);
            if start > at {
                shown += LEFT_OUT;
            }
            shown += &self.veil.show(self.text, start..end);
            at = end;
        }
        if at < line.end {
            shown += LEFT_OUT;
        }
        shown
    }

    /// What a shortened line still shows, in order: the first difference, and the policy's values whole.
    fn kept(&self, line: &Range<usize>) -> Vec<Range<usize>> {
        let start = if line.contains(&self.focus) { self.focus } else { line.start };
        let first = self.veil.known.partition_point(|value| value.end <= line.start);
        let mut kept: Vec<_> =
            self.veil.known[first..].iter().take_while(|value| value.start < line.end).cloned().collect();
        kept.push(start..start + self.longest - MARGIN);
        kept.sort_by_key(|part| part.start);
        kept
    }
}
