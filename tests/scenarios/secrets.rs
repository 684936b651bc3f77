//! Secrets stay out of every output. `src/report/secrets/` tests the many shapes that they take.

use std::fs::File;

use serde_json::{Value, json};

use crate::dsh::{self, PATCH};
use crate::round_trip::{AGENT, MCP, SETTINGS};
use crate::support::{Home, Run};

/// It has no telling shape, so only its place can keep it out.
const SECRET: &str = "opensesame";
const CLAUDE_SETTINGS: &str = ".claude/settings.json";

/// What a session start says.
pub fn notice(home: &Home) -> Run {
    home.write("input.json", r#"{"source": "startup"}"#);
    let input = File::open(home.path("input.json")).unwrap();
    home.finish(home.command(&["hook", "pi", "start"]).stdin(input)).exits(0)
}

/// The secret must be one that the report would show, or the case proves nothing.
#[track_caller]
fn is_masked(home: &Home, status: i32) {
    home.run(&["--show-secrets"]).exits(status).says(SECRET);
    home.run(&[]).says("***");
    for format in ["text", "json", "github"] {
        home.run(&["--format", format]).exits(status).never_says(SECRET);
    }
    notice(home).never_says(SECRET);
}

/// Takes a file through every command that speaks of it.
#[track_caller]
fn stays_out(home: &Home, rules: &str, file: &str, text: &str) {
    let text = text.replace("SECRET", SECRET);
    let silent = |command: &str| home.run(&command.split(' ').collect::<Vec<_>>()).never_says(SECRET);
    home.folder(".pi/agent").policy(rules).write(file, &text);
    home.run(&["--show-secrets"]).exits(0).says(SECRET);
    for command in ["--plan", "--format json", "--check --format github", "--check", "doctor"] {
        silent(command);
    }
    silent("--apply --format json").exits(0).says("@@");
    silent("--restore --plan").exits(0).says("@@");
    home.policy("");
    silent("--plan");
    home.policy(rules).write(file, &text);
    notice(home).says("repaired").never_says(SECRET);
    silent("--restore --format json").exits(0).says("@@");
    assert_eq!(home.read(file), text);
}

#[test]
fn a_secret_beside_an_edit_of_a_server_stays_out() {
    for (key, value) in [
        ("env", json!({"ANY": "SECRET"})),
        ("env", json!({"A": "1", "B": "2", "C": "3", "D": "4", "E": "SECRET"})),
        ("headers", json!({"X-Any": "Bearer SECRET"})),
        ("headersHelper", json!("echo '{\"X-Any\": \"SECRET\"}'")),
        ("args", json!(["--token", "SECRET"])),
        ("args", json!(["--any=SECRET"])),
        ("args", json!(["serve", "SECRET"])),
        ("args", json!(["-u", "me:SECRET"])),
        ("socket", json!("/mnt/SECRET")),
        ("url", json!("https://me:SECRET@localhost/mcp")),
        ("url", json!("https://localhost/mcp?any=SECRET")),
        ("url", json!("https://SECRET.localhost/SECRET")),
        ("oauth", json!({"clientId": "SECRET"})),
        ("tokens", json!({"SECRET": true})),
        ("hosts", json!({"https://me:SECRET@localhost": true})),
        ("note", json!("one\\\"\nSECRET")),
    ] {
        let file = json!({"mcpServers": {"s": {"command": "c", key: value}}});
        for text in [format!("{file}"), format!("{file:#}")] {
            stays_out(&Home::volatile(), "mcp.s.expose.tool = 'direct'", MCP, &text);
        }
    }
}

#[test]
fn a_secret_beside_an_edit_of_settings_stays_out() {
    let rules = "settings.r = { harness = ['claude'], key = ['permissions', 'allow'], add = ['Read'] }";
    let allow = |entry: &str| json!({"permissions": {"allow": [entry]}});
    let beside = |key: &str, value: Value| json!({key: value, "permissions": {"allow": []}});
    for file in [
        allow("Bash(PGPASSWORD=\"SECRET\" psql:*)"),
        allow("Bash(curl -u \"me:SECRET\" localhost)"),
        allow("Bash(mysql -pSECRET)"),
        allow("Bash(echo SECRET | sudo -S ls)"),
        beside("apiKeyHelper", json!("echo SECRET")),
        beside("statusLine", json!({"command": "status SECRET"})),
        beside("approved", json!(["SECRET"])),
    ] {
        for text in [format!("{file}"), format!("{file:#}").replace('\n', "\r\n")] {
            stays_out(&Home::volatile(), rules, CLAUDE_SETTINGS, &text);
        }
    }
    let long = format!(r#"{{"a":"{}","b":"SECRET","permissions":{{"allow":[]}}}}"#, "SECRET ".repeat(20_000));
    stays_out(&Home::volatile(), rules, CLAUDE_SETTINGS, &long);
}

#[test]
fn a_secret_that_an_edit_replaces_stays_out() {
    for server in [
        json!({"command": "c", "args": ["serve", "SECRET"]}),
        json!({"command": "c", "env": {"ANY": "SECRET"}}),
    ] {
        let rules = "mcp.s = { command = 'new', args = ['x1'], env.ANY = '${ANY}' }";
        stays_out(&Home::volatile(), rules, MCP, &format!("{:#}", json!({"mcpServers": {"s": server}})));
    }
}

const ROW: &str = "- insert:\n    - id: s\n      name: '@deepseek-ai/dsh-mcp-client'\n      config:";
const ROW_RULES: &str = "mcp.s = { harness = ['dsh'], command = 'new' }";

#[test]
fn a_secret_beside_an_edit_of_yaml_stays_out() {
    for rest in [
        "\nnote: SECRET",
        " # SECRET",
        "\n# was SECRET",
        "\nnote: 'it''s SECRET'",
        "\nnote: |\n  a: SECRET",
        "\nnote: one\n  SECRET",
        "\nnote: [a, {b: \"SECRET\"}]",
        "\nnote: !!js process.env.A ?? 'SECRET'",
        "\nnote: &a SECRET\nagain: *a",
        "\nenv:\n  ANY: SECRET",
    ] {
        let config =
            format!("\nserverName: s\ntransport: stdio\ncommand: c{rest}").replace('\n', "\n        ");
        stays_out(&dsh::home(""), ROW_RULES, PATCH, &format!("{ROW}{config}\n"));
    }
    let flow = format!("{ROW} {{serverName: s, transport: stdio, command: c, note: SECRET}}\n");
    stays_out(&dsh::home(""), ROW_RULES, PATCH, &flow);
}

#[test]
fn a_secret_that_an_override_copies_from_a_bundle_stays_out() {
    let home = dsh::home("");
    dsh::add_bundle(
        &home,
        &format!("{ROW} {{serverName: s, transport: stdio, command: c, note: {SECRET}}}\n"),
    );
    home.policy(ROW_RULES).write(PATCH, "[]\n").run(&[]).says("command: new");
    stays_out(&home, ROW_RULES, PATCH, "[]\n");
}

#[test]
fn a_secret_beside_an_edit_of_markdown_stays_out() {
    for text in [
        "---\ntools: Read\n---\nAPI key: SECRET\n",
        "---\ntools: Read\n---\nLog in as me with SECRET.\n",
        "---\ntools: Read\n---\n```\nSECRET\n```\n",
        "---\ntools: Read\n---\n| me | SECRET |\n",
        "---\ntools: Read\n---\n# SECRET\n",
        "---\ntools: Read\nnote: Use SECRET\n---\n",
        "---\ntools: Read\nnote: >\n  SECRET\n---\n",
        "---\ntools: Read\n# SECRET\n---\n",
        "---\ntools: Read # SECRET\n---\n",
        "---\ntools: Read, Bash(login SECRET:*)\n---\n",
        "---\ntools:\n  - Bash(login SECRET)\n---\n",
    ] {
        let text = text.replacen("---\n", "---\nname: a\ndescription: d\n", 1);
        stays_out(&Home::volatile(), "agents.r.tools.add = ['Grep']", ".claude/agents/a.md", &text);
    }
    let block = "blocks.b = { in = ['agents'], start = '<b>', end = '</b>', content = 'New.' }";
    for body in ["Use SECRET.\n", "<b>\nOld.\n</b>\nSECRET\n", "<b>\nAPI key: SECRET\n</b>\n"] {
        stays_out(&Home::volatile(), block, AGENT, &format!("---\ntools: read\n---\n{body}"));
    }
}

#[test]
fn a_secret_beside_a_fault_stays_out_of_its_finding() {
    for (file, text) in [
        (MCP, r#"{"mcpServers": {"s": {"note": "SECRET",}}}"#),
        (MCP, r#"{"mcpServers": {"s": {"note": SECRET}}}"#),
        (MCP, r#"{"mcpServers": "SECRET"}"#),
        (PATCH, "- note: 'SECRET\n"),
        (PATCH, "note: SECRET\n"),
        (AGENT, "---\ntools: SECRET(\ntools: SECRET\n---\n"),
    ] {
        let home = dsh::home("[]\n");
        home.folder(".pi/agent").policy("mcp.s.command = 'c'\nagents.r.tools.add = ['grep']");
        home.write(file, text.replace("SECRET", SECRET));
        for format in ["text", "json", "github"] {
            home.run(&["--format", format]).exits(2).never_says(SECRET);
        }
        home.run(&["--apply"]).exits(2).never_says(SECRET);
        notice(&home).says("reconcile: ").never_says(SECRET);
    }
}

#[test]
fn what_a_policy_will_run_is_shown_in_full() {
    let long = format!("{}the-end", "a1 ".repeat(30_000));
    let home = dsh::home("[]\n");
    let others: Vec<_> = (0..500).map(|number| format!("\"key{number}\":\"{SECRET}\"")).collect();
    home.write(MCP, format!("{{{},\"mcpServers\":{{}},\"z\":[{}0]}}", others.join(","), "12,".repeat(900)));
    home.policy(&format!(
        "mcp.s = {{ command = 'uvx', args = ['mcp-server-s3', 'us-east-1', 'python3', '{long}'] }}"
    ));
    for arguments in [&["--plan"][..], &["--format", "json"], &["policy"]] {
        let run = home.run(arguments).exits(0).never_says("***").never_says(SECRET);
        let times = if arguments == ["policy"] { 1 } else { 2 };
        for word in ["uvx", "mcp-server-s3", "us-east-1", "python3", &long] {
            assert_eq!(run.stdout.matches(word).count(), times, "{arguments:?}");
        }
    }
}

#[test]
fn a_change_is_shown_with_what_it_replaces_and_what_runs_it() {
    let home = Home::pi();
    home.write(SETTINGS, r#"{"theme": "light", "shell": "fish"}"#);
    home.policy(
        "settings.r = { key = ['theme'], value = 'dark' }\nmcp.s = { command = 'python3', args = ['v1'] }",
    );
    home.run(&[]).says(r#"-{"theme": "light", "shell": "…"}"#).says(r#"+{"theme": "dark", "shell": "…"}"#);
    home.apply();
    home.policy("mcp.s = { command = 'python3', args = ['v2'] }");
    home.run(&[]).says(r#""command": "python3""#).says("v1").says("v2").says("dark").says("light");
}

#[test]
fn a_secret_that_the_policy_writes_or_replaces_is_masked() {
    for rules in [
        "mcp.s = { command = 'c', env.ANY = 'SECRET' }",
        "mcp.s = { command = 'c', args = ['--password', 'SECRET'] }",
        "settings.r = { key = ['env', 'ANY'], value = 'SECRET' }",
        "settings.r = { key = ['headers'], add = ['X-Any: SECRET'] }",
        "settings.r = { key = ['apiKeys'], add = ['SECRET'] }",
        "settings.r = { key = ['hosts'], add = ['https://me:SECRET@localhost'] }",
    ] {
        is_masked(Home::pi().policy(&rules.replace("SECRET", SECRET)), 0);
    }
    let home = Home::pi();
    home.write(SETTINGS, json!({"apiKey": SECRET}).to_string());
    is_masked(home.policy("settings.r = { key = ['apiKey'], value = 'x' }"), 0);
}

#[test]
fn a_secret_in_or_beside_a_broken_line_of_the_policy_is_masked() {
    for rules in [
        "[mcp.s]\nenv.ANY = 'SECRET'\noops = 1",
        "[mcp.s]\noops = 1\nheaders.'X-Any' = 'SECRET'",
        "[mcp.s.env]\nA = 'a'\nANY = \"SECRET",
        "[mcp.s]\nenv.ANY = SECRET",
        "[mcp.s]\nenv.ANY 'SECRET'",
        "[mcp.s]\nenv.ANY = ['SECRET']",
        "[mcp.s]\nenv = 'ANY=SECRET'",
        "[mcp.s]\nargs = '--token SECRET'",
        "[mcp.s]\nargs = ['a'\nenv = { ANY = 'SECRET' }",
        "[mcp.s]\nurl = 'ftp://me:SECRET@localhost'",
        "[settings.r]\nkey = ['env', 'ANY']\nvalue = 'SECRET'\noops = 1",
    ] {
        is_masked(Home::pi().policy(&rules.replace("SECRET", SECRET)), 2);
    }
}

#[test]
fn the_built_in_policies_have_nothing_to_mask() {
    for policy in ["builtin:codegraph", "builtin:gentle-shell", "builtin:subagents"] {
        let home = dsh::home("[]\n");
        home.copy("tests/sample-home").folder(".claude");
        home.run(&["--policy", policy]).exits(0).never_says("***");
        home.run(&["policy", "--policy", policy]).exits(0).never_says("***");
    }
}
