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

use camino::{Utf8Path, Utf8PathBuf};

use crate::system::environment::Environment;
pub use due::{Due, due};
pub use launch::Started;
pub use modes::Modes;
pub use prefetch::prefetch;

/// The root of the index that serves this folder, if it is whole.
pub fn usable(project: &Utf8Path) -> Option<Utf8PathBuf> {
    let site = site::Search::new(project, None).existing()?;
    (site.condition() == database::Condition::Whole).then_some(site.root)
}

/// Whether a worker is making an index for a project that has none to use yet.
pub fn is_being_built(environment: &Environment) -> bool {
    let search = site::Search::new(&environment.project, Some(&environment.home));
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
