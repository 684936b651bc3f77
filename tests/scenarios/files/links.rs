//! Links, modes, owners and special files.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use serde_json::json;

use super::{AFTER, AGENT, BEFORE, GREP, SETTINGS, THEME, home};
use crate::support::{Home, STATE};

pub fn link(home: &Home, path: &str, target: &str) {
    fs::create_dir_all(home.path(path).parent().unwrap()).unwrap();
    symlink(target, home.path(path)).unwrap();
}

/// What a dotfiles manager does when it adopts a file or a folder.
pub fn adopt(home: &Home, path: &str, name: &str) {
    let target = home.folder("dotfiles").path("dotfiles").join(name);
    fs::rename(home.path(path), &target).unwrap();
    link(home, path, target.as_str());
}

pub fn chmod(home: &Home, path: &str, mode: u32) {
    fs::set_permissions(home.path(path), Permissions::from_mode(mode)).unwrap();
}

pub fn mode(home: &Home, path: &str) -> u32 {
    home.path(path).metadata().unwrap().mode() & 0o7777
}

#[test]
fn a_chain_of_links_stays_and_its_target_changes() {
    let home = Home::pi();
    home.write("store/scout.md", BEFORE).policy(GREP);
    link(&home, "dotfiles/agents/scout.md", "../current.md");
    link(&home, "dotfiles/current.md", "../store/scout.md");
    link(&home, ".pi/agent/agents", "../../dotfiles/agents");
    let before = home.tree();
    home.apply();
    let mut expected = before.clone();
    expected.insert("store/scout.md".into(), AFTER.into());
    assert_eq!(home.tree(), expected);
    home.restore();
    assert_eq!(home.tree(), before);
}

#[test]
fn two_paths_to_one_file_are_one_change() {
    let home = home();
    link(&home, ".pi/agent/subagents", "agents");
    link(&home, ".pi/agent/agents/alias.md", "scout.md");
    let before = home.tree();
    let report = home.run(&["--apply", "--format", "json"]).exits(0).json();
    assert_eq!(report["changes"].as_array().unwrap().len(), 1);
    assert_eq!(home.read(AGENT), AFTER);
    home.restore();
    assert_eq!(home.tree(), before);
}

#[test]
fn a_hard_link_is_warned_of() {
    let home = home();
    fs::hard_link(home.path(AGENT), home.path("twin.md")).unwrap();
    assert_eq!(home.run(&["--apply", "--format", "json"]).exits(0).codes(), ["hard-link"]);
}

#[test]
fn a_read_only_target_is_an_error_only_if_it_needs_a_change() {
    for (content, status) in [("{}", 2), ("{\"theme\": \"dark\"}", 0)] {
        let home = home();
        home.write("store/settings.json", content).policy(&format!("{GREP}{THEME}"));
        chmod(&home, "store/settings.json", 0o444);
        link(&home, SETTINGS, "../../store/settings.json");
        assert_eq!(home.run(&["--apply"]).exits(status).stderr.contains("read-only"), status == 2);
        assert!(home.path(SETTINGS).is_symlink());
        assert_eq!((home.read(SETTINGS), home.read(AGENT)), (content.into(), AFTER.into()));
    }
}

#[test]
fn a_dangling_link_or_a_loop_is_an_error_and_stays() {
    for (path, target, cause) in [
        (SETTINGS, "gone.json", "which does not exist"),
        (SETTINGS, "settings.json", "symbolic links"),
        (".pi/agent/subagents", "gone", "which does not exist"),
        (".pi/agent/agents/loop.md", "loop.md", "symbolic links"),
    ] {
        let home = home();
        home.policy(&if path == SETTINGS { format!("{GREP}{THEME}") } else { GREP.into() });
        link(&home, path, target);
        let mut expected = home.tree();
        expected.insert(AGENT.into(), AFTER.into());
        home.run(&["--apply"]).exits(2).says(path).says(cause);
        assert_eq!(home.tree(), expected);
    }
}

#[test]
fn a_fifo_is_an_error_at_once() {
    let home = home();
    let made = std::process::Command::new("mkfifo").arg(home.path(".pi/agent/agents/pipe.md")).status();
    assert!(made.unwrap().success());
    home.run(&["--apply"]).exits(2).says("pipe.md").says("not a regular file");
    assert_eq!(home.read(AGENT), AFTER);
}

