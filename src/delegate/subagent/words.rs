//! What is typed after a slash command. Options count only before and after the task, so that the
//! text between them stays as it is.

use super::Role;
use super::models::Models;
use super::view::View;
use crate::policy::toml_file;
use crate::system::finding::{Code, Finding};

const NO_VIEW: [&str; 2] = ["--no-attach", "--no-zellij"];

#[derive(Debug)]
pub struct Words<'a> {
    pub task: &'a str,
    pub model: Option<&'a str>,
    pub view: View,
}

/// After a leading `--`, all is task.
pub fn read<'a>(text: &'a str, models: &Models) -> Result<Words<'a>, Finding> {
    let no_model =
        || Finding::error(Code::Model, "--model names no model").help("add provider/id[:thinking]");
    let mut words = Words { task: text.trim(), model: None, view: View::Open };
    loop {
        let (word, mut rest) = first(words.task);
        match word {
            "--" => return Ok(Words { task: rest, ..words }),
            "--model" if rest.is_empty() => return Err(no_model()),
            "--model" => (words.model, rest) = (Some(first(rest).0), first(rest).1),
            _ if NO_VIEW.contains(&word) => words.view = View::Hint,
            _ if word.starts_with("--model=") => words.model = word.strip_prefix("--model="),
            _ => break,
        }
        words.task = rest;
    }
    loop {
        let (mut rest, word) = last(words.task);
        match word {
            _ if NO_VIEW.contains(&word) => words.view = View::Hint,
            _ if words.model.is_some() => return Ok(words),
            _ if last(rest).1 == "--model" => (words.model, rest) = (Some(word), last(rest).0),
            _ if word.starts_with("--model=") => words.model = word.strip_prefix("--model="),
            _ if models.is_meant(word) => words.model = Some(word),
            _ => return Ok(words),
        }
        words.task = rest;
    }
}

/// Splits at each `|` that stands alone. `\|` there is the character itself.
pub fn steps(text: &str) -> Vec<String> {
    let (mut steps, mut step) = (Vec::new(), String::new());
    for word in text.split_inclusive(char::is_whitespace) {
        match word.trim_end() {
            "|" => steps.push(std::mem::take(&mut step)),
            r"\|" => step.push_str(&word[1..]),
            _ => step.push_str(word),
        }
    }
    steps.push(step);
    steps
}

/// A step that starts with `/NAME` has that role. One that starts with a path such as `/etc/hosts` has none.
pub fn leading_role<'a, 'r>(
    text: &'a str,
    roles: &'r [Role],
) -> Result<(Option<&'r Role>, &'a str), Finding> {
    let (word, rest) = first(text.trim_start());
    let is_name =
        |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    let Some(name) = word.strip_prefix('/').filter(is_name) else {
        return Ok((None, text));
    };
    let role = roles.iter().find(|role| role.name == name).ok_or_else(|| {
        let names: Vec<_> = roles.iter().map(|role| role.name.as_str()).collect();
        Finding::error(Code::RoleUnknown, format!("the policy has no role {name}"))
            .help(format!("{} (put -- before a task that starts with /)", toml_file::nearest(name, &names)))
    })?;
    Ok((Some(role), rest))
}

fn first(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

fn last(text: &str) -> (&str, &str) {
    text.rsplit_once(char::is_whitespace).map_or(("", text), |(rest, word)| (rest.trim_end(), word))
}

#[cfg(test)]
mod tests {
    use super::super::models::tests::models;
    use super::*;

    #[test]
    fn options_and_a_known_model_are_taken_only_from_the_ends() {
        let cases = [
            ("look at src/a.rs", "look at src/a.rs", None, View::Open),
            ("look at src/lib.rs", "look at src/lib.rs", None, View::Open),
            ("why is it big", "why is it big", None, View::Open),
            ("a  b\n c away/tiny:high", "a  b\n c", Some("away/tiny:high"), View::Open),
            ("a :high --no-zellij", "a", Some(":high"), View::Hint),
            ("--no-attach --model x a away/tiny", "a away/tiny", Some("x"), View::Hint),
            ("a --model new/one", "a", Some("new/one"), View::Open),
            ("does --model x work", "does --model x work", None, View::Open),
            ("explain --model", "explain --model", None, View::Open),
            ("-- --no-attach away/tiny", "--no-attach away/tiny", None, View::Open),
            (" ", "", None, View::Open),
        ];
        for (text, task, model, view) in cases {
            let words = read(text, &models()).unwrap();
            assert_eq!((words.task, words.model, words.view), (task, model, view), "{text}");
        }
    }

    #[test]
    fn only_a_bar_that_stands_alone_ends_a_step() {
        assert_eq!(steps("a || b|c |\nls \\| wc"), ["a || b|c ", "ls | wc"]);
    }
}
