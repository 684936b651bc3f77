//! `reconcile export`: a set-up becomes a policy, and that policy becomes the same set-up.

mod places;
mod property;
mod secrets;

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::support::{Home, Run};

const OUT: &str = "out/policy.toml";
const SETTINGS: &str = ".claude/settings.json";
const AGENT: &str = "---\nname: scout\ndescription: Looks.\ntools: Read, Grep\n---\nLook.\n";

/// Each file below a folder, with its bytes and whether it is executable.
fn files(home: &Home, folder: &str) -> BTreeMap<String, (Vec<u8>, bool)> {
    let (top, mut files) = (home.path(folder), BTreeMap::new());
    for entry in walkdir::WalkDir::new(&top).follow_links(true).into_iter().flatten() {
        if entry.file_type().is_file() {
            let name = entry.path().strip_prefix(&top).unwrap().to_str().unwrap().replace('\\', "/");
            files.insert(name, (fs::read(entry.path()).unwrap(), is_executable(entry.path())));
        }
    }
    files
}

#[cfg(unix)]
fn is_executable(path: &std::path::Path) -> bool {
    std::os::unix::fs::PermissionsExt::mode(&path.metadata().unwrap().permissions()) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &std::path::Path) -> bool {
    false
}

fn script(home: &Home, path: &str, text: impl AsRef<[u8]>) {
    home.write(path, text);
    #[cfg(unix)]
    fs::set_permissions(home.path(path), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
}

fn hook(command: &str) -> Value {
    json!({"type": "command", "command": command})
}

/// Exports to `out`, which must change nothing else and give a policy that plans nothing.
#[track_caller]
fn export(home: &Home) -> Run {
    let before = home.tree();
    let run = home.run(&["export", "out"]).exits(0).never_says("exported policy");
    let mut after = home.tree();
    after.retain(|path, _| !path.starts_with("out"));
    assert_eq!(after, before);
    let plan = home.run(&["--policy", OUT, "--format", "json"]).exits(0);
    let report = plan.json();
    let is_met = report["findings"].as_array().unwrap().iter().all(|finding| finding["level"] != "unmet");
    assert!(report["changes"] == json!([]) && is_met, "{plan}\n{}", home.read(OUT));
    run
}

/// A home that had nothing at all, not even the harnesses' folders, before the export was applied.
#[track_caller]
fn rebuilt(from: &Home) -> Home {
    let home = Home::volatile();
    home.run(&["--apply", "--policy", from.path(OUT).as_str()]).exits(0);
    home
}

fn policy(home: &Home) -> Value {
    toml::from_str(&home.read(OUT)).unwrap()
}

fn furnished() -> Home {
    let home = Home::new();
    home.write(".claude/CLAUDE.md", "Be brief.\r\n@notes/style.md")
        .write(".claude/notes/style.md", "Plain.\n");
    home.write(".claude/agents/scout.md", AGENT).write(".claude/commands/git/ship.md", "Ship $ARGUMENTS\n");
    home.write(".claude/rules/rust.md", "No unsafe.\n");
    script(&home, ".claude/hooks/format.sh", "#!/bin/sh\ncargo fmt\n");
    script(&home, ".claude/line/status.sh", "#!/bin/sh\necho here\n");
    for folder in [".claude", ".pi/agent"] {
        home.write(&format!("{folder}/skills/kit/SKILL.md"), "---\nname: kit\n---\nUse it.\n");
        home.write(&format!("{folder}/skills/kit/mark.bin"), [0, 159, 255]);
    }
    let settings = json!({
        "model": "opus",
        "permissions": {"allow": ["Bash(git diff:*)", "mcp__docs"], "deny": ["Read(./secrets/**)"]},
        "enabledPlugins": {"lsp@official": true},
        "statusLine": {"type": "command", "command": "~/.claude/line/status.sh"},
        "hooks": {
            "PostToolUse": [{"matcher": "Edit|Write", "hooks": [{"type": "command", "command": "~/.claude/hooks/format.sh", "timeout": 30}]}],
            "Stop": [{"hooks": [hook("say done"), {"type": "prompt", "prompt": "Is it done?"}]}],
        },
    });
    home.write(SETTINGS, settings.to_string());
    let docs = json!({"command": "docs", "args": ["serve"], "env": {"LOG_LEVEL": "debug"}});
    let feed = json!({"type": "sse", "url": "https://example.com/feed", "headersHelper": "gh-token"});
    home.write(
        ".claude.json",
        json!({"userID": "someone", "mcpServers": {"docs": docs, "feed": feed}}).to_string(),
    );
    home.write(".pi/agent/mcp.json", json!({"mcpServers": {"docs": docs}}).to_string());
    home.write(".pi/agent/AGENTS.md", "Be brief.\r\n@notes/style.md")
        .write(".pi/agent/prompts/fix.md", "Fix it.\n");
    home.write(".pi/agent/extensions/clock.ts", "export default () => {};\n");
    home.write(".pi/agent/settings.json", r#"{"theme": "dark", "packages": ["npm:pi-subagents@0.88.1"]}"#);
    home
}

#[test]
fn a_set_up_becomes_a_policy_that_furnishes_an_empty_home_until_a_restore() {
    let home = furnished();
    let run = export(&home);
    insta::with_settings!({snapshot_path => "../../../snapshots", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("export", format!("{run}--- policy.toml\n{}", home.read(OUT)));
    });
    let new = rebuilt(&home);
    for folder in [".claude", ".pi/agent"] {
        let [mut old, mut now] = [&home, &new].map(|home| files(home, folder));
        for name in ["settings.json", "mcp.json"] {
            let value = |file: (Vec<u8>, bool)| serde_json::from_slice::<Value>(&file.0).unwrap();
            assert_eq!(now.remove(name).map(value), old.remove(name).map(value), "{folder}/{name}");
        }
        assert_eq!(now, old);
    }
    let mut servers = home.json(".claude.json")["mcpServers"].clone();
    servers["docs"]["type"] = "stdio".into();
    assert_eq!(new.json(".claude.json"), json!({ "mcpServers": servers }));
    assert!(!new.exists(".dsh"));
    new.run(&["--check", "--strict"]).exits(0);
    new.restore();
    assert_eq!(new.tree(), Home::new().tree());
}

#[test]
fn a_plan_shows_the_policy_and_its_files_and_writes_nothing() {
    let home = furnished();
    let before = home.stamps();
    home.run(&["export", "out", "--plan"])
        .exits(0)
        .says("[skills.kit]")
        .says("+ ~/out/claude/agents/scout.md");
    let planned = home.run(&["export", "out", "--plan", "--format", "json"]).exits(0).json();
    assert_eq!(home.stamps(), before);
    assert_eq!(home.run(&["export", "out", "--quiet"]).exits(0).stdout, "");
    assert_eq!((&planned["text"], &planned["written"]), (&json!(home.read(OUT)), &json!(false)));
    assert_eq!(planned["files"].as_array().unwrap().len(), files(&home, "out").len());
}

#[test]
fn nothing_is_overwritten_and_a_refusal_writes_nothing() {
    for taken in [OUT, "out/claude/commands/theirs.md", "out"] {
        let home = furnished();
        let before = home.write(taken, "mine").stamps();
        home.run(&["export", "out"]).exits(2).says("out");
        assert_eq!(home.stamps(), before, "{taken}");
    }
    let home = furnished();
    home.write("out/README.md", "mine").run(&["export", "out"]).exits(0);
    assert_eq!(home.read("out/README.md"), "mine");
}

#[test]
fn broken_settings_or_servers_are_an_error_and_nothing_is_written() {
    for file in [SETTINGS, ".claude.json", ".pi/agent/mcp.json", ".pi/agent/settings.json"] {
        let home = furnished();
        home.write(file, "{\"a\": ").run(&["export", "out"]).exits(2).says(file);
        assert!(!home.exists("out"));
    }
    Home::new().run(&["export", "out"]).exits(2).says("found no harness");
    Home::pi().run(&["export", "out"]).exits(0).says("the policy has no rules");
}

#[test]
fn one_harness_can_be_exported_alone() {
    let home = furnished();
    home.run(&["export", "out", "--harness", "pi"]).exits(0);
    assert!(!home.read(OUT).contains("claude"));
    let new = rebuilt(&home);
    assert!(new.exists(".pi/agent/skills/kit/SKILL.md") && !new.exists(".claude"));
}

#[test]
fn without_create_folders_a_missing_harness_is_still_skipped() {
    let home = Home::pi();
    home.policy("[mcp.docs]\ncommand = 'docs'\n").apply();
    assert!(!home.exists(".claude") && !home.exists(".claude.json"));
    home.policy("create_folders = ['claude']\n[mcp.docs]\ncommand = 'docs'\n").apply();
    assert!(home.exists(".claude.json") && !home.exists(".dsh"));
    home.run(&["policy"]).exits(0).says("create_folders = [\"claude\"]");
    home.restore();
    assert!(!home.exists(".claude.json"));
}

#[test]
fn reconciles_own_glue_is_not_copied_and_not_pruned_either() {
    for version in ["4.8.0", "4.9.0"] {
        let home = crate::dsh::home("[]\n");
        home.copy("tests/sample-home")
            .write(".claude/agents/scout.md", AGENT)
            .write(".claude/CLAUDE.md", "Mine.\n");
        home.write(
            ".pi/agent/npm/node_modules/gentle-pi/package.json",
            json!({"version": version}).to_string(),
        );
        let block = "[blocks.house]\nin = ['instructions']\nstart = '<!-- a -->'\nend = '<!-- /a -->'\ncontent = 'Ours.'\n";
        home.policy(&format!("extends = ['builtin:codegraph', 'builtin:subagents']\n{block}")).apply();
        export(&home);
        for (path, (bytes, _)) in files(&home, "out") {
            let text = String::from_utf8_lossy(&bytes);
            assert!(!text.contains("Written by reconcile") && !text.contains(" hook claude "), "{path}");
        }
        let new = rebuilt(&home);
        assert_eq!(new.json(SETTINGS), home.json(SETTINGS));
        for file in
            [".claude/CLAUDE.md", ".claude/agents/scout.md", ".pi/agent/extensions/reconcile-subagents.js"]
        {
            assert_eq!(new.read(file), home.read(file));
        }
        let before = home.tree();
        home.run(&["--apply", "--policy", OUT]).exits(0);
        assert_eq!(home.tree(), before);
    }
}

#[test]
fn dshs_servers_arrive_once_it_has_a_profile_and_its_other_rows_are_named() {
    let patch = "- insert:\n  - id: mcp-docs\n    name: '@deepseek-ai/dsh-mcp-client'\n    config: {serverName: docs, transport: stdio, command: docs, toolCallTimeoutMs: 9000}\n  - {id: clock, name: clock-plugin}\n";
    let home = crate::dsh::home(patch);
    home.write(".dsh/AGENTS.md", "Be brief.\n");
    export(&home).says("the row clock is left out").says("the profile main is left out");
    let new = rebuilt(&home);
    assert_eq!(new.read(".dsh/AGENTS.md"), "Be brief.\n");
    new.write(".dsh/profiles/main/package.json", "{}").apply();
    assert!(new.read(crate::dsh::PATCH).contains("toolCallTimeoutMs: 9000"));
}
