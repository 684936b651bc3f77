//! The calls that the glue in Pi forwards: its slash commands and its tool. Each reply is one line of JSON.

use std::io::{Read, Write};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::folder::{self, Record};
use super::models::{Models, Wish};
use super::tmux::Tmux;
use super::view::View;
use super::{Answer, Answers, Role, Setting, Step, Watcher, Work, words};
use crate::delegate::pi::{self, Model};
use crate::report::Voice;
use crate::run::Selection;
use crate::system::disk;
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding, count};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Call {
    /// The slash command; none for the tool.
    command: Option<String>,
    /// What was typed after the command.
    text: String,
    /// Whether a chain is yet to be confirmed.
    ask: bool,
    parameters: Parameters,
    cwd: Utf8PathBuf,
    trusted: bool,
    session: Option<Utf8PathBuf>,
    model: Option<(String, String)>,
    thinking: Option<String>,
    models: Vec<(String, String)>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Parameters {
    task: String,
    role: Option<String>,
    cwd: Option<String>,
    #[serde(flatten)]
    wish: Wish,
}

#[derive(Serialize)]
#[serde(tag = "kind", content = "text", rename_all = "lowercase")]
enum Reply {
    /// Nothing new. Writing it tells us whether the parent is still there.
    Pulse,
    Preview(String),
    /// A question. If the user agrees, the glue calls again.
    Confirm(String),
    /// For the user alone.
    Notice(String),
    /// Nothing was started.
    Refusal(String),
    Answer(String),
    Failure(String),
}

/// False once nobody listens.
fn send(reply: &Reply) -> bool {
    writeln!(std::io::stdout(), "{}", serde_json::json!(reply)).is_ok()
}

pub fn serve(environment: &Environment, selection: &Selection, voice: &Voice) {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input).ok();
    let call = serde_json::from_slice::<Call>(&input).map_err(|error| {
        Finding::error(Code::Glue, format!("the call from Pi is not understood: {error}"))
            .help("run `reconcile --apply`, then /reload")
    });
    let reply = call.and_then(|call| call.answer(environment, selection, voice));
    send(&reply.unwrap_or_else(|finding| Reply::Refusal(in_words(&finding, voice))));
}

fn in_words(finding: &Finding, voice: &Voice) -> String {
    let place = finding.path.as_ref().map(|path| format!("{path}: ")).unwrap_or_default();
    let help = finding.help.as_ref().map(|help| format!("\nhelp: {}", voice.words(help))).unwrap_or_default();
    format!("error: {place}{}{help}", voice.words(&finding.message))
}

impl Call {
    fn answer(
        &self,
        environment: &Environment,
        selection: &Selection,
        voice: &Voice,
    ) -> Result<Reply, Finding> {
        let environment = &Environment { cwd: self.cwd.clone(), offline: true, ..environment.clone() };
        let caller = self.model.clone().map(|(provider, id)| Model {
            provider: Some(provider),
            id,
            thinking: self.thinking.clone(),
        });
        let models = &Models { caller, known: self.models.clone(), cwd: self.cwd.clone() };
        let role = |name: &str| Role::named(name, environment, selection);
        let (work, view) = match self.command.as_deref() {
            Some("subagents") => return manage(&self.text, environment).map(Reply::Notice),
            Some("chain") => {
                let typed = words::steps(&self.text);
                let steps = Step::chain(&typed, &Wish::default(), models, environment, selection)?;
                if self.ask {
                    return Ok(Reply::Confirm(summary(&steps)));
                }
                let hides =
                    |text: &String| words::read(text, models).is_ok_and(|words| words.view == View::Hint);
                (Work::Chain(steps), if typed.iter().any(hides) { View::Hint } else { View::Open })
            }
            Some(name) => {
                let words = words::read(&self.text, models)?;
                let step = Step::new(words.task, Some(role(name)?), &Wish::model(words.model), models)?;
                (Work::One(step), words.view)
            }
            None => {
                let Parameters { task, role: name, wish, .. } = &self.parameters;
                let role = name.as_deref().filter(|name| !name.is_empty()).map(role).transpose()?;
                (Work::One(Step::new(task, role, wish, models)?), View::Open)
            }
        };
        let mut preview = Preview::default();
        let outcome = super::run(&work, &self.setting(view, environment), environment, &mut preview);
        match outcome {
            Answers { failure: Some(finding), .. } if preview.heading.is_empty() => Err(finding),
            Answers { answers, failure: Some(finding) } => {
                Ok(Reply::Failure(self.report(&in_words(&finding, voice), answers.last())))
            }
            Answers { answers, failure: None } => Ok(Reply::Answer(self.report("", answers.last()))),
        }
    }

