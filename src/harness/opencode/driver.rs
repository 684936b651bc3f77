//! Starts OpenCode for `doctor --live`. Only an administrator's files outrank the configuration in its variable.

use serde_json::{Value, json};

use super::config::{self, Config};
use super::{NAME, OpenCode, names};
use crate::engine::Files;
use crate::harness::driver::{self, Delegation, Driver, Inquiry, Route, Start, Vocabulary};
use crate::system::environment::{self, Environment};
use crate::system::finding::Finding;

const CONTENT: &str = "OPENCODE_CONFIG_CONTENT";
/// Nothing but the model on loopback is to hear of this session.
const SWITCHES: [&str; 4] = [
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
    "OPENCODE_DISABLE_MODELS_FETCH",
    "OPENCODE_DISABLE_SHARE",
];

pub struct Headless;

impl Driver for Headless {
    fn program(&self) -> &'static str {
        "opencode"
    }

    fn trusts(&self, _: &Environment, _: &Files) -> Option<bool> {
        None
    }

    fn start(&self, inquiry: &Inquiry, files: &Files) -> Result<Start, Finding> {
        let refusal = |cause| driver::refusal(NAME.title(), cause);
        if let Some(file) = config::managed_file() {
            return Err(refusal("an administrator's file may choose its model").at(&file));
        }
        if environment::value_of(CONTENT).is_some() {
            return Err(refusal("OPENCODE_CONFIG_CONTENT is set, and is the only way to choose its model"));
        }
        let opencode = OpenCode::of_user(inquiry.environment);
        let (variable, name) = NAME.variable();
        let Some(above) = opencode.user.parent().filter(|_| opencode.user.file_name() == name) else {
            return Err(refusal("it reads only a folder that is named opencode").at(&opencode.user));
        };
        // A name that no file has, so that no key of the user's merges its credentials in.
        let provider = format!("reconcile-{}", inquiry.id);
        let model = format!("{provider}/inquiry");
        let config = Config::of_session(&opencode, files);
        let with_own_model =
            config.agents().into_iter().filter(|name| config.agent(name).get("model").is_some());
        let content = json!({
            "enabled_providers": [provider],
            "provider": { &provider: {
                "npm": "@ai-sdk/openai-compatible",
                "models": { "inquiry": {} },
                "options": { "baseURL": format!("{}/v1", inquiry.model), "apiKey": "none" },
            } },
            "model": model,
            "small_model": model,
            "agent": with_own_model.map(|name| (name, json!({ "model": model }))).collect::<Value>(),
            "share": "disabled",
            "snapshot": false,
            "experimental": { "openTelemetry": false },
        });
        let mut start = Start::default();
        start.set(variable, above);
        start.set(CONTENT, content);
        // That is where it keeps sessions, and the account through which an organisation configures it.
        start.set("OPENCODE_DB", ":memory:");
        start.unset("OTEL_EXPORTER_OTLP_ENDPOINT");
        SWITCHES.into_iter().for_each(|name| start.set(name, 1));
        // It puts quotes around a prompt with spaces, and the last line has to stay as it is.
        start.pass(&[
            "run",
            "--model",
            &model,
            "--title",
            "reconcile",
            "--",
            &format!("{}\n", inquiry.prompt),
        ]);
        for task in inquiry.tasks {
            let input = json!({ "subagent_type": task.agent, "description": "inquiry", "prompt": task.text });
            // A `task` that asks first is refused without a terminal, and not in a real session.
            let call =
                Delegation { tool: "task".to_owned(), input, is_concurrent: true, refusal_is_final: false };
            start.routes.push(Route::Delegated(call));
        }
        Ok(start)
    }

    fn spelling(&self, tool: &str) -> String {
        match names::split(tool, &[]) {
            Some((server, tool)) => names::of_server(&server, &tool),
            None => names::own_name(tool).to_owned(),
        }
    }

    fn vocabulary(&self) -> &'static Vocabulary {
        &Vocabulary {
            gateways: &[],
            mcp_gateways: &["execute"],
            // These come with `edit` and with `read`.
            implicit: &[
                "write",
                "apply_patch",
                "list_mcp_resources",
                "list_mcp_resource_templates",
                "read_mcp_resource",
            ],
            never_headless: &["question"],
        }
    }
}
