//! The index's upkeep through `--apply` and the start hook, judged by CodeGraph.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::drivers::{Process, Project, Supervise, TIME_LIMIT, pinned, within};
use crate::support::{BINARY, Home};

/// A home with Pi, whose `codegraph` notes each call in `~/calls` before it becomes the real one.
pub fn home(index: &str) -> Home {
    let home = Home::pi();
    home.policy(&format!("[index]\n{index}"));
    let script = format!("#!/bin/sh\necho \"$1\" >>\"$HOME/calls\"\nexec '{}' \"$@\"\n", pinned("codegraph"));
    fs::set_permissions(
        home.write("bin/codegraph", script).path("bin/codegraph"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    home
}

pub fn calls(home: &Home, command: &str) -> usize {
    fs::read_to_string(home.path("calls")).unwrap_or_default().lines().filter(|line| *line == command).count()
}

/// The hook, as Pi's extension calls it when a session starts.
pub fn session_start(project: &Project) -> Process {
    let mut hook = project.command(BINARY).args(["hook", "pi", "start"]).stdin(Stdio::piped()).start();
    hook.send(json!({ "source": "startup", "cwd": project.root }));
    hook.close_input();
    hook
}

pub fn status(project: &Project) -> Value {
    project.reconcile(&["index", "status", "--format=json"]).exits(0).json()
}

#[track_caller]
pub fn wait_for_worker(project: &Project) {
    assert!(within(TIME_LIMIT, || status(project)["working"] == false));
    assert_eq!(status(project)["failure"], Value::Null);
}

#[track_caller]
pub fn assert_whole(project: &Project) {
    let judged = project.pinned("codegraph").args(["status", "-j"]).run().exits(0).json();
    assert_eq!(
        (&judged["projectPath"], &judged["index"]["state"]),
        (&json!(project.root), &json!("complete"))
    );
    project.pinned("codegraph").args(["explore", Project::SYMBOL]).run().exits(0).says(Project::BODY);
    assert_eq!(status(project)["condition"], "whole");
}

/// A session's own server, once it has shaken hands.
pub fn server(project: &Project, no_daemon: &str) -> Process {
    let mut command = project.pinned("codegraph");
    command.args(["serve", "--mcp"]).env("CODEGRAPH_NO_DAEMON", no_daemon);
    let mut server = command.stdin(Stdio::piped()).start();
    let params = json!({ "protocolVersion": "2024-11-05", "capabilities": {} });
    server.send(json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params }));
    server.wait_for("serverInfo");
    server
}

