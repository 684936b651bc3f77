//! One subagent, from its start to the verdict on its result.

use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use serde_json::json;

use super::folder::{Folder, Record, VERSION};
use super::tmux::{self, Server, Tmux};
use super::{CHAIN_DIR, Setting, Step, Watcher, view};
use crate::delegate::pi::{self, Pi};
use crate::harness::glue::SUBAGENT_TOOL;
use crate::report::gist;
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};
use crate::system::wait;

const SCRIPT: &str = include_str!("child.js");
const LOOK_EVERY: Duration = Duration::from_millis(300);
/// Pi may install packages first. Beyond this it waits for something that will not come, such as a login.
const START_LIMIT: Duration = Duration::from_secs(120);
const PREVIEW_LINES: usize = 8;
const GIST: usize = 80;
const STANDING: &str = "You are a subagent. Any conversation before your task is a copy of your parent's, given \
    as background; a delegation in it that has no result is the one that started you. Do only the task in the \
    latest message, and do it yourself: you cannot delegate, and nobody will answer questions. Your parent \
    receives your final message and nothing else, so make that message complete.";
/// They describe the caller's session and terminal, and would mislead the subagent's.
const NOT_INHERITED: [&str; 8] = [
    "PI_SESSION_ID",
    "PI_SESSION_FILE",
    "PI_PROVIDER",
    "PI_MODEL",
    "PI_REASONING_LEVEL",
    "ZELLIJ",
    "ZELLIJ_PANE_ID",
    "ZELLIJ_SESSION_NAME",
];

pub struct Answer {
    pub record: Record,
    /// Not capped.
    pub output: String,
    pub model: String,
    pub session_file: Utf8PathBuf,
}

/// result.json, as `child.js` writes it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settled {
    /// The provider that has no key; empty if there is no model at all.
    keyless: Option<String>,
    reply: Reply,
    aborted: bool,
    session_file: Utf8PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reply {
    content: Vec<Block>,
    stop_reason: String,
    error_message: Option<String>,
    provider: String,
    model: String,
}

#[derive(Deserialize)]
struct Block {
    text: Option<String>,
}

pub struct Child<'a> {
    pub step: &'a Step,
    pub setting: &'a Setting,
    pub fork: Option<&'a Utf8Path>,
    pub scratch: Option<&'a Utf8Path>,
}

