//! A rule that removes or hides a tool holds only if the harness no longer offers that tool.

#[path = "../support/removals.rs"]
mod oracle;

use serde_json::{Value, json};

use crate::dsh::{self, PATCH};
use crate::round_trip::{AGENT, Applied, MCP, SETTINGS, agent, round_trip};
use crate::support::Home;
use oracle::Harness;

const SCOUT: &str = ".claude/agents/scout.md";
const CLAUDE_SERVERS: &str = ".claude.json";
const CLAUDE_SETTINGS: &str = ".claude/settings.json";
const DROP: &str = "tools.remove = ['mcp__notes__drop']";

fn notes(keys: Value) -> String {
    let mut entry = json!({"command": "notes"});
    entry.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    json!({"mcpServers": {"notes": entry}}).to_string()
}

fn pi_home(rule: &str, header: &str) -> Home {
    let home = Home::pi();
    home.policy(&format!("[agents.a]\n{rule}\n")).write(AGENT, agent(header));
    home.write(MCP, notes(json!({"exposure": "direct"})));
    home
}

fn scout(keys: &str) -> String {
    format!("---\nname: scout\ndescription: Scouts.\n{keys}---\nWalk.\n")
}

fn claude_home(rule: &str, keys: &str) -> Home {
    let home = Home::new();
    home.policy(&format!("[agents.a]\n{rule}\n")).write(SCOUT, scout(keys));
    home
}

#[track_caller]
fn applied(home: &Home) -> Applied {
    round_trip(home, &[])
}

#[test]
fn whenever_the_check_passes_no_removed_tool_is_offered() {
    for harness in [Harness::Pi, Harness::Claude] {
        let cases = oracle::sample(harness, 400);
        let (mut held, mut refused) = (0, 0);
        for cases in cases.chunks(100) {
            let home = harness.home("server.mjs");
            for (n, passes) in oracle::settle(&home, cases).into_iter().enumerate() {
                let file = home.read(&harness.agent_file(&format!("a{n}")));
                let forbidden = cases[n].forbidden(&harness.offered(&file));
                assert!(!passes || forbidden.is_empty(), "{forbidden:?} stay in {:?}:\n{file}", cases[n]);
                held += usize::from(passes);
                refused += usize::from(!forbidden.is_empty());
            }
        }
        // Calling every rule unmet must not pass, and neither must cases that are all easy.
        assert!(held + refused > 360 && refused > 20, "{harness:?}: {held} hold, {refused} cannot");
    }
}

#[test]
fn pi_names_the_wider_entry_that_still_gives_a_tool() {
    for (rule, header, entry) in [
        ("tools.remove = ['bash']", "tools: \"*\"", "*"),
        ("tools.remove = ['bash']", "tools: read, b*", "b*"),
        ("tools.remove = ['web_search']", "tools: read, web_*", "web_*"),
        (DROP, "tools: read, mcp__notes__*", "mcp__notes__*"),
        (DROP, "tools: read, codemode", "codemode"),
        (DROP, "tools: read, tool_search", "tool_search"),
        ("tools.remove = ['mcp__other__x']", "tools: read, mcp__other__*", "mcp__other__*"),
    ] {
        applied(&pi_home(rule, header))
            .leaves(AGENT, &agent(header))
            .ends(1, &["still-offered"])
            .says(&format!("through the entry {entry}"))
            .points_at(AGENT, 2);
    }
}

#[test]
fn removing_a_whole_server_takes_its_entries_out_of_a_pi_list() {
    let header = "tools: read, mcp__my_db__drop, mcp__my_db__get_*, mcp__my_db2__drop, mcp__my_db__keep";
    applied(&pi_home("tools.remove = ['mcp__my-db']\ntools.add = ['mcp__my-db__keep']", header))
        .leaves(AGENT, &agent("tools: read, mcp__my_db2__drop, mcp__my_db__keep"))
        .ends(0, &[]);
    applied(&under_pi_subagents("tools.remove = ['mcp__notes']", "tools: read, mcp:notes", json!({})))
        .leaves(AGENT, &agent("tools: read"))
        .ends(0, &[]);
}

