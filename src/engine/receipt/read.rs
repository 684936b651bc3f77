//! Reads a receipt, and finds out from the live files what each line means today.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use super::line::{self, Line};
use super::{Checkout, Listed, Meaning, Place, Receipt, portable, text};
use crate::document::{Document, Fault, Format, Slot};
use crate::engine::ledger::{Claim, Mark};
use crate::engine::{File, Files, OnDelete, Owner};
use crate::system::finding::Finding;

/// For a file and a slot that lacks its value, the slots that it may stand for, by digest. A long list
/// is then gone through once, and not once for each of its lines.
type Candidates = HashMap<(String, Slot), Option<HashMap<String, Slot>>>;

impl<'a> Receipt<'a> {
    /// None outside a checkout. One that does not exist yet has no lines.
    pub fn read(place: Place<'a>) -> Result<Option<Self>, Finding> {
        let Some(checkout) = Checkout::of(&place.path) else { return Ok(None) };
        if place.bounds.is_some_and(|bounds| !bounds.root.starts_with(&checkout.top)) {
            return Ok(None);
        }
        let files = Files::default();
        let file = files.read(&place.path, Format::Whole)?;
        let lines = text::parse(&file)?;
        let mut receipt = Self {
            name: portable(place.path.strip_prefix(&checkout.top).unwrap_or(&place.path)),
            place,
            checkout,
            file,
            lines: lines.iter().map(|(text, _)| text.clone()).collect(),
            files,
            listed: Default::default(),
            unjudged: Default::default(),
            bereft: Default::default(),
            findings: Vec::new(),
        };
        let (mut reached, mut candidates) = (HashMap::new(), Candidates::new());
        for (text, line) in lines {
            let real = below(&receipt.checkout.top, &line.file);
            let Some(owner) = receipt.place.owner(&line.harness) else {
                if line.wrote.is_some() && !real.exists() {
                    receipt.bereft.insert(line.harness);
                }
                continue;
            };
            let owner = Owner { folders: owner.folders.iter().take(1).cloned().collect(), ..owner.clone() };
            let file = reached
                .entry((line.file.clone(), line.name.clone()))
                .or_insert_with(|| receipt.reach(&line, &real));
            let Some(file) = file.clone().filter(|_| !matches!(line.slot, Slot::Unknown(_))) else {
                receipt.unjudged.insert(real.into_string());
                continue;
            };
            match meaning(&line, owner, &file.document, &mut candidates) {
                Ok(meaning) => {
                    let listed = receipt.listed.entry(real.into_string());
                    listed.or_insert(Listed { file, lines: Vec::new() }).lines.push((text, meaning));
                }
                Err(fault) => {
                    receipt.findings.push(file.finding(fault).harness(&line.harness));
                    receipt.unjudged.insert(real.into_string());
                }
            }
        }
        Ok(Some(receipt))
    }

    /// The line's file, if a harness of this run knows it by the line's name. One that is not linked on
    /// this machine has no wants here, and would lose all that the policy still wants in it.
    fn reach(&self, line: &Line, real: &Utf8Path) -> Option<Rc<File>> {
        let format = Format::deserialize(&line.format).ok()?;
        if !self.covers(real) {
            return None;
        }
        let paths = self.place.bases().into_iter().map(|base| below(base, &line.name));
        paths.filter_map(|path| self.files.read(&path, format).ok()).find(|file| file.real == real)
    }
}

fn below(folder: &Utf8Path, portable: &str) -> Utf8PathBuf {
    Utf8Path::new(portable).iter().fold(folder.to_owned(), |path, part| path.join(part))
}

fn meaning(line: &Line, owner: Owner, document: &Document, known: &mut Candidates) -> Result<Meaning, Fault> {
    if !document.exists() {
        return Ok(Meaning::Lapsed);
    }
    let Some(rule) = line.rule.clone() else {
        return Ok(Meaning::Created(line.slot.clone()));
    };
    let digest = |mark: &Mark| line::digest(&line.file, mark);
    let candidates = match known.entry((line.file.clone(), line.slot.clone())) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(place) => place.insert(
            line::candidates(&line.slot, document)?
                .map(|all| all.into_iter().map(|(slot, value)| (digest(&Mark::of(&value)), slot)).collect()),
        ),
    };
    let slot = match candidates {
        Some(candidates) => line.wrote.as_ref().and_then(|wrote| candidates.get(wrote)),
        None => Some(&line.slot),
    };
    let Some(slot) = slot.cloned() else { return Ok(Meaning::Lapsed) };
    let live = document.get(&slot)?.as_ref().map(Mark::of);
    let stands = if line.whole || candidates.is_some() {
        live.is_some()
    } else {
        live.as_ref().map(digest) == line.wrote
    };
    // The claim on a hook that is gone is all that tells an edited version of it from someone's own.
    let is_missing_hook = matches!(slot, Slot::Hook { .. }) && live.is_none();
    if !stands && !is_missing_hook {
        return Ok(Meaning::Lapsed);
    }
    Ok(Meaning::Claim(Claim {
        slot,
        owner: Rc::new(owner),
        rule,
        wrote: if line.whole || is_missing_hook { line.wrote.clone().map(Mark::stored) } else { live },
        // Whatever empties a slot has replaced something.
        replaced: line.replaced || line.wrote.is_none(),
        whole: line.whole,
        on_delete: if line.stays { OnDelete::Leave } else { OnDelete::TakeBack },
        orphaned: false,
        glue: line.glue,
        references: 0,
        receipt: None,
    }))
}
