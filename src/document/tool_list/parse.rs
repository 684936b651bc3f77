//! Reads a front-matter list as its harness does, keeping the place of every entry.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::document::front_matter::{Field, Header, quoted_length, unquote, without_comment};
use crate::document::{Fault, text};

/// The one name under which every spelling of gentle-ai's junk entry is known.
pub const STAR_ENTRY: &str = "\"*\": false";

const MAX_ENTRIES: usize = 1000;

/// Whose parser reads the header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Dialect {
    /// gentle-shell: line by line, splitting on commas, blind to comments.
    #[serde(rename = "gentle")]
    ByLine,
    /// Claude Code: YAML, then splitting on commas and spaces outside parentheses.
    #[serde(rename = "claude")]
    Yaml,
    /// Gemini CLI: a YAML list, and never a text.
    #[serde(rename = "gemini")]
    Sequence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    /// `tools: a, b`
    Plain,
    /// `tools: "a, b"`
    Quoted,
    /// `tools: [a, b]`
    Flow,
    /// `- a` lines
    Block,
    /// No value, or one that names nothing (`null`).
    Blank,
    /// A form that is not edited, with the reason.
    Other(&'static str),
}

#[derive(Clone, Debug)]
pub(super) struct Entry<'a> {
    pub name: &'a str,
    pub range: Range<usize>,
    /// The index of the item that holds it. Claude Code finds several names in one item.
    pub item: usize,
    /// Whether the harness takes a trailing comment for part of the name.
    pub glued: bool,
}

#[derive(Clone, Debug)]
pub struct ToolList<'a> {
    pub(super) key: &'a str,
    pub(super) dialect: Dialect,
    pub(super) style: Style,
    /// The key's line and those that belong to it.
    pub(super) lines: Range<usize>,
    /// The value that starts on the key's line, without a comment.
    pub(super) value: Range<usize>,
    /// The YAML scalars of the list, with their quotes.
    pub(super) items: Vec<Range<usize>>,
    pub(super) entries: Vec<Entry<'a>>,
}

impl<'a> ToolList<'a> {
    /// The list under `key`, if the text has a header with that key.
    pub fn parse(text: &'a str, key: &'a str, dialect: Dialect) -> Result<Option<Self>, Fault> {
        let Some(header) = Header::parse(text) else {
            return Ok(None);
        };
        let mut fields = header.fields(key);
        let Some(field) = fields.next() else {
            return Ok(None);
        };
        if let Some(again) = fields.next() {
            let cause = format!("`{key}` is given twice in the header");
            return Err(Fault::malformed(again.line.start, cause, "merge the two lists into one"));
        }
        let mut list = Self {
            key,
            dialect,
            style: Style::Blank,
            lines: field.line.start..field.end,
            value: text::range_of(text, without_comment(field.value)),
            items: Vec::new(),
            entries: Vec::new(),
        };
        if field.value.is_empty() {
            let colon = field.line.start + field.line.text.trim_end().len();
            list.value = colon..colon;
        }
        list.style = list.read(text, &field);
        if list.entries.len() > MAX_ENTRIES {
            return Err(Fault::malformed(
                field.line.start,
                format!("`{key}` has more than the limit of {MAX_ENTRIES} entries"),
                "name whole servers instead of their tools",
            ));
        }
        Ok(Some(list))
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> + '_ {
        self.entries.iter().map(|entry| entry.name)
    }

    /// The names that the harness misreads, because it takes a comment for part of them.
    pub fn misread(&self) -> impl Iterator<Item = &'a str> + '_ {
        self.entries.iter().filter(|entry| entry.glued).map(|entry| entry.name)
    }

    pub fn editable(&self) -> Result<(), Fault> {
        match self.style {
            Style::Other(cause) => {
                let remedy = format!("write it as `{}: a, b`, on one line with no comment", self.key);
                Err(Fault::unsafe_edit(self.lines.start, format!("`{}` {cause}", self.key), remedy))
            }
            _ => Ok(()),
        }
    }

    /// Whether the entry is the only one in its item.
    pub(super) fn is_alone(&self, index: usize) -> bool {
        let item = self.entries[index].item;
        self.entries.iter().filter(|entry| entry.item == item).count() == 1
    }

