//! The values that a harness takes for each key of its configuration, read from a table in text.
//!
//! Each line has a dotted path, in which `*` is any key and `[]` any member of an array, and a shape: a type,
//! a 'word', `table:KEY` for a table that needs that key, or several with `|` between them. The first line
//! that fits a path counts.

use std::fmt;

use serde_json::Value;

use super::members;
use crate::system::finding;

const MEMBER: &str = "[]";

pub struct Shapes(Vec<(Vec<&'static str>, &'static str)>);

/// It never holds a value, which may be a secret.
#[derive(PartialEq, Eq)]
pub struct Defect {
    pub path: Vec<String>,
    problem: String,
}

impl Defect {
    pub fn new(path: &[&str], problem: impl Into<String>) -> Self {
        Self { path: path.iter().map(|&key| key.to_owned()).collect(), problem: problem.into() }
    }
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {}", self.path.join(".").replace(".[]", MEMBER), self.problem)
    }
}

impl Shapes {
    pub fn new(table: &'static str) -> Self {
        let lines = table.lines().filter(|line| !line.starts_with('#'));
        let pairs = lines.filter_map(|line| line.split_once(' '));
        Self(pairs.map(|(path, shape)| (path.split('.').collect(), shape)).collect())
    }

    /// Of any part of a configuration.
    pub fn mistyped(&self, config: &Value) -> Vec<Defect> {
        let mut defects = Vec::new();
        self.walk(config, &mut Vec::new(), &mut |path, value| {
            if let Some(shape) = self.of(path).filter(|shape| !shape.split('|').any(|one| fits(one, value))) {
                let choices: Vec<_> = shape.split('|').map(in_words).collect();
                defects.push(Defect::new(path, format!("is not {}", finding::either(&choices))));
            }
        });
        defects
    }

    /// The keys of which it is not known what the harness takes.
    pub fn unknown(&self, config: &Value) -> Vec<String> {
        let mut keys = Vec::new();
        self.walk(config, &mut Vec::new(), &mut |path, value| {
            if !value.is_object() && self.of(path).is_none() {
                keys.push(path.join("."));
            }
        });
        keys
    }

    pub fn of(&self, path: &[&str]) -> Option<&'static str> {
        let is_for_it = |keys: &[&str]| {
            keys.len() == path.len()
                && keys.iter().zip(path).all(|(key, own)| key == own || (*key == "*" && *own != MEMBER))
        };
        self.0.iter().find(|(keys, _)| is_for_it(keys)).map(|(_, shape)| *shape)
    }

    fn walk<'a>(&self, outer: &'a Value, path: &mut Vec<&'a str>, visit: &mut dyn FnMut(&[&str], &Value)) {
        let mut inner: Vec<_> = members(outer).map(|(key, value)| (key.as_str(), value)).collect();
        // Most arrays are described whole, as `strings`.
        if let Some(array) = outer.as_array()
            && self.of(&[path.as_slice(), &[MEMBER]].concat()).is_some()
        {
            inner.extend(array.iter().map(|member| (MEMBER, member)));
        }
        for (key, value) in inner {
            path.push(key);
            visit(path, value);
            self.walk(value, path, visit);
            path.pop();
        }
    }
}

fn fits(shape: &str, value: &Value) -> bool {
    if let Some(key) = shape.strip_prefix("table:") {
        return value.get(key).is_some();
    }
    match shape {
        "boolean" => value.is_boolean(),
        "string" => value.is_string(),
        "text" => value.as_str().is_some_and(|text| !text.is_empty()),
        "integer" => value.is_i64(),
        "count" => value.as_i64().is_some_and(|number| number >= 0),
        "positive" => value.as_i64().is_some_and(|number| number > 0),
        "percent" => value.as_u64().is_some_and(|number| number <= 100),
        "port" => value.as_u64().is_some_and(|number| u16::try_from(number).is_ok()),
        "seconds" => value.as_f64().is_some_and(|number| number >= 0.0),
        "number" => value.is_number(),
        "table" | "object" => value.is_object(),
        "any" => true,
        "nothing" => false,
        "array" => value.is_array(),
        "strings" => value.as_array().is_some_and(|all| all.iter().all(Value::is_string)),
        word => value == word.trim_matches('\''),
    }
}

fn in_words(shape: &str) -> String {
    if let Some(key) = shape.strip_prefix("table:") {
        return format!("a table with `{key}`");
    }
    let words = match shape {
        "boolean" => "a boolean",
        "string" => "a string",
        "text" => "a string with something in it",
        "integer" => "a whole number",
        "count" => "a whole number from 0 up",
        "positive" => "a whole number from 1 up",
        "percent" => "a whole number from 0 to 100",
        "port" => "a port's number",
        "seconds" => "a number from 0 up",
        "number" => "a number",
        "table" => "a table",
        "object" => "an object",
        "nothing" => "allowed",
        "array" => "an array",
        "strings" => "an array of strings",
        word => word,
    };
    words.to_owned()
}
