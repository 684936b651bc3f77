//! YAML as DSH reads it (the JSON schema plus `!!js`), with the place of every node.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use granit_parser::{Event, Options, Parser, ScalarStyle, Span, StrInput, StructureStyle, Tag};
use serde_json::Value;

use super::code;
use crate::document::{Fault, MAX_DEPTH, pasted, text};

const MAX_MEMBERS: usize = 5000;
/// How many values all aliases together may stand for.
const MAX_ALIASED: usize = 100_000;

#[derive(Debug)]
pub(in crate::document) struct Root {
    /// None if the file holds only comments.
    pub(super) node: Option<Node>,
    pub value: Value,
    /// The anchors that some alias refers to.
    pub(super) aliased: HashSet<usize>,
}

#[derive(Debug)]
pub(super) struct Node {
    /// With its tag and anchor, and without trailing space or comments.
    pub range: Range<usize>,
    /// The offset after the `:` or `-` that introduces it.
    pub lead: usize,
    pub kind: Kind,
    pub flow: bool,
    pub anchor: usize,
    /// An alias, or a rare form such as `? key`, inside which nothing is edited.
    pub fixed: bool,
}

#[derive(Debug)]
pub(super) enum Kind {
    Leaf(Value),
    List(Vec<Node>),
    Map(Vec<Pair>),
}

#[derive(Debug)]
pub(super) struct Pair {
    pub key: String,
    pub start: usize,
    pub value: Node,
}

impl Node {
    pub fn value(&self) -> Value {
        match &self.kind {
            Kind::Leaf(value) => value.clone(),
            Kind::List(items) => items.iter().map(Self::value).collect(),
            Kind::Map(pairs) => pairs.iter().map(|pair| (pair.key.clone(), pair.value.value())).collect(),
        }
    }

    pub fn items(&self) -> &[Node] {
        if let Kind::List(items) = &self.kind { items } else { &[] }
    }

    pub fn pairs(&self) -> &[Pair] {
        if let Kind::Map(pairs) = &self.kind { pairs } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.pairs().iter().find(|pair| pair.key == key).map(|pair| &pair.value)
    }
}

pub(in crate::document) fn root(text: &str) -> Result<Root, Fault> {
    let root = any(text)?;
    if let Some(other) = root.node.as_ref().filter(|node| !matches!(node.kind, Kind::List(_))) {
        return Err(Fault::malformed(
            other.range.start,
            "the file is not a YAML list, so DSH does not start",
            pasted::remedy(text, other.range.start).unwrap_or_else(|| "start each entry with `- `".into()),
        ));
    }
    Ok(root)
}

/// A document that need not be a list.
pub(super) fn any(text: &str) -> Result<Root, Fault> {
    if let Some(at) = memchr::memchr_iter(b'\r', text.as_bytes()).find(|at| !text[at + 1..].starts_with('\n'))
    {
        return Err(Fault::malformed(
            at,
            "a line ends in a carriage return alone",
            "save the file with LF or CRLF line ends",
        ));
    }
    let mut options = Options::default();
    options.set_emit_comments(false);
    let events = Parser::new_from_str_with_options(text::without_bom(text), options);
    let mut reader =
        Reader { text, events, anchors: HashMap::new(), aliased: HashSet::new(), budget: MAX_ALIASED };
    let (mut node, mut lead) = (None, text::start(text));
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, _) => break,
            (Event::DocumentStart { .. }, at) if node.is_some() => {
                return Err(invalid(text, at.start, "it holds a second document"));
            }
            (Event::DocumentStart { explicit: true, .. }, at) => lead = at.end,
            (Event::StreamStart { .. } | Event::DocumentStart { .. } | Event::DocumentEnd { .. }, _) => {}
            event => node = Some(reader.node(event, lead, 0)?),
        }
    }
    let node = node.filter(|node| !node.range.is_empty());
    Ok(Root { value: node.as_ref().map(Node::value).unwrap_or_default(), node, aliased: reader.aliased })
}

fn invalid(text: &str, at: usize, problem: &str) -> Fault {
    let cause = format!("this is not valid YAML ({problem}), so DSH does not start");
    Fault::syntax(text, at, cause)
}

/// The offset of the next character that is neither space nor comment.
pub(super) fn skip(text: &str, mut at: usize) -> usize {
    loop {
        at = text.len() - text[at..].trim_start_matches([' ', '\t', '\r', '\n']).len();
        if !text[at..].starts_with('#') {
            return at;
        }
        at = text::line_end(text, at);
    }
}

type Located<'a> = (Event<'a>, Range<usize>);

