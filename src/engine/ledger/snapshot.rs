//! What was ours in a file at one moment, complete in itself so that it outlives the ledger's blob.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Claim, Holdings, Record, WayBack};
use crate::document::Format;
use crate::engine::File;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// Names no blob.
    pub holdings: Holdings,
    pub way_back: WayBack,
}

impl Snapshot {
    pub fn new(holdings: &Holdings, way_back: WayBack) -> Self {
        Self { holdings: Holdings { way_back: None, ..holdings.clone() }, way_back }
    }

    pub fn retain(&mut self, is_kept: impl Fn(&Claim) -> bool) {
        self.holdings.claims.retain(is_kept);
        let slots: HashSet<_> = self.holdings.claims.iter().map(|claim| &claim.slot).collect();
        self.way_back.earlier.retain(|slot, _| slots.contains(slot));
    }

    pub fn into_holdings(self, format: Format) -> Holdings {
        if self.holdings.claims.is_empty() {
            return Holdings::default();
        }
        Holdings { way_back: self.way_back.to_blob(&self.holdings.claims, format), ..self.holdings }
    }
}

impl Record {
    /// For a write that turns `done` into `pending`.
    pub fn of_write(file: &File, done: Holdings, pending: Holdings) -> Self {
        let (path, format) = (file.path.clone(), file.document.format());
        Self { path, format, locks: Vec::new(), backed_up: false, done, pending: Some(pending) }
    }
}
