//! The rows and overrides of a patch, found once and looked up by key.

use std::collections::HashMap;

use serde_json::Value;

use super::parse::{self, Kind, Node, Root};
use super::{override_key, row_key};
use crate::document::Fault;

#[derive(Debug)]
pub(in crate::document) struct Rows {
    pub root: Root,
    pub(super) entries: Vec<Entry>,
    by_key: HashMap<String, Vec<usize>>,
}

/// A row, an override, or with an empty key anything else in the list.
#[derive(Debug)]
pub(super) struct Entry {
    pub key: String,
    pub value: Value,
    /// The index to take in each container, from the file's list down to the entry.
    pub way: Vec<usize>,
}

impl Rows {
    pub fn read(text: &str) -> Result<Self, Fault> {
        let root = parse::root(text)?;
        let mut entries = Vec::new();
        for (index, item) in root.node.iter().flat_map(Node::items).enumerate() {
            if !add_rows(&mut entries, item, "insert", &[index]) {
                let value = item.value();
                let key = value["id"].as_str().filter(|_| value.get("insert").is_none()).map(override_key);
                entries.push(Entry { key: key.unwrap_or_default(), value, way: vec![index] });
            }
        }
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for (index, entry) in entries.iter().enumerate() {
            by_key.entry(entry.key.clone()).or_default().push(index);
        }
        Ok(Self { root, entries, by_key })
    }

    pub(super) fn with_key<'a>(&'a self, key: &str) -> impl DoubleEndedIterator<Item = &'a Entry> + use<'a> {
        self.by_key.get(key).into_iter().flatten().map(|&index| &self.entries[index])
    }

    /// The nodes from the file's list down to the entry's own.
    pub(super) fn nodes(&self, entry: &Entry) -> Vec<&Node> {
        let mut way = entry.way.iter();
        let nodes = std::iter::successors(self.root.node.as_ref(), |node| {
            let index = *way.next()?;
            node.items().get(index).or_else(|| Some(&node.pairs().get(index)?.value))
        });
        nodes.collect()
    }
}

/// Adds the rows listed under a key of `parent`. False if there is no such list.
fn add_rows(entries: &mut Vec<Entry>, parent: &Node, key: &str, way: &[usize]) -> bool {
    let pairs = parent.pairs();
    let Some(position) =
        pairs.iter().position(|pair| pair.key == key && matches!(pair.value.kind, Kind::List(_)))
    else {
        return false;
    };
    for (index, node) in pairs[position].value.items().iter().enumerate() {
        let (way, mut value) = ([way, &[position, index]].concat(), node.value());
        if value["group"] == true && add_rows(entries, node, "config", &way) {
            value["config"] = Value::Null;
        }
        entries.push(Entry { key: row_key(&value).unwrap_or_default(), value, way });
    }
    true
}
