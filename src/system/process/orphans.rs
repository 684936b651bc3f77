//! Processes that detach themselves from a program that we started. Only Linux hands them to us.

use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, waitpid};

use super::tree::parents;
use crate::system::wait;

const GRACE: Duration = Duration::from_secs(1);
/// An orphan that is ended leaves its own children to us.
const GENERATIONS: usize = 8;

/// Dropping it ends every process that has become our child since it was made.
pub struct Orphans {
    /// A shell that was replaced by us can have left these.
    inherited: Vec<Pid>,
}

impl Orphans {
    pub fn adopt() -> Self {
        let inherited = children();
        set_child_subreaper(Some(getpid())).ok();
        Self { inherited }
    }
}

impl Drop for Orphans {
    fn drop(&mut self) {
        for _ in 0..GENERATIONS {
            let mut orphans = children();
            orphans.retain(|pid| !self.inherited.contains(pid));
            if orphans.is_empty() {
                break;
            }
            end(&mut orphans, Signal::TERM);
            end(&mut orphans, Signal::KILL);
        }
        set_child_subreaper(None).ok();
    }
}

/// Keeps those that survive. The others are reaped, or a lock that names one would seem to be held.
fn end(orphans: &mut Vec<Pid>, signal: Signal) {
    for pid in orphans.iter() {
        kill_process(*pid, signal).ok();
    }
    wait::until(GRACE, || {
        orphans.retain(|pid| matches!(waitpid(Some(*pid), WaitOptions::NOHANG), Ok(None)));
        orphans.is_empty()
    });
}

fn children() -> Vec<Pid> {
    parents().into_iter().filter(|(_, parent)| *parent == getpid()).map(|(pid, _)| pid).collect()
}
