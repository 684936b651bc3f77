//! OpenCode's files, in which the order of keys is meaning and one wrong value is fatal.

use serde_json::json;

use crate::support::Home;

const CONFIG: &str = ".config/opencode/opencode.json";
const JSONC: &str = ".config/opencode/opencode.jsonc";
const SCOUT: &str = ".config/opencode/agents/scout.md";
const SERVER: &str = "[mcp.notes]\ncommand = 'notes'\n";
const GRANT: &str = "[agents.a]\nmatch = ['scout']\ntools.add = ['mcp__notes__find']\n";

fn policy<'a>(home: &'a Home, rules: &str) -> &'a Home {
    home.policy(&format!("harnesses = ['opencode']\n{rules}"))
}

fn home(rules: &str) -> Home {
    let home = Home::new();
    policy(&home, rules).folder(".config/opencode");
    home
}

fn page(keys: &str) -> String {
    format!("---\ndescription: Looks\n{keys}\nmode: subagent\n---\nLook.\n")
}

/// Applies, and sees that one apply was enough.
fn converge(home: &Home) {
    home.apply();
    let stamps = home.stamps();
    home.run(&["--check"]).exits(0);
    home.apply();
    assert_eq!(home.stamps(), stamps);
}

#[test]
fn it_takes_part_only_when_listed_and_follows_xdg_config_home() {
    let home = Home::pi();
    home.write(CONFIG, "not json").policy(SERVER).apply().says("OpenCode is left alone");
    assert_eq!(home.read(CONFIG), "not json");

    policy(&home, SERVER).folder("xdg/opencode");
    let mut apply = home.command(&["--apply", "--policy", crate::support::POLICY]);
    home.finish(apply.env("XDG_CONFIG_HOME", home.path("xdg"))).exits(0);
    assert_eq!(home.json("xdg/opencode/opencode.json")["mcp"]["notes"]["command"], json!(["notes"]));
}

#[test]
fn a_new_file_has_the_schema_and_goes_with_its_last_rule() {
    let home = home(
        "[mcp.notes]\ncommand = 'notes'\nargs = ['--in', '${DIR}/x']\nenv.TOKEN = '${TOKEN}'\n\
         [mcp.web]\nurl = 'https://example.com'\nheaders.Authorization = 'Bearer ${T}'\n",
    );
    converge(&home);
    let notes = json!({"type": "local", "command": ["notes", "--in", "{env:DIR}/x"], "environment": {"TOKEN": "{env:TOKEN}"}});
    let web = json!({"type": "remote", "url": "https://example.com", "headers": {"Authorization": "Bearer {env:T}"}});
    let expected = json!({"$schema": "https://opencode.ai/config.json", "mcp": {"notes": notes, "web": web}});
    assert_eq!(home.json(CONFIG).to_string(), expected.to_string());
    converge(policy(&home, SERVER));
    assert_eq!(home.json(CONFIG)["$schema"], expected["$schema"]);
    assert_eq!(home.json(CONFIG)["mcp"], json!({"notes": {"type": "local", "command": ["notes"]}}));
    policy(&home, "").apply();
    assert!(!home.exists(CONFIG));
}

#[test]
fn a_server_is_edited_in_its_own_file_and_form_and_removed_from_all() {
    let lower = r#"{"mcp": {"servers": {"notes": {"type": "local", "command": ["notes", "a"], "environment": {"A": "hunter2hunter2"}}}}}"#;
    let upper = "\u{feff}{\r\n  // mine\r\n  \"mcp\": {\"notes\": {\"enabled\": true},},\r\n}\r\n";
    let home = home("[mcp.notes]\nargs = ['b']\nenv.B = 'c'\n");
    home.write(CONFIG, lower).write(JSONC, upper).apply().never_says("hunter2");
    let entry = &home.json(CONFIG)["mcp"]["servers"]["notes"];
    assert_eq!((&entry["command"], &entry["environment"]["B"]), (&json!(["notes", "b"]), &json!("c")));
    assert_eq!(home.read(JSONC), upper);

    converge(policy(&home, "[mcp.notes]\nstate = 'absent'\n"));
    assert!(!home.read(CONFIG).contains("notes") && !home.read(JSONC).contains("notes"));
    home.restore();
    assert_eq!((home.read(CONFIG).as_str(), home.read(JSONC).as_str()), (lower, upper));
}

