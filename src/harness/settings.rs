//! `settings` rules, on a harness's settings.json.

use std::rc::Rc;

use super::{File, Goal, Survey, Want, contradiction};
use crate::document::Slot;
use crate::finding::Finding;
use crate::policy::Rule;
use crate::policy::language::SettingRule;

pub fn want(survey: &mut Survey, file: &Rc<File>, rule: &Rule<SettingRule>) {
    let key = rule.key.as_deref().unwrap_or_default();
    if let Some(other) = survey.rules.settings.iter().find(|other| blocks_the_way(other, rule)) {
        let about = Slot::key(key).to_string();
        return survey.report(contradiction(survey.policy, [&other.id, &rule.id], &about));
    }
    if let [dotted] = key
        && dotted.contains('.')
    {
        let finding = Finding::warning(
            "dotted-key",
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
