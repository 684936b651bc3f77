//! Sets a row of the diagnosis by what its session was really offered.

use super::Evidence;
use super::request::Offered;
use super::visit::Sighting;
use crate::doctor::Verdict;
use crate::harness::driver::Driver;
use crate::harness::offers::Answer;
use crate::rules::names;
use crate::rules::pattern::{Pattern, wildcard};
use crate::system::finding::{Code, Finding, Level};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wish {
    Granted,
    Withheld,
}

pub struct Judge<'a> {
    pub driver: &'a dyn Driver,
    /// Set if the harness ran in an empty folder although the project has files for it.
    pub elsewhere: Option<&'a Finding>,
}

impl Judge<'_> {
    pub fn settle(&self, row: &mut Verdict, wish: Wish, sighting: &Sighting) {
        let never_headless = self.driver.vocabulary().never_headless;
        if never_headless.iter().any(|pattern| wildcard(pattern, &row.place.tool)) {
            return leave(row, "only a signed-in or interactive session has this tool, so look there");
        }
        let cause = match (sighting, wish) {
            (Sighting::Missed(reason), _) => return doubt(row, reason),
            (Sighting::Refused(cause), Wish::Granted) => Some(cause.clone()),
            // That says nothing of what the agent would have once it starts.
            (Sighting::Refused(_), Wish::Withheld) => return leave(row, "ask again once the agent starts"),
            (Sighting::Offered(offered), Wish::Granted) => self.lack(row, offered),
            (Sighting::Offered(offered), Wish::Withheld) => {
                let excess = self.excess(row, offered);
                if excess.is_none() && self.may_hide(row, offered) {
                    return leave(
                        row,
                        "the session reaches tools that its requests do not name, so look there",
                    );
                }
                excess
            }
        };
        self.conclude(row, cause);
    }

    fn conclude(&self, row: &mut Verdict, cause: Option<Finding>) {
        let differs = match row.answer {
            Answer::Met => cause.is_some(),
            Answer::Unmet(_) => cause.is_none(),
            Answer::Unknown(_) => false,
        };
        // The project's files may be what makes the difference, and the harness has not seen them.
        if let Some(reason) = self.elsewhere.filter(|_| differs) {
            return doubt(row, reason);
        }
        row.evidence = if differs { Evidence::Differed } else { Evidence::Observed };
        match cause {
            None => row.answer = Answer::Met,
            // The files tell why, which the harness does not.
            Some(_) if matches!(row.answer, Answer::Unmet(_)) => {}
            Some(cause) => row.answer = Answer::Unmet(cause.harness(row.place.harness.key())),
        }
    }

    fn lack(&self, row: &Verdict, offered: &Offered) -> Option<Finding> {
        let (tool, session) = (&row.place.tool, session(row));
        let spelled = self.driver.spelling(tool);
        if offered.loaded.iter().any(|name| wildcard(&spelled, name)) {
            return None;
        }
        if offered.deferred.iter().any(|name| wildcard(&spelled, name)) {
            let message = format!("{session} gets {tool} only after searching for it");
            return Some(Finding::unmet(Code::ToolDeferred, message).help("expose the tool as `direct`"));
        }
        let message = format!("{} did not offer {tool} to {session}", row.place.harness.title());
        let help = "`--probe` shows whether its server starts in time and lists it";
        Some(Finding::unmet(Code::LiveLacks, message).help(help))
    }

    fn excess(&self, row: &Verdict, offered: &Offered) -> Option<Finding> {
        let implicit = self.driver.vocabulary().implicit;
        let is_withheld = |name: &&str| {
            self.means(&row.place.tool, name)
                && !row.spared.iter().any(|spared| self.means(spared, name))
                && !(row.place.tool == "*" && implicit.contains(name))
        };
        let found: Vec<_> = offered.all().filter(is_withheld).collect();
        if found.is_empty() {
            return None;
        }
        let title = row.place.harness.title();
        let message = format!("{title} still offered {} to {}", found.join(", "), session(row));
        let help = "look for a plugin, a managed file or another definition that gives it";
        Some(Finding::unmet(Code::LiveOffers, message).help(help))
    }

    /// Whether a name or glob of the policy stands for a tool of the request.
    fn means(&self, written: &str, name: &str) -> bool {
        wildcard(&self.driver.spelling(written), name)
            || Pattern::try_from(written.to_owned()).is_ok_and(|pattern| pattern.matches(name))
    }

    /// Whether the tool could be within the model's reach although the request does not name it.
    fn may_hide(&self, row: &Verdict, offered: &Offered) -> bool {
        let vocabulary = self.driver.vocabulary();
        let may_be_served = names::split_tool(&row.place.tool).is_some() || row.place.tool.starts_with('*');
        let has = |gateways: &[&str]| offered.all().any(|name| gateways.contains(&name));
        has(vocabulary.gateways) || (may_be_served && has(vocabulary.mcp_gateways))
    }
}

/// What the files promised is not confirmed. A fault that they show stays one.
pub fn doubt(row: &mut Verdict, reason: &Finding) {
    if !matches!(row.answer, Answer::Unmet(_)) {
        row.answer = Answer::Unknown(reason.clone().level(Level::Warning).harness(row.place.harness.key()));
    }
}

/// Keeps the answer of the files. A doubt no longer points to `--live`, which could not settle it.
fn leave(row: &mut Verdict, help: &str) {
    if let Answer::Unknown(doubt) = &row.answer {
        row.answer = Answer::Unknown(doubt.clone().help(help));
    }
}

fn session(row: &Verdict) -> &str {
    row.place.agent.as_deref().unwrap_or("the main session")
}
