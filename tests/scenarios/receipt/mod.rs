//! The receipt: edits that travel through git, to clones with a state of their own.
#![cfg(unix)]

mod bounds;
mod branches;
mod format;
mod history;
mod kinds;

use serde_json::{Value, json};

use crate::support::{Home, POLICY, Run};

const RECEIPT: &str = ".config/reconcile/policy.receipt";
const SETTINGS: &str = ".claude/settings.json";
const OWN: &str =
    "{\n  \"theme\": \"light\",\n  \"permissions\": {\n    \"allow\": [\n      \"Read\"\n    ]\n  }\n}\n";
/// Keeps a check from finding nothing to check, and is met from the start.
const BASE: &str = "[settings.base]\nkey = ['permissions', 'allow']\nadd = ['Read']\n";
const DEPLOY: &str = "[settings.deploy]\nkey = ['permissions', 'allow']\nadd = ['Bash(deploy:*)']\n";

/// A home that is a checkout, with nothing applied yet.
fn checkout(rules: &str) -> Home {
    let home = Home::volatile();
    home.write(SETTINGS, OWN).policy(&format!("{BASE}{rules}")).git("", &["init", "--quiet"]);
    home.commit("");
    home
}

fn applied(rules: &str) -> Home {
    let home = checkout(rules);
    home.apply();
    home.commit("");
    home
}

fn clone_of(other: &Home, folder: &str) -> Home {
    let home = Home::volatile();
    home.pull(folder, other);
    home
}

fn allowed(home: &Home) -> Value {
    home.json(SETTINGS)["permissions"]["allow"].clone()
}

fn check(home: &Home) -> Run {
    home.run(&["--check", "--strict"])
}

fn inside(home: &Home, folder: &str, arguments: &str) -> Run {
    home.finish(home.command(&arguments.split(' ').collect::<Vec<_>>()).current_dir(home.path(folder)))
}

#[test]
fn a_clone_takes_back_what_a_rule_that_it_deletes_had_allowed() {
    let first = checkout(DEPLOY);
    first.run(&["--plan"]).exits(0).says("policy.receipt (new file)");
    assert!(!first.exists(RECEIPT));
    first.apply().says("policy.receipt (new file)");
    let second = clone_of(first.commit(""), "");
    let before = second.stamps();
    check(&second).exits(0);
    second.apply().says("Nothing to change");
    assert_eq!(second.stamps(), before);

    second.policy(BASE);
    check(&second).exits(1).says("- Bash(deploy:*) in permissions.allow");
    second.apply();
    assert_eq!(second.read(SETTINGS), OWN);
    assert!(!second.read(RECEIPT).contains("deploy"));
    check(&second).exits(0);
    check(first.pull("", second.commit(""))).exits(0);
}

#[test]
fn a_clone_replaces_the_earlier_version_of_a_hook() {
    let hook = |command: &str| {
        format!(
            "[settings.format]\nkey = ['hooks', 'PostToolUse']\n\
             add = [{{ matcher = 'Edit', hooks = [{{ type = 'command', command = '{command}' }}] }}]\n"
        )
    };
    let second = clone_of(&applied(&hook("format-v1")), "");
    second.policy(&format!("{BASE}{}", hook("format-v2"))).apply();
    let group = json!({"matcher": "Edit", "hooks": [{"type": "command", "command": "format-v2"}]});
    assert_eq!(second.json(SETTINGS)["hooks"]["PostToolUse"], json!([group]));
    second.restore();
    assert_eq!(second.read(SETTINGS), OWN);
    assert!(!second.exists(RECEIPT));
}

#[test]
fn a_clone_replaces_and_prunes_the_hook_of_a_hooks_rule() {
    let rule = |command: &str| format!("[hooks.format]\nevent = 'Stop'\ncommand = '{command}'\n");
    let first = applied(&rule("format-v1"));
    assert!(!first.read(RECEIPT).contains("format-v1"));
    let edited = clone_of(&first, "");
    edited.edit(SETTINGS, "format-v1", "edited").apply();
    assert_eq!(edited.json(SETTINGS), first.json(SETTINGS));
    check(&edited).exits(0);

    let second = clone_of(&first, "");
    second.policy(&format!("{BASE}{}", rule("format-v2"))).apply();
    let group = json!({"hooks": [{"type": "command", "command": "format-v2"}]});
    assert_eq!(second.json(SETTINGS)["hooks"]["Stop"], json!([group]));
    check(first.pull("", second.commit(""))).exits(0);
    first.policy(BASE).apply();
    assert_eq!(first.read(SETTINGS), OWN);
}

#[test]
fn a_stale_ledger_does_not_take_an_entry_that_a_person_has_since_written() {
    let first = applied(DEPLOY);
    let second = clone_of(&first, "");
    second.policy(BASE).apply();
    second.write(SETTINGS, first.read(SETTINGS)).commit("");
    check(first.pull("", &second)).exits(0);
    first.apply();
    first.restore();
    assert_eq!(allowed(&first), json!(["Read", "Bash(deploy:*)"]));
}

