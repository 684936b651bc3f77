//! Starts Codex for one prompt, and reads its requests.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::{Model, Project, Reply, Request, Supervise, TIME_LIMIT, within};

pub fn headless(project: &Project, model: &Model, prompt: &str) -> Command {
    let provider =
        format!("model_providers.mock={{name='mock',base_url='{}/v1',env_key='KEY'}}", model.url());
    let mut command = project.pinned("codex");
    command.env("KEY", "dummy").args(["exec", "--ephemeral"]);
    for option in ["model_provider='mock'", &provider, "analytics.enabled=false"] {
        command.args(["--config", option]);
    }
    command.args(["--", prompt]);
    command
}

/// The first requests of the session and of the agent, if each came to that.
pub fn first_requests(project: &Project, agent: Option<&'static str>) -> [Option<Request>; 2] {
    let (has_delegated, has_answered) = (AtomicBool::new(false), AtomicBool::new(false));
    let model = Model::new(move |request| {
        match agent {
            Some(_) if is_subagents(request) => has_answered.store(true, Ordering::SeqCst),
            Some(agent) if !has_delegated.swap(true, Ordering::SeqCst) => {
                return delegate(agent, "Go");
            }
            // Codex ends with the session's answer, so that waits for an agent that has started.
            Some(_) if request.body["input"].to_string().contains("/root/errand") => {
                within(TIME_LIMIT, || has_answered.load(Ordering::SeqCst));
            }
            _ => {}
        }
        Reply::text("ok")
    });
    headless(project, &model, "hello").run();
    let requests = model.requests();
    [requests.first().cloned(), requests.into_iter().find(is_subagents)]
}

/// The reply that starts a subagent. Codex does not wait for it.
pub fn delegate(agent: &str, task: &str) -> Reply {
    let input = json!({"agent_type": agent, "task_name": "errand", "message": task, "fork_turns": "none"});
    Reply::call("collaboration__spawn_agent", input)
}

pub fn is_subagents(request: &Request) -> bool {
    items(&request.body["input"]).any(|item| item["type"] == "agent_message" && item["author"] == "/root")
}

/// Whether the request holds the tool's definition, on its own or inside that of the script tool.
pub fn offers(request: &Request, tool: &str) -> bool {
    let added = items(&request.body["input"]).flat_map(|item| items(&item["tools"]));
    items(&request.body["tools"]).chain(added).any(|group| {
        items(&group["tools"]).any(|inner| {
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            let name = format!("{}__{}", text(&group["name"]), text(&inner["name"]));
            name == tool || text(&inner["description"]).contains(&format!("tools: {{ {tool}("))
        })
    })
}

/// The hooks as `/hooks` shows them, each with its `key`, `currentHash` and `trustStatus`.
pub fn hooks(project: &Project) -> Vec<Value> {
    let mut server = project.pinned("codex").arg("app-server").stdin(Stdio::piped()).start();
    server.send(
        json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}),
    );
    server.send(json!({"method": "initialized"}));
    server.send(json!({"id": 2, "method": "hooks/list", "params": {"cwds": [project.root]}}));
    server.wait_for("\"id\":2");
    let output = server.finish().stdout;
    let answer: Value =
        serde_json::from_str(output.lines().find(|line| line.contains("\"id\":2")).unwrap()).unwrap();
    items(&answer["result"]["data"][0]["hooks"]).cloned().collect()
}

/// Writes what Codex does when its user approves each waiting hook.
pub fn approve_hooks(project: &Project) {
    let mut config = project.home.read(".codex/config.toml");
    for hook in hooks(project).iter().filter(|hook| hook["trustStatus"] != "trusted") {
        config += &format!("\n[hooks.state.{}]\ntrusted_hash = {}\n", hook["key"], hook["currentHash"]);
    }
    project.home.write(".codex/config.toml", config);
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
