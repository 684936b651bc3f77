//! One entry of `extends`.

use std::fmt;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::git::{Address, Revision};

#[derive(Debug, JsonSchema)]
#[schemars(untagged, inline)]
pub enum Base {
    /// "builtin:NAME", or a path relative to this file.
    Named(String),
    Git(GitBase),
}

/// A policy in a git repository. `reconcile update` pins its commit in the lock file.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GitBase {
    /// The repository: a URL, user@host:path, or a path relative to this file.
    pub git: Address,
    /// A branch, a tag or a commit. Default: the repository's default branch.
    pub rev: Option<Revision>,
    /// The policy's file, from the top of the repository. Default: "policy.toml".
    pub path: Option<String>,
}

/// By hand, because an untagged enum would lose the place of an unknown key.
impl<'de> Deserialize<'de> for Base {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(BaseVisitor)
    }
}

struct BaseVisitor;

impl<'de> Visitor<'de> for BaseVisitor {
    type Value = Base;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a path, \"builtin:NAME\", or a table with `git`")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Base, E> {
        match name.contains("://") {
            true => Err(E::custom(
                "a policy in a repository is written { git = \"URL\", path = \"policy.toml\" }",
            )),
            false => Ok(Base::Named(name.to_owned())),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Base, A::Error> {
        GitBase::deserialize(MapAccessDeserializer::new(map)).map(Base::Git)
    }
}
