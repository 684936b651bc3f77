//! A harness whose folder is gone, although edits of ours were in it.

use super::Run;
use crate::engine::Owner;
use crate::engine::ledger::Ledger;
use crate::engine::receipt::Receipt;
use crate::harness::HarnessName;
use crate::system::finding::{Code, Finding};

impl Run<'_> {
    /// A harness that was never here is skipped in silence. One that has vanished must not pass for checked.
    pub(super) fn vanished(&self, ledger: &Ledger, receipts: &[Receipt]) -> Vec<Finding> {
        let is_missing = |name: &HarnessName| {
            self.policy.governs(*name)
                && !self.policy.rules(*name).all().is_empty()
                && self.harnesses.iter().all(|harness| harness.name() != *name)
        };
        let was_edited = |name: &HarnessName| {
            let is_gone = |owner: &Owner| {
                owner.harness == name.key()
                    && owner.project.is_none()
                    && owner.folders.first().is_some_and(|folder| !folder.exists())
            };
            ledger.claims().any(|claim| is_gone(&claim.owner))
                || receipts.iter().any(|receipt| receipt.misses_a_file_of(name.key()))
        };
        let finding = |name: HarnessName| {
            let message = format!("the folder of {} is gone, so its rules were not checked", name.title());
            let help = format!("put it back, or give the policy a `harnesses` without \"{}\"", name.key());
            Finding::warning(Code::NoHarness, message).harness(name.key()).help(help)
        };
        HarnessName::among(&self.selection.harness)
            .filter(is_missing)
            .filter(was_edited)
            .map(finding)
            .collect()
    }
}
