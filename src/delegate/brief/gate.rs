//! Runs the command that proves a task, whatever the child has said about it.

use std::process::Command;
use std::time::Duration;

use camino::Utf8Path;
use schemars::JsonSchema;
use serde::Serialize;

use super::language::Lane;
use crate::system::finding::{Code, Finding};
use crate::system::process;

const TAIL_LINES: usize = 40;
const TAIL_BYTES: usize = 8 * 1024;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Gate {
    pub command: String,
    pub passed: bool,
    /// Null if a signal or the time limit ended it.
    pub exit_code: Option<i32>,
    /// The end of what it printed.
    pub output: String,
}

/// Returns the finding of a gate that failed, too.
pub fn run(lane: &Lane, root: &Utf8Path) -> Result<(Gate, Option<Finding>), Finding> {
    let (line, seconds) = (lane.brief.gate_command.trim(), lane.brief.gate_timeout);
    let outcome = process::run(shell(line).current_dir(root), Duration::from_secs(seconds.into()))
        .map_err(|error| Finding::io("start the gate", &lane.path, &error))?;
    let failed = |how: String| {
        let finding = Finding::unmet(Code::GateFailed, format!("the gate `{line}` failed ({how})"));
        finding.help("the task is not done, whatever the child said")
    };
    let finding = match outcome.status {
        Some(status) if status.success() => None,
        Some(status) => Some(failed(status.code().map_or(status.to_string(), |code| format!("exit {code}")))),
        None => Some(
            Finding::unmet(Code::GateTimeout, format!("the gate `{line}` was stopped after {seconds} s"))
                .help("if it needs longer, raise `gate_timeout`"),
        ),
    };
    let gate = Gate {
        command: line.to_owned(),
        passed: finding.is_none(),
        exit_code: outcome.status.and_then(|status| status.code()),
        output: tail(&(outcome.stdout + &outcome.stderr)).to_owned(),
    };
    Ok((gate, finding.map(|finding| finding.at(&lane.path))))
}

/// Bash where there is one, since that is what Pi gives the child.
fn shell(line: &str) -> Command {
    let bash = process::find("bash");
    if cfg!(windows) && bash.is_none() {
        let mut command = Command::new("cmd");
        #[cfg(windows)]
        std::os::windows::process::CommandExt::raw_arg(&mut command, format!("/S /C \"{line}\""));
        command.env("NO_COLOR", "1");
        return command;
    }
    let mut command = Command::new(bash.unwrap_or_else(|| "/bin/sh".into()));
    command.args(["-c", &format!("exec 2>&1; {line}")]).env("NO_COLOR", "1");
    command
}

pub fn tail(text: &str) -> &str {
    let text = text.trim_end();
    let by_lines = text.rmatch_indices('\n').nth(TAIL_LINES - 1).map_or(0, |(place, _)| place + 1);
    &text[text.ceil_char_boundary(by_lines.max(text.len().saturating_sub(TAIL_BYTES)))..]
}
