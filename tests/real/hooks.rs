//! The installed hooks, run by the harnesses themselves.

use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::json;

use crate::drivers::{Model, Project, Reply, Request, Supervise, claude, dsh, pi, within};
use crate::support::{BINARY, EXPLORE, Home, POLICY};

pub const NOTICE: &str = "[codegraph-index]";
const TASK: &str = "How does lighthouse work?";
const PATIENCE: Duration = Duration::from_secs(90);
const DSH_SCOUT: &str = "- insert:\n    - id: scout\n      name: '@deepseek-ai/dsh-tool-subagent'\n      \
                         config: {provider: spawn, toolName: scout, toolFilter: {allow: [read]}}\n";

type Headless = fn(&Project, &Model, &[&str], &str) -> Command;
const HARNESSES: [(Headless, &str); 3] = [
    (pi::headless, ".pi/agent/mcp.json"),
    (dsh::headless, ".dsh/AGENTS.md"),
    (claude::headless, ".claude/agents/scout.md"),
];

/// All three harnesses under the default policy, each with a subagent that only reads.
pub fn set_up(home: &Home) -> Project<'_> {
    let project = Project::new(home);
    project.pinned("dsh").args(["--profile", "headless", "--dump-config"]).run().exits(0);
    home.write(".dsh/cordis.patch.yml", DSH_SCOUT);
    home.write(".dsh/AGENTS.md", "Be brief.\n\n<!-- CODEGRAPH_START -->\nOld.\n<!-- CODEGRAPH_END -->\n");
    home.write(".pi/agent/mcp.json", r#"{"mcpServers": {}}"#);
    for (name, tools) in [("gentle-ai-explore", "read, grep"), ("gentle-ai-worker", "read, edit")] {
        home.write(
            &format!(".pi/agent/agents/{name}.md"),
            format!("---\nname: {name}\ntools: {tools}\n---\nYou are {name}.\n"),
        );
    }
    home.write(
        ".claude/agents/scout.md",
        "---\nname: scout\ndescription: Scouts.\ntools: Read, Grep\n---\nScout.\n",
    );
    let scouts = format!("[agents.scouts]\nharness = ['dsh']\nmatch = ['scout']\ntools.add = ['{EXPLORE}']");
    home.policy(&format!(
        "extends = ['builtin:codegraph']\n{scouts}\n[session]\ncommand = {}",
        json!(BINARY)
    ));
    project
}

fn warm(project: &Project) {
    project.reconcile(&["--apply", "--wait"]).exits(0);
    project.wait_for_daemon();
}

fn answers(project: &Project) -> bool {
    project.reconcile(&["index", "ask", Project::SYMBOL]).stdout.contains(Project::BODY)
}

fn delegating(delegation: Reply) -> Model {
    Model::new(move |request| match !request.asks(TASK) && request.results().is_empty() {
        true => delegation.clone(),
        false => Reply::text("Done."),
    })
}

pub fn count(request: &Request, text: &str) -> usize {
    request.text().matches(text).count()
}

#[test]
#[ignore = "needs the harnesses and CodeGraph: tests/real/run.sh"]
fn each_harness_repairs_drift_when_it_starts() {
    let home = Home::new();
    let project = set_up(&home);
    home.write(POLICY, home.read(POLICY) + "\n[index]\ncreate = 'never'\n");
    let drifted = HARNESSES.map(|(_, file)| home.read(file));
    project.apply(&[]);
    for ((headless, file), drifted) in HARNESSES.into_iter().zip(drifted) {
        let (right, model) = (home.read(file), Model::agreeable());
        assert_ne!(right, drifted);
        home.write(file, drifted);

        headless(&project, &model, &[], "Hello.").run().exits(0);

        assert_eq!(home.read(file), right);
        assert!(
            model.first().offers(EXPLORE)
                && count(&model.first(), NOTICE) + count(&model.first(), "Old.") == 0,
            "{file}"
        );
    }
}

