//! Edits to the tool list in an agent file's header, in the style in which it is written.

mod parse;

use std::ops::Range;

use serde_json::Value;

use super::front_matter::{Header, unquote};
use super::{Edited, Fault, Hint, text};
pub use parse::{Dialect, ToolList};
use parse::{STAR_ENTRY, Style};

pub(super) fn get_tool(text: &str, key: &str, dialect: Dialect, name: &str) -> Result<Option<Value>, Fault> {
    let list = ToolList::parse(text, key, dialect)?;
    Ok(list.filter(|list| list.names().any(|listed| listed == name)).map(|_| true.into()))
}

/// The names. To gentle-shell a list without entries is the same as none.
pub(super) fn get_list(text: &str, key: &str, dialect: Dialect) -> Result<Option<Value>, Fault> {
    let list = ToolList::parse(text, key, dialect)?;
    let list = list.filter(|list| dialect != Dialect::ByLine || !list.entries.is_empty());
    Ok(list.map(|list| list.names().collect()))
}

pub(super) fn tool_hint(text: &str, key: &str, dialect: Dialect, name: &str) -> Option<Hint> {
    let list = ToolList::parse(text, key, dialect).ok()??;
    let index = list.entries.iter().position(|entry| entry.name == name)?;
    let entry = &list.entries[index];
    let raw = if list.is_alone(index) { &list.items[entry.item] } else { &entry.range };
    let raw = match list.style {
        Style::Block if list.is_alone(index) => text::whole_lines(text, raw),
        _ => raw.clone(),
    };
    let after = index.checked_sub(1).map(|before| list.entries[before].name.to_owned());
    Some(Hint { raw: Some(text[raw].to_owned()), after, ..Hint::default() })
}

pub(super) fn list_hint(text: &str, key: &str, dialect: Dialect) -> Option<Hint> {
    let list = ToolList::parse(text, key, dialect).ok()??;
    Some(Hint { raw: Some(text[list.lines].to_owned()), ..Hint::default() })
}

/// Creates or deletes the key.
pub(super) fn set_list(
    text: &str,
    key: &str,
    dialect: Dialect,
    names: Option<&Value>,
    hint: &Hint,
) -> Edited {
    let header = Header::parse(text).ok_or_else(no_header)?;
    let place =
        ToolList::parse(text, key, dialect)?.map_or(header.inner.end..header.inner.end, |list| list.lines);
    let eol = text::eol(text, place.start);
    let lines = match names.and_then(Value::as_array) {
        Some(names) => {
            let names: Vec<_> = names.iter().filter_map(Value::as_str).collect();
            let plain = !names.is_empty() && names.iter().all(|name| fits_plain(name));
            match plain && dialect != Dialect::Sequence {
                true => format!("{key}: {}{eol}", names.join(", ")),
                false => {
                    let items: Vec<_> = names.iter().map(|name| spell(name, None)).collect();
                    format!("{key}: [{}]{eol}", items.join(", "))
                }
            }
        }
        None => hint.raw.clone().unwrap_or_default(),
    };
    let edited = text::replace(text, place, &lines);
    if get_list(&edited, key, dialect)?.as_ref() != names {
        return Err(Fault::unverified());
    }
    verify_rest(text, edited, key, dialect)
}

pub(super) fn add(text: &str, key: &str, dialect: Dialect, name: &str, hint: &Hint) -> Edited {
    let Some(list) = ToolList::parse(text, key, dialect)? else {
        return set_list(text, key, dialect, Some(&vec![name].into()), hint);
    };
    list.editable()?;
    // The old spelling may not suit a list that has been restyled since.
    let as_before = hint.raw.as_deref().and_then(|raw| {
        let edited = insert(text, &list, name, Some(raw), hint).ok()?;
        verify(text, &list, edited, name, true).ok()
    });
    match as_before {
        Some(edited) => Ok(edited),
        None => verify(text, &list, insert(text, &list, name, None, hint)?, name, true),
    }
}

