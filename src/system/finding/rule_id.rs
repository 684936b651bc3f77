//! The name by which findings, plans and the ledger know a rule.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A rule's place in the policy: its section and, if it has one, its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RuleId(Arc<str>);

impl RuleId {
    pub fn new(keys: &[&str]) -> Self {
        Self(keys.join(".").into())
    }

    /// The reverse of [`Self::new`]. A name may hold dots, but a section never does.
    pub fn keys(&self) -> Vec<&str> {
        self.0.splitn(2, '.').collect()
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
