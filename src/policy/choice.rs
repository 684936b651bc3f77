//! Which policy is the user's.

use std::fmt;

use super::git::Repositories;
use super::{Policy, Source, builtin};
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};

#[derive(Clone, Debug)]
pub struct Choice {
    pub source: Source,
    pub why: Why,
}

/// In the order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    Given,
    Variable,
    /// For a hook: the one that the last apply found.
    LastFound,
    Remembered,
    UsualPlace,
    Default,
}

impl Choice {
    pub fn new(environment: &Environment, given: Option<&str>, remembered: Option<&str>) -> Self {
        // A hook's variables come from the harness, which takes some from the project's files.
        let variable = if environment.in_hook { None } else { std::env::var("RECONCILE_POLICY").ok() };
        let variable = variable.filter(|name| !name.trim().is_empty());
        let named =
            [(given, Why::Given), (variable.as_deref(), Why::Variable), (remembered, Why::Remembered)];
        if let Some((name, why)) = named.into_iter().find_map(|(name, why)| Some((name?, why))) {
            return Self { source: Source::named(name, environment), why };
        }
        // A link to nothing counts: falling back to the default would prune the user's edits.
        match environment.user_policy() {
            path if path.symlink_metadata().is_ok() => {
                Self { source: Source::File(path), why: Why::UsualPlace }
            }
            _ => Self { source: Source::Builtin(builtin::DEFAULT.to_owned()), why: Why::Default },
        }
    }

    pub fn load(&self, environment: &Environment, from: &dyn Repositories) -> Result<Policy, Finding> {
        Policy::load_from(&self.source, environment, from).map_err(|finding| {
            match (self.why, finding.code, finding.snippets.is_empty()) {
                (Why::Remembered, Code::Io, true) => finding.help(
                    "this is the policy last applied with --policy; choose another with --apply --policy",
                ),
                (Why::LastFound, Code::Io, true) => {
                    finding.help("put it back, or run `reconcile --apply` to go on without it")
                }
                _ => finding,
            }
        })
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.why {
            Why::Given | Why::LastFound | Why::UsualPlace => "",
            Why::Variable => " (from RECONCILE_POLICY)",
            Why::Remembered => " (last applied with --policy)",
            Why::Default => " (default)",
        };
        write!(f, "{}{why}", self.source)
    }
}
