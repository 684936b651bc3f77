//! The edits of a structured document that are not in its text yet, as a tree of the places that
//! they touch. Reading and editing it costs the same whatever the size of the document.

mod list;
mod write;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::tree::{self, Op, Shape, Tree};
use super::{Fault, Hint};
use list::List;
pub(super) use write::write;

/// The value under one key.
#[derive(Clone, Debug)]
pub(super) struct Node {
    content: Content,
    step: Step,
    /// The spelling to prefer for the content.
    raw: Option<String>,
    /// Where in the text an edit of this node shows.
    at: usize,
}

#[derive(Clone, Debug)]
enum Content {
    Nothing,
    Scalar(Value),
    /// All keys, or only the touched ones if the step is [`Step::Inside`].
    Object(IndexMap<String, Node>),
    Array(List),
}

/// What has yet to happen to the node's key in the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    /// It stays, and any edits are inside its value.
    Inside,
    Replace,
    /// It goes, and is appended again if the node has content.
    Remove,
    Append,
    Done,
}

/// Where the truth about a path is.
enum Found<'a> {
    Node(&'a Node),
    Nowhere,
    Text,
}

impl Content {
    fn new(value: Option<&Value>, at: usize) -> Self {
        let node = |value| Node { content: Self::new(Some(value), at), step: Step::Append, raw: None, at };
        match value {
            None => Self::Nothing,
            Some(Value::Object(keys)) => {
                Self::Object(keys.iter().map(|(key, value)| (key.clone(), node(value))).collect())
            }
            Some(Value::Array(members)) => Self::Array(List::new(members.clone())),
            Some(scalar) => Self::Scalar(scalar.clone()),
        }
    }
}

impl Default for Node {
    /// A document without edits.
    fn default() -> Self {
        Self { content: Content::Object(IndexMap::new()), step: Step::Inside, raw: None, at: 0 }
    }
}

impl Node {
    pub fn is_untouched(&self) -> bool {
        matches!(&self.content, Content::Object(keys) if keys.is_empty())
    }

    pub fn value(&self, tree: &dyn Tree, path: &[String]) -> Result<Option<Value>, Fault> {
        match self.find(tree, path)? {
            Found::Node(node) => node.own_value(tree, path),
            Found::Nowhere => Ok(None),
            Found::Text => tree.value(path),
        }
    }

    pub fn shape(&self, tree: &dyn Tree, path: &[String]) -> Result<Option<Shape>, Fault> {
        Ok(match self.find(tree, path)? {
            Found::Node(Node { content: Content::Object(_), .. }) => Some(Shape::Object),
            Found::Node(Node { content: Content::Array(_), .. }) => Some(Shape::Array),
            Found::Node(Node { content: Content::Scalar(_), .. }) => Some(Shape::Scalar),
            Found::Node(_) | Found::Nowhere => None,
            Found::Text => tree.shape(path)?,
        })
    }

    /// None if no edit has touched the array, so that the text has the answer.
    pub fn has_member(
        &self,
        tree: &dyn Tree,
        path: &[String],
        member: &Value,
    ) -> Result<Option<bool>, Fault> {
        match self.find(tree, path)? {
            Found::Node(Node { content: Content::Array(list), .. }) => Ok(Some(list.contains(member))),
            Found::Node(node) => match node.own_value(tree, path)? {
                Some(other) => Err(tree::not_an_array(path, &other, node.at)),
                None => Ok(Some(false)),
            },
            Found::Nowhere => Ok(Some(false)),
            Found::Text => Ok(None),
        }
    }

    pub fn key_hint(&self, tree: &dyn Tree, path: &[String]) -> Option<Hint> {
        let raw = match self.find(tree, path).ok()? {
            Found::Text => tree.source(path, None)?.1.to_owned(),
            Found::Node(node) => node.raw.clone()?,
            Found::Nowhere => return None,
        };
        Some(Hint { raw: Some(raw), ..Hint::default() })
    }

    pub fn member_hint(&self, tree: &dyn Tree, path: &[String], member: &Value) -> Option<Hint> {
        let spelling = |index| tree.source(path, Some(index)).map(|(_, raw)| raw.to_owned());
        match self.find(tree, path).ok()? {
            Found::Node(Node { content: Content::Array(list), step, .. }) => {
                list.hint(member, |index| if *step == Step::Inside { spelling(index) } else { None })
            }
            Found::Text => List::new(tree.members(path).ok()??).hint(member, spelling),
            _ => None,
        }
    }

