//! A server's entry in Claude Code. It expands `${NAME}` in every field, and has no way to escape that.

use serde_json::Value;

use crate::rules::spelling::{Field, Spelling, TransportNames};
use crate::rules::values::{Part, Template};

/// The key that holds the servers, in each file that has some.
pub const SERVERS: &str = "mcpServers";

pub struct ClaudeSpelling;

impl Spelling for ClaudeSpelling {
    fn transports(&self) -> TransportNames {
        TransportNames { key: "type", stdio: "stdio", http: &["http", "streamable-http"] }
    }

    fn write_text(&self, field: Field, text: &Template) -> Result<Value, &'static str> {
        if field == Field::Cwd {
            return Err("it starts every server in the session's own directory");
        }
        let part = |part: &Part| match part {
            Part::Reference(name) => Ok(format!("${{{name}}}")),
            Part::Text(text) if text.contains("${") => {
                Err("it would take a literal ${ for the start of a variable")
            }
            Part::Text(text) => Ok(text.clone()),
        };
        text.parts().iter().map(part).collect::<Result<String, _>>().map(Value::from)
    }

    /// A policy has no `${NAME:-default}`.
    fn read_text(&self, field: Field, value: &Value) -> Option<Vec<Part>> {
        let mut rest = value.as_str().filter(|_| field != Field::Cwd)?;
        let mut parts = Vec::new();
        while let Some((before, after)) = rest.split_once("${") {
            let (name, next) = after.split_once('}')?;
            parts.extend([Part::Text(before.to_owned()), Part::reference(name)?]);
            rest = next;
        }
        parts.push(Part::Text(rest.to_owned()));
        Some(parts)
    }
}

/// Fills in `${NAME}` and `${NAME:-default}`. A variable that is not set stays as it is written.
pub fn expand(text: &str, variable: impl Fn(&str) -> Option<String>) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inner, after)) = after.split_once('}')
    {
        let (name, default) = inner.split_once(":-").map_or((inner, None), |(name, text)| (name, Some(text)));
        let value = variable(name).or(default.map(str::to_owned));
        expanded.extend([before, &value.unwrap_or_else(|| format!("${{{inner}}}"))]);
        rest = after;
    }
    expanded + rest
}
