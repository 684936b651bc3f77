//! What Claude Code and `codegraph install` make of the files that `reconcile` writes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::{Value, json};

use crate::claude_doctor::offered;
use crate::drivers::{ECHO_SERVER, Model, Project, Reply, Request, Supervise, claude};
use crate::support::{EXPLORE, Home};

const SERVERS: &str = ".claude.json";
const SETTINGS: &str = ".claude/settings.json";
const SCOUT: &str = ".claude/agents/scout.md";
const BUILT_IN: &str = "extends = ['builtin:claude-codegraph']\n";
const TASK: &str = "Find the light.";

fn home(policy: &str) -> Home {
    let home = Home::new();
    home.policy(policy)
        .write(SCOUT, "---\nname: scout\ndescription: Scouts.\ntools: Read, Grep\n---\nWalk.\n");
    home
}

/// Runs a session whose subagent makes one call, and returns that subagent's tools and its result.
#[track_caller]
fn scouting(project: &Project, call: Reply) -> (Vec<String>, String) {
    let model = Model::new(move |request| match (request.asks(TASK), request.results().is_empty()) {
        (false, true) => claude::delegate("scout", TASK),
        (true, true) => call.clone(),
        _ => Reply::text("All done."),
    });
    claude::headless(project, &model, &[], "Hello.").run().exits(0).says("All done.");
    let scout = model.find(|request| request.asks(TASK) && !request.results().is_empty());
    (scout.tools().into_iter().map(str::to_owned).collect(), scout.results().concat())
}

#[test]
#[ignore = "needs Claude Code and CodeGraph: tests/real/run.sh"]
fn codegraph_is_offered_after_apply_and_claude_code_starts_after_a_prune_and_a_restore() {
    let home = home(BUILT_IN);
    let project = Project::new(&home).indexed();
    let explore = || scouting(&project, Reply::call(EXPLORE, json!({"query": Project::SYMBOL})));
    assert_eq!(explore().0, ["Read", "Grep"]);

    for undo in ["--apply", "--restore"] {
        home.policy(BUILT_IN);
        project.apply(&[]);
        assert_eq!(offered(&project, EXPLORE), [true, true]);
        let (tools, result) = explore();
        assert_eq!(tools, ["Read", EXPLORE, "Grep"]);
        assert!(result.contains(Project::BODY), "{result}");
        project.reconcile(&["doctor"]).exits(0);

        home.policy("");
        project.reconcile(&[undo]).exits(0);
        assert_eq!(explore().0, ["Read", "Grep"]);
        assert_eq!(home.json(SERVERS).get("mcpServers"), None);
    }
}

