//! Splices one member into or out of a YAML list or map, in that container's own style.

use std::ops::Range;

use serde_json::Value;

use super::parse::{Kind, Node, skip};
use super::spell::{self, Margin};
use crate::document::{Splice, text};

/// Each member of a container, from its dash or key to the end of its value.
fn members(container: &Node) -> Vec<Range<usize>> {
    match &container.kind {
        Kind::List(items) => {
            let start =
                |item: &Node| if container.flow { item.range.start } else { item.lead.saturating_sub(1) };
            items.iter().map(|item| start(item)..item.range.end).collect()
        }
        _ => container.pairs().iter().map(|pair| pair.start..pair.value.range.end).collect(),
    }
}

fn margin_at(text: &str, at: usize) -> Margin<'static> {
    Margin { column: at - text::line_start(text, at), eol: text::eol(text, at) }
}

/// The end of the line that holds `at`, after any comment and before the line end.
fn content_end(text: &str, at: usize) -> usize {
    at + text[at..text::line_end(text, at)].trim_end_matches(['\r', '\n']).len()
}

/// `key` is given for a map. `raw` is a spelling of the value that fits on one line.
pub(super) fn insert(
    text: &str,
    container: &Node,
    index: usize,
    key: Option<&str>,
    value: &Value,
    raw: Option<&str>,
) -> Splice {
    let members = members(container);
    let beside = members.get(index.saturating_sub(1));
    let inline = || {
        let key = key.map(|key| format!("{}: ", spell::string(key)));
        key.unwrap_or_default() + &raw.map_or_else(|| spell::inline(value, true), str::to_owned)
    };
    let Some(beside) = beside else {
        let at = container.range.end - 1;
        return Splice::new(at..at, inline());
    };
    let margin = margin_at(text, beside.start);
    let (member, gap, end) = match (container.flow, key, raw) {
        (true, ..) if text::starts_its_line(text, beside.start) => {
            (inline(), format!(",{}", margin.newline()), beside.end)
        }
        (true, ..) => (inline(), ", ".to_owned(), beside.end),
        (false, key, raw) => {
            let member = match (key, raw) {
                (Some(key), None) => margin.pair(key, value),
                (Some(_), Some(_)) => inline(),
                (None, None) => margin.item(value),
                (None, Some(raw)) => format!("- {raw}"),
            };
            (member, margin.newline(), content_end(text, beside.end))
        }
    };
    match index {
        0 => Splice::new(beside.start..beside.start, member + &gap),
        _ => Splice::new(end..end, gap + &member),
    }
}

/// Gives the key at `index` of a map another value.
pub(super) fn replace(text: &str, map: &Node, index: usize, value: &Value, raw: Option<&str>) -> Splice {
    let pair = &map.pairs()[index];
    let old = &pair.value;
    let was_inline = old.flow || matches!(old.kind, Kind::Leaf(_));
    let inline = raw
        .map(str::to_owned)
        .or_else(|| (map.flow || !spell::needs_lines(value)).then(|| spell::inline(value, map.flow)));
    match inline {
        Some(inline) if was_inline && !old.range.is_empty() => Splice::new(old.range.clone(), inline),
        Some(inline) => Splice::new(old.lead..old.range.end, format!(" {inline}")),
        None => Splice::new(old.lead..old.range.end, margin_at(text, pair.start).after_colon(value)),
    }
}

/// Gives `{}` or `[]` after a key its first member. Brackets that are not inside others become lines.
pub(super) fn fill(text: &str, map: &Node, index: usize, value: &Value) -> Splice {
    let pair = &map.pairs()[index];
    let old = &pair.value;
    if map.flow || !spell::needs_lines(value) {
        return replace(text, map, index, value, None);
    }
    let comment = &text[old.range.end..content_end(text, old.range.end)];
    let lines = margin_at(text, pair.start).after_colon(value);
    Splice::new(old.lead..old.range.end + comment.len(), format!("{comment}{lines}"))
}

