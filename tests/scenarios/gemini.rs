//! Gemini CLI's files.

use serde_json::json;

use crate::support::Home;

const SETTINGS: &str = ".gemini/settings.json";
const APPROVALS: &str = ".gemini/policies/reconcile.toml";
const SCOUT: &str = ".gemini/agents/scout.md";
const SERVER: &str = "[mcp.notes]\ncommand = 'notes'\n";

fn home(settings: &str, rules: &str) -> Home {
    let home = Home::new();
    home.write(SETTINGS, settings).policy(&format!("harnesses = ['gemini']\n{rules}"));
    home
}

fn scout(keys: &str) -> String {
    format!("---\nname: scout\ndescription: Looks\n{keys}---\nLook.\n")
}

#[test]
fn it_takes_part_only_when_listed_and_its_variable_names_a_home() {
    let home = Home::pi();
    home.write(SETTINGS, "not json").policy(SERVER).apply().says("Gemini CLI is left alone");
    assert_eq!(home.read(SETTINGS), "not json");
    home.folder("other/.gemini").policy(&format!("harnesses = ['gemini']\n{SERVER}"));
    home.finish(home.command(&["--apply"]).env("GEMINI_CLI_HOME", home.path("other"))).exits(0);
    assert_eq!(home.json("other/.gemini/settings.json")["mcpServers"]["notes"]["command"], "notes");
}

#[test]
fn comments_stay_and_are_not_shown_through_an_apply_an_undo_and_a_restore() {
    let theirs = "// mine\n{\n  \"mcpServers\": {\n    \"old\": { \"command\": \"old\" } // was \"hunter2hunter2\n  }\n}\n";
    let home = home(theirs, &format!("{SERVER}env.TOKEN = '${{TOKEN}}'\nallow = true\n"));
    home.run(&[]).never_says("hunter2").says("\"command\": \"notes\"");
    home.apply();
    let ours = "\"notes\": {\n      \"type\": \"stdio\",\n      \"command\": \"notes\",\n      \"env\": {\n        \"TOKEN\": \"${TOKEN}\"\n      }\n    }";
    let expected =
        theirs.replace("} // was \"hunter2hunter2\n", &format!("}}, // was \"hunter2hunter2\n    {ours}\n"));
    assert_eq!(home.read(SETTINGS), expected);
    assert!(home.read(APPROVALS).contains("mcpName = \"notes\""));
    home.run(&["log", "--patch"]).exits(0).never_says("hunter2");
    home.run(&["undo"]).exits(0);
    assert_eq!((home.read(SETTINGS).as_str(), home.exists(APPROVALS)), (theirs, false));

    home.apply();
    home.edit(SETTINGS, "// mine", "// ours").edit(SETTINGS, "${TOKEN}", "$TOKEN").run(&["--check"]).exits(0);
    home.edit(SETTINGS, "$TOKEN", "${TOKEN}").restore();
    assert_eq!(home.read(SETTINGS), theirs.replace("// mine", "// ours"));
}

#[test]
fn a_comment_outlasts_the_object_that_was_made_for_a_server() {
    let home = home("{}", SERVER);
    home.apply();
    home.edit(SETTINGS, "\"mcpServers\": {", "\"mcpServers\": { // later: the tracker").restore();
    assert!(home.read(SETTINGS).contains("// later: the tracker") && !home.read(SETTINGS).contains("notes"));
}

#[test]
fn keep_takes_a_change_beside_comments() {
    let home = home("{} // mine", "");
    home.write(".config/reconcile/team.toml", format!("version = 1\n{SERVER}args = ['a']\n"));
    home.policy("harnesses = ['gemini']\nextends = ['team.toml']\n").apply();
    home.edit(SETTINGS, "[\"a\"]", "[\"b\" /* faster */]").run(&["--check"]).exits(1);
    home.run(&["keep", SETTINGS]).exits(0);
    home.run(&["--check"]).exits(0);
    assert!(home.read(SETTINGS).contains("[\"b\" /* faster */]"));
}

