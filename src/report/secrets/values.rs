//! Masks a policy's data value by value, so that it can still be printed as TOML or JSON.

use serde_json::Value;

use super::{Author, STARS, looks, masked_as};
use crate::document::patch;

/// What a policy says at a path of keys, in the policy itself or in a file that it edits.
pub fn masked_value(path: &[&str], value: &Value) -> Value {
    hide(path, value, &[])
}

/// The arguments of a command in a policy.
pub fn masked_arguments(arguments: &[impl AsRef<str>]) -> Vec<String> {
    let mut previous = "";
    let mut shown = Vec::new();
    for argument in arguments {
        shown.push(masked_argument(previous, argument.as_ref()));
        previous = argument.as_ref();
    }
    shown
}

fn masked_argument(previous: &str, argument: &str) -> String {
    let glued = argument.split_once('=').filter(|(flag, _)| looks::is_secret_flag(flag));
    if let Some((flag, value)) = glued
        && looks::may_hide(value)
    {
        return format!("{flag}={STARS}");
    }
    if looks::is_secret_flag(previous) && !argument.starts_with("--") && looks::may_hide(argument) {
        return STARS.to_owned();
    }
    if let Some((user, password)) = argument.split_once(':')
        && looks::is_login_flag(previous)
        && looks::may_hide(password)
    {
        return format!("{user}:{STARS}");
    }
    masked_as(argument, Author::Policy)
}

/// `setting` is the path at which the surrounding `settings` rule puts its value.
fn hide(path: &[&str], value: &Value, setting: &[&str]) -> Value {
    let (path, setting) = match path {
        ["settings", _] => (path, &*place_of_setting(value)),
        [.., "value" | "add" | "remove"] if !setting.is_empty() => (setting, &[][..]),
        _ => (path, setting),
    };
    let is_secret = |text: &str| looks::is_secret_path(path) && looks::may_hide(text);
    if patch::as_code(value).is_some_and(is_secret) {
        return patch::code(STARS);
    }
    match value {
        Value::Object(table) => {
            let entry = |(key, inner): (&String, &Value)| {
                (key.clone(), hide(&[path, &[key]].concat(), inner, setting))
            };
            Value::Object(table.iter().map(entry).collect())
        }
        Value::Array(items) => {
            let mut previous = "";
            let mut shown = Vec::new();
            for item in items {
                shown.push(match item.as_str() {
                    Some(text) if !is_secret(text) => masked_argument(previous, text).into(),
                    _ => hide(path, item, setting),
                });
                previous = item.as_str().unwrap_or_default();
            }
            shown.into()
        }
        Value::String(text) if is_secret(text) => STARS.into(),
        Value::String(text) => masked_as(text, Author::Policy).into(),
        Value::Number(number) if is_secret(&number.to_string()) => STARS.into(),
        _ => value.clone(),
    }
}

/// Each harness can have a `key` of its own. If one of them makes the value a secret, it is one.
fn place_of_setting(rule: &Value) -> Vec<&str> {
    let harnesses = rule.as_object().into_iter().flat_map(|table| table.values());
    let keys = harnesses.chain([rule]).filter_map(|table| table.get("key")?.as_array());
    let paths = keys.map(|keys| keys.iter().filter_map(Value::as_str).collect::<Vec<_>>());
    paths.max_by_key(|path| looks::is_secret_path(path)).unwrap_or_default()
}
