//! Writes the receipts around a round: new lines before the files, old ones out after them. So at every
//! moment a receipt lists all that is ours, and a line too many is only one that has lapsed.

use std::collections::BTreeSet;
use std::fs;
use std::rc::Rc;

use camino::Utf8Path;

use super::round::Fate;
use super::state::State;
use crate::document::{Document, Format};
use crate::engine::plan::{Change, Plan};
use crate::engine::receipt::{Update, text};
use crate::engine::{File, Files};
use crate::system::durable::{self, Access, Like, Staged};
use crate::system::finding::Finding;

pub fn announce(updates: &[Update], state: &State) -> Result<(), Finding> {
    for update in updates {
        fs::remove_file(state.temporary(&update.file.real)).ok();
        if !update.steps.is_empty() {
            rewrite(&update.file.real, state, |live, lines| update.announced(live, lines))?;
        }
    }
    Ok(())
}

pub fn settle(updates: &[Update], changes: &[Change], fates: &[Fate], state: &State, done: &mut Plan) {
    let written = changes.iter().zip(fates).filter(|(_, fate)| matches!(fate, Fate::Written));
    let written: BTreeSet<_> = written.map(|(change, _)| &change.file.real).collect();
    for update in updates.iter().filter(|update| !update.steps.is_empty()) {
        let settled = rewrite(&update.file.real, state, |live, lines| {
            update.applied_to(live, lines, |step| step.awaits.as_ref().is_none_or(|it| written.contains(it)))
        });
        let document = match settled {
            Ok(document) => document,
            Err(finding) => {
                done.findings.push(finding);
                continue;
            }
        };
        let known = done.receipts.iter().position(|earlier| earlier.file.real == update.file.real);
        let mut whole = known.map_or_else(|| update.clone(), |index| done.receipts.remove(index));
        whole.document = document;
        done.receipts.push(whole);
    }
}

/// Reads it afresh, so that the lines of a pull since the plan are kept.
fn rewrite(
    path: &Utf8Path,
    state: &State,
    edit: impl Fn(&File, BTreeSet<String>) -> Rc<Document>,
) -> Result<Rc<Document>, Finding> {
    let live = Files::default().read(path, Format::Whole)?;
    let document = edit(&live, text::lines(&live)?);
    if document.text() == live.text() {
        return Ok(document);
    }
    let like = if live.document.exists() { Like::File(path) } else { Like::New(Access::Plain) };
    let written = if document.exists() {
        Staged::write(state.temporary(path), &document.bytes(), like).and_then(|staged| staged.rename(path))
    } else {
        fs::remove_file(path)
    };
    written.map_err(|error| Finding::io("write the receipt", path, &error))?;
    durable::sync_folders([path].into_iter());
    Ok(document)
}
