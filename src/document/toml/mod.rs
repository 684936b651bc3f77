//! TOML, edited by splicing single lines, sections and inline items. A table keeps the form that it has.

mod brackets;
mod layout;
mod parse;
mod spell;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use serde_json::{Value, json};
use toml::de::DeValue;

use super::tree::{self, Op, Shape, Tree, canonical};
use super::{Fault, Splice, text};
use brackets::Brackets;
pub(super) use parse::Parsed;
use parse::{Content, Form, Node, Statement};

pub(super) struct Toml<'a> {
    pub text: &'a str,
    pub parsed: &'a Parsed,
}

/// A node, with what lies around it.
#[derive(Clone, Copy)]
struct Place<'a> {
    node: &'a Node,
    path: &'a [String],
    /// How many keys the nearest header above it has.
    section: usize,
    /// The nearest inline table that holds it, with the number of its keys.
    braces: Option<(&'a Node, usize)>,
}

impl<'a> Place<'a> {
    /// The inline table in which the node's own keys stand.
    fn braces_within(&self) -> Option<(&'a Node, usize)> {
        if self.node.form == Form::Inline { Some((self.node, self.path.len())) } else { self.braces }
    }
}

type Splices = Result<Vec<Splice>, Fault>;

impl<'a> Toml<'a> {
    fn find<'p>(&self, path: &'p [String]) -> Result<Option<Place<'p>>, Fault>
    where
        'a: 'p,
    {
        let mut place = Place { node: &self.parsed.root, path: &[], section: 0, braces: None };
        for (depth, key) in path.iter().enumerate() {
            let Content::Table(members) = &place.node.content else {
                let fault = tree::not_an_object(place.path, &place.node.value(), place.node.range.start);
                return Err(Fault { remedy: "make it a table".into(), ..fault });
            };
            let Some(node) = members.get(key) else { return Ok(None) };
            let section = if place.node.form == Form::Section { depth } else { place.section };
            place = Place { node, path: &path[..=depth], section, braces: place.braces_within() };
        }
        Ok(Some(place))
    }

    fn statements(&self, place: Place) -> Vec<Statement> {
        place.node.statements(self.text, place.path.len(), place.section)
    }

    fn put(&self, parent: Place, path: &[String], value: &Value, raw: Option<&str>) -> Splices {
        let Some(old) = self.find(path)? else { return self.add(parent, path, value, raw) };
        if old.node.form == Form::Inline {
            return Ok(vec![Splice::new(old.node.range.clone(), inline(value, raw)?)]);
        }
        let statements = self.statements(old);
        let has_header = statements.first().is_some_and(|first| first.is_header);
        if has_header && spell::takes_headers(value) {
            return Ok(self.cut(&statements, Some(sections(path, value, raw)?)));
        }
        // The new value needs another place than the old one.
        let without =
            Splice::apply_all(self.delete(parent, old)?, self.text).ok_or_else(Fault::unverified)?;
        let rest = Toml { text: &without, parsed: &Parsed::read(&without)? };
        let parent = rest.find(parent.path)?.ok_or_else(Fault::unverified)?;
        let new = Splice::apply_all(rest.add(parent, path, value, raw)?, &without);
        Ok(vec![Splice::between(self.text, &new.ok_or_else(Fault::unverified)?)])
    }

    fn add(&self, parent: Place, path: &[String], value: &Value, raw: Option<&str>) -> Splices {
        let pair = |depth: usize| {
            Ok::<_, Fault>(format!("{} = {}", spell::keys(&path[depth..]), inline(value, raw)?))
        };
        if let Some((table, depth)) = parent.braces_within() {
            let brackets = Brackets::of(self.text, table);
            return Ok(brackets.insert(brackets.items.len(), &pair(depth)?));
        }
        let (statements, depth) = (self.statements(parent), parent.path.len());
        let last_pair = statements.iter().rfind(|statement| !statement.is_header && statement.depth <= depth);
        // Installers look for a server by its header. Without one they add the table again, which is not TOML.
        let is_among_tables = parent.node.children().iter().all(|it| matches!(it.content, Content::Table(_)));
        let is_roomy = depth == 0 || last_pair.is_none() || is_among_tables || raw.is_some_and(is_sections);
        if is_roomy && spell::takes_headers(value) && !raw.is_some_and(is_inline) {
            let after = statements.last().filter(|_| depth > 0);
            return Ok(vec![self.add_sections(after, &sections(path, value, raw)?)]);
        }
        Ok(vec![match (last_pair, parent.node.form) {
            (Some(last), _) => {
                let indent = text::indent(self.text, last.lines.start);
                self.add_lines(last.lines.end, &format!("{indent}{}", pair(last.depth)?))
            }
            (None, Form::Section) if depth == 0 => self.add_lines(self.top(), &pair(0)?),
            (None, Form::Section) => {
                self.add_lines(text::line_end(self.text, parent.node.range.end), &pair(depth)?)
            }
            (None, _) => {
                let section = format!("[{}]\n{}", spell::keys(parent.path), pair(depth)?);
                self.add_sections(statements.last(), &section)
            }
        }])
    }

    fn delete(&self, parent: Place, old: Place) -> Splices {
        // An implied table would vanish with its last key, so it is then written out.
        let is_last = parent.node.form == Form::Implied && parent.node.children().len() == 1;
        let emptied = |depth: usize| format!("{} = {{}}", spell::keys(&parent.path[depth..]));
        let Some((table, depth)) = old.braces else {
            let statements = self.statements(old);
            let stand_in = statements.first().filter(|_| is_last).map(|first| match first.is_header {
                true => format!("[{}]", spell::keys(parent.path)),
                false => emptied(first.depth),
            });
            return Ok(self.cut(&statements, stand_in));
        };
        let ends =
            if old.node.form == Form::Inline { vec![old.node.range.end] } else { old.node.item_ends() };
        let brackets = Brackets::of(self.text, table);
        match brackets.items.iter().position(|item| ends == [item.end]) {
            Some(index) if is_last => Ok(vec![Splice::new(brackets.items[index].clone(), emptied(depth))]),
            Some(index) => Ok(brackets.remove(index)),
            None => {
                let cause = format!("`{}` is spread over dotted keys inside {{ }}", old.path.join("."));
                Err(Fault::unsafe_edit(old.node.range.start, cause, "write it as one table"))
            }
        }
    }

    fn insert(&self, array: Place, index: usize, value: &Value, raw: Option<&str>) -> Splices {
        if array.node.form == Form::Inline {
            return Ok(Brackets::of(self.text, array.node).insert(index, &inline(value, raw)?));
        }
        let new = sections(array.path, &json!([value]), raw)?;
        let Some(previous) = index.checked_sub(1) else {
            return Ok(vec![
                self.add_lines(text::line_start(self.text, array.node.range.start), &(new + "\n")),
            ]);
        };
        Ok(vec![self.add_sections(self.statements(member(array, previous)?).last(), &new)])
    }

    fn remove(&self, parent: Place, array: Place, index: usize) -> Splices {
        let old = member(array, index)?;
        if array.node.form == Form::Inline {
            return Ok(Brackets::of(self.text, array.node).remove(index));
        }
        if array.node.children().len() == 1 {
            return self.put(parent, array.path, &json!([]), None);
        }
        Ok(self.cut(&self.statements(old), None))
    }
}

