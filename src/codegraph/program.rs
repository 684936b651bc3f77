//! The `codegraph` program, run on one project within one step's time limit.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use super::daemon;
use super::event::Step;
use super::site::Site;
use super::spelling::System;
use crate::policy::Policy;
use crate::report::secrets;
use crate::rules::values::Program;
use crate::system::finding::Finding;
use crate::system::process::{self, Outcome};

const NAME: &str = "codegraph";
const INSTALL: &str = "npm install -g @colbymchenry/codegraph";
const LONGEST_REASON: usize = 240;

/// On Windows this is the `.cmd` shim, whose arguments the standard library knows how to quote.
pub fn locate(policy: Option<&Policy>) -> Result<PathBuf, Finding> {
    let required = policy.and_then(|policy| policy.requires.iter().find(|(name, _)| name == NAME));
    let install =
        required.and_then(|(_, program)| program.install.clone()).or_else(|| Some(INSTALL.to_owned()));
    Program { version: semver::VersionReq::STAR, install }.locate(NAME)
}

/// Its errors are reasons in one line.
pub struct CodeGraph<'a> {
    program: &'a Path,
    pub site: &'a Site,
    root: String,
    limit: Duration,
    started: Instant,
}

impl<'a> CodeGraph<'a> {
    pub fn new(program: &'a Path, site: &'a Site, step: Step) -> Result<Self, String> {
        // CodeGraph writes to its log, its locks and its database through whatever links it finds.
        let mut entries = site.folder.read_dir_utf8().into_iter().flatten().flatten();
        let link = entries.find(|entry| entry.path().is_symlink()).map(|entry| entry.into_path());
        if let Some(link) = site.folder.is_symlink().then(|| site.folder.clone()).or(link) {
            return Err(one_line(&format!(
                "{link} is a link, which CodeGraph would write through; remove it"
            )));
        }
        let root = daemon::registered_root(site).unwrap_or_else(|| site.root.to_string());
        let limit = Duration::from_secs(if step.builds() { 600 } else { 120 });
        Ok(Self { program, site, root: System::THIS.argument(&root), limit, started: Instant::now() })
    }

    /// The project is the last argument, and never the working directory.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = process::command(self.program);
        command.args(arguments).arg(&self.root);
        command
    }

    pub fn time_left(&self) -> Result<Duration, String> {
        self.limit.checked_sub(self.started.elapsed()).ok_or_else(|| self.too_slow())
    }

    pub fn too_slow(&self) -> String {
        format!("codegraph took more than {} minutes", self.limit.as_secs() / 60)
    }

    /// Its standard output, if it ends well.
    pub fn run(&self, arguments: &[&str]) -> Result<String, String> {
        let outcome = process::run(&mut self.command(arguments), self.time_left()?);
        match outcome.map_err(|error| self.unstarted(&error))? {
            Outcome { status: Some(status), stdout, .. } if status.success() => Ok(stdout),
            Outcome { status: None, .. } => Err(self.too_slow()),
            outcome => Err(complaint(&outcome)),
        }
    }

    pub fn unstarted(&self, error: &std::io::Error) -> String {
        one_line(&format!("{} did not start: {error}", self.program.display()))
    }

    /// The writer may be the user, a session's server, or what is left of a killed worker.
    pub fn wait_for_writer(&self) -> Result<(), String> {
        while let Some(pid) = self.site.lock_holder() {
            self.time_left().map_err(|_| {
                format!("process {pid} keeps the index locked; if it is not CodeGraph, run `codegraph unlock` in the project")
            })?;
            thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }
}

/// CodeGraph prints some errors to standard output, inside a frame, among its progress.
pub fn complaint(outcome: &Outcome) -> String {
    let text = anstream::adapter::strip_str(&format!("{}\n{}", outcome.stderr, outcome.stdout)).to_string();
    let is_decoration = |c: char| !c.is_alphanumeric() && !"/[".contains(c);
    let lines =
        || text.lines().map(|line| line.trim_start_matches(is_decoration)).filter(|line| !line.is_empty());
    let is_error =
        |line: &&str| ["Failed", "Error", "Refusing", "not "].iter().any(|word| line.contains(word));
    match (lines().find(is_error).or_else(|| lines().next_back()), outcome.status) {
        (Some(line), _) => one_line(line),
        (None, Some(status)) => format!("codegraph ended with {status}"),
        (None, None) => "codegraph did not end".to_owned(),
    }
}

pub fn one_line(text: &str) -> String {
    let masked = secrets::masked(text.lines().next().unwrap_or_default());
    masked.trim().chars().filter(|c| !c.is_control()).take(LONGEST_REASON).collect()
}
