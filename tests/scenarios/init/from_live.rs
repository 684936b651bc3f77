//! What `init --from-live` says of today's files.

use serde_json::{Value, json};

use super::assert_idle;
use crate::dsh::{self, PATCH};
use crate::support::{EXPLORE, Home, POLICY};

const PI: &str = ".pi/agent/mcp.json";

fn servers(servers: Value) -> String {
    json!({ "mcpServers": servers }).to_string()
}

fn row(name: &str, config: &str) -> String {
    format!(
        "- insert:\n  - id: mcp-{name}\n    name: '@deepseek-ai/dsh-mcp-client'\n    config:\n      serverName: {name}\n      transport: stdio\n      {config}\n"
    )
}

fn agent(name: &str, keys: &str) -> String {
    format!("---\nname: \"{name}\"\ndescription: Works.\n{keys}\n---\nWork.\n")
}

#[track_caller]
fn describe(home: &Home) -> Value {
    let tree = home.tree();
    home.run(&["init", "--from-live"]).exits(0).never_says("not empty");
    assert_eq!(home.tree(), tree);
    assert_idle(home);
    toml::from_str(&home.read(POLICY)).unwrap()
}

#[test]
fn equal_servers_share_a_rule_and_differing_ones_do_not() {
    let home = dsh::home(&row("docs", "command: docs"));
    home.write(".dsh/profiles/w*b/package.json", "{}");
    home.write(".dsh/profiles/w*b/cordis.patch.yml", row("docs", "command: other"));
    home.write(PI, servers(json!({"docs": {"command": "docs", "toolExposure": {"find_*": "direct"}}})));
    home.write(".claude.json", servers(json!({"docs": {"type": "http", "url": "https://example.com/mcp"}})));
    home.write(".claude/settings.json", r#"{"permissions": {"allow": ["mcp__docs"]}}"#);
    let expected = json!({
        "docs": {"harness": ["pi", "dsh"], "command": "docs", "pi": {"expose": {"find_*": "direct"}}, "dsh": {"profiles": ["main"]}},
        "docs-dsh": {"harness": ["dsh"], "server": "docs", "command": "other", "dsh": {"profiles": ["w[*]b"]}},
        "docs-claude": {"harness": ["claude"], "server": "docs", "url": "https://example.com/mcp", "claude": {"allow": true}},
    });
    assert_eq!(describe(&home)["mcp"], expected);
}

#[test]
fn references_come_back_from_each_spelling_and_secrets_stay_behind() {
    let code = "command: a\n      env:\n        A: !!js process.env.A ?? ''\n        B: !!js '\"Bearer \" + (process.env.B ?? '''')'\n        C: !!js read('hush')\n        D: hush";
    let home = dsh::home(&row("d", code));
    let env =
        json!({"A": "${A}", "B": "$B", "C": "!echo hush", "D": "hush", "E": "${E}:hush", "F": "$$hush"});
    home.write(PI, servers(json!({"p": {"command": "a", "args": ["--api-key", "hush"], "env": env}})));
    let headers = json!({"Authorization": "Bearer ${T}", "X": "${X:-hush}"});
    let claude = json!({
        "c": {"type": "http", "url": "https://example.com/?key=hush", "headers": headers},
        "e": {"command": "a", "args": ["--token", "${T}"]},
    });
    home.folder(".claude").write(".claude.json", servers(claude));
    let expected = json!({
        "p": {"harness": ["pi"], "command": "a", "env": {"A": "${A}", "B": "${B}"}, "existing": "keep"},
        "d": {"harness": ["dsh"], "command": "a", "env": {"A": "${A}", "B": "Bearer ${B}"}},
        "c": {"harness": ["claude"], "headers": {"Authorization": "Bearer ${T}"}},
        "e": {"harness": ["claude"], "command": "a", "args": ["--token", "${T}"]},
    });
    assert_eq!(describe(&home)["mcp"], expected);
    let policy = home.read(POLICY);
    assert!(
        !policy.contains("hush") && policy.contains("# args is left out: it may hold a secret"),
        "{policy}"
    );
}

#[test]
fn a_disabled_server_stays_off_and_one_that_no_rule_can_say_is_named() {
    let home = Home::pi();
    let odd = json!({"off": {"command": "a", "enabled": false}, "old": {"type": "sse", "url": "https://example.com"}, "a.b": {"command": "a"}, "junk": 3});
    home.write(PI, servers(odd));
    assert_eq!(home.run(&["init", "--from-live", "--stdout", "--format", "json"]).codes(), ["left-out"; 3]);
    assert_eq!(describe(&home)["mcp"], json!({"off": {"harness": ["pi"], "command": "a", "enabled": false}}));
    assert!(home.read(POLICY).contains("# Pi's server old is left out"));
}

#[test]
fn a_list_is_given_whole_unless_that_would_change_a_file() {
    let scout = "- insert:\n  - {id: s, name: '@deepseek-ai/dsh-tool-subagent', config: {provider: spawn, toolName: scout, toolFilter: {deny: [bash]}}}\n";
    let home = dsh::home(scout);
    for (file, name, keys) in [
        (".pi/agent/agents/a.md", "s*", "tools: read, read, ls"),
        (".pi/agent/agents/b.md", "scan", "tools:\n  - \"*\": false\n  - grep"),
        (".pi/agent/agents/c.md", "twin", "tools: read, ls"),
        (".pi/agent/subagents/c.md", "twin", "tools: read, bash"),
        (".pi/agent/agents/d.md", "open", "model: m"),
        (".claude/agents/a.md", "mute", "tools: []"),
        (".claude/agents/b.md", "careful", "disallowedTools: Bash"),
        (".claude/agents/c.md", "odd", "tools: Read, junk\ndisallowedTools: 'R*, Bash(ls [)'"),
    ] {
        home.write(file, agent(name, keys));
    }
    let rule = |harness, name, tools| json!({"harness": [harness], "match": [name], "tools": tools});
    let expected = json!({
        "s": rule("pi", "s[*]", json!({"exactly": ["read", "ls"]})),
        "scan": rule("pi", "scan", json!({"add": ["grep"]})),
        "twin": rule("pi", "twin", json!({"add": ["read"]})),
        "scout": rule("dsh", "scout", json!({"remove": ["bash"]})),
        "odd": rule("claude", "odd", json!({"add": ["Read"]})),
        "mute": rule("claude", "mute", json!({"exactly": []})),
        "careful": rule("claude", "careful", json!({"remove": ["Bash"]})),
    });
    assert_eq!(describe(&home)["agents"], expected);
    home.edit(".pi/agent/agents/a.md", "ls", "bash").edit(PATCH, "deny: [bash]", "deny: []");
    home.run(&["--check"]).exits(1).says("2 files to change");
}

#[test]
fn what_the_policy_in_force_added_is_not_pruned() {
    for version in ["4.8.0", "4.9.0"] {
        let home = dsh::home("[]\n");
        home.copy("tests/sample-home").folder(".claude");
        home.write(
            ".pi/agent/npm/node_modules/gentle-pi/package.json",
            json!({"version": version}).to_string(),
        );
        home.run(&["--apply", "--harness", "pi,dsh"]).exits(0);
        let policy = describe(&home);
        assert_eq!(policy["extends"], json!(["builtin:codegraph"]));
        assert_eq!(policy["session"], json!({"claude": {"enabled": false}}));
        assert!(policy["agents"]["gentle-ai-explore"]["tools"].to_string().contains(EXPLORE), "{policy}");
    }
}

#[test]
fn edits_of_a_policy_that_is_gone_are_kept_if_described_and_else_named() {
    let home = Home::pi();
    home.write(".pi/agent/agents/a.md", agent("a", "tools: read"));
    home.policy("[agents.a]\ntools.add = ['ls']\n[mcp.docs]\ncommand = 'docs'\n").apply();
    std::fs::remove_file(home.path(POLICY)).unwrap();
    assert!(describe(&home).get("extends").is_none());
    home.policy("[settings.theme]\nkey = ['theme']\nvalue = 'dark'\n").apply();
    std::fs::remove_file(home.path(POLICY)).unwrap();
    home.run(&["init", "--from-live"]).exits(0).says("the plan is not empty").says("settings.theme");
}

#[test]
fn a_broken_file_is_an_error_and_the_others_are_described() {
    let home = Home::pi();
    home.write(PI, "{").write(".pi/agent/agents/a.md", agent("a", "tools: read"));
    home.run(&["init", "--from-live"]).exits(2).says("mcp.json").says("Wrote");
    assert!(home.read(POLICY).contains("tools.exactly = [\"read\"]"));
}

#[test]
fn a_projects_policy_describes_the_projects_files() {
    let home = Home::pi();
    home.write(PI, servers(json!({"mine": {"command": "a"}})));
    home.write("shop/.mcp.json", servers(json!({"shared": {"command": "a"}})));
    home.run(&["init", "--from-live", "--policy", "shop/reconcile.toml"]).exits(0).says("reconcile trust");
    let policy = home.read("shop/reconcile.toml");
    assert!(policy.contains("[mcp.shared]") && !policy.contains("mine"), "{policy}");
    home.run(&["--check", "--policy", "shop/reconcile.toml"]).exits(0);
}

#[test]
fn a_secret_in_a_list_of_tools_stays_behind() {
    for tool in [
        "Bash(PGPASSWORD=hush psql:*)",
        "Bash(PGPASSWORD=x psql:*)",
        "Bash(deploy --token ghp_hush56789012)",
        "Bash(mysql -phush)",
        "Bash(redis-cli -a hush1234 *)",
        "Bash(psql postgres://me:hush@localhost/db)",
    ] {
        let home = Home::new();
        let kept = "Read, Bash(python3:*), Bash(git diff:*)";
        home.write(".claude/agents/a.md", agent("a", &format!("tools: {kept}, {tool}")));
        home.write(".claude/agents/b.md", agent("b", &format!("disallowedTools: Write, {tool}")));
        home.write(".claude/agents/c.md", agent("c", &format!("disallowedTools: {tool}")));
        for format in ["text", "json"] {
            let run = home.run(&["init", "--from-live", "--stdout", "--format", format]).exits(0);
            run.never_says("hush").never_says("PGPASSWORD").says("agent c is left out: an entry");
        }
        let agents = &describe(&home)["agents"];
        assert_eq!(agents["a"]["tools"], json!({"add": Vec::from_iter(kept.split(", "))}), "{tool}");
        assert_eq!(agents["b"]["tools"], json!({"remove": ["Write"]}), "{tool}");
    }
}

#[test]
fn the_other_keys_of_a_server_are_kept_but_for_their_secrets() {
    let home = dsh::home(&row("d", "command: a\n      toolCallTimeoutMs: 9000"));
    let oauth = json!({"clientId": "shop", "callbackPort": 8080});
    let mut claude = json!({"type": "http", "url": "https://example.com/mcp", "headersHelper": "gh-token", "oauth": oauth});
    claude["oauth"]["clientSecret"] = "hush".into();
    home.folder(".claude").write(".claude.json", servers(json!({ "c": claude })));
    home.write(PI, servers(json!({"p": {"command": "a", "timeout": 30}})));
    let rules = &describe(&home)["mcp"];
    assert_eq!(rules["c"]["claude"]["extra"], json!({"headersHelper": "gh-token", "oauth": oauth}));
    assert_eq!(rules["p"]["pi"]["extra"], json!({"timeout": 30}));
    assert_eq!(rules["d"]["dsh"]["extra"], json!({"toolCallTimeoutMs": 9000}));
    let policy = home.read(POLICY);
    assert!(!policy.contains("hush") && policy.contains("# oauth.clientSecret is left out"), "{policy}");
    home.edit(PI, "30", "5").run(&["--check"]).exits(1).says("timeout");
}

#[test]
fn with_only_settings_it_says_that_the_policy_is_empty_and_points_to_export() {
    let home = Home::new();
    home.write(".claude/settings.json", r#"{"model": "opus"}"#);
    home.run(&["init", "--from-live"]).exits(0).says("the policy has no rules").says("reconcile export DIR");
    home.run(&["--check"])
        .exits(2)
        .says("the policy has no rules")
        .says("reconcile export DIR")
        .never_says("--home");
}
