//! What goes when a rule goes, and what is no deleted rule.

use serde_json::json;

use super::*;

#[test]
fn deleting_rules_removes_the_containers_files_and_folders_that_they_created() {
    let home = home();
    let before = home.write("kit/deep/__init__.py", "").write("kit/logo.png", b"\x89PNG\xff\x00").tree();
    converge(&home, &[GREP, NOTE, SERVER, DENY, KIT]);
    assert_eq!(std::fs::read(home.path(".pi/agent/skills/kit/logo.png")).unwrap(), b"\x89PNG\xff\x00");
    assert!(
        home.exists(MCP)
            && home.exists(".pi/agent/AGENTS.md")
            && home.exists(".pi/agent/skills/kit/deep/__init__.py")
    );
    converge(&home, &[]);
    assert_eq!(home.tree(), before);
    assert_nothing_is_claimed(&home);
}

#[test]
fn deleting_or_disabling_one_rule_leaves_the_others() {
    let home = home();
    converge(&home, &[GREP, DENY, &theme("dark"), "[agents.list]\ntools.add = ['ls']\n"]);
    converge(&home, &[GREP, "enabled = false\n", &theme("dark"), "[agents.list]\ntools.add = ['ls']\n"]);
    assert_eq!([home.read(AGENT), home.read(SETTINGS)], [&agent("read, bash, ls"), r#"{"theme": "dark"}"#]);
}

#[test]
fn renaming_a_rule_writes_nothing_and_its_edit_stays_ours() {
    let home = home();
    converge(&home, &[GREP]);
    let before = home.policy(&GREP.replace("search", "renamed")).stamps();
    home.apply();
    assert_eq!(home.stamps(), before);
    converge(&home, &[]);
    assert_eq!(home.read(AGENT), agent("read, bash"));
}

#[test]
fn renaming_a_server_or_a_skill_moves_it() {
    let home = home();
    converge(&home, &[SERVER, KIT]);
    converge(&home, &[&SERVER.replace("mcp.docs", "mcp.manual"), &KIT.replace("skills.kit", "skills.box")]);
    assert_eq!(
        home.json(MCP),
        json!({"mcpServers": {"manual": {"command": "docs", "env": {"LEVEL": "info"}}}})
    );
    assert!(home.exists(".pi/agent/skills/box/SKILL.md") && !home.exists(".pi/agent/skills/kit"));
}

#[test]
fn a_file_dropped_from_a_skill_goes() {
    let home = home();
    converge(home.write("kit/notes/a.md", "A.\n"), &[KIT]);
    std::fs::remove_dir_all(home.path("kit/notes")).unwrap();
    converge(home.write("kit/SKILL.md", "Two.\n"), &[KIT]);
    assert_eq!(home.read(SKILL), "Two.\n");
    assert!(!home.exists(".pi/agent/skills/kit/notes"));
}

#[test]
fn pruning_gives_back_no_tool_or_block_but_a_restore_does() {
    let home = home();
    let original = agent("bash, read") + "\n<!-- old -->\nStale.\n<!-- /old -->\n";
    converge(home.write(AGENT, &original), &[NO_BASH, NO_BLOCK, GREP]);
    converge(&home, &[]);
    assert_eq!(home.read(AGENT), agent("read"));
    home.restore();
    assert_eq!(home.read(AGENT), original);
}

#[test]
fn what_we_created_stays_once_someone_has_added_to_it() {
    let home = home();
    converge(&home, &[NOTE, SERVER, DENY, KIT]);
    home.edit(SETTINGS, r#""ours""#, r#""ours", "mine""#)
        .edit(MCP, r#""docs": {"#, r#""mine": {"command": "m"}, "docs": {"#)
        .edit(".pi/agent/AGENTS.md", "<!-- note -->", "Mine.\n\n<!-- note -->")
        .write(".pi/agent/skills/kit/mine.md", "Mine.\n");
    converge(&home, &[]);
    assert_eq!(home.json(SETTINGS)["permissions"], json!({"deny": ["mine"]}));
    assert_eq!(home.json(MCP), json!({"mcpServers": {"mine": {"command": "m"}}}));
    assert_eq!(home.read(".pi/agent/AGENTS.md"), "Mine.\n");
    assert!(home.exists(".pi/agent/skills/kit/mine.md") && !home.exists(SKILL));
}

#[test]
fn empty_containers_files_and_folders_that_were_there_before_stay() {
    let home = home();
    home.write(SETTINGS, r#"{"permissions": {"deny": []}}"#)
        .write(MCP, "{}\n")
        .write(".pi/agent/AGENTS.md", "");
    let before = home.folder(".pi/agent/skills/kit").tree();
    converge(&home, &[NOTE, SERVER, DENY, KIT]);
    converge(&home, &[]);
    assert_eq!(home.tree(), before);
}

#[test]
fn a_server_of_ours_that_someone_changed_stays_whole() {
    for (old, new) in [(r#""info""#, r#""debug""#), (r#""command""#, r#""timeout": 5, "command""#)] {
        let home = home();
        converge(&home, &[SERVER]);
        let changed = home.edit(MCP, old, new).read(MCP);
        home.policy("").apply().says("stays, because someone has changed it");
        assert_eq!(home.read(MCP), changed);
        assert_nothing_is_claimed(&home);
    }
}

#[test]
fn a_list_of_ours_goes_whole_or_stays_whole() {
    let (bare, exactly) =
        ("---\nname: scout\n---\nLook around.\n", "[agents.a]\ntools.exactly = ['read', 'ls']\n");
    let home = home();
    converge(home.write(AGENT, bare), &[exactly]);
    // Without the list, the agent would get the default tools.
    home.policy("").apply().says("stays away: list tools");
    assert_eq!(home.read(AGENT), agent("read, ls"));
    home.restore();
    assert_eq!(home.read(AGENT), bare);
    converge(&home, &[exactly]);
    home.edit(AGENT, ", ls", ", ls, find").restore().says("stays, because someone has changed it");
    assert_eq!(home.read(AGENT), agent("read, ls, find"));
}

#[test]
fn pruning_never_empties_a_list_and_a_restore_still_takes_the_tool_back() {
    let home = home();
    converge(&home, &["[agents.a]\ntools.exactly = ['grep']\n"]);
    home.edit(AGENT, "Look", "Glance").policy("").apply().says("is not taken back");
    assert_eq!(home.read(AGENT), agent("grep").replace("Look", "Glance"));
    home.restore();
    assert_eq!(home.read(AGENT), agent("read, bash").replace("Look", "Glance"));
}

#[test]
fn our_stale_or_outdated_value_is_not_taken_for_the_users_choice() {
    for exposure in ["", "exposure = 'deferred'\n"] {
        let home = home();
        home.write(MCP, r#"{"mcpServers": {"docs": {"command": "docs"}}}"#);
        converge(&home, &["[mcp.docs]\nexposure = 'hidden'\n"]);
        converge(&home, &["[mcp.docs]\nexisting = 'keep'\nexpose.find = 'direct'\n", exposure]);
        assert_eq!(home.json(MCP)["mcpServers"]["docs"]["toolExposure"], json!({"find": "direct"}));
    }
}

#[test]
fn a_tool_granted_for_holding_a_pruned_one_goes_in_the_same_run() {
    let (home, follower) = (home(), "[agents.follower]\nholds = ['grep']\ntools.add = ['ls']\n");
    converge(&home, &[GREP, follower]);
    assert_eq!(home.read(AGENT), agent("read, bash, grep, ls"));
    converge(&home, &[follower]);
    assert_eq!(home.read(AGENT), agent("read, bash"));
}

#[test]
fn the_tool_that_has_to_stay_is_none_that_another_rule_follows() {
    let (home, follower) = (home(), "[agents.follower]\nholds = ['grep']\ntools.add = ['ls']\n");
    converge(&home, &[GREP, "tools.remove = ['read', 'bash']\n", follower]);
    converge(&home, &[follower]);
    assert_eq!(home.read(AGENT), agent("ls"));
}

#[test]
fn a_container_of_ours_can_become_a_value() {
    let home = home();
    converge(&home, &[DENY]);
    converge(&home, &["[settings.none]\nkey = ['permissions']\nvalue = {}\nexisting = 'keep'\n"]);
    assert_eq!(home.json(SETTINGS)["permissions"], json!({}));
    home.edit(SETTINGS, "light", "mine").restore();
    assert_eq!(home.read(SETTINGS), r#"{"theme": "mine"}"#);
}

#[test]
fn another_harness_or_folder_is_no_deleted_rule() {
    let home = home();
    converge(&home, &[GREP, SERVER, KIT]);
    let before = home.policy("").folder("other").folder(".claude").tree();
    for scope in [["--harness", "claude"], ["--pi-dir", "other"]] {
        home.run(&[&["--apply"], &scope[..]].concat()).exits(0);
        home.run(&[&["--restore"], &scope[..]].concat()).exits(0).says("edits remain in 3 files");
        assert_eq!(home.tree(), before);
    }
    home.apply().says("3 files changed");
}

#[test]
fn a_file_that_cannot_be_read_keeps_its_claims() {
    for mode in ["--apply", "--restore"] {
        let home = home();
        let original = home.tree();
        converge(&home, &[GREP, SERVER, DENY]);
        let files = [(AGENT, &b"\xff"[..]), (MCP, b"{\"mcpServers\": "), (SETTINGS, b"{,}")];
        let saved = files.map(|(path, _)| (path, home.read(path)));
        for (path, broken) in files {
            home.write(path, broken);
        }
        home.policy("").run(&[mode]).exits(2).says("scout.md").says("mcp.json").says("settings.json");
        for (path, text) in saved {
            home.write(path, text);
        }
        home.run(&[mode]).exits(0);
        assert_eq!(home.tree(), original);
    }
}

#[test]
fn a_folder_that_cannot_be_listed_is_no_deleted_rule() {
    let home = home();
    converge(&home, &[GREP]);
    home.write(".pi/agent/subagents", "").policy("[agents.a]\ntools.add = ['read']\n");
    home.run(&["--apply"]).exits(2).says("cannot list the folder");
    assert_eq!(home.read(AGENT), agent("read, bash, grep"));
}

#[test]
fn a_policy_that_fails_to_load_prunes_nothing() {
    let home = home();
    converge(&home, &[GREP, SERVER]);
    let contradiction = theme("a") + &theme("b").replace("settings.theme", "settings.other");
    for broken in [
        "[agents",
        "[agnets.a]\n",
        "extends = ['gone.toml']\n",
        "[skills.a]\nsource = 'gone'\n",
        &contradiction,
    ] {
        let before = home.policy(broken).stamps();
        home.run(&["--apply"]).exits(2);
        assert_eq!(home.stamps(), before, "{broken}");
    }
    let before = home.write(crate::support::POLICY, "").stamps();
    home.run(&["--apply"]).exits(2);
    assert_eq!(home.stamps(), before);
}
