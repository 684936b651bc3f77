//! Masks a rule value by value, so that it can still be printed as TOML or JSON.

use serde_json::{Map, Value};

use super::{Secrets, looks, masked, stars};

pub fn masked_rule(rule: &Map<String, Value>) -> Map<String, Value> {
    // A setting's value is as secret as the place that `key` puts it in, for any harness.
    let keys = rule.get("key").into_iter().chain(rule.values().filter_map(|own| own.get("key")));
    let paths = keys
        .filter_map(Value::as_array)
        .map(|path| path.iter().filter_map(Value::as_str).collect::<Vec<_>>());
    let setting = paths.max_by_key(|path| looks::is_secret_path(path)).unwrap_or_default();
    let entry = |(key, value): (&String, &Value)| (key.clone(), hide(value, &[key], &setting));
    rule.iter().map(entry).collect()
}

fn hide(value: &Value, path: &[&str], setting: &[&str]) -> Value {
    let (path, setting) = match path.last() {
        Some(&("value" | "add" | "remove")) if !setting.is_empty() => (setting, &[][..]),
        _ => (path, setting),
    };
    let name = path.last().copied().unwrap_or_default();
    let is_secret = |text: &str| looks::is_secret_path(path) && !looks::is_harmless(text);
    match value {
        Value::Object(table) => {
            let entry = |(key, value): (&String, &Value)| {
                (key.clone(), hide(value, &[path, &[key]].concat(), setting))
            };
            Value::Object(table.iter().map(entry).collect())
        }
        Value::Array(items) => in_context(name, items).iter().map(|item| hide(item, path, setting)).collect(),
        Value::String(text) if is_secret(text) => stars(text).into(),
        Value::String(text) => masked(text).into(),
        Value::Number(number)
            if is_secret(&number.to_string()) && !name.to_lowercase().ends_with("tokens") =>
        {
            stars("").into()
        }
        _ => value.clone(),
    }
}

/// A member can be a secret by the flag before it.
fn in_context(name: &str, items: &[Value]) -> Vec<Value> {
    let members: Vec<_> =
        items.iter().map(|item| if item.is_string() { item.to_string() } else { "0".into() }).collect();
    let line = format!("{name} = [{}]", members.join(", "));
    let secrets = Secrets::find(&line, 0..line.len());
    let mut at = name.len() + " = [".len();
    let member = |(item, member): (&Value, &String)| {
        let shown = secrets.hide(&line, at..at + member.len(), stars);
        at += member.len() + ", ".len();
        match item.is_string() {
            true => serde_json::from_str(&shown).unwrap_or_else(|_| stars("").into()),
            false => item.clone(),
        }
    };
    items.iter().zip(&members).map(member).collect()
}
