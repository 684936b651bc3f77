//! CodeGraph's two ways of serving an index, as the doctor needs to know them. Only one process may
//! write to an index: the daemon that sessions share, or one session's server in direct mode, which
//! exits if it comes second.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::folder::{self, FOLDER, Mode, NO_DAEMON, Writer};
use super::site::{DATABASE, Site, WRITER};
use crate::doctor::{Ask, Failure, Launch, Listing, Specialist};
use crate::harness::HarnessName;
use crate::system::finding::{Code, Finding};
use crate::system::{disk, wait};

pub struct Modes<'a> {
    pub state: &'a Utf8Path,
}

impl Specialist for Modes<'_> {
    /// It may be started through `npx`, `node` or `cmd`.
    fn knows(&self, launch: &Launch) -> bool {
        let words = || launch.args.iter().map(String::as_str).chain([launch.command]);
        words().any(|word| word == "serve") && words().any(|word| word.contains("codegraph"))
    }

    fn obstacle(&self, launch: &Launch) -> Option<Finding> {
        if !is_direct(launch) {
            return None;
        }
        let site = index(launch)?;
        let Writer { pid, mode } = site.writer()?;
        let (holder, help) = match mode {
            Mode::Daemon => ("a daemon", format!("{}; or end that process", way_to_share(launch))),
            Mode::Direct => {
                ("another session's server", format!("{}; or end that session", way_to_share(launch)))
            }
            Mode::Rebuild => ("a rebuild", "wait for `codegraph index` to finish".to_owned()),
        };
        let message = format!(
            "the {} server runs in direct mode, and exits at once because {holder} (pid {pid}) holds {}",
            launch.server.name,
            site.folder.join(WRITER)
        );
        Some(Finding::warning(Code::DirectModeBlocked, message).at(&launch.server.file).help(help))
    }

    /// Direct servers that will be shut out as soon as another server starts the daemon.
    fn clashes(&self, launches: &[(HarnessName, Launch)]) -> Vec<Finding> {
        let (direct, shared): (Vec<_>, Vec<_>) = launches.iter().partition(|(_, launch)| is_direct(launch));
        let folder = |launch: &Launch| index(launch).map(|site| site.folder);
        let mut findings = Vec::new();
        for (harness, launch) in direct {
            let Some((other, rival)) = shared.iter().find(|(_, rival)| folder(rival) == folder(launch))
            else {
                continue;
            };
            let message = format!(
                "{} runs the {} server in direct mode while {} uses CodeGraph's daemon ({}), and a direct server exits beside a daemon",
                harness.title(),
                launch.server.name,
                other.title(),
                rival.server.file
            );
            let finding = Finding::warning(Code::DirectModeMixed, message).help(way_to_share(launch));
            findings.push(finding.at(&launch.server.file).harness(harness.key()));
        }
        findings
    }

    /// Left to itself the server would start a daemon, which outlives the probe and shuts direct
    /// servers out. So it runs in direct mode unless another process serves the index, or is about to.
    fn probe(&self, launch: &Launch, limit: Duration, ask: &Ask) -> Result<Listing, Failure> {
        let start = start(launch);
        if !wait::until(limit, || !start.ancestors().any(|root| super::is_at_work(self.state, root))) {
            return Err(Failure::Unasked("work on its index is still running"));
        }
        let Some(site) = index(launch).filter(|site| site.writer().is_none()) else {
            return ask(&[]);
        };
        match ask(&[(NO_DAEMON, "1")]) {
            // A session's daemon came first after all.
            Err(Failure::Broken(..)) if site.writer().is_some() => ask(&[]),
            answer => answer,
        }
    }
}

fn is_direct(launch: &Launch) -> bool {
    folder::is_direct(launch.variable(NO_DAEMON).as_deref())
}

fn way_to_share(launch: &Launch) -> String {
    if launch.env.contains_key(NO_DAEMON) {
        format!("take {NO_DAEMON} out of the server's `env`, so that all sessions share one daemon")
    } else {
        format!("unset {NO_DAEMON} in your environment, so that all sessions share one daemon")
    }
}

/// Where the server starts to look for an index.
fn start(launch: &Launch) -> Utf8PathBuf {
    let pinned = launch.args.iter().enumerate().rev().find_map(|(at, arg)| match arg.as_str() {
        "--path" | "-p" => launch.args.get(at + 1).map(String::as_str),
        other => other.strip_prefix("--path="),
    });
    disk::canonical(&launch.cwd.join(pinned.unwrap_or_default()))
}

/// The index that the server would find. A folder alone proves nothing: the one in the home holds
/// CodeGraph's global state.
fn index(launch: &Launch) -> Option<Site> {
    let renamed = launch.variable(FOLDER);
    let name = folder::folder_name(renamed.as_deref());
    let site = |root: &Utf8Path| Site { root: root.to_owned(), folder: root.join(name) };
    start(launch).ancestors().map(site).find(|site| site.folder.join(DATABASE).is_file())
}
