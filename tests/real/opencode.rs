//! The real OpenCode: what its first requests hold, that it keeps starting, and that the doctor agrees with it.

use serde_json::{Value, json};

use crate::drivers::opencode::{self, Session};
use crate::drivers::{ECHO_SERVER, Model, Project, Reply, Supervise};
use crate::support::{BINARY, Home};

const CONFIG: &str = ".config/opencode/opencode.json";
const JSONC: &str = ".config/opencode/opencode.jsonc";
const SCOUT: &str = ".config/opencode/agents/scout.md";
const LISTED: &str = "harnesses = ['opencode']\n";
const EXPLORE: &str = "codegraph_codegraph_explore";

fn page(keys: &str) -> String {
    format!("---\ndescription: Looks\nmode: subagent\n{keys}\n---\nLook.\n")
}

fn echo() -> Value {
    json!({"type": "local", "command": ["node", ECHO_SERVER, "one", "two"]})
}

#[test]
#[ignore = "needs OpenCode and CodeGraph: tests/real/run.sh"]
fn codegraph_reaches_every_searcher_and_the_plugin_repairs_drift() {
    let home = Home::new();
    let scout = page(&format!("permission:\n  {EXPLORE}: allow\n  '*': deny\n  grep: allow"));
    home.write(SCOUT, &scout).policy(&format!("{LISTED}extends = ['builtin:codegraph']\n"));
    let project = Project::new(&home).indexed();
    let everyone = ["main", "explore", "scout"];
    let start =
        || Session::start(&project, &everyone[1..], &format!("What does {} return?", Project::SYMBOL));
    let offered = |session: &Session| everyone.map(|agent| session.of(agent).offers(EXPLORE));
    assert_eq!(offered(&start()), [false; 3]);

    project.reconcile(&["--apply"]).exits(0);
    project.wait_for_daemon();
    let session = start();
    assert_eq!(offered(&session), [true; 3]);
    for agent in everyone {
        let text = session.of(agent).text();
        assert!(text.contains("[codegraph-index]") && text.contains(&format!("call `{EXPLORE}`")), "{agent}");
        assert_eq!(text.contains(Project::BODY), agent != "main", "the answer for {agent}");
    }

    // The installer moves the server to another form. That entry is its own, and outlasts the restore.
    project.pinned("codegraph").args(["install", "-y", "-t", "opencode"]).run().exits(0);
    let installed = home.read(CONFIG);
    project.reconcile(&["--check"]).exits(0);
    let repaired = home.read(SCOUT);
    home.write(SCOUT, &scout);
    Session::start(&project, &[], "").run.says("reconcile: repaired");
    assert_eq!((home.read(SCOUT), home.read(CONFIG)), (repaired, installed));

    home.restore();
    assert!(home.read(SCOUT) == scout && !home.exists(".config/opencode/plugins"));
    assert_eq!(offered(&start()), [true, false, false]);
}

