//! `brief run` with a real Pi as the child, and a scripted model.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::drivers::{ECHO_SERVER, Model, Project, Reply, Request, Supervise, pi, within};
use crate::support::{BINARY, Home, Run};

const FILE: &str = "src/coast.ts";

/// Writes `~/NAME.toml`, whose task is "Work on NAME."
fn brief(project: &Project, name: &str, file: &str, gate: &str, more: &str) {
    let keys = format!("task = 'Work on {name}.'\nallowed_files = ['{file}']\ngate_command = '{gate}'");
    project.home.write(&format!("{name}.toml"), format!("{keys}\ngate_owner = 'parent'\n{more}"));
}

fn command(project: &Project, model: &Model, names: &[&str]) -> Command {
    // This declares the model to Pi.
    pi::command(project, model);
    let mut command = project.command(BINARY);
    command
        .args(["brief", "run", "--format", "json"])
        .args(names.iter().map(|name| format!("../{name}.toml")));
    command.env("PI_PROVIDER", "mock").env("PI_MODEL", "mock");
    command
}

fn run(project: &Project, model: &Model, names: &[&str]) -> Run {
    command(project, model, names).run()
}

/// The lines that the prompt asks for, copied from it as a model would.
fn echo(request: &Request) -> String {
    let text = request.text();
    text.lines().skip_while(|line| !line.starts_with("allowed_files=")).take(5).collect::<Vec<_>>().join("\n")
}

/// Makes the calls in order, the first along with the echo, and then says its last words.
fn act(request: &Request, calls: &[(&str, Value)], last: &str) -> Reply {
    match (request.results().len(), calls.get(request.results().len()).cloned()) {
        (0, Some((tool, input))) => Reply::Both { text: echo(request), tool: tool.to_owned(), input },
        (0, None) => Reply::Text(format!("{}\n{last}", echo(request))),
        (_, Some((tool, input))) => Reply::call(tool, input),
        (_, None) => Reply::text(last),
    }
}

fn write(path: &str) -> (&'static str, Value) {
    ("write", json!({"path": path, "content": "new\n"}))
}

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({"command": command}))
}

