//! A file that one rule wants whole and others edit. Their edits are made in the wanted content, so the
//! file is written once, and the ledger has one claim on it.

use std::rc::Rc;

use camino::Utf8Path;

use super::file::{self, Failure, Remarks, Scope};
use crate::document::{Document, Format, Slot};
use crate::engine::ledger::Holdings;
use crate::engine::{File, Goal, Target, Want, Yields};
use crate::system::finding::{Code, Finding};

/// The target with its edits folded into the whole, if it has both.
pub fn fold(
    target: &Target,
    holdings: &Holdings,
    scope: &Scope,
    remarks: &mut Remarks,
    explain: &dyn Fn(Failure) -> Finding,
) -> Result<Option<Target>, Finding> {
    let whole = target.wants.iter().find(|want| want.slot == Slot::File && want.goal != Goal::AsIs);
    let edit = target.wants.iter().find(|want| want.slot != Slot::File);
    let Some((whole, edit)) = whole.zip(edit) else {
        return Ok(None);
    };
    let live = &target.file;
    let (mut wholes, edits): (Vec<Want>, Vec<Want>) =
        target.wants.iter().cloned().partition(|want| want.slot == Slot::File);
    let text = if let Goal::Is(content) = &whole.goal { content.as_str() } else { None };
    let is_ours = || holdings.claims.iter().any(|claim| claim.is_of_whole(&live.document));
    if whole.yields != Yields::Never && live.document.exists() && !is_ours() {
        if text != Some(live.text()) {
            remarks.findings.push(kept(whole, &live.path));
        }
        let left = Want { goal: Goal::AsIs, ..whole.clone() };
        return Ok(Some(with_wants(target, live, [vec![left], edits].concat())));
    }
    let document = Rc::new(Document::new(Format::Whole, text.map(str::to_owned)));
    let copy = with_wants(target, &Rc::new(File { document, ..File::clone(live) }), edits);
    if let Some(edited) = file::plan(&copy, &Holdings::default(), scope, remarks).map_err(explain)? {
        if text.is_none() || copy.file.document.is_binary() {
            return Err(explain(Failure::Contradiction(whole, edit)));
        }
        for want in wholes.iter_mut().filter(|want| want.goal == whole.goal) {
            want.goal = Goal::Is(edited.document.text().into());
        }
    }
    Ok(Some(with_wants(target, live, wholes)))
}

fn with_wants(target: &Target, file: &Rc<File>, wants: Vec<Want>) -> Target {
    Target {
        file: file.clone(),
        wants,
        locks: target.locks.clone(),
        spared: target.spared.clone(),
        ..*target
    }
}

fn kept(whole: &Want, path: &Utf8Path) -> Finding {
    let rule = &whole.rule;
    Finding::note(Code::Kept, format!("file differs from {rule} and is kept, because someone else set it"))
        .at(path)
        .harness(&whole.owner.harness)
        .rule(rule)
        .help(format!("set existing = \"replace\" in [{rule}] to overwrite it"))
}