#[test]
fn a_value_whose_forerunner_a_clone_does_not_know_stays_with_a_note() {
    let first = applied("[settings.theme]\nkey = ['theme']\nvalue = 'dark'\n");
    assert!(!first.read(RECEIPT).contains("light"));
    let second = clone_of(first.policy(BASE).commit(""), "");
    check(&first).exits(1);
    check(&second).exits(1).says("policy.receipt");
    second.apply().says("key theme stays, because what it held before is not known here");
    assert_eq!(second.json(SETTINGS)["theme"], "dark");
    check(&second).exits(0);
    first.apply();
    assert_eq!(first.read(SETTINGS), OWN);
}

#[test]
fn a_missing_receipt_is_no_drift_and_the_next_edit_brings_it_back() {
    let home = applied(DEPLOY);
    let receipt = home.read(RECEIPT);
    std::fs::remove_file(home.path(RECEIPT)).unwrap();
    let before = home.stamps();
    check(&home).exits(0);
    home.apply();
    assert_eq!(home.stamps(), before);
    home.policy(&format!("{BASE}{DEPLOY}[mcp.docs]\ncommand = 'docs'\n")).apply();
    assert!(receipt.lines().all(|line| home.read(RECEIPT).contains(line)), "{}", home.read(RECEIPT));
}

#[test]
fn a_line_whose_entry_is_gone_is_a_note_and_then_claims_nothing() {
    let home = clone_of(&applied(DEPLOY), "");
    let with_deploy = home.read(SETTINGS);
    home.policy(BASE).write(SETTINGS, OWN);
    check(&home).exits(0).says("no longer hold");
    home.apply();
    home.write(SETTINGS, &with_deploy).apply();
    assert_eq!(home.read(SETTINGS), with_deploy);
}

#[test]
fn a_policy_can_turn_it_off() {
    let home = checkout("");
    home.policy(&format!("receipt = false\n{DEPLOY}")).apply().never_says("receipt");
    assert!(!home.exists(RECEIPT));
    let other = clone_of(&applied(DEPLOY), "");
    other.policy(&format!("receipt = false\n{BASE}"));
    check(&other).exits(0);
    other.restore().says("Nothing to restore");
}

#[test]
fn linked_dotfiles_and_their_checkout_share_one_receipt() {
    let link = |home: &Home| {
        home.folder(".claude").folder(".config/reconcile");
        std::os::unix::fs::symlink(home.path("dots/agents.toml"), home.path(POLICY)).unwrap();
        std::os::unix::fs::symlink(home.path("dots/claude/settings.json"), home.path(SETTINGS)).unwrap();
    };
    let first = Home::volatile();
    first
        .write("dots/claude/settings.json", OWN)
        .write("dots/agents.toml", format!("version = 1\n{BASE}{DEPLOY}"));
    first.git("dots", &["init", "--quiet"]);
    link(&first);
    first.apply();
    assert!(!first.read("dots/agents.receipt").contains(first.root.as_str()));

    // The file is not this machine's, so the lack of wants for it deletes no rule.
    let unlinked = clone_of(first.commit("dots"), "dots");
    unlinked.folder(".claude").run(&["--apply", "--policy", "dots/agents.toml"]).exits(0);
    assert_eq!(unlinked.git("dots", &["status", "--porcelain"]), "");

    let second = clone_of(first.policy(BASE).commit("dots"), "dots");
    inside(&second, "dots", "--check --claude-dir claude --policy agents.toml")
        .exits(1)
        .says("Bash(deploy:*)");
    link(&second);
    second.apply();
    assert_eq!(second.read("dots/claude/settings.json"), OWN);
}

#[test]
fn a_checkout_is_mended_as_a_home() {
    let first = applied(DEPLOY);
    let ci = Home::volatile();
    ci.git("", &["clone", "--quiet", first.policy(BASE).commit("").root.as_str(), "dots"]);
    inside(&ci, "dots", "--check --strict --home .").exits(1);
    inside(&ci, "dots", "--apply --home .").exits(0);
    assert_eq!(ci.git("dots", &["status", "--porcelain"]), format!(" M {SETTINGS}\n M {RECEIPT}\n"));
    assert_eq!(ci.read(&format!("dots/{SETTINGS}")), OWN);
}

#[test]
fn a_policy_outside_the_checkout_is_told_once_how_to_get_a_receipt() {
    let home = Home::volatile();
    home.write(SETTINGS, OWN).folder(".claude/.git").policy(DEPLOY);
    home.apply().says("move the policy into the checkout");
    home.policy(&format!("{DEPLOY}[settings.theme]\nkey = ['theme']\nvalue = 'dark'\n"));
    home.apply().says("1 file changed").never_says("receipt");
}
