//! Git checkouts on the disk, and the start of the user's `git`.

use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use super::{disk, process};

/// Inside a git hook, such as pre-commit's, these point git at the user's repository.
const INHERITED: [&str; 14] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Git with no arguments yet, which finds its repository by those and by its folder alone.
pub fn command() -> Command {
    let mut command = process::command("git");
    for name in INHERITED {
        command.env_remove(name);
    }
    command
}

/// The top of the checkout that holds a path.
pub fn top(path: &Utf8Path) -> Option<&Utf8Path> {
    path.ancestors().find(|folder| is_top(folder))
}

pub fn is_top(folder: &Utf8Path) -> bool {
    folder.join(".git").exists()
}

/// Where the `.git` file of a worktree or a submodule points, as it is written.
pub fn linked_folder(top: &Utf8Path) -> Option<String> {
    let pointer = disk::read_text(&top.join(".git"), 64 * 1024)?;
    Some(pointer.strip_prefix("gitdir:")?.trim().to_owned())
}

/// The checkout to whose repository a linked worktree belongs.
pub fn main_checkout(top: &Utf8Path) -> Option<Utf8PathBuf> {
    let linked = disk::canonical(&top.join(linked_folder(top)?));
    let worktrees = linked.parent().filter(|folder| folder.ends_with(".git/worktrees"))?;
    Some(worktrees.parent()?.parent()?.to_owned())
}
