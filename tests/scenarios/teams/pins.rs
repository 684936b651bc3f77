//! The lock file, and `reconcile update`.

use super::*;

#[test]
fn nested_repositories_are_pinned_in_order_and_unused_pins_go() {
    let home = member();
    let base = publish(&home, "base", THEME);
    let team = publish(&home, "team", "extends = [{ git = '../base', rev = 'main' }]");
    home.write("dotfiles/mine.toml", "version = 1\nextends = ['parts/work.toml']");
    home.write("dotfiles/parts/work.toml", "version = 1\nextends = [{ git = '../../team' }]");
    home.folder(".config/reconcile");
    std::os::unix::fs::symlink(home.path("dotfiles/mine.toml"), home.path(POLICY)).unwrap();
    update(&home);
    let expected = format!(
        "version = 1\n\n[[pin]]\ngit = \"../base\"\nrev = \"main\"\ncommit = \"{base}\"\n\n\
         [[pin]]\ngit = \"../team\"\nrev = \"HEAD\"\ncommit = \"{team}\"\n"
    );
    assert_eq!(home.read("dotfiles/mine.lock").split_once('\n').unwrap().1, expected);
    let before = home.stamps();
    update(&home).says("up to date");
    assert_eq!(home.stamps(), before);

    let new = publish(&home, "team", THEME);
    let report = home.run(&["update", "--format", "json"]).exits(0).json();
    let pins = serde_json::json!([
        {"git": "../base", "rev": "main", "old": base, "new": null, "commits": [], "partial": false},
        {"git": "../team", "rev": "HEAD", "old": team, "new": new,
         "commits": [{"id": new, "subject": "Publish"}], "partial": false},
    ]);
    assert_eq!(
        (&report["pins"], &report["written"], &report["applied"]),
        (&pins, &true.into(), &false.into())
    );
    assert_eq!(report["changes"][0]["edits"][0]["rule"], "settings.theme");
    home.write("dotfiles/mine.toml", "version = 1");
    update(&home).says("(deleted)");
    assert!(!home.exists("dotfiles/mine.lock"));
    update(&home).says("nothing to pin");
}

#[test]
fn a_preview_writes_nothing() {
    let home = joined(THEME);
    let before = home.stamps();
    home.run(&["update", "--plan"]).exits(0).says("not written").says("+ key theme");
    assert_eq!(home.stamps(), before);
}

#[test]
fn a_revision_is_a_branch_a_tag_or_a_commit_in_either_hash() {
    for format in ["sha1", "sha256"] {
        let home = member();
        git(home.folder("team"), "team", &["init", &format!("--object-format={format}")]);
        let commit = publish(&home, "team", THEME);
        git(&home, "team", &["tag", "--annotate", "v1", "--message", "First"]);
        git(&home, "team", &["branch", "release/one"]);
        publish(&home, "team", "");
        for rev in ["v1", "release/one", &commit, &commit[..8]] {
            home.policy(&format!("extends = [{{ git = '~/team', rev = '{rev}' }}]"));
            update(&home);
            assert!(home.read(LOCK).contains(&format!("commit = \"{commit}\"")), "{format} {rev}");
            home.run(&["--plan"]).exits(0).says("+ key theme");
        }
    }
}

#[test]
fn update_mends_a_damaged_lock_file_but_keeps_a_newer_or_foreign_one() {
    let home = joined(THEME);
    update(&home);
    let good = home.read(LOCK);
    for damaged in
        [good.replace("commit", "<<<<<<< HEAD\ncommit"), good.replace("commit = \"", "commit = \"../")]
    {
        home.write(LOCK, damaged);
        refused(&home, &["--apply"], "lock-file").says("policy.lock:7");
        update(&home);
        assert_eq!(home.read(LOCK), good);
    }
    home.write(LOCK, good.replace("version = 1", "version = 2"));
    refused(&home, &["update"], "lock-file").says("upgrade reconcile");
    home.write(LOCK, "{\"nodes\": {}}");
    refused(&home, &["update"], "lock-file").says("delete it");
}

#[test]
fn a_project_is_fetched_only_when_named_and_a_moved_pin_needs_trust_again() {
    let home = member();
    publish(&home, "team", "[mcp.docs]\ncommand = 'docs'");
    home.policy("")
        .folder("shop/.pi")
        .write("shop/reconcile.toml", "version = 1\nextends = [{ git = '../team' }]");
    let inside = |arguments: &[&str]| home.finish(home.command(arguments).current_dir(home.path("shop")));
    let before = home.stamps();
    inside(&["update"]).exits(0).says("`reconcile update --policy ~/shop/reconcile.toml` updates it");
    inside(&["trust"]).exits(2).says("run `reconcile update --policy ~/shop/reconcile.toml`");
    assert_eq!(home.stamps(), before);

    inside(&["update", "--policy", "reconcile.toml"])
        .exits(0)
        .says("for its project only")
        .says("reconcile.lock");
    std::fs::remove_dir_all(home.path(".cache")).unwrap();
    inside(&["--plan"]).exits(0).says("not trusted yet");
    assert!(!home.exists(".cache"));
    inside(&["trust"]).exits(0);
    inside(&["--apply"]).exits(0).says("1 file changed");
    std::fs::remove_dir_all(home.path(".cache")).unwrap();
    inside(&["--apply"]).exits(0).says("has yet to be fetched");
    assert!(home.exists("shop/.pi/mcp.json") && !home.exists(".cache"));

    publish(&home, "team", "[mcp.docs]\ncommand = 'docs'");
    inside(&["update", "--policy", "reconcile.toml"]).exits(0).says("needs to be trusted again");
    inside(&["--apply"]).exits(0).says("has changed since it was trusted");
}
