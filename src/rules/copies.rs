//! Whole files that a rule delivers or removes: those of `files`, of skills and of agents. Each is one slot.

use std::rc::Rc;

use camino::Utf8Path;
use walkdir::WalkDir;

use super::{Existing, SourceFile, Survey};
use crate::document::{Document, Format, Slot};
use crate::engine::{File, Goal, Want, contradiction};
use crate::system::disk;
use crate::system::durable::Access;
use crate::system::finding::{Code, Finding, RuleId};

/// One file of a source, on its way to a harness.
pub struct Delivery<'a> {
    pub rule: &'a RuleId,
    pub existing: Existing,
    pub source: &'a SourceFile,
}

impl Delivery<'_> {
    pub fn want(&self, survey: &mut Survey, path: &Utf8Path) {
        if let Ok(content) = Document::from_bytes(Format::Whole, self.source.bytes.clone()) {
            self.want_as(survey, path, content.into_text());
        }
    }

    /// With another text than the source's.
    pub fn want_as(&self, survey: &mut Survey, path: &Utf8Path, text: String) {
        let (rule, source) = (self.rule, self.source);
        survey.matched(rule);
        let Some(file) = read(survey, rule, path) else { return };
        if let Some(rival) = rival(survey, rule, &file) {
            return survey.report(contradiction(survey.policy, [&rival, rule], &format!("the file {path}")));
        }
        let differs = !file.document.exists() || file.text() != text;
        if differs && source.root.as_deref().is_some_and(|root| file.real.starts_with(root)) {
            let message = format!("{rule} would write into its own source, at {}", file.real);
            let help = "move the source, or replace the link that leads there with a folder";
            return survey.report(Finding::unmet(Code::UnsafeEdit, message).at(path).rule(rule).help(help));
        }
        let want = survey.new_want(rule, Slot::File, Goal::Is(text.into()));
        survey.want_whole(&file, Want { yields: self.existing.into(), ..want });
        survey.target(&file).access = Access::new(source.executable, source.private);
        if source.executable && file.document.exists() && !file.executable {
            survey.report(not_executable(&file).rule(rule));
        }
    }
}

/// Copies every file of a source into a folder.
pub fn want_in(
    survey: &mut Survey,
    rule: &RuleId,
    existing: Existing,
    files: &[SourceFile],
    folder: &Utf8Path,
) {
    for source in files {
        Delivery { rule, existing, source }.want(survey, &folder.join(&source.path));
    }
}

/// Removes a file, or a folder with all that it holds.
pub fn want_absent(survey: &mut Survey, rule: &RuleId, top: &Utf8Path) {
    if top.symlink_metadata().is_err() {
        return want_one_absent(survey, rule, top);
    }
    for entry in WalkDir::new(top).follow_root_links(false).sort_by_file_name() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                survey.report(Finding::io("list the folder", top, &error.into()).rule(rule));
                continue;
            }
        };
        match Utf8Path::from_path(entry.path()) {
            Some(path) if entry.file_type().is_dir() => {
                let real = disk::canonical(path);
                if survey.bounds.is_none_or(|bounds| bounds.holds(&real)) {
                    survey.wanted.folders.push(real);
                }
            }
            Some(path) if entry.file_type().is_file() => want_one_absent(survey, rule, path),
            // Removing what a link leads to would take files from a dotfiles repository, or another harness.
            _ => {
                let message =
                    format!("{rule} removes only plain files, and this is a link or has an odd name");
                let finding = Finding::unmet(Code::UnsafeEdit, message).rule(rule).help("remove it by hand");
                survey.report(finding.at(Utf8Path::new(&*entry.path().to_string_lossy())));
            }
        }
    }
}

fn want_one_absent(survey: &mut Survey, rule: &RuleId, path: &Utf8Path) {
    match survey.files.read_live(path, Format::Whole) {
        Ok(file) => {
            let want = survey.new_want(rule, Slot::File, Goal::Absent);
            survey.want_whole(&file, want);
        }
        Err(finding) => survey.report(finding.rule(rule)),
    }
}

fn read(survey: &mut Survey, rule: &RuleId, path: &Utf8Path) -> Option<Rc<File>> {
    let finding = match survey.files.read_live(path, Format::Whole) {
        Ok(file) => return Some(file),
        Err(_) if is_blocked_by_us(survey, path) => {
            let message = "an older copy is in this file's way, so it is made once that has gone";
            Finding::note(Code::InTheWay, message).at(path).rule(rule)
        }
        Err(finding) => finding,
    };
    survey.report(finding);
    None
}

/// Another rule that wants the file under this very name. Through links, equal copies may share one.
fn rival(survey: &Survey, rule: &RuleId, file: &File) -> Option<RuleId> {
    let target = survey.wanted.targets.get(file.real.as_str())?;
    let other = target.wants.iter().find(|want| want.slot == Slot::File && want.rule != *rule)?;
    (target.file.path == file.path).then(|| other.rule.clone())
}

/// Whether the source had a file where it now has a folder, or the reverse.
fn is_blocked_by_us(survey: &Survey, path: &Utf8Path) -> bool {
    let is_ours = |file: &Utf8Path| (survey.claimed)(disk::canonical(file).as_str(), &Slot::File);
    let mut inside = WalkDir::new(path).min_depth(1).into_iter().flatten();
    path.ancestors().skip(1).any(|above| above.is_file() && is_ours(above))
        || inside.any(|entry| Utf8Path::from_path(entry.path()).is_some_and(is_ours))
}

/// A file that exists keeps its mode, which may be the user's choice.
fn not_executable(file: &File) -> Finding {
    Finding::warning(Code::NotExecutable, "the script's source is executable, but this copy of it is not")
        .at(&file.path)
        .help("run `chmod +x` on it, or delete it and apply again")
}
