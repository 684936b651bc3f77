//! The real Gemini CLI: what its first requests hold, that it keeps starting, and that the doctor agrees.

use serde_json::{Value, json};

use crate::drivers::gemini::{self, Firsts};
use crate::drivers::{ECHO_SERVER, Model, Project, Reply, Supervise};
use crate::support::{BINARY, Home};

const SETTINGS: &str = ".gemini/settings.json";
const LISTED: &str = "harnesses = ['gemini']\n";
const EXPLORE: &str = "mcp_codegraph_codegraph_explore";

fn agent(name: &str, keys: &str) -> String {
    format!("---\nname: {name}\ndescription: Looks\n{keys}---\nLook.\n")
}

fn echo(keys: Value) -> Value {
    let mut entry = json!({"command": "node", "args": [ECHO_SERVER, "one", "two"]});
    entry.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    entry
}

#[test]
#[ignore = "needs Gemini CLI and CodeGraph: tests/real/run.sh"]
fn codegraph_reaches_the_first_requests_and_outlasts_both_programs_rewriting() {
    let home = Home::new();
    home.write(SETTINGS, "{\n\t\"ui\": {\"hideTips\": true}\n}\n");
    home.write(".gemini/agents/scout.md", agent("scout", "tools: [read_file, grep_search]\n"));
    home.policy(&format!("{LISTED}extends = ['builtin:codegraph']\n"));
    let project = Project::new(&home).indexed();
    gemini::trust(&project);
    let install = || project.pinned("codegraph").args(["install", "-y", "-t", "gemini"]).run().exits(0);
    let files = || [SETTINGS, ".gemini/GEMINI.md", ".gemini/agents/scout.md"].map(|path| home.read(path));
    let sessions = ["", "scout", "generalist"];
    install();
    let installed = files();

    project.apply(&[]);
    let after = Firsts::of(&project, &sessions[1..]);
    for session in sessions {
        assert_eq!(after.offers(session, EXPLORE), Some(true), "{session}");
        assert!(after.text(session).contains("[codegraph-index]"), "{session}");
        assert!(!after.text(session).contains("mcp__codegraph"), "{session}");
    }
    home.restore();
    assert_eq!((files(), home.exists(".gemini/policies")), (installed, false));
    let before = Firsts::of(&project, &sessions[1..]);
    assert_eq!(sessions.map(|session| before.offers(session, EXPLORE)), [Some(false); 3]);

    project.apply(&[]);
    install();
    gemini::command(&project).args(["mcp", "add", "--scope", "user", "other", "true"]).run().exits(0);
    project.reconcile(&["--check"]).exits(0);
    home.restore();
    assert!(home.json(SETTINGS)["mcpServers"]["other"].is_object() && !home.read(SETTINGS).contains("hook"));
}

