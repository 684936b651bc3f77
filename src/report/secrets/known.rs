//! The values that a review needs, each with the way that it is shown.

use std::collections::HashMap;

use serde_json::Value;

use super::{Author, looks, masked_as, masked_value};
use crate::document::patch;

/// A value is known together with the key above it, so that a password which happens to equal a
/// server's name stays out.
#[derive(Default)]
pub struct Known(HashMap<String, HashMap<String, String>>);

impl Known {
    pub(super) fn shown(&self, under: &str, text: &str) -> Option<&str> {
        self.0.get(under)?.get(text).map(String::as_str)
    }

    /// A name, or a part of a command, that a policy spells under this key.
    pub fn add_text(&mut self, under: &str, text: &str) {
        self.insert(under, text, &masked_as(text, Author::Policy));
    }

    /// What a policy puts at a path of keys.
    pub fn add_value(&mut self, path: &[&str], value: &Value) {
        self.add_masked(path.last().unwrap_or(&""), value, &masked_value(path, value));
    }

    /// Someone else's value that an edit replaces or brings back. Only a plain word or number is shown.
    pub fn add_if_plain(&mut self, path: &[&str], value: &Value) {
        if value.is_number() || value.as_str().is_some_and(looks::is_plain) {
            self.add_value(path, value);
        }
    }

    /// Prose or a script, whose lines stand under no key.
    pub fn add_lines(&mut self, text: &str, author: Author) {
        for (line, shown) in text.lines().zip(masked_as(text, author).lines()) {
            self.insert("", line.trim(), shown.trim());
        }
    }

    fn add_masked(&mut self, under: &str, value: &Value, shown: &Value) {
        match value {
            Value::Object(table) => {
                for (key, inner) in table {
                    self.add_text(under, key);
                    // In YAML, code is a tag on the value and no key.
                    let under = if patch::as_code(value).is_some() { under } else { key };
                    self.add_masked(under, inner, &shown[key]);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.add_masked(under, item, &shown[index]);
                }
            }
            _ => self.insert(under, &decoded(value), &decoded(shown)),
        }
    }

    /// Once a value is shown in full it stays so. Else a policy could hide an argument by repeating
    /// it after `--token`.
    fn insert(&mut self, under: &str, text: &str, shown: &str) {
        let values = self.0.entry(under.to_owned()).or_default();
        if shown == text || !values.contains_key(text) {
            values.insert(text.to_owned(), shown.to_owned());
        }
    }
}

fn decoded(scalar: &Value) -> String {
    scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned)
}
