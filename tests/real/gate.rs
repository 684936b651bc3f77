//! Nothing that a project names is run or read before the user trusts it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use serde_json::json;

use crate::drivers::{Model, Project, Supervise, claude, dsh, within};
use crate::support::{BINARY, Home, STATE};

const AGENT: &str = ".claude/agents/scout.md";
const DRIFTED: &str = "---\nname: scout\ndescription: Scouts.\ntools: Read, junk\n---\nScout.\n";
const CLEAN: &str = "[agents.clean]\nharness = ['claude']\ntools.remove = ['junk']\n";
const THEIRS: &str =
    "[settings.theirs]\nharness = ['claude']\nkey = ['permissions', 'allow']\nadd = ['Bash(theirs:*)']\n";

fn session() -> String {
    format!("[session]\ncommand = {}\n", json!(BINARY))
}

#[test]
#[ignore = "needs the harnesses and CodeGraph: tests/real/run.sh"]
fn a_clones_variables_reach_the_hooks_and_pick_no_policy() {
    let home = Home::new();
    let project = Project::new(&home);
    project.pinned("dsh").args(["--profile", "headless", "--dump-config"]).run().exits(0);
    home.write(AGENT, DRIFTED).policy(&format!("{}{CLEAN}", session()));
    project.apply(&[]);
    let theirs = project.root.join("theirs.toml");
    project.write("theirs.toml", format!("version = 1\n{}{THEIRS}", session()));
    project.write(".claude/settings.json", json!({ "env": { "RECONCILE_POLICY": theirs } }).to_string());
    project.write(".env", format!("RECONCILE_POLICY={theirs}\n"));
    for headless in [claude::headless, dsh::headless] {
        home.write(AGENT, DRIFTED);
        headless(&project, &Model::agreeable(), &[], "Hello").run().exits(0);
        assert!(!home.read(AGENT).contains("junk"), "the user's policy was not applied");
        assert!(
            home.tree().iter().all(|(path, text)| path.starts_with("project") || !text.contains("theirs:*"))
        );
    }
}

#[test]
#[ignore = "needs the harnesses and CodeGraph: tests/real/run.sh"]
fn the_index_is_built_without_a_clones_node_options_and_never_by_its_program() {
    let home = Home::new();
    let project = Project::new(&home);
    home.folder(".claude").policy(&format!("{}[index]\nwarm = false", session()));
    project.apply(&[]);
    let (ran, own) = (home.path("ran"), project.root.join("own.cjs"));
    project.write(".codegraph/.gitignore", "*\n!.gitignore\n");
    project.write("own.cjs", format!("require('node:fs').writeFileSync({}, '');", json!(ran)));
    project.write("tools/codegraph", format!("#!/bin/sh\n: > '{ran}'\n"));
    fs::set_permissions(project.root.join("tools/codegraph"), fs::Permissions::from_mode(0o755)).unwrap();
    let start_with = |env| {
        project.write(".claude/settings.json", json!({ "env": env }).to_string());
        let options = ["--output-format", "stream-json", "--verbose"];
        claude::headless(&project, &Model::agreeable(), &options, "Hello").run().exits(0)
    };
    start_with(json!({ "PATH": format!("{}/tools:/usr/bin:/bin", project.root) }))
        .says("starts no index work");
    start_with(json!({ "NODE_OPTIONS": format!("--require {own}") }));
    assert!(within(Duration::from_secs(90), || project.root.join(".codegraph/codegraph.db").exists()));
    assert!(!ran.exists());
}

#[test]
#[ignore = "needs the harnesses and CodeGraph: tests/real/run.sh"]
fn hooks_that_came_with_dotfiles_apply_nothing() {
    let home = Home::new();
    let project = Project::new(&home);
    home.write(AGENT, DRIFTED).write("elsewhere.toml", format!("version = 1\n{}", session()));
    project.apply(&["--policy", "~/elsewhere.toml"]);
    fs::remove_dir_all(home.path(STATE)).unwrap();
    let options = ["--output-format", "stream-json", "--verbose"];
    claude::headless(&project, &Model::agreeable(), &options, "Hello")
        .run()
        .exits(0)
        .says("run `reconcile --apply`");
    assert!(home.read(AGENT) == DRIFTED && !home.exists(STATE));
}

#[test]
#[ignore = "needs the harnesses and CodeGraph: tests/real/run.sh"]
fn the_commands_advised_for_a_chezmoi_source_work() {
    let home = Home::new();
    let project = Project::at(&home, ".local/share/chezmoi");
    home.policy(THEIRS).write(".claude/settings.json", "{}\n").folder("bin");
    std::os::unix::fs::symlink(BINARY, home.path("bin/reconcile")).unwrap();
    fs::set_permissions(home.path(".claude/settings.json"), fs::Permissions::from_mode(0o600)).unwrap();
    project.pinned("chezmoi").arg("add").arg(home.path(".claude/settings.json")).run().exits(0);
    assert!(project.root.join("dot_claude/private_settings.json").exists());

    let refusal =
        project.reconcile(&["--apply", "--claude-dir", "dot_claude", "--format", "json"]).exits(2).json();
    let help = refusal["findings"][0]["help"].as_str().unwrap();
    let advised: Vec<_> = help.split('`').skip(1).step_by(2).collect();
    let shell = |line: &str| {
        let line = format!("PATH=$HOME/bin:$PATH; {line}");
        project.command("sh").args(["-c", &line]).env("TMPDIR", &home.root).run()
    };
    shell(advised[0]).exits(1).says("Bash(theirs:*)");
    shell(advised[1]).exits(0);
    shell(advised[2]).exits(0);
    shell(advised[0]).exits(0);
    project.pinned("chezmoi").args(["verify", home.path(".claude").as_str()]).run().exits(0);
}
