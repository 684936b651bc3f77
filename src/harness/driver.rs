//! How a harness is started headless against a model on loopback: what `doctor --live` needs of each.
//! A driver only describes the start. The doctor writes its files, runs it and cleans up.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::engine::Files;
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};

pub const LOOPBACK: &str = "127.0.0.1";
/// Programs disagree on which spelling counts.
pub const NO_PROXY: [&str; 2] = ["NO_PROXY", "no_proxy"];

pub trait Driver: Sync {
    /// The program, as it is found on `PATH`.
    fn program(&self) -> &'static str;

    /// Whether it leaves files in its folder even when it is only asked for its version.
    fn writes_at_any_start(&self) -> bool {
        false
    }

    /// Each needs a start of its own.
    fn profiles(&self, _environment: &Environment, _files: &Files) -> Vec<Option<String>> {
        vec![None]
    }

    /// Whether the user has told the harness to trust the project. None if it never asks.
    fn trusts(&self, environment: &Environment, files: &Files) -> Option<bool>;

    /// An error if a request could reach any model but the inquiry's, or a transcript would stay.
    fn start(&self, inquiry: &Inquiry, files: &Files) -> Result<Start, Finding>;

    /// The name or wildcard under which its requests hold a tool that a policy names.
    fn spelling(&self, tool: &str) -> String;

    fn vocabulary(&self) -> &'static Vocabulary;
}

/// Tools that mean something special in a harness's requests.
pub struct Vocabulary {
    /// They reach any tool, without the request naming it.
    pub gateways: &'static [&'static str],
    /// The same for the tools of servers.
    pub mcp_gateways: &'static [&'static str],
    /// A subagent gets them whatever its list says.
    pub implicit: &'static [&'static str],
    /// Wildcards for tools that only a signed-in or interactive session has.
    pub never_headless: &'static [&'static str],
}

/// What one start is to find out.
pub struct Inquiry<'a> {
    /// Its `project` is the folder in which the harness starts.
    pub environment: &'a Environment,
    pub profile: Option<&'a str>,
    /// A UUID.
    pub id: &'a str,
    /// The address of the model, without a path.
    pub model: &'a str,
    /// A private folder, which is removed afterwards.
    pub scratch: &'a Utf8Path,
    pub prompt: &'a str,
    pub tasks: &'a [Task],
}

/// The model knows an agent's requests by this text.
pub struct Task {
    pub agent: String,
    pub text: String,
}

#[derive(Default)]
pub struct Start {
    pub arguments: Vec<String>,
    /// None unsets one.
    pub variables: Vec<(String, Option<String>)>,
    /// To be written first, inside the scratch folder.
    pub files: Vec<(Utf8PathBuf, String)>,
    /// Links to make there too, each with where it leads.
    pub links: Vec<(Utf8PathBuf, Utf8PathBuf)>,
    /// One for each task.
    pub routes: Vec<Route>,
    /// Folders in which the harness keeps something under the inquiry's id, directly or one level down.
    pub records: Vec<Utf8PathBuf>,
}

/// How an agent gets its task.
#[derive(Clone)]
pub enum Route {
    Delegated(Delegation),
    /// The driver's own script starts it.
    Hosted,
    /// It is not asked, for this reason.
    Closed(String),
}

/// The call with which the model starts an agent.
#[derive(Clone)]
pub struct Delegation {
    pub tool: String,
    pub input: Value,
    /// Whether one reply may hold several such calls.
    pub is_concurrent: bool,
    /// Whether a refusal means that no session could start the agent.
    pub refusal_is_final: bool,
}

impl Start {
    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.push((name.to_owned(), Some(value.to_string())));
    }

    pub fn unset(&mut self, name: &str) {
        self.variables.push((name.to_owned(), None));
    }

    pub fn pass(&mut self, arguments: &[&str]) {
        self.arguments.extend(arguments.iter().map(|argument| (*argument).to_owned()));
    }
}

/// A value for `NO_PROXY` that keeps the model's requests on this machine.
pub fn sparing_loopback(hosts: Option<String>) -> String {
    match hosts {
        Some(hosts) if hosts == "*" => hosts,
        Some(hosts) if !hosts.is_empty() => format!("{hosts},{LOOPBACK}"),
        _ => LOOPBACK.to_owned(),
    }
}

/// A driver's script, with the value of its constant `INQUIRY` filled in.
pub fn script(source: &str, inquiry: &Value) -> String {
    source.replacen(r#"JSON.parse("{}")"#, &inquiry.to_string(), 1)
}

/// `cause` completes "it was not started, because …".
pub fn refusal(title: &str, cause: &str) -> Finding {
    Finding::warning(Code::LiveRefused, format!("{title} was not started, because {cause}"))
        .help("`reconcile doctor --probe` asks the servers without starting the harness")
}
