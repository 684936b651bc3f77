//! `reconcile doctor` on Pi's files: the table, each cause, and its remedy.

#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{EXPLORE, Home, Run};

pub const MCP: &str = ".pi/agent/mcp.json";
const SCOUT: &str = ".pi/agent/agents/scout.md";
pub const RULES: &str = r#"
[mcp.codegraph]
existing = "keep"
expose.codegraph_explore = "direct"
[agents.scouts]
match = ["scout*"]
tools.add = ["grep", "mcp__codegraph__codegraph_explore"]
"#;

/// A shell script in `~/bin`.
pub fn script(home: &Home, name: &str, body: &str) {
    let path = format!("bin/{name}");
    home.write(&path, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(home.path(&path), PermissionsExt::from_mode(0o755)).unwrap();
}

pub fn doctor(home: &Home, options: &[&str]) -> Run {
    home.run(&[&["doctor", "--format", "json"], options].concat())
}

/// For each row: "yes", the code of its cause, or `?` and the code of its doubt.
#[track_caller]
pub fn verdicts(run: &Run) -> Vec<String> {
    let verdict = |offer: &Value| {
        assert_eq!(offer["offered"], offer["cause"].is_null());
        assert_eq!(offer["certain"], offer["doubt"].is_null());
        if let Some(doubt) = offer["doubt"]["code"].as_str() {
            return format!("?{doubt}");
        }
        offer["cause"]["code"].as_str().unwrap_or("yes").to_owned()
    };
    run.json()["offers"].as_array().unwrap().iter().map(verdict).collect()
}

fn agent(name: &str, tools: &str) -> String {
    format!("---\nname: {name}\n{tools}\n---\nWalk the coast.\n")
}

pub fn server(home: &Home, settings: Value) {
    let mut entry = json!({"command": "codegraph", "args": ["serve", "--mcp"], "exposure": "direct"});
    entry.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    home.write(MCP, json!({"mcpServers": {"codegraph": entry}}).to_string());
}

/// The main session and `scout` are both offered the tool. `~/work` is a project.
pub fn healthy() -> Home {
    let home = Home::pi();
    home.policy(RULES).folder("work").write(SCOUT, agent("scout", &format!("tools: read, grep, {EXPLORE}")));
    server(&home, json!({}));
    script(&home, "codegraph", "echo 1.6.1");
    home
}

/// The cause for `scout` in the project, while the main session has the tool.
#[track_caller]
fn cause(home: &Home, code: &str, path: &str) -> Value {
    let run = doctor(home, &["--project", "work"]);
    assert_eq!(verdicts(&run), ["yes", code], "{run}");
    let cause = run.json()["offers"][1]["cause"].clone();
    assert_eq!(cause["path"], format!("$HOME/{path}"));
    cause
}

#[test]
fn the_table_says_a_shared_cause_once_and_nothing_is_written() {
    let home = healthy();
    home.write(".pi/agent/agents/scout-2.md", agent("scout-2", "tools: read"));
    home.write(".pi/agent/agents/other.md", agent("other", "tools: read"));
    server(&home, json!({"enabled": false}));
    let before = home.stamps();

    let run = home.run(&["doctor"]).exits(1);

    let expected = r#"
HARNESS  AGENT           TOOL                               OFFERED
pi       (main session)  mcp__codegraph__codegraph_explore  no [1]
pi       scout           mcp__codegraph__codegraph_explore  no [1]
pi       scout-2         mcp__codegraph__codegraph_explore  no [1]

[1] the codegraph server is disabled, so no agent can call it
    file: ~/.pi/agent/mcp.json
    help: remove "enabled": false, or set existing = "replace" in [mcp.codegraph]

0 of 3 granted tools offered.
"#;
    assert_eq!(run.stdout.split_once('\n').unwrap().1, expected);
    assert_eq!(home.stamps(), before);
    let annotations = home.run(&["doctor", "--format", "github"]).exits(1).stdout;
    assert!(annotations.starts_with("::error file=.pi/agent/mcp.json,line=1,title=server-disabled::"));
    assert_eq!(annotations.lines().count(), 1);
}

#[test]
fn a_healthy_home_exits_with_0_and_is_silent_when_quiet() {
    let home = healthy();
    let offer = |agent: Value| json!({"harness": "pi", "profile": null, "agent": agent, "tool": EXPLORE, "offered": true, "certain": true, "cause": null, "doubt": null, "observed": false, "differed": false});
    let expected = json!({
        "format_version": 1, "policy": "$HOME/.config/reconcile/policy.toml",
        "offers": [offer(Value::Null), offer("scout".into())], "withheld": [], "sessions": [], "findings": [],
    });
    assert_eq!(doctor(&home, &[]).exits(0).json(), expected);
    assert_eq!(home.run(&["doctor", "--quiet"]).exits(0).stdout, "");
}

#[test]
fn nothing_granted_and_no_harness_are_said_plainly() {
    healthy().policy("").run(&["doctor"]).exits(0).says("The policy grants no MCP tool to any agent here.");
    Home::new().run(&["doctor"]).exits(0).says("found no folder of Pi").says("Nothing to examine.");
}

#[test]
fn a_broken_or_contradictory_policy_is_an_error() {
    let home = healthy();
    assert_eq!(doctor(home.policy("nonsense = 1"), &[]).exits(2).json()["offers"], json!([]));
    home.policy(&format!("{RULES}[agents.no]\ntools.remove = ['mcp__*']"));
    assert_eq!(doctor(&home, &[]).exits(2).codes(), ["contradiction"]);
}

#[test]
fn an_agent_that_cannot_be_read_is_an_error_beside_the_table() {
    let home = healthy();
    home.write(".pi/agent/agents/scout-2.md", b"---\nname: \xff\n---\n");
    assert_eq!(verdicts(&doctor(&home, &[]).exits(2).says("scout-2.md")), ["yes", "yes"]);
}

#[test]
fn the_remedy_is_apply_exactly_when_that_mends_it() {
    let home = healthy();
    home.write(SCOUT, agent("scout", "tools: read"));
    assert_eq!(cause(&home, "tool-unlisted", SCOUT)["help"], "run `reconcile --apply`");
    doctor(&home, &["--harness", "pi"]).exits(1).says("`reconcile --apply` with the same options");
    home.apply();
    doctor(&home, &[]).exits(0);

    home.write(SCOUT, agent("scout", "model: small"));
    assert!(cause(&home, "no-tool-list", SCOUT)["help"].as_str().unwrap().starts_with("give the agent"));
}

#[test]
fn a_cause_behind_the_one_that_apply_mends_is_announced() {
    let home = Home::pi();
    assert_eq!(verdicts(&doctor(&home, &[]).exits(1).says("another cause lies behind")), ["server-missing"]);
    home.apply();
    let run = doctor(&home, &[]).exits(1).says("install it: npm install");
    assert_eq!(
        (verdicts(&run), run.codes()),
        (vec!["program-missing".to_owned()], vec!["hook-unreachable".to_owned()])
    );
}

#[test]
fn a_list_is_read_as_gentle_shell_reads_it() {
    let cases = [
        (agent("scout", "tools: read, mcp__codegraph__*"), "yes"),
        (agent("scout", &format!("tools: read\ntools: {EXPLORE}")), "yes"),
        (agent("scout", &format!("tools: {EXPLORE}\ntools: read")), "tool-unlisted"),
        (agent("scout", "tools: read, mcp__codegraph"), "tool-unlisted"),
        (agent("scout", "tools: []"), "no-tool-list"),
        (agent("scout", &format!("tools: read, {EXPLORE} # search")), "tool-misread"),
        (agent("scout", &format!("\"tools\": {EXPLORE}")), "tool-misread"),
        (agent("scout", &format!("tools: +read, {EXPLORE}")), "agent-not-loaded"),
        (format!("---\nname: scout\ntools: {EXPLORE}\n---\n\n"), "agent-not-loaded"),
        (format!("\u{feff}{}", agent("scout", &format!("tools: {EXPLORE}"))), "byte-order-mark"),
    ];
    let home = healthy();
    for (text, verdict) in cases {
        assert_eq!(verdicts(&doctor(home.write(SCOUT, &text), &[])), ["yes", verdict], "{text}");
    }
}

#[test]
fn what_keeps_a_server_from_the_model_is_the_cause_for_everyone() {
    let cases = [
        (json!({"exposure": "deferred"}), "tool-not-direct"),
        (json!({"toolExposure": {"*": "codemode"}}), "tool-not-direct"),
        (json!({"exposure": "hidden"}), "server-hidden"),
        (json!({"exposure": "shown"}), "server-invalid"),
        (json!({"env": {"KEY": "a-${ABSENT}"}}), "variable-unset"),
        (json!({"env": {"A": "$$ABSENT $HOME", "B": "$5 ${not a name} $"}}), "yes"),
        (json!({"command": "absent"}), "program-missing"),
        (json!({"command": "~/bin/codegraph", "cwd": "~/work"}), "yes"),
        (json!({"env": {"PATH": "/nowhere"}}), "program-missing"),
        (json!({"cwd": "gone"}), "server-folder-missing"),
    ];
    let home = healthy();
    for (settings, verdict) in cases {
        server(&home, settings.clone());
        assert_eq!(verdicts(&doctor(&home, &[])), [verdict; 2], "{settings}");
    }
    server(&home, json!({}));
    home.write(".pi/agent/settings.json", r#"{"extensions": ["-builtin:mcp"]}"#);
    assert_eq!(verdicts(&doctor(&home, &[]).exits(1)), ["mcp-off"; 2]);
    home.write(MCP, "// mine\n{}");
    assert_eq!(verdicts(&doctor(&home, &[]).exits(1)), ["servers-unreadable"; 2]);
}

#[test]
fn a_projects_override_counts_once_the_project_is_trusted() {
    let home = healthy();
    home.write("work/.pi/mcp.json", r#"{"mcpServers": {"codegraph": {"enabled": false}}}"#);
    doctor(&home, &["--project", "work"]).exits(0);
    home.write(".pi/agent/trust.json", json!({home.path("work").as_str(): true}).to_string());
    home.run(&["doctor", "--project", "work"])
        .exits(1)
        .says("file: ~/work/.pi/mcp.json")
        .never_says("--apply");
}

#[test]
fn a_later_file_of_the_same_name_shadows_the_agent_if_it_loads() {
    for path in [".pi/agent/subagents/x.md", "work/.pi/agents/x.md", "work/.pi/subagents/x.md"] {
        let home = healthy();
        home.write(path, agent("scout", "tools: read"));
        let mendable = cause(&home, "agent-shadowed", path)["help"] == "run `reconcile --apply`";
        assert_eq!(mendable, !path.starts_with("work"));
        home.write(path, "---\nname: scout\ntools: read\n---\n");
        doctor(&home, &["--project", "work"]).exits(0);
    }
    let home = healthy();
    cause(
        home.write("work/.pi/agents/scout.md", "No header.\n"),
        "agent-shadowed",
        "work/.pi/agents/scout.md",
    );
}

#[test]
fn the_overlay_of_the_highest_priority_decides() {
    let home = healthy();
    home.write(SCOUT, agent("scout", "tools: read"));
    home.write(".pi/agent/npm/node_modules/gentle-pi/package.json", r#"{"version": "4.9.0"}"#);
    assert_eq!(cause(&home, "tool-unlisted", SCOUT)["help"], "run `reconcile --apply`");
    home.apply();
    let overlays = [
        ".pi/gentle-ai/agent-overlays.d/z.json",
        ".pi/gentle-ai/tools.json",
        "work/.pi/gentle-ai/tools.json",
    ];
    let overlay = |path: &str, entry: Value| home.write(path, json!({"scout": entry}).to_string());
    overlay(".pi/gentle-ai/agent-overlays.d/a.json", json!({"remove": [EXPLORE]}));
    for path in overlays {
        doctor(&home, &["--project", "work"]).exits(0);
        cause(overlay(path, json!({"add": [EXPLORE], "remove": [EXPLORE]})), "overlay-removes", path);
        overlay(path, json!({"add": [EXPLORE]}));
    }
    home.write(".pi/agent/npm/node_modules/gentle-pi/package.json", r#"{"version": "4.8.0"}"#);
    cause(&home, "tool-unlisted", SCOUT);
}

#[test]
fn a_name_must_be_listed_as_pi_spells_it() {
    let home = healthy();
    let entry = json!({"command": "codegraph", "toolExposure": {"find-it": "direct"}});
    home.write(MCP, json!({"mcpServers": {"my-docs": entry}}).to_string());
    for (granted, verdict) in
        [("mcp__my-docs__find-it", "yes"), ("mcp__my_docs__find_it", "yes"), ("mcp__*", "yes")]
    {
        home.policy(&format!("[agents.all]\ntools.exactly = ['{granted}']")).apply();
        assert_eq!(verdicts(&doctor(&home, &[])), [verdict], "{granted}");
    }
}
