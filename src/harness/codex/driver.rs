//! Starts Codex for `doctor --live`. Only an administrator's files outrank its `--config` options.

use serde_json::json;

use super::config::{self, Config};
use super::{Codex, NAME, agents};
use crate::engine::Files;
use crate::harness::driver::{self, Delegation, Driver, Inquiry, Route, Start, Task, Vocabulary};
use crate::rules::names;
use crate::system::environment::Environment;
use crate::system::finding::Finding;

/// Nothing but the model on loopback is to hear of this session, and nothing is to be kept of it.
const QUIET: [&str; 6] = [
    "analytics.enabled=false",
    "features.memories=false",
    "notify=[]",
    "otel.exporter=\"none\"",
    "otel.metrics_exporter=\"none\"",
    "otel.trace_exporter=\"none\"",
];

pub struct Headless;

impl Driver for Headless {
    fn program(&self) -> &'static str {
        "codex"
    }

    fn trusts(&self, environment: &Environment, files: &Files) -> Option<bool> {
        Some(Config::load(&Codex::of_user(environment), files).trusts_project)
    }

    fn start(&self, inquiry: &Inquiry, files: &Files) -> Result<Start, Finding> {
        if let Some(file) = config::managed_file() {
            return Err(
                driver::refusal(NAME.title(), "an administrator's file may choose its model").at(file)
            );
        }
        let codex = Codex::of_user(inquiry.environment);
        // A name that no file has, so that no table of the user's merges its credentials in.
        let provider = format!("reconcile-{}", inquiry.id);
        let chosen = format!("model_provider=\"{provider}\"");
        let table =
            format!("model_providers.{provider}={{name=\"reconcile\",base_url=\"{}/v1\"}}", inquiry.model);
        let mut start = Start::default();
        start.set(NAME.spec().folder_variable, &codex.user);
        start.pass(&["exec", "--skip-git-repo-check", "--ephemeral"]);
        for option in [chosen.as_str(), &table].into_iter().chain(QUIET) {
            start.pass(&["--config", option]);
        }
        start.pass(&["--", inquiry.prompt]);
        let config = Config::load(&codex, files);
        let known: Vec<_> = config.layers.iter().flat_map(|layer| agents::of_layer(layer, files).0).collect();
        start.routes =
            inquiry.tasks.iter().enumerate().map(|(number, task)| route(&known, number, task)).collect();
        Ok(start)
    }

    fn spelling(&self, tool: &str) -> String {
        names::plain(&names::as_wildcard(tool))
    }

    fn vocabulary(&self) -> &'static Vocabulary {
        &Vocabulary {
            gateways: &["exec", "tool_search"],
            mcp_gateways: &[],
            implicit: &[],
            never_headless: &[],
        }
    }
}

fn route(known: &[agents::Agent], number: usize, task: &Task) -> Route {
    let may_choose = |agent: &agents::Agent| {
        ["model_provider", "config_file"].iter().any(|key| agent.keys.get(key).is_some())
    };
    if known.iter().any(|agent| agent.name == task.agent && may_choose(agent)) {
        return Route::Closed("its definition may choose another provider".to_owned());
    }
    let input = json!({
        "agent_type": task.agent,
        "task_name": format!("inquiry_{number}"),
        "message": task.text,
        "fork_turns": "none",
    });
    // The call returns at once, so its result does not say whether the agent will send a request.
    let tool = "collaboration__spawn_agent".to_owned();
    Route::Delegated(Delegation { tool, input, is_concurrent: false, refusal_is_final: false })
}