    /// Returns where in the text the edit shows, as [`Self::set_member`] does.
    pub fn set_key(
        &mut self,
        tree: &dyn Tree,
        path: &[String],
        value: Option<&Value>,
        hint: &Hint,
    ) -> Result<usize, Fault> {
        let node = self.open(tree, path)?;
        node.put(value);
        node.raw = hint.raw.clone();
        Ok(node.at)
    }

    pub fn set_member(
        &mut self,
        tree: &dyn Tree,
        path: &[String],
        member: &Value,
        is_wanted: bool,
        hint: &Hint,
    ) -> Result<usize, Fault> {
        let node = self.open(tree, path)?;
        if matches!(node.content, Content::Nothing) {
            node.put(Some(&Value::Array(Vec::new())));
        }
        node.raw = None;
        let Content::Array(list) = &mut node.content else {
            return Err(Fault::unverified());
        };
        let beside = if is_wanted { list.add(member, hint) } else { list.remove(member, path, node.at)? };
        let source =
            beside.filter(|_| node.step == Step::Inside).and_then(|index| tree.source(path, Some(index)));
        Ok(source.map_or(node.at, |(at, raw)| if is_wanted { at + raw.len() } else { at }))
    }

    fn put(&mut self, value: Option<&Value>) {
        self.content = Content::new(value, self.at);
        self.step = match (self.step, value) {
            (Step::Inside | Step::Replace, Some(_)) => Step::Replace,
            (Step::Inside | Step::Replace, None) | (Step::Remove, _) => Step::Remove,
            (Step::Append | Step::Done, Some(_)) => Step::Append,
            (Step::Append | Step::Done, None) => Step::Done,
        };
    }

    fn find(&self, tree: &dyn Tree, path: &[String]) -> Result<Found<'_>, Fault> {
        let mut node = self;
        for (depth, key) in path.iter().enumerate() {
            let Content::Object(keys) = &node.content else {
                return match node.own_value(tree, &path[..depth])? {
                    Some(other) => Err(tree::not_an_object(&path[..depth], &other, node.at)),
                    None => Ok(Found::Nowhere),
                };
            };
            node = match keys.get(key) {
                Some(inner) => inner,
                None if node.step == Step::Inside => return Ok(Found::Text),
                None => return Ok(Found::Nowhere),
            };
        }
        Ok(Found::Node(node))
    }

    fn own_value(&self, tree: &dyn Tree, path: &[String]) -> Result<Option<Value>, Fault> {
        let keys = match &self.content {
            Content::Nothing => return Ok(None),
            Content::Scalar(value) => return Ok(Some(value.clone())),
            Content::Array(list) => return Ok(Some(list.value())),
            Content::Object(keys) => keys,
        };
        let mut object = Map::new();
        if self.step == Step::Inside
            && let Some(Value::Object(in_text)) = tree.value(path)?
        {
            object = in_text;
        }
        for (key, node) in keys {
            match node.own_value(tree, &[path, std::slice::from_ref(key)].concat())? {
                Some(value) => object.insert(key.clone(), value),
                None => object.shift_remove(key),
            };
        }
        Ok(Some(object.into()))
    }

    /// The node at a path, with the objects above it created if need be. A failure changes no value.
    fn open(&mut self, tree: &dyn Tree, path: &[String]) -> Result<&mut Node, Fault> {
        self.shape(tree, path)?;
        let mut node = self;
        for (depth, key) in path.iter().enumerate() {
            if matches!(node.content, Content::Nothing) {
                node.put(Some(&Map::new().into()));
            }
            node.raw = None;
            let Content::Object(keys) = &mut node.content else {
                return Err(Fault::unverified());
            };
            if !keys.contains_key(key) {
                let inner = match node.step {
                    Step::Inside => Self::in_text(tree, &path[..=depth])?,
                    _ => Self::missing(node.at),
                };
                keys.insert(key.clone(), inner);
            }
            node = &mut keys[key];
        }
        Ok(node)
    }

    fn in_text(tree: &dyn Tree, path: &[String]) -> Result<Self, Fault> {
        let at = tree.source(path, None).map_or(0, |(at, _)| at);
        let content = match tree.shape(path)? {
            None => {
                let append = Op::Put { value: &Map::new().into(), raw: None };
                return Ok(Self::missing(tree.splice(path, &append)?.at));
            }
            Some(Shape::Object) => Content::Object(IndexMap::new()),
            Some(_) => Content::new(tree.value(path)?.as_ref(), at),
        };
        tree.check_editable(path)?;
        Ok(Self { content, step: Step::Inside, raw: None, at })
    }

    fn missing(at: usize) -> Self {
        Self { content: Content::Nothing, step: Step::Done, raw: None, at }
    }
}
