//! Where a value ends, in whichever of JSON, YAML, TOML and shell it is written.
//!
//! Each function reads no further than what it returns, which keeps the scan linear.

use crate::document::text;

pub const QUOTES: [char; 2] = ['"', '\''];

/// What follows `part`, which must be a slice of `text`.
pub fn after<'a>(text: &'a str, part: &str) -> &'a str {
    &text[text::range_of(text, part).end..]
}

/// The start of a text, up to the first character that `stops`.
pub fn until(text: &str, stops: impl FnMut(char) -> bool) -> &str {
    &text[..text.find(stops).unwrap_or(text.len())]
}

/// The value at the start of a text: the inside of a string, else the rest of the line or the item.
pub fn scalar(text: &str) -> &str {
    let text = text.trim_start_matches([' ', '\t']);
    match text.chars().next() {
        Some('{' | '[') => &text[..0],
        Some(quote @ ('"' | '\'')) => string(text, quote),
        _ => bare(text),
    }
}

fn bare(text: &str) -> &str {
    let bytes = text.as_bytes();
    let stops = |&at: &usize| {
        matches!(
            bytes[at..],
            [b'\n' | b'\r', ..] | [b',', b' ' | b'"', ..] | [b'"', b',' | b']' | b'}', ..] | [b' ', b'}', ..]
        )
    };
    let value = text[..(0..bytes.len()).find(stops).unwrap_or(bytes.len())].trim_end_matches([',', ' ', '"']);
    if value.contains(['{', '[']) { value } else { value.trim_end_matches(['}', ']']) }
}

fn string(text: &str, quote: char) -> &str {
    if let Some(triple) = text.get(..3).filter(|start| start.chars().all(|c| c == quote)) {
        return text[3..].split(triple).next().unwrap_or(&text[3..]);
    }
    let (bytes, mut at) = (text.as_bytes(), 1);
    loop {
        match (&bytes[at..], quote) {
            ([b'\\', b'"' | b'\\', ..], '"') | ([b'\'', b'\'', ..], '\'') => at += 2,
            ([byte, ..], _) if *byte != b'\n' && char::from(*byte) != quote => at += 1,
            _ => return &text[1..at],
        }
    }
}

/// The word or string after a flag, in a command line, an array or a YAML list.
pub fn next_argument(after_flag: &str) -> &str {
    let rest = after_flag.strip_prefix(QUOTES).unwrap_or(after_flag);
    let rest = rest.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
    let rest = rest.strip_prefix("- ").unwrap_or(rest);
    let argument = if rest.starts_with(QUOTES) { scalar(rest) } else { word(rest) };
    if argument.starts_with("--") { &argument[argument.len()..] } else { argument }
}

/// One word of a command line.
pub fn word(text: &str) -> &str {
    until(text, |c| c.is_whitespace() || "\"',]`".contains(c))
}

/// What stands between an opening bracket and its partner, or the end.
pub fn bracketed(text: &str) -> &str {
    let (mut depth, mut at) = (1_usize, 1);
    while let Some(c) = text[at..].chars().next() {
        match c {
            // An apostrophe inside a word opens nothing.
            '"' | '\'' if !text[..at].ends_with(char::is_alphanumeric) => {
                at = text.ceil_char_boundary(text::range_of(text, string(&text[at..], c)).end + 1);
                continue;
            }
            '{' | '[' => depth += 1,
            '}' | ']' if depth == 1 => break,
            '}' | ']' => depth -= 1,
            _ => {}
        }
        at += c.len_utf8();
    }
    &text[1..at]
}

/// The rest of the line from an offset, with the lines that YAML nests below that line.
pub fn with_lines_below(text: &str, at: usize) -> &str {
    let line = &text[text::line_start(text, at)..];
    // In `- key:`, the key's column is what counts.
    let depth = until(line, |c| !matches!(c, ' ' | '\t' | '-')).len();
    let is_nested = |line: &text::Line| {
        let indent = until(line.text, |c| !matches!(c, ' ' | '\t')).len();
        line.is_blank()
            || indent > depth
            || line.text[indent..].starts_with('#')
            || (indent == depth && line.text[indent..].starts_with("- "))
    };
    let below = text::line_end(text, at);
    &text[at..text::lines(text, below).take_while(is_nested).last().map_or(below, |line| line.end)]
}

/// Whether a YAML value is on the lines below its key: nothing follows the key but `|`, `>` or a comment.
pub fn continues_below(value: &str) -> bool {
    let rest = value.trim_start_matches([' ', '\t', '|', '>', '+', '-', '\r']);
    rest.starts_with('\n') || rest.starts_with("# ")
}
