//! Contents that are kept beside the ledger, each in a file named by its digest.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::system::disk::{self, MEGABYTE};

const MAX_SIZE: u64 = 1024 * MEGABYTE;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Blob {
    digest: String,
    /// Set for one that was made in this run, and so may not be on disk yet.
    #[serde(skip)]
    bytes: Option<Arc<[u8]>>,
}

/// The folder of blobs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Blobs(Utf8PathBuf);

impl Blob {
    pub fn new(bytes: &[u8]) -> Self {
        Self { digest: disk::digest(bytes), bytes: Some(bytes.into()) }
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn new_bytes(&self) -> Option<&[u8]> {
        self.bytes.as_deref()
    }
}

impl PartialEq for Blob {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Blobs {
    pub fn in_state(state: &Utf8Path) -> Self {
        Self(state.join("blobs"))
    }

    pub fn folder(&self) -> &Utf8Path {
        &self.0
    }

    /// None if its file is gone, or holds something else.
    pub fn read<'b>(&self, blob: &'b Blob) -> io::Result<Option<Cow<'b, [u8]>>> {
        if let Some(bytes) = blob.new_bytes() {
            return Ok(Some(bytes.into()));
        }
        let bytes = disk::optional(disk::read(&self.0.join(&blob.digest), MAX_SIZE))?;
        Ok(bytes.filter(|bytes| disk::digest(bytes) == blob.digest).map(Cow::Owned))
    }
}
