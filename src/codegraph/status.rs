//! `index status`: what there is to know about a project's index without starting anything.

use schemars::JsonSchema;
use serde::Serialize;

use super::daemon::{self, Failure};
pub use super::database::Condition;
use super::due::Due;
use super::log::{self, Prefetches};
use super::records::Records;
use super::site::{DATABASE, Search, Site};
use crate::system::environment::Environment;

#[derive(Debug, Serialize, JsonSchema)]
pub struct IndexStatus {
    /// The root of the index, or the project if it has none.
    pub root: String,
    pub condition: Condition,
    pub database_bytes: Option<u64>,
    pub server: Server,
    /// Whether index work is running now.
    pub working: bool,
    /// Why the last index work failed, if it did.
    pub failure: Option<String>,
    pub prefetches: Prefetches,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(tag = "mode", rename_all = "lowercase")]
pub enum Server {
    None,
    Daemon {
        pid: u32,
    },
    /// One session's own server, beside which no daemon can run.
    Direct {
        pid: u32,
    },
    /// A daemon that does not answer as it should.
    Unresponsive,
}

pub fn status(environment: &Environment, due: &Due) -> IndexStatus {
    let existing = Search::new(environment).existing();
    // Work may be due on an index that does not exist yet.
    let site = existing.filter(|_| due.steps.is_empty()).unwrap_or_else(|| Site::at(&due.root));
    let records = Records::of(&environment.state, &site);
    let server = match (site.direct_server(), daemon::greet(&site)) {
        (_, Ok(daemon)) => Server::Daemon { pid: daemon.pid },
        (Some(pid), _) => Server::Direct { pid },
        (None, Err(Failure::NoDaemon)) => Server::None,
        (None, Err(_)) => Server::Unresponsive,
    };
    IndexStatus {
        condition: site.condition(),
        database_bytes: site.folder.join(DATABASE).symlink_metadata().ok().map(|found| found.len()),
        server,
        working: records.is_locked(),
        failure: records.failure().map(|failure| failure.to_string()),
        prefetches: log::summarise(&environment.state, &site.root),
        root: site.root.into(),
    }
}
