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
    Local(LocalBase),
    Git(GitBase),
}

/// A policy in a file, which may be missing.
#[derive(Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct LocalBase {
    /// Relative to this file.
    pub path: String,
    /// true skips the file where it does not exist.
    pub optional: Option<bool>,
}

/// A policy in a git repository. `reconcile update` pins its commit in the lock file.
#[derive(Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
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
        f.write_str("a path, \"builtin:NAME\", or a table with `git` or `path`")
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
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Table {
            git: Option<Address>,
            rev: Option<Revision>,
            path: Option<String>,
            optional: Option<bool>,
        }
        match Table::deserialize(MapAccessDeserializer::new(map))? {
            Table { git: Some(_), optional: Some(true), .. } => {
                Err(A::Error::custom("`optional` is for files; a pinned policy is the same on every machine"))
            }
            Table { git: Some(git), rev, path, .. } => Ok(Base::Git(GitBase { git, rev, path })),
            Table { rev: None, path: Some(path), optional, .. } => {
                Ok(Base::Local(LocalBase { path, optional }))
            }
            _ => Err(A::Error::missing_field("git")),
        }
    }
}
