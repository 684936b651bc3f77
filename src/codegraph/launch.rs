//! Starts the detached worker, and follows it for whoever cares to.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread;
use std::time::Duration;

use super::due::Due;
use super::event::{Event, Step};
use super::records;
use super::spelling::System;
use super::worker::Greeting;
use crate::harness::HarnessName;
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};

/// A worker that holds the project's lock. Dropping this lets it go on alone.
pub struct Started {
    child: Child,
    lines: BufReader<ChildStdout>,
    steps: Vec<Step>,
}

impl Due {
    /// None if nothing is due, or if another worker is at it.
    pub fn start(&self, environment: &Environment) -> Result<Option<Started>, Finding> {
        if self.steps.is_empty() || super::is_at_work(&environment.state, &self.root) {
            return Ok(None);
        }
        self.spawn(environment).map_err(|error| {
            Finding::io("start the index work", &records::folder(&environment.state), &error)
        })
    }

    /// Does the work to its end, after that of any other worker. `waiting` is called if there is one.
    pub fn finish(
        &self,
        environment: &Environment,
        mut waiting: impl FnMut(),
        mut progress: impl FnMut(&Event),
    ) -> Vec<Finding> {
        while !self.steps.is_empty() {
            match self.start(environment) {
                Err(finding) => return vec![finding],
                Ok(Some(started)) => {
                    let mut findings = Vec::new();
                    started.follow(|event| {
                        if !event.is_failure() {
                            return progress(&event);
                        }
                        let finding = Finding::unmet(Code::IndexFailed, event.to_string());
                        findings.push(finding.at(&self.root).help("remove the cause, then run again"));
                    });
                    return findings;
                }
                Ok(None) => waiting(),
            }
            while super::is_at_work(&environment.state, &self.root) {
                thread::sleep(Duration::from_millis(50));
            }
        }
        Vec::new()
    }

    fn spawn(&self, environment: &Environment) -> io::Result<Option<Started>> {
        let neutral = records::create_folder(&environment.state)?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["index", "work", "--root", self.root.as_str(), "--program"]).arg(&self.program);
        command.args(self.steps.iter().map(|step| step.key())).args(self.may_build.then_some("--may-build"));
        command.args(self.harnesses.iter().flat_map(|harness| ["--harness", harness.key()]));
        // With NODE_OPTIONS, GIT_CONFIG_COUNT and many others, a project could have its own code run.
        for name in environment.distrusted.keys() {
            command.env_remove(name);
        }
        command.args(["--state-dir", environment.state.as_str(), "--project", environment.project.as_str()]);
        command.args(environment.given.home.iter().map(|home| format!("--home={home}")));
        for harness in HarnessName::ALL {
            if let Some(folder) = harness.given_folder(environment) {
                command.arg(format!("--{}={folder}", harness.option()));
            }
        }
        match System::THIS.can_work_in(neutral.as_str()) {
            true => command.current_dir(neutral),
            false => command.current_dir(std::env::temp_dir()),
        };
        // CREATE_NO_WINDOW and CREATE_NEW_PROCESS_GROUP: a hidden console of its own, which CodeGraph inherits.
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(&mut command, 0x0800_0000 | 0x0200);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut lines = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        // Until it has spoken it is still in our session, and would die with it.
        let mut line = String::new();
        lines.read_line(&mut line)?;
        let refusal = match serde_json::from_str(&line) {
            Ok(Greeting::Working) => return Ok(Some(Started { child, lines, steps: self.steps.clone() })),
            Ok(Greeting::Locked) => Ok(None),
            Ok(Greeting::Unable(reason)) => Err(io::Error::other(reason)),
            Err(_) => Err(io::Error::other("the worker ended before it began")),
        };
        child.wait()?;
        refusal
    }
}

impl Started {
    /// Returns when the worker has ended.
    pub fn follow(mut self, mut on_event: impl FnMut(Event)) {
        let mut current = self.steps.first().copied();
        for event in
            self.lines.lines().map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok())
        {
            current = match event {
                Event::Started(step) => Some(step),
                _ => self.steps.last().copied(),
            };
            on_event(event);
        }
        if let Some(step) = current.filter(|_| !self.child.wait().is_ok_and(|status| status.success())) {
            on_event(Event::Failed(step, "the worker was killed".to_owned()));
        }
    }
}
