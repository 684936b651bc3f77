//! What decides an agent's tools: OpenCode's defaults, then the global `permission`, then the agent's
//! own. The last key that fits a tool counts.

use std::fmt;
use std::rc::Rc;

use serde_json::{Map, Value, json};

use super::names::{self, EVERYTHING};
use crate::document::ranked::covers;
use crate::harness::members;
use crate::rules::names::overlap;

pub const PERMISSION: &str = "permission";
pub const TOOLS: &str = "tools";
pub const ALLOW: &str = "allow";
pub const DENY: &str = "deny";
pub const EXPLORER: &str = "explore";
/// These ask about a situation, and name no tool that a request would hold.
const NO_TOOLS: [&str; 5] = ["doom_loop", "external_directory", "list", "plan_enter", "plan_exit"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    BuiltIn,
    Global,
    Agent,
}

#[derive(Clone)]
pub struct Entry {
    pub key: String,
    /// An action, or one for each pattern of a call's argument.
    pub value: Value,
    pub origin: Origin,
}

impl Entry {
    fn actions(&self) -> Vec<(&str, &Value)> {
        match &self.value {
            Value::Object(patterns) => patterns.iter().map(|(pattern, it)| (pattern.as_str(), it)).collect(),
            action => vec![(EVERYTHING, action)],
        }
    }

    /// A tool of which only some calls are denied is still offered.
    pub fn hides(&self) -> bool {
        self.actions().last().is_some_and(|(pattern, action)| *pattern == EVERYTHING && *action == DENY)
    }
}

/// A `deny` or an `ask` for the calls of a tool whose argument fits a pattern.
pub struct Limit {
    pub key: String,
    pattern: String,
    action: Value,
}

impl fmt::Display for Limit {
    /// Without the pattern, which may be a command with a secret in it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let calls = if self.pattern == EVERYTHING { "" } else { "some calls of " };
        write!(f, "{} for {calls}\"{}\"", self.action, self.key)
    }
}

/// One table for each origin. They are shared, since every agent has the global one.
#[derive(Clone, Default)]
pub struct Permissions(Vec<Rc<[Entry]>>);

/// The one table that the older `tools` and `permission` make together.
pub fn table(tools: &Value, permission: &Value) -> Value {
    let mut table = Map::new();
    for (tool, is_on) in members(tools) {
        table.insert(names::governing(tool).to_owned(), if *is_on == true { ALLOW } else { DENY }.into());
    }
    table.extend(members(&spelled_out(permission)).map(|(key, value)| (key.clone(), value.clone())));
    table.into()
}

/// `permission: deny` is short for `"*": deny`.
pub fn spelled_out(permission: &Value) -> Value {
    if permission.is_string() { json!({ EVERYTHING: permission }) } else { permission.clone() }
}

impl Permissions {
    pub fn none() -> Self {
        Self::default()
    }

    /// What an agent of this name starts with.
    pub fn built_in(agent: &str) -> Self {
        let secrets = json!({ "*": ALLOW, "*.env": "ask", "*.env.*": "ask", "*.env.example": ALLOW });
        let defaults = json!({
            "*": ALLOW, "doom_loop": "ask", "external_directory": "ask", "question": DENY, "read": secrets,
        });
        let own = match agent {
            "build" => json!({ "question": ALLOW }),
            "plan" => json!({ "question": ALLOW, "edit": { "*": DENY, ".opencode/plans/*.md": ALLOW } }),
            "general" => json!({ "todowrite": DENY }),
            EXPLORER => json!({
                "*": DENY, "grep": ALLOW, "glob": ALLOW, "bash": ALLOW, "webfetch": ALLOW, "websearch": ALLOW,
                "read": ALLOW, "external_directory": "ask",
            }),
            _ => Value::Null,
        };
        Self::none().then(&defaults, Origin::BuiltIn).then(&own, Origin::BuiltIn)
    }

    pub fn then(mut self, table: &Value, origin: Origin) -> Self {
        let entries = members(table).filter(|(_, value)| **value != json!({}));
        let entries = entries.map(|(key, value)| Entry { key: key.clone(), value: value.clone(), origin });
        self.0.push(entries.collect());
        self
    }

    pub fn followed_by(mut self, later: &Self) -> Self {
        self.0.extend(later.0.iter().cloned());
        self
    }

    fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.0.iter().flat_map(|table| table.iter())
    }

    /// A subagent gets two tools only where a key names them, and none of `primary_only`.
    pub fn as_subagent<'a>(&self, primary_only: impl Iterator<Item = &'a str>) -> Self {
        let unnamed =
            ["task", "todowrite"].into_iter().filter(|tool| self.entries().all(|it| it.key != *tool));
        let denied: Value = unnamed.chain(primary_only).map(|tool| (tool, DENY)).collect();
        self.clone().then(&denied, Origin::BuiltIn)
    }

    /// The entry that has the last word on a tool, or on all of a wildcard.
    pub fn decisive(&self, key: &str) -> Option<&Entry> {
        self.entries().rfind(|entry| covers(&entry.key, key))
    }

    pub fn offers(&self, key: &str) -> bool {
        self.decisive(key).is_none_or(|entry| !entry.hides())
    }

    /// An entry by which some tool is offered that fits the key and none of `spared`.
    pub fn leak(&self, key: &str, spared: &[String]) -> Option<&Entry> {
        let mut settled: Vec<_> = spared.iter().map(String::as_str).chain(NO_TOOLS).collect();
        for entry in self.entries().rev().filter(|entry| overlap(&entry.key, key)) {
            let decides_all = covers(&entry.key, key);
            let shared = if decides_all { key } else { &entry.key };
            if !entry.hides() && !settled.iter().any(|other| covers(other, shared)) {
                return Some(entry);
            }
            if decides_all {
                break;
            }
            settled.push(&entry.key);
        }
        None
    }

    /// One value that says all that the entries say of a key.
    pub fn value_for(&self, key: &str) -> Value {
        let mut patterns = Map::new();
        for (pattern, action) in self.entries().filter(|it| covers(&it.key, key)).flat_map(Entry::actions) {
            if pattern == EVERYTHING {
                patterns.clear();
            }
            patterns.shift_remove(pattern);
            patterns.insert(pattern.to_owned(), action.clone());
        }
        match patterns.get(EVERYTHING) {
            Some(action) if patterns.len() == 1 => action.clone(),
            _ => patterns.into(),
        }
    }

    /// The exceptions that an agent's own entry for a wildcard would overrule, unless it repeats them.
    pub fn exceptions(&self, key: &str) -> Vec<(String, Value)> {
        let narrower = self.entries().filter(|entry| entry.key != key && covers(key, &entry.key));
        let valued = narrower.map(|entry| (entry.key.clone(), self.value_for(&entry.key)));
        let distinct: Map<_, _> = valued.filter(|(_, value)| *value != ALLOW).collect();
        distinct.into_iter().collect()
    }

    /// The entry and the action that have the last word on some calls of a tool.
    fn verdict(&self, key: &str, pattern: &str) -> Option<(&Entry, &Value)> {
        self.entries().rev().filter(|entry| covers(&entry.key, key)).find_map(|entry| {
            let fitting = entry.actions().into_iter().rfind(|(own, _)| covers(own, pattern));
            fitting.map(|(_, action)| (entry, action))
        })
    }

    /// The entry by which the calls are less restricted than the limit says.
    pub fn lifter(&self, limit: &Limit) -> Option<&Entry> {
        let (entry, action) = self.verdict(&limit.key, &limit.pattern)?;
        (*action != limit.action && *action != DENY).then_some(entry)
    }

    /// Those that no later key lifts.
    pub fn limits(&self) -> Vec<Limit> {
        let mut limits = Vec::new();
        for entry in self.entries() {
            for (pattern, action) in entry.actions().into_iter().filter(|(_, action)| **action != ALLOW) {
                limits.push(Limit {
                    key: entry.key.clone(),
                    pattern: pattern.to_owned(),
                    action: action.clone(),
                });
            }
        }
        limits.retain(|limit| self.lifter(limit).is_none());
        limits
    }

    /// The limits of one origin, as they bear on one tool.
    pub fn limits_on(&self, key: &str, origin: Origin) -> Vec<Limit> {
        let mut limits = Self::none().then(&json!({ key: self.value_for(key) }), origin).limits();
        limits.retain(|limit| self.verdict(key, &limit.pattern).is_some_and(|(it, _)| it.origin == origin));
        limits
    }

    /// The built-in tools that are offered, and the keys by which the agent itself is given others.
    pub fn listed(&self) -> Vec<&str> {
        let own =
            self.entries().filter(|entry| entry.origin == Origin::Agent).map(|entry| entry.key.as_str());
        let others = own.filter(|key| !names::BUILT_IN.contains(key) && !NO_TOOLS.contains(key));
        names::BUILT_IN.into_iter().chain(others).filter(|key| self.offers(key)).collect()
    }
}