fn under_pi_subagents(rule: &str, header: &str, overrides: Value) -> Home {
    let home = pi_home(rule, header);
    let settings =
        json!({"packages": ["npm:pi-subagents"], "subagents": {"agentOverrides": {"a": overrides}}});
    home.write(SETTINGS, settings.to_string());
    home
}

#[test]
fn what_pi_subagents_gives_beside_the_list_is_unmet_until_it_is_excluded() {
    for (tool, header, overrides, cause) in [
        ("mcp__notes__drop", "tools: ls, mcp:notes", json!({}), "the entry mcp:notes"),
        ("read", "tools: ls\nskills: tidy", json!({}), "`skills`"),
        ("read", "tools: ls", json!({"skills": ["tidy"]}), "`skills`"),
        ("bash", "tools: ls", json!({"tools": ["ls", "bash"]}), "agentOverrides"),
        ("bash", "tools: ls", json!({"tools": "inherit"}), "agentOverrides"),
    ] {
        let rule = format!("tools.remove = ['{tool}']");
        applied(&under_pi_subagents(&rule, header, overrides.clone()))
            .ends(1, &["still-offered"])
            .says(cause);
        let excluding = format!("{header}\nexcludeTools: {tool}");
        applied(&under_pi_subagents(&rule, &excluding, overrides)).ends(0, &[]);
    }
    let nests = |header| applied(&under_pi_subagents("tools.remove = ['subagent']", header, json!({})));
    nests("allowNestedSubagents: true")
        .ends(1, &["still-offered", "maybe-offered"])
        .says("`allowNestedSubagents`");
    nests("allowNestedSubagents: true\nexcludeTools: subagent").ends(0, &[]);
    nests("allowNestedSubagents: true\ntools: ls").ends(0, &[]);
    applied(&under_pi_subagents("tools.exactly = ['ls']", "tools: ls", json!({"tools": ["bash"]})))
        .ends(1, &["still-offered"]);
}

