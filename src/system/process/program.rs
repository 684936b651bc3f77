//! Finds programs on `PATH`. A relative entry there, such as `.` or `node_modules/.bin`, would let
//! whatever clone is the working directory supply the program, so those entries do not count.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The program of this name, as an absolute path.
pub fn find(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    find_in(name, std::env::var_os("PATH"), &std::env::current_dir().ok()?)
}

/// The same for another `PATH`. `folder` is where a name such as `./tools/run` starts.
pub fn find_in(name: impl AsRef<OsStr>, path: Option<OsString>, folder: &Path) -> Option<PathBuf> {
    which::which_in(name, path.and_then(|path| absolute_entries(&path)), folder).ok()
}

/// A command that is looked up as by [`find`], and so is the interpreter of a script.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    match std::env::var_os("PATH").and_then(|path| absolute_entries(&path)) {
        Some(path) => command.env("PATH", path),
        None => command.env_remove("PATH"),
    };
    command
}

/// None if no entry is left, because an empty `PATH` means the working directory.
fn absolute_entries(path: &OsStr) -> Option<OsString> {
    let entries = std::env::split_paths(path).filter(|entry| entry.is_absolute());
    std::env::join_paths(entries).ok().filter(|path| !path.is_empty())
}
