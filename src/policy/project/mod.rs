//! A project's own `reconcile.toml`, which has no say until the user trusts it.

pub mod trust;
pub mod variables;

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

pub use super::fence::{FILE, root_of};
use super::{Policy, Source};
use crate::engine::Bounds;
use crate::engine::ledger::Ledger;
use crate::harness::{self, Harness, HarnessName};
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};
use crate::system::{disk, git};

pub struct Project {
    pub bounds: Bounds,
    pub policy: Policy,
    pub harnesses: Vec<Box<dyn Harness>>,
}

/// To name a project's policy from elsewhere is to work in that project, its index included.
pub fn entered(environment: Environment, policy: Option<&str>) -> Environment {
    let root = policy.and_then(|name| root_of(&Source::named(name, &environment), &environment));
    Environment {
        project: root.filter(|root| !environment.project.starts_with(root)).unwrap_or(environment.project),
        ..environment
    }
}

/// A folder and, inside a checkout, those up to its top.
fn up_to_the_top(folder: &Utf8Path) -> impl Iterator<Item = &Utf8Path> {
    let folders = folder.ancestors();
    let steps_to_top = folders.into_iter().position(git::is_top).unwrap_or(0);
    folders.take(steps_to_top + 1)
}

/// The root of the nearest project that has a policy.
pub fn nearest(environment: &Environment) -> Option<Utf8PathBuf> {
    let file = up_to_the_top(&environment.project)
        .map(|folder| folder.join(FILE))
        .find(|file| file.symlink_metadata().is_ok())?;
    root_of(&Source::File(file), environment)
}

/// The root of the nearest project in which we have made edits, whether or not it still has a policy.
pub fn nearest_edited(environment: &Environment, ledger: &Ledger) -> Option<Utf8PathBuf> {
    let roots = ledger.claims().filter_map(|claim| claim.owner.project.as_deref());
    let roots = roots.collect::<BTreeSet<_>>().into_iter().map(disk::canonical);
    roots.filter(|root| environment.project.starts_with(root)).max_by_key(|root| root.as_str().len())
}

impl Project {
    /// Without a policy, its plan is a restore.
    pub fn new(
        environment: &Environment,
        root: &Utf8Path,
        policy: Option<Policy>,
        only: &[HarnessName],
    ) -> Self {
        let is_restore = policy.is_none();
        let policy = policy.unwrap_or_default().for_a_project();
        let is_asked_for =
            |name| is_restore || policy.rules(name).all().iter().any(|rule| rule.explicit && !rule.optional);
        let names = HarnessName::among(only).filter(|name| policy.governs(*name));
        let harnesses = harness::project::find(environment, root, names, is_asked_for);
        Self { bounds: harness::project::bounds(root, environment), policy, harnesses }
    }

    /// The project, if its policy is still the one that was trusted. Until that is known, nothing is
    /// fetched for it and none of its faults is an error.
    pub fn trusted(
        environment: &Environment,
        root: &Utf8Path,
        only: &[HarnessName],
    ) -> Result<Self, Finding> {
        let file = root.join(FILE);
        let inert = |why: &str| {
            Finding::warning(Code::Untrusted, format!("this project's policy is not applied, because {why}"))
                .at(&file)
                .help(trust::REMEDY)
        };
        let trusted =
            trust::fingerprint(&environment.state, root)?.ok_or_else(|| inert("it is not trusted yet"))?;
        let policy =
            Policy::load(&Source::File(file.clone()), &Environment { offline: true, ..environment.clone() });
        match policy {
            Ok(policy) if policy.fingerprint() == trusted => {
                Ok(Self::new(environment, root, Some(policy), only))
            }
            Ok(_) => Err(inert("it, or something that it uses, has changed since it was trusted")),
            Err(finding) if finding.code == Code::NotCached => {
                Err(inert("a policy that it extends has yet to be fetched"))
            }
            Err(_) => Err(inert("it no longer loads as it did when it was trusted")),
        }
    }
}
