//! Slots: places in a document, named by meaning and never by offset. The ledger stores them.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Dialect;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Slot {
    /// The whole content.
    File,
    /// One entry of the front-matter list under the key `list`.
    Tool { list: String, dialect: Dialect, name: String },
    /// A front-matter list as a whole.
    ToolList { list: String, dialect: Dialect },
    /// Any other key of the front matter.
    Header { key: String },
    /// The text between two marker lines.
    Block { start: String, end: String },
    /// The line of the body with this start. Once replaced, it is known by what it became.
    Line { starts_with: String, becomes: Option<String> },
    /// The value at a path of keys.
    Key { path: Vec<String> },
    /// The same in an object of wildcards, where it counts only if no later key overrules it.
    Ranked { path: Vec<String> },
    /// One member of the array at a path of keys.
    Member { path: Vec<String>, value: Value },
    /// The hook with this digest, in any group of the array at a path of keys. `beside` has the digests of
    /// the hooks that others had there when it was added, none of which can be an edited version of it.
    Hook { path: Vec<String>, digest: String, beside: Vec<String> },
    /// One that a later release stored. It is neither read nor written, only stored again.
    #[serde(untagged)]
    Unknown(Value),
}

impl Slot {
    pub fn key(path: &[impl AsRef<str>]) -> Self {
        Self::Key { path: path.iter().map(|key| key.as_ref().to_owned()).collect() }
    }

    pub fn ranked(path: &[impl AsRef<str>]) -> Self {
        Self::Ranked { path: path.iter().map(|key| key.as_ref().to_owned()).collect() }
    }

    /// The path of a key, ranked or not.
    pub fn key_path(&self) -> Option<&[String]> {
        if let Self::Key { path } | Self::Ranked { path } = self { Some(path) } else { None }
    }

    pub fn member(path: &[impl AsRef<str>], value: impl Into<Value>) -> Self {
        Self::Member { path: path.iter().map(|key| key.as_ref().to_owned()).collect(), value: value.into() }
    }

    /// The containers that filling this slot may have to create, outermost first.
    pub fn containers(&self) -> Vec<Self> {
        match self {
            Self::Tool { list, dialect, .. } => {
                vec![Self::ToolList { list: list.clone(), dialect: *dialect }]
            }
            Self::Key { path } | Self::Ranked { path } => {
                (1..path.len()).map(|depth| Self::key(&path[..depth])).collect()
            }
            Self::Member { path, .. } | Self::Hook { path, .. } => {
                (1..=path.len()).map(|depth| Self::key(&path[..depth])).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The list or object that this slot is an entry of, and the value or key by which that knows it.
    pub fn entry(&self) -> Option<(Self, Value)> {
        match self {
            Self::Tool { list, dialect, name } => {
                Some((Self::ToolList { list: list.clone(), dialect: *dialect }, name.as_str().into()))
            }
            Self::Member { path, value } => Some((Self::key(path), value.clone())),
            Self::Hook { path, digest, .. } => Some((Self::key(path), digest.as_str().into())),
            Self::Key { path } | Self::Ranked { path } => {
                let (key, object) = path.split_last().filter(|(_, object)| !object.is_empty())?;
                Some((Self::key(object), key.as_str().into()))
            }
            _ => None,
        }
    }

    /// Whether `other` is this slot or lies inside it.
    pub fn spans(&self, other: &Self) -> bool {
        self == other || self.contains(other)
    }

    /// Whether an edit of one would touch the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        *self == Self::File || *other == Self::File || self.spans(other) || other.spans(self)
    }

    /// Whether this is one of the slots, or lies inside one.
    pub fn is_within(&self, slots: &HashSet<&Self>) -> bool {
        slots.contains(self)
            || slots.contains(&Self::File)
            || self.containers().iter().any(|outer| slots.contains(outer))
    }

    /// Whether `inner` lies strictly inside this slot.
    pub fn contains(&self, inner: &Self) -> bool {
        match (self, inner) {
            (Self::ToolList { list, .. }, Self::Tool { list: other, .. }) => list == other,
            (
                Self::Key { path } | Self::Ranked { path },
                Self::Key { path: other } | Self::Ranked { path: other },
            ) => other.len() > path.len() && other.starts_with(path),
            (Self::Key { path }, Self::Member { path: other, .. } | Self::Hook { path: other, .. }) => {
                other.starts_with(path)
            }
            _ => false,
        }
    }
}

/// The slot in words. The value of a key is never among them, because it may be a secret.
impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File => write!(f, "file"),
            Self::Unknown(_) => write!(f, "something of a later release"),
            Self::Tool { list, name, .. } if list == "tools" => write!(f, "tool {name}"),
            Self::Tool { list, name, .. } => write!(f, "{name} in {list}"),
            Self::ToolList { list, .. } => write!(f, "list {list}"),
            Self::Header { key } => write!(f, "header key {key}"),
            Self::Block { start, .. } => {
                write!(f, "block {}", start.trim_start_matches("<!--").trim_end_matches("-->").trim())
            }
            Self::Line { starts_with, .. } => {
                write!(f, "line \"{}…\"", starts_with.chars().take(32).collect::<String>())
            }
            Self::Key { path } => match path.split_first().filter(|(first, _)| super::patch::is_key(first)) {
                Some((row, [])) => write!(f, "{row}"),
                Some((row, keys)) => write!(f, "{} of {row}", keys.join(".")),
                None => write!(f, "key {}", path.join(".")),
            },
            Self::Ranked { path } => write!(f, "key {}", path.join(".")),
            Self::Hook { path, .. } => write!(f, "hook in {}", path.join(".")),
            Self::Member { path, value } => match (value, path.iter().any(|key| key == "args")) {
                (Value::String(text), false) => write!(f, "{text} in {}", path.join(".")),
                _ => write!(f, "entry in {}", path.join(".")),
            },
        }
    }
}

/// The spelling and the neighbours of what a slot held. Each editor uses the parts that it needs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hint {
    /// The text as it was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw: Option<String>,
    /// The neighbour that came before; none at the start of a list or a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// How many equals of that neighbour came earlier still.
    #[serde(skip_serializing_if = "is_zero")]
    pub nth: usize,
    /// The neighbour that came next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
}

impl Hint {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}
