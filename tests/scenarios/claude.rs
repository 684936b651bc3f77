//! `mcp`, `skills` and `blocks` rules on Claude Code's own files.

use serde_json::{Value, json};

use crate::support::Home;

const SERVERS: &str = ".claude.json";
const SETTINGS: &str = ".claude/settings.json";
const SERVER: &str = "[mcp.s]\ncommand = 'serve'\n";

fn home(policy: &str) -> Home {
    let home = Home::new();
    home.folder(".claude").policy(policy);
    home
}

fn with_server(entry: Value) -> String {
    json!({"mcpServers": {"s": entry}}).to_string()
}

fn entry(home: &Home) -> Value {
    home.json(SERVERS)["mcpServers"]["s"].clone()
}

#[test]
fn a_server_with_its_permission_converges_and_is_taken_back_whole() {
    let home = home(&format!("{SERVER}env.KEY = 'a${{KEY}}$b'\nexpose.x = 'direct'\nallow = true\n"));
    home.write(SERVERS, "{\n  \"numStartups\": 1.0,\n  \"projects\": {}\n}");
    let before = home.tree();

    home.apply();

    let wanted =
        json!({"type": "stdio", "command": "serve", "env": {"KEY": "a${KEY}$b"}, "alwaysLoad": true});
    assert_eq!(entry(&home), wanted);
    assert_eq!(home.json(SETTINGS), json!({"permissions": {"allow": ["mcp__s__*"]}}));
    let stamps = home.stamps();
    home.apply();
    assert_eq!(home.stamps(), stamps);
    home.policy("").apply();
    assert_eq!(home.tree(), before);
}

#[test]
#[cfg(unix)]
fn a_new_servers_file_is_private() {
    let home = home(SERVER);
    home.apply();
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&home.path(SERVERS).metadata().unwrap()) & 0o777, 0o600);
}

#[test]
fn the_type_is_written_only_where_it_is_present_or_needed() {
    let http = "[mcp.s]\nurl = 'http://127.0.0.1/'\n";
    for (policy, before, after) in [
        (SERVER, json!({"command": "old"}), json!({"command": "serve"})),
        (SERVER, json!({"type": "http", "url": "u"}), json!({"type": "stdio", "command": "serve"})),
        (http, json!({"command": "old"}), json!({"type": "http", "url": "http://127.0.0.1/"})),
        (&format!("{http}existing = 'keep'"), json!({"command": "old"}), json!({"command": "old"})),
    ] {
        let home = home(policy);
        home.write(SERVERS, with_server(before)).apply();
        assert_eq!(entry(&home), after);
    }
}

#[test]
fn the_servers_file_is_where_claude_code_looks_for_it() {
    let written = |home: &Home| -> Vec<String> {
        home.tree().into_iter().filter(|(_, text)| text.contains("serve")).map(|(path, _)| path).collect()
    };
    for (variable, option, old, place) in [
        (Some("other"), None, false, "other/.claude.json"),
        (Some(".claude"), None, false, ".claude/.claude.json"),
        (None, Some("other"), false, "other/.claude.json"),
        (None, Some(".claude"), false, ".claude.json"),
        (None, None, true, ".claude/.config.json"),
    ] {
        let home = home(SERVER);
        home.folder("other");
        if old {
            home.write(".claude/.config.json", "{}");
        }
        let mut command = home.command(&["--apply"]);
        command.envs(variable.map(|folder| ("CLAUDE_CONFIG_DIR", home.path(folder))));
        home.finish(command.args(option.iter().flat_map(|folder| ["--claude-dir", folder]))).exits(0);
        assert_eq!(written(&home), [place]);
    }
}

#[test]
fn a_run_that_sees_another_servers_file_does_not_prune_this_one() {
    let home = home(SERVER);
    home.apply();
    home.finish(home.command(&["--apply"]).env("CLAUDE_CONFIG_DIR", home.path(".claude"))).exits(0);
    assert_eq!(entry(&home)["command"], "serve");
}

