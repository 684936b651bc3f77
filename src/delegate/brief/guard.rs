//! Decides each tool call of a child. `guard.js` runs inside Pi, and only forwards the calls here.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::language::{Brief, Tool};
use super::lean_ctx::{self, LeanCtx, Use};
use super::{echo, shell};
use crate::harness::glue;
use crate::report::json::spelled;
use crate::system::{disk, environment};

/// How `guard.js` starts the result of a call that it has blocked.
pub const BLOCKED: &str = "BLOCKED: ";

/// All that the guard goes by.
#[derive(Serialize, Deserialize)]
pub struct Terms {
    pub brief: Brief,
    pub root: Utf8PathBuf,
    pub id: String,
    pub lean_ctx: Option<LeanCtx>,
}

#[derive(Deserialize)]
struct Call {
    terms: Terms,
    tool: String,
    input: Value,
    cwd: Utf8PathBuf,
    /// The child's replies so far.
    said: Vec<String>,
}

/// The extension that holds one child to these terms, by asking `program`.
pub fn script(terms: &Terms, program: &str) -> String {
    let constant = format!("const TERMS = {};", json!(terms));
    glue::bundle(&include_str!("guard.js").replacen("const TERMS = {};", &constant, 1), program)
}

/// One line of JSON for one forwarded call.
pub fn answer(input: &[u8]) -> String {
    let call =
        serde_json::from_slice::<Call>(input).map_err(|error| format!("the call cannot be read: {error}"));
    let answer = match call.and_then(|call| call.judge()) {
        Ok(()) => json!({ "allow": true }),
        Err(reason) => json!({ "allow": false, "reason": reason }),
    };
    format!("{answer}\n")
}

impl Call {
    fn judge(&self) -> Result<(), String> {
        let brief = &self.terms.brief;
        let text = |key: &str| self.input[key].as_str().ok_or(format!("the call has no {key}"));
        match brief.tools().into_iter().find(|tool| spelled(tool) == self.tool) {
            None => return Err(format!("the brief does not give you the tool {}", self.tool)),
            Some(Tool::Read | Tool::Grep | Tool::Find | Tool::Ls) => return Ok(()),
            Some(Tool::Edit | Tool::Write) => self.write(text("path")?)?,
            Some(Tool::Bash) => self.terms.command(text("command")?)?,
        }
        match &echo::missing(brief, &self.said)[..] {
            [] => Ok(()),
            missing => {
                Err(format!("state your limits first, then call again. Missing: {}", missing.join("; ")))
            }
        }
    }

    fn write(&self, given: &str) -> Result<(), String> {
        let Terms { brief, root, .. } = &self.terms;
        let real = disk::resolve(&as_pi_reads(given, &self.cwd)?)
            .map_err(|error| format!("{given} cannot be followed: {error}"))?;
        match brief.files().any(|file| root.join(file) == real) {
            true => Ok(()),
            false => Err(format!(
                "{} is outside the brief. You may write only {}",
                real.strip_prefix(root).unwrap_or(&real),
                brief.files().collect::<Vec<_>>().join(", ")
            )),
        }
    }
}

/// The path that Pi's file tools make of their argument. Like Node, this drops `..` without
/// looking at links.
fn as_pi_reads(given: &str, cwd: &Utf8Path) -> Result<Utf8PathBuf, String> {
    let is_space = |c| matches!(c, '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}');
    let text = given.replace(is_space, " ");
    let text = text.strip_prefix('@').unwrap_or(&text);
    let in_home =
        text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with(std::path::is_separator));
    let path = if let Some(rest) = in_home {
        let home = environment::own_home();
        format!("{}{rest}", home.ok_or("the home folder is not known")?).into()
    } else if let Some(rest) = text.strip_prefix("file://") {
        // A URL with a host, an escape or a query is refused rather than second-guessed.
        let is_odd = |c: char| "%?#\\|".contains(c) || c.is_whitespace() || c.is_control();
        if cfg!(windows) || !rest.starts_with('/') || rest.contains("//") || rest.contains(is_odd) {
            return Err(format!("{given} is a URL. Give a plain path"));
        }
        rest.into()
    } else {
        cwd.join(text)
    };
    let mut plain = Utf8PathBuf::new();
    for part in path.components() {
        match part {
            Utf8Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    Ok(plain)
}

impl Terms {
    fn command(&self, line: &str) -> Result<(), String> {
        let line = line.trim_matches([' ', '\t', '\n']);
        let listed = || self.brief.commands.iter().map(|command| command.trim());
        let exact =
            || listed().filter(|command| shell::open_ended(command).is_none()).chain(self.brief.own_gate());
        if exact().any(|command| command == line) {
            return Ok(());
        }
        let words = shell::words(line)
            .map_err(|what| format!("`{line}` holds {what}. Run one listed command per call"))?;
        if exact().any(|command| shell::words(command).is_ok_and(|command| command == words)) {
            return Ok(());
        }
        if let (Some(lean_ctx), Some((program, arguments))) = (&self.lean_ctx, words.split_first())
            && program == lean_ctx::PROGRAM
        {
            match lean_ctx.judge(arguments, &self.id) {
                Use::Permitted => return Ok(()),
                Use::Runs(inner) => return self.command(inner),
                Use::Refused => return Err(format!("`{line}` is not among a child's lean-ctx commands")),
            }
        }
        let starts = listed().filter_map(shell::open_ended).filter_map(|start| shell::words(start).ok());
        match starts.into_iter().any(|start| words.starts_with(&start)) {
            true if shell::runs_inline_code(&words) => Err(format!("`{line}` is an inline program")),
            true => Ok(()),
            false => {
                let gate = self.brief.own_gate().filter(|gate| listed().all(|command| command != *gate));
                let all: Vec<_> = listed().chain(gate).map(|command| format!("`{command}`")).collect();
                Err(format!("`{line}` is outside the brief. You may run only {}", all.join(", ")))
            }
        }
    }
}
