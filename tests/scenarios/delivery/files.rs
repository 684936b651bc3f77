//! `files` rules, absent skills, and blocks from a file.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::{codes, home, refused, settle, source};
use crate::support::Home;

const COMMANDS: &str = "[files.commands]\nsource = 'commands'\nclaude.to = 'commands'\npi.to = 'prompts'\n";

fn mode(home: &Home, path: &str) -> u32 {
    home.path(path).metadata().unwrap().permissions().mode() & 0o777
}

fn chmod(home: &Home, path: &str, mode: u32) {
    fs::set_permissions(home.path(path), PermissionsExt::from_mode(mode)).unwrap();
}

fn names_in(home: &Home, folder: &str) -> Vec<String> {
    let inside = |path: String| Some(path.strip_prefix(folder)?.strip_prefix('/')?.to_owned());
    home.tree().into_keys().filter_map(inside).collect()
}

#[test]
fn a_folder_arrives_intact_follows_its_source_and_goes_with_it() {
    let home = home();
    home.folder(".dsh").write(".claude/commands/mine.md", "Mine.");
    home.write(&source("commands/ship.md"), "Ship.\r\n").write(&source("commands/bin/tool"), [0, 255, 10]);
    home.write(&source("commands/empty"), "");
    chmod(&home, &source("commands/bin/tool"), 0o700);
    let before = home.tree();

    settle(home.policy(COMMANDS));
    for folder in [".claude/commands", ".pi/agent/prompts"] {
        assert_eq!(home.read(&format!("{folder}/ship.md")), "Ship.\r\n");
        assert_eq!(home.read(&format!("{folder}/empty")), "");
        assert_eq!(fs::read(home.path(&format!("{folder}/bin/tool"))).unwrap(), [0, 255, 10]);
        assert_eq!(mode(&home, &format!("{folder}/bin/tool")), 0o700);
    }
    assert!(names_in(&home, ".dsh").is_empty());

    fs::remove_dir_all(home.path(&source("commands/bin"))).unwrap();
    home.write(&source("commands/ship.md"), "Sail.").run(&["--check"]).exits(1);
    settle(&home).never_says("warning");
    assert_eq!(names_in(&home, ".claude/commands"), ["empty", "mine.md", "ship.md"]);
    assert_eq!(home.read(".pi/agent/prompts/ship.md"), "Sail.");

    settle(home.policy(""));
    assert_eq!(home.tree(), before);
}

#[test]
fn one_file_takes_the_name_in_to_unless_that_is_a_folder() {
    for (to, path) in [("hooks/b.sh", "hooks/b.sh"), ("hooks/", "hooks/a.sh"), (".", "a.sh")] {
        let home = home();
        home.write(&source("a.sh"), "true")
            .policy(&format!("[files.a]\nsource = 'a.sh'\nclaude.to = '{to}'"));
        settle(&home);
        assert_eq!(home.read(&format!(".claude/{path}")), "true");
    }
}

#[test]
fn caches_and_ignored_files_stay_behind() {
    let home = home();
    for path in
        ["a.md", "__pycache__/a.pyc", ".DS_Store", "a.log", "kept.log", "built/a", "sub/built", "a.tmp"]
    {
        home.write(&source(&format!("commands/{path}")), "x");
    }
    symlink("nowhere", home.path(&source("commands/gone.log"))).unwrap();
    home.write(&source("commands/.gitignore"), "*.log\r\n!kept.log\r\nbuilt/\r\n");
    home.write(&source(".gitignore"), "*.tmp\n");
    settle(home.policy(COMMANDS));
    assert_eq!(names_in(&home, ".claude/commands"), [".gitignore", "a.md", "kept.log", "sub", "sub/built"]);

    home.write(&source(".gitignore"), "*\n").apply();
    assert!(home.exists(".claude/commands/a.md") && home.exists(".claude/commands/a.tmp"));
}

