//! What the preflight keeps for verification: the checkout as it was, and the briefs as they read.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::language::Lane;
use super::snapshot::Snapshot;
use crate::engine::apply::state;
use crate::system::disk::{self, MEGABYTE, short_digest};
use crate::system::durable::{self, Access, Like};
use crate::system::finding::{Code, Finding};

const VERSION: u32 = 1;
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u32,
    /// The digest of the stored record, which therefore cannot be replaced or edited unnoticed.
    #[serde(skip)]
    pub id: String,
    /// The text of each brief that was checked along with this one.
    pub briefs: BTreeMap<Utf8PathBuf, String>,
    /// The text of their files.
    pub originals: BTreeMap<String, String>,
    pub snapshot: Snapshot,
}

impl Record {
    /// Records the checkout, and stores that under the name of each lane.
    pub fn make(root: &Utf8Path, state: &Utf8Path, lanes: &[&Lane]) -> Result<Self, Finding> {
        let folder = folder(state)?;
        forget_old(&folder);
        let files = || lanes.iter().flat_map(|lane| lane.brief.files());
        let mut record = Self {
            version: VERSION,
            id: String::new(),
            briefs: lanes.iter().map(|lane| (lane.path.clone(), lane.file.text.to_string())).collect(),
            originals: files().filter_map(|name| Some((name.to_owned(), text(&root.join(name))?))).collect(),
            snapshot: Snapshot::take(root, state, files(), &Snapshot::default())?,
        };
        let mut save = || -> io::Result<()> {
            let bytes = serde_json::to_vec(&record)?;
            record.id = short_digest(&bytes);
            let mut paths = lanes.iter().map(|lane| place(root, state, &lane.path));
            paths.try_for_each(|path| durable::replace(&path, &bytes, Like::New(Access::Private)))
        };
        save().map_err(|error| Finding::io("write the record", &folder, &error))?;
        Ok(record)
    }

    pub fn load(root: &Utf8Path, state: &Utf8Path, brief: &Utf8Path) -> Result<Option<Self>, Finding> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let path = place(root, state, brief);
        let bytes = disk::optional(disk::read(&path, 2048 * MEGABYTE));
        let Some(bytes) = bytes.map_err(|error| Finding::io("read the record", &path, &error))? else {
            return Ok(None);
        };
        let refuse = |message: String| Finding::error(Code::RecordUnreadable, message).at(&path);
        match (serde_json::from_slice(&bytes), serde_json::from_slice::<Self>(&bytes)) {
            (Ok(Versioned { version }), _) if version > VERSION => {
                let message =
                    format!("the record has version {version}, and this reconcile reads up to {VERSION}");
                Err(refuse(message).help("upgrade reconcile"))
            }
            (_, Ok(record)) if record.briefs.contains_key(brief) => {
                Ok(Some(Self { id: short_digest(&bytes), ..record }))
            }
            _ => Err(refuse("the record is damaged".to_owned())
                .help("review the work with `git diff`; `reconcile brief check` starts a new record")),
        }
    }

    /// What was changed before this record was made can no longer be held against a child.
    pub fn supersedes(&self, earlier: &Self) -> Option<Finding> {
        let (old, new) = (&earlier.snapshot, &self.snapshot);
        let names: BTreeSet<_> = old.files.keys().chain(new.files.keys()).collect();
        let changed: Vec<_> = names.into_iter().filter(|name| old.digest(name) != new.digest(name)).collect();
        let message = format!(
            "this replaces the record {}, so the changes to {} since then will not be judged",
            earlier.id,
            super::scope::some(&changed)
        );
        (!changed.is_empty()).then(|| Finding::note(Code::RecordReplaced, message))
    }

    /// The briefs as they read when they were checked.
    pub fn lanes(&self) -> Result<Vec<Lane>, Finding> {
        self.briefs.iter().map(|(path, text)| Lane::parse(path, text.clone().into_bytes())).collect()
    }
}

/// The private folder of all that briefs keep.
pub fn folder(state: &Utf8Path) -> Result<Utf8PathBuf, Finding> {
    let folder = state.join("briefs");
    state::create_inside(state, &folder)
        .map_err(|error| Finding::io("use the state folder", state, &error))?;
    Ok(folder)
}

/// The content of a file that is text of a reasonable size.
pub fn text(path: &Utf8Path) -> Option<String> {
    disk::read_text(path, 4 * MEGABYTE)
}

fn place(root: &Utf8Path, state: &Utf8Path, brief: &Utf8Path) -> Utf8PathBuf {
    state.join("briefs").join(format!("{}.json", short_digest(format!("{root}\0{brief}"))))
}

fn forget_old(folder: &Utf8Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let written = entry.metadata().and_then(|metadata| metadata.modified());
        if written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
            fs::remove_file(entry.path()).ok();
        }
    }
}
