//! What the wants so far will make of a file, for the wants that depend on it. Without this, a second
//! run would find more to do.

use std::collections::HashMap;
use std::rc::Rc;

use camino::Utf8PathBuf;

use crate::document::{Document, Fault, Format, Hint, Revision, Slot, same};
use crate::engine::{File, Files, Goal, Want, Yields};
use crate::rules::Survey;
use crate::rules::markdown::{Body, BodyRule};

/// The wants that will change the file.
pub fn pending<'a>(survey: &'a Survey, file: &'a File) -> impl Iterator<Item = &'a Want> {
    let wants = survey.wanted.targets.get(file.real.as_str()).into_iter().flat_map(|target| &target.wants);
    wants.filter(|want| changes(file.document.get(&want.slot), &want.slot, &want.goal, want.yields))
}

/// The JSON files at these paths as they will be, if any of them changes.
pub fn files(survey: &Survey, paths: &[Utf8PathBuf]) -> Option<Files> {
    let mut documents = Vec::new();
    for file in paths.iter().filter_map(|path| survey.files.read(path, Format::Json).ok()) {
        let edits = pending(survey, &file).map(|want| (want.slot.clone(), want.goal.clone()));
        documents.extend(edited(&file, edits).map(|document| (file.real.clone(), document)));
    }
    let planned: HashMap<_, _> = documents.iter().map(|(real, document)| (real.as_str(), document)).collect();
    (!planned.is_empty()).then(|| survey.files.with(&planned))
}

/// The agent's file once these rules have edited it, if they do.
pub fn body(file: &File, rules: &[BodyRule], body: Body) -> Option<Rc<Document>> {
    edited(file, rules.iter().filter_map(|rule| rule.edit(body)))
}

/// None if nothing changes. An edit that cannot be made is left for the planner to report.
fn edited(file: &File, edits: impl Iterator<Item = (Slot, Goal)>) -> Option<Rc<Document>> {
    let mut revision = Revision::new(file.document.clone());
    for (slot, goal) in edits {
        let value = match &goal {
            Goal::Is(value) | Goal::Exists(value) => Some(value),
            Goal::Absent | Goal::AsIs => None,
        };
        if changes(revision.get(&slot), &slot, &goal, Yields::Never) {
            revision.set(&slot, value, &Hint::default()).ok();
        }
    }
    revision.write().ok().filter(|document| !Rc::ptr_eq(document, &file.document))
}

fn changes(live: Result<Option<serde_json::Value>, Fault>, slot: &Slot, goal: &Goal, yields: Yields) -> bool {
    match (goal, live) {
        (Goal::Is(wanted), Ok(Some(live))) => yields == Yields::Never && !same(wanted, &live),
        // A line is replaced, never added.
        (Goal::Is(_), Ok(None)) => !matches!(slot, Slot::Line { .. }),
        (Goal::Exists(_), Ok(None)) | (Goal::Absent, Ok(Some(_))) => true,
        _ => false,
    }
}
