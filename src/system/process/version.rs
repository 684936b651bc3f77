//! The version that a program tells.

use std::path::Path;
use std::time::Duration;

use semver::Version;

use super::Outcome;

/// `variable` is set for the question, to a folder.
pub fn version(program: &Path, variable: Option<(&str, &Path)>, limit: Duration) -> Option<Version> {
    ["--version", "-V"].into_iter().find_map(|flag| {
        let mut command = super::command(program);
        // Started in a clone, launchers such as yarn run the code that its files name.
        command.arg(flag).envs(variable).current_dir(program.parent()?);
        // A usage message is full of numbers too.
        let outcome = super::run(&mut command, limit).ok().filter(Outcome::succeeded)?;
        version_in(&outcome.stdout).or_else(|| version_in(&outcome.stderr))
    })
}

/// The first number with a dot in it, else a lone number that ends the first line. What follows the
/// digits is dropped: tmux's `3.3a` is no earlier than 3.3, and semver would match no pre-release.
fn version_in(text: &str) -> Option<Version> {
    let numbers = text.split(|c: char| !c.is_ascii_digit() && c != '.').map(|run| run.trim_matches('.'));
    let lone = || text.lines().next()?.split_whitespace().last().map(|word| word.trim_start_matches('v'));
    let number = numbers.into_iter().find(|run| run.contains('.')).or_else(lone)?;
    let mut parts = number.split('.').map(|part| part.parse().ok());
    Some(Version::new(parts.next()??, parts.next().unwrap_or(Some(0))?, parts.next().unwrap_or(Some(0))?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_found_in_what_programs_print() {
        let cases = [
            ("1.6.1\n", Some("1.6.1")),
            ("tmux 3.3a\n", Some("3.3.0")),
            ("tmux next-3.6\n", Some("3.6.0")),
            ("v24.1.0\n", Some("24.1.0")),
            ("git version 2.45.1.windows.1\n", Some("2.45.1")),
            ("2.1.358 (Claude Code)\n", Some("2.1.358")),
            ("0.1.0-rc.8\n", Some("0.1.0")),
            ("bzip2, a compressor. Version 1.0.8, 13-Jul-2019.\n", Some("1.0.8")),
            ("tool 590\n", Some("590.0.0")),
            ("tmux master\n", None),
            ("99999999999999999999999.1", None),
            ("", None),
        ];
        for (text, expected) in cases {
            assert_eq!(version_in(text).map(|version| version.to_string()).as_deref(), expected, "{text:?}");
        }
    }
}
