//! Policies in git repositories, read from the cache without starting git.
//!
//! The cache is a folder of plain files, one for each git object that a policy needs, named by its id.
//! An id is a digest, so the pinned commit vouches for every byte, and the repository's size costs nothing.

mod address;
pub mod pins;
mod tree;

use std::cell::OnceCell;
use std::io::ErrorKind;

use camino::Utf8PathBuf;
use sha1::{Digest, Sha1};

use super::Source;
use crate::system::disk::{self, MEGABYTE};
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};
pub use address::{Address, Repository, Revision};
use pins::Pins;
pub use tree::GitPath;

pub const MAX_OBJECT: u64 = 16 * MEGABYTE;
/// The length of an id in a repository that uses SHA-256. All others use SHA-1.
pub const LONG_ID: usize = 64;

/// Where the loader gets what is in repositories.
pub trait Repositories {
    /// The commit that stands for the repository's revision.
    fn commit(&self, repository: &Repository) -> Result<String, Finding>;

    /// An object of that commit as git hashes it: type, size, a zero byte and the content.
    fn object(&self, repository: &Repository, commit: &str, id: &str) -> Result<Vec<u8>, Finding>;

    /// The text to take for a policy in place of its file, to try an edit before it is saved.
    fn unsaved(&self, _source: &Source) -> Option<&str> {
        None
    }
}

/// The commits in a policy's lock file, as far as the cache holds them.
pub struct Cached<'a> {
    policy: &'a Source,
    environment: &'a Environment,
    pins: OnceCell<Result<Pins, Finding>>,
}

impl<'a> Cached<'a> {
    pub fn new(policy: &'a Source, environment: &'a Environment) -> Self {
        Self { policy, environment, pins: OnceCell::new() }
    }

    /// The command that moves this policy's pins.
    pub fn update_command(&self) -> String {
        match self.policy.path() == Some(&self.environment.user_policy()) {
            true => "`reconcile update`".to_owned(),
            false => format!("`reconcile update --policy {}`", self.policy),
        }
    }

    pub fn find(&self, repository: &Repository, id: &str) -> Result<Option<Vec<u8>>, Finding> {
        let folder = objects_folder(self.environment);
        match disk::read(&folder.join(id), MAX_OBJECT + MEGABYTE).map_err(|error| error.kind()) {
            Ok(object) if has_id(&object, id) => Ok(Some(object)),
            Err(ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied) => Ok(None),
            _ => {
                let message =
                    format!("the cached copy of {} is damaged or has been altered", repository.name);
                Err(Finding::error(Code::CacheCorrupt, message).help(format!(
                    "delete {folder} and run `reconcile`, which fetches the pinned commit again; {} also mends it",
                    self.update_command()
                )))
            }
        }
    }
}

impl Repositories for Cached<'_> {
    fn commit(&self, repository: &Repository) -> Result<String, Finding> {
        let pins = self.pins.get_or_init(|| Pins::load(self.policy)).as_ref().map_err(Finding::clone)?;
        pins.get(repository).map(str::to_owned).ok_or_else(|| {
            Finding::error(
                Code::Unpinned,
                format!("no commit is pinned for {} of {}", repository.rev, repository.name),
            )
            .help(format!("run {}", self.update_command()))
        })
    }

    fn object(&self, repository: &Repository, commit: &str, id: &str) -> Result<Vec<u8>, Finding> {
        self.find(repository, id)?.ok_or_else(|| {
            let message = format!("commit {} of {} is not in the cache", short(commit), repository.name);
            Finding::error(Code::NotCached, message).help("run `reconcile --apply`, which fetches it")
        })
    }
}

pub fn objects_folder(environment: &Environment) -> Utf8PathBuf {
    environment.cache().join("objects")
}

/// Whether this is the whole id of an object, which also makes it safe as a file's name.
pub fn is_id(text: &str) -> bool {
    matches!(text.len(), 40 | LONG_ID) && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// For people. A whole id would also look like a secret, and be masked.
pub fn short(id: &str) -> &str {
    id.get(..12).filter(|_| is_id(id)).unwrap_or(id)
}

fn has_id(object: &[u8], id: &str) -> bool {
    id == if id.len() == LONG_ID { disk::digest(object) } else { disk::hexadecimal(&Sha1::digest(object)) }
}
