//! Forgets the projects that have been deleted, but not those on a disk that is only unmounted.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::{Claim, Ledger};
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
        let is_orphan = |claim: &Claim| claim.owner.project.as_ref().is_some_and(|it| deleted.contains(it));
        self.files.retain(|_, record| record.claims().next().is_none() || !record.claims().all(is_orphan));
    }
}

/// Only if what is left of the project's path lies on the disk that the project was on.
fn is_deleted(root: &Utf8Path, disk: Option<u64>) -> bool {
    let is_missing = |path: &Utf8Path| matches!(disk::optional(path.symlink_metadata()), Ok(None));
    is_missing(root)
        && match disk {
            Some(_) => root.ancestors().find(|path| !is_missing(path)).and_then(disk::device) == disk,
            None => root.parent().is_some_and(has_entries),
        }
}

fn has_entries(folder: &Utf8Path) -> bool {
    folder.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}
