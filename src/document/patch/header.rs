//! The keys inside a key of a front matter. Only the lines of that key need to be YAML.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use super::edit;
use super::parse::{self, Node};
use super::spell::Margin;
use crate::document::front_matter::Header;
use crate::document::tree::{self, Op, Tree};
use crate::document::{Edited, Fault, Splice, header_keys, text};

pub(in crate::document) struct HeaderTree<'a>(pub &'a str);

/// The lines of one key, read on their own. Offsets in `map` count from their start.
struct Piece<'a> {
    range: Range<usize>,
    text: &'a str,
    map: Node,
}

/// All of a header as strict YAML. None if it is not that.
pub fn strict(yaml: &str) -> Option<Value> {
    parse::any(yaml).ok().map(|root| root.value)
}

/// The lines of a key of a header, with one for each key inside it.
pub fn lines(key: &str, value: &Value, eol: &str) -> String {
    Margin { column: 0, eol }.pair(key, value) + eol
}

impl Piece<'_> {
    /// The map that holds the last key of the path, and that key's place in it.
    fn find(&self, path: &[String]) -> Result<Option<(&Node, Option<usize>)>, Fault> {
        let mut map = &self.map;
        for depth in 1..path.len() {
            let Some(inner) = map.get(&path[depth - 1]) else { return Ok(None) };
            let at = self.range.start + inner.range.start;
            if inner.fixed || inner.anchor != 0 {
                let cause = "the value has a YAML anchor, or is written in a form that is not edited";
                return Err(Fault::unsafe_edit(at, cause, "write it out as plain `key: value` lines"));
            }
            if !matches!(inner.kind, parse::Kind::Map(_)) {
                return Err(tree::not_an_object(&path[..depth], &inner.value(), at));
            }
            map = inner;
        }
        Ok(Some((map, map.pairs().iter().position(|pair| Some(&pair.key) == path.last()))))
    }

    fn node(&self, path: &[String]) -> Result<Option<&Node>, Fault> {
        Ok(self.find(path)?.and_then(|(map, index)| Some(&map.pairs()[index?].value)))
    }
}

impl<'a> HeaderTree<'a> {
    fn piece(&self, path: &[String]) -> Result<Option<Piece<'a>>, Fault> {
        let (Some(header), Some(key)) = (Header::parse(self.0), path.first()) else { return Ok(None) };
        let Some(field) = header_keys::field(&header, key)? else { return Ok(None) };
        let range = field.line.start..field.end;
        let text = &self.0[range.clone()];
        let map = parse::any(text).ok().and_then(|root| root.node).filter(|map| map.get(key).is_some());
        let invalid = || Fault::unsafe_edit(range.start, format!("`{key}` is not valid YAML"), "correct it");
        Ok(Some(Piece { map: map.ok_or_else(invalid)?, text, range }))
    }

    fn append(&self, path: &[String], op: &Op) -> Result<Splice, Fault> {
        let Some(header) = Header::parse(self.0) else {
            return Err(Fault::unsafe_edit(
                0,
                "the file has no header",
                "start it with one between --- lines",
            ));
        };
        let ([key], Op::Put { value, .. }) = (path, op) else { return Err(Fault::unverified()) };
        let at = header.inner.end;
        Ok(Splice::new(at..at, lines(key, value, text::eol(self.0, at))))
    }
}

impl Tree for HeaderTree<'_> {
    fn value(&self, path: &[String]) -> Result<Option<Value>, Fault> {
        let Some(piece) = self.piece(path)? else { return Ok(None) };
        Ok(piece.node(path)?.map(Node::value))
    }

    fn source(&self, path: &[String], index: Option<usize>) -> Option<(usize, &str)> {
        let piece = self.piece(path).ok()?.filter(|_| index.is_none())?;
        let range = piece.node(path).ok()??.range.clone();
        Some((piece.range.start + range.start, &piece.text[range]))
    }

    fn splice(&self, path: &[String], op: &Op) -> Result<Splice, Fault> {
        let Some(piece) = self.piece(path)? else { return self.append(path, op) };
        let (map, index) = piece.find(path)?.ok_or_else(Fault::unverified)?;
        let splice = match (op, index) {
            (Op::Delete, Some(_)) if path.len() == 1 => Splice::new(0..piece.text.len(), ""),
            (Op::Delete, Some(index)) => edit::remove(piece.text, map, index),
            // OpenCode misreads `{a: b}` in a header that has a colon in some other value.
            (Op::Put { value, .. }, None) if map.pairs().is_empty() => {
                let (key, above) = path.split_last().ok_or_else(Fault::unverified)?;
                let Some((outer, Some(index))) = piece.find(above)? else { return Err(Fault::unverified()) };
                edit::fill(piece.text, outer, index, &serde_json::json!({ key: value }))
            }
            (Op::Put { value, raw }, _) => {
                let raw = raw.filter(|raw| !raw.contains('\n') && strict(&format!("k: {raw}")).is_some());
                let key = path.last().map(String::as_str);
                match index {
                    Some(index) => edit::replace(piece.text, map, index, value, raw),
                    None => edit::insert(piece.text, map, map.pairs().len(), key, value, raw),
                }
            }
            _ => return Err(Fault::unverified()),
        };
        Ok(Splice { at: piece.range.start + splice.at, ..splice })
    }

    fn move_key(&self, path: &[String], index: usize) -> Edited {
        let piece = self.piece(path)?.ok_or_else(Fault::unverified)?;
        let Some((map, Some(from))) = piece.find(path)? else { return Err(Fault::unverified()) };
        let moved = edit::reorder(piece.text, map, from, index).ok_or_else(Fault::unverified)?;
        Ok(text::replace(self.0, piece.range, &moved))
    }

    fn others(&self, is_edited: &dyn Fn(&str) -> bool) -> Vec<Cow<'_, str>> {
        let Some(header) = Header::parse(self.0) else { return vec![self.0.into()] };
        let (mut others, mut resumes_at) = (vec![self.0[header.inner.end..].into()], 0);
        for line in header.lines() {
            let key = line.text.split(':').next().unwrap_or_default().trim_end().trim_matches(['"', '\'']);
            if is_edited(key) {
                resumes_at = header.fields(key).last().map_or(resumes_at, |field| field.end);
            }
            // A comment among a key's lines is no longer one of them once the members after it have gone.
            if line.start >= resumes_at && !line.is_blank() && !line.text.trim_start().starts_with('#') {
                others.push(line.text.into());
            }
        }
        others
    }
}
