//! Every key of a policy and of a brief, from their JSON Schemas.

use serde_json::{Map, Value};

use super::escaped;
use crate::cli::arguments::Schema;
use crate::harness::HarnessName;

/// Listed once, not under each kind of rule.
const KEYS_OF_EVERY_RULE: [&str; 5] = ["enabled", "locked", "optional", "harness", "when"];

pub fn policy() -> String {
    let keys = Keys::of(Schema::Policy);
    let (mut top, mut tables) = (String::new(), String::new());
    for (name, node) in properties(&keys.0) {
        let named = keys.table(&node["additionalProperties"]).map(|table| (format!("{name}.NAME"), table));
        let Some((title, table)) = named.or_else(|| Some((name.clone(), keys.table(node)?))) else {
            top += &keys.rows(name, node);
            continue;
        };
        let is_own = |key: &str| {
            !KEYS_OF_EVERY_RULE.contains(&key) && !HarnessName::ALL.map(HarnessName::key).contains(&key)
        };
        let own = properties(table).iter().filter(|(key, _)| is_own(key));
        let rows: String = own.map(|(key, node)| keys.rows(key, node)).collect();
        tables += &format!("\n## `[{title}]`\n\n{}\n{HEAD}{rows}", escaped(description(node)));
    }
    let any_rule = keys.table(&keys.0["properties"]["mcp"]["additionalProperties"]).unwrap();
    let common = KEYS_OF_EVERY_RULE.map(|key| keys.rows(key, &any_rule["properties"][key])).concat();
    format!("\n## At the top of the file\n{HEAD}{top}\n## In every rule\n{HEAD}{common}{tables}")
}

pub fn brief() -> String {
    let keys = Keys::of(Schema::Brief);
    let rows = |required: bool| -> String {
        let is_required = |key: &str| keys.0["required"].as_array().unwrap().contains(&key.into());
        let chosen = properties(&keys.0).iter().filter(|(key, _)| is_required(key) == required);
        chosen.map(|(key, node)| keys.rows(key, node)).collect()
    };
    format!("\n## Required\n{HEAD}{}\n## Optional\n{HEAD}{}", rows(true), rows(false))
}

const HEAD: &str = "\n| Key | Value | Meaning |\n|---|---|---|\n";

fn properties(table: &Value) -> &Map<String, Value> {
    table["properties"].as_object().unwrap()
}

fn description(node: &Value) -> &str {
    node["description"].as_str().unwrap_or_default()
}

/// A whole schema, in which references are looked up.
struct Keys(Value);

impl Keys {
    fn of(schema: Schema) -> Self {
        Self(serde_json::from_str(&crate::cli::schema(schema)).unwrap())
    }

    /// The forms that a value can take, with references followed and without null.
    fn forms<'a>(&'a self, node: &'a Value) -> Vec<&'a Value> {
        if let Some(reference) = node["$ref"].as_str() {
            return self.forms(self.0.pointer(reference.trim_start_matches('#')).unwrap());
        }
        match ["allOf", "anyOf", "oneOf"].iter().find_map(|key| node[key].as_array()) {
            Some(parts) => parts.iter().flat_map(|part| self.forms(part)).collect(),
            None if node["type"] == "null" => Vec::new(),
            None => vec![node],
        }
    }

    /// The definition of a value that can only be a table with known keys.
    fn table<'a>(&'a self, node: &'a Value) -> Option<&'a Value> {
        match self.forms(node)[..] {
            [form] if form["properties"].is_object() => Some(form),
            _ => None,
        }
    }

    /// The row of a key, and those of the keys inside it.
    fn rows(&self, key: &str, node: &Value) -> String {
        let inner = |key: &str, table: &Value| -> String {
            properties(table).iter().map(|(name, node)| self.rows(&format!("{key}.{name}"), node)).collect()
        };
        if let Some(table) = self.table(node) {
            return inner(key, table);
        }
        let mut text = format!("| `{key}` | {} | {} |\n", self.kind(node), escaped(&self.meaning(key, node)));
        for (suffix, members) in [("[]", &node["items"]), (".NAME", &node["additionalProperties"])] {
            for form in self.forms(members).into_iter().filter(|form| form["properties"].is_object()) {
                text += &inner(&format!("{key}{suffix}"), form);
            }
        }
        text
    }

    fn meaning(&self, key: &str, node: &Value) -> String {
        let mut meaning = description(node).to_owned();
        assert!(!meaning.is_empty(), "{key} has no doc comment");
        for form in self.forms(node.get("items").unwrap_or(node)) {
            if form["const"].is_string() && !description(form).is_empty() {
                meaning += &format!(" `{}`: {}", form["const"], description(form));
            }
        }
        if matches!(node["default"], Value::Bool(_) | Value::Number(_) | Value::String(_)) {
            meaning += &format!(" Default: `{}`.", node["default"]);
        }
        meaning
    }

    fn kind(&self, node: &Value) -> String {
        let mut kinds = Vec::new();
        for form in self.forms(node) {
            if let Some(value) = form.get("const") {
                kinds.push(format!("`{value}`"));
            } else if let Some(values) = form["enum"].as_array() {
                kinds.extend(values.iter().map(|value| format!("`{value}`")));
            } else if let Some(types) = form["type"].as_array() {
                kinds.extend(types.iter().filter(|name| *name != "null").map(|name| self.plain(name, form)));
            } else {
                kinds.push(self.plain(&form["type"], form));
            }
        }
        kinds.dedup();
        match &kinds[..] {
            [ones @ .., list] if *list == format!("list of {}", ones.join(", ")) => {
                format!("{}, or a list", ones.join(", "))
            }
            _ => kinds.join(", "),
        }
    }

    /// A JSON type in TOML's words.
    fn plain(&self, name: &Value, form: &Value) -> String {
        match name.as_str() {
            Some("array") if form["items"].is_object() => format!("list of {}", self.kind(&form["items"])),
            Some("array") => "list".to_owned(),
            Some("object") => "table".to_owned(),
            Some("string") => "text".to_owned(),
            Some(name) => name.to_owned(),
            None => "any".to_owned(),
        }
    }
}
