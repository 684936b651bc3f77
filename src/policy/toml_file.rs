//! One TOML file, with the place of every key, and errors that point into it.

use std::ops::Range;
use std::sync::Arc;

use camino::Utf8PathBuf;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use toml::de::{DeTable, DeValue, Deserializer};

use crate::document::{pasted, text};
use crate::rules::values::is_identifier;
use crate::system::finding::{Code, Finding, Snippet};

/// Keys of an agent's front matter that people write straight into an `agents` rule.
const HEADER_KEYS: [&str; 6] = ["model", "description", "color", "thinking", "effort", "permissionMode"];
/// The keys that belong to no table, and that people append to a policy.
const TOP_KEYS: [&str; 5] = ["version", "extends", "harnesses", "create_folders", "receipt"];

#[derive(Debug)]
pub struct TomlFile {
    pub name: String,
    pub path: Option<Utf8PathBuf>,
    pub text: Arc<str>,
    /// The code of the findings about this file.
    code: Code,
}

impl TomlFile {
    pub fn new(code: Code, name: String, path: Option<Utf8PathBuf>, bytes: Vec<u8>) -> Result<Self, Finding> {
        match text::decode(bytes).and_then(|text| text::require_line_feeds(&text).map(|()| text)) {
            Ok(text) => Ok(Self { name, path, text: text::without_bom(&text).into(), code }),
            Err(fault) => Err(Finding::error(code, fault.cause).at(name.as_ref()).help(fault.remedy)),
        }
    }

    /// Checks the file's `version`, then its keys against `T`. Returns it typed and as a plain tree.
    /// `help` is for a key or a value that does not fit the type.
    pub fn parse<T: DeserializeOwned>(
        &self,
        version: u32,
        help: &str,
    ) -> Result<(T, Map<String, Value>), Finding> {
        let table = DeTable::parse(&self.text).map_err(|error| {
            let remedy = error.span().and_then(|span| pasted::remedy(&self.text, span.start));
            self.explain(&error, remedy.as_deref().unwrap_or("correct the TOML syntax"))
        })?;
        let tree = self.plain(table.get_ref())?;
        if let Some(newer) =
            tree.get("version").and_then(Value::as_u64).filter(|&found| found > version.into())
        {
            let message =
                format!("this file has version {newer}, and this reconcile reads up to version {version}");
            return Err(self.error_at(&["version"], message).help("upgrade reconcile"));
        }
        let typed = T::deserialize(Deserializer::from(table));
        Ok((typed.map_err(|error| self.explain(&error, help))?, tree))
    }

    /// The span of a key or an array's member, or of the nearest table around it. Found only when there
    /// is something to say.
    pub fn span(&self, keys: &[&str]) -> Range<usize> {
        let (root, _) = DeTable::parse_recoverable(&self.text);
        let root = DeValue::Table(root.into_inner());
        let (mut value, mut span) = (&root, 0..0);
        for key in keys {
            let found = match value {
                DeValue::Table(table) => table
                    .iter()
                    .find(|(name, _)| name.get_ref() == key)
                    .map(|(name, value)| (value, name.span())),
                DeValue::Array(items) => {
                    key.parse().ok().and_then(|index: usize| items.get(index)).map(|item| (item, item.span()))
                }
                _ => None,
            };
            let Some(found) = found else { break };
            (value, span) = (found.0.get_ref(), found.1);
        }
        span
    }

    /// Adds a place in this file to a finding. The first place is also its file and line.
    pub fn point(&self, finding: Finding, span: Range<usize>, label: &str) -> Finding {
        let finding = match &self.path {
            Some(path) if finding.snippets.is_empty() => {
                finding.at(path).line(Some(text::line_number(self.text.as_bytes(), span.start)))
            }
            _ => finding,
        };
        finding.snippet(Snippet {
            name: self.name.clone(),
            text: self.text.clone(),
            span,
            label: label.to_owned(),
        })
    }

    pub fn error_at(&self, keys: &[&str], message: impl Into<String>) -> Finding {
        self.point(Finding::error(self.code, message), self.span(keys), "here")
    }

