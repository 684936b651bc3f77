//! Whether each agent will be offered each MCP tool that the policy grants, and none that it
//! withholds. The harnesses judge their own files; this adds what depends on the machine, and writes nothing.

mod client;
mod gate;
mod hooks;
mod http;
mod judge;
mod launch;
mod listed;
pub mod live;
mod probe;
mod programs;
mod quote;
mod releases;
mod slips;
mod stdio;
mod withheld;

use std::collections::HashMap;
use std::time::Duration;

use camino::Utf8Path;

use crate::document::front_matter::Header;
use crate::engine::Files;
use crate::engine::plan::{Change, Plan};
use crate::harness::HarnessName;
use crate::harness::offers::{Answer, Offer, Server};
use crate::run::Run;
use crate::system::finding::{self, Code, Finding, Level};
pub use client::{Failure, Listing};
use gate::Gate;
use judge::Judge;
pub use launch::Launch;
use probe::Probes;
use programs::Programs;
pub use releases::doubt_the_untested;

/// The findings of a plan that can mean that a row is missing from the table, that drift stays, or that a tool is gone.
const GAPS: [Code; 15] = [
    Code::NameUnmatched,
    Code::SkillOff,
    Code::ToolCase,
    Code::ToolLost,
    Code::Contradiction,
    Code::Io,
    Code::MalformedFile,
    Code::RuleUnmatched,
    Code::HookUnreachable,
    Code::HooksOff,
    Code::VariableWrittenOut,
    Code::PermissionsOff,
    Code::NoStandby,
    Code::SettingsVoid,
    Code::RowConflict,
];

const ASK_LIVE: &str = "ask the harness itself with `reconcile doctor --live`";

#[derive(Debug, Default)]
pub struct Diagnosis {
    /// The tools that the policy grants, sorted by harness, profile, agent and tool.
    pub verdicts: Vec<Verdict>,
    /// Those that it removes or hides, sorted likewise.
    pub withheld: Vec<Verdict>,
    /// What is worth saying besides the causes.
    pub findings: Vec<Finding>,
    /// Those that answered `--live`.
    pub sessions: Vec<live::Session>,
}

#[derive(Debug)]
pub struct Verdict {
    pub place: Place,
    /// The names and wildcards that a withheld tool's glob covers, and the policy gives all the same.
    pub spared: Vec<String>,
    pub answer: Answer,
    pub evidence: live::Evidence,
}

impl Diagnosis {
    pub fn answers(&self) -> impl Iterator<Item = &Answer> {
        self.verdicts.iter().chain(&self.withheld).map(|verdict| &verdict.answer)
    }
}

impl Verdict {
    /// A cause fails the run and a doubt does not, whatever each would do in a plan.
    fn new(place: Place, spared: Vec<String>, answer: Answer) -> Self {
        let harness = place.harness.key();
        let answer = match answer {
            Answer::Met => Answer::Met,
            Answer::Unmet(cause) => {
                let level = cause.level.min(Level::Unmet);
                Answer::Unmet(cause.level(level).harness(harness))
            }
            Answer::Unknown(doubt) => {
                let help =
                    doubt.help.as_ref().map_or(ASK_LIVE.to_owned(), |help| format!("{help}; or {ASK_LIVE}"));
                Answer::Unknown(doubt.level(Level::Warning).harness(harness).help(help))
            }
        };
        Self { place, spared, answer, evidence: live::Evidence::Files }
    }
}

pub struct Checkup<'a> {
    pub probe: bool,
    /// For each program and each server.
    pub limit: Duration,
    /// How to say "apply this policy to these files".
    pub apply: &'a str,
    pub specialist: &'a dyn Specialist,
}

/// Starts a server with these variables on top of its own, and lists its tools.
pub type Ask<'a> = dyn Fn(&[(&str, &str)]) -> Result<Listing, Failure> + 'a;

/// Knows a kind of server whose copies can shut each other out, which no harness's files show.
pub trait Specialist: Sync {
    /// The other methods are given only the servers that it knows.
    fn knows(&self, launch: &Launch) -> bool;

    /// Why the server would exit if it were started now.
    fn obstacle(&self, launch: &Launch) -> Option<Finding>;

    /// What will go wrong once these servers run side by side.
    fn clashes(&self, launches: &[(HarnessName, Launch)]) -> Vec<Finding>;

    /// Asks for the server's tools in a way that leaves nothing running.
    fn probe(&self, launch: &Launch, limit: Duration, ask: &Ask) -> Result<Listing, Failure>;
}

impl Checkup<'_> {
    /// The server's command line, if it is one that the specialist knows.
    fn special<'s>(&self, server: &'s Server, project: &Utf8Path) -> Option<Launch<'s>> {
        Launch::of(server, project).filter(|launch| self.specialist.knows(launch))
    }
}

/// One row of the table. The fields are in the order of sorting.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub harness: HarnessName,
    pub profile: Option<String>,
    /// None for the main session.
    pub agent: Option<String>,
    pub tool: String,
}

