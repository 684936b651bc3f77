//! A server's entry in Gemini CLI. It expands `$NAME` and `${NAME}` in all its settings, with no escape.

use serde_json::Value;

use crate::rules::spelling::{Field, Spelling, TransportNames};
use crate::rules::values::{Part, Template};

pub const SERVERS: &str = "mcpServers";
/// The older key for the address of an HTTP server. It outranks `url`.
pub const HTTP_URL: &str = "httpUrl";

pub struct GeminiSpelling {
    address: &'static str,
}

pub const USUAL: GeminiSpelling = GeminiSpelling { address: "url" };
pub const OLDER: GeminiSpelling = GeminiSpelling { address: HTTP_URL };

pub fn of_entry(entry: &Value) -> &'static GeminiSpelling {
    if entry.get(HTTP_URL).is_some() { &OLDER } else { &USUAL }
}

/// The first reference in a text.
struct Reference<'a> {
    before: &'a str,
    /// With its `$` and its braces.
    whole: &'a str,
    name: &'a str,
    default: Option<&'a str>,
    after: &'a str,
}

impl<'a> Reference<'a> {
    fn find(text: &'a str) -> Option<Self> {
        text.match_indices('$').find_map(|(at, _)| {
            let rest = &text[at + 1..];
            let (inner, after) = match rest.strip_prefix('{') {
                Some(braced) => braced.split_once('}')?,
                None => rest.split_at(rest.find(|c: char| !is_in_name(c)).unwrap_or(rest.len())),
            };
            let (name, default) = inner.split_once(":-").map_or((inner, None), |(name, it)| (name, Some(it)));
            let whole = &text[at..text.len() - after.len()];
            (!name.is_empty()).then_some(Self { before: &text[..at], whole, name, default, after })
        })
    }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

impl Spelling for GeminiSpelling {
    fn transports(&self) -> TransportNames {
        TransportNames { key: "type", stdio: "stdio", http: &["http"] }
    }

    fn key(&self, field: Field) -> &'static str {
        if field == Field::Url { self.address } else { field.key() }
    }

    fn write_text(&self, _: Field, text: &Template) -> Result<Value, &'static str> {
        let part = |part: &Part| match part {
            Part::Reference(name) => Ok(format!("${{{name}}}")),
            Part::Text(text) if text.contains("${") || Reference::find(text).is_some() => {
                Err("it would take a literal $ for the start of a variable")
            }
            Part::Text(text) => Ok(text.clone()),
        };
        text.parts().iter().map(part).collect::<Result<String, _>>().map(Value::from)
    }

    /// A policy has no `${NAME:-default}`.
    fn read_text(&self, _: Field, value: &Value) -> Option<Vec<Part>> {
        let (mut parts, mut rest) = (Vec::new(), value.as_str()?);
        while let Some(reference) = Reference::find(rest) {
            if reference.default.is_some() {
                return None;
            }
            parts.extend([Part::Text(reference.before.to_owned()), Part::reference(reference.name)?]);
            rest = reference.after;
        }
        parts.push(Part::Text(rest.to_owned()));
        Some(parts)
    }
}

/// A variable that is not set is empty in `env` and `headers`, and elsewhere stays as it is written.
pub fn expand(field: Field, text: &str, variable: impl Fn(&str) -> Option<String>) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some(Reference { before, whole, name, default, after }) = Reference::find(rest) {
        let unset = if matches!(field, Field::Env | Field::Headers) { "" } else { whole };
        let value = variable(name).filter(|value| !value.is_empty() || default.is_none());
        expanded.extend([before, value.as_deref().or(default).unwrap_or(unset)]);
        rest = after;
    }
    expanded + rest
}

/// The entry with each `$NAME` as `${NAME}`, which means the same.
pub fn braced(value: &Value) -> Value {
    match value {
        Value::String(text) => expand(Field::Args, text, |name| Some(format!("${{{name}}}"))).into(),
        Value::Array(items) => items.iter().map(braced).collect(),
        _ => value.clone(),
    }
}
