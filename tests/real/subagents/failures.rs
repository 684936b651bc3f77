//! Every way in which a subagent can fail ends in a clear failure, and leaves nothing behind.

use rustix::process::{Pid, Signal, kill_process};

use super::*;

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn a_missing_key_is_named_before_the_start_or_by_the_child() {
    let home = Home::new();
    let project = set_up(&home, "");
    let model = Model::agreeable();
    let chain = ["chain", TASK, "Go on. --model anthropic/claude-sonnet-4-5"];
    subagent(&project, &model, &chain).run().exits(2).says("Pi has no API key for anthropic");
    // With no model named there is nothing to check in advance.
    fs::remove_file(home.path(".pi/agent/models.json")).unwrap();
    project.reconcile(&["subagent", "run", TASK]).exits(2).says("Pi has no model with an API key");
    assert!(model.requests().is_empty());
    assert_cleared(&project);
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn the_parents_model_is_told_why_there_is_no_answer() {
    let cases = [
        (json!({"task": " "}), Reply::text(ANSWER), "the task is empty"),
        (json!({"task": TASK, "cwd": "gone"}), Reply::text(ANSWER), "which is no folder"),
        (json!({"task": TASK, "model": "nobody/nothing"}), Reply::text(ANSWER), "nobody"),
        (json!({"task": TASK}), Reply::Error(400), "got an error from mock/mock: 400"),
        (json!({"task": TASK}), Reply::text(""), "without a word of answer"),
    ];
    let home = Home::new();
    let project = set_up(&home, "");
    for (parameters, reply, cause) in cases {
        let result = ask(&project, &delegating(parameters, reply), &[]);
        assert!(result.starts_with("error: ") && result.contains(cause), "{result}");
        assert_cleared(&project);
    }
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn a_chain_stops_at_the_step_that_fails_and_keeps_the_answer_before_it() {
    let home = Home::new();
    let project = set_up(&home, "");
    let model =
        Model::new(|request| if request.asks("two") { Reply::Error(400) } else { Reply::text(ANSWER) });
    let run = subagent(&project, &model, &["chain", "one", "two", "three", "--format=json"]).run();
    let run = run.exits(2).says("step 2 of 3");
    assert_eq!(run.codes(), ["subagent-failed"]);
    assert!(!model.requests().iter().any(|request| request.asks("three")));
    assert_eq!(run.json()["subagents"][0]["output"], ANSWER);
    assert_cleared(&project);
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn a_child_that_is_killed_interrupted_or_stopped_is_a_failure() {
    let home = Home::new();
    let project = set_up(&home, "");
    for (how, cause) in
        [("kill", "ended without"), ("kill-pane", "stopped"), ("escape", "stopped"), ("stop", "stopped")]
    {
        let model = Model::new(|_| Reply::Hang);
        let running = subagent(&project, &model, &["run", TASK]).start();
        model.wait_for(is_childs);
        let record = record(&project);
        let inside =
            |arguments: &[&str]| tmux(&project, record["socket"].as_str().unwrap(), arguments).exits(0);
        match how {
            "kill" => {
                let pid = inside(&["display-message", "-p", "#{pane_pid}"]).stdout.trim().parse().unwrap();
                kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
            }
            "kill-pane" => drop(inside(&["kill-pane"])),
            "escape" => drop(inside(&["send-keys", "Escape"])),
            _ => {
                drop(project.reconcile(&["subagent", "stop", &record["id"].as_str().unwrap()[..8]]).exits(0))
            }
        }
        assert_eq!(running.finish().exits(2).says(cause).stdout, "", "{how}");
        assert_cleared(&project);
    }
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn a_child_that_takes_too_long_is_ended() {
    let home = Home::new();
    let project = set_up(&home, "");
    let model = Model::new(|_| Reply::Hang);
    subagent(&project, &model, &["run", TASK, "--timeout=2s"]).run().exits(2).says("had no answer after 2s");
    assert_cleared(&project);
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn a_parent_previews_its_child_and_ends_it_when_cancelled() {
    let home = Home::new();
    let project = set_up(&home, "");
    let model = delegating(json!({"task": TASK}), Reply::Hang);
    let mut parent = remote(&project, &model);
    parent.send(prompt(QUESTION));
    model.wait_for(is_childs);
    parent.wait_for(&format!("pi --attach-subagent {}", record(&project)["id"].as_str().unwrap()));
    parent.wait_for(&format!("\\n{TASK}"));
    parent.send(json!({"type": "abort"}));
    parent.wait_for(r#""type":"agent_settled""#);
    assert_cleared(&project);
    parent.finish().says("The subagent was cancelled.");
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn a_killed_parent_takes_its_child_along() {
    let home = Home::new();
    let project = set_up(&home, "");
    home.write(".pi/agent/extensions/die.js", "export default (pi) => pi.registerCommand('die', { handler: () => process.kill(process.pid, 'SIGKILL') });");
    // Pi alone, then with the reconcile that waits for the child.
    for is_alone in [true, false] {
        let model = Model::new(|_| Reply::Hang);
        let mut parent = remote(&project, &model);
        parent.send(prompt("/review it"));
        model.wait_for(is_childs);
        if is_alone {
            parent.send(prompt("/die"));
        } else {
            drop(parent);
        }
        assert_cleared(&project);
    }
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn a_new_session_says_that_it_ended_the_running_child() {
    let home = Home::new();
    let project = set_up(&home, "");
    let model = Model::new(|_| Reply::Hang);
    let mut parent = remote(&project, &model);
    parent.send(prompt("/review it"));
    model.wait_for(is_childs);
    parent.send(json!({"type": "new_session"}));
    parent.wait_for("ended with the session");
    assert_cleared(&project);
}
