//! What a harness would offer its model, judged from the files as they are: the doctor's input.

use std::rc::Rc;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexMap;

use crate::system::finding::{Code, Finding};

/// One MCP tool that the policy grants to one agent.
pub struct Offer {
    /// The DSH profile.
    pub profile: Option<String>,
    /// None for the main session.
    pub agent: Option<String>,
    /// As the policy spells it: `mcp__server__tool`, or a form that names a whole server.
    pub tool: String,
    /// The server behind the tool, or why the files keep the tool from the model.
    pub server: Result<Server, Finding>,
    /// Something in the files that could make `server` wrong, and that reconcile does not model.
    pub doubt: Option<Finding>,
    /// For a harness that passes on only some of the tools that a server lists.
    pub sieve: Option<Sieve>,
    /// What keeps the tool from the model, unless the server's list shows otherwise.
    pub presumed: Option<Finding>,
    /// Other tools, each with its server, without which the agent does not start.
    pub prerequisites: Vec<(Server, String)>,
}

/// Says why the harness would keep a listed tool from the model.
pub type Sieve = Rc<dyn Fn(&ListedTool) -> Result<(), Finding>>;

impl Offer {
    pub fn new(agent: Option<&str>, tool: &str, server: Result<Server, Finding>) -> Self {
        Self {
            profile: None,
            agent: agent.map(str::to_owned),
            tool: tool.to_owned(),
            server,
            doubt: None,
            sieve: None,
            presumed: None,
            prerequisites: Vec::new(),
        }
    }
}

/// The doubt about something that the doctor sees and cannot judge.
pub fn unmodelled(what: &str, file: Option<&Utf8Path>) -> Finding {
    let doubt = Finding::warning(Code::NotModelled, format!("{what}, so the files do not settle this"));
    match file {
        Some(file) => doubt.at(file),
        None => doubt,
    }
}

/// A tool as its server lists it.
pub struct ListedTool {
    pub name: String,
    /// Whether its `_meta` asks not to wait behind a search.
    pub asks_to_be_loaded: bool,
    /// A parameter with other characters in its name than letters, digits, `_`, `.` and `-`.
    pub odd_parameter: Option<String>,
}

/// How a harness's MCP client behaves, as far as no file shows that.
pub struct Client {
    /// The newest release of the harness that the tests have run.
    pub tested: semver::Version,
    /// Its name for a server's tool. The last argument is all that the server lists.
    pub name_tool: fn(&str, &str, &[ListedTool]) -> String,
    /// Whether it speaks the revision of MCP that has no `initialize`.
    pub speaks_stateless: bool,
    /// Whether its first request waits for a second attempt at a server that was busy.
    pub retries: bool,
    /// Whether it gives the model a tool that has an odd parameter.
    pub takes_odd_parameters: bool,
}

/// How long a session's first request waits for a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// For longer than anyone waits for the doctor.
    Long,
    UpTo(Duration),
    /// The harness does not mean to wait, but takes about this long to start.
    Incidental(Duration),
}

/// Whether a tool is offered, or kept away, as the policy wants.
#[derive(Clone, Debug)]
pub enum Answer {
    Met,
    /// With the cause.
    Unmet(Finding),
    /// With what only the harness itself can settle.
    Unknown(Finding),
}

impl Answer {
    pub fn cause(&self) -> Option<&Finding> {
        if let Self::Unmet(cause) = self { Some(cause) } else { None }
    }

    pub fn doubt(&self) -> Option<&Finding> {
        if let Self::Unknown(doubt) = self { Some(doubt) } else { None }
    }

    pub fn finding(&self) -> Option<&Finding> {
        self.cause().or(self.doubt())
    }
}

/// A server as the harness would start it, with references to variables filled in. Never printed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server {
    pub name: String,
    /// The file that declares it.
    pub file: Utf8PathBuf,
    pub transport: Transport,
    pub wait: Wait,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transport {
    Stdio {
        command: String,
        args: Vec<String>,
        env: IndexMap<String, String>,
        cwd: Option<String>,
    },
    Http {
        url: String,
        headers: IndexMap<String, String>,
    },
    /// Only the harness can tell, because a value is code or a command's output.
    Opaque,
}
