//! Briefs: the desired state for one piece of delegated work, checked before it and verified after.

mod child;
mod config;
mod echo;
mod gate;
mod git;
pub mod guard;
mod ignores;
mod lanes;
pub mod language;
mod lean_ctx;
mod preflight;
mod prompt;
mod record;
mod removals;
pub mod report;
mod repository;
mod scope;
mod shell;
mod snapshot;
mod verify;

use camino::{Utf8Path, Utf8PathBuf};

use crate::system::disk;
use crate::system::environment::{self, Environment};
use crate::system::finding::{Code, Finding, Level};
use language::Lane;
use lean_ctx::LeanCtx;
use prompt::Prompt;
use record::Record;
use report::{Account, Report, Verdict};

/// The git checkout that briefs are about.
pub struct Checkout<'a> {
    environment: &'a Environment,
    root: Utf8PathBuf,
}

impl<'a> Checkout<'a> {
    pub fn find(environment: &'a Environment) -> Result<Self, Finding> {
        Ok(Self { environment, root: git::root(&environment.project)? })
    }

    /// The preflight. Briefs that are checked together share a record, and so are verified as lanes.
    pub fn check(&self, files: &[String]) -> Result<Report, Finding> {
        refuse_in_child()?;
        let lanes = self.load(files)?;
        let lanes: Vec<_> = lanes.iter().collect();
        let mut report = self.inspect(&lanes);
        if !fails(&report.findings) {
            let earlier =
                lanes.iter().find_map(|lane| Record::load(&self.root, self.state(), &lane.path).ok()?);
            let record = Record::make(&self.root, self.state(), &lanes)?;
            report.findings.extend(earlier.and_then(|earlier| record.supersedes(&earlier)));
            report.briefs.iter_mut().for_each(|account| account.record = Some(record.id.clone()));
        }
        Ok(report)
    }

    pub fn render(&self, file: &str) -> Result<Report, Finding> {
        let lane = Lane::load(&self.path(file)?)?;
        let mut report = self.inspect(&[&lane]);
        if fails(&report.findings) {
            return Ok(report);
        }
        let is_current =
            |record: &Record| record.briefs.get(&lane.path).is_some_and(|text| **text == *lane.file.text);
        let record = Record::load(&self.root, self.state(), &lane.path)?.filter(is_current);
        if record.is_none() {
            let finding =
                Finding::warning(Code::RecordMissing, "this text of the brief has not been checked");
            report
                .findings
                .push(finding.at(&lane.path).help("run `reconcile brief check` before the work starts"));
        }
        let (id, lean_ctx) = (prompt::fresh_id(&lane.brief), LeanCtx::find(&self.root));
        let (brief, root, is_recorded) = (&lane.brief, self.root.as_path(), record.is_some());
        let prompt = Some(Prompt { brief, root, id: &id, lean_ctx: lean_ctx.as_ref(), is_recorded }.render());
        let record = record.map(|record| record.id);
        report.briefs =
            vec![Account { prompt, record, agent_id: Some(id), ..Account::new(&lane, Verdict::Ready) }];
        Ok(report)
    }

    fn state(&self) -> &Utf8Path {
        &self.environment.state
    }

    fn path(&self, file: &str) -> Result<Utf8PathBuf, Finding> {
        let path = self.environment.expand(file);
        disk::resolve(&path).map_err(|error| Finding::io("read the brief", &path, &error))
    }

    /// In the order given, each once.
    fn paths(&self, files: &[String]) -> Result<indexmap::IndexSet<Utf8PathBuf>, Finding> {
        files.iter().map(|file| self.path(file)).collect()
    }

    fn load(&self, files: &[String]) -> Result<Vec<Lane>, Finding> {
        self.paths(files)?.iter().map(|path| Lane::load(path)).collect()
    }

    /// One unfit brief holds back all that are given with it.
    fn inspect(&self, lanes: &[&Lane]) -> Report {
        let findings: Vec<_> = lanes.iter().map(|lane| preflight::inspect(lane, lanes, &self.root)).collect();
        let others =
            if findings.iter().any(|found| fails(found)) { Verdict::Skipped } else { Verdict::Ready };
        let verdicts = findings.iter().map(|found| if fails(found) { Verdict::Rejected } else { others });
        let briefs = lanes.iter().zip(verdicts).map(|(lane, verdict)| Account::new(lane, verdict)).collect();
        Report { briefs, findings: findings.concat() }
    }
}

fn fails(findings: &[Finding]) -> bool {
    findings.iter().any(|finding| finding.level <= Level::Unmet)
}

/// A new record would make whatever the child has done the starting point.
fn refuse_in_child() -> Result<(), Finding> {
    match environment::is_on(environment::CHILD) {
        true => Err(Finding::error(Code::ChildDelegates, "a child cannot check or run briefs")
            .help("leave that to its parent")),
        false => Ok(()),
    }
}
