//! Which projects' policies the user has agreed to, each as it was at that moment.

use std::collections::BTreeMap;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::engine::apply::state::State;
use crate::system::disk::{self, MEGABYTE};
use crate::system::finding::{Code, Finding};

pub const REMEDY: &str = "`reconcile trust` shows what it would do, and trusts it";
const FILE: &str = "trust.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Store {
    version: u32,
    /// The fingerprint of each policy, by the project's real path.
    #[serde(default)]
    projects: BTreeMap<Utf8PathBuf, String>,
}

fn load(state: &Utf8Path) -> Result<Store, Finding> {
    let path = state.join(FILE);
    let bytes = disk::optional(disk::read(&path, 16 * MEGABYTE))
        .map_err(|error| Finding::io("read the trusted projects", &path, &error))?;
    match bytes.map(|bytes| serde_json::from_slice::<Store>(&bytes)) {
        None => Ok(Store { version: VERSION, projects: BTreeMap::new() }),
        Some(Ok(store)) if store.version == VERSION => Ok(store),
        Some(_) => Err(Finding::error(
            Code::Trust,
            "the list of trusted projects is damaged, or from a newer release",
        )
        .at(&path)
        .help("upgrade reconcile, or delete the file and trust each project again")),
    }
}

pub fn fingerprint(state: &Utf8Path, root: &Utf8Path) -> Result<Option<String>, Finding> {
    Ok(load(state)?.projects.remove(root))
}

/// None withdraws the trust.
pub fn record(
    state: &Utf8Path,
    root: &Utf8Path,
    new: Option<String>,
    patience: Duration,
) -> Result<(), Finding> {
    if fingerprint(state, root)? == new {
        return Ok(());
    }
    let locked = State::lock(state, patience)?;
    let mut store = load(state)?;
    store.projects.remove(root);
    store.projects.extend(new.map(|new| (root.to_owned(), new)));
    locked.store(FILE, "the trusted projects", serde_json::to_vec(&store))
}
