//! Forgets the projects that have been deleted, but not those on a disk that is only unmounted.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::Ledger;
use crate::system::disk;

impl Ledger {
    pub fn forget_deleted_projects(&mut self) {
        let roots: BTreeSet<Utf8PathBuf> =
            self.claims().filter_map(|claim| claim.owner.project.clone()).collect();
        let (mut deleted, mut disks) = (BTreeSet::new(), BTreeMap::new());
        for root in roots {
            let known = self.disks.get(&root).copied();
            if is_deleted(&root, known) {
                deleted.insert(root);
                continue;
            }
            // A project can be a mount point itself, which is then empty while its disk is away.
            let current = if has_entries(&root) { disk::device(&root) } else { None };
            disks.extend(current.or(known).map(|disk| (root, disk)));
        }
        self.disks = disks;
        self.files.retain(|_, record| {
            record
                .claims()
                .any(|claim| claim.owner.project.as_ref().is_none_or(|root| !deleted.contains(root)))
                || record.claims().next().is_none()
        });
    }
}

/// Only if the folder that held the project is still there, on the same disk.
fn is_deleted(root: &Utf8Path, disk: Option<u64>) -> bool {
    let is_missing = matches!(disk::optional(root.symlink_metadata()), Ok(None));
    let Some(parent) = root.parent().filter(|parent| is_missing && parent.is_dir()) else {
        return false;
    };
    match disk {
        Some(disk) => disk::device(parent) == Some(disk),
        None => has_entries(parent),
    }
}

fn has_entries(folder: &Utf8Path) -> bool {
    folder.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}
