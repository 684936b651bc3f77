//! Whether each agent will be offered each MCP tool that the policy grants, and none that it
//! withholds. The harnesses judge their own files; this adds what depends on the machine, and writes nothing.

mod gate;
mod hooks;
mod http;
mod launch;
pub mod live;
mod probe;
mod programs;
mod stdio;
mod withheld;

use std::collections::HashMap;
use std::time::Duration;

use camino::Utf8Path;

use crate::engine::Files;
use crate::engine::plan::Plan;
use crate::harness::HarnessName;
use crate::harness::offers::{Answer, Offer, Server};
use crate::run::Run;
use crate::system::finding::{self, Code, Finding, Level};
use gate::Gate;
pub use launch::Launch;
pub use probe::Failure;
use probe::Probes;
use programs::Programs;

/// The findings of a plan that can mean that a row is missing from the table, that drift stays, or that a tool is gone.
const GAPS: [Code; 11] = [
    Code::ToolLost,
    Code::Contradiction,
    Code::Io,
    Code::MalformedFile,
    Code::RuleUnmatched,
    Code::HookUnreachable,
    Code::HooksOff,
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
pub type Ask<'a> = dyn Fn(&[(&str, &str)]) -> Result<Vec<String>, Failure> + 'a;

/// Knows a kind of server whose copies can shut each other out, which no harness's files show.
pub trait Specialist: Sync {
    /// The other methods are given only the servers that it knows.
    fn knows(&self, launch: &Launch) -> bool;

    /// Why the server would exit if it were started now.
    fn obstacle(&self, launch: &Launch) -> Option<Finding>;

    /// What will go wrong once these servers run side by side.
    fn clashes(&self, launches: &[(HarnessName, Launch)]) -> Vec<Finding>;

    /// Asks for the server's tools in a way that leaves nothing running.
    fn probe(&self, launch: &Launch, limit: Duration, ask: &Ask) -> Result<Vec<String>, Failure>;
}

impl Checkup<'_> {
    /// The server's command line, if it is one that the specialist knows.
    fn special<'s>(&self, server: &'s Server, project: &Utf8Path) -> Option<Launch<'s>> {
        Launch::of(server, project).filter(|launch| self.specialist.knows(launch))
    }
}

/// One row of the table. The fields are in the order of sorting.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    let can_start = |harness: HarnessName, server: &Server| {
        let Some(launch) = Launch::of(server, project) else { return Ok(()) };
        let mut obstacle = programs.obstacle(&launch, gate.admits(harness, server));
        if obstacle.is_none() && checkup.specialist.knows(&launch) {
            obstacle = checkup.specialist.obstacle(&launch);
        }
        obstacle.map_or(Ok(()), |finding| Err(finding.server(&server.name)))
    };
    let startable = servers
        .iter()
        .filter(|(harness, server)| gate.admits(*harness, server) && can_start(*harness, server).is_ok());
    let startable = startable.map(|(_, server)| server);
    let probes = Probes::run(startable.filter(|_| checkup.probe), project, checkup);

    let verdict = |(place, server): (Place, Result<Server, Finding>)| {
        let judge = |server: &Result<Server, Finding>| {
            // No remedy for the files helps if there is no such tool.
            let started = servers.iter().filter(|(harness, _)| *harness == place.harness);
            let absent = || probes.absent(started.map(|(_, server)| server), &place.tool);
            let server = server.as_ref().map_err(|cause| absent().unwrap_or_else(|| cause.clone()))?;
            can_start(place.harness, server).and_then(|()| probes.check(server, &place.tool))
        };
        let cause = judge(&server).err().map(|cause| match planned.get(&place).map(judge) {
            Some(Ok(())) => cause.help(format!("run {}", checkup.apply)),
            Some(Err(next)) if (next.code, &next.path) != (cause.code, &cause.path) => cause
                .help(format!("run {}, then ask again: another cause lies behind this one", checkup.apply)),
            _ => cause,
        });
        let answer = match (cause, &server) {
            (Some(cause), _) => Answer::Unmet(cause),
            (None, Ok(server)) if checkup.probe && !gate.admits(place.harness, server) => {
                Answer::Unknown(gate::not_started(&format!("the {} server", server.name)).at(&server.file))
            }
            (None, Ok(server)) => probes.trouble(server).map_or(Answer::Met, Answer::Unknown),
            (None, Err(_)) => Answer::Met,
        };
        Verdict::new(place, Vec::new(), answer)
    };
    let verdicts: Vec<_> = live.into_iter().map(verdict).collect();

    for (harness, server) in &servers {
        let mut trouble = can_start(*harness, server).err().or_else(|| probes.trouble(server));
        let has_requirement =
            Launch::of(server, project).is_some_and(|launch| programs.asks_version(&launch));
        if trouble.is_none() && (checkup.probe || has_requirement) && !gate.admits(*harness, server) {
            trouble = Some(gate::not_started(&format!("the {} server", server.name)).at(&server.file));
        }
        findings.extend(trouble.map(|finding| finding.harness(harness.key())));
    }
    let special =
        servers.iter().filter_map(|(harness, server)| Some((*harness, checkup.special(server, project)?)));
    findings.extend(checkup.specialist.clashes(&special.collect::<Vec<_>>()));
    findings.extend(hooks::missing(&plan, checkup.apply));
    findings.extend(run.missing_harnesses());
    findings.extend(run.holds());
    findings.extend(run.changed_since_trusted());
    findings.extend(programs.remarks(&gate).into_iter().chain(run.inert.clone()));
    let causes = || verdicts.iter().filter_map(|verdict| verdict.answer.cause());
    findings.retain(|finding| !causes().any(|cause| covers(cause, finding)));
    finding::sort(&mut findings);
    Diagnosis {
        verdicts,
        withheld: withheld::verdicts(run, &files, &applied, checkup.apply),
        findings,
        sessions: Vec::new(),
    }
}

/// Whether a finding would only repeat a cause.
fn covers(cause: &Finding, finding: &Finding) -> bool {
    if finding.path.is_none() {
        return finding.code == cause.code && finding.program.is_some() && finding.program == cause.program;
    }
    let is_same_fault = finding.code == cause.code && finding.server == cause.server;
    finding.path == cause.path && (finding.level == Level::Error || is_same_fault)
}

fn offers(run: &Run, files: &Files) -> Vec<(Place, Result<Server, Finding>)> {
    let mut all = Vec::new();
    for (harness, rules) in run.governed() {
        for Offer { profile, agent, tool, server } in harness.offers(rules, files) {
            all.push((Place { harness: harness.name(), profile, agent, tool }, server));
        }
    }
    all.sort_by(|a, b| a.0.cmp(&b.0));
    all.dedup_by(|a, b| a.0 == b.0);
    all
}

/// Each server that a harness would start for the policy, once.
fn servers(
    run: &Run,
    files: &Files,
    offers: &[(Place, Result<Server, Finding>)],
) -> Vec<(HarnessName, Server)> {
    let offered = offers.iter().filter_map(|(place, server)| Some((place.harness, server.clone().ok()?)));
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
