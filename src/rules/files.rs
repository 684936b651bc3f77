//! `files` rules: a file or a folder, copied as it is into a harness's folder, or removed from it.

use std::path::MAIN_SEPARATOR;

use camino::{Utf8Path, Utf8PathBuf};
use schemars::JsonSchema;
use serde::Deserialize;

use super::checks::{require, text_or_absent};
use super::copies::{self, Delivery};
use super::{Abilities, Conventions, Existing, Kind, Problem, Rule, SourceFile, State, Survey};
use crate::document::Slot;
use crate::engine::{Goal, Want, contradiction};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct FileRule {
    /// The file or folder to copy, relative to the policy file.
    pub source: Option<String>,
    /// What it becomes, below the harness's folder. A harness without one takes no part.
    pub to: Option<String>,
    /// "absent" removes what `to` names.
    pub state: Option<State>,
    /// Who wins when someone else has written one of the files.
    pub existing: Existing,
}

impl FileRule {
    fn is_absent(&self) -> bool {
        self.state == Some(State::Absent)
    }

    fn parts(&self) -> impl Iterator<Item = &str> {
        self.to.iter().flat_map(|to| to.split('/')).filter(|part| !matches!(*part, "" | "."))
    }

    /// Where `to` leads from a folder.
    fn place(&self, folder: &Utf8Path) -> Utf8PathBuf {
        folder.iter().chain(self.parts()).collect()
    }

    /// Whether `to` is the file's new name, and not a folder to put it in.
    fn renames(&self, file: &SourceFile) -> bool {
        file.is_alone && self.parts().next().is_some() && !self.to.iter().any(|to| to.ends_with('/'))
    }
}

/// File systems may ignore case, and Windows ignores a dot or a space at a name's end.
fn lies_in(path: &Utf8Path, folder: &Utf8Path) -> bool {
    let mut parts = path.iter().map(|part| part.trim_end_matches(['.', ' ']));
    folder.iter().all(|name| parts.next().is_some_and(|part| part.eq_ignore_ascii_case(name)))
}

impl Kind for FileRule {
    fn validate(&self, _: &str) -> Result<(), Problem> {
        let Some(to) = &self.to else {
            return Ok(());
        };
        let leaves = to.starts_with(['/', '~'])
            || to.contains(|c: char| c.is_control() || c == '\\')
            // People name skills like `git:commit`. On Windows a colon leads to a drive or a stream.
            || to.find(':').is_some_and(|at| at == 1 || cfg!(windows))
            || self.parts().any(|part| part.trim_end() == ".." || part.eq_ignore_ascii_case(".git"));
        require(
            !to.is_empty() && !leaves,
            "to",
            "has a `to` that is no path below the harness's folder",
            "write it like \"commands\" or \"hooks/format.sh\", with / between names and no .. or .git",
        )?;
        text_or_absent(self.source.is_some(), self.state, "source")
    }

    fn excludes() -> super::Excludes {
        &[("source", &["state"]), ("state", &["source"])]
    }

    fn source(&self) -> Option<&str> {
        self.to.as_ref().and(self.source.as_deref())
    }

    fn take_source(&mut self, files: &[SourceFile], conventions: &Conventions) -> Result<(), Problem> {
        if self.to.is_none() {
            return Ok(());
        }
        let place = self.place("".into());
        for own in conventions.own_files.iter().map(Utf8Path::new) {
            let is_copied = |file: &SourceFile| self.renames(file) || lies_in(&place.join(&file.path), own);
            let holds_it = lies_in(own, &place) && (self.is_absent() || files.iter().any(is_copied));
            if holds_it || lies_in(&place, own) {
                let problem = format!(
                    "reaches {own} in the folder of {}, which is for credentials, state or reconcile's own hooks",
                    conventions.title
                );
                return Err(Problem(
                    "to",
                    problem,
                    "choose another `to`, or take that file out of the source",
                ));
            }
        }
        Ok(())
    }

    fn lacks(&self) -> Option<&'static str> {
        self.to.is_none().then_some("a `to`")
    }

    fn only_removes(&self) -> bool {
        self.state == Some(State::Absent)
    }

    fn want(harness: &dyn Abilities, survey: &mut Survey) {
        let rules = survey.rules.files.iter().filter(|rule| rule.to.is_some());
        match harness.files_folder() {
            Ok(folder) => rules.for_each(|rule| want_rule(survey, rule, &rule.place(&folder))),
            Err(why) => survey.refuse(rules, "the files", why),
        }
    }
}

fn want_rule(survey: &mut Survey, rule: &Rule<FileRule>, place: &Utf8Path) {
    match &rule.files[..] {
        _ if rule.is_absent() => copies::want_absent(survey, &rule.id, place),
        [source] if rule.renames(source) => {
            Delivery { rule: &rule.id, existing: rule.existing, source }.want(survey, place);
        }
        files => copies::want_in(survey, &rule.id, rule.existing, files, place),
    }
}

/// Nothing can be delivered below a file, or into a folder that must be absent.
pub(super) fn check_overlaps(harness: &dyn Abilities, survey: &mut Survey) {
    let Ok(folder) = harness.files_folder() else { return };
    let is_content = |want: &&Want| want.slot == Slot::File && want.goal != Goal::Absent;
    for rule in survey.rules.files.iter().filter(|rule| rule.to.is_some()) {
        if !rule.is_absent() && !rule.files.first().is_some_and(|file| rule.renames(file)) {
            continue;
        }
        let place = rule.place(&folder);
        let inside = format!("{place}{MAIN_SEPARATOR}");
        let below = survey.wanted.targets.values().filter(|it| it.file.path.as_str().starts_with(&inside));
        let rival = below.flat_map(|target| &target.wants).find(is_content).map(|want| want.rule.clone());
        if let Some(rival) = rival {
            survey.report(contradiction(survey.policy, [&rule.id, &rival], place.as_str()));
        }
    }
}