    fn read(&mut self, text: &'a str, field: &Field<'a>) -> Style {
        let gentle = self.dialect == Dialect::ByLine;
        let value = &text[self.value.clone()];
        let commented = value.len() < field.value.len();
        let below: Vec<&str> = text::lines(&text[..field.end], field.line.end)
            .map(|line| line.text.trim())
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .collect();
        if gentle && field.needs_yaml {
            return Style::Other("is spelled in a way that gentle-shell does not recognise");
        }
        if value.is_empty() && !below.is_empty() && below.iter().all(|line| is_dash_item(line)) {
            for item in below.iter().map(|line| line[1..].trim_start()) {
                let bare = without_comment(item);
                self.push_item(text, bare, gentle && bare.len() < item.len(), !gentle);
            }
            return match gentle && commented {
                true => Style::Other("has a comment after its colon, which gentle-shell takes for the list"),
                false => Style::Block,
            };
        }
        if gentle && !value.is_empty() && !below.is_empty() {
            return Style::Other("runs over several lines, and gentle-shell reads only the first");
        }
        let first = if value.is_empty() { below.first().copied().unwrap_or(value) } else { value };
        let whole = text::range_of(text, first).start
            ..below.last().map_or(self.value.end, |last| text::range_of(text, without_comment(last)).end);
        if first.starts_with('{')
            || (value.is_empty() && !first.starts_with('[') && (first.contains(": ") || first.ends_with(':')))
        {
            return Style::Other("is a map, not a list");
        }
        if first.is_empty()
            || (!gentle && below.is_empty() && matches!(first, "null" | "~" | "true" | "false"))
        {
            return Style::Blank;
        }
        if gentle && value.is_empty() {
            return Style::Other("starts on the line after its key, where gentle-shell does not look");
        }
        self.value = whole.clone();
        let whole = &text[whole];
        let style = if whole.starts_with('[') {
            self.read_flow(text, whole)
        } else if !gentle && whole.len() > 1 && whole.starts_with(['&', '*', '!']) && !whole.starts_with("*,")
        {
            Style::Other("uses a YAML anchor, alias or tag")
        } else if !gentle && whole.starts_with(['|', '>']) {
            let content = below.first().map(|line| &text[text::range_of(text, line).start..self.value.end]);
            self.push_item(text, content.unwrap_or(&whole[whole.len()..]), false, true);
            Style::Plain
        } else {
            self.push_item(text, whole, gentle && commented, true);
            if unquote(whole).is_some() { Style::Quoted } else { Style::Plain }
        };
        match style {
            Style::Flow | Style::Quoted if gentle && commented => {
                Style::Other("has a trailing comment, which makes gentle-shell misread it")
            }
            style => style,
        }
    }

    fn read_flow(&mut self, text: &'a str, whole: &'a str) -> Style {
        let Some(mut rest) = whole[1..].strip_suffix(']') else {
            return Style::Other("has a [ that is never closed");
        };
        loop {
            rest = rest.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
            if rest.is_empty() {
                return Style::Flow;
            }
            if rest.starts_with('#') {
                rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
                continue;
            }
            let quoted = quoted_length(rest);
            let end = quoted + boundary(&rest[quoted..], self.dialect, |c| matches!(c, ',' | '\n'));
            let item = without_comment(&rest[..end]);
            self.push_item(text, item, false, self.dialect == Dialect::Yaml);
            rest = &rest[item.len()..];
        }
    }

    fn push_item(&mut self, text: &'a str, item: &'a str, glued: bool, split: bool) {
        let dialect = self.dialect;
        let separates = |c: char| split && (c == ',' || (dialect == Dialect::Yaml && c.is_whitespace()));
        let mut rest = unquote(item).unwrap_or(item);
        let first = self.entries.len();
        loop {
            rest = rest.trim_start_matches(|c: char| separates(c) || c.is_whitespace());
            if rest.is_empty() {
                break;
            }
            let (part, tail) = rest.split_at(boundary(rest, dialect, separates));
            let part = part.trim_end();
            let name = if is_star_entry(part) { STAR_ENTRY } else { part };
            self.entries.push(Entry {
                name,
                range: text::range_of(text, part),
                item: self.items.len(),
                glued: false,
            });
            rest = tail;
        }
        if let Some(last) = self.entries[first..].last_mut() {
            last.glued = glued;
        }
        self.items.push(text::range_of(text, item));
    }
}

/// The offset of the first separator. For Claude Code, one inside parentheses does not count.
fn boundary(text: &str, dialect: Dialect, separates: impl Fn(char) -> bool) -> usize {
    let mut inside = false;
    let found = text.char_indices().find(|&(_, c)| {
        match c {
            '(' => inside = dialect == Dialect::Yaml,
            ')' => inside = false,
            _ => {}
        }
        !inside && separates(c)
    });
    found.map_or(text.len(), |(at, _)| at)
}

fn is_dash_item(line: &str) -> bool {
    line.strip_prefix('-').is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t']))
}

/// `"*": false`, or what is left of it after gentle-ai has flattened the list (`*": false`).
fn is_star_entry(entry: &str) -> bool {
    entry
        .strip_suffix("false")
        .and_then(|rest| rest.trim_end().strip_suffix(':'))
        .is_some_and(|star| star.trim_matches(['"', '\'', ' ']) == "*")
}
