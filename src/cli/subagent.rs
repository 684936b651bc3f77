//! `reconcile subagent`.

use std::io::Read;

use camino::Utf8PathBuf;
use schemars::JsonSchema;
use serde::Serialize;

use super::console::Console;
use super::{Context, Status};
use crate::delegate::pi::{self, Model};
use crate::delegate::subagent::folder::{self, Record};
use crate::delegate::subagent::models::{Models, Wish};
use crate::delegate::subagent::tmux::Tmux;
use crate::delegate::subagent::view::View;
use crate::delegate::subagent::{self, Answer, Role, Setting, Step, Watcher, Work, glue};
use crate::report::Format;
use crate::report::json::{self, FORMAT_VERSION};
use crate::system::finding::{Code, Finding};

#[derive(Debug, clap::Subcommand)]
pub enum SubagentCommand {
    /// Give a task to a forked Pi, and print its answer
    #[command(after_help = examples!(
        r#"subagent run --role review "Check the last commit""#,
        "subagent run --fresh --timeout 10m - < task.md",
    ))]
    Run {
        /// What to do; - reads it from standard input
        task: String,
        /// One of the policy's [roles]
        #[arg(long, value_name = "NAME")]
        role: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Run steps in turn, each forked from the one before, and print the last answer
    #[command(after_help = examples!(
        r#"subagent chain "/find Where are ports parsed?" "/plan Reject port 0""#,
    ))]
    Chain {
        /// "[/ROLE] TASK [--model MODEL]", in which {chain_dir} is a folder that the steps share
        #[arg(required = true, value_name = "STEP")]
        steps: Vec<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Show the subagents that are running
    #[command(after_help = examples!("subagent list", "subagent list --format json"))]
    List,
    /// Show a running subagent in this terminal
    #[command(after_help = examples!("subagent attach 3f2a"))]
    Attach {
        /// Its id, or the start of that
        id: String,
    },
    /// End a running subagent
    #[command(after_help = examples!("subagent stop 3f2a"))]
    Stop {
        /// Its id, or the start of that
        id: String,
    },
    #[command(hide = true)]
    Serve,
    #[command(hide = true)]
    Guard { id: uuid::Uuid },
}

#[derive(Debug, clap::Args)]
pub struct Options {
    /// provider/id[:thinking] [default: the role's, else the calling Pi's, else Pi's own]
    #[arg(long)]
    model: Option<String>,
    /// The Pi session to start from [default: $PI_SESSION_FILE, which Pi's shell tool sets]
    #[arg(long, value_name = "FILE")]
    fork: Option<Utf8PathBuf>,
    /// Start with no conversation
    #[arg(long, conflicts_with = "fork")]
    fresh: bool,
    /// Let Pi load the project's own settings and extensions
    #[arg(long)]
    approve: bool,
    /// Open no zellij pane and no tmux window
    #[arg(long, visible_alias = "no-zellij")]
    no_attach: bool,
    /// Give up on a subagent after this long, such as 10m
    #[arg(long, value_name = "TIME")]
    timeout: Option<humantime::Duration>,
}

/// What `reconcile subagent run`, `chain` and `list` print with `--format json`.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "reconcile subagent")]
pub struct JsonSubagents {
    format_version: u32,
    /// Those that have answered, in order; for `list`, those that are running.
    subagents: Vec<JsonSubagent>,
    findings: Vec<json::Finding>,
}

#[derive(Serialize, JsonSchema)]
struct JsonSubagent {
    /// Also the id of its session in Pi.
    id: String,
    role: Option<String>,
    /// The first words of its task.
    task: String,
    cwd: String,
    /// In RFC 3339.
    started: String,
    /// Its answer, within 50 KB and 2,000 lines.
    output: Option<String>,
    /// The model that answered.
    model: Option<String>,
    session_file: Option<String>,
}

impl JsonSubagent {
    fn running(record: &Record) -> Self {
        let Record { id, role, task, cwd, started, .. } = record.clone();
        Self { id, role, task, cwd: cwd.into(), started, output: None, model: None, session_file: None }
    }

    fn finished(answer: &Answer) -> Self {
        Self {
            output: Some(capped(answer)),
            model: Some(answer.model.clone()),
            session_file: Some(answer.session_file.to_string()),
            ..Self::running(&answer.record)
        }
    }
}

