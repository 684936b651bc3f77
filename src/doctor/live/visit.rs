//! One start of one harness: what each of its sessions was offered, or why that is not known.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};

use super::Audience;
use super::conversation::{Agent, Conversation};
use super::model::Model;
use super::request::Offered;
use crate::engine::Files;
use crate::harness::HarnessName;
use crate::harness::driver::{self, Inquiry, NO_PROXY, Route, Start, Task};
use crate::system::disk;
use crate::system::environment::{Environment, LIVE, value_of};
use crate::system::finding::{Code, Finding};
use crate::system::process::{self, Outcome, Supervised};

/// How long a harness that has answered gets to tidy up and end by itself.
const FAREWELL: Duration = Duration::from_secs(5);
const LONGEST_QUOTE: usize = 240;

pub struct Visit<'a> {
    pub harness: HarnessName,
    pub profile: Option<&'a str>,
    pub program: &'a Path,
    pub environment: &'a Environment,
    pub is_trusted: bool,
    pub agents: &'a [&'a str],
    pub limit: Duration,
}

pub enum Sighting {
    Offered(Offered),
    /// The harness would not start the agent.
    Refused(Finding),
    Missed(Finding),
}

pub struct Sightings {
    pub main: Offered,
    /// In the order of the visit's agents.
    pub agents: Vec<Sighting>,
}

impl Visit<'_> {
    pub fn title(&self) -> String {
        match self.profile {
            Some(profile) => format!("{}'s profile {profile}", self.harness.title()),
            None => self.harness.title().to_owned(),
        }
    }

    pub fn make(&self, audience: &dyn Audience) -> Result<Sightings, Finding> {
        let failed = |error: io::Error| driver::refusal(&self.title(), &format!("of an error: {error}"));
        let (_removal, scratch) = scratch_folder().map_err(failed)?;
        let environment = self.place(&scratch)?;
        let model = Model::start().map_err(failed)?;

        let id = uuid::Uuid::new_v4().to_string();
        let mark = |place: usize| format!("reconcile-{id}-{place}");
        // The mark has a line to itself, because runners put words before a task.
        let text = |place: usize| format!("This is `reconcile doctor --live`.\n{}", mark(place));
        let task = |(agent, place): (&&str, usize)| Task { agent: (*agent).to_owned(), text: text(place) };
        let tasks: Vec<_> = self.agents.iter().zip(1..).map(task).collect();
        let inquiry = Inquiry {
            environment: &environment,
            profile: self.profile,
            id: &id,
            model: &model.url(),
            scratch: &scratch,
            prompt: &text(0),
            tasks: &tasks,
        };
        let start = self.harness.spec().driver.start(&inquiry, &Files::default())?;
        let agents =
            start.routes.iter().zip(1..).map(|(route, place)| Agent::new(mark(place), route.clone()));
        *model.conversation() = Conversation::new(mark(0), agents.collect());

        let outcome = self.run(&start, &environment, &model, audience);
        for folder in &start.records {
            remove_records(folder, &id);
        }
        let conversation = std::mem::take(&mut *model.conversation());
        self.read(conversation, &outcome.map_err(failed)?)
    }

    /// The environment with the folder in which the harness may start as its project.
    fn place(&self, scratch: &Utf8Path) -> Result<Environment, Finding> {
        if self.is_trusted {
            return Ok(self.environment.clone());
        }
        // Harnesses also read the folders above, and anyone can write to /tmp.
        if let Some(file) = super::configuration_around(self.harness, scratch, self.environment) {
            let cause = "even in an empty temporary folder it would read this, which nobody has trusted";
            let finding = driver::refusal(&self.title(), cause).at(&file);
            return Err(finding.help("remove it, or set TMPDIR to another folder"));
        }
        let project = scratch.join("empty");
        std::fs::create_dir(&project).map_err(|error| Finding::io("create the folder", &project, &error))?;
        Ok(Environment { project, ..self.environment.clone() })
    }

    fn run(
        &self,
        start: &Start,
        environment: &Environment,
        model: &Model,
        audience: &dyn Audience,
    ) -> io::Result<Outcome> {
        for (path, content) in &start.files {
            path.parent().map(std::fs::create_dir_all).transpose()?;
            std::fs::write(path, content)?;
        }
        for (path, target) in &start.links {
            link(path, target)?;
        }
        #[cfg(target_os = "linux")]
        let _orphans = process::Orphans::adopt();
        let harness = Supervised::start(&mut self.command(start, environment), self.limit)?;
        let (mut shown, mut completed) = (None, None);
        let outcome = harness.finish_when(|| {
            let conversation = model.conversation();
            let (answered, asked) = conversation.progress();
            if shown.replace(answered) != Some(answered) {
                audience.progress(&self.title(), answered, asked);
            }
            conversation.is_complete() && completed.get_or_insert_with(Instant::now).elapsed() > FAREWELL
        });
        audience.part();
        Ok(outcome)
    }

    fn command(&self, start: &Start, environment: &Environment) -> Command {
        let mut command = process::command(self.program);
        command.args(&start.arguments).current_dir(&environment.project);
        command.env("PWD", &environment.project).env(LIVE, "1");
        if let Some(home) = &environment.given.home {
            command.env("HOME", home).env("USERPROFILE", home);
        }
        let unproxied = driver::sparing_loopback(NO_PROXY.into_iter().find_map(value_of));
        command.envs(NO_PROXY.map(|name| (name, &unproxied)));
        for (name, value) in &start.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    fn read(&self, conversation: Conversation, outcome: &Outcome) -> Result<Sightings, Finding> {
        let main = conversation.main.ok_or_else(|| self.silence("its session", outcome))?;
        let agents = conversation.agents.into_iter().zip(self.agents);
        Ok(Sightings {
            main,
            agents: agents.map(|(agent, name)| self.sighting(agent, name, outcome)).collect(),
        })
    }

    fn sighting(&self, agent: Agent, name: &str, outcome: &Outcome) -> Sighting {
        if let Some(offered) = agent.offered {
            return Sighting::Offered(offered);
        }
        let title = self.title();
        match (agent.route, agent.result) {
            (Route::Closed(reason), _) => {
                let message = format!("{name} was not asked, because {reason}");
                Sighting::Missed(Finding::warning(Code::LiveRefused, message))
            }
            // Before the harness ends, an agent that it has put in the background may still start.
            (Route::Delegated(delegation), Some(result)) if outcome.status.is_some() => {
                let message = format!("{title} did not start {name}: {}", quote(&result));
                if delegation.refusal_is_final {
                    let finding = Finding::unmet(Code::AgentNotStarted, message);
                    return Sighting::Refused(finding.help("remove the cause that the harness gives"));
                }
                let finding = Finding::warning(Code::LiveFailed, message);
                Sighting::Missed(finding.help("it may still start in the background, which is not tried"))
            }
            _ => Sighting::Missed(self.silence(name, outcome)),
        }
    }

    fn silence(&self, session: &str, outcome: &Outcome) -> Finding {
        let title = self.title();
        if outcome.status.is_none() {
            let seconds = self.limit.as_secs_f64();
            let message = format!("{title} sent no request for {session} within {seconds} s");
            return Finding::warning(Code::LiveFailed, message).help("give it longer with --timeout");
        }
        let mut message = format!("{title} ended without a request for {session}");
        if let Some(line) = complaint(&outcome.stderr).or_else(|| complaint(&outcome.stdout)) {
            message += &format!(": {}", quote(line));
        }
        Finding::warning(Code::LiveFailed, message).help("start it yourself to see why")
    }
}

