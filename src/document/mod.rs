//! Pure editors, one per format: text and an edit in, text out.
//!
//! Every editor parses its result again and compares it with the old content plus the intended
//! change. A result that differs in any other way is a [`Fault`], never a document.

pub mod blocks;
pub mod front_matter;
pub mod header_keys;
pub mod hooks;
mod json;
pub mod lines;
pub mod pasted;
pub mod patch;
mod pending;
pub mod ranked;
mod revision;
mod slot;
mod splice;
pub mod text;
mod toml;
pub mod tool_list;
mod tree;
pub mod yaml_header;

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use revision::Revision;
pub use slot::{Hint, Slot};
pub use splice::Splice;
pub use tool_list::Dialect;
pub use tree::{Shape, canonical, depth, equal, same};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Markdown,
    Json,
    /// JSON that may have comments and trailing commas. They are kept, and never added.
    Jsonc,
    Toml,
    /// DSH's YAML list of rows.
    Patch,
    /// A file that is managed whole, and may hold anything.
    Whole,
}

/// How deep a value that is read may nest. JSON that is only skipped has no limit.
const MAX_DEPTH: usize = 64;

/// Opens the text of a whole file that is not UTF-8, in which each further character is one byte.
/// So one path has one format, whatever it comes to hold.
const BINARY: char = '\0';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The document cannot be understood.
    Malformed,
    /// The edit is possible, but would change more than was asked for.
    Unsafe,
}

/// Why a document was not read or not edited.
#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    /// A byte offset into the text.
    pub at: Option<usize>,
    pub cause: String,
    pub remedy: String,
}

impl Fault {
    pub fn malformed(at: usize, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { kind: FaultKind::Malformed, at: Some(at), cause: cause.into(), remedy: remedy.into() }
    }

    fn syntax(text: &str, at: usize, cause: String) -> Self {
        let remedy = pasted::remedy(text, at).unwrap_or_else(|| "correct the syntax".into());
        Self::malformed(at, cause, remedy + "; the file was left as it is")
    }

    fn too_deep(at: usize) -> Self {
        Self::malformed(at, format!("a value is nested more than {MAX_DEPTH} levels deep"), "flatten it")
    }

    fn unsafe_edit(at: usize, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { kind: FaultKind::Unsafe, ..Self::malformed(at, cause, remedy) }
    }

    fn unverified() -> Self {
        Self {
            kind: FaultKind::Malformed,
            at: None,
            cause: "the edit would not read back as intended, so it was not made".into(),
            remedy: "make the change by hand, or simplify the text around it".into(),
        }
    }
}

pub type Edited = Result<String, Fault>;

/// The content of one file, which need not exist.
#[derive(Debug)]
pub struct Document {
    format: Format,
    text: Option<String>,
    /// The rest is worked out when it is first needed, and only once.
    json: OnceCell<Box<Result<json::Parsed, Fault>>>,
    patch: OnceCell<Box<Result<patch::Rows, Fault>>>,
    toml: OnceCell<Box<Result<toml::Parsed, Fault>>>,
    /// The members of the array at each path, in their canonical spelling.
    arrays: RefCell<BTreeMap<Vec<String>, HashSet<String>>>,
    line_ends: OnceCell<Vec<usize>>,
}

impl Document {
    pub fn new(format: Format, text: Option<String>) -> Self {
        let (json, patch, line_ends) = (OnceCell::new(), OnceCell::new(), OnceCell::new());
        Self { format, text, json, patch, toml: OnceCell::new(), arrays: RefCell::default(), line_ends }
    }

    pub fn from_bytes(format: Format, bytes: Vec<u8>) -> Result<Self, Fault> {
        let text = match format {
            Format::Whole if bytes.contains(&0) || str::from_utf8(&bytes).is_err() => {
                std::iter::once(BINARY).chain(bytes.into_iter().map(char::from)).collect()
            }
            _ => text::decode(bytes)?,
        };
        if matches!(format, Format::Markdown | Format::Patch) {
            text::require_line_feeds(&text)?;
        }
        Ok(Self::new(format, Some(text)))
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn exists(&self) -> bool {
        self.text.is_some()
    }

    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    pub fn into_text(self) -> String {
        self.text.unwrap_or_default()
    }

    pub fn is_binary(&self) -> bool {
        self.format == Format::Whole && self.text().starts_with(BINARY)
    }

    pub fn bytes(&self) -> Cow<'_, [u8]> {
        match self.is_binary() {
            true => self.text().chars().skip(1).map(|c| c as u8).collect(),
            false => self.text().as_bytes().into(),
        }
    }

    /// Whether the file says nothing, so that deleting it loses nothing.
    pub fn is_vacant(&self) -> bool {
        let content = || text::without_bom(self.text()).chars().filter(|c| !c.is_whitespace());
        match self.format {
            Format::Markdown | Format::Toml => content().next().is_none(),
            Format::Json | Format::Jsonc => content().eq("{}".chars()),
            Format::Patch => content().eq("[]".chars()),
            Format::Whole => !self.exists(),
        }
    }

    /// Whether this is a patch of nothing but comments, which its reader refuses.
    pub fn lacks_required_list(&self) -> bool {
        self.format == Format::Patch && matches!(self.entries(), Ok(None))
    }

