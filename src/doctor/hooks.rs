//! Whether reconcile's own hooks are in place. What makes them void is a finding of the plan.

use indexmap::IndexMap;

use crate::engine::plan::{Plan, Reason};
use crate::system::finding::{Code, Finding};

/// One finding for each harness, at the first file that an apply would put hooks into.
pub fn missing(plan: &Plan, apply: &str) -> Vec<Finding> {
    let mut findings = IndexMap::new();
    for change in &plan.changes {
        let Some(edit) = change.edits.iter().find(|edit| edit.is_glue && edit.reason == Reason::Rule) else {
            continue;
        };
        let message = format!("the hooks of {} are missing, or are not those of this release", edit.rule);
        let finding = Finding::warning(Code::HooksMissing, message).at(&change.file.path).rule(&edit.rule);
        findings
            .entry(&change.harness)
            .or_insert(finding.harness(&change.harness).help(format!("run {apply}")));
    }
    findings.into_values().collect()
}
