//! Secrets stay out of every output. `src/report/secrets/` tests the many shapes that they take.

use serde_json::json;

use crate::round_trip::{AGENT, MCP, SETTINGS, with_body};
use crate::support::Home;

const SECRET: &str = "hunter22";

/// The secret must be one that the report would show, or the case proves nothing.
#[track_caller]
fn is_masked(home: &Home, status: i32) {
    home.run(&["--show-secrets"]).exits(status).says(SECRET);
    home.run(&[]).says("***");
    for format in ["text", "json", "github"] {
        home.run(&["--format", format]).exits(status).never_says(SECRET);
    }
}

#[test]
fn a_secret_near_an_edit_of_json_is_masked() {
    for (key, value) in [
        ("env", json!({"ANY": SECRET})),
        ("headers", json!({"X-Any": format!("Bearer {SECRET}")})),
        ("args", json!(["--token", SECRET])),
        ("args", json!([format!("--any={SECRET}")])),
        ("args", json!(["serve", SECRET])),
        ("url", json!(format!("https://me:{SECRET}@localhost/mcp"))),
        ("url", json!(format!("https://localhost/mcp?any={SECRET}"))),
    ] {
        let file = json!({"mcpServers": {"s": {"command": "c", key: value}}});
        for text in [format!("{file}"), format!("{file:#}")] {
            let home = Home::pi();
            is_masked(home.policy("mcp.s.expose.tool = 'direct'").write(MCP, text), 0);
            home.run(&["--format", "json", "--show-secrets"]).says(SECRET);
            home.run(&["--apply", "--format", "json"]).exits(0).never_says(SECRET);
            home.run(&["--restore", "--plan"]).exits(0).never_says(SECRET);
            assert!(home.read(MCP).contains(SECRET));
        }
    }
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
fn a_secret_is_masked_when_its_key_is_outside_the_diff() {
    let env = json!({"A": "1", "B": "2", "C": "3", "D": "4", "E": SECRET});
    let home = Home::pi();
    home.write(MCP, format!("{:#}", json!({"mcpServers": {"s": {"command": "c", "env": env}}})));
    is_masked(home.policy("mcp.s.expose.tool = 'direct'"), 0);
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
fn a_secret_in_markdown_near_an_edit_is_masked() {
    for line in [
        "Run `deploy --token SECRET`.",
        "export API_KEY=SECRET",
        "- Password: SECRET",
        "See https://me:SECRET@localhost.",
    ] {
        let home = Home::pi();
        home.write(AGENT, with_body(&line.replace("SECRET", SECRET)));
        is_masked(home.policy("agents.r.tools.add = ['X']"), 0);
    }
}

#[test]
fn a_plan_without_secrets_masks_nothing() {
    let home = Home::pi();
    home.copy("tests/sample-home");
    let plan = |options: &[&str]| {
        home.run(&[&["--policy", "builtin:gentle-shell"], options].concat()).exits(0).stdout
    };
    assert_eq!(plan(&[]), plan(&["--show-secrets"]));
}
