//! Starts DSH for one task.

use std::process::Command;

use serde_json::json;

use super::{Model, Project, Reply};

/// DSH with no arguments.
pub fn command(project: &Project, model: &Model) -> Command {
    let mut command = project.pinned("dsh");
    command.env("DEEPSEEK_BASE_URL", model.url()).env("DEEPSEEK_SEARCH_BASE_URL", model.url());
    command.env("DEEPSEEK_API_KEY", "dummy");
    command
}

/// Uses the profile `headless`, which DSH creates on its first run.
pub fn headless(project: &Project, model: &Model, options: &[&str], prompt: &str) -> Command {
    let mut command = command(project, model);
    command.args(["--profile", "headless"]).args(options).arg(prompt);
    command
}

/// The reply that runs a subagent and waits for it. In DSH each named subagent is a tool.
pub fn delegate(tool: &str, task: &str) -> Reply {
    Reply::call(tool, json!({"description": "A task", "prompt": task, "run_in_background": false}))
}
