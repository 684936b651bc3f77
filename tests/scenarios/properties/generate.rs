//! Homes and policies drawn from a few names, so that rules meet what is there and each other.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Map, Value, json};

const TOOLS: [&str; 6] = ["read", "bash", "grep", "mcp", "ls", "mcp__docs__find"];
const PARAGRAPHS: [&str; 7] = [
    "Look around, café.",
    "- First rule\n- Second rule",
    "<!-- a-one -->\nOld one.\n<!-- /a -->",
    "<!-- a-two -->\nOld two.\n\nMore.\n<!-- /a -->",
    "```\n<!-- b -->\ntools: x\n```",
    "<!-- b -->\nOld b.\n<!-- /b -->",
    "The end.",
];
const MARKERS: [(&str, &str); 3] = [("a-one", "a"), ("a-two", "a"), ("b", "b")];

/// Paths below the home, with their contents.
pub type Files = Vec<(String, String)>;

fn some_of<T: Clone + std::fmt::Debug + 'static>(
    all: &[T],
    most: usize,
) -> impl Strategy<Value = Vec<T>> + use<T> {
    subsequence(all.to_vec(), 0..=most).prop_shuffle()
}

/// With a byte order mark, CRLF or no final newline, now and then.
fn dressed(text: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let rarely = || prop::bool::weighted(0.25);
    (text, rarely(), rarely(), rarely()).prop_map(|(text, bom, crlf, cut)| {
        let text = if cut { text.trim_end() } else { &text };
        format!(
            "{}{}",
            if bom { "\u{feff}" } else { "" },
            text.replace('\n', if crlf { "\r\n" } else { "\n" })
        )
    })
}

fn body() -> impl Strategy<Value = String> {
    (some_of(&PARAGRAPHS, 5), select(&["\n", "\n\n", "\n\n\n"][..]))
        .prop_map(|(paragraphs, gap)| [&["# Title"], &paragraphs[..]].concat().join(gap) + "\n")
}

fn agent(name: &'static str) -> impl Strategy<Value = String> {
    dressed((some_of(&TOOLS, 4), 0..9, body()).prop_map(move |(tools, style, body)| {
        let each = |before: &str, after: &str| -> Vec<String> {
            tools.iter().map(|tool| format!("{before}{tool}{after}")).collect()
        };
        let list = match style {
            0 => format!("tools: {}\n", tools.join(", ")),
            1 => format!("tools: {}\n", tools.join(",")),
            2 => format!("tools: \"{}\"\n", tools.join(", ")),
            3 => format!("tools: [{}]\n", tools.join(", ")),
            4 => format!("tools: [ {} ]\n", each("'", "'").join(", ")),
            5 => format!("tools:\n{}", each("- ", "\n").concat()),
            6 => format!("tools:\n  - \"*\": false\n{}", each("  # why\n  - ", "\n").concat()),
            7 => format!("tools: *\": false{}\n", each(", ", "").concat()),
            _ => String::new(),
        };
        format!("---\nname: {name}\ndescription: Use when: é\n{list}model: m\n---\n{body}")
    }))
}

/// An object with some of these members, in any order.
fn object(members: Value) -> impl Strategy<Value = Map<String, Value>> {
    let members: Vec<_> = members.as_object().unwrap().clone().into_iter().collect();
    some_of(&members, members.len()).prop_map(Map::from_iter)
}

fn laid_out(value: impl Strategy<Value = Value>) -> impl Strategy<Value = String> {
    dressed((value, 0..5).prop_map(|(value, layout)| match layout {
        0 => format!("{value}\n"),
        1 => format!("{value:#}\n"),
        2 => format!("{value:#}\n").replace("  ", "\t").replace('é', "\\u00e9"),
        3 => format!("{value:#}\n\n").replace("  ", "    ").replace("\": ", "\" : ").replace("[]", "[ ]"),
        _ => format!("{value:#}").replace('\n', " ").replace("  ", "") + "\n",
    }))
}

fn settings() -> impl Strategy<Value = String> {
    let top = object(json!({"theme": "é", "scale": 1.0, "nothing": null, "list": ["x", 1, {"k": 2}]}));
    let nested =
        prop::option::of((object(json!({"mode": "ask"})), prop::option::of(some_of(&["x", "y", "z"], 3))));
    laid_out((top, nested).prop_map(|(mut top, nested)| {
        if let Some((mut nested, deny)) = nested {
            nested.extend(deny.map(|deny| ("deny".to_owned(), deny.into())));
            top.insert("permissions".into(), nested.into());
        }
        top.into()
    }))
}

fn servers() -> impl Strategy<Value = String> {
    let launch =
        select(vec![json!({"command": "old"}), json!({"url": "http://localhost/old", "type": "http"})]);
    let rest = object(json!({
        "args": ["old"], "env": {"A": "old", "C": "old"}, "enabled": false, "exposure": "hidden",
        "toolExposure": {"f*": "hidden", "get": "deferred"},
    }));
    let server = (launch, rest).prop_map(|(mut launch, rest)| {
        launch.as_object_mut().unwrap().extend(rest);
        launch
    });
    let servers = prop::collection::btree_map(select(&["docs", "other"][..]), server, 0..3);
    laid_out(
        prop::option::weighted(0.8, servers)
            .prop_map(|all| all.map_or(json!({}), |all| json!({"mcpServers": all}))),
    )
}

