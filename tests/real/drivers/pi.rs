//! Starts Pi: for one prompt, or as gentle-shell starts a subagent.

use std::process::{Command, Stdio};

use serde_json::json;

use super::{Model, Project, Supervise};
use crate::support::Run;

/// Pi with no arguments but its model. That is declared in models.json, so a Pi that this one
/// starts finds it too.
pub fn command(project: &Project, model: &Model) -> Command {
    let provider = json!({
        "baseUrl": format!("{}/v1", model.url()), "api": "openai-completions", "apiKey": "dummy",
        "models": [{"id": "mock"}],
    });
    project.home.write(".pi/agent/models.json", json!({"providers": {"mock": provider}}).to_string());
    let mut command = project.pinned("pi");
    command.args(["--model", "mock/mock"]);
    command
}

/// The folder of a pinned package of Pi's, as `packages` takes it.
#[track_caller]
pub fn package(name: &str) -> String {
    let programs = super::pinned("pi").ancestors().nth(2).unwrap().to_owned();
    let path = programs.join(name).join("node_modules").join(name);
    assert!(path.is_dir(), "{name} is not installed at {path}; run these tests with tests/real/run.sh");
    path.into_string()
}

pub fn headless(project: &Project, model: &Model, options: &[&str], prompt: &str) -> Command {
    let mut command = command(project, model);
    command.args(["--print", "--no-session"]).args(options).args(["--", prompt]);
    command
}

/// Gives a task to the agent in `~/.pi/agent/agents/<name>.md`, as that file now reads.
#[track_caller]
pub fn subagent(project: &Project, model: &Model, name: &str, task: &str) -> Run {
    let file = project.home.read(&format!(".pi/agent/agents/{name}.md"));
    let (header, body) = file.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n")).unwrap();
    let tools = tool_list(header).join(",");
    assert!(!tools.is_empty(), "{name} lists no tools:\n{file}");

    let mut command = command(project, model);
    command.args(["--mode", "rpc", "--no-session", "--tools", &format!("{tools},subagent_parent_message")]);
    command.args(["--append-system-prompt", body]).stdin(Stdio::piped());
    command.env("GENTLE_PI_AGENTS_CHILD", "1").env("GENTLE_PI_AGENTS_REQUESTED_TOOLS", tools);
    let mut child = command.start();
    child.send(json!({"type": "prompt", "message": task}));
    child.wait_for(r#""type":"agent_settled""#);
    child.finish()
}

/// Reads by lines, as gentle-shell does. It shares no code with the editor whose work it judges.
fn tool_list(header: &str) -> Vec<&str> {
    let mut lines = header.lines();
    let value = lines.find_map(|line| line.strip_prefix("tools:")).unwrap_or_default().trim();
    if value.is_empty() {
        let entries = lines.map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        entries.map_while(|line| line.strip_prefix("- ")).map(unquoted).collect()
    } else if let Some(list) = value.strip_prefix('[').and_then(|list| list.strip_suffix(']')) {
        list.split(',').map(unquoted).collect()
    } else {
        unquoted(value).split(',').map(str::trim).collect()
    }
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    ['"', '\''].iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}
