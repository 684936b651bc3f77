//! Writes new keys, values and tables as TOML 1.0.

use serde_json::Value;

use crate::document::Fault;

/// Opens a string that stands for a value which JSON lacks, such as a date. Its spelling follows.
pub(super) const VERBATIM: &str = "\0toml:";

pub(super) fn keys(path: &[String]) -> String {
    path.iter().map(|part| key(part)).collect::<Vec<_>>().join(".")
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { name.to_owned() } else { quoted(name) }
}

/// JSON's escapes are TOML's, but TOML also forbids a bare DEL.
fn quoted(text: &str) -> String {
    Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}

pub(super) fn inline(value: &Value) -> Result<String, Fault> {
    Ok(match value {
        Value::Null => {
            let fault = Fault::unsafe_edit(0, "TOML has no null", "leave the key out of the policy");
            return Err(Fault { at: None, ..fault });
        }
        Value::String(text) => text.strip_prefix(VERBATIM).map_or_else(|| quoted(text), str::to_owned),
        Value::Array(members) => {
            format!("[{}]", members.iter().map(inline).collect::<Result<Vec<_>, _>>()?.join(", "))
        }
        Value::Object(members) if !members.is_empty() => {
            let pairs = members.iter().map(|(name, value)| Ok(format!("{} = {}", key(name), inline(value)?)));
            format!("{{ {} }}", pairs.collect::<Result<Vec<_>, Fault>>()?.join(", "))
        }
        other => other.to_string(),
    })
}

/// Whether the value can be written below headers.
pub(super) fn takes_headers(value: &Value) -> bool {
    value.is_object()
        || value.as_array().is_some_and(|all| !all.is_empty() && all.iter().all(Value::is_object))
}

/// A value that [`takes_headers`], without a last line end.
///
/// A table with plain values keeps its inner tables inline. Installers that cut out a table by its header
/// would leave a `[table.inner]` behind.
pub(super) fn sections(path: &[String], value: &Value) -> Result<String, Fault> {
    let mut parts = Vec::new();
    match value {
        Value::Array(tables) => {
            for table in tables {
                parts.push(section(&format!("[[{}]]", keys(path)), table)?);
            }
        }
        Value::Object(members) if !members.is_empty() && members.values().all(takes_headers) => {
            for (name, inner) in members {
                parts.push(sections(&[path, std::slice::from_ref(name)].concat(), inner)?);
            }
        }
        table => parts.push(section(&format!("[{}]", keys(path)), table)?),
    }
    Ok(parts.join("\n\n"))
}

fn section(header: &str, table: &Value) -> Result<String, Fault> {
    let mut text = header.to_owned();
    for (name, value) in table.as_object().ok_or_else(Fault::unverified)? {
        text += &format!("\n{} = {}", key(name), inline(value)?);
    }
    Ok(text)
}