pub fn run(context: &Context, command: &SubagentCommand) -> Result<Status, Finding> {
    let Context { environment, selection, console } = context;
    let models = Models { caller: Model::of_caller(), ..Models::default() };
    match command {
        SubagentCommand::Run { task, role, options } => {
            let task = if task == "-" { &standard_input()? } else { task };
            let role = role.as_ref().map(|name| Role::named(name, environment, selection)).transpose()?;
            let step = Step::new(task, role, &Wish::model(options.model.as_deref()), &models)?;
            return delegate(context, &Work::One(step), options);
        }
        SubagentCommand::Chain { steps, options } => {
            let wish = Wish::model(options.model.as_deref());
            let steps = Step::chain(steps, &wish, &models, environment, selection)?;
            return delegate(context, &Work::Chain(steps), options);
        }
        SubagentCommand::List => return Ok(list(console, &folder::sweep(environment))),
        SubagentCommand::Attach { id } => {
            let record = folder::find(environment, id)?;
            Tmux::find()?.server(&record.socket).attach()?;
        }
        SubagentCommand::Stop { id } => {
            let record = folder::find(environment, id)?;
            Tmux::find()?.server(&record.socket).end();
        }
        SubagentCommand::Serve => glue::serve(environment, selection, &console.voice),
        SubagentCommand::Guard { id } => folder::guard(environment, *id),
    }
    Ok(Status::Success)
}

fn standard_input() -> Result<String, Finding> {
    let mut task = String::new();
    std::io::stdin().read_to_string(&mut task).map_err(|error| {
        Finding::error(Code::Io, format!("cannot read the task: {error}")).help("give it as text in UTF-8")
    })?;
    Ok(task)
}

fn delegate(context: &Context, work: &Work, options: &Options) -> Result<Status, Finding> {
    let Context { environment, console, .. } = context;
    let given = options.fork.as_ref().map(|file| environment.expand(file.as_str()));
    if let Some(file) = &given {
        file.metadata().map_err(|error| Finding::io("fork the session", file, &error))?;
    }
    let callers = std::env::var("PI_SESSION_FILE").ok().map(|file| environment.expand(&file));
    let setting = Setting {
        cwd: environment.project.clone(),
        fork: given.or(callers.filter(|file| !options.fresh && file.is_file())),
        sessions: None,
        trusted: options.approve,
        view: if options.no_attach { View::Hint } else { View::Open },
        limit: options.timeout.map(Into::into),
    };
    let outcome = subagent::run(work, &setting, environment, &mut Hints(console));
    if console.voice.format == Format::Json {
        let subagents = outcome.answers.iter().map(JsonSubagent::finished).collect();
        let status = if outcome.failure.is_some() { Status::Error } else { Status::Success };
        return Ok(print_json(console, subagents, outcome.failure.as_ref()).max(status));
    }
    let printed =
        outcome.answers.last().map(|answer| console.say(format!("{}\n", capped(answer).trim_end())));
    outcome.failure.map_or(Ok(printed.unwrap_or(Status::Success)), Err)
}

fn capped(answer: &Answer) -> String {
    pi::cap(&answer.output, Some(answer.session_file.as_str()))
}

fn list(console: &Console, running: &[Record]) -> Status {
    match console.voice.format {
        Format::Json => print_json(console, running.iter().map(JsonSubagent::running).collect(), None),
        _ if running.is_empty() => console.say("No subagent is running.\n"),
        _ => console
            .say(running.iter().map(|record| console.voice.words(&record.line()) + "\n").collect::<String>()),
    }
}

fn print_json(console: &Console, mut subagents: Vec<JsonSubagent>, failure: Option<&Finding>) -> Status {
    subagents.iter_mut().for_each(|subagent| subagent.task = console.voice.masked(&subagent.task));
    let findings = json::Finding::all(failure, &console.voice);
    console.say(json::pretty(&JsonSubagents { format_version: FORMAT_VERSION, subagents, findings }))
}

/// Says on standard error how to watch, which leaves standard output to the answer.
struct Hints<'a>(&'a Console);

impl Watcher for Hints<'_> {
    fn started(&mut self, record: &Record, viewed: bool) {
        if !viewed && !self.0.voice.quiet {
            let hint =
                format!("{} is working. To watch: reconcile subagent attach {}\n", record.title(), record.id);
            self.0.aside(hint);
        }
    }

    fn shows(&mut self, _: &[String]) -> bool {
        true
    }
}
