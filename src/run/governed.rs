//! The harnesses that a policy governs, and what is said about the others.

use super::Run;
use crate::engine::plan::Purpose;
use crate::harness::{Harness, HarnessName};
use crate::policy::{Policy, Why};
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding, Level};

/// Those on this machine that are both governed and asked for. No other is even looked for.
pub(super) fn find(
    environment: &Environment,
    governed: &[HarnessName],
    only: &[HarnessName],
) -> Vec<Box<dyn Harness>> {
    let names = HarnessName::among(only).filter(|name| governed.contains(name));
    names.filter_map(|name| (name.spec().open)(environment)).collect()
}

impl Run<'_> {
    /// The policy that the user chose, which is a project's if they named that.
    pub(super) fn chosen(&self) -> &Policy {
        match &self.project {
            Some(project) if self.policy.sources().next().is_none() => &project.policy,
            _ => &self.policy,
        }
    }

    /// A plan notes each such harness that is there. One that an option asks for is more than a note.
    pub(super) fn ungoverned(&self) -> Vec<Finding> {
        let only = &self.selection.harness;
        let mut findings = Vec::new();
        for name in HarnessName::among(only).filter(|name| !self.chosen().governs(*name)) {
            let is_asked_for = !only.is_empty() || name.given_folder(self.environment).is_some();
            let level = match self.purpose {
                _ if self.environment.in_hook || self.governed().any(|(it, _)| it.name() == name) => continue,
                Purpose::Check if is_asked_for => Level::Error,
                _ if is_asked_for => Level::Warning,
                Purpose::Converge if (name.spec().open)(self.environment).is_some() => Level::Note,
                _ => continue,
            };
            findings.push(self.left_alone(name).level(level));
        }
        findings
    }

    fn left_alone(&self, name: HarnessName) -> Finding {
        let is_found = |other: HarnessName| (other.spec().open)(self.environment).is_some();
        let belongs =
            |other: &HarnessName| *other == name || self.chosen().governs(*other) || is_found(*other);
        let listed: Vec<_> = HarnessName::ALL.into_iter().filter(belongs).map(HarnessName::key).collect();
        let mut help = format!("to govern it, put harnesses = {listed:?} at the top of your policy");
        if self.choice.why == Why::Default {
            help = "to govern it, run `reconcile init`, which writes a policy that lists it".to_owned();
        }
        if self.ledger.claims().any(|claim| claim.owner.harness == name.key()) {
            help += &format!("; `reconcile --restore --harness {}` takes back earlier edits", name.key());
        }
        let message = format!("{} is left alone, because the policy does not list it", name.title());
        Finding::note(Code::NotGoverned, message).harness(name.key()).help(help)
    }
}
