//! Sets and removes one key of an agent's header, in a spelling that both YAML and the parsers that go
//! line by line understand.

use serde_json::Value;

use super::front_matter::{Field, Header, without_comment};
use super::{Edited, Fault, Hint, equal, text, yaml_header};

const YAML_WORDS: [&str; 3] = ["null", "true", "false"];

pub(super) fn field<'a>(header: &Header<'a>, key: &'a str) -> Result<Option<Field<'a>>, Fault> {
    let mut fields = header.fields(key);
    let first = fields.next();
    match fields.next() {
        Some(again) => {
            let cause = format!("`{key}` is given twice in the header");
            Err(Fault::unsafe_edit(again.line.start, cause, "delete one of the two"))
        }
        None => Ok(first),
    }
}

pub(super) fn get(text: &str, key: &str) -> Result<Option<Value>, Fault> {
    let Some(header) = Header::parse(text) else {
        return Ok(None);
    };
    let Some(field) = field(&header, key)? else {
        return Ok(None);
    };
    let lines = &text[field.line.start..field.end];
    let value = yaml_header::read(lines).and_then(|keys| keys.get(key).cloned());
    Ok(Some(value.unwrap_or_else(|| field.value.into())))
}

pub(super) fn hint(text: &str, key: &str) -> Option<Hint> {
    let header = Header::parse(text)?;
    let field = field(&header, key).ok()??;
    let next = header.lines().find(|line| line.start == field.end);
    Some(Hint {
        raw: Some(text[field.line.start..field.end].to_owned()),
        before: next.map(|line| line.text.to_owned()),
        ..Hint::default()
    })
}

/// A new key goes to the end of the header, and one that returns goes before the line that followed it.
pub(super) fn set(text: &str, key: &str, value: Option<&Value>, hint: &Hint) -> Edited {
    let Some(header) = Header::parse(text) else {
        return Err(Fault::unsafe_edit(0, "the file has no header", "start it with one between --- lines"));
    };
    let field = field(&header, key)?;
    let follower = header.lines().find(|line| Some(line.text) == hint.before.as_deref());
    let gap = follower.map_or(header.inner.end, |line| line.start);
    let place = field.as_ref().map_or(gap..gap, |field| field.line.start..field.end);
    let mut attempts = Vec::new();
    match value {
        Some(value) => {
            attempts.extend(hint.raw.as_deref().map(|raw| text::replace(text, place.clone(), raw)));
            attempts.extend(field.and_then(|field| with_value_replaced(text, &field, value)));
            let lines = spell(key, value, text::eol(text, place.start));
            attempts.push(text::replace(text, place, &lines));
        }
        None => attempts.push(text::replace(text, place, "")),
    }
    attempts.into_iter().find(|edited| is_as_meant(text, edited, key, value)).ok_or_else(Fault::unverified)
}

/// Keeps the spacing, the kind of quotes and the comment of a key that has one line.
fn with_value_replaced(text: &str, field: &Field, value: &Value) -> Option<String> {
    let old = without_comment(field.value);
    if old.is_empty() || field.end != field.line.end || value.is_array() {
        return None;
    }
    let new = match (old.chars().next(), value) {
        (Some(quote @ ('"' | '\'')), Value::String(new)) if fits_between(quote, new) => {
            format!("{quote}{new}{quote}")
        }
        _ => on_one_line(value),
    };
    Some(text::replace(text, text::range_of(text, old), &new))
}

fn is_as_meant(text: &str, edited: &str, key: &str, value: Option<&Value>) -> bool {
    let other_keys = |text: &str| {
        let keys = yaml_header::read(&text[Header::parse(text)?.inner])?;
        let mut keys = keys.as_object().cloned().unwrap_or_default();
        keys.shift_remove(key);
        Some(keys)
    };
    let is_set = get(edited, key).is_ok_and(|found| equal(found.as_ref(), value));
    is_set && other_keys(text).is_none_or(|before| Some(before) == other_keys(edited))
}

/// The lines of a key. A list gets one for each item, since pi-subagents does not read `[a, b]`.
pub fn spell(key: &str, value: &Value, eol: &str) -> String {
    match value {
        Value::Array(items) if !items.is_empty() => {
            let items: String = items.iter().map(|item| format!("  - {}{eol}", on_one_line(item))).collect();
            format!("{key}:{eol}{items}")
        }
        _ => format!("{key}: {}{eol}", on_one_line(value)),
    }
}

/// Pi's runners strip quotes and undo no escapes, so an escape is the last resort.
fn on_one_line(value: &Value) -> String {
    let Value::String(text) = value else {
        return value.to_string();
    };
    if is_plain(text) {
        return text.clone();
    }
    match ['"', '\''].into_iter().find(|&quote| fits_between(quote, text)) {
        Some(quote) => format!("{quote}{text}{quote}"),
        None => value.to_string(),
    }
}

fn is_plain(text: &str) -> bool {
    text.starts_with(char::is_alphabetic)
        && !text.ends_with([' ', ':'])
        && !text.contains(char::is_control)
        && !text.contains(": ")
        && !text.contains(" #")
        && !YAML_WORDS.iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn fits_between(quote: char, text: &str) -> bool {
    let needs_escape = |c: char| c == quote || c.is_control() || (c == '\\' && quote == '"');
    !text.contains(needs_escape)
}