#[test]
fn a_grant_goes_where_it_counts_and_a_restore_puts_the_order_back() {
    for (before, after) in [
        (
            "permission:\n  '*': deny\n  read: allow",
            "permission:\n  '*': deny\n  read: allow\n  notes_find: allow",
        ),
        (
            "permission:\n  notes_find: ask # why\n  '*': deny",
            "permission:\n  '*': deny\n  notes_find: ask # why",
        ),
        ("permission:\n  notes_*: deny", "permission:\n  notes_*: deny\n  notes_find: allow"),
        ("tools: {notes_find: true, '*': false}", "tools: {'*': false, notes_find: true}"),
        (
            "use: when: lost\ntools:\n  notes_find: true\npermission:\n  '*': deny",
            "use: when: lost\ntools: {}\npermission:\n  '*': deny\n  notes_find: allow",
        ),
        ("permission:\n  bash: deny", "permission:\n  bash: deny"),
    ] {
        let home = home(&format!("{SERVER}{GRANT}"));
        converge(home.write(SCOUT, page(before)));
        assert_eq!(home.read(SCOUT), page(after));
        // After someone else's edit, the way back is slot by slot.
        home.edit(SCOUT, "Look.", "Look.\nTwice.").restore();
        assert_eq!(home.read(SCOUT), page(before) + "Twice.\n");
    }
}

