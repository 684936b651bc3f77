//! Warnings about work that is in scope but takes much away: many lines, or a symbol still in use.

use std::collections::BTreeSet;

use camino::Utf8Path;

use super::git;
use super::record::{self, Record};
use super::scope::{Change, some};
use crate::system::finding::{Code, Finding};

const DEFINERS: [&str; 11] =
    ["fn", "function", "def", "func", "fun", "class", "struct", "enum", "trait", "interface", "type"];
/// These define a symbol only at the top of a file. Further in, they define a local.
const VARIABLES: [&str; 5] = ["const", "let", "var", "static", "val"];
const MODIFIERS: [&str; 12] = [
    "pub",
    "pub(crate)",
    "pub(super)",
    "export",
    "default",
    "async",
    "unsafe",
    "public",
    "private",
    "protected",
    "abstract",
    "final",
];
/// Each costs a search of the checkout.
const MAX_SYMBOLS: usize = 50;

pub fn review(root: &Utf8Path, record: &Record, changes: &[Change]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for Change { path: name, .. } in changes {
        let (path, Some(old)) = (root.join(name), record.originals.get(name)) else { continue };
        let Some(new) = record::text(&path).or_else(|| (!path.exists()).then(String::new)) else { continue };
        let had = old.lines().count();
        let lost = had.saturating_sub(new.lines().count());
        if lost >= 100 || (lost >= 10 && lost * 2 >= had) {
            let finding =
                Finding::warning(Code::LargeDeletion, format!("{name} lost {lost} of its {had} lines"));
            findings.push(finding.help("read the diff, and check that the task called for that"));
        }
        findings.extend(overwritten(root, record, name, old, &new));
        let [old, new] = [old, &new].map(|text| text.lines().filter_map(defined).collect::<BTreeSet<_>>());
        findings.extend(
            old.difference(&new).take(MAX_SYMBOLS).filter_map(|symbol| dangling(root, name, symbol, record)),
        );
    }
    findings
}

/// A file that is simply back at its last commit has been reported with the scope.
fn overwritten(root: &Utf8Path, record: &Record, name: &str, old: &str, new: &str) -> Option<Finding> {
    let commit =
        record.snapshot.heads.get("")?.commit.as_ref().filter(|_| record.snapshot.dirty.contains(name))?;
    let committed = git::value(root, &["cat-file", "blob", &format!("{commit}:{name}")]).unwrap_or_default();
    let [old, committed, new] = [old, &committed, new]
        .map(|text| text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<BTreeSet<_>>());
    let own: BTreeSet<_> = old.difference(&committed).copied().collect();
    (!own.is_empty() && own.is_disjoint(&new) && (committed != new || new.is_empty())).then(|| {
        let finding = Finding::warning(Code::EditReverted, format!("{name} holds none of its uncommitted lines any more"));
        finding.help("check that the task called for that; the record in the state folder has the old text, under `originals`")
    })
}

/// The symbol that a line defines, in the languages that start a definition with a keyword.
fn defined(line: &str) -> Option<&str> {
    let mut words = line.split_whitespace().skip_while(|word| MODIFIERS.contains(word)).peekable();
    let keyword = words.next().map(|first| words.next_if(|next| DEFINERS.contains(next)).unwrap_or(first))?;
    let is_top = !line.starts_with([' ', '\t']);
    let name = words.next()?.split(|c: char| !c.is_alphanumeric() && c != '_').next()?;
    ((DEFINERS.contains(&keyword) || (is_top && VARIABLES.contains(&keyword))) && name.len() > 2)
        .then_some(name)
}

fn dangling(root: &Utf8Path, file: &str, symbol: &str, record: &Record) -> Option<Finding> {
    let search = ["grep", "--untracked", "--no-color", "--no-column", "-nwIFz", "-e", symbol];
    let found = git::value(root, &search)?;
    let hits = found.lines().filter_map(|line| {
        let mut fields = line.splitn(3, '\0');
        Some((fields.next()?, fields.next()?, fields.next()?))
    });
    let hits: Vec<_> = hits.filter(|(name, ..)| !record.briefs.contains_key(&root.join(name))).collect();
    // A definition elsewhere means that it has moved, and the gate will tell whether its users followed.
    if hits.is_empty() || hits.iter().any(|(.., text)| defined(text) == Some(symbol)) {
        return None;
    }
    let places: Vec<_> = hits.iter().map(|(name, line, _)| format!("{name}:{line}")).collect();
    let message = format!("{file} no longer defines {symbol}, which is still named in {}", some(&places));
    Some(Finding::warning(Code::DanglingReference, message).help("update those places, or put it back"))
}
