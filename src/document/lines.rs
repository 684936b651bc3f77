//! Single lines of a Markdown body, and the way back for lines that were removed.

use std::ops::Range;

use serde_json::Value;

use super::front_matter::{Header, body_start};
use super::text::{self, Line};
use super::{Edited, Fault, Hint, pasted};

fn find<'a>(text: &'a str, starts_with: &str, becomes: Option<&str>) -> Result<Option<Line<'a>>, Fault> {
    let body = || text::prose(text, body_start(text));
    let mut found = body().filter(|line| pasted::starts_with(line.text, starts_with));
    match (found.next(), found.next()) {
        (_, Some(second)) => {
            let cause = format!("more than one line starts with \"{starts_with}\"");
            Err(Fault::unsafe_edit(second.start, cause, "make `starts_with` long enough to name one line"))
        }
        (None, _) => Ok(body().find(|line| Some(line.text) == becomes)),
        (line, _) => Ok(line),
    }
}

pub(super) fn get(text: &str, starts_with: &str, becomes: Option<&str>) -> Result<Option<Value>, Fault> {
    Ok(find(text, starts_with, becomes)?.map(|line| line.text.into()))
}

pub(super) fn hint(text: &str, starts_with: &str) -> Option<Hint> {
    let line = find(text, starts_with, None).ok()??;
    Some(hint_for(text, line.start..line.end))
}

pub(super) fn set(
    text: &str,
    starts_with: &str,
    becomes: Option<&str>,
    value: Option<&str>,
    hint: &Hint,
) -> Edited {
    let edited = match (find(text, starts_with, becomes)?, value) {
        (Some(line), Some(new)) => text::replace(text, line.start..line.start + line.text.len(), new),
        (Some(line), None) => text::replace(text, line.start..line.end, ""),
        (None, Some(new)) => {
            let at = place(text, hint)?;
            insert(text, at..at, hint.raw.as_deref().unwrap_or(new))
        }
        (None, None) => text.to_owned(),
    };
    let header = |text: &'_ str| text[..body_start(text)].trim_end().to_owned();
    let reads_back = find(&edited, starts_with, becomes)?.map(|line| line.text) == value;
    if !reads_back || header(text) != header(&edited) {
        return Err(Fault::unverified());
    }
    if value.is_none() { keeps_a_body(edited, "line") } else { Ok(edited) }
}

/// Accepts the removal of a `part` unless it was all that an agent had to say.
pub(super) fn keeps_a_body(edited: String, part: &str) -> Edited {
    match Header::parse(&edited) {
        Some(header) if edited[header.body..].trim().is_empty() => {
            let cause = format!("the {part} is the whole body, and an agent without one does not load");
            Err(Fault::unsafe_edit(header.body, cause, "give the agent instructions of its own"))
        }
        _ => Ok(edited),
    }
}

/// Describes whole lines by their text, the line directly above, and the next that is not blank.
pub(super) fn hint_for(text: &str, region: Range<usize>) -> Hint {
    let above = |at: usize| text::lines(&text[..at], text::start(text));
    let after = above(region.start).last().filter(|line| !line.is_blank());
    let before = text::lines(text, region.end).find(|line| !line.is_blank());
    let equals = |anchor: Line| above(anchor.start).filter(|line| line.text == anchor.text).count();
    Hint {
        raw: Some(text[region].to_owned()),
        after: after.map(|line| line.text.to_owned()),
        nth: after.or(before).map_or(0, equals),
        before: before.map(|line| line.text.to_owned()),
    }
}

/// The offset at which lines described by a hint belong now.
///
/// If neither neighbour is left, the text was rewritten and the lines belong to it no more.
pub(super) fn place(text: &str, hint: &Hint) -> Result<usize, Fault> {
    let nth = |wanted: &Option<String>| {
        let equal = text::lines(text, text::start(text)).filter(|line| Some(line.text) == wanted.as_deref());
        equal.take(hint.nth + 1).last()
    };
    let at = match (&hint.after, &hint.before) {
        (None, None) => Some(text.len()),
        _ => nth(&hint.after).map(|line| line.end).or_else(|| nth(&hint.before).map(|line| line.start)),
    };
    at.map(|at| at.max(body_start(text))).ok_or_else(|| {
        Fault::unsafe_edit(
            0,
            "the text around it has been rewritten",
            "copy it from the backup if you want it",
        )
    })
}

/// The hint for the same place once `old` has become `new`, if that edit took a neighbour away.
pub fn carry(old: &str, new: &str, hint: &Hint) -> Option<Hint> {
    let count = |text, neighbour: &str| {
        text::lines(text, text::start(text)).filter(|line| line.text == neighbour).count()
    };
    [&hint.after, &hint.before].into_iter().flatten().find(|line| count(new, line) < count(old, line))?;
    let at = super::Splice::between(old, new).shift(place(old, hint).ok()?);
    let at = if at == new.len() { at } else { text::line_start(new, at) };
    Some(Hint { raw: hint.raw.clone(), ..hint_for(new, at..at) })
}

/// Puts whole lines in place of a range that starts at a line's start or at the end of the text.
pub(super) fn insert(text: &str, range: Range<usize>, lines: &str) -> String {
    let eol = text::eol(text, range.start);
    let lead = if range.start > text::start(text) && !text[..range.start].ends_with('\n') { eol } else { "" };
    let trail = if range.end < text.len() && !lines.ends_with('\n') { eol } else { "" };
    text::replace(text, range, &format!("{lead}{lines}{trail}"))
}
