//! What hooks leave alone after `undo`, a narrowed restore or `pause`, and for how long.

use super::*;

#[test]
fn an_undone_repair_survives_starts_until_the_next_apply() {
    let home = applied(&[MODEL, DENY, NO_BASH, SESSION]);
    start(home.edit(SETTINGS, "opus", "haiku").edit(SCOUT, "Read", "Read, Bash"));
    undo(&home);
    let stamps = home.stamps();
    assert_eq!(start(&home).stdout, "");
    assert_eq!(home.stamps(), stamps);
    assert!(home.run(&["--check", "--format", "json"]).exits(1).codes().contains(&"held".into()));
    home.run(&["doctor"]).says("hooks hold back 1 edit of settings.model");

    start(home.edit(SETTINGS, "WebFetch", "WebSearch")).says("added WebFetch");
    assert_eq!(model(&home), "haiku");
    home.folder(".pi/agent").run(&["--apply", "--harness", "pi"]).exits(0);
    home.run(&[]).says("hold back");
    home.apply().never_says("hold back");
    start(home.edit(SETTINGS, "opus", "haiku"));
    assert_eq!((model(&home), home.read(SCOUT)), (json!("opus"), agent("scout", "Read")));
}

#[test]
fn a_locked_rule_is_not_held() {
    let home = applied(&[MODEL, "locked = true\n", NO_BASH, SESSION]);
    start(home.edit(SETTINGS, "opus", "haiku").edit(SCOUT, "Read", "Read, Bash"));
    undo(&home);
    start(&home);
    assert_eq!((model(&home), home.read(SCOUT)), (json!("opus"), agent("scout", "Read, Bash")));
}

#[test]
fn a_hook_does_not_prune_again_what_an_undo_brought_back() {
    let home = applied(&[DOCS, SESSION]);
    let server = home.read(".claude.json");
    start(home.policy(SESSION)).says("took back");
    undo(&home);
    start(&home);
    assert_eq!(home.read(".claude.json"), server);
}

#[test]
fn a_pause_lasts_until_the_next_apply() {
    let home = applied(&[MODEL, SESSION]);
    home.run(&["pause"]).exits(0);
    let stamps = home.edit(SETTINGS, "opus", "haiku").stamps();
    start(&home);
    assert_eq!(home.stamps(), stamps);
    home.run(&["--check"]).exits(1).says("the hooks are paused");
    home.run(&["doctor"]).says("the hooks are paused");
    home.run(&["--apply", "--harness", "claude"]).exits(0).says("the pause has ended");
    home.apply().never_says("pause");
    start(home.edit(SETTINGS, "opus", "haiku")).says("repaired");
}

#[test]
fn a_restore_of_one_rule_or_file_takes_only_that_and_is_held() {
    let home = applied(&[MODEL, DENY, NO_BASH, DOCS, SESSION]);
    home.run(&["--restore", "--rule", "settings.model", "--plan"]).exits(0).says("1 file to restore");
    home.run(&["--restore", "--rule", "settings.model", "--rule", "mcp.docs"]).exits(0);
    home.run(&["--restore", "--file", "~/.claude/agents/judge.md"]).exits(0);
    assert_eq!(start(&home).stdout, "");
    assert_eq!(
        (model(&home), &home.json(SETTINGS)["permissions"]["deny"][1]),
        (json!("sonnet"), &json!("WebFetch"))
    );
    assert_eq!([home.read(SCOUT), home.read(JUDGE)], [agent("scout", "Read"), agent("judge", "Read, Bash")]);
    assert!(!home.exists(".claude.json"));
    start(home.write(SCOUT, agent("scout", "Read, Bash, Write"))).says("repaired");
    home.run(&["--check"]).exits(1);
    home.restore();
    assert_eq!(home.tree(), super::home().tree());
}

#[test]
fn the_advice_for_a_deleted_rule_works() {
    let home = applied(&[MODEL, NO_BASH]);
    home.policy(MODEL).apply().says("`reconcile --restore --rule agents.no-bash` brings it back");
    home.run(&["--restore", "--rule", "agents.no-bahs"]).exits(0).says("did you mean `agents.no-bash`?");
    home.run(&["--restore", "--file", "nowhere"]).exits(0).says("no edit is known here");
    home.run(&["--restore", "--rule", "agents.no-bash"]).exits(0);
    assert_eq!((model(&home), home.read(SCOUT)), (json!("opus"), agent("scout", "Read, Bash, Write")));
}

#[test]
fn a_limit_without_a_restore_is_a_usage_error() {
    let home = home();
    for mode in [&[][..], &["--plan"], &["--apply"], &["--check"]] {
        home.run(&[mode, &["--rule", "settings.model"]].concat()).exits(2);
        home.run(&[mode, &["--file", SETTINGS]].concat()).exits(2);
    }
}
