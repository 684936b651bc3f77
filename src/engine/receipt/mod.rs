//! The receipt: the claims of one policy on files of its own checkout, in a file that is committed with
//! them. For those files it decides what is ours, so that every clone plans alike. The ledger adds only
//! what a slot held before.

mod adopt;
mod checkout;
mod follow;
mod line;
mod read;
pub mod text;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::ledger::{Claim, Ledger};
use super::plan::{Plan, Purpose};
use super::{Bounds, File, Files, Owner};
use crate::document::Slot;
use crate::system::finding::Finding;
pub use checkout::Checkout;
pub use follow::Update;

/// Where a policy's receipt belongs, and whom it speaks for in this run.
pub struct Place<'a> {
    /// Its folder is named without links.
    pub path: Utf8PathBuf,
    /// One for each harness, with all its folders.
    pub owners: Vec<Owner>,
    /// Set for a project's policy.
    pub bounds: Option<&'a Bounds>,
    /// Without a say it only loses the lines of what this machine takes back.
    pub has_say: bool,
}

pub struct Receipt<'a> {
    place: Place<'a>,
    checkout: Checkout,
    file: Rc<File>,
    /// Its path in the checkout, by which the ledger's claims know it.
    name: String,
    lines: BTreeSet<String>,
    /// Not the planner's, since a line chooses the format in which its file is read.
    files: Files,
    /// The lines that this run answers for, by the real paths of their files.
    listed: BTreeMap<String, Listed>,
    /// The files with a line that this run cannot judge.
    unjudged: HashSet<String>,
    /// The harnesses that have no part in the run, and a listed file that the checkout lacks.
    bereft: HashSet<String>,
    findings: Vec<Finding>,
}

struct Listed {
    /// Under the name by which the harness knows it.
    file: Rc<File>,
    lines: Vec<(String, Meaning)>,
}

/// What a line amounts to, given its file as it is today.
enum Meaning {
    Claim(Claim),
    /// We created this container, or the file.
    Created(Slot),
    /// The file no longer holds what the line speaks of.
    Lapsed,
}

/// Has `plan` work from the ledger as the receipts correct it, and adds what then becomes of them.
pub fn around(
    receipts: &[Receipt],
    ledger: &Ledger,
    purpose: Purpose,
    plan: impl FnOnce(&Ledger) -> Plan,
) -> Plan {
    if receipts.is_empty() {
        return plan(ledger);
    }
    let mut corrected = ledger.clone();
    let mut disowned = Vec::new();
    for receipt in receipts {
        disowned.extend(receipt.adopt(&mut corrected));
    }
    let mut plan = plan(&corrected);
    if plan.is_void() {
        return plan;
    }
    // Filed at once, or another policy would later take a person's entry for ours. What the planner
    // has to file comes later, and so prevails.
    let filed = disowned.into_iter().map(|real| (real.clone(), corrected.files.get(&real).cloned()));
    plan.bookkeeping.splice(..0, filed);
    for receipt in receipts {
        if let Err(finding) = receipt.follow(&corrected, purpose, &mut plan) {
            return Plan::failed(finding);
        }
    }
    plan
}

impl Place<'_> {
    fn owner(&self, harness: &str) -> Option<&Owner> {
        self.owners.iter().find(|owner| owner.harness == harness)
    }

    fn speaks_for(&self, owner: &Owner) -> bool {
        self.owner(&owner.harness).is_some() && owner.is_of(self.bounds.map(|bounds| &*bounds.root))
    }

    /// The folders below which the harnesses know their files.
    fn bases(&self) -> Vec<&Utf8Path> {
        match self.bounds {
            Some(bounds) => vec![&bounds.root],
            None => self.owners.iter().flat_map(|owner| &owner.folders).map(Utf8PathBuf::as_path).collect(),
        }
    }

    /// A file's path below the nearest of those folders, which is the same on every machine.
    fn name_of<'p>(&self, path: &'p Utf8Path) -> Option<&'p Utf8Path> {
        let names = self.bases().into_iter().filter_map(|base| path.strip_prefix(base).ok());
        names.min_by_key(|name| name.as_str().len())
    }
}

impl Receipt<'_> {
    pub fn misses_a_file_of(&self, harness: &str) -> bool {
        self.place.bounds.is_none() && self.bereft.contains(harness)
    }

    fn covers(&self, real: &Utf8Path) -> bool {
        self.place.bounds.is_none_or(|bounds| bounds.holds(real)) && self.checkout.holds(real)
    }
}

/// A relative path as a receipt spells it on every system.
fn portable(path: &Utf8Path) -> String {
    path.iter().collect::<Vec<_>>().join("/")
}
