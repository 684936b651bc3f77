//! `brief run`: the lanes that wait for nothing run side by side and are verified, and so on until
//! none is left. No gate runs while a child is still writing.

use std::thread;

use super::child::{self, Transcript};
use super::guard::Terms;
use super::language::Lane;
use super::lean_ctx::LeanCtx;
use super::record::Record;
use super::report::{Account, Report, Verdict};
use super::{Checkout, fails, preflight, prompt, refuse_in_child};
use crate::delegate::pi::{self, Model, Pi};
use crate::system::finding::{Code, Finding};

struct Dispatcher<'a> {
    checkout: &'a Checkout<'a>,
    pi: Pi,
    /// From the command line; it outranks a brief's.
    model: Option<&'a Model>,
    lean_ctx: Option<LeanCtx>,
    announce: &'a dyn Fn(&str),
}

impl Checkout<'_> {
    pub fn run(
        &self,
        files: &[String],
        model: Option<&Model>,
        announce: &dyn Fn(&str),
    ) -> Result<Report, Finding> {
        refuse_in_child()?;
        let lanes = self.load(files)?;
        let mut waiting: Vec<_> = lanes.iter().collect();
        let mut report = self.inspect(&waiting);
        if fails(&report.findings) {
            return Ok(report);
        }
        let (pi, lean_ctx) = (Pi::find(self.environment)?, LeanCtx::find(&self.root));
        let dispatcher = Dispatcher { checkout: self, pi, model, lean_ctx, announce };
        let mut models: Vec<_> = lanes.iter().filter_map(|lane| dispatcher.model(lane)).collect();
        models.dedup();
        models.iter().try_for_each(|model| dispatcher.pi.check_key(model))?;

        report.briefs.clear();
        while !waiting.is_empty() {
            let (wave, rest): (Vec<&Lane>, _) =
                waiting.iter().partition(|lane| lane.awaited(&waiting).is_empty());
            waiting = rest;
            let wave: Vec<_> = wave.into_iter().filter(|lane| dispatcher.admit(lane, &mut report)).collect();
            if let Err(error) = dispatcher.wave(&wave, &mut report) {
                report.findings.push(error);
                report.briefs.extend(wave.iter().map(|lane| Account::new(lane, Verdict::Rejected)));
            }
        }
        report.briefs.sort_by_key(|account| lanes.iter().position(|lane| lane.path == account.path));
        Ok(report)
    }
}

impl Dispatcher<'_> {
    fn model(&self, lane: &Lane) -> Option<Model> {
        self.model.cloned().or_else(|| lane.brief.model.as_ref()?.parse().ok()).or_else(Model::of_caller)
    }

    /// Whether a lane whose turn has come can start. The lanes before it may have changed its files.
    fn admit(&self, lane: &Lane, report: &mut Report) -> bool {
        let is_awaited = |account: &&Account| lane.prerequisites().any(|path| path == account.path);
        let failed =
            report.briefs.iter().filter(is_awaited).find(|account| account.verdict != Verdict::Accepted);
        let (verdict, mut findings) = match failed.and_then(|account| account.path.file_name()) {
            Some(name) => {
                let finding =
                    Finding::unmet(Code::LaneSkipped, format!("not started, since {name} was not accepted"));
                (Verdict::Skipped, vec![finding.at(&lane.path).help("run it again once that one is")])
            }
            None => (Verdict::Rejected, preflight::inspect(lane, &[lane], &self.checkout.root)),
        };
        findings.retain(|finding| fails(std::slice::from_ref(finding)));
        let is_admitted = findings.is_empty();
        report.briefs.extend((!is_admitted).then(|| Account::new(lane, verdict)));
        report.findings.extend(findings);
        is_admitted
    }

    /// The record stays in memory, out of every child's reach.
    fn wave(&self, lanes: &[&Lane], report: &mut Report) -> Result<(), Finding> {
        if lanes.is_empty() {
            return Ok(());
        }
        let (root, state, pi) = (&self.checkout.root, self.checkout.state(), &self.pi);
        let record = Record::make(root, state, lanes)?;
        let mut accounts = Vec::new();
        thread::scope(|scope| {
            let mut children = Vec::new();
            for lane in lanes {
                let (id, model) = (prompt::fresh_id(&lane.brief), self.model(lane));
                (self.announce)(&format!("{}: started {id}", lane.name()));
                let (brief, lean_ctx) = (lane.brief.clone(), self.lean_ctx.clone());
                let terms = Terms { brief, root: root.clone(), id: id.clone(), lean_ctx };
                let dispatch = move || child::dispatch(pi, model.as_ref(), &lane.path, &terms, state);
                children.push((lane, id, scope.spawn(dispatch)));
            }
            for (lane, id, child) in children {
                let Transcript { said, blocked, failure, .. } =
                    child.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                let verdict = if failure.is_some() { Verdict::Rejected } else { Verdict::Ready };
                report.findings.extend(failure);
                let answer = said.iter().rfind(|reply| !reply.trim().is_empty());
                let answer = answer.map(|answer| pi::cap(answer.trim(), None));
                accounts.push(Account { agent_id: Some(id), answer, blocked, ..Account::new(lane, verdict) });
            }
        });
        self.checkout.judge(&record, lanes, accounts, report)
    }
}