#[test]
fn the_older_key_for_an_address_is_kept_up_or_displaced() {
    let theirs = r#"{"mcpServers": {"notes": {"httpUrl": "https://a.example"}}}"#;
    let home = home(theirs, "[mcp.notes]\nurl = 'https://b.example'\n");
    home.apply();
    assert_eq!(home.read(SETTINGS), theirs.replace("a.example", "b.example"));
    home.policy(&format!("harnesses = ['gemini']\n{SERVER}")).apply();
    home.run(&["--check"]).exits(0);
    assert_eq!(home.json(SETTINGS)["mcpServers"]["notes"], json!({"command": "notes"}));
    home.restore();
    assert_eq!(home.read(SETTINGS), theirs);
}

#[test]
fn what_it_cannot_say_or_would_not_start_with_is_unmet() {
    let enforced = r#"{"security": {"auth": {"enforcedType": "vertex-ai"}}}"#;
    for (rules, cause) in [
        ("[mcp.a]\ncommand = 'a'\nargs = ['$5']\n", "literal $"),
        ("[settings.a]\nkey = ['general', 'defaultApprovalMode']\nvalue = 'x'\n", "does not start if"),
        ("[settings.a]\nkey = ['permissions', 'deny']\nadd = ['Read(.env)']\n", "say whom it is for"),
        ("[settings.a]\nkey = ['model']\nvalue = 'opus'\n", "`model` is not an object"),
        ("[settings.a]\nkey = ['general', 'vimMode']\nvalue = 'no'\n", "is not a boolean"),
        ("[settings.a]\nkey = ['security', 'auth', 'selectedType']\nvalue = 'x'\n", "left as it is"),
        ("[agents.a]\nheader.set.color = 'red'\n", "not a key of its agents"),
        ("[agents.a]\nheader.remove = ['description']\n", "left as it is"),
        ("[agents.a]\ntools.add = ['bash']\n", "drops an agent that lists that"),
        ("[agents.a]\ntools.add = ['mcp__my_notes']\n", "no _ in its name"),
        ("[blocks.a]\nin = ['agents']\ncontent = 'See ${HOME}'\n", "an input that it lacks"),
    ] {
        let home = home(enforced, rules);
        home.write(SCOUT, scout("tools: [glob]\n")).run(&["--apply"]).exits(1).says(cause);
        assert_eq!([home.read(SETTINGS), home.read(SCOUT)], [enforced.to_owned(), scout("tools: [glob]\n")]);
    }
    for (keys, cause) in
        [("env.PYTHONPATH = 'x'", "no server that variable"), ("exposure = 'deferred'", "every tool")]
    {
        home("{}", &format!("{SERVER}{keys}\n")).run(&["--apply"]).exits(1).says(cause);
    }
}

#[test]
fn a_file_that_stops_it_is_named_and_never_brought_back() {
    for (text, cause) in [("{\"a\": 1,}", "has a trailing comma"), ("\u{feff}{}", "byte order mark")] {
        home(text, SERVER).apply().says("does not start").says(cause);
    }
    let home = home("", SERVER);
    home.apply().never_says("does not start");
    home.run(&["--restore"]).says("this file is empty");
    assert!(home.json(SETTINGS).is_object());
}

#[test]
fn a_hook_gets_its_event_its_tools_and_its_unit() {
    let hook = "[hooks.a]\nevent = 'PreToolUse'\nmatcher = 'Edit|Write'\ncommand = 'x'\ntimeout = 1.5\n";
    let home = home("{}", hook);
    home.apply();
    let entry = json!({"type": "command", "command": "x", "timeout": 1500});
    let group = json!({"matcher": "^(replace|write_file)$", "hooks": [entry]});
    assert_eq!(home.json(SETTINGS), json!({"hooks": {"BeforeTool": [group]}}));
    home.run(&["--check"]).exits(0);
    home.policy("harnesses = ['gemini']\n[hooks.a]\nevent = 'SessionStart'\nmatcher = 'startup|resume'\ncommand = 'x'\n");
    home.run(&[]).exits(2).says("takes one word");
}

