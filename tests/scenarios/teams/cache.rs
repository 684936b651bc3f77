//! The cache of fetched policies, and how git is run to fill it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use super::*;

/// Applied, with the repository one commit past the pin.
fn applied() -> Home {
    let home = joined(THEME);
    update(&home);
    home.apply();
    publish(&home, "team", &THEME.replace("dark", "light"));
    home
}

fn empty_the_cache(home: &Home) {
    fs::remove_dir_all(home.path(".cache")).unwrap();
}

fn script(home: &Home, path: &str, body: &str) {
    home.write(path, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(home.path(path), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn an_empty_cache_is_filled_with_the_pinned_commit_and_then_needs_no_git() {
    let home = applied();
    let lock = home.read(LOCK);
    // Version 0 of the protocol hands out no commit by its id.
    for protocol in [2, 0] {
        git(&home, "team", &["config", "--global", "protocol.version", &protocol.to_string()]);
        empty_the_cache(&home);
        home.run(&["--check"]).exits(0);
    }
    fs::remove_file(home.path("bin/git")).unwrap();
    let before = home.stamps();
    home.apply().says("Nothing to change");
    assert_eq!((home.stamps(), home.read(LOCK)), (before, lock));
    refused(&home, &["update"], "git").says("git is not on PATH");
}

#[test]
fn only_what_the_policy_uses_is_cached() {
    let home = member();
    for index in 0..50 {
        home.write(&format!("team/src/{index}"), index.to_string());
    }
    publish(&home, "team", THEME);
    update(home.policy("extends = [{ git = '~/team' }]"));
    assert_eq!(fs::read_dir(home.path(CACHE)).unwrap().count(), 3, "a commit, a tree and a file");
}

#[test]
fn a_hook_never_fetches_and_prunes_nothing() {
    let home = applied();
    empty_the_cache(&home);
    let event = fs::File::open(home.write("event", r#"{"source": "startup"}"#).path("event")).unwrap();
    let before = home.stamps();
    home.finish(home.command(&["hook", "pi", "start"]).stdin(event))
        .exits(0)
        .says("is not in the cache (run `reconcile --apply`");
    assert_eq!(home.stamps(), before);
}

#[test]
fn a_corrupt_cache_changes_nothing_and_can_be_mended() {
    let home = joined(THEME);
    update(&home);
    for entry in fs::read_dir(home.path(CACHE)).unwrap() {
        let path = entry.unwrap().path();
        let mut altered = fs::read(&path).unwrap();
        *altered.last_mut().unwrap() ^= 1;
        for content in [altered, Vec::new()] {
            fs::write(&path, content).unwrap();
            refused(&home, &["--apply"], "cache-corrupt").says("delete ~/.cache/reconcile/objects");
        }
        update(&home);
        home.run(&["--plan"]).exits(0).says("\"dark\"");
    }
}

#[test]
fn a_check_needs_no_writable_cache() {
    let home = applied();
    empty_the_cache(&home);
    home.write(".cache", "not a folder").folder("temporary");
    home.finish(home.command(&["--check", "--strict"]).env("TMPDIR", home.path("temporary"))).exits(0);
    assert_eq!(fs::read_dir(home.path("temporary")).unwrap().count(), 0);
    assert_eq!(home.run(&["--apply", "--format", "json"]).exits(0).codes(), ["cache-unwritable"]);
}

#[test]
fn simultaneous_runs_fill_one_cache() {
    let home = applied();
    empty_the_cache(&home);
    let start = |_| home.command(&["--apply"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    for child in (0..6).map(start).collect::<Vec<_>>() {
        home.outcome(child.wait_with_output().unwrap()).exits(0).never_says("warning");
    }
    assert_eq!(fs::read_dir(home.path(CACHE)).unwrap().count(), 3);
    fs::remove_file(home.path("bin/git")).unwrap();
    home.run(&["--check"]).exits(0);
}

#[test]
fn a_pin_that_the_repository_has_lost_names_the_remedy() {
    let home = applied();
    empty_the_cache(&home);
    fs::remove_dir_all(home.path("team/.git")).unwrap();
    publish(&home, "team", "");
    refused(&home, &["--apply"], "git-revision").says("`reconcile update` pins a commit that it has");
}

#[test]
fn git_runs_no_hook_or_filter_and_leaves_the_callers_repository_alone() {
    let home = member();
    home.write("team/.gitattributes", "* filter=mark export-ignore\n");
    publish(&home, "team", THEME);
    publish(&home, "dotfiles", "");
    home.policy("extends = [{ git = '~/team' }]");
    for hook in ["reference-transaction", "post-checkout"] {
        script(&home, &format!("hooks/{hook}"), ": > \"$HOME/ran\"");
    }
    git(&home, "team", &["config", "--global", "core.hooksPath", "~/hooks"]);
    git(&home, "team", &["config", "--global", "filter.mark.smudge", "~/hooks/post-checkout"]);
    let dotfiles =
        || home.stamps().into_iter().filter(|(path, _)| path.starts_with("dotfiles")).collect::<Vec<_>>();
    let before = dotfiles();
    let mut command = home.command(&["update"]);
    for (name, path) in [("GIT_DIR", ""), ("GIT_INDEX_FILE", "index"), ("GIT_OBJECT_DIRECTORY", "objects")] {
        command.env(name, home.path("dotfiles/.git").join(path));
    }
    home.finish(command.env("GIT_WORK_TREE", home.path("dotfiles"))).exits(0).says("+ key theme");
    assert!(!home.exists("ran"));
    assert_eq!(dotfiles(), before);
}

#[test]
fn a_server_that_never_answers_is_given_up_on() {
    let home = member();
    home.policy("extends = [{ git = 'git@git.invalid:team.git' }]");
    script(&home, "bin/ssh", "read -r _");
    let run = home.finish(home.command(&["update"]).env("RECONCILE_GIT_TIMEOUT", "2"));
    run.exits(2).says("git did not finish within 2 s");
    assert!(!home.exists(LOCK));
}
