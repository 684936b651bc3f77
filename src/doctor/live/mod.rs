//! `doctor --live`: starts each harness against a model on loopback, and corrects the diagnosis by
//! the tools in its requests.

mod conversation;
mod judge;
mod model;
mod protocol;
mod request;
mod visit;

use std::collections::BTreeSet;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use super::{Diagnosis, Verdict};
use crate::engine::Files;
use crate::harness::{HarnessName, driver};
use crate::run::Run;
use crate::system::disk;
use crate::system::environment::Environment;
use crate::system::finding::{self, Code, Finding, Level};
use crate::system::process;
use judge::{Judge, Wish};
pub use request::Offered;
use visit::{Sighting, Sightings, Visit};

/// What a row's answer rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Evidence {
    #[default]
    Files,
    Observed,
    /// Observed, and the files had said the opposite.
    Differed,
}

/// A session that sent a request.
#[derive(Debug)]
pub struct Session {
    pub harness: HarnessName,
    pub profile: Option<String>,
    /// None for the main session.
    pub agent: Option<String>,
    pub offered: Offered,
}

/// Whoever is told what goes on.
pub trait Audience {
    /// Before anything starts.
    fn announce(&self, harnesses: &[&str]);

    fn progress(&self, title: &str, answered: usize, asked: usize);

    /// After a harness of which there was progress has ended.
    fn part(&self);
}

/// `limit` is for each start. They take turns, because servers that compete would miss their deadlines.
pub fn ask(run: &Run, diagnosis: &mut Diagnosis, limit: Duration, audience: &dyn Audience) {
    let harnesses: BTreeSet<_> = run.governed().map(|(harness, _)| harness.name()).collect();
    let is_installed = |harness: &&HarnessName| process::find(harness.spec().driver.program()).is_some();
    let titles: Vec<_> = harnesses.iter().filter(is_installed).map(|harness| harness.title()).collect();
    if !titles.is_empty() {
        audience.announce(&titles);
    }
    let files = Files::default();
    for harness in harnesses {
        let driver = harness.spec().driver;
        // With no trust of its own to ask, trust in the project's policy stands in.
        let is_trusted = driver.trusts(run.environment, &files).unwrap_or(run.project.is_some());
        let inquest = Inquest { harness, environment: run.environment, is_trusted, limit, audience };
        for profile in driver.profiles(run.environment, &files) {
            inquest.hold(profile.as_deref(), diagnosis);
        }
    }
    finding::sort(&mut diagnosis.findings);
}

/// The questions to one harness.
struct Inquest<'a> {
    harness: HarnessName,
    environment: &'a Environment,
    is_trusted: bool,
    limit: Duration,
    audience: &'a dyn Audience,
}

impl Inquest<'_> {
    fn hold(&self, profile: Option<&str>, diagnosis: &mut Diagnosis) {
        let Diagnosis { verdicts, withheld, findings, sessions } = diagnosis;
        let granted = verdicts.iter_mut().map(|row| (row, Wish::Granted));
        let mut rows: Vec<(&mut Verdict, Wish)> =
            granted.chain(withheld.iter_mut().map(|row| (row, Wish::Withheld))).collect();
        rows.retain(|(row, _)| row.place.harness == self.harness && row.place.profile.as_deref() == profile);
        let names: BTreeSet<_> = rows.iter().filter_map(|(row, _)| row.place.agent.clone()).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();

        let Sightings { main, agents } = match self.visit(profile, &names) {
            Ok(sightings) => sightings,
            Err(reason) => {
                rows.iter_mut().for_each(|(row, _)| judge::doubt(row, &reason));
                // Otherwise a row already gives it as its reason.
                if rows.iter().all(|(row, _)| row.answer.doubt().is_none()) {
                    findings.push(reason.level(Level::Warning).harness(self.harness.key()));
                }
                return;
            }
        };
        let note = (!self.is_trusted).then(|| self.ran_elsewhere());
        let has_files =
            configuration_around(self.harness, &self.environment.project, self.environment).is_some();
        let judge =
            Judge { driver: self.harness.spec().driver, elsewhere: note.as_ref().filter(|_| has_files) };
        let of_agents = names.iter().map(|name| Some(*name)).zip(agents);
        for (agent, sighting) in [(None, Sighting::Offered(main))].into_iter().chain(of_agents) {
            for (row, wish) in rows.iter_mut().filter(|(row, _)| row.place.agent.as_deref() == agent) {
                judge.settle(row, *wish, &sighting);
            }
            if let Sighting::Offered(mut offered) = sighting {
                offered.deferred.retain(|name| !judge.driver.vocabulary().implicit.contains(&name.as_str()));
                let (profile, agent) = (profile.map(str::to_owned), agent.map(str::to_owned));
                sessions.push(Session { harness: self.harness, profile, agent, offered });
            }
        }
        findings.extend(note);
    }

    fn visit(&self, profile: Option<&str>, agents: &[&str]) -> Result<Sightings, Finding> {
        let Self { harness, environment, is_trusted, limit, audience } = *self;
        let name = harness.spec().driver.program();
        let Some(program) = process::find(name) else {
            let finding = driver::refusal(harness.title(), &format!("{name} is not on PATH"));
            return Err(finding.help("run the doctor where you start the harness"));
        };
        let visit = Visit { harness, profile, program: &program, environment, is_trusted, agents, limit };
        visit.make(audience)
    }

    fn ran_elsewhere(&self) -> Finding {
        let title = self.harness.title();
        let message = format!("this folder is not trusted yet, so {title} ran in an empty one");
        let help = match self.harness.spec().driver.trusts(self.environment, &Files::default()) {
            Some(_) => format!("to have the project's files count, start {title} here and trust the folder"),
            None => {
                "to have the project's files count, give it a policy and `reconcile trust` that".to_owned()
            }
        };
        let finding = Finding::note(Code::LiveElsewhere, message).at(&self.environment.project);
        finding.help(help).harness(self.harness.key())
    }
}

/// A project's configuration for the harness, in this folder or above it. Instructions give no tools.
fn configuration_around(
    harness: HarnessName,
    folder: &Utf8Path,
    environment: &Environment,
) -> Option<Utf8PathBuf> {
    let homes = [Some(environment.home.clone()), crate::system::environment::own_home()];
    let homes: Vec<_> = homes.iter().flatten().map(|home| disk::canonical(home)).collect();
    let spec = harness.spec();
    let signs = || spec.project_signs.iter().filter(|sign| !sign.ends_with(".md"));
    let folders = folder.ancestors().filter(|folder| !homes.iter().any(|home| home == folder));
    folders.flat_map(|folder| signs().map(move |sign| folder.join(sign))).find(|path| path.exists())
}
