//! A first policy: a short one to start from, or one that describes today's files.

mod agents;
mod draft;
pub mod extra;
pub mod from_live;
pub mod literal;
mod secrecy;
mod servers;
pub mod spell;
pub mod starter;

use std::io::{self, ErrorKind, Write};

use camino::Utf8Path;

use crate::policy::{Choice, Why};
use crate::system::disk::{self, MEGABYTE};
use crate::system::durable::{self, Access};
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};

/// There is no published copy to point an editor at, so the schema lies beside the policy.
pub const SCHEMA: &str = "reconcile.schema.json";

/// A link to nothing counts: writing through it would create its target.
pub fn require_vacant(path: &Utf8Path) -> Result<(), Finding> {
    if path.symlink_metadata().is_ok() { Err(taken(path)) } else { Ok(()) }
}

fn taken(path: &Utf8Path) -> Finding {
    Finding::error(Code::PolicyExists, "this file exists, and init overwrites none")
        .at(path)
        .help("name another with --policy, or print the policy with --stdout")
}

/// Writes the policy and its schema. Returns what there is to say about the schema.
pub fn write(path: &Utf8Path, policy: &str, schema: &str) -> Result<Option<Finding>, Finding> {
    durable::create_folders_above(path).map_err(|error| Finding::io("create its folder", path, &error))?;
    create(path, &format!("#:schema ./{SCHEMA}\n{policy}"), Access::Plain).map_err(|error| {
        match error.kind() {
            ErrorKind::AlreadyExists => taken(path),
            _ => Finding::io("write the policy", path, &error),
        }
    })?;
    let beside = path.with_file_name(SCHEMA);
    Ok(match create(&beside, schema, Access::Plain) {
        Ok(()) => None,
        Err(error) if error.kind() != ErrorKind::AlreadyExists => {
            Some(Finding::io("write the schema", &beside, &error))
        }
        Err(_) if disk::read(&beside, MEGABYTE).is_ok_and(|bytes| bytes == schema.as_bytes()) => None,
        Err(_) => Some(
            Finding::note(Code::SchemaKept, "this is not the schema of this release, and stays as it is")
                .at(&beside)
                .help("replace it with the output of `reconcile schema`"),
        ),
    })
}

fn create(path: &Utf8Path, text: &str, access: Access) -> io::Result<()> {
    let mut file = durable::create_new(path, access)?;
    file.write_all(text.as_bytes()).inspect_err(|_| drop(std::fs::remove_file(path)))
}

/// Says so if a command without options would not choose the policy at this path.
pub fn outranked(path: &Utf8Path, environment: &Environment, remembered: Option<&str>) -> Option<Finding> {
    let choice = Choice::new(environment, None, remembered);
    if choice.source.path().is_some_and(|chosen| disk::canonical(chosen) == disk::canonical(path)) {
        return None;
    }
    let message = format!("later runs still use {choice}, not this policy");
    let switch = format!("switch with `reconcile --apply --policy {path}`");
    Some(match choice.why {
        Why::Variable => Finding::warning(Code::Outranked, message).help("unset RECONCILE_POLICY"),
        Why::Remembered => Finding::warning(Code::Outranked, message).help(switch),
        _ => Finding::note(Code::Outranked, message).help(switch),
    })
}

/// The key `harnesses` with its line end, for a policy that is to govern more than it would by default.
pub fn harnesses_line(found: &[crate::harness::HarnessName]) -> Option<String> {
    crate::harness::HarnessName::listing(found).map(|listed| spell::pair(&["harnesses"], listed) + "\n")
}
