//! Locked rules that do not hold because their harness is not there yet, or has only just arrived.

use super::{Run, checked_alone};
use crate::engine::Rulebook;
use crate::harness::{self, HarnessName};
use crate::system::finding::{Code, Finding};

impl Run<'_> {
    pub(super) fn waiting_locks(&self) -> Vec<Finding> {
        if checked_alone(self.environment, self.selection, self.purpose, self.policy.governed()).is_some() {
            return Vec::new();
        }
        let only = &self.selection.harness;
        let mut findings = Vec::new();
        for name in HarnessName::among(only).filter(|name| self.policy.governs(*name)) {
            let ids = self.policy.locked_for(name);
            if ids.is_empty() || !harness::find(self.environment, &[name]).is_empty() {
                continue;
            }
            let message = format!(
                "there is no folder of {} yet, so what is locked for it is not applied: {}",
                name.title(),
                ids.join(", ")
            );
            let help = "after its first start, run `reconcile --apply`";
            findings.push(Finding::note(Code::LockWaiting, message).harness(name.key()).help(help));
        }
        findings
    }

    /// For a hook, which leaves these harnesses alone: the locked rules that one of them lacks.
    pub fn due_locks(&self, untouched: &[HarnessName]) -> Vec<Finding> {
        if untouched.is_empty() || !self.policy.has_locks() {
            return Vec::new();
        }
        let plan = self.plan();
        let mut findings = Vec::new();
        for name in untouched {
            let changes = plan.changes.iter().filter(|change| change.harness == name.key());
            let mut edits = changes.flat_map(|change| &change.edits);
            if let Some(edit) = edits.find(|edit| self.policy.is_locked(&edit.rule)) {
                let message = format!("the locked rule {} is not applied to {}", edit.rule, name.title());
                findings.push(Finding::warning(Code::ApplyDue, message).help("run `reconcile --apply`"));
            }
        }
        findings
    }
}
