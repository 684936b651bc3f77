//! The drivers themselves, on configuration that `reconcile` had no part in.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::drivers::{Model, Project, Reply, Request, Supervise, claude, dsh, pi};
use crate::support::{EXPLORE, Home};

const TASK: &str = "Find the light.";

type Headless = fn(&Project, &Model, &[&str], &str) -> Command;
const HARNESSES: [Headless; 3] = [pi::headless, dsh::headless, claude::headless];

/// The parent delegates once, and its subagent asks CodeGraph once.
fn delegating(delegation: Reply) -> Model {
    Model::new(move |request| match (request.asks(TASK), request.results().is_empty()) {
        (false, true) => delegation.clone(),
        (true, true) => Reply::call(EXPLORE, json!({"query": Project::SYMBOL})),
        (true, false) => Reply::text("The scout is back."),
        (false, false) => Reply::text("All done."),
    })
}

/// The subagent's last request, once its answer has gone from CodeGraph all the way to the parent.
#[track_caller]
fn scout(model: &Model) -> Request {
    assert!(model.first().offers(EXPLORE), "{:?}", model.first().tools());
    assert!(model.last().results()[0].contains("The scout is back."), "{:?}", model.last().results());
    let scout = model.find(|request| request.asks(TASK) && !request.results().is_empty());
    assert!(scout.text().contains(Project::BODY), "{:?}", scout.results());
    scout
}

#[test]
#[ignore = "needs DSH and CodeGraph: tests/real/run.sh"]
fn a_named_dsh_subagent_calls_codegraph() {
    let home = Home::new();
    let patch = "\
- insert:
    - id: mcp-codegraph
      name: '@deepseek-ai/dsh-mcp-client'
      config: { serverName: codegraph, transport: stdio, command: codegraph, args: [serve, --mcp] }
    - id: scout
      name: '@deepseek-ai/dsh-tool-subagent'
      config: { provider: spawn, toolName: scout, toolFilter: { allow: [mcp__codegraph__codegraph_explore] } }
";
    home.write(".dsh/cordis.patch.yml", patch);
    let project = Project::new(&home).indexed();
    let model = delegating(dsh::delegate("scout", TASK));

    dsh::headless(&project, &model, &[], "Hello.").run().exits(0).says("All done.");

    assert_eq!(scout(&model).tools(), [EXPLORE]);
}

#[test]
#[ignore = "needs Claude Code and CodeGraph: tests/real/run.sh"]
fn a_named_claude_subagent_calls_codegraph() {
    let home = Home::new();
    let server = json!({"command": "codegraph", "args": ["serve", "--mcp"], "alwaysLoad": true});
    home.write(".claude.json", json!({"mcpServers": {"codegraph": server}}).to_string());
    home.write(".claude/settings.json", json!({"permissions": {"allow": [EXPLORE]}}).to_string());
    let agent =
        format!("---\nname: scout\ndescription: Scouts.\ntools: Read, {EXPLORE}\n---\nWalk the coast.\n");
    home.write(".claude/agents/scout.md", agent);
    let project = Project::new(&home).indexed();
    let model = delegating(claude::delegate("scout", TASK));

    claude::headless(&project, &model, &[], "Hello.").run().exits(0).says("All done.");

    let scout = scout(&model);
    assert_eq!(scout.tools(), ["Read", EXPLORE]);
    assert!(scout.system().contains("Walk the coast."));
}

#[test]
#[ignore = "needs Pi, DSH and Claude Code: tests/real/run.sh"]
fn every_harness_reports_the_models_http_error() {
    for headless in HARNESSES {
        let home = Home::new();
        let model = Model::new(|_| Reply::Error(400));
        headless(&Project::new(&home), &model, &[], TASK).run().exits(1).says("the mock model refuses");
    }
}

#[test]
#[ignore = "needs Pi, DSH and Claude Code: tests/real/run.sh"]
fn every_harness_waits_on_a_model_that_hangs() {
    for headless in HARNESSES {
        let home = Home::new();
        let project = Project::new(&home);
        let model = Model::new(|_| Reply::Hang);
        let mut harness = headless(&project, &model, &[], TASK).start();
        model.wait_for(|request| request.asks(TASK));
        assert!(!harness.has_ended());
    }
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn a_daemon_ends_with_its_project() {
    let home = Home::new();
    let project = Project::new(&home).indexed();
    project.pinned("codegraph").args(["serve", "--mcp"]).run().exits(0);
    let daemon = project.wait_for_daemon();
    // Unlike its folder in /proc, this goes as soon as the process ends, whether or not it is reaped.
    let program = format!("/proc/{}/exe", daemon.as_raw_pid());
    assert!(Path::new(&program).exists());

    drop(project);

    assert!(!Path::new(&program).exists());
}