pub fn diagnose(run: &Run, checkup: &Checkup) -> Diagnosis {
    let plan = run.plan();
    let mut findings: Vec<_> =
        plan.findings.iter().filter(|finding| GAPS.contains(&finding.code)).cloned().collect();
    if plan.is_void() {
        return Diagnosis { findings, ..Diagnosis::default() };
    }
    let files = Files::default();
    let live = offers(run, &files);
    let applied = once_applied(&files, &plan);
    let planned: HashMap<_, _> = offers(run, &applied).into_iter().collect();
    let servers = servers(run, &files, &live);

    let project = &run.environment.project;
    let requires = run.requires();
    let programs = Programs::new(&requires, checkup.limit);
    let gate = Gate::new(run, &plan, &files);
    let probes = Probes::run([].into_iter(), project, checkup);
    let mut judge = Judge { checkup, project, gate: &gate, programs: &programs, servers: &servers, probes };
    if checkup.probe {
        judge.probe();
    }
    let mut verdicts = Vec::new();
    for (place, offer) in live {
        let answer = judge.answer(place.harness, &offer, planned.get(&place));
        verdicts.push(Verdict::new(place, Vec::new(), answer));
    }
    verdicts.extend(undelivered(&verdicts, planned.keys(), &plan, checkup.apply));
    verdicts.sort_by(|a, b| a.place.cmp(&b.place));

    for (harness, server) in &servers {
        findings.extend(judge.trouble(*harness, server).map(|finding| finding.harness(harness.key())));
    }
    let special =
        servers.iter().filter_map(|(harness, server)| Some((*harness, checkup.special(server, project)?)));
    findings.extend(checkup.specialist.clashes(&special.collect::<Vec<_>>()));
    findings.extend(slips::hidden_in_vain(run, &servers, &judge.probes));
    findings.extend(slips::unset_variables(run));
    findings.extend(hooks::missing(&plan, checkup.apply));
    findings.extend(run.missing_harnesses());
    findings.extend(run.holds());
    findings.extend(run.changed_since_trusted());
    findings.extend(programs.remarks(&gate).into_iter().chain(run.inert.clone()));
    let causes = || verdicts.iter().filter_map(|verdict| verdict.answer.cause());
    findings.retain(|finding| !causes().any(|cause| covers(cause, finding)));
    finding::sort(&mut findings);
    let withheld = withheld::verdicts(run, &files, &applied, checkup.apply);
    Diagnosis { verdicts, withheld, findings, sessions: Vec::new() }
}

/// Whether a finding would only repeat a cause.
fn covers(cause: &Finding, finding: &Finding) -> bool {
    if finding.path.is_none() {
        let is_same_program = finding.program.is_some() && finding.program == cause.program;
        let is_same_server = finding.server.is_some() && finding.server == cause.server;
        return finding.code == cause.code && (is_same_program || is_same_server);
    }
    let is_same_fault = finding.code == cause.code && finding.server == cause.server;
    finding.path == cause.path && (finding.level == Level::Error || is_same_fault)
}

fn offers(run: &Run, files: &Files) -> Vec<(Place, Offer)> {
    let mut all = Vec::new();
    for (harness, rules) in run.governed() {
        for offer in harness.offers(rules, files) {
            let (profile, agent, tool) = (offer.profile.clone(), offer.agent.clone(), offer.tool.clone());
            all.push((Place { harness: harness.name(), profile, agent, tool }, offer));
        }
    }
    all.sort_by(|a, b| a.0.cmp(&b.0));
    all.dedup_by(|a, b| a.0 == b.0);
    all
}

/// Each server that a harness would start for the policy, once.
fn servers(run: &Run, files: &Files, offers: &[(Place, Offer)]) -> Vec<(HarnessName, Server)> {
    let offered = offers.iter().flat_map(|(place, offer)| {
        let needed = offer.prerequisites.iter().map(|(server, _)| server);
        offer.server.iter().chain(needed).map(|server| (place.harness, server.clone()))
    });
    let named = run.governed().flat_map(|(harness, rules)| {
        let servers = harness.servers(rules, files);
        servers.into_iter().map(|server| (harness.name(), server))
    });
    let mut servers = Vec::new();
    for server in offered.chain(named) {
        if !servers.contains(&server) {
            servers.push(server);
        }
    }
    servers
}

fn once_applied(files: &Files, plan: &Plan) -> Files {
    // Only a file that has been read is replaced.
    for change in &plan.changes {
        files.read(&change.file.path, change.document.format()).ok();
    }
    files.with(&plan.changes.iter().map(|change| (change.file.real.as_str(), &change.document)).collect())
}

/// An agent whose file is missing is in no listing, and would drop out of the table in silence.
fn undelivered<'a>(
    known: &[Verdict],
    planned: impl Iterator<Item = &'a Place>,
    plan: &Plan,
    apply: &str,
) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    for place in planned.filter(|place| known.iter().all(|verdict| verdict.place != **place)) {
        let Some(agent) = &place.agent else { continue };
        let mut created = plan.changes.iter().filter(|change| !change.file.document.exists());
        if let Some(change) =
            created.find(|change| change.harness == place.harness.key() && defines(change, agent))
        {
            let cause = Finding::unmet(Code::AgentNotLoaded, format!("the file of {agent} is missing"));
            let cause = cause.at(&change.file.path).harness(place.harness.key()).help(format!("run {apply}"));
            verdicts.push(Verdict::new(place.clone(), Vec::new(), Answer::Unmet(cause)));
        }
    }
    verdicts
}

fn defines(change: &Change, agent: &str) -> bool {
    let name = Header::parse(change.document.text()).and_then(|header| header.scalar("name"));
    name.or(change.file.path.file_stem()) == Some(agent)
}
