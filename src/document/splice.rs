//! The smallest range replacement that turns one text into another.

use std::ops::Range;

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
    pub fn new(range: Range<usize>, text: impl Into<String>) -> Self {
        Self { at: range.start, len: range.len(), text: text.into() }
    }

    /// Makes splices that were all worked out for `text`. Those at one offset keep their order.
    /// None if two of them overlap.
    pub fn apply_all(mut splices: Vec<Self>, text: &str) -> Option<String> {
        splices.sort_by_key(|splice| (splice.at, splice.len));
        let growth: usize = splices.iter().map(|splice| splice.text.len()).sum();
        let mut result = String::with_capacity(text.len() + growth);
        let mut done = 0;
        for splice in &splices {
            result.push_str(text.get(done..splice.at)?);
            result.push_str(&splice.text);
            done = splice.at.checked_add(splice.len)?;
        }
        result.push_str(text.get(done..)?);
        Some(result)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.at < other.at + other.len && other.at < self.at + self.len
    }

    pub fn between(from: &str, to: &str) -> Self {
        let at = from.floor_char_boundary(count_equal(from.bytes(), to.bytes()));
        let (from, to) = (&from[at..], &to[at..]);
        let len = from.ceil_char_boundary(from.len() - count_equal(from.bytes().rev(), to.bytes().rev()));
        let tail = from.len() - len;
        Self { at, len, text: to[..to.len() - tail].to_owned() }
    }

    /// The result for the text that the splice was made from.
    pub fn applied_to(&self, from: &str) -> String {
        super::text::replace(from, self.at..self.at + self.len, &self.text)
    }

    /// Where an offset into the text lies once the splice is applied.
    pub fn shift(&self, offset: usize) -> usize {
        if offset >= self.at + self.len { offset - self.len + self.text.len() } else { offset.min(self.at) }
    }
}

/// How many bytes are equal before the first that differs.
fn count_equal(a: impl Iterator<Item = u8>, b: impl Iterator<Item = u8>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}
