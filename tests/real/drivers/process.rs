//! Child processes that cannot hang a test or outlive it.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::NamedTempFile;

use crate::support::Run;

/// Far above what any run needs, even on a busy machine: reaching it means a hang.
pub const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Whether the condition came true in time.
pub fn within(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(20));
    }
    true
}

pub trait Supervise {
    fn start(&mut self) -> Process;

    /// Runs to the end, or fails the test at the time limit.
    #[track_caller]
    fn run(&mut self) -> Run {
        self.start().finish()
    }
}

impl Supervise for Command {
    #[track_caller]
    fn start(&mut self) -> Process {
        // Files, because a pipe stays open for as long as any daemon that inherited it.
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        self.stdout(stdout.as_file().try_clone().unwrap()).stderr(stderr.as_file().try_clone().unwrap());
        let name = self.get_program().display().to_string();
        match self.process_group(0).spawn() {
            Ok(child) => Process { name, child, stdout, stderr },
            Err(error) => panic!("cannot start {name}: {error}"),
        }
    }
}

/// Dropping it while it runs ends it, with its process group.
pub struct Process {
    name: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    /// Writes one line to its input, which must be piped.
    pub fn send(&mut self, line: impl std::fmt::Display) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn close_input(&mut self) {
        self.child.stdin = None;
    }

    /// Waits until its standard output holds the text.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        within(TIME_LIMIT, || self.has_ended() || self.so_far().stdout.contains(text));
        let run = self.so_far();
        assert!(run.stdout.contains(text), "{} never printed {text:?}:\n{run}", self.name);
    }

    /// Closes its input and waits for it to end.
    #[track_caller]
    pub fn finish(mut self) -> Run {
        self.close_input();
        let ended = within(TIME_LIMIT, || self.has_ended());
        let run = self.so_far();
        assert!(ended, "{} still ran after {TIME_LIMIT:?}:\n{run}", self.name);
        run
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    fn so_far(&mut self) -> Run {
        let status = self.child.try_wait().unwrap().and_then(|status| status.code());
        let text = |file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        Run { status, stdout: text(&self.stdout), stderr: text(&self.stderr) }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !self.has_ended() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}
