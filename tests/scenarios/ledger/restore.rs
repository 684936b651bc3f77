//! A restore takes back our edits, and only ours.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::*;

#[test]
fn the_sample_home_comes_back_byte_for_byte() {
    let home = Home::new();
    let before = home.copy("tests/sample-home").tree();
    home.apply();
    assert_ne!(home.tree(), before);
    home.restore();
    assert_eq!(home.tree(), before);
    let restored = home.stamps();
    home.restore().says("Nothing to restore");
    assert_eq!(home.stamps(), restored);
}

#[test]
fn what_the_user_changed_since_is_kept() {
    let home = home();
    home.write(AGENT, agent("bash, read") + "\n<!-- old -->\nStale.\n<!-- /old -->\n");
    converge(&home, &[GREP, NO_BASH, NO_BLOCK, DENY, KIT, &theme("dark")]);
    home.edit(AGENT, "grep", "grep, find").edit(AGENT, "name: scout", "name: scout\nmodel: m");
    home.edit(SETTINGS, "dark", "mine").write(SKILL, "Mine.\n").restore();
    let expected = agent("bash, read, find").replace("scout", "scout\nmodel: m");
    assert_eq!(home.read(AGENT), expected + "\n<!-- old -->\nStale.\n<!-- /old -->\n");
    assert_eq!([home.read(SETTINGS), home.read(SKILL)], [r#"{"theme": "mine"}"#, "Mine.\n"]);
    assert_nothing_is_claimed(&home);
}

#[test]
fn a_removed_line_comes_back_although_we_rewrote_its_neighbour() {
    let home = home();
    let original = agent("read") + "Then report.\n";
    let replace = "[lines.a]\nstarts_with = 'Look'\nreplace = 'Search.'\n";
    converge(home.write(AGENT, &original), &[replace, "[lines.b]\nstarts_with = 'Then'\nstate = 'absent'\n"]);
    converge(&home, &[]);
    home.edit(AGENT, "read", "ls").restore();
    assert_eq!(home.read(AGENT), original.replace("read", "ls"));
}

#[test]
fn a_line_with_no_place_to_return_to_does_not_hold_up_the_rest() {
    let home = home();
    home.write(AGENT, agent("read") + "Then report.\n");
    converge(&home, &[GREP, "[lines.b]\nstarts_with = 'Then'\nstate = 'absent'\n"]);
    home.edit(AGENT, "Look around.", "```\nLook around.\n```").restore().says("is not taken back");
    assert_eq!(home.read(AGENT), agent("read").replace("Look around.", "```\nLook around.\n```"));
}

#[test]
fn a_skill_that_we_replaced_comes_back() {
    let home = home();
    converge(home.write(SKILL, "Mine.\n"), &[KIT]);
    assert_eq!(home.read(SKILL), "One.\n");
    home.restore();
    assert_eq!(home.read(SKILL), "Mine.\n");
}

#[test]
fn an_overwritten_file_gets_nothing_back_from_the_old_text() {
    for apply_between in [false, true] {
        let home = home();
        home.write(AGENT, agent("read, bash") + "\n<!-- old -->\nStale.\n<!-- /old -->\n");
        converge(&home, &[GREP, NO_BASH, NO_BLOCK]);
        home.write(AGENT, agent("ls"));
        if apply_between {
            home.apply();
        }
        home.restore();
        assert_eq!(home.read(AGENT), agent("ls"));
    }
}

#[test]
fn a_release_of_gentle_pi_that_ships_our_edit_keeps_it() {
    for shipped in [agent("read, grep"), agent("read, grep") + "New.\n"] {
        let home = home();
        converge(&home, &[GREP, NO_BASH]);
        let digest: String = Sha256::digest(&shipped).iter().map(|byte| format!("{byte:02x}")).collect();
        let manifest = json!({"schemaVersion": 1, "assets": {"agents/scout.md": digest}});
        home.write(AGENT, &shipped).write(".pi/agent/gentle-ai/managed-assets.json", manifest.to_string());
        home.restore();
        assert_eq!(home.read(AGENT), shipped);
        assert_nothing_is_claimed(&home);
    }
}

#[test]
fn a_file_that_an_installer_reformatted_loses_only_our_edits() {
    let home = home();
    converge(&home, &[DENY, &theme("dark")]);
    home.write(SETTINGS, r#"{"new":1,"permissions":{"deny":["ours"]},"theme":"dark"}"#).restore();
    assert_eq!(home.read(SETTINGS), r#"{"new":1,"theme":"light"}"#);
}

#[test]
fn a_container_that_became_something_else_is_only_released() {
    let home = home();
    converge(&home, &[DENY, SERVER, &theme("dark")]);
    home.write(SETTINGS, r#"{"theme": "dark", "permissions": "ask"}"#)
        .write(MCP, r#"{"mcpServers": null}"#)
        .restore();
    assert_eq!(home.json(SETTINGS), json!({"theme": "light", "permissions": "ask"}));
    assert_eq!(home.json(MCP), json!({"mcpServers": null}));
    assert_nothing_is_claimed(&home);
}

#[test]
fn a_member_taken_from_a_list_of_ours_comes_back() {
    let home = home();
    converge(&home, &[DENY]);
    converge(home.edit(SETTINGS, r#""ours""#, r#""ours", "mine""#), &[DENY, "remove = ['mine']\n"]);
    converge(&home, &[]);
    home.restore();
    assert_eq!(home.json(SETTINGS), json!({"theme": "light", "permissions": {"deny": ["mine"]}}));
}

#[test]
fn a_prior_value_comes_back_as_it_was_spelled() {
    for prior in
        ["null", "1.0", "12345678901234567890123", "2.2250738585072011e-308", r#""\u00e9\ud800""#, "[ 1,2 ]"]
    {
        let home = home();
        converge(home.write(SETTINGS, format!(r#"{{"a": 1, "theme": {prior}}}"#)), &[&theme("dark")]);
        home.edit(SETTINGS, "1", "2").restore();
        assert_eq!(home.read(SETTINGS), format!(r#"{{"a": 2, "theme": {prior}}}"#));
    }
}

#[test]
fn a_value_too_deep_for_the_ledger_is_left_alone() {
    let home = home();
    let deep = format!(r#"{{"theme": {}{}}}"#, "[".repeat(124), "]".repeat(124));
    home.write(SETTINGS, &deep)
        .policy(&(theme("dark") + GREP))
        .run(&["--apply"])
        .exits(2)
        .says("settings.json");
    home.restore();
    assert_eq!([home.read(SETTINGS), home.read(AGENT)], [deep, agent("read, bash")]);
}

#[test]
fn a_broken_or_missing_policy_does_not_stand_in_the_way() {
    let home = home();
    let before = home.tree();
    converge(&home, &[GREP, NO_BASH, SERVER, KIT]);
    home.policy("[agents").restore();
    assert_eq!(home.tree(), before);
    home.write("team.toml", format!("version = 1\n{GREP}"))
        .run(&["--apply", "--policy", "team.toml"])
        .exits(0);
    std::fs::remove_file(home.path("team.toml")).unwrap();
    home.restore();
    assert_eq!(home.tree(), before);
}
