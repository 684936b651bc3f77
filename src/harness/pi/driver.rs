//! Starts Pi for `doctor --live`, with an extension that takes the place of every provider.

use serde_json::{Value, json};

use super::definitions::{self, Definition};
use super::overlays::Overlays;
use super::runners::{GENTLE, PI_SUBAGENTS};
use super::{NAME, Pi, offers};
use crate::document::front_matter::Header;
use crate::engine::Files;
use crate::harness::driver::{self, Delegation, Driver, Inquiry, Route, Start, Task, Vocabulary};
use crate::rules::names;
use crate::system::disk::{self, MEGABYTE};
use crate::system::environment::Environment;
use crate::system::finding::Finding;

const EXTENSION: &str = include_str!("driver.js");
/// As `driver.js` registers it.
const MODEL: &str = "reconcile-live/live";

pub struct Headless;

impl Driver for Headless {
    fn program(&self) -> &'static str {
        "pi"
    }

    fn trusts(&self, environment: &Environment, files: &Files) -> Option<bool> {
        Some(Pi::find(environment).is_some_and(|pi| pi.trusts_project(files)))
    }

    fn start(&self, inquiry: &Inquiry, files: &Files) -> Result<Start, Finding> {
        let pi = Pi::find(inquiry.environment)
            .ok_or_else(|| driver::refusal(NAME.title(), "it has no agent folder yet"))?;
        let setup = pi.session_setup(files);
        let runner = if setup.reads_overlays() { &GENTLE } else { setup.runner() };
        let definitions = definitions::read(&pi, files, |_| true);
        let overlays = Overlays::find(&pi, files);

        let mut start = Start::default();
        let mut children = Vec::new();
        for task in inquiry.tasks {
            let namesakes = definitions.get(&task.agent).map_or(&[][..], Vec::as_slice);
            let used = namesakes.iter().rfind(|file| file.loads_as.as_ref() == Some(&task.agent));
            let route = match used {
                None => closed("no file that its runner loads defines it"),
                Some(used) if used.passed().is_empty() => {
                    closed("without a list, its runner chooses its tools")
                }
                Some(used) if runner == &PI_SUBAGENTS => {
                    through_pi_subagents(&pi, used, task, inquiry, files)
                }
                Some(used) if runner == &GENTLE => {
                    let tools = overlays.apply(files, &task.agent, used.passed()).tools;
                    host(&mut children, task, &tools)
                }
                Some(_) => closed(&format!("reconcile cannot keep {} to its own model", runner.package)),
            };
            start.routes.push(route);
        }

        let extension = inquiry.scratch.join("reconcile-live.js");
        start.pass(&["--print", "--no-session", "--offline", "--extension", extension.as_str()]);
        start.pass(&["--model", MODEL]);
        if runner == &PI_SUBAGENTS {
            // Otherwise the model would have to call this tool before it could delegate.
            start.pass(&["--exclude-tools", "subagents_enable"]);
            start.set("PI_SUBAGENTS_TEMP_ROOT", inquiry.scratch.join("subagents"));
        }
        start.pass(&["--", inquiry.prompt]);
        let facts = json!({"model": inquiry.model, "folder": pi.folder, "children": children});
        start.files.push((extension, driver::script(EXTENSION, &facts)));
        start.set(NAME.spec().folder_variable, &pi.folder);
        start.set("PI_SKIP_VERSION_CHECK", "1");
        start.set("PI_TELEMETRY", "0");
        Ok(start)
    }

    fn spelling(&self, tool: &str) -> String {
        match names::split_tool(tool) {
            Some((server, tool)) => offers::pi_name(server, tool.unwrap_or("*")),
            None => tool.to_owned(),
        }
    }

    fn vocabulary(&self) -> &'static Vocabulary {
        &Vocabulary {
            gateways: &[],
            mcp_gateways: &["codemode", "tool_search", "mcp"],
            implicit: &["subagent_parent_message", "contact_supervisor"],
            never_headless: &[],
        }
    }
}

fn closed(reason: &str) -> Route {
    Route::Closed(reason.to_owned())
}

/// gentle-pi starts a Pi with the agent's list. The extension opens such sessions inside the one Pi instead.
fn host(children: &mut Vec<Value>, task: &Task, tools: &[String]) -> Route {
    if tools.iter().any(|entry| entry.starts_with(['+', '-'])) {
        return closed("Pi's command line refuses its list");
    }
    // The same list gets the same tools, so such agents share a session.
    match children.iter_mut().find(|child| child["tools"] == json!(tools)) {
        Some(child) => {
            let before = child["task"].as_str().unwrap_or_default();
            child["task"] = format!("{before}\n{}", task.text).into();
        }
        None => children.push(json!({"tools": tools, "task": task.text})),
    }
    Route::Hosted
}

/// Only a foreground child runs inside the Pi whose providers the extension has replaced.
fn through_pi_subagents(pi: &Pi, used: &Definition, task: &Task, inquiry: &Inquiry, files: &Files) -> Route {
    let header = Header::parse(used.file.text());
    let has = |key| header.as_ref().is_some_and(|header| header.fields(key).next().is_some());
    let settings = [pi.settings_file(), pi.project.join(".pi/settings.json")];
    let mut overrides = settings.iter().filter_map(|file| files.peek(file, &["subagents"]));
    let config = disk::read_text(&pi.folder.join("extensions/subagent/config.json"), MEGABYTE);
    if ["runner", "launcher", "machine"].into_iter().any(has)
        || overrides.any(|table| table.to_string().contains("\"machine\""))
        || config.is_some_and(|config| config.contains("forceTopLevelAsync"))
    {
        return closed("pi-subagents might run it in another program, which could reach a real provider");
    }
    let input = json!({
        "agent": task.agent,
        "task": task.text,
        "model": MODEL,
        "async": false,
        "worktree": false,
        "output": false,
        "options": {
            "context": "fresh",
            "mission": false,
            "artifacts": false,
            "acceptance": false,
            "sessionDir": inquiry.scratch.join("sessions"),
        },
    });
    // An agent that lists an extension's tool starts only in the background.
    let tool = "subagent".to_owned();
    Route::Delegated(Delegation { tool, input, is_concurrent: false, refusal_is_final: false })
}
