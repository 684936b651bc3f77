//! Codex's files, and the key `harnesses` that lets it take part.

use crate::support::Home;

const CONFIG: &str = ".codex/config.toml";
const HOOKS: &str = ".codex/hooks.json";
const SERVER: &str = "[mcp.notes]\ncommand = 'notes'\n";
const SCOUT: &str = "name = 'scout'\ndescription = 'Looks'\ndeveloper_instructions = 'Look.'\n";

fn home(config: &str, rules: &str) -> Home {
    let home = Home::new();
    home.write(CONFIG, config).policy(&format!("harnesses = ['codex']\n{rules}"));
    home
}

#[test]
fn a_harness_takes_part_only_when_it_is_listed() {
    let home = Home::pi();
    home.write(CONFIG, "not toml").policy(&format!("{SERVER}codex.args = ['x']\n"));
    home.apply().says("Codex is left alone").says(r#"harnesses = ["pi", "dsh", "claude", "codex"]"#);
    home.run(&["--check"]).exits(0).never_says("Codex");
    home.run(&["--check", "--harness", "codex"]).exits(2).says("does not list it");
    assert_eq!(home.read(CONFIG), "not toml");

    let pi = home.read(".pi/agent/mcp.json");
    home.write(CONFIG, "").policy(&format!("harnesses = ['codex']\n{SERVER}args = ['x']\n"));
    home.apply().says("Pi is left alone").says("--restore --harness pi");
    assert_eq!(home.read(".pi/agent/mcp.json"), pi);
    assert_eq!(home.read(CONFIG), "[mcp_servers.notes]\ncommand = \"notes\"\nargs = [\"x\"]\n");
    home.run(&["policy"]).exits(0).says("harnesses = [\"codex\"]");
    home.restore();
    assert!(home.read(CONFIG).is_empty() && !home.exists(".pi/agent/mcp.json"));
}

#[test]
fn the_list_cannot_drop_a_harness_for_which_a_rule_is_locked() {
    let home = Home::pi();
    home.write(
        ".config/reconcile/team.toml",
        format!("version = 1\n{SERVER}locked = true\nharness = ['pi']\n"),
    );
    home.policy("extends = ['team.toml']\nharnesses = ['codex']\n").run(&[]).exits(2).says("locks mcp.notes");
    home.policy("extends = ['team.toml']\nharnesses = ['pi', 'codex']\n").apply();
}

#[test]
fn variables_get_codexs_own_keys_and_other_peoples_values_are_not_shown() {
    let theirs = "[mcp_servers.old] # mine\ncommand = 'old'\nenv = { PASS = 'hunter2hunter2' }\n";
    let rules = "[mcp.notes]\ncommand = 'notes'\nenv = { TOKEN = '${TOKEN}', MODE = 'a' }\n\
        [mcp.web]\nurl = 'https://example.com'\nheaders = { Authorization = 'Bearer ${T}', X-Org = '${ORG}' }\n";
    let home = home(theirs, rules);
    home.apply().never_says("hunter2");
    let ours = "\n[mcp_servers.notes]\ncommand = \"notes\"\nenv = { MODE = \"a\" }\nenv_vars = [\"TOKEN\"]\n\
        \n[mcp_servers.web]\nurl = \"https://example.com\"\nbearer_token_env_var = \"T\"\nenv_http_headers = { X-Org = \"ORG\" }\n";
    assert_eq!(home.read(CONFIG), format!("{theirs}{ours}"));
    home.run(&["--check"]).exits(0);

    home.policy("harnesses = ['codex']\n[mcp.notes]\ncommand = 'notes'\nargs = ['${HOME}']\n");
    home.run(&["--check"]).exits(1).says("it expands no variables there");
    home.write(CONFIG, format!("top = 1\n{}", home.read(CONFIG))).restore();
    assert_eq!(home.read(CONFIG), format!("top = 1\n{theirs}"));
}

#[test]
fn nothing_that_would_stop_codex_is_written() {
    let web = "[mcp_servers.web]\nurl = 'https://example.com'\n";
    for (rules, cause) in [
        ("[mcp.web]\nenv.A = 'b'\n", "has `env` beside `url`"),
        ("[settings.a]\nkey = ['sandbox_mode']\nvalue = 'wide'\n", "Codex does not start if"),
        ("[settings.a]\nkey = ['model_instructions_file']\nvalue = 'gone.md'\n", "does not exist"),
        (
            "[settings.a]\nkey = ['mcp_servers', 'web', 'url']\nstate = 'absent'\n",
            "neither `command` nor `url`",
        ),
        ("[settings.a]\nkey = ['permissions', 'deny']\nadd = ['Read(.env)']\n", "is not a table"),
        ("[settings.a]\nkey = ['theme']\nvalue = 'dark'\n", "say whom it is for"),
        (
            "[settings.a]\ncodex.key = ['hooks', 'state', 'x']\nkey = ['x']\nvalue = 1\n",
            "only its user approves",
        ),
        ("[hooks.a]\nevent = 'Stop'\ncommand = 'x'\ntimeout = 1.5\n", "not a whole number"),
    ] {
        let home = home(web, rules);
        home.run(&["--apply"]).exits(1).says(cause);
        assert_eq!((home.read(CONFIG).as_str(), home.exists(HOOKS)), (web, false));
    }
}

#[test]
fn a_restore_that_would_stop_codex_is_refused() {
    let home = home("", "[settings.a]\nkey = ['model_providers', 'own', 'name']\nvalue = 'Own'\n");
    home.apply();
    let chosen = format!("model_provider = 'own'\n{}", home.read(CONFIG));
    home.write(CONFIG, &chosen).run(&["--restore"]).exits(0).says("Codex would not start");
    assert_eq!(home.read(CONFIG), chosen);
}

#[test]
fn a_hook_is_not_taken_out_from_before_one_that_is_approved() {
    let home = home("", "[session]\n");
    home.apply().says("type /hooks");
    let mut hooks = home.json(HOOKS);
    let theirs = serde_json::json!({"hooks": [{"type": "command", "command": "mine", "async": true}]});
    hooks["hooks"]["SessionStart"].as_array_mut().unwrap().push(theirs);
    let approval = format!("[hooks.state.'{}:session_start:1:0']\ntrusted_hash = 'x'\n", home.path(HOOKS));
    home.write(HOOKS, hooks.to_string()).write(CONFIG, approval);
    home.run(&["--restore"]).exits(0).says("would move up");
    assert_eq!(home.json(HOOKS), hooks);
    home.write(CONFIG, "").restore();
    assert!(home.read(HOOKS).contains("mine") && !home.read(HOOKS).contains("reconcile"));
}

#[test]
fn an_agent_with_limited_tools_is_neither_delivered_nor_taken_for_limited() {
    let home = home(
        "",
        "[agents.team]\nsource = 'reader.md'\n[agents.safe]\nmatch = ['scout']\ntools.remove = ['Bash']\n",
    );
    home.write(".codex/agents/deep/scout.toml", SCOUT);
    home.write(
        ".config/reconcile/reader.md",
        "---\nname: reader\ndescription: Reads\ntools: Read\n---\nRead.\n",
    );
    home.run(&["--apply"]).exits(1).says("does not deliver reader").says("cannot express the tool list");
    assert!(!home.exists(".codex/agents/reader.toml"));

    let rules = "[agents.team]\nsource = 'reader.md'\ncodex.tools.exactly = ['*']\n[agents.all]\nheader.set.model = 'm'\n";
    home.policy(&format!("harnesses = ['codex']\n{rules}")).apply();
    home.run(&["--check"]).exits(0);
    let reader =
        "name = \"reader\"\ndescription = \"Reads\"\ndeveloper_instructions = \"Read.\"\nmodel = \"m\"\n";
    assert_eq!(home.read(".codex/agents/reader.toml"), reader);
    assert_eq!(home.read(".codex/agents/deep/scout.toml"), format!("{SCOUT}model = \"m\"\n"));
    home.restore();
    assert!(!home.exists(".codex/agents/reader.toml") && home.read(".codex/agents/deep/scout.toml") == SCOUT);
}

#[test]
fn a_projects_policy_writes_the_projects_files() {
    let home = home("", "");
    let rules = format!("{SERVER}exposure = 'direct'\n[blocks.a]\nin = ['instructions']\ncontent = 'Ours'\n");
    home.write("shop/reconcile.toml", format!("version = 1\nharnesses = ['codex']\n{rules}"));
    home.write("shop/AGENTS.override.md", "Theirs\n");
    home.run(&["--apply", "--policy", "shop/reconcile.toml"]).exits(0).says("does not trust this project");
    assert!(home.read("shop/.codex/config.toml").contains("omit_tools_from = [\"deferred\", \"code_mode\"]"));
    assert!(home.read("shop/AGENTS.override.md").contains("Ours") && !home.exists("shop/AGENTS.md"));
    assert_eq!(home.read(CONFIG), "");
}

#[test]
fn init_and_export_list_codex_and_the_export_rebuilds_it() {
    let old = Home::new();
    let config = "model = 'm'\n[projects.'/a']\ntrust_level = 'trusted'\n\
        [mcp_servers.notes]\ncommand = 'notes'\nenv_vars = ['TOKEN']\nstartup_timeout_sec = 5\n";
    let hooks = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "a"}, {"type": "command", "command": "b"}]}]}}"#;
    old.write(CONFIG, config).write(HOOKS, hooks).write(".codex/agents/scout.toml", SCOUT);
    old.write(".codex/auth.json", "{}").write(".codex/skills/.system/own/SKILL.md", "Theirs");
    let listed = r#"harnesses = ["pi", "dsh", "claude", "codex"]"#;
    old.run(&["init", "--stdout"]).exits(0).says(listed);
    old.run(&["init", "--stdout", "--from-live"]).exits(0).says(listed).says("env.TOKEN = \"${TOKEN}\"");
    old.run(&["export", "out"]).exits(0).never_says("on this machine the exported policy");

    let new = Home::new();
    new.run(&["--apply", "--policy", old.path("out/policy.toml").as_str()]).exits(0);
    let parse = |text: &str| toml::from_str::<serde_json::Value>(text).unwrap();
    assert_eq!(
        parse(&new.read(CONFIG)),
        parse(&config.replace("[projects.'/a']\ntrust_level = 'trusted'\n", ""))
    );
    assert_eq!(new.json(HOOKS)["hooks"]["Stop"].as_array().unwrap().len(), 2);
    assert_eq!(new.read(".codex/agents/scout.toml"), SCOUT);
    assert!(!new.exists(".codex/auth.json") && !new.exists(".codex/skills"));
}

