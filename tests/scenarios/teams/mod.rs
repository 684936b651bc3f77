//! One policy shared through git: pins, the cache, locked rules and the merged view. Every repository is
//! a local one; `REMOTE` reaches it through git's own `insteadOf`.
#![cfg(unix)]

mod bounds;
mod cache;
mod locked;
mod merged;
mod news;
mod pins;

use crate::support::{Home, POLICY, Run};

const LOCK: &str = ".config/reconcile/policy.lock";
const CACHE: &str = ".cache/reconcile/objects";
const SETTINGS: &str = ".pi/agent/settings.json";
const REMOTE: &str = "https://git.invalid/";
const THEME: &str = "[settings.theme]\nkey = ['theme']\nvalue = 'dark'\n";

/// A home with Pi and git.
fn member() -> Home {
    let home = Home::volatile();
    home.folder(".pi/agent").folder("bin");
    std::os::unix::fs::symlink(which::which("git").unwrap(), home.path("bin/git")).unwrap();
    let config = format!(
        "[user]\nname = test\nemail = test@git.invalid\n[init]\ndefaultBranch = main\n\
         [url \"file://{}/\"]\ninsteadOf = {REMOTE}\ninsteadOf = https://me:hunter2@git.invalid/\n",
        home.root
    );
    home.write(".gitconfig", config);
    home
}

#[track_caller]
fn git(home: &Home, folder: &str, arguments: &[&str]) -> String {
    let run = home.finish(home.program("git").current_dir(home.path(folder)).args(arguments));
    run.exits(0).stdout.trim().to_owned()
}

/// Commits a policy, with whatever else is in the folder. Returns the commit.
fn publish(home: &Home, folder: &str, rules: &str) -> String {
    home.write(&format!("{folder}/policy.toml"), format!("version = 1\n{rules}"));
    if !home.exists(&format!("{folder}/.git")) {
        git(home, folder, &["init", "--quiet"]);
    }
    git(home, folder, &["add", "--all"]);
    git(home, folder, &["commit", "--quiet", "--allow-empty", "--message", "Publish"]);
    git(home, folder, &["rev-parse", "HEAD"])
}

/// A member whose policy extends `~/team`, not pinned yet.
fn joined(rules: &str) -> Home {
    let home = member();
    publish(&home, "team", rules);
    home.policy("extends = [{ git = '~/team', rev = 'main' }]\n");
    home
}

#[track_caller]
fn update(home: &Home) -> Run {
    home.run(&["update"]).exits(0)
}

/// The command ends with this error and writes nothing at all.
#[track_caller]
fn refused(home: &Home, arguments: &[&str], code: &str) -> Run {
    let before = home.stamps();
    assert_eq!(home.run(&[arguments, &["--format", "json"]].concat()).exits(2).codes(), [code]);
    let run = home.run(arguments).exits(2).says("help:");
    assert_eq!(home.stamps(), before);
    run
}

#[test]
fn a_team_shares_changes_and_checks_one_policy() {
    const DOCS: &str = "[mcp.docs]\ncommand = 'docs'\n";
    let (lead, first, second) = (member(), member(), member());
    let old = publish(&lead, "team", &format!("{THEME}{DOCS}"));
    let extends = format!(
        "extends = [{{ git = 'file://{}', rev = 'main', path = 'policy.toml' }}]\n",
        lead.path("team")
    );
    first.policy(&extends);
    second.policy(&format!("{extends}settings.theme.value = 'light'\n"));
    for (home, theme) in [(&first, "dark"), (&second, "light")] {
        refused(home, &["--apply"], "unpinned").says("run `reconcile update`");
        update(home).says(&old[..12]).says("+ key mcpServers.docs");
        assert!(!home.exists(SETTINGS), "an update applies nothing");
        home.apply();
        assert_eq!(home.json(SETTINGS)["theme"], theme);
        assert_eq!(home.json(".pi/agent/mcp.json")["mcpServers"]["docs"]["command"], "docs");
    }

    let new = publish(&lead, "team", THEME);
    for (home, theme) in [(&first, "dark"), (&second, "light")] {
        home.apply().says("Nothing to change");
        update(home).says(&format!("{} → {}", &old[..12], &new[..12])).says("(no longer wanted)");
        home.apply();
        assert!(!home.exists(".pi/agent/mcp.json"));
        assert_eq!(home.json(SETTINGS)["theme"], theme);
    }

    // A fresh checkout of the second member's dotfiles: a lock file, but no cache and no state.
    let ci = member();
    for (path, text) in
        [(POLICY, &second.read(POLICY)), (LOCK, &second.read(LOCK)), (SETTINGS, &first.read(SETTINGS))]
    {
        ci.write(&format!("dotfiles/{path}"), text);
    }
    let before = ci.stamps();
    ci.run(&["--check", "--home", "dotfiles"]).exits(1).says("~ key theme");
    assert_eq!(ci.stamps(), before);
    ci.write(&format!("dotfiles/{SETTINGS}"), second.read(SETTINGS));
    ci.run(&["--check", "--home", "dotfiles"]).exits(0);
}

