//! Starts a DSH profile for `doctor --live`, with a plugin that opens a session and answers for every provider.

use serde_json::{Value, json};

use super::profile::{self, Layer, Profile, Switch};
use super::removals::HASH_DIGITS;
use super::{NAME, agents};
use crate::engine::Files;
use crate::harness::driver::{self, Delegation, Driver, Inquiry, Route, Start, Task, Vocabulary};
use crate::harness::strings;
use crate::rules::names;
use crate::system::environment::Environment;
use crate::system::finding::Finding;

const PLUGIN: &str = include_str!("driver.mjs");
const WEB_APP: &str = "@deepseek-ai/dsh-web-app";
const TRANSCRIPTS: &str = "session-persistence-jsonl";
/// DSH's clients of providers, and what would start a session or a request of its own.
const SILENCED: [&str; 5] =
    ["llm-deepseek", "llm-pi-ai", "session-title-llm", "headless-runner", "headless-startup"];
/// The kinds of subagent that run inside DSH. The others are programs with providers of their own.
const IN_PROCESS: [&str; 2] = ["spawn", "fork"];

pub struct Headless;

impl Driver for Headless {
    fn program(&self) -> &'static str {
        "dsh"
    }

    fn profiles(&self, environment: &Environment, files: &Files) -> Vec<Option<String>> {
        let names = NAME.folder(environment).and_then(|home| profile::names(&home, files).ok());
        names.into_iter().flatten().map(Some).collect()
    }

    fn trusts(&self, _: &Environment, _: &Files) -> Option<bool> {
        None
    }

    fn start(&self, inquiry: &Inquiry, files: &Files) -> Result<Start, Finding> {
        let (Some(home), Some(name)) = (NAME.folder(inquiry.environment), inquiry.profile) else {
            return Err(driver::refusal(NAME.title(), "it has no profile yet"));
        };
        let title = format!("DSH's profile {name}");
        let profile = Profile::load(&home, name, files).map_err(|fault| {
            driver::refusal(&title, &format!("its rows cannot be read: {}", fault.message))
        })?;
        require_usual_transcripts(&profile, &title)?;

        let (plugin, patch) = (inquiry.scratch.join("live.mjs"), inquiry.scratch.join("live.patch.yml"));
        let mut rows: Vec<_> = SILENCED.iter().map(|id| json!({"id": id, "disabled": true})).collect();
        rows.push(json!({"id": TRANSCRIPTS, "config": {"root": inquiry.scratch.join("sessions")}}));
        rows.push(json!({"id": "storage-json", "config": {"root": inquiry.scratch.join("storages")}}));
        rows.push(json!({"insert": [{"id": "reconcile-live", "name": plugin}]}));

        let mut start = Start::default();
        start.pass(&[&format!("--profile={name}"), "--patch", patch.as_str()]);
        let bundles = files.peek(&profile.folder.join("package.json"), &["dsh", "profile", "bundles"]);
        if strings(&bundles.unwrap_or_default()).any(|bundle| bundle == WEB_APP) {
            start.pass(&["--no-open", "--host", driver::LOOPBACK, "--port", "0"]);
        }
        let facts = json!({"model": inquiry.model, "prompt": inquiry.prompt});
        start.files = vec![(plugin, driver::script(PLUGIN, &facts)), (patch, Value::from(rows).to_string())];
        start.set(NAME.spec().folder_variable, &home);
        start.set("DSH_TELEMETRY_DISABLED", "1");
        start.routes = inquiry.tasks.iter().map(|task| route(&profile, task)).collect();
        Ok(start)
    }

    fn spelling(&self, tool: &str) -> String {
        let written = names::as_wildcard(tool);
        let spelled = names::spelled(&written, "_-");
        match names::split_tool(tool) {
            Some((server, Some(own)))
                if !own.contains('*') && (spelled != written || names::is_too_long(tool)) =>
            {
                names::hashed(&spelled, server, own, HASH_DIGITS)
            }
            _ => spelled,
        }
    }

    fn vocabulary(&self) -> &'static Vocabulary {
        &Vocabulary { gateways: &["run_code"], mcp_gateways: &[], implicit: &["report"], never_headless: &[] }
    }
}

/// The patch moves only the usual row's transcripts into the scratch folder.
fn require_usual_transcripts(profile: &Profile, title: &str) -> Result<(), Finding> {
    for row in profile.rows.iter().filter(|row| row.switch() != Switch::Off) {
        if row.package.contains("session-persistence") && row.id.as_deref() != Some(TRANSCRIPTS) {
            let cause = format!("the row {} would keep a transcript", row.label());
            return Err(driver::refusal(title, &cause).at(&row.inserted.file.path));
        }
    }
    Ok(())
}

fn route(profile: &Profile, task: &Task) -> Route {
    let rows: Vec<_> =
        agents::rows(profile).filter(|(name, _)| *name == task.agent).map(|(_, row)| row).collect();
    if rows.iter().all(|row| row.inserted.layer == Layer::Preset) {
        return Route::Closed("only the sessions of one agent preset have it".to_owned());
    }
    if !rows.iter().all(|row| IN_PROCESS.iter().any(|kind| row.config["provider"] == *kind)) {
        return Route::Closed("it runs in another program, which could reach a real provider".to_owned());
    }
    let input = json!({"description": "List tools", "prompt": task.text, "run_in_background": false});
    Route::Delegated(Delegation {
        tool: task.agent.clone(),
        input,
        is_concurrent: true,
        refusal_is_final: true,
    })
}
