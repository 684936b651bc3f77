//! MCP over streamable HTTP, through `curl`, which brings the system's TLS, certificates and proxies
//! at no cost to any other command. Address and headers go on its input, out of sight of `ps`.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use serde_json::Value;

use super::client::{self, Connection, Failure};
use crate::system::process::{Silence, Supervised};

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
/// The pauses before asking a busy server again.
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
const MAX_REDIRECTS: usize = 5;
const FAREWELL: Duration = Duration::from_secs(2);

pub struct Http {
    curl: PathBuf,
    url: String,
    /// By their names in lower case.
    headers: IndexMap<String, String>,
    deadline: Instant,
    has_retried: bool,
}

struct Reply {
    status: u16,
    headers: IndexMap<String, String>,
    body: Supervised,
}

pub fn connect(url: &str, headers: &IndexMap<String, String>, limit: Duration) -> Result<Http, Failure> {
    let curl = crate::system::process::find("curl")
        .ok_or(Failure::Unasked("that takes curl, which is not on PATH"))?;
    if headers.iter().any(|(name, value)| [name, value].iter().any(|text| text.contains(['\r', '\n']))) {
        return Err(Failure::Broken(
            "cannot be called, because a header holds a line break".into(),
            String::new(),
        ));
    }
    let mut headers: IndexMap<_, _> =
        headers.iter().map(|(name, value)| (name.to_lowercase(), value.clone())).collect();
    headers.insert("content-type".into(), "application/json".into());
    headers.insert("accept".into(), "application/json, text/event-stream".into());
    Ok(Http { curl, url: url.to_owned(), headers, deadline: Instant::now() + limit, has_retried: false })
}

impl Connection for Http {
    fn exchange(&mut self, message: &Value) -> Result<Value, Failure> {
        if let Some(version) = message["params"]["_meta"][client::VERSION_KEY].as_str() {
            self.headers.insert(VERSION.into(), version.to_owned());
            self.headers
                .insert("mcp-method".into(), message["method"].as_str().unwrap_or_default().to_owned());
        }
        let mut reply = self.post_patiently(message)?;
        match reply.status {
            200..=299 => {}
            401 if !self.headers.contains_key("authorization") => {
                return Err(Failure::Unasked("it asks for a sign-in, which only the harness can hold"));
            }
            300..=399 => {
                return Err(Failure::Unasked("it redirects elsewhere, and its headers are not sent there"));
            }
            status @ (400 | 404 | 405) => {
                return Err(Failure::Refused(format!("answered with HTTP status {status}"), String::new()));
            }
            status => {
                return Err(Failure::Broken(format!("answered with HTTP status {status}"), String::new()));
            }
        }
        self.headers.extend(reply.headers.swap_remove_entry(SESSION));
        if message.get("id").is_none() {
            return Ok(Value::Null);
        }
        let response = self.response(reply, message)?;
        if let Some(version) =
            response["result"]["protocolVersion"].as_str().filter(|text| !text.contains(['\r', '\n']))
        {
            self.headers.insert(VERSION.into(), version.to_owned());
        }
        Ok(response)
    }

    fn has_retried(&self) -> bool {
        self.has_retried
    }
}

impl Http {
    fn post_patiently(&mut self, message: &Value) -> Result<Reply, Failure> {
        let mut reply = self.post(message)?;
        for pause in PAUSES {
            let is_busy = matches!(reply.status, 408 | 429 | 500 | 502..=599);
            if !is_busy || Instant::now() + pause >= self.deadline {
                break;
            }
            std::thread::sleep(pause);
            self.has_retried = true;
            reply = self.post(message)?;
        }
        Ok(reply)
    }

    /// The body is one JSON value, or a stream of events that need not end after the response.
    fn response(&mut self, mut reply: Reply, message: &Value) -> Result<Value, Failure> {
        let is_stream =
            reply.headers.get("content-type").is_some_and(|kind| kind.starts_with("text/event-stream"));
        let mut data = String::new();
        loop {
            match reply.body.line() {
                Ok(line) if !is_stream => data += &line,
                Ok(line) if line.trim().is_empty() => {
                    let event = std::mem::take(&mut data);
                    if let Some(response) = client::response(&event, message) {
                        return Ok(response);
                    }
                    if let Some(answer) = client::reply_to(&event) {
                        self.post(&answer)?;
                    }
                }
                Ok(line) => data += line.strip_prefix("data:").unwrap_or_default(),
                Err(Silence::TimedOut) => return Err(Failure::TimedOut),
                Err(Silence::Ended) => {
                    let alien = || Failure::Broken("answered, but not in MCP".into(), String::new());
                    return client::response(&data, message).ok_or_else(alien);
                }
            }
        }
    }

    /// Follows redirects on the same server only, since the headers hold its credentials.
    fn post(&mut self, message: &Value) -> Result<Reply, Failure> {
        for _ in 0..MAX_REDIRECTS {
            let left = self.deadline.saturating_duration_since(Instant::now());
            let reply = self.request(("data-binary", &message.to_string()), left)?;
            let origin = self.url.splitn(4, ['/', '?']).take(3).collect::<Vec<_>>().join("/");
            let location = reply.headers.get("location").filter(|_| matches!(reply.status, 307 | 308));
            match location.map(|location| location.strip_prefix(&origin).unwrap_or(location)) {
                Some(path) if path.starts_with('/') && !path.starts_with("//") => self.url = origin + path,
                _ => return Ok(reply),
            }
        }
        Err(Failure::Broken("redirects in a circle".into(), String::new()))
    }

    fn request(&self, option: (&str, &str), limit: Duration) -> Result<Reply, Failure> {
        let unreached = |said: String| Failure::Broken("could not be reached".into(), said);
        let mut command = Command::new(&self.curl);
        // --disable must come first; it keeps the user's .curlrc out.
        command.args(["--disable", "--silent", "--show-error", "--include", "--no-buffer", "--globoff"]);
        command.args(["--suppress-connect-headers", "--proto", "=http,https", "--config", "-"]);
        let mut curl =
            Supervised::start(&mut command, limit).map_err(|error| unreached(error.to_string()))?;
        curl.send(config_line("url", &self.url) + &config_line(option.0, option.1));
        for (name, value) in &self.headers {
            curl.send(config_line("header", &format!("{name}: {value}")));
        }
        curl.close_input();

        let (mut status, mut headers) = (0, IndexMap::new());
        loop {
            let line = match curl.line() {
                Ok(line) => line,
                Err(Silence::TimedOut) => return Err(Failure::TimedOut),
                Err(Silence::Ended) => return Err(unreached(curl.finish().stderr)),
            };
            if line.starts_with("HTTP/") {
                status = line.split_whitespace().nth(1).and_then(|code| code.parse().ok()).unwrap_or(0);
            } else if let Some((name, value)) = line.split_once(':') {
                headers.insert(name.to_lowercase(), value.trim().to_owned());
            } else if status >= 200 {
                return Ok(Reply { status, headers, body: curl });
            }
        }
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        if self.headers.contains_key(SESSION) {
            self.request(("request", "DELETE"), FAREWELL).ok();
        }
    }
}

fn config_line(option: &str, value: &str) -> String {
    let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\r', "\\r");
    format!("{option} = \"{value}\"\n")
}
