//! The real Codex: what its first requests hold, that it keeps starting, and that the doctor agrees with it.

use serde_json::Value;

use crate::drivers::{ECHO_SERVER, Model, Project, Reply, Supervise, TIME_LIMIT, codex, within};
use crate::support::{EXPLORE, Home};

const CONFIG: &str = ".codex/config.toml";
const LISTED: &str = "harnesses = ['codex']\n";
const SCOUT: &str = "name = 'scout'\ndescription = 'Looks'\ndeveloper_instructions = 'Look.'\n";
const ONE: &str = "mcp__echo__one";

fn offered(project: &Project, agent: Option<&'static str>, tool: &str) -> [Option<bool>; 2] {
    codex::first_requests(project, agent).map(|request| Some(codex::offers(&request?, tool)))
}

fn echo(keys: &str) -> String {
    format!("[mcp_servers.echo]\ncommand = 'node'\nargs = ['{ECHO_SERVER}', 'one', 'two']\n{keys}\n")
}

#[test]
#[ignore = "needs Codex and CodeGraph: tests/real/run.sh"]
fn codegraph_reaches_the_first_requests_and_outlasts_both_programs_rewriting() {
    let home = Home::new();
    home.write(".codex/agents/scout.toml", SCOUT).write(CONFIG, "# mine\nmodel_verbosity = 'low'\n");
    home.policy(&format!("{LISTED}extends = ['builtin:codegraph']\n"));
    let project = Project::new(&home).indexed();
    let install =
        |more: &[&str]| project.pinned("codegraph").args(["install", "-y"]).args(more).run().exits(0);
    install(&["-t", "codex"]);
    let installed = home.read(CONFIG);
    assert_eq!(offered(&project, Some("scout"), EXPLORE), [Some(false); 2]);

    project.apply(&[]);
    assert_eq!(offered(&project, Some("scout"), EXPLORE), [Some(true); 2]);
    let model = Model::scripted([Reply::call(EXPLORE, serde_json::json!({ "query": Project::SYMBOL }))]);
    codex::headless(&project, &model, "hello").run().exits(0);
    assert!(model.last().body["input"].to_string().contains(Project::BODY), "the call needs no approval");
    home.restore();
    assert_eq!((home.read(CONFIG), home.exists(".codex/hooks.json")), (installed, false));

    project.apply(&[]);
    install(&["--refresh"]);
    for rewriting in ["mcp add other -- true", "features enable code_mode", "features disable multi_agent"] {
        project.pinned("codex").args(rewriting.split(' ')).run().exits(0);
    }
    project.reconcile(&["--check"]).exits(0);
    home.restore();
    assert!(home.read(CONFIG).contains("[mcp_servers.other]") && !home.read(CONFIG).contains("direct_only"));
    assert_eq!(offered(&project, None, EXPLORE)[0], Some(false));
}

