//! What a harness has today, in the policy's terms.

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::declaration::Declaration;
use crate::rules::servers::ToolLists;
use crate::rules::spelling::Field;
use crate::rules::values::{ToolName, is_identifier};
use crate::system::finding::Finding;

#[derive(Default)]
pub struct Live {
    pub servers: Vec<LiveServer>,
    /// One for each definition, so a name can come twice.
    pub agents: Vec<Agent>,
    /// How many profiles the harness has, if it has such a thing.
    pub profiles: usize,
    /// What could not be read.
    pub findings: Vec<Finding>,
}

/// A server, with what a policy says of it besides how it starts.
pub struct LiveServer {
    pub declared: Declaration,
    pub enabled: bool,
    pub profile: Option<String>,
    /// Keys of the rule that only this harness gets, each with its path.
    pub own: Vec<(Vec<String>, Value)>,
    /// The keys of its entry that a rule can give only as `extra`.
    pub other_keys: Map<String, Value>,
}

pub struct Agent {
    pub name: String,
    pub file: Utf8PathBuf,
    /// The entries of its list that a rule can grant. None without a list.
    pub tools: Option<Vec<String>>,
    /// Why `tools` cannot be given as the whole list.
    pub partial: Option<&'static str>,
    /// What is taken away from the tools that it would otherwise have.
    pub denied: Vec<String>,
}

impl Live {
    pub fn keep<T>(&mut self, result: Result<T, Finding>) -> Option<T> {
        result.map_err(|finding| self.findings.push(finding)).ok()
    }
}

impl LiveServer {
    /// `described` are the keys of the entry that the harness turns into keys of the rule.
    pub fn new(declared: Declaration, enabled: bool, described: &[&str]) -> Self {
        let spelling = declared.spelling;
        let fields = [Field::Command, Field::Args, Field::Cwd, Field::Env, Field::Url, Field::Headers];
        let known =
            [&fields.map(|field| spelling.key(field)), &[spelling.transports().key][..], described].concat();
        let mut other_keys = declared.config.as_object().cloned().unwrap_or_default();
        other_keys.retain(|key, _| !known.contains(&key.as_str()));
        Self { declared, enabled, profile: None, own: Vec::new(), other_keys }
    }

    /// Turns the list of the tools that are never offered into `expose`, if that rebuilds it.
    pub fn describe_hidden(&mut self, lists: &ToolLists) {
        if let Some(tools) = self.take_names(lists.except) {
            tools.iter().for_each(|tool| self.set(&["expose", tool], "hidden"));
        }
    }

    /// Takes a list of distinct plain names out of the other keys.
    pub fn take_names(&mut self, key: &str) -> Option<IndexSet<String>> {
        let list = self.other_keys.get(key)?.as_array().filter(|list| !list.is_empty())?;
        let plain =
            list.iter().filter_map(Value::as_str).filter(|it| is_identifier(it) && !it.starts_with("mcp__"));
        let names: IndexSet<_> = plain.map(str::to_owned).collect();
        if names.len() < list.len() {
            return None;
        }
        self.other_keys.shift_remove(key);
        Some(names)
    }

    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        self.own.push((path.iter().map(|&key| key.to_owned()).collect(), value.into()));
    }
}

impl Agent {
    pub fn new(
        name: &str,
        file: &Utf8Path,
        list: Option<&[&str]>,
        is_grantable: impl Fn(&str) -> bool,
    ) -> Self {
        let is_tool = |tool: &&&str| ToolName::try_from(tool.to_string()).is_ok() && is_grantable(tool);
        let has_junk = list.is_some_and(|list| !list.iter().all(|tool| is_tool(&tool)));
        Self {
            name: name.to_owned(),
            file: file.to_owned(),
            tools: list.map(|list| list.iter().filter(is_tool).map(|&tool| tool.to_owned()).collect()),
            partial: has_junk.then_some("the list also has entries that a rule cannot grant"),
            denied: Vec::new(),
        }
    }
}