#[cfg(unix)]
fn link(path: &Utf8Path, target: &Utf8Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

#[cfg(windows)]
fn link(path: &Utf8Path, target: &Utf8Path) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    if target.is_dir() { symlink_dir(target, path) } else { symlink_file(target, path) }
}

fn scratch_folder() -> io::Result<(tempfile::TempDir, Utf8PathBuf)> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.prefix("reconcile-").tempdir()?;
    let path = Utf8PathBuf::try_from(folder.path().to_owned()).map_err(io::Error::other)?;
    Ok((folder, disk::resolve(&path)?))
}

/// Removes what is named after this start's id, and a folder that held nothing else.
fn remove_records(folder: &Utf8Path, id: &str) {
    std::fs::remove_dir_all(folder.join(id)).ok();
    for entry in folder.read_dir_utf8().into_iter().flatten().flatten() {
        if std::fs::remove_dir_all(entry.path().join(id)).is_ok() {
            std::fs::remove_dir(entry.path()).ok();
        }
    }
}

/// The line of a program's output that most likely says why it failed.
fn complaint(output: &str) -> Option<&str> {
    let mut lines = output.lines().filter(|line| !line.trim().is_empty());
    lines.clone().find(|line| line.to_lowercase().contains("error: ")).or_else(|| lines.next())
}

/// Whole words only, since half a secret would no longer be known for one and masked.
fn quote(text: &str) -> String {
    let mut quoted = String::new();
    for word in text.split_whitespace() {
        if quoted.len() + word.len() > LONGEST_QUOTE {
            return quoted + "…";
        }
        quoted += word;
        quoted.push(' ');
    }
    quoted.trim_end().to_owned()
}
