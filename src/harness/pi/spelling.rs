//! A server's entry in Pi. In `env` and `headers` Pi expands `$NAME` and `${NAME}`, and runs a
//! value that starts with `!`. A `$` before either character makes it literal. Elsewhere it expands nothing.

use std::cell::RefCell;
use std::time::Duration;

use camino::Utf8Path;
use serde_json::Value;

use crate::harness::declaration::Declaration;
use crate::harness::offers::{Server, Wait};
use crate::rules::spelling::{Field, Spelling, TransportNames};
use crate::rules::values::{Part, Template};
use crate::system::environment;
use crate::system::finding::{Code, Finding};

/// The key of mcp.json that holds the servers.
pub const SERVERS: &str = "mcpServers";

/// How long the first prompt waits for a server that has direct tools.
const WAIT_SECONDS: f64 = 10.0;

pub struct PiSpelling;

impl Spelling for PiSpelling {
    fn transports(&self) -> TransportNames {
        TransportNames { key: "type", stdio: "stdio", http: &["http", "streamable-http"] }
    }

    fn write_text(&self, field: Field, template: &Template) -> Result<Value, &'static str> {
        if !expands(field) {
            return template
                .literal()
                .map(Value::from)
                .ok_or("it expands variables only in `env` and `headers`");
        }
        let mut spelled = String::new();
        for (index, part) in template.parts().iter().enumerate() {
            match part {
                Part::Reference(name) => spelled.extend(["${", name, "}"]),
                Part::Text(text) => {
                    let reference_follows = index + 1 < template.parts().len();
                    for (at, c) in text.char_indices() {
                        let next = text[at + c.len_utf8()..].chars().next();
                        let opens = next.map_or(reference_follows, |next| {
                            next.is_ascii_alphabetic() || "_${!".contains(next)
                        });
                        if (c == '$' && opens) || (c == '!' && spelled.is_empty()) {
                            spelled.push('$');
                        }
                        spelled.push(c);
                    }
                }
            }
        }
        Ok(spelled.into())
    }

    /// None for a command, and for what is no text.
    fn read_text(&self, field: Field, value: &Value) -> Option<Vec<Part>> {
        let text = |text: &str| Part::Text(text.to_owned());
        let (mut rest, mut parts) = (value.as_str()?, Vec::new());
        if expands(field) && rest.starts_with('!') {
            return None;
        }
        while let Some((before, after)) = rest.split_once('$').filter(|_| expands(field)) {
            let (bare, past_bare) = after.split_at(
                after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(after.len()),
            );
            let (part, next) = match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
                Some((name, next)) => {
                    (Part::reference(name).unwrap_or_else(|| text(&format!("${{{name}}}"))), next)
                }
                None if after.starts_with(['$', '!']) => (text(&after[..1]), &after[1..]),
                None => Part::reference(bare)
                    .map_or_else(|| (text("$"), after), |reference| (reference, past_bare)),
            };
            parts.extend([text(before), part]);
            rest = next;
        }
        parts.push(text(rest));
        Some(parts)
    }
}

fn expands(field: Field) -> bool {
    matches!(field, Field::Env | Field::Headers)
}

/// Pi starts no server that refers to a variable which is unset or empty.
pub fn start(declared: &Declaration, home: &Utf8Path) -> Result<Server, Finding> {
    let mut declared = declared.clone();
    // Pi connects to a `url` even beside a `command` and the type "stdio".
    if declared.config.get("url").is_some() {
        declared.config["type"] = "http".into();
    }
    let unset = RefCell::new(None);
    let server = declared.start(|field, value| {
        let text = Part::fill(PiSpelling.read_text(field, value)?, environment::value_of);
        let text = text.map_err(|name| unset.replace(Some(name))).ok()?;
        let is_path = matches!(field, Field::Command | Field::Args | Field::Cwd);
        Some(match text.strip_prefix("~/") {
            Some(rest) if is_path => home.join(rest).into(),
            None if is_path && text == "~" => home.to_string(),
            _ => text,
        })
    });
    let Some(variable) = unset.into_inner() else {
        let limit = declared.config["timeout"].as_f64().unwrap_or(WAIT_SECONDS).clamp(0.0, WAIT_SECONDS);
        return Ok(Server { wait: Wait::UpTo(Duration::from_secs_f64(limit)), ..server });
    };
    let name = &server.name;
    let message =
        format!("Pi does not start the {name} server, because it refers to {variable}, which is not set");
    let help = format!("set {variable} in the environment that Pi starts in");
    Err(Finding::warning(Code::VariableUnset, message).at(&server.file).server(name).help(help))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_read_as_pi_reads_it() {
        let show = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Reference(name) => format!("<{name}>"),
        };
        for (field, written, meant) in [
            (Field::Env, "a $B-${C}d", Some("a <B>-<C>d")),
            (Field::Env, "$!a $$B $1 $", Some("!a $B $1 $")),
            (Field::Headers, "${a$B} ${open $C", Some("${a$B} ${open <C>")),
            (Field::Env, "!pass show", None),
            (Field::Args, "!$A", Some("!$A")),
        ] {
            let read = PiSpelling.read_text(field, &written.into());
            let read = read.map(|parts| parts.iter().map(show).collect::<String>());
            assert_eq!(read.as_deref(), meant, "{written}");
        }
    }
}
