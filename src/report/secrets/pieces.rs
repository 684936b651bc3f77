//! One reader for each format, which says where the keys and values of a text stand. Whatever a reader
//! passes over is printed as it is, so it passes over syntax alone.

use std::borrow::Cow;
use std::ops::Range;

use granit_parser::{Event, Parser};
use toml::de::{DeTable, DeValue};

use super::looks::is_in_word;
use crate::document::front_matter::Header;
use crate::document::text::{self, range_of};

pub struct Piece<'a> {
    pub role: Role,
    /// Without the quotes around it.
    pub range: Range<usize>,
    /// The nearest key above it; empty if there is none.
    pub under: &'a str,
    /// Decoded.
    pub text: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Key,
    /// A scalar, a comment or a line of prose.
    Value,
    /// A word in a text that does not parse.
    Unparsed,
}

/// Hands out, in order, at least the pieces that touch a part of the text.
pub type Reader = fn(&str, &Range<usize>, &mut Sink);
pub type Sink<'a> = dyn FnMut(Piece) + 'a;

/// Reports `part`, a slice of `text` that needs no decoding.
fn literal(text: &str, part: &str, under: &str, sink: &mut Sink) {
    let part = part.trim();
    sink(Piece { role: Role::Value, range: range_of(text, part), under, text: part });
}

fn without_quotes(text: &str, range: Range<usize>) -> Range<usize> {
    let raw = text[range].trim();
    let inside = |quote: &&str| raw.strip_prefix(quote)?.strip_suffix(quote);
    range_of(text, ["\"\"\"", "'''", "\"", "'"].iter().find_map(inside).unwrap_or(raw))
}

/// Prose, or a file of any other kind.
pub fn lines(text: &str, part: &Range<usize>, sink: &mut Sink) {
    for line in text::lines(text, part.start.max(text::start(text))).take_while(|line| line.start < part.end)
    {
        literal(text, line.text, "", sink);
    }
}

/// Builds no tree and decodes only `part`, since Claude Code's state can be tens of megabytes.
pub fn json(text: &str, part: &Range<usize>, sink: &mut Sink) {
    // The key above each open container, and the key above the next value.
    let mut outer: Vec<Cow<str>> = Vec::new();
    let mut under = Cow::Borrowed("");
    let mut at = text::start(text);
    while at < part.end
        && let Some(c) = text[at..].chars().next()
    {
        if is_json_syntax(c) {
            match c {
                '{' | '[' => outer.push(under.clone()),
                '}' | ']' => under = outer.pop().unwrap_or_default(),
                _ => {}
            }
            at += c.len_utf8();
            continue;
        }
        let rest = &text[at..];
        if let Some((comment, length)) = json_comment(rest) {
            comment.lines().for_each(|line| literal(text, line, "#", sink));
            at += length;
            continue;
        }
        let length = if c == '"' { string_length(rest) } else { word_length(rest) };
        let (raw, rest) = rest.split_at(length);
        let range = without_quotes(text, at..at + length);
        at += length;
        if c == '"' && after_comments(rest).starts_with(':') {
            under = decode(raw, &text[range.clone()]);
            sink(Piece { role: Role::Key, range, under: outer.last().map_or("", |key| key), text: &under });
        } else if at > part.start {
            let decoded = decode(raw, &text[range.clone()]);
            sink(Piece { role: Role::Value, range, under: &under, text: &decoded });
        }
    }
}

fn is_json_syntax(c: char) -> bool {
    c.is_whitespace() || "{}[],:".contains(c)
}

/// Of the number or other bare word at the start of a text.
fn word_length(text: &str) -> usize {
    let end = text.char_indices().find(|&(at, c)| is_json_syntax(c) || json_comment(&text[at..]).is_some());
    end.map_or(text.len(), |(at, _)| at)
}

/// The words of the comment at the start of a text, and its length with its marks.
fn json_comment(text: &str) -> Option<(&str, usize)> {
    if let Some(rest) = text.strip_prefix("//") {
        let words = rest.split(['\r', '\n']).next()?;
        return Some((words, words.len() + 2));
    }
    let words = text.strip_prefix("/*")?.split("*/").next()?;
    Some((words, text.len().min(words.len() + 4)))
}

