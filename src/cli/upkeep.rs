//! The index work that goes with a plan or an apply.

use super::Context;
use crate::codegraph::{self, Due};
use crate::engine::plan::Plan;
use crate::report::{IndexWork, Mode, Progress};
use crate::run::Run;
use crate::system::finding::{self, Finding};

/// Where `--apply` does the index work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ground {
    Background,
    Foreground,
}

/// Lists the work that is due after a plan, and starts it for `--apply`.
pub fn upkeep(
    context: &Context,
    run: &Run,
    plan: &mut Plan,
    mode: Mode,
    ground: Ground,
) -> Option<IndexWork> {
    let due = (!plan.is_void()).then(|| due(run))?;
    let (progress, mut findings) = match (mode, ground) {
        (Mode::Apply, Ground::Foreground) => match finish(context, &due) {
            failures if failures.is_empty() => (Progress::Done, failures),
            failures => (Progress::Failed, failures),
        },
        (Mode::Apply, Ground::Background) => match due.start(&context.environment) {
            Ok(Some(_)) => (Progress::Started, Vec::new()),
            Ok(None) => (Progress::Running, Vec::new()),
            Err(finding) => (Progress::Failed, vec![finding]),
        },
        _ => (Progress::Due, Vec::new()),
    };
    // A check judges files, and work that was waited for has spoken for itself.
    if !matches!(mode, Mode::Check { .. }) && (ground == Ground::Background || due.steps.is_empty()) {
        findings.extend(due.findings);
    }
    plan.findings.extend(findings);
    finding::sort(&mut plan.findings);
    let steps = due.steps.iter().map(|step| (step.key(), step.words())).collect();
    (!due.steps.is_empty()).then_some(IndexWork { root: due.root, steps, progress })
}

pub fn due(run: &Run) -> Due {
    codegraph::due(run, &run.governed().map(|(harness, _)| harness.name()).collect::<Vec<_>>())
}

/// Does the work in the foreground. Progress goes to standard error, which leaves the report whole.
pub fn finish(context: &Context, due: &Due) -> Vec<Finding> {
    let console = context.console;
    let tell = |line: &str| {
        if !console.voice.quiet {
            console.aside(console.voice.words(line) + "\n");
        }
    };
    let waiting = || tell("waiting for the index work that is already running...");
    due.finish(&context.environment, waiting, |event| tell(&event.to_string()))
}
