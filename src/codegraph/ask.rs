//! `index ask`: one question to the running daemon, which saves starting Node and opening the index.

use std::time::Duration;

pub use super::daemon::Answer;
use super::daemon::{self, Failure};
use super::database::Condition;
use super::site::Search;
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};

const PATIENCE: Duration = Duration::from_secs(60);

pub fn ask(environment: &Environment, query: &str) -> Result<Answer, Finding> {
    let site = Search::new(environment).existing().ok_or_else(|| {
        Finding::error(Code::NoIndex, "this project has no CodeGraph index")
            .at(&environment.project)
            .help("change to a project, and run `reconcile index adopt` there")
    })?;
    let prepare = "run `reconcile --apply --wait`";
    match site.condition() {
        Condition::Whole => {}
        Condition::Foreign => return Err(site.foreign().level(crate::system::finding::Level::Error)),
        _ if super::is_at_work(&environment.state, &site.root) => {
            let finding = Finding::error(Code::NoIndex, "the CodeGraph index is still being built");
            return Err(finding.at(&site.root).help(format!("{prepare} to wait for it")));
        }
        _ => {
            let message = "the CodeGraph index is not built, or not whole";
            return Err(Finding::error(Code::NoIndex, message).at(&site.root).help(prepare));
        }
    }
    daemon::explore(&site, query, PATIENCE).map_err(|failure| {
        let (code, help) = match (&failure, site.direct_server()) {
            (Failure::NoDaemon, None) => {
                (Code::NoDaemon, format!("{prepare} to start one, or use `codegraph explore`"))
            }
            (Failure::NoDaemon, Some(pid)) => (
                Code::NoDaemon,
                format!("use `codegraph explore` while process {pid} serves it in direct mode"),
            ),
            _ => (Code::DaemonFailed, format!("see {}", site.folder.join("daemon.log"))),
        };
        Finding::error(code, failure.to_string()).at(&site.root).help(help)
    })
}
