//! A state of a file that is kept as its difference from the live text, since a file can be too
//! large to have in memory once more.

use std::rc::Rc;

use crate::document::{Document, Splice};

pub struct Version {
    live: Rc<Document>,
    /// None if the file does not exist in this state.
    difference: Option<Splice>,
}

impl Version {
    pub fn new(live: &Rc<Document>, state: &Document) -> Self {
        let difference = state.exists().then(|| Splice::between(live.text(), state.text()));
        Self { live: live.clone(), difference }
    }

    pub fn document(&self) -> Rc<Document> {
        let text = self.difference.as_ref().map(|splice| splice.applied_to(self.live.text()));
        Rc::new(Document::new(self.live.format(), text))
    }
}

/// Only versions of one file are compared.
impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.difference == other.difference
    }
}
