//! Locates the members of one JSON container at a time.
//!
//! serde_json checks the values and skips them, so the parts that are not asked for need no memory.

use std::cell::OnceCell;
use std::fmt;
use std::ops::Range;

use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::document::{Fault, MAX_DEPTH, text, tree};

#[derive(Clone, Debug)]
pub(super) struct Member {
    /// Empty in an array.
    pub key: String,
    /// Where the key starts, or the value in an array.
    pub start: usize,
    pub value: Range<usize>,
    /// Found when first needed.
    inside: OnceCell<Container>,
}

impl Member {
    /// The members of its value.
    pub fn inside(&self, text: &str) -> Result<&Container, Fault> {
        if let Some(known) = self.inside.get() {
            return Ok(known);
        }
        let found = read(text, self.value.clone())?;
        Ok(self.inside.get_or_init(|| found))
    }
}

/// An object or an array. An empty file is an object with an empty range.
#[derive(Clone, Debug)]
pub(super) struct Container {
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

pub(super) fn root(text: &str) -> Result<Container, Fault> {
    let content = text::without_bom(text).trim_matches([' ', '\t', '\r', '\n']);
    if content.is_empty() {
        return Ok(Container { range: 0..0, members: Vec::new() });
    }
    let range = text::range_of(text, content);
    if !content.starts_with('{') {
        serde_json::from_str::<&RawValue>(content).map_err(|error| syntax(text, &range, &error))?;
        return Err(tree::not_an_object(&[], &value(text, range.clone(), 0)?, range.start));
    }
    read(text, range)
}

fn read(text: &str, range: Range<usize>) -> Result<Container, Fault> {
    let mut parser = serde_json::Deserializer::from_str(&text[range.clone()]);
    let members = parser.deserialize_any(Members { text }).map_err(|error| syntax(text, &range, &error))?;
    parser.end().map_err(|error| syntax(text, &range, &error))?;
    Ok(Container { range, members })
}

/// The value in a range that is known to be valid, inside `depth` others.
pub(super) fn value(text: &str, range: Range<usize>, depth: usize) -> Result<Value, Fault> {
    let source = &text[range.clone()];
    if !source.starts_with(['{', '[']) {
        // What is valid but has no Rust value (a lone surrogate, 1e999) compares by its spelling.
        return Ok(serde_json::from_str(source).unwrap_or_else(|_| source.into()));
    }
    if depth == MAX_DEPTH {
        return Err(Fault::too_deep(range.start));
    }
    let members = read(text, range)?.members.into_iter();
    if source.starts_with('[') {
        return members.map(|member| value(text, member.value, depth + 1)).collect();
    }
    members.map(|member| Ok((member.key, value(text, member.value, depth + 1)?))).collect()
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

/// Collects the members of a container. A raw value is a slice of the text, which gives its place.
struct Members<'a> {
    text: &'a str,
}

impl Members<'_> {
    fn member(&self, key: String, first: &RawValue, value: &RawValue) -> Member {
        let start = text::range_of(self.text, first.get()).start;
        Member { key, start, value: text::range_of(self.text, value.get()), inside: OnceCell::new() }
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Vec<Member>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Vec<Member>, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = object.next_entry::<&RawValue, &RawValue>()? {
            // A key with a lone surrogate goes by its spelling.
            let name = serde_json::from_str(key.get()).unwrap_or_else(|_| key.get().to_owned());
            members.push(self.member(name, key, value));
        }
        Ok(members)
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut array: A) -> Result<Vec<Member>, A::Error> {
        let mut members = Vec::new();
        while let Some(value) = array.next_element()? {
            members.push(self.member(String::new(), value, value));
        }
        Ok(members)
    }
}
