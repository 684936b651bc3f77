//! The pages of `docs/reference` that are generated from the types. Each begins with an introduction
//! written by hand, and all from its first `##` heading on comes from here.

mod commands;
mod keys;

use crate::system::finding;

fn keep_current(name: &str, generated: &str) {
    let path = format!("{}/docs/reference/{name}", env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(&path).unwrap();
    let introduction = page.split("\n## ").next().unwrap();
    let current = format!("{introduction}{generated}");
    if std::env::var_os("INSTA_UPDATE").is_some_and(|mode| mode == "always") {
        return std::fs::write(path, current).unwrap();
    }
    assert!(page == current, "{name} is out of date; run: INSTA_UPDATE=always cargo test --lib reference");
}

/// Help text as one line of Markdown. Its code spans stay, and nothing else in it becomes markup.
fn escaped(text: &str) -> String {
    let mut in_code = false;
    let mut line = String::new();
    for character in text.chars() {
        in_code ^= character == '`';
        if character == '|' || !in_code && "<*$~".contains(character) {
            line.push('\\');
        }
        line.push(if character == '\n' { ' ' } else { character });
    }
    line
}

#[test]
fn the_findings_are_current() {
    keep_current("findings.md", finding::TABLES);
}

#[test]
fn the_command_line_is_current() {
    keep_current("cli.md", &commands::page());
}

#[test]
fn the_policy_keys_are_current() {
    keep_current("policy-keys.md", &keys::policy());
}

#[test]
fn the_brief_keys_are_current() {
    keep_current("brief-keys.md", &keys::brief());
}
