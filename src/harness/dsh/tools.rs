//! The names that a `toolFilter` may hold. One that no tool has makes every delegation fail.

use super::profile::{Layer, MCP_CLIENT, Profile, Row, Switch, WEB};
use crate::rules::names::split_tool;

/// The tools of DSH's own packages, and whether the standard preset has the package.
const SHIPPED: &[(&str, &[&str], bool)] = &[
    ("plan-mode", &["exit_plan_mode"], true),
    ("schedule", &["schedule_create", "schedule_delete", "schedule_list"], false),
    ("tool-ask-user", &["ask_user_question"], true),
    ("tool-bash", &["bash"], !cfg!(windows)),
    ("tool-bash-persistent", &["bash"], false),
    ("tool-fs", &["read", "read_image", "write", "edit"], true),
    ("tool-fs-search", &["glob", "grep"], true),
    ("tool-goal", &["create_goal", "get_goal", "update_goal"], true),
    ("tool-jobs", &["job_kill", "job_list", "job_output"], true),
    ("tool-pwsh", &["pwsh"], cfg!(windows)),
    ("tool-pwsh-persistent", &["pwsh"], false),
    ("tool-ralph", &["ralph"], true),
    ("tool-skill", &["skill"], true),
    ("tool-str-replace-editor", &["str_replace_editor"], false),
    ("tool-subagent-control", &["interrupt_agent", "send_message"], true),
    ("tool-subagent-control/list-agents", &["list_agents"], true),
    ("tool-todo", &["todo_write"], true),
    ("tool-web", &["web_search"], true),
    ("tool-workflow", &["workflow"], true),
];

pub enum Known {
    Yes,
    /// With the reason.
    No(String),
    /// Someone else's plugin may have it.
    Perhaps,
}

fn is_live(row: &&Row) -> bool {
    row.switch() == Switch::On && row.inserted.layer != Layer::Preset
}

/// All the names but those of MCP tools. Where DSH's bundles cannot be seen, they are taken to be as shipped.
pub fn plain_names(profile: &Profile) -> Vec<&str> {
    let is_bundled = |row: &Row| row.inserted.layer == Layer::Bundle;
    let is_bundled_tool = |row: &Row| is_bundled(row) && row.package.starts_with("@deepseek-ai/dsh-tool-");
    let is_standard = profile.has_presets() || !profile.rows.iter().any(is_bundled_tool);
    let live = || profile.rows.iter().filter(is_live);
    let mut names = Vec::new();
    for (package, tools, in_standard) in SHIPPED {
        let is_its_row = |row: &Row| row.package.strip_prefix("@deepseek-ai/dsh-") == Some(package);
        if (is_standard && *in_standard) || live().any(is_its_row) {
            names.extend(*tools);
        }
    }
    let callable =
        profile.rows.iter().filter(|row| is_live(row) || (profile.preset_owns(row) && is_bundled(row)));
    names.extend(callable.filter_map(Row::agent));
    if live().any(|row| row.package == WEB && row.config["fetch"] == true) {
        names.push("web_fetch");
    }
    names
}

/// Whether the profile may have tools that are neither DSH's own nor a server's.
pub fn has_plugins(profile: &Profile) -> bool {
    !profile.unseen.is_empty() || profile.rows.iter().filter(is_live).any(|row| row.is_foreign())
}

pub fn known(profile: &Profile, name: &str) -> Known {
    if name.len() > 64 || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        return Known::No("DSH takes only exact names, of at most 64 letters, digits, _ and -".into());
    }
    let serves = |row: &Row| {
        row.server()
            .and_then(|server| name.strip_prefix(&format!("mcp__{server}__")))
            .is_some_and(|tool| !tool.is_empty())
    };
    match split_tool(name) {
        Some((_, None)) => Known::No("DSH has no name for a whole server".into()),
        Some(_) if profile.rows.iter().filter(is_live).any(serves) => Known::Yes,
        Some(_) if !profile.unseen.is_empty() => Known::Perhaps,
        Some((server, _)) => {
            Known::No(format!("the profile {} has no enabled server named {server}", profile.name))
        }
        None if plain_names(profile).contains(&name) => Known::Yes,
        None if has_plugins(profile) => Known::Perhaps,
        None => Known::No(format!("the profile {} has no such tool", profile.name)),
    }
}

impl Row {
    pub fn is_foreign(&self) -> bool {
        ![MCP_CLIENT, super::hook::PLUGIN, super::hook::PACKAGED].contains(&self.package.as_str())
            && !["@deepseek-ai/", "cordis:"].iter().any(|own| self.package.starts_with(own))
    }
}