fn after_comments(text: &str) -> &str {
    let mut rest = text.trim_start();
    while let Some((_, length)) = json_comment(rest) {
        rest = rest[length..].trim_start();
    }
    rest
}

fn decode<'a>(raw: &str, inside: &'a str) -> Cow<'a, str> {
    if !inside.contains('\\') {
        return inside.into();
    }
    serde_json::from_str::<String>(raw).map_or(inside.into(), Cow::Owned)
}

/// Of the JSON string at the start of a text, with its quotes.
fn string_length(text: &str) -> usize {
    let is_escaped = |at: usize| (at - text[..at].trim_end_matches('\\').len()) % 2 == 1;
    let mut quotes = memchr::memchr_iter(b'"', text.as_bytes()).skip(1);
    quotes.find(|&at| !is_escaped(at)).map_or(text.len(), |at| at + 1)
}

/// A key or value that a parser found, in a format whose comments start with `#`.
struct Scalar {
    role: Role,
    range: Range<usize>,
    under: String,
    text: String,
}

/// Reports the scalars, and the comments between them.
fn with_comments(text: &str, mut scalars: Vec<Scalar>, sink: &mut Sink) {
    let comments = |gap: &str, sink: &mut Sink| {
        for (_, comment) in gap.lines().filter_map(|line| line.split_once('#')) {
            literal(text, comment, "#", sink);
        }
    };
    scalars.sort_by_key(|scalar| scalar.range.start);
    let mut at = 0;
    for Scalar { role, range, under, text: decoded } in scalars {
        comments(&text[at..range.start.max(at)], sink);
        at = at.max(range.end);
        sink(Piece { role, range: without_quotes(text, range), under: &under, text: &decoded });
    }
    comments(&text[at..], sink);
}

pub fn yaml(text: &str, part: &Range<usize>, sink: &mut Sink) {
    let offset = |at: Option<usize>| text.floor_char_boundary(text::start(text) + at.unwrap_or(0));
    let mut scalars = Vec::new();
    // For each open container, the key above it. For a map also whether a key comes next.
    let mut outer: Vec<(String, Option<bool>)> = Vec::new();
    let mut under = String::new();
    for event in Parser::new_from_str(text::without_bom(text)) {
        let Ok((event, span)) = event else { return unparsed(text, part, sink) };
        let (above, expects_key) = outer.last().cloned().unwrap_or_default();
        let is_node = matches!(
            event,
            Event::Scalar { .. }
                | Event::Alias { .. }
                | Event::MappingStart { .. }
                | Event::SequenceStart { .. }
        );
        if let Some((_, Some(expects_key))) = outer.last_mut()
            && is_node
        {
            *expects_key = !*expects_key;
        }
        match event {
            Event::Scalar { value, .. } => {
                let range = offset(span.start.byte_offset())..offset(span.end.byte_offset());
                if expects_key == Some(true) {
                    under = value.to_string();
                    scalars.push(Scalar { role: Role::Key, range, under: above, text: under.clone() });
                } else {
                    scalars.push(Scalar {
                        role: Role::Value,
                        range,
                        under: under.clone(),
                        text: value.into(),
                    });
                }
            }
            Event::MappingStart { .. } => outer.push((under.clone(), Some(true))),
            Event::SequenceStart { .. } => outer.push((under.clone(), None)),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => under = outer.pop().unwrap_or_default().0,
            _ => {}
        }
    }
    with_comments(text, scalars, sink);
}

pub fn toml(text: &str, part: &Range<usize>, sink: &mut Sink) {
    let Ok(root) = DeTable::parse(text) else { return unparsed(text, part, sink) };
    let mut scalars = Vec::new();
    toml_scalars(text, "", &DeValue::Table(root.into_inner()), 0..0, &mut scalars);
    with_comments(text, scalars, sink);
}

fn toml_scalars(text: &str, under: &str, value: &DeValue, range: Range<usize>, scalars: &mut Vec<Scalar>) {
    match value {
        DeValue::Table(table) => {
            for (key, inner) in table {
                let name = key.get_ref().to_string();
                toml_scalars(text, &name, inner.get_ref(), inner.span(), scalars);
                scalars.push(Scalar { role: Role::Key, range: key.span(), under: under.into(), text: name });
            }
        }
        DeValue::Array(items) => {
            for item in items.iter() {
                toml_scalars(text, under, item.get_ref(), item.span(), scalars);
            }
        }
        _ => {
            let decoded = value.as_str().unwrap_or(&text[range.clone()]).to_owned();
            scalars.push(Scalar { role: Role::Value, range, under: under.into(), text: decoded });
        }
    }
}

