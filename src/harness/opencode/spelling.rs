//! A server's entry in OpenCode: the command and its arguments are one array, and `{env:NAME}` is a variable.

use serde_json::Value;

use crate::rules::mcp::McpRule;
use crate::rules::spelling::{self, Field, Spelled, Spelling, TransportNames};
use crate::rules::values::{Part, Template};

const VARIABLE: &str = "{env:";
const FILE: &str = "{file:";

pub struct OpenCodeSpelling;

impl Spelling for OpenCodeSpelling {
    fn transports(&self) -> TransportNames {
        TransportNames { key: "type", stdio: "local", http: &["remote"] }
    }

    fn key(&self, field: Field) -> &'static str {
        match field {
            Field::Args => Field::Command.key(),
            Field::Env => "environment",
            _ => field.key(),
        }
    }

    fn write_text(&self, _: Field, text: &Template) -> Result<Value, &'static str> {
        let mut written = String::new();
        for part in text.parts() {
            match part {
                Part::Text(text) if text.contains(VARIABLE) || text.contains(FILE) => {
                    return Err("it would expand the `{env:` or `{file:` in it; write a variable as ${NAME}");
                }
                Part::Text(text) => written.push_str(text),
                Part::Reference(name) => written.extend([VARIABLE, name, "}"]),
            }
        }
        Ok(written.into())
    }

    fn read_text(&self, _: Field, value: &Value) -> Option<Vec<Part>> {
        let mut rest = value.as_str().filter(|text| !text.contains(FILE))?;
        let mut parts = Vec::new();
        while let Some((before, after)) = rest.split_once(VARIABLE) {
            let (name, after) = after.split_once('}')?;
            parts.extend([Part::Text(before.to_owned()), Part::reference(name)?]);
            rest = after;
        }
        parts.push(Part::Text(rest.to_owned()));
        Some(parts)
    }

    fn get(&self, entry: &Value, field: Field) -> Option<Value> {
        let value = entry.get(self.key(field))?;
        match (field, value.as_array().and_then(|words| words.split_first())) {
            (Field::Command, words) => Some(words?.0.clone()),
            (Field::Args, words) => words.filter(|(_, rest)| !rest.is_empty()).map(|(_, rest)| rest.into()),
            _ => Some(value.clone()),
        }
    }

    /// Two rules can each give a part of the one array, so `mcp.rs` puts that together.
    fn write(&self, rule: &McpRule, field: Field) -> Result<Vec<Spelled>, &'static str> {
        let spelled = spelling::one_key_each(self, rule, field)?;
        Ok(if matches!(field, Field::Command | Field::Args) { Vec::new() } else { spelled })
    }
}
