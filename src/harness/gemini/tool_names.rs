//! Gemini CLI's names for tools, and the way between them and a policy's.

use std::borrow::Cow;

use crate::rules::names;

pub const EVERYTHING: &str = "*";
pub const EVERY_SERVER: &str = "mcp_*";
const MCP: &str = "mcp_";
const LONGEST_NAME: usize = 63;

pub const COUNTERPARTS: &[(&str, &str)] = &[
    ("Read", "read_file"),
    ("Grep", "grep_search"),
    ("Glob", "glob"),
    ("Bash", "run_shell_command"),
    ("Edit", "replace"),
    ("Write", "write_file"),
    ("WebFetch", "web_fetch"),
    ("WebSearch", "google_web_search"),
    ("TodoWrite", "write_todos"),
    ("Skill", "activate_skill"),
];

/// An older name of `grep_search`, which still works.
const OLD_GREP: &str = "search_file_content";

/// The other built-in names that an agent may list.
const OTHERS: &[&str] = &[
    OLD_GREP,
    "ask_user",
    "complete_task",
    "enter_plan_mode",
    "exit_plan_mode",
    "get_internal_docs",
    "invoke_agent",
    "list_directory",
    "list_mcp_resources",
    "read_many_files",
    "read_mcp_resource",
    "tracker_add_dependency",
    "tracker_create_task",
    "tracker_get_task",
    "tracker_list_tasks",
    "tracker_update_task",
    "tracker_visualize",
    "update_topic",
];

pub fn built_in() -> impl Iterator<Item = &'static str> {
    COUNTERPARTS.iter().map(|(_, own)| *own).chain(OTHERS.iter().copied())
}

/// Its name for a server's tool. The middle of a long one is cut out.
pub fn of_server(server: &str, tool: &str) -> String {
    let joined = format!("{server}_{tool}");
    let prefix = if joined.starts_with(MCP) { "" } else { MCP };
    let name = names::spelled(&format!("{prefix}{joined}"), "_-.:");
    if name.len() <= LONGEST_NAME {
        return name;
    }
    format!("{}...{}", &name[..30], &name[name.len() - 30..])
}

/// Its spelling of a name or wildcard of a policy. One of its own stays as it is.
pub fn spelled(name: &str) -> Cow<'_, str> {
    if let Some((_, own)) = COUNTERPARTS.iter().find(|(in_policy, _)| *in_policy == name) {
        return (*own).to_owned().into();
    }
    match names::split_tool(name) {
        Some((EVERYTHING, None)) => EVERY_SERVER.to_owned().into(),
        Some((server, tool)) => of_server(server, tool.unwrap_or(EVERYTHING)).into(),
        None => name.into(),
    }
}

/// The reverse. Only the known `servers` tell which `_` ends a server's name.
pub fn meant(entry: &str, servers: &[String]) -> String {
    let entry = if entry == OLD_GREP { "grep_search" } else { entry };
    if let Some((in_policy, _)) = COUNTERPARTS.iter().find(|(_, own)| *own == entry) {
        return (*in_policy).to_owned();
    }
    let Some(rest) = entry.strip_prefix(MCP).filter(|rest| !rest.starts_with('_')) else {
        return entry.to_owned();
    };
    let owners = servers.iter().filter_map(|it| Some((it.as_str(), entry.strip_prefix(&of_server(it, ""))?)));
    match owners.max_by_key(|(server, _)| server.len()).or_else(|| rest.split_once('_')) {
        Some((server, tool)) => format!("mcp__{server}__{tool}"),
        None => format!("mcp__{rest}"),
    }
}

/// Gemini CLI drops an agent whose list has any other entry.
pub fn is_valid(entry: &str) -> bool {
    let is_slug = |part: &str| part.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:".contains(c));
    if let Some((server, tool)) = entry.strip_prefix(MCP).and_then(|rest| rest.split_once('_')) {
        let names_a_tool = is_slug(tool) && tool.chars().any(|c| c != '_');
        return !server.is_empty() && is_slug(server) && (tool == EVERYTHING || names_a_tool);
    }
    built_in().chain([EVERYTHING, EVERY_SERVER]).any(|name| name == entry)
        || entry.starts_with("discovered_tool_")
}