#[test]
fn tools_go_by_either_name_and_what_a_wildcard_still_gives_is_unmet() {
    let rules =
        "[agents.a]\ntools.remove = ['Bash', 'replace', 'mcp__my_notes']\ntools.add = ['mcp__b__find']\n";
    let home = home(r#"{"mcpServers": {"my_notes": {"command": "n"}}}"#, rules);
    home.write(SCOUT, scout("tools: [glob, run_shell_command, replace, mcp_my_notes_drop]\n")).apply();
    assert_eq!(home.read(SCOUT), scout("tools: [glob, mcp_b_find]\n"));
    home.run(&["--check"]).exits(0);
    home.write(SCOUT, scout("tools: [mcp_*]\n")).run(&["--check"]).exits(1).says("through mcp_*");
    home.write(SCOUT, scout("")).run(&["--check"]).exits(1).says("it inherits every tool");

    home.policy("harnesses = ['gemini']\n[agents.a]\ntools.exactly = ['Read', 'write_file']\n").apply();
    home.run(&["--check"]).exits(0);
    home.policy("harnesses = ['gemini']\n").apply();
    assert_eq!(home.read(SCOUT), scout("tools: [read_file, write_file]\n"));
    home.restore();
    assert_eq!(home.read(SCOUT), scout(""));
}

#[test]
fn a_delivered_agent_has_only_keys_that_it_accepts_and_gains_nothing() {
    let home = home("{}", "[agents.team]\nsource = 'team'\n");
    let source = ".config/reconcile/team/deep/scout.md";
    home.write(source, scout("tools: Read, mcp__b, NotebookEdit\nmodel: opus\nmaxTurns: 5\ncolor: red\n"));
    home.apply().says("`model`, `color`, NotebookEdit");
    assert_eq!(home.read(SCOUT), scout("tools:\n  - read_file\n  - mcp_b_*\nmax_turns: 5\n"));
    home.write(source, scout("tools: Bash\npermissionMode: plan\n"));
    home.run(&["--apply"]).exits(1).says("does not deliver scout");
}

#[test]
fn a_projects_policy_writes_the_projects_files() {
    let home = home("{}", "");
    let rules = format!(
        "{SERVER}allow = true\n[blocks.a]\nin = ['instructions']\ncontent = 'Ours'\n[agents.a]\nsource = 's.md'\n"
    );
    home.write("shop/reconcile.toml", format!("version = 1\nharnesses = ['gemini']\n{rules}"));
    home.write("shop/s.md", scout(""));
    let run = home.run(&["--apply", "--policy", "shop/reconcile.toml"]).exits(0);
    run.says("does not trust this folder yet").says("until you accept this version");
    assert_eq!(home.json("shop/.gemini/settings.json")["mcpServers"]["notes"]["trust"], true);
    assert!(home.read("shop/GEMINI.md").contains("Ours") && home.exists("shop/.gemini/agents/scout.md"));
    assert!(home.read(SETTINGS) == "{}" && !home.exists(APPROVALS));
}

#[test]
fn init_and_export_list_it_and_the_export_rebuilds_it() {
    let settings = json!({
        "ui": {"theme": "Dracula"},
        "hooks": {"AfterTool": [{"matcher": "replace", "hooks": [{"type": "command", "command": "a", "timeout": 500}]}]},
        "mcpServers": {"notes": {"type": "stdio", "command": "notes", "env": {"TOKEN": "${TOKEN}"}, "trust": true}},
    });
    let old =
        home(&format!("// Mine.\n{settings}"), "[mcp.web]\nurl = 'https://example.com'\nallow = true\n");
    old.write(SCOUT, scout("tools: [glob, mcp_notes_find]\n"))
        .write(".gemini/oauth_creds.json", "{}")
        .apply();
    let live = old.run(&["init", "--stdout", "--from-live"]).exits(0).says("\"gemini\"]");
    live.says("[\"Glob\", \"mcp__notes__find\"]").says("allow = true");
    old.run(&["export", "out"]).exits(0).never_says("on this machine the exported policy");

    let new = Home::new();
    new.run(&["--apply", "--policy", old.path("out/policy.toml").as_str()]).exits(0);
    let mut expected = settings;
    expected["mcpServers"]["web"] = json!({"type": "http", "url": "https://example.com"});
    assert_eq!(new.json(SETTINGS), expected);
    assert_eq!([new.read(SCOUT), new.read(APPROVALS)], [old.read(SCOUT), old.read(APPROVALS)]);
    assert!(!new.exists(".gemini/oauth_creds.json"));
}

#[test]
fn keep_takes_a_tool_or_an_approval_that_the_user_gave_up() {
    let team = format!(
        "version = 1\n{SERVER}allow = true\n[agents.a]\ntools.add = ['mcp__notes__find', 'Read']\ntools.remove = ['Bash']\n"
    );
    for (path, old, new) in [
        (SCOUT, ", mcp_notes_find", ""),
        (SCOUT, "[glob", "[run_shell_command, glob"),
        (APPROVALS, "\"allow\"", "\"ask_user\""),
    ] {
        let home = home("{}", "extends = ['team.toml']\n");
        home.write(".config/reconcile/team.toml", &team).write(SCOUT, scout("tools: [glob]\n")).apply();
        let edited = home.edit(path, old, new).read(path);
        home.run(&["keep", path]).exits(0);
        home.apply();
        assert_eq!(home.read(path), edited);
        assert!(home.read(SCOUT).contains("read_file"), "the rest of the rule holds");
    }
}

#[test]
fn an_export_has_a_variable_in_place_of_a_secret() {
    let entry = json!({"command": "notes", "env": {"NOTES_TOKEN": "hunter2hunter2", "DIR": "$HOME/n"}});
    let home = home(&json!({"mcpServers": {"notes": entry}}).to_string(), "");
    home.run(&["export", "out"]).exits(0).never_says("hunter2");
    let policy = home.read("out/policy.toml");
    assert!(policy.contains("${NOTES_TOKEN}") && policy.contains("${HOME}/n"), "{policy}");
    assert!(!policy.contains("hunter2"));
}

#[test]
fn a_variable_that_it_wrote_out_is_named_and_never_given_back() {
    let rules = format!("{SERVER}env.MODE = '${{MODE}}'\nargs = ['-v', 'x${{KEY}}']\n");
    for applies_between in [true, false] {
        let home = home("{}", &rules);
        home.apply();
        home.edit(SETTINGS, "${MODE}", "hunter2").edit(SETTINGS, "${KEY}", "hunter3");
        if applies_between {
            home.apply().says("in place of its variable").never_says("hunter");
            assert!(home.read(SETTINGS).contains("${MODE}") && !home.read(SETTINGS).contains("hunter"));
        }
        home.run(&["--restore", "--plan"]).never_says("hunter");
        home.restore();
        assert_eq!(home.json(SETTINGS), json!({}));
    }
    let home = home("{}", &rules);
    home.apply();
    home.edit(SETTINGS, "${MODE}", "${OWN}").apply().never_says("in place of its variable");
    home.restore();
    assert!(home.read(SETTINGS).contains("${OWN}"));
}

#[test]
fn a_skill_that_is_switched_off_is_named() {
    let home = home(r#"{"skills": {"disabled": ["Deploy"]}}"#, "[skills.kit]\nsource = 'kit'\n");
    home.write(".config/reconcile/kit/SKILL.md", "---\nname: deploy\ndescription: Ships\n---\nShip.\n");
    home.apply().says("gemini skills enable deploy");
    home.run(&["doctor"]).says("keeps the skill deploy from");
}

#[test]
fn a_text_that_it_reads_as_a_boolean_or_a_number_is_written() {
    let merge = "general.vimMode = 'false', model.maxSessionTurns = '${TURNS}', ui.theme = 'true'";
    home("{}", &format!("[settings.a]\nmerge = {{ {merge} }}\n")).apply();
}

#[test]
fn an_export_keeps_what_is_direct_and_hidden() {
    let home = Home::new();
    home.folder(".gemini").folder(".codex").policy(&format!(
        "harnesses = ['codex', 'gemini']\n{SERVER}exposure = 'direct'\nallow = true\nexpose.wipe = 'hidden'\n\
         [mcp.web]\nharness = ['gemini']\ncommand = 'web'\nallow = true\nexposure = 'hidden'\nexpose.get = 'direct'\n"
    ));
    home.apply();
    home.run(&["export", "out"]).exits(0).never_says("on this machine the exported policy");
    let policy = home.read("out/policy.toml");
    for line in [
        "codex.expose.wipe = \"hidden\"",
        "gemini.expose.wipe = \"hidden\"",
        "gemini.exposure = \"direct\"",
        "gemini.expose.get = \"direct\"",
    ] {
        assert!(policy.contains(line), "{line}: {policy}");
    }
}
