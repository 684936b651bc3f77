//! JSON, strict or with comments, edited by splicing single members in the layout of their neighbours.

mod beside;
mod extras;
mod parse;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use serde_json::Value;

use super::tree::{self, Op, Shape, Tree};
use super::{Fault, Format, Splice, text};
use extras::Extras;
use parse::{Container, Member};

#[derive(Debug)]
pub(super) struct Parsed {
    extras: Extras,
    /// The text with spaces in place of its extras, if it has any.
    blanked: Option<String>,
    root: Container,
}

impl Parsed {
    pub fn read(source: &str, format: Format) -> Result<Self, Fault> {
        let extras = if format == Format::Jsonc { Extras::find(source)? } else { Extras::default() };
        let blanked = extras.blanked(source);
        let root = parse::root(blanked.as_deref().unwrap_or(source))?;
        Ok(Self { extras, blanked, root })
    }

    pub fn tree<'a>(&'a self, source: &'a str) -> Json<'a> {
        Json {
            source,
            text: self.blanked.as_deref().unwrap_or(source),
            extras: &self.extras,
            root: &self.root,
        }
    }
}

pub(super) struct Json<'a> {
    /// As it is written.
    source: &'a str,
    /// As it is parsed: strict JSON with the same offsets.
    text: &'a str,
    extras: &'a Extras,
    root: &'a Container,
}

/// How new text is laid out at one place.
struct Layout<'a> {
    /// The line end and indentation before each member; none in a container kept on one line.
    newline: Option<String>,
    unit: &'a str,
    /// What follows a colon, and a comma on one line.
    space: &'a str,
}

impl Json<'_> {
    /// Of a repeated key the last value counts, as in JavaScript.
    pub fn content(&self) -> Result<Value, Fault> {
        if self.root.range.is_empty() {
            return Ok(Value::Object(Default::default()));
        }
        parse::value(self.text, self.root.range.clone(), 0)
    }

    pub fn trailing_comma(&self) -> Option<usize> {
        self.extras.trailing_commas.first().copied()
    }

    pub fn has_comment_in(&self, path: &[String]) -> bool {
        matches!(self.member(path), Ok(Some(member)) if !self.extras.comments_in(&member.value).is_empty())
    }

    /// The source with an empty object, for one that has no more than comments.
    fn with_root(&self) -> String {
        let Some(last) = self.extras.comments.last() else {
            return format!("{}{{}}\n", &self.source[..text::start(self.source)]);
        };
        let eol = text::eol(self.source, last.end);
        format!("{}{eol}{{}}{eol}", &self.source[..last.end])
    }

    /// The object that holds the last key of a path.
    fn parent(&self, path: &[String]) -> Result<Option<&Container>, Fault> {
        let mut object = self.root;
        for depth in 1..path.len() {
            let Some(index) = object.find(&path[depth - 1])? else {
                return Ok(None);
            };
            let member = &object.members[index];
            if !self.text[member.value.clone()].starts_with('{') {
                let found = parse::value(self.text, member.value.clone(), 0)?;
                return Err(tree::not_an_object(&path[..depth], &found, member.value.start));
            }
            object = member.inside(self.text)?;
        }
        Ok(Some(object))
    }

    fn member(&self, path: &[String]) -> Result<Option<&Member>, Fault> {
        let (Some(parent), Some(key)) = (self.parent(path)?, path.last()) else {
            return Ok(None);
        };
        Ok(parent.find(key)?.map(|index| &parent.members[index]))
    }

    /// `outer` is the container around this one, whose layout an empty container follows.
    fn layout(&self, container: &Container, outer: Option<&Container>) -> Layout<'_> {
        let text = self.text;
        let own_line = |container: &Container| {
            let last = container.members.last()?;
            let lead = &text[text[..last.start].trim_end().len()..last.start];
            lead.contains('\n').then(|| text::indent(self.source, last.start))
        };
        let unit = own_line(self.root).filter(|unit| !unit.is_empty()).unwrap_or("  ");
        let indent = match container.members.is_empty() && outer.is_none_or(|outer| own_line(outer).is_some())
        {
            true => Some(format!("{}{unit}", text::indent(self.source, container.range.start))),
            false => own_line(container).map(str::to_owned),
        };
        let newline = indent.map(|indent| format!("{}{indent}", text::eol(text, container.range.end)));
        let tight = self.root.members.first().is_some_and(|first| text[..first.value.start].ends_with(':'));
        Layout { newline, unit, space: if tight { "" } else { " " } }
    }

    fn insert(&self, container: &Container, index: usize, layout: &Layout, member: &str) -> Splice {
        if let Some(splice) = self.insert_beside_extras(container, index, layout, member) {
            return splice;
        }
        let gap = layout.newline.as_deref().unwrap_or(layout.space);
        let inside = container.range.start + 1..container.range.end - 1;
        match (index.checked_sub(1), container.members.first(), &layout.newline) {
            (Some(previous), ..) => {
                let at = container.members[previous].value.end;
                Splice::new(at..at, format!(",{gap}{member}"))
            }
            (None, Some(first), _) => Splice::new(first.start..first.start, format!("{member},{gap}")),
            (None, None, Some(newline)) => {
                let closing = newline.strip_suffix(layout.unit).unwrap_or(newline);
                Splice::new(inside, format!("{newline}{member}{closing}"))
            }
            (None, None, None) => Splice::new(inside, member),
        }
    }

    fn remove(&self, container: &Container, index: usize) -> Splice {
        if let Some(splice) = self.remove_beside_extras(container, index) {
            return splice;
        }
        let members = &container.members;
        let range = match (index.checked_sub(1), members.get(1)) {
            (Some(previous), _) => members[previous].value.end..members[index].value.end,
            (None, Some(next)) => members[0].start..next.start,
            (None, None) => container.range.start + 1..container.range.end - 1,
        };
        Splice::new(range, "")
    }
}