#[test]
#[ignore = "needs Gemini CLI and CodeGraph: tests/real/run.sh"]
fn each_kind_of_rule_takes_effect_and_gemini_starts_after_a_prune() {
    let home = Home::new();
    let original = "// mine\r\n{\r\n  \"ui\": { \"hideTips\": true } // quiet\r\n}\r\n";
    home.write(SETTINGS, original).write(".gemini/agents/open.md", agent("open", ""));
    let helper = "---\nname: helper\ndescription: Helps: a lot\ntools: Read, Grep\ncolor: red\nmodel: opus\n---\nPLUM\n";
    home.write(".config/reconcile/helper.md", helper).write(".config/reconcile/TEAM.md", "DAMSON\n");
    home.write(".config/reconcile/kit/SKILL.md", "---\nname: kit\ndescription: QUINCE\n---\nUse it.\n");
    home.policy(&format!(
        "{LISTED}[mcp.my_echo]\ncommand = 'node'\nargs = ['{ECHO_SERVER}', 'one', 'two']\n\
         env.KEY = '${{GEMINI_API_KEY}}'\nexpose = {{ one = 'direct', two = 'hidden' }}\nallow = true\n\
         [agents.helper]\nsource = 'helper.md'\ntools.add = ['mcp__my_echo__one']\ntools.remove = ['Grep']\n\
         [agents.open]\nmatch = ['open']\ntools.exactly = ['Glob', 'mcp__my_echo__one']\n\
         [skills.kit]\nsource = 'kit'\n[files.team]\nsource = 'TEAM.md'\nto = 'TEAM.md'\n\
         [blocks.house]\nin = ['instructions']\ncontent = 'MEDLAR'\n\
         [settings.names]\nkey = ['context', 'fileName']\nadd = ['TEAM.md']\n\
         [hooks.seen]\nevent = 'PostToolUse'\nmatcher = 'Bash|mcp__my_echo__one'\ncommand = 'sleep 0.1; touch ~/seen'\ntimeout = 30\n"
    ));
    let project = Project::new(&home);
    gemini::trust(&project);
    project.apply(&[]);
    let (one, two) = ("mcp_my_echo_one", "mcp_my_echo_two");
    let firsts = Firsts::of(&project, &["helper", "open"]);
    assert_eq!((firsts.offers("", one), firsts.offers("", two)), (Some(true), Some(false)));
    for word in ["QUINCE", "MEDLAR", "DAMSON"] {
        assert!(firsts.text("").contains(word), "{word}");
    }
    assert_eq!(gemini::tools(&firsts.0["helper"]), ["read_file", one, "complete_task"]);
    assert_eq!(gemini::tools(&firsts.0["open"]), ["glob", one, "complete_task"]);
    assert!(firsts.text("helper").contains("PLUM") && !home.exists("seen"));

    let model = Model::scripted([Reply::call(one, json!({}))]);
    gemini::headless(&project, &model, "hello").run().exits(0);
    assert!(model.last().body["contents"].to_string().contains("dummy"), "the server got the variable");
    assert!(home.exists("seen"), "the hook matched, and had more than 30 ms");

    let untouched = home.tree();
    let mut doctor = project.command(BINARY);
    let report = doctor
        .env("GEMINI_API_KEY", "x")
        .args(["doctor", "--live", "--format", "json"])
        .run()
        .exits(0)
        .json();
    let sessions = report["sessions"].as_array().unwrap();
    assert_eq!(sessions.iter().filter(|session| session.to_string().contains(one)).count(), 3, "{report:#}");
    assert_eq!(home.tree(), untouched);

    for change in [&["add", "--scope", "user", "other", "true"][..], &["remove", "--scope", "user", "other"]]
    {
        gemini::command(&project).arg("mcp").args(change).run().exits(0);
    }
    assert!(home.read(SETTINGS).contains("dummy"), "Gemini CLI saves the variable's value");
    project.reconcile(&["--check"]).exits(1).says("in place of its variable");

    home.policy(LISTED);
    project.apply(&[]);
    let pruned = Firsts::of(&project, &["open"]);
    assert_eq!([pruned.offers("", one), pruned.offers("open", "read_file")], [Some(false); 2]);
    let settings = home.read(SETTINGS);
    assert!(
        settings.contains("// quiet") && !settings.contains("dummy") && !settings.contains("hooks"),
        "{settings}"
    );
}

#[test]
#[ignore = "needs Gemini CLI and CodeGraph: tests/real/run.sh"]
fn a_start_repairs_drift_and_prefetches_for_an_agent_that_only_reads() {
    let home = Home::new();
    home.write(".gemini/agents/scout.md", agent("scout", "tools:\n  - glob\n"));
    home.write(".gemini/agents/writer.md", agent("writer", "tools: [glob, replace]\n"));
    home.policy(&format!(
        "{LISTED}extends = ['builtin:codegraph']\n[index]\ngemini.prefetch = true\n\
         [blocks.house]\nin = ['instructions']\ncontent = 'MEDLAR'\n"
    ));
    let project = Project::new(&home).indexed();
    gemini::trust(&project);
    project.apply(&[]);
    home.write(".gemini/GEMINI.md", "Replaced.\n");
    // For this key Gemini CLI rewrites its settings as it starts.
    let keys = r#"{"security": {"auth": {"selectedType": "gemini-api-key"}}, "general": {"disableAutoUpdate": true},"#;
    home.write(SETTINGS, home.read(SETTINGS).replacen('{', keys, 1));
    let firsts = Firsts::of(&project, &["scout", "writer"]);
    assert!(home.read(".gemini/GEMINI.md").contains("MEDLAR"));
    assert!(home.read(SETTINGS).contains("enableAutoUpdate"));
    project.reconcile(&["--check"]).exits(0);
    assert!(firsts.text("scout").contains(Project::BODY) && !firsts.text("writer").contains(Project::BODY));

    let model = Model::agreeable();
    gemini::headless(&project, &model, "again").args(["--resume", "latest"]).run().exits(0);
    let parts = model.first().body["contents"].as_array().unwrap().last().unwrap().to_string();
    assert!(parts.contains("again") && !parts.contains("[codegraph-index]"), "it is said once: {parts}");
}

