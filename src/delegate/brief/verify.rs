//! Judges finished work: the scope first, since a gate may write files, and then each gate.

use camino::Utf8Path;

use super::language::{self, Lane};
use super::record::Record;
use super::report::{Account, Report, Verdict};
use super::scope::{self, Scope};
use super::snapshot::Snapshot;
use super::{Checkout, fails, gate, removals};
use crate::document::text;
use crate::system::finding::{Code, Finding};

impl Checkout<'_> {
    /// `record`, if given, is the id that the preflight printed.
    pub fn verify(&self, files: &[String], id: Option<&str>) -> Result<Report, Finding> {
        let mut groups: Vec<(Record, Vec<_>)> = Vec::new();
        for path in self.paths(files)? {
            let record = Record::load(&self.root, self.state(), &path)?.ok_or_else(|| unrecorded(&path))?;
            match groups.iter_mut().find(|(known, _)| known.id == record.id) {
                Some((_, paths)) => paths.push(path),
                None => groups.push((record, vec![path])),
            }
        }
        let mut report = Report::default();
        for (record, paths) in groups {
            let lanes = record.lanes()?;
            let lanes: Vec<_> = lanes.iter().collect();
            let asked = lanes.iter().filter(|lane| paths.contains(&lane.path));
            match id.filter(|id| *id != record.id) {
                None => {
                    let accounts = asked.map(|lane| Account::new(lane, Verdict::Ready)).collect();
                    self.judge(&record, &lanes, accounts, &mut report)?;
                }
                // Its gate is not to be trusted either, so none is run.
                Some(id) => {
                    let message =
                        format!("the record is {}, not {id}: someone has made a new one since", record.id);
                    let finding = Finding::unmet(Code::RecordReplaced, message).at(&paths[0]);
                    report.findings.push(finding.help("review the brief and the work with `git diff`"));
                    report.briefs.extend(asked.map(|lane| Account::new(lane, Verdict::Rejected)));
                }
            }
        }
        Ok(report)
    }

    /// Turns each account that is still `Ready` into a verdict. `lanes` are all those of the record.
    pub(super) fn judge(
        &self,
        record: &Record,
        lanes: &[&Lane],
        mut accounts: Vec<Account>,
        report: &mut Report,
    ) -> Result<(), Finding> {
        let root = self.root.as_path();
        let reconfigured = reconfigured(root, record)?;
        if !reconfigured.is_empty() {
            // The gate may call git, and so run whatever the configuration names now.
            for account in &mut accounts {
                account.record = Some(record.id.clone());
                account.verdict = Verdict::Rejected;
            }
            report.briefs.extend(accounts);
            report.findings.extend(reconfigured);
            return Ok(());
        }
        let take = |earlier| {
            Snapshot::take(root, self.state(), lanes.iter().flat_map(|lane| lane.brief.files()), earlier)
        };
        let after = take(&record.snapshot)?;
        let scope = Scope { root, lanes, before: &record.snapshot, after: &after };
        let changes = scope.changes();
        let mut findings = scope.judge(&changes)?;
        findings.extend(lanes.iter().filter_map(|lane| rewritten(lane)));
        findings.extend(removals::review(root, record, &changes));
        let is_in_scope = !fails(&findings);

        for account in &mut accounts {
            let Some(lane) = lanes.iter().find(|lane| lane.path == account.path) else { continue };
            account.record = Some(record.id.clone());
            account.changes =
                changes.iter().filter(|change| lane.brief.owns(&change.path)).cloned().collect();
            if account.verdict == Verdict::Ready {
                let (gate, failure) = gate::run(lane, root)?;
                account.verdict =
                    if is_in_scope && gate.passed { Verdict::Accepted } else { Verdict::Rejected };
                account.gate = Some(gate);
                findings.extend(failure);
            }
        }
        if accounts.iter().any(|account| account.gate.is_some()) {
            let written = Scope { before: &after, after: &take(&after)?, ..scope }.changes();
            let names: Vec<_> = written.iter().map(|change| &change.path).collect();
            let finding =
                Finding::warning(Code::GateWrote, format!("the gate itself changed {}", scope::some(&names)));
            let help = "check that no edit was lost to it. Have git ignore what is only output, or another verification counts it as the child's";
            findings.extend((!names.is_empty()).then(|| finding.help(help)));
        }
        report.briefs.extend(accounts);
        report.findings.extend(findings);
        Ok(())
    }
}

fn reconfigured(root: &Utf8Path, record: &Record) -> Result<Vec<Finding>, Finding> {
    let mut findings = Vec::new();
    for (name, keys) in record.snapshot.reconfigured(root)? {
        let mut message = format!("git's configuration ({name}, or another file that git reads) was changed");
        if !keys.is_empty() {
            message += &format!(": {}", scope::some(&Vec::from_iter(keys)));
        }
        let help = "it can make git run programs, so no file was judged and no gate was run. Find the change with `git config --list --show-origin`, take it back and verify again";
        findings.push(Finding::unmet(Code::OutOfScope, message).at(&root.join(name)).help(help));
    }
    Ok(findings)
}

fn unrecorded(path: &Utf8Path) -> Finding {
    match language::read(path) {
        Err(error) => Finding::io("read the brief", path, &error),
        Ok(_) => Finding::error(Code::RecordMissing, "this checkout has no record for the brief")
            .at(path)
            .help("run `reconcile brief check` before the work starts"),
    }
}

fn rewritten(lane: &Lane) -> Option<Finding> {
    let now = language::read(&lane.path).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let finding = Finding::unmet(Code::BriefChanged, "the brief was changed or removed after its check")
        .at(&lane.path)
        .help("the work was judged by the brief as it was checked; put that text back");
    now.is_none_or(|now| text::without_bom(&now) != &*lane.file.text).then_some(finding)
}
