//! The smallest range replacement that turns one text into another.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Large texts are compared this many bytes at a time.
const BLOCK: usize = 4096;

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
        let mut at = equal_blocks(from.as_bytes().chunks_exact(BLOCK), to.as_bytes().chunks_exact(BLOCK));
        at += from.as_bytes()[at..].iter().zip(&to.as_bytes()[at..]).take_while(|(a, b)| a == b).count();
        while !from.is_char_boundary(at) {
            at -= 1;
        }
        let (from, to) = (&from[at..], &to[at..]);
        let mut tail = equal_blocks(from.as_bytes().rchunks_exact(BLOCK), to.as_bytes().rchunks_exact(BLOCK));
        let [a, b] = [from, to].map(|text| text.as_bytes()[..text.len() - tail].iter().rev());
        tail += a.zip(b).take_while(|(a, b)| a == b).count();
        while !from.is_char_boundary(from.len() - tail) {
            tail -= 1;
        }
        Self { at, len: from.len() - tail, text: to[..to.len() - tail].to_owned() }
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

/// How many bytes the leading blocks that are equal hold.
fn equal_blocks<'a>(a: impl Iterator<Item = &'a [u8]>, b: impl Iterator<Item = &'a [u8]>) -> usize {
    BLOCK * a.zip(b).take_while(|(a, b)| a == b).count()
}
