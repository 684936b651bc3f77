//! What the entries of tool lists and permission rules stand for. The three kinds of list accept
//! different wildcards.

use crate::rules::names::{self, whole_server};
use crate::rules::pattern::wildcard;

/// The tools that every subagent can be given, on any platform and with any model.
pub const CORE: [&str; 13] = [
    "Agent",
    "Bash",
    "Edit",
    "Glob",
    "Grep",
    "Monitor",
    "NotebookEdit",
    "Read",
    "Skill",
    "ToolSearch",
    "WebFetch",
    "WebSearch",
    "Write",
];
/// With the core, what an agent without a list may have.
pub const OTHERS: [&str; 12] = [
    "CronCreate",
    "CronDelete",
    "CronList",
    "EnterWorktree",
    "ExitWorktree",
    "LSP",
    "ListAgents",
    "PowerShell",
    "ReportFindings",
    "SendMessage",
    "TaskStop",
    "TodoWrite",
];
pub const EVERYTHING: &str = "*";
pub const EVERY_SERVER: &str = "mcp__*";

/// The entries in a text: commas and spaces separate them, except inside parentheses.
pub fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    let separates = move |c: char| {
        inside = c == '(' || (inside && c != ')');
        !inside && (c == ',' || c.is_whitespace())
    };
    list.split(separates).filter(|entry| !entry.is_empty())
}

/// The tool without its argument. In an agent's lists, `Bash(git add:*)` stands for all of Bash.
pub fn base(entry: &str) -> &str {
    match entry.split('(').next().unwrap_or(entry) {
        "Task" => "Agent",
        "KillShell" => "TaskStop",
        base => base,
    }
}

/// A name or wildcard with `_` for each character that Claude Code replaces in the name of an MCP tool.
pub fn spelled(name: &str) -> String {
    names::spelled(name, "-")
}

/// Whether the name has a form that `tools` can match.
pub fn is_well_formed(entry: &str) -> bool {
    let tool = base(entry);
    match tool.strip_prefix("mcp__") {
        Some(rest) => {
            let name = whole_server(tool).unwrap_or(rest);
            !name.is_empty() && !name.starts_with("__") && !name.contains('*') && spelled(name) == name
        }
        None => entry == EVERYTHING || (entry.starts_with(char::is_uppercase) && !tool.contains('*')),
    }
}

/// An agent whose entries all match nothing never starts. An empty list is not such a one.
pub fn lets_start(list: &[&str]) -> bool {
    let matches = |entry: &&str| {
        CORE.contains(&base(entry))
            || *entry == EVERYTHING
            || (entry.starts_with("mcp__") && is_well_formed(entry))
    };
    list.is_empty() || list.iter().any(matches)
}

/// Whether an entry of `tools` gives all of `tool`.
pub fn grants(entry: &str, tool: &str) -> bool {
    entry == EVERYTHING || names(entry, tool)
}

/// Whether an entry of `disallowedTools` takes all of `tool` away.
pub fn disallows(entry: &str, tool: &str) -> bool {
    if entry == EVERY_SERVER {
        return tool.starts_with("mcp__");
    }
    entry != EVERYTHING && is_well_formed(entry) && names(entry, tool)
}

/// Whether a `deny` or `ask` rule is about all of `tool`. One with an argument is about some calls only.
pub fn rule_covers(rule: &str, tool: &str) -> bool {
    if rule.contains('(') {
        return false;
    }
    let tool = &spelled(base(tool));
    names(rule, tool) || wildcard(rule, tool)
}

fn names(entry: &str, tool: &str) -> bool {
    let (entry, tool) = (base(entry), base(tool));
    let Some(server) = whole_server(entry) else {
        return entry == tool;
    };
    match whole_server(tool) {
        Some(other) => server == other,
        None => tool
            .strip_prefix("mcp__")
            .and_then(|rest| rest.strip_prefix(server))
            .is_some_and(|rest| rest.starts_with("__")),
    }
}
