//! `--plan`, `--apply`, `--check` and `--restore`.

use std::time::Duration;

use super::upkeep::{Ground, upkeep};
use super::{Context, Status};
use crate::engine::plan::{Plan, Purpose};
use crate::policy::Why;
use crate::report::{Mode, Report, Welcome};
use crate::run::{Only, Run};

/// Long enough for a lock that a dead harness left behind to go stale.
pub const PATIENCE: Duration = Duration::from_secs(15);

pub fn run(context: &Context, mode: Mode, ground: Ground, only: &Only) -> Status {
    let purpose = match mode {
        Mode::Check { .. } => Purpose::Check,
        Mode::Restore | Mode::PlanRestore => Purpose::Restore,
        _ => Purpose::Converge,
    };
    let mut welcome = None;
    let (heading, choice, plan, index) = match Run::new(&context.environment, context.selection, purpose) {
        Ok(mut run) => {
            run.only = only.clone();
            let mut plan = if mode.writes() { run.apply(PATIENCE) } else { run.plan() };
            plan.findings.extend(run.changed_since_trusted());
            let index = upkeep(context, &run, &mut plan, mode, ground);
            plan.list_receipts();
            welcome = welcome_of(&run).filter(|_| mode == Mode::Plan);
            (Some(run.heading()), Some(run.choice.clone()), plan, index)
        }
        Err(refusal) => (refusal.heading(), refusal.choice, Plan::failed(refusal.finding), None),
    };
    let choice = choice.filter(|_| purpose != Purpose::Restore);
    let has_options = context.selection.has_options(&context.environment) || !only.is_everything();
    let policy = choice.map(|choice| choice.source.to_string());
    let report = Report { plan: &plan, mode, heading, policy, has_options, index, is_review: false, welcome };
    let drift = matches!(mode, Mode::Check { .. }) && !plan.changes.is_empty();
    let of_files = if drift { Status::Failure } else { Status::Success };
    let status = Status::of(&plan.findings, mode.failing_level()).max(of_files);
    context.console.print(&report.render(&context.console.voice)).max(status)
}

/// None if the user has a policy. CodeGraph is all that the default one requires.
fn welcome_of(run: &Run) -> Option<Welcome> {
    (run.choice.why == Why::Default).then(|| Welcome {
        lacking: run.policy.requires.iter().find_map(|(name, program)| program.locate(name).err()),
    })
}
