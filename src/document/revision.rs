//! A document while it is being edited.
//!
//! An edit of Markdown is made and verified at once, since those files are small. Edits of a
//! structured document wait, and are written and verified together.

use std::rc::Rc;

use serde_json::Value;

use super::pending::{self, Node};
use super::tree::{self, Shape};
use super::{
    Document, Fault, Hint, Slot, Splice, blocks, header_keys, hooks, lines, ranked, text, tool_list,
};

#[derive(Clone)]
pub struct Revision {
    /// With all edits but the pending ones.
    written: Rc<Document>,
    pending: Node,
    /// From the written text back to the first, last to first.
    way_back: Vec<Splice>,
}

impl Revision {
    pub fn new(document: Rc<Document>) -> Self {
        Self { written: document, pending: Node::default(), way_back: Vec::new() }
    }

    /// The text for Markdown. That of a structured document lacks the pending edits.
    pub fn written(&self) -> &Rc<Document> {
        &self.written
    }

    pub fn get(&self, slot: &Slot) -> Result<Option<Value>, Fault> {
        match slot {
            Slot::Key { path } => self.pending.value(&*self.written.tree()?, path),
            Slot::Member { path, value } => {
                match self.pending.has_member(&*self.written.tree()?, path, value)? {
                    Some(is_member) => Ok(is_member.then_some(true.into())),
                    None => self.written.get(slot),
                }
            }
            Slot::Ranked { path } => ranked::get(path, |slot| self.get(slot)),
            Slot::Hook { path, digest, .. } => Ok(hooks::get(&self.members(path)?, digest)),
            _ => self.written.get(slot),
        }
    }

    pub(super) fn members(&self, path: &[String]) -> Result<Vec<Value>, Fault> {
        match self.get(&Slot::key(path))? {
            Some(Value::Array(members)) => Ok(members),
            Some(other) => Err(tree::not_an_array(path, &other, 0)),
            None => Ok(Vec::new()),
        }
    }

    /// What kind of value the slot holds, without reading all of it.
    pub fn shape(&self, slot: &Slot) -> Result<Option<Shape>, Fault> {
        match slot {
            Slot::Key { path } => self.pending.shape(&*self.written.tree()?, path),
            _ => Ok(self.get(slot)?.as_ref().map(Shape::of)),
        }
    }

    /// How the slot is spelled and where it stands, so that [`Self::set`] can put it back as it was.
    pub fn hint(&self, slot: &Slot) -> Hint {
        let (text, tree) = (self.written.text(), || self.written.tree().ok());
        let hint = match slot {
            Slot::File | Slot::Unknown(_) => None,
            Slot::Tool { list, dialect, name } => tool_list::tool_hint(text, list, *dialect, name),
            Slot::ToolList { list, dialect } => tool_list::list_hint(text, list, *dialect),
            Slot::Header { key } => header_keys::hint(text, key),
            Slot::Block { start, end } => blocks::hint(text, start, end),
            Slot::Line { starts_with, .. } => lines::hint(text, starts_with),
            Slot::Key { path } => tree().and_then(|tree| self.pending.key_hint(&*tree, path)),
            Slot::Member { path, value } => {
                tree().and_then(|tree| self.pending.member_hint(&*tree, path, value))
            }
            Slot::Ranked { path } => ranked::hint(self, path),
            Slot::Hook { path, digest, .. } => hooks::hint(self, path, digest),
        };
        hint.unwrap_or_default()
    }

    /// Puts `value` in the slot, or empties it. Returns where in the first text that shows.
    pub fn set(&mut self, slot: &Slot, value: Option<&Value>, hint: &Hint) -> Result<usize, Fault> {
        let document = self.written.clone();
        let (text, string) = (document.text(), value.and_then(Value::as_str));
        let raw = hint.raw.as_deref().map(|raw| text::with_line_ends_of(text, raw));
        let hint = &Hint { raw, ..hint.clone() };
        let edited = match slot {
            Slot::Key { path } => {
                let at = self.pending.set_key(&*document.tree()?, path, value, hint)?;
                let at = self.first_offset(at);
                // The next edit of its text would drop one that is still pending.
                if document.is_page() {
                    self.write().inspect_err(|_| self.pending = Node::default())?;
                }
                return Ok(at);
            }
            Slot::Ranked { path } => return ranked::set(self, path, value, hint),
            Slot::Member { path, value: member } => {
                let at = self.pending.set_member(&*document.tree()?, path, member, value.is_some(), hint)?;
                return Ok(self.first_offset(at));
            }
            Slot::Hook { path, digest, .. } => return hooks::set(self, path, digest, value, hint),
            Slot::Unknown(_) => return Err(Fault::unverified()),
            Slot::File => string.map(str::to_owned),
            Slot::Tool { list, dialect, name } if value.is_some() => {
                Some(tool_list::add(text, list, *dialect, name, hint)?)
            }
            Slot::Tool { list, dialect, name } => Some(tool_list::remove(text, list, *dialect, name)?),
            Slot::ToolList { list, dialect } => Some(tool_list::set_list(text, list, *dialect, value, hint)?),
            Slot::Header { key } => Some(header_keys::set(text, key, value, hint)?),
            Slot::Block { start, end } => Some(blocks::set(text, start, end, value, hint)?),
            Slot::Line { starts_with, becomes } => {
                Some(lines::set(text, starts_with, becomes.as_deref(), string, hint)?)
            }
        };
        Ok(self.advance(Document::new(document.format, edited)))
    }

    /// Writes the pending edits. If the result does not read as intended, nothing changes.
    pub fn write(&mut self) -> Result<Rc<Document>, Fault> {
        if !self.pending.is_untouched() {
            let document = pending::write(&self.written, &self.pending)?;
            self.advance(document);
        }
        Ok(self.written.clone())
    }

    /// Where an offset into the written text lies in the first one.
    pub fn first_offset(&self, offset: usize) -> usize {
        self.way_back.iter().rev().fold(offset, |offset, splice| splice.shift(offset))
    }

    pub(super) fn advance(&mut self, document: Document) -> usize {
        let back = Splice::between(document.text(), self.written.text());
        let at = self.first_offset(back.at);
        self.way_back.push(back);
        self.written = Rc::new(document);
        self.pending = Node::default();
        at
    }
}
