//! `reconcile` judged by the real Pi, DSH, Claude Code and CodeGraph, with only the model mocked.
//! `tests/real/run.sh` installs those programs and runs these tests, which `cargo test` ignores.

#![cfg(target_os = "linux")]

mod drivers;
#[path = "../support/mod.rs"]
mod support;

mod briefs;
mod ci;
mod claude_doctor;
mod claude_files;
mod codex;
mod delivery;
mod doctor_pi;
mod doctor_unusual;
mod dsh;
mod everywhere;
mod faults;
mod gate;
mod gemini;
mod guides;
mod history;
mod hooks;
mod index;
mod index_repair;
mod kinds;
mod lasting_hooks;
mod live;
mod npm;
mod opencode;
mod pi_agents;
mod pi_servers;
mod removals;
mod runners;
mod smoke;
mod subagents;
