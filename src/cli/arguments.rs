//! The command line.

use clap::{ColorChoice, Parser, Subcommand, ValueEnum};

use super::harness_options::HarnessOptions;
use super::upkeep::Ground;
use crate::harness::HarnessName;
use crate::hook;
use crate::report::{Format, Mode};
use crate::run::{Only, Selection};
use crate::system::environment::Places;
use crate::system::finding;

const EXAMPLES: &str = "\
Examples:
  reconcile                               show what would change
  reconcile --apply                       make it so
  reconcile --apply --policy team.toml    use another policy, now and in later runs
  reconcile --check --home dotfiles       fail if a checkout has drifted
  reconcile doctor                        see which tools each agent will be offered
  reconcile --restore                     take every edit back

Exit status: 0 success; 1 drift (--check), an unmet rule or a tool not offered (doctor); 2 error.";

fn about() -> String {
    let harnesses = finding::all_of(&HarnessName::ALL.map(HarnessName::title));
    format!("Keeps the configuration of {harnesses} in the state that one TOML policy describes")
}

#[derive(Debug, Parser)]
#[command(name = "reconcile", bin_name = "reconcile", version, about = about(), after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Show each edit and its diff, writing nothing (the default)
    #[arg(long)]
    plan: bool,
    /// Make the edits
    #[arg(long, conflicts_with_all = ["plan", "check", "restore"])]
    apply: bool,
    /// With --apply, do the index work in the foreground and show its progress
    #[arg(long, requires = "apply", conflicts_with_all = ["plan", "check", "restore"])]
    wait: bool,
    /// Like --plan, but exit with 1 on drift or an unmet rule
    #[arg(long, conflicts_with_all = ["plan", "restore"])]
    check: bool,
    /// With --check, also fail on warnings
    #[arg(long, requires = "check", conflicts_with_all = ["plan", "apply", "restore"])]
    strict: bool,
    /// Take back all of reconcile's edits, and no one else's; with --plan, preview that
    #[arg(long)]
    restore: bool,
    #[command(flatten)]
    pub only: Only,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub places: Places,
    #[command(flatten)]
    pub harnesses: HarnessOptions,
    #[command(flatten)]
    pub style: Style,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Style {
    /// The form of the report
    #[arg(long, global = true, default_value = "text")]
    pub format: Format,
    /// Print only what makes the command fail
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// Show new files whole in a plan, reconcile's own scripts included
    #[arg(long, global = true)]
    pub full: bool,
    /// When to use colour; auto honours NO_COLOR
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", num_args = 0..=1, default_missing_value = "always")]
    pub color: ColorChoice,
    /// Do not mask tokens and passwords
    #[arg(long, global = true)]
    pub show_secrets: bool,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Tell whether each agent will be offered each MCP tool that the policy grants, and if not, why
    #[command(after_help = examples!("doctor", "doctor --probe --harness pi"))]
    Doctor(super::doctor::Options),
    /// List the runs that changed something, newest first
    #[command(after_help = examples!("log", "log --patch --last 1", "log ~/.claude/settings.json"))]
    Log(super::history::LogOptions),
    /// Tell what in a file is reconcile's: each slot with its rule, its policy and its run
    #[command(after_help = examples!("explain ~/.claude/settings.json"))]
    Explain(super::explain::Options),
    /// Take back one run. Hooks leave its slots alone until the next --apply
    #[command(after_help = examples!("undo", "undo 12 --plan"))]
    Undo(super::history::UndoOptions),
    /// Write the override that makes your change to a file the desired state
    #[command(after_help = examples!("keep ~/.claude/settings.json", "keep --plan ~/.claude.json"))]
    Keep(super::history::KeepOptions),
    /// Keep hooks from changing any file until the next --apply
    #[command(after_help = examples!("pause"))]
    Pause,
    /// The project's CodeGraph index
    #[command(after_help = examples!("index adopt", "index status"))]
    Index {
        #[command(subcommand)]
        command: super::index::IndexCommand,
    },
    /// Write a first policy, at the usual place or at --policy. Overwrites nothing
    #[command(after_help = examples!("init", "init --from-live --stdout"))]
    Init(super::init::Options),
    /// Write a policy, and the files that it names, that rebuild today's set-up on an empty machine
    #[command(after_help = examples!("export ~/dotfiles/agents", "export team --plan --harness claude"))]
    Export(super::export::Options),
    /// Print the merged policy, with the origin of each rule
    #[command(after_help = examples!("policy", "policy --policy builtin:codegraph"))]
    Policy,
    /// Check, dispatch and verify delegated work
    #[command(after_help = examples!("brief run fix-port.toml", "brief check fix-port.toml"))]
    Brief {
        #[command(subcommand)]
        command: super::brief::BriefCommand,
    },
    /// Hand work to a Pi that is forked from a conversation and runs in tmux
    #[command(after_help = examples!(
        r#"subagent run --role review "Check the last commit""#,
        "subagent list",
    ))]
    Subagent {
        #[command(subcommand)]
        command: super::subagent::SubagentCommand,
    },
    /// Print a JSON Schema
    #[command(after_help = examples!("schema > reconcile.schema.json", "schema report"))]
    Schema {
        /// Of which file or report
        #[arg(default_value = "policy", value_name = "NAME")]
        of: Schema,
    },
    /// Show what this project's reconcile.toml would do, and let it
    #[command(after_help = examples!("trust --plan", "trust --revoke --project ../shop"))]
    Trust(super::trust::Options),
    /// Fetch the policies that are extended from git, pin their commits and show the plan
    #[command(after_help = examples!("update --plan", "update --check", "update --policy reconcile.toml"))]
    Update(super::update::Options),
    /// What the installed session hooks call. Reads the event on standard input; always exits with 0
    #[command(after_help = examples!("hook claude start < event.json"))]
    Hook {
        /// Who is calling
        #[arg(id = "caller", value_name = "HARNESS")]
        harness: HarnessName,
        /// What has happened
        event: hook::Event,
    },
    /// Print a completion script for a shell
    #[command(after_help = examples!(
        "completions bash > ~/.local/share/bash-completion/completions/reconcile",
        "completions fish > ~/.config/fish/completions/reconcile.fish",
    ))]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page, or write the pages of all commands into a folder
    #[command(after_help = examples!("man ~/.local/share/man/man1", "man > reconcile.1"))]
    Man(super::man::Options),
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Schema {
    Policy,
    Report,
    Brief,
    BriefReport,
    Doctor,
    Index,
    Log,
    Explain,
    Merged,
    Update,
    Subagent,
}

impl Arguments {
    pub fn index_work(&self) -> Ground {
        if self.wait { Ground::Foreground } else { Ground::Background }
    }

    /// None if no flag names one.
    pub fn mode(&self) -> Option<Mode> {
        match self {
            Self { restore: true, plan: true, .. } => Some(Mode::PlanRestore),
            Self { restore: true, .. } => Some(Mode::Restore),
            Self { apply: true, .. } => Some(Mode::Apply),
            Self { check: true, .. } => Some(Mode::Check { strict: self.strict }),
            Self { plan: true, .. } => Some(Mode::Plan),
            _ => None,
        }
    }
}
