//! One guarded, headless Pi, spoken to in its RPC mode.

use std::fs;
use std::process::Command;
use std::time::Duration;

use camino::Utf8Path;
use serde_json::{Value, json};

use super::echo::{self, Ending};
use super::guard::{self, Terms};
use super::prompt::Prompt;
use super::{gate, record};
use crate::delegate::pi::{self, Model, Pi};
use crate::system::durable::{self, Access, Like};
use crate::system::finding::{Code, Finding};
use crate::system::process::{Silence, Supervised};

/// A model often stops after the echo, or forgets its last line.
const REMINDERS: usize = 2;
const REMINDER: &str =
    "Carry on with the brief. End your last reply with a line that starts with DONE or ABORT.";

#[derive(Default)]
pub struct Transcript {
    /// The text of each reply.
    pub said: Vec<String>,
    /// Why the guard refused each call that it did.
    pub blocked: Vec<String>,
    /// None only if the child got its task, echoed its limits and said DONE.
    pub failure: Option<Finding>,
    has_task: bool,
    /// Why the latest reply is no proper one.
    model_error: Option<String>,
}

pub fn dispatch(
    pi: &Pi,
    model: Option<&Model>,
    brief: &Utf8Path,
    terms: &Terms,
    state: &Utf8Path,
) -> Transcript {
    let mut transcript = Transcript::default();
    let result = record::folder(state).and_then(|folder| {
        let script = folder.join(format!("{}.js", terms.id));
        let result =
            install(&script, terms).and_then(|()| transcript.hold(command(pi, model, terms, &script), terms));
        fs::remove_file(script).ok();
        result
    });
    transcript.failure = result.err().map(|finding| finding.at(brief));
    if let Some(lean_ctx) =
        terms.lean_ctx.as_ref().filter(|_| transcript.failure.is_some() && terms.brief.shell)
    {
        lean_ctx.suspend(&terms.id, &terms.root);
    }
    transcript
}

/// The guard calls this very binary, not whichever is on the child's `PATH`.
fn install(script: &Utf8Path, terms: &Terms) -> Result<(), Finding> {
    let write = || {
        let text = guard::script(terms, &std::env::current_exe()?.to_string_lossy());
        durable::replace(script, text.as_bytes(), Like::New(Access::Private))
    };
    write().map_err(|error| Finding::io("write the guard", script, &error))
}

fn command(pi: &Pi, model: Option<&Model>, terms: &Terms, script: &Utf8Path) -> Command {
    let mut command = pi.command();
    // `--tools` alone leaves MCP tools in place. Without a word on trust, Pi may ask about the project.
    command.args(["--mode", "rpc", "--no-session", "--no-mcp", "--no-approve"]);
    command.args(["--tools", &terms.brief.tool_names().join(","), "--extension", script.as_str()]);
    command.args(model.iter().flat_map(|model| model.arguments())).current_dir(&terms.root);
    command
}

