//! Delegations through pi-subagents and pi-mcp-adapter, before and after the default policy is applied.

use serde_json::{Value, json};

use crate::drivers::{ECHO_SERVER, Model, Project, Reply, Request, Supervise, pi};
use crate::support::Home;

const SERVER: &str = r#"{"mcpServers": {"codegraph": {"command": "codegraph", "args": ["serve", "--mcp"]}}}"#;
const MCP: &str = ".pi/agent/mcp.json";
const WORKER: &str = "gentle-ai-worker";
const TASK: &str = "Find the light.";

fn with(packages: &[&str]) -> Home {
    let home = Home::pi();
    let packages: Vec<_> = packages.iter().map(|name| pi::package(name)).collect();
    home.write(".pi/agent/settings.json", json!({"packages": packages}).to_string());
    home
}

fn agent(home: &Home, path: &str, tools: &str) {
    let name = path.rsplit('/').next().unwrap();
    let text = format!("---\nname: {name}\ndescription: Walks.\ntools: {tools}\n---\n\nWalk the coast.\n");
    home.write(&format!(".pi/agent/agents/{path}.md"), text);
}

/// Has pi-subagents start the agent, which makes the call if there is one.
#[track_caller]
fn launch(project: &Project, agent: &str, in_background: bool, call: Option<Reply>) -> Model {
    let launch = json!({"agent": agent, "task": TASK, "async": in_background});
    let model = Model::new(move |request| {
        let is_first = request.results().is_empty();
        if request.offers("subagent") && is_first {
            return Reply::call("subagent", launch.clone());
        }
        match &call {
            Some(call) if is_first => call.clone(),
            _ => Reply::text("Done."),
        }
    });
    pi::headless(project, &model, &["--exclude-tools", "subagents_enable"], "Delegate.").run().exits(0);
    model
}

/// The last request of a child that must start.
#[track_caller]
fn delegate(project: &Project, agent: &str, in_background: bool, call: Option<Reply>) -> Request {
    let results = usize::from(call.is_some());
    let model = launch(project, agent, in_background, call);
    let is_last = |request: &Request| {
        request.system().contains("Walk the coast.") && request.results().len() == results
    };
    if in_background { model.wait_for(is_last) } else { model.find(is_last) }
}

fn through_the_proxy() -> Reply {
    let arguments = json!({"query": Project::SYMBOL}).to_string();
    Reply::call(
        "mcp",
        json!({"server": "codegraph", "tool": "codegraph_codegraph_explore", "args": arguments}),
    )
}

#[track_caller]
fn assert_came_from_the_index(request: &Request) {
    assert!(request.results()[0].contains(Project::BODY), "{:?}", request.results());
}

fn doctor(project: &Project) -> Value {
    let report = project.reconcile(&["doctor", "--format", "json"]).json();
    report["offers"].as_array().unwrap().iter().find(|offer| offer["agent"] == WORKER).unwrap().clone()
}

#[test]
#[ignore = "needs Pi, pi-subagents and CodeGraph: tests/real/run.sh"]
fn under_pi_subagents_a_child_still_starts_and_a_finding_says_why_it_lacks_codegraph() {
    let home = with(&["pi-subagents"]);
    agent(&home, WORKER, "read, bash");
    home.write(MCP, SERVER);
    let project = Project::new(&home);
    assert!(delegate(&project, WORKER, false, None).offers("bash"));

    project.apply(&[]);

    assert!(delegate(&project, WORKER, false, None).offers("bash"));
    project.reconcile(&["--check"]).exits(0).says("fails to start an agent that lists an MCP tool");
    assert_eq!(doctor(&project)["offered"], false);
}

/// Once a newer pair of releases fails this test, grants can be written as selectors.
#[test]
#[ignore = "needs Pi and pi-subagents: tests/real/run.sh"]
fn pi_subagents_starts_no_child_with_a_selector_and_takes_a_removal_in_a_subfolder() {
    let home = with(&["pi-subagents"]);
    agent(&home, "team/review-a", "read, bash, mcp:my-notes/drop.all");
    let server = json!({"command": "node", "args": [ECHO_SERVER, "drop.all"], "exposure": "direct"});
    home.write(MCP, json!({"mcpServers": {"my-notes": server}}).to_string());
    let project = Project::new(&home);
    let results = launch(&project, "review-a", false, None).last().results();
    assert!(results[0].contains("did not register in the child session"), "{results:?}");

    home.policy("[agents.r]\nmatch = ['review-*']\ntools.remove = ['bash', 'mcp__my-notes__drop.all']");
    project.apply(&[]);

    let request = delegate(&project, "review-a", false, None);
    assert!(request.offers("read") && !request.offers("bash"), "{:?}", request.tools());
}

#[test]
#[ignore = "needs Pi, pi-mcp-adapter and CodeGraph: tests/real/run.sh"]
fn beside_the_adapter_a_child_keeps_reaching_codegraph_through_the_proxy() {
    let home = with(&["pi-mcp-adapter"]);
    agent(&home, WORKER, "read, mcp");
    home.write(MCP, SERVER);
    let project = Project::new(&home).indexed();
    let ask = || {
        let model = Model::scripted([through_the_proxy()]);
        pi::subagent(&project, &model, WORKER, TASK).exits(0);
        model.last()
    };
    assert_came_from_the_index(&ask());

    project.apply(&[]);

    assert_came_from_the_index(&ask());
    assert_eq!(doctor(&project)["offered"], false);
}

#[test]
#[ignore = "needs Pi, pi-subagents, pi-mcp-adapter and CodeGraph: tests/real/run.sh"]
fn with_both_packages_each_delegation_still_works() {
    let home = with(&["pi-subagents", "pi-mcp-adapter"]);
    agent(&home, WORKER, "read, mcp");
    agent(&home, "jd-judge-a", "read");
    home.write(MCP, SERVER);
    let project = Project::new(&home).indexed();
    let delegate_both = || {
        assert_came_from_the_index(&delegate(&project, WORKER, true, Some(through_the_proxy())));
        assert!(delegate(&project, "jd-judge-a", false, None).offers("read"));
    };
    delegate_both();

    project.apply(&[]);

    delegate_both();
    project.reconcile(&["--check"]).exits(0).says("lists `mcp`, so it reaches the server");
}
