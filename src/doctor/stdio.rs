//! MCP over a child's standard input and output: one message to a line.

use std::time::Duration;

use serde_json::Value;

use super::client::{self, Connection, Failure};
use super::launch::Launch;
use crate::system::process::{self, Silence, Supervised};

/// Empty once the server has gone.
pub struct Stdio(Option<Supervised>);

/// `variables` go on top of the server's own.
pub fn connect(launch: &Launch, variables: &[(&str, &str)], limit: Duration) -> Result<Stdio, Failure> {
    let mut command = process::command(launch.program().unwrap_or_else(|| launch.command.into()));
    command.args(launch.args).envs(launch.env).envs(variables.iter().copied()).current_dir(&launch.cwd);
    let server = Supervised::start(&mut command, limit);
    Ok(Stdio(Some(server.map_err(|error| Failure::Broken("did not start".into(), error.to_string()))?)))
}

impl Connection for Stdio {
    fn exchange(&mut self, message: &Value) -> Result<Value, Failure> {
        let server = self.0.as_mut().ok_or(Failure::TimedOut)?;
        server.send(format!("{message}\n"));
        if message.get("id").is_none() {
            return Ok(Value::Null);
        }
        loop {
            let line = match server.line() {
                Ok(line) => line,
                Err(Silence::TimedOut) => return Err(Failure::TimedOut),
                Err(Silence::Ended) => break,
            };
            if let Some(response) = client::response(&line, message) {
                return Ok(response);
            }
            if let Some(reply) = client::reply_to(&line) {
                server.send(format!("{reply}\n"));
            }
        }
        let outcome = self.0.take().ok_or(Failure::TimedOut)?.finish();
        let end = outcome.status.map_or("it closed its output".to_owned(), |status| status.to_string());
        Err(Failure::Broken(format!("did not start ({})", end.replace(':', "")), outcome.stderr))
    }
}
