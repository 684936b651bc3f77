//! Locates the members of one JSON container at a time.
//!
//! serde_json checks the syntax and skips each member as a raw slice. That needs no memory for the
//! parts that are not asked for, and accepts the lone surrogates that JavaScript can write.

use std::fmt;
use std::ops::Range;

use serde::Deserializer;
use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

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
    /// The members of an object at the top level, found in the same pass. They are the bulk of a large file.
    pub inner: Option<Box<Container>>,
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
    match content.starts_with('{') {
        true => read(text, text::range_of(text, content), true),
        false => object(text, text::range_of(text, content), &[]),
    }
}

pub(super) fn object(text: &str, range: Range<usize>, path: &[String]) -> Result<Container, Fault> {
    if text[range.clone()].starts_with('{') {
        return container(text, range);
    }
    let name = if path.is_empty() { "the file".to_owned() } else { format!("`{}`", path.join(".")) };
    let cause = format!("{name} is {}, not an object", tree::kind(&value(text, range.clone())?));
    Err(Fault::malformed(range.start, cause, "make it an object: { ... }"))
}

pub(super) fn container(text: &str, range: Range<usize>) -> Result<Container, Fault> {
    read(text, range, false)
}

fn read(text: &str, range: Range<usize>, descend: bool) -> Result<Container, Fault> {
    let mut reader = serde_json::Deserializer::from_str(&text[range.clone()]);
    let members =
        reader.deserialize_any(Members { text, descend }).and_then(|members| reader.end().map(|()| members));
    Ok(Container { members: members.map_err(|error| syntax(text, &range, &error))?, range })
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
    let members = container(text, range)?.members.into_iter();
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
    let problem = if error.is_eof() {
        "it ends too early"
    } else if rest.starts_with("//") || rest.starts_with("/*") {
        "it has a comment"
    } else if rest.starts_with(['}', ']']) && text[..at].trim_end().ends_with(',') {
        "it has a trailing comma"
    } else {
        message.split(" at line ").next().unwrap_or_default()
    };
    let cause = format!("this is not valid JSON ({problem}), so the harness cannot read it either");
    Fault::syntax(text, at, cause)
}

struct Members<'a> {
    text: &'a str,
    descend: bool,
}

impl Members<'_> {
    /// The offset of the next character that is neither space nor a colon.
    fn next(&self, at: usize) -> usize {
        self.text.len() - self.text[at..].trim_start_matches([' ', '\t', '\r', '\n', ':']).len()
    }
}

impl<'a> DeserializeSeed<'a> for Members<'a> {
    type Value = Vec<Member>;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Vec<Member>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let (text, mut found) = (self.text, Vec::new());
        while let Some(key) = map.next_key::<&RawValue>()? {
            let name = text::range_of(text, key.get());
            let start = self.next(name.end);
            let (value, inner) = if self.descend && text[start..].starts_with('{') {
                let members = map.next_value_seed(Members { text, descend: false })?;
                let range = start..self.next(members.last().map_or(start + 1, |last| last.value.end)) + 1;
                (range.clone(), Some(Box::new(Container { range, members })))
            } else {
                (text::range_of(text, map.next_value::<&RawValue>()?.get()), None)
            };
            let key = serde_json::from_str(key.get()).unwrap_or_else(|_| key.get().to_owned());
            found.push(Member { key, start: name.start, value, inner });
        }
        Ok(found)
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some(item) = items.next_element::<&RawValue>()? {
            let value = text::range_of(self.text, item.get());
            members.push(Member { key: String::new(), start: value.start, value, inner: None });
        }
        Ok(members)
    }
}