fn insert(text: &str, list: &ToolList, name: &str, raw: Option<&str>, hint: &Hint) -> Edited {
    let raw = raw.filter(|raw| raw.ends_with('\n') == (list.style == Style::Block));
    let Some(last) = list.entries.len().checked_sub(1) else {
        return Ok(fill_empty(text, list, name));
    };
    let mut after = match (&hint.raw, &hint.after) {
        (Some(_), None) => None,
        (_, after) => {
            list.entries.iter().position(|entry| Some(entry.name) == after.as_deref()).or(Some(last))
        }
    };
    if list.style == Style::Plain && after == Some(last) && list.entries[last].glued {
        // gentle-shell would read the trailing comment as part of a name added at the end.
        after = last.checked_sub(1);
    }
    let neighbour = &list.entries[after.unwrap_or(0)];
    let item = &list.items[neighbour.item];
    let quote = text[item.clone()]
        .chars()
        .next()
        .filter(|_| list.items.iter().all(|item| unquote(&text[item.clone()]).is_some()));
    let (beside, spelled, separator) = match list.style {
        Style::Block => {
            let line = text::whole_lines(text, item);
            let dash = &text[line.start..item.start];
            let new = format!("{dash}{}{}", spell(name, quote), text::eol(text, line.end));
            (line, raw.map_or(new, str::to_owned), String::new())
        }
        Style::Flow => {
            let separator = match text::starts_its_line(text, item.start) {
                true => format!(",{}{}", text::eol(text, item.start), text::indent(text, item.start)),
                false => separator(text, &list.items).to_owned(),
            };
            (item.clone(), raw.map_or_else(|| spell(name, quote), str::to_owned), separator)
        }
        _ => {
            if list.style == Style::Plain && raw.is_none() && name != STAR_ENTRY && !fits_plain(name) {
                let cause = format!("{name} cannot be written in a list without quotes");
                return Err(Fault::unsafe_edit(item.start, cause, "write the list as [a, b]"));
            }
            let ranges: Vec<_> = list.entries.iter().map(|entry| entry.range.clone()).collect();
            (neighbour.range.clone(), raw.unwrap_or(name).to_owned(), separator(text, &ranges).to_owned())
        }
    };
    Ok(match after {
        Some(_) => text::replace(text, beside.end..beside.end, &format!("{separator}{spelled}")),
        None => text::replace(text, beside.start..beside.start, &format!("{spelled}{separator}")),
    })
}

fn fill_empty(text: &str, list: &ToolList, name: &str) -> String {
    let value = list.value.clone();
    match list.style {
        Style::Flow => text::replace(text, value.start + 1..value.start + 1, &spell(name, None)),
        Style::Quoted => text::replace(text, value.start + 1..value.end - 1, name),
        _ => replace_value(text, list, &spell(name, None)),
    }
}

/// Puts `value` after the colon, in place of whatever stands there.
fn replace_value(text: &str, list: &ToolList, value: &str) -> String {
    let lead = if text[..list.value.start].ends_with(':') { " " } else { "" };
    let trail = if text[list.value.end..].starts_with('#') { " " } else { "" };
    text::replace(text, list.value.clone(), &format!("{lead}{value}{trail}"))
}

/// The separator that a one-line list uses.
fn separator<'a>(text: &'a str, parts: &[Range<usize>]) -> &'a str {
    let last_gap = parts.windows(2).last().map(|pair| &text[pair[0].end..pair[1].start]);
    last_gap.filter(|gap| matches!(*gap, "," | " ")).unwrap_or(", ")
}

fn fits_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && !name.ends_with(':')
        && !name.contains(": ")
        && !name.contains(" #")
}

fn spell(name: &str, quote: Option<char>) -> String {
    let bare = name == STAR_ENTRY
        || (quote.is_none() && fits_plain(name) && !name.contains([',', '[', ']', '{', '}']));
    if bare {
        return name.to_owned();
    }
    let quote = if name.contains(['"', '\\']) { '\'' } else { quote.unwrap_or('"') };
    format!("{quote}{name}{quote}")
}

