//! Limits that say their names, optional rules, and a first policy under one that is not applied yet.

use super::*;

#[test]
fn an_optional_rule_that_is_unsupported_passes_in_either_policy() {
    let rule = theme("light") + "[roles.a]\nharness = ['claude']\nprompt = 'Look.'\n";
    let (home, settings) = (Home::volatile(), r#"{"theme": "light"}"#);
    home.write(".claude/settings.json", settings).policy(&rule).run(&["--check"]).exits(1);
    home.policy(&format!("{rule}optional = true")).run(&["--check"]).exits(0);
    home.policy("").folder("shop/.git").write("shop/.claude/settings.json", settings);
    home.write("shop/reconcile.toml", format!("version = 1\n{rule}optional = true"));
    for command in ["trust", "--check"] {
        home.finish(home.command(&[command]).current_dir(home.path("shop"))).exits(0);
    }
}

#[test]
fn a_hundred_blocks_are_removed_and_one_more_names_that_limit() {
    let (home, text) = (home(), |blocks| agent("read") + &"<!-- old -->\nx\n<!-- /old -->\n".repeat(blocks));
    home.write(AGENT, text(101)).policy(NO_BLOCK).run(&["--apply"]).exits(2).says("limit of 100 blocks");
    home.write(AGENT, text(100)).apply();
    assert_eq!(home.read(AGENT), agent("read"));
}

#[test]
fn a_patch_with_no_room_for_our_row_names_the_limit() {
    let (home, rows) =
        (Home::volatile(), |count| (0..count).map(|row| format!("- id: r{row}\n")).collect::<String>());
    home.write(".dsh/profiles/main/package.json", "{}").policy(SERVER);
    home.write(crate::dsh::PATCH, rows(5000)).run(&["--apply"]).exits(2).says("limit of 5000 members");
    assert!(home.read(crate::dsh::PATCH) == rows(5000));
    home.write(crate::dsh::PATCH, rows(4999)).apply();
}

#[test]
fn a_first_policy_extends_one_whose_roles_are_not_applied_yet() {
    let home = home();
    home.policy("[roles.review]\nprompt = 'Review.'\n");
    home.run(&["init", "--from-live", "--policy", "new.toml"]).exits(0);
    let policy = home.read("new.toml");
    assert!(policy.contains("extends = [\"~/.config/reconcile/policy.toml\"]"), "{policy}");
    assert!(!policy.contains("enabled"), "{policy}");
}
