//! `skills` rules: every file of a skill's folder is one slot.

use camino::Utf8Path;

use super::{Access, File, Goal, Survey, Yields};
use crate::document::{Document, Format, Slot};
use crate::finding::Finding;

pub fn want(survey: &mut Survey, folder: &Utf8Path) {
    for (rule, files) in &survey.rules.skills {
        for source in files {
            let Ok(content) = Document::from_bytes(Format::Whole, source.bytes.clone()) else {
                continue;
            };
            if let Some(file) = survey.read(&folder.join(&rule.name).join(&source.path), Format::Whole) {
                survey.want_unless_set(
                    &file,
                    &rule.id,
                    Slot::File,
                    Goal::Is(content.text().into()),
                    Yields::from(rule.existing),
                );
                survey.target(&file).access = match (source.executable, source.private) {
                    (true, true) => Access::PrivateExecutable,
                    (true, false) => Access::Executable,
                    (false, true) => Access::Private,
                    (false, false) => Access::Plain,
                };
                if source.executable && file.document.exists() && !file.executable {
                    survey.report(not_executable(&file).rule(&rule.id));
                }
            }
        }
    }
}

/// A file that exists keeps its mode, which may be the user's choice.
fn not_executable(file: &File) -> Finding {
    Finding::warning("not-executable", "the skill's script is executable, but this copy of it is not")
        .at(&file.path)
        .help("run `chmod +x` on it, or delete it and apply again")
}
