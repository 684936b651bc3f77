//! A `settings` rule, taken apart into what it wishes for single keys and members.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value;

use super::SettingRule;
use crate::document::Slot;
use crate::engine::{File, Goal, Want, contradiction};
use crate::rules::{Kind, Rule, Survey};
use crate::system::finding::Finding;

pub struct Wish<'a> {
    pub rule: &'a Rule<SettingRule>,
    pub path: Vec<&'a str>,
    pub change: Change<'a>,
}

#[derive(Clone, Copy)]
pub enum Change<'a> {
    Set(&'a Value),
    Unset,
    Add(&'a Value),
    Remove(&'a Value),
    /// An object or an array with nothing in it, which is merged by creating it.
    Empty(&'a Value),
}

pub fn of(rule: &Rule<SettingRule>) -> Vec<Wish<'_>> {
    let key: Vec<_> = rule.key.iter().flatten().map(String::as_str).collect();
    let mut changes: Vec<_> = rule.value.iter().map(Change::Set).collect();
    changes.extend(rule.add.iter().map(Change::Add));
    changes.extend(rule.remove.iter().map(Change::Remove));
    changes.extend(rule.only_removes().then_some(Change::Unset));
    let mut wishes = changes.into_iter().map(|change| Wish { rule, path: key.clone(), change }).collect();
    for (name, value) in rule.merged().into_iter().flatten() {
        merge(rule, &[&key[..], &[name]].concat(), value, &mut wishes);
    }
    wishes
}

fn merge<'a>(rule: &'a Rule<SettingRule>, path: &[&'a str], value: &'a Value, wishes: &mut Vec<Wish<'a>>) {
    let wish = |change| Wish { rule, path: path.to_vec(), change };
    match value {
        Value::Object(table) if !table.is_empty() => {
            for (key, inner) in table {
                merge(rule, &[path, &[key]].concat(), inner, wishes);
            }
        }
        Value::Array(members) if !members.is_empty() => {
            wishes.extend(members.iter().map(Change::Add).map(wish))
        }
        Value::Object(_) | Value::Array(_) => wishes.push(wish(Change::Empty(value))),
        _ => wishes.push(wish(Change::Set(value))),
    }
}

impl Wish<'_> {
    pub fn is_member_of(&self, list: &str) -> bool {
        self.path == [list] && matches!(self.change, Change::Add(_) | Change::Remove(_))
    }

    pub fn want(&self, survey: &mut Survey, file: &Rc<File>) {
        let (path, id) = (&self.path, &self.rule.id);
        match self.change {
            Change::Set(value) => {
                let want = survey.new_want(id, Slot::key(path), Goal::Is(value.clone()));
                survey.add(file, Want { yields: self.rule.existing.into(), ..want });
            }
            Change::Unset => survey.want(file, id, Slot::key(path), Goal::Absent),
            Change::Add(member) => {
                survey.want(file, id, Slot::member(path, member.clone()), Goal::Is(true.into()))
            }
            Change::Remove(member) => survey.want(file, id, Slot::member(path, member.clone()), Goal::Absent),
            Change::Empty(_) => {}
        }
    }
}

/// Where one wish puts something other than the object or array that another needs on its path. The
/// planner would blame the file for that.
pub fn clash(survey: &Survey, wishes: &[Wish]) -> Option<Finding> {
    let (mut no_object, mut no_array) = (HashMap::new(), HashMap::new());
    for wish in wishes {
        let (may_be_object, may_be_array) = match wish.change {
            Change::Set(value) => (value.is_object(), value.is_array()),
            Change::Add(_) => (false, true),
            _ => continue,
        };
        if !may_be_object {
            no_object.entry(&wish.path[..]).or_insert(wish.rule);
        }
        if !may_be_array {
            no_array.entry(&wish.path[..]).or_insert(wish.rule);
        }
    }
    wishes.iter().find_map(|Wish { rule, path, change }| {
        let mut other = (1..path.len()).find_map(|depth| no_object.get(&path[..depth]));
        if matches!(change, Change::Add(_) | Change::Remove(_)) {
            other = other.or(no_array.get(&path[..]));
        }
        Some(contradiction(survey.policy, [&other?.id, &rule.id], &Slot::key(path).to_string()))
    })
}
