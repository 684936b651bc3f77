//! DSH's `cordis.patch.yml`: a YAML list whose entries insert rows or override them by id.
//!
//! The file is edited as a tree whose top-level keys are `row ID` and `override ID`. Their values
//! leave out the id, so that an override that says nothing is `{}`.

mod edit;
pub mod header;
mod parse;
mod rows;
mod spell;

use std::borrow::Cow;

use serde_json::{Value, json};

use super::tree::{self, Op, Tree};
use super::{Fault, Splice};
use parse::{Kind, Node};
use rows::Entry;
pub(super) use rows::Rows;

const CODE: &str = "!!js";
const ROW: &str = "row ";
const OVERRIDE: &str = "override ";

/// JavaScript that DSH evaluates at boot, and we never do.
pub fn code(source: &str) -> Value {
    json!({ CODE: source })
}

pub fn as_code(value: &Value) -> Option<&str> {
    value.as_object().filter(|pairs| pairs.len() == 1)?.get(CODE)?.as_str()
}

/// A row without an id is known by the server or the subagent that it declares.
pub fn row_key(row: &Value) -> Option<String> {
    let by_name = |key: &str| Some(format!("{ROW}with {key} {}", row["config"][key].as_str()?));
    row["id"]
        .as_str()
        .map(|id| format!("{ROW}{id}"))
        .or_else(|| by_name("serverName"))
        .or_else(|| by_name("toolName"))
}

pub fn override_key(id: &str) -> String {
    format!("{OVERRIDE}{id}")
}

pub(super) fn is_key(key: &str) -> bool {
    key.starts_with(ROW) || key.starts_with(OVERRIDE)
}

pub(super) struct Patch<'a> {
    pub text: &'a str,
    pub rows: &'a Rows,
}

impl<'a> Patch<'a> {
    fn all(&self, key: &str) -> impl DoubleEndedIterator<Item = &'a Entry> + use<'a> {
        self.rows.with_key(key)
    }

    /// Of several overrides of one row, the last that sets a key decides it.
    fn entry(&self, path: &[String]) -> Option<&'a Entry> {
        let key = path.first()?;
        self.all(key)
            .rfind(|entry| path.get(1).is_some_and(|key| entry.value.get(key).is_some()))
            .or_else(|| self.all(key).next_back())
    }

    /// The nodes from an entry down along a path, as far as it exists.
    fn descend(&self, path: &[String]) -> Vec<&'a Node> {
        let mut keys = path.iter().skip(1);
        let entry = self.entry(path).and_then(|entry| self.rows.nodes(entry).pop());
        std::iter::successors(entry, |node| node.get(keys.next()?)).collect()
    }

    fn refuse_shared(&self, mut nodes: impl Iterator<Item = &'a Node>) -> Result<(), Fault> {
        nodes.find(|node| node.fixed || self.rows.root.aliased.contains(&node.anchor)).map_or(
            Ok(()),
            |node| {
                let cause =
                    "the value is shared through a YAML anchor, or written in a form that is not edited";
                Err(Fault::unsafe_edit(node.range.start, cause, "write it out as plain `key: value` lines"))
            },
        )
    }

    fn edit_entry(&self, key: &str, op: &Op) -> Result<Splice, Fault> {
        let list = self.rows.root.node.as_ref();
        match (op, self.all(key).next_back()) {
            (Op::Put { value: Value::Object(pairs), .. }, None) => {
                let with_id = |id: &str| {
                    Value::Object([("id".to_owned(), id.into())].into_iter().chain(pairs.clone()).collect())
                };
                let row = key.strip_prefix(ROW).map(|id| json!({ "insert": [with_id(id)] }));
                let entry =
                    row.or_else(|| key.strip_prefix(OVERRIDE).map(with_id)).ok_or_else(Fault::unverified)?;
                self.refuse_shared(list.into_iter())?;
                Ok(edit::append_entry(self.text, list, &entry))
            }
            (Op::Delete, Some(entry)) => {
                let way: Vec<_> = self.rows.nodes(entry).into_iter().zip(entry.way.iter().copied()).collect();
                Ok(match way[..] {
                    [(list, index)] => edit::remove_entry(self.text, list, index),
                    [(list, index), (item, _), (rows, _)]
                        if item.pairs().len() == 1 && rows.items().len() == 1 =>
                    {
                        edit::remove_entry(self.text, list, index)
                    }
                    [.., (rows, index)] => edit::remove(self.text, rows, index),
                    [] => return Err(Fault::unverified()),
                })
            }
            _ => Err(Fault::unverified()),
        }
    }

    /// Turns one list into another member by member, so that those that stay keep their comments.
    fn rewrite_list(&self, path: &[String], old: &[Node], new: &[Value]) -> Result<Splice, Fault> {
        let equal = |(old, new): &(&Node, &Value)| tree::same(&old.value(), new);
        let head = old.iter().zip(new).take_while(equal).count();
        let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(equal).count();
        let added = new[head..new.len() - tail].iter().enumerate().map(|(offset, value)| Op::Insert {
            index: old.len() - tail + offset,
            value,
            raw: None,
        });
        let mut text = self.text.to_owned();
        for op in added.chain((head..old.len() - tail).map(|_| Op::Remove { index: head })) {
            text = Patch { text: &text, rows: &Rows::read(&text)? }.splice(path, &op)?.applied_to(&text);
        }
        Ok(Splice::between(self.text, &text))
    }
}

