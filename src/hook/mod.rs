//! What the installed hooks call. A hook fails open: whatever happens, it ends soon, with status 0.

mod claude;
mod context;
mod glue;
mod package;
mod repairs;
mod start;

use std::io::{Read, Write};
use std::time::Duration;

use camino::Utf8PathBuf;
use serde::Deserialize;
use serde_json::Value;

use crate::harness::{HarnessName, Hooks};
use crate::policy::project::variables;
use crate::report::Voice;
use crate::run::Selection;
use crate::system::disk::MEGABYTE;
use crate::system::environment::{self, Environment, LIVE, Places};

/// Above the time that a prefetch may take, and below the one that Claude Code gives a hook.
const TIME_LIMIT: Duration = Duration::from_secs(13);
const MAX_INPUT: u64 = 64 * MEGABYTE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Event {
    /// A session starts
    Start,
    /// A prompt is about to reach the model
    Prompt,
    /// Claude Code and Codex only: a subagent starts
    Subagent,
    /// Claude Code and Gemini CLI only: a task is about to be delegated
    Task,
    /// Claude Code only: a session starts, perhaps without the hooks of settings.json
    Standby,
}

/// What a harness or its glue tells us. Each sends the part that it knows.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Input {
    cwd: Option<Utf8PathBuf>,
    hook_event_name: Option<String>,
    /// Why the session starts.
    source: Option<String>,
    child: bool,
    /// Whether the npm package forwards the event, and not a hook that an apply installed.
    package: bool,
    /// Whether to go on reporting the progress of index work.
    follow: bool,
    trusted: Option<bool>,
    /// The MCP servers that extensions have registered.
    servers: Vec<String>,
    argv: Vec<String>,
    prompt: String,
    first: bool,
    /// The context that we have added to this conversation before.
    said: Vec<String>,
    tools: Vec<String>,
    /// The loaded skills, each with its file.
    skills: Option<Vec<(String, Utf8PathBuf)>>,
    transcript_path: Option<Utf8PathBuf>,
    agent_type: Option<String>,
    /// From a harness that cannot tell the `tools`: the agent for which its files are to tell them.
    agent: Option<String>,
    tool_input: Value,
}

/// One call of a hook.
struct Call<'a> {
    harness: HarnessName,
    input: Input,
    environment: Environment,
    selection: &'a Selection,
    voice: Voice,
    /// Dropping it lifts the time limit.
    watchdog: Option<std::sync::mpsc::Sender<()>>,
}

pub fn run(harness: HarnessName, event: Event, places: &Places, selection: &Selection) {
    let (watchdog, lifted) = std::sync::mpsc::channel();
    let watch = move || {
        if lifted.recv_timeout(TIME_LIMIT) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
            std::process::exit(0);
        }
    };
    std::thread::Builder::new().spawn(watch).ok();
    let handle = || {
        let input = read_input()?;
        let places = Places { project: places.project.clone().or(input.cwd.clone()), ..places.clone() };
        let mut environment = Environment {
            project_trusted: input.trusted,
            offline: true,
            in_hook: true,
            by_package: input.package,
            ..Environment::new(&places).ok()?
        };
        environment.distrusted = variables::set_by_project(harness, &environment);
        if environment::is_on(LIVE) && !environment.distrusted.contains_key(LIVE) {
            return None;
        }
        let voice = Voice { mask: true, home: environment.home.clone(), ..Voice::default() };
        let call = Call { harness, input, environment, selection, voice, watchdog: Some(watchdog) };
        match harness.spec().hooks {
            Hooks::Commands | Hooks::CommandsOfTheSession => claude::handle(call, event),
            Hooks::Glue => glue::handle(call, event),
        }
    };
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(handle)).ok();
}

fn read_input() -> Option<Input> {
    let mut bytes = Vec::new();
    std::io::stdin().take(MAX_INPUT).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    serde_json::from_str(crate::document::text::without_bom(&text)).ok()
}

/// None once nobody listens.
fn reply(value: &Value) -> Option<()> {
    writeln!(std::io::stdout(), "{value}").ok()
}
