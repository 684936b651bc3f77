//! Keeps the link that hooks follow pointed at the npm package that the user last applied with.

use std::io;

use camino::Utf8Path;

use super::Run;
use crate::engine::apply::state;
use crate::engine::plan::Purpose;
use crate::harness::glue::{self, PROGRAM};
use crate::system::finding::{Code, Finding};
use crate::system::npm::{self, Origin};
use crate::system::{disk, process};

impl Run<'_> {
    pub(super) fn tend_link(&self) -> Option<Finding> {
        let environment = self.environment;
        if self.purpose != Purpose::Converge || environment.given.home.is_some() || !self.may_link() {
            return None;
        }
        let link = environment.home.join(npm::LINK);
        let tended = match npm::origin(environment) {
            Origin::Package(folder) if disk::canonical(&link) != folder => point(&link, &folder),
            // Whoever has moved on to another installation must not be left with hooks of the old one.
            Origin::Other if !environment.in_hook => npm::unlink(&link),
            _ => Ok(()),
        };
        let message = format!("cannot renew the link by which hooks find reconcile: {}", tended.err()?);
        let help = "remove it and apply again; until then hooks run what is there, or the reconcile on PATH";
        Some(Finding::warning(Code::HookUnreachable, message).at(&link).help(help))
    }

    /// A hook only replaces a link that leads nowhere. A plugin does not displace a reconcile on `PATH`.
    fn may_link(&self) -> bool {
        if self.environment.in_hook && npm::linked(self.environment).is_some() {
            return false;
        }
        if self.environment.by_package {
            return process::find(PROGRAM).is_none();
        }
        self.harnesses.iter().any(|harness| glue::program(self.policy.rules(harness.name())) == Some(PROGRAM))
    }

    /// Whether hooks find reconcile through the link, now or after an apply.
    pub(super) fn has_link(&self) -> bool {
        npm::linked(self.environment).is_some() || matches!(npm::origin(self.environment), Origin::Package(_))
    }
}

fn point(link: &Utf8Path, folder: &Utf8Path) -> io::Result<()> {
    state::create(link.parent().unwrap_or(link))?;
    npm::unlink(link)?;
    match npm::link(link, folder) {
        // Another session's hook was faster.
        Err(_) if disk::canonical(link) == folder => Ok(()),
        made => made,
    }
}