#[test]
#[ignore = "needs Claude Code and CodeGraph: tests/real/run.sh"]
fn codegraph_asks_for_its_tool_to_be_loaded_and_the_doctor_knows() {
    let home = home(BUILT_IN);
    let project = Project::new(&home).indexed();
    project.apply(&[]);
    let server = json!({"command": "codegraph", "args": ["serve", "--mcp"]});
    home.write(SERVERS, json!({"mcpServers": {"codegraph": server}}).to_string());
    project.reconcile(&["doctor"]).exits(0);

    // Claude Code does not wait for such a server. It hands a late one's tool over in a message.
    let has_tool = |request: &Request| {
        let addition = json!({"type": "tool_reference", "name": EXPLORE});
        let messages = request.body["messages"].as_array().unwrap().iter();
        let mut blocks = messages.filter_map(|message| message["content"].as_array()).flatten();
        request.offers(EXPLORE)
            || blocks.any(|block| block["type"] == "tool_addition" && block["tool"] == addition)
    };
    let model = Model::new(move |request| match has_tool(request) || request.results().len() > 30 {
        true => Reply::text("Done."),
        false => Reply::call("Bash", json!({"command": "sleep 1"})),
    });
    claude::headless(&project, &model, &["--allowedTools", "Bash"], "Hello.").run().exits(0);
    assert!(has_tool(&model.last()) && model.last().offers("ToolSearch"));
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn codegraph_install_and_the_policy_agree_in_both_orders() {
    for install_first in [true, false] {
        let home = home(&format!("{BUILT_IN}[mcp.codegraph]\nexisting = 'replace'\n"));
        let project = Project::new(&home);
        let install = || project.pinned("codegraph").args(["install", "-t", "claude", "-y"]).run().exits(0);
        let apply = || project.reconcile(&["--apply"]).exits(0);
        let [first, second]: [&dyn Fn() -> _; 2] =
            if install_first { [&install, &apply] } else { [&apply, &install] };
        let shared = || (home.read(SERVERS), home.json(SETTINGS)["permissions"].clone());
        first();
        let before = shared();

        second();

        assert_eq!(shared(), before);
        project.reconcile(&["--check", "--strict"]).exits(0);
    }
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn references_permissions_hiding_skills_and_blocks_take_effect() {
    let home = home(&format!(
        "[mcp.echo]\ncommand = 'node'\nargs = ['{ECHO_SERVER}', 'ping', 'pong']\nenv.SAID = '<${{HOME}}> $HOME'\n\
         expose = {{ ping = 'direct', pong = 'hidden' }}\nallow = true\n\
         [agents.a]\ntools.add = ['mcp__echo']\ntools.remove = ['Grep']\n\
         [skills.tide]\nsource = 'tide'\n\
         [blocks.b]\nin = ['instructions']\nstart = '<!-- a -->'\nend = '<!-- z -->'\ncontent = 'Mind the reef.'\n"
    ));
    home.write(
        ".config/reconcile/tide/SKILL.md",
        "---\nname: tide\ndescription: Reads the tide table.\n---\nRead.\n",
    );
    let project = Project::new(&home);
    project.reconcile(&["--apply"]).exits(0);

    let (tools, result) = scouting(&project, Reply::call("mcp__echo__ping", json!({})));
    assert_eq!(tools, ["Read", "mcp__echo__ping"]);
    assert!(result.contains(&format!("<{}> $HOME", home.root)), "{result}");
    let model = Model::agreeable();
    claude::headless(&project, &model, &[], "Hello.").run().exits(0);
    assert!(
        ["Mind the reef.", "Reads the tide table."].iter().all(|text| model.first().text().contains(text))
    );
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn a_tool_removed_from_an_agent_without_a_list_is_all_that_it_loses() {
    let home = home("[agents.a]\ntools.remove = ['Bash']\n");
    home.edit(SCOUT, "tools: Read, Grep\n", "");
    let project = Project::new(&home);
    let tools =
        || scouting(&project, Reply::call("Read", json!({"file_path": project.root.join("package.json")}))).0;
    let mut before = tools();
    before.remove(before.iter().position(|tool| tool == "Bash").unwrap());

    project.reconcile(&["--apply"]).exits(0);

    // Without Bash to search with, Claude Code supplies its own tools for that.
    assert_eq!(
        tools().into_iter().filter(|tool| tool != "Grep" && tool != "Glob").collect::<Vec<_>>(),
        before
    );
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn no_update_is_lost_beside_a_claude_code_that_keeps_writing() {
    let home = home("");
    home.write(SERVERS, json!({"padding": "x".repeat(2_000_000)}).to_string());
    let project = Project::new(&home);
    let (model, done) = (Model::agreeable(), AtomicBool::new(false));
    let mut names = Vec::new();
    thread::scope(|scope| {
        let theirs = scope.spawn(|| {
            let added = (0..).take_while(|n| *n < 10 || !done.load(Ordering::SeqCst) && *n < 200).map(|n| {
                let name = format!("theirs{n}");
                let add = ["mcp", "add", "--scope", "user", &name, "true"];
                claude::command(&project, &model).args(add).run().exits(0);
                name
            });
            added.collect::<Vec<_>>()
        });
        for n in 0..25 {
            names.push(format!("ours{n}"));
            home.policy(
                &names.iter().map(|name| format!("[mcp.{name}]\ncommand = 'true'\n")).collect::<String>(),
            );
            let report = project.reconcile(&["--apply", "--format", "json"]).exits(0).json();
            // An earlier server that had been lost would be added again here.
            assert_eq!(report["changes"][0]["edits"].as_array().unwrap().len(), 1, "{report}");
        }
        done.store(true, Ordering::SeqCst);
        names.extend(theirs.join().unwrap());
    });

    let state = home.json(SERVERS);
    assert_eq!(
        names.iter().filter(|name| state["mcpServers"].get(name).is_none()).collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn an_edit_survives_the_later_write_of_a_session_that_was_running() {
    let home = home("[mcp.ours]\ncommand = 'true'\n");
    home.write(".claude/skills/tide/SKILL.md", "---\nname: tide\ndescription: Tides.\n---\nRead.\n");
    let project = Project::new(&home);
    let (applied, wait) = std::sync::mpsc::channel::<()>();
    let wait = std::sync::Mutex::new(wait);
    // Claude Code counts the uses of a skill in .claude.json.
    let model = Model::new(move |request| {
        match request.results().is_empty() && wait.lock().unwrap().recv().is_ok() {
            true => Reply::call("Skill", json!({"skill": "tide"})),
            false => Reply::text("Done."),
        }
    });
    let session = claude::headless(&project, &model, &["--allowedTools", "Skill"], "Hello.").start();
    model.wait_for(|_| true);

    project.reconcile(&["--apply"]).exits(0);
    let ours = home.read(SERVERS);
    applied.send(()).unwrap();
    session.finish().exits(0);

    assert_ne!(home.read(SERVERS), ours);
    assert_eq!(home.json(SERVERS)["mcpServers"]["ours"]["command"], "true");
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn settings_are_called_void_exactly_when_claude_code_ignores_them() {
    let home = home("[settings.a]\nkey = ['autoUpdatesChannel']\nvalue = 'stable'\n");
    let project = Project::new(&home);
    let samples = json!([
        {"model": "opus", "unknown": 5, "env": {"A": 1}, "effortLevel": 5, "cleanupPeriodDays": 1.0},
        {"permissions": {"allow": [5]}, "hooks": {"SessionStart": 5, "PreToolUse": []}, "attribution": false},
        {"statusLine": {"type": "command", "command": "date"}, "enableAllProjectMcpServers": null},
        {"model": 5}, {"model": null}, {"cleanupPeriodDays": 0}, {"cleanupPeriodDays": 1.5},
        {"feedbackSurveyRate": 2}, {"permissions": {"allow": "Read"}}, {"permissions": {"defaultMode": "yes"}},
        {"statusLine": {"command": "date"}}, {"enabledPlugins": {"a@b": "on"}}, {"availableModels": [4]},
        {"sandbox": {"filesystem": {"allowRead": "/srv"}}}, {"hooks": {"PreToolUse": 5}}, {"env": []},
        {"hooks": {"PreToolUse": [{"matcher": "Bash"}]}}, {"hooks": {"PreToolUse": [{"hooks": 5}]}},
        {"hooks": {"PreToolUse": [{"hooks": [{"command": "date"}]}]}},
        {"hooks": {"PreToolUse": [{"matcher": 5, "hooks": []}]}},
        {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "date"}]}]}},
    ]);
    for sample in samples.as_array().unwrap().iter().map(Value::to_string) {
        home.write(SETTINGS, &sample);
        let codes = project.reconcile(&["--apply", "--format", "json"]).exits(0).codes();
        let doctor = claude::command(&project, &Model::agreeable()).arg("doctor").run();
        assert_eq!(codes == ["settings-void"], !doctor.stdout.contains("channel: stable"), "{sample}");
    }
}
