//! CodeGraph's two ways of serving an index. Only one process may write to it: the daemon that
//! sessions share, or one session's server in direct mode, which exits if it comes second.

use camino::{Utf8Path, Utf8PathBuf};

use super::launch::Launch;
use crate::codegraph::folder::{self, FOLDER, Index, Mode, NO_DAEMON};
use crate::harness::HarnessName;
use crate::harness::offers::Server;
use crate::system::disk;
use crate::system::finding::{Code, Finding};

impl Launch<'_> {
    /// It may be started through `npx`, `node` or `cmd`.
    pub fn is_codegraph(&self) -> bool {
        let words = || self.args.iter().map(String::as_str).chain([self.command]);
        words().any(|word| word == "serve") && words().any(|word| word.contains("codegraph"))
    }

    /// Where it starts to look for an index.
    pub fn start(&self) -> Utf8PathBuf {
        let pinned = self.args.iter().enumerate().rev().find_map(|(at, arg)| match arg.as_str() {
            "--path" | "-p" => self.args.get(at + 1).map(String::as_str),
            other => other.strip_prefix("--path="),
        });
        disk::canonical(&self.cwd.join(pinned.unwrap_or_default()))
    }

    pub fn index(&self) -> Option<Index> {
        Index::find(&self.start(), self.variable(FOLDER).as_deref())
    }

    fn is_direct(&self) -> bool {
        folder::is_direct(self.variable(NO_DAEMON).as_deref())
    }
}

pub fn check(launch: &Launch) -> Result<(), Finding> {
    let index = (launch.is_codegraph() && launch.is_direct()).then(|| launch.index()).flatten();
    let Some((writer, index)) = index.and_then(|index| Some((index.writer()?, index))) else {
        return Ok(());
    };
    let share = match launch.env.contains_key(NO_DAEMON) {
        true => format!("take {NO_DAEMON} out of the server's `env`, so that all sessions share one daemon"),
        false => format!("unset {NO_DAEMON} in your environment, so that all sessions share one daemon"),
    };
    let (holder, help) = match writer.mode {
        Mode::Daemon => ("a daemon", format!("{share}; or end that process")),
        Mode::Direct => ("another session's server", format!("{share}; or end that session")),
        Mode::Rebuild => ("a rebuild", "wait for `codegraph index` to finish".to_owned()),
    };
    let message = format!(
        "the {} server runs in direct mode, and exits at once because {holder} (pid {}) holds {}",
        launch.server.name,
        writer.pid,
        index.writer_file()
    );
    Err(Finding::warning(Code::DirectModeBlocked, message).at(&launch.server.file).help(help))
}

/// Direct servers that will be shut out as soon as another server starts the daemon.
pub fn mixed(servers: &[(HarnessName, Server)], project: &Utf8Path) -> Vec<Finding> {
    let launches =
        servers.iter().filter_map(|(harness, server)| Some((*harness, Launch::of(server, project)?)));
    let (direct, shared): (Vec<_>, Vec<_>) =
        launches.filter(|(_, launch)| launch.is_codegraph()).partition(|(_, launch)| launch.is_direct());
    let folder = |launch: &Launch| launch.index().map(|index| index.folder);
    let warning = |(harness, launch): &(HarnessName, Launch)| {
        let (other, rival) = shared.iter().find(|(_, rival)| folder(rival) == folder(launch))?;
        let message = format!(
            "{} runs the {} server in direct mode while {} uses CodeGraph's daemon ({}), and a direct server exits beside a daemon",
            harness.title(),
            launch.server.name,
            other.title(),
            rival.server.file
        );
        let help =
            format!("take {NO_DAEMON} out of the server's `env`, so that all sessions share one daemon");
        Some(
            Finding::warning(Code::DirectModeMixed, message)
                .at(&launch.server.file)
                .harness(harness.key())
                .help(help),
        )
    };
    direct.iter().filter_map(warning).collect()
}
