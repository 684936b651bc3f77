//! The files that a project's policy may write: its own, and nothing outside.

use camino::{Utf8Path, Utf8PathBuf};

use super::File;
use crate::system::disk;
use crate::system::finding::{Code, Finding};

/// Paths are compared without links.
#[derive(Clone, Debug)]
pub struct Bounds {
    pub root: Utf8PathBuf,
    /// The user's own folders, should the project happen to contain them.
    excluded: Vec<Utf8PathBuf>,
}

impl Bounds {
    pub fn new<'a>(root: &Utf8Path, own: impl Iterator<Item = &'a Utf8Path>) -> Self {
        Self {
            root: root.to_owned(),
            excluded: own.map(disk::canonical).filter(|folder| folder.starts_with(root)).collect(),
        }
    }

    /// What lies in `.git` can run commands and is in nobody's review.
    pub fn holds(&self, real: &Utf8Path) -> bool {
        let inside = real
            .strip_prefix(&self.root)
            .is_ok_and(|rest| !rest.iter().any(|part| part.eq_ignore_ascii_case(".git")));
        inside && !self.excluded.iter().any(|folder| real.starts_with(folder))
    }

    pub fn trespass(file: &File) -> Finding {
        let finding = Finding::unmet(
            Code::OutsideProject,
            format!("this is {}, which is not one of the project's own files", file.real),
        );
        finding.at(&file.path).help("replace the link with a file, or narrow the rule")
    }
}
