//! Claude Code's managed settings, plugins and odd entries.

use serde_json::{Value, json};

use super::{ODD_SERVER, Trial, finding, odd, serve};
use crate::support::Home;

const MANAGED: &str = "etc/claude-code/managed-settings.json";
const SETTINGS: &str = ".claude/settings.json";

fn servers(servers: Value) -> String {
    json!({"mcpServers": servers}).to_string()
}

fn awaited() -> Value {
    odd(json!({"alwaysLoad": true}))
}

fn scout(keys: &str) -> String {
    format!("---\nname: scout\ndescription: Scouts.\n{keys}\n---\nWalk the coast.\n")
}

/// The main session and `scout` are both offered `mcp__odd__find`.
fn healthy(home: &Home) -> Trial<'_> {
    home.write(".claude.json", servers(json!({"odd": awaited()})));
    home.write(".claude/agents/scout.md", scout("tools: Read, mcp__odd__find"));
    home.policy(&format!("{}[agents.a]\ntools.add = ['mcp__odd__find']", finding(&["odd"])));
    Trial { agent: Some("scout"), ..Trial::new(home, "claude") }
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn odd_entries_and_a_tool_that_asks_to_be_loaded() {
    let home = Home::new();
    let (_server, address) = serve(&home);
    let absent = format!("{address}/absent");
    let with = |more: Value| {
        let mut entry = odd(more);
        entry["alwaysLoad"] = true.into();
        entry
    };
    let entries = json!({
        "a": with(json!({"timeout": "30"})), "b": with(json!({"timeout": 0})), "c": with(json!({"timeout": 30000})),
        "d": with(json!({"url": absent})), "e": with(json!({"type": "http", "url": absent})),
        "workspace": awaited(),
    });
    home.folder(".claude").write(".claude.json", servers(entries)).policy(&finding(&[
        "a",
        "b",
        "c",
        "d",
        "e",
        "workspace",
    ]));
    let trial = Trial::new(&home, "claude");
    trial.gives(&["server-invalid", "server-invalid", "yes", "yes", "server-failed", "server-invalid"]);

    home.write(".claude.json", servers(json!({"odd": {"type": "http", "url": format!("{address}/plain")}})));
    home.policy("[mcp.odd]\nexpose = {eager = 'direct', find = 'direct'}");
    trial.gives(&["yes", "tool-deferred"]);
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn managed_settings() {
    let by_name = json!([{"serverName": "odd"}]);
    let another = json!([{"serverName": "another"}]);
    for (managed, own, expected) in [
        (
            json!({"allowManagedMcpServersOnly": true, "allowedMcpServers": another}),
            json!({"allowedMcpServers": by_name}),
            ["server-denied"; 2],
        ),
        (json!({"allowManagedMcpServersOnly": true}), json!({"allowedMcpServers": another}), ["yes"; 2]),
        (
            json!({"allowedMcpServers": [{"serverName": "odd"}, {"serverCommand": ["x"]}]}),
            json!({}),
            ["server-denied"; 2],
        ),
        (json!({"strictPluginOnlyCustomization": true}), json!({}), ["server-denied", "agent-denied"]),
        (json!({"strictPluginOnlyCustomization": ["mcp"]}), json!({}), ["server-denied"; 2]),
        (json!({"strictPluginOnlyCustomization": ["agents"]}), json!({}), ["yes", "agent-denied"]),
        (
            json!({"allowManagedPermissionRulesOnly": true}),
            json!({"permissions": {"deny": ["mcp__odd"]}}),
            ["yes"; 2],
        ),
        (json!({"permissions": {"deny": ["Agent(*)"]}}), json!({}), ["yes", "agent-denied"]),
    ] {
        let home = Home::new();
        healthy(home.write(MANAGED, managed.to_string()).write(SETTINGS, own.to_string())).gives(&expected);
    }
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn managed_servers_and_agents() {
    let home = Home::new();
    let trial = healthy(&home);
    home.write("etc/claude-code/managed-mcp.json", servers(json!({})));
    trial.gives(&["server-denied"; 2]);
    home.write("etc/claude-code/managed-mcp.json", servers(json!({"odd": awaited()})))
        .write(".claude.json", "{}");
    trial.gives(&["yes"; 2]);
    home.write("etc/claude-code/.claude/agents/theirs.md", scout("tools: Read"));
    trial.gives(&["yes", "agent-shadowed"]);
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn a_plugins_server_and_agent() {
    const KIT: &str = ".claude/skills/kit";
    let home = Home::new();
    let entry = odd(json!({"alwaysLoad": true, "args": ["${CLAUDE_PLUGIN_ROOT}/server.mjs", "stdio"]}));
    home.write(&format!("{KIT}/.claude-plugin/plugin.json"), r#"{"name": "kit"}"#);
    home.write(&format!("{KIT}/server.mjs"), std::fs::read(ODD_SERVER).unwrap());
    home.write(&format!("{KIT}/.mcp.json"), json!({"odd": entry}).to_string());
    home.write(&format!("{KIT}/agents/scout.md"), scout("tools: Read, mcp__plugin_kit_odd__find"));
    let grant = "tools.add = ['mcp__plugin_kit_odd__eager', 'mcp__plugin_kit_odd__find']";
    home.policy(&format!("{}[agents.a]\nmatch = ['kit:scout']\n{grant}", finding(&["plugin_kit_odd"])));
    let trial = Trial { agent: Some("kit:scout"), ..Trial::new(&home, "claude") };
    trial.gives(&["yes", "tool-unlisted", "yes"]);

    home.write(SETTINGS, json!({"deniedMcpServers": [{"serverName": "plugin:kit:odd"}]}).to_string());
    trial.gives(&["server-denied", "tool-unlisted", "server-denied"]);
    home.write(SETTINGS, "{}").write(MANAGED, r#"{"strictPluginOnlyCustomization": ["hooks"]}"#);
    trial.gives(&["server-missing"]);
}