    fn explain(&self, error: &toml::de::Error, help: &str) -> Finding {
        let message = error.message().trim();
        // serde words these as: unknown field `x`, expected one of `a`, `b`
        let unknown = [("unknown field `", "key"), ("unknown variant `", "value")]
            .into_iter()
            .find_map(|(lead, noun)| Some((noun, message.strip_prefix(lead)?.rsplit_once("`, expected ")?)));
        let finding = match unknown {
            Some((noun, (name, expected))) => {
                let known: Vec<_> = expected.split('`').skip(1).step_by(2).collect();
                let help = if known.contains(&"header") && HEADER_KEYS.contains(&name) {
                    format!("to set it in the agent's front matter, write `header.set.{name}`")
                } else if self.code == Code::Policy && TOP_KEYS.contains(&name) && noun == "key" {
                    format!(
                        "move `{name}` above the first [table]: below one, TOML takes it for a key of that table"
                    )
                } else {
                    nearest(name, &known)
                };
                Finding::error(self.code, format!("unknown {noun} `{name}`")).help(help)
            }
            None => Finding::error(self.code, in_toml_words(message)).help(help),
        };
        self.point(finding, error.span().unwrap_or(0..0), "here")
    }

    fn plain(&self, table: &DeTable) -> Result<Map<String, Value>, Finding> {
        table.iter().map(|(key, value)| Ok((key.get_ref().to_string(), self.plain_value(value)?))).collect()
    }

    fn plain_value(&self, value: &toml::Spanned<DeValue>) -> Result<Value, Finding> {
        let plain = match value.get_ref() {
            DeValue::String(text) => Some(text.as_ref().into()),
            DeValue::Boolean(flag) => Some((*flag).into()),
            DeValue::Integer(number) => {
                i64::from_str_radix(number.as_str(), number.radix()).ok().map(Value::from)
            }
            DeValue::Float(number) => {
                number.as_str().parse().ok().and_then(serde_json::Number::from_f64).map(Value::from)
            }
            DeValue::Datetime(_) => None,
            DeValue::Array(items) => {
                Some(items.iter().map(|item| self.plain_value(item)).collect::<Result<_, _>>()?)
            }
            DeValue::Table(table) => Some(self.plain(table)?.into()),
        };
        plain.ok_or_else(|| {
            let finding =
                Finding::error(self.code, "JSON has no such value").help("put it in quotes to make it text");
            self.point(finding, value.span(), "here")
        })
    }
}

/// Rewords serde's type errors, dropping the value that they quote, which may be a secret.
fn in_toml_words(message: &str) -> String {
    let found = message.strip_prefix("invalid type: ").or(message.strip_prefix("invalid value: "));
    let Some((found, expected)) = found.and_then(|rest| rest.rsplit_once(", expected ")) else {
        return message.to_owned();
    };
    let found = match found.split([' ', ',']).next().unwrap_or_default() {
        "string" => "text",
        "sequence" => "an array",
        "map" => "a table",
        "boolean" => "true or false",
        _ => "a number",
    };
    let expected = match expected {
        "a sequence" => "an array in [brackets]",
        "a map" => "a table",
        "a string" => "text in quotes",
        "a boolean" => "true or false",
        "u32" | "u64" => "a whole number",
        other => other,
    };
    format!("expected {expected}, found {found}")
}

/// A string as TOML on one line, with nothing in it that could steer a terminal.
pub fn quoted(text: &str) -> String {
    let escaped = |c: char| if c.is_control() { format!("\\u{:04X}", u32::from(c)) } else { c.to_string() };
    Value::from(text).to_string().chars().map(escaped).collect()
}

/// A value as TOML on one line.
pub fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(table) if !table.is_empty() => {
            let pairs: Vec<_> =
                table.iter().map(|(key, value)| format!("{} = {}", dotted(&[key]), inline(value))).collect();
            format!("{{ {} }}", pairs.join(", "))
        }
        _ => value.to_string(),
    }
}

/// A path of keys as TOML.
pub fn dotted(keys: &[impl AsRef<str>]) -> String {
    let spell = |key: &str| if is_identifier(key) { key.to_owned() } else { quoted(key) };
    keys.iter().map(|key| spell(key.as_ref())).collect::<Vec<_>>().join(".")
}

/// Advice for a name that is not among the known ones.
pub fn nearest(name: &str, known: &[&str]) -> String {
    if known.is_empty() {
        return "delete it".to_owned();
    }
    guess(name, known).unwrap_or_else(|| format!("use one of `{}`", known.join("`, `")))
}

/// The same, but only if one of them is probably meant.
pub fn guess(name: &str, known: &[&str]) -> Option<String> {
    let likeness = |other: &&str| strsim::jaro_winkler(&name.to_lowercase(), other);
    let best = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(best) > 0.7).then(|| format!("did you mean `{best}`?"))
}
