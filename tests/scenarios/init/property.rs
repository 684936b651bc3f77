//! Whatever a home holds, its description plans nothing and tells no secret.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Map, Value, json};

use super::assert_idle;
use crate::support::{Home, POLICY};

const NAMES: &[&str] =
    &["scout", "s*", "s[*]", "s?out", "{a,b}", "a.b", "a b", "é", "x\\*", "review-[", "explorers"];
const TOOLS: &[&str] = &[
    "read",
    "bash",
    "Read",
    "Bash",
    "Grep",
    "Bash(git:*)",
    "mcp",
    "*",
    "mcp__docs__find",
    "mcp__docs__*",
    "mcp__gone__x",
    "Bash(ls [)",
];
const WORDS: &[&str] = &[
    "serve",
    "",
    "${A}",
    "$A",
    "$${A}",
    "${A:-x}",
    "a\"b\\c",
    "two\nlines",
    "\u{7f}é",
    "--token=hush-hush",
    "${",
];
const VALUES: &[&str] =
    &["hush", "${A}", "$A", "Bearer ${A}", "${A}hush", "!echo hush", "${A:-hush}", "$$hush", ""];

fn config() -> impl Strategy<Value = Value> {
    let urls = &["https://example.com/mcp", "https://me:hush@example.com", "${URL}", "ftp://a"][..];
    let extras = vec![
        json!({}),
        json!({"type": "sse"}),
        json!({"enabled": false}),
        json!({"enabled": true, "exposure": "hidden", "toolExposure": {"a*": "direct", "b": "odd"}}),
        json!({"alwaysLoad": true, "cwd": "~/work"}),
        json!({"args": "junk"}),
    ];
    (any::<bool>(), vec(select(WORDS), 0..3), select(urls), select(VALUES), select(extras)).prop_map(
        |(is_local, args, url, value, extra)| {
            let mut config = match is_local {
                true => json!({"command": "run", "args": args, "env": {"A.\nB": value}}),
                false => json!({"type": "http", "url": url, "headers": {"X-Key": value}}),
            };
            config.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
            config
        },
    )
}

fn servers() -> impl Strategy<Value = Map<String, Value>> {
    let name = select(&["docs", "docs-pi", "a b", "tracker"][..]).prop_map(str::to_owned);
    vec((name, config()), 0..3).prop_map(Map::from_iter)
}

type Agent = (&'static str, Option<Vec<&'static str>>, Vec<&'static str>);

fn agents() -> impl Strategy<Value = Vec<Agent>> {
    vec(
        (select(NAMES), proptest::option::weighted(0.8, vec(select(TOOLS), 0..4)), vec(select(TOOLS), 0..2)),
        0..5,
    )
}

fn write_agents(home: &Home, folder: &str, agents: &[Agent]) {
    for (index, (name, tools, denied)) in agents.iter().enumerate() {
        let line = |key: &str, tools: &[&str]| format!("{key}: {}\n", json!(tools));
        let lists = tools.iter().map(|tools| line("tools", tools));
        let lists: String =
            lists.chain((!denied.is_empty()).then(|| line("disallowedTools", denied))).collect();
        home.write(
            &format!("{folder}/agents/{index}.md"),
            format!("---\nname: '{name}'\ndescription: Works.\n{lists}---\nWork.\n"),
        );
    }
}

fn patch(servers: Map<String, Value>, agents: &[Agent]) -> String {
    let mut rows = Vec::new();
    for (name, mut config) in servers {
        config["serverName"] = name.clone().into();
        config["transport"] = if config["url"].is_null() { "stdio" } else { "streamable-http" }.into();
        let disabled = config["enabled"] == false;
        rows.push(json!({"id": name, "name": "@deepseek-ai/dsh-mcp-client", "disabled": disabled, "config": config}));
    }
    for (index, (name, tools, denied)) in agents.iter().enumerate() {
        let mut config = json!({"provider": "spawn", "toolName": name, "toolFilter": {"deny": denied}});
        tools.iter().for_each(|tools| config["toolFilter"]["allow"] = json!(tools));
        rows.push(json!({"id": format!("agent-{index}"), "name": "@deepseek-ai/dsh-tool-subagent", "config": config}));
    }
    let rows: String = rows.iter().map(|row| format!("- insert:\n  - {row}\n")).collect();
    if rows.is_empty() { "[]\n".to_owned() } else { rows.replace('\u{7f}', "\\x7f") }
}

proptest! {
    #![proptest_config(crate::properties::config())]

    #[test]
    fn the_plan_of_a_described_home_is_empty(servers in vec(servers(), 4), agents in vec(agents(), 4), overlays: bool) {
        let home = Home::volatile();
        home.write(".pi/agent/mcp.json", json!({"mcpServers": servers[0]}).to_string());
        home.write(".claude.json", json!({"mcpServers": servers[1]}).to_string()).folder(".claude");
        write_agents(&home, ".pi/agent", &agents[0]);
        write_agents(&home, ".claude", &agents[1]);
        for (index, profile) in [(2, "main"), (3, "m*")] {
            home.write(&format!(".dsh/profiles/{profile}/package.json"), "{}");
            home.write(&format!(".dsh/profiles/{profile}/cordis.patch.yml"), patch(servers[index].clone(), &agents[index]));
        }
        if overlays {
            home.write(".pi/agent/npm/node_modules/gentle-pi/package.json", r#"{"version": "4.9.0"}"#);
        }
        home.run(&["init", "--from-live"]).exits(0).never_says("hush");
        prop_assert!(!home.read(POLICY).contains("hush"), "{}", home.read(POLICY));
        assert_idle(&home);
    }
}
