//! One run of the engine, as commands and hooks alike set it up: which policy, on which harnesses.

mod chezmoi;
mod governed;
mod history;
pub mod ledger_v1;
mod leftovers;
mod link;
mod locked;
mod memory;
mod overrides;
mod part;
mod receipts;
mod surroundings;
mod vanished;

use std::time::Duration;

use camino::Utf8PathBuf;

use crate::engine::Rulebook;
use crate::engine::apply::{self, Job};
use crate::engine::ledger::Ledger;
use crate::engine::plan::{Plan, Purpose};
use crate::harness::{self, Harness, HarnessName};
use crate::policy::fetch::{self, Commits, Fetched};
use crate::policy::project::{self, Project};
use crate::policy::{Choice, Policy};
use crate::rules::Rules;
use crate::rules::index::Upkeep;
use crate::rules::values::Program;
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding, RuleId};

pub use history::Only;
pub use part::{Part, plan};
pub use surroundings::folder_options;

const INDEX: &[&str] = &["index"];

/// What the user can say about a run, besides its places.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Selection {
    /// The policy: a file, or builtin:NAME. --apply remembers it for later runs
    #[arg(long, global = true, value_name = "FILE|builtin:NAME")]
    pub policy: Option<String>,
    /// Work on this harness only; may be repeated
    #[arg(long, global = true, value_name = "NAME", value_delimiter = ',')]
    pub harness: Vec<HarnessName>,
}

impl Selection {
    /// Whether options chose the policy or the files, so that a bare command would do something else.
    pub fn has_options(&self, environment: &Environment) -> bool {
        self.policy.is_some() || !self.harness.is_empty() || environment.given.moves_a_harness()
    }
}

pub struct Run<'a> {
    pub environment: &'a Environment,
    pub choice: Choice,
    pub policy: Policy,
    pub harnesses: Vec<Box<dyn Harness>>,
    pub project: Option<Project>,
    /// Why a project's policy has no part in the run.
    pub inert: Option<Finding>,
    /// What the cache lacked of the policy.
    pub fetched: Fetched,
    /// The harness whose hook this is.
    pub hook: Option<HarnessName>,
    pub only: Only,
    selection: &'a Selection,
    ledger: Ledger,
    purpose: Purpose,
}

/// A run that could not start, with its policy if it got as far as choosing one.
pub struct Refusal {
    pub choice: Option<Choice>,
    pub finding: Finding,
}

impl From<Finding> for Refusal {
    fn from(finding: Finding) -> Self {
        Self { choice: None, finding }
    }
}

impl Refusal {
    /// A report's first line.
    pub fn heading(&self) -> Option<String> {
        self.choice.as_ref().map(|choice| format!("Policy: {choice}"))
    }
}

/// The harnesses of a check that names folders and no home: the others would be this machine's own.
fn checked_alone(
    environment: &Environment,
    selection: &Selection,
    purpose: Purpose,
    governed: &[HarnessName],
) -> Option<Vec<HarnessName>> {
    let is_named = |name: &HarnessName| name.given_folder(environment).is_some();
    let named: Vec<_> = HarnessName::ALL.into_iter().filter(is_named).collect();
    let is_open =
        purpose == Purpose::Check && environment.given.home.is_none() && selection.harness.is_empty();
    (is_open && !named.is_empty() && !governed.iter().all(is_named)).then_some(named)
}

/// The harnesses with an edited file but no folder. `create_folders` leaves one so if its rules write
/// only beside the folder, and a restore or an export must still find it.
pub fn edited_beside(environment: &Environment, ledger: &Ledger) -> Vec<&'static str> {
    let mut keys = Vec::new();
    for record in ledger.files.values() {
        let Some(owner) = record.claims().next().map(|claim| &claim.owner) else { continue };
        let Some(name) = HarnessName::from_key(&owner.harness) else { continue };
        let has_no_folder = owner.folders.first().is_some_and(|folder| !folder.exists());
        if has_no_folder
            && owner.project.is_none()
            && name.given_folder(environment).is_none()
            && record.path.exists()
        {
            keys.push(name.key());
        }
    }
    keys
}

impl<'a> Run<'a> {
    pub fn new(
        environment: &'a Environment,
        selection: &'a Selection,
        purpose: Purpose,
    ) -> Result<Self, Refusal> {
        let run = Self::at(environment, selection, purpose, Commits::Pinned)?;
        // `--home` may name a checkout, where a command that only looks must leave nothing behind.
        if environment.given.home.is_none() {
            run.fetched.keep(environment);
        }
        Ok(run)
    }