#[test]
#[ignore = "needs the harnesses and CodeGraph: tests/real/run.sh"]
fn every_harness_starts_without_the_program_with_a_broken_policy_and_after_a_restore() {
    let home = Home::new();
    let project = set_up(&home);
    let all_start = || {
        HARNESSES.map(|(headless, _)| {
            let model = Model::agreeable();
            let run = headless(&project, &model, &[], "Hello.").run().exits(0);
            assert!(model.first().asks("Hello."));
            run.stderr
        })
    };
    project.apply(&[]);
    home.write(POLICY, "version = [");
    assert!(all_start()[..2].iter().all(|stderr| stderr.contains("policy.toml:1")));

    home.policy("[session]\ncommand = 'no-such-program'").apply();
    assert!(all_start()[..2].iter().all(|stderr| stderr.contains("no-such-program could not be started")));

    std::fs::remove_file(home.path(".dsh/profiles/headless/reconcile-hook.mjs")).unwrap();
    dsh::headless(&project, &Model::agreeable(), &[], "Hello.").run().exits(0);
    home.restore();
    assert!(all_start().iter().all(|stderr| !stderr.contains("reconcile")));
}

#[test]
#[ignore = "needs Claude Code and CodeGraph: tests/real/run.sh"]
fn a_clone_gets_its_index_after_the_hook_has_returned_and_only_if_it_opted_in() {
    let home = Home::new();
    let project = set_up(&home);
    project.apply(&[]);
    claude::headless(&project, &Model::agreeable(), &[], "Hello.").run().exits(0);
    assert!(!project.root.join(".codegraph").exists());

    project.write(".codegraph/.gitignore", "*\n!.gitignore\n");
    let model = Model::agreeable();
    claude::headless(&project, &model, &[], "Hello.").run().exits(0);

    assert_eq!(count(&model.first(), "building this project's index"), 1);
    let explore = || project.pinned("codegraph").args(["explore", Project::SYMBOL]).run().stdout;
    let is_built = || {
        home.exists("project/.codegraph/codegraph.db")
            && !home.exists("project/.codegraph/reconcile-building")
    };
    assert!(within(PATIENCE, is_built) && explore().contains(Project::BODY));
}