#[test]
#[ignore = "needs OpenCode and CodeGraph: tests/real/run.sh"]
fn each_kind_of_rule_takes_effect_and_opencode_starts_after_a_prune_and_a_restore() {
    let home = Home::new();
    let original = "// mine\r\n{\r\n  \"$schema\": \"https://opencode.ai/config.json\",\r\n  \"share\": \"disabled\", // why\r\n}\r\n";
    let scout = page("tools:\n  echo_two: true");
    home.write(JSONC, original).write(SCOUT, &scout).write(".claude/CLAUDE.md", "SLOE\n");
    let helper =
        "---\nname: helper\ndescription: Helps\ntools: Read, mcp__echo\ncolor: blue\n---\nSay PLUM.\n";
    home.write(".config/reconcile/helper.md", helper);
    home.write(".config/reconcile/kit/SKILL.md", "---\nname: kit\ndescription: QUINCE\n---\nUse it.\n");
    home.policy(&format!(
        "{LISTED}[mcp.echo]\ncommand = 'node'\nargs = ['{ECHO_SERVER}', 'one', 'two']\nenv.GIVEN = 'x${{KEY}}'\n\
         expose = {{ one = 'direct', two = 'hidden' }}\nallow = true\n\
         [agents.helper]\nsource = 'helper.md'\n[skills.kit]\nsource = 'kit'\n\
         [agents.scout]\nmatch = ['scout']\ntools.exactly = ['grep', 'edit', 'mcp__echo__one']\n\
         [blocks.house]\nin = ['instructions']\ncontent = 'MEDLAR'\n\
         [settings.asking]\nmerge.permission = {{ 'ech*' = 'ask', webfetch = 'deny' }}\n"
    ));
    let project = Project::new(&home);
    project.apply(&[]);
    let session = Session::start(&project, &["helper", "scout"], "Go");
    let main = session.of("main");
    assert!(main.offers("echo_one") && !main.offers("echo_two") && !main.offers("webfetch"));
    ["QUINCE", "MEDLAR", "SLOE"]
        .iter()
        .for_each(|word| assert!(main.body.to_string().contains(word), "{word}"));
    assert!(session.of("helper").text().contains("PLUM"));
    assert_eq!(session.of("helper").tools(), ["echo_one", "read"]);
    assert_eq!(session.of("scout").tools(), ["echo_one", "edit", "grep", "write"]);

    let model = Model::scripted([Reply::call("echo_one", json!({}))]);
    opencode::headless(&project, &model, "hello").env("KEY", "dummy").run().exits(0);
    assert!(model.last().results()[0].contains("xdummy"), "the call ran unasked, and got the variable");

    let mut doctor = project.command(BINARY);
    doctor.env("npm_config_offline", "true").args([
        "doctor",
        "--live",
        "--timeout",
        "100",
        "--format",
        "json",
    ]);
    let report = doctor.run().exits(0).json();
    let sessions = report["sessions"].as_array().unwrap();
    assert_eq!(
        sessions.iter().filter(|session| session.to_string().contains("echo_one")).count(),
        2,
        "{report:#}"
    );
    assert!(report["withheld"].as_array().unwrap().iter().all(|row| row["offered"] == false), "{report:#}");

    home.policy(LISTED);
    project.apply(&[]);
    assert_eq!(Session::start(&project, &["scout"], "Go").of("scout").tools(), ["edit", "grep", "write"]);
    home.restore();
    assert_eq!((home.read(JSONC).as_str(), home.read(SCOUT)), (original, scout));
    assert!(Session::start(&project, &["scout"], "Go").of("scout").offers("bash"));
}

#[test]
#[ignore = "needs OpenCode and CodeGraph: tests/real/run.sh"]
fn opencodes_own_rewriting_is_no_drift() {
    let home = Home::new();
    home.write(CONFIG, "{\n  // mine\n  \"permission\": {\"echo_*\": \"deny\", \"*\": \"ask\"}\n}\n");
    home.policy(&format!(
        "{LISTED}[mcp.echo]\ncommand = 'node'\nargs = ['{ECHO_SERVER}']\nexposure = 'hidden'\n"
    ));
    let project = Project::new(&home);
    project.apply(&[]);
    let mut add = project.pinned("opencode");
    add.envs(opencode::OFFLINE).args(["mcp", "add", "other", "--", "true"]).run().exits(0);
    Session::start(&project, &[], "").of("main");
    assert!(home.read(CONFIG).contains("$schema") && home.read(CONFIG).contains("\"other\""));
    project.reconcile(&["--check"]).exits(0);
    home.restore();
    let restored = home.read(CONFIG);
    assert!(restored.contains("// mine") && restored.contains("\"other\"") && !restored.contains("node"));
    assert!(restored.find("echo_*") < restored.find("\"*\""), "{restored}");
}

/// Whether the doctor, from the files alone, says that the agent or the main session gets the tool.
fn said(report: &Value, agent: &str, tool: &str) -> bool {
    let agent = if agent == "main" { Value::Null } else { agent.into() };
    let mut rows = report["offers"].as_array().unwrap().iter();
    let row = rows.find(|row| row["agent"] == agent && row["tool"] == tool);
    let row = row.unwrap_or_else(|| panic!("no row for {agent} and {tool} in {report:#}"));
    assert_eq!(row["certain"], true, "{row:#}");
    row["offered"] == true
}

