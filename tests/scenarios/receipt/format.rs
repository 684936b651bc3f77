//! A checkout as version 1 of the receipt describes it, which every later release has to read.

use super::*;

/// What the policy was applied to.
const BEFORE: &str = "tests/fixtures/receipt-v1/before";
/// The files that this changed, with the receipt.
const AFTER: &str = "tests/fixtures/receipt-v1/after";

fn before() -> Home {
    let home = Home::volatile();
    home.copy(BEFORE).folder(".git");
    home
}

#[test]
fn a_receipt_of_version_1_is_checked_and_restored() {
    let home = before();
    home.copy(AFTER);
    let stamps = home.stamps();
    check(&home).exits(0).never_says("receipt");
    home.apply();
    assert_eq!(home.stamps(), stamps);
    home.restore();
    assert_eq!(home.tree(), before().tree());
    assert!(!home.exists(RECEIPT));
}

#[test]
fn the_same_edits_give_the_same_receipt_on_any_machine() {
    let (home, fixture) = (before(), Home::volatile());
    home.apply();
    assert_eq!(home.read(RECEIPT), fixture.copy(AFTER).read(RECEIPT));
}

#[test]
fn lines_of_a_later_release_are_kept() {
    let home = applied(DEPLOY);
    let line = home.read(RECEIPT).lines().last().unwrap().to_owned();
    let later = [line.replace("\"claude\"", "\"novel\""), line.replace("\"member\"", "\"novel\"")].join("\n");
    home.write(RECEIPT, home.read(RECEIPT) + &later).policy(BASE).apply();
    assert_eq!(home.read(SETTINGS), OWN);
    assert!(later.lines().all(|line| home.read(RECEIPT).contains(line)));
}
