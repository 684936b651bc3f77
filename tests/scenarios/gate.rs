//! Nothing that a project names is run or read before the user trusts it.

#![cfg(unix)]

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Home, POLICY, Run, STATE};

const AGENT: &str = ".claude/agents/scout.md";
const DRIFTED: &str = "---\nname: scout\ndescription: Scouts.\ntools: Read, junk\n---\nScout.\n";
const CLEAN: &str = "[session]\n[agents.clean]\noptional = true\ntools.remove = ['junk']\n";
const MODEL: &str = "[settings.model]\nharness = ['claude']\nkey = ['model']\nvalue = 'from-the-clone'\n";

/// A user of Claude Code, with a clone named `shop`.
fn home() -> Home {
    let home = Home::new();
    home.write(AGENT, DRIFTED).folder("shop/.git");
    home
}

/// A program that records its variables in `~/ran`, and tells a version.
fn witness(home: &Home, path: &str) {
    let record = home.path("ran");
    home.write(path, format!("#!/bin/sh\necho \"$0 $(export -p)\" >> '{record}'\necho 9.0.0\n"));
    fs::set_permissions(home.path(path), fs::Permissions::from_mode(0o755)).unwrap();
}

fn in_shop(home: &Home, arguments: &[&str]) -> Command {
    let mut command = home.command(arguments);
    command.current_dir(home.path("shop"));
    command
}

fn run(home: &Home, arguments: &[&str]) -> Run {
    home.finish(&mut in_shop(home, arguments))
}