#[test]
fn a_server_stays_while_a_trusted_project_holds_half_of_it() {
    let home = home("", SERVER);
    home.write(CONFIG, format!("[projects.'{}']\ntrust_level = 'trusted'\n", home.path("shop"))).apply();
    home.write("shop/.codex/config.toml", "[mcp_servers.notes]\nenabled = false\n");
    home.run(&["--restore", "--project", "shop"]).says("Codex would not start");
    assert!(home.read(CONFIG).contains("[mcp_servers.notes]"));
}

#[test]
fn hooks_in_the_configuration_are_seen_too() {
    let config = "[[hooks.Stop]]\nhooks = [{ type = 'command', command = 'bell' }]\n";
    let removing = home(config, "[hooks.a]\ncommand = 'bell'\nstate = 'absent'\n");
    removing.run(&["--check"]).exits(1).says("this file still has it");
    home(config, "[hooks.a]\nevent = 'Stop'\ncommand = 'bell'\n").apply().says("runs twice");
    home(config, "[hooks.a]\nevent = 'PreCompact'\ncommand = 'bell'\n").apply().never_says("runs twice");
}

#[test]
fn instructions_that_codex_would_not_read_are_reported() {
    let home = home("", "");
    let rules = "version = 1\nharnesses = ['codex']\n[blocks.a]\nin = ['instructions']\ncontent = 'Ours'\n";
    home.write("shop/reconcile.toml", rules).write("shop/AGENTS.md", "Long.\n".repeat(6000));
    let plan = || home.run(&["--policy", "shop/reconcile.toml"]).exits(0);
    plan().says("only the first 32768 bytes");
    home.write(CONFIG, "project_doc_max_bytes = 65536\n");
    plan().never_says("only the first");
    home.write(CONFIG, format!("[projects.'{}']\ntrust_level = 'untrusted'\n", home.path("shop")));
    plan().says("marked the project as untrusted");
}