/// Asks the doctor and Gemini CLI about the tool `one` of each server, and about each agent's from `plain`.
#[track_caller]
fn agree(project: &Project, servers: &[(&str, bool)], agents: &[(&str, bool)]) {
    let mut policy = format!("{LISTED}[agents.all]\noptional = true\ntools.add = ['mcp__plain__one']\n");
    policy.extend(servers.iter().map(|(name, _)| format!("[mcp.{name}]\nexpose.one = 'direct'\n")));
    project.home.policy(&policy);
    let untouched = project.home.tree();
    let report = project.reconcile(&["doctor", "--format", "json"]).json();
    assert_eq!(project.home.tree(), untouched);
    let firsts = Firsts::of(project, &agents.iter().map(|(name, _)| *name).collect::<Vec<_>>());
    let of_servers = servers.iter().map(|&(server, is_offered)| ("", server, is_offered));
    for (agent, server, is_offered) in
        of_servers.chain(agents.iter().map(|&(agent, is)| (agent, "plain", is)))
    {
        let real = firsts.offers(agent, &format!("mcp_{server}_one")) == Some(true);
        let is_it = |row: &&Value| {
            row["agent"].as_str().unwrap_or_default() == agent && row["tool"] == format!("mcp__{server}__one")
        };
        let row = report["offers"].as_array().unwrap().iter().find(is_it).expect(agent);
        let said = (row["offered"] == true, row["certain"] == true);
        assert_eq!((real, said), (is_offered, (is_offered, true)), "{agent} {server}: {row:#}");
    }
}

