//! The copies of what others wrote after a file's backup was made.

use super::*;

fn copies(home: &Home) -> Vec<String> {
    let entries = walkdir::WalkDir::new(home.path(STATE).join("replaced")).sort_by_file_name();
    let files = entries.into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.map(|entry| std::fs::read_to_string(entry.path()).unwrap()).collect()
}

fn theme(name: impl std::fmt::Display) -> String {
    format!(r#"{{"theme": "{name}"}}"#)
}

#[test]
fn the_last_ten_versions_from_which_we_took_something_are_kept_once_each() {
    let home = Home::pi();
    home.policy(THEME);
    for name in (0..14).chain([13, 12]) {
        home.write(SETTINGS, theme(name)).apply();
    }
    assert_eq!(copies(&home), (4..14).map(theme).collect::<Vec<_>>());
}

#[test]
fn nothing_is_copied_for_an_addition_or_from_a_file_that_is_as_we_left_it() {
    let home = Home::pi();
    home.write(SETTINGS, theme("light")).policy(THEME).apply();
    home.write(SETTINGS, "{}").apply();
    home.policy(&THEME.replace("dark", "darker")).apply();
    home.restore();
    assert_eq!(copies(&home), [""; 0]);
}

#[test]
fn a_file_that_took_the_path_of_ours_is_copied_before_a_restore_changes_it() {
    let (home, theirs) = (Home::pi(), r#"{"theme": "dark", "mine": true}"#);
    home.write(SETTINGS, theme("light")).policy(THEME).apply();
    home.write(SETTINGS, theirs).restore();
    assert_eq!(copies(&home), [theirs]);
}

#[test]
fn a_file_whose_place_for_a_backup_is_taken_is_copied_all_the_same() {
    let (home, taken) = (Home::pi(), format!("{SETTINGS}.bak"));
    home.write(SETTINGS, theme("light")).write(&taken, "older");
    home.policy(&format!("backup.beside = '.bak'\n{THEME}")).apply();
    assert_eq!((copies(&home), home.read(&taken)), (vec![theme("light")], "older".to_owned()));
}