impl Tree for Patch<'_> {
    fn value(&self, path: &[String]) -> Result<Option<Value>, Fault> {
        let Some((key, rest)) = path.split_first() else {
            return Ok(None);
        };
        if let Some(again) = self.all(key).nth(1).filter(|_| key.starts_with(ROW)) {
            return Err(Fault::malformed(
                self.rows.nodes(again).last().map_or(0, |node| node.range.start),
                format!("the {key} is inserted twice, so DSH does not start"),
                "delete one of the two",
            ));
        }
        let pairs = self.all(key).flat_map(|entry| entry.value.as_object().into_iter().flatten());
        let mut pairs = pairs.filter(|(key, _)| *key != "id");
        let Some(first) = rest.first() else {
            let merged = pairs.map(|(key, value)| (key.clone(), value.clone()));
            return Ok(self.all(key).next().map(|_| merged.collect()));
        };
        let mut value = pairs.rfind(|(key, _)| *key == first).map(|(_, value)| value);
        for (depth, key) in rest.iter().enumerate().skip(1) {
            match value {
                Some(found) if !found.is_object() || as_code(found).is_some() => {
                    let at = self.descend(path).last().map_or(0, |node| node.range.start);
                    let what = if found.is_object() { "code" } else { tree::kind(found) };
                    return Err(Fault::unsafe_edit(
                        at,
                        format!("`{}` is {what}, not a map", path[depth]),
                        "write it as a map, or delete it",
                    ));
                }
                _ => value = value.and_then(|found| found.get(key)),
            }
        }
        Ok(value.cloned())
    }

    fn source(&self, path: &[String], index: Option<usize>) -> Option<(usize, &str)> {
        let node = *self.descend(path).get(path.len().checked_sub(1)?)?;
        let node = index.map_or(Some(node), |index| node.items().get(index))?;
        Some((node.range.start, &self.text[node.range.clone()]))
    }

    fn others(&self, is_edited: &dyn Fn(&str) -> bool) -> Vec<Cow<'_, str>> {
        let describe = |entry: &Entry| {
            if !is_edited(&entry.key) {
                return Some(format!("{} {}", entry.way.len(), entry.value).into());
            }
            let is_repeat = self.all(&entry.key).next().is_some_and(|first| first.way != entry.way);
            is_repeat.then_some("repeated".into())
        };
        self.rows.entries.iter().filter_map(describe).collect()
    }

    fn check_editable(&self, path: &[String]) -> Result<(), Fault> {
        let above = self.entry(path).map(|entry| self.rows.nodes(entry)).unwrap_or_default();
        self.refuse_shared(above.into_iter().chain(self.descend(path)))
    }

    fn splice(&self, path: &[String], op: &Op) -> Result<Splice, Fault> {
        self.check_editable(path)?;
        let key = match path {
            [] => return Err(Fault::unverified()),
            [key] => return self.edit_entry(key, op),
            [.., key] => key,
        };
        let (text, nodes) = (self.text, self.descend(path));
        let map = *nodes
            .get(path.len() - 2)
            .filter(|node| matches!(node.kind, Kind::Map(_)))
            .ok_or_else(Fault::unverified)?;
        let found = map
            .pairs()
            .iter()
            .enumerate()
            .find(|(_, pair)| pair.key == *key)
            .map(|(index, pair)| (index, &pair.value));
        let one_line = |raw: &&str| !raw.contains('\n') && !raw.starts_with("- ");
        Ok(match (op, found) {
            (Op::Put { value: Value::Array(new), raw }, Some((_, old)))
                if !old.items().is_empty() && !raw.is_some_and(|raw| one_line(&raw)) =>
            {
                self.rewrite_list(path, old.items(), new)?
            }
            (Op::Put { value, raw }, Some((index, _))) => {
                edit::replace(text, map, index, value, raw.filter(one_line))
            }
            (Op::Put { value, .. }, None) if map.pairs().is_empty() && path.len() > 2 => {
                let outer = nodes[path.len() - 3];
                let index = outer
                    .pairs()
                    .iter()
                    .position(|pair| pair.key == path[path.len() - 2])
                    .ok_or_else(Fault::unverified)?;
                edit::fill(text, outer, index, &json!({ key: value }))
            }
            (Op::Put { value, raw }, None) => {
                edit::insert(text, map, map.pairs().len(), Some(key), value, raw.filter(one_line))
            }
            (Op::Delete, Some((index, _))) => edit::remove(text, map, index),
            (Op::Insert { index, value, raw }, Some((_, list))) => {
                edit::insert(text, list, *index, None, value, raw.filter(one_line))
            }
            (Op::Remove { index }, Some((_, list))) => edit::remove(text, list, *index),
            (_, None) => return Err(Fault::unverified()),
        })
    }
}