#[test]
fn other_rules_edit_a_delivered_file_in_the_same_write() {
    let home = home();
    home.write(&source("CLAUDE.md"), "# Mine\n").write(&source("rules.md"), "\u{feff}Be brief.\r\n");
    home.write(&source("settings.json"), "{\n  \"model\": \"opus\"\n}\n");
    let before = home.tree();
    let files = "[files.notes]\nsource = 'CLAUDE.md'\nto = '.'\n\
                 [files.settings]\nsource = 'settings.json'\nclaude.to = '.'\n";
    let edits = "[blocks.house]\nin = ['instructions']\nsource = 'rules.md'\n\
                 [settings.deny]\nharness = ['claude']\nkey = ['permissions', 'deny']\nadd = ['Read(.env)']\n";
    let block = "<!-- reconcile:house -->\nBe brief.\n<!-- /reconcile:house -->\n";

    settle(home.policy(&format!("{files}{edits}")));
    assert_eq!(home.read(".claude/CLAUDE.md"), format!("# Mine\n\n{block}"));
    assert_eq!(names_in(&home, ".pi/agent"), ["CLAUDE.md"]);
    let settings = json!({"model": "opus", "permissions": {"deny": ["Read(.env)"]}});
    assert_eq!(home.json(".claude/settings.json"), settings);

    settle(home.write(&source("CLAUDE.md"), "# Ours\n")).never_says("warning");
    assert_eq!(home.read(".claude/CLAUDE.md"), format!("# Ours\n\n{block}"));
    settle(home.policy(edits));
    assert_eq!(home.read(".claude/CLAUDE.md"), block);
    settle(home.policy(&format!("{files}{edits}")));
    settle(home.policy(files));
    assert_eq!(home.read(".claude/CLAUDE.md"), "# Ours\n");
    home.restore();
    assert_eq!(home.tree(), before);
}

#[test]
fn a_file_of_someone_elses_is_replaced_and_given_back_or_kept_and_edited() {
    let home = home();
    home.write(".claude/CLAUDE.md", "Theirs.\n").write(&source("a.md"), "Ours.\n");
    let before = home.tree();
    let rules = "[blocks.b]\nharness = ['claude']\nin = ['instructions']\ncontent = 'x'\n\
                 [files.a]\nsource = 'a.md'\nclaude.to = 'CLAUDE.md'\n";
    for (existing, start, words) in [("replace", "Ours.", "is replaced"), ("keep", "Theirs.", "is kept")] {
        settle(home.policy(&format!("{rules}existing = '{existing}'"))).says(words);
        let text = format!("{start}\n\n<!-- reconcile:b -->\nx\n<!-- /reconcile:b -->\n");
        assert_eq!(home.read(".claude/CLAUDE.md"), text);
        home.restore();
        assert_eq!(home.tree(), before);
    }
}

#[test]
fn an_absent_file_or_skill_stays_away_until_a_restore_brings_it_back_with_its_mode() {
    let home = home();
    home.write(".claude/commands/old.md", "Old.").write(".claude/commands/new.md", "New.");
    home.write(".claude/skills/old/SKILL.md", "Old.").write(".claude/skills/old/bin/run", "true");
    home.write(".claude/skills/old/__init__.py", "");
    chmod(&home, ".claude/skills/old/bin/run", 0o700);
    let before = home.tree();

    home.policy("[files.old]\nto = 'commands/old.md'\nstate = 'absent'\n[skills.old]\nstate = 'absent'");
    settle(&home).never_says("warning");
    assert_eq!(names_in(&home, ".claude"), ["commands", "commands/new.md", "skills"]);
    home.run(&["--check"]).exits(0);

    settle(home.policy("")).says("stays away");
    assert!(!home.exists(".claude/commands/old.md"));
    home.restore();
    assert_eq!(home.tree(), before);
    assert_eq!(mode(&home, ".claude/skills/old/bin/run"), 0o700);
}

#[test]
fn nothing_is_removed_through_a_link_or_written_into_a_source() {
    let home = home();
    home.write("dotfiles/old/SKILL.md", "Old.").folder(".claude/skills");
    symlink(home.path("dotfiles/old"), home.path(".claude/skills/old")).unwrap();
    home.policy("[skills.old]\nstate = 'absent'\n[files.a]\nsource = '~/.pi'\npi.to = 'copy'");
    let before = home.write(".pi/notes.md", "x").tree();
    home.run(&["--apply"]).says("this is a link").says("would write into its own source");
    assert_eq!(codes(&home), ["unsafe-edit", "unsafe-edit"]);
    assert_eq!(home.tree(), before);
}

