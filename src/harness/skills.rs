//! `skills` rules: every file of a skill's folder is one slot.

use camino::Utf8Path;

use super::{Access, Goal, Survey, Yields};
use crate::document::{Document, Format, Slot};

pub fn want(survey: &mut Survey, folder: &Utf8Path) {
    for (rule, files) in &survey.rules.skills {
        for source in files {
            let decode = |format| Document::from_bytes(format, source.bytes.clone());
            let Ok(content) = decode(Format::Text).or_else(|_| decode(Format::Binary)) else {
                continue;
            };
            if let Some(file) = survey.read(&folder.join(&rule.name).join(&source.path), content.format()) {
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
            }
        }
    }
}