    fn setting(&self, view: View, environment: &Environment) -> Setting {
        let cwd = environment.expand(self.parameters.cwd.as_deref().unwrap_or_default());
        let [own, wanted] = [&self.cwd, &cwd].map(|folder| disk::canonical(folder));
        let sessions = self.session.as_ref().and_then(|file| file.parent()).filter(|_| own == wanted);
        Setting {
            // Pi writes a session's file only once there is a conversation.
            fork: self.session.clone().filter(|file| file.is_file()),
            sessions: sessions.map(Into::into),
            trusted: self.trusted && wanted.starts_with(&own),
            cwd,
            view,
            limit: None,
        }
    }

    /// What the parent's model reads. It has not seen a slash command, so it is told of that.
    fn report(&self, failure: &str, last: Option<&Answer>) -> String {
        const SHOWN: usize = 2000;
        let typed: String = self.text.trim().chars().take(SHOWN).collect();
        let asked = self.command.as_ref().map(|command| format!("Subagent result for: /{command} {typed}"));
        let output = last.map(|answer| match failure {
            "" => answer.output.clone(),
            _ => format!("The step before had answered:\n\n{}", answer.output),
        });
        let parts = [asked.unwrap_or_default(), failure.to_owned(), output.unwrap_or_default()];
        let text = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
        pi::cap(&text, last.map(|answer| answer.session_file.as_str()))
    }
}

fn summary(steps: &[Step]) -> String {
    let line = |(index, step): (usize, &Step)| {
        let role = step.role.as_ref().map(|role| format!("/{} ", role.name)).unwrap_or_default();
        let model = step.model.as_ref().map(|model| format!("  ({model})")).unwrap_or_default();
        format!("{}. {role}{}{model}", index + 1, step.task)
    };
    steps.iter().enumerate().map(line).collect::<Vec<_>>().join("\n")
}

/// `/subagents`, and `/subagents stop ID`.
fn manage(text: &str, environment: &Environment) -> Result<String, Finding> {
    match text.split_whitespace().collect::<Vec<_>>()[..] {
        [] => {
            let lines: Vec<_> = folder::sweep(environment).iter().map(Record::line).collect();
            Ok(match lines.len() {
                0 => "No subagent is running.".to_owned(),
                number => format!(
                    "{} running:\n{}\nWatch one: pi --attach-subagent ID. End one: /subagents stop ID.",
                    count(number, "subagent"),
                    lines.join("\n")
                ),
            })
        }
        ["stop", id] => {
            let record = folder::find(environment, id)?;
            Tmux::find()?.server(&record.socket).end();
            Ok(format!("Stopped {}.", record.title()))
        }
        ["stop"] => Err(Finding::error(Code::SubagentUnknown, "/subagents stop needs an id")
            .help("/subagents lists them")),
        _ => Err(Finding::error(Code::SubagentUnknown, format!("/subagents does not understand {text:?}"))
            .help("type /subagents, or /subagents stop ID")),
    }
}

#[derive(Default)]
struct Preview {
    heading: String,
    shown: String,
}

impl Watcher for Preview {
    fn started(&mut self, record: &Record, viewed: bool) {
        let how = if viewed { "is open beside this session. Elsewhere" } else { "is working. To watch" };
        self.heading = format!("{} {how}: pi --attach-subagent {}", record.title(), record.id);
    }

    fn shows(&mut self, screen: &[String]) -> bool {
        let text = [std::slice::from_ref(&self.heading), screen].concat().join("\n");
        let is_new = std::mem::replace(&mut self.shown, text.clone()) != text;
        send(&if is_new { Reply::Preview(text) } else { Reply::Pulse })
    }
}
