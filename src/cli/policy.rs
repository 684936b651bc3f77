//! `reconcile policy`.

use super::{Context, Status};
use crate::engine::plan::Purpose;
use crate::policy::project;
use crate::report::policy::PolicyReport;
use crate::run::Run;
use crate::system::finding::{self, Level};

pub fn run(context: &Context) -> Status {
    let Context { environment, selection, console } = context;
    let run = Run::new(environment, selection, Purpose::Converge);
    let mut report = match &run {
        Ok(run) => {
            let project = run.project.as_ref().map(|project| &project.policy);
            let policies = match project::root_of(&run.choice.source, environment) {
                Some(_) => [project, None],
                None => [Some(&run.policy), project],
            };
            let findings = policies.iter().flatten().flat_map(|policy| &policy.findings).chain(&run.inert);
            let findings = findings.cloned().chain(run.locked_index()).collect();
            PolicyReport { heading: Some(run.heading()), policy: policies[0], project: policies[1], findings }
        }
        Err(refusal) => PolicyReport {
            heading: None,
            policy: None,
            project: None,
            findings: vec![refusal.finding.clone()],
        },
    };
    finding::sort(&mut report.findings);
    console.print(&report.render(&console.voice)).max(Status::of(&report.findings, Level::Error))
}
