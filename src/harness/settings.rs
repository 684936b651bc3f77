//! `settings` rules, on a harness's settings.json.

use std::rc::Rc;

use super::{File, Goal, Survey};
use crate::document::Slot;
use crate::policy::Rule;
use crate::policy::language::SettingRule;

pub fn want(survey: &mut Survey, file: &Rc<File>, rule: &Rule<SettingRule>) {
    let key = rule.key.as_deref().unwrap_or_default();
    if let Some(value) = &rule.value {
        survey.want_unless_set(file, &rule.id, Slot::key(key), Goal::Is(value.clone()), rule.existing.into());
    }
    for member in &rule.add {
        survey.want(file, &rule.id, Slot::member(key, member.clone()), Goal::Is(true.into()));
    }
    for member in &rule.remove {
        survey.want(file, &rule.id, Slot::member(key, member.clone()), Goal::Absent);
    }
}
