//! What the kinds share in checking that a merged rule makes sense.

use super::State;

/// A key of the rule (empty for the rule as a whole), what is wrong, and the remedy.
pub struct Problem(pub &'static str, pub String, pub &'static str);

pub fn require(holds: bool, key: &'static str, problem: &str, remedy: &'static str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(Problem(key, problem.to_owned(), remedy)) }
}

pub fn one_line(text: Option<&str>, key: &'static str) -> Result<(), Problem> {
    let text = text.ok_or_else(|| Problem("", format!("has no `{key}`"), "add it"))?;
    let fits = !text.trim().is_empty() && !text.contains(['\n', '\r']);
    require(
        fits,
        key,
        &format!("has a `{key}` that is not one line of text"),
        "give one line, with no line break",
    )
}

pub fn text_or_absent(has_text: bool, state: Option<State>, key: &'static str) -> Result<(), Problem> {
    match (has_text, state == Some(State::Absent)) {
        (true, true) => {
            Err(Problem("state", format!("has both `{key}` and state = \"absent\""), "keep one of the two"))
        }
        (false, false) => {
            Err(Problem("", format!("has neither `{key}` nor state = \"absent\""), "add one of the two"))
        }
        _ => Ok(()),
    }
}
