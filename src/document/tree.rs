//! What every structured format offers: values by path, and the splice that makes one small edit.

use std::borrow::Cow;

use serde_json::Value;

use super::{Fault, Splice};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Object,
    Array,
    Scalar,
}

impl Shape {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::Object(_) => Self::Object,
            Value::Array(_) => Self::Array,
            _ => Self::Scalar,
        }
    }
}

pub(super) trait Tree {
    /// Fails if a key on the path is repeated, or a step of it is not an object.
    fn value(&self, path: &[String]) -> Result<Option<Value>, Fault>;

    /// A format overrides this where reading the whole value would be slow.
    fn shape(&self, path: &[String]) -> Result<Option<Shape>, Fault> {
        Ok(self.value(path)?.as_ref().map(Shape::of))
    }

    /// The offset and text of the value at a path, or of one of its members.
    fn source(&self, path: &[String], index: Option<usize>) -> Option<(usize, &str)>;

    /// Fails if an edit at the path would also change some other place.
    fn check_editable(&self, _path: &[String]) -> Result<(), Fault> {
        Ok(())
    }

    fn splice(&self, path: &[String], op: &Op) -> Result<Splice, Fault>;

    /// The text with a key at another index of its object, spelled as it is.
    fn move_key(&self, _path: &[String], _index: usize) -> Result<String, Fault> {
        Err(Fault::unverified())
    }

    /// Everything at the top level but the edited keys, in a form that can be compared.
    fn others(&self, is_edited: &dyn Fn(&str) -> bool) -> Vec<Cow<'_, str>>;

    fn members(&self, path: &[String]) -> Result<Option<Vec<Value>>, Fault> {
        match self.value(path)? {
            Some(Value::Array(members)) => Ok(Some(members)),
            None => Ok(None),
            Some(other) => Err(not_an_array(path, &other, self.source(path, None).map_or(0, |(at, _)| at))),
        }
    }
}

pub(super) fn not_an_array(path: &[String], found: &Value, at: usize) -> Fault {
    let cause = format!("`{}` is {}, not an array", path.join("."), kind(found));
    Fault::malformed(at, cause, "make it an array, or delete it")
}

pub(super) fn not_an_object(path: &[String], found: &Value, at: usize) -> Fault {
    let name = if path.is_empty() { "the file".to_owned() } else { format!("`{}`", path.join(".")) };
    Fault::malformed(at, format!("{name} is {}, not an object", kind(found)), "make it an object: { ... }")
}

/// Equality as JavaScript sees parsed JSON: the order of keys and the spelling of numbers aside.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(_), Value::Number(_)) => canonical(a) == canonical(b),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

/// [`same`], for slots that may be empty.
pub fn equal(a: Option<&Value>, b: Option<&Value>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => same(a, b),
        _ => a.is_none() && b.is_none(),
    }
}

/// One spelling for all values that are the [`same`]. Stored digests rest on it, so it must not change.
pub fn canonical(value: &Value) -> String {
    match value {
        Value::Number(number) if number.is_f64() => (number.as_f64().unwrap_or_default() + 0.0).to_string(),
        Value::Array(items) => format!("[{}]", items.iter().map(canonical).collect::<Vec<_>>().join(",")),
        Value::Object(members) => {
            let pair =
                |(key, value): (&String, _)| format!("{}:{}", Value::from(key.as_str()), canonical(value));
            let mut pairs: Vec<_> = members.iter().map(pair).collect();
            pairs.sort();
            format!("{{{}}}", pairs.join(","))
        }
        _ => value.to_string(),
    }
}

/// How many containers nest in a value.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(members) => 1 + members.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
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
