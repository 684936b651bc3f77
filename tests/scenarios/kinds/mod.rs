//! Hooks, merged settings, Pi's packages, servers that must be absent, and conditions.

mod absent;
mod hooks;
mod merge;
mod packages;
mod when;

use crate::support::{Home, Run};

const CLAUDE: &str = ".claude/settings.json";
const PI: &str = ".pi/agent/settings.json";

fn claude() -> Home {
    let home = Home::volatile();
    home.folder(".claude");
    home
}

/// Applies, and requires that a second run writes nothing and a check passes.
#[track_caller]
fn settle(home: &Home) -> Run {
    let run = home.apply();
    let stamps = home.stamps();
    home.apply();
    home.run(&["--check"]).exits(0);
    assert_eq!(home.stamps(), stamps);
    run
}

/// The policy is an error that names its line and a remedy, and changes nothing.
#[track_caller]
fn refused(home: &Home, rules: &str, line: usize) -> Run {
    let before = home.policy(rules).tree();
    let run = home.run(&["--apply"]).exits(2).says(&format!("policy.toml:{line}")).says("help:");
    assert_eq!(home.tree(), before);
    run
}

fn in_shop(home: &Home, arguments: &[&str]) -> Run {
    home.finish(home.command(arguments).current_dir(home.path("shop")))
}
