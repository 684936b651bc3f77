//! Which receipts have a part in a run, and the note for files in git that none can cover.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Part, Run};
use crate::engine::ledger::Ledger;
use crate::engine::plan::{Plan, Purpose};
use crate::engine::receipt::{self, Checkout, Place, Receipt};
use crate::policy::project::{self, Project};
use crate::policy::{Policy, Source};
use crate::system::environment::Environment;
use crate::system::finding::{self, Code, Finding};
use crate::system::git;

/// The project that a restore covers: the one that has our edits, else a trusted one with a receipt.
pub(super) fn project_to_restore(environment: &Environment, ledger: &Ledger) -> Option<Utf8PathBuf> {
    project::nearest_edited(environment, ledger).or_else(|| {
        let root = project::nearest(environment)?;
        let has_receipt = Source::File(root.join(project::FILE)).beside("receipt")?.exists();
        (has_receipt && Project::trusted(environment, &root, &[]).is_ok()).then_some(root)
    })
}

/// Why the receipt of the project here has no say in a restore.
pub(super) fn untrusted(environment: &Environment) -> Option<Finding> {
    let root = project::nearest(environment)?;
    if !Source::File(root.join(project::FILE)).beside("receipt")?.exists() {
        return None;
    }
    Project::trusted(environment, &root, &[]).err().map(|finding| finding.level(finding::Level::Warning))
}

impl Run<'_> {
    /// Has `plan` work on the policies whose receipts can be read, from the ledger as those correct it.
    pub(super) fn with_receipts(
        &self,
        ledger: &Ledger,
        purpose: Purpose,
        plan: impl FnOnce(&[Part], &Ledger) -> Plan,
    ) -> Plan {
        let (mut parts, mut receipts, mut damaged) = (Vec::new(), Vec::new(), Vec::new());
        for part in self.parts() {
            let place = self.place_of(&part);
            let has_say = place.as_ref().is_some_and(|place| place.has_say);
            match place.map_or(Ok(None), Receipt::read) {
                Ok(receipt) => receipts.extend(receipt),
                Err(finding) if has_say => {
                    damaged.push(finding);
                    continue;
                }
                Err(_) => {}
            }
            parts.push(part);
        }
        let mut plan = receipt::around(&receipts, ledger, purpose, |ledger| plan(&parts, ledger));
        plan.findings.extend(damaged);
        if purpose == Purpose::Converge {
            plan.findings.extend(self.uncovered(&plan, ledger));
        }
        if purpose == Purpose::Check {
            plan.findings.extend(self.vanished(ledger, &receipts));
        }
        finding::sort(&mut plan.findings);
        plan
    }

    fn place_of<'p>(&self, part: &Part<'p>) -> Option<Place<'p>> {
        if part.harnesses.is_empty() || !part.policy.keeps_a_receipt() {
            return None;
        }
        let is_named = project::root_of(&self.choice.source, self.environment).is_some();
        let source = match part.bounds {
            Some(bounds) if !is_named => Source::File(bounds.root.join(project::FILE)),
            _ => self.choice.source.clone(),
        };
        let path = source.beside("receipt")?;
        git::top(&path)?;
        let mut has_say = true;
        // A restore has loaded no policy, and one that does not load must not stand in its way.
        if self.purpose == Purpose::Restore {
            if let Some(bounds) = part.bounds.filter(|_| !is_named) {
                has_say = Project::trusted(self.environment, &bounds.root, &[]).is_ok();
            }
            has_say &= source.path().is_some_and(|policy| policy.exists());
            if has_say && Policy::load(&source, self.environment).is_ok_and(|it| !it.keeps_a_receipt()) {
                return None;
            }
        }
        let owners = part.harnesses.iter().map(|harness| part.owner(harness.as_ref())).collect();
        Some(Place { path, owners, bounds: part.bounds, has_say })
    }

    /// Said with the first edit in such a checkout.
    fn uncovered(&self, plan: &Plan, ledger: &Ledger) -> Vec<Finding> {
        let mut seen: Vec<&Utf8Path> =
            plan.receipts.iter().filter_map(|it| git::top(&it.file.real)).collect();
        let mut findings = Vec::new();
        for change in &plan.changes {
            let real = &change.file.real;
            let project = self.project.as_ref().filter(|project| project.bounds.holds(real));
            if !project.map_or(&self.policy, |project| &project.policy).keeps_a_receipt() {
                continue;
            }
            let Some(top) = real.parent().and_then(git::top).filter(|top| !seen.contains(top)) else {
                continue;
            };
            if !Checkout::of(real).is_some_and(|checkout| checkout.holds(real)) {
                continue;
            }
            seen.push(top);
            if ledger.files.keys().any(|known| Utf8Path::new(known).starts_with(top)) {
                continue;
            }
            let message = "files of this checkout are edited, but the policy is not in it, \
                           so no receipt lets other clones take those edits back";
            let help = "move the policy into the checkout and link to it, or set `receipt = false` in it";
            findings.push(Finding::note(Code::NoReceipt, message).at(top).help(help));
        }
        findings
    }
}
