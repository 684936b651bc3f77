//! What has changed since the record, and which of it no brief allows.
//!
//! Nothing on disk says which lane made a change, so the lanes of one record are judged together.

use std::collections::BTreeSet;

use camino::Utf8Path;
use schemars::JsonSchema;
use serde::Serialize;

use super::language::{Lane, WritePolicy};
use super::repository::Difference;
use super::snapshot::{Kind, Snapshot};
use super::{git, ignores};
use crate::system::finding::{Code, Finding};

const UNDO: &str = "take that back; if the task needs it, put it in a new brief";

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Change {
    /// From the root of the repository.
    pub path: String,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Created,
    Changed,
    Deleted,
}

pub struct Scope<'a> {
    pub root: &'a Utf8Path,
    pub lanes: &'a [&'a Lane],
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
}

impl Scope<'_> {
    pub fn changes(&self) -> Vec<Change> {
        let change = |name: &String| {
            let action = match (self.before.files.get(name), self.after.files.get(name)) {
                (Some(old), Some(new)) if (old.kind, &old.digest) == (new.kind, &new.digest) => return None,
                (_, Some(_)) if self.is_gentle_pis(name) => return None,
                (Some(_), Some(_)) => Action::Changed,
                (Some(_), None) => Action::Deleted,
                // An edit of .gitignore has brought it to light.
                _ if self.before.ignores(name) && !self.is_owned(name) => return None,
                _ => Action::Created,
            };
            Some(Change { path: name.clone(), action })
        };
        let names: BTreeSet<_> = self.before.files.keys().chain(self.after.files.keys()).collect();
        names.into_iter().filter_map(change).collect()
    }

    pub fn judge(&self, changes: &[Change]) -> Result<Vec<Finding>, Finding> {
        // A changed brief has a finding of its own.
        let is_brief =
            |change: &&Change| self.lanes.iter().any(|lane| lane.path == self.root.join(&change.path));
        let files = changes.iter().filter(|change| !is_brief(change));
        let mut findings: Vec<_> = files.filter_map(|change| self.file(change, changes)).collect();
        let committed = self.history(&mut findings)?;
        findings.extend(self.index(&committed));
        findings.extend(self.repositories());
        findings.extend(self.ignored());
        Ok(findings)
    }

    fn is_owned(&self, name: &str) -> bool {
        self.lanes.iter().any(|lane| lane.brief.owns(name))
    }

    /// gentle-pi writes to `.gitignore` whenever Pi starts, before the child has done anything.
    fn is_gentle_pis(&self, name: &str) -> bool {
        let old = self.before.digest(name);
        let is_plain = self.after.files.get(name).is_some_and(|entry| entry.kind != Kind::Link);
        is_plain && !self.is_owned(name) && ignores::gained_only_gentle_lines(&self.root.join(name), old)
    }

    fn file(&self, change: &Change, changes: &[Change]) -> Option<Finding> {
        let (name, before, after) = (change.path.as_str(), self.before, self.after);
        let owners = || self.lanes.iter().map(|lane| &lane.brief).filter(|brief| brief.owns(name));
        let is_reverted = before.dirty.contains(name)
            && !after.dirty.contains(name)
            && after.files.contains_key(name)
            && before.heads.get("") == after.heads.get("");
        let kind = |snapshot: &Snapshot| snapshot.files.get(name).map(|entry| entry.kind);
        let is_special = matches!(kind(after), Some(Kind::Link | Kind::Other));
        let twin = |action, here: &Snapshot, there: &Snapshot| {
            let mut others = changes.iter().filter(|other| other.action == action);
            others.find(|other| there.digest(&other.path) == here.digest(name)).map(|other| &other.path)
        };
        let deleted = || match twin(Action::Created, before, after) {
            Some(new) => format!("was renamed to {new}"),
            None => "was deleted".to_owned(),
        };
        let fault = match (change.action, self.is_owned(name)) {
            (Action::Deleted, true) if owners().all(|brief| brief.write_policy == WritePolicy::EditOnly) => {
                format!("{}, and the write policy is edit_only", deleted())
            }
            (_, true) if is_special => "is now a link or a special file".to_owned(),
            (_, true) if is_reverted => {
                let message = format!("{name} is back at its last commit: its uncommitted edits are gone");
                let finding = Finding::warning(Code::EditReverted, message);
                return Some(finding.help("check that the task called for that"));
            }
            (_, true) => return None,
            (Action::Deleted, false) => format!("{}, and is not among the allowed files", deleted()),
            (Action::Created, false) => match twin(Action::Deleted, after, before) {
                Some(old) => format!("was renamed from {old}, and is not among the allowed new files"),
                None => "was created, and is not among the allowed new files".to_owned(),
            },
            _ if is_reverted => {
                "had its uncommitted edits reverted, and is not among the allowed files".to_owned()
            }
            _ if kind(before) != kind(after) => {
                "changed its mode or type, and is not among the allowed files".to_owned()
            }
            _ => "was changed, and is not among the allowed files".to_owned(),
        };
        let finding = Finding::unmet(Code::OutOfScope, format!("{name} {fault}"));
        Some(finding.at(&self.root.join(name)).help(UNDO))
    }

    /// Judges new commits, and returns the files in them.
    fn history(&self, findings: &mut Vec<Finding>) -> Result<BTreeSet<String>, Finding> {
        let mut committed = BTreeSet::new();
        for (prefix, old) in &self.before.heads {
            let Some(new) = self.after.heads.get(prefix).filter(|new| *new != old) else { continue };
            let folder = self.root.join(prefix);
            let mut reject = |message: String| {
                findings.push(Finding::unmet(Code::HistoryChanged, message).at(&folder).help(UNDO));
            };
            if new.branch != old.branch {
                let [old, new] = [old, new].map(|head| head.branch.as_deref().unwrap_or("no branch"));
                reject(format!("the checkout went from {old} to {new}"));
            }
            let commits = match &new.commit {
                _ if new.commit == old.commit => continue,
                Some(new) => git::commits(&folder, old.commit.as_deref(), new)?,
                None => None,
            };
            let Some(commits) = commits else {
                let old = old.commit.as_deref().unwrap_or_default();
                reject(format!("history was rewritten: it no longer holds the commit {old}"));
                continue;
            };
            for commit in commits {
                let files: Vec<_> = commit.files.iter().map(|file| format!("{prefix}{file}")).collect();
                let committers = self.lanes.iter().filter(|lane| lane.brief.git);
                let foreign =
                    |lane: &&Lane| files.iter().filter(|file| !lane.brief.owns(file)).collect::<Vec<_>>();
                let id = &commit.id;
                match committers.map(foreign).min_by_key(Vec::len) {
                    None => reject(format!("the commit {id} ({}) was made, and git is off", some(&files))),
                    Some(foreign) if foreign.is_empty() => {}
                    Some(foreign) => reject(format!(
                        "the commit {id} holds files from outside its brief: {}",
                        some(&foreign)
                    )),
                }
                committed.extend(files);
            }
        }
        Ok(committed)
    }

    fn repositories(&self) -> Vec<Finding> {
        let (before, after) = (&self.before.repositories, &self.after.repositories);
        let mut findings = Vec::new();
        for prefix in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let folder = self.root.join(prefix);
            let reject = |code, message| Finding::unmet(code, message).at(&folder).help(UNDO);
            let (old, new) = match (before.get(prefix), after.get(prefix)) {
                (Some(old), Some(new)) => (old, new),
                (Some(_), None) if !folder.join(".git").exists() => {
                    findings
                        .push(reject(Code::HistoryChanged, format!("the repository {prefix} was removed")));
                    continue;
                }
                (None, _) if !self.before.ignores(prefix) => {
                    findings.push(reject(Code::OutOfScope, format!("the repository {prefix} was created")));
                    continue;
                }
                _ => continue,
            };
            for difference in old.differences(new, folder.as_std_path()) {
                findings.push(match difference {
                    Difference::Forbidden(message) => reject(Code::HistoryChanged, message),
                    Difference::Foreign(message) => Finding::warning(Code::RefChanged, message)
                        .at(&folder)
                        .help("check that you or one of your tools did that"),
                });
            }
            let marked: Vec<_> = old.unwatched.symmetric_difference(&new.unwatched).collect();
            if !marked.is_empty() {
                let message = format!("assume-unchanged or skip-worktree was changed for {}", some(&marked));
                findings.push(reject(Code::IndexChanged, message));
            }
        }
        findings
    }

    fn index(&self, committed: &BTreeSet<String>) -> Option<Finding> {
        let (before, after) = (&self.before.staged, &self.after.staged);
        let may_stage = |name: &str| self.lanes.iter().any(|lane| lane.brief.git && lane.brief.owns(name));
        let names = before.keys().chain(after.keys()).filter(|name| before.get(*name) != after.get(*name));
        let names: BTreeSet<_> =
            names.filter(|name| !committed.contains(*name) && !may_stage(name)).collect();
        let message = format!("git's index was changed for {}", some(&Vec::from_iter(&names)));
        (!names.is_empty()).then(|| Finding::unmet(Code::IndexChanged, message).help(UNDO))
    }

    /// Builds write such files all the time, so they reject nothing.
    fn ignored(&self) -> Option<Finding> {
        let (before, after) = (&self.before.ignored, &self.after.ignored);
        let is_written = |name: &&String| match before.get(*name) {
            Some(stamp) => after.get(*name) != Some(stamp),
            None => !self.before.ignores(name) && !name.ends_with('/'),
        };
        let gone = before.keys().filter(|name| !self.root.join(name).exists());
        // A folder may have been created for a listed file.
        let holds_known = |folder: &str| {
            let next = self.after.files.range(folder.to_owned()..).next();
            next.is_some_and(|(name, _)| name.starts_with(folder))
        };
        let folders = after
            .keys()
            .filter(|name| name.ends_with('/') && !self.before.ignores(name) && !holds_known(name));
        let names: BTreeSet<_> = after.keys().filter(is_written).chain(folders).chain(gone).collect();
        let message = format!("files that git ignores have changed: {}", some(&Vec::from_iter(&names)));
        let finding = Finding::warning(Code::IgnoredChanged, message).help("check that a build did that");
        (!names.is_empty()).then_some(finding)
    }
}

/// A list for a message, cut short if it is long.
pub fn some(names: &[impl std::fmt::Display]) -> String {
    let shown: Vec<_> = names.iter().take(20).map(ToString::to_string).collect();
    let more = names.len() - shown.len();
    if more == 0 { shown.join(", ") } else { format!("{} and {more} more", shown.join(", ")) }
}
