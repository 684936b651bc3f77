//! The plan as text, JSON or annotations, with secrets kept out of all three.

mod diff;
pub mod doctor;
mod edited;
pub mod escape;
pub mod github;
pub mod history;
pub mod json;
pub mod policy;
mod review;
pub mod secrets;
mod snippet;
mod tally;
pub mod text;
pub mod update;

use camino::Utf8PathBuf;
use serde_json::Value;

use crate::document::Slot;
use crate::engine::plan::Plan;
use crate::system::finding::{Finding, Level};
pub use escape::printable;
use secrets::Author;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Github,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Plan,
    Apply,
    Check {
        strict: bool,
    },
    Restore,
    PlanRestore,
    /// The plan of a project's policy, before it is trusted.
    Trust,
    Undo {
        planned: bool,
    },
    Keep {
        planned: bool,
    },
}

impl Mode {
    pub fn writes(self) -> bool {
        matches!(
            self,
            Self::Apply | Self::Restore | Self::Undo { planned: false } | Self::Keep { planned: false }
        )
    }

    /// The mildest finding that makes the command fail.
    pub fn failing_level(self) -> Level {
        match self {
            Self::Check { strict: true } => Level::Warning,
            Self::Check { strict: false } | Self::Apply | Self::Undo { .. } | Self::Keep { .. } => {
                Level::Unmet
            }
            Self::Plan | Self::Trust | Self::Restore | Self::PlanRestore => Level::Error,
        }
    }
}

pub struct Report<'a> {
    pub plan: &'a Plan,
    pub mode: Mode,
    /// The first line.
    pub heading: Option<String>,
    pub policy: Option<String>,
    /// Whether options chose the policy or the files, so that a bare command would do something else.
    pub has_options: bool,
    pub index: Option<IndexWork>,
    /// Whether the plan shows someone else's words before they are accepted, so that no file is summarised.
    pub is_review: bool,
    /// Set for a user who has no policy yet.
    pub welcome: Option<Welcome>,
}

/// What a plan of the default policy opens with.
pub struct Welcome {
    /// Says that CodeGraph is not installed.
    pub lacking: Option<Finding>,
}

impl<'a> Report<'a> {
    pub fn new(plan: &'a Plan, mode: Mode) -> Self {
        Self {
            plan,
            mode,
            heading: None,
            policy: None,
            has_options: false,
            index: None,
            is_review: false,
            welcome: None,
        }
    }
}

/// Upkeep of the project's index. It is no change to a file, and never drift.
pub struct IndexWork {
    pub root: Utf8PathBuf,
    /// Each step by name and in words.
    pub steps: Vec<(&'static str, &'static str)>,
    pub progress: Progress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Progress {
    /// Only listed.
    Due,
    /// Going on in the background.
    Started,
    /// Left to the worker that was at it already.
    Running,
    Done,
    Failed,
}

/// How things are said, whatever is being reported.
#[derive(Debug, Default)]
pub struct Voice {
    pub format: Format,
    pub quiet: bool,
    /// Whether every new file is shown whole.
    pub full: bool,
    pub mask: bool,
    pub home: Utf8PathBuf,
    pub cwd: Utf8PathBuf,
}

#[derive(Debug, Default)]
pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

impl From<String> for Output {
    fn from(stdout: String) -> Self {
        Self { stdout, stderr: String::new() }
    }
}

impl Report<'_> {
    pub fn render(&self, voice: &Voice) -> Output {
        match voice.format {
            Format::Text => text::render(self, voice),
            Format::Json => json::render(self, voice).into(),
            Format::Github => github::render(self, voice).into(),
        }
    }
}

impl Voice {
    /// Whether a person is reading, who has not asked for quiet.
    pub fn is_chatty(&self) -> bool {
        self.format == Format::Text && !self.quiet
    }

    /// Text that may quote anyone's value.
    pub fn masked(&self, text: &str) -> String {
        if self.mask { secrets::masked(text) } else { text.to_owned() }
    }

    /// A command line that a policy will run, of which as little as possible is hidden.
    pub fn command(&self, text: &str) -> String {
        if self.mask { secrets::masked_as(text, Author::Policy) } else { text.to_owned() }
    }

    /// The same for whatever a policy says at a path of keys.
    pub fn value(&self, path: &[&str], value: &Value) -> Value {
        if self.mask { secrets::masked_value(path, value) } else { value.clone() }
    }

    /// A slot in words. A list member is named by its value, which its list can make a secret.
    pub fn slot(&self, slot: &Slot) -> String {
        let Slot::Member { path, value } = slot else { return self.command(&slot.to_string()) };
        let keys: Vec<_> = path.iter().map(String::as_str).collect();
        Slot::member(path, self.value(&keys, value)).to_string()
    }

    /// Text that holds no values, for a terminal: `~` for the home folder, and nothing invisible.
    pub fn plain(&self, text: &str) -> String {
        let home = format!("{}{}", self.home, std::path::MAIN_SEPARATOR);
        let starts_a_path = |before: &str| before.is_empty() || before.ends_with([' ', '(', '`', '"']);
        let mut short = String::new();
        for (index, part) in text.split(&home).enumerate() {
            if index > 0 {
                short += if self.home.parent().is_some() && starts_a_path(&short) { "~/" } else { &home };
            }
            short += part;
        }
        printable(&short)
    }

    /// The same for text that may quote a value.
    pub fn words(&self, text: &str) -> String {
        self.masked(&self.plain(text))
    }
}

/// The start of a text on one line, with single spaces and at most this many characters.
pub fn gist(text: &str, longest: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let spaced = words.flat_map(|word| [" ", word]).skip(1);
    spaced.flat_map(str::chars).take(longest).collect()
}