#[test]
#[ignore = "needs Codex and CodeGraph: tests/real/run.sh"]
fn each_kind_of_rule_takes_effect_and_codex_starts_after_a_prune() {
    let home = Home::new();
    let original = "\u{feff}# mine\r\nfeatures.code_mode = false\r\n";
    home.write(CONFIG, original);
    home.write(".config/reconcile/helper.md", "---\nname: helper\ndescription: Helps\n---\nSay \"PLUM\".\n");
    home.write(".config/reconcile/kit/SKILL.md", "---\nname: quince\ndescription: Ripens\n---\nUse it.\n");
    home.policy(&format!(
        "{LISTED}[mcp.echo]\ncommand = 'node'\nargs = ['{ECHO_SERVER}', 'one', 'two']\nenv.KEY = '${{KEY}}'\n\
         expose = {{ one = 'direct', two = 'hidden' }}\nallow = true\n\
         [agents.helper]\nsource = 'helper.md'\ntools.add = ['{ONE}']\n[skills.kit]\nsource = 'kit'\n\
         [blocks.house]\nin = ['instructions']\ncontent = 'MEDLAR'\n\
         [settings.words]\nkey = ['developer_instructions']\nvalue = 'DAMSON'\n"
    ));
    let project = Project::new(&home);
    project.apply(&[]);
    let [main, helper] = codex::first_requests(&project, Some("helper")).map(Option::unwrap);
    for (request, words) in [(&main, &["quince", "MEDLAR", "DAMSON"][..]), (&helper, &["PLUM"])] {
        assert!(codex::offers(request, ONE) && !codex::offers(request, "mcp__echo__two"));
        words.iter().for_each(|word| assert!(request.body.to_string().contains(word), "{word}"));
    }
    let model = Model::scripted([Reply::call(ONE, serde_json::json!({}))]);
    codex::headless(&project, &model, "hello").run().exits(0);
    assert!(model.last().body["input"].to_string().contains("dummy"), "the call ran, and got the variable");

    let mut doctor = project.command(crate::support::BINARY);
    let report =
        doctor.env("KEY", "dummy").args(["doctor", "--live", "--format", "json"]).run().exits(0).json();
    let sessions = report["sessions"].as_array().unwrap();
    assert_eq!(sessions.iter().filter(|session| session.to_string().contains(ONE)).count(), 2, "{report:#}");

    home.policy(LISTED);
    project.apply(&[]);
    assert_eq!(offered(&project, None, ONE)[0], Some(false));
    assert_eq!(home.read(CONFIG), original);
}

#[test]
#[ignore = "needs Codex and CodeGraph: tests/real/run.sh"]
fn once_approved_the_hooks_repair_drift_and_tell_of_the_index() {
    let home = Home::new();
    let theirs = r#"{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "true"}]}]}}"#;
    home.write(CONFIG, "").write(".codex/hooks.json", theirs).write(".codex/agents/scout.toml", SCOUT);
    home.policy(&format!(
        "{LISTED}extends = ['builtin:codegraph']\n[blocks.house]\nin = ['instructions']\ncontent = 'MEDLAR'\n\
         [hooks.fruit]\nevent = 'UserPromptSubmit'\ncommand = 'echo SLOE'\n"
    ));
    let project = Project::new(&home).indexed();
    codex::approve_hooks(&project);
    project.apply(&[]);
    let states = || codex::hooks(&project).iter().filter(|hook| hook["trustStatus"] == "trusted").count();
    assert_eq!(states(), 1, "their approval holds, and we gave none");
    project.reconcile(&["--check"]).exits(0).says("Codex skips 4 hooks");

    codex::approve_hooks(&project);
    project.reconcile(&["--check"]).exits(0).never_says("Codex skips");
    home.write(".codex/AGENTS.md", "Replaced.\n").edit(CONFIG, "\"mcp__codegraph\"", "");
    assert_eq!(
        offered(&project, None, EXPLORE)[0],
        Some(false),
        "Codex had read its files before the repair"
    );
    project.reconcile(&["--check"]).exits(0);
    let requests = codex::first_requests(&project, Some("scout")).map(Option::unwrap);
    assert!(requests.iter().all(|request| codex::offers(request, EXPLORE)));
    let [main, scout] = requests.map(|request| request.body.to_string());
    assert!(main.contains("MEDLAR"));
    assert!(
        main.contains("[codegraph-index]") && main.contains("SLOE") && scout.contains("[codegraph-index]")
    );
    home.restore();
    assert_eq!((home.read(".codex/hooks.json").as_str(), states()), (theirs, 1));
}

