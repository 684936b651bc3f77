//! A harness's settings as a JSON file to merge, without their secrets.

use std::collections::HashSet;

use camino::Utf8Path;
use serde_json::{Map, Value};

use super::draft::{Draft, Rule};
use super::hooks;
use crate::document::canonical;
use crate::harness::HarnessName;
use crate::harness::inventory::{SERVERS_APART, Settings, left_out};
use crate::init::literal::{self, holds_secret};
use crate::init::spell::{self, fits_toml};
use crate::report::escape;
use crate::rules::SourceFile;
use crate::rules::values::is_variable_name;
use crate::system::finding::Level;

pub fn add(draft: &mut Draft, harness: HarnessName, settings: &Settings, mut values: Map<String, Value>) {
    values.retain(|key, value| {
        let why = (settings.refuses)(key, value);
        let loss = why.filter(|why| *why != SERVERS_APART);
        draft.findings.extend(loss.map(|why| left_out(&format!("the key {key}"), why).at(&settings.path)));
        why.is_none()
    });
    let hook_rules = hooks::take(draft, settings, &mut values);
    let mut sieve = Sieve { draft, file: &settings.path, path: Vec::new(), whole: Vec::new() };
    sieve.object(&mut values);
    let mut whole = sieve.whole;
    whole.sort_by(|a, b| a.0.cmp(&b.0));
    if let Some((key, value)) = settings.merged_last.and_then(|key| values.shift_remove_entry(key)) {
        values.insert(key, value);
    }
    put_hollow_last(&mut values);
    if !values.is_empty() {
        let path = format!("{}/settings.json", harness.key());
        let lines = vec![spell::pair(&["merge"], path.as_str())];
        let mut rule = Rule::new(draft.free_id("settings", harness.key()), vec![harness], lines);
        let bytes = escape::in_json(&format!("{:#}\n", Value::Object(values))).into_bytes();
        rule.files.push(SourceFile { path: path.into(), bytes, ..SourceFile::default() });
        draft.rules.push(rule);
    }
    for (key, value) in whole {
        let id = draft.free_id("settings", &format!("{} {}", harness.key(), key.join(" ")));
        let why = spell::comment("not merged, which would drop the members that it repeats");
        let lines = vec![spell::pair(&["key"], key), why, spell::pair(&["value"], value)];
        draft.rules.push(Rule::new(id, vec![harness], lines));
    }
    for hook in hook_rules {
        draft.rules.push(Rule::new(draft.free_id("hooks", &hook.name), vec![harness], hook.lines));
    }
}

/// A merge creates empty objects and arrays last, so a rebuilt machine would export another order.
fn put_hollow_last(members: &mut Map<String, Value>) {
    members.values_mut().filter_map(Value::as_object_mut).for_each(put_hollow_last);
    let (mut hollow, filled): (Vec<_>, Vec<_>) =
        std::mem::take(members).into_iter().partition(|(_, value)| is_hollow(value));
    hollow.sort_by(|a, b| a.0.cmp(&b.0));
    members.extend(filled.into_iter().chain(hollow));
}

fn is_hollow(value: &Value) -> bool {
    match value {
        Value::Object(members) => members.values().all(is_hollow),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

/// Takes out of the settings what a merge must not or cannot bring.
struct Sieve<'a> {
    draft: &'a mut Draft,
    file: &'a Utf8Path,
    path: Vec<String>,
    /// Arrays that have to be set as a whole.
    whole: Vec<(Vec<String>, Value)>,
}

impl Sieve<'_> {
    fn object(&mut self, members: &mut Map<String, Value>) {
        members.retain(|key, value| {
            if literal::in_text(key) {
                self.withhold("a key of");
                return false;
            }
            self.path.push(key.clone());
            let stays = self.value(value);
            self.path.pop();
            stays
        });
    }

    /// False if nothing of the value stays.
    fn value(&mut self, value: &mut Value) -> bool {
        match value {
            Value::Object(members) if !members.is_empty() => {
                self.object(members);
                !members.is_empty()
            }
            Value::Array(items) if !items.is_empty() => self.array(items),
            _ if self.is_secret(value) => {
                self.withhold("the value of");
                if let [.., table, name] = &self.path[..]
                    && table == "env"
                    && is_variable_name(name)
                {
                    self.draft.withheld.insert(name.clone());
                }
                false
            }
            _ => true,
        }
    }

    fn array(&mut self, items: &mut Vec<Value>) -> bool {
        let count = items.len();
        items.retain(|item| !self.is_secret(item));
        let is_command_line = items.iter().filter_map(Value::as_str).any(|word| word.starts_with('-'));
        // What is left of a command line would mean something else.
        if is_command_line && (items.len() < count || self.is_secret(&items.clone().into())) {
            self.withhold("the value of");
            return false;
        }
        if items.len() < count {
            self.withhold("a member of");
        }
        let mut seen = HashSet::new();
        let distinct: Vec<_> = items.iter().filter(|item| seen.insert(canonical(item))).cloned().collect();
        if distinct.len() < items.len() {
            let is_a_set = matches!(self.path[0].as_str(), "permissions" | "hooks" | "packages");
            if !is_a_set && items.len() == count && items.iter().all(fits_toml) {
                self.whole.push((self.path.clone(), items.clone().into()));
                return false;
            }
            let what = format!("a member of {}", self.path.join("."));
            self.draft.findings.push(left_out(&what, "it repeats an earlier one").at(self.file));
            *items = distinct;
        }
        !items.is_empty()
    }

    fn is_secret(&self, value: &Value) -> bool {
        holds_secret(&self.path.iter().map(String::as_str).collect::<Vec<_>>(), value)
    }

    fn withhold(&mut self, part: &str) {
        let place = if self.path.is_empty() { "the settings".to_owned() } else { self.path.join(".") };
        let finding = left_out(&format!("{part} {place}"), "it may hold a secret");
        self.draft.findings.push(finding.level(Level::Warning).at(self.file));
    }
}
