//! An array whose members are being added and removed one by one.

use std::collections::HashSet;

use serde_json::Value;

use crate::document::tree::canonical;
use crate::document::{Fault, Hint};

const MAX_REPEATS: usize = 100;

#[derive(Clone, Debug)]
pub(super) struct List {
    pub members: Vec<Member>,
    /// The keys of the members that are not to be removed.
    present: HashSet<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Member {
    pub value: Value,
    /// The spelling to prefer.
    pub raw: Option<String>,
    pub state: State,
    key: String,
    /// Its place in the array as that was read, or for a new member that of the last one before it.
    origin: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Written,
    ToAdd,
    ToRemove,
    Gone,
}

impl Member {
    fn stays(&self) -> bool {
        matches!(self.state, State::Written | State::ToAdd)
    }
}

impl List {
    pub fn new(values: Vec<Value>) -> Self {
        let member = |(index, value): (usize, Value)| Member {
            key: canonical(&value),
            value,
            raw: None,
            state: State::Written,
            origin: Some(index),
        };
        let members: Vec<_> = values.into_iter().enumerate().map(member).collect();
        Self { present: members.iter().map(|member| member.key.clone()).collect(), members }
    }

    pub fn contains(&self, value: &Value) -> bool {
        self.present.contains(&canonical(value))
    }

    pub fn value(&self) -> Value {
        self.members.iter().filter(|member| member.stays()).map(|member| member.value.clone()).collect()
    }

    /// `spelling` gives the text of a member by its place in the array as that was read.
    pub fn hint(&self, value: &Value, spelling: impl Fn(usize) -> Option<String>) -> Option<Hint> {
        let index = self.position(&canonical(value))?;
        let before = self.members[..index].iter().rfind(|member| member.stays());
        let raw = self.members[index].origin.and_then(spelling).unwrap_or_else(|| value.to_string());
        Some(Hint { raw: Some(raw), after: before.map(|member| member.value.to_string()), ..Hint::default() })
    }

    /// At the end, unless the hint says where it stood. Returns its origin.
    pub fn add(&mut self, value: &Value, hint: &Hint) -> Option<usize> {
        let neighbour = hint.after.as_deref().and_then(|after| serde_json::from_str(after).ok());
        let index = match neighbour.and_then(|neighbour| self.position(&canonical(&neighbour))) {
            Some(index) => index + 1,
            None if hint.raw.is_some() && hint.after.is_none() => 0,
            None => self.members.len(),
        };
        let key = canonical(value);
        self.present.insert(key.clone());
        let origin = index.checked_sub(1).and_then(|before| self.members[before].origin);
        let raw = hint.raw.clone();
        self.members.insert(index, Member { value: value.clone(), raw, state: State::ToAdd, key, origin });
        origin
    }

    /// Removes all its repetitions too. Returns the origin of the first.
    pub fn remove(&mut self, value: &Value, path: &[String], at: usize) -> Result<Option<usize>, Fault> {
        let key = canonical(value);
        let found: Vec<_> =
            self.members.iter_mut().filter(|member| member.key == key && member.stays()).collect();
        if found.len() > MAX_REPEATS {
            let cause =
                format!("`{}` repeats one member more than the limit of {MAX_REPEATS} times", path.join("."));
            return Err(Fault::malformed(at, cause, "delete the repetitions"));
        }
        let origin = found.first().and_then(|member| member.origin);
        for member in found {
            member.state = if member.state == State::Written { State::ToRemove } else { State::Gone };
        }
        self.present.remove(&key);
        Ok(origin)
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.members.iter().position(|member| member.key == key && member.stays())
    }
}