#[test]
#[ignore = "needs Pi and CodeGraph: tests/real/run.sh"]
fn pi_shows_each_step_and_tells_the_model_once() {
    let home = Home::new();
    let project = set_up(&home);
    project.apply(&[]);
    let model = Model::agreeable();
    let start = |options: &[&str], notices: [&str; 3]| {
        let mut session = pi::command(&project, &model)
            .args(["--mode", "rpc", "--no-session"])
            .args(options)
            .stdin(Stdio::piped())
            .start();
        notices.into_iter().for_each(|notice| session.wait_for(notice));
        session
    };
    // A server that starts during the build can end up serving alone, and then there is no warm-up.
    start(&["--no-mcp"], ["creating the CodeGraph index", "index created", "CodeGraph ready"]).finish();
    project.reconcile(&["--apply", "--wait"]).exits(0);
    let mut session = start(&[], ["syncing the CodeGraph index", "index synced", "CodeGraph ready"]);
    for prompt in ["First.", "Second."] {
        session.send(json!({"type": "prompt", "message": prompt, "streamingBehavior": "followUp"}));
        model.wait_for(|request| request.asks(prompt));
        session.wait_for("agent_settled");
    }
    session.finish().says(r#""display":true"#);

    assert_eq!(
        [NOTICE, "[skill:codegraph-workflow]", Project::BODY].map(|text| count(&model.last(), text)),
        [1, 1, 0]
    );
}

#[test]
#[ignore = "needs Pi and CodeGraph: tests/real/run.sh"]
fn a_pi_explorer_begins_with_an_answer_and_a_worker_with_a_reminder() {
    let home = Home::new();
    let project = set_up(&home);
    warm(&project);
    for (agent, expected) in
        [("gentle-ai-explore", [true, true, false]), ("gentle-ai-worker", [true, false, true])]
    {
        let model = Model::agreeable();
        pi::subagent(&project, &model, agent, TASK).says(r#""display":false"#);
        assert_eq!(
            [NOTICE, Project::BODY, "[skill:"].map(|text| count(&model.first(), text) > 0),
            expected,
            "{agent}"
        );
    }
}

#[test]
#[ignore = "needs DSH, Claude Code and CodeGraph: tests/real/run.sh"]
fn subagents_of_claude_code_and_dsh_begin_with_an_answer() {
    let home = Home::new();
    let project = set_up(&home);
    let long: String = (0..400)
        .map(|line| format!("  console.log('lighthouse beam {line} sweeps over the harbour');\n"))
        .collect();
    project.write("src/beam.ts", format!("export function lighthouseBeam() {{\n{long}}}\n"));
    warm(&project);
    let cases: [(Headless, _, _); 4] = [
        (claude::headless, claude::delegate("scout", TASK), true),
        (claude::headless, claude::delegate("Explore", TASK), true),
        (claude::headless, claude::delegate("general-purpose", TASK), false),
        (dsh::headless, dsh::delegate("scout", TASK), true),
    ];
    for (index, (headless, delegation, prefetched)) in cases.into_iter().enumerate() {
        let model = delegating(delegation);
        headless(&project, &model, &[], "Hello.").run().exits(0);
        let child = model.find(|request| request.asks(TASK));
        assert_eq!(
            (count(&child, NOTICE), count(&child, "export function lighthouse") > 0),
            (1, prefetched),
            "case {index}"
        );
        assert_eq!((count(&model.first(), NOTICE), count(&model.last(), NOTICE)), (1, 1), "case {index}");
    }
}

#[test]
#[ignore = "needs Claude Code and CodeGraph: tests/real/run.sh"]
fn a_resumed_claude_session_is_not_told_again() {
    let home = Home::new();
    let project = set_up(&home).indexed();
    warm(&project);
    let model = Model::agreeable();
    claude::command(&project, &model).args(["--print", "First."]).run().exits(0);
    claude::command(&project, &model).args(["--print", "--continue", "Second."]).run().exits(0);
    assert!(model.last().asks("First.") && model.last().asks("Second."));
    assert_eq!(count(&model.last(), NOTICE), 1);
}

#[test]
#[ignore = "needs the harnesses and CodeGraph: tests/real/run.sh"]
fn all_three_harnesses_use_one_project_at_the_same_time() {
    let home = Home::new();
    let project = set_up(&home).indexed();
    project.apply(&[]);
    // Each session asks CodeGraph and then waits on its model, so all three are attached at once.
    let asking = || {
        Model::new(|request| match request.results().is_empty() {
            true => Reply::call(EXPLORE, json!({"query": Project::SYMBOL})),
            false => Reply::Hang,
        })
    };
    let models = [asking(), asking(), asking()];
    let mut sessions: Vec<_> = HARNESSES
        .iter()
        .zip(&models)
        .map(|((headless, _), model)| headless(&project, model, &[], "Hello.").start())
        .collect();
    for model in &models {
        let answered = model.wait_for(|request| !request.results().is_empty());
        assert!(answered.results()[0].contains(Project::BODY), "{:?}", answered.results());
    }
    assert!(sessions.iter_mut().all(|session| !session.has_ended()));
    assert!(home.read("project/.codegraph/writer.pid").contains("daemon"));
}

#[test]
#[ignore = "needs Pi and CodeGraph: tests/real/run.sh"]
fn an_explorer_that_finds_no_daemon_gets_nothing_and_warms_one_for_the_next() {
    let home = Home::new();
    let project = set_up(&home).indexed();
    project.apply(&[]);
    let event =
        json!({"child": true, "first": true, "prompt": TASK, "argv": ["--tools", format!("read,{EXPLORE}")]});
    home.write("event.json", event.to_string());
    let prompt = || {
        project
            .command(BINARY)
            .args(["hook", "pi", "prompt"])
            .stdin(std::fs::File::open(home.path("event.json")).unwrap())
            .run()
    };

    prompt().exits(0).never_says(Project::BODY);

    assert!(within(PATIENCE, || project.daemon().is_some() && answers(&project)));
    prompt().says(Project::BODY);
    project.reconcile(&["index", "status"]).says("skipped-no-daemon");
}