pub fn home() -> impl Strategy<Value = Files> {
    fn maybe(
        path: &str,
        chance: f64,
        text: impl Strategy<Value = String> + 'static,
    ) -> BoxedStrategy<Option<(String, String)>> {
        let path = format!(".pi/agent/{path}");
        prop::option::weighted(chance, text.prop_map(move |text| (path.clone(), text))).boxed()
    }
    let files = vec![
        maybe("agents/scout.md", 0.95, agent("scout")),
        maybe("subagents/worker.md", 0.6, agent("worker")),
        maybe("AGENTS.md", 0.6, dressed(body())),
        maybe("APPEND_SYSTEM.md", 0.2, dressed(body())),
        maybe("settings.json", 0.8, settings()),
        maybe("mcp.json", 0.8, servers()),
        maybe("skills/kit/SKILL.md", 0.3, dressed(body())),
        maybe("npm/node_modules/gentle-pi/package.json", 0.2, Just(json!({"version": "4.9.0"}).to_string())),
    ];
    files.prop_map(|files| files.into_iter().flatten().collect())
}

/// The folders that generated policies take skills from.
pub const SKILLS: [(&str, &str); 3] =
    [("one/SKILL.md", "One.\n"), ("two/SKILL.md", "Two.\r\n"), ("two/deep/notes.md", "")];

fn one_of(lines: &[&str]) -> impl Strategy<Value = String> + use<> {
    select(lines.iter().map(|line| format!("{line}\n")).collect::<Vec<_>>())
}

/// Each rule has a strategy for each of its lines. Rules may contradict each other, but seldom do.
pub fn policy() -> impl Strategy<Value = String> {
    let rule = |name: &str, lines: Vec<BoxedStrategy<String>>| {
        let name = name.to_owned();
        prop::option::of(lines.prop_map(move |lines| format!("[{name}]\n{}", lines.concat()))).boxed()
    };
    let choices =
        |name: &str, lines: &[&[&str]]| rule(name, lines.iter().map(|line| one_of(line).boxed()).collect());
    let agents: &[&str] = &["", "match = ['scout']", "except = ['s*']"];
    let existing: &[&str] = &["", "", "existing = 'keep'"];
    let tools = (Just(TOOLS.to_vec()).prop_shuffle(), 0..5).prop_map(|(tools, kind)| match kind {
        0 => format!("tools.exactly = {:?}\n", &tools[..2]),
        1 => format!("tools.add = {:?}\n", &tools[..2]),
        2 => format!("tools.remove = [{:?}, '\"*\": false']\n", tools[0]),
        3 => "tools.remove = ['m*', 'bash']\n".to_owned(),
        _ => format!("tools.add = {:?}\ntools.remove = {:?}\n", &tools[..1], &tools[1..4]),
    });
    let mut rules = vec![
        rule("agents.tools", vec![one_of(agents).boxed(), tools.boxed()]),
        choices("agents.follower", &[&["holds = ['grep']", "holds = ['mcp*']"], &["tools.add = ['find']"]]),
        choices(
            "lines.first",
            &[
                agents,
                &["starts_with = '- First'"],
                &["replace = '- First, now'", "replace = '- Other'", "state = 'absent'"],
            ],
        ),
        choices(
            "lines.second",
            &[&["starts_with = '- Second'"], &["replace = '- Last'", "state = 'absent'"]],
        ),
        choices(
            "mcp.docs",
            &[
                existing,
                &[
                    "",
                    "command = 'new'",
                    "command = 'old'\nargs = ['a', 'b']",
                    "command = 'new'\nenv = { A = 'new', B = 'new', C = false }",
                    "url = 'http://localhost/new'",
                ],
                &["", "exposure = 'hidden'", "exposure = 'direct'"],
                &["expose.find = 'direct'", "expose.get = 'direct'", "expose.'f*' = 'deferred'"],
            ],
        ),
        choices(
            "settings.value",
            &[
                existing,
                &["key = ['theme']", "key = ['nothing']", "key = ['a', 'b', 'c']", "key = ['a']"],
                &["value = 'dark'", "value = 1", "value = { b = {} }"],
            ],
        ),
        choices(
            "settings.list",
            &[&["key = ['list']"], &["add = ['x', 2]", "remove = [1, { k = 2 }]", "value = []"]],
        ),
        choices(
            "settings.permissions",
            &[&[
                "key = ['permissions', 'deny']\nadd = ['x', 'w']",
                "key = ['permissions', 'deny']\nadd = ['y']\nremove = ['x', 'w']",
                "key = ['permissions', 'deny']\nremove = ['x', 'y', 'z', 'w']",
                "key = ['permissions', 'deny']\nvalue = ['z']",
                "key = ['permissions', 'mode']\nvalue = 'never'",
                "key = ['permissions']\nvalue = {}",
            ]],
        ),
        choices("skills.kit", &[existing, &["source = '../../one'", "source = '../../two'"]]),
    ];
    rules.extend(MARKERS.map(|(start, end)| {
        choices(
            &format!("blocks.{start}"),
            &[
                &[&format!("start = '<!-- {start} -->'\nend = '<!-- /{end} -->'")],
                &["in = ['agents']", "in = ['instructions']", "in = ['agents', 'instructions']"],
                &["state = 'absent'", "content = 'New.'", "content = \"Newer.\\n\\nLonger.\""],
            ],
        )
    }));
    rules.prop_map(|rules| rules.into_iter().flatten().collect())
}
