//! Opens a subagent where its caller can watch it: a floating pane of zellij, else a window of tmux.

use std::process::Command;
use std::time::Duration;

use super::tmux::{self, Server};
use crate::system::environment::value_of;
use crate::system::process;

const LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Open,
    /// Only say how to attach.
    Hint,
}

/// False if nothing was opened, be it unwanted or impossible. The subagent works either way.
pub fn open(view: View, server: &Server, title: &str) -> bool {
    if view == View::Hint || value_of("RECONCILE_SUBAGENT_VIEW").is_some_and(|view| view == "hint") {
        return false;
    }
    let works = |command: &mut Command| process::run(command, LIMIT).is_ok_and(|outcome| outcome.succeeded());
    let in_zellij = || {
        let options = ["run", "--floating", "--close-on-exit", "--name", title, "--"];
        works(process::command("zellij").args(options).args(server.viewer()))
    };
    // With -d the window does not take the keys that are being typed to the parent.
    let in_tmux = || {
        let options = ["new-window", "-d", "-n", title, "--"];
        works(server.tmux.command().args(options).args(server.viewer().map(tmux::literal)))
    };
    (value_of("ZELLIJ").is_some() && in_zellij()) || (value_of("TMUX").is_some() && in_tmux())
}
