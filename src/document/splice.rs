//! The smallest range replacement that turns one text into another.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Splice {
    pub at: usize,
    /// How many bytes go.
    pub len: usize,
    /// What takes their place.
    pub text: String,
}

impl Splice {
    pub fn between(from: &str, to: &str) -> Self {
        let mut at = from.bytes().zip(to.bytes()).take_while(|(a, b)| a == b).count();
        while !from.is_char_boundary(at) {
            at -= 1;
        }
        let (from, to) = (&from[at..], &to[at..]);
        let mut tail = from.bytes().rev().zip(to.bytes().rev()).take_while(|(a, b)| a == b).count();
        while !from.is_char_boundary(from.len() - tail) {
            tail -= 1;
        }
        Self { at, len: from.len() - tail, text: to[..to.len() - tail].to_owned() }
    }

    /// Fails, changing nothing, if the range does not fit the text.
    pub fn apply(&self, text: &mut String) -> Option<()> {
        let range = self.at..self.at.checked_add(self.len)?;
        text.get(range.clone())?;
        text.replace_range(range, &self.text);
        Some(())
    }

    /// Where an offset into the text lies once the splice is applied.
    pub fn shift(&self, offset: usize) -> usize {
        if offset >= self.at + self.len { offset - self.len + self.text.len() } else { offset.min(self.at) }
    }
}
