//! `locked = true`: a later layer may say the same again, and nothing else.

use serde_json::Value;

use super::git::Repositories;
use super::layers::{self, Layer, Table};
use crate::harness::HarnessName;
use crate::rules::{NAMED_SECTIONS, SINGLE_SECTIONS};
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding, RuleId};

/// All layers as one tree.
pub fn merged(
    layers: &[Layer],
    environment: &Environment,
    from: &dyn Repositories,
) -> Result<Table, Finding> {
    let mut tree = Table::new();
    for (index, layer) in layers.iter().enumerate() {
        let earlier = &layers[..index];
        let locked: Vec<_> = rules(&layer.tree)
            .filter_map(|keys| {
                Some((layers::get(&tree, &keys).filter(|rule| is_locked(rule))?.clone(), keys))
            })
            .collect();
        layers::lay(&mut tree, layer);
        for (before, keys) in locked {
            let after = layers::get(&tree, &keys).unwrap_or(&Value::Null);
            // The same `source` in another file is another folder.
            let folder = |layer: &Layer, keys: &[&str]| {
                let folder = layer.source.relative(layer.get(keys)?.as_str()?, environment, from);
                Some(folder.ok().map(|folder| folder.identity()))
            };
            let is_moved = |inside: &[&str]| {
                let keys = [&keys[..], inside].concat();
                folder(layer, &keys)
                    .is_some_and(|new| Some(new) != earlier.iter().rev().find_map(|old| folder(old, &keys)))
            };
            let own = HarnessName::ALL.map(|harness| vec![harness.key(), "source"]);
            let moved = || [vec!["source"]].into_iter().chain(own).find(|inside| is_moved(inside));
            if let Some(inside) = difference(&before, after, 0).or_else(moved) {
                return Err(overridden(&keys, &inside, earlier, layer));
            }
        }
    }
    tree.shift_remove("extends");
    Ok(tree)
}

pub fn is_locked(rule: &Value) -> bool {
    rule.get("locked") == Some(&true.into())
}

/// The keys of each rule in a tree.
pub fn rules(tree: &Table) -> impl Iterator<Item = Vec<&str>> {
    let named = NAMED_SECTIONS.iter().copied().flat_map(|section| {
        let rules = tree.get(section).and_then(Value::as_object).into_iter().flatten();
        rules.map(move |(name, _)| vec![section, name.as_str()])
    });
    named
        .chain(SINGLE_SECTIONS.iter().copied().filter(|name| tree.contains_key(*name)).map(|name| vec![name]))
}

/// The keys of the first value that differs.
fn difference<'a>(before: &'a Value, after: &'a Value, depth: usize) -> Option<Vec<&'a str>> {
    let (Value::Object(old), Value::Object(new)) = (before, after) else {
        return (before != after).then(Vec::new);
    };
    new.keys().chain(old.keys()).find_map(|key| {
        let inside = match (old.get(key), new.get(key)) {
            (Some(old), Some(new)) => difference(old, new, depth + 1)?,
            (None, Some(Value::Bool(true))) if depth == 0 && key == "enabled" => return None,
            _ => Vec::new(),
        };
        Some([vec![key.as_str()], inside].concat())
    })
}

fn overridden(rule: &[&str], inside: &[&str], earlier: &[Layer], layer: &Layer) -> Finding {
    let (id, lock) = (RuleId::new(rule), [rule, &["locked"]].concat());
    let locker = earlier.iter().find(|layer| layer.get(&lock) == Some(&true.into())).unwrap_or(layer);
    let message =
        format!("{} changes `{}` of {id}, which {} locks", layer.source, inside.join("."), locker.source);
    let finding = Finding::error(Code::RuleLocked, message)
        .rule(&id)
        .help("remove the change, or have the lock lifted where it is set");
    let finding = layer.file.point(finding, layer.file.span(&[rule, inside].concat()), "changed here");
    locker.file.point(finding, locker.file.span(&lock), "locked here")
}
