//! When a receipt has a say, over which files, and what stays out of it.

use super::*;

const SHOP: &str = "shop/.claude/settings.json";

/// A clone of a project in which `DEPLOY` was applied and then deleted.
fn cloned_project() -> Home {
    let first = Home::volatile();
    first.write(SHOP, OWN).write("shop/reconcile.toml", format!("version = 1\n{BASE}{DEPLOY}"));
    first.git("shop", &["init", "--quiet"]);
    inside(&first, "shop", "--apply --policy reconcile.toml").exits(0).says("reconcile.receipt");
    let second =
        clone_of(first.write("shop/reconcile.toml", format!("version = 1\n{BASE}")).commit("shop"), "shop");
    second.policy("");
    second
}

#[test]
fn a_projects_receipt_has_a_say_once_its_policy_is_named_or_trusted() {
    for mode in ["--apply", "--restore"] {
        let home = cloned_project();
        inside(&home, "shop", mode).exits(0);
        assert_eq!(home.git("shop", &["status", "--porcelain"]), "");
        inside(&home, "shop", "--check --policy reconcile.toml").exits(1).says("Bash(deploy:*)");
        inside(&home, "shop", "trust").exits(0);
        home.edit("shop/reconcile.receipt", "\n", "\n\n");
        inside(&home, "shop", mode).exits(0).never_says("trusted");
        assert_eq!(home.read(SHOP), OWN);
    }
}

#[test]
fn a_line_has_no_say_through_a_link_or_over_an_ignored_file() {
    let linked = cloned_project();
    std::fs::rename(linked.path(SHOP), linked.path("mine.json")).unwrap();
    std::os::unix::fs::symlink(linked.path("mine.json"), linked.path(SHOP)).unwrap();
    let ignored = cloned_project();
    ignored
        .write("shop/.gitignore", ".claude/\n")
        .git("shop", &["rm", "--quiet", "--cached", ".claude/settings.json"]);
    for home in [linked, ignored] {
        inside(&home, "shop", "--restore --policy reconcile.toml").exits(0);
        assert!(home.read(SHOP).contains("deploy"));
    }
}

#[test]
fn a_damaged_receipt_is_an_error_that_prunes_nothing() {
    let home = applied(DEPLOY);
    let good = home.read(RECEIPT);
    home.policy(BASE);
    for (text, cause) in [
        (good[..good.len() - 9].to_owned(), "makes no sense"),
        (good.replace("{\"version\":1}", ""), "no version"),
        (good.replace("\"version\":1", "\"version\":2"), "upgrade reconcile"),
        (good.replace("\".claude/", "\"../.claude/"), "not inside the checkout"),
        (good.replace("\"as\":\"", "\"as\":\"/"), "not inside the checkout"),
        (good.replace("[\"permissions\",\"allow\"]", "[]"), "no place"),
        ("\0\u{1}".to_owned(), "makes no sense"),
    ] {
        home.write(RECEIPT, &text).run(&["--apply"]).exits(2).says(cause).says("help:");
        assert_eq!((home.read(RECEIPT), allowed(&home)), (text, json!(["Read", "Bash(deploy:*)"])));
    }
}

#[test]
fn it_names_no_file_that_git_ignores() {
    for (rules, ignored) in [
        (".gitignore", ".claude.json"),
        (".git/info/exclude", "/.claude.json"),
        (".config/git/ignore", "*.json"),
        (".gitignore", "*"),
    ] {
        let home = checkout(&format!("{DEPLOY}[mcp.docs]\ncommand = 'docs'\n"));
        home.write(rules, ignored).apply();
        let receipt = home.read(RECEIPT);
        assert!(receipt.contains(SETTINGS) && !receipt.contains(".claude.json"), "{ignored}: {receipt}");
        home.policy(BASE).apply();
        assert!(!home.exists(".claude.json"), "the ledger still has it");
    }
}

#[test]
fn it_holds_no_value_and_a_clone_prunes_them_all_the_same() {
    let first = checkout(
        "[mcp.docs]\ncommand = 'docs'\nenv.TOKEN = 'hunter2'\n\
         [settings.curl]\nkey = ['permissions', 'allow']\nadd = ['Bash(curl -u me:hunter2)']\n\
         [agents.curl]\ntools.add = ['Bash(curl -u me:hunter2)']\ntools.remove = ['Write']\n\
         [lines.key]\nstarts_with = 'Key:'\nreplace = 'Key: hunter2'\n",
    );
    let agent = "---\nname: scout\ndescription: Looks.\ntools: Read, Write\n---\nKey: none\n";
    first.write(".claude/agents/scout.md", agent).apply();
    let receipt = first.read(RECEIPT);
    assert!(["hunter2", "Write", "none"].iter().all(|value| !receipt.contains(value)), "{receipt}");
    let second = clone_of(first.commit(""), "");
    check(&second).exits(0).never_says("receipt");
    second.restore().says("what it held before is not known here");
    assert!(!second.exists(".claude.json") && second.read(SETTINGS) == OWN);
    assert_eq!(
        second.read(".claude/agents/scout.md"),
        agent.replace(", Write", "").replace("none", "hunter2")
    );
}

#[test]
fn a_run_for_one_harness_leaves_the_lines_of_the_others() {
    let first = checkout("[settings.model]\nkey = ['model']\nvalue = 'opus'\n");
    first.write(".pi/agent/settings.json", "{}\n").apply();
    let second = clone_of(first.commit(""), "");
    second.run(&["--restore", "--harness", "pi"]).exits(0);
    assert_eq!(
        (second.json(".pi/agent/settings.json"), &second.json(SETTINGS)["model"]),
        (json!({}), &json!("opus"))
    );
    second.restore();
    assert_eq!(second.read(SETTINGS), OWN);
}
