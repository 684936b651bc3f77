//! Upkeep of a project's CodeGraph index, and the client of its daemon.
//!
//! [`due`] decides from a few `stat` calls what needs doing, and [`Due::start`] hands that to a
//! detached worker. Only the worker changes an index, and only while it holds the project's lock.

pub mod adopt;
pub mod ask;
mod build;
mod daemon;
mod database;
mod due;
mod event;
mod folder;
mod launch;
mod log;
mod modes;
mod prefetch;
mod program;
mod records;
mod site;
mod spelling;
pub mod status;
mod warm;
pub mod worker;

use camino::Utf8Path;

use crate::system::environment::Environment;
pub use due::{Due, due};
pub use launch::Started;
pub use modes::Modes;
pub use prefetch::prefetch;

/// Whether a whole index serves the project.
pub fn is_usable(environment: &Environment) -> bool {
    site::Search::new(environment)
        .existing()
        .is_some_and(|site| site.condition() == database::Condition::Whole)
}

/// Whether a worker is making an index for a project that has none to use yet.
pub fn is_being_built(environment: &Environment) -> bool {
    let search = site::Search::new(environment);
    let existing = search.existing();
    let own = search.with_manifest(existing.as_ref());
    own.into_iter().chain(existing).any(|site| {
        site.condition() != database::Condition::Whole && is_at_work(&environment.state, &site.root)
    })
}

/// Whether a worker is busy with the index that has this root.
fn is_at_work(state: &Utf8Path, root: &Utf8Path) -> bool {
    records::Records::of(state, &site::Site::at(root)).is_locked()
}
