//! What stays out of a policy. A policy is shared, so a doubt is enough.

use crate::report::secrets::{self, is_doubtful, is_secret_name};

/// Whether an argument of a command might hold a secret.
pub fn is_in_argument(argument: &str) -> bool {
    argument.split_whitespace().filter(|word| !word.contains("://")).any(|word| {
        let (name, value) = word.split_once('=').unwrap_or(("", word));
        let sets_a_variable = name.starts_with(char::is_uppercase) && !name.contains(char::is_lowercase);
        // The `=` may be the padding of base64.
        (sets_a_variable && (value.len() > 1 || is_secret_name(name)))
            || is_doubtful(value)
            || (!sets_a_variable && is_doubtful(name))
    })
}

/// The same for an entry of a tool list, which can hold a command line: `Bash(deploy --token …:*)`.
pub fn is_in_tool(tool: &str) -> bool {
    let Some((_, inside)) = tool.split_once('(') else { return false };
    let line = inside.trim_end_matches([')', '*', ':']);
    // A program's name, such as `python3`, would pass for a password.
    let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
    let arguments = if first.contains('=') { line } else { rest };
    secrets::masked(line) != line || is_in_argument(arguments)
}
