//! A child process together with whatever it starts, so that all of them can be ended.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::{Pipes, is_alive};

/// Waits for the end of its input. TERM comes first, because only Pi can end the commands that it has detached.
const GUARD: &str = "trap '' TERM; read -r _; kill -s TERM 0; sleep 2; kill -s KILL 0";

pub struct Tree {
    pub child: Child,
    /// Leads the process group, and kills it once we are gone. A group of its own does not get
    /// the terminal's Ctrl-C, and no handler of ours would run after a SIGKILL.
    guard: Option<Child>,
    group: Pid,
    /// Descendants, which may have left the group.
    members: Vec<Pid>,
}

impl Tree {
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Pipes)> {
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", GUARD]).env_clear().process_group(0);
        let mut guard = guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
        let leader = guard.as_ref().map(Pid::from_child);
        let spawned = command.process_group(leader.map_or(0, Pid::as_raw_pid)).spawn();
        let mut child = spawned.inspect_err(|_| {
            guard.as_mut().map(|guard| guard.kill().and_then(|()| guard.wait()));
        })?;
        let group = leader.unwrap_or_else(|| Pid::from_child(&child));
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        Ok((Self { child, guard, group, members: Vec::new() }, pipes))
    }

    /// Notes the descendants of a child that still runs. Once it is gone, nothing links them to it.
    pub fn survey(&mut self) {
        let mut others = parents();
        let mut ancestors = vec![Pid::from_child(&self.child)];
        while let Some(ancestor) = ancestors.pop() {
            for (pid, _) in others.extract_if(.., |(_, parent)| *parent == ancestor) {
                self.members.push(pid);
                ancestors.push(pid);
            }
        }
    }

    pub fn terminate(&mut self) {
        self.signal(Signal::TERM);
    }

    pub fn has_survivors(&mut self) -> bool {
        self.members.retain(|pid| is_alive(pid.as_raw_pid().unsigned_abs()));
        !self.members.is_empty()
    }

    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.guard.as_mut().map(Child::wait);
    }

    fn signal(&mut self, signal: Signal) {
        kill_process_group(self.group, signal).ok();
        if self.has_survivors() {
            self.members.iter().for_each(|&pid| kill_process(pid, signal).unwrap_or_default());
        }
    }
}

/// Every process with its parent. Small Linux containers have no `ps`, and macOS has no `/proc`.
pub fn parents() -> Vec<(Pid, Pid)> {
    let pid = |number: &str| Pid::from_raw(number.trim().parse().ok()?);
    if cfg!(target_os = "linux") {
        let read = |entry: std::fs::DirEntry| {
            let stat = std::fs::read(entry.path().join("stat")).ok()?;
            let stat = String::from_utf8_lossy(&stat);
            pid(stat.split(' ').next()?).zip(pid(stat.rsplit_once(") ")?.1.split(' ').nth(1)?))
        };
        return std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect();
    }
    let listing = Command::new("/bin/ps").args(["-A", "-o", "pid=", "-o", "ppid="]).output();
    let listing = listing.map(|listing| listing.stdout).unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    let pairs = listing.lines().filter_map(|line| line.trim().split_once(' '));
    pairs.filter_map(|(own, parent)| pid(own).zip(pid(parent))).collect()
}