    /// A restore loads no policy, so that a broken one cannot stand in its way.
    pub fn at(
        environment: &'a Environment,
        selection: &'a Selection,
        purpose: Purpose,
        commits: Commits,
    ) -> Result<Self, Refusal> {
        project::variables::require_own_places(environment)?;
        let ledger = match Ledger::load(&environment.state, ledger_v1::upgrade) {
            // A check needs no state, and that of a checkout may be its owner's alone.
            Err(finding)
                if finding.code == Code::Io
                    && purpose == Purpose::Check
                    && environment.given.home.is_some() =>
            {
                Ledger::default()
            }
            loaded => loaded?,
        };
        let choice = memory::choose(environment, selection, &ledger.memory);
        memory::require_chosen(environment, &choice, &ledger)?;
        let (mut policy, mut fetched) = (None, Fetched::default());
        if purpose != Purpose::Restore {
            chezmoi::require_plain_names(environment, &choice)?;
            let loaded = fetch::load(&choice, environment, commits)
                .map_err(|finding| Refusal { choice: Some(choice.clone()), finding })?;
            (policy, fetched) = (Some(loaded.0), loaded.1);
        }
        let (only, mut inert) = (&selection.harness, None);
        let (policy, harnesses, project) = match project::root_of(&choice.source, environment) {
            // To name a project's policy is to agree to it, for this run and that project alone.
            Some(root) => (None, Vec::new(), Some(Project::new(environment, &root, policy, only))),
            None if purpose == Purpose::Restore => {
                inert = receipts::untrusted(environment);
                let project = receipts::project_to_restore(environment, &ledger)
                    .map(|root| Project::new(environment, &root, None, only));
                let environment =
                    &Environment { creatable: edited_beside(environment, &ledger), ..environment.clone() };
                (policy, harness::find(environment, only), project)
            }
            None => {
                let trusted = |root: Utf8PathBuf| Project::trusted(environment, &root, only);
                let project = project::nearest(environment).map(trusted).transpose();
                inert = project.as_ref().err().cloned();
                let governed = policy.as_ref().map(Policy::governed).unwrap_or_default();
                let alone = checked_alone(environment, selection, purpose, governed);
                let creatable = policy.iter().flat_map(Policy::create_folders).map(HarnessName::key);
                let environment = &Environment { creatable: creatable.collect(), ..environment.clone() };
                let harnesses = governed::find(environment, governed, alone.as_deref().unwrap_or(only));
                (policy, harnesses, project.ok().flatten())
            }
        };
        let policy = policy.unwrap_or_default();
        Ok(Self {
            environment,
            choice,
            policy,
            harnesses,
            project,
            inert,
            fetched,
            hook: None,
            only: Only::default(),
            selection,
            ledger,
            purpose,
        })
    }

    /// The user's policy, then the project's.
    pub fn parts(&self) -> Vec<Part<'_>> {
        let mut parts = vec![Part { policy: &self.policy, harnesses: &self.harnesses, bounds: None }];
        if let Some(Project { policy, harnesses, bounds }) = &self.project {
            parts.push(Part { policy, harnesses, bounds: Some(bounds) });
        }
        parts
    }

    /// Every harness with the rules for it, once for each policy that governs it.
    pub fn governed(&self) -> impl Iterator<Item = (&dyn Harness, &Rules)> {
        self.parts().into_iter().flat_map(|Part { policy, harnesses, .. }| {
            harnesses.iter().map(|harness| (harness.as_ref(), policy.rules(harness.name())))
        })
    }

    /// A project's `[index]` takes the place of the user's, unless that is locked.
    pub fn upkeep(&self, harness: HarnessName) -> Option<Upkeep> {
        let id = RuleId::new(INDEX);
        let is_locked = self.policy.is_locked(&id) && !self.policy.is_dormant(harness, &id);
        let of_project =
            self.projects_index().filter(|project| !is_locked && !project.is_dormant(harness, &id));
        of_project.unwrap_or(&self.policy).rules(harness).upkeep()
    }

    /// The project's policy, if it has an `[index]`.
    fn projects_index(&self) -> Option<&Policy> {
        Some(&self.project.as_ref()?.policy).filter(|policy| policy.origins(INDEX).next().is_some())
    }

    pub fn requires(&self) -> Vec<(String, Program)> {
        self.parts()
            .iter()
            .filter(|part| !part.harnesses.is_empty())
            .flat_map(|part| part.policy.requires.iter().cloned())
            .collect()
    }

    /// A report's first line.
    pub fn heading(&self) -> String {
        let project = self.project.as_ref().map(|project| &project.bounds.root);
        match (self.purpose, project, project::root_of(&self.choice.source, self.environment)) {
            (Purpose::Restore, ..) => "Policy: none (restore)".to_owned(),
            (_, _, Some(_)) => format!("Policy: {} (for its project only)", self.choice),
            (_, Some(root), None) => {
                format!("Policy: {}, and the project's {}", self.choice, root.join(project::FILE))
            }
            (_, None, None) => format!("Policy: {}", self.choice),
        }
    }

    pub fn plan(&self) -> Plan {
        let mut plan = self.plan_from(&self.ledger);
        if self.purpose != Purpose::Restore {
            plan.findings.extend(self.holds());
        }
        self.with_surroundings(plan)
    }

    pub fn apply(&self, patience: Duration) -> Plan {
        let job = Job {
            state: &self.environment.state,
            upgrade: ledger_v1::upgrade,
            plan: &|ledger| self.plan_from(ledger),
            remember: &|ledger| self.remember(ledger),
            patience,
            occasion: self.own_occasion(),
            holds: !self.only.is_everything(),
        };
        let mut plan = apply::apply(&job, &self.ledger);
        plan.findings.extend(self.fetched.keep(self.environment));
        plan.findings.extend(self.end_of_pause());
        plan.findings.extend(self.tend_link());
        self.with_surroundings(plan)
    }

    fn plan_from(&self, ledger: &Ledger) -> Plan {
        let plan = self.plan_within_limits(ledger);
        match chezmoi::require_plain_plan(self.environment, &self.choice, &plan) {
            Err(finding) if self.purpose != Purpose::Restore => Plan::failed(finding),
            _ => plan,
        }
    }
}
