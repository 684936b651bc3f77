//! Names and values as a policy spells them.

use serde_json::Value;

use crate::policy::toml_file::{dotted, inline};
use crate::report::{escape, printable};
use crate::rules::values::{Part, Template};

pub fn pair(keys: &[impl AsRef<str>], content: impl Into<Value>) -> String {
    escape::in_toml(&format!("{} = {}", dotted(keys), inline(&content.into())))
}

/// A name from a file must not be able to end the comment.
pub fn comment(text: &str) -> String {
    format!("# {}", printable(text))
}

/// A glob that matches this name and no other.
pub fn glob(name: &str) -> String {
    if !name.contains(['*', '?', '[', '{']) {
        return name.to_owned();
    }
    let escape = |c: char| match c {
        '*' | '?' | '[' | '{' | '}' => format!("[{c}]"),
        '\\' => r"\\".to_owned(),
        c => c.to_string(),
    };
    name.chars().map(escape).collect()
}

/// None where the escapes of a policy would change the meaning, as for a `$` before a reference.
pub fn template(parts: &[Part]) -> Option<String> {
    let mut joined: Vec<Part> = Vec::new();
    for part in parts.iter().filter(|part| **part != Part::Text(String::new())) {
        match (joined.last_mut(), part) {
            (Some(Part::Text(text)), Part::Text(more)) => *text += more,
            _ => joined.push(part.clone()),
        }
    }
    let spell = |part: &Part| match part {
        Part::Text(text) => text.replace("${", "$${"),
        Part::Reference(name) => format!("${{{name}}}"),
    };
    let text: String = joined.iter().map(spell).collect();
    Template::try_from(text.clone()).is_ok_and(|read| read.parts() == joined).then_some(text)
}

/// TOML has no null, and no whole number beyond 63 bits.
pub fn fits_toml(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(fits_toml),
        Value::Object(members) => members.values().all(fits_toml),
        Value::Number(number) => number.is_i64() || number.is_f64(),
        other => !other.is_null(),
    }
}
