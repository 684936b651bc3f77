//! Seeded agents and removals, and an oracle for what each harness then offers. The oracle knows every
//! tool that exists, asks about one at a time, and shares no code with `reconcile`.

#![allow(dead_code, reason = "each test binary uses its own part of this")]

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use crate::support::Home;

/// Each server with its own names for its tools.
pub const SERVERS: [(&str, &[&str]); 2] =
    [("notes", &["drop", "keep", "files.delete"]), ("my-db", &["drop", "run-query"])];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Harness {
    Pi,
    Claude,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub harness: Harness,
    /// Empty for an agent without a list.
    pub tools: Vec<&'static str>,
    /// Further lines of the header.
    pub keys: Vec<&'static str>,
    pub remove: Vec<&'static str>,
    /// The rule's `tools.exactly`, if it is not empty.
    pub exactly: Vec<&'static str>,
}

/// A tool as a policy's author knows it, and as the harness names it.
pub struct Tool {
    pub server: Option<&'static str>,
    pub own_name: String,
    pub name: String,
}

const MCP_REMOVALS: [&str; 14] = [
    "mcp__notes__drop",
    "mcp__notes__files.delete",
    "mcp__notes__files_delete",
    "mcp__my-db__run-query",
    "mcp__my-db__drop",
    "mcp__notes",
    "mcp__notes__*",
    "mcp__my-db__*",
    "mcp__notes__d*",
    "mcp__*__drop",
    "mcp__no*",
    "mcp__*",
    "*drop",
    "mcp__notes__{drop,keep}",
];

impl Harness {
    fn built_in(self) -> &'static [&'static str] {
        match self {
            Self::Pi => &["read", "bash", "edit", "write", "grep", "ls"],
            Self::Claude => &["Read", "Bash", "Edit", "Write", "WebFetch", "WebSearch", "Agent"],
        }
    }

    fn entries(self) -> &'static [&'static str] {
        match self {
            Self::Pi => &[
                "bash",
                "write",
                "grep",
                "*",
                "b*",
                "mcp__*",
                "mcp__notes__*",
                "mcp__notes__drop",
                "mcp__notes__keep",
                "mcp__notes__files_delete",
                "mcp__my_db__*",
                "mcp__my_db__run_query",
                "mcp__*__drop",
                "mcp__notes",
            ],
            Self::Claude => &[
                "Bash",
                "Bash(git:*)",
                "Write",
                "Task",
                "WebFetch",
                "*",
                "mcp__notes",
                "mcp__notes__*",
                "mcp__notes__drop",
                "mcp__notes__files_delete",
                "mcp__my-db",
                "mcp__my-db__run-query",
                "mcp__*",
                "mcp__notes__d*",
            ],
        }
    }

    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Pi => &["model: mock/mock"],
            Self::Claude => {
                &["mcpServers: [notes]", "memory: user", "disallowedTools: [Edit, 'mcp__notes__d*']"]
            }
        }
    }

    fn removals(self) -> Vec<&'static str> {
        let own: &[&str] = match self {
            Self::Pi => &["bash", "write", "grep", "b*", "{edit,write}", "l?"],
            Self::Claude => &["Bash", "Write", "Agent", "Web*", "{Edit,Write}", "B?sh"],
        };
        [own, &MCP_REMOVALS].concat()
    }

    pub fn tools(self) -> Vec<Tool> {
        let built_in =
            |name: &&str| Tool { server: None, own_name: name.to_string(), name: name.to_string() };
        let mut tools: Vec<_> = self.built_in().iter().map(built_in).collect();
        for (server, names) in SERVERS {
            for name in names {
                let own_name = format!("mcp__{server}__{name}");
                let replaced: &[char] = if self == Self::Pi { &['.', '-'] } else { &['.'] };
                tools.push(Tool { server: Some(server), name: own_name.replace(replaced, "_"), own_name });
            }
        }
        tools
    }

    pub fn agent_file(self, name: &str) -> String {
        match self {
            Self::Pi => format!(".pi/agent/agents/{name}.md"),
            Self::Claude => format!(".claude/agents/{name}.md"),
        }
    }

    /// A home whose servers are `node SCRIPT TOOL...`, with every tool in the first request.
    pub fn home(self, script: &str) -> Home {
        let (path, key, value) = match self {
            Self::Pi => (".pi/agent/mcp.json", "exposure", json!("direct")),
            Self::Claude => (".claude.json", "alwaysLoad", json!(true)),
        };
        let server = |(name, tools): (&'static str, &[&str])| {
            (name, json!({"command": "node", "args": ([&[script], tools].concat()), key: value}))
        };
        let home = Home::volatile();
        home.write(
            path,
            json!({"mcpServers": SERVERS.into_iter().map(server).collect::<Value>()}).to_string(),
        );
        home
    }

    /// The names of the tools that the agent in this file is offered.
    pub fn offered(self, file: &str) -> Vec<String> {
        let offers = |tool: &Tool| match self {
            Self::Pi => pi_offers(file, tool),
            Self::Claude => claude_offers(file, tool),
        };
        self.tools().into_iter().filter(offers).map(|tool| tool.name).collect()
    }
}