impl Child<'_> {
    pub fn run(
        &self,
        pi: &Pi,
        tmux: &Tmux,
        environment: &Environment,
        watcher: &mut dyn Watcher,
    ) -> Result<Answer, Finding> {
        let folder = Folder::create(environment)?;
        let record = Record {
            version: VERSION,
            id: folder.id.clone(),
            role: self.step.role.as_ref().map(|role| role.name.clone()),
            task: gist(&self.step.task, GIST).trim_end().to_owned(),
            cwd: self.setting.cwd.clone(),
            started: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            socket: tmux::socket_for(&folder.id, environment),
        };
        folder.write("child.js", SCRIPT)?;
        folder.write("task.json", &self.task().to_string())?;
        folder.record(&record)?;
        let server = tmux.server(&record.socket);
        server.start(&record.title(), &self.command(pi, &folder, &record))?;
        watcher.started(&record, view::open(self.setting.view, &server, &record.title()));
        judge(self.wait(&folder, &server, watcher)?, record)
    }

    fn task(&self) -> serde_json::Value {
        let fill =
            |text: &str| self.scratch.map_or(text.to_owned(), |path| text.replace(CHAIN_DIR, path.as_str()));
        let chain = self.scratch.map(|path| {
            format!(
                "You are one step of a chain. Its steps share the folder {path}, which is deleted after the last."
            )
        });
        let role = self.step.role.as_ref().map(|role| fill(role.rule.prompt.as_deref().unwrap_or_default()));
        let instructions: Vec<_> = [STANDING.to_owned()].into_iter().chain(chain).chain(role).collect();
        json!({
            "version": VERSION,
            "task": fill(&self.step.task),
            "instructions": instructions.join("\n\n"),
            "listsTools": self.step.role.as_ref().is_some_and(|role| role.rule.tools.is_some()),
        })
    }

    fn command(&self, pi: &Pi, folder: &Folder, record: &Record) -> Command {
        let mut command = pi.command();
        command.current_dir(&self.setting.cwd).env("RECONCILE_SUBAGENT_DIR", &folder.path);
        // The geto-goals extension would prompt a settled session again, for ever.
        command.env("GETO_GOALS_DISABLED", "1");
        for name in NOT_INHERITED {
            command.env_remove(name);
        }
        command.args(self.fork.iter().flat_map(|file| ["--fork", file.as_str()]));
        command.args(self.setting.sessions.iter().flat_map(|folder| ["--session-dir", folder.as_str()]));
        command.args(["--session-id", &record.id, "--name", &record.title()]);
        command.args(self.step.model.iter().flat_map(|model| model.arguments()));
        // With neither, Pi would wait for an answer to its dialog.
        command.arg(if self.setting.trusted { "--approve" } else { "--no-approve" });
        match self.step.role.as_ref().and_then(|role| role.rule.tools.as_deref()) {
            Some([]) => command.arg("--no-tools"),
            Some(tools) => {
                command.args(["--tools", &tools.iter().map(|tool| &**tool).collect::<Vec<_>>().join(",")])
            }
            None => &mut command,
        };
        command.args(["--exclude-tools", SUBAGENT_TOOL, "--extension"]).arg(folder.path.join("child.js"));
        command.args(["--", "/reconcile-task"]);
        command
    }

    fn wait(&self, folder: &Folder, server: &Server, watcher: &mut dyn Watcher) -> Result<Settled, Finding> {
        let start = Instant::now();
        loop {
            // The pane first: a child that has ended wrote its result before that.
            let pane = server.look();
            if let Some(settled) = folder.read("result.json")? {
                return Ok(settled);
            }
            let Some(pane) = pane else {
                return Err(stopped());
            };
            let screen = last_lines(&pane.screen);
            let failure = |code, what: &str| {
                let shown = if screen.is_empty() { "" } else { ". Its screen showed: " };
                Finding::error(code, format!("the subagent {what}{shown}{}", screen.join(" / ")))
            };
            if pane.is_dead {
                let help = "if it was not quit or killed, see whether `pi` starts in that folder";
                return Err(failure(Code::SubagentDied, "ended without an answer").help(help));
            } else if start.elapsed() > START_LIMIT && !folder.path.join("started.json").exists() {
                let help = "start `pi` in that folder to see what it waits for";
                return Err(failure(Code::SubagentTimeout, "never took up its task").help(help));
            } else if let Some(limit) = self.setting.limit.filter(|limit| start.elapsed() > *limit) {
                let what = format!("had no answer after {}", humantime::format_duration(limit));
                return Err(failure(Code::SubagentTimeout, &what).help("raise --timeout"));
            } else if !watcher.shows(&screen) {
                return Err(stopped());
            }
            wait::until(LOOK_EVERY, || folder.path.join("result.json").exists());
        }
    }
}

fn stopped() -> Finding {
    Finding::error(Code::SubagentStopped, "the subagent was stopped before it had answered")
        .help("start it again if the work is still wanted")
}

/// Pi exits with 0 whatever became of its task, so only the last reply tells.
fn judge(settled: Settled, record: Record) -> Result<Answer, Finding> {
    let Settled { keyless, reply, aborted, session_file } = settled;
    let output = reply.content.into_iter().filter_map(|block| block.text).collect::<Vec<_>>().join("\n");
    let failed = |what: &str| {
        Finding::error(Code::SubagentFailed, format!("the subagent {what}"))
            .help(format!("its session is in {session_file}"))
    };
    match (keyless.as_deref(), reply.stop_reason.as_str()) {
        (Some("" | "unknown"), _) => Err(pi::no_key_at_all()),
        (Some(provider), _) => Err(pi::no_key(provider)),
        (_, reason) if aborted || reason == "aborted" => Err(stopped()),
        (_, "error") => {
            let cause = reply.error_message.unwrap_or_default();
            Err(failed(&format!("got an error from {}/{}: {cause}", reply.provider, reply.model)))
        }
        (_, "length") => Err(failed("reached its model's limit on output before it had finished")),
        (_, "stop") if !output.trim().is_empty() => {
            Ok(Answer { record, output, model: format!("{}/{}", reply.provider, reply.model), session_file })
        }
        _ => Err(failed("finished without a word of answer")),
    }
}

/// The end of the conversation on a screen. Pi's editor, between two rules, and its footer are below that.
fn last_lines(screen: &str) -> Vec<String> {
    let lines: Vec<_> = screen.lines().map(str::trim).collect();
    let rules =
        lines.iter().enumerate().rev().filter(|(_, line)| line.starts_with('─') && line.ends_with('─'));
    let end = rules.map(|(index, _)| index).nth(1).unwrap_or(lines.len());
    let shown = lines[..end].iter().filter(|line| !line.is_empty() && !line.starts_with("Pane is dead"));
    let mut last: Vec<_> = shown.rev().take(PREVIEW_LINES).map(|line| line.to_string()).collect();
    last.reverse();
    last
}
