//! Other processes: finding a program, whether one is alive, and running one with a time limit.

#[cfg(target_os = "linux")]
mod orphans;
mod program;
mod supervised;
#[cfg_attr(windows, path = "job.rs")]
mod tree;
mod version;

use std::process::{ChildStderr, ChildStdin, ChildStdout};

#[cfg(target_os = "linux")]
pub use orphans::Orphans;
pub use program::{command, find, find_in};
pub use supervised::{Outcome, Silence, Supervised, run};
pub use version::version;

type Pipes = (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>);

/// Whether a process with this id exists, whoever owns it.
#[cfg(unix)]
pub fn is_alive(pid: u32) -> bool {
    use rustix::process::{Pid, test_kill_process};
    let exists = i32::try_from(pid)
        .ok()
        .and_then(Pid::from_raw)
        .is_some_and(|pid| test_kill_process(pid) != Err(rustix::io::Errno::SRCH));
    // In a container without an init, the dead are never reaped.
    let is_zombie = |stat: String| stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('Z'));
    exists && !std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(is_zombie)
}

#[cfg(not(unix))]
pub fn is_alive(pid: u32) -> bool {
    let listing = std::process::Command::new("tasklist")
        .args(["/NH", "/FO", "CSV", "/FI", &format!("PID eq {pid}")])
        .output();
    listing.map_or(true, |listing| String::from_utf8_lossy(&listing.stdout).contains(&format!("\"{pid}\"")))
}

/// Text as one word of a shell command. Installed hooks hold this spelling, so it must not change.
pub fn quoted(text: &str) -> String {
    match !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "@._-+/".contains(c)) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
