//! A server's `config` in DSH, which expands nothing, but runs a value that is code.

use serde_json::Value;

use super::profile::Row;
use crate::document::patch;
use crate::harness::declaration::Declaration;
use crate::harness::offers::Server;
use crate::rules::spelling::{Field, Spelling, TransportNames};
use crate::rules::values::{Part, Template};

pub struct DshSpelling;

impl Spelling for DshSpelling {
    fn transports(&self) -> TransportNames {
        TransportNames { key: "transport", stdio: "stdio", http: &["streamable-http"] }
    }

    /// A reference becomes code. With the variable unset, `undefined` would stop the boot.
    fn write_text(&self, _: Field, template: &Template) -> Result<Value, &'static str> {
        let term = |part: &Part| match part {
            Part::Text(text) => Value::from(text.as_str()).to_string(),
            Part::Reference(name) => format!("(process.env.{name} ?? '')"),
        };
        Ok(match (template.literal(), template.parts()) {
            (Some(text), _) => text.into(),
            (None, [Part::Reference(name)]) => patch::code(&format!("process.env.{name} ?? ''")),
            (None, parts) => patch::code(&parts.iter().map(term).collect::<Vec<_>>().join(" + ")),
        })
    }

    /// Also takes a bare `process.env.NAME`. Other code is never run.
    fn read_text(&self, _: Field, value: &Value) -> Option<Vec<Part>> {
        let Some(mut rest) = patch::as_code(value) else {
            return Some(vec![Part::Text(value.as_str()?.to_owned())]);
        };
        let mut parts = Vec::new();
        loop {
            let mut texts = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            let (part, next) = match texts.next()? {
                Ok(text) => (Part::Text(text), &rest[texts.byte_offset()..]),
                Err(_) => {
                    let (term, next) = match rest.strip_prefix('(') {
                        Some(inner) => inner.split_once(')')?,
                        None => (rest, ""),
                    };
                    (Part::reference(term.strip_prefix("process.env.")?.trim_end_matches(" ?? ''"))?, next)
                }
            };
            parts.push(part);
            if next.is_empty() {
                return Some(parts);
            }
            rest = next.strip_prefix(" + ")?;
        }
    }
}

pub fn declaration(name: &str, row: &Row) -> Declaration {
    Declaration::new(name, &row.config_from.file.path, Value::clone(&row.config), &DshSpelling)
}

pub fn start(name: &str, row: &Row) -> Server {
    let variable = |name: &str| Some(std::env::var(name).unwrap_or_default());
    declaration(name, row)
        .start(|field, value| Part::fill(DshSpelling.read_text(field, value)?, variable).ok())
}