const FURNISHED: &str = "[mcp.notes]\ncommand = 'notes'\nenv.TOKEN = '${TOKEN}'\nallow = true\n\
    expose = { read = 'direct', wipe = 'hidden' }\n\
    [settings.effort]\nkey = ['model_reasoning_effort']\nvalue = 'high'\n\
    [agents.helper]\nsource = 'helper.md'\n[agents.all]\nheader.set.model = 'small'\n";
const OWN: &str =
    "\u{feff}# mine\r\nmodel_reasoning_effort = 'low' # cheap\r\n\r\n[tui]\r\nanimations = false\r\n";

fn furnished() -> Home {
    let home = home(OWN, FURNISHED);
    home.write(".config/reconcile/helper.md", "---\nname: helper\ndescription: Helps\n---\nHelp.\n");
    home.write(".codex/agents/scout.toml", SCOUT);
    home
}

#[test]
fn a_run_is_logged_explained_and_undone() {
    let home = furnished();
    let before = home.tree();
    home.apply();
    let path = home.path(CONFIG);
    home.run(&["log", "--patch", path.as_str()]).exits(0).says("+[mcp_servers.notes]");
    home.run(&["explain", path.as_str()]).exits(0).says("TOKEN in mcp_servers.notes.env_vars").says("Run 1");
    home.run(&["undo"]).exits(0);
    assert_eq!(home.tree(), before);

    home.apply();
    home.edit(CONFIG, "false", "true").run(&["undo"]).exits(0);
    assert_eq!(home.read(CONFIG), OWN.replace("false", "true"));
}

