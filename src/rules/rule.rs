//! One rule as it applies to one harness, and what every kind of rule has to say for itself.

use std::ops::Deref;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::{Abilities, Conventions, Problem, Survey};
use crate::system::finding::RuleId;

#[derive(Debug)]
pub struct Rule<T: ?Sized> {
    pub id: RuleId,
    pub name: String,
    pub optional: bool,
    /// Whether the rule names this harness, as opposed to being for every harness found.
    pub explicit: bool,
    /// What its `source` holds.
    pub files: Rc<[SourceFile]>,
    pub body: T,
}

impl<T: ?Sized> Deref for Rule<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.body
    }
}

#[derive(Clone, Debug, Default)]
pub struct SourceFile {
    /// Relative to the rule's `source`, or the name of a file that is alone.
    pub path: Utf8PathBuf,
    pub bytes: Vec<u8>,
    pub executable: bool,
    /// Whether only its owner may read it.
    pub private: bool,
    /// Whether `source` names this file, and not a folder.
    pub is_alone: bool,
    /// What `source` names, without links, if that is on this machine.
    pub root: Option<Rc<Utf8Path>>,
}

/// A later layer that sets the key on the left drops the keys on the right.
pub type Excludes = &'static [(&'static str, &'static [&'static str])];

/// The keys of a kind of rule. All are optional, because a layer may change one key of another's rule.
pub trait Kind {
    /// Whether the keys make sense together, once the layers are merged.
    fn validate(&self, name: &str) -> Result<(), Problem>;

    /// Turns the survey's rules of this kind into wants, or refuses those that the harness cannot express.
    fn want(harness: &dyn Abilities, survey: &mut Survey)
    where
        Self: Sized;

    fn excludes() -> Excludes
    where
        Self: Sized,
    {
        &[]
    }

    /// What to do instead, if a project's policy cannot have such a rule.
    fn is_for_the_user() -> Option<&'static str>
    where
        Self: Sized,
    {
        None
    }

    /// Puts the rules in the order in which they act, if that is not the policy's.
    fn sort(_rules: &mut [Rule<Self>])
    where
        Self: Sized,
    {
    }

    /// Spells the rule's values as the harness does, or refuses one that it cannot take.
    fn adapt(&mut self, _name: &str, _conventions: &Conventions) -> Result<(), Problem> {
        Ok(())
    }

    /// The file or folder that the rule reads, relative to its policy.
    fn source(&self) -> Option<&str> {
        None
    }

    /// Checks what `source` holds, and keeps what the rule needs to know of it.
    fn take_source(&mut self, _files: &[SourceFile], _conventions: &Conventions) -> Result<(), Problem> {
        Ok(())
    }

    /// Whether the rule looks for something, so that finding nothing is worth a warning.
    fn selects(&self) -> bool {
        false
    }

    /// Whether the rule holds where there is no file at all.
    fn only_removes(&self) -> bool {
        false
    }

    /// The keys to add, if the rule asks for nothing.
    fn lacks(&self) -> Option<&'static str> {
        None
    }
}
