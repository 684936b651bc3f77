//! Arguments and exit codes.

#[macro_use]
mod examples;

mod arguments;
mod brief;
mod console;
mod converge;
mod doctor;
mod explain;
mod export;
mod harness_options;
mod history;
mod index;
mod init;
mod man;
mod policy;
#[cfg(test)]
mod reference;
mod subagent;
mod trust;
mod update;
mod upkeep;

use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser};
use schemars::generate::SchemaSettings;

use crate::delegate::brief::language::Brief;
use crate::delegate::brief::report::JsonBriefs;
use crate::policy::language::PolicyFile;
use crate::report::Mode;
use crate::report::doctor::JsonDiagnosis;
use crate::report::history::{JsonExplanation, JsonLog};
use crate::report::json::{self, JsonReport};
use crate::report::policy::JsonPolicies;
use crate::report::update::JsonUpdate;
use crate::run::Selection;
use crate::system::environment::Environment;
use crate::system::finding::{Finding, Level};
use arguments::{Arguments, Command, Schema};
use console::Console;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Success = 0,
    /// The command worked, and its answer is no.
    Failure = 1,
    Error = 2,
}

impl Status {
    fn of(findings: &[Finding], failing: Level) -> Self {
        match findings.iter().map(|finding| finding.level).min() {
            Some(Level::Error) => Self::Error,
            Some(level) if level <= failing => Self::Failure,
            _ => Self::Success,
        }
    }
}

/// What every command is given.
struct Context<'a> {
    environment: Environment,
    selection: &'a Selection,
    console: &'a Console,
}

pub fn run() -> ExitCode {
    let mut arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        // To Claude Code a usage error's status means "block the prompt".
        Err(error) if std::env::args_os().nth(1).is_some_and(|command| command == "hook") => {
            error.print().ok();
            return ExitCode::SUCCESS;
        }
        Err(error) => with_mode_hint(error).exit(),
    };
    arguments.places.harnesses = arguments.harnesses.0.clone();
    if arguments.command.is_some() && arguments.places.machine.is_another() {
        let message = "--os and --host are for --plan and --check, and cannot be combined with a command";
        Arguments::command().error(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
    if let Some(Command::Hook { harness, event }) = arguments.command {
        crate::hook::run(harness, event, &arguments.places, &arguments.selection);
        return ExitCode::SUCCESS;
    }
    if arguments.command.is_some() && arguments.mode().is_some() {
        let message = "--plan, --apply, --check and --restore cannot be combined with a command";
        Arguments::command().error(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
    let mut console = Console::new(&arguments.style);
    let status = match Environment::new(&arguments.places) {
        Ok(environment) => {
            let environment =
                crate::policy::project::entered(environment, arguments.selection.policy.as_deref());
            (console.voice.home, console.voice.cwd) = (environment.home.clone(), environment.cwd.clone());
            let context = Context { environment, selection: &arguments.selection, console: &console };
            dispatch(&arguments, &context).unwrap_or_else(|finding| console.fail(finding))
        }
        Err(finding) => console.fail(finding),
    };
    ExitCode::from(status as u8)
}

/// For `reconcile apply`, clap would suggest the nearest command, where the option is meant.
fn with_mode_hint(mut error: clap::Error) -> clap::Error {
    if let Some(ContextValue::String(word)) = error.get(ContextKind::InvalidSubcommand)
        && ["plan", "apply", "check", "restore"].contains(&word.as_str())
        && std::env::args_os().nth(1).is_some_and(|first| first == word.as_str())
    {
        let hint = format!("this is an option: run 'reconcile --{word}'");
        error.remove(ContextKind::SuggestedSubcommand);
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![hint.into()]));
    }
    error
}

fn dispatch(arguments: &Arguments, context: &Context) -> Result<Status, Finding> {
    Ok(match &arguments.command {
        None => converge::run(
            context,
            arguments.mode().unwrap_or(Mode::Plan),
            arguments.index_work(),
            &arguments.only,
        ),
        Some(Command::Log(options)) => history::log(context, options)?,
        Some(Command::Explain(options)) => explain::run(context, options)?,
        Some(Command::Undo(options)) => history::undo(context, options)?,
        Some(Command::Keep(options)) => history::keep(context, options)?,
        Some(Command::Pause) => history::pause(context)?,
        Some(Command::Brief { command }) => brief::run(context, command),
        Some(Command::Doctor(options)) => doctor::run(context, options),
        Some(Command::Export(options)) => export::run(context, options)?,
        Some(Command::Index { command }) => index::run(context, command)?,
        Some(Command::Init(options)) => init::run(context, options)?,
        Some(Command::Subagent { command }) => subagent::run(context, command)?,
        Some(Command::Trust(options)) => trust::run(context, options)?,
        Some(Command::Policy) => policy::run(context),
        Some(Command::Update(options)) => update::run(context, options),
        Some(Command::Man(options)) => man::run(context, options)?,
        Some(Command::Hook { .. }) => Status::Success,
        Some(Command::Schema { of }) => context.console.say(schema(*of)),
        Some(Command::Completions { shell }) => {
            let (mut command, mut script) = (without_hidden(&Arguments::command()), Vec::new());
            clap_complete::generate(*shell, &mut command, "reconcile", &mut script);
            context.console.say(String::from_utf8_lossy(&script))
        }
    })
}

/// clap_complete offers hidden commands too, and clap cannot take one out.
fn without_hidden(command: &clap::Command) -> clap::Command {
    let shown = command.get_subcommands().filter(|command| !command.is_hide_set());
    clap::Command::new(command.get_name().to_owned())
        .about(command.get_about().cloned().unwrap_or_default())
        .version(command.get_version().map(|_| env!("CARGO_PKG_VERSION")))
        .args(command.get_arguments())
        .subcommands(shown.map(without_hidden))
}

/// Draft 7 is what editors' TOML support understands.
fn schema(of: Schema) -> String {
    let input = SchemaSettings::draft07().into_generator();
    let output = SchemaSettings::draft07().for_serialize().into_generator();
    json::pretty(&match of {
        Schema::Policy => input.into_root_schema_for::<PolicyFile>(),
        Schema::Brief => input.into_root_schema_for::<Brief>(),
        Schema::BriefReport => output.into_root_schema_for::<JsonBriefs>(),
        Schema::Doctor => output.into_root_schema_for::<JsonDiagnosis>(),
        Schema::Index => output.into_root_schema_for::<index::JsonStatus>(),
        Schema::Log => output.into_root_schema_for::<JsonLog>(),
        Schema::Explain => output.into_root_schema_for::<JsonExplanation>(),
        Schema::Merged => output.into_root_schema_for::<JsonPolicies>(),
        Schema::Update => output.into_root_schema_for::<JsonUpdate>(),
        Schema::Subagent => output.into_root_schema_for::<subagent::JsonSubagents>(),
        Schema::Report => output.into_root_schema_for::<JsonReport>(),
    })
}
