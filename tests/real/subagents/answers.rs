//! What a subagent is given, and what comes back.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

fn sessions(home: &Home) -> Vec<(String, Value)> {
    let files = walkdir::WalkDir::new(home.path(".pi/agent/sessions")).into_iter().flatten();
    let header =
        |path: &std::path::Path| serde_json::from_str(fs::read_to_string(path).ok()?.lines().next()?).ok();
    files.filter_map(|file| Some((file.path().display().to_string(), header(file.path())?))).collect()
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn a_child_holds_its_parents_conversation_and_its_answer_reaches_the_parents_model() {
    let home = Home::named("a home; #{odd}");
    let project = set_up(&home, "");
    home.write(".pi/agent/APPEND_SYSTEM.md", "Always be kind.");
    let model = delegating(json!({"task": TASK}), Reply::text(ANSWER));
    assert_eq!(ask(&project, &model, &[]), ANSWER);

    let child = model.find(is_childs);
    assert!(child.asks(QUESTION) && child.asks(TASK) && child.text().contains("Always be kind."));
    assert!(child.offers("bash") && !child.offers("subagent"), "{:?}", child.tools());
    let sessions = sessions(&home);
    let (forks, parents): (Vec<_>, Vec<_>) =
        sessions.iter().partition(|(_, header)| header["parentSession"].is_string());
    assert_eq!((forks.len(), forks[0].1["parentSession"].as_str()), (1, Some(parents[0].0.as_str())));
    assert_cleared(&project);
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn a_role_command_runs_with_the_roles_prompt_and_tools_and_the_model_that_ends_it() {
    let home = Home::new();
    let project = set_up(&home, "[roles.find]\nmodel = 'mock/mock'");
    let model = Model::scripted([Reply::text(ANSWER)]);
    let mut command = pi::command(&project, &model);
    home.edit(".pi/agent/models.json", r#"{"id":"mock"}"#, r#"{"id":"mock"},{"id":"other"}"#);
    command.args(["--print", "/find uses of src/coast.ts mock/other:low", "And now?"]).run().exits(0);

    let child = model.first();
    assert!(
        child.asks("uses of src/coast.ts")
            && !child.asks("mock/other")
            && child.text().contains("You locate code")
    );
    assert_eq!(
        (child.body["model"].as_str(), child.tools()),
        (Some("other"), vec!["read", "grep", "find", "ls"])
    );
    assert!(model.last().asks(ANSWER) && model.last().asks("And now?"), "{}", model.last().text());
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn each_step_of_a_chain_forks_the_one_before_and_shares_its_folder() {
    let home = Home::new();
    let project = set_up(&home, "");
    let model = Model::new(|request| {
        let text = request.text();
        let folder =
            text.split("Save to ").nth(1).and_then(|rest| rest.split(' ').next()).unwrap_or_default();
        match (is_childs(request), request.asks("Read it back"), request.results().len()) {
            (false, ..) => Reply::text("Noted."),
            (_, false, 0) => {
                Reply::call("write", json!({"path": format!("{folder}/note"), "content": "buoy"}))
            }
            (_, false, _) => Reply::text("First step done."),
            (_, true, 1) => Reply::call("read", json!({"path": format!("{folder}/note")})),
            (_, true, _) => Reply::text(&format!("The note says {}.", request.results()[1])),
        }
    });
    let chain = "/chain Save to {chain_dir} a note | /find Read it back";
    pi::command(&project, &model).args(["--print", QUESTION, chain, "And now?"]).run().exits(0);

    let second = model.find(|request| request.asks("Read it back"));
    assert!(second.asks(QUESTION) && second.text().contains("First step done.") && !second.offers("write"));
    assert!(!is_childs(&model.last()) && model.last().asks("The note says buoy."), "{}", model.last().text());
    assert_cleared(&project);
}

/// The sorted tools of the subagent that was given a task.
fn tools_for(model: &Model, task: &str) -> Vec<String> {
    let request = model.find(|request| is_childs(request) && request.asks(task));
    let mut tools: Vec<_> = request.tools().into_iter().map(str::to_owned).collect();
    tools.sort();
    tools
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn a_step_without_a_role_has_pis_default_tools() {
    let server = json!({"command": "node", "args": [crate::drivers::ECHO_SERVER, "tide"]});
    for (settings, servers) in
        [(json!({}), json!({})), (json!({"defaultTools": ["+ls", "-bash"]}), json!({"echo": server}))]
    {
        let home = Home::new();
        home.write(".pi/agent/settings.json", settings.to_string());
        home.write(".pi/agent/mcp.json", json!({"mcpServers": servers}).to_string());
        let project = set_up(&home, "");
        let model = Model::new(|request| {
            if request.asks("write built.txt") && request.results().is_empty() {
                return Reply::call("write", json!({"path": "built.txt", "content": "built"}));
            }
            Reply::text("Done.")
        });
        subagent(&project, &model, &["run", TASK]).run().exits(0);
        subagent(&project, &model, &["chain", "/plan the pier", "write built.txt"]).run().exits(0);

        assert_eq!(home.read("project/built.txt"), "built");
        assert!(!tools_for(&model, "the pier").contains(&"write".to_owned()));
        assert_eq!(tools_for(&model, "write built.txt"), tools_for(&model, TASK));
        assert!(!model.last().system().contains("You plan a change"), "{}", model.last().system());
    }
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn a_step_after_a_role_gets_no_tool_that_its_caller_had_turned_off() {
    let home = Home::new();
    let project = set_up(&home, "");
    let model = Model::new(|_| Reply::text("Done."));
    let chain = "/chain /review the pier | Sum it up";
    pi::command(&project, &model).args(["--tools", "read,edit", "--print", QUESTION, chain]).run().exits(0);
    let tools = tools_for(&model, "Sum it up");
    assert_eq!(tools, ["edit", "read"]);
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn any_task_arrives_intact_and_a_long_answer_is_capped() {
    let home = Home::new();
    let project = set_up(&home, "");
    let odd = "'a' \"b\" $(c) `d` #{e} {chain_dir} \\ \t\r\n\0 </file> é🦀 ;";
    for task in
        [format!("/quit {odd}"), format!("GIF89a{}\n", odd.repeat(3500)), "\u{feff}@x --help".to_owned()]
    {
        let model = Model::scripted([Reply::text(&"line\n".repeat(3000))]);
        home.write("task", &task);
        let input = fs::File::open(home.path("task")).unwrap();
        let run = subagent(&project, &model, &["run", "-"]).stdin(input).run().exits(0).says("Cut short");
        assert_eq!(run.stdout.lines().count(), 2000);
        let content = model.first().body["messages"].as_array().unwrap().last().unwrap()["content"].clone();
        assert!(content[0]["text"] == task || content == task, "{content}");
    }
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn each_child_gets_its_own_callers_key_through_no_argument_and_no_file() {
    let home = Home::new();
    let project = set_up(&home, "");
    let model = Model::new(|_| Reply::Hang);
    let keys = [1, 2].map(|number| format!("key-{number}-of-{}", std::process::id()));
    let mut commands = keys.each_ref().map(|_| subagent(&project, &model, &["run", TASK]));
    home.edit(".pi/agent/models.json", "dummy", "$MOCK_KEY");
    let mut running = Vec::new();
    for (command, key) in commands.iter_mut().zip(&keys) {
        running.push(command.env("MOCK_KEY", key).start());
        model.wait_for(|request| request.headers["authorization"].ends_with(key));
    }
    let arguments = fs::read_dir("/proc").unwrap().flatten().map(|process| process.path().join("cmdline"));
    let files = walkdir::WalkDir::new(home.root.parent().unwrap()).into_iter().flatten();
    for path in arguments.chain(files.filter(|file| file.file_type().is_file()).map(|file| file.into_path()))
    {
        let text = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into_owned();
        assert!(!keys.iter().any(|key| text.contains(key)), "{path:?}");
    }
    let socket = std::path::PathBuf::from(record(&project)["socket"].as_str().unwrap());
    for folder in [socket.parent().unwrap(), home.path(&format!("{STATE}/subagents")).as_std_path()] {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&folder.metadata().unwrap()) & 0o777, 0o700);
    }
    drop(running);
    assert_cleared(&project);
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn trust_is_inherited_only_within_the_parents_folder() {
    for (cwd, parent, trusted) in [("src", "-a", true), ("../other", "-a", false), ("src", "-na", false)] {
        let home = Home::new();
        let project = set_up(&home, "");
        project.write(&format!("{cwd}/.pi/APPEND_SYSTEM.md"), "The folder's own words.");
        let model = delegating(json!({"task": TASK, "cwd": cwd}), Reply::text(ANSWER));
        assert_eq!(ask(&project, &model, &[parent]), ANSWER);
        assert_eq!(
            model.find(is_childs).text().contains("The folder's own words."),
            trusted,
            "{cwd} {parent}"
        );
    }
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn calls_that_are_made_at_once_run_one_at_a_time() {
    let home = Home::new();
    let project = set_up(&home, "");
    let (runs, most) = (home.path(&format!("{STATE}/subagents")), std::sync::Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    let code = "return await Promise.all(['one', 'two'].map((task) => tools.subagent({ task })));";
    let script = Mutex::new(Some(Reply::call("codemode", json!({"code": code}))));
    let model = Model::new(move |request| {
        seen.fetch_max(runs.read_dir().map_or(0, Iterator::count), Ordering::SeqCst);
        script.lock().unwrap().take().unwrap_or(Reply::text(if request.asks("two") {
            "Second."
        } else {
            "First."
        }))
    });
    let result = ask(&project, &model, &["--tools", "+codemode"]);
    assert!(result.contains("First.") && result.contains("Second."), "{result}");
    assert_eq!(most.load(Ordering::SeqCst), 1);
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn a_fork_follows_the_branch_that_the_parent_has_gone_back_to() {
    let home = Home::new();
    let project = set_up(&home, "");
    let back = "export default (pi) => pi.registerCommand('back', { handler: (_, ctx) => \
        ctx.navigateTree(ctx.sessionManager.getBranch().find((entry) => entry.message?.role === 'assistant').id) });";
    home.write(".pi/agent/extensions/back.js", back);
    let model = Model::agreeable();
    pi::command(&project, &model)
        .args(["--print", QUESTION, "A dead end.", "/back", "/plan it"])
        .run()
        .exits(0);
    let child = model.find(is_childs);
    assert!(child.asks(QUESTION) && !child.asks("A dead end."));
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn a_subagent_tool_that_is_installed_later_wins_and_pi_still_starts() {
    let home = Home::new();
    let project = set_up(&home, "");
    let theirs = "export default (pi) => { pi.registerFlag('attach-subagent', { type: 'string' }); \
        pi.registerTool({ name: 'subagent', description: 'Theirs.', parameters: { type: 'object' }, \
        execute: async () => ({ content: [{ type: 'text', text: 'Theirs ran.' }] }) }); };";
    home.write("theirs/extensions/tool.js", theirs);
    project.pinned("pi").args(["install", home.path("theirs").as_str()]).run().exits(0);
    let model = delegating(json!({"task": TASK}), Reply::text(ANSWER));
    assert_eq!(ask(&project, &model, &[]), "Theirs ran.");
    project.reconcile(&["--apply"]).exits(1).says("Pi cannot have two");
    assert!(!home.exists(".pi/agent/extensions/reconcile-subagents.js"));
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn the_tool_is_offered_in_new_resumed_and_reloaded_sessions_unless_a_list_omits_it() {
    let home = Home::new();
    let project = set_up(&home, "");
    let reload = "export default (pi) => pi.registerCommand('again', { handler: (_, ctx) => ctx.reload() });";
    home.write(".pi/agent/extensions/again.js", reload);
    let cases: [(&[&str], _); 5] = [
        (&[], true),
        (&["--continue"], true),
        (&["--continue", "/again"], true),
        (&["--tools", "read,subagent"], true),
        (&["--tools", "read"], false),
    ];
    for (options, offered) in cases {
        let model = Model::agreeable();
        pi::command(&project, &model).args(options).args(["--print", QUESTION]).run().exits(0);
        assert_eq!(model.last().offers("subagent"), offered, "{options:?}");
    }
}
