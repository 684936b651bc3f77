//! Which index work is due, and how its failures are told. `tests/real` has the work itself.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::{Home, Run};

/// A home with Pi, `~/p` as a git repository, and a `codegraph` that notes its calls and then runs `script`.
pub fn scene(index: &str, script: &str) -> Home {
    let home = Home::pi();
    home.policy(&format!("[index]\n{index}")).folder("p/.git");
    home.write(
        "bin/codegraph",
        format!("#!/bin/sh\nPATH=/usr/bin:/bin\necho \"$*\" >>\"$HOME/calls\"\n{script}\n"),
    );
    fs::set_permissions(home.path("bin/codegraph"), fs::Permissions::from_mode(0o755)).unwrap();
    home
}

/// Two pages that pass for SQLite's.
pub fn database() -> Vec<u8> {
    let mut bytes = b"SQLite format 3\0\x02\0\x02".to_vec();
    bytes.resize(1024, 0);
    bytes[31] = 2;
    bytes
}

pub fn run(home: &Home, folder: &str, arguments: &[&str]) -> Run {
    home.finish(home.command(arguments).current_dir(home.path(folder)))
}

/// The root, relative to the home, and the steps.
fn due(home: &Home, folder: &str) -> String {
    let index = run(home, folder, &["--format=json"]).exits(0).json()["index"].take();
    let steps = index["steps"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let root = index["root"].as_str().map(|root| root.trim_start_matches("$HOME/"));
    root.into_iter().chain(steps).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_manifest_is_enough_for_pi_and_other_harnesses_need_the_opt_in() {
    let home = scene("", "");
    home.folder(".claude").folder("p/src").write("loose/package.json", "{}");
    assert_eq!((due(&home, "p"), due(&home, "loose")), Default::default());
    let manifests = "composer.json package.json pyproject.toml go.mod Cargo.toml Gemfile pom.xml build.gradle build.gradle.kts";
    for manifest in manifests.split(' ') {
        home.write(&format!("p/{manifest}"), "");
        assert_eq!(due(&home, "p/src"), "p create warm", "{manifest}");
        run(&home, "p", &["--harness=claude"]).never_says("Index of");
        fs::remove_file(home.path("p").join(manifest)).unwrap();
    }
    home.folder("p/.codegraph");
    run(&home, "p", &["--harness=claude"]).says("Index of ~/p (due)\n  * create the CodeGraph index\n");
}

#[test]
fn the_home_is_never_a_project() {
    let home = scene("", "");
    home.folder(".git")
        .write("package.json", "{}")
        .write(".codegraph/codegraph.db", database())
        .folder("notes");
    assert_eq!((due(&home, ""), due(&home, "notes"), due(&home, "..")), Default::default());
    run(&home, "", &["index", "adopt"]).exits(2).says("never indexed");
}

#[test]
fn the_state_of_the_files_decides_the_steps() {
    let alive = std::process::id().to_string();
    let server = |mode: &str, pid: &str| format!("{{\"pid\":{pid},\"mode\":\"{mode}\"}}").into_bytes();
    for (name, content, steps) in [
        ("codegraph.db", database(), "p sync warm"),
        ("codegraph.db", Vec::new(), "p repair warm"),
        ("codegraph.db", database()[..512].to_vec(), "p repair warm"),
        ("codegraph.db", vec![b'x'; 1024], "p repair warm"),
        ("codegraph.lock", b"2000000000".to_vec(), "p repair warm"),
        ("codegraph.lock", alive.clone().into_bytes(), "p sync warm"),
        ("reconcile-building", Vec::new(), "p repair warm"),
        ("writer.pid", server("direct", &alive), "p sync"),
        ("writer.pid", server("fallback", &alive), "p sync"),
        ("writer.pid", server("direct", "2000000000"), "p sync warm"),
        ("writer.pid", server("daemon", &alive), "p sync warm"),
    ] {
        let home = scene("", "");
        home.write("p/.codegraph/codegraph.db", database()).write(&format!("p/.codegraph/{name}"), &content);
        assert_eq!(due(&home, "p"), steps, "{name}: {}", String::from_utf8_lossy(&content));
    }
}

#[test]
fn the_most_eager_harness_wins_but_one_in_direct_mode_stops_the_warm_up() {
    let home = scene("sync = false\nwarm = false\npi.sync = true\nclaude.warm = true\n", "");
    home.folder(".claude").write("p/.codegraph/codegraph.db", database());
    assert_eq!(due(&home, "p"), "p sync warm");
    let direct = home.finish(home.command(&["--project=p"]).env("CODEGRAPH_NO_DAEMON", "1"));
    direct.says("* sync").never_says("* warm");
    home.policy(
        "[index]\n[mcp.codegraph]\ncommand = \"codegraph\"\nclaude.env.CODEGRAPH_NO_DAEMON = \"1\"\n",
    );
    assert_eq!(due(&home, "p"), "p sync");
    run(&home, "p", &["--harness=pi"]).says("* warm");
}

#[test]
fn never_builds_nothing_and_tells_of_damage() {
    let home = scene("create = \"never\"\n", "");
    home.folder("p/.codegraph");
    assert_eq!(due(&home, "p"), "");
    home.write("p/.codegraph/codegraph.db", "rubbish");
    assert_eq!(run(&home, "p", &["--apply", "--format=json"]).exits(0).codes(), ["index-damaged"]);
}

#[test]
fn a_submodule_shares_the_index_around_it_and_a_worktree_does_not() {
    let home = scene("", "");
    home.write("p/.codegraph/codegraph.db", database());
    home.write("p/module/.git", "gitdir: ../.git/modules/module\n").write("p/module/go.mod", "");
    home.write("p/tree/.git", "gitdir: ../.git/worktrees/tree\n");
    assert_eq!((due(&home, "p/module"), due(&home, "p/tree")), ("p sync warm".into(), String::new()));
    home.write("p/tree/go.mod", "");
    assert_eq!(due(&home, "p/tree"), "p/tree create warm");
}

#[test]
fn a_renamed_folder_is_followed() {
    let home = scene("", "");
    home.write("p/.graph/codegraph.db", database());
    home.finish(home.command(&["--project=p"]).env("CODEGRAPH_DIR", ".graph")).says("* sync");
}

#[test]
fn due_work_is_no_drift_and_only_apply_starts_it() {
    let home = scene("", "");
    home.policy("[index]\n[settings.theme]\nkey = [\"theme\"]\nvalue = \"dark\"\n");
    home.write(".pi/agent/settings.json", "{\"theme\": \"dark\"}");
    let before = home.stamps();
    run(&home, "p", &["--apply"]).exits(0).never_says("Index of");
    assert_eq!(home.stamps(), before);

    let before = home.folder("p/.codegraph").stamps();
    let check = run(&home, "p", &["--check", "--strict", "--format=json"]).exits(0).json();
    assert_eq!(check["index"], json!({ "root": "$HOME/p", "steps": ["create", "warm"], "progress": "due" }));
    run(&home, "p", &["--plan"]).exits(0).says("Nothing to change");
    run(&home, "p", &["--restore"]).exits(0).never_says("Index of");
    run(&home, "p", &["index", "status"]).exits(0).says("at the next start: create, warm");
    run(&home, "p", &["--wait"]).exits(2);
    assert_eq!(home.stamps(), before);
}

#[test]
fn a_missing_codegraph_is_one_finding_with_the_install_command() {
    let home = scene("[requires.codegraph]\ninstall = \"get it\"\n", "");
    fs::remove_file(home.folder("p/.codegraph").path("bin/codegraph")).unwrap();
    let report = run(&home, "p", &["--apply", "--format=json"]).exits(0).says("install it: get it");
    assert_eq!(
        (report.codes(), report.json()["index"].take()),
        (vec!["program-missing".into()], Value::Null)
    );
    run(home.policy("[index]"), "p", &["--apply"]).exits(0).says("npm install -g @colbymchenry/codegraph");
}

#[test]
fn a_build_that_exits_with_0_and_builds_nothing_has_failed() {
    let home = scene("", "");
    home.write("p/package.json", "{}");
    run(&home, "p", &["--apply", "--wait"])
        .exits(1)
        .says("could not create the CodeGraph index: codegraph left no");
    assert!(!home.exists("p/.codegraph"));
    assert_eq!(home.read("calls"), format!("init {}\n", home.path("p")));
    assert_eq!(run(&home, "p", &["--format=json"]).codes(), ["index-failed-before"]);
    run(&home, "p", &["index", "status"]).says("Last failure:  could not create");
}

#[test]
fn a_sync_that_fails_for_another_reason_than_damage_keeps_the_index() {
    let home = scene("warm = false", "echo 'Syncing'; echo '✗ Failed to sync: disk is full' >&2; exit 1");
    home.write("p/.codegraph/codegraph.db", database());
    run(&home, "p", &["--apply", "--wait"])
        .exits(1)
        .says("sync the CodeGraph index: Failed to sync: disk is full\n");
    assert_eq!(fs::read(home.path("p/.codegraph/codegraph.db")).unwrap(), database());
}

#[test]
fn a_killed_worker_is_reported_and_keeps_no_lock() {
    let home = scene("warm = false", "kill -9 $PPID");
    home.write("p/.codegraph/codegraph.db", database());
    for _ in 0..2 {
        run(&home, "p", &["--apply", "--wait"]).exits(1).says("the worker was killed").never_says("waiting");
    }
}

#[test]
fn a_worker_outlives_its_caller_alone_and_in_a_neutral_folder() {
    let wait = "pwd >\"$HOME/cwd\"; for _ in $(seq 600); do [ -e \"$HOME/go\" ] && break; sleep 0.05; done";
    let home = scene("warm = false", wait);
    home.write("p/.codegraph/codegraph.db", database());
    // These return only if the worker holds none of their pipes.
    run(&home, "p", &["--apply"]).exits(0).says("(started in the background)");
    run(&home, "p", &["--apply"]).exits(0).says("(already running)");
    assert_eq!(run(&home, "p", &["index", "status", "--format=json"]).json()["working"], true);
    run(home.write("go", ""), "p", &["--apply", "--wait"]).exits(0).says("CodeGraph index synced");
    assert_eq!(home.read("calls").lines().count(), 2);
    assert_eq!(home.read("cwd").trim(), home.path(".local/state/reconcile/index"));
}

#[test]
fn no_link_that_came_with_a_clone_is_followed() {
    for (link, target) in [
        ("p/.codegraph", "other"),
        ("p/.codegraph/codegraph.db", "other/codegraph.db"),
        ("p/.codegraph/daemon.log", "other/codegraph.db"),
        ("p/.codegraph/reconcile-building", "other/new"),
    ] {
        let home = scene("", "");
        home.write("other/codegraph.db", "precious");
        fs::create_dir_all(home.path(link).parent().unwrap()).unwrap();
        symlink(home.path(target), home.path(link)).unwrap();
        let before = home.tree();
        run(&home, "p", &["--apply", "--wait"]).says("is a link");
        assert_eq!(home.tree(), before, "{link}");
    }
}
