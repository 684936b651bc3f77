//! The names of tools. A policy's `mcp__server__tool` is `server_tool` here.

use std::borrow::Cow;

use indexmap::IndexSet;

use crate::rules::names::{self, spelled};
use crate::rules::pattern::Pattern;

/// One permission governs both ways of changing a file.
pub const IN_SOURCES: &[(&str, &str)] = &[
    ("Read", "read"),
    ("Grep", "grep"),
    ("Glob", "glob"),
    ("Bash", "bash"),
    ("Edit", "edit"),
    ("Write", "edit"),
    ("WebFetch", "webfetch"),
    ("WebSearch", "websearch"),
    ("Skill", "skill"),
    ("TodoWrite", "todowrite"),
    ("Agent", "task"),
];
pub const BUILT_IN: [&str; 10] =
    ["bash", "edit", "glob", "grep", "read", "skill", "task", "todowrite", "webfetch", "websearch"];
pub const WRITING: [&str; 2] = ["bash", "edit"];
pub const EVERYTHING: &str = "*";
const EVERY_SERVER: &str = "mcp__*";

/// The server and the tool or `*`, for the name of an MCP tool. A known server may have `__` in its name.
pub fn split(tool: &str, servers: &[&str]) -> Option<(String, String)> {
    let whole = names::as_wildcard(tool);
    let owners = servers.iter().filter_map(|&server| {
        Some((server, whole.strip_prefix(&format!("mcp__{}__", spelled(server, "-")))?))
    });
    let written = || names::split_tool(&whole).map(|(server, tool)| (server, tool.unwrap_or(EVERYTHING)));
    let (server, tool) = owners.max_by_key(|(server, _)| server.len()).or_else(written)?;
    Some((server.to_owned(), tool.to_owned()))
}

pub fn of_server(server: &str, tool: &str) -> String {
    format!("{}_{}", spelled(server, "-"), spelled(tool, "-"))
}

/// The keys of `permission` that govern what a policy names. None for a tool that only Claude Code has.
pub fn keys(tool: &str, servers: &[&str]) -> Vec<String> {
    let tool = own_name(tool);
    match split(tool, servers) {
        _ if tool == EVERY_SERVER => servers.iter().map(|server| of_server(server, EVERYTHING)).collect(),
        _ if tool.starts_with(char::is_uppercase) || tool.contains('(') => Vec::new(),
        Some((server, tool)) => vec![of_server(&server, &tool)],
        None => vec![governing(tool).to_owned()],
    }
}

/// The same for a glob, of which OpenCode has only `*`. The keys mean at least what it does.
pub fn keys_of_glob(pattern: &Pattern, servers: &[&str]) -> Vec<String> {
    if pattern.as_str().contains('(') {
        return Vec::new();
    }
    let shapes = names::spelled_shapes(pattern, EVERYTHING, "-");
    let keys = shapes.iter().flat_map(|shape| keys(shape, servers));
    let by_source_name =
        IN_SOURCES.iter().filter(|(name, _)| pattern.matches(name)).map(|(_, own)| (*own).to_owned());
    let all: IndexSet<_> = keys.map(|key| key.replace("*__", "*_")).chain(by_source_name).collect();
    // `*` has been said, and means them all.
    if all.contains(EVERYTHING) { vec![EVERYTHING.to_owned()] } else { all.into_iter().collect() }
}

/// A rule may also name a built-in tool as Claude Code does.
pub fn own_name(tool: &str) -> &str {
    IN_SOURCES.iter().find(|(name, _)| *name == tool).map_or(tool, |(_, own)| own)
}

/// One spelling for all the names of a tool: Claude Code's.
pub fn meaning(tool: &str) -> Cow<'_, str> {
    let key = governing(own_name(tool));
    IN_SOURCES.iter().find(|(_, own)| *own == key).map_or(tool.into(), |(name, _)| (*name).to_owned().into())
}

pub fn governing(tool: &str) -> &str {
    if ["write", "patch", "apply_patch"].contains(&tool) { "edit" } else { tool }
}

/// The reverse of [`keys`].
pub fn in_policy(key: &str, servers: &[&str]) -> String {
    let owners =
        servers.iter().filter_map(|server| Some((server, key.strip_prefix(&of_server(server, ""))?)));
    match owners.max_by_key(|(server, _)| server.len()) {
        Some((server, tool)) => format!("mcp__{server}__{tool}"),
        None => key.to_owned(),
    }
}