/// Without a parse nothing says whose a word is. What stays is a table's header, the key that opens
/// a line, and the punctuation in which the fault probably lies.
fn unparsed(text: &str, part: &Range<usize>, sink: &mut Sink) {
    for line in text::lines(text, part.start.max(text::start(text))).take_while(|line| line.start < part.end)
    {
        let line = line.text.trim();
        let name = line.trim_start_matches('[');
        let rest = name.trim_start_matches(is_in_word);
        let is_header = name.len() < line.len() && rest.chars().all(|c| c == ']');
        // A bare `=` at the end may be the padding of base64.
        let is_key = rest.starts_with(" =") || rest.starts_with('=') && !rest.trim_matches('=').is_empty();
        let values = if is_header || is_key { rest } else { line };
        for word in values.split(|c: char| c.is_whitespace() || "\"'[]{},=\\".contains(c)) {
            if word.len() > 1 {
                sink(Piece { role: Role::Unparsed, range: range_of(text, word), under: "", text: word });
            }
        }
    }
}

pub fn markdown(text: &str, part: &Range<usize>, sink: &mut Sink) {
    let Some(header) = Header::parse(text) else { return lines(text, part, sink) };
    let lists: Vec<_> = header.fields("tools").chain(header.fields("disallowedTools")).collect();
    let permission = header.fields("permission").next().map_or(0..0, |field| field.line.start..field.end);
    let (mut at, mut tool) = (0, "");
    for line in header.lines() {
        if let Some(list) = lists.iter().find(|list| list.line.start == line.start) {
            tool_list(text, &text[line.start..list.end], sink);
            at = list.end;
        } else if permission.contains(&line.start) && line.text.split(['{', '}', ',']).all(is_verdict) {
            tool = line.text.trim().strip_suffix(':').unwrap_or(tool);
        } else if let Some(pattern) = before_verdict(line.text).filter(|_| permission.contains(&line.start)) {
            literal(text, pattern, tool, sink);
        } else if line.start >= at {
            match line.text.split_once(':') {
                Some((key, value)) if key.chars().all(is_in_word) => literal(text, value, key, sink),
                _ => literal(text, line.text, "", sink),
            }
        }
    }
    lines(text, &(part.start.max(header.body)..part.end), sink);
}

/// Whether a text says no more than what goes for a tool, as `"*": deny` does.
fn is_verdict(text: &str) -> bool {
    let is_name = |key: &str| key.chars().all(|c| is_in_word(c) || "*?.".contains(c));
    text.trim().is_empty() || before_verdict(text).is_some_and(is_name)
}

/// The key, without quotes, of a text whose value is an action or nothing.
fn before_verdict(text: &str) -> Option<&str> {
    let (key, value) = text.rsplit_once(':')?;
    ["", "allow", "ask", "deny"].contains(&value.trim()).then(|| key.trim().trim_matches(['"', '\'']))
}

/// The names of tools are what a review is about. Comments and the `…` of `Bash(…)` are values.
fn tool_list(text: &str, mut list: &str, sink: &mut Sink) {
    while let Some(at) = list.find(['(', '#']) {
        let rest = &list[at + 1..];
        let length = if list[at..].starts_with('#') { text::line_end(rest, 0) } else { pattern_length(rest) };
        literal(text, &rest[..length], "tools", sink);
        list = &rest[length..];
    }
}

/// Up to the `)` that ends an entry, which a command inside it need not balance.
fn pattern_length(text: &str) -> usize {
    let mut depth = 0_usize;
    for (at, bracket) in text.match_indices(['(', ')']) {
        let next = &text[at + 1..];
        let ends_entry =
            next.starts_with(' ') || next.trim_start_matches(['"', '\'']).starts_with([',', ']', '\r', '\n']);
        match bracket {
            "(" => depth += 1,
            _ if depth == 0 && ends_entry => return at,
            _ => depth = depth.saturating_sub(1),
        }
    }
    text.len()
}