#[test]
fn a_change_by_hand_is_kept() {
    for (path, old, new, kept) in [
        (CONFIG, "\"high\"", "\"medium\"", "value = \"medium\""),
        (CONFIG, "\"notes\"", "\"jottings\"", "command = \"jottings\""),
        (CONFIG, "default_tools_approval_mode = \"approve\"", "", "allow = false"),
        (CONFIG, "[\"TOKEN\"]", "[]", "env.TOKEN = false"),
        (CONFIG, "[\"wipe\"]", "[]", "expose.wipe = \"direct\""),
        (".codex/agents/scout.toml", "small", "large", "header.set.model = \"large\""),
        (".codex/agents/helper.toml", "Helps", "Aids", "header.set.description = \"Aids\""),
    ] {
        let home = furnished();
        home.apply();
        let edited = home.edit(path, old, new).read(path);
        home.run(&["keep", home.path(path).as_str()]).exits(0).says(kept);
        home.run(&["--check"]).exits(0);
        assert_eq!(home.read(path), edited);
    }
}

#[test]
fn each_of_two_swapped_configurations_gets_its_own_values_back() {
    let originals = ["model = 'a'\n[tui]\nanimations = false\n", "model = 'b'\nweb_search = 'live'\n"];
    let home = home("", "[settings.model]\nkey = ['model']\nvalue = 'ours'\n");
    let mut copies = originals.map(str::to_owned);
    for turn in [0, 1, 0] {
        home.write(CONFIG, &copies[turn]).apply();
        copies[turn] = home.read(CONFIG);
    }
    home.restore();
    assert_eq!(home.read(CONFIG), originals[0]);
}

