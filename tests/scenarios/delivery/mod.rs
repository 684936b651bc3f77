//! What a policy delivers from a `source`: files, agents and blocks. And the keys of agents' headers.
#![cfg(unix)]

mod agents;
mod files;
mod headers;

use crate::support::{Home, Run};

/// A home with empty folders for Claude Code and Pi.
fn home() -> Home {
    let home = Home::volatile();
    home.folder(".claude").folder(".pi/agent");
    home
}

/// A path beside the user's policy.
fn source(path: &str) -> String {
    format!(".config/reconcile/{path}")
}

/// Applies, and requires that a second run has nothing left to write.
#[track_caller]
fn settle(home: &Home) -> Run {
    let run = home.apply();
    let stamps = home.stamps();
    home.apply();
    assert_eq!(home.stamps(), stamps, "the second run wrote something");
    run
}

/// The apply ends with this error, which has a place and a remedy, and writes nothing.
#[track_caller]
fn refused(home: &Home, code: &str) -> Run {
    let before = home.tree();
    assert_eq!(home.run(&["--apply", "--format", "json"]).exits(2).codes(), [code]);
    assert_eq!(home.tree(), before);
    home.run(&[]).says("policy.toml:").says("help:")
}

fn codes(home: &Home) -> Vec<String> {
    home.run(&["--format", "json"]).codes()
}
