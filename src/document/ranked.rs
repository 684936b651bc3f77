//! Keys whose order is meaning. They are wildcards, and of those that fit a name the last one counts.
//!
//! A key that a later one overrules reads as `["outranked", value]`, so a wrong order is drift like a
//! wrong value. Setting a key puts it after the wider ones and before the narrower ones.

use serde_json::{Map, Value, json};

use super::{Document, Fault, Hint, Revision, Slot, equal, same};

const OUTRANKED: &str = "outranked";

/// Whether every name that fits `narrow` fits `wide`. Both may have `*` and `?`.
pub fn covers(wide: &str, narrow: &str) -> bool {
    if wide == "*" || !wide.contains(['*', '?']) {
        return wide == "*" || wide == narrow;
    }
    let narrow: Vec<_> = narrow.chars().collect();
    // For each length, whether the part of `wide` so far covers the start of `narrow` of that length.
    let mut fits = vec![false; narrow.len() + 1];
    fits[0] = true;
    for sign in wide.chars() {
        if sign == '*' {
            (1..fits.len()).for_each(|length| fits[length] |= fits[length - 1]);
            continue;
        }
        for (index, &own) in narrow.iter().enumerate().rev() {
            fits[index + 1] = fits[index] && (sign == own || (sign == '?' && own != '*'));
        }
        fits[0] = false;
    }
    fits[narrow.len()]
}

/// What a slot held, without the mark of being outranked.
pub fn bare(value: &Value) -> &Value {
    match value.as_array().map(Vec::as_slice) {
        Some([mark, inner]) if mark == OUTRANKED => inner,
        _ => value,
    }
}

/// Whether a later key overrules this one wholly.
fn is_outranked(object: &Map<String, Value>, key: &str) -> bool {
    let mut from_here = object.iter().skip_while(|(other, _)| *other != key);
    let Some((_, own)) = from_here.next() else { return false };
    from_here.any(|(later, value)| covers(later, key) && !same(value, own))
}

/// The key that this one belongs before. None at the end.
fn proper_follower<'a>(object: &'a Map<String, Value>, key: &str) -> Option<&'a str> {
    let others: Vec<_> = object.keys().map(String::as_str).filter(|other| *other != key).collect();
    let first_free = others.iter().rposition(|other| covers(other, key)).map_or(0, |last| last + 1);
    others[first_free..].iter().copied().find(|other| covers(key, other))
}

fn follower<'a>(object: &'a Map<String, Value>, key: &str) -> Option<&'a str> {
    object.keys().skip_while(|other| *other != key).nth(1).map(String::as_str)
}

/// The object that holds the key, and the key. `read` gives the value of a slot.
fn object_of(
    path: &[String],
    read: impl Fn(&Slot) -> Result<Option<Value>, Fault>,
) -> Result<(Map<String, Value>, &str), Fault> {
    let Some((key, above @ [_, ..])) = path.split_last() else { return Err(Fault::unverified()) };
    // This fails where the key is repeated, or its parent is no object.
    read(&Slot::key(path))?;
    match read(&Slot::key(above))? {
        Some(Value::Object(object)) => Ok((object, key)),
        _ => Ok((Map::new(), key)),
    }
}

pub(super) fn get(
    path: &[String],
    read: impl Fn(&Slot) -> Result<Option<Value>, Fault>,
) -> Result<Option<Value>, Fault> {
    let (object, key) = object_of(path, read)?;
    let Some(value) = object.get(key) else { return Ok(None) };
    Ok(Some(if is_outranked(&object, key) { json!([OUTRANKED, value]) } else { value.clone() }))
}

pub(super) fn hint(revision: &Revision, path: &[String]) -> Option<Hint> {
    let (object, key) = object_of(path, |slot| revision.get(slot)).ok()?;
    Some(Hint { before: follower(&object, key).map(str::to_owned), ..revision.hint(&Slot::key(path)) })
}

