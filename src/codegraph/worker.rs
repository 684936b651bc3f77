//! The detached process that does the index work. It prints one line of JSON per event, and goes
//! on whether or not anyone reads them.

use std::io::{self, Write};
use std::path::PathBuf;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::database::Condition;
use super::event::{Event, Step};
use super::program::CodeGraph;
use super::records::Records;
use super::site::Site;
use super::{build, warm};
use crate::harness::HarnessName;
use crate::system::environment::Environment;

#[derive(Debug, clap::Args)]
pub struct Job {
    #[arg(long)]
    root: Utf8PathBuf,
    #[arg(long)]
    program: PathBuf,
    /// Rebuild an index that a sync finds broken
    #[arg(long)]
    may_build: bool,
    steps: Vec<Step>,
}

/// The worker's first line.
#[derive(Serialize, Deserialize)]
pub enum Greeting {
    Working,
    Locked,
    Unable(String),
}

struct Worker<'a> {
    job: &'a Job,
    site: Site,
    failure: Option<Event>,
}

pub fn work(environment: &Environment, harnesses: &[HarnessName], job: &Job) {
    #[cfg(unix)]
    rustix::process::setsid().ok();
    let site = Site::at(&job.root);
    let records = Records::of(&environment.state, &site);
    let _lock = match records.lock() {
        Ok(Some(lock)) => lock,
        Ok(None) => return say(&Greeting::Locked),
        Err(error) => return say(&Greeting::Unable(error.to_string())),
    };
    say(&Greeting::Working);
    let mut worker = Worker { job, site, failure: None };
    for &step in &job.steps {
        match step {
            Step::Warm => worker.warm(environment, harnesses),
            _ => worker.maintain(step),
        }
    }
    records.set_failure(worker.failure.as_ref()).ok();
}

impl Worker<'_> {
    /// Another worker may have come and gone since the step was found due.
    fn maintain(&mut self, asked: Step) {
        match self.site.condition() {
            Condition::Whole if asked.builds() => {}
            Condition::Missing if self.job.may_build => self.attempt(Step::Create, build::build),
            Condition::Damaged | Condition::Unfinished if self.job.may_build => {
                self.attempt(Step::Repair, build::build);
            }
            _ => {
                say(&Event::Started(Step::Sync));
                match self.codegraph(Step::Sync).and_then(|codegraph| build::sync(&codegraph)) {
                    // Damage deep in the file shows only when CodeGraph reads that far.
                    Err(reason) if self.job.may_build && build::tells_of_damage(&reason) => {
                        self.attempt(Step::Repair, build::rebuild);
                    }
                    result => self.conclude(Step::Sync, result),
                }
            }
        }
    }

    /// An index that could not be synced still answers, so only one that is not whole stops this.
    fn warm(&mut self, environment: &Environment, harnesses: &[HarnessName]) {
        if self.failure.is_some() && self.site.condition() != Condition::Whole {
            return;
        }
        if let Err(reason) = self.site.release_recycled() {
            return self.conclude(Step::Warm, Err(reason));
        }
        match warm::variables(environment, harnesses, &self.site) {
            Ok(variables) => self.attempt(Step::Warm, |codegraph| warm::warm(codegraph, &variables)),
            Err(reason) => say(&Event::Skipped(Step::Warm, reason)),
        }
    }

    fn codegraph(&self, step: Step) -> Result<CodeGraph<'_>, String> {
        CodeGraph::new(&self.job.program, &self.site, step)
    }

    fn attempt(&mut self, step: Step, action: impl FnOnce(&CodeGraph) -> Result<(), String>) {
        say(&Event::Started(step));
        self.conclude(step, self.codegraph(step).and_then(|codegraph| action(&codegraph)));
    }

    fn conclude(&mut self, step: Step, result: Result<(), String>) {
        let event = result.map_or_else(|reason| Event::Failed(step, reason), |()| Event::Ended(step));
        say(&event);
        if event.is_failure() {
            self.failure.get_or_insert(event);
        }
    }
}

fn say(message: &impl Serialize) {
    writeln!(io::stdout(), "{}", serde_json::to_string(message).unwrap_or_default()).ok();
}