pub(super) fn remove(text: &str, container: &Node, index: usize) -> Splice {
    let members = members(container);
    let member = members[index].clone();
    if container.flow {
        let comma = skip(text, member.end);
        let has_comma = text[comma..].starts_with(',') && text[member.end..comma].trim().is_empty();
        let with_comma = member.start..if has_comma { comma + 1 } else { member.end };
        let range = match (index.checked_sub(1), members.get(index + 1)) {
            (Some(previous), _) if !text[members[previous].end..member.start].contains('#') => {
                members[previous].end..member.end
            }
            (None, Some(next)) if !text[member.end..next.start].contains('#') => member.start..next.start,
            _ => with_comma,
        };
        return Splice::new(range, "");
    }
    let range = match members.get(index + 1) {
        _ if text::starts_its_line(text, member.start) => text::whole_lines(text, &member),
        Some(next) if text[member.end..next.start].trim().is_empty() => member.start..next.start,
        _ => member,
    };
    if members.len() > 1 {
        return Splice::new(range, "");
    }
    let empty = if matches!(container.kind, Kind::List(_)) { " []" } else { " {}" };
    let lead = container.lead.min(range.start);
    Splice::new(lead..range.end, format!("{empty}{}", &text[lead..range.start]))
}

/// The text with one member of a map at another index. In a block it takes its whole lines along.
pub(super) fn reorder(text: &str, map: &Node, from: usize, to: usize) -> Option<String> {
    let mut places = members(map);
    if !map.flow {
        places = places.iter().map(|place| text::whole_lines(text, place)).collect();
    }
    let mut pieces: Vec<_> = places.iter().map(|place| &text[place.clone()]).collect();
    let moved = pieces.remove(from);
    pieces.insert(to, moved);
    let splices = places.into_iter().zip(pieces).map(|(place, piece)| Splice::new(place, piece));
    Splice::apply_all(splices.collect(), text)
}

/// Adds an entry at the end of the file's list. DSH's starter `[]` gives way to it.
pub(super) fn append_entry(text: &str, list: Option<&Node>, entry: &Value) -> Splice {
    let column = match list {
        None => 0,
        Some(list) if list.items().is_empty() && !text[list.range.clone()].contains('#') => {
            let line = text::whole_lines(text, &list.range);
            let alone = text[line.clone()].trim() == &text[list.range.clone()];
            let kept = text::replace(text, if alone { line } else { list.range.clone() }, "");
            let appended = append_lines(&kept, 0, text::eol(text, text.len()), entry);
            return Splice::between(text, &appended.applied_to(&kept));
        }
        Some(list) if list.flow => return insert(text, list, list.items().len(), None, entry, None),
        Some(list) => {
            list.items().first().map_or(0, |first| margin_at(text, first.lead.saturating_sub(1)).column)
        }
    };
    append_lines(text, column, text::eol(text, text.len()), entry)
}

fn append_lines(text: &str, column: usize, eol: &'static str, entry: &Value) -> Splice {
    let is_end_mark = |&at: &usize| {
        let after = text[at + "...".len()..].chars().next();
        text::line_start(text, at) == at && after.is_none_or(|c| c.is_ascii_whitespace())
    };
    let at = memchr::memmem::find_iter(text.as_bytes(), "...").find(is_end_mark).unwrap_or(text.len());
    let is_line_open = at > text::start(text) && !text[..at].ends_with('\n');
    let lead = if is_line_open { eol } else { "" };
    Splice::new(at..at, format!("{lead}{}{}{eol}", " ".repeat(column), Margin { column, eol }.item(entry)))
}

/// A file with no list stops DSH, so the last entry leaves `[]`.
pub(super) fn remove_entry(text: &str, list: &Node, index: usize) -> Splice {
    match &members(list)[..] {
        [only] if !list.flow => Splice::new(only.clone(), "[]"),
        _ => remove(text, list, index),
    }
}
