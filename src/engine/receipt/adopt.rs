//! Corrects the ledger by a receipt: other clones' claims come in, and those that they gave up go.

use std::collections::BTreeSet;
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::{Listed, Meaning, Receipt};
use crate::document::Slot;
use crate::engine::File;
use crate::engine::ledger::{Blobs, Claim, Holdings, Ledger, Record, WayBack};

impl Receipt<'_> {
    /// Returns the files in which an entry has stopped being ours, although it is still there.
    pub(super) fn adopt(&self, ledger: &mut Ledger) -> Vec<String> {
        if !self.place.has_say {
            return Vec::new();
        }
        let once_listed = ledger.files.iter().filter(|(real, record)| {
            record.claims().any(|claim| self.has_listed(claim)) && self.covers(real.as_str().into())
        });
        let reals: BTreeSet<_> =
            once_listed.map(|(real, _)| real).chain(self.listed.keys()).cloned().collect();
        let mut disowned = Vec::new();
        for real in reals.into_iter().filter(|real| !ledger.unknown.contains_key(real)) {
            let (listed, record) = (self.listed.get(&real), ledger.files.get(&real));
            let read = |record: &Record| self.files.read(real.as_str().into(), record.format).ok();
            let Some(file) = listed.map(|listed| listed.file.clone()).or_else(|| read(record?)) else {
                continue;
            };
            let own = record.map(|record| record.holdings(&file.document, &ledger.blobs).into_owned());
            let (done, has_disowned) = self.correct(own.unwrap_or_default(), &file, listed, &ledger.blobs);
            if has_disowned {
                disowned.push(real.clone());
            }
            match ledger.files.get_mut(&real) {
                Some(record) => {
                    // It stays pending, so that the run still clears away what a crash has left.
                    record.pending = record.pending.is_some().then(|| done.clone());
                    record.done = done;
                }
                None if done.claims.is_empty() => {}
                None => {
                    let (path, format) = (file.path.clone(), file.document.format());
                    let record =
                        Record { path, format, locks: Vec::new(), backed_up: false, done, pending: None };
                    ledger.files.insert(real, record);
                }
            }
        }
        disowned
    }

    fn has_listed(&self, claim: &Claim) -> bool {
        claim.receipt.as_ref() == Some(&self.name) && self.place.speaks_for(&claim.owner)
    }

    fn correct(
        &self,
        mut own: Holdings,
        file: &File,
        listed: Option<&Listed>,
        blobs: &Blobs,
    ) -> (Holdings, bool) {
        let mut theirs = listed.map(Listed::claims).unwrap_or_default();
        // Deleting the receipt takes nothing from the machine that wrote the file last.
        let decides = !self.unjudged.contains(file.real.as_str())
            && (self.file.document.exists() || !own.fit(&file.document));
        let (mut claims, mut changed, mut has_disowned) = (Vec::new(), Vec::new(), false);
        for claim in &own.claims {
            match theirs.get(&claim.slot).copied() {
                Some(line) if claim.is_same_edit(line) => {
                    theirs.swap_remove(&claim.slot);
                    claims.push(self.confirmed(claim, line));
                }
                Some(_) => {}
                None if decides && self.has_listed(claim) && claim.stands(&file.document) => {
                    changed.push(claim.slot.clone());
                    has_disowned = true;
                }
                None => claims.push(claim.clone()),
            }
        }
        // Claims are taken back last to first, and what lies inside a slot has to go before it.
        theirs.sort_by_cached_key(|slot, _| slot.containers().len());
        changed.extend(theirs.keys().map(|&slot| slot.clone()));
        claims
            .extend(theirs.values().map(|&line| Claim { receipt: Some(self.name.clone()), ..line.clone() }));
        if !changed.is_empty() {
            // What this machine knows of those slots, and of the file's first bytes, is of another history.
            let format = file.document.format();
            let mut way_back = WayBack::read(&own, format, blobs).ok().flatten().unwrap_or_default();
            for slot in &changed {
                way_back.earlier.swap_remove(slot);
            }
            way_back.original = None;
            (own.way_back, own.left) = (way_back.to_blob(&claims, format), None);
        }
        let mut containers: IndexSet<_> = own.containers.into_iter().collect();
        for (_, meaning) in listed.iter().flat_map(|listed| &listed.lines) {
            match meaning {
                Meaning::Created(Slot::File) => own.created = true,
                Meaning::Created(container) => _ = containers.insert(container.clone()),
                _ => {}
            }
        }
        (Holdings { claims, containers: containers.into_iter().collect(), ..own }, has_disowned)
    }

    /// A claim that both have. The harness may reach the file through another folder than it did then.
    fn confirmed(&self, claim: &Claim, line: &Claim) -> Claim {
        let has_moved = match (&claim.owner.folders[..], self.place.owner(&claim.owner.harness)) {
            ([folder], Some(today)) => !today.folders.contains(folder),
            _ => false,
        };
        let owner = Rc::clone(if has_moved { &line.owner } else { &claim.owner });
        Claim { owner, receipt: Some(self.name.clone()), ..claim.clone() }
    }
}

impl Listed {
    /// After a merge two lines can speak of one slot. The one that keeps its value then counts.
    fn claims(&self) -> IndexMap<&Slot, &Claim> {
        let mut claims = IndexMap::<&Slot, &Claim>::new();
        for (_, meaning) in &self.lines {
            if let Meaning::Claim(claim) = meaning
                && claims.get(&claim.slot).is_none_or(|other| !other.replaced)
            {
                claims.insert(&claim.slot, claim);
            }
        }
        claims
    }
}

impl Claim {
    pub(super) fn is_same_edit(&self, other: &Self) -> bool {
        (&self.wrote, self.replaced, self.whole, self.on_delete)
            == (&other.wrote, other.replaced, other.whole, other.on_delete)
    }
}
