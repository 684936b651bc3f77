//! The ledger as a file: one JSON object, on two lines.
//!
//! Most records hold only removals, which matter to a restore and to the next write of their file.
//! They stand under `dormant` on the second line, which a run with nothing to do never reads. The
//! first line gives that line's length, so that a truncated file is noticed all the same.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Read};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::ledger::{Claim, Ledger, Memory, Record};
use crate::disk::{self, Links, MEGABYTE};
use crate::finding::Finding;

const VERSION: u32 = 1;
const MAX_SIZE: u64 = 512 * MEGABYTE;

#[derive(Serialize, Deserialize)]
struct Stored<Records> {
    version: u32,
    #[serde(default)]
    memory: Memory,
    #[serde(default)]
    folders: BTreeSet<Utf8PathBuf>,
    files: Records,
    #[serde(default)]
    rest: u64,
    #[serde(default, skip_serializing)]
    dormant: BTreeMap<String, Record>,
}

type Owned = Stored<BTreeMap<String, Record>>;

impl Record {
    fn is_dormant(&self) -> bool {
        self.pending.is_none() && !self.done.created && self.done.claims.iter().all(Claim::is_removal)
    }
}

impl Ledger {
    pub const FILE: &str = "ledger.json";

    pub fn to_bytes(&self) -> serde_json::Result<Vec<u8>> {
        let (dormant, files): (BTreeMap<_, _>, BTreeMap<_, _>) =
            self.files.iter().partition(|(_, record)| record.is_dormant());
        let rest = if dormant.is_empty() {
            "}".to_owned()
        } else {
            format!(r#","dormant":{}}}"#, serde_json::to_string(&dormant)?)
        };
        let (memory, folders) = (self.memory.clone(), self.folders.clone());
        let mut bytes = serde_json::to_vec(&Stored {
            version: VERSION,
            memory,
            folders,
            files,
            rest: rest.len() as u64,
            dormant: BTreeMap::new(),
        })?;
        bytes.pop();
        Ok([&bytes[..], b"\n", rest.as_bytes()].concat())
    }

    /// Enough to tell whether there is anything to do. A file that is not as we write it is read whole.
    pub fn glance(state: &Utf8Path) -> Result<Self, Finding> {
        let first_line = || -> io::Result<Option<Owned>> {
            let file = disk::open(&state.join(Self::FILE), Links::Follow)?;
            let (size, mut line) = (file.metadata()?.len(), Vec::new());
            BufReader::new(file.take(size.min(MAX_SIZE))).read_until(b'\n', &mut line)?;
            let length = line.len() as u64;
            line.push(b'}');
            let stored: Owned = serde_json::from_slice(&line)?;
            // A first line that is cut just before `rest` also parses.
            let is_whole = stored.rest > 0 && size.checked_sub(length) == Some(stored.rest);
            Ok((stored.version == VERSION && is_whole).then_some(stored))
        };
        match first_line() {
            Ok(Some(stored)) => Ok(Self { is_partial: stored.rest > 1, ..stored.into() }),
            _ => Self::load(state),
        }
    }

    /// One that cannot be read stops the run: writing on would take our edits for the user's own.
    pub fn load(state: &Utf8Path) -> Result<Self, Finding> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let path = state.join(Self::FILE);
        let bytes = disk::optional(disk::read(&path, MAX_SIZE))
            .map_err(|error| Finding::io("read the ledger", &path, &error))?;
        let Some(bytes) = bytes else {
            return Ok(Self::default());
        };
        let problem = match serde_json::from_slice::<Owned>(&bytes) {
            Ok(stored) if stored.version == VERSION => return Ok(stored.into()),
            Ok(_) => "its version is unknown".to_owned(),
            Err(error) if error.is_eof() => "it ends too early".to_owned(),
            Err(error) => format!("it makes no sense at line {}, column {}", error.line(), error.column()),
        };
        let finding = match serde_json::from_slice(&bytes) {
            Ok(Versioned { version }) if version > VERSION.into() => Finding::error(
                "ledger",
                format!("the ledger has version {version}, and this reconcile reads up to version {VERSION}"),
            )
            .help("upgrade reconcile; nothing was changed"),
            _ => Finding::error("ledger", format!("the ledger is damaged: {problem}")).help(format!(
                "move it away to start afresh: earlier edits then stay, and --policy is forgotten. Each file as it was before its very first change is in {}",
                state.join("backups")
            )),
        };
        Err(finding.at(&path))
    }
}

impl From<Owned> for Ledger {
    fn from(Stored { memory, folders, mut files, mut dormant, .. }: Owned) -> Self {
        files.append(&mut dormant);
        Self { memory, folders, files, is_partial: false }
    }
}
