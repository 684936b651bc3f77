//! Starts a project's daemon and makes its first, slow queries.

use std::thread;
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::daemon::{self, Failure};
use super::folder::{self, NO_DAEMON};
use super::program::{self, CodeGraph};
use super::site::Site;
use crate::engine::Files;
use crate::harness::offers::Transport;
use crate::harness::{self, HarnessName};
use crate::rules::mcp::{Exposure, McpRule};
use crate::rules::{Rule, Rules};
use crate::system::environment::Environment;
use crate::system::finding::RuleId;
use crate::system::process::Supervised;

/// CodeGraph's own starter gives up after a fifth of this.
const START: Duration = Duration::from_secs(30);
/// The first query starts a thread that takes over, and whose own first query is slow again.
const HANDOVER: Duration = Duration::from_millis(1500);

type Variables = IndexMap<String, String>;

/// Asking a harness who offers CodeGraph's tool finds the server that it would start.
fn exposing_the_tool(harness: HarnessName) -> Rules {
    let body = McpRule { expose: [(daemon::TOOL.to_owned(), Exposure::Direct)].into(), ..McpRule::default() };
    let (id, name) = (RuleId::new(&["index"]), "codegraph".to_owned());
    let rule = Rule { id, name, optional: true, explicit: false, files: Default::default(), body };
    Rules { mcp: vec![rule], ..Rules::none(&harness.spec().conventions) }
}

/// What the harnesses' files set for their CodeGraph servers, or why there must be no daemon.
/// Whoever starts the daemon sets its environment for every client.
pub fn variables(environment: &Environment, only: &[HarnessName], site: &Site) -> Result<Variables, String> {
    if let Some(pid) = site.direct_server() {
        return Err(format!("process {pid} serves this project in direct mode"));
    }
    if let Some(pid) = daemon::stranger(site) {
        return Err(format!("daemon.pid names process {pid} with a socket that is not this project's"));
    }
    let files = Files::default();
    let mut variables = Variables::new();
    for harness in harness::find(environment, only) {
        let rules = exposing_the_tool(harness.name());
        for server in harness.offers(&rules, &files).into_iter().filter_map(|offer| offer.server.ok()) {
            let Transport::Stdio { env, .. } = server.transport else { continue };
            if folder::is_direct(env.get(NO_DAEMON).map(String::as_str)) {
                return Err(format!("{}'s server runs in direct mode", harness.name().title()));
            }
            // A project's own file must not get to set PATH or NODE_OPTIONS this way.
            let is_setting = |name: &str| {
                name == "DO_NOT_TRACK" || (name.starts_with("CODEGRAPH_") && name != folder::FOLDER)
            };
            let is_users = !server.file.starts_with(&site.root);
            variables.extend(env.into_iter().filter(|(name, _)| is_users && is_setting(name)));
        }
    }
    Ok(variables)
}

pub fn warm(codegraph: &CodeGraph, variables: &Variables) -> Result<(), String> {
    let age = match daemon::greet(codegraph.site) {
        Ok(daemon) => daemon.age(),
        Err(_) => start(codegraph, variables).map(|()| Duration::ZERO)?,
    };
    let query = || match daemon::explore(codegraph.site, "main", codegraph.time_left()?) {
        Ok(answer) if answer.is_error => Err(program::one_line(&answer.text)),
        Ok(_) => Ok(()),
        Err(Failure::TimedOut) => Err(codegraph.too_slow()),
        Err(failure) => Err(failure.to_string()),
    };
    query()?;
    if age < START {
        thread::sleep(HANDOVER);
        query()?;
    }
    Ok(())
}

/// The daemon is started by a proxy, as for any session, and stays when that has gone.
fn start(codegraph: &CodeGraph, variables: &Variables) -> Result<(), String> {
    let mut command = codegraph.command(&["serve", "--mcp", "-p"]);
    let proxy = Supervised::start(command.envs(variables), codegraph.time_left()?.min(START * 2));
    let mut proxy = proxy.map_err(|error| codegraph.unstarted(&error))?;
    let started = Instant::now();
    let is_up = || daemon::greet(codegraph.site).is_ok();
    while !is_up() && !proxy.has_ended() && started.elapsed() < START {
        thread::sleep(Duration::from_millis(50));
    }
    // Left to end by itself: ending it would end what it started.
    let outcome = proxy.finish();
    match is_up() {
        true => Ok(()),
        false => Err(format!("no daemon started: {}", program::complaint(&outcome))),
    }
}
