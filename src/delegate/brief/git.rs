//! Questions to git. None of them writes to the repository, not even to refresh its index, and
//! none runs a program that its configuration names.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use camino::{Utf8Path, Utf8PathBuf};

use crate::system::disk;
use crate::system::finding::{Code, Finding};

/// The root of the checkout that holds a folder.
pub fn root(folder: &Utf8Path) -> Result<Utf8PathBuf, Finding> {
    let root = ask(folder, &["rev-parse", "--show-toplevel"]).map_err(|finding| match finding.code {
        Code::Git => finding.help("a brief needs a git checkout: run this inside one, or pass --project"),
        _ => finding,
    })?;
    let root = Utf8PathBuf::from(line(&root));
    disk::resolve(&root).map_err(|error| Finding::io("find the repository", &root, &error))
}

pub fn ask(folder: impl AsRef<Path>, arguments: &[&str]) -> Result<Vec<u8>, Finding> {
    ask_with(&[], folder, arguments)
}

/// Each of the `settings` is `KEY=VALUE`, and outranks the configuration.
fn ask_with(settings: &[String], folder: impl AsRef<Path>, arguments: &[&str]) -> Result<Vec<u8>, Finding> {
    let mut command = crate::system::git::command();
    command.args(settings.iter().flat_map(|setting| ["-c", setting]));
    command.args(["--no-optional-locks", "-c", "core.fsmonitor=false"]).args(arguments);

    let output = command.current_dir(&folder).stdin(Stdio::null()).output().map_err(|error| {
        Finding::error(Code::ProgramMissing, format!("cannot start git: {error}")).help("install git")
    })?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let cause = said.lines().next().unwrap_or_default().trim_start_matches("fatal: ");
    let message = format!("git {} failed in {}: {cause}", arguments[0], folder.as_ref().display());
    Err(Finding::error(Code::Git, message).help("run `git status` there to see what is wrong"))
}

/// A one-line answer, where failing means that there is none.
pub fn value(folder: impl AsRef<Path>, arguments: &[&str]) -> Option<String> {
    ask(folder, arguments).ok().map(|answer| line(&answer))
}

pub fn lines(folder: &Path, arguments: &[&str]) -> Result<Vec<String>, Finding> {
    Ok(name(&ask(folder, arguments)?).lines().map(str::to_owned).collect())
}

fn line(answer: &[u8]) -> String {
    String::from_utf8_lossy(answer).trim_end_matches(['\r', '\n']).to_owned()
}

/// The entries of an answer to `-z`.
pub fn entries(answer: &[u8]) -> impl Iterator<Item = &[u8]> {
    answer.split(|&byte| byte == 0).filter(|entry| !entry.is_empty())
}

/// A file's name as text. Bytes that are not UTF-8 are escaped, so that two names stay two.
pub fn name(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

pub fn path(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    return OsStr::new(&name(bytes)).into();
}

/// The tracked files with uncommitted edits. This is the one question for which git would pass files
/// through filters, whose scripts a child may have edited. So they are off, and so is looking into
/// submodules, which have filters of their own.
pub fn dirty(root: &Utf8Path) -> Result<BTreeSet<String>, Finding> {
    let keys = ask(root, &["config", "--list", "-z", "--name-only"])?;
    let mut settings = Vec::new();
    for key in entries(&keys).filter(|key| key.starts_with(b"filter.")) {
        match str::from_utf8(key) {
            Ok(key) if !key.contains('=') => settings.push(format!("{key}=")),
            // `-c` cannot spell this key. Only warnings depend on the answer.
            _ => return Ok(BTreeSet::new()),
        }
    }
    let question =
        ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all"];
    let status = ask_with(&settings, root, &question)?;
    Ok(entries(&status).filter_map(|entry| entry.get(3..)).map(name).collect())
}

/// The commits from `old` to `new`, each with the files that it touches. None if `old` is not in
/// the history of `new`.
pub fn commits(root: &Utf8Path, old: Option<&str>, new: &str) -> Result<Option<Vec<Commit>>, Finding> {
    if old.is_some_and(|old| value(root, &["merge-base", "--is-ancestor", old, new]).is_none()) {
        return Ok(None);
    }
    let range = old.map_or(new.to_owned(), |old| format!("{old}..{new}"));
    let commit = |id: &str| {
        let options =
            ["diff-tree", "-r", "-m", "-z", "--root", "--no-commit-id", "--no-renames", "--name-only"];
        let files = ask(root, &[&options[..], &[id]].concat())?;
        Ok(Commit { id: id.chars().take(10).collect(), files: entries(&files).map(name).collect() })
    };
    line(&ask(root, &["rev-list", &range, "--"])?).lines().map(commit).collect::<Result<_, _>>().map(Some)
}

pub struct Commit {
    pub id: String,
    pub files: Vec<String>,
}
