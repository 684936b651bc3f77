//! `when`: the machines that a rule is for.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use camino::Utf8Path;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{SeqAccessDeserializer, StrDeserializer};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Source;
use crate::rules::pattern::Pattern;
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};
use crate::system::machine::Os;

/// Conditions that must all hold. Elsewhere the rule counts as deleted.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `os`, `host` or `exists`")]
pub struct When {
    /// The operating system.
    os: Option<AnyOf<Os>>,
    /// A glob on the machine's name, with or without its domain, in any case.
    host: Option<AnyOf<Pattern>>,
    /// A file or folder: absolute, below "~", or relative to the policy.
    exists: Option<AnyOf<String>>,
}

impl When {
    /// `by` is the layer that wrote `exists`.
    pub fn holds(&self, by: &Source, environment: &Environment) -> Result<bool, Finding> {
        let machine = &environment.given.machine;
        let mut found = self.exists.is_none();
        for path in self.exists.iter().flat_map(|paths| &paths.0) {
            found |= exists(path, by, environment)?;
        }
        let is_os = |AnyOf(systems): &AnyOf<Os>| machine.os().is_some_and(|os| systems.contains(&os));
        let is_host = |AnyOf(globs): &AnyOf<Pattern>| globs.iter().any(|glob| names(glob, &machine.host()));
        Ok(found && self.os.as_ref().is_none_or(is_os) && self.host.as_ref().is_none_or(is_host))
    }
}

/// The domain changes with the network, as `.local` does on a Mac.
fn names(glob: &Pattern, host: &str) -> bool {
    let host = host.to_lowercase();
    let short = host.split('.').next().unwrap_or_default();
    Pattern::try_from(glob.as_str().to_lowercase())
        .is_ok_and(|glob| glob.matches(&host) || glob.matches(short))
}

fn exists(path: &str, by: &Source, environment: &Environment) -> Result<bool, Finding> {
    let refuse = |cause: &str| {
        Finding::error(Code::Policy, format!("`when.exists` {cause}")).help("name a path such as \"~/work\"")
    };
    // Windows would ask the network, even for a project that is not trusted.
    if path.is_empty() || path.chars().take_while(|c| matches!(c, '/' | '\\')).count() > 1 {
        return Err(refuse("names no path of this machine"));
    }
    // A drive's letter is absolute too, in a policy that other systems share.
    if Utf8Path::new(path).starts_with("~") || path.starts_with('/') || path.get(1..2) == Some(":") {
        return Ok(environment.expand(path).exists());
    }
    match by.identity() {
        Source::File(policy) => Ok(policy.with_file_name(path).exists()),
        _ => Err(refuse("is relative, but this policy is in no folder of this machine")),
    }
}

/// One value or a list of them.
#[derive(Debug)]
struct AnyOf<T>(Vec<T>);

/// By hand, because an untagged enum would not say what is wrong with a value.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for AnyOf<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyOfVisitor(PhantomData))
    }
}

struct AnyOfVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for AnyOfVisitor<T> {
    type Value = AnyOf<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text in quotes, or an array of such")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(AnyOf(vec![T::deserialize(StrDeserializer::new(text))?]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        let values = Vec::deserialize(SeqAccessDeserializer::new(list))?;
        if values.is_empty() {
            return Err(A::Error::custom(
                "an empty list holds nowhere; to turn a rule off, write enabled = false",
            ));
        }
        Ok(AnyOf(values))
    }
}

impl<T: JsonSchema> JsonSchema for AnyOf<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("AnyOf{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = generator.subschema_for::<T>();
        json_schema!({ "anyOf": [one, { "type": "array", "items": one, "minItems": 1 }] })
    }
}
