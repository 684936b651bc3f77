//! The ledger as a file: one JSON object.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Blob, Blobs, Ledger, Memory, Record};
use crate::document::Format;
use crate::engine::Lock;
use crate::system::disk::{self, MEGABYTE};
use crate::system::finding::{Code, Finding};

const VERSION: u64 = 2;
const MAX_SIZE: u64 = 512 * MEGABYTE;

/// Reads a ledger of version 1, given its bytes and the state folder.
pub type Upgrade = fn(&[u8], &Utf8Path) -> serde_json::Result<Ledger>;

#[derive(Serialize, Deserialize)]
struct Stored<Entry> {
    version: u64,
    #[serde(default)]
    memory: Memory,
    #[serde(default)]
    folders: BTreeSet<Utf8PathBuf>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    disks: BTreeMap<Utf8PathBuf, u64>,
    files: BTreeMap<String, Entry>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Entry<'a> {
    Known(&'a Record),
    Unknown(&'a Value),
}

impl Ledger {
    pub const FILE: &str = "ledger.json";

    pub fn to_bytes(&self) -> serde_json::Result<Vec<u8>> {
        let known = self.files.iter().map(|(real, record)| (real.clone(), Entry::Known(record)));
        let unknown = self.unknown.iter().map(|(real, record)| (real.clone(), Entry::Unknown(record)));
        serde_json::to_vec(&Stored {
            version: VERSION,
            memory: self.memory.clone(),
            folders: self.folders.clone(),
            disks: self.disks.clone(),
            files: known.chain(unknown).collect(),
        })
    }

    /// The blobs of the records that this release understands.
    pub fn named_blobs(&self) -> impl Iterator<Item = &Blob> {
        self.files.values().flat_map(Record::states).filter_map(|holdings| holdings.way_back.as_ref())
    }

    /// One that cannot be read stops the run: writing on would take our edits for the user's own.
    pub fn load(state: &Utf8Path, upgrade: Upgrade) -> Result<Self, Finding> {
        let path = state.join(Self::FILE);
        let bytes = disk::optional(disk::read(&path, MAX_SIZE))
            .map_err(|error| Finding::io("read the ledger", &path, &error))?;
        let ledger = match bytes {
            Some(bytes) => parse(&bytes, upgrade, state).map_err(|finding| finding.at(&path))?,
            None => Self::default(),
        };
        Ok(Self { blobs: Blobs::in_state(state), ..ledger })
    }
}

fn parse(bytes: &[u8], upgrade: Upgrade, state: &Utf8Path) -> Result<Ledger, Finding> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    if let Ok(text) = str::from_utf8(bytes)
        && let Ok(Stored { version: VERSION, memory, folders, disks, files }) = serde_json::from_str(text)
    {
        return Ok(Ledger { memory, folders, disks, files, ..Ledger::default() });
    }
    let damaged = |problem: String| {
        Finding::error(Code::Ledger, format!("the ledger is damaged: {problem}")).help(format!(
            "move it away to start afresh: earlier edits then stay, and --policy is forgotten. Each file as it was before its very first change is in {}",
            state.join("backups")
        ))
    };
    let senseless = |error: serde_json::Error| {
        let place = format!("it makes no sense at line {}, column {}", error.line(), error.column());
        damaged(if error.is_eof() { "it ends too early".to_owned() } else { place })
    };
    match serde_json::from_slice::<Versioned>(bytes).map_err(senseless)?.version {
        0 => Err(damaged("its version is unknown".to_owned())),
        1 => upgrade(bytes, state).map_err(senseless),
        VERSION => with_unknown_records(bytes).map_err(senseless),
        version => {
            let message =
                format!("the ledger has version {version}, and this reconcile reads up to version {VERSION}");
            Err(Finding::error(Code::Ledger, message).help("upgrade reconcile; nothing was changed"))
        }
    }
}

fn with_unknown_records(bytes: &[u8]) -> serde_json::Result<Ledger> {
    let Stored::<Value> { memory, folders, disks, files, .. } = serde_json::from_slice(bytes)?;
    let mut ledger = Ledger { memory, folders, disks, ..Ledger::default() };
    for (real, record) in files {
        let (format, locks) = (&record["format"], &record["locks"]);
        let is_unknown = (format.is_string() && Format::deserialize(format).is_err())
            || (locks.is_array() && Vec::<Lock>::deserialize(locks).is_err());
        if is_unknown {
            ledger.unknown.insert(real, record);
        } else {
            ledger.files.insert(real, serde_json::from_str(&record.to_string())?);
        }
    }
    Ok(ledger)
}