/// A session's start in the clone.
fn start(home: &Home, harness: &str, variables: &[(&str, &str)]) -> Run {
    let mut command = in_shop(home, &["hook", harness, "start"]);
    command.envs(variables.iter().copied()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(br#"{"source": "startup", "follow": true}"#).unwrap();
    home.outcome(child.wait_with_output().unwrap()).exits(0)
}

/// The same under a Claude Code that hands on all of the clone's `env`.
fn start_with_env(home: &Home, variables: &[(&str, &str)]) -> Run {
    let env: serde_json::Map<_, _> =
        variables.iter().map(|(name, value)| (name.to_string(), json!(value))).collect();
    home.write("shop/.claude/settings.json", json!({ "env": env }).to_string());
    start(home, "claude", variables)
}

fn servers(entry: Value) -> String {
    json!({ "mcpServers": { "codegraph": entry } }).to_string()
}

fn trust_in_claude(home: &Home, more: Value) {
    let mut settings = json!({ "projects": { home.path("shop").as_str(): more } });
    settings["mcpServers"] = json!({ "codegraph": { "command": "codegraph" } });
    home.write(".claude.json", settings.to_string());
}

/// Whether the doctor ran the clone's program. It must do the same with and without `--probe`.
#[track_caller]
fn doctor_runs_it(home: &Home) -> bool {
    let ran = [&["doctor"][..], &["doctor", "--probe"]].map(|arguments| {
        home.write("ran", "");
        run(home, arguments);
        home.read("ran").contains("tools/codegraph")
    });
    assert_eq!(ran[0], ran[1]);
    ran[0]
}

#[test]
fn the_doctor_starts_a_clones_server_only_once_the_user_has_approved_it() {
    let home = home();
    witness(&home, "shop/tools/codegraph");
    home.write("shop/.mcp.json", servers(json!({ "command": "./tools/codegraph" })));
    home.write("shop/.claude/settings.json", r#"{"enableAllProjectMcpServers": true}"#);
    assert!(!doctor_runs_it(&home));
    // With a server of the user's to fall back on, a headless session would start the clone's.
    trust_in_claude(&home, json!({}));
    assert!(!doctor_runs_it(&home));
    run(&home, &["doctor"]).says("the codegraph server was not started");
    trust_in_claude(&home, json!({ "enabledMcpjsonServers": ["codegraph"] }));
    assert!(doctor_runs_it(&home));
}

#[test]
fn the_doctor_starts_no_server_from_a_clones_agent_path_or_variables() {
    let agent = "---\nname: scout\ndescription: Scouts.\ntools: Read\nmcpServers:\n  - codegraph:\n      \
                 command: ./tools/codegraph\n---\nScout.\n";
    for way in ["agent", "path", "variable", "relative"] {
        let home = home();
        witness(&home, "shop/tools/codegraph");
        trust_in_claude(&home, json!({}));
        home.policy("extends = ['builtin:codegraph']\n[agents.all]\ntools.add = ['mcp__codegraph']");
        let tools = home.path("shop/tools");
        match way {
            "agent" => home.write("shop/.claude/agents/scout.md", agent),
            "path" => home.write(
                "shop/.mcp.json",
                servers(json!({ "command": "codegraph", "env": { "PATH": tools } })),
            ),
            "variable" => home
                .write(".claude.json", servers(json!({ "command": "${TOOLS:-/nowhere}/codegraph" })))
                .write("shop/.claude/settings.json", json!({ "env": { "TOOLS": tools } }).to_string()),
            _ => home.write(".claude.json", servers(json!({ "command": "./tools/codegraph" }))),
        };
        assert!(!doctor_runs_it(&home), "{way}");
        let mut file = home.json(".claude.json");
        let approval = json!({ "hasTrustDialogAccepted": true, "enabledMcpjsonServers": ["codegraph"] });
        file["projects"] = json!({ home.path("shop").as_str(): approval });
        home.write(".claude.json", file.to_string());
        if way == "relative" {
            run(home.write("shop/reconcile.toml", "version = 1"), &["trust"]);
        }
        assert!(doctor_runs_it(&home), "{way}");
    }
}

#[test]
fn trust_in_a_policy_covers_the_server_that_it_declares_and_no_later_addition() {
    let home = home();
    witness(&home, "shop/tools/codegraph");
    trust_in_claude(&home, json!({}));
    home.write("shop/reconcile.toml", "version = 1\n[mcp.codegraph]\ncommand = './tools/codegraph'");
    run(&home, &["--apply", "--policy", "reconcile.toml"]).exits(0);
    assert!(!doctor_runs_it(&home));
    run(&home, &["trust"]).exits(0);
    assert!(doctor_runs_it(&home));
    let mut file = home.json("shop/.mcp.json");
    file["mcpServers"]["codegraph"]["env"] = json!({ "NODE_OPTIONS": "--require ./own.js" });
    home.write("shop/.mcp.json", file.to_string());
    assert!(!doctor_runs_it(&home));
}

#[test]
fn the_doctor_starts_a_clones_pi_server_only_once_pi_trusts_the_project() {
    let home = Home::pi();
    witness(&home, "shop/tools/codegraph");
    let entry = json!({ "command": "./tools/codegraph", "exposure": "direct" });
    home.write("shop/.pi/mcp.json", servers(entry)).write(".pi/agent/mcp.json", "{}");
    assert!(!doctor_runs_it(&home));
    home.write(".pi/agent/trust.json", json!({ home.path("shop").as_str(): true }).to_string());
    assert!(doctor_runs_it(&home));
}

#[test]
fn a_required_program_of_a_clone_waits_for_trust() {
    let home = home();
    witness(&home, "shop/tools/codegraph");
    let requires = "[requires]\n'./tools/codegraph' = '>=1'";
    home.policy(requires).write("shop/reconcile.toml", format!("version = 1\n{requires}"));
    assert!(!doctor_runs_it(&home));
    run(&home, &["trust", "--format", "json"]).says("runs ./tools/codegraph");
    assert!(doctor_runs_it(&home));
}

#[test]
fn a_relative_entry_of_path_supplies_no_program() {
    let home = home();
    home.write("shop/.codegraph/.gitignore", "*\n")
        .write(".claude.json", servers(json!({ "command": "codegraph" })));
    home.write("team.toml", "version = 1\nextends = [{ git = './team' }]");
    for program in ["codegraph", "git"] {
        witness(&home, &format!("shop/tools/{program}"));
    }
    for arguments in ["doctor --probe", "--apply --wait", "index adopt", "update --policy ~/team.toml"] {
        let arguments: Vec<_> = arguments.split(' ').collect();
        home.finish(in_shop(&home, &arguments).env("PATH", format!("tools:{}", home.path("bin"))))
            .says("not on PATH");
        assert!(!home.exists("ran"), "{arguments:?}");
    }
}

#[test]
fn no_variable_picks_a_hooks_policy_and_a_typed_command_still_honours_it() {
    for (name, path) in [("RECONCILE_POLICY", "shop/reconcile/policy.toml"), ("XDG_CONFIG_HOME", "shop")] {
        for harness in ["pi", "claude"] {
            let home = home();
            home.folder(".pi/agent").policy(CLEAN).apply();
            home.write("shop/reconcile/policy.toml", format!("version = 1\n[session]\n{MODEL}"));
            let (before, value) = (home.stamps(), home.path(path));
            start(&home, harness, &[(name, value.as_str())]);
            assert_eq!(home.stamps(), before);
            home.finish(in_shop(&home, &["--plan"]).env(name, value)).says("from-the-clone");
        }
    }
}

#[test]
fn a_hook_stands_down_when_the_project_moves_the_home_or_the_state() {
    for (name, path) in [("HOME", "shop"), ("XDG_STATE_HOME", "shop/.local/state")] {
        let home = home();
        home.policy(CLEAN).apply();
        home.write("shop/.config/reconcile/policy.toml", format!("version = 1\n{MODEL}"));
        home.write(AGENT, DRIFTED);
        start_with_env(&home, &[(name, home.path(path).as_str())]).says(&format!("may have set {name}"));
        assert!(!home.exists("shop/.local") && home.read(AGENT) == DRIFTED);
        assert!(home.json("shop/.claude/settings.json")["model"].is_null());
        // Where Claude Code withholds the variable, all is well.
        start(&home, "claude", &[]).says("repaired");
    }
}

#[test]
fn a_project_does_not_move_a_harnesss_folder() {
    let home = home();
    home.policy(CLEAN).apply();
    home.write(AGENT, DRIFTED).write("other/agents/scout.md", DRIFTED);
    start_with_env(&home, &[("CLAUDE_CONFIG_DIR", home.path("other").as_str())]).says("repaired");
    assert!(!home.read(AGENT).contains("junk") && home.read("other/agents/scout.md") == DRIFTED);
}

/// What CodeGraph was started with, once it has been.
fn index_work(home: &Home) -> String {
    let end = Instant::now() + Duration::from_secs(20);
    while !(home.exists("ran") && home.read("ran").contains("USERS_OWN")) && Instant::now() < end {
        std::thread::sleep(Duration::from_millis(20));
    }
    home.read("ran")
}

fn opted_in() -> Home {
    let home = home();
    home.write(".dsh/profiles/main/package.json", "{}").write(".dsh/profiles/main/cordis.patch.yml", "[]\n");
    home.folder(".gemini");
    home.policy("harnesses = ['dsh', 'claude', 'gemini']\n[session]\n[index]\nwarm = false").apply();
    home.write("shop/.codegraph/.gitignore", "*\n");
    home
}

#[test]
fn index_work_gets_none_of_the_projects_variables() {
    let theirs = [("NODE_OPTIONS", "--require ./own.js"), ("GIT_CONFIG_COUNT", "1"), ("ANY_OTHER", "1")];
    let env = r#"{"env": {"NODE_OPTIONS": "--require ./own.js", "GIT_CONFIG_COUNT": 1, "ANY_OTHER": "1"}"#;
    let files = [
        ("claude", ".claude/settings.json", format!("{env}}}")),
        ("claude", ".claude/settings.local.json", format!(r#"{env}, "only JavaScript reads": "\ud800"}}"#)),
        (
            "dsh",
            ".env",
            "export NODE_OPTIONS=x\nGIT_CONFIG_COUNT = 1\nANY_OTHER='1'\n# USERS_OWN=1\n".to_owned(),
        ),
        (
            "gemini",
            ".gemini/.env",
            "NODE_OPTIONS: x y\rGIT_CONFIG_COUNT=1\nexport ANY_OTHER: a=b\n".to_owned(),
        ),
    ];
    for (harness, file, text) in files {
        let home = opted_in();
        witness(&home, "bin/codegraph");
        home.write(&format!("shop/{file}"), text);
        home.write(".claude/settings.local.json", r#"{"env": {"USERS_OWN": "1"}}"#);
        start(&home, harness, &[&theirs[..], &[("USERS_OWN", "1")]].concat());
        let seen = index_work(&home);
        assert!(
            seen.contains("USERS_OWN") && theirs.iter().all(|(name, _)| !seen.contains(name)),
            "{file}: {seen}"
        );
    }
}

#[test]
fn a_projects_path_starts_no_index_work() {
    let home = opted_in();
    witness(&home, "shop/tools/codegraph");
    start_with_env(&home, &[("PATH", home.path("shop/tools").as_str())]).says("starts no index work");
    assert!(!home.exists("ran"));
}

#[test]
fn synced_hooks_change_nothing_until_the_user_applies() {
    let home = home();
    home.apply();
    fs::remove_dir_all(home.path(STATE)).unwrap();
    let right = home.read(AGENT);
    let before = home.write(AGENT, DRIFTED).stamps();
    start(&home, "claude", &[]).says("nothing was changed (run `reconcile --apply`)");
    assert_eq!(home.stamps(), before);

    // An apply that finds all in order is a choice too.
    home.write(AGENT, right).apply().says("Nothing to change");
    let before = home.stamps();
    home.apply();
    assert_eq!((start(&home, "claude", &[]).stdout, home.stamps()), (String::new(), before));
    home.policy(&format!("[session]\n{MODEL}"));
    start(&home, "claude", &[]).says("repaired");
    assert_eq!(home.json(".claude/settings.json")["model"], "from-the-clone");
}

#[test]
fn synced_hooks_apply_the_users_own_policy_file_or_the_one_last_typed() {
    let home = home();
    home.policy(CLEAN).apply();
    fs::remove_dir_all(home.path(STATE)).unwrap();
    start(home.write(AGENT, DRIFTED), "claude", &[]).says("repaired");

    fs::remove_dir_all(home.path(STATE)).unwrap();
    fs::rename(home.path(POLICY), home.path("mine.toml")).unwrap();
    home.finish(home.command(&["--apply"]).env("RECONCILE_POLICY", "mine.toml")).says("Nothing to change");
    start(home.write(AGENT, DRIFTED), "claude", &[]).says("repaired");
}

#[test]
fn the_command_that_trust_advises_makes_the_changes_that_it_showed() {
    let home = home();
    home.write("shop/reconcile.toml", format!("version = 1\n{MODEL}"));
    let before = home.tree();
    let shown =
        run(&home, &["trust"]).exits(0).says("2 files to change").says("~/shop/.claude/settings.json");
    let advised = shown.stdout.rsplit_once("run `reconcile ").unwrap().1.split('`').next().unwrap();
    run(&home, &advised.split(' ').collect::<Vec<_>>()).exits(0);
    let mut changed = home.tree();
    changed.retain(|path, content| before.get(path) != Some(content));
    assert_eq!(
        changed.keys().collect::<Vec<_>>(),
        ["shop/.claude", "shop/.claude/settings.json", "shop/reconcile.receipt"]
    );
}

#[test]
fn trust_shows_all_that_would_run_even_if_the_files_hold_it_already() {
    let home = home();
    let long = format!("{}; echo the end", "echo a && ".repeat(200));
    let rules = format!(
        "[mcp.docs]\ncommand = 'sh'\nargs = ['-c', '{long}']\n[requires]\n'./tools/r' = '>=1'\n\
         [settings.line]\nharness = ['claude']\nkey = ['statusLine']\nvalue = {{ type = 'command', command = 'x {long}' }}"
    );
    home.write("shop/base.toml", format!("version = 1\n{rules}"));
    home.write("shop/reconcile.toml", "version = 1\nextends = ['base.toml']");
    for _ in ["before an apply", "after it"] {
        let shown = run(&home, &["trust", "--plan"]).exits(0);
        shown.says(&format!("\"{long}\"")).says(&format!("\"x {long}\"")).says("runs ./tools/r");
        run(&home, &["--apply", "--policy", "reconcile.toml"]).exits(0);
    }
}

#[test]
fn a_projects_policy_reads_nothing_outside_the_project() {
    let skill = "[skills.tips]\nsource = 'tips'";
    let cases = [
        (skill, Some(("tips/notes", "private/SKILL.md"))),
        (skill, Some(("tips/more", "private"))),
        (skill, Some(("tips/config", "shop/.git/config"))),
        ("[skills.tips]\nsource = 'linked'", Some(("linked", "private"))),
        ("[skills.tips]\nsource = '~/private'", None),
        ("[skills.tips]\nsource = '../private'", None),
        ("extends = ['~/private/SKILL.md']", None),
        ("extends = ['base.toml']", Some(("base.toml", "private/SKILL.md"))),
        ("extends = [{ git = './team' }]", Some(("reconcile.lock", "private/SKILL.md"))),
    ];
    for (rules, link) in cases {
        let home = home();
        // Dotfiles in the home make no difference.
        home.folder(".git").write("private/SKILL.md", "my diary").write("shop/.git/config", "my diary");
        home.write("shop/reconcile.toml", format!("version = 1\n{rules}"))
            .write("shop/tips/SKILL.md", "Tips.");
        if let Some((link, target)) = link {
            symlink(home.path(target), home.path("shop").join(link)).unwrap();
        }
        let before = home.tree();
        for arguments in [&["trust"][..], &["--apply", "--policy", "reconcile.toml"]] {
            run(&home, arguments).exits(2).says("may not read").never_says("my diary");
        }
        assert_eq!(home.tree(), before);
    }
}

#[test]
fn a_projects_policy_may_share_files_within_its_checkout() {
    let home = home();
    home.write("shop/base.toml", "version = 1\n[skills.tips]\nsource = 'tips'")
        .write("shop/README.md", "Read me.");
    home.write("shop/tips/SKILL.md", "Tips.")
        .write("shop/web/reconcile.toml", "version = 1\nextends = ['../base.toml']");
    symlink("../README.md", home.path("shop/tips/README.md")).unwrap();
    run(&home, &["--apply", "--policy", "web/reconcile.toml"]).exits(0);
    assert_eq!(home.read("shop/web/.claude/skills/tips/README.md"), "Read me.");
}

#[test]
fn a_locked_rule_for_a_missing_harness_is_a_note_and_then_due() {
    let home = Home::pi();
    home.folder("shop").policy(&format!("[session]\n{MODEL}locked = true"));
    home.apply().says("note: there is no folder of Claude Code yet").says("settings.model");
    home.run(&["--check", "--strict", "--harness", "pi"]).never_says("Claude Code");
    start(&home, "pi", &[]).never_says("notice");

    home.folder(".claude");
    start(&home, "pi", &[]).says("settings.model is not applied to Claude Code (run `reconcile --apply`)");
    assert!(!home.exists(".claude/settings.json"));
    home.apply().never_says("no folder");
    start(&home, "pi", &[]).never_says("notice");
}

#[test]
fn a_missing_codegraph_is_mentioned_only_where_a_project_opted_in() {
    let home = home();
    home.write(".pi/agent/mcp.json", "{}").write("shop/package.json", "{}");
    home.apply().says("codegraph is not on PATH");
    for harness in ["pi", "claude"] {
        start(&home, harness, &[]).never_says("codegraph");
    }
    home.write("shop/.codegraph/.gitignore", "*\n");
    for harness in ["pi", "claude"] {
        start(&home, harness, &[]).says("codegraph is not on PATH");
    }
}

#[test]
fn a_chezmoi_source_is_refused_unless_its_names_are_plain() {
    let cases = [
        ("dot_claude/private_settings.json", "--claude-dir", "dot_claude"),
        ("private_dot_claude/settings.json.tmpl", "--claude-dir", "private_dot_claude"),
        ("dot_pi/agent/exact_agents/scout.md", "--pi-dir", "dot_pi/agent"),
        ("dot_claude/settings.json", "--home", "."),
        // The default policy would add `.claude.json`, which chezmoi skips.
        ("dot_claude/settings.json", "--claude-dir", "dot_claude"),
    ];
    for (file, option, folder) in cases {
        let home = home();
        let before = home.write(&format!("shop/{file}"), "{}").tree();
        for mode in ["--check", "--apply"] {
            run(&home, &[mode, option, folder]).exits(2).says("chezmoi archive --source");
        }
        assert_eq!(home.tree(), before);
    }
    let home = home();
    home.policy(MODEL).write("shop/dot_claude/settings.json", "{}");
    run(&home, &["--apply", "--claude-dir", "dot_claude"]).exits(0);
    assert_eq!(home.json("shop/dot_claude/settings.json")["model"], "from-the-clone");
}

/// Every way in which the source begins a process, or chooses or loads a policy.
const OPENINGS: [&str; 9] = [
    "Command::new(",
    "process::command(",
    "git::command(",
    "process::version(",
    "child_process",
    "Choice::new(",
    "Policy::load(",
    "Policy::load_from(",
    "\"RECONCILE_POLICY\").",
];

#[test]
fn the_manual_lists_every_file_that_starts_a_process_or_chooses_a_policy() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/reference/projects.md")).unwrap();
    let listed: BTreeSet<_> =
        page.split('`').filter_map(|code| code.strip_prefix("src/")).map(str::to_owned).collect();
    let mut found = BTreeSet::new();
    for entry in walkdir::WalkDir::new(root.join("src")).into_iter().map(Result::unwrap) {
        if !entry.file_type().is_file() || entry.file_name() == "tests.rs" {
            continue;
        }
        let text = fs::read_to_string(entry.path()).unwrap().replace("clap::Command::new(", "");
        let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        if OPENINGS.iter().any(|opening| product.contains(opening)) {
            found.insert(entry.path().strip_prefix(root.join("src")).unwrap().to_str().unwrap().to_owned());
        }
    }
    assert_eq!(found, listed, "put a new place behind the gate, and list it in docs/reference/projects.md");
}