pub fn case(harness: Harness) -> impl Strategy<Value = Case> {
    let first = harness.built_in()[0];
    let some = |all: Vec<&'static str>, least, most: usize| {
        let most = most.min(all.len());
        subsequence(all, least..=most).prop_shuffle()
    };
    let list = some(harness.entries().to_vec(), 1, 3).prop_map(move |rest| [vec![first], rest].concat());
    let exactly = select(vec![vec![first], vec![first, "mcp__notes__keep"], vec![first, "mcp__notes__*"]]);
    (
        prop_oneof![1 => Just(Vec::new()), 6 => list],
        some(harness.keys().to_vec(), 0, 2),
        some(harness.removals(), 1, 2),
        prop_oneof![5 => Just(Vec::new()), 1 => exactly],
    )
        .prop_map(move |(tools, keys, remove, exactly)| Case { harness, tools, keys, remove, exactly })
}

impl Case {
    /// Writes the agent, and returns the rule for it.
    pub fn write(&self, home: &Home, name: &str) -> String {
        let mut header = vec![format!("name: {name}"), "description: Works.".to_owned()];
        if !self.tools.is_empty() {
            header.push(format!("tools: {}", self.tools.join(", ")));
        }
        header.extend(self.keys.iter().map(|key| key.to_string()));
        home.write(&self.harness.agent_file(name), format!("---\n{}\n---\nWork.\n", header.join("\n")));
        let mut rule =
            format!("[agents.{name}]\nmatch = ['{name}']\ntools.remove = {}\n", json!(self.remove));
        if !self.exactly.is_empty() {
            rule += &format!("tools.exactly = {}\n", json!(self.exactly));
        }
        rule
    }

    /// Those of `offered` that the rule takes away.
    pub fn forbidden(&self, offered: &[String]) -> Vec<String> {
        let is_removed = |tool: &Tool| {
            let is_left_out =
                !self.exactly.is_empty() && !self.exactly.iter().any(|entry| fits(entry, &tool.name));
            // A rule that removes a server and grants one of its tools by name swaps the one for the other.
            let is_granted = self.exactly.contains(&&*tool.name);
            let is_its_server =
                |pattern: &str| tool.server.is_some_and(|server| pattern == format!("mcp__{server}"));
            let means = |pattern: &&str| {
                (is_its_server(pattern) && !is_granted)
                    || fits(pattern, &tool.own_name)
                    || fits(pattern, &tool.name)
            };
            is_left_out || self.remove.iter().any(means)
        };
        let removed = self.harness.tools().into_iter().filter(is_removed).map(|tool| tool.name);
        removed.filter(|name| offered.contains(name)).collect()
    }
}

