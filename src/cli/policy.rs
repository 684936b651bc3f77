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
    let mut report = PolicyReport::default();
    match &run {
        Ok(run) => {
            let project = run.project.as_ref().map(|project| &project.policy);
            (report.policy, report.project) = match project::root_of(&run.choice.source, environment) {
                Some(_) => (project, None),
                None => (Some(&run.policy), project),
            };
            report.heading = Some(run.heading());
            let own = report.policy.iter().chain(&report.project).flat_map(|policy| &policy.findings);
            report.findings = own.chain(&run.inert).cloned().chain(run.locked_index()).collect();
        }
        Err(refusal) => report.findings.push(refusal.finding.clone()),
    }
    finding::sort(&mut report.findings);
    console.print(&report.render(&console.voice)).max(Status::of(&report.findings, Level::Error))
}
