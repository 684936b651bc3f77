//! Whatever a home holds, its export rebuilds it, and the rebuilt home exports the same.

use std::collections::BTreeMap;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Map, Value, json};

use super::{AGENT, SETTINGS, export, files, hook, rebuilt, script};
use crate::support::Home;

const PATHS: &[&str] = &[
    ".claude/CLAUDE.md",
    ".claude/agents/scout.md",
    ".claude/agents/team/é b.md",
    ".claude/commands/ship.md",
    ".claude/commands/a\"b'$x.md",
    ".claude/rules/[rust].md",
    ".claude/hooks/format.sh",
    ".claude/status line.sh",
    ".claude/skills/kit/SKILL.md",
    ".claude/skills/kit/bin/run",
    ".claude/skills/a.b/SKILL.md",
    ".pi/agent/AGENTS.md",
    ".pi/agent/APPEND_SYSTEM.md",
    ".pi/agent/agents/scout.md",
    ".pi/agent/prompts/ship.md",
    ".pi/agent/skills/kit/SKILL.md",
    ".pi/agent/extensions/clock/index.ts",
    ".dsh/AGENTS.md",
    ".dsh/skills/kit/SKILL.md",
];
const CONTENTS: &[&[u8]] =
    &[AGENT.as_bytes(), b"", b"\xef\xbb\xbfOne\r\ntwo", b"\0\xff\xfe", b"---\nopen: [\n"];
const WORDS: &[&str] = &["serve", "", "-e", "a\"b\\c", "two\nlines", "\u{7f}é", "${A}", "$A"];

fn word() -> impl Strategy<Value = String> {
    select(WORDS).prop_map(str::to_owned)
}

fn value() -> impl Strategy<Value = Value> {
    let scalars = vec![json!(true), json!(0), json!(-1.5)];
    prop_oneof![select(scalars), word().prop_map(Value::from)].prop_recursive(3, 12, 3, |inner| {
        let members =
            btree_map(select(&["a", "b.c", "", "é"][..]).prop_map(str::to_owned), inner.clone(), 0..3);
        prop_oneof![vec(inner, 0..4).prop_map(Value::from), members.prop_map(|members| json!(members))]
    })
}

fn hooks() -> impl Strategy<Value = BTreeMap<&'static str, Vec<Value>>> {
    let groups = vec![
        json!({"hooks": [hook("~/.claude/hooks/format.sh")]}),
        json!({"matcher": "Edit|Write", "hooks": [{"type": "command", "command": "echo \"${A}\"\ntrue", "timeout": 5}]}),
        json!({"matcher": "", "hooks": [hook("say done")]}),
        json!({"matcher": "*", "hooks": [hook("say all")]}),
        json!({"matcher": "Bash", "hooks": [hook("one"), hook("two")]}),
        json!({"matcher": "Bash", "hooks": [hook("three")]}),
        json!({"hooks": [{"type": "command", "command": "later", "async": true}]}),
        json!({"hooks": [{"type": "prompt", "prompt": "Is it done?"}]}),
    ];
    btree_map(
        select(&["PreToolUse", "Stop", "NextYearsEvent"][..]),
        subsequence(groups, 1..4).prop_shuffle(),
        0..3,
    )
}

/// A value `hush` is a secret.
fn servers() -> impl Strategy<Value = Map<String, Value>> {
    let variable = select(&["hush", "${A}", "Bearer ${A}", "Bearer hush"][..]);
    let other = select(vec![
        json!({}),
        json!({"timeout": 30}),
        json!({"enabled": false}),
        json!({"oauth": {"clientId": "shop", "scopes": ["a"]}}),
    ]);
    let config = (any::<bool>(), vec(word(), 0..3), variable, other).prop_map(|(is_local, args, variable, other)| {
        let mut config = if is_local {
            json!({"command": "run", "args": args, "env": {"THE_TOKEN": variable, "LEVEL": "debug"}})
        } else {
            json!({"type": "http", "url": "https://example.com/mcp", "headers": {"Authorization": variable}})
        };
        config.as_object_mut().unwrap().extend(other.as_object().unwrap().clone());
        config
    });
    vec((select(&["docs", "docs-claude", "tracker"][..]).prop_map(str::to_owned), config), 0..3)
        .prop_map(Map::from_iter)
}

/// Without what may differ: the transport's name, which is optional, and the secrets.
fn comparable(home: &Home, file: &str, original: &Map<String, Value>) -> Map<String, Value> {
    let found = if home.exists(file) { home.json(file)["mcpServers"].clone() } else { json!({}) };
    let mut servers = found.as_object().unwrap().clone();
    for (name, server) in &mut servers {
        server.as_object_mut().unwrap().remove("type");
        for place in ["/env/THE_TOKEN", "/headers/Authorization"] {
            if original[name].pointer(place).is_some_and(|value| value.to_string().contains("hush")) {
                *server.pointer_mut(place).unwrap() = Value::Null;
            }
        }
    }
    servers
}

proptest! {
    #![proptest_config(crate::properties::config())]

    #[test]
    fn an_export_rebuilds_its_home_and_the_rebuilt_home_exports_the_same(
        written in btree_map(select(PATHS), (select(CONTENTS), any::<bool>()), 1..12),
        values in vec(value(), 2),
        hooks in hooks(),
        servers in vec(servers(), 2),
    ) {
        let home = Home::volatile();
        for (path, (bytes, is_script)) in &written {
            if *is_script {
                script(&home, path, bytes);
            } else {
                home.write(path, bytes);
            }
        }
        home.write(SETTINGS, json!({"model": "opus", "mine": values[0], "hooks": hooks}).to_string());
        home.write(".pi/agent/settings.json", json!({"packages": ["npm:clock"], "mine": values[1], "none": null, "large": [u64::MAX]}).to_string());
        let declared = [(".claude.json", &servers[0]), (".pi/agent/mcp.json", &servers[1])];
        for (file, servers) in declared {
            home.write(file, json!({ "mcpServers": servers }).to_string());
        }
        export(&home).never_says("hush");

        let new = rebuilt(&home);
        let [old_files, new_files] = [&home, &new].map(|home| {
            let mut all = files(home, "");
            all.retain(|path, _| !path.ends_with(".json") && !path.starts_with("out") && !path.starts_with(".local"));
            all
        });
        prop_assert_eq!(new_files, old_files);
        for file in [SETTINGS, ".pi/agent/settings.json"] {
            prop_assert_eq!(new.json(file), home.json(file));
        }
        for (file, servers) in declared {
            prop_assert_eq!(comparable(&new, file, servers), comparable(&home, file, servers));
        }

        export(&new);
        prop_assert_eq!(new.read(super::OUT), home.read(super::OUT));
        prop_assert_eq!(files(&new, "out"), files(&home, "out"));
        prop_assert!(files(&home, "out").values().all(|(bytes, _)| !String::from_utf8_lossy(bytes).contains("hush")));
    }
}