#[test]
#[ignore = "needs Gemini CLI and CodeGraph: tests/real/run.sh"]
fn the_doctor_agrees_with_gemini_on_servers_and_agents() {
    let home = Home::new();
    let project = Project::new(&home);
    gemini::trust(&project);
    let servers = [
        ("plain", json!({"trust": true}), true),
        ("unapproved", json!({}), false),
        ("by_file", json!({}), true),
        ("by-list", json!({}), true),
        ("voided", json!({}), false),
        ("outranked", json!({"trust": true}), false),
        ("included", json!({"trust": true, "includeTools": ["one"], "enabled": false}), true),
        ("not-included", json!({"trust": true, "includeTools": []}), false),
        ("excluded", json!({"trust": true, "includeTools": ["one"], "excludeTools": ["one"]}), false),
        ("Off", json!({"trust": true}), false),
        ("barred", json!({"trust": true}), false),
        ("replaced", json!({"trust": true}), false),
        ("tool-barred", json!({"trust": true}), false),
    ];
    let entries: Value = servers.iter().map(|(name, keys, _)| (*name, echo(keys.clone()))).collect();
    let settings = json!({
        "mcpServers": entries,
        "mcp": {"excluded": ["barred"]},
        "tools": {"allowed": ["mcp_by-list_one"], "exclude": ["mcp_tool-barred_one"]},
        "agents": {"overrides": {"resting": {"enabled": false}}},
    });
    home.write(SETTINGS, format!("// Mine.\n{settings}"));
    project.write(SETTINGS, json!({"mcpServers": {"replaced": echo(json!({}))}}).to_string());
    home.write(".gemini/mcp-server-enablement.json", r#"{"off": {"enabled": false}}"#);
    let rule = |server, decision, priority| {
        format!(
            "[[rule]]\nmcpName = '{server}'\ntoolName = '*'\ndecision = '{decision}'\npriority = {priority}\n"
        )
    };
    home.write(
        ".gemini/policies/a.toml",
        rule("by_file", "allow", 0) + &rule("plain", "deny", 150) + &rule("outranked", "deny", 250),
    );
    home.write(".gemini/policies/b.toml", rule("voided", "allow", 1) + &rule("other", "allow", 1000));
    let agents = [
        ("inherits", "", true),
        ("whole", "tools: [mcp_plain_*]\n", true),
        ("lacks", "tools: [glob]\n", false),
        ("as-text", "tools: glob, mcp_plain_one\n", false),
        ("foreign", "tools: [Read, mcp_plain_one]\n", false),
        ("coloured", "color: red\n", false),
        ("resting", "", false),
    ];
    for (name, keys, _) in agents {
        home.write(&format!(".gemini/agents/{name}.md"), agent(name, keys));
    }
    home.write(".gemini/agents/shell.md", agent("shell", "") + "Look in ${HOME}.\n");
    home.write("linked.md", agent("linked", ""));
    std::os::unix::fs::symlink(home.path("linked.md"), home.path(".gemini/agents/linked.md")).unwrap();
    // A project's agent takes the place of the user's only once it is accepted.
    for name in ["shadowed", "not-shadowed"] {
        home.write(&format!(".gemini/agents/{name}.md"), agent(name, ""));
        project.write(&format!(".gemini/agents/{name}.md"), agent(name, "tools: []\n"));
    }
    let digest = project.command("sha256sum").arg(".gemini/agents/shadowed.md").run().stdout;
    let accepted = json!({ project.root.as_str(): {"shadowed": digest[..64]} });
    home.write(".gemini/acknowledgments/agents.json", accepted.to_string());
    let others = [("shell", false), ("linked", false), ("shadowed", false), ("not-shadowed", true)];
    let agents: Vec<_> = agents.iter().map(|&(name, _, is)| (name, is)).chain(others).collect();
    agree(&project, &servers.map(|(name, _, is)| (name, is)), &agents);
}

#[test]
#[ignore = "needs Gemini CLI and CodeGraph: tests/real/run.sh"]
fn the_doctor_agrees_with_gemini_on_whole_settings() {
    let home = Home::new();
    let project = Project::new(&home);
    gemini::trust(&project);
    let with = |keys: &str| format!("{{\"mcpServers\": {{\"plain\": {}}}{keys}}}", echo(json!({})));
    let allowed = r#", "mcp": {"autoAllowInHeadless": true}"#;
    for (settings, is_offered) in [
        (with(&format!(r#"{allowed}, "ui": 1, "unknown": 2"#)), true),
        (with(&format!("{allowed},")), false),
        (format!("\u{feff}{}", with(allowed)), false),
        (with(&format!(r#"{allowed}, "general": {{"defaultApprovalMode": "always"}}"#)), false),
        (with(&format!(r#"{allowed}, "agents": {{"overrides": {{"generalist": {{"tools": []}}}}}}"#)), false),
        (with(&format!(r#"{allowed}, "tools": {{"core": ["glob"]}}"#)), false),
    ] {
        home.write(SETTINGS, settings);
        agree(&project, &[("plain", is_offered)], &[]);
    }
    for fatal in [
        r#""context": {"fileName": 1}"#,
        r#""telemetry": {"target": "home"}"#,
        r#""telemetry": {"otlpProtocol": "smtp"}"#,
        r#""tools": {"allowed": 1}"#,
        r#""tools": {"core": 1}"#,
        r#""tools": {"exclude": 1}"#,
        r#""security": {"auth": {"enforcedType": "vertex-ai", "selectedType": "gemini-api-key"}}"#,
    ] {
        home.write(SETTINGS, with(&format!("{allowed}, {fatal}")));
        agree(&project, &[("plain", false)], &[]);
    }
    home.write(SETTINGS, with(allowed));
    let folders = json!({ home.root.as_str(): "TRUST_FOLDER", project.root.as_str(): "DO_NOT_TRUST" });
    home.write(".gemini/trustedFolders.json", folders.to_string());
    agree(&project, &[("plain", false)], &[]);
}