#[test]
fn an_entry_that_the_runner_drops_gives_nothing() {
    let home = pi_home(DROP, "tools: read, mcp__notes__*");
    applied(home.write(SETTINGS, r#"{"packages": ["npm:pi-subagents-j0k3r"]}"#)).ends(0, &[]);
}

#[test]
fn pi_has_no_complaint_about_an_entry_that_cannot_give_the_tool() {
    for header in
        ["tools: read, mcp__other__*", "tools: read, mcp__notes__k*", "tools: codemode, mcp__notes__keep"]
    {
        applied(&pi_home(DROP, header)).ends(0, &[]);
    }
    let hidden_too = format!("{DROP}\n[mcp.notes]\nexpose.drop = 'hidden'");
    applied(&pi_home(&hidden_too, "tools: read, mcp__notes__*")).ends(0, &[]);
}

#[test]
fn a_pi_agent_without_a_list_keeps_what_it_inherits() {
    applied(&pi_home(DROP, "name: a")).ends(1, &["still-offered"]);
    applied(&pi_home("tools.remove = ['web_search']", "name: a")).ends(0, &["maybe-offered"]);
    applied(&pi_home("tools.remove = ['web_search']\noptional = true", "name: a")).ends(0, &[]);
    let home = pi_home("tools.remove = ['mcp']", "name: a");
    applied(&home).ends(0, &[]);
    applied(home.write(SETTINGS, r#"{"packages": ["npm:pi-mcp-adapter"]}"#)).ends(1, &["still-offered"]);
    let home = pi_home("tools.remove = ['grep']", "name: a");
    applied(&home).ends(0, &[]);
    applied(home.write(SETTINGS, r#"{"defaultTools": ["+grep"]}"#)).ends(1, &["still-offered"]);
    let home = pi_home("tools.remove = ['bash']", "");
    home.write(AGENT, format!("\u{feff}{}", agent("tools: read")));
    applied(&home).ends(1, &["still-offered", "byte-order-mark"]);
}

#[test]
fn pis_hashed_name_for_a_long_one_is_recognised() {
    let tool = "a_tool_with_a_name_that_is_much_too_long_for_any_model_to_take";
    let home = pi_home(
        &format!("tools.remove = ['mcp__notes__{tool}']"),
        "tools: read, mcp__notes__a_tool_with_a_name_that_is_much_too_long_fo_77cc0808",
    );
    applied(&home).ends(1, &["still-offered"]);
}

#[test]
fn the_adapters_tool_reaches_what_is_removed_or_hidden() {
    let adapter = r#"{"packages": ["npm:pi-mcp-adapter"]}"#;
    for rule in [DROP, "tools.add = ['read']\n[mcp.notes]\nexpose.drop = 'hidden'"] {
        let home = pi_home(rule, "tools: read, mcp");
        applied(home.write(SETTINGS, adapter)).ends(1, &["still-offered"]).says("excludeTools");
        applied(home.write(MCP, notes(json!({"excludeTools": ["dr*"]})))).ends(0, &[]);
    }
}

#[test]
fn someones_overlay_that_adds_the_tool_back_leaves_the_rule_unmet() {
    let home = pi_home("tools.remove = ['bash']", "tools: read, bash");
    home.write(".pi/agent/npm/node_modules/gentle-pi/package.json", r#"{"version": "4.9.0"}"#);
    home.write(".pi/gentle-ai/tools.json", r#"{"a": {"add": ["bash"]}}"#);
    applied(&home).ends(1, &["still-offered"]).says("an overlay's `add`");
}

#[test]
fn a_projects_agent_of_the_same_name_is_named() {
    let home = pi_home("tools.remove = ['bash']", "tools: read");
    home.write("shop/.pi/agents/a.md", agent("tools: read, bash"));
    round_trip(&home, &["--project", "shop"]).ends(0, &["agent-shadowed"]);
    let home = claude_home("tools.remove = ['Bash']", "tools: Read\n");
    home.write("shop/.claude/agents/scout.md", scout("tools: Read, Bash\n"));
    round_trip(&home, &["--project", "shop"]).ends(0, &["agent-shadowed"]);
}

#[test]
fn hiding_in_pi_overrules_the_keys_that_would_outrank_it() {
    let theirs = json!({"toolExposure": {"drop": "direct", "get_a": "deferred", "d*": "direct"}});
    for (rule, after) in [
        ("exposure = 'hidden'", json!({"drop": "hidden", "get_a": "hidden", "d*": "hidden"})),
        ("expose.'d*' = 'hidden'", json!({"drop": "hidden", "get_a": "deferred", "d*": "hidden"})),
        (
            "exposure = 'hidden'\nexpose.drop = 'direct'",
            json!({"drop": "direct", "get_a": "hidden", "d*": "hidden"}),
        ),
    ] {
        let home = Home::pi();
        home.policy(&format!("[mcp.notes]\n{rule}")).write(MCP, notes(theirs.clone()));
        assert_eq!(applied(&home).ends(0, &[]).json(MCP)["mcpServers"]["notes"]["toolExposure"], after);
    }
}

#[test]
fn a_tool_that_stays_exposed_leaves_the_hiding_rule_unmet() {
    for (rule, keys, codes) in [
        ("expose.'d*' = 'hidden'", json!({"*": "direct"}), &["still-offered"][..]),
        ("expose.drop = 'hidden'\nexisting = 'keep'", json!({"drop": "direct"}), &["still-offered", "kept"]),
    ] {
        let home = Home::pi();
        home.policy(&format!("[mcp.notes]\n{rule}")).write(MCP, notes(json!({"toolExposure": keys})));
        applied(&home).ends(1, codes).says("\"direct\" in `toolExposure`");
    }
    let home = Home::new();
    home.policy("[mcp.notes]\nexpose.drop = 'hidden'").write(CLAUDE_SERVERS, notes(json!({})));
    applied(home.write(CLAUDE_SETTINGS, r#"{"model": 5}"#)).ends(1, &["still-offered", "settings-void"]);
}

#[test]
fn a_rule_that_only_takes_away_holds_where_the_server_does_not_run() {
    for rule in ["exposure = 'hidden'", "expose.drop = 'hidden'", "env.TOKEN = false"] {
        let home = dsh::home("[]\n");
        home.folder(".pi/agent").folder(".claude").policy(&format!("[mcp.notes]\n{rule}"));
        applied(&home).ends(0, &[]);
        home.write(MCP, notes(json!({"enabled": false})));
        assert_eq!(applied(&home).ends(0, &[]).json(MCP)["mcpServers"]["notes"]["enabled"], false);
    }
}

#[test]
fn a_server_that_could_not_be_declared_is_one_finding() {
    let home = dsh::home("[]\n");
    home.write(".dsh/profiles/main/package.json", r#"{"dsh": {"profile": {"bundles": ["@team/bundle"]}}}"#);
    applied(home.policy("[mcp.notes]\ncommand = 'notes'")).ends(1, &["row-conflict"]);
    applied(home.policy("[mcp.notes]\nenv.A = '1'")).ends(0, &["server-missing"]).says("dsh plugin");
    applied(Home::pi().policy("[mcp.notes]\ncommand = '${NOTES}'")).ends(1, &["unsupported"]);
}

#[test]
fn what_a_claude_agents_other_keys_give_joins_disallowed_tools() {
    let own = "tools: Read\nmcpServers: [notes]\n";
    let inline = "tools: Read\nmcpServers:\n  - my.notes: {command: notes}\n";
    for (rule, keys, denied) in [
        (DROP, own, "mcp__notes__drop"),
        ("tools.remove = ['mcp__no*']", own, "mcp__notes__*"),
        ("tools.exactly = ['Read']", own, "mcp__notes__*"),
        ("tools.remove = ['mcp__my.notes__drop']", inline, "mcp__my_notes__drop"),
        ("tools.remove = ['Write']", "tools: Read\nmemory: user\n", "Write"),
        ("tools.exactly = ['Read']", "tools: Read\nmemory: project\n", "Write, Edit"),
    ] {
        let after = scout(&format!("{keys}disallowedTools: {denied}\n"));
        applied(&claude_home(rule, keys)).leaves(SCOUT, &after).ends(0, &[]);
    }
}

#[test]
fn what_disallowed_tools_cannot_say_is_unmet_until_a_deny_rule_says_it() {
    for (rule, keys, source, deny) in [
        (
            "tools.remove = ['mcp__notes__d*']",
            "tools: Read\nmcpServers: [notes]\n",
            "`mcpServers`",
            "mcp__notes__d*",
        ),
        ("tools.remove = ['*drop']", "tools: Read, mcp__notes\n", "through mcp__notes", "mcp__notes"),
        ("tools.remove = ['Bash(rm:*)']", "tools: Read, Bash\n", "through Bash", "Bash(rm:*)"),
        (
            "tools.remove = ['Bash']\ntools.add = ['Bash(git:*)']",
            "tools: Bash(git:*)\n",
            "through Bash(git:*)",
            "Bash",
        ),
        (
            "tools.exactly = ['mcp__notes__keep']",
            "tools: mcp__notes__keep\nmcpServers: [notes]\n",
            "`mcpServers`",
            "mcp__*",
        ),
    ] {
        let home = claude_home(rule, keys);
        applied(&home).leaves(SCOUT, &scout(keys)).ends(1, &["unsupported"]).says(source);
        let denied =
            applied(home.write(CLAUDE_SETTINGS, json!({"permissions": {"deny": [deny]}}).to_string()));
        // No deny rule keeps an agent's own server from being offered.
        if keys.contains("mcpServers") {
            denied.ends(1, &["unsupported"]);
        } else {
            denied.ends(0, &[]);
        }
    }
}

#[test]
fn hiding_a_tool_of_a_claude_agents_own_server_needs_a_removal_too() {
    let hide = "[mcp.notes]\nexpose.drop = 'hidden'";
    let home = claude_home(&format!("{DROP}\n{hide}"), "tools: Read\nmcpServers: [notes]\n");
    applied(home.write(CLAUDE_SERVERS, notes(json!({})))).ends(0, &[]);
    applied(home.policy(hide)).ends(1, &["still-offered"]).says("scout still gets it");
}

#[test]
fn odd_names_are_spelled_as_claude_code_does() {
    let rules = "tools.add = ['mcp__notes__files.find']\ntools.remove = ['mcp__notes__files.move']\n\
                 [mcp.notes]\nexpose.'files.delete' = 'hidden'";
    let home = claude_home(rules, "tools: Read, mcp__notes__files_move\n");
    let applied = applied(home.write(CLAUDE_SERVERS, notes(json!({})))).ends(0, &[]);
    assert_eq!(applied.json(CLAUDE_SETTINGS)["permissions"]["deny"], json!(["mcp__notes__files_delete"]));
    applied.leaves(SCOUT, &scout("tools: Read, mcp__notes__files_find\n"));
}

#[test]
fn a_plugins_agent_that_keeps_the_tool_is_named_and_not_edited() {
    let reviewer = scout("tools: Read, Bash\n").replace("scout", "review-risk");
    let (cached, beside) = (".claude/plugins/cache/shop/kit/1.0.0", ".claude/skills/own");
    let home = claude_home("match = ['review-*']\noptional = true\ntools.remove = ['Bash']", "");
    let record =
        json!({"version": 2, "plugins": {"kit@shop": [{"scope": "user", "installPath": home.path(cached)}]}});
    home.write(".claude/plugins/installed_plugins.json", record.to_string());
    home.write(&format!("{cached}/agents/risk.md"), &reviewer);
    applied(&home).ends(0, &[]);

    home.write(CLAUDE_SETTINGS, r#"{"enabledPlugins": {"kit@shop": true}}"#);
    applied(&home)
        .leaves(&format!("{cached}/agents/risk.md"), &reviewer)
        .ends(0, &["plugin-agent"])
        .says("kit:review-risk keeps Bash");

    home.write(
        CLAUDE_SETTINGS,
        r#"{"enabledPlugins": {"kit@shop": true}, "permissions": {"deny": ["Agent(kit:review-risk)"]}}"#,
    );
    home.write(
        &format!("{beside}/.claude-plugin/plugin.json"),
        r#"{"name": "mine", "agents": ["./team/risk.md"]}"#,
    );
    home.write(&format!("{beside}/team/risk.md"), &reviewer);
    applied(&home).ends(0, &["plugin-agent"]).says("mine:review-risk keeps Bash");
}

fn dsh_home(rule: &str, filter: &str) -> Home {
    let home = dsh::home(&format!(
        "- insert:\n  - {{id: notes, name: '@deepseek-ai/dsh-mcp-client', config: {{serverName: notes, transport: stdio, command: notes}}}}\n  \
         - {{id: scout, name: '@deepseek-ai/dsh-tool-subagent', config: {{provider: spawn, toolName: scout{filter}}}}}\n"
    ));
    home.policy(&format!("[agents.a]\n{rule}\n"));
    home
}

#[test]
fn dsh_names_the_entry_that_is_another_spelling_of_what_is_removed() {
    let hashed = "mcp__notes__files_delete_33d564ce7aa6";
    for (removed, entry) in [
        ("mcp__notes", "mcp__notes__drop"),
        ("mcp__notes__files.delete", hashed),
        ("mcp__notes__files.*", hashed),
    ] {
        let home = dsh_home(
            &format!("tools.remove = ['{removed}']"),
            &format!(", toolFilter: {{allow: [read, {entry}]}}"),
        );
        applied(&home).ends(1, &["still-offered"]).says(entry);
    }
}

#[test]
fn dsh_says_that_it_cannot_see_a_plugins_tools() {
    let home = dsh_home("tools.remove = ['deploy_*']", "");
    applied(&home).ends(0, &[]);
    home.write(dsh::HOME_PATCH, "- insert: [{id: ship, name: '@team/deploy'}]\n");
    applied(&home).ends(0, &["maybe-offered"]);
}

/// A home in which each harness starts the server `notes` with these keys.
fn with_server(entry: &Value) -> Home {
    let mut config = json!({"serverName": "notes", "transport": if entry["url"].is_null() { "stdio" } else { "streamable-http" }});
    config.as_object_mut().unwrap().extend(entry.as_object().unwrap().clone());
    let row = json!({"id": "notes", "name": "@deepseek-ai/dsh-mcp-client", "config": config});
    let home = dsh::home(&format!("- insert:\n  - {row}\n"));
    let servers = json!({"mcpServers": {"notes": entry}}).to_string();
    home.folder(".claude").write(MCP, &servers).write(CLAUDE_SERVERS, &servers);
    home
}

#[test]
fn what_belongs_to_a_replaced_command_or_address_goes_and_returns_with_it() {
    let stdio = json!({"command": "npx", "args": ["-y", "notes-mcp"], "env": {"MODE": "local"}});
    let http = json!({"url": "http://localhost/old", "headers": {"Team": "blue"}});
    for (before, rule, after) in [
        (&stdio, "command = 'notes-mcp'", json!({"command": "notes-mcp", "env": {"MODE": "local"}})),
        (&stdio, "url = 'http://localhost/mcp'", json!({"url": "http://localhost/mcp"})),
        (&http, "command = 'notes-mcp'", json!({"command": "notes-mcp"})),
        (&stdio, "command = 'npx'", stdio.clone()),
        (&stdio, "command = 'notes-mcp'\nexisting = 'keep'", stdio.clone()),
    ] {
        let home = with_server(before);
        let original = home.tree();
        let applied = applied(home.policy(&format!("[mcp.notes]\n{rule}")));
        assert_eq!(applied.run.status, Some(0), "{}", applied.run);
        for file in [MCP, CLAUDE_SERVERS] {
            let mut entry = applied.json(file)["mcpServers"]["notes"].clone();
            entry.as_object_mut().unwrap().remove("type");
            assert_eq!(entry, after, "{rule} in {file}");
        }
        for key in ["args", "env", "headers"] {
            assert_eq!(
                applied.files[PATCH].contains(key),
                after.get(key).is_some(),
                "{}",
                applied.files[PATCH]
            );
        }

        home.apply();
        home.policy("").apply();
        assert_eq!(home.tree(), original, "after deleting {rule}");
    }
}

#[test]
fn arguments_that_another_rule_gives_stay_with_the_new_command() {
    let home = with_server(&json!({"command": "npx", "args": ["-y"]}));
    home.policy("[mcp.notes]\ncommand = 'notes-mcp'\n[mcp.mine]\nserver = 'notes'\nargs = ['--fast']");
    assert_eq!(applied(&home).ends(0, &[]).json(MCP)["mcpServers"]["notes"]["args"], json!(["--fast"]));
}

#[test]
fn a_key_of_expose_may_have_its_servers_prefix() {
    for keys in [
        "mcp__my-notes__drop",
        "mcp__my_notes__drop",
        "'mcp:my-notes/drop'",
        "mcp__my-notes__drop = 'hidden'\nexpose.drop = 'direct' #",
    ] {
        let home = Home::pi();
        home.write(CLAUDE_SETTINGS, "{}");
        home.policy(&format!("[mcp.my-notes]\ncommand = 'notes'\nexpose.{keys} = 'hidden'")).apply();
        assert_eq!(
            home.json(CLAUDE_SETTINGS)["permissions"]["deny"],
            json!(["mcp__my-notes__drop"]),
            "{keys}"
        );
        assert_eq!(home.json(MCP)["mcpServers"]["my-notes"]["toolExposure"], json!({"drop": "hidden"}));
        home.run(&["--check", "--strict"]).exits(0);
    }
}

#[test]
fn a_key_of_expose_with_another_servers_prefix_is_a_warning() {
    let home = Home::pi();
    home.policy("[mcp.notes]\ncommand = 'notes'\nexpose.mcp__notes2__drop = 'hidden'").apply();
    home.run(&["--check", "--strict"]).exits(1).says("taken for the tool mcp__notes__mcp__notes2__drop");
}

#[test]
fn an_agent_without_a_list_is_not_told_to_take_an_entry_out() {
    let home = pi_home(DROP, "model: any");
    home.write(SETTINGS, json!({"packages": ["npm:pi-mcp-adapter@2.36.0"]}).to_string());
    home.run(&["--check"]).exits(1).says("a `tools` list without `mcp`").never_says("that entry");
    home.write(AGENT, agent("tools: read")).run(&["--check"]).exits(0);
}
