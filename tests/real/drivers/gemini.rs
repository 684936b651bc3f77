//! Starts Gemini CLI for one prompt, and reads its requests.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::{Model, Project, Reply, Request, Supervise};

const FINISH: &str = "complete_task";
const TASK: &str = "Errand for ";

/// With a home in which the user has trusted the project.
pub fn trust(project: &Project) {
    let folders = json!({ project.root.as_str(): "TRUST_FOLDER" });
    project.home.write(".gemini/trustedFolders.json", folders.to_string());
}

pub fn command(project: &Project) -> Command {
    let mut command = project.pinned("gemini");
    command.envs([
        ("GEMINI_API_KEY", "dummy"),
        ("GEMINI_CLI_NO_RELAUNCH", "true"),
        ("GEMINI_TELEMETRY_ENABLED", "false"),
    ]);
    command
}

pub fn headless(project: &Project, model: &Model, prompt: &str) -> Command {
    let mut command = command(project);
    command.env("GOOGLE_GEMINI_BASE_URL", model.url()).env("GEMINI_CLI_AUTH_OVERRIDE", "gemini-api-key");
    command.args(["--model", "gemini-2.5-pro", "--prompt", prompt]);
    command
}

pub fn tools(request: &Request) -> Vec<&str> {
    let declared = items(&request.body["tools"]).flat_map(|group| items(&group["functionDeclarations"]));
    declared.filter_map(|tool| tool["name"].as_str()).collect()
}

/// The first request of each session that sent one. The main session's name is empty.
pub struct Firsts(pub BTreeMap<String, Request>);

impl Firsts {
    /// One start, in which the model delegates to each agent in turn. A task names the project's symbol.
    pub fn of(project: &Project, agents: &[&str]) -> Self {
        let task = |agent: &&str| json!({"agent_name": agent, "prompt": format!("{TASK}{agent}: {}", Project::SYMBOL)});
        let tasks = Mutex::new(agents.iter().map(task).collect::<Vec<_>>());
        let model = Model::new(move |request| {
            if tools(request).contains(&FINISH) {
                return Reply::call(FINISH, json!({"result": "done"}));
            }
            tasks.lock().unwrap().pop().map_or(Reply::text("ok"), |task| Reply::call("invoke_agent", task))
        });
        headless(project, &model, "hello").run();
        let mut firsts = BTreeMap::new();
        for request in model.requests() {
            let opening = request.body["contents"].to_string();
            let is_its = |agent: &&&str| opening.contains(&format!("{TASK}{agent}:"));
            let agent = agents.iter().find(is_its).filter(|_| tools(&request).contains(&FINISH));
            firsts.entry(agent.map_or(String::new(), |agent| (*agent).to_owned())).or_insert(request);
        }
        Self(firsts)
    }

    /// None if the session never started.
    pub fn offers(&self, agent: &str, tool: &str) -> Option<bool> {
        Some(tools(self.0.get(agent)?).contains(&tool))
    }

    #[track_caller]
    pub fn text(&self, agent: &str) -> String {
        self.0[agent].body.to_string()
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
