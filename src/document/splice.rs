//! The smallest range replacement that turns one text into another.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Texts are compared this many bytes at a time. Byte by byte, a debug build takes minutes over 50 MB.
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
        let at = from.floor_char_boundary(equal_start(from.as_bytes(), to.as_bytes()));
        let (from, to) = (&from[at..], &to[at..]);
        let len = from.ceil_char_boundary(from.len() - equal_end(from.as_bytes(), to.as_bytes()));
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

fn equal_start(a: &[u8], b: &[u8]) -> usize {
    let skipped = BLOCK * count_equal(a.chunks_exact(BLOCK), b.chunks_exact(BLOCK));
    skipped + count_equal(a[skipped..].iter(), b[skipped..].iter())
}

fn equal_end(a: &[u8], b: &[u8]) -> usize {
    let skipped = BLOCK * count_equal(a.rchunks_exact(BLOCK), b.rchunks_exact(BLOCK));
    skipped + count_equal(a.iter().rev().skip(skipped), b.iter().rev().skip(skipped))
}

/// How many items are equal before the first that differs.
fn count_equal<T: PartialEq>(a: impl Iterator<Item = T>, b: impl Iterator<Item = T>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}
