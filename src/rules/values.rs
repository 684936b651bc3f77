//! Values of the policy language that have a syntax of their own.

use std::fmt;
use std::ops::Deref;

use schemars::JsonSchema;
use semver::VersionReq;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::system::finding::{Code, Finding};

/// The name of one tool.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub struct ToolName(String);

impl TryFrom<String> for ToolName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let (base, argument) = name.split_at(name.find('(').unwrap_or(name.len()));
        if base.is_empty() || name.contains(char::is_control) || name.contains("---") {
            Err("a tool's name cannot be empty, or hold a line break or ---")
        } else if base.contains(|c: char| c.is_whitespace() || ",\"'#[]{}".contains(c)) {
            Err("this is not one tool's name; give each tool as a string of its own")
        } else if !argument.is_empty() && argument.find(')') != Some(argument.len() - 1) {
            Err("a ( in a tool's name must be closed at its end")
        } else {
            Ok(Self(name))
        }
    }
}

impl Deref for ToolName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Text in which ${NAME} refers to an environment variable, and $${ stands for ${.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub struct Template(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    /// Left for the harness to expand, in its own spelling.
    Reference(String),
}

impl Part {
    pub fn reference(name: &str) -> Option<Self> {
        is_variable_name(name).then(|| Self::Reference(name.to_owned()))
    }

    /// The text with its variables filled in, or the name of the first that has no value.
    pub fn fill(parts: Vec<Self>, variable: impl Fn(&str) -> Option<String>) -> Result<String, String> {
        let fill = |part| match part {
            Self::Text(text) => Ok(text),
            Self::Reference(name) => variable(&name).ok_or(name),
        };
        parts.into_iter().map(fill).collect()
    }
}

impl TryFrom<String> for Template {
    type Error = &'static str;

    fn try_from(source: String) -> Result<Self, Self::Error> {
        let (mut parts, mut text, mut rest) = (Vec::new(), String::new(), source.as_str());
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                text.extend([before, "${"]);
                rest = after;
                continue;
            }
            let (name, after) = after.split_once('}').filter(|(name, _)| is_variable_name(name)).ok_or(
                "a reference to a variable is written ${NAME}; for the two characters themselves, write $${",
            )?;
            text.push_str(before);
            parts.extend([Part::Text(std::mem::take(&mut text)), Part::Reference(name.to_owned())]);
            rest = after;
        }
        parts.push(Part::Text(text + rest));
        parts.retain(|part| *part != Part::Text(String::new()));
        Ok(Self(parts))
    }
}

impl Template {
    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    /// The text, if it refers to no variable.
    pub fn literal(&self) -> Option<&str> {
        match &self.0[..] {
            [] => Some(""),
            [Part::Text(text)] => Some(text),
            _ => None,
        }
    }
}

/// Letters, digits, `_` and `-`, which every harness takes in a name and TOML in a bare key.
pub fn is_identifier(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
}

pub fn is_http_address(url: &str) -> bool {
    url.strip_prefix("http://").or(url.strip_prefix("https://")).is_some_and(|rest| !rest.is_empty())
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The value of an environment variable or a header: text, a whole number, or false for none.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(inline, with = "Value", extend("anyOf" = [{"type": ["string", "integer"]}, {"const": false}]))]
pub struct Variable(pub Option<Template>);

impl TryFrom<Value> for Variable {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::Bool(false) => Ok(Self(None)),
            Value::String(text) => Ok(Self(Some(text.try_into()?))),
            Value::Number(number) if !number.is_f64() => Ok(Self(Some(number.to_string().try_into()?))),
            _ => Err("expected text in quotes, a whole number, or false for \"must not be set\""),
        }
    }
}

/// A version requirement such as ">=1.6", a table with `version` and `install`, or false for none.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "Value", extend("anyOf" = [
    {"type": "string"},
    {"const": false},
    {"type": "object", "additionalProperties": false, "properties": {
        "version": {"type": "string", "description": "A requirement such as \">=1.6\". Default: any version."},
        "install": {"type": "string", "description": "The command that installs the program."}
    }}
]))]
pub struct Requirement(pub Option<Program>);

#[derive(Clone, Debug)]
pub struct Program {
    pub version: VersionReq,
    pub install: Option<String>,
}

/// By hand, because going through a `Value` would lose the place of an unknown key.
impl<'de> Deserialize<'de> for Requirement {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RequirementVisitor)
    }
}

struct RequirementVisitor;

impl<'de> Visitor<'de> for RequirementVisitor {
    type Value = Requirement;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a version such as \">=1.6\", a table, or false")
    }

    fn visit_bool<E: Error>(self, wanted: bool) -> Result<Requirement, E> {
        if wanted { Err(E::custom("for any version, write \"*\"")) } else { Ok(Requirement(None)) }
    }

    fn visit_str<E: Error>(self, version: &str) -> Result<Requirement, E> {
        let version = version.parse().map_err(|error| {
            E::custom(format!("this is not a version requirement such as \">=1.6\": {error}"))
        })?;
        Ok(Requirement(Some(Program { version, install: None })))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Requirement, A::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Table {
            version: Option<String>,
            install: Option<String>,
        }
        let Table { version, install } = Table::deserialize(MapAccessDeserializer::new(map))?;
        let Requirement(program) = self.visit_str::<A::Error>(version.as_deref().unwrap_or("*"))?;
        Ok(Requirement(program.map(|program| Program { install, ..program })))
    }
}

impl Program {
    pub fn locate(&self, name: &str) -> Result<std::path::PathBuf, Finding> {
        crate::system::process::find(name).ok_or_else(|| {
            Finding::warning(Code::ProgramMissing, format!("{name} is not on PATH"))
                .program(name)
                .help(self.remedy())
        })
    }

    pub fn remedy(&self) -> String {
        self.install
            .as_ref()
            .map_or_else(|| "install it".to_owned(), |command| format!("install it: {command}"))
    }
}
