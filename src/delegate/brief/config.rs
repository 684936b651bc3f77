//! Git's configuration for one repository. It can name programs that git runs when it reads a file,
//! so it is compared before git is asked anything else.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::git;
use crate::system::disk::short_digest;
use crate::system::finding::Finding;

/// Editors keep notes under `branch.NAME`, in keys other than these, which are git's own.
const OF_A_BRANCH: [&str; 6] = ["remote", "pushremote", "merge", "mergeoptions", "rebase", "description"];
/// What `gh`, `glab`, Git LFS and `git gui` write down as they are used, by section and key.
const NOTES: [(&str, &str); 6] = [
    ("remote", "gh-resolved"),
    ("remote", "glab-resolved"),
    ("lfs", "access"),
    ("lfs", "repositoryformatversion"),
    ("gui", "geometry"),
    ("gui", "wmstate"),
];
/// The sections of the user's and the system's configuration that bear on a checkout's files.
const ON_FILES: [&str; 5] = ["core", "diff", "filter", "hook", "merge"];

/// The digest of each key's values, which may be secrets.
#[derive(Serialize, Deserialize)]
pub struct Config(BTreeMap<String, String>);

impl Config {
    /// As git sees it, with included files and the worktree's own.
    pub fn read(folder: &Path) -> Result<Self, Finding> {
        let answer = git::ask(folder, &["config", "--list", "-z", "--show-scope"])?;
        let mut fields = git::entries(&answer).map(git::name);
        let mut digests = BTreeMap::<String, String>::new();
        while let (Some(scope), Some(setting)) = (fields.next(), fields.next()) {
            let key = setting.split('\n').next().unwrap_or_default();
            if counts(&scope, key) {
                *digests.entry(key.to_owned()).or_default() += &short_digest(&setting);
            }
        }
        Ok(Self(digests))
    }

    /// The keys that differ, fit to be shown.
    pub fn differences(&self, other: &Self) -> BTreeSet<String> {
        let keys = self.0.keys().chain(other.0.keys());
        keys.filter(|key| self.0.get(*key) != other.0.get(*key)).map(|key| shown(key)).collect()
    }
}

fn counts(scope: &str, key: &str) -> bool {
    let (section, name) = ends(key);
    match scope {
        // From our own options and our caller's variables.
        "command" => false,
        "local" | "worktree" if section == "branch" => OF_A_BRANCH.contains(&name),
        "local" | "worktree" => !NOTES.contains(&(section, name)),
        _ => ON_FILES.contains(&section),
    }
}

/// The middle of a key may be a URL with a password, as in `url.URL.insteadOf`.
fn shown(key: &str) -> String {
    if !key.contains([':', '@']) {
        return key.to_owned();
    }
    let (section, name) = ends(key);
    format!("{section}.*.{name}")
}

fn ends(key: &str) -> (&str, &str) {
    (key.split('.').next().unwrap_or_default(), key.rsplit('.').next().unwrap_or_default())
}
