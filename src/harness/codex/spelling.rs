//! A server's entry in Codex. It expands nothing, and has keys of their own for variables to pass on.

use serde_json::{Map, Value, json};

use crate::harness::members;
use crate::rules::mcp::McpRule;
use crate::rules::spelling::{Field, Spelled, Spelling, TransportNames};
use crate::rules::values::{Part, Template};

pub const SERVERS: &str = "mcp_servers";
pub const FORWARDED: &str = "env_vars";
pub const BEARER: &str = "bearer_token_env_var";
pub const FILLED_HEADERS: &str = "env_http_headers";
pub const STDIO_KEYS: &[&str] = &["args", "cwd", "env", FORWARDED];
/// The keys beside `url` and `http_headers` that only a server over HTTP may have.
pub const HTTP_EXTRAS: &[&str] =
    &[BEARER, FILLED_HEADERS, "auth", "oauth", "oauth_resource", "http_headers_helper"];

const BEARER_PREFIX: &str = "Bearer ";

pub struct CodexSpelling;

/// The variables that the rule hands on under their own names.
pub fn forwarded(rule: &McpRule) -> impl Iterator<Item = &str> {
    let is_forwarded =
        |name: &str, text: &Template| matches!(text.parts(), [Part::Reference(it)] if it == name);
    let set = rule.env.iter().filter_map(|(name, value)| Some((name.as_str(), value.0.as_ref()?)));
    set.filter(move |(name, text)| is_forwarded(name, text)).map(|(name, _)| name)
}

/// What [`Spelling::get`] gives for a value that comes from a variable.
fn reference(prefix: &str, variable: &Value) -> Value {
    json!({ "prefix": prefix, "variable": variable })
}

fn path(keys: &[&str]) -> Vec<String> {
    keys.iter().map(|&key| key.to_owned()).collect()
}

impl CodexSpelling {
    /// A forwarded variable is a member of a list, which `mcp.rs` adds. A literal value would outrank it.
    fn write_env(&self, rule: &McpRule) -> Result<Vec<Spelled>, &'static str> {
        let mut spelled = Vec::new();
        for (name, variable) in &rule.env {
            let text = variable.0.as_ref().filter(|_| forwarded(rule).all(|other| other != name));
            spelled.push((
                path(&["env", name]),
                text.map(|text| self.write_text(Field::Env, text)).transpose()?,
            ));
        }
        Ok(spelled)
    }

    /// A header has one of three places, and leaves the others.
    fn write_headers(&self, rule: &McpRule) -> Result<Vec<Spelled>, &'static str> {
        let mut spelled = Vec::new();
        for (name, variable) in &rule.headers {
            let is_authorization = name.eq_ignore_ascii_case("authorization");
            let (mut literal, mut filled, mut bearer) = (None, None, None);
            if let Some(text) = &variable.0 {
                match text.parts() {
                    [Part::Reference(variable)] => filled = Some(variable.as_str().into()),
                    [Part::Text(prefix), Part::Reference(variable)]
                        if is_authorization && prefix == BEARER_PREFIX =>
                    {
                        bearer = Some(variable.as_str().into());
                    }
                    _ => literal = Some(self.write_text(Field::Headers, text)?),
                }
            }
            spelled.push((path(&[self.key(Field::Headers), name]), literal));
            spelled.push((path(&[FILLED_HEADERS, name]), filled));
            spelled.extend(is_authorization.then(|| (path(&[BEARER]), bearer)));
        }
        Ok(spelled)
    }
}

impl Spelling for CodexSpelling {
    /// Codex goes by `command` or `url`, and passes over such a key. It is never written.
    fn transports(&self) -> TransportNames {
        TransportNames { key: "type", stdio: "stdio", http: &["http", "streamable_http"] }
    }

    fn key(&self, field: Field) -> &'static str {
        if field == Field::Headers { "http_headers" } else { field.key() }
    }

    fn write_text(&self, field: Field, text: &Template) -> Result<Value, &'static str> {
        text.literal().map(Value::from).ok_or(match field {
            Field::Env => "it hands a variable on only whole and under its own name",
            Field::Headers => {
                "it fills a header only with a whole variable, or `Authorization` with a bearer token"
            }
            _ => "it expands no variables there",
        })
    }

    fn takes(&self, field: Field, name: &str, text: &Template) -> bool {
        match (field, text.parts()) {
            (Field::Env, [Part::Reference(variable)]) => variable == name,
            (Field::Headers, [Part::Reference(_)]) => true,
            (Field::Headers, [Part::Text(prefix), Part::Reference(_)]) => {
                name.eq_ignore_ascii_case("authorization") && prefix == BEARER_PREFIX
            }
            _ => text.literal().is_some(),
        }
    }

    fn read_text(&self, _: Field, value: &Value) -> Option<Vec<Part>> {
        if let Some(text) = value.as_str() {
            return Some(vec![Part::Text(text.to_owned())]);
        }
        let prefix = Part::Text(value["prefix"].as_str()?.to_owned());
        Some(vec![prefix, Part::reference(value["variable"].as_str()?)?])
    }

    fn get(&self, entry: &Value, field: Field) -> Option<Value> {
        let own = entry.get(self.key(field));
        let mut table = Map::new();
        match field {
            Field::Env => {
                for name in entry[FORWARDED].as_array().into_iter().flatten() {
                    let name = name.get("name").unwrap_or(name);
                    table.extend(name.as_str().map(|key| (key.to_owned(), reference("", name))));
                }
                table.extend(
                    own.into_iter().flat_map(members).map(|(name, text)| (name.clone(), text.clone())),
                );
            }
            Field::Headers => {
                table.extend(
                    own.into_iter().flat_map(members).map(|(name, text)| (name.clone(), text.clone())),
                );
                table.extend(
                    members(&entry[FILLED_HEADERS]).map(|(name, it)| (name.clone(), reference("", it))),
                );
                table.extend(
                    entry.get(BEARER).map(|it| ("Authorization".to_owned(), reference(BEARER_PREFIX, it))),
                );
            }
            _ => return own.cloned(),
        }
        (!table.is_empty()).then(|| table.into())
    }

    fn write(&self, rule: &McpRule, field: Field) -> Result<Vec<Spelled>, &'static str> {
        let write = |text: &Template| self.write_text(field, text);
        let value = match field {
            Field::Env => return self.write_env(rule),
            Field::Headers => return self.write_headers(rule),
            Field::Command => rule.command.as_ref().map(write),
            Field::Cwd => rule.cwd.as_ref().map(write),
            Field::Url => rule.url.as_ref().map(write),
            Field::Args => rule.args.as_ref().map(|args| args.iter().map(write).collect()),
        };
        Ok(value.transpose()?.map(|value| (path(&[field.key()]), Some(value))).into_iter().collect())
    }
}
