//! Names that come to lead to another file: a profile, a dotfile, a copy, or a skill's source.

use std::fs;

use serde_json::json;

use super::links::{adopt, link};
use super::{SETTINGS, THEME};
use crate::support::Home;

const DENY: &str = "[settings.deny]\nkey = ['deny']\nadd = ['env']\n";
const THEIRS: &str = r#"{"model": "opus", "deny": ["env"]}"#;

/// Pi's folder becomes a link to a profile whose owner has set what the policy sets.
fn switch_profile(home: &Home) {
    fs::remove_file(home.path(".pi/agent")).unwrap();
    link(home.write("play/settings.json", THEIRS), ".pi/agent", "../play");
}

#[test]
fn an_equal_value_behind_a_folder_link_that_was_pointed_elsewhere_is_not_ours() {
    for is_linked_from_the_start in [true, false] {
        for steps in [&["--restore"][..], &["--apply", "--restore"], &["prune", "--restore"]] {
            let home = Home::pi();
            home.write(SETTINGS, "{}").policy(DENY);
            if !is_linked_from_the_start {
                home.apply();
            }
            adopt(&home, ".pi/agent", "work");
            home.apply();
            switch_profile(&home);

            for &step in steps {
                match step {
                    "prune" => home.policy("").apply(),
                    _ => home.run(&[step]).exits(0),
                };
                assert_eq!(home.read("play/settings.json"), THEIRS, "{steps:?}");
            }
            assert_eq!(home.read("dotfiles/work/settings.json"), "{}", "{steps:?}");
        }
    }
}

fn relink(home: &Home, path: &str, target: &str) {
    fs::remove_file(home.path(path)).or_else(|_| fs::remove_dir_all(home.path(path))).unwrap();
    link(home, path, home.path(target).as_str());
}

#[test]
fn a_dotfile_that_is_stowed_over_our_file_keeps_its_equal_values_and_that_is_said_once() {
    let home = Home::pi();
    home.policy(DENY).apply();
    relink(home.write("dotfiles/settings.json", THEIRS), SETTINGS, "dotfiles/settings.json");

    assert_eq!(home.run(&["--apply", "--format=json"]).exits(0).codes(), ["relinked"]);
    assert!(home.run(&["--apply", "--format=json"]).exits(0).codes().is_empty());
    home.policy("").apply();
    home.restore();
    assert_eq!(home.read(SETTINGS), THEIRS);
}

#[test]
fn a_file_that_was_saved_over_its_link_keeps_its_values_and_a_restore_says_so() {
    let home = Home::pi();
    adopt(home.write(SETTINGS, "{}"), SETTINGS, "settings.json");
    home.policy(DENY).apply();
    fs::remove_file(home.path(SETTINGS)).unwrap();

    home.write(SETTINGS, THEIRS).restore().says("counts as yours");

    assert_eq!([home.read(SETTINGS), home.read("dotfiles/settings.json")], [THEIRS, "{}"]);
}

#[test]
fn our_hooks_are_taken_out_of_a_file_that_was_changed_and_then_moved() {
    let (home, settings) = (Home::new(), ".claude/settings.json");
    home.write(settings, r#"{"model": "a"}"#).policy(&format!("[session]\n{THEME}")).apply();
    adopt(home.edit(settings, r#""a""#, r#""b""#), ".claude", "claude");
    home.apply();
    home.restore();
    assert_eq!(home.json(settings), json!({"model": "b", "theme": "dark"}));
}

#[test]
fn no_profile_gets_anothers_values_when_the_dotfiles_move() {
    let home = Home::pi();
    home.write(SETTINGS, "").policy(THEME);
    for name in ["work", "play"] {
        let file = format!("dotfiles/{name}.json");
        relink(home.write(&file, json!({"theme": name}).to_string()), SETTINGS, &file);
        home.apply();
    }
    fs::rename(home.path("dotfiles"), home.path("moved")).unwrap();
    relink(&home, SETTINGS, "moved/play.json");
    home.apply().says("counts as yours");
    home.restore();
    assert_eq!(home.json(SETTINGS), json!({"theme": "play"}));
}

#[test]
fn a_skills_source_is_never_removed_through_a_link_that_took_the_copys_place() {
    for (name, target) in [("skills/kit", "mine/skills/kit"), ("skills", "mine/skills"), ("", "mine")] {
        let home = Home::pi();
        home.write("mine/skills/kit/SKILL.md", "Run it.\n");
        home.policy("[skills.kit]\nsource = '../../mine/skills/kit'\n").apply();
        relink(&home, format!(".pi/agent/{name}").trim_end_matches('/'), target);
        home.policy("").apply();
        home.restore();
        assert_eq!(home.read("mine/skills/kit/SKILL.md"), "Run it.\n", "{name}");
    }
}

#[test]
fn a_move_is_noted_once_and_the_folders_that_we_made_go_with_the_last_file() {
    let home = Home::pi();
    adopt(&home, ".pi", "pi");
    home.policy("[session]\n").apply();
    fs::rename(home.path("dotfiles"), home.path("elsewhere")).unwrap();
    relink(&home, ".pi", "elsewhere/pi");

    home.run(&["--check"]).exits(0);
    home.apply().says("Nothing to change");
    let stamps = home.stamps();
    home.apply();
    assert_eq!(home.stamps(), stamps);

    home.restore();
    assert!(home.exists(".pi/agent") && !home.exists(".pi/agent/extensions"));
}

#[test]
fn a_project_that_has_moved_and_left_a_link_is_restored() {
    let home = Home::pi();
    home.write("shop/reconcile.toml", format!("version = 1\n{THEME}")).write("shop/.pi/settings.json", "{}");
    home.run(&["--apply", "--policy", "shop/reconcile.toml"]).exits(0).says("1 file changed");
    adopt(&home, "shop", "shop");
    home.run(&["--restore", "--project", "shop"]).exits(0).never_says("remain");
    assert_eq!(home.read("shop/.pi/settings.json"), "{}");
}

#[test]
fn a_profile_that_equals_ours_to_the_byte_is_not_taken_for_a_copy() {
    let home = Home::pi();
    adopt(home.write(SETTINGS, r#"{"theme": "light"}"#), SETTINGS, "work.json");
    home.policy(THEME).apply();
    let theirs = home.read(SETTINGS);
    relink(home.write("play.json", &theirs), SETTINGS, "play.json");
    home.apply();
    home.restore();
    assert_eq!(
        (home.read("play.json"), home.json("dotfiles/work.json")),
        (theirs, json!({"theme": "light"}))
    );
}
