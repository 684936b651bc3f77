//! What a harness would offer its model, judged from the files as they are: the doctor's input.

use camino::Utf8PathBuf;
use indexmap::IndexMap;

use crate::system::finding::Finding;

/// One MCP tool that the policy grants to one agent.
#[derive(Clone, Debug)]
pub struct Offer {
    /// The DSH profile.
    pub profile: Option<String>,
    /// None for the main session.
    pub agent: Option<String>,
    /// As the policy spells it: `mcp__server__tool`, or a form that names a whole server.
    pub tool: String,
    /// The server behind the tool, or why the files keep the tool from the model.
    pub server: Result<Server, Finding>,
}

impl Offer {
    pub fn new(agent: Option<&str>, tool: &str, server: Result<Server, Finding>) -> Self {
        Self { profile: None, agent: agent.map(str::to_owned), tool: tool.to_owned(), server }
    }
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
