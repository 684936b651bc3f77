//! What a repository holds besides its files, its index and `HEAD`: refs, stashes, worktrees and
//! the files that steer git. No brief lets a child change any of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::config::Config;
use super::git;
use super::ignores::Rules;
use crate::system::finding::Finding;

/// Files in git's own folder that change what it shows, or hold an operation that is under way.
const STEERING: [&str; 12] = [
    "info/exclude",
    "info/attributes",
    "info/sparse-checkout",
    "info/grafts",
    "objects/info/alternates",
    "shallow",
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "BISECT_START",
    "rebase-merge/head-name",
    "rebase-apply/next",
];
/// Editors fetch into the first two in the background. Stashes are compared one by one.
const UNWATCHED: [&str; 3] = ["refs/remotes/", "refs/prefetch/", "refs/stash"];
/// Other refs are those of tools, such as an agent's checkpoints.
const KINDS: [(&str, &str); 4] = [
    ("refs/heads/", "the branch"),
    ("refs/tags/", "the tag"),
    ("refs/notes/", "the notes ref"),
    ("refs/replace/", "the replacement of"),
];

#[derive(Serialize, Deserialize)]
pub struct Repository {
    pub config: Config,
    pub ignores: Rules,
    /// The files that git is told not to look at: assume-unchanged and skip-worktree.
    pub unwatched: BTreeSet<String>,
    /// The ref that is checked out here.
    branch: Option<String>,
    refs: BTreeMap<String, String>,
    stashes: BTreeSet<String>,
    /// Each with the ref that is checked out there.
    worktrees: BTreeMap<String, Option<String>>,
}

/// One thing that changed, in words.
pub enum Difference {
    Forbidden(String),
    /// Someone other than the child is likely to have made it.
    Foreign(String),
}

impl Repository {
    pub fn read(folder: &Path, ignores: Rules) -> Result<Self, Finding> {
        let mut refs = BTreeMap::new();
        let mut stashes = BTreeSet::new();
        for line in git::lines(folder, &["for-each-ref", "--format=%(refname) %(objectname)"])? {
            let Some((name, id)) = line.split_once(' ') else { continue };
            if name == "refs/stash" {
                stashes.extend(git::lines(folder, &["rev-list", "--walk-reflogs", name, "--"])?);
                stashes.insert(id.to_owned());
            }
            if !UNWATCHED.iter().any(|start| name.starts_with(start)) {
                refs.insert(name.to_owned(), id.to_owned());
            }
        }
        Ok(Self {
            config: Config::read(folder)?,
            ignores,
            unwatched: unwatched_files(folder)?,
            branch: git::value(folder, &["symbolic-ref", "--quiet", "HEAD"]),
            refs,
            stashes,
            worktrees: worktrees(folder)?,
        })
    }

    /// Leaves out the branch that is checked out, whose commits are judged one by one.
    pub fn differences(&self, now: &Self, folder: &Path) -> Vec<Difference> {
        let mut differences = Vec::new();
        let names: BTreeSet<_> = self.refs.keys().chain(now.refs.keys()).collect();
        for name in names {
            if self.branch.as_ref() != Some(name) || self.branch != now.branch {
                differences.extend(self.difference_in(name, now, folder));
            }
        }
        let mut forbid = |words| differences.push(Difference::Forbidden(words));
        for id in self.stashes.difference(&now.stashes) {
            forbid(format!("a stash was dropped, which `git stash store {id}` brings back"));
        }
        for id in now.stashes.difference(&self.stashes) {
            forbid(format!("the stash {id} was made"));
        }
        for path in self.worktrees.keys().filter(|path| !now.worktrees.contains_key(*path)) {
            forbid(format!("the worktree {path} was removed"));
        }
        for path in now.worktrees.keys().filter(|path| !self.worktrees.contains_key(*path)) {
            forbid(format!("the worktree {path} was added"));
        }
        differences
    }

    fn difference_in(&self, name: &str, now: &Self, folder: &Path) -> Option<Difference> {
        let (old, new) = (self.refs.get(name), now.refs.get(name));
        let fate = match (old, new) {
            (Some(old), Some(new)) if old != new => format!("was moved from {old} to {new}"),
            (Some(old), None) => format!("was deleted; it was at {old}"),
            (None, Some(_)) if is_fetched_tag(name, folder) => return None,
            (None, Some(_)) => "was created".to_owned(),
            _ => return None,
        };
        let Some((start, kind)) = KINDS.iter().find(|(start, _)| name.starts_with(start)) else {
            return Some(Difference::Foreign(format!("the ref {name} {fate}")));
        };
        let words = format!("{kind} {} {fate}", &name[start.len()..]);
        if new.is_some() && self.is_in_another_worktree(name) && now.is_in_another_worktree(name) {
            return Some(Difference::Foreign(format!("{words}, in another worktree")));
        }
        Some(Difference::Forbidden(words))
    }

    fn is_in_another_worktree(&self, name: &str) -> bool {
        self.branch.as_deref() != Some(name) && self.worktrees.values().flatten().any(|branch| branch == name)
    }
}

/// A fetch brings along the tags of its new commits, which only remote branches hold.
fn is_fetched_tag(name: &str, folder: &Path) -> bool {
    let is_held_by = |refs| {
        let holder = git::value(folder, &["for-each-ref", "--count=1", "--contains", name, refs]);
        holder.is_some_and(|holder| !holder.is_empty())
    };
    name.starts_with("refs/tags/") && is_held_by("refs/remotes") && !is_held_by("refs/heads")
}

fn unwatched_files(folder: &Path) -> Result<BTreeSet<String>, Finding> {
    let listing = git::ask(folder, &["ls-files", "-z", "-v"])?;
    let marked = git::entries(&listing).filter(|entry| entry[0] == b'S' || entry[0].is_ascii_lowercase());
    Ok(marked.filter_map(|entry| entry.get(2..)).map(git::name).collect())
}

fn worktrees(folder: &Path) -> Result<BTreeMap<String, Option<String>>, Finding> {
    let lines = git::lines(folder, &["worktree", "list", "--porcelain"])?;
    let mut worktrees = BTreeMap::new();
    for paragraph in lines.split(String::is_empty) {
        let field = |label| paragraph.iter().find_map(|line| line.strip_prefix(label)).map(str::to_owned);
        if let Some(path) = field("worktree ") {
            worktrees.insert(path, field("branch "));
        }
    }
    Ok(worktrees)
}

/// The files that steer git, which no listing has, each with its name from the top of the checkout.
pub fn steering_files(folder: &Path) -> Result<Vec<(String, PathBuf)>, Finding> {
    let mut question = vec!["rev-parse"];
    question.extend(STEERING.iter().flat_map(|name| ["--git-path", name]));
    let places = git::lines(folder, &question)?;
    let mut files = Vec::new();
    for (name, place) in STEERING.iter().zip(places) {
        files.push((format!(".git/{name}"), folder.join(place)));
    }
    if let Some(common) = git::value(folder, &["rev-parse", "--git-common-dir"]) {
        files.extend(hooks(".git/hooks", &folder.join(common).join("hooks")));
    }
    if let Some(chosen) = git::value(folder, &["config", "--path", "core.hooksPath"]) {
        files.extend(hooks(chosen.trim_start_matches("./").trim_end_matches('/'), &folder.join(&chosen)));
    }
    Ok(files)
}

pub fn hooks(name: &str, folder: &Path) -> Vec<(String, PathBuf)> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|hook| (format!("{name}/{}", hook.file_name().display()), hook.path())).collect()
}
