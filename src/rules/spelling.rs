//! The neutral server, and how a harness spells it. The plan writes through a [`Spelling`], and the
//! doctor and `init` read through the same one.

use serde_json::Value;

use super::mcp::McpRule;
use super::values::{Part, Template};

/// What it takes to start or reach a server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Command,
    Args,
    Cwd,
    Env,
    Url,
    Headers,
}

impl Field {
    /// Its key in a policy.
    pub fn key(self) -> &'static str {
        match self {
            Self::Command => "command",
            Self::Args => "args",
            Self::Cwd => "cwd",
            Self::Env => "env",
            Self::Url => "url",
            Self::Headers => "headers",
        }
    }
}

/// The key by which an entry names its transport, and the values for the two that a policy knows.
pub struct TransportNames {
    pub key: &'static str,
    pub stdio: &'static str,
    /// The first is written.
    pub http: &'static [&'static str],
}

/// A path inside an entry, with its value. None if the key must not be there.
pub type Spelled = (Vec<String>, Option<Value>);

/// The provided methods suit an entry with one key for each field. A harness that shapes it otherwise,
/// say with the command and its arguments in one array, replaces `get` and `write`.
pub trait Spelling {
    fn transports(&self) -> TransportNames;

    /// One text of a field, or why the harness cannot say it.
    fn write_text(&self, field: Field, text: &Template) -> Result<Value, &'static str>;

    /// Whether the variable or header of this name can have the text.
    fn takes(&self, field: Field, _name: &str, text: &Template) -> bool {
        self.write_text(field, text).is_ok()
    }

    /// The reverse. None for what a policy cannot say, such as code.
    fn read_text(&self, field: Field, value: &Value) -> Option<Vec<Part>>;

    /// The key of an entry that holds the field.
    fn key(&self, field: Field) -> &'static str {
        field.key()
    }

    /// A text for `read_text`, an array of them for `Args`, or an object of them for `Env` and `Headers`.
    fn get(&self, entry: &Value, field: Field) -> Option<Value> {
        entry.get(self.key(field)).cloned()
    }

    /// What the rule says of one field.
    fn write(&self, rule: &McpRule, field: Field) -> Result<Vec<Spelled>, &'static str> {
        one_key_each(self, rule, field)
    }
}

/// For a field that has a key of the entry to itself.
pub fn one_key_each(
    spelling: &(impl Spelling + ?Sized),
    rule: &McpRule,
    field: Field,
) -> Result<Vec<Spelled>, &'static str> {
    let key = spelling.key(field).to_owned();
    let write = |text: &Template| spelling.write_text(field, text);
    let value = match field {
        Field::Command => rule.command.as_ref().map(write),
        Field::Cwd => rule.cwd.as_ref().map(write),
        Field::Url => rule.url.as_ref().map(write),
        Field::Args => rule.args.as_ref().map(|args| args.iter().map(write).collect()),
        Field::Env | Field::Headers => {
            let mut spelled = Vec::new();
            for (name, variable) in if field == Field::Env { &rule.env } else { &rule.headers } {
                spelled.push((vec![key.clone(), name.clone()], variable.0.as_ref().map(write).transpose()?));
            }
            return Ok(spelled);
        }
    };
    Ok(value.transpose()?.map(|value| (vec![key], Some(value))).into_iter().collect())
}
