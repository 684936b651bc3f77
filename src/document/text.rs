//! Lines, line ends and encodings, as every editor needs them.

use std::ops::Range;

use super::Fault;

pub const BOM: &str = "\u{feff}";

pub fn decode(bytes: Vec<u8>) -> Result<String, Fault> {
    const REMEDY: &str = "save it as UTF-8";
    let wide = matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, _, ..] | [_, 0, ..]);
    if wide {
        return Err(Fault::malformed(0, "the file is UTF-16 or binary, not UTF-8", REMEDY));
    }
    String::from_utf8(bytes).map_err(|error| {
        let at = error.utf8_error().valid_up_to();
        let line = line_number(error.as_bytes(), at);
        Fault { at: None, ..Fault::malformed(at, format!("line {line} is not valid UTF-8"), REMEDY) }
    })
}

/// To every editor here, a file whose lines end in a carriage return alone would be a single line.
pub fn require_line_feeds(text: &str) -> Result<(), Fault> {
    let bytes = text.as_bytes();
    match memchr::memchr2(b'\r', b'\n', bytes) {
        Some(at) if bytes[at] == b'\r' && !text[at..].trim_start_matches('\r').starts_with('\n') => {
            let cause = "the lines end in a carriage return (CR) alone";
            Err(Fault::malformed(at, cause, "save the file with LF or CRLF line ends"))
        }
        _ => Ok(()),
    }
}

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix(BOM).unwrap_or(text)
}

/// The offset of the first byte after the byte order mark.
pub fn start(text: &str) -> usize {
    text.len() - without_bom(text).len()
}

/// The line, counted from 1, that holds an offset.
pub fn line_number(text: &[u8], at: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text[..at.min(text.len())]).count()
}

pub fn line_start(text: &str, at: usize) -> usize {
    memchr::memrchr(b'\n', &text.as_bytes()[..at]).map_or(start(text).min(at), |end| end + 1)
}

/// The offset after the line end that follows `at`.
pub fn line_end(text: &str, at: usize) -> usize {
    memchr::memchr(b'\n', &text.as_bytes()[at..]).map_or(text.len(), |end| at + end + 1)
}

/// A range widened to the start of its first line and past the end of its last.
pub fn whole_lines(text: &str, range: &Range<usize>) -> Range<usize> {
    line_start(text, range.start)..line_end(text, range.end)
}

/// Whether only white space precedes an offset in its line.
pub fn starts_its_line(text: &str, at: usize) -> bool {
    text[line_start(text, at)..at].trim().is_empty()
}

/// The white space that opens the line holding `at`.
pub fn indent(text: &str, at: usize) -> &str {
    let line = &text[line_start(text, at)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The line end in use at an offset: that of the line before it, else of its own line.
pub fn eol(text: &str, at: usize) -> &'static str {
    let bytes = text.as_bytes();
    let end = memchr::memrchr(b'\n', &bytes[..at]).or_else(|| memchr::memchr(b'\n', bytes));
    if end.is_some_and(|end| bytes[..end].ends_with(b"\r")) { "\r\n" } else { "\n" }
}

/// A piece that was cut from a text, for a text that has been saved with other line ends since.
pub fn with_line_ends_of(text: &str, piece: &str) -> String {
    if !piece.contains('\n') {
        return piece.to_owned();
    }
    let mut ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| text[..at].ends_with('\r'));
    match ends.next().filter(|first| ends.all(|is_crlf| is_crlf == *first)) {
        Some(true) => piece.replace("\r\n", "\n").replace('\n', "\r\n"),
        Some(false) => piece.replace("\r\n", "\n"),
        None => piece.to_owned(),
    }
}

pub fn replace(text: &str, range: Range<usize>, with: &str) -> String {
    [&text[..range.start], with, &text[range.end..]].concat()
}

/// Where `part`, which must be a slice of `text`, lies in it.
pub fn range_of(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    pub start: usize,
    /// The offset after the line end.
    pub end: usize,
    /// The line without its line end.
    pub text: &'a str,
}

impl Line<'_> {
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

/// The lines from an offset on.
pub fn lines(text: &str, from: usize) -> impl Iterator<Item = Line<'_>> {
    let mut start = from;
    std::iter::from_fn(move || {
        if start >= text.len() {
            return None;
        }
        let end = line_end(text, start);
        let whole = &text[start..end];
        let content = whole.strip_suffix('\n').map_or(whole, |line| line.strip_suffix('\r').unwrap_or(line));
        Some(Line { start: std::mem::replace(&mut start, end), end, text: content })
    })
}

/// The lines of Markdown from an offset on, without those of fenced code.
pub fn prose(text: &str, from: usize) -> impl Iterator<Item = Line<'_>> {
    let mut open = None;
    lines(text, from).filter(move |line| {
        let was_prose = open.is_none();
        open = fence_after(open, line);
        was_prose && open.is_none()
    })
}

/// The offset of a code fence that never closes, and so makes code of the rest of the text.
pub fn open_fence(text: &str, from: usize) -> Option<usize> {
    let open = lines(text, from).fold(None, |open, line| fence_after(open, &line))?;
    Some(line_start(text, range_of(text, open).start))
}

/// The backticks or tildes of the fence that is open after a line, given those of the one before it.
fn fence_after<'a>(open: Option<&'a str>, line: &Line<'a>) -> Option<&'a str> {
    let trimmed = line.text.trim();
    let Some(mark) = trimmed.chars().next().filter(|c| matches!(c, '`' | '~')) else {
        return open;
    };
    let (marks, rest) = trimmed.split_at(trimmed.len() - trimmed.trim_start_matches(mark).len());
    if let Some(opener) = open {
        let closes = marks.starts_with(opener) && rest.is_empty();
        return if closes { None } else { open };
    }
    let is_inline_code = mark == '`' && rest.contains('`');
    (marks.len() >= 3 && !is_inline_code).then_some(marks)
}
