//! CodeGraph's answer to a subagent's task, fetched before the subagent's first model call.

use std::time::{Duration, Instant};

use super::daemon::{self, Failure};
use super::database::Condition;
use super::due::Due;
use super::log::{self, Fate};
use super::records::Records;
use super::site::{Search, Site};
use crate::report::gist;
use crate::rules::index::{Create, Upkeep};
use crate::system::environment::Environment;

/// Leaves time to write the log within 10 seconds.
const PATIENCE: Duration = Duration::from_millis(9800);
/// A task names its subject early. The rest is instructions, whose words match code at random.
const LONGEST_QUERY: usize = 1000;
const CUT: &str = "[The answer is cut here. Ask CodeGraph for what is missing.]";

/// At most `limit` UTF-16 units, which is how the harnesses count. It never waits for a daemon to start.
pub fn prefetch(environment: &Environment, upkeep: Upkeep, task: &str, limit: usize) -> Option<String> {
    within(PATIENCE, environment, upkeep, task, limit)
}

fn within(
    patience: Duration,
    environment: &Environment,
    upkeep: Upkeep,
    task: &str,
    limit: usize,
) -> Option<String> {
    let started = Instant::now();
    let query = Some(gist(task, LONGEST_QUERY)).filter(|query| upkeep.prefetch && !query.is_empty())?;
    let site = Search::new(environment).existing()?;
    let answer = match site.condition() {
        Condition::Foreign => return None,
        Condition::Whole => {
            match daemon::explore(&site, &query, patience.saturating_sub(started.elapsed())) {
                Ok(answer) if answer.says_something() => cut(&answer.text, limit).ok_or(Fate::Empty),
                Ok(answer) if !answer.is_error => Err(Fate::Empty),
                Ok(_) | Err(Failure::Broken(_)) => Err(Fate::DaemonError),
                Err(Failure::TimedOut) => Err(Fate::DaemonTimeout),
                Err(Failure::NoDaemon) => Err(Fate::SkippedNoDaemon),
            }
        }
        // A daemon would answer from half an index, and not say so.
        _ if is_being_built(environment, &site) => Err(Fate::SkippedInitRunning),
        _ => Err(Fate::SkippedNoDaemon),
    };
    let outcome = answer.as_ref().err().copied().unwrap_or(Fate::Ok);
    if outcome == Fate::SkippedNoDaemon && site.condition() == Condition::Whole {
        let warm_only = Upkeep { create: Create::Never, sync: false, ..upkeep };
        Due::at(environment, &site, warm_only, None).start(environment).ok();
    }
    log::append(&environment.state, outcome, started.elapsed(), &environment.project).ok();
    answer.ok()
}

fn is_being_built(environment: &Environment, site: &Site) -> bool {
    Records::of(&environment.state, site).is_locked() || site.lock_holder().is_some()
}

/// Whole lines, with an open code block closed and a word on the cut. None if not one line fits.
fn cut(text: &str, limit: usize) -> Option<String> {
    const FENCE: &str = "```\n";
    let units = |text: &str| text.encode_utf16().count();
    if units(text) <= limit {
        return Some(text.to_owned());
    }
    let mut room = limit.checked_sub(FENCE.len() + CUT.len())?;
    let (mut kept, mut is_in_code) = (String::new(), false);
    for line in text.split_inclusive('\n') {
        let Some(left) = room.checked_sub(units(line)) else { break };
        room = left;
        is_in_code ^= line.starts_with("```");
        kept += line;
    }
    (!kept.trim().is_empty()).then(|| kept + if is_in_code { FENCE } else { "" } + CUT)
}

#[cfg(all(test, unix))]
mod tests;
