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
