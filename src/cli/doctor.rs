//! `reconcile doctor`.

use std::time::Duration;

use super::{Context, Status};
use crate::codegraph;
use crate::doctor::{self, Checkup, Diagnosis};
use crate::engine::plan::Purpose;
use crate::harness::offers::Answer;
use crate::report::doctor::DoctorReport;
use crate::run::{Refusal, Run};
use crate::system::finding::Level;

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Also start the servers that the policy names, and ask them for their tools
    #[arg(long)]
    probe: bool,
    /// Also fail if a verdict is unknown
    #[arg(long)]
    strict: bool,
    /// How long each server or program may take to answer
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = seconds)]
    timeout: Duration,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds above 0 and at most 3600")
}

pub fn run(context: &Context, options: &Options) -> Status {
    let Context { environment, selection, console } = context;
    let has_options = selection.has_options(environment);
    let checkup = Checkup {
        probe: options.probe,
        limit: options.timeout,
        apply: if has_options { "`reconcile --apply` with the same options" } else { "`reconcile --apply`" },
        specialist: &codegraph::Modes { state: &environment.state },
    };
    let (choice, diagnosis) = match Run::new(environment, selection, Purpose::Converge) {
        Ok(run) => (Some(run.choice.clone()), doctor::diagnose(&run, &checkup)),
        Err(Refusal { choice, finding }) => {
            (choice, Diagnosis { findings: vec![finding], ..Diagnosis::default() })
        }
    };
    let reasons: Vec<_> = diagnosis.answers().filter_map(Answer::finding).cloned().collect();
    let failing = if options.strict { Level::Warning } else { Level::Unmet };
    let status = Status::of(&reasons, failing).max(Status::of(&diagnosis.findings, Level::Error));
    let report = DoctorReport { diagnosis: &diagnosis, choice: choice.as_ref() };
    console.print(&report.render(&console.voice)).max(status)
}
