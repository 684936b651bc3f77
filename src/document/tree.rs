//! Keys and array members of a structured document, whatever its syntax, and the check that an
//! edit changed nothing else.

use serde_json::{Map, Value};

use super::{Document, Edited, Fault, Hint};

/// Each removal is checked by reading the document again.
const MAX_REPEATS: usize = 100;

pub(super) enum Op<'a> {
    /// Sets the key, whose parent exists. `raw` is a spelling of the value to prefer.
    Put {
        value: &'a Value,
        raw: Option<&'a str>,
    },
    Delete,
    /// Adds a member to the array at the path.
    Insert {
        index: usize,
        value: &'a Value,
        raw: Option<&'a str>,
    },
    Remove {
        index: usize,
    },
}

pub(super) trait Tree {
    /// Fails if a key on the path is repeated, or a step of it is not an object.
    fn value(&self, path: &[String]) -> Result<Option<Value>, Fault>;

    /// The offset and text of the value at a path, or of one of its members.
    fn source(&self, path: &[String], index: Option<usize>) -> Option<(usize, &str)>;

    fn edit(&self, path: &[String], op: &Op) -> Edited;

    /// Everything at the top level other than `key`, in a form that can be compared.
    fn others(&self, key: &str) -> Vec<std::borrow::Cow<'_, str>>;

    fn members(&self, path: &[String]) -> Result<Option<Vec<Value>>, Fault> {
        match self.value(path)? {
            Some(Value::Array(members)) => Ok(Some(members)),
            None => Ok(None),
            Some(other) => {
                let at = self.source(path, None).map_or(0, |(at, _)| at);
                let cause = format!("`{}` is {}, not an array", path.join("."), kind(&other));
                Err(Fault::malformed(at, cause, "make it an array, or delete it"))
            }
        }
    }

    fn position(&self, path: &[String], member: &Value) -> Result<Option<usize>, Fault> {
        Ok(self.members(path)?.and_then(|members| members.iter().position(|other| same(other, member))))
    }

    fn key_hint(&self, path: &[String]) -> Hint {
        Hint { raw: self.source(path, None).map(|(_, raw)| raw.to_owned()), ..Hint::default() }
    }

    fn member_hint(&self, path: &[String], member: &Value) -> Option<Hint> {
        let index = self.position(path, member).ok()??;
        let members = self.members(path).ok()??;
        let after = index.checked_sub(1).map(|previous| members[previous].to_string());
        Some(Hint { raw: Some(self.source(path, Some(index))?.1.to_owned()), after, ..Hint::default() })
    }
}

/// Equality as JavaScript sees parsed JSON: the order of keys and the spelling of numbers aside.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => {
            a == b || ((a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64())
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

pub(super) fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Object(_) => "an object",
    }
}

pub(super) fn set_key(
    document: &Document,
    path: &[String],
    value: Option<&Value>,
    hint: &Hint,
) -> Result<Document, Fault> {
    let Some(value) = value else {
        return run(document, path, &Op::Delete);
    };
    let tree = document.tree()?;
    let mut depth = path.len();
    let mut nested = value.clone();
    while depth > 1 && tree.value(&path[..depth - 1])?.is_none() {
        depth -= 1;
        nested = Value::Object(Map::from_iter([(path[depth].clone(), nested)]));
    }
    let put = |raw| run(document, &path[..depth], &Op::Put { value: &nested, raw });
    match hint.raw.as_deref().filter(|_| depth == path.len()) {
        Some(raw) => put(Some(raw)).or_else(|_| put(None)),
        None => put(None),
    }
}

pub(super) fn set_member(
    document: &Document,
    path: &[String],
    member: &Value,
    present: bool,
    hint: &Hint,
) -> Result<Document, Fault> {
    let tree = document.tree()?;
    let Some(members) = tree.members(path)? else {
        return set_key(document, path, Some(&vec![member.clone()].into()), &Hint::default());
    };
    if present {
        let after = members.iter().position(|other| Some(other.to_string()) == hint.after);
        let first = hint.raw.is_some() && hint.after.is_none();
        let index = if first { 0 } else { after.map_or(members.len(), |index| index + 1) };
        let insert = |raw| run(document, path, &Op::Insert { index, value: member, raw });
        return insert(hint.raw.as_deref()).or_else(|_| insert(None));
    }
    if members.iter().filter(|other| same(other, member)).count() > MAX_REPEATS {
        let cause =
            format!("`{}` repeats one member more than the limit of {MAX_REPEATS} times", path.join("."));
        return Err(Fault::malformed(
            tree.source(path, None).map_or(0, |(at, _)| at),
            cause,
            "delete the repetitions",
        ));
    }
    let mut edited: Option<Document> = None;
    for index in (0..members.len()).rev().filter(|&index| same(&members[index], member)) {
        edited = Some(run(edited.as_ref().unwrap_or(document), path, &Op::Remove { index })?);
    }
    edited.ok_or_else(Fault::unverified)
}

/// Makes one edit, and requires the result to read as the old content with just that change.
fn run(document: &Document, path: &[String], op: &Op) -> Result<Document, Fault> {
    let top = path.get(..1).ok_or_else(Fault::unverified)?;
    let old = document.tree()?;
    let edited = Document::new(document.format, Some(old.edit(path, op)?));
    let mut expected =
        Value::Object(old.value(top)?.map(|value| (top[0].clone(), value)).into_iter().collect());
    model(&mut expected, path, op).ok_or_else(Fault::unverified)?;
    let verified = edited.tree().is_ok_and(|new| {
        let as_expected = match (new.value(top), expected.get(&top[0])) {
            (Ok(Some(found)), Some(expected)) => same(&found, expected),
            (Ok(None), None) => true,
            _ => false,
        };
        as_expected && new.others(&top[0]) == old.others(&top[0])
    });
    if verified { Ok(edited) } else { Err(Fault::unverified()) }
}

/// Makes the edit on parsed values.
fn model(root: &mut Value, path: &[String], op: &Op) -> Option<()> {
    let (key, parents) = path.split_last()?;
    let parent = parents.iter().try_fold(root, |value, key| value.get_mut(key))?.as_object_mut()?;
    match *op {
        Op::Put { value, .. } => drop(parent.insert(key.clone(), value.clone())),
        Op::Delete => drop(parent.shift_remove(key)),
        Op::Insert { index, value, .. } => parent.get_mut(key)?.as_array_mut()?.insert(index, value.clone()),
        Op::Remove { index } => drop(parent.get_mut(key)?.as_array_mut()?.remove(index)),
    }
    Some(())
}
