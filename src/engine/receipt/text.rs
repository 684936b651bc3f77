//! The receipt as a file: a line with the version, then one line for each entry, sorted.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::line::Line;
use crate::document::text::without_bom;
use crate::document::{Document, Format};
use crate::engine::File;
use crate::system::finding::{Code, Finding};

const VERSION: u64 = 1;
const COMMENT: &str =
    "# Written by reconcile: what the policy has put into this checkout. Commit it with those files.";
const MARKERS: [&str; 4] = ["<<<<<<<", "|||||||", "=======", ">>>>>>>"];

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

/// A merge that keeps both sides leaves lines out of order or twice, the version too. That is no damage.
pub(super) fn parse(file: &File) -> Result<Vec<(String, Line)>, Finding> {
    let error = |message: String| Finding::error(Code::Receipt, message).at(&file.path);
    let damaged = |problem: &str| {
        error(format!("the receipt is damaged, so its policy is not applied: {problem}")).help(
            "bring it back from version control, or delete it: other clones then prune none of its edits",
        )
    };
    if file.linked {
        return Err(error("the receipt is a link".to_owned()).help("replace the link with a file"));
    }
    let (mut lines, mut has_version) = (Vec::new(), false);
    for (index, text) in without_bom(file.text()).lines().map(str::trim).enumerate() {
        let number = Some(index + 1);
        if text.is_empty() || text.starts_with('#') {
            continue;
        }
        if MARKERS.iter().any(|marker| text.starts_with(marker)) {
            let help = "keep the lines of both sides and delete the markers; \
                        `*.receipt merge=union` in .gitattributes has git do so";
            return Err(damaged("it holds a merge conflict").line(number).help(help));
        }
        if let Ok(line) = serde_json::from_str::<Line>(text) {
            if let Some(flaw) = line.flaw() {
                return Err(damaged(&format!("this line {flaw}")).line(number));
            }
            lines.push((text.to_owned(), line));
            continue;
        }
        match serde_json::from_str(text) {
            Ok(Versioned { version: VERSION }) => has_version = true,
            Ok(Versioned { version }) if version > VERSION => {
                let message = format!(
                    "the receipt has version {version}, and this reconcile reads up to version {VERSION}"
                );
                return Err(error(message)
                    .line(number)
                    .help("upgrade reconcile; its policy was not applied"));
            }
            _ => return Err(damaged("this line makes no sense").line(number)),
        }
    }
    if file.document.exists() && !has_version {
        return Err(damaged("it has no version"));
    }
    Ok(lines)
}

/// The entries of a receipt.
pub fn lines(file: &File) -> Result<BTreeSet<String>, Finding> {
    Ok(parse(file)?.into_iter().map(|(text, _)| text).collect())
}

/// What takes the place of `old`, with its line ends.
pub(super) fn document(lines: &BTreeSet<String>, old: &File) -> Document {
    let end = if old.text().contains("\r\n") { "\r\n" } else { "\n" };
    let mut text = format!("{COMMENT}{end}{{\"version\":{VERSION}}}{end}");
    for line in lines {
        text.extend([line, end]);
    }
    Document::new(Format::Whole, Some(text))
}
