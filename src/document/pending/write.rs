//! Brings pending edits into the text, and verifies the result once.
//!
//! A format knows how to splice one edit into the text as it stands. Splices that do not depend on
//! each other are made together, in a round, so a few rounds do for any number of edits.

use super::list::{List, State};
use super::{Content, Node, Step};
use crate::document::tree::{Op, Tree, equal};
use crate::document::{Document, Fault, Splice};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pace {
    Together,
    /// One splice a round, and in our own spelling. This is the second try: an old spelling may not
    /// suit its place any more, and rows that look independent may share one YAML list.
    Careful,
}

pub(in crate::document) fn write(old: &Document, edits: &Node) -> Result<Document, Fault> {
    attempt(old, edits, Pace::Together).or_else(|_| attempt(old, edits, Pace::Careful))
}

fn attempt(old: &Document, edits: &Node, pace: Pace) -> Result<Document, Fault> {
    let mut left = edits.clone();
    let mut new: Option<Document> = None;
    loop {
        let current = new.as_ref().unwrap_or(old);
        let tree = current.tree().map_err(unreadable)?;
        let mut round = Round { tree: &*tree, pace, splices: Vec::new() };
        round.edit(&mut left, &mut Vec::new())?;
        let splices = round.splices;
        drop(tree);
        if splices.is_empty() {
            break;
        }
        let text = Splice::apply_all(splices, current.text()).ok_or_else(Fault::unverified)?;
        new = Some(Document::new(old.format, Some(text)));
    }
    let new = new.unwrap_or_else(|| Document::new(old.format, old.text.clone()));
    match is_as_intended(old, &new, edits) {
        Ok(true) => Ok(new),
        _ => Err(Fault::unverified()),
    }
}

/// The edit can have taken the file past a limit, which the cause then names.
fn unreadable(fault: Fault) -> Fault {
    let unverified = Fault::unverified();
    Fault { cause: format!("{}: {}", unverified.cause, fault.cause), ..unverified }
}

/// Whether the new text reads as the old content with just these edits.
fn is_as_intended(old: &Document, new: &Document, edits: &Node) -> Result<bool, Fault> {
    let (old, new) = (old.tree()?, new.tree()?);
    let Content::Object(edited) = &edits.content else {
        return Ok(false);
    };
    for (key, node) in edited {
        let path = std::slice::from_ref(key);
        if !equal(new.value(path)?.as_ref(), node.own_value(&*old, path)?.as_ref()) {
            return Ok(false);
        }
    }
    let is_edited = |key: &str| edited.contains_key(key);
    Ok(old.others(&is_edited) == new.others(&is_edited))
}

struct Round<'a> {
    tree: &'a dyn Tree,
    pace: Pace,
    splices: Vec<Splice>,
}

impl Round<'_> {
    /// In one round a container is edited inside its values, or loses members, or gains them.
    fn edit(&mut self, node: &mut Node, path: &mut Vec<String>) -> Result<(), Fault> {
        let keys = match &mut node.content {
            Content::Object(keys) => keys,
            Content::Array(list) => return self.edit_list(list, path),
            _ => return Ok(()),
        };
        let before = self.splices.len();
        let has_gained =
            keys.values().any(|node| node.step == Step::Done && !matches!(node.content, Content::Nothing));
        for phase in [&[Step::Inside, Step::Replace][..], &[Step::Remove], &[Step::Append]] {
            let due: Vec<_> = keys.iter_mut().filter(|(_, node)| phase.contains(&node.step)).collect();
            let count = match phase {
                [Step::Remove] => removals(due.len()),
                [Step::Append] => additions(due.len(), has_gained),
                _ => due.len(),
            };
            for (key, node) in due.into_iter().take(count) {
                path.push(key.clone());
                self.take_step(node, path)?;
                path.pop();
            }
            if self.splices.len() > before {
                break;
            }
        }
        Ok(())
    }

    fn take_step(&mut self, node: &mut Node, path: &mut Vec<String>) -> Result<(), Fault> {
        if node.step == Step::Inside {
            return self.edit(node, path);
        }
        let value = node.own_value(self.tree, path)?;
        let (op, next) = match (node.step, &value) {
            (Step::Remove, Some(_)) => (Op::Delete, Step::Append),
            (_, None) => (Op::Delete, Step::Done),
            (_, Some(value)) => (Op::Put { value, raw: self.spelling(&node.raw) }, Step::Done),
        };
        if self.take(path, &op)? {
            node.step = next;
        }
        Ok(())
    }

    fn edit_list(&mut self, list: &mut List, path: &[String]) -> Result<(), Fault> {
        let count = |state| list.members.iter().filter(|member| member.state == state).count();
        let (due, mut room) = match count(State::ToRemove) {
            0 => (State::ToAdd, additions(count(State::ToAdd), count(State::Written) > 0)),
            due => (State::ToRemove, removals(due)),
        };
        let mut index = 0;
        for member in &mut list.members {
            let is_in_text = matches!(member.state, State::Written | State::ToRemove);
            if member.state == due && room > 0 {
                room -= 1;
                let insert = Op::Insert { index, value: &member.value, raw: self.spelling(&member.raw) };
                let (op, next) =
                    if is_in_text { (Op::Remove { index }, State::Gone) } else { (insert, State::Written) };
                if self.take(path, &op)? {
                    member.state = next;
                }
            }
            index += usize::from(is_in_text);
        }
        Ok(())
    }

    fn spelling<'r>(&self, raw: &'r Option<String>) -> Option<&'r str> {
        if self.pace == Pace::Together { raw.as_deref() } else { None }
    }

    /// False if the edit has to wait for the next round.
    fn take(&mut self, path: &[String], op: &Op) -> Result<bool, Fault> {
        let splice = self.tree.splice(path, op)?;
        let waits =
            self.splices.last().is_some_and(|last| self.pace == Pace::Careful || last.overlaps(&splice));
        if !waits {
            self.splices.push(splice);
        }
        Ok(!waits)
    }
}

/// How many of a container's removals fit in one round. Its last member is removed in another way
/// than the others, so one waits.
fn removals(due: usize) -> usize {
    if due > 1 { due - 1 } else { due }
}

/// Likewise the first member is added in another way than the others, so one goes ahead.
fn additions(due: usize, is_known_to_have_members: bool) -> usize {
    if is_known_to_have_members { due } else { due.min(1) }
}