#[test]
#[cfg(unix)]
fn a_clone_prunes_by_the_receipt() {
    let own = "# mine\n[mcp_servers.old]\ncommand = 'old'\n";
    let first = home(own, &format!("{SERVER}env.TOKEN = '${{TOKEN}}'\nexposure = 'direct'\n"));
    first.git("", &["init", "--quiet"]);
    first.apply().says("policy.receipt");
    first.commit("");
    let clone = Home::new();
    clone.pull("", &first).run(&["--check", "--strict"]).exits(0);
    clone.policy("harnesses = ['codex']\n").apply();
    assert_eq!(clone.read(CONFIG), own);
}

#[test]
fn a_harness_that_is_not_listed_is_left_alone_by_every_command() {
    let home = Home::pi();
    home.write(CONFIG, "not toml").write(HOOKS, "not json").write(".codex/agents/a.toml", "[");
    home.policy(&format!("{SERVER}[session]\n[settings.a]\nkey = ['a']\nvalue = 1\n"));
    let of_codex = || {
        let mut stamps = home.stamps();
        stamps.retain(|path, _| path.starts_with(".codex"));
        stamps
    };
    let before = of_codex();
    for command in ["--apply", "--check", "hook codex start", "doctor", "undo", "--apply", "--restore"] {
        let run = home.run(&command.split(' ').collect::<Vec<_>>()).never_says(".codex");
        assert!(run.status == Some(0) || command == "doctor", "{command}: {run}");
    }
    assert_eq!(of_codex(), before);
}

#[test]
fn an_export_puts_variables_for_secrets_where_codex_takes_them() {
    let old = Home::new();
    old.write(
        CONFIG,
        "[mcp_servers.docs]\ncommand = 'docs'\nenv.API_KEY = 'hunter2hunter2'\n\
         [mcp_servers.web]\nurl = 'https://example.com'\n\
         http_headers = { Authorization = 'Bearer hunter2hunter2', X-Api-Key = 'hunter2hunter2' }\n\
         [mcp_servers.wiki]\nurl = 'https://example.org'\nhttp_headers.Authorization = 'Basic hunter2hunter2'\n",
    );
    old.run(&["export", "out"]).exits(0).never_says("left out").never_says("on this machine the exported");
    assert!(!old.read("out/policy.toml").contains("hunter2"));
    let policy = old.path("out/policy.toml");
    old.run(&["--check", "--policy", policy.as_str()]).exits(0);

    let new = Home::new();
    new.run(&["--apply", "--policy", policy.as_str()]).exits(0);
    let servers = toml::from_str::<serde_json::Value>(&new.read(CONFIG)).unwrap()["mcp_servers"].take();
    assert_eq!(servers["docs"]["env_vars"][0], "API_KEY");
    assert_eq!(servers["web"]["bearer_token_env_var"], "WEB_TOKEN");
    assert_eq!(servers["web"]["env_http_headers"]["X-Api-Key"], "WEB_X_API_KEY");
    assert_eq!(servers["wiki"]["env_http_headers"]["Authorization"], "WIKI_AUTHORIZATION");
}

/// A project with only a CLAUDE.md, and a block for Codex and one other harness.
fn shop_beside(other: &str, folder: &str) -> Home {
    let home = home("", "");
    let rule = "[blocks.a]\nin = ['instructions']\ncontent = 'Ours'\n";
    home.write("shop/reconcile.toml", format!("version = 1\nharnesses = ['codex', '{other}']\n{rule}"));
    home.write("shop/CLAUDE.md", "Theirs\n").folder(folder);
    home
}