fn fits(glob: &str, name: &str) -> bool {
    if let Some(rest) = glob.strip_prefix('{') {
        let (choices, rest) = rest.split_once('}').unwrap();
        return choices.split(',').any(|choice| fits(&format!("{choice}{rest}"), name));
    }
    match (glob.chars().next(), name.chars().next()) {
        (Some('*'), _) => (0..=name.len()).any(|skip| fits(&glob[1..], &name[skip..])),
        (Some(wanted), Some(found)) => (wanted == '?' || wanted == found) && fits(&glob[1..], &name[1..]),
        (wanted, found) => wanted == found,
    }
}

fn list<'a>(file: &'a str, key: &str) -> Option<Vec<&'a str>> {
    let value = file.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    let entries = value.split(',').map(|entry| entry.trim_matches([' ', '[', ']', '"', '\'']));
    Some(entries.filter(|entry| !entry.is_empty()).collect())
}

fn pi_offers(file: &str, tool: &Tool) -> bool {
    match list(file, "tools") {
        Some(entries) if !entries.is_empty() => entries.iter().any(|entry| fits(entry, &tool.name)),
        _ => tool.server.is_some() || ["read", "bash", "edit", "write"].contains(&&*tool.name),
    }
}

fn claude_offers(file: &str, tool: &Tool) -> bool {
    let names = |entry: &&str| {
        let whole = tool.server.map(|server| [format!("mcp__{server}"), format!("mcp__{server}__*")]);
        entry.split('(').next() == Some(&tool.name)
            || (*entry == "Task" && tool.name == "Agent")
            || whole.is_some_and(|forms| forms.contains(&entry.to_string()))
    };
    let is_listed =
        list(file, "tools").is_none_or(|entries| entries.contains(&"*") || entries.iter().any(names));
    let is_own =
        tool.server.is_some_and(|server| list(file, "mcpServers").unwrap_or_default().contains(&server));
    let is_for_memory = list(file, "memory").is_some() && ["Read", "Write", "Edit"].contains(&&*tool.name);
    let denials = list(file, "disallowedTools").unwrap_or_default();
    let is_denied = denials.iter().any(names) || (tool.server.is_some() && denials.contains(&"mcp__*"));
    (is_listed || is_own || is_for_memory) && !is_denied
}

/// Applies one rule to each case's agent, `a0` and so on, and says of each whether `--check` passes for it.
pub fn settle(home: &Home, cases: &[Case]) -> Vec<bool> {
    let rules: Vec<_> =
        cases.iter().enumerate().map(|(n, case)| case.write(home, &format!("a{n}"))).collect();
    let applied = home.policy(&rules.concat()).run(&["--apply"]);
    assert!(matches!(applied.status, Some(0 | 1)), "{applied}");
    let run = home.run(&["--check", "--format", "json"]);
    let report = run.json();
    assert_eq!(report["changes"], json!([]), "the apply did not settle");
    let findings = report["findings"].as_array().unwrap();
    let unmet: Vec<_> = findings.iter().filter(|finding| finding["level"] == "unmet").collect();
    assert_eq!(run.status, Some(i32::from(!unmet.is_empty())), "{run}");
    let passes = |n: usize| unmet.iter().all(|finding| finding["rule"] != format!("agents.a{n}"));
    (0..cases.len()).map(passes).collect()
}

/// The same cases at every run, unless `PROPTEST_RNG_SEED` says otherwise.
pub fn sample(harness: Harness, count: usize) -> Vec<Case> {
    use proptest::strategy::ValueTree;
    use proptest::test_runner::{RngSeed, TestRunner};
    let mut config = ProptestConfig::default();
    if std::env::var_os("PROPTEST_RNG_SEED").is_none() {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let mut runner = TestRunner::new(config);
    (0..count).map(|_| case(harness).new_tree(&mut runner).unwrap().current()).collect()
}
