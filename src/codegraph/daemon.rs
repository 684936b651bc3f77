//! The client of a project's CodeGraph daemon: one line of JSON each way, over a socket or a named pipe.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};
use std::{fmt, thread};

use camino::Utf8Path;
use serde::Deserialize;
use serde_json::{Value, json};

use super::program::one_line;
use super::site::{self, Site};
use super::spelling::System;
use crate::system::disk::{self, MEGABYTE};
use crate::system::environment;

pub const TOOL: &str = "codegraph_explore";

const PROTOCOL: u32 = 1;
const GREETING_TIME: Duration = Duration::from_secs(3);
const MAX_RECEIVED: u64 = 16 * MEGABYTE;

/// How CodeGraph begins when it has nothing to say. It flags none of these as an error.
const NON_ANSWERS: [&str; 7] = [
    "No relevant code found",
    "No CodeGraph project is loaded",
    "The project at",
    "CodeGraph is busy",
    "CodeGraph index rebuild",
    "This MCP session is closing",
    "CodeGraph cannot answer",
];

/// The content of `daemon.pid`.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Daemon {
    pub pid: u32,
    socket_path: String,
    #[serde(default)]
    started_at: u64,
}

pub struct Answer {
    pub text: String,
    pub is_error: bool,
}

#[derive(Debug)]
pub enum Failure {
    NoDaemon,
    TimedOut,
    Broken(String),
}

#[cfg(unix)]
type Stream = std::os::unix::net::UnixStream;
#[cfg(not(unix))]
type Stream = std::fs::File;

type Connection = BufReader<io::Take<Stream>>;

/// The daemon, if it is there and speaks.
pub fn greet(site: &Site) -> Result<Daemon, Failure> {
    converse(site, GREETING_TIME, |daemon, _| Ok(daemon))
}

pub fn explore(site: &Site, query: &str, limit: Duration) -> Result<Answer, Failure> {
    let params = json!({ "name": TOOL, "arguments": { "query": query } });
    let request =
        format!("{}\n", json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }));
    // The daemon does not insist on `initialize`, but drops the reply if we close our half.
    converse(site, limit, move |_, mut connection| {
        connection.get_mut().get_mut().write_all(request.as_bytes())?;
        loop {
            let mut reply = receive(&mut connection)?;
            if reply["id"] != 1 || reply.get("method").is_some() {
                continue;
            }
            let is_error = reply["result"]["isError"] == true;
            return match reply.pointer_mut("/result/content/0/text").map(Value::take) {
                Some(Value::String(text)) => Ok(Answer { text, is_error }),
                _ => Err(Failure::Broken(one_line(reply["error"]["message"].as_str().unwrap_or("no text")))),
            };
        }
    })
}

/// In a thread, because connecting to a full socket and reading a pipe have no time limit of their own.
fn converse<T: Send + 'static>(
    site: &Site,
    limit: Duration,
    talk: impl FnOnce(Daemon, Connection) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let daemon = Daemon::of(site).ok_or(Failure::NoDaemon)?;
    let conversation = move || {
        let stream = connect(&daemon.socket_path).map_err(|_| Failure::NoDaemon)?;
        let mut connection = BufReader::with_capacity(64 * 1024, stream.take(MAX_RECEIVED));
        let greeting = receive(&mut connection)?;
        if greeting["protocol"] != PROTOCOL || greeting["pid"] != daemon.pid {
            return Err(Failure::Broken("its greeting is not that of the daemon in daemon.pid".to_owned()));
        }
        talk(daemon, connection)
    };
    let (sender, result) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(conversation()))?;
    result.recv_timeout(limit).unwrap_or(Err(Failure::TimedOut))
}

#[cfg(unix)]
fn connect(address: &str) -> io::Result<Stream> {
    use std::os::unix::fs::{FileTypeExt, MetadataExt};
    // Anyone can make a socket in the temporary folder.
    let (found, user) = (std::fs::symlink_metadata(address)?, rustix::process::geteuid());
    match found.file_type().is_socket() && (found.uid() == user.as_raw() || user.is_root()) {
        true => Stream::connect(address),
        false => Err(io::ErrorKind::PermissionDenied.into()),
    }
}

#[cfg(not(unix))]
fn connect(address: &str) -> io::Result<Stream> {
    const PIPE_BUSY: i32 = 231;
    for _ in 0..100 {
        match Stream::options().read(true).write(true).open(address) {
            Err(error) if error.raw_os_error() == Some(PIPE_BUSY) => thread::sleep(Duration::from_millis(10)),
            result => return result,
        }
    }
    Err(io::ErrorKind::ResourceBusy.into())
}

fn receive(connection: &mut Connection) -> Result<Value, Failure> {
    let mut line = Vec::new();
    if connection.read_until(b'\n', &mut line)? == 0 {
        return Err(Failure::Broken("it closed the connection".to_owned()));
    }
    serde_json::from_slice(&line)
        .map_err(|_| Failure::Broken("it sent something that is not JSON".to_owned()))
}

impl Daemon {
    /// A clone can bring a `daemon.pid` that names any socket, so the address must be this project's.
    fn of(site: &Site) -> Option<Self> {
        let daemon: Self = site.record("daemon.pid").filter(|_| !site.folder.is_symlink())?;
        let address = Utf8Path::new(&daemon.socket_path);
        let is_ours = match System::THIS.digest_in(address.as_str()) {
            Some(digest) => {
                disk::digest(site.root.as_str().as_bytes()).starts_with(digest)
                    || registered(site, digest).is_some()
            }
            None => {
                let is_the_folder = |folder: &Utf8Path| {
                    folder == site.folder || disk::resolve(folder).is_ok_and(|folder| folder == site.folder)
                };
                cfg!(unix) && address.ends_with("daemon.sock") && address.parent().is_some_and(is_the_folder)
            }
        };
        is_ours.then_some(daemon)
    }

    pub fn age(&self) -> Duration {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        now.saturating_sub(Duration::from_millis(self.started_at))
    }
}

/// The live process that `daemon.pid` names with an address that is not this project's. CodeGraph
/// would connect to that address, and to rebuild would end that process.
pub fn stranger(site: &Site) -> Option<u32> {
    site.record::<Daemon>("daemon.pid")?;
    if Daemon::of(site).is_some() { None } else { site.holder("daemon.pid") }
}

/// The project as its live daemon spells it. Another spelling would look for another pipe.
pub fn registered_root(site: &Site) -> Option<String> {
    let daemon = Daemon::of(site)?;
    registered(site, System::THIS.digest_in(&daemon.socket_path)?).filter(|_| greet(site).is_ok())
}

/// From CodeGraph's list of daemons in the home, which no repository can write to.
fn registered(site: &Site, digest: &str) -> Option<String> {
    let home = environment::own_home()?;
    let entry = disk::read(&home.join(".codegraph/daemons").join(format!("{digest}.json")), MEGABYTE).ok()?;
    let root = serde_json::from_slice::<Value>(&entry).ok()?["root"].as_str()?.to_owned();
    (site::identity(&root) == site.identity()).then_some(root)
}

impl Answer {
    /// A real answer may open with a warning sign too, about files that have changed.
    pub fn says_something(&self) -> bool {
        let words = self.text.trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
        !self.is_error && !words.is_empty() && !NON_ANSWERS.iter().any(|start| words.starts_with(start))
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoDaemon => write!(f, "no CodeGraph daemon serves this project"),
            Self::TimedOut => write!(f, "the CodeGraph daemon did not answer in time"),
            Self::Broken(reason) => write!(f, "the CodeGraph daemon gave no answer: {reason}"),
        }
    }
}
