//! Adds what depends on this machine to what a harness's files say about a granted tool.

use camino::Utf8Path;

use super::Checkup;
use super::gate::{self, Gate};
use super::launch::Launch;
use super::listed::Listed;
use super::probe::Probes;
use super::programs::Programs;
use crate::harness::HarnessName;
use crate::harness::offers::{Answer, Offer, Server};
use crate::rules::names::plain;
use crate::system::finding::{Code, Finding};

pub struct Judge<'a> {
    pub checkup: &'a Checkup<'a>,
    pub project: &'a Utf8Path,
    pub gate: &'a Gate<'a>,
    pub programs: &'a Programs<'a>,
    /// Each server that a harness would start for the policy.
    pub servers: &'a [(HarnessName, Server)],
    pub probes: Probes,
}

impl Judge<'_> {
    /// Asks each server that may be started for its tools.
    pub fn probe(&mut self) {
        let is_startable = |(harness, server): &&(HarnessName, Server)| {
            self.gate.admits(*harness, server) && self.can_start(*harness, server).is_ok()
        };
        let startable: Vec<_> = self.servers.iter().filter(is_startable).map(|(_, server)| server).collect();
        self.probes = Probes::run(startable.into_iter(), self.project, self.checkup);
    }

    /// `planned` is the same offer once the policy is applied, which decides the remedy.
    pub fn answer(&self, harness: HarnessName, offer: &Offer, planned: Option<&Offer>) -> Answer {
        let Err(cause) = self.check(harness, offer) else {
            return self.doubt(harness, offer).map_or(Answer::Met, Answer::Unknown);
        };
        let apply = self.checkup.apply;
        match planned.map(|planned| self.check(harness, planned)) {
            Some(Ok(())) => Answer::Unmet(cause.help(format!("run {apply}"))),
            Some(Err(next)) if (next.code, &next.path) != (cause.code, &cause.path) => Answer::Unmet(
                cause.help(format!("run {apply}, then ask again: another cause lies behind this one")),
            ),
            _ => match (&offer.server, &offer.doubt) {
                (Err(_), Some(doubt)) => Answer::Unknown(doubt.clone()),
                _ => Answer::Unmet(cause),
            },
        }
    }

    /// What is wrong with a server, whether or not any of its tools is granted.
    pub fn trouble(&self, harness: HarnessName, server: &Server) -> Option<Finding> {
        let trouble = self.can_start(harness, server).err().or_else(|| self.probes.trouble(server));
        let has_requirement =
            Launch::of(server, self.project).is_some_and(|launch| self.programs.asks_version(&launch));
        if trouble.is_none() && (self.checkup.probe || has_requirement) && !self.gate.admits(harness, server)
        {
            return Some(gate::not_started(&format!("the {} server", server.name)).at(&server.file));
        }
        trouble
    }

    fn can_start(&self, harness: HarnessName, server: &Server) -> Result<(), Finding> {
        let Some(launch) = Launch::of(server, self.project) else { return Ok(()) };
        let mut obstacle = self.programs.obstacle(&launch, self.gate.admits(harness, server));
        if obstacle.is_none() && self.checkup.specialist.knows(&launch) {
            obstacle = self.checkup.specialist.obstacle(&launch);
        }
        obstacle.map_or(Ok(()), |finding| Err(finding.server(&server.name)))
    }

    fn listed<'s>(&'s self, harness: HarnessName, server: &'s Server) -> Result<Option<Listed<'s>>, Finding> {
        self.can_start(harness, server)?;
        Ok(self.probes.listing(server)?.map(|listing| Listed { harness, server, listing }))
    }

    fn check(&self, harness: HarnessName, offer: &Offer) -> Result<(), Finding> {
        let server = match &offer.server {
            Ok(server) => server,
            // No remedy for the files helps if there is no such tool.
            Err(cause) => return Err(self.absent(harness, &offer.tool).unwrap_or_else(|| cause.clone())),
        };
        match (self.listed(harness, server), &offer.presumed) {
            (Ok(Some(listed)), _) => listed.gives(&offer.tool, offer.sieve.as_ref())?,
            (_, Some(presumed)) => return Err(presumed.clone()),
            (Err(cause), None) => return Err(cause),
            (Ok(None), None) => {}
        }
        for (server, tool) in &offer.prerequisites {
            let given = self.listed(harness, server).and_then(|listed| match listed {
                Some(listed) => listed.gives(tool, None),
                None => Ok(()),
            });
            given.map_err(|cause| delegation_fails(offer, tool, &cause))?;
        }
        Ok(())
    }

    /// The finding that there is no such tool, if each server that it could belong to has said so.
    fn absent(&self, harness: HarnessName, granted: &str) -> Option<Finding> {
        let mut absent = None;
        for (_, server) in self.servers.iter().filter(|(other, _)| *other == harness) {
            if plain(granted).starts_with(&plain(&format!("mcp__{}__", server.name))) {
                absent = Some(self.listed(harness, server).ok()??.lacks(granted)?);
            }
        }
        absent
    }

    /// Why a tool that has passed every check may be missing all the same.
    fn doubt(&self, harness: HarnessName, offer: &Offer) -> Option<Finding> {
        if offer.doubt.is_some() || !self.checkup.probe {
            return offer.doubt.clone();
        }
        let mut servers = offer.server.iter().chain(offer.prerequisites.iter().map(|(server, _)| server));
        servers.find_map(|server| match self.listed(harness, server) {
            Ok(Some(listed)) => listed.doubt(),
            _ => self.trouble(harness, server),
        })
    }
}

fn delegation_fails(offer: &Offer, tool: &str, cause: &Finding) -> Finding {
    let agent = offer.agent.as_deref().unwrap_or_default();
    let message =
        format!("every delegation to {agent} fails, because its filter names {tool}, and {}", cause.message);
    let finding = Finding::warning(Code::DelegationFails, message)
        .help("take the name out of the filter, or mend its server");
    match &cause.path {
        Some(path) => finding.at(path),
        None => finding,
    }
}