    /// The entries of a patch; none if it holds no list at all.
    pub fn entries(&self) -> Result<Option<&[Value]>, Fault> {
        Ok(self.patch()?.root.value.as_array().map(Vec::as_slice))
    }

    /// What the slot holds. A list member that is present holds `true`.
    pub fn get(&self, slot: &Slot) -> Result<Option<Value>, Fault> {
        let text = self.text();
        match slot {
            Slot::File => Ok(self.text.clone().map(Value::String)),
            Slot::Tool { list, dialect, name } => tool_list::get_tool(text, list, *dialect, name),
            Slot::ToolList { list, dialect } => tool_list::get_list(text, list, *dialect),
            Slot::Header { key } => header_keys::get(text, key),
            Slot::Block { start, end } => blocks::get(text, start, end),
            Slot::Line { starts_with, becomes } => lines::get(text, starts_with, becomes.as_deref()),
            Slot::Key { path } => self.value(path),
            Slot::Ranked { path } => ranked::get(path, |slot| self.get(slot)),
            Slot::Member { path, value } => Ok(self.has_member(path, value)?.then_some(true.into())),
            Slot::Hook { path, digest, .. } => Ok(hooks::get(&self.members(path)?, digest)),
            Slot::Unknown(_) => Err(Fault::unverified()),
        }
    }

    /// Whether the slot holds anything, which is quicker to tell than what.
    pub fn has(&self, slot: &Slot) -> bool {
        match slot {
            Slot::Key { path } => matches!(self.tree().and_then(|tree| tree.shape(path)), Ok(Some(_))),
            _ => matches!(self.get(slot), Ok(Some(_))),
        }
    }

    /// The value at a path of keys in a structured document.
    pub fn value(&self, path: &[impl AsRef<str>]) -> Result<Option<Value>, Fault> {
        let path: Vec<String> = path.iter().map(|key| key.as_ref().to_owned()).collect();
        self.tree()?.value(&path)
    }

    /// All of a JSON or TOML document. One that is missing or blank is an empty object.
    pub fn content(&self) -> Result<Value, Fault> {
        match self.format {
            Format::Toml => Ok(self.tree()?.value(&[])?.unwrap_or_else(|| Value::Object(Default::default()))),
            _ => self.json()?.content(),
        }
    }

    /// Where the first one stands in JSON with comments. Not every reader of comments accepts it.
    pub fn trailing_comma(&self) -> Option<usize> {
        self.json().ok()?.trailing_comma()
    }

    /// Whether the value of a key in JSON has a comment inside it, which would go with it.
    pub fn has_comment_in(&self, slot: &Slot) -> bool {
        let (Format::Jsonc, Slot::Key { path }) = (self.format, slot) else { return false };
        self.json().is_ok_and(|json| json.has_comment_in(path))
    }

    /// The members of the array at a path of keys. One that is missing has none.
    pub fn members(&self, path: &[String]) -> Result<Vec<Value>, Fault> {
        Ok(self.tree()?.members(path)?.unwrap_or_default())
    }

    /// The line, counted from 1, that holds an offset.
    pub fn line_of(&self, offset: usize) -> usize {
        let ends =
            self.line_ends.get_or_init(|| memchr::memchr_iter(b'\n', self.text().as_bytes()).collect());
        1 + ends.partition_point(|&end| end < offset)
    }

    fn has_member(&self, path: &[String], member: &Value) -> Result<bool, Fault> {
        let mut arrays = self.arrays.borrow_mut();
        if !arrays.contains_key(path) {
            let members = self.tree()?.members(path)?.unwrap_or_default();
            arrays.insert(path.to_vec(), members.iter().map(canonical).collect());
        }
        Ok(arrays[path].contains(&canonical(member)))
    }

    fn patch(&self) -> Result<&patch::Rows, Fault> {
        Result::as_ref(self.patch.get_or_init(|| patch::Rows::read(self.text()).into())).map_err(Fault::clone)
    }

    /// Whether its keys are those of a front matter.
    fn is_page(&self) -> bool {
        self.format == Format::Markdown
            || (self.format == Format::Whole && front_matter::Header::parse(self.text()).is_some())
    }

    fn tree(&self) -> Result<Box<dyn tree::Tree + '_>, Fault> {
        let text = self.text();
        if self.is_page() {
            return Ok(Box::new(patch::header::HeaderTree(text)));
        }
        if self.format == Format::Patch {
            return Ok(Box::new(patch::Patch { text, rows: self.patch()? }));
        }
        if self.format == Format::Toml {
            let parsed = self.toml.get_or_init(|| toml::Parsed::read(text).into());
            return Ok(Box::new(toml::Toml { text, parsed: Result::as_ref(parsed).map_err(Fault::clone)? }));
        }
        Ok(Box::new(self.json()?))
    }

    fn json(&self) -> Result<json::Json<'_>, Fault> {
        let parsed = self.json.get_or_init(|| json::Parsed::read(self.text(), self.format).into());
        Ok(Result::as_ref(parsed).map_err(Fault::clone)?.tree(self.text()))
    }
}
