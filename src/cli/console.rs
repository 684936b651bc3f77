//! Standard output and standard error.

use std::io::{self, ErrorKind, Write};

use anstream::AutoStream;

use super::Status;
use super::arguments::Style;
use crate::engine::plan::Plan;
use crate::report::{Mode, Output, Report, Voice};
use crate::system::finding::Finding;

pub struct Console {
    pub voice: Voice,
    color: anstream::ColorChoice,
}

impl Console {
    pub fn new(style: &Style) -> Self {
        let color = match style.color {
            clap::ColorChoice::Auto => anstream::ColorChoice::Auto,
            clap::ColorChoice::Always => anstream::ColorChoice::Always,
            clap::ColorChoice::Never => anstream::ColorChoice::Never,
        };
        let Style { format, quiet, full, show_secrets, .. } = *style;
        Self { voice: Voice { format, quiet, full, mask: !show_secrets, ..Voice::default() }, color }
    }

    /// A reader that has had enough is no failure; a full disk is.
    pub fn print(&self, output: &Output) -> Status {
        let mut stdout = AutoStream::new(io::stdout().lock(), self.color);
        let written = stdout.write_all(output.stdout.as_bytes()).and_then(|()| stdout.flush());
        let mut stderr = AutoStream::new(io::stderr().lock(), self.color);
        stderr.write_all(output.stderr.as_bytes()).ok();
        match written {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                writeln!(stderr, "error: cannot write the report: {error}").ok();
                Status::Error
            }
            _ => Status::Success,
        }
    }

    pub fn say(&self, text: impl Into<String>) -> Status {
        self.print(&text.into().into())
    }

    /// Writes to standard error, which leaves standard output to the report.
    pub fn aside(&self, stderr: String) {
        self.print(&Output { stdout: String::new(), stderr });
    }

    pub fn confirm(&self, question: &str) -> bool {
        self.aside(format!("{question} [y/N] "));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).is_ok()
            && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }

    /// Ends a command with one error, in the chosen format.
    pub fn fail(&self, finding: Finding) -> Status {
        let plan = Plan::failed(finding);
        let report = Report::new(&plan, Mode::Plan);
        self.print(&report.render(&self.voice)).max(Status::Error)
    }
}
