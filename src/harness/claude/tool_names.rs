//! What the entries of tool lists and permission rules stand for. The three kinds of list accept
//! different wildcards.

use crate::harness::offers::split_tool;
use crate::policy::pattern::wildcard;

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
pub const OTHERS: [&str; 7] =
    ["EnterWorktree", "ExitWorktree", "LSP", "PowerShell", "SendMessage", "TaskStop", "TodoWrite"];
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
        base => base,
    }
}

/// Whether the name has a form that `tools` can match.
pub fn is_well_formed(entry: &str) -> bool {
    match split_tool(base(entry)) {
        Some((server, tool)) => {
            !server.is_empty() && !server.contains('*') && !tool.unwrap_or("").contains('*')
        }
        None => entry == EVERYTHING || (entry.starts_with(char::is_uppercase) && !base(entry).contains('*')),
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
    names(entry, tool) || (entry == EVERY_SERVER && tool.starts_with("mcp__"))
}

/// Whether a `deny` or `ask` rule is about all of `tool`. One with an argument is about some calls only.
pub fn rule_covers(rule: &str, tool: &str) -> bool {
    !rule.contains('(') && (names(rule, tool) || wildcard(rule, tool))
}

fn names(entry: &str, tool: &str) -> bool {
    match (split_tool(base(entry)), split_tool(base(tool))) {
        (Some((server, None)), Some((other, _))) => server == other,
        _ => base(entry) == base(tool),
    }
}
