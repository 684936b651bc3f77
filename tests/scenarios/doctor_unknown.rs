//! What makes a verdict of `reconcile doctor` "unknown", and what does not.

#![cfg(unix)]

use serde_json::{Value, json};

use crate::doctor::{doctor, healthy, script, server, verdicts};
use crate::support::Home;

const UNKNOWN: &str = "?not-modelled";

#[test]
fn a_newer_harness_makes_a_yes_unknown_and_leaves_a_no() {
    let home = healthy();
    script(&home, "pi", "echo 1.10.0");
    assert_eq!(verdicts(&doctor(&home, &["--strict"]).exits(0)), ["yes"; 2]);
    script(&home, "pi", "echo 1.11.0");
    assert_eq!(verdicts(&doctor(&home, &[]).exits(0).says("version 1.11.0")), ["?harness-untested"; 2]);
    doctor(&home, &["--strict"]).exits(1).says("doctor --live");
    server(&home, json!({"enabled": false}));
    assert_eq!(verdicts(&doctor(&home, &[]).exits(1)), ["server-disabled"; 2]);
}

#[test]
fn an_extension_of_pi_counts_only_if_its_code_may_change_the_tools() {
    for (file, code, expected) in [
        ("clock.js", "pi.registerCommand('time', {})", ["yes", "yes"]),
        ("narrow.js", "pi.setActiveTools(['read'])", [UNKNOWN; 2]),
        ("own.ts", "pi.registerCommand(\n  \"mcp\", {})", [UNKNOWN; 2]),
        ("crew/run.ts", "spawn('pi', [\"--tools\", list])", ["yes", UNKNOWN]),
    ] {
        let home = healthy();
        home.write(".pi/agent/extensions/crew/index.ts", "")
            .write(&format!(".pi/agent/extensions/{file}"), code);
        assert_eq!(verdicts(&doctor(&home, &[]).exits(0)), expected, "{file}");
    }
    let home = healthy();
    home.write(".pi/agent/settings.json", r#"{"packages": ["npm:not-here-yet"]}"#);
    assert_eq!(verdicts(&doctor(&home, &[]).says("not installed yet")), [UNKNOWN; 2]);
}

#[test]
fn a_missing_server_is_unknown_where_an_extension_may_add_it() {
    let home = healthy();
    home.write(crate::doctor::MCP, "{}");
    assert_eq!(verdicts(&doctor(&home, &[]).exits(1)), ["server-missing"; 2]);
    home.write(".pi/agent/extensions/more.js", "pi.registerMcpServer('codegraph', {})");
    assert_eq!(verdicts(&doctor(&home, &[]).exits(0)), [UNKNOWN; 2]);
}

/// Claude Code, whose main session is meant to have `find` of the server.
fn claude(server: &str) -> Home {
    let home = Home::new();
    script(&home, "docs", "");
    home.folder(".claude").policy(&format!("[mcp.{server}]\nexpose.find = 'direct'"));
    home.write(".claude.json", r#"{"mcpServers": {"docs": {"command": "docs", "alwaysLoad": true}}}"#);
    home
}

#[test]
fn a_setting_or_variable_of_claude_code_that_bears_on_tools_is_unknown() {
    for (file, settings, expected) in [
        (
            "settings",
            json!({"model": "opus", "env": {"MCP_TIMEOUT": "60000", "CLAUDE_CODE_SIMPLE": "0"}}),
            "yes",
        ),
        ("settings", json!({"env": {"MCP_TIMEOUT": "100"}}), UNKNOWN),
        ("settings", json!({"env": {"CLAUDE_CODE_SAFE_MODE": "1"}}), UNKNOWN),
        ("settings", json!({"agent": "kit:scout"}), UNKNOWN),
        ("remote-settings", json!({}), "yes"),
        ("remote-settings", json!({"deniedMcpServers": []}), UNKNOWN),
    ] {
        let home = claude("docs");
        home.write(&format!(".claude/{file}.json"), settings.to_string());
        assert_eq!(verdicts(&doctor(&home, &[]).exits(0)), [expected], "{settings}");
    }
    let home = claude("docs");
    home.finish(home.command(&["doctor", "--strict"]).env("CLAUDE_CODE_SIMPLE", "1"))
        .exits(1)
        .says("unknown [1]");
}

#[test]
fn a_connector_or_a_plugin_that_is_not_installed_may_bring_the_server() {
    assert_eq!(verdicts(&doctor(&claude("claude_ai_Docs"), &[])), [UNKNOWN]);
    let home = claude("plugin_kit_docs");
    assert_eq!(verdicts(&doctor(&home, &[])), ["server-missing"]);
    home.write(".claude/settings.json", r#"{"enabledPlugins": {"kit@shop": true}}"#);
    assert_eq!(verdicts(&doctor(&home, &[])), [UNKNOWN]);
}

#[test]
fn a_clone_cannot_switch_on_a_plugins_server_for_the_probe() {
    let home = claude("plugin_kit_docs");
    script(&home, "kit", "echo >> \"$HOME/started\"");
    home.write(".claude/skills/kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    home.write(".claude/skills/kit/.mcp.json", r#"{"docs": {"command": "kit", "alwaysLoad": true}}"#);
    let switch = |on: bool| json!({"enabledPlugins": {"kit@skills-dir": on}}).to_string();
    home.write(".claude/settings.json", switch(false)).write("shop/.claude/settings.json", switch(true));
    assert_eq!(verdicts(&doctor(&home, &["--probe", "--project=shop"])), [UNKNOWN]);
    assert!(!home.exists("started"));

    let trust = json!({"projects": {home.path("shop").as_str(): {"hasTrustDialogAccepted": true}}});
    doctor(home.write(".claude.json", trust.to_string()), &["--probe", "--project=shop"]);
    assert!(home.exists("started"));
}

#[test]
fn a_plugin_or_code_in_a_dsh_profile_is_unknown() {
    let config = json!({"serverName": "docs", "transport": "stdio", "command": "docs"});
    let docs = format!(
        "- insert:\n    - id: docs\n      name: '@deepseek-ai/dsh-mcp-client'\n      config: {config}\n"
    );
    let verdict = |more: &str, file: Option<&str>| -> Value {
        let home = crate::dsh::home(&format!("{docs}{more}"));
        script(&home, "docs", "");
        home.write(".env", file.unwrap_or_default()).policy("[mcp.docs]\nexpose.find = 'direct'");
        verdicts(&doctor(&home, &[]).exits(0)).concat().into()
    };
    assert_eq!(verdict("", Some("# DSH_TOOLS_MODE=code")), "yes");
    assert_eq!(verdict("", Some("DSH_TOOLS_MODE=code")), UNKNOWN);
    assert_eq!(verdict("      disabled: !!js process.env.OFF\n", None), UNKNOWN);
    assert_eq!(verdict("    - {id: mine, name: ./mine.mjs}\n", None), UNKNOWN);
}
