//! lean-ctx's command line, as far as a child may use it.

use std::time::Duration;

use camino::Utf8Path;
use semver::Version;
use serde::{Deserialize, Serialize};

use super::{git, shell};
use crate::system::process;

pub const PROGRAM: &str = "lean-ctx";
const LIMIT: Duration = Duration::from_secs(20);
const FIRST_WITH_IDENTITIES: Version = Version::new(3, 11, 0);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LeanCtx {
    /// Who answers for the agents that are registered. None if this version has no identities.
    pub owner: Option<String>,
}

/// What a child's call of lean-ctx amounts to.
pub enum Use<'a> {
    Permitted,
    /// It runs this command, which must be permitted itself.
    Runs(&'a str),
    Refused,
}

impl LeanCtx {
    pub fn find(root: &Utf8Path) -> Option<Self> {
        let version = process::version(&process::find(PROGRAM)?, None, LIMIT);
        let owner = || {
            let names = [git::value(root, &["config", "user.email"]), std::env::var("USER").ok()];
            names.into_iter().flatten().find(|name| !name.trim().is_empty()).unwrap_or("parent".to_owned())
        };
        Some(Self { owner: version.is_some_and(|version| version >= FIRST_WITH_IDENTITIES).then(owner) })
    }

    /// The part of the prompt.
    pub fn instructions(&self, id: &str) -> String {
        let mut text = String::from(
            "You have lean-ctx's command line, and none of its ctx_* tools. Run it from the project root.\n\
             - Read: `lean-ctx read FILE -m MODE`, where MODE is map, signatures or lines:N-M. Use full only \
             before an edit; it does not replace the native read.\n\
             - Search: `lean-ctx grep PATTERN PATH`\n\
             - Run a permitted command with its output shortened: `lean-ctx -c \"COMMAND\"`\n\
             - The same with exact output: `lean-ctx raw \"COMMAND\"`\n\
             - Leave a short-lived note for other agents: \
             `lean-ctx knowledge remember \"FINDING\" --category CATEGORY --key KEY`\n\
             - Never use its session, overview, pack or knowledge consolidate commands. They are the parent's.\n",
        );
        if let Some(owner) = self.owner.as_deref().map(process::quoted) {
            text += &format!(
                "- Your first command: `lean-ctx agent register --id {id} --role coder --owner {owner}`\n\
                 - Your last, when you are done: `lean-ctx agent decommission {id}`\n\
                 - Your last, if you stop early: `lean-ctx agent suspend {id} --reason \"REASON\"`\n"
            );
        }
        text
    }

    pub fn judge<'a>(&self, arguments: &'a [String], id: &str) -> Use<'a> {
        let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
        match arguments[..] {
            ["-c" | "raw", command] => Use::Runs(command),
            ["read" | "grep", _, ..] | ["knowledge", "remember" | "recall", ..] => Use::Permitted,
            ["agent", "register", "--id", agent, "--role", "coder", "--owner", _]
            | ["agent", "suspend" | "decommission", agent, ..]
                if agent == id && self.owner.is_some() =>
            {
                Use::Permitted
            }
            _ => Use::Refused,
        }
    }

    /// For a child that could not do it. lean-ctx refuses an id that is unknown or closed, which is as well.
    pub fn suspend(&self, id: &str, root: &Utf8Path) {
        if self.owner.is_some() {
            let arguments = ["agent", "suspend", id, "--reason", "ended early"];
            process::run(process::command(PROGRAM).args(arguments).current_dir(root), LIMIT).ok();
        }
    }
}

/// Whether a command would overwrite the parent's task, flood the context or refill a cleaned store.
pub fn is_the_parents(words: &[String]) -> bool {
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    matches!(
        words[..],
        [program, "overview" | "pack", ..] | [program, "session", "task", ..] | [program, "knowledge", "consolidate", ..]
            if shell::program(program) == PROGRAM
    )
}
