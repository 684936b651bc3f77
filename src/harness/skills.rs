//! `skills` rules: every file of a skill's folder is one slot.

use camino::Utf8Path;
use walkdir::WalkDir;

use super::{Access, File, Goal, Survey, Want};
use crate::disk;
use crate::document::{Document, Format, Slot};
use crate::finding::Finding;

/// The code of the note that a file is written by the same apply, after the rest of the plan.
pub const IN_THE_WAY: &str = "in-the-way";

pub fn want(survey: &mut Survey, folder: &Utf8Path) {
    for (rule, files) in &survey.rules.skills {
        for source in files {
            let Ok(content) = Document::from_bytes(Format::Whole, source.bytes.clone()) else {
                continue;
            };
            let path = folder.join(&rule.name).join(&source.path);
            if survey.files.read(&path, Format::Whole).is_err() && is_blocked_by_us(survey, &path) {
                let message = "an older copy is in this file's way, so it is made once that has gone";
                survey.matched(&rule.id);
                survey.report(Finding::note(IN_THE_WAY, message).at(&path).rule(&rule.id));
            } else if let Some(file) = survey.read(&path, Format::Whole) {
                let want = survey.new_want(&rule.id, Slot::File, Goal::Is(content.text().into()));
                survey.add(&file, Want { yields: rule.existing.into(), ..want });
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

/// Whether the skill had a file where it now has a folder, or the reverse.
fn is_blocked_by_us(survey: &Survey, path: &Utf8Path) -> bool {
    let is_ours = |file: &Utf8Path| (survey.claimed)(disk::canonical(file).as_str(), &Slot::File);
    let mut inside = WalkDir::new(path).min_depth(1).into_iter().flatten();
    path.ancestors().skip(1).any(|above| above.is_file() && is_ours(above))
        || inside.any(|entry| Utf8Path::from_path(entry.path()).is_some_and(is_ours))
}

/// A file that exists keeps its mode, which may be the user's choice.
fn not_executable(file: &File) -> Finding {
    Finding::warning("not-executable", "the skill's script is executable, but this copy of it is not")
        .at(&file.path)
        .help("run `chmod +x` on it, or delete it and apply again")
}
