//! The causes that `reconcile doctor` finds on the machine: programs, and CodeGraph's writer.

#![cfg(unix)]

use serde_json::json;

use crate::doctor::{RULES, doctor, healthy, script, server, verdicts};
use crate::support::POLICY;

#[test]
fn a_requirement_is_a_cause_only_for_the_server_that_runs_the_program() {
    let home = healthy();
    script(
        &home,
        "tmux",
        r#"[ "$1" = -V ] && echo 'tmux 3.3a' || { echo 'usage: tmux [-2] 9.9' >&2; exit 1; }"#,
    );
    let requiring = |programs: &str| doctor(home.policy(&format!("{RULES}[requires]\n{programs}")), &[]);

    assert!(requiring("codegraph = '>=1.6'\ntmux = '>=3.3'").exits(0).codes().is_empty());
    let others = requiring("tmux = '>=3.4'\nabsent = '*'").exits(0).says("is version 3.3.0");
    assert_eq!(others.codes(), ["program-missing", "program-version"]);
    let old = requiring("codegraph = '>=1.7'").exits(1);
    assert_eq!((verdicts(&old), old.codes().len()), (vec!["program-version".to_owned(); 2], 0));
}

#[test]
fn a_program_that_tells_no_version_in_time_is_a_warning() {
    let home = healthy();
    script(&home, "codegraph", "exec /bin/sleep 600");
    home.policy(&format!("{RULES}[requires]\ncodegraph = '>=1.6'"));
    assert_eq!(doctor(&home, &["--timeout", "0.1"]).exits(0).codes(), ["version-unknown"]);
}

#[test]
fn a_direct_server_is_blocked_by_a_live_writer_of_its_own_index() {
    let home = healthy();
    home.write("work/.codegraph/codegraph.db", "").folder("work/src");
    let writer = |pid: u32, mode: &str| {
        home.write("work/.codegraph/writer.pid", json!({"pid": pid, "mode": mode}).to_string())
    };
    let direct = json!({"CODEGRAPH_NO_DAEMON": "1"});
    let inside = ["--project", "work/src"];

    for mode in ["daemon", "direct", "fallback"] {
        writer(std::process::id(), mode);
        server(&home, json!({"env": direct}));
        assert_eq!(verdicts(&doctor(&home, &inside)), ["direct-mode-blocked"; 2]);
    }
    doctor(&home, &[]).exits(0);
    server(&home, json!({"env": direct, "args": ["serve", "--mcp", "--path", "work"]}));
    doctor(&home, &[]).exits(1).says("work/.codegraph/writer.pid");
    server(&home, json!({"env": {"CODEGRAPH_NO_DAEMON": "false"}}));
    doctor(&home, &inside).exits(0);

    server(&home, json!({"env": direct}));
    writer(i32::MAX as u32, "daemon");
    doctor(&home, &inside).exits(0);
}

#[test]
fn a_direct_server_beside_a_harness_that_uses_the_daemon_is_a_warning() {
    let home = healthy();
    home.write(".dsh/profiles/main/package.json", "{}").write(".dsh/profiles/main/cordis.patch.yml", "[]\n");
    home.policy(&format!("extends = ['builtin:dsh-codegraph']\n{RULES}"));
    home.edit(POLICY, "existing", "harness = ['pi', 'dsh']\nexisting").apply();

    assert_eq!(doctor(&home, &[]).exits(0).codes(), ["hook-unreachable", "direct-mode-mixed"]);
    let text = home.run(&["doctor"]).says("DSH runs the codegraph server in direct mode while Pi uses");
    text.says("HARNESS  PROFILE  AGENT").says("dsh      main     (main session)");
}
