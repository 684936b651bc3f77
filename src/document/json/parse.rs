//! Locates the members of one JSON container at a time.
//!
//! The values are only skipped, so the parts that are not asked for need no memory. serde_json reads
//! the single values, and says what is wrong with a text that is not valid.

use std::cell::OnceCell;
use std::ops::Range;

use serde_json::Value;
use serde_json::value::RawValue;

use super::scan;
use crate::document::{Fault, text, tree};

/// How deep a value that is read may nest. Parts that are only skipped have no limit.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug)]
pub(in crate::document) struct Member {
    /// Empty in an array.
    pub key: String,
    /// Where the key starts, or the value in an array.
    pub start: usize,
    pub value: Range<usize>,
    /// Found when first needed, or in the same pass for an object at the top level, which is the
    /// bulk of a large file.
    inside: OnceCell<Container>,
}

impl Member {
    /// The members of its value.
    pub fn inside(&self, text: &str) -> Result<&Container, Fault> {
        if let Some(known) = self.inside.get() {
            return Ok(known);
        }
        let found = read(text, self.value.clone(), false)?;
        Ok(self.inside.get_or_init(|| found))
    }
}

/// An object or an array. An empty file is an object with an empty range.
#[derive(Clone, Debug)]
pub(in crate::document) struct Container {
    pub range: Range<usize>,
    pub members: Vec<Member>,
}

impl Container {
    /// A repeated key is refused: JavaScript takes the last, and other readers the first.
    pub fn find(&self, key: &str) -> Result<Option<usize>, Fault> {
        let mut found = self.members.iter().enumerate().filter(|(_, member)| member.key == key);
        match (found.next(), found.next()) {
            (_, Some((_, again))) => Err(Fault::malformed(
                again.start,
                format!("the key \"{key}\" is repeated"),
                "keep only one of the two",
            )),
            (first, None) => Ok(first.map(|(index, _)| index)),
        }
    }
}

pub(in crate::document) fn root(text: &str) -> Result<Container, Fault> {
    let content = text::without_bom(text).trim_matches([' ', '\t', '\r', '\n']);
    if content.is_empty() {
        return Ok(Container { range: 0..0, members: Vec::new() });
    }
    let range = text::range_of(text, content);
    if !content.starts_with('{') {
        return Err(tree::not_an_object(&[], &value(text, range.clone())?, range.start));
    }
    read(text, range, true)
}

fn read(text: &str, range: Range<usize>, descend: bool) -> Result<Container, Fault> {
    let found = locate(&text[..range.end], range.start, descend).filter(|found| found.range == range);
    found.ok_or_else(|| match serde_json::from_str::<&RawValue>(&text[range.clone()]) {
        Err(error) => syntax(text, &range, &error),
        Ok(_) => Fault::unverified(),
    })
}

pub(super) fn value(text: &str, range: Range<usize>) -> Result<Value, Fault> {
    nested_value(text, range, 0)
}

fn nested_value(text: &str, range: Range<usize>, depth: usize) -> Result<Value, Fault> {
    let source = &text[range.clone()];
    if !source.starts_with(['{', '[']) {
        let raw: &RawValue = serde_json::from_str(source).map_err(|error| syntax(text, &range, &error))?;
        // What is valid but has no Rust value (a lone surrogate, 1e999) compares by its spelling.
        return Ok(serde_json::from_str(raw.get()).unwrap_or_else(|_| source.into()));
    }
    if depth == MAX_DEPTH {
        let cause = format!("a value is nested more than {MAX_DEPTH} levels deep");
        return Err(Fault::malformed(range.start, cause, "flatten it"));
    }
    let members = read(text, range, false)?.members.into_iter();
    let members = members.map(|member| Ok((member.key, nested_value(text, member.value, depth + 1)?)));
    match source.starts_with('{') {
        true => members.collect::<Result<_, _>>().map(Value::Object),
        false => members.map(|member| member.map(|(_, value)| value)).collect(),
    }
}

fn syntax(text: &str, range: &Range<usize>, error: &serde_json::Error) -> Fault {
    let line = text::lines(text, range.start).nth(error.line().saturating_sub(1));
    let at = line.map_or(range.end, |line| (line.start + error.column().saturating_sub(1)).min(line.end));
    let rest = text.get(at..).unwrap_or_default();
    let message = error.to_string();
    let comma = text.get(..at).and_then(|before| before.trim_end().strip_suffix(',')).map(str::len);
    let (problem, at) = match (rest.chars().next(), comma) {
        _ if error.is_eof() => ("it ends too early", at),
        _ if message.starts_with("control character") => {
            ("a string lacks its closing quote, or holds a tab or another control character", at)
        }
        _ if ["//", "/*", "#"].iter().any(|start| rest.starts_with(start)) => ("it has a comment", at),
        (Some('}' | ']'), Some(comma)) => ("it has a trailing comma", comma),
        (Some(','), Some(_)) => ("it has a doubled comma", at),
        (Some('\''), _) => ("it has single quotes", at),
        _ => (message.split(" at line ").next().unwrap_or_default(), at),
    };
    let cause = format!("this is not valid JSON ({problem}), so the harness cannot read it either");
    Fault::syntax(text, at, cause)
}

/// The container that starts at an offset. None if it is not valid.
fn locate(text: &str, start: usize, descend: bool) -> Option<Container> {
    let bytes = text.as_bytes();
    let opener = *bytes.get(start).filter(|opener| b"{[".contains(opener))?;
    let (mut members, mut at) = (Vec::new(), scan::space(bytes, start + 1));
    while *bytes.get(at)? != scan::closer_of(opener) {
        if !members.is_empty() {
            at = (bytes[at] == b',').then(|| scan::space(bytes, at + 1))?;
        }
        let (key, value) = match opener {
            b'{' => scan::string(bytes, at)
                .and_then(|end| Some((key(&text[at..end]), scan::colon(bytes, end)?)))?,
            _ => (String::new(), at),
        };
        let mut inside = OnceCell::new();
        if descend && bytes.get(value) == Some(&b'{') {
            inside = locate(text, value, false)?.into();
        }
        let end =
            inside.get().map(|inner: &Container| inner.range.end).or_else(|| scan::value(bytes, value))?;
        members.push(Member { key, start: at, value: value..end, inside });
        at = scan::space(bytes, end);
    }
    Some(Container { range: start..at + 1, members })
}

/// One with a lone surrogate goes by its spelling.
fn key(quoted: &str) -> String {
    match quoted.contains('\\') {
        true => serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned()),
        false => quoted[1..quoted.len() - 1].to_owned(),
    }
}
