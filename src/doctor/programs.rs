//! Whether the programs that servers and `requires` name are there, and new enough.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use semver::{Version, VersionReq};

use super::launch::Launch;
use crate::finding::Finding;
use crate::policy::values::Program;
use crate::process;

pub struct Programs<'a> {
    requires: &'a [(String, Program)],
    limit: Duration,
    /// Each program is asked once.
    versions: RefCell<HashMap<PathBuf, Option<Version>>>,
}

impl<'a> Programs<'a> {
    pub fn new(requires: &'a [(String, Program)], limit: Duration) -> Self {
        Self { requires, limit, versions: RefCell::default() }
    }

    /// A requirement on a server's program is held against the copy that the server would run.
    pub fn check(&self, launch: &Launch) -> Result<(), Finding> {
        let (server, command) = (&launch.server.name, launch.command);
        if !launch.cwd.is_dir() {
            let message = format!("the {server} server cannot start in {}, which is no folder", launch.cwd);
            let finding = Finding::warning("server-folder-missing", message).at(&launch.server.file);
            return Err(finding.help("create the folder, or correct the server's `cwd`"));
        }
        let required = self.requires.iter().find(|(name, _)| launch.runs(name));
        let Some(path) = launch.program() else {
            let fault = if command.contains(['/', '\\']) { "is no program" } else { "is not on PATH" };
            let message = format!("{command} {fault}, so the {server} server cannot start");
            let help = match required {
                Some((name, program)) if name == command => program.remedy(),
                _ if command.starts_with('~') => {
                    "this harness does not expand ~; write the whole path, or ${HOME}".to_owned()
                }
                _ if command.contains(' ') => {
                    "give the program alone as `command`, and the rest as `args`".to_owned()
                }
                _ => "install it, or correct the server's `command`".to_owned(),
            };
            return Err(Finding::warning("program-missing", message).at(&launch.server.file).help(help));
        };
        let outdated = required.and_then(|(name, program)| self.mismatch(name, program, &path));
        match outdated.filter(|finding| finding.code == "program-version") {
            Some(finding) => Err(finding.at(&launch.server.file)),
            None => Ok(()),
        }
    }

    /// What is wrong with the required programs on PATH, whether or not a server runs them.
    pub fn remarks(&self) -> Vec<Finding> {
        let remark = |(name, program): &(String, Program)| match program.locate(name) {
            Ok(path) => self.mismatch(name, program, &path),
            Err(finding) => Some(finding),
        };
        self.requires.iter().filter_map(remark).collect()
    }

    fn mismatch(&self, name: &str, program: &Program, path: &Path) -> Option<Finding> {
        let (wanted, shown) = (&program.version, path.display());
        if *wanted == VersionReq::STAR {
            return None;
        }
        let mut versions = self.versions.borrow_mut();
        let Some(version) = versions.entry(path.to_owned()).or_insert_with(|| ask(path, self.limit)) else {
            let message =
                format!("{shown} tells no version for --version or -V, so {name} {wanted} is not checked");
            return Some(Finding::warning("version-unknown", message).help("run it yourself to see why"));
        };
        let message = format!("{shown} is version {version}, and the policy requires {name} {wanted}");
        let help = match &program.install {
            Some(command) => format!("install a version that fits: {command}"),
            None => "install a version that fits".to_owned(),
        };
        (!wanted.matches(version)).then(|| Finding::warning("program-version", message).help(help))
    }
}

pub fn ask(program: &Path, limit: Duration) -> Option<Version> {
    ["--version", "-V"].into_iter().find_map(|flag| {
        let outcome = process::run(Command::new(program).arg(flag), limit).ok()?;
        // A usage message is full of numbers too.
        outcome.status.filter(|status| status.success())?;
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
