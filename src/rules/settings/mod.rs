//! `settings` rules: any key of a harness's settings.

mod wishes;

use std::collections::HashSet;
use std::rc::Rc;

use camino::Utf8PathBuf;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::checks::require;
use super::{Abilities, Existing, Kind, Problem, Rule, State, Survey};
use crate::document::{Format, Slot, canonical, depth};
use crate::engine::{Certainty, File, Goal, Lock, Want};
use crate::system::finding::{Code, Finding};
pub use wishes::{Change, Wish};

const MAX_DEPTH: usize = 32;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SettingRule {
    /// The path of keys, such as ["permissions", "deny"].
    pub key: Option<Vec<String>>,
    /// The whole value of the key.
    pub value: Option<Value>,
    /// Members to add to the array.
    pub add: Vec<Value>,
    /// Members to take out of the array.
    pub remove: Vec<Value>,
    /// A table, or a JSON file relative to the policy, to merge in at `key` or at the top. Objects merge by
    /// key, arrays gain members, and other values are set.
    pub merge: Option<Merge>,
    /// "absent" removes the key.
    pub state: Option<State>,
    /// Who wins when someone else has set the value.
    pub existing: Existing,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected the name of a JSON file, or a table")]
#[schemars(inline)]
pub enum Merge {
    /// The loader puts the file's content in its place.
    File(#[allow(dead_code, reason = "it is read from the layer")] String),
    Table(Map<String, Value>),
}

/// Where a harness keeps its settings.
pub struct SettingsFile {
    pub path: Utf8PathBuf,
    pub format: Format,
    pub lock: Option<Lock>,
    /// Refuses a rule whose value the harness would not take.
    pub check: fn(&Survey, &Rule<SettingRule>) -> Result<(), Finding>,
    pub own_list: Option<OwnList>,
}

/// A list whose members the harness knows by something other than their value.
pub struct OwnList {
    pub key: &'static str,
    /// Is handed what all rules add to the list and remove from it.
    pub want: fn(&mut Survey, &Rc<File>, &[&Wish]),
}

impl SettingsFile {
    pub fn open(&self, survey: &mut Survey) -> Option<Rc<File>> {
        let file = survey.read(&self.path, self.format)?;
        if let Some(lock) = &self.lock {
            survey.lock(&file, lock.clone());
        }
        Some(file)
    }
}

impl SettingRule {
    fn merged(&self) -> Option<&Map<String, Value>> {
        match &self.merge {
            Some(Merge::Table(table)) => Some(table),
            _ => None,
        }
    }

    /// Settings that hold just what the rule gives. Null if that is nothing.
    pub fn given(&self) -> Value {
        let value = match (&self.value, self.merged()) {
            (Some(value), _) => value.clone(),
            (_, Some(table)) => table.clone().into(),
            _ if self.add.is_empty() => return Value::Null,
            _ => self.add.clone().into(),
        };
        self.key.iter().flatten().rev().fold(value, |inner, key| json!({ key: inner }))
    }
}

impl Kind for SettingRule {
    fn validate(&self, _: &str) -> Result<(), Problem> {
        // A rule with only `claude.merge` has no key at all for the other harnesses.
        let needs_none = self.merge.is_some() || self.lacks().is_some();
        let has_key = self.key.as_ref().map_or(needs_none, |key| (1..=MAX_DEPTH).contains(&key.len()));
        require(
            has_key,
            "key",
            "has no `key` of 1 to 32 parts",
            "add a path such as key = [\"permissions\", \"deny\"]",
        )?;
        let members = !self.add.is_empty() || !self.remove.is_empty();
        require(
            !(members && self.value.is_some()),
            "value",
            "has `value` beside `add` or `remove`",
            "keep one of the two",
        )?;
        let sets = members || self.value.is_some();
        require(
            !(sets && self.merge.is_some()),
            "merge",
            "has `merge` beside `value`, `add` or `remove`",
            "give each a rule of its own",
        )?;
        require(
            !(self.state == Some(State::Absent) && (sets || self.merge.is_some())),
            "state",
            "has state = \"absent\" beside `value`, `add`, `remove` or `merge`",
            "keep one of the two; `remove` takes single members out",
        )?;
        require(
            self.merged().into_iter().flat_map(Map::values).all(|value| depth(value) < MAX_DEPTH),
            "merge",
            "merges values that are nested more than 32 levels deep",
            "flatten them",
        )?;
        let removed: HashSet<_> = self.remove.iter().map(canonical).collect();
        let both = !removed.is_empty() && self.add.iter().any(|added| removed.contains(&canonical(added)));
        require(!both, "remove", "both adds and removes the same member", "keep one of the two")
    }

    fn excludes() -> super::Excludes {
        &[
            ("value", &["add", "remove", "merge", "state"]),
            ("add", &["value", "merge", "state"]),
            ("remove", &["value", "merge", "state"]),
            ("merge", &["value", "add", "remove", "state"]),
            ("state", &["value", "add", "remove", "merge"]),
        ]
    }

    fn only_removes(&self) -> bool {
        self.state == Some(State::Absent)
    }

    fn lacks(&self) -> Option<&'static str> {
        let has_members = !self.add.is_empty() || !self.remove.is_empty();
        let asks = self.value.is_some() || has_members || self.merge.is_some() || self.only_removes();
        (!asks).then_some("a `value`, `add` or `remove`")
    }

    fn want(harness: &dyn Abilities, survey: &mut Survey) {
        let rules = &survey.rules.settings;
        let settings = match harness.settings() {
            Ok(_) if rules.is_empty() => return,
            Ok(settings) => settings,
            Err(why) => return survey.refuse(rules, "the key", why),
        };
        let Some(file) = settings.open(survey) else { return };
        let mut wishes = Vec::new();
        for rule in rules {
            if let Err(finding) = (settings.check)(survey, rule) {
                survey.doubt(&file, Certainty::Partial);
                let finding = finding.at(&file.path).rule(&rule.id);
                survey.report(survey.policy.point_at_rule(finding, &rule.id, "this rule"));
                continue;
            }
            if rule.merge.is_some() {
                survey.cover(&file);
            }
            report_dotted_key(survey, rule);
            wishes.extend(wishes::of(rule));
        }
        if let Some(contradiction) = wishes::clash(survey, &wishes) {
            return survey.report(contradiction);
        }
        let own_list = settings.own_list.as_ref();
        let (listed, plain): (Vec<_>, Vec<_>) =
            wishes.iter().partition(|wish| own_list.is_some_and(|list| wish.is_member_of(list.key)));
        plain.into_iter().for_each(|wish| wish.want(survey, &file));
        if let Some(list) = own_list.filter(|_| !listed.is_empty()) {
            (list.want)(survey, &file, &listed);
        }
    }
}

/// The `{}` and `[]` in what is merged. They come after all kinds of rule, since one that any rule fills
/// is no longer to be empty.
pub(super) fn want_empty_containers(harness: &dyn Abilities, survey: &mut Survey) {
    let Ok(settings) = harness.settings() else { return };
    for rule in survey.rules.settings.iter().filter(|rule| rule.merge.is_some()) {
        // The rule's other wants have reported what is wrong with it or with the file.
        let (Ok(()), Ok(file)) =
            ((settings.check)(survey, rule), survey.files.read(&settings.path, settings.format))
        else {
            continue;
        };
        for Wish { path, change, .. } in wishes::of(rule) {
            let Change::Empty(empty) = change else { continue };
            let slot = Slot::key(&path);
            let fills =
                |want: &Want| want.goal != Goal::Absent && (slot.spans(&want.slot) || want.slot.spans(&slot));
            // Our own containers are still there when the pruned file is surveyed, and go after that.
            let is_empty =
                |live: &Value| live == empty || (survey.has_created(&file, &slot) && is_hollow(live));
            let is_filled =
                file.document.get(&slot).is_ok_and(|live| live.is_some_and(|live| !is_empty(&live)));
            if !is_filled && !survey.target(&file).wants.iter().any(fills) {
                survey.want(&file, &rule.id, slot, Goal::Is(empty.clone()));
            }
        }
    }
}

fn is_hollow(value: &Value) -> bool {
    match value {
        Value::Object(table) => table.values().all(is_hollow),
        Value::Array(members) => members.is_empty(),
        _ => false,
    }
}

fn report_dotted_key(survey: &mut Survey, rule: &Rule<SettingRule>) {
    if let Some([dotted]) = rule.key.as_deref()
        && dotted.contains('.')
    {
        let verb = if rule.only_removes() { "removes" } else { "sets" };
        let message = format!("{} {verb} one top-level key with a dot in its name", rule.id);
        let help = format!("for a nested key, write key = {:?}", dotted.split('.').collect::<Vec<_>>());
        let finding = Finding::warning(Code::DottedKey, message).rule(&rule.id).help(help);
        survey.report(survey.policy.point_at_rule(finding, &rule.id, "this rule"));
    }
}
