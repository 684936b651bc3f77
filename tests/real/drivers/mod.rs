//! Runs the real programs in a scratch home, against a mock model that records what they send.
//!
//! A test makes a `Home`, a `Project` in it and a `Model`, gets a `Command` from one harness's
//! driver, `run`s it, and then looks at the model's requests. `smoke.rs` shows each driver in use.

#![allow(dead_code, reason = "a driver covers its program, whichever parts the tests use")]

pub mod claude;
pub mod codex;
pub mod dsh;
pub mod gemini;
pub mod opencode;
pub mod pi;

mod model;
mod process;
mod programs;
mod project;
mod request;
mod wire;

pub use model::{Model, Reply};
pub use process::{Process, Supervise, TIME_LIMIT, within};
pub use programs::{command, pinned};
pub use project::Project;
pub use request::Request;

/// An MCP server for `node` that starts at once. Its arguments name its tools, and each tool
/// answers with the server's environment as JSON.
pub const ECHO_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/drivers/echo-server.mjs");
