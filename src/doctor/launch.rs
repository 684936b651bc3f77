//! A stdio server's command line, as it would be run in the project.

use std::path::PathBuf;

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexMap;

use crate::harness::offers::{Server, Transport};
use crate::system::process;

pub struct Launch<'a> {
    pub server: &'a Server,
    pub command: &'a str,
    pub args: &'a [String],
    pub env: &'a IndexMap<String, String>,
    pub cwd: Utf8PathBuf,
}

impl<'a> Launch<'a> {
    pub fn of(server: &'a Server, project: &Utf8Path) -> Option<Self> {
        let Transport::Stdio { command, args, env, cwd } = &server.transport else {
            return None;
        };
        let cwd = cwd.as_ref().map_or_else(|| project.to_owned(), |cwd| project.join(cwd));
        Some(Self { server, command, args, env, cwd })
    }

    /// A server inherits the harness's environment, for which ours stands in.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.env.get(name).cloned().or_else(|| std::env::var(name).ok())
    }

    pub fn program(&self) -> Option<PathBuf> {
        process::find_in(self.command, self.variable("PATH").map(Into::into), self.cwd.as_std_path())
    }

    /// Whether the command is this program, by whatever path.
    pub fn runs(&self, program: &str) -> bool {
        let command = Utf8Path::new(self.command);
        command.file_name() == Some(program) || (cfg!(windows) && command.file_stem() == Some(program))
    }
}