struct Reader<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Value>,
    aliased: HashSet<usize>,
    budget: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<Located<'a>, Fault> {
        let text = self.text;
        let offset = |at: Option<usize>| text.floor_char_boundary(text::start(text) + at.unwrap_or(0));
        let range = |span: Span| offset(span.start.byte_offset())..offset(span.end.byte_offset());
        match self.events.next() {
            Some(Ok((event, span))) => Ok((event, range(span))),
            Some(Err(error)) => Err(invalid(self.text, offset(error.marker().byte_offset()), &error.info())),
            None => Err(invalid(text, text.len(), "it ends too early")),
        }
    }

    fn node(&mut self, (event, span): Located<'a>, lead: usize, depth: usize) -> Result<Node, Fault> {
        if depth > MAX_DEPTH {
            return Err(Fault::too_deep(span.start));
        }
        let start = skip(self.text, lead);
        let end = self.text[..span.end].trim_end_matches([' ', '\t', '\r', '\n']).len().max(start);
        let mut node = Node {
            range: start..end,
            lead,
            kind: Kind::Leaf(Value::Null),
            flow: false,
            anchor: 0,
            fixed: false,
        };
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                if matches!(style, ScalarStyle::Plain { .. })
                    && span.is_empty()
                    && anchor_id == 0
                    && tag.is_none()
                {
                    node.range = lead..lead;
                }
                (node.kind, node.anchor) = (Kind::Leaf(scalar(&value, style, tag.as_deref())), anchor_id);
            }
            Event::Alias { anchor_id, .. } => {
                let value = self
                    .anchors
                    .get(&anchor_id)
                    .ok_or_else(|| invalid(self.text, start, "an alias stands inside its own anchor"))?;
                let too_many = || {
                    Fault::malformed(
                        start,
                        format!("its aliases stand for more than {MAX_ALIASED} values"),
                        "write the values out",
                    )
                };
                self.budget = self.budget.checked_sub(weight(value)).ok_or_else(too_many)?;
                self.aliased.insert(anchor_id);
                (node.kind, node.fixed) = (Kind::Leaf(value.clone()), true);
            }
            Event::SequenceStart { style, anchor_id, ref tag, .. }
            | Event::MappingStart { style, anchor_id, ref tag, .. } => {
                let is_list = matches!(event, Event::SequenceStart { .. });
                node.kind = if is_list { Kind::List(Vec::new()) } else { Kind::Map(Vec::new()) };
                node.flow = style == StructureStyle::Flow;
                node.anchor = anchor_id;
                self.fill(&mut node, usize::from(anchor_id != 0) + usize::from(tag.is_some()), depth)?;
            }
            _ => return Err(invalid(self.text, start, "a value is missing")),
        }
        if node.anchor != 0 {
            self.anchors.insert(node.anchor, node.value());
        }
        Ok(node)
    }

    /// Reads the members of a list or map that has this many tags and anchors before it.
    fn fill(&mut self, node: &mut Node, properties: usize, depth: usize) -> Result<(), Fault> {
        let text = self.text;
        let past_word = |at: usize, _| {
            skip(text, text[at..].find(char::is_whitespace).map_or(text.len(), |end| at + end))
        };
        let mut at = (0..properties).fold(node.range.start, past_word);
        let mut fixed = false;
        let mut past = |at: usize, signs: &[char], required: bool| match skip(text, at) {
            sign if text[sign..].starts_with(signs) => sign + 1,
            _ => {
                fixed |= required;
                at
            }
        };
        let bracketed = node.flow && text[at..].starts_with(['[', '{']);
        at = if node.flow { past(at, &['[', '{'], true) } else { at };
        let mut keys = HashSet::new();
        loop {
            let event = self.next()?;
            if matches!(event.0, Event::SequenceEnd { .. } | Event::MappingEnd { .. }) {
                let end = if bracketed { text.ceil_char_boundary(event.1.start + 1) } else { at };
                node.range.end = end.max(node.range.start);
                break;
            }
            if node.items().len() + node.pairs().len() == MAX_MEMBERS {
                return Err(Fault::malformed(
                    event.1.start,
                    format!("a list or map has more than the limit of {MAX_MEMBERS} members"),
                    "move some rows into a bundle",
                ));
            }
            at = if node.flow { past(at, &[','], false) } else { at };
            match &mut node.kind {
                Kind::Map(pairs) => {
                    let key = self.node(event, at, depth + 1)?;
                    let event = self.next()?;
                    let value = self.node(event, past(key.range.end, &[':'], true), depth + 1)?;
                    let name = match key.kind {
                        Kind::Leaf(Value::String(name)) => name,
                        _ => key.value().to_string(),
                    };
                    if !keys.insert(name.clone()) {
                        return Err(invalid(
                            self.text,
                            key.range.start,
                            &format!("the key `{name}` is repeated"),
                        ));
                    }
                    at = value.range.end;
                    pairs.push(Pair { key: name, start: key.range.start, value });
                }
                Kind::List(items) => {
                    let item =
                        self.node(event, if node.flow { at } else { past(at, &['-'], true) }, depth + 1)?;
                    at = item.range.end;
                    items.push(item);
                }
                Kind::Leaf(_) => {}
            }
        }
        node.fixed = fixed || node.pairs().iter().any(|pair| text[pair.start..].starts_with('?'));
        Ok(())
    }
}

fn weight(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(members) => members.iter().map(|(key, value)| key.len() / 64 + weight(value)).sum(),
        Value::String(text) => text.len() / 64,
        _ => 0,
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    match tag.map(Tag::suffix) {
        Some("js") => code(text),
        Some("str") => text.into(),
        None if !matches!(style, ScalarStyle::Plain { .. }) => text.into(),
        _ => plain(text),
    }
}

/// `yes`, `no`, `on` and `off` are text in this schema.
fn plain(text: &str) -> Value {
    let radix = |(prefix, radix)| i64::from_str_radix(text.strip_prefix(prefix)?, radix).ok();
    let integer = || {
        text.parse::<i64>().ok().or_else(|| [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find_map(radix))
    };
    let float = || text.parse().ok().and_then(serde_json::Number::from_f64);
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ => integer().map(Value::from).or_else(|| float().map(Value::from)).unwrap_or_else(|| text.into()),
    }
}
