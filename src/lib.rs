//! `reconcile` keeps the configuration of coding-agent harnesses in the state that one TOML policy
//! describes. The command line is the interface; `docs/architecture.md` explains the modules.

mod cli;
mod codegraph;
mod delegate;
mod doctor;
mod document;
mod engine;
mod export;
mod harness;
mod hook;
mod init;
mod keep;
mod policy;
mod report;
mod rules;
mod run;
mod system;

/// Runs the command line of this process.
pub fn run() -> std::process::ExitCode {
    cli::run()
}
