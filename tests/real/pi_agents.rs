//! What gentle-shell's subagents are offered on Pi, before and after `reconcile` has run.

use serde_json::json;

use crate::drivers::{Model, Project, Reply, Supervise, pi};
use crate::support::{EXPLORE, Home};

const MCP: &str = ".pi/agent/mcp.json";
const SERVER: &str = r#"{"mcpServers": {"codegraph": {"command": "codegraph", "args": ["serve", "--mcp"]}}}"#;
const EXPLORER: &str = "gentle-ai-explore";
const GENTLE: [&str; 2] = ["--policy", "builtin:gentle-shell"];

/// An agent as gentle-ai leaves it. Returns its path.
fn agent(home: &Home, name: &str, tools: &str) -> String {
    let block =
        "<!-- gentle-ai:pi-codegraph-guidance -->\nUse the proxy.\n<!-- /gentle-ai:pi-codegraph -->\n";
    let path = format!(".pi/agent/agents/{name}.md");
    home.write(&path, format!("---\nname: {name}\ntools:{tools}\n---\n\nWalk the coast.\n\n{block}"));
    path
}

#[track_caller]
fn offered(project: &Project, agent: &str) -> Vec<String> {
    let model = Model::agreeable();
    pi::subagent(project, &model, agent, "Find the light.").exits(0);
    model.first().tools().into_iter().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs Pi and CodeGraph: tests/real/run.sh"]
fn a_subagent_is_offered_codegraph_after_apply_and_not_before_or_after_restore() {
    let home = Home::pi();
    agent(&home, EXPLORER, "\n  - \"*\": false\n  - read\n  - codegraph\n  - mcp");
    home.write(MCP, SERVER);
    let project = Project::new(&home).indexed();
    // The server works from the start, so only the configuration keeps its tool from the model.
    project.pinned("pi").args(["mcp", "list", "--json"]).run().exits(0).says("codegraph_explore");
    assert_eq!(offered(&project, EXPLORER), ["read"]);

    project.apply(&GENTLE);
    let model = Model::scripted([Reply::call(EXPLORE, json!({"query": Project::SYMBOL}))]);
    pi::subagent(&project, &model, EXPLORER, "Find the light.").exits(0);
    assert_eq!(model.first().tools(), ["read", EXPLORE]);
    assert!(model.last().results()[0].contains(Project::BODY), "{:?}", model.last().results());
    let instructions = model.first().system();
    assert!(instructions.contains("Walk the coast.") && !instructions.contains("Use the proxy."));

    project.reconcile(&["--restore"]).exits(0);
    assert_eq!(offered(&project, EXPLORER), ["read"]);
}

#[test]
#[ignore = "needs Pi and CodeGraph: tests/real/run.sh"]
fn neither_the_tool_list_nor_the_exposure_is_enough_alone() {
    let home = Home::pi();
    let path = agent(&home, EXPLORER, " read");
    home.write(MCP, SERVER);
    let project = Project::new(&home).indexed();

    for (file, before) in [&path, MCP].map(|file| (file, home.read(file))) {
        project.apply(&GENTLE);
        assert_ne!(home.read(file), before);
        home.write(file, before);
        assert_eq!(offered(&project, EXPLORER), ["read"], "with {file} put back");
    }
}

#[test]
#[ignore = "needs Pi and CodeGraph: tests/real/run.sh"]
fn the_default_policy_declares_the_server_and_keeps_it_from_reviewers() {
    let home = Home::pi();
    agent(&home, "gentle-ai-worker", " *\": false, read, bash, mcp");
    agent(&home, "jd-judge-a", " [read, \"bash\"]");
    agent(&home, "review-risk", " read, bash, mcp");
    let project = Project::new(&home).indexed();

    project.apply(&[]);

    assert_eq!(offered(&project, "gentle-ai-worker"), ["read", "bash", EXPLORE]);
    assert_eq!(offered(&project, "jd-judge-a"), ["read", "bash", EXPLORE]);
    assert_eq!(offered(&project, "review-risk"), ["read", "bash"]);
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn pi_loads_the_skill_that_the_policy_installs() {
    let home = Home::pi();
    let project = Project::new(&home);
    project.apply(&GENTLE);

    let model = Model::agreeable();
    pi::headless(&project, &model, &[], "Hello.").run().exits(0);

    assert!(model.first().system().contains("skills/codegraph-workflow/SKILL.md"));
}
