//! Forked subagents, with the real Pi as parent and as child, and the real tmux and zellij.

mod answers;
mod failures;
mod views;

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::drivers::{Model, Process, Project, Reply, Request, Supervise, pi, within};
use crate::support::{BINARY, Home, Run, STATE};

const PATIENCE: Duration = Duration::from_secs(90);
const QUESTION: &str = "The password is swordfish. Delegate.";
const TASK: &str = "Count the lighthouses.";
const ANSWER: &str = "There are seven.";

fn set_up<'a>(home: &'a Home, rules: &str) -> Project<'a> {
    let project = Project::new(home);
    project.pinned("tmux");
    home.folder(".pi/agent").policy(&format!("extends = ['builtin:subagents']\n{rules}"));
    project.reconcile(&["--apply"]).exits(0);
    project
}

fn is_childs(request: &Request) -> bool {
    request.text().contains("You are a subagent")
}

/// A parent that calls the tool once, and a child that gives one reply.
fn delegating(parameters: Value, childs: Reply) -> Model {
    Model::new(move |request| match request {
        _ if is_childs(request) => childs.clone(),
        _ if request.results().is_empty() => Reply::call("subagent", parameters.clone()),
        _ => Reply::text("Done."),
    })
}

/// One prompt to a parent whose session is saved. Gives what its model last got from a tool.
#[track_caller]
fn ask(project: &Project, model: &Model, options: &[&str]) -> String {
    pi::command(project, model).args(options).args(["--print", QUESTION]).run().exits(0);
    assert!(!is_childs(&model.last()));
    model.last().results().pop().expect("the parent got no result")
}

/// A parent that takes commands as lines of JSON.
fn remote(project: &Project, model: &Model) -> Process {
    pi::command(project, model).args(["--mode", "rpc"]).stdin(Stdio::piped()).start()
}

fn prompt(message: &str) -> Value {
    json!({"type": "prompt", "message": message})
}

/// `reconcile subagent`, with the mock as the calling Pi's model.
fn subagent(project: &Project, model: &Model, arguments: &[&str]) -> Command {
    pi::command(project, model);
    let mut command = project.command(BINARY);
    command.arg("subagent").args(arguments).env("PI_PROVIDER", "mock").env("PI_MODEL", "mock");
    command
}

/// The record of a subagent that runs.
fn record(project: &Project) -> Value {
    let listed = project.reconcile(&["subagent", "list", "--format=json"]).exits(0).json();
    project
        .home
        .json(&format!("{STATE}/subagents/{}/run.json", listed["subagents"][0]["id"].as_str().unwrap()))
}

fn tmux(project: &Project, socket: &str, arguments: &[&str]) -> Run {
    project.pinned("tmux").args(["-u", "-S", socket]).args(arguments).run()
}

/// No folder, no socket, and no process that a subagent's server started.
#[track_caller]
fn assert_cleared(project: &Project) {
    let runs = project.home.path(&format!("{STATE}/subagents"));
    let leftovers = || {
        let names = |folder: &camino::Utf8Path| -> Vec<String> {
            folder
                .read_dir_utf8()
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path().to_string())
                .collect()
        };
        let sockets = names(&project.home.root.with_file_name("tmp")).into_iter();
        let is_ours = |process: &String| {
            let environment = fs::read(format!("{process}/environ")).unwrap_or_default();
            String::from_utf8_lossy(&environment).contains(runs.as_str())
        };
        let processes = names("/proc".as_ref()).into_iter().filter(is_ours);
        sockets
            .filter(|path| path.contains("/subagent-"))
            .chain(names(&runs))
            .chain(processes)
            .collect::<Vec<_>>()
    };
    assert!(within(PATIENCE, || leftovers().is_empty()), "{:?}", leftovers());
}
