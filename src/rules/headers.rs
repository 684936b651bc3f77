//! `header.set` and `header.remove`: any key of an agent's front matter.

use std::rc::Rc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::agents::AgentRule;
use super::values::is_identifier;
use super::{Problem, Rule, Survey};
use crate::document::{Slot, equal};
use crate::engine::{File, Goal};

/// Setting one of these takes tools away, so it outlasts its rule.
const DENIALS: [&str; 2] = ["disallowedTools", "excludeTools"];

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, expecting = "a table with `set` or `remove`")]
pub struct HeaderKeys {
    /// Keys of the front matter, with the values that they should have.
    pub set: IndexMap<String, Value>,
    /// Keys to take out of the front matter.
    pub remove: Vec<String>,
}

impl HeaderKeys {
    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.remove.is_empty()
    }

    pub(super) fn validate(&self) -> Result<(), Problem> {
        let refuse = |problem: String, remedy| Err(Problem("header", problem, remedy));
        for key in self.set.keys().chain(&self.remove) {
            if !is_identifier(key) || key.starts_with('-') || key.contains("---") {
                return refuse(format!("has {key:?} for a header's key"), "use letters, digits, _ and -");
            }
            if key == "tools" {
                let remedy = "use `tools.add`, `tools.remove` or `tools.exactly`";
                return refuse("changes `tools` as a key of the header".into(), remedy);
            }
            if key == "name" {
                return refuse(
                    "changes `name`, by which rules know an agent".into(),
                    "rename it in its file",
                );
            }
        }
        for (key, value) in &self.set {
            if self.remove.contains(key) {
                let remedy = "keep one of the two, or move each into the table of its harness";
                return refuse(format!("both sets and removes `{key}`"), remedy);
            }
            if value.to_string().contains("---") {
                let remedy = "write it without three dashes in a row, which would end the header";
                return refuse(format!("has --- in the value of `{key}`"), remedy);
            }
        }
        Ok(())
    }
}

/// What one rule asks of one key.
pub struct KeyEdit<'a> {
    pub rule: &'a Rule<AgentRule>,
    pub key: &'a str,
    pub goal: Goal,
}

impl<'a> KeyEdit<'a> {
    pub fn all_of(rule: &'a Rule<AgentRule>) -> impl Iterator<Item = Self> {
        let set = rule.header.set.iter().map(|(key, value)| (key, Goal::Is(value.clone())));
        let remove = rule.header.remove.iter().map(|key| (key, Goal::Absent));
        set.chain(remove).map(move |(key, goal)| Self { rule, key, goal })
    }

    fn slot(&self) -> Slot {
        Slot::Header { key: self.key.to_owned() }
    }

    pub fn is_met_by(&self, live: Option<&Value>) -> bool {
        match &self.goal {
            Goal::Is(value) => equal(Some(value), live),
            Goal::Absent => live.is_none(),
            Goal::Exists(_) | Goal::AsIs => true,
        }
    }

    pub fn is_met_in(&self, file: &File) -> bool {
        file.document.get(&self.slot()).is_ok_and(|live| self.is_met_by(live.as_ref()))
    }

    pub fn want(&self, survey: &mut Survey, file: &Rc<File>) {
        if DENIALS.contains(&self.key) {
            survey.want_denial(file, &self.rule.id, self.slot(), self.goal.clone());
        } else {
            survey.want(file, &self.rule.id, self.slot(), self.goal.clone());
        }
    }
}
