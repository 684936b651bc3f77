//! The receipt and the files move together through whatever git does to them.

use super::*;

const SERVER: &str = "[mcp.docs]\ncommand = 'docs'\n";

#[test]
fn another_branch_keeps_what_a_person_wrote_there() {
    let home = checkout("");
    home.git("", &["branch", "other"]);
    home.policy(&format!("{BASE}{DEPLOY}")).apply();
    home.commit("").git("", &["switch", "--quiet", "other"]);
    home.edit(SETTINGS, "\"Read\"", "\"Bash(deploy:*)\", \"Read\"").commit("");
    check(&home).exits(0);
    home.apply();
    assert_eq!(home.git("", &["status", "--porcelain"]), "");

    home.git("", &["switch", "--quiet", "main"]);
    check(&home).exits(0);
    home.policy(BASE).apply();
    assert_eq!(home.read(SETTINGS), OWN);
}

#[test]
fn a_reverted_deletion_makes_the_entry_ours_again() {
    let home = applied(DEPLOY);
    home.policy(BASE).apply();
    home.commit("").git("", &["revert", "--no-edit", "HEAD"]);
    check(&home).exits(0);
    home.restore();
    assert_eq!(home.read(SETTINGS), OWN);
}

/// Two branches that each added a rule, at opposite ends of the policy. The first is checked out.
fn diverged(attributes: &str) -> Home {
    let home = checkout("");
    home.write(".claude.json", "{}\n").write(".gitattributes", attributes).commit("");
    home.git("", &["switch", "--quiet", "--create", "other"]);
    home.policy(&format!("{SERVER}{BASE}")).apply();
    home.commit("").git("", &["switch", "--quiet", "main"]);
    home.policy(&format!("{BASE}{DEPLOY}")).apply();
    home.commit("");
    home
}

#[track_caller]
fn assert_owns_both(merged: &Home) {
    check(merged).exits(0);
    let clone = clone_of(merged, "");
    check(&clone).exits(0);
    clone.policy(BASE).apply();
    assert_eq!((clone.read(SETTINGS), clone.json(".claude.json")), (OWN.to_owned(), json!({})));
}

#[test]
fn a_merge_owns_the_edits_of_both_branches() {
    let home = diverged("*.receipt merge=union\n");
    home.git("", &["merge", "--no-edit", "other"]);
    assert_owns_both(&home);
}

#[test]
fn a_conflict_stops_the_policy_until_both_sides_are_kept() {
    let home = diverged("");
    home.try_git("", &["merge", "--no-edit", "other"]).exits(1);
    let before = home.tree();
    for mode in ["--check", "--apply", "--restore"] {
        home.run(&[mode]).exits(2).says("policy.receipt:3").says("keep the lines of both sides");
    }
    assert_eq!(home.tree(), before);
    let conflict = home.read(RECEIPT);
    let both: Vec<_> = conflict.lines().filter(|line| !line.starts_with(['<', '=', '>'])).collect();
    assert_owns_both(home.write(RECEIPT, both.join("\r\n")).commit(""));
}

#[test]
fn an_undo_leaves_an_entry_that_a_person_has_since_written_again() {
    let first = applied(DEPLOY);
    let second = clone_of(&first, "");
    second.policy(BASE).apply();
    second.write(SETTINGS, first.read(SETTINGS)).commit("");
    first.pull("", &second).run(&["undo"]).exits(1).says("is not undone");
    assert_eq!(allowed(&first), json!(["Read", "Bash(deploy:*)"]));
}
