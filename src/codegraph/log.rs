//! The log of prefetches: one line each of time, outcome, duration and folder, separated by tabs.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use schemars::JsonSchema;
use serde::Serialize;

use super::records;
use crate::report::json::spelled;
use crate::system::{disk, wait};

/// On reaching this, the older half goes.
pub const MAX_SIZE: u64 = 256 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    Ok,
    Empty,
    DaemonTimeout,
    DaemonError,
    SkippedNoDaemon,
    SkippedInitRunning,
}

/// The logged prefetches of one project.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Prefetches {
    pub log: String,
    /// How many ended in each way.
    pub outcomes: BTreeMap<String, usize>,
    /// Of those that gave an answer.
    pub median_ms: Option<u64>,
    /// The time and the outcome of the last.
    pub last: Option<String>,
}

fn path(state: &Utf8Path) -> Utf8PathBuf {
    state.join("prefetch.log")
}

pub fn append(state: &Utf8Path, outcome: Fate, took: Duration, folder: &Utf8Path) -> io::Result<()> {
    let time = humantime::format_rfc3339_millis(SystemTime::now().max(SystemTime::UNIX_EPOCH));
    let line = format!("{time}\t{}\t{}ms\t{}\n", spelled(outcome), took.as_millis(), escaped(folder));
    records::create_folder(state)?;
    let mut file = records::open_or_create(&path(state))?;
    // A line is not worth holding a subagent up for.
    if !wait::until(Duration::from_millis(100), || file.try_lock().is_ok()) {
        return Err(io::ErrorKind::WouldBlock.into());
    }
    let size = file.seek(SeekFrom::End(0))?;
    if size + line.len() as u64 > MAX_SIZE {
        let mut newer = Vec::new();
        file.seek(SeekFrom::Start(size.saturating_sub(MAX_SIZE / 2)))?;
        file.read_to_end(&mut newer)?;
        file.set_len(0)?;
        file.rewind()?;
        file.write_all(memchr::memchr(b'\n', &newer).map_or(&[], |end| &newer[end + 1..]))?;
    }
    file.write_all(line.as_bytes())
}

pub fn summarise(state: &Utf8Path, root: &Utf8Path) -> Prefetches {
    let bytes = disk::read(&path(state), MAX_SIZE * 2).unwrap_or_default();
    let mut summary = Prefetches { log: path(state).into(), ..Prefetches::default() };
    let (root, mut times) = (escaped(root), Vec::new());
    for line in String::from_utf8_lossy(&bytes).lines() {
        let [time, outcome, took, folder] = line.split('\t').collect::<Vec<_>>()[..] else { continue };
        if Utf8Path::new(folder).starts_with(&root) {
            *summary.outcomes.entry(outcome.to_owned()).or_default() += 1;
            summary.last = Some(format!("{time} {outcome}"));
            times.extend(
                took.trim_end_matches("ms").parse::<u64>().ok().filter(|_| outcome == spelled(Fate::Ok)),
            );
        }
    }
    times.sort_unstable();
    Prefetches { median_ms: times.get(times.len() / 2).copied(), ..summary }
}

fn escaped(folder: &Utf8Path) -> String {
    crate::report::printable(folder.as_str()).replace('\t', "\\t")
}
