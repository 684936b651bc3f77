//! The doctor's verdicts against what Pi offers the model, and its probe against CodeGraph.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::drivers::{ECHO_SERVER, Model, Project, Supervise, pi};
use crate::index::status;
use crate::support::{EXPLORE, Home};

const MCP: &str = ".pi/agent/mcp.json";

/// For each row of an agent or of the main session, the tool and "yes" or the code of its cause.
#[track_caller]
fn verdicts(project: &Project, options: &[&str], agent: Option<&str>) -> Vec<(String, String)> {
    let report = project.reconcile(&[&["doctor", "--format", "json"], options].concat()).json();
    let offers = report["offers"].as_array().unwrap().iter().filter(|offer| offer["agent"].as_str() == agent);
    let text = |value: &Value| value.as_str().unwrap_or("yes").to_owned();
    offers.map(|offer| (text(&offer["tool"]), text(&offer["cause"]["code"]))).collect()
}

/// Holds the doctor to the expected verdicts, in the order of its table, and Pi to the doctor.
#[track_caller]
fn agree(project: &Project, options: &[&str], agent: Option<&str>, expected: &[&str]) {
    let verdicts = verdicts(project, options, agent);
    assert_eq!(verdicts.iter().map(|(_, verdict)| verdict).collect::<Vec<_>>(), expected, "{verdicts:?}");
    let model = Model::agreeable();
    match agent {
        Some(name) => pi::subagent(project, &model, name, "Find the light.").exits(0),
        None => pi::headless(project, &model, &[], "Hello.").run().exits(0),
    };
    for (tool, verdict) in verdicts {
        let request = model.first();
        assert_eq!(
            request.offers(&tool.replace('-', "_")),
            verdict == "yes",
            "{tool} in {:?}",
            request.tools()
        );
    }
}

fn echo(tools: &[&str], settings: Value) -> Value {
    let mut entry =
        json!({"command": "node", "args": ([&[ECHO_SERVER], tools].concat()), "exposure": "direct"});
    entry.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    entry
}

/// Servers `a`, `b`, …, each of which is to give the main session its tool `find`.
fn home_with(settings: &[Value]) -> Home {
    let home = Home::pi();
    let (mut servers, mut rules) = (json!({}), String::new());
    for (name, settings) in ('a'..).zip(settings) {
        servers[name.to_string()] = echo(&["find"], settings.clone());
        rules += &format!("[mcp.{name}]\nexpose.find = 'direct'\n");
    }
    home.write(MCP, json!({"mcpServers": servers}).to_string()).policy(&rules);
    home
}

