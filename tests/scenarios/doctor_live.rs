//! `doctor --live` with harnesses that are missing, fail or hang. `tests/real/live/` has the real ones.

#![cfg(unix)]

use serde_json::json;

use crate::doctor::{MCP, doctor, healthy, script, verdicts};
use crate::support::Home;

/// A Pi that tells its version, and otherwise does this.
fn with_pi(body: &str) -> Home {
    let home = healthy();
    script(&home, "pi", &format!("[ \"$1\" = --version ] && echo 1.10.0 && exit\n{body}"));
    home
}

#[test]
fn a_harness_that_is_not_installed_leaves_its_rows_unknown_and_a_known_fault_standing() {
    let home = healthy();
    let run = doctor(&home, &["--live"]).exits(0).says("pi is not on PATH").never_says("Starting");
    assert_eq!(verdicts(&run), ["?live-refused"; 2]);
    doctor(&home, &["--live", "--strict"]).exits(1);

    home.write(MCP, "{}");
    let run = doctor(&home, &["--live"]).exits(1);
    assert_eq!(verdicts(&run), ["server-missing"; 2]);
    assert!(run.codes().contains(&"live-refused".to_owned()), "{run}");
}

#[test]
fn a_harness_that_fails_is_quoted_with_secrets_masked() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let home = with_pi(&format!("echo 'Loading' >&2; echo 'Error: bad key {token}' >&2; exit 1"));
    let run = doctor(&home, &["--live"]).exits(0).says("Error: bad key").never_says(&token);
    assert_eq!(verdicts(&run), ["?live-failed"; 2]);
    assert!(run.stderr.contains("Your own servers, hooks and extensions will run"), "{run}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_harness_that_hangs_is_ended_with_the_daemon_that_it_detached() {
    let home = with_pi(
        "(/usr/bin/setsid /bin/sleep 600 & echo $! >\"$HOME/daemon\")\n\
         echo $$ >\"$HOME/harness\"; pwd >\"$HOME/folder\"; exec /bin/sleep 600",
    );
    doctor(&home, &["--live", "--timeout", "3"]).exits(0).says("sent no request for its session within 3 s");
    for process in ["daemon", "harness"] {
        assert!(
            !home.exists(&format!("/proc/{}", home.read(process).trim())),
            "the {process} is still there"
        );
    }
    assert!(!home.exists(home.read("folder").trim()), "the empty folder is still there");
}

#[test]
fn a_harness_starts_in_the_project_only_once_it_trusts_that() {
    let home = with_pi("pwd >\"$HOME/folder\"");
    doctor(&home, &["--live", "--project", "work"]);
    assert!(home.read("folder").ends_with("/empty\n"));

    home.write(".pi/agent/trust.json", json!({home.path("work").as_str(): true}).to_string());
    doctor(&home, &["--live", "--project", "work"]);
    assert_eq!(home.read("folder").trim(), home.path("work"));
}

#[test]
fn a_temporary_folder_below_someones_configuration_is_not_taken_for_empty() {
    let home = with_pi("pwd >\"$HOME/folder\"");
    home.folder("shared/.pi");
    let run = home.finish(home.command(&["doctor", "--live"]).env("TMPDIR", home.path("shared")));
    run.exits(0).says("set TMPDIR to another folder");
    assert!(!home.exists("folder"));
}
