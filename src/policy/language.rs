//! A policy file, as types. The JSON Schema is generated from them, comments included.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::extends::Base;
use super::written::Written;
use crate::harness::HarnessName;
use crate::rules::values::Requirement;
use crate::rules::{self, with_kinds};

/// The newest policy format that this release reads.
pub const VERSION: u32 = 1;

macro_rules! declare_policy_file {
    (
        named { $($(#[$named_doc:meta])* $named:ident: $Named:ident,)* }
        single { $($(#[$single_doc:meta])* $single:ident: $Single:ident,)* }
    ) => {
        /// A reconcile policy: the desired state of the coding agents on a machine.
        #[derive(Debug, Default, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, default, expecting = "a policy")]
        #[schemars(title = "reconcile policy", extend("required" = ["version"]))]
        #[allow(dead_code, reason = "rules are read from the merged tree; here each layer's are checked")]
        pub struct PolicyFile {
            /// The version of the policy format.
            #[schemars(range(min = 1, max = VERSION))]
            pub version: Option<u32>,
            /// The only harnesses that the policy governs. Default: pi, dsh and claude.
            pub harnesses: Option<Vec<HarnessName>>,
            /// Policies to build on, earliest first: "builtin:NAME", a path relative to this file, or a table with `git` or `path`.
            pub extends: Vec<Base>,
            /// The harnesses whose folder an apply creates where it is missing. Others are skipped there.
            pub create_folders: Vec<HarnessName>,
            $($(#[$named_doc])* $named: IndexMap<String, Written<rules::$named::$Named>>,)*
            $($(#[$single_doc])* $single: Option<Written<rules::$single::$Single>>,)*
            /// Programs that must be on PATH, by name.
            pub requires: IndexMap<String, Requirement>,
            /// Where the backup of a file goes, before its first change.
            pub backup: Backup,
            /// false keeps no receipt of the edits beside a policy that is in a git checkout.
            pub receipt: Option<bool>,
        }
    };
}
with_kinds!(declare_policy_file);

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, expecting = "a table with `beside`")]
pub struct Backup {
    /// Keep each backup next to its file, with this suffix, instead of in the state folder.
    pub beside: Option<String>,
}
