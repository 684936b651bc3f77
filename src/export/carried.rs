//! Rules of the policy in force that no file describes: the session hooks, roles, and edits to an
//! installer's files. Without them, the exported policy would take those back.

use serde_json::{Map, Value};

use super::draft::{Draft, Rule};
use crate::harness::HarnessName;
use crate::init::literal::holds_secret;
use crate::init::spell;
use crate::policy::Policy;
use crate::system::finding::RuleId;

/// Adds what the policy says under this id, for these harnesses. False if that adds nothing.
pub fn add(draft: &mut Draft, policy: &Policy, id: &RuleId, harnesses: &[HarnessName]) -> bool {
    let count = draft.rules.len();
    match id.keys()[..] {
        // Which hooks there are depends on the index.
        ["session"] => {
            add_rule(draft, policy, id, harnesses);
            add_rule(draft, policy, &RuleId::new(&["index"]), harnesses);
        }
        ["roles"] => {
            let roles = policy.tree().get("roles").and_then(Value::as_object);
            for name in roles.into_iter().flat_map(Map::keys) {
                add_rule(draft, policy, &RuleId::new(&["roles", name]), harnesses);
            }
        }
        _ => add_rule(draft, policy, id, harnesses),
    }
    draft.rules.len() > count
}

fn add_rule(draft: &mut Draft, policy: &Policy, id: &RuleId, harnesses: &[HarnessName]) {
    let Some(mut table) = table(policy, id) else { return };
    let applies = |harness: &HarnessName| policy.rules(*harness).all().iter().any(|rule| rule.id == *id);
    let harnesses: Vec<_> = harnesses.iter().copied().filter(applies).collect();
    table.retain(|key, _| match HarnessName::from_key(key) {
        Some(harness) => harnesses.contains(&harness),
        None => key != "harness" && key != "locked",
    });
    let mut pairs = Vec::new();
    flatten(&[], &table, &mut pairs);
    let names_files =
        pairs.iter().any(|(path, _)| matches!(path[..], ["source" | "merge"] | [_, "source" | "merge"]));
    let mut place = id.keys();
    // A `settings` rule's value is judged by the key that it goes to.
    place.extend(table.get("key").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str));
    let is_secret = |(path, value): &(Vec<&str>, &Value)| match path[..] {
        [.., "value" | "add"] => holds_secret(&place, value),
        _ => holds_secret(path, value),
    };
    if harnesses.is_empty() || names_files || pairs.iter().any(is_secret) {
        return;
    }
    let id = match id.keys()[..] {
        [section @ ("agents" | "blocks" | "lines" | "settings"), name] => draft.free_id(section, name),
        _ if draft.has(id) => return,
        _ => id.clone(),
    };
    let lines = pairs.into_iter().map(|(path, value)| spell::pair(&path, value.clone())).collect();
    draft.rules.push(Rule::new(id, harnesses, lines));
}

/// Whom the hooks remind of a skill, as lines of its rule.
pub fn reminders(policy: &Policy, skill: &str) -> Vec<String> {
    let table = table(policy, &RuleId::new(&["skills", skill])).unwrap_or_default();
    let keys = ["remind", "remind_agents"].into_iter();
    keys.filter_map(|key| Some(spell::pair(&[key], table.get(key)?.clone()))).collect()
}

fn table(policy: &Policy, id: &RuleId) -> Option<Map<String, Value>> {
    let mut table = policy.tree();
    for key in id.keys() {
        table = table.get(key)?.as_object()?;
    }
    Some(table.clone())
}

fn flatten<'a>(above: &[&'a str], table: &'a Map<String, Value>, pairs: &mut Vec<(Vec<&'a str>, &'a Value)>) {
    for (key, value) in table {
        let path = [above, &[key.as_str()]].concat();
        match value {
            Value::Object(inner) if !inner.is_empty() && key != "value" => flatten(&path, inner, pairs),
            _ => pairs.push((path, value)),
        }
    }
}
