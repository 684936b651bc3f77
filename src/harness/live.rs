//! What a harness has today, in the policy's terms.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::rules::values::{Part, ToolName, is_variable_name};
use crate::system::finding::Finding;

#[derive(Default)]
pub struct Live {
    pub servers: Vec<Server>,
    /// One for each definition, so a name can come twice.
    pub agents: Vec<Agent>,
    /// How many profiles the harness has, if it has such a thing.
    pub profiles: usize,
    /// What could not be read.
    pub findings: Vec<Finding>,
}

/// Reads the value of the named key, unless it is something that a policy cannot say.
pub type Reader = fn(&str, &Value) -> Option<Vec<Part>>;

pub struct Server {
    pub name: String,
    pub file: Utf8PathBuf,
    /// As the harness spells it, secrets included.
    pub config: Value,
    pub reader: Reader,
    pub enabled: bool,
    pub profile: Option<String>,
    /// Keys of the rule that only this harness gets, each with its path.
    pub own: Vec<(Vec<String>, Value)>,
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

impl Server {
    pub fn new(name: &str, file: &Utf8Path, config: &Value, reader: Reader) -> Self {
        Self {
            name: name.to_owned(),
            file: file.to_owned(),
            config: config.clone(),
            reader,
            enabled: true,
            profile: None,
            own: Vec::new(),
        }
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

pub fn reference(name: &str) -> Option<Part> {
    is_variable_name(name).then(|| Part::Reference(name.to_owned()))
}
