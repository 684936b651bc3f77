//! The receipt follows `undo` and a narrowed restore, and `explain` reads it.

use super::*;

#[test]
fn an_undo_takes_lines_out_of_the_receipt_and_puts_them_back() {
    let home = applied(DEPLOY);
    let receipt = home.read(RECEIPT);
    home.run(&["undo"]).exits(0).says("policy.receipt");
    assert!(home.read(SETTINGS) == OWN && !home.read(RECEIPT).contains("deploy"));
    home.run(&["undo"]).exits(0);
    assert_eq!(home.read(RECEIPT), receipt);
    home.restore();
    home.run(&["undo"]).exits(0);
    assert_eq!(home.read(RECEIPT), receipt);
    home.policy(BASE).apply();
    assert_eq!(home.read(SETTINGS), OWN);
}

#[test]
fn a_clone_explains_and_restores_one_rule() {
    let other = "[settings.other]\nkey = ['permissions', 'allow']\nadd = ['Grep']\n";
    let clone = clone_of(&applied(&format!("{DEPLOY}{other}")), "");
    clone.run(&["explain", SETTINGS]).exits(0).says("settings.deploy, from").says("Not in the history");
    clone.run(&["--restore", "--rule", "settings.deploy"]).exits(0).never_says("no edit is known");
    assert_eq!(allowed(&clone), json!(["Read", "Grep"]));
    assert!(!clone.read(RECEIPT).contains("deploy") && clone.read(RECEIPT).contains("settings.other"));
}

#[test]
fn an_untrusted_projects_receipt_is_not_passed_over_in_silence() {
    let first = Home::volatile();
    first.policy("").write("shop/.claude/settings.json", OWN).git("shop", &["init", "--quiet"]);
    first.write("shop/reconcile.toml", format!("version = 1\n{DEPLOY}"));
    inside(&first, "shop", "--apply --policy reconcile.toml").exits(0);
    let clone = Home::volatile();
    clone.policy("").folder("shop/.git");
    for path in ["shop/reconcile.toml", "shop/reconcile.receipt", "shop/.claude/settings.json"] {
        clone.write(path, first.read(path));
    }
    for command in ["explain .claude/settings.json", "--restore"] {
        inside(&clone, "shop", command).exits(0).says("it is not trusted yet");
    }
}
