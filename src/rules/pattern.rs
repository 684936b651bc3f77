//! Names and globs.

use std::borrow::Cow;

use globset::{GlobBuilder, GlobMatcher};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

/// A glob, which also matches its own text, since tool names can hold any of a glob's characters.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    text: String,
    /// Compiling takes longer than reading a file, so globs with only `*` do without.
    compiled: Option<GlobMatcher>,
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let compiled = match text.contains(['?', '[', '{']) {
            true => {
                let glob = GlobBuilder::new(&text).backslash_escape(true).build();
                Some(glob.map_err(|error| format!("this is not a glob: {}", error.kind()))?.compile_matcher())
            }
            false => None,
        };
        Ok(Self { text, compiled })
    }
}

impl Pattern {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, name: &str) -> bool {
        match &self.compiled {
            Some(glob) => self.text == name || glob.is_match(name),
            None => wildcard(&self.text, name),
        }
    }
}

impl JsonSchema for Pattern {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Pattern".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

pub fn any_matches(patterns: &[Pattern], name: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(name))
}

/// Whether `match` and `except` select a name.
pub fn selects(matches: Option<&[Pattern]>, except: &[Pattern], name: &str) -> bool {
    matches.is_none_or(|patterns| any_matches(patterns, name)) && !any_matches(except, name)
}

/// Matches with `*` as the only special character, as the harnesses do.
pub fn wildcard(pattern: &str, name: &str) -> bool {
    let Some((first, parts)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, last) = parts.rsplit_once('*').unwrap_or(("", parts));
    let rest = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    rest.and_then(|rest| middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}
