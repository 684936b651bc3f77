//! What the harnesses make of a finished plan: the changes that they veto, and what will still not work.

use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;

use super::{Part, Plan};
use crate::finding::Finding;
use crate::harness::{File, Files};
use crate::policy::{HarnessName, Policy};

/// Drops the changes that would break a harness, until those that are left are safe together.
pub fn veto(parts: &[Part], files: &Files, plan: &mut Plan) {
    while let (Some(planned), changed) = outcome(files, plan) {
        for harness in parts.iter().flat_map(|part| part.harnesses) {
            for finding in harness.vetoes(files, &planned, &changed) {
                plan.changes.retain(|change| finding.path.as_ref() != Some(&change.file.path));
                plan.findings.push(finding.harness(harness.name().key()));
            }
        }
        if plan.changes.len() == changed.len() {
            return;
        }
    }
}

pub fn review(parts: &[Part], files: &Files, plan: &mut Plan) {
    let (planned, changed) = outcome(files, plan);
    for part in parts {
        for harness in part.harnesses {
            let rules = part.policy.rules(harness.name());
            let findings = harness.review(rules, planned.as_ref().unwrap_or(files), &changed);
            plan.findings.extend(findings.into_iter().map(|finding| finding.harness(harness.name().key())));
        }
    }
}

/// The rules that found nothing in any harness that they were tried on.
pub fn unmatched(part: &Part, matched: &foldhash::HashSet<Arc<str>>) -> Vec<Finding> {
    let required = part.harnesses.iter().flat_map(|harness| part.policy.rules(harness.name()).selecting());
    let finding = |id: &Arc<str>| {
        let help = "check its `match`, `holds` and `starts_with`, or mark it `optional = true`";
        part.policy.point_at_rule(
            Finding::warning("rule-unmatched", format!("{id} matches nothing")).rule(id).help(help),
            id,
            "this rule",
        )
    };
    required.filter(|id| !matched.contains(*id)).map(finding).collect()
}

/// The files as the plan leaves them, if it changes any, and those that it changes as they are now.
fn outcome(files: &Files, plan: &Plan) -> (Option<Files>, Vec<Rc<File>>) {
    let documents = plan.changes.iter().map(|change| (change.file.real.as_str(), &change.document)).collect();
    let changed = plan.changes.iter().map(|change| change.file.clone()).collect();
    ((!plan.changes.is_empty()).then(|| files.with(&documents)), changed)
}

/// The rules that select something, but ask nothing of it in any harness.
pub fn idle(policy: &Policy) -> Vec<Finding> {
    let mut asks = IndexMap::<&Arc<str>, (bool, &str)>::new();
    for rules in HarnessName::ALL.map(|harness| policy.rules(harness)) {
        for rule in &rules.settings {
            let entry = asks.entry(&rule.id).or_insert((false, "give it a `value`, `add` or `remove`"));
            entry.0 |= rule.value.is_some() || !rule.add.is_empty() || !rule.remove.is_empty();
        }
        for rule in &rules.agents {
            let tools = &rule.tools;
            let entry = asks
                .entry(&rule.id)
                .or_insert((false, "give it `tools.add`, `tools.remove` or `tools.exactly`"));
            entry.0 |= tools.exactly.is_some() || !tools.add.is_empty() || !tools.remove.is_empty();
        }
    }
    let idle = asks.into_iter().filter(|(_, (asks, _))| !asks);
    idle.map(|(id, (_, help))| {
        let finding = Finding::warning("rule-empty", format!("{id} asks for nothing")).rule(id).help(help);
        policy.point_at_rule(finding, id, "this rule")
    })
    .collect()
}