fn agent(home: &Home, name: &str, tools: &str) {
    home.write(
        &format!(".pi/agent/agents/{name}.md"),
        format!("---\nname: {name}\ntools: {tools}\n---\nWalk.\n"),
    );
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn the_verdict_on_each_server_entry_is_pis() {
    let cases = [
        (json!({}), "yes"),
        (json!({"exposure": "codemode"}), "tool-not-direct"),
        (json!({"toolExposure": {"f*": "deferred"}}), "tool-not-direct"),
        (json!({"exposure": "hidden"}), "server-hidden"),
        (json!({"exposure": "hidden", "toolExposure": {"find": "direct"}}), "yes"),
        (json!({"enabled": false}), "server-disabled"),
        (json!({"env": {"PORT": 80}}), "server-invalid"),
        (json!({"env": {"KEY": "${ABSENT}"}}), "variable-unset"),
        (json!({"env": {"KEY": "$HOME $$ABSENT"}, "cwd": "~"}), "yes"),
        (json!({"command": "absent"}), "program-missing"),
        (json!({"cwd": "gone"}), "server-folder-missing"),
        (json!({"args": ["absent.mjs"]}), "server-failed"),
        (json!({"args": [ECHO_SERVER, "other"]}), "no-such-tool"),
    ];
    let (settings, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    agree(&Project::new(&home_with(&settings)), &["--probe"], None, &expected);
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn the_verdict_on_whole_files_is_pis() {
    let home = home_with(&[json!({}), json!({"enabled": false})]);
    let project = Project::new(&home);
    let overrides = json!({"a": {"exposure": "deferred"}, "b": echo(&["find"], json!({}))});
    project.write(".pi/mcp.json", json!({"mcpServers": overrides}).to_string());
    agree(&project, &[], None, &["yes", "server-disabled"]);

    home.write(".pi/agent/trust.json", json!({project.root.as_str(): true}).to_string());
    agree(&project, &[], None, &["tool-not-direct", "yes"]);

    home.write(MCP, format!("// mine\n{}", home.read(MCP)));
    agree(&project, &[], None, &["servers-unreadable", "yes"]);

    home.write(MCP, "{}").write(".pi/agent/settings.json", r#"{"extensions": ["-builtin:mcp"]}"#);
    agree(&project, &[], None, &["server-missing", "mcp-off"]);
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn the_verdict_on_each_tool_list_is_pis() {
    let home = home_with(&[json!({}), json!({"exposure": "deferred"})]);
    home.policy("[agents.all]\ntools.add = ['mcp__a__find', 'mcp__b__find']");
    let project = Project::new(&home);
    for (tools, expected) in [
        ("read, mcp__a__find, mcp__b__find", "yes"),
        ("read, mcp__*", "yes"),
        ("read, mcp__a, MCP__A__FIND", "tool-unlisted"),
        ("read, mcp__a__find # search", "tool-misread"),
    ] {
        agent(&home, "scout", tools);
        agree(&project, &[], Some("scout"), &[expected, "tool-not-direct"]);
    }
    for signed in ["+read", "-read"] {
        agent(&home, "scout", &format!("mcp__a__find, {signed}"));
        assert_eq!(verdicts(&project, &[], Some("scout"))[0].1, "agent-not-loaded");
        let options = ["--tools", &format!("mcp__a__find,{signed}")];
        assert_ne!(pi::headless(&project, &Model::agreeable(), &options, "Hello.").run().status, Some(0));
    }
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn the_name_that_the_doctor_proposes_is_the_one_pi_gives() {
    let home = Home::pi();
    let long = "find_every_single_caller_of_the_given_symbol_in_the_whole_project";
    home.write(MCP, json!({"mcpServers": {"my-docs": echo(&["find-it", long], json!({}))}}).to_string());
    let project = Project::new(&home);
    let grant = |tools: &[&str]| {
        agent(&home, "scout", &tools.join(", "));
        home.policy(&format!("[agents.all]\ntools.add = {}", json!(tools)));
    };
    grant(&["read", &format!("mcp__my_docs__{long}")]);
    agree(&project, &["--probe"], Some("scout"), &["tool-misspelled"]);

    let report = project.reconcile(&["doctor"]).stdout;
    let proposals = report.split("help: grant ").skip(1).filter_map(|rest| rest.split(' ').next());
    grant(&proposals.chain(["mcp__my_docs__find_it"]).collect::<Vec<_>>());
    agree(&project, &["--probe"], Some("scout"), &["yes"; 2]);
}

#[test]
#[ignore = "needs Pi and CodeGraph: tests/real/run.sh"]
fn a_probe_asks_codegraph_and_leaves_no_daemon() {
    let home = Home::pi();
    let project = Project::new(&home).indexed();
    home.policy("extends = ['builtin:codegraph']\n[mcp.codegraph]\nexpose.codegraph_status = 'direct'");
    project.apply(&[]);

    let report = project.reconcile(&["doctor", "--probe", "--format", "json"]).exits(1);

    assert!(report.says("it lists codegraph_explore").codes().is_empty());
    assert!(project.daemon().is_none() && !project.root.join(".codegraph/writer.pid").exists());
    agree(&project, &["--probe"], None, &["yes", "no-such-tool"]);
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn a_probe_straight_after_an_apply_and_the_warm_up_do_not_shut_each_other_out() {
    let home = Home::pi();
    let project = Project::new(&home).indexed();
    project.reconcile(&["--apply"]).exits(0).says("started in the background");

    let probe = project.reconcile(&["doctor", "--probe", "--timeout=100", "--format=json"]);

    assert!(probe.exits(0).says(EXPLORE).codes().is_empty());
    assert_eq!(status(&project)["failure"], Value::Null);
    assert!(project.daemon().is_some());
}

#[test]
#[ignore = "needs Pi and CodeGraph: tests/real/run.sh"]
fn a_direct_server_is_offered_only_while_no_daemon_runs() {
    let home = Home::pi();
    let project = Project::new(&home).indexed();
    project.apply(&[]);
    let starter = project.pinned("codegraph").args(["serve", "--mcp"]).stdin(Stdio::piped()).start();
    let daemon = project.wait_for_daemon();
    starter.finish();
    project.reconcile(&["doctor", "--probe"]).exits(0).says(EXPLORE);
    assert_eq!(project.daemon(), Some(daemon), "a probe ends only what it started");

    home.policy("extends = ['builtin:codegraph']\n[mcp.codegraph]\nenv.CODEGRAPH_NO_DAEMON = '1'");
    project.apply(&[]);
    project.reconcile(&["doctor"]).exits(1).says(&format!("a daemon (pid {})", daemon.as_raw_pid()));
    agree(&project, &[], None, &["direct-mode-blocked"]);

    project.end_daemon();
    agree(&project, &["--probe"], None, &["yes"]);
}