/// With a hint, the key goes back before the one that followed it. Returns where the edit shows.
pub(super) fn set(
    revision: &mut Revision,
    path: &[String],
    value: Option<&Value>,
    hint: &Hint,
) -> Result<usize, Fault> {
    let (slot, wanted) = (Slot::key(path), value.map(bare));
    let mut trial = revision.clone();
    trial.write()?;
    let old = trial.get(&slot)?;
    let at = if equal(old.as_ref(), wanted) {
        let source = trial.written().tree()?.source(path, None).map(|(at, _)| at);
        trial.first_offset(source.unwrap_or(0))
    } else {
        trial.set(&slot, wanted, &Hint { raw: hint.raw.clone(), ..Hint::default() })?
    };
    let written = trial.write()?;
    let (object, key) = object_of(path, |slot| written.get(slot))?;
    let is_misplaced = old.is_none() || is_outranked(&object, key);
    let before = match hint.before.as_deref().filter(|before| object.contains_key(*before)) {
        Some(before) => Some(before),
        None if value != wanted => object.keys().map(String::as_str).find(|it| *it != key && covers(it, key)),
        None if is_misplaced && hint.is_empty() => proper_follower(&object, key),
        None => follower(&object, key),
    };
    if wanted.is_some() && before != follower(&object, key) {
        trial.advance(moved(&written, path, &object, before)?);
    }
    *revision = trial;
    Ok(at)
}

fn moved(
    old: &Document,
    path: &[String],
    object: &Map<String, Value>,
    before: Option<&str>,
) -> Result<Document, Fault> {
    let mut order: Vec<_> = object.keys().filter(|key| Some(*key) != path.last()).collect();
    let index = order.iter().position(|key| Some(key.as_str()) == before).unwrap_or(order.len());
    order.splice(index..index, path.last());
    let new = Document::new(old.format, Some(old.tree()?.move_key(path, index)?));
    let top = &path[..1];
    let is_as_meant = || -> Result<bool, Fault> {
        let is_edited = |key: &str| key == top[0];
        Ok(object_of(path, |slot| new.get(slot))?.0.keys().eq(order)
            && equal(old.value(top)?.as_ref(), new.value(top)?.as_ref())
            && old.tree()?.others(&is_edited) == new.tree()?.others(&is_edited))
    };
    if is_as_meant().unwrap_or(false) { Ok(new) } else { Err(Fault::unverified()) }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use super::*;
    use crate::document::Format;

    /// The text after the edit. Taking the edit back must give the first text again.
    fn edited(format: Format, text: &str, key: &str, value: Option<&str>) -> String {
        let mut revision = Revision::new(Rc::new(Document::new(format, Some(text.to_owned()))));
        let (slot, value) = (Slot::ranked(&["p", key]), value.map(Value::from));
        let (earlier, hint) = (revision.get(&slot).unwrap(), revision.hint(&slot));
        revision.set(&slot, value.as_ref(), &Hint::default()).unwrap();
        let result = revision.write().unwrap();
        assert_eq!(result.get(&slot).unwrap(), value);
        revision.set(&slot, earlier.as_ref(), &hint).unwrap();
        assert_eq!(revision.write().unwrap().text(), text);
        result.text().to_owned()
    }

    #[test]
    fn a_key_goes_after_wider_ones_and_before_narrower_ones_and_finds_its_way_back() {
        for (keys, key, value, result) in [
            (r#""*": "no", "s_x": "no""#, "s_*", Some("yes"), r#""*": "no", "s_*": "yes", "s_x": "no""#),
            (r#""a": "yes""#, "*", Some("no"), r#""*": "no", "a": "yes""#),
            (r#""a": "yes", "*": "no", "b": "no""#, "a", Some("yes"), r#""*": "no", "b": "no", "a": "yes""#),
            (r#""a": "yes", "*": "yes""#, "a", Some("no"), r#""*": "yes", "a": "no""#),
            (r#""a": "yes", "b": "no""#, "a", Some("no"), r#""a": "no", "b": "no""#),
            (r#""a": "yes", "?": "no""#, "a", None, r#""?": "no""#),
        ] {
            let json = |keys: &str| format!("// mine\n{{\"p\": {{{keys}}}}}");
            assert_eq!(edited(Format::Jsonc, &json(keys), key, value), json(result));
        }
    }

    #[test]
    fn a_header_keeps_its_comments_line_ends_and_keys_that_are_no_yaml() {
        let page = |keys: &str| {
            format!("\u{feff}---\nuse: when: é\np:{keys}\nz: 1\n---\np: x\n").replace('\n', "\r\n")
        };
        for (keys, key, result) in [
            ("\n    \"a\": allow # why\n    '*': deny", "a", "\n    '*': deny\n    \"a\": allow # why"),
            ("\n  a: deny # why", "*", "\n  '*': allow\n  a: deny # why"),
            (" {a: allow, '*': deny} # why", "a", " {'*': deny, a: allow} # why"),
            (" {}", "a", "\n  a: allow"),
        ] {
            for format in [Format::Markdown, Format::Whole] {
                assert_eq!(edited(format, &page(keys), key, Some("allow")), page(result));
            }
        }
    }
}
