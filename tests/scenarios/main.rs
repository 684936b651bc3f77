//! The command line, driven as a user would in scratch home folders. No harness is needed.

#[path = "../support/mod.rs"]
mod support;

mod doctor;
mod doctor_machine;
mod doctor_probe;
mod dsh;
mod dsh_agents;
mod files;
mod ledger;
mod properties;
mod schemas;
