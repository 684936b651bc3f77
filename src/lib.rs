//! `reconcile` keeps the configuration of coding-agent harnesses in the state that one TOML policy
//! describes. The command line is the interface; `docs/architecture.md` explains the modules.

mod apply;
mod cli;
mod codegraph;
mod delegate;
mod disk;
mod doctor;
mod document;
mod environment;
mod fetch;
mod finding;
mod git;
mod harness;
mod hook;
mod index;
mod init;
mod plan;
mod policy;
mod process;
mod project;
mod report;
mod run;
mod wait;

/// Runs the command line of this process.
pub fn run() -> std::process::ExitCode {
    cli::run()
}