impl Transcript {
    fn hold(&mut self, mut command: Command, terms: &Terms) -> Result<(), Finding> {
        let Terms { brief, root, id, lean_ctx } = terms;
        let limit = Duration::from_secs(brief.timeout.into());
        let mut child = Supervised::start(&mut command, limit).map_err(pi::unstarted)?;
        let prompt = Prompt { brief, root, id, lean_ctx: lean_ctx.as_ref(), is_recorded: true }.render();
        for message in [prompt.as_str()].into_iter().chain([REMINDER; REMINDERS]) {
            child.send(format!("{}\n", json!({ "type": "prompt", "message": message })));
            match self.listen(&mut child, brief.task.trim()) {
                Ok(outcome) => outcome?,
                Err(Silence::TimedOut) => {
                    let message = format!("the child was stopped after {} s", brief.timeout);
                    return Err(Finding::unmet(Code::ChildTimeout, message)
                        .help("split the task, or raise `timeout`"));
                }
                Err(Silence::Ended) => {
                    let said = child.finish().stderr;
                    let said = gate::tail(&said);
                    return Err(match self.has_task {
                        true => failed(format!("Pi ended before its work did: {}", said.trim())),
                        false => {
                            Finding::error(Code::ChildUnstarted, format!("Pi did not start: {}", said.trim()))
                                .help("check the model's name, and that `pi` starts in this folder")
                        }
                    });
                }
            }
            if let Some(error) = &self.model_error {
                return Err(failed(format!("the child's model failed: {error}")));
            }
            if !self.has_task {
                return Err(failed("the task did not reach the child".to_owned()));
            }
            match (self.said.last().and_then(|reply| echo::ending(reply)), echo::missing(brief, &self.said)) {
                (None, _) => {}
                (Some(Ending::Abort), _) => {
                    let finding = Finding::unmet(Code::ChildAborted, "the child gave up with ABORT");
                    return Err(finding.help("read its reason, then correct the brief"));
                }
                (Some(Ending::Done), missing) if missing.is_empty() => return Ok(()),
                (Some(Ending::Done), missing) => return Err(unechoed(&missing)),
            }
        }
        Err(match &echo::missing(brief, &self.said)[..] {
            [] => failed("the child stopped without saying DONE or ABORT".to_owned()),
            missing => unechoed(missing),
        })
    }

    /// Follows Pi's events until it has dealt with one prompt, retries included.
    fn listen(&mut self, child: &mut Supervised, task: &str) -> Result<Result<(), Finding>, Silence> {
        loop {
            let Ok(event) = serde_json::from_str::<Value>(&child.line()?) else { continue };
            match event["type"].as_str().unwrap_or_default() {
                "agent_settled" => return Ok(Ok(())),
                "message_end" => self.note(&event["message"], task),
                // After either of these no agent starts, so none will settle.
                "response" if event["success"] == false => return Ok(Err(refused(&event["error"]))),
                "response" if event["data"]["disposition"] == "handled" => {
                    return Ok(Err(failed("one of Pi's extensions took the prompt for itself".to_owned())));
                }
                // Nobody is there to answer an extension's dialog.
                "extension_ui_request" => {
                    let answer =
                        json!({ "type": "extension_ui_response", "id": event["id"], "cancelled": true });
                    child.send(format!("{answer}\n"));
                }
                _ => {}
            }
        }
    }

    fn note(&mut self, message: &Value, task: &str) {
        let blocks =
            message["content"].as_array().into_iter().flatten().filter_map(|block| block["text"].as_str());
        let text = message["content"].as_str().into_iter().chain(blocks).collect::<Vec<_>>().join("\n");
        match message["role"].as_str().unwrap_or_default() {
            "user" => self.has_task |= text.contains(task),
            "toolResult" if message["isError"] == true => {
                self.blocked.extend(text.strip_prefix(guard::BLOCKED).map(str::to_owned));
            }
            "assistant" => {
                self.said.push(text);
                self.model_error = match message["stopReason"].as_str() {
                    Some("length") => Some("its reply was cut off at the output limit".to_owned()),
                    Some(reason @ ("error" | "aborted")) => {
                        Some(message["errorMessage"].as_str().unwrap_or(reason).to_owned())
                    }
                    _ => None,
                };
            }
            _ => {}
        }
    }
}

fn failed(message: String) -> Finding {
    Finding::unmet(Code::ChildFailed, message)
        .help("look at what it has changed so far before you run it again")
}

fn unechoed(missing: &[String]) -> Finding {
    Finding::unmet(Code::EchoMissing, format!("the child did not confirm its limits: {}", missing.join("; ")))
        .help("run it again, or with a model that follows instructions better")
}

fn refused(error: &Value) -> Finding {
    match error.as_str().and_then(|error| error.lines().next()).unwrap_or_default() {
        error if error.starts_with("No API key") => {
            let provider = error.trim_end_matches('.').rsplit_once(" for ").map(|(_, provider)| provider);
            provider.filter(|provider| !provider.contains(' ')).map_or_else(pi::no_key_at_all, pi::no_key)
        }
        error => failed(format!("Pi refused the prompt: {error}")),
    }
}
