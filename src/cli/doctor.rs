//! `reconcile doctor`.

use std::io::{self, IsTerminal};
use std::time::Duration;

use super::console::Console;
use super::{Context, Status};
use crate::codegraph;
use crate::doctor::live::{self, Audience};
use crate::doctor::{self, Checkup, Diagnosis};
use crate::engine::plan::Purpose;
use crate::harness::offers::Answer;
use crate::report::doctor::DoctorReport;
use crate::run::{Refusal, Run};
use crate::system::finding::{Code, Level, all_of, count};

const SERVER_LIMIT: Duration = Duration::from_secs(20);
/// DSH waits a minute for a server that does not answer.
const HARNESS_LIMIT: Duration = Duration::from_secs(90);

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Also start the servers that the policy names, and ask them for their tools
    #[arg(long)]
    probe: bool,
    /// Start each harness against a model on loopback, and report what it really offers
    #[arg(long)]
    live: bool,
    /// Also fail if a verdict is unknown
    #[arg(long)]
    strict: bool,
    /// How long each server or program may take to answer [default: 20, and 90 for a harness]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

/// Says on standard error what `--live` is doing.
struct Commentary<'a> {
    console: &'a Console,
    is_watched: bool,
}

impl Audience for Commentary<'_> {
    fn announce(&self, harnesses: &[&str]) {
        self.console.aside(format!(
            "Starting {} against a model on this machine. Your own servers, hooks and extensions will run.\n",
            all_of(harnesses)
        ));
    }

    fn progress(&self, title: &str, answered: usize, asked: usize) {
        if self.is_watched {
            let title = self.console.voice.plain(title);
            self.console.aside(format!("\r{title}: {answered} of {} answered", count(asked, "session")));
        }
    }

    fn part(&self) {
        if self.is_watched {
            self.console.aside("\n".to_owned());
        }
    }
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
        limit: options.timeout.unwrap_or(SERVER_LIMIT),
        apply: if has_options { "`reconcile --apply` with the same options" } else { "`reconcile --apply`" },
        specialist: &codegraph::Modes { state: &environment.state },
    };
    let (choice, diagnosis) = match Run::new(environment, selection, Purpose::Converge) {
        Ok(run) => {
            let mut diagnosis = doctor::diagnose(&run, &checkup);
            if options.live {
                let is_watched = io::stderr().is_terminal() && !console.voice.quiet;
                let limit = options.timeout.unwrap_or(HARNESS_LIMIT);
                live::ask(&run, &mut diagnosis, limit, &Commentary { console, is_watched });
            }
            doctor::doubt_the_untested(&mut diagnosis, checkup.limit);
            (Some(run.choice.clone()), diagnosis)
        }
        Err(Refusal { choice, finding }) => {
            (choice, Diagnosis { findings: vec![finding], ..Diagnosis::default() })
        }
    };
    // A misspelt removal has no row that could fail, since no agent has a tool of that name.
    let slips = diagnosis.findings.iter().filter(|finding| finding.code == Code::ToolCase);
    let reasons: Vec<_> = diagnosis.answers().filter_map(Answer::finding).chain(slips).cloned().collect();
    let failing = if options.strict { Level::Warning } else { Level::Unmet };
    let status = Status::of(&reasons, failing).max(Status::of(&diagnosis.findings, Level::Error));
    let report = DoctorReport { diagnosis: &diagnosis, choice: choice.as_ref(), is_live: options.live };
    console.print(&report.render(&console.voice)).max(status)
}
