//! Reads TOML into a tree that knows how and where each value is written.

use std::ops::Range;

use indexmap::IndexMap;
use serde_json::{Number, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::spell::VERBATIM;
use crate::document::{Fault, MAX_DEPTH, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// After a `=`, or between brackets.
    Inline,
    /// The file itself, or a table below its own `[header]` or `[[header]]`.
    Section,
    /// A table that exists only as part of longer keys or headers.
    Implied,
    /// An array of `[[header]]` tables.
    Repeated,
}

#[derive(Debug)]
pub(super) struct Node {
    pub form: Form,
    /// An inline value, else the header or key that first names it.
    pub range: Range<usize>,
    /// Somewhere in the line where its key is.
    key: usize,
    pub content: Content,
}

#[derive(Debug)]
pub(super) enum Content {
    Scalar(Value),
    Array(Vec<Node>),
    Table(IndexMap<String, Node>),
}

/// A header or a `key = value`, as whole lines.
#[derive(Clone, Debug)]
pub(super) struct Statement {
    pub lines: Range<usize>,
    pub is_header: bool,
    /// How many keys the header of its section has.
    pub depth: usize,
}

#[derive(Debug)]
pub(in crate::document) struct Parsed {
    pub(super) root: Node,
    /// In the order of the text.
    pub(super) statements: Vec<Statement>,
}

impl Parsed {
    pub fn read(text: &str) -> Result<Self, Fault> {
        let table = DeTable::parse(text).map_err(|error| {
            let at = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
            let problem = error.message();
            let cause = format!("this is not valid TOML ({problem}), so the harness cannot read it either");
            Fault::syntax(text, at, cause)
        })?;
        let content = Content::Table(members(text, table.get_ref(), 0)?);
        let root = Node { form: Form::Section, range: 0..0, key: 0, content };
        Ok(Self { statements: root.statements(text, 0, 0), root })
    }
}

impl Node {
    pub fn value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::Array(members) => members.iter().map(Self::value).collect(),
            Content::Table(members) => {
                members.iter().map(|(key, node)| (key.clone(), node.value())).collect()
            }
        }
    }

    pub fn children(&self) -> Vec<&Self> {
        match &self.content {
            Content::Scalar(_) => Vec::new(),
            Content::Array(members) => members.iter().collect(),
            Content::Table(members) => members.values().collect(),
        }
    }

    /// All that writes this node, in the order of the text. It has `depth` keys, and lies in a table whose
    /// header has `section`.
    pub fn statements(&self, text: &str, depth: usize, section: usize) -> Vec<Statement> {
        let mut found = Vec::new();
        self.collect(text, depth, section, &mut found);
        found.sort_by_key(|statement| statement.lines.start);
        found
    }

    fn collect(&self, text: &str, depth: usize, mut section: usize, found: &mut Vec<Statement>) {
        if self.form == Form::Inline {
            let lines = text::whole_lines(text, &(self.key..self.range.end));
            return found.push(Statement { lines, is_header: false, depth: section });
        }
        if self.form == Form::Section && depth > 0 {
            section = depth;
            found.push(Statement { lines: text::whole_lines(text, &self.range), is_header: true, depth });
        }
        let inner = depth + usize::from(self.form != Form::Repeated);
        for child in self.children() {
            child.collect(text, inner, section, found);
        }
    }

    /// Where each value directly between this node's brackets ends, dotted keys included.
    pub fn item_ends(&self) -> Vec<usize> {
        let mut ends = Vec::new();
        for child in self.children() {
            match child.form {
                Form::Inline => ends.push(child.range.end),
                _ => ends.extend(child.item_ends()),
            }
        }
        ends.sort_unstable();
        ends
    }
}

fn members(text: &str, table: &DeTable, depth: usize) -> Result<IndexMap<String, Node>, Fault> {
    let mut members = IndexMap::new();
    for (key, value) in table {
        members.insert(key.get_ref().to_string(), node(text, key.span(), value, depth)?);
    }
    Ok(members)
}

fn node(text: &str, key: Range<usize>, value: &Spanned<DeValue>, depth: usize) -> Result<Node, Fault> {
    let range = value.span();
    if depth == MAX_DEPTH {
        return Err(Fault::too_deep(range.start));
    }
    let source = text.get(range.clone()).ok_or_else(Fault::unverified)?;
    let (form, content) = match value.get_ref() {
        DeValue::Table(table) => {
            let form = match source.chars().next() {
                Some('{') => Form::Inline,
                Some('[') => Form::Section,
                _ => Form::Implied,
            };
            (form, Content::Table(members(text, table, depth + 1)?))
        }
        DeValue::Array(array) => {
            let members = array.iter().map(|member| node(text, member.span(), member, depth + 1));
            let members = members.collect::<Result<Vec<_>, _>>()?;
            let is_repeated = members.first().is_some_and(|first| first.form == Form::Section);
            (if is_repeated { Form::Repeated } else { Form::Inline }, Content::Array(members))
        }
        other => {
            let value = scalar(other).unwrap_or_else(|| format!("{VERBATIM}{source}").into());
            (Form::Inline, Content::Scalar(value))
        }
    };
    Ok(Node { form, range, key: key.start, content })
}

/// None for what JSON has no value for: a date, `inf`, `nan` or a huge number.
fn scalar(value: &DeValue) -> Option<Value> {
    match value {
        DeValue::String(text) => Some(text.as_ref().into()),
        DeValue::Boolean(truth) => Some((*truth).into()),
        DeValue::Integer(number) => {
            i64::from_str_radix(number.as_str(), number.radix()).ok().map(Value::from)
        }
        DeValue::Float(number) => Number::from_f64(number.as_str().parse().ok()?).map(Value::Number),
        _ => None,
    }
}
