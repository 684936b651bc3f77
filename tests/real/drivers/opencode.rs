//! Starts OpenCode for one prompt, and has it delegate.

use std::process::Command;
use std::sync::Mutex;

use serde_json::json;

use super::{Model, Project, Reply, Request, Supervise};
use crate::support::Run;

/// Without these OpenCode waits for its registries.
pub const OFFLINE: [(&str, &str); 4] = [
    ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
    ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
    ("npm_config_offline", "true"),
];

pub fn headless(project: &Project, model: &Model, prompt: &str) -> Command {
    let options = json!({"baseURL": format!("{}/v1", model.url()), "apiKey": "dummy"});
    let provider = json!({"npm": "@ai-sdk/openai-compatible", "models": {"mock": {}}, "options": options});
    let content = json!({"enabled_providers": ["mock"], "provider": {"mock": provider}, "snapshot": false});
    let mut command = project.pinned("opencode");
    command.envs(OFFLINE).env("OPENCODE_CONFIG_CONTENT", content.to_string()).env("OPENCODE_DB", ":memory:");
    command.args(["run", "--model", "mock/mock", "--title", "test", "--", prompt]);
    command
}

/// One start, in which the main session hands the task to each agent in turn.
pub struct Session {
    pub run: Run,
    requests: Vec<Request>,
}

impl Session {
    pub fn start(project: &Project, agents: &[&str], task: &str) -> Self {
        let delegate = |agent: &&str| {
            let prompt = format!("{task}\n{}", mark(agent));
            Reply::call("task", json!({"subagent_type": agent, "description": "errand", "prompt": prompt}))
        };
        let calls = Mutex::new(agents.iter().map(delegate).collect::<Vec<_>>().into_iter());
        let model = Model::new(move |request| {
            let call = request.asks(&mark("main")).then(|| calls.lock().unwrap().next()).flatten();
            call.unwrap_or_else(|| Reply::text("ok"))
        });
        let run = headless(project, &model, &mark("main")).run();
        Self { run, requests: model.requests() }
    }

    /// The first request of an agent, or of "main". None if it did not start.
    pub fn first(&self, agent: &str) -> Option<&Request> {
        self.requests.iter().find(|request| request.asks(&mark(agent)))
    }

    #[track_caller]
    pub fn of(&self, agent: &str) -> &Request {
        self.first(agent).unwrap_or_else(|| panic!("{agent} sent no request:\n{}", self.run))
    }
}

fn mark(agent: &str) -> String {
    format!("FOR<{agent}>")
}
