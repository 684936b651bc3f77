//! What JSON with comments has beyond JSON: comments and trailing commas.
//!
//! Both are overwritten with spaces. That gives strict JSON in which everything has its old offset.

use std::ops::Range;

use crate::document::Fault;

#[derive(Debug, Default)]
pub(super) struct Extras {
    /// In order. A line comment ends before its line end.
    pub comments: Vec<Range<usize>>,
    pub trailing_commas: Vec<usize>,
}

impl Extras {
    pub fn find(text: &str) -> Result<Self, Fault> {
        let bytes = text.as_bytes();
        let mut extras = Self::default();
        // The offsets of the last two tokens.
        let (mut before_last, mut last) = (None, None);
        let is_one_of = |at: Option<usize>, tokens: &[u8]| at.is_some_and(|at| tokens.contains(&bytes[at]));
        let mut at = 0;
        while at < bytes.len() {
            if bytes[at].is_ascii_whitespace() {
                at += 1;
                continue;
            }
            if let Some(end) = comment_end(text, at)? {
                extras.comments.push(at..end);
                at = end;
                continue;
            }
            if b"}]".contains(&bytes[at]) && is_one_of(last, b",") && !is_one_of(before_last, b"{[,:") {
                extras.trailing_commas.extend(last);
            }
            (before_last, last) = (last, Some(at));
            at = if bytes[at] == b'"' { string_end(bytes, at) } else { at + 1 };
        }
        Ok(extras)
    }

    /// The text without them, unless it has none.
    pub fn blanked(&self, text: &str) -> Option<String> {
        if self.comments.is_empty() && self.trailing_commas.is_empty() {
            return None;
        }
        let mut bytes = text.as_bytes().to_vec();
        let comments = self.comments.iter().flat_map(Range::clone);
        for at in comments.chain(self.trailing_commas.iter().copied()) {
            if !b"\r\n".contains(&bytes[at]) {
                bytes[at] = b' ';
            }
        }
        String::from_utf8(bytes).ok()
    }

    /// The comments that start in a range.
    pub fn comments_in(&self, range: &Range<usize>) -> &[Range<usize>] {
        let count_before = |at: usize| self.comments.partition_point(|comment| comment.start < at);
        &self.comments[count_before(range.start)..count_before(range.end)]
    }
}

fn comment_end(text: &str, at: usize) -> Result<Option<usize>, Fault> {
    match text.as_bytes()[at..] {
        [b'/', b'/', ..] => Ok(Some(text[at..].find(['\r', '\n']).map_or(text.len(), |length| at + length))),
        [b'/', b'*', ..] => match text[at + 2..].find("*/") {
            Some(length) => Ok(Some(at + length + 4)),
            None => Err(Fault::malformed(at, "a comment opens with /* and never closes", "end it with */")),
        },
        [b'#', ..] => Err(Fault::malformed(at, "# does not start a comment in JSON", "write // instead")),
        _ => Ok(None),
    }
}

/// A string that is not closed ends with its line, where the parser then reports it.
fn string_end(bytes: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while at < bytes.len() && !b"\"\n".contains(&bytes[at]) {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    at + 1
}
