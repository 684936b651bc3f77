//! Starts Gemini CLI for `doctor --live`.
//!
//! It keeps a transcript of every session, and saves its settings, an overridden sign-in included, when
//! it meets an outdated key. So it gets a home of its own, with links to the user's files.

use camino::Utf8Path;
use serde_json::{Value, json};

use super::config::{self, Config, Layer};
use super::hooks::DELEGATION;
use super::trust::{self, Trust};
use super::{FOLDER, Gemini, NAME, SETTINGS, agent_file, tool_names};
use crate::engine::Files;
use crate::harness::driver::{self, Delegation, Driver, Inquiry, Route, Start, Task, Vocabulary};
use crate::harness::{merge, strings};
use crate::system::environment::Environment;
use crate::system::finding::Finding;

const AUTH: &str = "gemini-api-key";
/// What is not linked: the settings, a sign-in with Google, and what Gemini CLI writes in a session.
const UNLINKED: [&str; 8] = [
    SETTINGS,
    "google_accounts.json",
    "history",
    "installation_id",
    "oauth_creds.json",
    "projects.json",
    "state.json",
    "tmp",
];

pub struct Headless;

impl Driver for Headless {
    fn program(&self) -> &'static str {
        "gemini"
    }

    fn writes_at_any_start(&self) -> bool {
        true
    }

    fn trusts(&self, environment: &Environment, files: &Files) -> Option<bool> {
        Some(Config::load(&Gemini::of_user(environment), files).trust == Trust::Given)
    }

    fn start(&self, inquiry: &Inquiry, files: &Files) -> Result<Start, Finding> {
        let gemini = Gemini::of_user(inquiry.environment);
        require_own_model(&gemini, inquiry, files)?;
        let mut start = Start::default();
        furnish(&mut start, &gemini, inquiry.scratch, files)?;
        start.set("GOOGLE_GEMINI_BASE_URL", inquiry.model);
        start.set("GEMINI_API_KEY", "none");
        start.set("GEMINI_CLI_NO_RELAUNCH", true);
        start.set("GEMINI_SANDBOX", false);
        start.set("GEMINI_TELEMETRY_ENABLED", false);
        start.unset("GEMINI_CLI_AUTH_OVERRIDE");
        // The folder is trusted already, or else the doctor's own empty one.
        start.set(trust::VARIABLE, true);
        // With a model of its own choice, it would first ask another which one to take.
        start.pass(&["--model", "gemini-2.5-pro", "--prompt", inquiry.prompt]);
        let folders = gemini.project_folder().into_iter().chain([gemini.user.clone()]);
        let agents = folders.flat_map(|folder| agent_file::read(&folder, &[], files));
        let local: Vec<_> = agents.flatten().map(|agent| agent.name).collect();
        start.routes = inquiry.tasks.iter().map(|task| route(&local, task)).collect();
        Ok(start)
    }

    fn spelling(&self, tool: &str) -> String {
        tool_names::spelled(tool).into_owned()
    }

    fn vocabulary(&self) -> &'static Vocabulary {
        &Vocabulary {
            gateways: &[],
            mcp_gateways: &[],
            implicit: &["complete_task"],
            // They need approval.
            never_headless: &[
                "Bash",
                "Edit",
                "Skill",
                "TodoWrite",
                "WebFetch",
                "Write",
                "activate_skill",
                "ask_user",
                "replace",
                "run_shell_command",
                "web_fetch",
                "write_*",
            ],
        }
    }
}

/// Only an administrator's settings and the project's outrank those that the doctor writes.
fn require_own_model(gemini: &Gemini, inquiry: &Inquiry, files: &Files) -> Result<(), Finding> {
    let refusal = |cause: &str, file: &Utf8Path| Err(driver::refusal(NAME.title(), cause).at(file));
    if let Some(file) = config::managed_file() {
        return refusal("an administrator's file may choose its model", &file);
    }
    let project = Layer::read(&gemini.start.join(FOLDER).join(SETTINGS), files);
    let replaces = |value: &Value| !value.is_object();
    let security = project.content.get("security");
    let auth = security.and_then(|security| security.get("auth"));
    let chosen = auth.and_then(|auth| auth.get("selectedType"));
    if security.is_some_and(replaces) || auth.is_some_and(replaces) || chosen.is_some_and(|it| it != AUTH) {
        return refusal("this file chooses how it signs in", &project.path);
    }
    let asked = inquiry.environment.given.project.as_ref().unwrap_or(&inquiry.environment.cwd);
    let config =
        Config::load(&Gemini { start: crate::system::disk::canonical(asked), ..gemini.clone() }, files);
    if config.trust == Trust::Refused {
        return refusal("it is told not to trust this folder", asked);
    }
    Ok(())
}

fn furnish(start: &mut Start, gemini: &Gemini, scratch: &Utf8Path, files: &Files) -> Result<(), Finding> {
    let (home, user) = (scratch.join("home"), Layer::read(&gemini.user.join(SETTINGS), files));
    if let Some((cause, _)) = user.fault {
        return Err(driver::refusal(NAME.title(), &format!("this file {cause}")).at(&user.path));
    }
    let mut settings = user.content;
    for key in ["policyPaths", "adminPolicyPaths"] {
        if settings[key].is_array() {
            settings[key] = strings(&settings[key]).map(|path| gemini.resolve(path).into_string()).collect();
        }
    }
    let auth = json!({ "selectedType": AUTH, "enforcedType": AUTH, "useExternal": false });
    merge(
        &mut settings,
        json!({ "security": { "auth": auth }, "privacy": { "usageStatisticsEnabled": false } }),
    );
    start.files.push((home.join(FOLDER).join(SETTINGS), settings.to_string()));
    for (name, _) in files.list(&gemini.user)?.iter().filter(|(name, _)| !UNLINKED.contains(&name.as_str())) {
        start.links.push((home.join(FOLDER).join(name), gemini.user.join(name)));
    }
    for name in [".agents", ".env"] {
        let own = gemini.resolve(&format!("~/{name}"));
        start.links.extend(own.exists().then(|| (home.join(name), own)));
    }
    // From an empty folder it would go on to a `.env` above, where anyone may write.
    if scratch.ancestors().any(|folder| folder.join(".env").exists()) {
        start.files.push((scratch.join(".env"), String::new()));
    }
    start.set("GEMINI_CLI_HOME", home);
    Ok(())
}

fn route(local: &[String], task: &Task) -> Route {
    if !local.contains(&task.agent) {
        return Route::Closed("it may run on another machine".to_owned());
    }
    let input = json!({ "agent_name": task.agent, "prompt": task.text });
    Route::Delegated(Delegation {
        tool: DELEGATION.to_owned(),
        input,
        is_concurrent: true,
        refusal_is_final: true,
    })
}
