//! Starts Claude Code for `doctor --live`. Only an administrator's settings outrank `--settings`.

use camino::Utf8Path;
use serde_json::{Map, Value, json};

use super::paths::{Surroundings, VARIABLE};
use super::session::Session;
use super::{NAME, provider};
use crate::engine::Files;
use crate::harness::driver::{self, Delegation, Driver, Inquiry, NO_PROXY, Route, Start, Task, Vocabulary};
use crate::harness::members;
use crate::rules::names;
use crate::system::environment::{Environment, LIVE};
use crate::system::finding::Finding;

/// Blanked, so that Claude Code has only the dummy key to send and no sign-in to refresh.
const CREDENTIALS: [&str; 5] = [
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_PROFILE",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
];

pub struct Headless;

impl Driver for Headless {
    fn program(&self) -> &'static str {
        "claude"
    }

    fn trusts(&self, environment: &Environment, files: &Files) -> Option<bool> {
        Some(Session::new(&Surroundings::new(environment), files).trusts_project())
    }

    fn start(&self, inquiry: &Inquiry, files: &Files) -> Result<Start, Finding> {
        let around = Surroundings::new(inquiry.environment);
        let session = Session::new(&around, files);
        provider::require_movable(&session)?;

        let mut start = Start::default();
        point_at_folder(&mut start, &around, inquiry.environment)?;
        // Some releases refuse to start inside another session.
        start.unset("CLAUDECODE");
        let variables = variables(inquiry, &session);
        for (name, value) in &variables {
            start.set(name, value.as_str().unwrap_or_default());
        }
        let settings =
            json!({"env": variables, "apiKeyHelper": "", "disabledMcpjsonServers": unapproved(&session)});
        let file = inquiry.scratch.join("settings.json");
        start.pass(&["--print", inquiry.prompt, "--settings", file.as_str()]);
        start.pass(&["--no-session-persistence", "--session-id", inquiry.id]);
        start.files.push((file, settings.to_string()));
        start.routes = inquiry.tasks.iter().map(route).collect();
        // Even without persistence it notes each subagent, and makes a folder for the hooks' variables.
        start.records = ["projects", "session-env"].map(|name| around.user.folder.join(name)).to_vec();
        Ok(start)
    }

    fn spelling(&self, tool: &str) -> String {
        names::spelled(&names::as_wildcard(tool), "_-")
    }

    fn vocabulary(&self) -> &'static Vocabulary {
        &Vocabulary {
            gateways: &[],
            mcp_gateways: &[],
            implicit: &["DeferredToolPlaceholder"],
            never_headless: &["mcp__claude_ai_*", "AskUserQuestion", "EnterPlanMode", "ExitPlanMode"],
        }
    }
}

/// Claude Code finds `.claude.json` either in the home or in the folder that its variable names.
fn point_at_folder(
    start: &mut Start,
    around: &Surroundings,
    environment: &Environment,
) -> Result<(), Finding> {
    let user = &around.user;
    if user.servers_place.parent() == Some(&user.folder) {
        start.set(VARIABLE, &user.folder);
    } else if user.servers_place.parent() == Some(&environment.home) {
        start.unset(VARIABLE);
    } else {
        let cause = "no variable points it at a folder with .claude.json beside it";
        let finding = driver::refusal(NAME.title(), cause).at(&user.servers_place);
        return Err(finding.help("name the folder above with --home"));
    }
    Ok(())
}

fn variables(inquiry: &Inquiry, session: &Session) -> Map<String, Value> {
    let mut variables = Map::new();
    let mut set = |name: &str, value: &str| variables.insert(name.to_owned(), value.into());
    for name in provider::routing_variables(session) {
        set(&name, "");
    }
    for name in CREDENTIALS {
        set(name, "");
    }
    let unproxied = NO_PROXY.iter().find_map(|name| session.variable(name, true));
    for name in NO_PROXY {
        set(name, &driver::sparing_loopback(unproxied.clone()));
    }
    set("ANTHROPIC_BASE_URL", inquiry.model);
    set("ANTHROPIC_API_KEY", "reconcile-live");
    set("CLAUDE_CODE_GZIP_REQUEST_BODIES", "0");
    set("CLAUDE_CODE_TMPDIR", inquiry.scratch.as_str());
    for name in [LIVE, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER"]
    {
        set(name, "1");
    }
    variables
}

/// The project's servers that a session would ask about first. A headless one starts them unasked.
fn unapproved(session: &Session) -> Vec<String> {
    let declared = |folder: &Utf8Path| {
        // Read as Claude Code reads it, which takes a key that is given twice.
        let bytes = std::fs::read(folder.join(".mcp.json")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        serde_json::from_str::<Value>(crate::document::text::without_bom(&text)).ok()
    };
    let mut servers = Vec::new();
    for file in session.around.project.ancestors().filter_map(declared) {
        servers.extend(members(&file["mcpServers"]).map(|(name, _)| name.clone()));
    }
    servers.retain(|name| !session.approves(name));
    servers
}

fn route(task: &Task) -> Route {
    let input = json!({
        "subagent_type": task.agent,
        "description": "List tools",
        "prompt": task.text,
        "run_in_background": false,
    });
    Route::Delegated(Delegation {
        tool: "Agent".to_owned(),
        input,
        is_concurrent: true,
        refusal_is_final: true,
    })
}
