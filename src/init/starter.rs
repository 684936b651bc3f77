//! The policy that `init` writes: it changes nothing by itself, and shows one rule of each common kind.

use crate::harness::{HarnessName, claude};
use crate::system::finding;

/// Whose policy it is to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    User,
    Project,
}

const EXTENDS: &str = r#"
# What applies without a policy: CodeGraph's tool for your agents, and hooks that repair drift.
# Delete the line to start from nothing.
extends = ["builtin:codegraph"]
"#;

const SERVER: &str = r#"
# An MCP server. Each harness expands the variable itself, so no secret stands here.
# [mcp.tracker]
# command = "tracker-mcp"
# env.TRACKER_TOKEN = "${TRACKER_TOKEN}"
"#;

const SETTING: &str = r#"
# Any key of Claude Code's settings.json.
# [settings.no-env-reads]
# harness = ["claude"]
# key = ["permissions", "deny"]
# add = ["Read(.env)"]
"#;

pub fn policy(found: &[HarnessName], audience: Audience) -> String {
    let found = if found.is_empty() { &HarnessName::DEFAULT[..] } else { found };
    let mut text = format!(
        "# A reconcile policy for {}.\n# `reconcile` shows what it would change, and `reconcile --apply` makes it so.\nversion = 1\n",
        finding::all_of(&found.iter().map(|harness| harness.title()).collect::<Vec<_>>())
    );
    text.extend(super::harnesses_line(found));
    text.extend((audience == Audience::User).then_some(EXTENDS));
    text += SERVER;
    text += "\n# Tool lists, in each harness's own names.\n# [agents.reviewers-only-read]\n# match = [\"review-*\"]\n";
    for harness in found.iter().filter(|harness| !harness.spec().writing_tools.is_empty()) {
        let tools = harness.spec().writing_tools;
        text += &format!("# {}.tools.remove = {tools:?}\n", harness.key());
    }
    text.extend(found.contains(&claude::NAME).then_some(SETTING));
    text
}
