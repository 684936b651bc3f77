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
    host: Option<AnyOf<Host>>,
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
        let is_host = |AnyOf(globs): &AnyOf<Host>| globs.iter().any(|glob| glob.names(&machine.host()));
        Ok(found && self.os.as_ref().is_none_or(is_os) && self.host.as_ref().is_none_or(is_host))
    }
}

// In lower case. A doc comment would go into the schema.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
struct Host(Pattern);

impl TryFrom<String> for Host {
    type Error = String;

    /// A glob that no name can match would turn the rule off in silence.
    fn try_from(glob: String) -> Result<Self, String> {
        if glob.starts_with(['!', '^']) {
            return Err("`host` has no \"not\"; list the machines that the rule is for".to_owned());
        }
        if glob.is_empty() || glob.contains(['$', '%', '|']) {
            return Err("`host` takes a name or a glob, without variables; give several as a list".to_owned());
        }
        Pattern::try_from(glob.to_lowercase()).map(Self)
    }
}

impl Host {
    /// The domain changes with the network, as `.local` does on a Mac.
    fn names(&self, host: &str) -> bool {
        let host = host.to_lowercase();
        self.0.matches(&host) || self.0.matches(host.split('.').next().unwrap_or_default())
    }
}

fn exists(path: &str, by: &Source, environment: &Environment) -> Result<bool, Finding> {
    let refuse = |cause: &str| {
        Finding::error(Code::Policy, format!("`when.exists` {cause}")).help("name a path such as \"~/work\"")
    };
    // Windows would ask the network, even for a project that is not trusted.
    if path.is_empty() || path.chars().take_while(|c| matches!(c, '/' | '\\')).count() > 1 {
        return Err(refuse("names no path of this machine"));
    }
    // Taken as written, each of these would turn the rule off in silence.
    let is_in_home = Utf8Path::new(path).starts_with("~");
    if path.contains(['$', '*', '?'])
        || path.starts_with(['%', '!'])
        || (path.starts_with('~') && !is_in_home)
    {
        return Err(refuse("takes a plain path: it knows `~/`, but no variable, glob or \"not\""));
    }
    // A drive's letter is absolute too, in a policy that other systems share.
    if is_in_home || path.starts_with('/') || path.get(1..2) == Some(":") {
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
