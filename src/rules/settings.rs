//! `settings` rules: any key of a harness's settings.

use std::collections::HashSet;
use std::rc::Rc;

use camino::Utf8PathBuf;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::checks::require;
use super::{Abilities, Existing, Kind, Problem, Rule, Survey};
use crate::document::{Format, Slot, canonical};
use crate::engine::{Certainty, File, Goal, Lock, Want, contradiction};
use crate::system::finding::{Code, Finding};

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
    /// Who wins when someone else has set the value.
    pub existing: Existing,
}

/// Where a harness keeps its settings.
pub struct SettingsFile {
    pub path: Utf8PathBuf,
    pub format: Format,
    pub lock: Option<Lock>,
    /// Refuses a rule whose value the harness would not take.
    pub check: fn(&Survey, &Rule<SettingRule>) -> Result<(), Finding>,
}

impl Kind for SettingRule {
    fn validate(&self, _: &str) -> Result<(), Problem> {
        let has_key = self.key.as_ref().is_some_and(|key| (1..=32).contains(&key.len()));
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
        let removed: HashSet<_> = self.remove.iter().map(canonical).collect();
        let both = !removed.is_empty() && self.add.iter().any(|added| removed.contains(&canonical(added)));
        require(!both, "remove", "both adds and removes the same member", "keep one of the two")
    }

    fn excludes() -> super::Excludes {
        &[("value", &["add", "remove"]), ("add", &["value"]), ("remove", &["value"])]
    }

    fn lacks(&self) -> Option<&'static str> {
        let is_empty = self.value.is_none() && self.add.is_empty() && self.remove.is_empty();
        is_empty.then_some("a `value`, `add` or `remove`")
    }

    fn want(harness: &dyn Abilities, survey: &mut Survey) {
        let rules = &survey.rules.settings;
        let settings = match harness.settings() {
            Ok(settings) => settings,
            Err(why) => return survey.refuse(rules, "the key", why),
        };
        for rule in rules {
            let Some(file) = survey.read(&settings.path, settings.format) else {
                return;
            };
            if let Some(lock) = &settings.lock {
                survey.lock(&file, lock.clone());
            }
            match (settings.check)(survey, rule) {
                Ok(()) => want_key(survey, &file, rule),
                Err(finding) => {
                    survey.doubt(&file, Certainty::Partial);
                    let finding = finding.at(&file.path).rule(&rule.id);
                    survey.report(survey.policy.point_at_rule(finding, &rule.id, "this rule"));
                }
            }
        }
    }
}

fn want_key(survey: &mut Survey, file: &Rc<File>, rule: &Rule<SettingRule>) {
    let key = rule.key.as_deref().unwrap_or_default();
    if let Some(other) = survey.rules.settings.iter().find(|other| blocks_the_way(other, rule)) {
        let about = Slot::key(key).to_string();
        return survey.report(contradiction(survey.policy, [&other.id, &rule.id], &about));
    }
    if let [dotted] = key
        && dotted.contains('.')
    {
        let finding = Finding::warning(
            Code::DottedKey,
            format!("{} sets one top-level key with a dot in its name", rule.id),
        );
        let help = format!("for a nested key, write key = {:?}", dotted.split('.').collect::<Vec<_>>());
        survey.report(survey.policy.point_at_rule(finding.rule(&rule.id).help(help), &rule.id, "this rule"));
    }
    if let Some(value) = &rule.value {
        let want = survey.new_want(&rule.id, Slot::key(key), Goal::Is(value.clone()));
        survey.add(file, Want { yields: rule.existing.into(), ..want });
    }
    for member in &rule.add {
        survey.want(file, &rule.id, Slot::member(key, member.clone()), Goal::Is(true.into()));
    }
    for member in &rule.remove {
        survey.want(file, &rule.id, Slot::member(key, member.clone()), Goal::Absent);
    }
}

/// Whether `outer` puts something other than the object or array that `inner` needs on its path.
/// The planner would blame the file for that.
fn blocks_the_way(outer: &SettingRule, inner: &SettingRule) -> bool {
    let below =
        inner.key.as_deref().zip(outer.key.as_deref()).and_then(|(inner, outer)| inner.strip_prefix(outer));
    match (below, &outer.value) {
        (Some([]), Some(value)) => inner.value.is_none() && !value.is_array(),
        (Some([_, ..]), Some(value)) => !value.is_object(),
        (Some([_, ..]), None) => !outer.add.is_empty(),
        _ => false,
    }
}
