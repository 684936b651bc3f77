//! One policy furnishes an empty home, and each harness runs what it delivered.

use serde_json::json;

use crate::drivers::{Model, Project, Reply, Request, Supervise, claude, dsh, pi};
use crate::support::Home;

const TASK: &str = "Find the light.";
const PROMPT: &str = "Walk the coast: it's \"long\".";
const COMMAND: &str = "Ship the lantern.";

/// Writes the policy and its sources, and applies it.
fn furnish(project: &Project) {
    let agent = format!(
        "---\nname: walker\ndescription: Use when: lost\ntools: Read, Grep, Glob, Bash\ndisallowedTools: Bash\n\
         color: red\nmodel: inherit\n---\n\n{PROMPT}\n\nThen rest.\n"
    );
    let home = project.home;
    home.write(".config/reconcile/agents/walker.md", agent)
        .write(".config/reconcile/commands/ship.md", COMMAND);
    home.policy(&format!(
        "[files.commands]\nsource = 'commands'\nclaude.to = 'commands'\npi.to = 'prompts'\n\
         [agents.team]\nsource = 'agents'\nclaude.header.set.model = 'claude-walker'\n\
         pi.header.set.model = 'mock/walker'\ndsh.header.set.model = 'deepseek-walker'\n\
         [agents.packaged]\nharness = ['pi']\nmatch = ['delegate']\nheader.set.model = 'mock/walker'\n\
         [settings.runner]\nharness = ['pi']\nkey = ['packages']\nadd = [{}]",
        json!(pi::package("pi-subagents"))
    ));
    project.apply(&[]);
    project.reconcile(&["--check"]).exits(0);
}

/// A model that makes one call in the main session, and nothing else.
fn delegating(call: Reply) -> Model {
    Model::new(move |request| {
        if request.asks("Delegate.") && request.results().is_empty() {
            call.clone()
        } else {
            Reply::text("Done.")
        }
    })
}

#[track_caller]
fn assert_is_the_walker(model: &Model, tools: &[&str], its_model: &str) {
    let child = model.find(|request| request.system().contains(PROMPT));
    let mut offered = child.tools();
    // pi-subagents gives every child this way to ask its parent.
    offered.retain(|tool| *tool != "contact_supervisor");
    offered.sort_unstable();
    assert_eq!(offered, tools);
    assert_eq!(child.body["model"], its_model);
}

fn run_pi(project: &Project, model: &Model, prompt: &str) {
    let mut command = pi::headless(project, model, &["--exclude-tools", "subagents_enable"], prompt);
    project.home.edit(".pi/agent/models.json", r#"{"id":"mock"}"#, r#"{"id":"mock"},{"id":"walker"}"#);
    command.run().exits(0);
}

#[test]
#[ignore = "needs Claude Code, Pi and pi-subagents: tests/real/run.sh"]
fn one_policy_furnishes_an_empty_home_and_a_restore_empties_it() {
    let home = Home::pi();
    let project = Project::new(home.folder(".claude"));
    let empty = home.tree();
    furnish(&project);
    let delivered: Vec<_> = home.tree().into_keys().filter(|path| !empty.contains_key(path)).collect();
    home.restore();
    assert_eq!(home.tree(), empty);
    furnish(&project);

    let model = delegating(claude::delegate("walker", TASK));
    claude::headless(&project, &model, &[], "Delegate.").run().exits(0);
    assert_is_the_walker(&model, &["Glob", "Grep", "Read"], "claude-walker");
    let model = Model::agreeable();
    claude::headless(&project, &model, &[], "/ship").run().exits(0);
    assert!(model.first().asks(COMMAND));

    let launch = |agent| Reply::call("subagent", json!({"agent": agent, "task": TASK, "async": false}));
    let model = delegating(launch("walker"));
    run_pi(&project, &model, "Delegate.");
    assert_is_the_walker(&model, &["find", "grep", "read"], "walker");
    let model = delegating(launch("delegate"));
    run_pi(&project, &model, "Delegate.");
    assert_eq!(model.find(|request: &Request| request.asks(TASK)).body["model"], "walker");
    let model = Model::agreeable();
    run_pi(&project, &model, "/ship");
    assert!(model.first().asks(COMMAND));

    // The harnesses have written files of their own by now.
    home.restore();
    let left: Vec<_> = delivered.iter().filter(|path| home.exists(path)).collect();
    assert!(left.is_empty(), "{left:?}");
}

#[test]
#[ignore = "needs DSH: tests/real/run.sh"]
fn dsh_runs_a_delivered_agent_with_its_text_tools_and_model() {
    let home = Home::new();
    let project = Project::new(&home);
    project.pinned("dsh").args(["--profile", "headless", "--dump-config"]).run().exits(0);
    furnish(&project);

    let model = delegating(dsh::delegate("walker", TASK));
    dsh::headless(&project, &model, &[], "Delegate.").run().exits(0);

    assert_is_the_walker(&model, &["glob", "grep", "read"], "deepseek-walker");
}
