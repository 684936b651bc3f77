//! All that it takes to undo our edits of one file. It is read only when that file is to change.

use std::io;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::company::Company;
use super::{Blob, Blobs, Claim, Holdings, Mark, Snapshot};
use crate::document::{Document, Format, Hint, Slot, Splice};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WayBack {
    /// What each claimed slot held, unless it was empty.
    #[serde(with = "indexmap::map::serde_seq")]
    pub earlier: IndexMap<Slot, Earlier>,
    #[serde(with = "indexmap::map::serde_seq")]
    pub company: Company,
    /// Turns the file as we left it into the bytes before our first claim.
    pub original: Option<Splice>,
    /// The values of the file as we left it, by which it is told from other copies.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub look: Vec<Mark>,
    /// The copies that were at this path before, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub formers: Vec<Snapshot>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Earlier {
    pub value: Value,
    #[serde(default, skip_serializing_if = "Hint::is_empty")]
    pub hint: Hint,
}

/// The way back of a file that we wrote whole is simply the file that was there.
fn is_one_file(claims: &[Claim]) -> bool {
    matches!(claims, [Claim { slot: Slot::File, .. }])
}

impl WayBack {
    /// None if its blob is lost.
    pub fn read(holdings: &Holdings, format: Format, blobs: &Blobs) -> io::Result<Option<Self>> {
        let Some(blob) = &holdings.way_back else {
            return Ok(Some(Self::default()));
        };
        let Some(bytes) = blobs.read(blob)? else {
            return Ok(None);
        };
        if !is_one_file(&holdings.claims) {
            return Ok(serde_json::from_slice(&bytes).ok());
        }
        let Ok(document) = Document::from_bytes(format, bytes.into_owned()) else {
            return Ok(None);
        };
        let earlier = Earlier { value: document.text().into(), hint: Hint::default() };
        Ok(Some(Self { earlier: [(Slot::File, earlier)].into(), ..Self::default() }))
    }

    /// None if there is nothing to keep.
    pub fn to_blob(&self, claims: &[Claim], format: Format) -> Option<Blob> {
        if is_one_file(claims) {
            let text = self.earlier.get(&Slot::File)?.value.as_str()?;
            return Some(Blob::new(&Document::new(format, Some(text.to_owned())).bytes()));
        }
        let knows_copies = !self.look.is_empty() || !self.formers.is_empty();
        if claims.is_empty()
            || (self.earlier.is_empty()
                && self.company.is_empty()
                && self.original.is_none()
                && !knows_copies)
        {
            return None;
        }
        Some(Blob::new(&serde_json::to_vec(self).ok()?))
    }
}
