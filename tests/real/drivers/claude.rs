//! Starts Claude Code for one prompt.

use std::process::Command;

use serde_json::json;

use super::{Model, Project, Reply};

/// Claude Code with no arguments.
pub fn command(project: &Project, model: &Model) -> Command {
    let mut command = project.pinned("claude");
    command.env("ANTHROPIC_BASE_URL", model.url()).env("ANTHROPIC_API_KEY", "dummy");
    command
}

pub fn headless(project: &Project, model: &Model, options: &[&str], prompt: &str) -> Command {
    let mut command = command(project, model);
    // The prompt comes first, since several options take every word after them.
    command.args(["--print", prompt]).args(options);
    command
}

/// The reply that runs a subagent and waits for it.
pub fn delegate(agent: &str, task: &str) -> Reply {
    let input =
        json!({"subagent_type": agent, "description": "A task", "prompt": task, "run_in_background": false});
    Reply::call("Agent", input)
}
