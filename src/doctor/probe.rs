//! Asks servers for their tools, as a harness does when a session starts.

use std::thread;
use std::time::Duration;

use camino::Utf8Path;

use super::client::{Failure, Listing, list_tools};
use super::launch::Launch;
use super::quote::quote;
use super::{Ask, Checkup, http, stdio};
use crate::harness::offers::{Server, Transport};
use crate::system::finding::{Code, Finding};

pub struct Probes {
    answers: Vec<(Transport, Result<Listing, Failure>)>,
    limit: Duration,
}

impl Probes {
    /// Servers that are started alike are asked once.
    pub fn run<'a>(servers: impl Iterator<Item = &'a Server>, project: &Utf8Path, checkup: &Checkup) -> Self {
        let mut distinct: Vec<&Server> = Vec::new();
        for server in servers {
            if distinct.iter().all(|known| known.transport != server.transport) {
                distinct.push(server);
            }
        }
        let answer = |server: &Server| (server.transport.clone(), ask(server, project, checkup));
        // The specialist's servers take turns, or they would shut each other out.
        let (in_turn, at_once): (Vec<_>, Vec<_>) =
            distinct.into_iter().partition(|server| checkup.special(server, project).is_some());
        let mut answers: Vec<_> = in_turn.into_iter().map(answer).collect();
        for batch in at_once.chunks(4) {
            thread::scope(|scope| {
                let threads: Vec<_> = batch.iter().map(|server| scope.spawn(|| answer(server))).collect();
                answers.extend(threads.into_iter().filter_map(|thread| thread.join().ok()));
            });
        }
        Self { answers, limit: checkup.limit }
    }

    /// None if the server was not asked.
    pub fn listing(&self, server: &Server) -> Result<Option<&Listing>, Finding> {
        match self.answer(server) {
            None | Some(Err(Failure::Unasked(_))) => Ok(None),
            Some(Err(failure)) => Err(self.finding(server, failure)),
            Some(Ok(listing)) => Ok(Some(listing)),
        }
    }

    /// Why a server gave no list.
    pub fn trouble(&self, server: &Server) -> Option<Finding> {
        Some(self.finding(server, self.answer(server)?.as_ref().err()?))
    }

    fn answer(&self, server: &Server) -> Option<&Result<Listing, Failure>> {
        self.answers.iter().find(|(transport, _)| *transport == server.transport).map(|(_, answer)| answer)
    }

    fn finding(&self, server: &Server, failure: &Failure) -> Finding {
        let name = &server.name;
        let (code, what, help) = match failure {
            Failure::Broken(what, said) | Failure::Refused(what, said) => {
                let quote = quote(said, &server.transport).map(|line| format!(": {line}"));
                let help = match server.transport {
                    Transport::Http { .. } => "check that the server is up, and its `url` and `headers`",
                    _ => "run the server's command yourself to see all that it says",
                };
                (Code::ServerFailed, format!("{what}{}", quote.unwrap_or_default()), help)
            }
            Failure::TimedOut => {
                let what = format!("listed no tools within {} s", self.limit.as_secs_f64());
                (
                    Code::ServerTimeout,
                    what,
                    "check that it is an MCP server, or give it longer with --timeout",
                )
            }
            Failure::Unasked(why) => {
                let help = "look at the server's tools in the harness";
                (Code::ServerNotProbed, format!("was not probed: {why}"), help)
            }
        };
        let finding = Finding::warning(code, format!("the {name} server {what}")).help(help);
        finding.at(&server.file).server(name)
    }
}

fn ask(server: &Server, project: &Utf8Path, checkup: &Checkup) -> Result<Listing, Failure> {
    match (Launch::of(server, project), &server.transport) {
        (Some(launch), _) => {
            let ask: &Ask = &|variables| list_tools(|| stdio::connect(&launch, variables, checkup.limit));
            if checkup.specialist.knows(&launch) {
                return checkup.specialist.probe(&launch, checkup.limit, ask);
            }
            ask(&[])
        }
        (_, Transport::Http { url, headers }) => list_tools(|| http::connect(url, headers, checkup.limit)),
        _ => Err(Failure::Unasked(
            "its entry holds code, or something else that only the harness can work out",
        )),
    }
}
