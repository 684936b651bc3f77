//! Writes an export into its folder: all of it or nothing, and over nothing.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};

use camino::{Utf8Path, Utf8PathBuf};

use crate::rules::SourceFile;
use crate::system::durable::{self, Access};
use crate::system::finding::{Code, Finding};

/// A folder of sources that is there already counts too: what it holds would be delivered with ours.
pub fn require_vacant(folder: &Utf8Path, files: &[SourceFile]) -> Result<(), Finding> {
    if folder.symlink_metadata().is_ok() && !folder.is_dir() {
        return Err(Finding::io("export to this place", folder, &io::ErrorKind::NotADirectory.into()));
    }
    let entries: BTreeSet<_> = files.iter().filter_map(|file| file.path.iter().next()).collect();
    for path in entries.into_iter().rev().map(|name| folder.join(name)) {
        if path.symlink_metadata().is_ok() {
            let finding = Finding::error(Code::PolicyExists, "this exists, and export overwrites nothing");
            return Err(finding.at(&path).help("name a new folder, and compare the two afterwards"));
        }
    }
    Ok(())
}

pub fn write(folder: &Utf8Path, files: &[SourceFile]) -> Result<(), Finding> {
    let mut created = Vec::new();
    for file in files {
        let path = folder.join(&file.path);
        if let Err(error) = create(&path, file, &mut created) {
            for path in created.iter().rev() {
                fs::remove_file(path).or_else(|_| fs::remove_dir(path)).ok();
            }
            return Err(Finding::io("write the export", &path, &error));
        }
    }
    Ok(())
}

fn create(path: &Utf8Path, file: &SourceFile, created: &mut Vec<Utf8PathBuf>) -> io::Result<()> {
    for folder in durable::missing_folders(path) {
        durable::create_folder(folder, Access::Plain)?;
        created.push(folder.to_owned());
    }
    let mut new = durable::create_new(path, Access::new(file.executable, file.private))?;
    created.push(path.to_owned());
    new.write_all(&file.bytes)
}