pub fn assert_answers(mut server: Process) {
    let params = json!({ "name": "codegraph_explore", "arguments": { "query": Project::SYMBOL } });
    server.send(json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params }));
    server.wait_for("\"id\":2");
    server.finish().says(Project::BODY);
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn a_clone_of_an_adopted_repository_gets_its_index_after_the_command_has_returned() {
    let home = home("create = \"opt-in\"");
    let origin = Project::new(&home);
    origin.reconcile(&["--apply", "--wait"]).exits(0).never_says("Index of");
    assert!(!home.exists("project/.codegraph") && !home.exists("calls"));

    origin.reconcile(&["index", "adopt"]).exits(0).never_says("warning");
    assert_eq!(
        origin.git(&["status", "--short", "-uall"]).stdout,
        "?? .codegraph/.gitignore\n?? .mcp.json\n"
    );
    origin.git(&["add", "."]);
    origin.git(&["commit", "--message=Adopt"]);
    origin.git(&["clone", ".", "../clone"]);

    let clone = Project { home: &home, root: home.path("clone") };
    clone.reconcile(&["--apply"]).exits(0).says("(started in the background)");
    assert_eq!(status(&clone)["working"], true);
    wait_for_worker(&clone);
    assert_whole(&clone);
    assert!(clone.daemon().is_some());
    assert_eq!(clone.git(&["status", "--short"]).stdout, "");

    origin.write(".gitignore", ".codegraph/\n").git(&["rm", "--cached", ".codegraph/.gitignore"]);
    assert_eq!(origin.reconcile(&["index", "adopt", "--format=json"]).exits(0).codes(), ["index-ignored"]);
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn eight_simultaneous_starts_build_once() {
    let home = home("warm = false");
    let project = Project::new(&home);
    let starts: Vec<_> = (0..8).map(|_| session_start(&project)).collect();
    starts.into_iter().for_each(|start| drop(start.finish().exits(0)));
    wait_for_worker(&project);
    assert_eq!((calls(&home, "init"), calls(&home, "index")), (1, 0));
    assert_whole(&project);
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn without_a_watcher_a_sync_finds_new_code_and_no_git_hook_is_installed() {
    let home = home("");
    let project = Project::new(&home);
    let apply =
        || project.command(BINARY).args(["--apply", "--wait"]).env("CODEGRAPH_NO_WATCH", "1").run().exits(0);
    apply().says("CodeGraph index created\nwarming up CodeGraph...\nCodeGraph ready\n");
    project.write("src/tide.ts", "export function ebb() {\n  return 777;\n}\n");
    apply().says("CodeGraph index synced");
    project.reconcile(&["index", "ask", "ebb"]).exits(0).says("return 777");
    let hooks = project.root.join(".git/hooks").read_dir_utf8().into_iter().flatten().flatten();
    assert_eq!(hooks.filter(|hook| !hook.file_name().ends_with(".sample")).count(), 0);
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn a_worktree_never_syncs_the_index_around_it() {
    let home = home("create = \"opt-in\"\nwarm = false");
    let parent = Project::new(&home).indexed();
    parent.git(&["worktree", "add", "trees/one"]);
    let tree = Project { home: &home, root: parent.root.join("trees/one") };
    let database = || fs::read(parent.root.join(".codegraph/codegraph.db")).unwrap();
    let before = database();
    tree.reconcile(&["--apply", "--wait"]).exits(0);
    assert!(!home.exists("calls"));

    tree.write(".codegraph/codegraph.db", "").reconcile(&["--apply", "--wait"]).exits(0);
    tree.reconcile(&["--apply", "--wait"]).exits(0).says("synced");
    assert_whole(&tree);
    assert!(database() == before);
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn a_project_in_direct_mode_is_never_warmed() {
    let home = home("");
    let project = Project::new(&home).indexed();
    let running = server(&project, "1");
    project.reconcile(&["--apply", "--wait"]).exits(0).says("synced").never_says("warm");
    assert_eq!(status(&project)["server"]["mode"], "direct");
    assert_answers(running);

    let entry =
        json!({ "command": "codegraph", "exposure": "direct", "env": { "CODEGRAPH_NO_DAEMON": "1" } });
    home.write(".pi/agent/mcp.json", json!({ "mcpServers": { "codegraph": entry } }).to_string());
    project
        .reconcile(&["--apply", "--wait"])
        .exits(0)
        .says("did not warm up CodeGraph: Pi's server runs in direct");
    assert_eq!(calls(&home, "serve"), 0);
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn the_daemon_gets_the_settings_of_the_users_server() {
    let home = home("sync = false\n[mcp.codegraph]\ncommand = \"codegraph\"\nexposure = \"direct\"\n");
    let entry = json!({ "command": "codegraph", "env": { "CODEGRAPH_NO_WATCH": "1", "OTHER": "1" } });
    home.write(".pi/agent/mcp.json", json!({ "mcpServers": { "codegraph": entry } }).to_string());
    let project = Project::new(&home).indexed();
    project.reconcile(&["--apply", "--wait"]).exits(0);
    let variables =
        fs::read_to_string(format!("/proc/{}/environ", project.wait_for_daemon().as_raw_pid())).unwrap();
    assert!(variables.contains("CODEGRAPH_NO_WATCH=1") && !variables.contains("OTHER=1"));
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn ask_prints_what_explore_prints_whatever_the_folder_is_called() {
    // The second is too long for a socket of its own, so its daemon listens in the temporary folder.
    for name in ["-x %PATH% & ^ü '$HOME' \"q\"; b\\", &"long".repeat(30)] {
        let home = home("");
        let project = Project::at(&home, name);
        project.reconcile(&["--apply", "--wait"]).exits(0).says("CodeGraph ready");
        for query in [Project::SYMBOL, "--what is \"lighthouse\"?\nß", "nothingofthekind"] {
            let theirs = project.pinned("codegraph").args(["explore", "--", query]).run().exits(0);
            assert_eq!(project.reconcile(&["index", "ask", "--", query]).exits(0).stdout, theirs.stdout);
        }
        project.reconcile(&["index", "ask", "--project=src", Project::SYMBOL]).exits(0).says(Project::BODY);
        project.reconcile(&["index", "ask", ""]).exits(1);
    }
}
