//! Builds, repairs and syncs an index. CodeGraph exits with 0 from builds that built nothing, so
//! each is judged by the index that it leaves.

use std::fs;
use std::io::{self, ErrorKind};

use serde_json::Value;

use super::daemon;
use super::database::{self, Condition};
use super::program::CodeGraph;
use super::site::{self, BUILD_MARK, DATABASE, Site, WRITE_LOCK};
use crate::system::disk;
use crate::system::durable::{self, Access};

/// A session's daemon syncs as it starts, and so takes the lock at about the time that we want it.
const SYNC_ATTEMPTS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Remedy {
    /// Removes the database and builds a new one. It is the only way past one that is not SQLite.
    Init,
    /// Rebuilds in place, after stopping the daemon. It fails beside a server in direct mode.
    Reindex,
    /// Completes an `init` that lost the lock to a server that started at the same moment.
    Sync,
}

pub fn build(codegraph: &CodeGraph) -> Result<(), String> {
    let site = codegraph.site;
    if !site.holds(DATABASE) {
        return create(codegraph);
    }
    take_turn(codegraph)?;
    if site.condition() != Condition::Damaged && verify(codegraph, None).is_ok() {
        // What was cut short was only a sync, or someone else has finished the build.
        return remedy(codegraph, &[Remedy::Sync, Remedy::Reindex, Remedy::Init]);
    }
    rebuild(codegraph)
}

/// A build that never began leaves nothing, least of all a folder that would opt the project in.
fn create(codegraph: &CodeGraph) -> Result<(), String> {
    let site = codegraph.site;
    let had_folder = site.folder.exists();
    let built = remedy(codegraph, &[Remedy::Init, Remedy::Sync, Remedy::Reindex]);
    if built.is_err() && !site.holds(DATABASE) {
        fs::remove_file(site.folder.join(BUILD_MARK)).ok();
        if !had_folder {
            fs::remove_dir(&site.folder).ok();
        }
    }
    built
}

pub fn rebuild(codegraph: &CodeGraph) -> Result<(), String> {
    // A daemon would go on reading a database that was removed under it.
    match daemon::greet(codegraph.site) {
        Ok(_) => remedy(codegraph, &[Remedy::Reindex, Remedy::Init, Remedy::Sync]),
        Err(_) => remedy(codegraph, &[Remedy::Init, Remedy::Sync, Remedy::Reindex]),
    }
}

/// Tries one after the other until the index is whole. The first failure is the telling one.
fn remedy(codegraph: &CodeGraph, remedies: &[Remedy]) -> Result<(), String> {
    let site = codegraph.site;
    let in_folder = |error: io::Error| format!("cannot write in {}: {error}", site.folder);
    mark(site).map_err(in_folder)?;
    let mut first = None;
    for &remedy in remedies {
        let ran = match remedy {
            Remedy::Init => {
                if site.holds(DATABASE) {
                    take_turn(codegraph)?;
                }
                clear(site).map_err(in_folder)?;
                // With `-y` it would install git hooks wherever it cannot watch files.
                codegraph.run(&["init"]).map(drop)
            }
            // Without a database of its own, a sync would go up to the parent's.
            _ if examine(site) != Condition::Whole && remedy == Remedy::Sync => continue,
            Remedy::Sync => sync(codegraph),
            Remedy::Reindex if !site.holds(DATABASE) || daemon::stranger(site).is_some() => continue,
            Remedy::Reindex => take_turn(codegraph).and_then(|()| codegraph.run(&["index", "-q"]).map(drop)),
        };
        let verdict = take_turn(codegraph).and_then(|()| verify(codegraph, ran.is_ok().then_some(remedy)));
        match (ran, verdict) {
            // An index can pass for complete and still be too damaged to sync.
            (Err(reason), _) if remedy != Remedy::Init => first.get_or_insert(reason),
            (_, Ok(())) => return fs::remove_file(site.folder.join(BUILD_MARK)).map_err(in_folder),
            (Err(reason), _) | (_, Err(reason)) => first.get_or_insert(reason),
        };
        if codegraph.time_left().is_err() {
            return Err(codegraph.too_slow() + "; run `codegraph index` yourself, which has no limit");
        }
    }
    Err(first.unwrap_or_default())
}

pub fn sync(codegraph: &CodeGraph) -> Result<(), String> {
    let mut attempt = 1;
    loop {
        take_turn(codegraph)?;
        if !codegraph.site.holds(DATABASE) {
            return Err("the database is gone".to_owned());
        }
        // With `-q` it would fail without a reason.
        match codegraph.run(&["sync"]) {
            Err(reason) if attempt < SYNC_ATTEMPTS && reason.to_lowercase().contains("lock") => attempt += 1,
            Ok(_) if examine(codegraph.site) == Condition::Damaged => return Err(MALFORMED.to_owned()),
            result => return result.map(drop),
        }
    }
}

/// Waits for a live writer, and clears away what only seems to be one.
fn take_turn(codegraph: &CodeGraph) -> Result<(), String> {
    codegraph.wait_for_writer()?;
    codegraph.site.release_recycled()
}

const MALFORMED: &str = "the database is malformed";

/// In SQLite's words and CodeGraph's. A full disk or a held lock is no reason to throw an index away.
pub fn tells_of_damage(reason: &str) -> bool {
    ["malformed", "not a database", "no such table", "not initialized"]
        .iter()
        .any(|words| reason.contains(words))
}

/// Asks CodeGraph whether the index is whole. `succeeded` is what has just ended well.
fn verify(codegraph: &CodeGraph, succeeded: Option<Remedy>) -> Result<(), String> {
    let site = codegraph.site;
    match examine(site) {
        Condition::Whole | Condition::Unfinished => {}
        Condition::Missing => return Err("codegraph left no database".to_owned()),
        Condition::Damaged | Condition::Foreign => return Err(MALFORMED.to_owned()),
    }
    let printed = codegraph.run(&["status", "-j"])?;
    let status = printed.lines().rev().find_map(|line| serde_json::from_str::<Value>(line).ok());
    let status = status.ok_or("`codegraph status -j` printed no JSON")?;
    if status["initialized"] != true
        || status["projectPath"].as_str().map(site::identity) != Some(site.identity())
    {
        return Err("codegraph left a database without an index".to_owned());
    }
    match status["index"]["state"].as_str() {
        Some("complete") => Ok(()),
        // A sync adds every file that is missing, but leaves these two states as they are.
        None | Some("partial") if succeeded == Some(Remedy::Sync) => Ok(()),
        state => Err(format!("codegraph left the index in the state \"{}\"", state.unwrap_or("unbuilt"))),
    }
}

fn examine(site: &Site) -> Condition {
    database::examine(&site.folder.join(DATABASE)).condition
}

fn mark(site: &Site) -> io::Result<()> {
    durable::create_folder(&site.folder, Access::Plain)?;
    match durable::create_new(&site.folder.join(BUILD_MARK), Access::Plain) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// The database goes last, so that a new one never meets the old one's log.
fn clear(site: &Site) -> io::Result<()> {
    let names = [WRITE_LOCK, "codegraph.db-wal", "codegraph.db-shm", "codegraph.db-journal", DATABASE];
    names.iter().try_for_each(|name| disk::optional(fs::remove_file(site.folder.join(name))).map(drop))
}
