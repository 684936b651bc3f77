//! A rule as a layer writes it: the keys of its kind, those that all rules share, and a table for each
//! harness. `#[serde(flatten)]` would lose the place of an error, and could not refuse unknown keys.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::json;

use super::when::When;
use crate::harness::HarnessName;

const SWITCHES: [(&str, &str); 3] = [
    ("enabled", "false turns the rule off."),
    ("locked", "true makes it an error for a later layer to change the rule."),
    ("optional", "true keeps the rule quiet when it matches nothing, or a harness cannot express it."),
];
const HARNESS: &str = "harness";
pub const WHEN: &str = "when";

/// Reading one only checks it.
#[derive(Debug)]
pub struct Written<T>(PhantomData<T>);

pub fn shared_keys() -> impl Iterator<Item = &'static str> {
    SWITCHES
        .map(|(key, _)| key)
        .into_iter()
        .chain([HARNESS, WHEN])
        .chain(HarnessName::ALL.map(HarnessName::key))
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Written<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(PhantomData))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Written<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of keys")
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(OwnKeys::<A, T> { table, kind: PhantomData })).map(|_| self)
    }
}

/// A table in which the kind sees only its own keys.
struct OwnKeys<A, T> {
    table: A,
    kind: PhantomData<T>,
}

impl<'de, A: MapAccess<'de>, T: Deserialize<'de>> MapAccess<'de> for OwnKeys<A, T> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, mut seed: S) -> Result<Option<S::Value>, A::Error> {
        loop {
            let key;
            (key, seed) = match self.table.next_key_seed(SortKey(seed))? {
                None => return Ok(None),
                Some(Key::Own(key)) => return Ok(Some(key)),
                Some(Key::Shared(key, unused)) => (key, unused),
            };
            if key == HARNESS {
                self.table.next_value::<Vec<HarnessName>>()?;
            } else if key == WHEN {
                self.table.next_value::<When>()?;
            } else if HarnessName::from_key(key).is_some() {
                self.table.next_value::<Written<T>>()?;
            } else {
                self.table.next_value::<bool>()?;
            }
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.table.next_value_seed(seed)
    }
}

enum Key<Own, Seed> {
    Own(Own),
    Shared(&'static str, Seed),
}

/// Runs while the parser is at the key, so that an unknown one is pointed at.
struct SortKey<Seed>(Seed);

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for SortKey<S> {
    type Value = Key<S::Value, S>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        let key = String::deserialize(deserializer)?;
        if let Some(shared) = shared_keys().find(|shared| *shared == key) {
            return Ok(Key::Shared(shared, self.0));
        }
        self.0.deserialize(StrDeserializer::new(&key)).map(Key::Own).map_err(
            |unknown: serde::de::value::Error| {
                D::Error::custom(
                    shared_keys().fold(unknown.to_string(), |text, key| format!("{text}, `{key}`")),
                )
            },
        )
    }
}

impl<T: JsonSchema> JsonSchema for Written<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = T::json_schema(generator);
        let keys = schema.ensure_object().entry("properties").or_insert(json!({}));
        for (key, description) in SWITCHES {
            keys[key] = json!({ "description": description, "type": "boolean" });
        }
        keys[HARNESS] = generator.subschema_for::<Vec<HarnessName>>().into();
        keys[HARNESS]["description"] =
            "The harnesses that the rule is for. Default: every harness found.".into();
        keys[WHEN] = generator.subschema_for::<When>().into();
        for harness in HarnessName::ALL {
            let description = format!("Keys that differ for {}.", harness.title());
            keys[harness.key()] =
                json!({ "description": description, "allOf": [generator.subschema_for::<Self>()] });
        }
        schema
    }
}