#[test]
fn a_wrong_order_is_drift() {
    let home = home(&format!(
        "{SERVER}{GRANT}[settings.a]\nmerge.permission.bash = {{ '*' = 'ask', 'rm *' = 'deny' }}\n"
    ));
    let config = |bash: &str, scout: &str| {
        format!(
            r#"{{"mcp": {{"notes": {{"type": "local", "command": ["notes"]}}}}, "permission": {{"bash": {{{bash}}}}}, "agent": {{"scout": {{"permission": {{{scout}}}}}}}}}"#
        )
    };
    let right = config(r#""*": "ask", "rm *": "deny""#, r#""*": "deny", "notes_find": "allow""#);
    converge(home.write(CONFIG, config(r#""rm *": "deny""#, r#""*": "deny""#)));
    assert_eq!(home.read(CONFIG), right);
    home.write(CONFIG, config(r#""rm *": "deny", "*": "ask""#, r#""notes_find": "allow", "*": "deny""#));
    home.run(&["--check"]).exits(1).says("permission.bash.rm *").says("agent.scout.permission.notes_find");
    converge(&home);
    assert_eq!(home.read(CONFIG), right);

    policy(&home, "[settings.a]\nkey = ['permission', 'bash']\nvalue = { 'rm *' = 'deny', '*' = 'ask' }\n");
    home.run(&["--restore"]).exits(0);
    home.write(CONFIG, right).run(&["--check"]).exits(1).says("another order");
}

#[test]
fn a_key_that_a_lower_layer_holds_before_the_wildcard_is_taken_out_of_that() {
    let home = home(&format!("{SERVER}{GRANT}"));
    let lower = r#"{"agent": {"scout": {"permission": {"notes_find": "allow"}}}}"#;
    converge(home.write(CONFIG, lower).write(SCOUT, page("permission:\n  '*': deny")));
    assert!(!home.read(CONFIG).contains("notes_find") && home.read(SCOUT).contains("notes_find: allow"));
    policy(&home, "").apply();
    assert_eq!((home.read(CONFIG).as_str(), home.read(SCOUT)), (lower, page("permission:\n  '*': deny")));
}

#[test]
fn what_a_rule_took_stays_away_and_what_the_agent_had_stays_as_guarded_as_it_was() {
    let home = home(
        "[agents.a]\nmatch = ['scout']\ntools.exactly = ['grep', 'bash']\n[agents.b]\ntools.remove = ['write']\n",
    );
    let config = r#"{"permission": {"bash": {"*": "ask", "ls": "allow"}}}"#;
    let original = page("permission:\n  webfetch: allow");
    converge(home.write(CONFIG, config).write(SCOUT, &original));
    let narrowed = "permission:\n  '*': deny\n  webfetch: deny\n  edit: deny\n  grep: allow\n  bash:\n    '*': ask\n    ls: allow";
    assert_eq!(home.read(SCOUT), page(narrowed));
    assert_eq!(home.json(CONFIG)["agent"], json!({"general": {"permission": {"edit": "deny"}}}));

    policy(&home, "").apply().says("stays away");
    assert_eq!(home.read(SCOUT), page(narrowed));
    home.restore();
    assert_eq!((home.read(CONFIG).as_str(), home.read(SCOUT)), (config, original));
}

#[test]
fn a_hidden_tool_is_kept_from_every_agent_and_nobody_gains_one() {
    let home = home(&format!("{SERVER}exposure = 'hidden'\nexpose.find = 'direct'\n"));
    converge(home.write(SCOUT, page("permission:\n  notes_*: allow")));
    assert_eq!(home.json(CONFIG)["permission"].to_string(), r#"{"notes_*":"deny","notes_find":"allow"}"#);
    assert_eq!(home.json(CONFIG)["agent"], json!({"explore": {"permission": {"notes_find": "deny"}}}));
    assert_eq!(home.read(SCOUT), page("permission:\n  notes_*: deny\n  notes_find: allow"));

    converge(&self::home("[mcp.elsewhere]\nexpose.drop = 'hidden'\n"));

    home.write("shop/opencode.json", r#"{"agent": {"own": {"tools": {"notes_drop": true}}}}"#);
    home.run(&["--check", "--project", "shop"]).exits(1).says("own keeps mcp__notes__*");
}

#[test]
fn allow_writes_only_where_opencode_would_ask() {
    let home = home(&format!("{SERVER}allow = true\n"));
    converge(&home);
    assert!(home.json(CONFIG).get("permission").is_none());
    converge(policy(
        &home,
        &format!(
            "{SERVER}allow = true\n[settings.a]\nmerge.permission = {{ '*' = 'ask', notes_drop = 'deny' }}\n"
        ),
    ));
    assert_eq!(
        home.json(CONFIG)["permission"].to_string(),
        r#"{"*":"ask","notes_*":"allow","notes_drop":"deny"}"#
    );
}

#[test]
fn the_built_in_policy_gives_codegraph_to_searchers_and_respects_a_denial() {
    let home = home("extends = ['builtin:codegraph']\n");
    let refusing = page("permission:\n  codegraph_*: deny");
    home.write(SCOUT, page("permission:\n  '*': deny\n  grep: allow"))
        .write(".config/opencode/agents/no.md", &refusing);
    home.run(&[]).says("waits for a package from npm");
    converge(&home);
    assert_eq!(
        home.json(CONFIG)["agent"],
        json!({"explore": {"permission": {"codegraph_codegraph_explore": "allow"}}})
    );
    assert!(home.read(SCOUT).contains("codegraph_codegraph_explore: allow"));
    assert_eq!(home.read(".config/opencode/agents/no.md"), refusing);
    home.restore();
    assert!(!home.exists(CONFIG) && !home.exists(".config/opencode/plugins"));
}

#[test]
fn a_delivered_agent_gets_no_more_than_its_list_and_the_users_own_limits() {
    let home = home(&format!(
        "{SERVER}[settings.a]\nmerge.permission = {{ bash = 'ask', webfetch = 'deny', notes_drop = 'deny' }}\n\
         [agents.team]\nsource = 'scout.md'\ntools.add = ['Glob']\nheader.set.temperature = 0.5\n\
         [blocks.b]\nin = ['agents']\ncontent = 'Ours'\n"
    ));
    let source = "---\nname: scout\ndescription: Use when: lost\ntools: Bash, WebFetch, mcp__notes\nmodel: opus\ncolor: blue\n---\nLook.\n";
    home.write(".config/reconcile/scout.md", source).run(&[]).says("`model`, `color`");
    converge(&home);
    let header = "---\ndescription: 'Use when: lost'\nmode: subagent\npermission:\n  '*': deny\n  bash: ask\n  \
        'notes_*': allow\n  notes_drop: deny\n  glob: allow\ntemperature: 0.5\n---\nLook.\n";
    assert!(
        home.read(SCOUT).starts_with(header) && home.read(SCOUT).contains("Ours"),
        "{}",
        home.read(SCOUT)
    );
    policy(&home, "").apply();
    assert!(!home.exists(SCOUT) && !home.exists(CONFIG));
}

#[test]
fn nothing_is_written_that_would_stop_opencode_or_void_a_header() {
    let config = r#"{"mcp": {"web": {"type": "remote", "url": "https://example.com"}}}"#;
    for (rules, cause) in [
        (
            "[settings.a]\nkey = ['permissions', 'deny']\nadd = ['Read(.env)']\n",
            "`permissions` is not allowed",
        ),
        ("[settings.a]\nkey = ['share']\nvalue = true\n", "OpenCode does not start if"),
        ("[settings.a]\nkey = ['env', 'A']\nvalue = 'b'\n", "say whom it is for"),
        ("[settings.a]\nkey = ['mcp', 'web', 'url']\nstate = 'absent'\n", "has no `url`"),
        ("[settings.a]\nkey = ['default_agent']\nvalue = 'explore'\n", "only a subagent"),
        ("[settings.a]\nkey = ['username']\nvalue = '{file:gone.txt}'\n", "does not exist"),
        ("[mcp.web]\nextra.timeout = 'long'\n", "`timeout` of the wrong kind"),
        ("[mcp.web]\nheaders.A = '{file:x}'\n", "it would expand"),
        ("[agents.a]\nheader.set.color = 'blue'\n", "it does not start if"),
        ("[agents.a]\nheader.set.effort = 'low'\n", "to the provider"),
        ("[files.a]\nsource = 'claude.md'\nto = 'agents/scout.md'\n", "`agent.scout.tools` is not an object"),
        ("[files.a]\nsource = 'void.md'\nto = 'agents/scout.md'\n", "every tool"),
        ("[hooks.a]\nharness = ['opencode']\nevent = 'Stop'\ncommand = 'x'\n", "only plugins"),
    ] {
        let home = home(rules);
        home.write(".config/reconcile/claude.md", page("tools: Read, Grep"));
        home.write(".config/reconcile/void.md", page("permission:\n  *: deny"));
        home.write(CONFIG, config).run(&["--apply"]).exits(1).says(cause);
        assert_eq!((home.read(CONFIG).as_str(), home.exists(SCOUT)), (config, false), "{rules}");
    }
}

#[test]
fn a_prune_or_a_restore_that_would_stop_opencode_is_refused() {
    let home = home(
        "[files.a]\nsource = 'lead.md'\nto = 'agents/lead.md'\n[files.b]\nsource = 'lead.md'\nto = 'prompt.txt'\n",
    );
    home.write(".config/reconcile/lead.md", "---\nmode: primary\n---\nLead.\n").apply();
    home.write(CONFIG, r#"{"default_agent": "lead", "username": "{file:./prompt.txt}"}"#);
    home.run(&["--restore"]).says("OpenCode would not start");
    policy(&home, "")
        .run(&["--apply"])
        .exits(1)
        .says("`default_agent` is lead")
        .says("prompt.txt, which does not exist");
    assert!(home.exists(".config/opencode/agents/lead.md") && home.exists(".config/opencode/prompt.txt"));
}

#[test]
fn what_cannot_be_edited_is_unmet_and_left_alone() {
    for (keys, cause) in [("permission:\n  *: deny", "not valid YAML"), ("permission: allow", "is one word")]
    {
        let home = home("[agents.a]\nmatch = ['scout']\ntools.remove = ['bash']\n");
        home.write(SCOUT, page(keys)).run(&["--apply"]).exits(1).says(cause).says("scout keeps bash");
        assert_eq!(home.read(SCOUT), page(keys));
    }
    let home = home(SERVER);
    home.write(CONFIG, "{\n\"a\" 1}").write(JSONC, "{}").run(&["--apply"]).exits(2).says("opencode.json:2");
    assert_eq!(home.read(JSONC), "{}");
}

#[test]
fn instructions_never_hide_claude_md() {
    let block = "[blocks.a]\nin = ['instructions']\ncontent = 'Ours'\n";
    let home = home(block);
    home.write(".claude/CLAUDE.md", "Mine\n")
        .write(CONFIG, r#"{"instructions": ["a.md"]}"#)
        .write(JSONC, "{}");
    converge(&home);
    assert!(
        !home.exists(".config/opencode/AGENTS.md")
            && home.read(".config/opencode/reconcile.md").contains("Ours")
    );
    assert_eq!(home.json(CONFIG)["instructions"], json!(["a.md", "~/.config/opencode/reconcile.md"]));
    home.restore();
    converge(home.write(".config/opencode/AGENTS.md", "Theirs\n"));
    assert!(
        home.read(".config/opencode/AGENTS.md").contains("Ours")
            && !home.exists(".config/opencode/reconcile.md")
    );

    // Codex needs the AGENTS.md that OpenCode would rather not have.
    home.folder(".codex").write("shop/CLAUDE.md", "Theirs\n");
    home.write(
        "shop/reconcile.toml",
        format!("version = 1\nharnesses = ['codex', 'opencode']\n{block}{SERVER}"),
    );
    home.run(&["--apply", "--policy", "shop/reconcile.toml"]).exits(0);
    home.run(&["--check", "--policy", "shop/reconcile.toml"]).exits(0);
    let project = home.json("shop/opencode.json");
    assert_eq!(
        (&project["instructions"], &project["mcp"]["notes"]["type"]),
        (&json!(["CLAUDE.md"]), &json!("local"))
    );
    assert!(home.read("shop/AGENTS.md").contains("Ours") && !home.exists("shop/.opencode"));
}

#[test]
fn undo_and_keep_know_a_grant() {
    let home = home(&format!("{SERVER}{GRANT}[agents.b]\nmatch = ['scout']\ntools.add = ['read']\n"));
    let original = page("permission:\n  '*': deny\n  read: allow");
    home.write(SCOUT, &original).apply();
    home.edit(SCOUT, "Look.", "See.").run(&["undo"]).exits(0);
    assert_eq!(home.read(SCOUT), original.replace("Look.", "See."));
    home.apply();
    home.write(SCOUT, &original).run(&["keep", SCOUT]).exits(0);
    home.run(&["--check"]).exits(0);
}

#[test]
fn init_and_export_list_opencode_and_the_export_rebuilds_it_in_order() {
    let old = Home::new();
    let config = json!({
        "$schema": "https://opencode.ai/config.json",
        "permission": {"bash": {"git *": "allow", "*": "ask", "rm *": "deny"}, "*": "ask", "read": "allow"},
        "mcp": {"notes": {"type": "local", "command": ["notes", "-v"], "environment": {"TOKEN": "{env:TOKEN}"}, "timeout": 9000}},
    });
    let scout = page("permission:\n  '*': deny\n  grep: allow\n  notes_find: allow");
    old.write(JSONC, format!("// mine\n{config}"))
        .write(SCOUT, &scout)
        .write(".config/opencode/node_modules/a/index.js", "");
    old.run(&["init", "--stdout"]).exits(0).says("\"opencode\"]");
    old.run(&["init", "--stdout", "--from-live"])
        .exits(0)
        .says("env.TOKEN = \"${TOKEN}\"")
        .says(r#"exactly = ["grep", "mcp__notes__find"]"#);
    old.run(&["export", "out"]).exits(0).never_says("on this machine the exported policy");

    let new = Home::new();
    new.run(&["--apply", "--policy", old.path("out/policy.toml").as_str()]).exits(0);
    assert_eq!(new.json(CONFIG), config);
    assert_eq!(new.json(CONFIG)["permission"].to_string(), config["permission"].to_string());
    assert!(new.read(SCOUT) == scout && !new.exists(".config/opencode/node_modules"));
}

#[test]
fn a_setting_goes_to_the_file_that_has_its_key_and_not_over_it() {
    let home = home(
        "[settings.a]\nmerge = { plugin = ['ours'], permission = { '*' = 'ask' } }\n\
         [settings.b]\nkey = ['share']\nstate = 'absent'\n[mcp.notes]\nexpose.drop = 'hidden'\n",
    );
    let lower = r#"{"plugin": ["mine"], "permission": {"bash": "deny"}, "share": "auto"}"#;
    converge(home.write(CONFIG, lower).write(JSONC, r#"{"share": "manual"}"#));
    let edited =
        r#"{"plugin": ["mine", "ours"], "permission": {"*": "ask", "bash": "deny", "notes_drop": "deny"}}"#;
    assert_eq!((home.read(CONFIG).as_str(), home.read(JSONC).as_str()), (edited, "{}"));
    home.restore().exits(0);
    assert_eq!(home.read(CONFIG), lower);
}

/// Whatever the order of an agent's keys, the rules hold after one apply and the way back is exact.
#[test]
fn any_order_of_keys_converges_and_is_restored() {
    let keys = ["*", "notes_*", "notes_find", "notes_drop", "bash", "*_drop"];
    let rules = [
        "tools.add = ['mcp__notes']\ntools.remove = ['mcp__notes__drop', 'bash']",
        "tools.exactly = ['read', 'mcp__notes__find']",
        "tools.add = ['mcp__notes__find', 'bash']",
    ];
    let mut state = 7_usize;
    let mut roll = |sides: usize| {
        state = (state * 75 + 74) % 65537;
        state % sides
    };
    for round in 0..30 {
        let (mut left, mut table) = (keys.to_vec(), serde_json::Map::new());
        for _ in 0..=roll(keys.len()) {
            table.insert(left.remove(roll(left.len())).to_owned(), ["allow", "deny", "ask"][roll(3)].into());
        }
        let lines: String =
            table.iter().map(|(key, value)| format!("\n  '{key}': {value} # {key}")).collect();
        let json = json!({"agent": {"scout": {"permission": table}}});
        let (path, original, comment) = match round % 2 {
            0 => (SCOUT, page(&format!("permission:{lines}")), "More.\n"),
            _ => (JSONC, format!("{json:#}\n"), "// more\n"),
        };
        let home = home(&format!("[agents.a]\nmatch = ['scout']\n{}\n", rules[round % 3]));
        home.write(CONFIG, ["{}", r#"{"permission": {"notes_drop": "ask", "notes_find": "ask"}}"#][roll(2)]);
        println!("{original}{}", rules[round % 3]);
        converge(home.write(path, &original));
        home.run(&["--check"]).never_says("warning");
        home.write(path, home.read(path) + comment).restore();
        assert_eq!(home.read(path), original + comment);
    }
}

#[test]
fn claude_codes_names_work_and_the_plan_shows_permissions_but_no_commands() {
    let home = home(
        "[agents.a]\nmatch = ['scout']\ntools.exactly = ['Write', 'Grep']\n[agents.b]\nholds = ['Grep']\ntools.remove = ['Bash', 'Web*']\n",
    );
    home.write(SCOUT, page("permission:\n  bash:\n    'login hunter2': allow\n  '*': deny"));
    home.run(&[]).says("'*': deny").says("+  edit: allow").never_says("hunter2").never_says("warning");
    converge(&home);
    let denied = json!({"bash": "deny", "webfetch": "deny", "websearch": "deny"});
    assert_eq!(home.json(CONFIG)["agent"]["explore"]["permission"], denied);
    home.run(&["doctor"]).exits(0);
}

#[test]
fn two_secrets_of_a_server_are_exported_as_two_variables() {
    let home = Home::new();
    let server = json!({"type": "local", "command": ["gh", "--token", "hunter2hunter2"], "environment": {"GH_TOKEN": "swordfish99swordfish"}});
    home.write(CONFIG, json!({"mcp": {"gh": server}}).to_string()).run(&["export", "out"]).exits(0);
    let policy = home.read("out/policy.toml");
    assert!(
        policy.contains(r#"["--token", "${GH_TOKEN}"]"#) && policy.contains("${GH_GH_TOKEN}"),
        "{policy}"
    );
}

#[test]
fn a_clone_prunes_a_grant_by_the_receipt() {
    let (first, second) = (Home::new(), Home::new());
    let policy = |rules: &str| format!("version = 1\nharnesses = ['opencode']\n{rules}");
    let (scout, original) = ("shop/.opencode/agents/scout.md", page("permission:\n  '*': deny"));
    first.write(scout, &original).write("shop/reconcile.toml", policy(&format!("{SERVER}{GRANT}")));
    let apply = ["--apply", "--policy", "shop/reconcile.toml"];
    first.folder("shop/.git").run(&apply).exits(0);
    for path in [scout, "shop/opencode.json", "shop/reconcile.receipt", "shop/reconcile.toml"] {
        second.write(path, first.read(path));
    }
    second.folder("shop/.git").run(&["--check", "--policy", "shop/reconcile.toml"]).exits(0);
    second.write("shop/reconcile.toml", policy("")).run(&apply).exits(0);
    assert!(second.read(scout) == original && !second.exists("shop/opencode.json"));
}

const NO_TOUCH: &str = "[settings.s]\nkey = ['permission', 'bash']\nmerge = { 'touch *' = 'deny' }\n";

#[test]
fn a_denial_of_a_setting_is_judged_by_its_effect() {
    for (lower, upper) in [
        (r#"{"permission": {"bash": {"touch *": "ask"}}}"#, r#"{"permission": {"bash": {"*": "allow"}}}"#),
        (r#"{"permission": {"bash": {"*": "allow"}, "*": "allow"}}"#, "{}"),
    ] {
        home(NO_TOUCH)
            .write(CONFIG, lower)
            .write(JSONC, upper)
            .run(&["--apply"])
            .exits(1)
            .says("has no effect");
    }
    let home = home(NO_TOUCH);
    home.write(SCOUT, page("permission:\n  bash: allow")).apply().says("does not hold for scout");
    for key in ["write", "Bash", "mcp__notes__drop"] {
        policy(&home, &format!("[settings.s]\nmerge.permission.{key} = 'deny'\n")).apply();
        home.run(&["--check", "--strict"]).exits(1).says("no such permission");
    }
}

#[test]
fn a_grant_follows_later_global_limits_or_says_that_it_lifts_them() {
    let grant = "[agents.a]\nmatch = ['scout']\ntools.add = ['bash']\n";
    let home = home(grant);
    converge(home.write(SCOUT, page("permission:\n  '*': deny")));
    policy(&home, &format!("{grant}{NO_TOUCH}")).run(&[]).says("+    'touch *': deny");
    converge(&home);
    assert_eq!(
        home.read(SCOUT),
        page("permission:\n  '*': deny\n  bash:\n    '*': allow\n    'touch *': deny")
    );
    home.run(&["--check", "--strict"]).exits(0);

    home.write("shop/runner.md", "---\nname: runner\ndescription: Runs\ntools: Read, Bash\n---\nRun.\n");
    home.write(
        "shop/reconcile.toml",
        "version = 1\nharnesses = ['opencode']\n[agents.t]\nsource = 'runner.md'\n",
    );
    home.run(&["--apply", "--policy", "shop/reconcile.toml"]).exits(0).says("does not hold for runner");
    home.run(&["--restore", "--policy", crate::support::POLICY]).exits(0);
    assert_eq!(home.read(SCOUT), page("permission:\n  '*': deny"));
}

#[test]
fn the_doctor_vouches_for_no_removal_while_opencode_cannot_start() {
    let home = home("[agents.a]\ntools.remove = ['bash']\n");
    home.apply();
    home.write(SCOUT, page("tools: Read, Grep"))
        .run(&["doctor"])
        .says("OpenCode does not start")
        .says("unknown");
}

#[test]
fn an_export_has_the_settings_of_all_files_and_the_prompts_that_they_need() {
    let (old, new) = (Home::new(), Home::new());
    old.write(CONFIG, r#"{"permission": {"read": {"*.pem": "deny"}}, "agent": {"rev": {"prompt": "{file:./prompts/rev.txt}"}}}"#);
    old.write(JSONC, r#"{"share": "disabled"}"#).write(".config/opencode/prompts/rev.txt", "Review.");
    old.run(&["export", "out"]).exits(0).never_says("warning");
    new.run(&["--apply", "--policy", old.path("out/policy.toml").as_str()]).exits(0);
    assert_eq!(
        (&new.json(CONFIG)["permission"], &new.json(CONFIG)["share"]),
        (&old.json(CONFIG)["permission"], &json!("disabled"))
    );
    assert_eq!(new.read(".config/opencode/prompts/rev.txt"), "Review.");

    old.write(JSONC, r#"{"username": "{file:me.txt}"}"#).write(".config/opencode/me.txt", "Me");
    old.run(&["export", "again"]).says("does not start without");
}
