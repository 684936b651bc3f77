//! `reconcile brief`.

use std::io::Read;

use super::{Context, Status};
use crate::delegate::brief::report::Report;
use crate::delegate::brief::{Checkout, guard};
use crate::delegate::pi::Model;
use crate::system::finding::Level;

#[derive(Debug, clap::Subcommand)]
pub enum BriefCommand {
    /// Reject an unfit brief, and record the working tree; several briefs are checked as lanes
    #[command(after_help = examples!("brief check fix-port.toml", "brief check parser.toml docs.toml"))]
    Check {
        /// The briefs, as TOML files
        #[arg(value_name = "FILE", required = true)]
        files: Vec<String>,
    },
    /// Print the child's prompt
    #[command(after_help = examples!("brief render fix-port.toml > prompt.md"))]
    Render {
        /// The brief, as a TOML file
        file: String,
    },
    /// Compare the working tree with the record, then run the gate
    #[command(after_help = examples!(
        "brief verify fix-port.toml",
        "brief verify fix-port.toml --format json",
    ))]
    Verify {
        /// The briefs, as TOML files
        #[arg(value_name = "FILE", required = true)]
        files: Vec<String>,
        /// Fail unless the record is still the one whose id `check` printed
        #[arg(long, value_name = "ID")]
        record: Option<String>,
    },
    /// Check, hand each brief to a guarded Pi, and verify; several run as parallel lanes
    #[command(after_help = examples!("brief run fix-port.toml", "brief run parser.toml docs.toml"))]
    Run {
        /// The briefs, as TOML files
        #[arg(value_name = "FILE", required = true)]
        files: Vec<String>,
        /// provider/id[:thinking] [default: the brief's, else the calling Pi's, else Pi's own choice]
        #[arg(long)]
        model: Option<Model>,
    },
    /// What a child's guard calls, with one tool call on standard input
    #[command(hide = true)]
    Guard,
}

pub fn run(context: &Context, command: &BriefCommand) -> Status {
    let console = context.console;
    let announce = |line: &str| {
        if console.voice.is_chatty() {
            console.aside(console.voice.plain(line) + "\n");
        }
    };
    let checkout = || Checkout::find(&context.environment);
    let report = match command {
        BriefCommand::Check { files } => checkout().and_then(|it| it.check(files)),
        BriefCommand::Render { file } => checkout().and_then(|it| it.render(file)),
        BriefCommand::Verify { files, record } => {
            checkout().and_then(|it| it.verify(files, record.as_deref()))
        }
        BriefCommand::Run { files, model } => {
            checkout().and_then(|it| it.run(files, model.as_ref(), &announce))
        }
        BriefCommand::Guard => {
            let mut input = Vec::new();
            std::io::stdin().read_to_end(&mut input).ok();
            return console.say(guard::answer(&input));
        }
    };
    let report = report.unwrap_or_else(|finding| Report { briefs: Vec::new(), findings: vec![finding] });
    let status = Status::of(&report.findings, Level::Unmet);
    console.print(&report.render(&console.voice)).max(status)
}
