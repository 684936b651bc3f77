//! The header of an agent file, read line by line.
//!
//! Real headers are often not YAML (`description: Use when: x`) and load all the same, so no YAML
//! parser is asked.

use std::ops::Range;

use super::text::{self, Line};

#[derive(Clone, Debug)]
pub struct Header<'a> {
    text: &'a str,
    /// The lines between the two fences.
    pub inner: Range<usize>,
    /// The offset of the body.
    pub body: usize,
}

/// A key at the left margin, with the lines that belong to it.
#[derive(Clone, Debug)]
pub struct Field<'a> {
    pub line: Line<'a>,
    /// What follows the colon on the key's line, trimmed.
    pub value: &'a str,
    /// The offset after the last line that belongs to the key.
    pub end: usize,
    /// Whether the key is spelled in a way that only a YAML parser accepts (`"tools":`, `tools :`).
    pub needs_yaml: bool,
}

impl<'a> Header<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let is_fence = |line: &Line| line.text.starts_with("---") && line.text.trim_end() == "---";
        let mut lines = text::lines(text, text::start(text));
        let open = lines.next().filter(is_fence)?;
        let close = lines.find(is_fence)?;
        Some(Self { text, inner: open.end..close.start, body: close.end })
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'a>> + use<'a> {
        text::lines(&self.text[..self.inner.end], self.inner.start)
    }

    /// Every occurrence of a key.
    pub fn fields(&self, key: &'a str) -> impl Iterator<Item = Field<'a>> + use<'a> {
        let header = &self.text[..self.inner.end];
        self.lines().filter_map(move |line| {
            let quote = line.text.get(..1).filter(|first| matches!(*first, "\"" | "'")).unwrap_or_default();
            let rest = line.text[quote.len()..].strip_prefix(key)?.strip_prefix(quote)?;
            let value = rest.trim_start().strip_prefix(':')?.trim();
            let end = text::lines(header, line.end)
                .filter(|next| !next.is_blank() && !next.text.trim_start().starts_with('#'))
                .take_while(|next| next.text.starts_with([' ', '\t', '-', ']']))
                .last()
                .map_or(line.end, |last| last.end);
            Some(Field { line, value, end, needs_yaml: !quote.is_empty() || !rest.starts_with(':') })
        })
    }

    /// The one-line value of a key, without quotes or comment. The last occurrence wins.
    pub fn scalar(&self, key: &'a str) -> Option<&'a str> {
        let value = without_comment(self.fields(key).last()?.value);
        Some(unquote(value).unwrap_or(value)).filter(|value| !value.is_empty())
    }
}

/// The offset at which the body starts, header or no header.
pub fn body_start(text: &str) -> usize {
    Header::parse(text).map_or(text::start(text), |header| header.body)
}

/// The inside of a value that is one quoted string.
pub fn unquote(value: &str) -> Option<&str> {
    let quote = value.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    value[1..].strip_suffix(quote).filter(|inner| !inner.contains(quote))
}

/// The length of the quoted string that a value starts with, or zero.
pub fn quoted_length(value: &str) -> usize {
    let quote = value.chars().next().filter(|c| matches!(c, '"' | '\''));
    quote.and_then(|quote| value[1..].find(quote)).map_or(0, |end| end + 2)
}

/// A value up to its trailing `# comment`.
pub fn without_comment(value: &str) -> &str {
    let quoted = quoted_length(value);
    let comment = value[quoted..]
        .match_indices('#')
        .map(|(at, _)| quoted + at)
        .find(|&at| at == 0 || value[..at].ends_with(char::is_whitespace));
    value[..comment.unwrap_or(value.len())].trim_end()
}