#[test]
#[ignore = "needs Codex and CodeGraph: tests/real/run.sh"]
fn the_doctor_agrees_with_codex_in_working_and_broken_configurations() {
    let home = Home::new();
    let project = Project::new(&home);
    let waits = "mcp_optional_startup_grace_ms = 0\n";
    let direct = format!("{waits}features.code_mode.direct_only_tool_namespaces = ['mcp__echo']\n");
    let trusted = format!("[projects.'{}']\ntrust_level = 'trusted'\n", project.root);
    let switched_off = "[mcp_servers.echo]\nenabled = false\n";
    let cases = [
        (direct.clone() + &echo(""), "", SCOUT, true),
        (echo("required = true\nomit_tools_from = ['deferred']"), "", "", true),
        (format!("model = 'gpt-5.5'\n{direct}{}", echo("")), "", "", true),
        (direct.clone() + &echo("enabled_tools = ['one']"), "", "", true),
        (direct.clone() + &echo(""), switched_off, "", true),
        (direct.clone() + &trusted, &echo(""), "", true),
        (direct.clone() + &echo("") + &trusted, switched_off, "", false),
        (direct.clone(), &echo(""), "", false),
        (waits.to_owned() + &echo(""), "", "", false),
        (direct.clone() + &echo("enabled_tools = ['o*']"), "", "", false),
        (direct.clone() + &echo("disabled_tools = ['one']"), "", "", false),
        (direct.clone() + &echo("url = 'http://127.0.0.1:1'"), "", "", false),
        (direct.clone() + &echo("[mcp_servers.orphan.env]"), "", "", false),
        (format!("sandbox_mode = 'wide'\n{direct}{}", echo("")), "", "", false),
        (direct.clone() + &echo("") + &echo(""), "", "", false),
        (direct.clone() + &echo("[mcp_servers.gone]\ncommand = 'gone'\nrequired = true"), "", "", false),
        (direct.clone() + &echo(""), "", &format!("{SCOUT}tools = ['exec']\n"), true),
    ];
    home.policy(&format!(
        "{LISTED}[mcp.echo]\nexpose.one = 'direct'\n[agents.scout]\noptional = true\ntools.add = ['{ONE}']\n"
    ));
    for (user, of_project, agent, is_offered) in &cases {
        home.write(CONFIG, user)
            .write(".codex/agents/scout.toml", if agent.is_empty() { SCOUT } else { agent });
        project.write(CONFIG, of_project);
        let asks_agent = !agent.is_empty();
        let real = offered(&project, asks_agent.then_some("scout"), ONE).map(|it| it == Some(true));
        let report = project.reconcile(&["doctor", "--format", "json"]).json();
        let said = |agent: Value| {
            let row = report["offers"].as_array().unwrap().iter().find(|row| row["agent"] == agent).unwrap();
            assert_eq!(row["certain"], true, "{user}{report:#}");
            row["offered"] == true
        };
        assert_eq!((real[0], said(Value::Null)), (*is_offered, *is_offered), "{user}{of_project}{report:#}");
        assert!(!asks_agent || said("scout".into()) == real[1], "{agent}{report:#}");
    }
}

fn starts(project: &Project) -> bool {
    project.pinned("codex").args(["features", "list"]).run().status == Some(0)
}

#[test]
#[ignore = "needs Codex and CodeGraph: tests/real/run.sh"]
fn codegraphs_installer_finds_the_server_however_its_neighbours_are_written() {
    for neighbours in ["", "[mcp_servers]\nold = { command = 'old' }\n", "mcp_servers.old.command = 'old'\n"]
    {
        let home = Home::new();
        home.write(CONFIG, neighbours).policy(&format!("{LISTED}extends = ['builtin:codegraph']\n"));
        let project = Project::new(&home);
        project.apply(&[]);
        project.pinned("codegraph").args(["install", "-y", "-t", "codex"]).run().exits(0);
        assert!(starts(&project), "{}", home.read(CONFIG));
        project.reconcile(&["--check"]).exits(0);
    }
}

