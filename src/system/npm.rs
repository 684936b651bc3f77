//! The npm package, and the link by which hooks reach its binary.
//!
//! What npm puts on `PATH` is a script for Node, in a folder that changes with Node's version. Hooks
//! look behind a link with a fixed name first, so they start no Node and hold no path of one machine.

use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};

use super::environment::Environment;
use super::{disk, git};

pub const PACKAGE: &str = "agent-reconcile";
/// Below the home, whatever XDG_STATE_HOME says: a harness may lack the shell's variables.
pub const LINK: &str = ".local/state/reconcile/bin";

/// Where the running binary comes from.
pub enum Origin {
    /// The folder that holds it, in the package for this platform.
    Package(Utf8PathBuf),
    /// The same package among the project's dependencies, whose content a clone decides.
    Project,
    Other,
}

pub fn origin(environment: &Environment) -> Origin {
    let binary = std::env::current_exe().ok().and_then(|path| Utf8PathBuf::try_from(path).ok());
    let Some(binary) = binary.map(|path| disk::canonical(&path)) else { return Origin::Other };
    let Some(folder) = binary.parent() else { return Origin::Other };
    let package = folder.parent().and_then(Utf8Path::file_name).unwrap_or_default();
    let outermost = folder.ancestors().filter(|above| above.ends_with("node_modules")).last();
    match outermost.and_then(Utf8Path::parent) {
        _ if !package.starts_with(&format!("{PACKAGE}-")) => Origin::Other,
        Some(root) if is_the_projects(root, environment) => Origin::Project,
        Some(_) => Origin::Package(folder.to_owned()),
        None => Origin::Other,
    }
}

/// `root` holds a `node_modules`. Pi keeps a project's packages below it, in `.pi/npm`.
fn is_the_projects(root: &Utf8Path, environment: &Environment) -> bool {
    let project = &environment.project;
    let checkout = git::top(project).unwrap_or(project);
    let holds_the_home = disk::canonical(&environment.home).starts_with(checkout);
    project.starts_with(root) || (root.starts_with(checkout) && !holds_the_home)
}

/// The binary behind the link, unless its package is gone.
pub fn linked(environment: &Environment) -> Option<Utf8PathBuf> {
    let name = format!("reconcile{}", std::env::consts::EXE_SUFFIX);
    Some(environment.home.join(LINK).join(name)).filter(|binary| binary.is_file())
}

#[cfg(unix)]
pub fn link(link: &Utf8Path, folder: &Utf8Path) -> io::Result<()> {
    std::os::unix::fs::symlink(folder, link)
}

/// Unlike a symbolic link, a junction needs no privilege.
#[cfg(windows)]
pub fn link(link: &Utf8Path, folder: &Utf8Path) -> io::Result<()> {
    junction::create(folder, link)
}

/// Whatever else has that name is someone's own, and stays.
pub fn unlink(link: &Utf8Path) -> io::Result<()> {
    if !link.is_symlink() {
        return Ok(());
    }
    disk::optional(if cfg!(windows) { fs::remove_dir(link) } else { fs::remove_file(link) }).map(drop)
}