#[test]
fn a_bad_url_changes_nothing() {
    let home = joined(THEME);
    update(&home);
    home.policy("extends = [{ git = 'file:///nowhere/team.git' }]");
    refused(&home, &["update"], "git")
        .says("cannot fetch file:///nowhere/team.git")
        .says("does not appear to be a git repository")
        .says("policy.toml:2:");
}

#[test]
fn a_missing_revision_or_path_changes_nothing() {
    let home = joined(THEME);
    update(&home);
    for rev in ["mian", "abcdef12", &"1".repeat(40)] {
        home.policy(&format!("extends = [{{ git = '~/team', rev = '{rev}' }}]"));
        refused(&home, &["update"], "git-revision").says("~/team has no revision");
    }
    home.policy("extends = [{ git = '~/team', path = 'polcy.toml' }]");
    refused(&home, &["update"], "policy").says("did you mean `policy.toml`?");
}

#[test]
fn a_cycle_between_repositories_changes_nothing() {
    let home = joined(THEME);
    update(&home);
    publish(&home, "other", "extends = [{ git = '../team' }]");
    publish(&home, "team", "extends = [{ git = '../other' }]");
    refused(&home, &["update"], "policy").says("in a cycle").says("~/other");
}

#[test]
fn a_policy_from_a_newer_version_changes_nothing() {
    let home = joined(THEME);
    update(&home);
    home.edit("team/policy.toml", "version = 1", "version = 2\nnovelty = true");
    git(&home, "team", &["commit", "--all", "--message", "Move on"]);
    refused(&home, &["update"], "policy").says("upgrade reconcile").says("policy.toml (~/team at ");
    home.apply();
    assert_eq!(home.json(SETTINGS)["theme"], "dark");
}

#[test]
fn a_policy_that_contradicts_itself_is_not_pinned() {
    let home = joined(THEME);
    update(&home);
    publish(&home, "team", &format!("{THEME}[settings.rival]\nkey = ['theme']\nvalue = 'light'"));
    refused(&home, &["update"], "contradiction").says("No pin was moved.");
}

#[test]
fn a_policy_from_live_files_builds_on_a_pinned_one() {
    let home = joined("[session]");
    update(&home);
    home.apply();
    home.run(&["init", "--from-live", "--stdout"]).exits(0).says("~/.config/reconcile/policy.toml");
}

#[test]
fn a_fetched_policy_brings_its_merged_files_and_skips_an_optional_one_that_it_lacks() {
    let home = member();
    home.write("team/pi.json", r#"{"theme": "dark"}"#);
    let rules = "extends = [{ path = 'local.toml', optional = true }]\n[settings.a]\nmerge = 'pi.json'\n";
    publish(&home, "team", &format!("{rules}when.exists = '~/work'"));
    update(home.policy("extends = [{ git = '~/team' }]"));
    std::fs::remove_file(home.path("bin/git")).unwrap();
    home.folder("work").apply();
    assert_eq!(home.json(SETTINGS)["theme"], "dark");
}