fn member(array: Place<'_>, index: usize) -> Result<Place<'_>, Fault> {
    let Content::Array(members) = &array.node.content else { return Err(Fault::unverified()) };
    Ok(Place { node: members.get(index).ok_or_else(Fault::unverified)?, ..array })
}

fn is_inline(raw: &str) -> bool {
    DeValue::parse(raw).is_ok()
}

fn is_sections(raw: &str) -> bool {
    raw.trim_start().starts_with('[') && !is_inline(raw)
}

fn inline(value: &Value, raw: Option<&str>) -> Result<String, Fault> {
    raw.filter(|raw| is_inline(raw)).map_or_else(|| spell::inline(value), |raw| Ok(raw.to_owned()))
}

fn sections(path: &[String], value: &Value, raw: Option<&str>) -> Result<String, Fault> {
    raw.filter(|raw| is_sections(raw)).map_or_else(|| spell::sections(path, value), |raw| Ok(raw.to_owned()))
}

impl Tree for Toml<'_> {
    fn value(&self, path: &[String]) -> Result<Option<Value>, Fault> {
        Ok(self.find(path)?.map(|place| place.node.value()))
    }

    fn shape(&self, path: &[String]) -> Result<Option<Shape>, Fault> {
        Ok(self.find(path)?.map(|place| match place.node.content {
            Content::Table(_) => Shape::Object,
            Content::Array(_) => Shape::Array,
            Content::Scalar(_) => Shape::Scalar,
        }))
    }

    /// The text of a table that is not written in one piece is empty.
    fn source(&self, path: &[String], index: Option<usize>) -> Option<(usize, &str)> {
        let mut place = self.find(path).ok()??;
        if let Some(index) = index {
            place = member(place, index).ok()?;
        }
        let range = place.node.range.clone();
        if place.node.form == Form::Inline {
            return Some((range.start, &self.text[range]));
        }
        match &self.extents(&self.statements(place))[..] {
            [whole] if place.braces.is_none() => {
                Some((whole.start, self.text[whole.clone()].trim_end_matches(['\r', '\n'])))
            }
            _ => Some((range.start, "")),
        }
    }

    /// Both the lines and the values, since a line means something else below another header.
    fn others(&self, is_edited: &dyn Fn(&str) -> bool) -> Vec<Cow<'_, str>> {
        let Content::Table(members) = &self.parsed.root.content else { return Vec::new() };
        let mut others = Vec::new();
        for (_, node) in members.iter().filter(|(key, _)| !is_edited(key)) {
            let lines = node.statements(self.text, 1, 0).into_iter().map(|it| &self.text[it.lines]);
            others.extend(lines.map(|lines| Cow::from(lines.trim_end_matches(['\r', '\n']))));
            others.push(canonical(&node.value()).into());
        }
        others
    }

    fn splice(&self, path: &[String], op: &Op) -> Result<Splice, Fault> {
        let (_, above) = path.split_last().ok_or_else(Fault::unverified)?;
        let parent = self.find(above)?.ok_or_else(Fault::unverified)?;
        let old = || self.find(path)?.ok_or_else(Fault::unverified);
        let splices = match *op {
            Op::Put { value, raw } => self.put(parent, path, value, raw),
            Op::Delete => self.delete(parent, old()?),
            Op::Insert { index, value, raw } => self.insert(old()?, index, value, raw),
            Op::Remove { index } => self.remove(parent, old()?, index),
        };
        joined(splices?, self.text).ok_or_else(Fault::unverified)
    }
}

/// One splice that does the work of several.
fn joined(mut splices: Vec<Splice>, text: &str) -> Option<Splice> {
    let start = splices.iter().map(|splice| splice.at).min()?;
    let end = splices.iter().map(|splice| splice.at + splice.len).max()?;
    splices.iter_mut().for_each(|splice| splice.at -= start);
    Some(Splice::new(start..end, Splice::apply_all(splices, text.get(start..end)?)?))
}
