//! Standing instructions. OpenCode reads CLAUDE.md only where there is no AGENTS.md, so none is created:
//! blocks then go to a page of their own, which the key `instructions` lists.

use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::config::Config;
use super::{FOLDER, OpenCode, mcp};
use crate::document::{Format, Slot};
use crate::engine::{File, Files, Goal};
use crate::harness::strings;
use crate::rules::Survey;
use crate::system::disk;
use crate::system::finding::{Code, Finding, RuleId};

pub const USUAL: &str = "AGENTS.md";
const OWN: &str = "reconcile.md";
const FALLBACK: &str = "CLAUDE.md";
const KEY: &str = "instructions";

/// OpenCode reads these anew for each request.
pub fn is_page(name: &str) -> bool {
    name == USUAL || name == OWN
}

fn usual(opencode: &OpenCode) -> Utf8PathBuf {
    opencode.root.as_ref().unwrap_or(&opencode.folder).join(USUAL)
}

/// The page that AGENTS.md hides, and how `instructions` names it.
fn fallback(opencode: &OpenCode) -> (Utf8PathBuf, String) {
    match &opencode.root {
        Some(root) => (root.join(FALLBACK), FALLBACK.to_owned()),
        None => (opencode.environment.home.join(".claude").join(FALLBACK), format!("~/.claude/{FALLBACK}")),
    }
}

/// A rule that wants a block in the page.
fn writer(survey: &Survey, page: &Utf8Path) -> Option<RuleId> {
    let wants = &survey.wanted.targets.get(disk::canonical(page).as_str())?.wants;
    let block = wants.iter().find(|it| matches!((&it.slot, &it.goal), (Slot::Block { .. }, Goal::Is(_))));
    block.map(|want| want.rule.clone())
}

pub fn are_shared(opencode: &OpenCode, survey: &Survey) -> bool {
    writer(survey, &usual(opencode)).is_some()
}

pub fn pages(opencode: &OpenCode, files: &Files) -> Vec<Utf8PathBuf> {
    let usual = usual(opencode);
    let is_there = opencode.shares_instructions || files.will_exist(&usual);
    is_there.then_some(usual).into_iter().chain([opencode.folder.join(OWN)]).collect()
}

/// Lists the pages that OpenCode would not read by itself.
pub fn want_listed(opencode: &OpenCode, survey: &mut Survey) {
    let own = opencode.folder.join(OWN);
    if let Some(rule) = writer(survey, &own) {
        let entry = match own.strip_prefix(&opencode.environment.home) {
            _ if opencode.root.is_some() => format!("{FOLDER}/{OWN}"),
            Ok(below) => format!("~/{}", Vec::from_iter(below).join("/")),
            Err(_) => own.to_string(),
        };
        list(opencode, survey, entry, &rule);
    }
    // Other harnesses need a project's AGENTS.md, and create it.
    let (usual, (hidden, entry)) = (usual(opencode), fallback(opencode));
    let record = survey.ledger.files.get(disk::canonical(&usual).as_str());
    let is_ours = !usual.exists() || record.is_some_and(|record| record.done.created);
    let would_be_read = hidden.exists() || writer(survey, &hidden).is_some();
    if let Some(rule) = writer(survey, &usual).filter(|_| is_ours && would_be_read) {
        list(opencode, survey, entry, &rule);
    }
}

fn list(opencode: &OpenCode, survey: &mut Survey, entry: String, rule: &RuleId) {
    let Some(layers) = mcp::json_layers(opencode, survey) else { return };
    // Among the user's files, a list would replace the one below it.
    let listing = layers.into_iter().rfind(|layer| layer.content.get(KEY).is_some()).map(|layer| layer.file);
    if let Some(file) = listing.or_else(|| survey.read(&opencode.main_file(), Format::Jsonc)) {
        survey.want(&file, rule, Slot::member(&[KEY], entry), Goal::Is(true.into()));
    }
}

/// For an AGENTS.md that a rule delivers whole.
pub fn hidden_by(opencode: &OpenCode, config: &Config, changed: &[Rc<File>]) -> Option<Finding> {
    let (usual, (hidden, entry)) = (usual(opencode), fallback(opencode));
    let is_created = changed.iter().any(|file| file.path == usual && !file.document.exists());
    if !is_created || !hidden.exists() || strings(&config.merged[KEY]).any(|listed| listed == entry) {
        return None;
    }
    let message = format!("once this file exists, OpenCode no longer reads {hidden}");
    let help = format!("to keep both, add \"{entry}\" to the key `{KEY}` with a `settings` rule");
    Some(Finding::warning(Code::InstructionsHidden, message).at(&usual).help(help))
}
