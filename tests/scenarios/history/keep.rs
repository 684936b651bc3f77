//! `keep`: the override that it writes, where it writes it, and when it refuses.

use super::*;

const OWN: &str = "# Mine.\nversion = 1\nextends = ['../../team.toml'] # the team's\n";

fn under_a_team(rules: &[&str]) -> Home {
    let home = home();
    home.write("team.toml", format!("version = 1\n{}", rules.concat())).write(POLICY, OWN).apply();
    home
}

/// Keeps the file as it is, and returns what the user's policy gained.
#[track_caller]
fn keep(home: &Home, path: &str) -> String {
    let (files, policy) = (home.tree(), home.read(POLICY));
    home.run(&["keep", path]).exits(0);
    home.run(&["--check"]).exits(0).never_says("matches nothing").never_says("asks for nothing");
    home.apply();
    assert_eq!(home.tree(), files);
    let kept = home.read(POLICY);
    kept.strip_prefix(&policy).unwrap_or_else(|| panic!("{kept}")).trim().to_owned()
}

#[test]
fn a_setting_is_overridden_for_its_harness_alone() {
    let home = under_a_team(&[MODEL, DENY]);
    home.folder(".pi/agent").apply();
    let gained = keep(home.edit(SETTINGS, "opus", "haiku"), SETTINGS);
    assert_eq!(gained, "[settings.model]\nclaude.value = \"haiku\"");
    let gained = keep(home.edit(SETTINGS, "WebFetch", "WebSearch"), SETTINGS);
    assert_eq!(gained, "[settings.deny]\nclaude.add = [\"Read(.env)\"]");
    let gained = keep(home.edit(SETTINGS, "Read(.env)", "Read(other)"), SETTINGS);
    assert_eq!(gained, "claude.enabled = false");
}

#[test]
fn one_agent_gets_one_tool_and_the_rule_holds_for_the_rest() {
    let home = under_a_team(&[NO_BASH]);
    keep(home.edit(SCOUT, "Read", "Read, Bash"), SCOUT);
    home.edit(SCOUT, "Bash", "Bash, Write").edit(JUDGE, "Read", "Read, Bash").apply();
    assert_eq!([home.read(SCOUT), home.read(JUDGE)], [agent("scout", "Read, Bash"), agent("judge", "Read")]);
    keep(home.edit(SCOUT, "Bash", "Bash, Write"), SCOUT);
}

#[test]
fn an_exact_list_and_an_added_tool_follow_the_user() {
    for tools in ["tools.exactly = ['Read', 'Grep']", "tools.add = ['Grep']"] {
        let home = under_a_team(&["[agents.lists]\nharness = ['claude']\n", tools]);
        keep(home.edit(SCOUT, "Grep", "Glob"), SCOUT);
        home.edit(JUDGE, "Grep", "Glob").run(&["--check"]).exits(1);
    }
}

#[test]
fn a_servers_values_are_copied_but_no_secret() {
    let home = under_a_team(&[MODEL, DOCS, "env.API_TOKEN = 'none'\n"]);
    home.edit(".claude.json", "serve", "run").edit(".claude.json", "info", "debug");
    let gained = keep(&home, ".claude.json");
    assert_eq!(gained, "[mcp.docs]\nclaude.args = [\"run\"]\nclaude.env.LEVEL = \"debug\"");
    assert_eq!(
        keep(home.edit(".claude.json", "none", "hunter2"), ".claude.json"),
        "claude.existing = \"keep\""
    );
    assert_eq!(keep(home.write(".claude.json", "{}"), ".claude.json"), "claude.enabled = false");
}

#[test]
fn a_block_a_line_and_a_skills_file_are_kept() {
    const NOTES: &str = ".claude/CLAUDE.md";
    const SKILL: &str = ".claude/skills/kit/SKILL.md";
    let home = home();
    let block = "[blocks.note]\nin = ['agents', 'instructions']\nstart = '<!-- a -->'\nend = '<!-- /a -->'\ncontent = 'Be brief.'\n";
    let rest =
        "[lines.help]\nstarts_with = 'Help.'\nreplace = 'Help. Gladly.'\n[skills.kit]\nsource = 'kit'\n";
    home.write("kit/SKILL.md", "Kit.\n").write("team.toml", format!("version = 1\n{block}{rest}"));
    home.write(NOTES, "Notes.\n").write(POLICY, OWN).apply();
    assert!(keep(home.edit(SCOUT, "brief", "bold").edit(SCOUT, "Gladly", "Now"), SCOUT).contains("Be bold."));
    home.edit(NOTES, "brief", "kind").run(&["keep", NOTES]).exits(0);
    assert!(home.read(POLICY).contains("Be kind."));
    assert_eq!(keep(home.write(SKILL, "Mine.\n"), SKILL), "[skills.kit]\nclaude.existing = \"keep\"");
    home.edit(JUDGE, "brief", "bold").run(&["--check"]).exits(1);
}

