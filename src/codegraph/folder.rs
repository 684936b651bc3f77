//! What CodeGraph keeps in a project: its index, and the record of the process that serves it.

use std::time::Duration;

use camino::Utf8Path;
use serde::Deserialize;

use crate::system::{disk, process};

/// The variable that makes a server work on the index by itself, not through the shared daemon.
pub const NO_DAEMON: &str = "CODEGRAPH_NO_DAEMON";
/// The variable that renames `.codegraph`.
pub const FOLDER: &str = "CODEGRAPH_DIR";

/// Of the small files in which CodeGraph names its processes.
pub const MAX_RECORD: u64 = 64 * 1024;

/// A younger record is believed: the system does not hand out its pid again that soon.
const FRESH: Duration = Duration::from_secs(60);

/// The one process that may write to an index, for as long as it serves it.
#[derive(Debug, Deserialize)]
pub struct Writer {
    pub pid: u32,
    pub mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Daemon,
    Rebuild,
    /// A server of one session. So is one in `fallback` mode, which found no daemon to join.
    #[serde(other)]
    Direct,
}

/// Whether the process that a record names still stands behind it.
pub fn is_held(record: &Utf8Path, pid: u32) -> bool {
    process::is_alive(pid) && !is_recycled(record, pid)
}

/// Whether a record has outlived its writer, and its pid is now another program's. CodeGraph itself
/// takes such a record for a live one. Only Linux shows enough to tell.
pub fn is_recycled(record: &Utf8Path, pid: u32) -> bool {
    let written = record.symlink_metadata().and_then(|found| found.modified());
    if !written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > FRESH)) {
        return false;
    }
    let Ok(command) = std::fs::read(format!("/proc/{pid}/cmdline")) else {
        return false;
    };
    if String::from_utf8_lossy(&command).contains("codegraph") {
        return false;
    }
    // A program that has CodeGraph as a library keeps the database open.
    let database = disk::canonical(&record.with_file_name("codegraph.db"));
    let mut open = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    !open.any(|file| file.path().read_link().is_ok_and(|target| target == database))
}

/// `renamed` is the value of [`FOLDER`], which counts only if it is a plain name.
pub fn folder_name(renamed: Option<&str>) -> &str {
    let is_a_name =
        |name: &&str| !matches!(*name, "" | ".") && !name.contains("..") && !name.contains(['/', '\\']);
    renamed.map(str::trim).filter(is_a_name).unwrap_or(".codegraph")
}

/// Whether a value of [`NO_DAEMON`] turns the daemon off.
pub fn is_direct(value: Option<&str>) -> bool {
    value.is_some_and(|value| !matches!(value, "" | "0") && !value.eq_ignore_ascii_case("false"))
}
