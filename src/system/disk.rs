//! Reading files that may be anything: links, pipes, devices, or far too large.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};

use camino::{Utf8Path, Utf8PathBuf};
use sha2::{Digest, Sha256};

pub const MEGABYTE: u64 = 1024 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Follow,
    Refuse,
}

/// Opens for reading without waiting for a pipe's writer.
#[cfg(unix)]
pub fn open(path: &Utf8Path, links: Links) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};
    let mut flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    flags.set(OFlags::NOFOLLOW, links == Links::Refuse);
    Ok(rustix::fs::open(path.as_std_path(), flags, Mode::empty())?.into())
}

#[cfg(not(unix))]
pub fn open(path: &Utf8Path, links: Links) -> io::Result<File> {
    if links == Links::Refuse && path.is_symlink() {
        return Err(io::Error::other("it is a link"));
    }
    File::open(path)
}

/// The content of a regular file of at most `limit` bytes.
pub fn read_open(file: File, limit: u64) -> io::Result<(Vec<u8>, Metadata)> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        let kind = if metadata.is_dir() { ErrorKind::IsADirectory } else { ErrorKind::InvalidInput };
        return Err(io::Error::new(kind, "it is not a regular file"));
    }
    if metadata.len() > limit {
        return Err(io::Error::new(
            ErrorKind::FileTooLarge,
            format!("it is larger than the limit of {} MB", limit / MEGABYTE),
        ));
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(metadata.len() as usize)?;
    file.take(limit + 1).read_to_end(&mut bytes)?;
    Ok((bytes, metadata))
}

pub fn read(path: &Utf8Path, limit: u64) -> io::Result<Vec<u8>> {
    Ok(read_open(open(path, Links::Follow)?, limit)?.0)
}

/// None unless the file can be read and is UTF-8.
pub fn read_text(path: &Utf8Path, limit: u64) -> Option<String> {
    String::from_utf8(read(path, limit).ok()?).ok()
}

/// Turns "not found" into nothing.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// The path without links. Its last parts need not exist, but a link to nothing is an error.
pub fn resolve(path: &Utf8Path) -> io::Result<Utf8PathBuf> {
    match (dunce::canonicalize(path), path.parent().zip(path.file_name())) {
        (Ok(real), _) => Utf8PathBuf::try_from(real).map_err(camino::FromPathBufError::into_io_error),
        (Err(error), Some((parent, name))) if error.kind() == ErrorKind::NotFound => {
            match path.read_link_utf8() {
                Ok(target) => {
                    Err(io::Error::other(format!("{path} is a link to {target}, which does not exist")))
                }
                Err(_) => Ok(resolve(parent)?.join(name)),
            }
        }
        (Err(error), _) => Err(error),
    }
}

/// The form in which folders are compared: without links, so that two ways there are one folder.
pub fn canonical(folder: &Utf8Path) -> Utf8PathBuf {
    resolve(folder).unwrap_or_else(|_| folder.to_owned())
}

/// SHA-256, in hexadecimal.
pub fn digest(bytes: &[u8]) -> String {
    hexadecimal(&Sha256::digest(bytes))
}

/// Enough of a digest to name a file by.
pub fn short_digest(bytes: impl AsRef<[u8]>) -> String {
    digest(bytes.as_ref())[..16].to_owned()
}

pub fn hexadecimal(bytes: &[u8]) -> String {
    let halves = bytes.iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
    halves.filter_map(|half| char::from_digit(half.into(), 16)).collect()
}

pub fn is_executable(metadata: &Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o100 != 0;
    #[cfg(not(unix))]
    return metadata.is_dir();
}

#[cfg_attr(not(unix), allow(unused_variables, reason = "modes exist only on Unix"))]
pub fn is_private(metadata: &Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o077 == 0;
    #[cfg(not(unix))]
    return false;
}

/// Maps items in order, on several threads if there are enough of them.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], threads: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let run = |chunk: &[T]| chunk.iter().map(&work).collect::<Vec<_>>();
    if items.len() < threads.max(2) {
        return run(items);
    }
    std::thread::scope(|scope| {
        let start =
            |chunk| std::thread::Builder::new().spawn_scoped(scope, move || run(chunk)).map_err(|_| chunk);
        let threads: Vec<_> = items.chunks(items.len().div_ceil(threads)).map(start).collect();
        let finish = |thread: Result<std::thread::ScopedJoinHandle<_>, _>| match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(chunk) => run(chunk),
        };
        threads.into_iter().flat_map(finish).collect()
    })
}

#[cfg_attr(not(unix), allow(unused_variables, reason = "only Unix tells"))]
pub fn has_other_names(metadata: &Metadata) -> bool {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::nlink(metadata) > 1;
    #[cfg(not(unix))]
    return false;
}

/// Tells the file systems of one machine apart.
#[cfg_attr(not(unix), allow(unused_variables, reason = "elsewhere a missing disk takes its paths with it"))]
pub fn device(path: &Utf8Path) -> Option<u64> {
    #[cfg(unix)]
    return Some(std::os::unix::fs::MetadataExt::dev(&path.metadata().ok()?));
    #[cfg(not(unix))]
    return Some(0);
}
