//! The folders of running subagents, in `subagents/` of the state folder. Whoever waits for a
//! subagent holds the lock in its folder, so a folder whose lock is free can be cleared away.

use std::fs::{self, File};
use std::io::{self, Write};
use std::process::{Child, Command, Stdio};

use camino::{Utf8Path, Utf8PathBuf};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::tmux::{self, Tmux};
use crate::engine::apply::state;
use crate::system::disk::{self, MEGABYTE};
use crate::system::durable::{self, Access};
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};

/// Of every JSON file in a folder.
pub const VERSION: u64 = 1;
const RECORD: &str = "run.json";
const LOCK: &str = "lock";
const SHORT_ID: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub version: u64,
    /// A UUID, which is also the id of its session in Pi.
    pub id: String,
    pub role: Option<String>,
    /// The first words only.
    pub task: String,
    pub cwd: Utf8PathBuf,
    pub started: String,
    pub socket: Utf8PathBuf,
}

impl Record {
    pub fn title(&self) -> String {
        let short = self.id.get(..SHORT_ID).unwrap_or_default();
        format!("{} {short}", self.role.as_deref().unwrap_or("subagent"))
    }

    /// Its line in a list.
    pub fn line(&self) -> String {
        format!("{}  {}  {}  {}", self.id, self.started, self.role.as_deref().unwrap_or("-"), self.task)
    }
}

/// Dropping it ends the subagent and removes all its traces but its session.
pub struct Folder {
    pub id: String,
    pub path: Utf8PathBuf,
    /// Does the same if we are killed, which no handler of ours could.
    guard: Child,
    _lock: File,
}

impl Folder {
    pub fn create(environment: &Environment) -> Result<Self, Finding> {
        let (root, id) = (root(environment), Uuid::new_v4().to_string());
        let create = || -> io::Result<_> {
            state::create_inside(&environment.state, &root)?;
            // It gets its name once it is locked, or a sweep could take it for abandoned.
            let (unnamed, path) = (root.join(format!(".{id}")), root.join(&id));
            durable::create_folder(&unnamed, Access::Private)?;
            let lock = durable::create_new(&unnamed.join(LOCK), Access::Private)?;
            lock.lock()?;
            fs::rename(&unnamed, &path)?;
            let mut guard = Command::new(std::env::current_exe()?);
            guard.args(["subagent", "guard", &id, "--state-dir", environment.state.as_str()]);
            guard.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            // Out of the reach of the terminal's Ctrl-C.
            #[cfg(unix)]
            std::os::unix::process::CommandExt::process_group(&mut guard, 0);
            Ok(Self { id: id.clone(), path, guard: guard.spawn()?, _lock: lock })
        };
        create().map_err(|error| Finding::io("make a folder for the subagent", &root, &error))
    }

    pub fn scratch(&self) -> Result<Utf8PathBuf, Finding> {
        let path = self.path.join("chain");
        durable::create_folder(&path, Access::Private)
            .map_err(|error| Finding::io("make the chain's folder", &path, &error))?;
        Ok(path)
    }

    pub fn write(&self, name: &str, text: &str) -> Result<(), Finding> {
        let path = self.path.join(name);
        let written =
            durable::create_new(&path, Access::Private).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|error| Finding::io("write the file", &path, &error))
    }

    /// Comes before the server's start, so that there is never a server that no record names.
    pub fn record(&self, record: &Record) -> Result<(), Finding> {
        self.write(RECORD, &serde_json::json!(record).to_string())
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Finding> {
        let path = self.path.join(name);
        disk::optional(read(&path)).map_err(|error| Finding::io("read the subagent's result", &path, &error))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        clear(&self.path);
        self.guard.kill().ok();
        self.guard.wait().ok();
    }
}

/// Waits until the folder's owner is gone, and clears it away.
pub fn guard(environment: &Environment, id: Uuid) {
    let path = root(environment).join(id.to_string());
    if let Ok(_lock) = lock_of(&path).and_then(|lock| lock.lock().map(|()| lock)) {
        clear(&path);
    }
}

/// Clears away what a crash of the machine has left, and returns the subagents that run, oldest first.
pub fn sweep(environment: &Environment) -> Vec<Record> {
    let mut running: Vec<Record> = Vec::new();
    let entries = root(environment).read_dir_utf8().into_iter().flatten().flatten();
    for entry in entries.filter(|entry| Uuid::try_parse(entry.file_name()).is_ok()) {
        match lock_of(entry.path()) {
            Ok(lock) if lock.try_lock().is_err() => running.extend(read(&entry.path().join(RECORD)).ok()),
            _ => clear(entry.path()),
        }
    }
    running.sort_by(|a, b| a.started.cmp(&b.started));
    running
}

/// The running subagent with this id, or with the only id that starts so.
pub fn find(environment: &Environment, id: &str) -> Result<Record, Finding> {
    let unknown = |message: String| {
        Finding::error(Code::SubagentUnknown, message).help("`reconcile subagent list` shows those that run")
    };
    if id.is_empty() || !id.chars().all(|c| c.is_ascii_hexdigit() || c == '-') {
        return Err(unknown(format!("{id:?} is not the id of a subagent, which is a UUID")));
    }
    let mut running = sweep(environment);
    running.retain(|record| record.id.starts_with(&id.to_lowercase()));
    match (running.pop(), running.len()) {
        (Some(record), 0) => Ok(record),
        (Some(_), _) => Err(unknown(format!("the ids of several subagents start with {id}"))),
        (None, _) => Err(unknown(format!("no subagent {id} is running"))
            .help(format!("if it has finished, `pi --session {id}` opens its session"))),
    }
}

fn root(environment: &Environment) -> Utf8PathBuf {
    environment.state.join("subagents")
}

fn lock_of(folder: &Utf8Path) -> io::Result<File> {
    File::options().write(true).open(folder.join(LOCK))
}

fn read<T: DeserializeOwned>(path: &Utf8Path) -> io::Result<T> {
    let value: Value = serde_json::from_slice(&disk::read(path, 256 * MEGABYTE)?)?;
    if value["version"] != VERSION {
        return Err(io::Error::new(io::ErrorKind::Unsupported, "another release of reconcile wrote it"));
    }
    Ok(T::deserialize(value)?)
}

fn clear(folder: &Utf8Path) {
    match read::<Record>(&folder.join(RECORD)) {
        // Only that release knows how to end its server.
        Err(error) if error.kind() == io::ErrorKind::Unsupported => return,
        Ok(record) if tmux::is_socket_for(&record.socket, folder.file_name().unwrap_or_default()) => {
            Tmux::find().iter().for_each(|tmux| tmux.server(&record.socket).end());
            fs::remove_file(&record.socket).ok();
            record.socket.parent().map(fs::remove_dir);
        }
        _ => {}
    }
    fs::remove_dir_all(folder).ok();
}