fn verdicts(run: &Run) -> Vec<Value> {
    run.json()["briefs"].as_array().unwrap().iter().map(|brief| brief["verdict"].clone()).collect()
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn a_write_outside_the_brief_is_blocked_and_one_inside_is_accepted() {
    let home = Home::pi();
    let project = Project::new(&home);
    let server = json!({"command": "node", "args": [ECHO_SERVER, "ctx_read"], "exposure": "direct"});
    home.write(".pi/agent/mcp.json", json!({"mcpServers": {"lean-ctx": server}}).to_string());
    std::os::unix::fs::symlink("package.json", project.root.join("link")).unwrap();
    brief(&project, "one", FILE, "grep -qx new src/coast.ts", "");
    let (before, url) = (home.read("project/package.json"), format!("file://{}/package.json", project.root));
    let edit = ("edit", json!({"path": "package.json", "edits": [{"oldText": "harbour", "newText": "x"}]}));
    let paths =
        ["package.json", "@package.json", "~/stray", &url, "link", "src/../../one.toml", "@src/coast.ts"];
    let calls: Vec<_> = [edit].into_iter().chain(paths.map(write)).collect();
    let model = Model::new(move |request| act(request, &calls, "Rewrote it.\nDONE"));

    let run = run(&project, &model, &["one"]).exits(0);
    assert_eq!((home.read("project/package.json"), home.exists("stray")), (before, false));
    assert_eq!(home.read("project/src/coast.ts"), "new\n");
    assert!(model.first().asks("Work on one."));
    assert_eq!(model.last().tools(), ["read", "grep", "find", "ls", "edit", "write"]);
    assert!(model.last().results()[..7].iter().all(|result| result.contains("is outside the brief")));
    let outcome = &run.json()["briefs"][0];
    assert_eq!(
        (outcome["blocked"].as_array().unwrap().len(), &outcome["answer"]),
        (7, &json!("Rewrote it.\nDONE"))
    );
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn a_child_that_says_done_with_a_failing_gate_is_rejected() {
    let home = Home::pi();
    let project = Project::new(&home);
    brief(&project, "one", FILE, "grep -q fixed src/coast.ts", "");
    let model = Model::new(|request| act(request, &[write(FILE)], "All tests pass.\nDONE"));
    let run = run(&project, &model, &["one"]).exits(1);
    assert_eq!((run.codes(), verdicts(&run)), (vec!["gate-failed".to_owned()], vec![json!("rejected")]));
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn only_listed_commands_run_and_what_they_write_is_still_verified() {
    let home = Home::pi();
    let project = Project::new(&home);
    brief(
        &project,
        "one",
        FILE,
        "true",
        "shell = true\ncommands = ['printenv RECONCILE_CHILD', 'touch ...']",
    );
    let calls =
        ["printenv RECONCILE_CHILD", "mkdir a", "touch src/coast.ts; mkdir b", "touch stray"].map(bash);
    let model = Model::new(move |request| act(request, &calls, "DONE"));
    let run = run(&project, &model, &["one"]).exits(1).says("stray was created");
    assert_eq!(run.codes(), ["out-of-scope"]);
    assert_eq!(model.last().results()[0].trim(), "1");
    assert!(!home.exists("project/a") && !home.exists("project/b"));
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn a_guard_that_cannot_ask_blocks() {
    let home = Home::pi();
    let project = Project::new(&home);
    brief(&project, "one", FILE, "grep -qx new src/coast.ts", "");
    let copy = home.path("reconcile");
    // Not `fs::copy`: another test's fork could inherit the open file, which then cannot be run.
    project.command("cp").args([BINARY, copy.as_str()]).run().exits(0);
    let mut command = project.command(copy.as_str());
    let model = Model::new(move |request| {
        std::fs::remove_file(&copy).ok();
        act(request, &[write(FILE)], "DONE")
    });
    pi::command(&project, &model);
    command
        .args(["brief", "run", "../one.toml", "--model", "mock/mock"])
        .run()
        .exits(1)
        .says("could not be started");
    assert!(home.read("project/src/coast.ts").contains(Project::BODY));
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn a_child_without_the_echo_changes_nothing_and_one_that_stops_after_it_is_sent_on() {
    let home = Home::pi();
    let project = Project::new(&home);
    brief(&project, "one", FILE, "true", "");
    let silent = Model::scripted([Reply::call("write", write(FILE).1), Reply::text("DONE")]);
    assert_eq!(run(&project, &silent, &["one"]).exits(1).codes(), ["echo-missing"]);
    assert!(home.read("project/src/coast.ts").contains(Project::BODY));

    let halting =
        Model::new(|request| match (request.asks("Carry on with the brief"), request.results().len()) {
            (false, _) => Reply::Text(echo(request)),
            (true, 0) => Reply::call("write", write(FILE).1),
            (true, _) => Reply::text("DONE"),
        });
    run(&project, &halting, &["one"]).exits(0);
    assert_eq!(home.read("project/src/coast.ts"), "new\n");
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn a_model_error_a_hang_and_endless_talk_are_failures_even_if_the_gate_would_pass() {
    let home = Home::pi();
    let project = Project::new(&home);
    brief(&project, "one", FILE, "true", "");
    run(&project, &Model::new(|_| Reply::Error(400)), &["one"]).exits(1).says("the mock model refuses");
    let talker = Model::new(|request| Reply::Text(echo(request)));
    run(&project, &talker, &["one"]).exits(1).says("without saying DONE or ABORT");
    brief(&project, "one", FILE, "true", "timeout = 5");
    assert_eq!(run(&project, &Model::scripted([Reply::Hang]), &["one"]).exits(1).codes(), ["child-timeout"]);
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn a_missing_key_or_an_unknown_model_is_said_plainly() {
    let home = Home::pi();
    let project = Project::new(&home);
    brief(&project, "one", FILE, "true", "");
    let run = |options: &[&str]| {
        project.reconcile(&[&["brief", "run", "../one.toml", "--format", "json"], options].concat())
    };
    assert_eq!(run(&[]).exits(2).codes(), ["no-key"]);
    run(&["--model", "anthropic/any"]).exits(2).says("no API key for anthropic");
    assert_eq!(run(&["--model", "nobody/nothing"]).exits(2).says("nobody").codes(), ["child-unstarted"]);
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn lanes_run_side_by_side_each_held_to_its_own_files() {
    let home = Home::pi();
    let project = Project::new(&home);
    brief(&project, "one", FILE, "grep -qx new src/coast.ts", "allowed_new_files = ['made.txt']");
    brief(&project, "two", "package.json", "grep -qx new package.json", "");
    brief(&project, "three", "made.txt", "test -f made.txt", "after = ['one.toml']");
    let arrived = AtomicUsize::new(0);
    let model = Model::new(move |request| {
        // Neither of the first two gets an answer until both have asked.
        arrived.fetch_add(1, Ordering::SeqCst);
        match within(Duration::from_secs(90), || arrived.load(Ordering::SeqCst) >= 2) {
            false => Reply::Error(400),
            true if request.asks("Work on one.") => {
                act(request, &["package.json", FILE, "made.txt"].map(write), "DONE")
            }
            true if request.asks("Work on two.") => act(request, &[write("package.json")], "DONE"),
            true => act(request, &[("read", json!({"path": "made.txt"}))], "DONE"),
        }
    });
    let run = run(&project, &model, &["three", "one", "two"]).exits(0);
    assert_eq!(verdicts(&run), ["accepted"; 3]);
    assert!(run.json()["briefs"][1]["blocked"][0].as_str().unwrap().starts_with("package.json is outside"));
    assert!(model.last().asks("Work on three.") && model.last().results()[0].starts_with("new"));
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn after_an_abort_dependants_are_skipped_and_other_lanes_go_on() {
    let home = Home::pi();
    let project = Project::new(&home);
    brief(&project, "one", FILE, "true", "");
    brief(&project, "two", "package.json", "true", "");
    brief(&project, "three", FILE, "true", "after = ['one.toml']");
    let model = Model::new(|request| {
        act(request, &[], if request.asks("Work on one.") { "ABORT: no such code" } else { "DONE" })
    });
    let run = run(&project, &model, &["one", "two", "three"]).exits(1).says("no such code");
    assert_eq!(verdicts(&run), ["rejected", "accepted", "skipped"]);
    assert_eq!(model.requests().len(), 2);
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn a_killed_run_takes_the_childs_command_along() {
    let home = Home::pi();
    let project = Project::new(&home);
    home.write("slow.sh", "echo $$ > ../pid; exec sleep 600\n");
    brief(&project, "one", FILE, "true", "shell = true\ncommands = ['sh ../slow.sh']");
    let model = Model::new(|request| act(request, &[bash("sh ../slow.sh")], "DONE"));
    let mut run = command(&project, &model, &["one"]).spawn().unwrap();
    assert!(within(Duration::from_secs(60), || home.exists("pid") && home.read("pid").ends_with('\n')));
    let program = format!("/proc/{}/exe", home.read("pid").trim());

    run.kill().and_then(|()| run.wait()).unwrap();

    assert!(within(Duration::from_secs(20), || !std::path::Path::new(&program).exists()));
}
