//! Splices one member into or out of a YAML list or map, in that container's own style.

use std::ops::Range;

use serde_json::Value;

use super::parse::{Kind, Node, skip};
use super::spell::{self, Margin};
use crate::document::text;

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

fn starts_its_line(text: &str, at: usize) -> bool {
    text[text::line_start(text, at)..at].trim().is_empty()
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
) -> String {
    let members = members(container);
    let beside = members.get(index.saturating_sub(1));
    let inline = || {
        let key = key.map(|key| format!("{}: ", spell::string(key)));
        key.unwrap_or_default() + &raw.map_or_else(|| spell::inline(value, true), str::to_owned)
    };
    let Some(beside) = beside else {
        let at = container.range.end - 1;
        return text::replace(text, at..at, &inline());
    };
    let margin = margin_at(text, beside.start);
    let (member, gap, end) = match (container.flow, key, raw) {
        (true, ..) if starts_its_line(text, beside.start) => {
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
        0 => text::replace(text, beside.start..beside.start, &(member + &gap)),
        _ => text::replace(text, end..end, &(gap + &member)),
    }
}

/// Gives the key at `index` of a map another value.
pub(super) fn replace(text: &str, map: &Node, index: usize, value: &Value, raw: Option<&str>) -> String {
    let pair = &map.pairs()[index];
    let old = &pair.value;
    let was_inline = old.flow || matches!(old.kind, Kind::Leaf(_));
    let inline = raw
        .map(str::to_owned)
        .or_else(|| (map.flow || !spell::needs_lines(value)).then(|| spell::inline(value, map.flow)));
    match inline {
        Some(inline) if was_inline && !old.range.is_empty() => {
            text::replace(text, old.range.clone(), &inline)
        }
        Some(inline) => text::replace(text, old.lead..old.range.end, &format!(" {inline}")),
        None => text::replace(text, old.lead..old.range.end, &margin_at(text, pair.start).after_colon(value)),
    }
}

/// Gives `{}` or `[]` after a key its first member. Brackets that are not inside others become lines.
pub(super) fn fill(text: &str, map: &Node, index: usize, value: &Value) -> String {
    let pair = &map.pairs()[index];
    let old = &pair.value;
    if map.flow || !spell::needs_lines(value) {
        return replace(text, map, index, value, None);
    }
    let comment = &text[old.range.end..content_end(text, old.range.end)];
    let lines = margin_at(text, pair.start).after_colon(value);
    text::replace(text, old.lead..old.range.end + comment.len(), &format!("{comment}{lines}"))
}

pub(super) fn remove(text: &str, container: &Node, index: usize) -> String {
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
        return text::replace(text, range, "");
    }
    let range = match members.get(index + 1) {
        _ if starts_its_line(text, member.start) => {
            text::line_start(text, member.start)..text::line_end(text, member.end)
        }
        Some(next) if text[member.end..next.start].trim().is_empty() => member.start..next.start,
        _ => member,
    };
    let cut = text::replace(text, range, "");
    match (&container.kind, members.len()) {
        (Kind::List(_), 1) => text::replace(&cut, container.lead..container.lead, " []"),
        (_, 1) => text::replace(&cut, container.lead..container.lead, " {}"),
        _ => cut,
    }
}

/// Adds an entry at the end of the file's list. DSH's starter `[]` gives way to it.
pub(super) fn append_entry(text: &str, list: Option<&Node>, entry: &Value) -> String {
    let (kept, column) = match list {
        None => (text.to_owned(), 0),
        Some(list) if list.items().is_empty() && !text[list.range.clone()].contains('#') => {
            let line = text::line_start(text, list.range.start)..text::line_end(text, list.range.end);
            let alone = text[line.clone()].trim() == &text[list.range.clone()];
            (text::replace(text, if alone { line } else { list.range.clone() }, ""), 0)
        }
        Some(list) if list.flow => return insert(text, list, list.items().len(), None, entry, None),
        Some(list) => {
            (text.to_owned(), members(list).first().map_or(0, |first| margin_at(text, first.start).column))
        }
    };
    let eol = text::eol(text, text.len());
    let end_mark = text::lines(&kept, text::start(&kept))
        .find(|line| line.text.split([' ', '\t']).next() == Some("..."));
    let at = end_mark.map_or(kept.len(), |line| line.start);
    let open_line = at > text::start(&kept) && !kept[..at].ends_with('\n');
    let lines = format!(
        "{}{}{}{eol}",
        if open_line { eol } else { "" },
        " ".repeat(column),
        Margin { column, eol }.item(entry)
    );
    text::replace(&kept, at..at, &lines)
}

/// A file with no list stops DSH, so the last entry leaves `[]`.
pub(super) fn remove_entry(text: &str, list: &Node, index: usize) -> String {
    match &members(list)[..] {
        [only] if !list.flow => text::replace(text, only.clone(), "[]"),
        _ => remove(text, list, index),
    }
}
