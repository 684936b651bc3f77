//! What a restore cannot take back: hooks that this machine did not install, and the package in a harness.

use camino::Utf8Path;

use super::Run;
use crate::engine::plan::{Plan, Purpose};
use crate::engine::{Files, script};
use crate::harness::HarnessName;
use crate::system::disk::{self, MEGABYTE};
use crate::system::finding::{Code, Finding};
use crate::system::npm::PACKAGE;

impl Run<'_> {
    pub(super) fn leftovers(&self, plan: &Plan) -> Vec<Finding> {
        let covers_hooks = self.only.rules.is_empty() || self.only.rules.iter().any(|rule| rule == "session");
        if self.purpose != Purpose::Restore || !covers_hooks || !self.only.files.is_empty() || plan.is_void()
        {
            return Vec::new();
        }
        let (files, mut findings) = (Files::default(), Vec::new());
        for harness in &self.harnesses {
            let name = harness.name();
            for path in harness.hook_files(&files).iter().filter(|path| keeps_a_hook(path, name, plan)) {
                let message = "a hook of reconcile stays, because it came with the file or was edited since";
                let help = "delete the hook, unless other machines share this file and need it";
                findings
                    .push(Finding::note(Code::HooksLeft, message).at(path).harness(name.key()).help(help));
            }
            if harness.has_package(&files) {
                let effect = if self.only.is_everything() { "" } else { ", and goes on repairing" };
                let message = format!("the package {PACKAGE} stays installed in {}{effect}", name.title());
                let help = format!(
                    "remove it with {}'s own command, before you delete any of its files",
                    name.title()
                );
                findings.push(Finding::note(Code::HooksLeft, message).harness(name.key()).help(help));
            }
        }
        findings
    }
}

fn keeps_a_hook(path: &Utf8Path, harness: HarnessName, plan: &Plan) -> bool {
    let is_hook = |text: &str| script::is_ours(text) || text.contains(&format!(" hook {} ", harness.key()));
    match plan.changes.iter().find(|change| change.file.path == path) {
        Some(change) => change.document.exists() && is_hook(change.document.text()),
        None => disk::read(path, 16 * MEGABYTE).is_ok_and(|bytes| is_hook(&String::from_utf8_lossy(&bytes))),
    }
}
