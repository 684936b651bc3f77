//! Findings: everything that a stage has to say other than an edit, from a note to an error.

mod code;
mod rule_id;

use std::borrow::Borrow;
use std::ops::Range;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use code::Code;
#[cfg(test)]
pub use code::TABLES;
pub use rule_id::RuleId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Something could not be read or written. Exit status 2.
    Error,
    /// A rule cannot be met safely. Exit status 1 for `--apply` and `--check`.
    Unmet,
    /// Something will probably not work. Exit status 1 for `--check --strict`.
    Warning,
    /// A choice that was respected, or a consequence worth knowing.
    Note,
}

#[derive(Clone, Debug)]
pub struct Finding(Box<Details>);

#[derive(Clone, Debug)]
pub struct Details {
    pub level: Level,
    pub code: Code,
    pub message: String,
    pub help: Option<String>,
    pub path: Option<Utf8PathBuf>,
    pub line: Option<usize>,
    pub harness: Option<String>,
    pub rule: Option<RuleId>,
    /// The rule that `rule` contradicts.
    pub rival: Option<RuleId>,
    /// The name of the server that it is about.
    pub server: Option<String>,
    /// The name or the path of the program that it is about.
    pub program: Option<String>,
    pub snippets: Vec<Snippet>,
}

/// A place in a TOML file.
#[derive(Clone, Debug)]
pub struct Snippet {
    pub name: String,
    pub text: Arc<str>,
    pub span: Range<usize>,
    pub label: String,
}

impl Finding {
    pub fn new(level: Level, code: Code, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            level,
            code,
            message: message.into(),
            help: None,
            path: None,
            line: None,
            harness: None,
            rule: None,
            rival: None,
            server: None,
            program: None,
            snippets: Vec::new(),
        }))
    }

    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self::new(Level::Error, code, message)
    }

    pub fn unmet(code: Code, message: impl Into<String>) -> Self {
        Self::new(Level::Unmet, code, message)
    }

    pub fn warning(code: Code, message: impl Into<String>) -> Self {
        Self::new(Level::Warning, code, message)
    }

    pub fn note(code: Code, message: impl Into<String>) -> Self {
        Self::new(Level::Note, code, message)
    }

    /// A failed file operation; `action` completes "cannot …".
    pub fn io(action: &str, path: &Utf8Path, error: &std::io::Error) -> Self {
        use std::io::ErrorKind;
        let help = match error.kind() {
            ErrorKind::PermissionDenied => "check the permissions of the file and its folder",
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some disk space, then run again",
            ErrorKind::ReadOnlyFilesystem => {
                "make the change where the file is generated, or mount it writable"
            }
            ErrorKind::IsADirectory => "a folder stands here; name a file, or move the folder away",
            ErrorKind::NotADirectory => "a file stands where this path needs a folder; move that file away",
            ErrorKind::NotFound => "check the path",
            _ => "remove the cause, then run again",
        };
        let text = error.to_string();
        let cause = text.split(" (os error").next().unwrap_or_default();
        Self::error(Code::Io, format!("cannot {action}: {cause}")).at(path).help(help)
    }

    /// `FILE:LINE`, or as much of that as is known.
    pub fn place(&self) -> Option<String> {
        let path = self.0.path.as_ref()?;
        Some(self.0.line.map_or_else(|| path.to_string(), |line| format!("{path}:{line}")))
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    pub fn at(mut self, path: &Utf8Path) -> Self {
        self.0.path = Some(path.to_owned());
        self
    }

    pub fn line(mut self, line: Option<usize>) -> Self {
        self.0.line = line;
        self
    }

    pub fn harness(mut self, harness: &str) -> Self {
        self.0.harness.get_or_insert_with(|| harness.to_owned());
        self
    }

    pub fn rule(mut self, rule: &RuleId) -> Self {
        self.0.rule = Some(rule.clone());
        self
    }

    pub fn rival(mut self, rule: &RuleId) -> Self {
        self.0.rival = Some(rule.clone());
        self
    }

    pub fn server(mut self, name: &str) -> Self {
        self.0.server = Some(name.to_owned());
        self
    }

    pub fn program(mut self, name: impl ToString) -> Self {
        self.0.program = Some(name.to_string());
        self
    }

    pub fn snippet(mut self, snippet: Snippet) -> Self {
        self.0.snippets.push(snippet);
        self
    }

    pub fn level(mut self, level: Level) -> Self {
        self.0.level = level;
        self
    }
}

impl std::ops::Deref for Finding {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

/// Puts findings in the order of reports, each once.
pub fn sort(findings: &mut Vec<Finding>) {
    fn key(finding: &Finding) -> impl Ord + '_ {
        (finding.level, &finding.path, finding.line, finding.code.key(), &finding.message)
    }
    findings.sort_by(|a, b| key(a).cmp(&key(b)));
    findings.dedup_by(|a, b| key(a) == key(b));
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "a", "a or b", "a, b or c".
pub fn either(choices: &[impl Borrow<str>]) -> String {
    listed(choices, "or")
}

/// "a", "a and b", "a, b and c".
pub fn all_of(names: &[impl Borrow<str>]) -> String {
    listed(names, "and")
}

fn listed(words: &[impl Borrow<str>], before_last: &str) -> String {
    match words {
        [others @ .., last] if !others.is_empty() => {
            format!("{} {before_last} {}", others.join(", "), last.borrow())
        }
        _ => words.concat(),
    }
}