impl Tree for Json<'_> {
    fn value(&self, path: &[String]) -> Result<Option<Value>, Fault> {
        self.member(path)?.map(|member| parse::value(self.text, member.value.clone(), 0)).transpose()
    }

    fn shape(&self, path: &[String]) -> Result<Option<Shape>, Fault> {
        Ok(self.member(path)?.map(|member| match self.text.as_bytes()[member.value.start] {
            b'{' => Shape::Object,
            b'[' => Shape::Array,
            _ => Shape::Scalar,
        }))
    }

    fn source(&self, path: &[String], index: Option<usize>) -> Option<(usize, &str)> {
        let mut member = self.member(path).ok()??;
        if let Some(index) = index {
            member = member.inside(self.text).ok()?.members.get(index)?;
        }
        Some((member.value.start, &self.source[member.value.clone()]))
    }

    fn move_key(&self, path: &[String], index: usize) -> Result<String, Fault> {
        let member = self.member(path)?.ok_or_else(Fault::unverified)?;
        let without = self.splice(path, &Op::Delete)?.applied_to(self.source);
        let parsed = Parsed::read(&without, Format::Jsonc)?;
        let rest = parsed.tree(&without);
        let parent = rest.parent(path)?.ok_or_else(Fault::unverified)?;
        let spelled = &self.source[member.start..member.value.end];
        Ok(rest.insert(parent, index, &rest.layout(parent, None), spelled).applied_to(&without))
    }

    fn others(&self, is_edited: &dyn Fn(&str) -> bool) -> Vec<Cow<'_, str>> {
        let others = self.root.members.iter().filter(|member| !is_edited(&member.key));
        others.map(|member| self.source[member.start..member.value.end].into()).collect()
    }

    fn splice(&self, path: &[String], op: &Op) -> Result<Splice, Fault> {
        if self.root.range.is_empty() {
            let text = self.with_root();
            let splice = Parsed::read(&text, Format::Jsonc)?.tree(&text).splice(path, op)?;
            return Ok(Splice::new(0..self.text.len(), splice.applied_to(&text)));
        }
        let (Some(parent), Some((key, above))) = (self.parent(path)?, path.split_last()) else {
            return Err(Fault::unverified());
        };
        let found = parent.find(key)?;
        let array = || parent.members[found.ok_or_else(Fault::unverified)?].inside(self.text);
        match *op {
            Op::Put { value, raw } => {
                let outer = if above.is_empty() { None } else { self.parent(above)? };
                let layout = self.layout(parent, outer);
                let spelled = raw.map_or_else(|| layout.spell(value), str::to_owned);
                Ok(match found {
                    Some(index) => Splice::new(parent.members[index].value.clone(), spelled),
                    None => {
                        let member = format!("{}:{}{spelled}", Value::from(key.as_str()), layout.space);
                        self.insert(parent, parent.members.len(), &layout, &member)
                    }
                })
            }
            Op::Delete => Ok(self.remove(parent, found.ok_or_else(Fault::unverified)?)),
            Op::Insert { index, value, raw } => {
                let layout = self.layout(array()?, Some(parent));
                let spelled = raw.map_or_else(|| layout.spell(value), str::to_owned);
                Ok(self.insert(array()?, index, &layout, &spelled))
            }
            Op::Remove { index } => Ok(self.remove(array()?, index)),
        }
    }
}

impl Layout<'_> {
    fn spell(&self, value: &Value) -> String {
        let inner = Layout {
            newline: self.newline.as_ref().map(|newline| format!("{newline}{}", self.unit)),
            ..*self
        };
        let (open, parts, close): (_, Vec<String>, _) = match value {
            Value::Array(items) => ('[', items.iter().map(|item| inner.spell(item)).collect(), ']'),
            Value::Object(members) => {
                let member = |(key, value): (&String, _)| {
                    format!("{}:{}{}", Value::from(key.as_str()), self.space, inner.spell(value))
                };
                ('{', members.iter().map(member).collect(), '}')
            }
            scalar => return scalar.to_string(),
        };
        let flat = value
            .as_array()
            .is_some_and(|items| !items.iter().any(|item| item.is_object() || item.is_array()));
        match self.newline.as_ref().zip(inner.newline.as_ref()).filter(|_| !flat && !parts.is_empty()) {
            Some((own, inner)) => format!("{open}{inner}{}{own}{close}", parts.join(&format!(",{inner}"))),
            None => format!("{open}{}{close}", parts.join(&format!(",{}", self.space))),
        }
    }
}
