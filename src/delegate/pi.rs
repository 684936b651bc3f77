//! The Pi that does delegated work: where it is, which model it runs, whether it has a key for
//! that, and how much of its answer a parent can take.

use std::fmt;
use std::path::PathBuf;
use std::process::Command;
use std::str::FromStr;
use std::time::Duration;

use serde::Deserialize;

use crate::harness::pi;
use crate::system::environment::{CHILD, Environment, value_of};
use crate::system::finding::{Code, Finding};
use crate::system::process;

pub const THINKING: [&str; 7] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];
/// Pi's own limits for the output of a tool.
const MAX_BYTES: usize = 50 * 1024;
const MAX_LINES: usize = 2000;
const AUTH_LIMIT: Duration = Duration::from_secs(60);

pub struct Pi {
    pub program: PathBuf,
    /// Set when an option points away from the folder that Pi would find by itself.
    folder: Option<String>,
}

impl Pi {
    pub fn find(environment: &Environment) -> Result<Self, Finding> {
        let program = process::find("pi").ok_or_else(|| {
            Finding::error(Code::ProgramMissing, "pi is not on PATH")
                .help("install it: npm install -g @earendil-works/pi-coding-agent")
        })?;
        let given = &environment.given;
        let folder = pi::NAME
            .given_folder(environment)
            .cloned()
            .or_else(|| Some(given.home.as_ref()?.join(".pi/agent")));
        Ok(Self { program, folder: folder.map(Into::into) })
    }

    /// Pi marked as a child, with no arguments yet.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env(CHILD, "1").envs(self.folder.iter().map(|folder| ("PI_CODING_AGENT_DIR", folder)));
        command
    }

    /// Fails if Pi says that it has no key for the model: an interactive Pi would wait for a login.
    /// The check loads no extensions, so a provider that it does not know may still work.
    pub fn check_key(&self, model: &Model) -> Result<(), Finding> {
        #[derive(Deserialize)]
        struct Answer {
            provider: String,
            reason: String,
        }
        let mut command = self.command();
        command.args(["auth", "check", "--json", "--no-refresh"]);
        match &model.provider {
            Some(provider) => command.args(["--provider", provider]),
            None => command.args(["--model", &model.id]),
        };
        let outcome = process::run(&mut command, AUTH_LIMIT).map_err(unstarted)?;
        match serde_json::from_str(&outcome.stdout) {
            Ok(Answer { provider, reason }) if reason == "credentials_not_configured" => {
                Err(no_key(&provider))
            }
            _ => Ok(()),
        }
    }
}

pub fn unstarted(error: std::io::Error) -> Finding {
    Finding::error(Code::ProgramMissing, format!("cannot start pi: {error}")).help("install it again")
}

pub fn no_key_at_all() -> Finding {
    Finding::error(Code::NoKey, "Pi has no model with an API key")
        .help("run `pi auth login PROVIDER`, or set a provider's key in the environment")
}

pub fn no_key(provider: &str) -> Finding {
    Finding::error(Code::NoKey, format!("Pi has no API key for {provider}"))
        .help(format!("run `pi auth login {provider}`, or set the provider's key in the environment"))
}

/// `[provider/]id[:thinking]`. An id may itself hold `/` and `:`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Model {
    pub provider: Option<String>,
    pub id: String,
    pub thinking: Option<String>,
}

impl Model {
    /// That of the Pi whose shell tool runs us.
    pub fn of_caller() -> Option<Self> {
        let thinking = value_of("PI_REASONING_LEVEL");
        Some(Self { provider: value_of("PI_PROVIDER"), id: value_of("PI_MODEL")?, thinking })
    }

    /// Pi's options for it.
    pub fn arguments(&self) -> Vec<&str> {
        let options = [
            ("--provider", self.provider.as_deref()),
            ("--model", Some(self.id.as_str())),
            ("--thinking", self.thinking.as_deref()),
        ];
        options.into_iter().filter_map(|(option, value)| Some([option, value?])).flatten().collect()
    }
}

impl FromStr for Model {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, thinking) = match text.rsplit_once(':') {
            Some((name, level)) if THINKING.contains(&level) => (name, Some(level.to_owned())),
            _ => (text, None),
        };
        let (provider, id) = name.split_once('/').map_or((None, name), |(first, id)| (Some(first), id));
        if id.is_empty()
            || provider == Some("")
            || text.starts_with('-')
            || text.contains(char::is_whitespace)
        {
            return Err(format!("{text:?} is not a model, which is written provider/id[:thinking]"));
        }
        Ok(Self { provider: provider.map(str::to_owned), id: id.to_owned(), thinking })
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.provider.iter().try_for_each(|provider| write!(f, "{provider}/"))?;
        f.write_str(&self.id)?;
        self.thinking.iter().try_for_each(|level| write!(f, ":{level}"))
    }
}

/// The start of a child's answer, within 50 KB and 2,000 lines, the note on the cut included.
/// `whole` names the file that holds all of it.
pub fn cap(answer: &str, whole: Option<&str>) -> String {
    let lines = answer.lines().count();
    if answer.len() <= MAX_BYTES && lines <= MAX_LINES {
        return answer.to_owned();
    }
    let whole = whole.map(|file| format!(" All of it is in {file}.")).unwrap_or_default();
    let note = format!("\n[Cut short: the answer has {lines} lines and {} bytes.{whole}]", answer.len());
    let by_lines: usize = answer.split_inclusive('\n').take(MAX_LINES - 1).map(str::len).sum();
    let end = answer.floor_char_boundary(by_lines.min(MAX_BYTES.saturating_sub(note.len())));
    format!("{}{note}", answer[..end].trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_level_of_thinking_is_split_off_a_model() {
        let model: Model = "router/meta/llama:8b:high".parse().unwrap();
        assert_eq!(
            model.arguments(),
            ["--provider", "router", "--model", "meta/llama:8b", "--thinking", "high"]
        );
        assert_eq!(model.to_string(), "router/meta/llama:8b:high");
        assert_eq!("llama:8b".parse::<Model>().unwrap().arguments(), ["--model", "llama:8b"]);
        for wrong in ["", "a/", "/b", ":high", "a b", "--print"] {
            assert!(wrong.parse::<Model>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_capped_answer_is_within_both_limits_and_says_so() {
        let fits = "x\n".repeat(MAX_LINES);
        assert_eq!(cap(&fits, None), fits);
        for long in ["x\n".repeat(MAX_LINES + 1), "é".repeat(MAX_BYTES), "€€€€€€€€€€€€\n".repeat(5000)]
        {
            let capped = cap(&long, Some("s.jsonl"));
            assert!(capped.len() <= MAX_BYTES && capped.lines().count() <= MAX_LINES);
            assert!(capped.len() > 3900 && capped.ends_with("All of it is in s.jsonl.]"));
        }
    }
}
