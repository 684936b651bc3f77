//! `index status`, `index ask` and `index adopt`.

use std::io::{self, ErrorKind, Write};

use clap::Subcommand;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::upkeep::{due, finish};
use super::{Context, Status};
use crate::codegraph::adopt::Adoption;
use crate::codegraph::status::{Condition, IndexStatus, Server};
use crate::codegraph::{self, worker};
use crate::engine::plan::Purpose;
use crate::report::json::{self, FORMAT_VERSION};
use crate::report::{Format, github, text};
use crate::run::Run;
use crate::system::finding::{Code, Finding, Level};

const FOR_TEAMMATES: [&str; 2] = [
    "A teammate needs codegraph on PATH, and Claude Code asks them to approve its server.",
    "Their clone gets an index from `codegraph init`, or from reconcile once they have applied a policy with [index].",
];

#[derive(Debug, Subcommand)]
pub enum IndexCommand {
    /// Show the index, its daemon, the work that is due and how prefetches went
    #[command(after_help = examples!("index status", "index status --project ../shop --format json"))]
    Status,
    /// Ask the running daemon; prints what `codegraph explore` prints
    #[command(after_help = examples!("index ask who calls parse_port"))]
    Ask {
        /// A question, or names of symbols and files
        #[arg(required = true)]
        query: Vec<String>,
    },
    /// Opt this repository in: build its index and add the server to its .mcp.json
    #[command(after_help = examples!("index adopt", "index adopt --project ../shop"))]
    Adopt,
    #[command(hide = true)]
    Work(worker::Job),
}

/// What `reconcile index status --format json` prints.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "reconcile index status")]
pub struct JsonStatus {
    format_version: u32,
    #[serde(flatten)]
    status: IndexStatus,
    /// The steps that `--apply` would start.
    due: Vec<&'static str>,
    findings: Vec<json::Finding>,
}

pub fn run(context: &Context, command: &IndexCommand) -> Result<Status, Finding> {
    match command {
        IndexCommand::Status => status(context),
        IndexCommand::Ask { query } => ask(context, &query.join(" ")),
        IndexCommand::Adopt => adopt(context),
        IndexCommand::Work(job) => {
            worker::work(&context.environment, &context.selection.harness, job);
            Ok(Status::Success)
        }
    }
}

fn status(context: &Context) -> Result<Status, Finding> {
    let run = Run::new(&context.environment, context.selection, Purpose::Converge);
    let due = due(&run.map_err(|refusal| refusal.finding)?);
    let status = codegraph::status::status(&context.environment, &due);
    let steps: Vec<_> = due.steps.iter().map(|step| step.key()).collect();
    if context.console.voice.format == Format::Json {
        let findings = json::Finding::all(&due.findings, &context.console.voice);
        let report = JsonStatus { format_version: FORMAT_VERSION, status, due: steps, findings };
        return Ok(context.console.say(json::pretty(&report)));
    }
    let index = match (status.condition, status.database_bytes) {
        (Condition::Whole, Some(bytes)) => format!("whole, {:.1} MB", bytes as f64 / 1e6),
        (Condition::Foreign, _) => "left alone".to_owned(),
        _ if status.working => "being built".to_owned(),
        (Condition::Damaged, _) => "damaged".to_owned(),
        (Condition::Unfinished, _) => "unfinished".to_owned(),
        _ => "none".to_owned(),
    };
    let server = match status.server {
        Server::None => "none".to_owned(),
        Server::Daemon { pid } => format!("daemon, pid {pid}"),
        Server::Direct { pid } => format!("direct mode, pid {pid}"),
        Server::Unresponsive => "a daemon that does not answer".to_owned(),
    };
    let work = match (status.working, steps.is_empty()) {
        (true, _) => "running".to_owned(),
        (false, true) => "none due".to_owned(),
        (false, false) => format!("at the next start: {}", steps.join(", ")),
    };
    let log = status.prefetches;
    let outcomes: Vec<_> = log.outcomes.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect();
    let median =
        log.median_ms.map(|median| format!("; an answer takes {median} ms (median)")).unwrap_or_default();
    let prefetches = if outcomes.is_empty() { "none".to_owned() } else { outcomes.join(", ") + &median };
    let rows = [
        ("Project", Some(status.root)),
        ("Index", Some(index)),
        ("Server", Some(server)),
        ("Work", Some(work)),
        ("Last failure", status.failure),
        ("Prefetches", Some(prefetches)),
        ("Last prefetch", log.last.map(|last| format!("{last} ({})", log.log))),
    ];
    let lines =
        rows.into_iter().filter_map(|(name, value)| Some(format!("{:15}{}", format!("{name}:"), value?)));
    Ok(say(context, lines.collect(), &due.findings))
}

fn ask(context: &Context, query: &str) -> Result<Status, Finding> {
    let answer = codegraph::ask::ask(&context.environment, query)?;
    let status = if answer.is_error { Status::Failure } else { Status::Success };
    if context.console.voice.format == Format::Json {
        let report =
            json!({ "format_version": FORMAT_VERSION, "text": answer.text, "is_error": answer.is_error });
        return Ok(context.console.say(json::pretty(&report)).max(status));
    }
    // Past the console, which would drop control characters from the source.
    match io::stdout().write_all((answer.text + "\n").as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Finding::error(Code::Io, format!("cannot write the answer: {error}")))
        }
        _ => Ok(status),
    }
}

fn adopt(context: &Context) -> Result<Status, Finding> {
    let adoption = Adoption::prepare(&context.environment)?;
    if let Some(failure) = finish(context, &adoption.due).into_iter().next() {
        return Err(failure.level(Level::Error));
    }
    let (findings, files, root) =
        (adoption.complete(&context.environment)?, adoption.files(), &adoption.due.root);
    if context.console.voice.format == Format::Json {
        let findings = json::Finding::all(&findings, &context.console.voice);
        let report =
            json!({ "format_version": FORMAT_VERSION, "root": root, "commit": files, "findings": findings });
        return Ok(context.console.say(json::pretty(&report)));
    }
    let mut lines = vec![format!("{root} has opted in. Commit these two files:")];
    lines.extend(files.iter().map(|file| format!("  {}", file.strip_prefix(root).unwrap_or(file))));
    lines.extend(FOR_TEAMMATES.map(str::to_owned));
    Ok(say(context, lines, &findings))
}

fn say(context: &Context, lines: Vec<String>, findings: &[Finding]) -> Status {
    let voice = &context.console.voice;
    let mut said: String = lines.iter().map(|line| voice.plain(line) + "\n").collect();
    said.extend(findings.iter().map(|finding| match voice.format {
        Format::Github => github::finding(finding, voice),
        _ => format!("\n{}", text::finding(finding, voice)),
    }));
    context.console.say(if voice.quiet { String::new() } else { said })
}
