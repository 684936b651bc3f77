//! A child process together with whatever it starts, so that all of them can be ended.

use std::io;
use std::process::{Child, Command, Stdio};

#[cfg(unix)]
pub use unix::Tree;
#[cfg(not(unix))]
pub use windows::Tree;

#[cfg(unix)]
mod unix {
    use std::os::unix::process::CommandExt;

    use rustix::process::{Pid, Signal, kill_process, kill_process_group};

    use super::*;

    pub struct Tree {
        /// Leads the process group, and kills it once we are gone. A group of its own does not get
        /// the terminal's Ctrl-C, and no handler of ours would run after a SIGKILL.
        guard: Option<Child>,
        group: Pid,
        /// Descendants, which may have left the group.
        members: Vec<Pid>,
    }

    impl Tree {
        pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
            let mut guard = Command::new("/bin/sh");
            // TERM comes first, because only Pi can end the commands that it has detached.
            guard
                .args(["-c", "trap '' TERM; read -r _; kill -s TERM 0; sleep 2; kill -s KILL 0"])
                .env_clear()
                .process_group(0);
            let mut guard =
                guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
            let leader = guard.as_ref().map(Pid::from_child);
            match command.process_group(leader.map_or(0, Pid::as_raw_pid)).spawn() {
                Ok(child) => {
                    let group = leader.unwrap_or_else(|| Pid::from_child(&child));
                    Ok((child, Self { guard, group, members: Vec::new() }))
                }
                Err(error) => {
                    guard.as_mut().map(|guard| guard.kill().and_then(|()| guard.wait()));
                    Err(error)
                }
            }
        }

        /// Notes the descendants of a child that still runs. Once it is gone, nothing links them to it.
        pub fn survey(&mut self, child: &Child) {
            let parents = parents();
            let mut found = vec![Pid::from_child(child).as_raw_pid()];
            let mut next = 0;
            while let Some(&ancestor) = found.get(next).filter(|_| next <= parents.len()) {
                found.extend(parents.iter().filter(|(_, parent)| *parent == ancestor).map(|(pid, _)| pid));
                next += 1;
            }
            self.members.extend(found.into_iter().skip(1).filter_map(Pid::from_raw));
        }

        pub fn terminate(&mut self, _: &Child) {
            self.signal(Signal::TERM);
        }

        pub fn has_survivors(&mut self) -> bool {
            self.members.retain(|pid| crate::system::process::is_alive(pid.as_raw_pid().unsigned_abs()));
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

    /// Every process with its parent.
    fn parents() -> Vec<(i32, i32)> {
        let pair = |pid: &str, parent: &str| pid.trim().parse().ok().zip(parent.trim().parse().ok());
        if cfg!(target_os = "linux") {
            let read = |entry: std::fs::DirEntry| {
                let stat = std::fs::read(entry.path().join("stat")).ok()?;
                let stat = String::from_utf8_lossy(&stat);
                pair(stat.split(' ').next()?, stat.rsplit_once(") ")?.1.split(' ').nth(1)?)
            };
            return std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect();
        }
        let listing = Command::new("/bin/ps").args(["-A", "-o", "pid=", "-o", "ppid="]).output();
        let listing = listing.map(|listing| listing.stdout).unwrap_or_default();
        let listing = String::from_utf8_lossy(&listing);
        listing.lines().filter_map(|line| line.trim().split_once(' ').and_then(|(a, b)| pair(a, b))).collect()
    }
}

#[cfg(not(unix))]
mod windows {
    use super::*;

    /// `taskkill` finds the descendants by itself. The open handle keeps the child's id from being reused.
    pub struct Tree;

    impl Tree {
        pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
            Ok((command.spawn()?, Self))
        }

        pub fn survey(&mut self, _: &Child) {}

        pub fn terminate(&mut self, child: &Child) {
            let mut taskkill = Command::new("taskkill");
            taskkill.args(["/T", "/F", "/PID", &child.id().to_string()]);
            taskkill.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().ok();
        }

        pub fn has_survivors(&mut self) -> bool {
            false
        }

        pub fn kill(&mut self) {}
    }
}