#[test]
#[ignore = "needs OpenCode and CodeGraph: tests/real/run.sh"]
fn the_doctor_agrees_with_opencode_on_servers_and_agents() {
    let with = |key: &str, value: Value| {
        let mut entry = echo();
        entry[key] = value;
        entry
    };
    let user = json!({
        "mcp": {
            "echo": echo(), "off": with("enabled", false.into()), "denied": echo(), "asked": echo(), "muted": echo(),
            "revived": with("enabled", false.into()), "absent": with("command", json!(["no-such-program"])),
            "claudes": {"command": "node", "enabled": true}, "twice": with("enabled", false.into()),
            "servers": {"new": echo(), "newoff": with("disabled", true.into()), "odd": with("cwd", 1.into()), "twice": echo()},
        },
        "permission": {"denied_*": "deny", "asked_*": "ask"},
        "agent": {
            "inline": {"permission": {"*": "deny", "echo_one": "allow"}},
            "layered": {"permission": {"echo_one": "allow"}},
        },
    });
    let servers = [
        ("echo", true),
        ("off", false),
        ("denied", false),
        ("asked", true),
        ("muted", false),
        ("revived", true),
        ("absent", false),
        ("claudes", false),
        ("twice", false),
        ("new", true),
        ("newoff", false),
        ("odd", false),
        ("local", true),
    ];
    let agents = [
        ("open", Some("tools: {read: true}"), true),
        ("listed", Some("permission: {'*': deny, echo_*: allow}"), true),
        ("reversed", Some("permission: {echo_*: allow, '*': deny}"), false),
        ("older", Some("tools: {'*': false, echo_one: true}"), true),
        ("word", Some("permission: deny"), false),
        ("misnamed", Some("permission: {'*': deny, mcp__echo__one: allow}"), false),
        ("void", Some("permission:\n  *: deny"), true),
        ("colon", Some("variant: a: b\npermission:\n  '*': deny"), false),
        ("mixed", Some("tools: {echo_one: true}\npermission: {'*': deny, echo_one: allow}"), false),
        ("partly", Some("permission: {echo_one: {'*': deny, x: allow}}"), true),
        ("layered", Some("permission: {'*': deny}"), false),
        ("deep/inner", Some("permission: {'echo_on?': deny}"), false),
        ("inline", None, true),
        ("explore", None, false),
        ("general", None, true),
    ];
    let home = Home::new();
    let project = Project::new(&home);
    home.write(CONFIG, user.to_string()).write(JSONC, r#"{"mcp": {"revived": {"enabled": true}}}"#);
    project.write("opencode.json", r#"{"mcp": {"muted": {"enabled": false}}}"#);
    project.write(".opencode/opencode.jsonc", json!({"mcp": {"local": echo()}}).to_string());
    for (name, keys) in agents.iter().filter_map(|(name, keys, _)| Some((name, (*keys)?))) {
        home.write(&format!(".config/opencode/agents/{name}.md"), page(keys));
    }
    let rules: String =
        servers.iter().map(|(name, _)| format!("[mcp.{name}]\nexpose.one = 'direct'\n")).collect();
    home.policy(&format!("{LISTED}{rules}[agents.all]\ntools.add = ['mcp__echo__one']\n"));

    let report = project.reconcile(&["doctor", "--format", "json"]).json();
    let session = Session::start(&project, &agents.map(|(name, ..)| name), "Go");
    for (server, is_offered) in servers {
        let real = session.of("main").offers(&format!("{server}_one"));
        assert_eq!(
            [real, said(&report, "main", &format!("mcp__{server}__one"))],
            [is_offered; 2],
            "{server}"
        );
    }
    for (agent, _, is_offered) in agents {
        let real = session.of(agent).offers("echo_one");
        assert_eq!([real, said(&report, agent, "mcp__echo__one")], [is_offered; 2], "{agent}");
    }
}

#[test]
#[ignore = "needs OpenCode and CodeGraph: tests/real/run.sh"]
fn the_doctor_agrees_with_opencode_on_what_stops_it() {
    let home = Home::new();
    let project = Project::new(&home);
    home.policy(&format!("{LISTED}[mcp.echo]\nexpose.one = 'direct'\n"));
    home.write(CONFIG, json!({"mcp": {"echo": echo()}}).to_string());
    for (path, content, starts) in [
        (JSONC, "\u{feff}{\"unknown\": 1, /* c */ \"hooks\": {},}".to_owned(), true),
        (JSONC, "{\"a\" 1}".to_owned(), false),
        (JSONC, r#"{"permissions": {"deny": []}}"#.to_owned(), false),
        (JSONC, r#"{"mcp": {"claudes": {"command": "node", "args": []}}}"#.to_owned(), false),
        (JSONC, r#"{"username": "{file:gone.txt}"}"#.to_owned(), false),
        (JSONC, r#"{"default_agent": "explore"}"#.to_owned(), false),
        (SCOUT, page("tools: Read, Grep"), false),
        (SCOUT, page("color: blue"), false),
        (".config/opencode/commands/go.md", "---\ndescription: [a]\n---\nGo.\n".to_owned(), false),
    ] {
        home.write(path, &content);
        let report = project.reconcile(&["doctor", "--format", "json"]).json();
        let real =
            Session::start(&project, &[], "").first("main").is_some_and(|request| request.offers("echo_one"));
        assert_eq!([real, said(&report, "main", "mcp__echo__one")], [starts; 2], "{content}");
        std::fs::remove_file(home.path(path)).unwrap();
    }
}
