//! The homes in `tests/fixtures`, which every later release must open. A new format gets a new fixture.
//!
//! `state-1/applied` is a home after release 0.1.0 had updated and applied `dotfiles/policy.toml`, trusted and
//! applied the project `shop`, checked its brief, and been killed between writing Pi's settings and
//! releasing their claim. `original` holds the harnesses' files from before. `state-2` is the same
//! history, without the brief, in version 2 of the ledger. In `state-1-taken`, release 0.1.0 has taken
//! powers away in each of its spellings.
#![cfg(unix)]

use std::collections::BTreeMap;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use sha2::{Digest, Sha256};

use super::*;
use crate::support::Run;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

fn files(folder: impl Into<Utf8PathBuf>) -> BTreeMap<String, Vec<u8>> {
    let folder = folder.into();
    let entries = walkdir::WalkDir::new(&folder).into_iter().map(Result::unwrap);
    let read = |entry: walkdir::DirEntry| {
        let path = Utf8Path::from_path(entry.path()).unwrap();
        (path.strip_prefix(&folder).unwrap().to_string(), fs::read(path).unwrap())
    };
    entries.filter(|entry| entry.file_type().is_file()).map(read).collect()
}

fn applied(fixture: &str) -> Home {
    let home = Home::volatile();
    let brief = Sha256::digest(format!("{}\0{}", home.path("shop"), home.path("shop/brief.toml")));
    let brief: String = brief[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    let fill = |text: String| {
        let text = text.replace("@HOME@", home.root.as_str());
        let second_line = text.split_once('\n').map_or(0, |(_, rest)| rest.len());
        text.replace("@REST@", &second_line.to_string()).into_bytes()
    };
    for (path, bytes) in files(format!("{FIXTURES}/{fixture}/applied")) {
        let path =
            path.replace("/@HOME@", home.root.as_str()).replace("@BRIEF@", &brief).replace("dot-", ".");
        home.write(&path, String::from_utf8(bytes).map_or_else(|binary| binary.into_bytes(), fill));
    }
    home
}

fn original() -> BTreeMap<String, Vec<u8>> {
    files(format!("{FIXTURES}/state-1/original"))
}

/// Byte for byte, and with nothing of ours left over.
#[track_caller]
fn assert_original(home: &Home) {
    let mut live = files(&home.root);
    live.retain(|path, _| [".pi", ".dsh", ".claude", "shop/.pi"].iter().any(|it| path.starts_with(it)));
    assert_eq!(live, original());
    assert!(!home.exists(".pi/agent/skills"));
    assert_nothing_is_claimed(home);
    assert!(blobs(home).is_empty());
}

fn in_shop(home: &Home, arguments: &[&str]) -> Run {
    home.finish(home.command(arguments).current_dir(home.path("shop")))
}

fn it_is_converged_by_its_remembered_policy_its_pin_and_its_cache(home: Home) {
    let files = home.tree();
    in_shop(&home, &["--check"]).exits(0).says("dotfiles/policy.toml (last applied with --policy)");
    in_shop(&home, &["--apply"]).exits(0);
    let stamps = home.stamps();
    in_shop(&home, &["--apply"]).exits(0);
    assert_eq!((home.tree(), home.stamps()), (files, stamps));
}

fn its_project_is_still_trusted(home: Home) {
    in_shop(home.edit("shop/.pi/settings.json", "shop", "other"), &["--apply"]).exits(0);
    assert_eq!(home.json("shop/.pi/settings.json")["theme"], "shop");
}

fn it_is_restored_to_the_original_bytes(home: Home) {
    in_shop(&home, &["--restore"]).exits(0);
    assert_original(&home);
}

fn it_is_restored_slot_by_slot_after_others_have_written(home: Home) {
    let mut expected = original();
    expected.retain(|path, _| home.exists(&format!("{STATE}/backups{}", home.path(path))));
    assert_eq!(expected.len(), 11);
    let touch = |path: &str, text: String| match path.rsplit('.').next() {
        Some("json") => format!(" {text}"),
        Some("yml") => format!("# New.\n{text}"),
        _ => text.replacen("description: ", "description: New. ", 1).replacen("Notes", "New notes", 1),
    };
    for path in expected.keys() {
        home.write(path, touch(path, home.read(path)));
    }
    in_shop(&home, &["--restore"]).exits(0);
    for (path, bytes) in expected {
        // Only the way back to the exact bytes knows the odd spacing around an entry.
        let text = String::from_utf8(bytes).unwrap().replace(",  bash", ", bash");
        assert_eq!(home.read(&path), touch(&path, text), "{path}");
    }
}

fn it_is_pruned_and_what_was_removed_comes_back_only_with_a_restore(home: Home) {
    home.write("dotfiles/policy.toml", "version = 1\n").apply();
    let original = original();
    let only_added_to = [".claude.json", ".claude/CLAUDE.md", MCP, SETTINGS];
    for path in only_added_to.into_iter().chain([crate::dsh::PATCH]) {
        assert_eq!(home.read(path).as_bytes(), original[path], "{path}");
    }
    assert!(!home.exists(".pi/agent/skills") && !home.exists(".pi/agent/AGENTS.md"));
    assert_eq!(home.json(".claude/settings.json")["permissions"]["deny"], json!(["Read(kept)"]));
    assert!(home.read(AGENT).ends_with("tools: read,grep\n---\n\n- For questions, guess.\n"));
    assert!(home.read(".claude/agents/free.md").contains("tools: Read\n"));
    assert!(!home.read(".pi/agent/agents/clerk.md").contains("bash"));
    in_shop(&home, &["--restore"]).exits(0);
    assert_original(&home);
}

fn its_backups_stay_the_only_ones(home: Home) {
    let backups = || files(home.path(&format!("{STATE}/backups{}", home.root)));
    let (before, original) = (backups(), original());
    assert!(before.iter().all(|(path, bytes)| original[path] == *bytes));
    home.edit(SETTINGS, "dark", "other").apply();
    assert_eq!(backups(), before);
}

macro_rules! for_each_format {
    ($($test:ident,)*) => {$(
        mod $test {
            #[test]
            fn in_version_1() {
                super::$test(super::applied("state-1"));
            }

            #[test]
            fn in_version_2() {
                super::$test(super::applied("state-2"));
            }
        }
    )*};
}

for_each_format! {
    it_is_converged_by_its_remembered_policy_its_pin_and_its_cache,
    its_project_is_still_trusted,
    it_is_restored_to_the_original_bytes,
    it_is_restored_slot_by_slot_after_others_have_written,
    it_is_pruned_and_what_was_removed_comes_back_only_with_a_restore,
    its_backups_stay_the_only_ones,
}

#[test]
fn version_1_is_only_read_until_the_first_write() {
    let home = applied("state-1-taken");
    let stamps = home.stamps();
    home.run(&["--check"]).exits(0);
    home.apply();
    assert_eq!(home.stamps(), stamps);
    home.policy("").apply();
    assert_eq!(home.json(LEDGER)["version"], 2);
}

#[test]
fn what_release_one_took_away_stays_away_until_a_restore() {
    let home = applied("state-1-taken");
    let before = home.tree();
    home.policy("").apply().says("stays away");
    assert_eq!(home.tree(), before);
    home.restore();
    let mut live = files(&home.root);
    live.retain(|path, _| !path.starts_with(".local") && !path.starts_with(".config"));
    assert_eq!(live, files(format!("{FIXTURES}/state-1-taken/original")));
}

#[test]
fn a_list_replaced_before_the_upgrade_gets_nothing_back() {
    let (home, path) = (applied("state-1-taken"), ".claude/agents/scout.md");
    let installed = home.edit(path, "tools: Read", "tools: Grep, Glob").read(path);
    home.restore().says("not put back: tool Bash");
    assert_eq!(home.read(path), installed);
}

#[test]
fn its_brief_is_verified_against_its_record() {
    let home = applied("state-1");
    let in_checkout = |mut command: std::process::Command| {
        home.finish(command.current_dir(home.path("shop")).env("PATH", std::env::var_os("PATH").unwrap()))
    };
    // The project's files were staged before its policy was applied.
    let settings = home.read("shop/.pi/settings.json");
    home.edit("shop/.pi/settings.json", "shop", "light");
    for arguments in [&["init", "--template=", "--initial-branch=main"][..], &["add", "--all"]] {
        let mut git = home.program("git");
        git.args(arguments);
        in_checkout(git).exits(0);
    }
    let verify = || in_checkout(home.command(&["brief", "verify", "brief.toml"]));
    home.write("shop/.pi/settings.json", settings).write("shop/config.txt", "port = 80\n");
    verify().exits(0).says("config.txt");
    home.edit("shop/.pi/settings.json", "shop", "other");
    verify().exits(1).says(".pi/settings.json");
}