#[test]
fn the_users_own_rule_is_edited_where_it_stands() {
    let policy = "\u{feff}version = 1\r\n\r\n# Why.\r\n[settings.model]\r\nharness = ['claude']\r\nkey = ['model']\r\nvalue   = 'opus' # best\r\n# End.\r\n";
    let home = home();
    home.write(POLICY, policy).apply();
    home.edit(SETTINGS, "opus", "haiku").run(&["keep", SETTINGS]).exits(0);
    assert_eq!(home.read(POLICY), policy.replace("'opus'", "\"haiku\""));
    undo(&home);
    assert_eq!(home.read(POLICY), policy);
}

#[test]
fn a_change_that_a_hook_has_just_reverted_comes_back_without_the_policys_news() {
    let home = under_a_team(&[MODEL, SESSION, "[settings.theme]\nkey = ['theme']\nvalue = 'dark'\n"]);
    start(home.edit(SETTINGS, "opus", "haiku").edit("team.toml", "dark", "auto"));
    let stamps = home.stamps();
    home.run(&["keep", SETTINGS, "--plan"]).exits(0).says("2 files to change");
    assert_eq!(home.stamps(), stamps);
    home.run(&["keep", SETTINGS]).exits(0);
    assert_eq!((model(&home), &home.json(SETTINGS)["theme"]), (json!("haiku"), &json!("auto")));
    home.run(&["--check"]).exits(0);
    home.run(&["keep", SETTINGS]).exits(0).says("Nothing to keep");
}

#[test]
fn keeping_ends_the_hold() {
    let home = under_a_team(&[MODEL]);
    home.edit("team.toml", "opus", "haiku").apply();
    undo(&home);
    home.run(&["keep", SETTINGS]).exits(0);
    home.run(&["--check"]).exits(0).never_says("hold back");
    assert_eq!(model(&home), "opus");
}

#[test]
fn a_policy_is_created_that_extends_the_one_in_force() {
    let (home, team) = (home(), format!("version = 1\n{MODEL}{SESSION}"));
    home.write("team.toml", &team).run(&["--apply", "--policy", "team.toml"]).exits(0);
    home.edit(SETTINGS, "opus", "haiku").run(&["keep", SETTINGS]).exits(0);
    assert!(home.read(POLICY).contains("extends = [\"~/team.toml\"]") && home.read("team.toml") == team);
    assert_eq!(start(&home).stdout, "");
    home.run(&["--check"]).exits(0).says(POLICY);
    undo(&home);
    home.run(&["--check"]).exits(1).says("team.toml (last applied with --policy)");

    let home = super::home();
    home.write(SCOUT, agent("scout", "Grep")).apply();
    home.write(SCOUT, agent("scout", "Grep")).run(&["keep", SCOUT]).exits(0);
    assert!(home.read(POLICY).contains("extends = [\"builtin:codegraph\"]"));
    home.run(&["--check"]).exits(0);
}

#[test]
fn nothing_is_written_for_a_locked_rule_or_a_change_that_no_override_says() {
    let home = under_a_team(&[MODEL, "locked = true\n", DENY, DOCS, SESSION]);
    let applied = home.read(SETTINGS);
    home.edit(SETTINGS, "opus", "haiku").edit(SETTINGS, "WebFetch", "WebSearch");
    home.edit(".claude.json", "\"command\"", "\"program\"");
    let stamps = home.stamps();
    home.run(&["keep", SETTINGS]).exits(1).says("settings.model is locked");
    home.run(&["keep", ".claude.json"]).exits(1).says("no override of mcp.docs");
    home.run(&["keep", "missing.json"]).exits(2);
    assert_eq!(home.stamps(), stamps);
    home.write(SETTINGS, applied.replace("SessionStart", "SessionEnd"));
    home.run(&["keep", SETTINGS]).exits(1).says("own hooks cannot be kept");
    home.write(SETTINGS, "{").run(&["keep", SETTINGS]).exits(2);
}

#[test]
fn a_projects_rule_is_not_the_users_to_override() {
    let home = home();
    home.policy("").folder("shop/.git").write("shop/.claude/settings.json", "{}");
    home.write("shop/reconcile.toml", format!("version = 1\n{MODEL}"));
    let in_shop = |arguments: &[&str]| home.finish(home.command(arguments).current_dir(home.path("shop")));
    in_shop(&["trust"]).exits(0);
    in_shop(&["--apply"]).exits(0);
    home.edit("shop/.claude/settings.json", "opus", "haiku");
    in_shop(&["keep", SETTINGS]).exits(1).says("is the project's");
}

#[test]
fn a_header_key_is_kept_for_one_agent() {
    let home = under_a_team(&[NO_BASH, "header.set.model = 'opus'\nheader.set.color = 'red'\n"]);
    assert!(keep(home.edit(SCOUT, "opus", "haiku"), SCOUT).contains("header.set.model = \"haiku\""));
    home.edit(SCOUT, "red", "blue").edit(JUDGE, "opus", "haiku").apply();
    assert!(home.read(SCOUT).contains("color: red") && home.read(JUDGE).contains("model: opus"));
}