pub(super) fn remove(text: &str, key: &str, dialect: Dialect, name: &str) -> Edited {
    let Some(original) = ToolList::parse(text, key, dialect)? else {
        return Ok(text.to_owned());
    };
    original.editable()?;
    if dialect == Dialect::ByLine && original.names().all(|listed| listed == name) {
        let cause = format!("{name} is the last tool, and an empty list grants the default tools");
        return Err(Fault::unsafe_edit(
            original.lines.start,
            cause,
            "list the tools that the agent should have",
        ));
    }
    let mut edited = text.to_owned();
    for _ in original.names().filter(|listed| *listed == name) {
        let list = ToolList::parse(&edited, key, dialect)?.ok_or_else(Fault::unverified)?;
        let index = list.entries.iter().position(|entry| entry.name == name).ok_or_else(Fault::unverified)?;
        edited = cut(&edited, &list, index);
    }
    verify(text, &original, edited, name, false)
}

fn cut(text: &str, list: &ToolList, index: usize) -> String {
    let entry = &list.entries[index];
    if !list.is_alone(index) {
        let in_item = list.entries.iter().filter(|other| other.item == entry.item);
        let ranges: Vec<_> = in_item.map(|other| other.range.clone()).collect();
        return text::replace(text, with_separator(text, &ranges, &entry.range), "");
    }
    let item = &list.items[entry.item];
    match list.style {
        Style::Block => {
            let cut = text::replace(text, text::whole_lines(text, item), "");
            if list.items.len() == 1 { replace_value(&cut, list, "[]") } else { cut }
        }
        Style::Flow if list.items.len() > 1 => {
            text::replace(text, with_separator(text, &list.items, item), "")
        }
        _ => replace_value(text, list, "[]"),
    }
}

/// A part of a list together with one of the separators beside it, but with no comment.
fn with_separator(text: &str, parts: &[Range<usize>], part: &Range<usize>) -> Range<usize> {
    let previous = parts.iter().rfind(|other| other.end <= part.start).map(|other| other.end..part.end);
    let next = parts.iter().find(|other| other.start >= part.end).map(|other| part.start..other.start);
    let free_of_comment =
        |range: &Range<usize>| !text[range.clone()].replace(&text[part.clone()], "").contains('#');
    previous.filter(free_of_comment).or(next.filter(free_of_comment)).unwrap_or_else(|| {
        let comma = usize::from(text[part.end..].starts_with(','));
        part.start..part.end + comma
    })
}

/// Accepts the edit if `name` came or went, and every other entry means what it meant before.
fn verify(text: &str, old: &ToolList, edited: String, name: &str, present: bool) -> Edited {
    let new = ToolList::parse(&edited, old.key, old.dialect)?.ok_or_else(Fault::unverified)?;
    let others = |list: &'_ ToolList| -> Vec<(String, bool)> {
        let others = list.entries.iter().filter(|entry| entry.name != name);
        others.map(|entry| (entry.name.to_owned(), entry.glued)).collect()
    };
    let (before, after) = (others(old), others(&new));
    let same_names = before.iter().map(|(name, _)| name).eq(after.iter().map(|(name, _)| name));
    if !same_names || new.names().any(|listed| listed == name) != present || new.editable().is_err() {
        return Err(Fault::unverified());
    }
    if before != after {
        let cause = "gentle-shell would read the comment after the list as part of another tool's name";
        return Err(Fault::unsafe_edit(old.lines.start, cause, "move the comment to a line of its own"));
    }
    verify_rest(text, edited, old.key, old.dialect)
}

/// Accepts the edit if nothing but comments and blank lines changed sides between list and rest.
fn verify_rest(text: &str, edited: String, key: &str, dialect: Dialect) -> Edited {
    let rest = |text: &str| -> Result<Vec<String>, Fault> {
        let own = ToolList::parse(text, key, dialect)?.map_or(0..0, |list| list.lines);
        let body = Header::parse(text).ok_or_else(Fault::unverified)?.body;
        let header = text::lines(&text[..body], 0).filter(|line| {
            !own.contains(&line.start) && !line.is_blank() && !line.text.trim_start().starts_with('#')
        });
        Ok(header.map(|line| line.text).chain([&text[body..]]).map(str::to_owned).collect())
    };
    if rest(text)? == rest(&edited)? { Ok(edited) } else { Err(Fault::unverified()) }
}

fn no_header() -> Fault {
    Fault::unsafe_edit(
        0,
        "the file has no header to hold a tool list",
        "start it with a header between --- lines",
    )
}
