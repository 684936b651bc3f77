//! `state = "absent"` for servers and settings.

use serde_json::json;

use super::{CLAUDE, claude, in_shop, refused, settle};
use crate::dsh::{self, HOME_PATCH, PATCH};

const ABSENT: &str = "[mcp.old]\nstate = 'absent'\n";
const MCP: &str = ".pi/agent/mcp.json";
const SERVERS: &str = r#"{"mcpServers": {"old": {"command": "old"}, "new": {"command": "new"}}}"#;
const ROW: &str = "- insert:\n    - id: tracker\n      name: '@deepseek-ai/dsh-mcp-client'\n      config: {serverName: old, transport: stdio, command: old}\n";

#[test]
fn a_server_goes_everywhere_and_only_a_restore_returns_it() {
    let home = dsh::home(ROW);
    let local = format!(r#"{{"projects": {{"/a": {SERVERS}, "/b": 5}}, {}"#, &SERVERS[1..]);
    home.write(MCP, SERVERS).write(".claude.json", local).folder(".claude");
    let before = home.tree();
    home.policy(ABSENT).run(&["--check"]).exits(1);
    settle(&home);
    home.run(&["--check", "--strict"]).exits(0);
    home.policy("").apply().says("stays away");
    for file in [MCP, ".claude.json", PATCH] {
        assert!(!home.read(file).contains("old"), "{}", home.read(file));
    }
    assert_eq!(home.json(MCP), json!({"mcpServers": {"new": {"command": "new"}}}));
    home.restore();
    assert_eq!(home.tree(), before);
}

#[test]
fn a_team_retires_its_server_whatever_members_added() {
    let home = dsh::home("[]\n");
    home.folder(".claude")
        .folder(".pi/agent")
        .write("team.toml", "version = 1\n[mcp.old]\ncommand = 'old'\nallow = true");
    let before = home.tree();
    settle(home.policy("extends = ['~/team.toml']\nmcp.old.env.A = '1'"));
    home.edit(MCP, "\"command\"", "\"timeout\": 5, \"command\"");
    home.edit(PATCH, "command: old", "command: old\n        toolCallTimeoutMs: 5");
    let team = home.read("team.toml");
    settle(home.write("team.toml", format!("version = 1\n{ABSENT}")));
    home.write("team.toml", team);
    assert!(
        home.tree().iter().all(|(path, text)| path == "team.toml" || !text.contains("old")),
        "{:#?}",
        home.tree()
    );
    home.restore();
    assert_eq!(home.tree(), before);
}

#[test]
fn a_row_of_a_bundle_is_disabled_and_one_of_the_home_deleted() {
    let home = dsh::home("[]\n");
    dsh::add_bundle(&home, ROW);
    dsh::converges(home.policy(ABSENT), PATCH, "- id: tracker\n  disabled: true\n");

    let home = dsh::home("[]\n");
    home.write(HOME_PATCH, ROW).write(".dsh/profiles/other/package.json", "{}");
    home.policy(&format!("{ABSENT}profiles = ['main']")).run(&["--apply"]).exits(1).says("every profile");
    settle(home.policy(ABSENT));
    assert_eq!(home.read(HOME_PATCH), "[]\n");
}

#[test]
fn an_entry_of_the_project_leaves_the_rule_unmet() {
    let home = claude();
    home.write(".pi/agent/settings.json", r#"{"defaultProjectTrust": "always"}"#).policy(ABSENT);
    home.write("shop/.mcp.json", SERVERS).write("shop/.pi/mcp.json", SERVERS);
    let codes = in_shop(&home, &["--check", "--format", "json"]).exits(1).codes();
    assert_eq!(codes, ["server-remains", "server-remains"]);
    home.run(&["--check", "--strict"]).exits(0);

    home.write("shop/reconcile.toml", format!("version = 1\n{ABSENT}"));
    in_shop(&home, &["trust"]).exits(0);
    in_shop(&home, &["--apply"]).exits(0);
    assert!(!home.read("shop/.mcp.json").contains("old") && !home.read("shop/.pi/mcp.json").contains("old"));
}

#[test]
fn a_setting_goes_and_only_a_restore_returns_it() {
    let home = claude();
    let before = r#"{"env": {"A": "1", "B": "2"}}"#;
    settle(home.write(CLAUDE, before).policy("[settings.a]\nkey = ['env', 'A']\nstate = 'absent'"));
    home.policy("").apply().says("stays away");
    assert_eq!(home.read(CLAUDE), r#"{"env": {"B": "2"}}"#);
    home.restore();
    assert_eq!(home.read(CLAUDE), before);
}

#[test]
fn absent_beside_a_value_is_an_error() {
    for home in [claude(), dsh::home("[]\n")] {
        refused(&home, &format!("{ABSENT}command = 'old'"), 3).says("keep one");
        refused(&home, "[settings.a]\nkey = ['a']\nstate = 'absent'\nvalue = 1", 4).says("keep one");
        refused(&home, &format!("{ABSENT}[mcp.b]\nserver = 'old'\ncommand = 'old'"), 2).says("contradict");
    }
}
