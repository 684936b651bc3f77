//! Files that appear whole or not at all, and that survive a power cut once they have.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::{NamedTempFile, TempPath};

use super::disk::{self, Links};

/// Waiting for the disk is what takes the time, and it serves simultaneous requests together.
pub const WRITERS: usize = 8;

/// The mode of a file that has to be created.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    Plain,
    Executable,
    Private,
    PrivateExecutable,
}

impl Access {
    pub fn new(executable: bool, private: bool) -> Self {
        match (executable, private) {
            (true, true) => Self::PrivateExecutable,
            (true, false) => Self::Executable,
            (false, true) => Self::Private,
            (false, false) => Self::Plain,
        }
    }

    /// None if there is no such file.
    pub fn of(path: &Utf8Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self::new(disk::is_executable(&metadata), disk::is_private(&metadata)))
    }
}

/// Whose mode and owner a new file gets.
#[derive(Clone, Copy)]
pub enum Like<'a> {
    File(&'a Utf8Path),
    New(Access),
}

/// A finished file under a temporary name, which goes away unless it is put in place.
pub struct Staged(TempPath);

impl Staged {
    /// For a writer that holds the lock. Its name is a fixed one, so the next run clears what a kill left.
    pub fn write(temporary: Utf8PathBuf, bytes: &[u8], like: Like) -> io::Result<Self> {
        disk::optional(fs::remove_file(&temporary))?;
        let file = create_like(&temporary, like)?;
        Self::fill(NamedTempFile::from_parts(file, TempPath::try_from_path(temporary)?), bytes, like)
    }

    fn fill(mut file: NamedTempFile, bytes: &[u8], like: Like) -> io::Result<Self> {
        if let Like::File(original) = like {
            copy_attributes(&disk::open(original, Links::Follow)?, file.as_file())?;
        }
        file.as_file_mut().write_all(bytes)?;
        file.as_file().sync_all()?;
        Ok(Self(file.into_temp_path()))
    }

    pub fn rename(self, to: &Utf8Path) -> io::Result<()> {
        Ok(self.0.persist(to)?)
    }
}

/// Puts a file in place, for a writer that holds no lock and so needs a temporary name of its own.
pub fn replace(path: &Utf8Path, bytes: &[u8], like: Like) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let file = tempfile::Builder::new().suffix(".tmp").make_in(folder, |name| {
        create_like(Utf8Path::from_path(name).ok_or(io::ErrorKind::InvalidFilename)?, like)
    })?;
    Staged::fill(file, bytes, like)?.rename(path)
}

/// A copy is private until it has the mode of its original.
fn create_like(path: &Utf8Path, like: Like) -> io::Result<File> {
    create_new(path, if let Like::New(access) = like { access } else { Access::Private })
}

/// Writes over a file's content. It is cut to length last, so that no reader finds it empty.
pub fn overwrite(path: &Utf8Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).open(path)?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

/// Makes the renames in the folders of these files last. Not every file system can.
pub fn sync_folders<'a>(files: impl Iterator<Item = &'a Utf8Path>) {
    let folders: std::collections::BTreeSet<_> = files.filter_map(Utf8Path::parent).collect();
    for folder in folders {
        File::open(folder).and_then(|folder| folder.sync_all()).ok();
    }
}

/// The folders above a path that do not exist, outermost first.
pub fn missing_folders(path: &Utf8Path) -> Vec<&Utf8Path> {
    let mut missing: Vec<_> = path.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
    missing.reverse();
    missing
}

pub fn create_folders_above(path: &Utf8Path) -> io::Result<()> {
    missing_folders(path).into_iter().try_for_each(|folder| create_folder(folder, Access::Plain))
}

/// Succeeds if the folder is there already.
pub fn create_folder(folder: &Utf8Path, access: Access) -> io::Result<()> {
    match folder_builder(if access == Access::Private { 0o700 } else { 0o777 }).create(folder) {
        Err(_) if folder.is_dir() => Ok(()),
        created => created.map(|()| adopt_owner(folder)),
    }
}

#[cfg_attr(not(unix), allow(unused_variables, unused_mut, reason = "modes exist only on Unix"))]
pub fn folder_builder(mode: u32) -> fs::DirBuilder {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, mode);
    builder
}

#[cfg_attr(not(unix), allow(unused_variables, reason = "modes exist only on Unix"))]
pub fn create_new(path: &Utf8Path, access: Access) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(
        &mut options,
        match access {
            Access::Plain => 0o666,
            Access::Executable => 0o777,
            Access::Private => 0o600,
            Access::PrivateExecutable => 0o700,
        },
    );
    let file = options.write(true).create_new(true).open(path)?;
    adopt_owner(path);
    Ok(file)
}

/// What root creates in someone's home belongs to that someone.
#[cfg(unix)]
fn adopt_owner(path: &Utf8Path) {
    use std::os::unix::fs::{MetadataExt, lchown};
    let folder = path
        .parent()
        .filter(|_| rustix::process::geteuid().is_root())
        .and_then(|folder| folder.metadata().ok());
    if let Some(folder) = folder.filter(|folder| folder.uid() != 0) {
        lchown(path, Some(folder.uid()), Some(folder.gid())).ok();
    }
}

#[cfg(not(unix))]
fn adopt_owner(_: &Utf8Path) {}

#[cfg(unix)]
fn copy_attributes(from: &File, to: &File) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, fchown};
    let (wanted, given) = (from.metadata()?, to.metadata()?);
    if (wanted.uid(), wanted.gid()) != (given.uid(), given.gid()) {
        fchown(to, Some(wanted.uid()), Some(wanted.gid())).map_err(|error| {
            io::Error::new(error.kind(), "it belongs to another user or group, which a new file could not")
        })?;
    }
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    copy_extended_attributes(from, to);
    to.set_permissions(wanted.permissions())
}

#[cfg(not(unix))]
fn copy_attributes(from: &File, to: &File) -> io::Result<()> {
    to.set_permissions(from.metadata()?.permissions())
}

/// Access control lists and security labels are among these. Some only the system may set.
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn copy_extended_attributes(from: &File, to: &File) {
    use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};
    let mut names = [0_u8; 4096];
    let length = flistxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        let mut value = vec![0_u8; 65_536];
        if let Ok(length) = fgetxattr(from, name, &mut value[..]) {
            fsetxattr(to, name, &value[..length], XattrFlags::empty()).ok();
        }
    }
}