#[test]
#[cfg(unix)]
fn the_lock_beside_a_link_is_waited_for_and_a_write_made_under_it_survives() {
    let home = home(SERVER);
    home.write("dotfiles/claude.json", "{}").folder(".claude.json.lock");
    std::os::unix::fs::symlink("dotfiles/claude.json", home.path(SERVERS)).unwrap();
    let mut run = home.command(&["--apply", "--quiet"]).spawn().unwrap();
    // The new content is staged just before the lock is asked for.
    while home.path("dotfiles").read_dir().unwrap().count() < 2 {
        assert_eq!(run.try_wait().unwrap(), None, "it did not wait");
        std::thread::yield_now();
    }

    home.write("dotfiles/claude.json", r#"{"theirs": 1}"#);
    std::fs::remove_dir(home.path(".claude.json.lock")).unwrap();

    assert!(run.wait().unwrap().success());
    assert_eq!((&home.json(SERVERS)["theirs"], &entry(&home)["command"]), (&json!(1), &json!("serve")));
    assert!(home.path(SERVERS).is_symlink() && !home.exists(".claude.json.lock"));
}

#[test]
fn an_equivalent_permission_is_enough() {
    let home = home(&format!("{SERVER}allow = true\n"));
    let settings = r#"{"permissions": {"allow": ["mcp__s"]}}"#;
    home.write(SETTINGS, settings).apply();
    assert_eq!(home.read(SETTINGS), settings);

    home.write(SETTINGS, r#"{"permissions": {"allow": ["mcp__*", "mcp__s__x"]}}"#).apply();
    assert_eq!(home.json(SETTINGS)["permissions"]["allow"], json!(["mcp__*", "mcp__s__x", "mcp__s__*"]));
}

#[test]
fn hidden_is_a_deny_rule_and_deferred_turns_always_load_off() {
    let home = home(&format!("{SERVER}exposure = 'deferred'\nexpose.drop = 'hidden'\n"));
    home.apply().never_says("warning");
    assert_eq!(entry(&home)["alwaysLoad"], false);
    assert_eq!(home.json(SETTINGS)["permissions"]["deny"], json!(["mcp__s__drop"]));

    home.policy(&format!("{SERVER}exposure = 'hidden'\n")).apply().never_says("warning");
    assert_eq!(home.json(SETTINGS)["permissions"]["deny"], json!(["mcp__s__*"]));
}

#[test]
fn what_claude_code_cannot_express_is_unmet() {
    for (keys, declared) in [
        ("cwd = '/srv'", false),
        ("args = ['$${HOME}']", false),
        ("exposure = 'codemode'", true),
        ("exposure = 'hidden'\nexpose.x = 'direct'", true),
        ("expose = { x = 'direct', y = 'deferred' }", true),
    ] {
        let home = home(&format!("{SERVER}{keys}\n"));
        assert_eq!(home.run(&["--apply", "--format", "json"]).exits(1).codes(), ["unsupported"], "{keys}");
        assert_eq!(home.exists(SERVERS), declared, "{keys}");
    }
}

#[test]
fn what_keeps_a_server_from_working_is_a_warning() {
    let good = json!({"command": "serve", "alwaysLoad": true});
    let other = json!({"mcpServers": {"s": {"command": "other", "alwaysLoad": true}}});
    let permission = |list: &str| json!({"permissions": {list: ["mcp__s"]}});
    for (server, local, file, content, code) in [
        (None, json!({}), SETTINGS, json!({}), "server-missing"),
        (Some(json!({"url": "u"})), json!({}), SETTINGS, json!({}), "server-invalid"),
        (Some(json!({"command": "c", "alwaysLoad": false})), json!({}), SETTINGS, json!({}), "tool-deferred"),
        (Some(good.clone()), json!({"disabledMcpServers": ["s"]}), SETTINGS, json!({}), "server-disabled"),
        (Some(good.clone()), other.clone(), SETTINGS, json!({}), "server-overridden"),
        (Some(good.clone()), json!({}), "p/.mcp.json", other.clone(), "server-overridden"),
        (None, json!({}), "p/.mcp.json", other.clone(), "server-unapproved"),
        (Some(good.clone()), json!({}), "p/.claude/settings.json", permission("deny"), "tool-denied"),
        (Some(good.clone()), json!({}), SETTINGS, permission("ask"), "allow-outranked"),
        (Some(good.clone()), json!({}), SETTINGS, json!({"allowedMcpServers": []}), "server-denied"),
        (Some(good.clone()), json!({}), SETTINGS, json!({"model": 5}), "settings-void"),
    ] {
        let home = home("[mcp.s]\nexpose.x = 'direct'\nallow = true\nexisting = 'keep'\n");
        let servers: Value = server.into_iter().map(|server| ("s", server)).collect();
        let state = json!({"mcpServers": servers, "projects": {home.path("p").as_str(): local}});
        home.folder("p/.git").write(SERVERS, state.to_string()).write(file, content.to_string());
        let mut codes = home.run(&["--apply", "--project", "p", "--format", "json"]).exits(0).codes();
        codes.retain(|code| code != "kept");
        assert_eq!(codes, [code]);
    }
}

#[test]
fn a_broken_servers_file_is_never_reset_and_the_other_files_are_still_handled() {
    for broken in ["{\"a\": 1,}", "{\"mcpServers\": []}", "{\"projects\": {"] {
        let home = home(&format!("{SERVER}allow = true\n"));
        assert_eq!(
            home.write(SERVERS, broken).run(&["--apply", "--format", "json"]).exits(2).codes(),
            ["malformed-file"]
        );
        assert_eq!(home.read(SERVERS), broken);
        assert!(home.exists(SETTINGS));
    }
}

#[test]
fn skills_and_instruction_blocks_come_and_go() {
    let home = home(
        "[skills.tide]\nsource = 'tide'\n\
         [blocks.b]\nin = ['instructions']\nstart = '<!-- a -->'\nend = '<!-- z -->'\ncontent = 'Hi.'\n",
    );
    let skill = "---\nname: tide\ndescription: Tides.\n---\n";
    home.write(".config/reconcile/tide/SKILL.md", skill).write(".claude/CLAUDE.md", "Mine.\n");
    let before = home.tree();
    home.apply();
    assert_eq!(home.read(".claude/skills/tide/SKILL.md"), skill);
    assert_eq!(home.read(".claude/CLAUDE.md"), "Mine.\n\n<!-- a -->\nHi.\n<!-- z -->\n");
    home.restore();
    assert_eq!(home.tree(), before);
}
