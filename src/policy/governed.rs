//! The key `harnesses`: which harnesses a policy governs.

use serde_json::Value;

use super::layers::{self, Layer};
use super::locked;
use crate::harness::HarnessName;
use crate::system::finding::{Code, Finding, RuleId};

const KEY: &str = "harnesses";

/// The last layer with a list decides. To drop a harness would switch off the rules that are locked for it.
pub fn by(layers: &[Layer]) -> Result<Vec<HarnessName>, Finding> {
    let mut governed = Vec::from(HarnessName::DEFAULT);
    let mut locks: Vec<(HarnessName, RuleId, &Layer)> = Vec::new();
    for layer in layers {
        if let Some(listed) = layer.get(&[KEY]) {
            governed = HarnessName::ALL.into_iter().filter(|harness| names(listed, *harness)).collect();
            if let Some((harness, rule, locker)) = locks.iter().find(|lock| !governed.contains(&lock.0)) {
                return Err(dropped(layer, *harness, rule, locker));
            }
        }
        for keys in locked::rules(&layer.tree) {
            let Some(rule) = layers::get(&layer.tree, &keys).filter(|rule| locked::is_locked(rule)) else {
                continue;
            };
            let is_for =
                |harness: &&HarnessName| rule.get("harness").is_none_or(|only| names(only, **harness));
            locks.extend(governed.iter().filter(is_for).map(|harness| (*harness, RuleId::new(&keys), layer)));
        }
    }
    Ok(governed)
}

fn names(list: &Value, harness: HarnessName) -> bool {
    list.as_array().is_some_and(|list| list.iter().any(|name| name == harness.key()))
}

fn dropped(layer: &Layer, harness: HarnessName, rule: &RuleId, locker: &Layer) -> Finding {
    let (title, source) = (harness.title(), &layer.source);
    let message =
        format!("{source} leaves {title} out of `{KEY}`, but {} locks {rule} for it", locker.source);
    let help = format!("list \"{}\" too; a harness that is not installed is skipped", harness.key());
    let finding = Finding::error(Code::RuleLocked, message).rule(rule).help(help);
    layer.file.point(finding, layer.file.span(&[KEY]), "left out here")
}