#[test]
fn bad_input_is_an_error_that_changes_nothing() {
    let to = |to: &str| format!("[files.a]\nsource = 'a.md'\n{to}\n");
    let mut cases = vec![
        ("[files.a]\nsource = 'nowhere'\nto = 'a'".to_owned(), "io", "cannot read the source"),
        ("[files.a]\nto = 'a'".to_owned(), "policy", "has neither `source`"),
        ("[files.a]\nto = '.'\nstate = 'absent'".to_owned(), "policy", "credentials"),
        ("[files.a]\nsource = 'home'\nto = '.'".to_owned(), "policy", "reaches auth.json"),
        ("[files.a]\nsource = 'linking'\nto = 'a'".to_owned(), "outside-repository", "private"),
        ("[files.a]\nsource = 'linking/key'\nto = 'a'".to_owned(), "outside-repository", "private"),
        ("[blocks.a]\nin = ['agents']\nsource = 'home'".to_owned(), "policy", "not one file of text"),
        ("[agents.a]\nsource = 'a.md'".to_owned(), "policy", "holds no agent"),
        (to("to = 'a'") + "[files.b]\nsource = 'a.md'\nto = './a'", "contradiction", "files.a and files.b"),
        (to("to = 'a'") + "[files.b]\nsource = 'a.md'\nto = 'a/b'", "contradiction", "files.a and files.b"),
        (to("to = 'a/b'") + "[files.b]\nstate = 'absent'\nto = 'a'", "contradiction", "files.b and files.a"),
    ];
    for path in ["../a", "a/../../b", "/tmp/a", "~/a", "a\\b", "C:a", ".git/config", ""] {
        cases.push((to(&format!("to = '{path}'")), "policy", "no path below"));
    }
    for key in
        ["claude.to = '.Credentials.json'", "claude.to = 'projects/a'", "dsh.to = './.credentials.yaml'"]
    {
        cases.push((to(key), "policy", "credentials"));
    }
    let home = home();
    home.write(&source("a.md"), "A.").write(&source("home/auth.json"), "{}").write("private", "key");
    home.folder(&source("linking"));
    symlink(home.path("private"), home.path(&source("linking/key"))).unwrap();
    for (rules, code, words) in cases {
        refused(home.policy(&rules), code).says(words);
    }
}

#[test]
fn a_source_has_a_limit_that_ignored_files_do_not_count_towards() {
    let home = home();
    for number in 0..=1000 {
        home.write(&source(&format!("commands/many/{number}")), "");
    }
    refused(home.policy(COMMANDS), "limit").says("at most 1000 files");
    home.write(&source("commands/.gitignore"), "/many").apply();
}

#[test]
fn a_projects_sources_are_shown_and_trusted_as_they_are() {
    let home = home();
    let rules = "version = 1\n[files.a]\nsource = 'a'\nclaude.to = 'docs'\n[files.b]\nsource = 'b'\nclaude.to = 'commands'\n";
    home.policy("").folder("shop/.git").write("shop/reconcile.toml", rules);
    home.write("shop/a/one.md", "One.\n").write("shop/a/two.md", "Two.\n").write("shop/b/zero.md", "Zero.\n");
    let inside = |arguments: &[&str]| home.finish(home.command(arguments).current_dir(home.path("shop")));
    inside(&["--apply"]).says("not trusted yet");
    inside(&["trust"]).exits(0).says("[files.b]").says("+Two.");
    inside(&["--apply"]).exits(0);
    assert_eq!(home.read("shop/.claude/commands/zero.md"), "Zero.\n");
    assert!(names_in(&home, ".claude").is_empty());

    fs::rename(home.path("shop/a/two.md"), home.path("shop/b/two.md")).unwrap();
    inside(&["--apply"]).says("has changed since it was trusted");
    assert!(!home.exists("shop/.claude/commands/two.md"));
}
