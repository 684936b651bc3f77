//! The command line, driven as a user would in scratch home folders. No harness is needed.

#[path = "../support/mod.rs"]
mod support;

mod agents;
mod blocks;
mod briefs;
mod briefs_guard;
mod briefs_verify;
mod checkout;
mod claude;
mod claude_agents;
mod claude_large;
mod claude_settings;
mod completions;
mod doctor;
mod doctor_machine;
mod doctor_probe;
mod dsh;
mod dsh_agents;
mod files;
mod gentle_shell;
mod hooks;
mod index;
mod index_commands;
mod init;
mod json;
mod ledger;
mod limits;
mod lines;
mod mistakes;
mod output;
mod pi_mcp;
mod picture;
mod policy;
mod projects;
mod properties;
mod races;
mod round_trip;
mod schemas;
mod secrets;
mod source;
mod subagents;
mod teams;
mod variants;