#[test]
fn a_projects_instructions_settle_in_one_apply_beside_a_claude_md() {
    for (other, folder) in [("claude", ".claude"), ("dsh", ".dsh")] {
        let home = shop_beside(other, folder);
        home.run(&["--apply", "--policy", "shop/reconcile.toml"]).exits(0).says("no longer gets CLAUDE.md");
        home.run(&["--check", "--policy", "shop/reconcile.toml"]).exits(0).never_says("CLAUDE.md");
        assert!(home.read("shop/AGENTS.md").contains("Ours"));
    }
}

#[test]
#[cfg(unix)]
fn a_new_agents_md_hides_no_claude_md_from_pi_or_from_codex() {
    let apply = |home: &Home| home.run(&["--apply", "--policy", "shop/reconcile.toml"]);
    let home = shop_beside("pi", "shop/.pi");
    apply(&home).exits(1).says("Pi would then no longer read CLAUDE.md");
    assert!(!home.exists("shop/AGENTS.md"));
    std::os::unix::fs::symlink("CLAUDE.md", home.path("shop/AGENTS.md")).unwrap();
    apply(&home).exits(0);
    assert_eq!(home.read("shop/CLAUDE.md").matches("Ours").count(), 1);

    let home = shop_beside("pi", "shop/.pi");
    apply(home.write(CONFIG, "project_doc_fallback_filenames = ['CLAUDE.md']\n")).exits(0);
    assert!(!home.exists("shop/AGENTS.md") && home.read("shop/CLAUDE.md").contains("Ours"));
}

#[test]
fn a_delivered_skill_that_is_switched_off_is_reported() {
    let off = |key: &str| format!("[[skills.config]]\n{key}\nenabled = false\n");
    for (config, is_off) in [
        (off("name = 'quince'"), true),
        (off("path = 'skills/kit/SKILL.md'"), true),
        ("skills.include_instructions = false\n".to_owned(), true),
        (off("name = 'kit'"), false),
        (off("name = 'quince'") + "[[skills.config]]\nname = 'quince'\nenabled = true\n", false),
    ] {
        let home = home(&config, "[skills.kit]\nsource = 'kit'\n");
        home.write(
            ".config/reconcile/kit/SKILL.md",
            "---\nname: quince\ndescription: Ripens\n---\nUse it.\n",
        );
        for command in ["--apply", "--check", "doctor"] {
            let codes = home.run(&[command, "--format", "json"]).codes();
            assert_eq!(codes.contains(&"skill-off".to_owned()), is_off, "{command}: {config}");
        }
    }
}

#[test]
fn a_hidden_tool_is_said_to_stay_away_only_if_its_server_stays() {
    let hiding = "expose.wipe = 'hidden'\n";
    let ours = home("", &format!("{SERVER}{hiding}"));
    ours.apply();
    ours.policy("harnesses = ['codex']\n").apply().never_says("stays away");
    let theirs = home("[mcp_servers.notes]\ncommand = 'notes'\n", &format!("[mcp.notes]\n{hiding}"));
    theirs.apply();
    theirs.policy("harnesses = ['codex']\n").apply().says("stays away");
}

#[test]
fn the_doctor_blames_trust_for_a_server_of_an_untrusted_project() {
    let home = home("", "[mcp.notes]\nexpose.read = 'direct'\n");
    home.write("shop/.codex/config.toml", "[mcp_servers.notes]\ncommand = 'notes'\n");
    let doctor = home.run(&["doctor", "--project", "shop"]).exits(1);
    doctor.says("does not trust this project").never_says("there is no MCP server");
}

#[test]
fn the_advice_lists_every_harness_that_is_found() {
    let home = Home::pi();
    home.folder(".codex").folder(".gemini").policy(SERVER);
    let listed = r#"harnesses = ["pi", "dsh", "claude", "codex", "gemini"]"#;
    assert_eq!(home.run(&[]).exits(0).stdout.matches(listed).count(), 2);
}