#[test]
fn the_mode_is_kept_by_the_file_and_its_backup() {
    for kept in [0o600, 0o664, 0o755] {
        for beside in [false, true] {
            let home = home();
            chmod(&home, AGENT, kept);
            home.policy(&format!("{GREP}[backup]\n{}", if beside { "beside = '.bak'" } else { "" })).apply();
            let backup =
                if beside { format!("{AGENT}.bak") } else { format!("{STATE}/backups{}", home.path(AGENT)) };
            assert_eq!((mode(&home, AGENT), mode(&home, &backup)), (kept, kept));
            home.restore();
            assert_eq!(mode(&home, AGENT), kept);
        }
    }
}

#[test]
fn the_state_folder_is_private_and_ignores_itself() {
    let home = home();
    home.apply();
    assert_eq!((mode(&home, STATE), mode(&home, &format!("{STATE}/ledger.json"))), (0o700, 0o600));
    assert_eq!(home.read(&format!("{STATE}/.gitignore")), "*\n");
}

/// Only root can give the home away; anyone else checks a home of their own.
#[test]
fn everything_in_a_home_stays_its_owners() {
    let home = home();
    home.policy(&format!("extends = ['builtin:codegraph']\n{GREP}"));
    let paths = || walkdir::WalkDir::new(&home.root).into_iter().map(|entry| entry.unwrap().into_path());
    let owner = |path: &std::path::Path| path.metadata().map(|found| (found.uid(), found.gid())).unwrap();
    if owner(home.root.as_ref()).0 == 0 {
        paths().for_each(|path| chown(path, Some(1234), Some(5678)).unwrap());
    }
    home.apply();
    assert_eq!(home.read(AGENT), AFTER);
    paths().for_each(|path| assert_eq!(owner(&path), owner(home.root.as_ref()), "{path:?}"));
}

#[test]
fn our_edits_follow_a_file_or_its_folder_into_a_dotfiles_repository() {
    for moved in [AGENT, ".pi/agent/agents", ".pi"] {
        let home = home();
        home.apply();
        adopt(&home, moved, "moved");
        home.apply().says("Nothing to change");
        home.policy("[agents.search]\ntools.add = ['grep', 'ls']\n").apply();
        home.restore();
        assert_eq!(home.read(AGENT), BEFORE, "{moved}");
        assert!(home.path(moved).is_symlink());
    }
}

#[test]
fn a_file_of_ours_that_was_adopted_leaves_no_dangling_link() {
    let (home, skill) = (Home::pi(), ".pi/agent/skills/kit/SKILL.md");
    home.write("kit/SKILL.md", "Run it.\n")
        .policy(&format!("{THEME}[skills.kit]\nsource = '../../kit'\n"))
        .apply();
    adopt(&home, SETTINGS, "settings.json");
    adopt(&home, skill, "SKILL.md");
    home.restore().says("counts as yours");
    assert_eq!(home.json(SETTINGS), json!({}));
    assert_eq!(home.read(skill), "Run it.\n");
}

#[test]
fn a_copy_that_took_a_links_place_is_restored_like_the_original() {
    let home = home();
    adopt(&home, AGENT, "scout.md");
    home.apply();
    fs::remove_file(home.path(AGENT)).unwrap();
    home.write(AGENT, AFTER).apply().says("Nothing to change");
    home.restore();
    assert_eq!((home.read(AGENT), home.read("dotfiles/scout.md")), (BEFORE.into(), BEFORE.into()));
}

#[test]
fn pointing_a_link_elsewhere_deletes_no_rule() {
    let home = Home::pi();
    home.write("work.json", "{}").write("play.json", "{}").policy(THEME);
    for target in ["../../work.json", "../../play.json"] {
        fs::remove_file(home.path(SETTINGS)).ok();
        link(&home, SETTINGS, target);
        home.apply();
    }
    assert_eq!([&home.json("work.json")["theme"], &home.json("play.json")["theme"]], ["dark", "dark"]);
    home.restore();
    assert_eq!([home.read("work.json"), home.read("play.json")], ["{}", "{}"]);
}
