//! A small git repository in a scratch home, with its CodeGraph index and daemon.

use std::fs;
use std::process::Command;
use std::time::Duration;

use camino::Utf8PathBuf;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::process::{Supervise, TIME_LIMIT, within};
use super::programs;
use crate::support::{Home, Run};

/// Dropping it ends its CodeGraph daemon, whoever started that.
pub struct Project<'a> {
    pub home: &'a Home,
    pub root: Utf8PathBuf,
}

impl<'a> Project<'a> {
    /// A function in the project's source.
    pub const SYMBOL: &'static str = "lighthouse";
    /// Found only in that function's body, so an answer that holds it came from the index.
    pub const BODY: &'static str = "return 4242";

    /// `~/project`, committed and without an index.
    pub fn new(home: &'a Home) -> Self {
        Self::at(home, "project")
    }

    pub fn at(home: &'a Home, folder: &str) -> Self {
        let project = Self { home, root: home.path(folder) };
        project.write("package.json", "{ \"name\": \"harbour\", \"private\": true }\n");
        project
            .write("src/coast.ts", format!("export function {}() {{\n  {};\n}}\n", Self::SYMBOL, Self::BODY));
        project.git(&["init", "--initial-branch=main"]);
        project.git(&["add", "."]);
        project.git(&["commit", "--message=Start"]);
        project
    }

    pub fn indexed(self) -> Self {
        self.pinned("codegraph").args(["init", "-y", self.root.as_str()]).run().exits(0);
        assert!(self.root.join(".codegraph/codegraph.db").exists(), "codegraph init made no index");
        self
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        self.home.write(self.root.join(path).as_str(), content);
        self
    }

    /// Any program, started in the project with the pinned ones on its `PATH`.
    pub fn command(&self, program: &str) -> Command {
        let mut command = programs::command(self.home, program);
        command.current_dir(&self.root);
        command
    }

    #[track_caller]
    pub fn pinned(&self, name: &str) -> Command {
        self.command(programs::pinned(name).as_str())
    }

    #[track_caller]
    pub fn reconcile(&self, arguments: &[&str]) -> Run {
        self.command(crate::support::BINARY).args(arguments).run()
    }

    /// Applies from outside the project, so that no index work runs beside what the test does next.
    #[track_caller]
    pub fn apply(&self, options: &[&str]) {
        self.reconcile(&[&["--apply", "--project", self.home.root.as_str()], options].concat()).exits(0);
    }

    /// Waits for the index work that a command or a hook has left running. False if it hangs.
    fn settle(&self) -> bool {
        let worker = format!("\0index\0work\0--root\0{}\0", self.root);
        let is_worker = |process: fs::DirEntry| {
            fs::read_to_string(process.path().join("cmdline")).is_ok_and(|line| line.contains(&worker))
        };
        within(TIME_LIMIT, || !fs::read_dir("/proc").unwrap().flatten().any(is_worker))
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> Run {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
        self.command("git").args(identity).args(arguments).run().exits(0)
    }

    /// The running daemon. Its record outlives a crash, so the pid must still serve this project.
    pub fn daemon(&self) -> Option<Pid> {
        let record = fs::read(self.root.join(".codegraph/daemon.pid")).ok()?;
        let pid = serde_json::from_slice::<Value>(&record).ok()?["pid"].as_i64()?;
        Pid::from_raw(pid.try_into().ok()?).filter(|&pid| self.is_served_by(pid))
    }

    #[track_caller]
    pub fn wait_for_daemon(&self) -> Pid {
        within(TIME_LIMIT, || self.daemon().is_some());
        self.daemon().expect("no CodeGraph daemon started")
    }

    pub fn end_daemon(&self) {
        // A worker would start the next one.
        self.settle();
        let Some(pid) = self.daemon() else { return };
        for signal in [Signal::TERM, Signal::KILL] {
            let _ = kill_process(pid, signal);
            if within(Duration::from_secs(5), || !self.is_served_by(pid)) {
                return;
            }
        }
    }

    fn is_served_by(&self, pid: Pid) -> bool {
        let arguments = fs::read_to_string(format!("/proc/{}/cmdline", pid.as_raw_pid()));
        arguments.is_ok_and(|arguments| arguments.split('\0').any(|argument| argument == self.root))
    }
}

impl Drop for Project<'_> {
    fn drop(&mut self) {
        self.end_daemon();
    }
}