#[test]
fn a_delivered_agent_still_follows_its_source_unless_its_text_is_kept() {
    const GUIDE: &str = ".claude/agents/guide.md";
    let (home, source) = (home(), agent("guide", "Read\nmodel: opus"));
    home.write("agents/guide.md", source).write("team.toml", "version = 1\n[agents.team]\nsource = 'agents'");
    home.write(POLICY, OWN).apply();
    let gained = keep(home.edit(GUIDE, "opus", "haiku").edit(GUIDE, "Read", "Read, Grep"), GUIDE);
    assert!(gained.ends_with("header.set.model = \"haiku\"\ntools.add = [\"Grep\"]"), "{gained}");
    home.edit("agents/guide.md", "Help.", "Guide.").apply();
    assert_eq!(home.read(GUIDE), agent("guide", "Read, Grep\nmodel: haiku").replace("Help.", "Guide."));
    assert_eq!(keep(home.edit(GUIDE, "Guide.", "Mine."), GUIDE), "[agents.team]\nclaude.existing = \"keep\"");
}

#[test]
fn one_key_of_a_merged_file_a_hooks_command_and_an_absent_server_are_kept() {
    let home = home();
    home.write("shared.json", r#"{"model": "opus", "permissions": {"deny": ["WebFetch", "Bash"]}}"#);
    let rules = "[settings.shared]\nharness = ['claude']\nmerge = 'shared.json'\n[mcp.old]\nstate = 'absent'\n\
                 [hooks.format]\nharness = ['claude']\nevent = 'PostToolUse'\nmatcher = 'Edit'\ncommand = 'format'\n";
    home.write("team.toml", format!("version = 1\n{rules}")).write(POLICY, OWN).apply();
    let gained = keep(home.edit(SETTINGS, "opus", "haiku").edit(SETTINGS, "WebFetch", "WebSearch"), SETTINGS);
    assert_eq!(gained, "[settings.shared]\nmerge.model = \"haiku\"\nmerge.permissions.deny = [\"Bash\"]");
    home.edit(SETTINGS, "format", "format --quiet").apply();
    assert!(!home.read(SETTINGS).contains("--quiet"));
    undo(&home);
    let gained = keep(&home, SETTINGS);
    assert_eq!(gained, "[hooks.format]\ncommand = \"format --quiet\"");
    home.write(".claude.json", r#"{"mcpServers": {"old": {"command": "old"}}}"#);
    assert_eq!(keep(&home, ".claude.json"), "[mcp.old]\nclaude.enabled = false");
}

#[test]
fn text_with_a_secret_is_not_copied_into_the_policy() {
    let home = under_a_team(&[
        "[blocks.note]\nin = ['agents']\ncontent = 'Be brief.'\n",
        "[lines.help]\nstarts_with = 'Help.'\nreplace = 'Help. Gladly.'\n",
    ]);
    let token = format!("ghp_{}", "a1B2c3".repeat(6));
    home.edit(SCOUT, "brief.", &format!("brief.\nStaging token: {token}")).edit(JUDGE, "Gladly.", &token);
    for path in [SCOUT, JUDGE] {
        home.run(&["keep", path]).exits(1).says("may hold a secret").never_says(&token);
    }
    assert_eq!(home.read(POLICY), OWN);
}

#[test]
fn after_a_typed_apply_the_advice_is_to_undo_it() {
    let home = under_a_team(&[MODEL]);
    home.edit(SETTINGS, "opus", "haiku").apply();
    home.run(&["keep", SETTINGS]).exits(0).says("`reconcile undo 2`");
    home.run(&["undo", "2"]).exits(0);
    assert!(keep(&home, SETTINGS).contains("haiku"));
}

#[test]
fn an_undone_keep_holds_nothing() {
    let home = under_a_team(&[MODEL, SESSION]);
    start(home.edit(SETTINGS, "opus", "haiku"));
    home.run(&["keep", SETTINGS]).exits(0);
    undo(&home);
    home.run(&["--check"]).exits(0).never_says("hold back");
}

#[test]
fn an_edited_hook_is_still_known_for_that_after_a_start_has_reverted_it() {
    for is_touched in [false, true] {
        let home = under_a_team(&[
            SESSION,
            "[hooks.format]\nharness = ['claude']\nevent = 'Stop'\ncommand = 'format'\n",
        ]);
        start(home.edit(SETTINGS, "format", "format --quiet"));
        assert!(!home.read(SETTINGS).contains("--quiet"));
        if is_touched {
            home.edit(SETTINGS, "light", "dark");
        }
        home.run(&["keep", SETTINGS]).exits(0).says("command = \"format --quiet\"");
        home.run(&["--check"]).exits(0);
        assert_eq!(home.read(SETTINGS).matches("format").count(), 1);
    }
}
