//! `undo`: what comes back, what is left alone, and what is ours afterwards.

use super::*;

const ALL: [&str; 5] = [MODEL, DENY, NO_BASH, DOCS, SESSION];

#[test]
fn an_apply_is_undone_to_the_byte_and_so_is_the_undo() {
    let home = home();
    let before = home.policy(&ALL.concat()).tree();
    home.apply();
    let (after, stamps) = (home.tree(), home.stamps());
    home.run(&["undo", "--plan"]).exits(0);
    assert_eq!(home.stamps(), stamps);
    undo(&home);
    assert_eq!(home.tree(), before);
    assert_eq!(home.json(&format!("{STATE}/ledger.json"))["files"], json!({}));
    undo(&home);
    assert_eq!((home.tree(), &runs(&home)[0]["undoes"]), (after, &json!("2")));
    home.restore();
    assert_eq!(home.tree(), before);
}

#[test]
fn what_others_wrote_since_stays_and_the_rest_is_undone() {
    let home = applied(&ALL);
    home.edit(SETTINGS, "opus", "haiku").edit(SETTINGS, "light", "dark").edit(JUDGE, "Help.", "Judge.");
    home.edit(".claude.json", "{", r#"{"numStartups": 2,"#);
    home.run(&["undo"]).exits(1).says("key model is not undone: it has changed since");
    assert_eq!(home.json(SETTINGS), json!({"model": "haiku", "theme": "dark"}));
    assert_eq!(home.json(".claude.json"), json!({"numStartups": 2}));
    assert_eq!(home.read(JUDGE), agent("judge", "Read, Bash").replace("Help.", "Judge."));
}

#[test]
fn a_removed_tool_does_not_return_to_another_list() {
    for replacement in [agent("scout", "Grep, Glob"), "---\nname: scout\ndescription: Helps.\n---\n".into()] {
        let home = applied(&[NO_BASH]);
        home.write(SCOUT, &replacement).run(&["undo"]).exits(1).says("tool Bash is not undone");
        assert_eq!([home.read(SCOUT), home.read(JUDGE)], [replacement, agent("judge", "Read, Bash")]);
    }
}

#[test]
fn an_older_run_is_undone_beneath_a_later_one() {
    let home = applied(&[MODEL]);
    home.policy(&[MODEL, DENY].concat()).apply();
    home.run(&["undo", "1"]).exits(0);
    assert_eq!(
        (model(&home), &home.json(SETTINGS)["permissions"]["deny"][1]),
        (json!("sonnet"), &json!("WebFetch"))
    );
    home.restore();
    assert_eq!(home.json(SETTINGS), json!({"model": "sonnet", "theme": "light"}));
}

#[test]
fn what_an_undone_prune_brings_back_is_ours_again() {
    for is_touched in [false, true] {
        let home = applied(&[MODEL, DENY, DOCS]);
        home.write(".claude.json", home.read(".claude.json").replacen('{', r#"{"a": 1,"#, 1));
        let wanted = [home.json(SETTINGS), home.json(".claude.json")];
        home.policy("").apply();
        if is_touched {
            home.edit(SETTINGS, "{", "{ ").edit(".claude.json", "{", "{ ");
        }
        undo(&home);
        assert_eq!([home.json(SETTINGS), home.json(".claude.json")], wanted);
        home.apply();
        assert_eq!(home.json(SETTINGS), json!({"model": "sonnet", "theme": "light"}));
        assert_eq!(home.json(".claude.json"), json!({"a": 1}));
    }
}

#[test]
fn an_undone_restore_brings_back_the_remembered_policy_and_the_hooks_work() {
    let home = home();
    home.write("team.toml", format!("version = 1\n{MODEL}{SESSION}"));
    home.run(&["--apply", "--policy", "team.toml"]).exits(0);
    home.restore();
    undo(&home);
    home.apply().says("team.toml").says("Nothing to change");
    start(home.edit(SETTINGS, "opus", "haiku"));
    assert_eq!(model(&home), "opus");
}

#[cfg(unix)]
#[test]
fn a_deleted_file_returns_with_its_mode() {
    use std::os::unix::fs::PermissionsExt;
    let home = home();
    home.write("kit/SKILL.md", "Kit.\n").write("kit/run", [0, 159, 146]);
    std::fs::set_permissions(home.path("kit/run"), PermissionsExt::from_mode(0o700)).unwrap();
    home.policy("[skills.kit]\nsource = '../../kit'").apply();
    home.policy("").apply();
    undo(&home);
    let copy = home.path(".claude/skills/kit/run");
    assert_eq!(std::fs::read(&copy).unwrap(), [0, 159, 146]);
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_broken_policy_is_no_obstacle_but_another_home_is() {
    let home = applied(&[MODEL]);
    let state = home.folder("other").path(STATE);
    home.run(&["undo", "--home", "other", "--state-dir", state.as_str()]).exits(2).says("another home");
    undo(home.write(POLICY, "version = ["));
    assert_eq!(model(&home), "sonnet");
}
