//! The files of a skill, whatever they hold.

#[cfg(unix)]
use super::links::{chmod, mode};
use super::*;

const COPY: &str = ".pi/agent/skills/kit/part";
const CONTENTS: [&[u8]; 7] =
    [b"\xff\x00\x01", "\u{ff}".as_bytes(), b"\xff", b"\0", b"\0\0", b"", b"\xff\xfea\0"];

fn kit() -> Home {
    let home = Home::pi();
    home.write("kit/SKILL.md", "Run it.\n").write("kit/part", "true\n");
    home.policy("[skills.kit]\nsource = '../../kit'\n");
    home
}

#[test]
fn a_file_may_turn_from_text_to_binary_and_back() {
    for theirs in [None, Some(CONTENTS[0]), Some(CONTENTS[1])] {
        let home = kit();
        theirs.map(|theirs| home.write(COPY, theirs));
        let copy = || std::fs::read(home.path(COPY)).ok();
        for content in CONTENTS {
            home.write("kit/part", content).apply();
            assert_eq!(copy().as_deref(), Some(content));
            home.run(&["--check"]).exits(0);
        }
        home.restore();
        assert_eq!(copy().as_deref(), theirs);
    }
}

#[test]
fn no_diff_shows_binary_content_on_either_side() {
    let home = kit();
    home.write(COPY, b"old\0bytes");
    home.run(&["--plan"]).says("(binary content)").never_says("bytes");
}

#[cfg(unix)]
#[test]
fn a_script_is_installed_executable() {
    let home = kit();
    chmod(&home, "kit/part", 0o755);
    home.apply().never_says("warning");
    assert_eq!(mode(&home, COPY) & 0o100, 0o100);
    assert_eq!(mode(&home, ".pi/agent/skills/kit/SKILL.md") & 0o111, 0);
}

#[cfg(unix)]
#[test]
fn a_script_that_becomes_executable_later_is_a_warning_whose_remedy_works() {
    let home = kit();
    home.apply();
    chmod(&home, "kit/part", 0o755);
    assert_eq!(home.run(&["--apply", "--format=json"]).exits(0).codes(), ["not-executable"]);

    std::fs::remove_file(home.path(COPY)).unwrap();
    home.apply().never_says("warning");
    assert_eq!(mode(&home, COPY) & 0o100, 0o100);
}

#[test]
fn a_file_may_turn_into_a_folder_and_back_in_one_apply() {
    let home = kit();
    home.apply();
    std::fs::remove_file(home.path("kit/part")).unwrap();
    home.write("kit/part/deep/one", "1");
    assert_eq!(home.run(&["--format=json"]).exits(0).codes(), ["in-the-way"]);
    home.apply().says("2 files changed, 1 already right").never_says("note");
    assert_eq!(home.read(&format!("{COPY}/deep/one")), "1");

    std::fs::remove_dir_all(home.path("kit/part")).unwrap();
    home.write("kit/part", "2").apply();
    assert_eq!(home.read(COPY), "2");
    home.restore();
    assert!(!home.exists(".pi/agent/skills"));
}

#[test]
fn a_folder_of_the_users_in_a_copys_place_is_an_error_only_while_the_rule_lasts() {
    let (home, theirs) = (kit(), format!("{COPY}/mine"));
    home.apply();
    std::fs::remove_file(home.path(COPY)).unwrap();
    home.write(&theirs, "1").run(&["--apply"]).exits(2).says("not a regular file");
    home.policy("").apply();
    home.restore();
    assert_eq!(home.read(&theirs), "1");
}

#[test]
fn replacing_someones_change_to_a_copy_is_a_warning_and_an_update_is_none() {
    let home = kit();
    home.apply();
    let codes = || home.run(&["--apply", "--format=json"]).exits(0).codes();
    home.write("kit/part", "newer");
    assert!(codes().is_empty());
    home.write(COPY, "mine");
    assert_eq!(codes(), ["overwritten"]);
    home.restore();
    assert_eq!(home.read(COPY), "mine");
}
