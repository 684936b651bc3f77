//! The values that Claude Code accepts in its settings. A single other one makes it ignore the
//! whole file.
//!
//! `shapes.txt` has a line for each key that can do that: its path, where `*` is any key and `[]`
//! any member, then what it accepts. That is kinds, words in quotes, numbers with their range
//! (`0<` leaves zero out), and after `!` the keys that an object needs. Other keys accept anything.

use serde_json::Value;

const SHAPES: &str = include_str!("shapes.txt");

#[derive(Debug, PartialEq, Eq)]
pub enum Defect {
    Mistyped { key: String, expected: String },
    Missing { key: String },
}

impl std::fmt::Display for Defect {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Mistyped { key, expected } => write!(f, "`{key}` is not {expected}"),
            Self::Missing { key } => write!(f, "`{key}` is missing"),
        }
    }
}

/// The defects of the settings whose top-level values `get` gives.
pub fn defects(get: impl Fn(&str) -> Option<Value>) -> Vec<Defect> {
    let mut defects = Vec::new();
    let (mut top_key, mut top_value) = ("", None);
    for line in SHAPES.lines() {
        let top = &line[..memchr::memchr2(b'.', b' ', line.as_bytes()).unwrap_or(0)];
        if top != top_key {
            (top_key, top_value) = (top, get(top));
        }
        let Some(value) = &top_value else { continue };
        let (path, accepted) = line.split_once(' ').unwrap_or_default();
        let found = path.split('.').skip(1).fold(vec![(top.to_owned(), value)], |found, step| {
            found.into_iter().flat_map(|(key, value)| children(&key, value, step)).collect()
        });
        for (key, value) in found {
            let needed = accepted.split(' ').filter_map(|word| word.strip_prefix('!'));
            let missing = needed.filter(|name| value.is_object() && value.get(name).is_none());
            defects.extend(missing.map(|name| Defect::Missing { key: format!("{key}.{name}") }));
            if !accepted.split(' ').any(|word| accepts(word, value)) {
                let words: Vec<_> = accepted.split(' ').filter_map(describe).collect();
                defects.push(Defect::Mistyped { key, expected: words.join(" or ") });
            }
        }
    }
    defects
}

/// Members are named without their index, which an edit elsewhere in the array would change.
fn children<'a>(key: &str, value: &'a Value, step: &str) -> Vec<(String, &'a Value)> {
    match value {
        Value::Array(items) if step == "[]" => items.iter().map(|item| (format!("{key}[]"), item)).collect(),
        Value::Object(members) => {
            let chosen = members.iter().filter(|(name, _)| step == "*" || *name == step);
            chosen.map(|(name, member)| (format!("{key}.{name}"), member)).collect()
        }
        _ => Vec::new(),
    }
}

fn accepts(word: &str, value: &Value) -> bool {
    match value {
        Value::Null => word == "null",
        Value::Bool(_) => word == "boolean",
        Value::String(text) => word == "string" || word == format!("\"{text}\""),
        Value::Array(_) => word == "array",
        Value::Object(_) => word == "object",
        Value::Number(number) => number.as_f64().is_some_and(|number| {
            let (kind, low, high) = range(word);
            (kind == "number" || (kind == "integer" && number.fract() == 0.0))
                && (low != "0<" || number > 0.0)
                && low.parse().ok().is_none_or(|low: f64| number >= low)
                && high.parse().ok().is_none_or(|high: f64| number <= high)
        }),
    }
}

fn range(word: &str) -> (&str, &str, &str) {
    let (kind, range) = word.split_once(':').unwrap_or((word, ""));
    let (low, high) = range.split_once("..").unwrap_or_default();
    (kind, low, high)
}

fn describe(word: &str) -> Option<String> {
    let (kind, low, high) = range(word);
    let noun = match kind {
        "null" => return None,
        _ if word.starts_with('!') => return None,
        _ if word.starts_with('"') => return Some(word.to_owned()),
        "array" | "object" | "integer" => format!("an {kind}"),
        _ => format!("a {kind}"),
    };
    let low = match low {
        "" => String::new(),
        "0<" => " above 0".to_owned(),
        low => format!(" from {low}"),
    };
    Some(if high.is_empty() { noun + &low } else { format!("{noun}{low} up to {high}") })
}