#[test]
#[ignore = "needs Codex and CodeGraph: tests/real/run.sh"]
fn a_setting_is_refused_exactly_when_it_would_stop_codex() {
    let home = Home::new();
    let project = Project::new(&home);
    for (key, right, wrong) in [
        ("approval_policy", "'never'", "'untrusted'"),
        ("features.apps", "false", "{}"),
        ("history.max_bytes", "5", "-5"),
        ("mcp_oauth_callback_port", "8080", "80800"),
        ("memories.use_memories", "false", "'no'"),
        ("otel.exporter", "'none'", "'otlp'"),
        ("skills.config", "[{ name = 'a', enabled = false }]", "[{ name = 'a' }]"),
        ("tui.alternate_screen", "'never'", "false"),
        ("tui.notifications", "['agent-turn-complete']", "'all'"),
    ] {
        let keys: Vec<_> = key.split('.').collect();
        let apply = |value: &str| {
            let rule = format!("[settings.a]\nharness = ['codex']\nkey = {keys:?}\nvalue = {value}\n");
            home.write(CONFIG, "").policy(&format!("{LISTED}{rule}")).run(&["--apply"])
        };
        apply(right).exits(0);
        assert!(!home.read(CONFIG).is_empty() && starts(&project), "{key} = {right}");
        apply(wrong).exits(1).says("does not start");
        assert_eq!(home.read(CONFIG), "");
        home.write(CONFIG, format!("{key} = {wrong}\n"));
        assert!(!starts(&project), "{key} = {wrong}");
    }
}

#[test]
#[ignore = "needs Codex and CodeGraph: tests/real/run.sh"]
fn a_projects_policy_takes_effect_in_a_trusted_checkout_and_in_its_worktree() {
    let home = Home::new();
    let project = Project::new(&home);
    home.write(CONFIG, format!("[projects.'{}']\ntrust_level = 'trusted'\n", project.root)).policy(LISTED);
    project.write("helper.md", "---\nname: helper\ndescription: Helps\n---\nSay PLUM.\n");
    let rules = format!(
        "version = 1\n{LISTED}\
         [mcp.echo]\ncommand = 'node'\nargs = ['{ECHO_SERVER}', 'one']\nexpose.one = 'direct'\n\
         [agents.helper]\nsource = 'helper.md'\n[blocks.house]\nin = ['instructions']\ncontent = 'MEDLAR'\n\
         [hooks.fruit]\nevent = 'UserPromptSubmit'\ncommand = 'echo SLOE'\n"
    );
    project.write("reconcile.toml", rules).reconcile(&["trust", "--yes"]).exits(0);
    project.reconcile(&["--apply"]).exits(0).never_says("does not trust").says("Codex skips 1 hook");
    codex::approve_hooks(&project);
    project.reconcile(&["--check", "--strict"]).exits(0);
    let [main, helper] = codex::first_requests(&project, Some("helper")).map(Option::unwrap);
    for (request, words) in [(&main, ["MEDLAR", "SLOE"]), (&helper, ["MEDLAR", "PLUM"])] {
        assert!(codex::offers(request, ONE));
        words.iter().for_each(|word| assert!(request.body.to_string().contains(word), "{word}"));
    }

    project.git(&["add", "."]);
    project.git(&["commit", "--message=Furnish"]);
    project.git(&["worktree", "add", "../branch"]);
    project.reconcile(&["--restore"]).exits(0);
    assert!(!home.exists("project/.codex") && !home.exists("project/AGENTS.md"));
    let worktree = Project { home: &home, root: home.path("branch") };
    worktree.reconcile(&["trust", "--yes"]).exits(0);
    worktree.reconcile(&["--check"]).exits(0).never_says("does not trust").says("runs the hooks of");
    worktree.reconcile(&["doctor"]).exits(0).says(ONE);
    assert_eq!(offered(&worktree, None, ONE)[0], Some(true));
    assert!(codex::hooks(&worktree).is_empty());
}

#[test]
#[ignore = "needs Codex and CodeGraph: tests/real/run.sh"]
fn an_index_that_a_start_begins_is_finished_after_codex_has_ended() {
    let home = Home::new();
    home.write(CONFIG, "").policy(&format!("{LISTED}[session]\n[index]\ncreate = 'manifest'\n"));
    let project = Project::new(&home);
    project.apply(&[]);
    codex::approve_hooks(&project);
    assert!(!home.exists("project/.codegraph"));
    codex::first_requests(&project, None);
    let is_whole = || project.reconcile(&["index", "status"]).stdout.contains("whole");
    assert!(within(TIME_LIMIT, is_whole), "{}", project.reconcile(&["index", "status"]));
}
