//! Which index work is due. Every session's start asks, so this starts no process and reads little.

use std::path::PathBuf;

use camino::Utf8PathBuf;

use super::database::Condition;
use super::event::{Event, Step};
use super::folder::{self, NO_DAEMON};
use super::program;
use super::records::Records;
use super::site::{Search, Site};
use crate::harness::HarnessName;
use crate::policy::Policy;
use crate::policy::project::variables;
use crate::rules::Rules;
use crate::rules::index::{Create, Upkeep};
use crate::rules::values::Part;
use crate::run::Run;
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};

#[derive(Clone, Debug, Default)]
pub struct Due {
    /// The root of the index, or the project if it has none and gets none.
    pub root: Utf8PathBuf,
    pub steps: Vec<Step>,
    pub findings: Vec<Finding>,
    pub(super) program: PathBuf,
    /// Whose servers have a say in the warm-up; all if empty.
    pub(super) harnesses: Vec<HarnessName>,
    pub(super) may_build: bool,
}

/// The work that the policy asks for on behalf of these harnesses. The most eager of them wins.
pub fn due(run: &Run, harnesses: &[HarnessName]) -> Due {
    let rules =
        || run.governed().filter(|(harness, _)| harnesses.contains(&harness.name())).map(|(_, rules)| rules);
    let eager = |a: Upkeep, b: Upkeep| Upkeep {
        create: a.create.max(b.create),
        sync: a.sync || b.sync,
        warm: a.warm || b.warm,
        prefetch: a.prefetch || b.prefetch,
    };
    let Some(mut upkeep) = harnesses.iter().filter_map(|harness| run.upkeep(*harness)).reduce(eager) else {
        return Due { root: run.environment.project.clone(), ..Due::default() };
    };
    upkeep.warm &= !rules().any(asks_for_direct_mode);
    let search = Search::new(run.environment);
    let existing = search.existing();
    let own = (upkeep.create == Create::Manifest).then(|| search.with_manifest(existing.as_ref())).flatten();
    match own.or(existing) {
        Some(site) => Due {
            harnesses: harnesses.to_vec(),
            ..Due::at(run.environment, &site, upkeep, Some(&run.policy))
        },
        None => Due { root: run.environment.project.clone(), ..Due::default() },
    }
}

impl Due {
    pub(super) fn at(
        environment: &Environment,
        site: &Site,
        upkeep: Upkeep,
        policy: Option<&Policy>,
    ) -> Self {
        let may_build = upkeep.create != Create::Never;
        let mut due = Self { root: site.root.clone(), may_build, ..Self::default() };
        match site.condition() {
            Condition::Foreign => return due.with(site.foreign()),
            Condition::Missing if !may_build => return due,
            Condition::Damaged if !may_build => {
                let message = "the CodeGraph index is damaged, and the policy lets none be built";
                let finding = Finding::warning(Code::IndexDamaged, message).at(&site.folder);
                return due.with(
                    finding.help("run `reconcile index adopt`, or set create = \"opt-in\" in [index]"),
                );
            }
            Condition::Missing => due.steps.push(Step::Create),
            Condition::Damaged | Condition::Unfinished if may_build => due.steps.push(Step::Repair),
            _ => due.steps.extend(upkeep.sync.then_some(Step::Sync)),
        }
        let is_direct = || folder::is_direct(std::env::var(NO_DAEMON).ok().as_deref());
        due.steps
            .extend((upkeep.warm && !is_direct() && site.direct_server().is_none()).then_some(Step::Warm));
        if due.steps.is_empty() {
            return due;
        }
        match variables::require_own_path(environment).and_then(|()| program::locate(policy)) {
            Ok(program) => due.program = program,
            // A folder that never opted in would hear of it at every start.
            Err(_) if environment.in_hook && !site.folder.exists() => {
                return Self { steps: Vec::new(), ..due };
            }
            Err(finding) => return Self { steps: Vec::new(), ..due }.with(finding),
        }
        if due.steps.iter().any(|step| step.builds())
            && let Some(Event::Failed(step, reason)) = Records::of(&environment.state, site).failure()
            && step.builds()
        {
            let message = format!("the last attempt to {} failed: {reason}", step.words());
            let finding = Finding::warning(Code::IndexFailedBefore, message).at(&site.root);
            due.findings.push(finding.help("`reconcile --apply --wait` shows how the next one goes"));
        }
        due
    }

    fn with(mut self, finding: Finding) -> Self {
        self.findings.push(finding);
        self
    }
}

/// A server in direct mode exits if a daemon was there first. The worker also looks at the
/// harnesses' own files, which can be too large to read here.
fn asks_for_direct_mode(rules: &Rules) -> bool {
    let mut values = rules.mcp.iter().filter_map(|rule| rule.env.get(NO_DAEMON)?.0.as_ref());
    values.any(|value| {
        let expand = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Reference(name) => std::env::var(name).unwrap_or_default(),
        };
        folder::is_direct(Some(&value.parts().iter().map(expand).collect::<String>()))
    })
}
