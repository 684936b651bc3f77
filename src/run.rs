//! One run of the engine, as commands and hooks alike set it up: which policy, on which harnesses.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::apply::{self, Job};
use crate::environment::Environment;
use crate::finding::{self, Finding, Level};
use crate::harness::{self, Harness};
use crate::plan::ledger::Ledger;
use crate::plan::{self, Part, Plan, Purpose};
use crate::policy::{Choice, HarnessName, Policy, Why};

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
    selection: &'a Selection,
    ledger: Ledger,
    purpose: Purpose,
}

/// A run that could not start, with its policy if it got as far as choosing one.
pub struct Refusal {
    pub choice: Option<Choice>,
    pub finding: Finding,
}

impl<'a> Run<'a> {
    /// A restore loads no policy, so that a broken one cannot stand in its way.
    pub fn new(
        environment: &'a Environment,
        selection: &'a Selection,
        purpose: Purpose,
    ) -> Result<Self, Refusal> {
        let ledger = Ledger::load(&environment.state).map_err(|finding| Refusal { choice: None, finding })?;
        let choice = Choice::new(environment, selection.policy.as_deref(), ledger.policy.as_deref());
        let policy = match purpose {
            Purpose::Restore => Policy::default(),
            _ => choice
                .load(environment)
                .map_err(|finding| Refusal { choice: Some(choice.clone()), finding })?,
        };
        let harnesses = harness::find(environment, &selection.harness);
        Ok(Self { environment, choice, policy, harnesses, selection, ledger, purpose })
    }

    pub fn plan(&self) -> Plan {
        self.with_surroundings(self.plan_from(&self.ledger))
    }

    pub fn apply(&self, patience: Duration) -> Plan {
        let remember = |ledger: &Ledger| match (self.purpose, self.choice.why) {
            (Purpose::Restore, _) if ledger.files.is_empty() => None,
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
        self.with_surroundings(apply::apply(&job, &self.ledger))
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
        let sessions =
            self.harnesses.iter().filter_map(|harness| self.policy.rules(harness.name()).session.as_ref());
        let programs: BTreeSet<_> = sessions.map(|session| session.program()).collect();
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
        plan::plan(&[Part { policy: &self.policy, harnesses: &self.harnesses }], ledger, self.purpose)
    }

    /// Adds the findings that depend on the machine, which the changes never do.
    fn with_surroundings(&self, mut plan: Plan) -> Plan {
        plan.findings.extend(self.missing_harnesses());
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
        if !self.harnesses.is_empty() {
            // A checkout that is only checked does not run the programs.
            let elsewhere = self.purpose == Purpose::Check && self.environment.given.moves_a_harness();
            let missing = self
                .policy
                .requires
                .iter()
                .filter_map(|(name, program)| program.locate(name).err())
                .chain(self.unreachable_hooks());
            plan.findings
                .extend(missing.map(|finding| if elsewhere { finding.level(Level::Note) } else { finding }));
        }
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
            .filter(|name| self.harnesses.iter().all(|found| found.name() != *name));
        let mut messages: Vec<_> =
            missing.map(|name| format!("there is no folder of {}, so it is skipped", name.title())).collect();
        if messages.is_empty() && self.harnesses.is_empty() {
            messages.push("found no folder of Pi, DSH or Claude Code".to_owned());
        }
        messages.into_iter().map(|message| Finding::new(level, "no-harness", message).help(help)).collect()
    }
}
