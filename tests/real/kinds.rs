//! The real harnesses run a policy's hooks, and no longer start a server that it removes.

use serde_json::json;

use crate::drivers::{ECHO_SERVER, Model, Project, Supervise, claude, dsh, pi};
use crate::support::Home;

const SETTINGS: &str = ".claude/settings.json";

/// The arguments of `sh` for a server that leaves `~/started`.
fn arguments(home: &Home) -> serde_json::Value {
    json!(["-c", "touch \"$0\"; exec node \"$1\" ping", home.path("started"), ECHO_SERVER])
}

#[track_caller]
fn is_removed_and_restored(project: &Project, session: impl Fn(&Model)) {
    let starts = || {
        let model = Model::agreeable();
        session(&model);
        let started = std::fs::remove_file(project.home.path("started")).is_ok();
        assert_eq!(model.first().offers("mcp__old__ping"), started);
        started
    };
    project.home.policy("[mcp.old]\nstate = 'absent'");
    project.apply(&[]);
    assert!(!starts());
    project.home.restore();
    assert!(starts());
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn pi_does_not_start_an_absent_server() {
    let home = Home::pi();
    let server = json!({"command": "sh", "args": arguments(&home), "exposure": "direct"});
    home.write(".pi/agent/mcp.json", json!({"mcpServers": {"old": server}}).to_string());
    let project = Project::new(&home);
    is_removed_and_restored(&project, |model| {
        drop(pi::headless(&project, model, &[], "Hello.").run().exits(0))
    });
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn claude_does_not_start_an_absent_server_of_either_scope() {
    let home = Home::new();
    let project = Project::new(home.folder(".claude"));
    let server = json!({"command": "sh", "args": arguments(&home), "alwaysLoad": true}).to_string();
    for scope in ["user", "local"] {
        project.pinned("claude").args(["mcp", "add-json", "--scope", scope, "old", &server]).run().exits(0);
    }
    is_removed_and_restored(&project, |model| {
        drop(claude::headless(&project, model, &[], "Hello.").run().exits(0))
    });
}

#[test]
#[ignore = "needs DSH: tests/real/run.sh"]
fn dsh_does_not_start_an_absent_server_whether_its_row_is_deleted_or_disabled() {
    for id in ["id: tracker\n      ", ""] {
        let home = Home::new();
        let project = Project::new(&home);
        project.pinned("dsh").args(["--profile", "headless", "--dump-config"]).run().exits(0);
        let config =
            format!("{{serverName: old, transport: stdio, command: sh, args: {}}}", arguments(&home));
        let row =
            format!("- insert:\n    - {id}name: '@deepseek-ai/dsh-mcp-client'\n      config: {config}\n");
        home.write(".dsh/profiles/headless/cordis.patch.yml", row);
        is_removed_and_restored(&project, |model| {
            drop(dsh::headless(&project, model, &[], "Hello.").run().exits(0))
        });
    }
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn claude_fires_the_policys_hook_alone_even_after_rewriting_its_settings() {
    let home = Home::new();
    let project = Project::new(home.folder(".claude"));
    let apply = |keys: &str| {
        home.policy(&format!("[hooks.greet]\nevent = 'UserPromptSubmit'\n{keys}"));
        project.apply(&[]);
    };
    let fired = || {
        home.write("fired", "");
        claude::headless(&project, &Model::agreeable(), &[], "Hello.").run().exits(0);
        home.read("fired")
    };
    apply("command = 'echo v1 >> ~/fired'\ntimeout = 30");
    assert_eq!(fired(), "v1\n");

    let market = json!({"name": "market", "owner": {"name": "test"}, "plugins": []});
    project.write("market/.claude-plugin/marketplace.json", market.to_string());
    project.pinned("claude").args(["plugin", "marketplace", "add", "./market"]).run().exits(0);
    assert!(home.read(SETTINGS).contains("market"));
    project.reconcile(&["--check"]).exits(0);
    home.edit(SETTINGS, "echo v1", "echo edited");
    apply("command = 'echo v2 >> ~/fired'");
    assert_eq!(fired(), "v2\n");

    apply("state = 'absent'");
    assert_eq!(fired(), "");
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn a_policy_takes_every_event_that_claude_knows() {
    let home = Home::new();
    let project = Project::new(home.write(SETTINGS, r#"{"hooks": {"Bogus": []}}"#));
    let report = project.pinned("claude").arg("doctor").run().stdout;
    let events = report.split_once("Valid events: ").unwrap().1.lines().next().unwrap().split(", ");
    let rules: String =
        events.map(|event| format!("[hooks.{event}]\nevent = '{event}'\ncommand = 'true'\n")).collect();
    assert!(rules.contains("PreToolUse"));
    home.policy(&rules).apply();
}
