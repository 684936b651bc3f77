//! Which policies are a project's, and what keeps such a policy from reading the user's files.

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use super::Source;
use super::folder::is_skipped;
use super::git::pins;
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};
use crate::system::{disk, git};

pub const FILE: &str = "reconcile.toml";

/// The project whose policy a source is. Its name decides, so that a repository's policy never gains
/// the user's files by being named. In the home folder itself the two are the same files.
pub fn root_of(source: &Source, environment: &Environment) -> Option<Utf8PathBuf> {
    let path =
        source.path().filter(|path| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(FILE)))?;
    Some(disk::canonical(path.parent()?)).filter(|root| *root != disk::canonical(&environment.home))
}

/// The environment in which a policy loads. A project may share files with the rest of its checkout.
pub(super) fn around(source: &Source, environment: &Environment) -> Result<Environment, Finding> {
    let Some(root) = root_of(source, environment) else {
        return Ok(environment.clone());
    };
    // Dotfiles make the home a checkout, and a download inside it is no part of those.
    let home = disk::canonical(&environment.home);
    let top = git::top(&root).filter(|top| !home.starts_with(top)).unwrap_or(&root);
    let environment = Environment { fence: Some(top.to_owned()), ..environment.clone() };
    for file in source.path().into_iter().chain(pins::path(source).as_deref()) {
        admit(file, &environment)?;
    }
    Ok(environment)
}

/// Fails if a file, a folder or a link in that folder leads out of the project.
pub(super) fn admit(path: &Utf8Path, environment: &Environment) -> Result<(), Finding> {
    let Some(fence) = &environment.fence else { return Ok(()) };
    admit_one(path, fence, environment)?;
    // What cannot be walked is reported by whoever reads it.
    let walk = WalkDir::new(path).follow_links(true).min_depth(1).into_iter();
    for entry in walk.filter_entry(|entry| !is_skipped(entry.file_name())).map_while(Result::ok) {
        if let Some(inside) = Utf8Path::from_path(entry.path()) {
            admit_one(inside, fence, environment)?;
        }
    }
    Ok(())
}

fn admit_one(path: &Utf8Path, fence: &Utf8Path, environment: &Environment) -> Result<(), Finding> {
    let real = disk::resolve(path).unwrap_or_else(|_| disk::canonical(path));
    let home = disk::canonical(&environment.home);
    let is_in_home = home.starts_with(fence) && real.starts_with(&home);
    // `.git` is not cloned, and can hold the user's credentials.
    let is_inside =
        real.strip_prefix(fence).is_ok_and(|rest| !rest.iter().any(|part| part.eq_ignore_ascii_case(".git")));
    if is_inside && !is_in_home {
        return Ok(());
    }
    let message =
        format!("a project's policy may not read {real}, which is not one of the project's own files");
    Err(Finding::error(Code::OutsideProject, message)
        .at(path)
        .help("keep a copy in the project, or name it in your own policy"))
}
