//! The options and variables that say where things are.

use super::{AFTER, AGENT, BEFORE, GREP, home};
use crate::support::{Home, POLICY, Run, STATE};

const OTHER: &str = "other/agents/scout.md";

fn apply_with(home: &Home, variables: &[(&str, &str)], options: &[&str]) -> Run {
    home.finish(home.command(&["--apply"]).args(options).envs(variables.iter().copied()))
}

#[test]
fn pis_variable_moves_its_folder() {
    for spelling in ["~/other", "other", "./other/", ".pi/../other"] {
        let home = home();
        apply_with(home.write(OTHER, BEFORE), &[("PI_CODING_AGENT_DIR", spelling)], &[]).exits(0);
        assert_eq!([home.read(OTHER), home.read(AGENT)], [AFTER, BEFORE], "{spelling}");
        home.run(&["--restore", "--pi-dir", home.path("other").as_str()]).exits(0);
        assert_eq!(home.read(OTHER), BEFORE, "{spelling}");
    }
}

#[test]
fn the_option_outranks_pis_variable() {
    let home = home();
    apply_with(home.write(OTHER, BEFORE), &[("PI_CODING_AGENT_DIR", "~/.pi/agent")], &["--pi-dir", "other"])
        .exits(0);
    assert_eq!([home.read(OTHER), home.read(AGENT)], [AFTER, BEFORE]);
}

#[test]
fn blank_variables_and_relative_xdg_folders_count_as_unset() {
    let home = home();
    apply_with(
        &home,
        &[("PI_CODING_AGENT_DIR", ""), ("XDG_STATE_HOME", "state"), ("XDG_CONFIG_HOME", "")],
        &[],
    )
    .exits(0);
    assert_eq!(home.read(AGENT), AFTER);
    assert!(home.exists(STATE) && !home.exists("state"));
}

#[test]
fn an_empty_option_is_not_the_working_directory() {
    let home = home();
    let before = home.stamps();
    for option in ["--home", "--pi-dir", "--state-dir"] {
        apply_with(&home, &[], &[option, ""]).exits(2).says(option);
    }
    assert_eq!(home.stamps(), before);
}

#[test]
fn xdg_variables_move_the_policy_and_the_state() {
    let home = home();
    home.write("config/reconcile/policy.toml", format!("version = 1\n{GREP}")).write(POLICY, "broken");
    let (config, state) = (home.path("config"), home.path("state"));
    apply_with(&home, &[("XDG_CONFIG_HOME", config.as_str()), ("XDG_STATE_HOME", state.as_str())], &[])
        .exits(0);
    assert_eq!(home.read(AGENT), AFTER);
    assert!(home.exists("state/reconcile/ledger.json") && !home.exists(STATE));
}

#[test]
fn the_state_option_outranks_xdg() {
    let home = home();
    apply_with(&home, &[("XDG_STATE_HOME", home.path("state").as_str())], &["--state-dir", "a/b"]).exits(0);
    assert!(home.exists("a/b/ledger.json") && !home.exists("state"));
    home.restore().says("Nothing to restore");
    home.run(&["--restore", "--state-dir", "a/b"]).exits(0);
    assert_eq!(home.read(AGENT), BEFORE);
}

#[test]
fn a_state_folder_that_cannot_be_used_stops_every_edit() {
    let home = home();
    apply_with(home.write("file", ""), &[], &["--state-dir", "file/state"]).exits(2).says("file/state");
    assert_eq!(home.read(AGENT), BEFORE);
}

#[test]
fn another_home_silences_the_variables() {
    let (own, other) = (home(), home());
    let before = own.stamps();
    let folder = own.path(".pi/agent");
    let variables = ["PI_CODING_AGENT_DIR", "GENTLE_PI_AGENT_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME"];
    apply_with(&own, &variables.map(|name| (name, folder.as_str())), &["--home", other.root.as_str()])
        .exits(0);
    assert_eq!(own.stamps(), before);
    assert_eq!(other.read(AGENT), AFTER);
    assert!(other.exists(STATE));
}

#[test]
fn a_missing_folder_is_never_created() {
    let home = Home::new();
    let before = home.stamps();
    home.run(&["--apply", "--policy", "builtin:codegraph"]).exits(0).says("found no folder");
    apply_with(&home, &[("PI_CODING_AGENT_DIR", "gone")], &[]).exits(0).says("found no folder");
    apply_with(&home, &[], &["--pi-dir", "gone"]).exits(0).says("no folder of Pi");
    apply_with(&home, &[], &["--home", "gone"]).exits(2).says("--home names no folder");
    home.run(&["--check"]).exits(2);
    assert_eq!(home.stamps(), before);
}
