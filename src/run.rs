//! One run of the engine, as commands and hooks alike set it up: which policy, on which harnesses.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::apply::{self, Job};
use crate::environment::Environment;
use crate::fetch::{self, Commits, Fetched};
use crate::finding::{self, Finding, Level};
use crate::harness::{self, Harness};
use crate::plan::ledger::{Ledger, Record};
use crate::plan::{self, Part, Plan, Purpose};
use crate::policy::values::Program;
use crate::policy::{Choice, HarnessName, Policy, Rules, Upkeep, Why};
use crate::project::{self, Project};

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
    selection: &'a Selection,
    ledger: Ledger,
    purpose: Purpose,
}

/// A run that could not start, with its policy if it got as far as choosing one.
pub struct Refusal {
    pub choice: Option<Choice>,
    pub finding: Finding,
}

/// The harnesses of a check that names folders and no home: the others would be this machine's own.
fn checked_alone(
    environment: &Environment,
    selection: &Selection,
    purpose: Purpose,
) -> Option<Vec<HarnessName>> {
    let is_named = |name: &HarnessName| harness::given_folder(environment, *name).is_some();
    let named: Vec<_> = HarnessName::ALL.into_iter().filter(is_named).collect();
    let is_open =
        purpose == Purpose::Check && environment.given.home.is_none() && selection.harness.is_empty();
    (is_open && (1..HarnessName::ALL.len()).contains(&named.len())).then_some(named)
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
        let ledger = Ledger::load(&environment.state).map_err(|finding| Refusal { choice: None, finding })?;
        let choice = Choice::new(environment, selection.policy.as_deref(), ledger.policy.as_deref());
        let load = || {
            fetch::load(&choice, environment, commits)
                .map_err(|finding| Refusal { choice: Some(choice.clone()), finding })
        };
        let (policy, fetched) = (purpose != Purpose::Restore).then(load).transpose()?.unzip();
        let (only, mut inert) = (&selection.harness, None);
        let (policy, harnesses, project) = match project::root_of(&choice.source, environment) {
            // To name a project's policy is to agree to it, for this run and that project alone.
            Some(root) => (None, Vec::new(), Some(Project::new(environment, &root, policy, only))),
            None if purpose == Purpose::Restore => {
                let project = project::nearest_edited(environment, &ledger)
                    .map(|root| Project::new(environment, &root, None, only));
                (policy, harness::find(environment, only), project)
            }
            None => {
                let project =
                    project::nearest(environment).map(|root| Project::trusted(environment, &root, only));
                (
                    policy,
                    harness::find(
                        environment,
                        &checked_alone(environment, selection, purpose).unwrap_or(only.clone()),
                    ),
                    project.transpose().unwrap_or_else(|finding| {
                        inert = Some(finding);
                        None
                    }),
                )
            }
        };
        let (policy, fetched) = (policy.unwrap_or_default(), fetched.unwrap_or_default());
        Ok(Self {
            environment,
            choice,
            policy,
            harnesses,
            project,
            inert,
            fetched,
            selection,
            ledger,
            purpose,
        })
    }

    /// The user's policy, then the project's.
    pub fn parts(&self) -> Vec<Part<'_>> {
        let project = self.project.iter().map(|project| Part {
            policy: &project.policy,
            harnesses: &project.harnesses,
            bounds: Some(&project.bounds),
        });
        [Part { policy: &self.policy, harnesses: &self.harnesses, bounds: None }]
            .into_iter()
            .chain(project)
            .collect()
    }

    /// Every harness with the rules for it, once for each policy that governs it.
    pub fn governed(&self) -> impl Iterator<Item = (&dyn Harness, &Rules)> {
        self.parts().into_iter().flat_map(|Part { policy, harnesses, .. }| {
            harnesses.iter().map(|harness| (harness.as_ref(), policy.rules(harness.name())))
        })
    }

    /// A project's `[index]` takes the place of the user's, unless that is locked.
    pub fn upkeep(&self, harness: HarnessName) -> Option<Upkeep> {
        let speaks =
            self.project.as_ref().map(|project| &project.policy).filter(|policy| policy.has_section("index"));
        speaks.filter(|_| !self.policy.is_locked("index")).unwrap_or(&self.policy).rules(harness).index
    }

    /// No error, as between layers: the project is not the user's to correct.
    pub fn locked_index(&self) -> Option<Finding> {
        let project = &self.project.as_ref().filter(|project| project.policy.has_section("index"))?.policy;
        let locker =
            self.policy.origins(&["index", "locked"]).last().filter(|_| self.policy.is_locked("index"))?;
        let differs =
            HarnessName::ALL.iter().any(|&harness| project.rules(harness).index != self.upkeep(harness));
        let finding = Finding::note(
            "locked",
            format!("the project's [index] is not used, because {locker} locks yours"),
        );
        differs.then(|| project.point_at_rule(finding, "index", "here"))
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
        self.with_surroundings(self.plan_from(&self.ledger))
    }

    pub fn apply(&self, patience: Duration) -> Plan {
        let remember = |ledger: &Ledger| match (self.purpose, self.choice.why) {
            (Purpose::Restore, _)
                if !self.harnesses.is_empty()
                    && ledger
                        .files
                        .values()
                        .flat_map(Record::claims)
                        .all(|claim| claim.owner.project.is_some()) =>
            {
                None
            }
            (Purpose::Converge, Why::Given) if !self.harnesses.is_empty() => {
                Some(self.choice.source.to_string())
            }
            _ => ledger.policy.clone(),
        };
        let job = Job {
            state: &self.environment.state,
            plan: &|ledger| self.plan_from(ledger),
            remember: &remember,
            patience,
        };
        let mut plan = apply::apply(&job, &self.ledger);
        plan.findings.extend(self.fetched.keep(self.environment));
        self.with_surroundings(plan)
    }

    /// The harnesses in whose folders we have made edits.
    pub fn managed(&self) -> Vec<HarnessName> {
        let has_claims = |harness: &dyn Harness| {
            let folders = harness.folders();
            let mut owners =
                self.ledger.files.values().flat_map(|record| record.claims()).map(|claim| &claim.owner);
            owners.any(|owner| {
                owner.harness == harness.name()
                    && owner.folders.first().is_some_and(|folder| folders.contains(&folder.as_path()))
            })
        };
        self.harnesses
            .iter()
            .filter(|harness| has_claims(harness.as_ref()))
            .map(|harness| harness.name())
            .collect()
    }

    /// Hooks find reconcile and its state as any command without options does.
    fn unreachable_hooks(&self) -> Vec<Finding> {
        let rules = self.harnesses.iter().map(|harness| (harness.name(), self.policy.rules(harness.name())));
        let glued = rules.filter(|(name, rules)| *name == HarnessName::Pi || rules.session.is_some());
        let programs: BTreeSet<_> = glued.filter_map(|(_, rules)| harness::glue::program(rules)).collect();
        let is_missing = |program: &&&str| {
            which::which(if program.starts_with("~/") {
                self.environment.expand(program).into_string()
            } else {
                program.to_string()
            })
            .is_err()
        };
        let missing = |program: &&str| {
            let finding = Finding::warning(
                "hook-unreachable",
                format!("the session hooks call {program}, which is not on PATH"),
            );
            finding.help("install it there, or give its path as `command` in [session]")
        };
        let mut findings: Vec<_> = programs.iter().filter(is_missing).map(missing).collect();
        if self.environment.given.state_dir.is_some() && !programs.is_empty() {
            let finding = Finding::warning(
                "hook-unreachable",
                "the session hooks do not know of --state-dir, so they use another ledger and may choose another policy",
            );
            findings.push(finding.help("move the state folder with XDG_STATE_HOME instead"));
        }
        findings
    }

    fn plan_from(&self, ledger: &Ledger) -> Plan {
        plan::plan(&self.parts(), ledger, self.purpose)
    }

    /// Adds the findings that depend on the machine, which the changes never do.
    fn with_surroundings(&self, mut plan: Plan) -> Plan {
        plan.findings.extend(
            self.missing_harnesses().into_iter().chain(self.inert.clone()).chain(self.locked_index()),
        );
        if self.purpose == Purpose::Check
            && plan.right == 0
            && plan.changes.is_empty()
            && plan.findings.iter().all(|finding| finding.level > Level::Unmet)
        {
            let finding = Finding::error(
                "nothing-to-check",
                "no rule of the policy covers any file here, so nothing was checked",
            );
            plan.findings
                .push(finding.help("point --home, --pi-dir, --dsh-dir or --claude-dir at the files"));
        }
        let alone = checked_alone(self.environment, self.selection, self.purpose);
        plan.findings.extend(alone.filter(|_| !plan.changes.is_empty()).map(|named| {
            let names: Vec<_> = named.into_iter().map(HarnessName::key).collect();
            Finding::note(
                "folders-only",
                "only the named folders were checked, but --apply also finds this machine's other harnesses",
            )
            .help(format!("to keep it to these, add --harness {}", names.join(",")))
        }));
        // A checkout that is only checked does not run the programs.
        let elsewhere = self.purpose == Purpose::Check
            && (self.environment.given.moves_a_harness() || self.harnesses.is_empty());
        let missing = self
            .requires()
            .into_iter()
            .filter_map(|(name, program)| program.locate(&name).err())
            .chain(self.unreachable_hooks());
        plan.findings
            .extend(missing.map(|finding| if elsewhere { finding.level(Level::Note) } else { finding }));
        finding::sort(&mut plan.findings);
        plan
    }

    /// Only a harness that was asked for is missed, unless there is none at all.
    pub fn missing_harnesses(&self) -> Vec<Finding> {
        let only = &self.selection.harness;
        let level = if self.purpose == Purpose::Check { Level::Error } else { Level::Warning };
        let help = "start the harness once, or name its folder with --pi-dir, --dsh-dir or --claude-dir";
        let asked = |name: &HarnessName| {
            only.contains(name)
                || (only.is_empty() && harness::given_folder(self.environment, *name).is_some())
        };
        let missing = HarnessName::ALL
            .into_iter()
            .filter(asked)
            .filter(|name| self.governed().all(|(found, _)| found.name() != *name));
        let mut messages: Vec<_> =
            missing.map(|name| format!("there is no folder of {}, so it is skipped", name.title())).collect();
        if messages.is_empty() && self.governed().next().is_none() {
            messages.push("found no folder of Pi, DSH or Claude Code".to_owned());
        }
        messages.into_iter().map(|message| Finding::new(level, "no-harness", message).help(help)).collect()
    }
}
