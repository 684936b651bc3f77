//! The start of a session: repair drift, start index work, and say in one line what is wrong.

use std::time::Duration;

use super::{Call, package, repairs};
use crate::codegraph::{self, Started};
use crate::document::Slot;
use crate::engine::plan::{Action, Change, Edit, Purpose, Reason};
use crate::harness::HarnessName;
use crate::harness::claude::{self, ClaudeHooks};
use crate::run::Run;
use crate::system::finding::{self, Code, Finding, Level};

/// Whoever holds a lock for longer is either doing our work or stuck.
const PATIENCE: Duration = Duration::from_millis(700);
const LONGEST_CAUSE: usize = 240;

#[derive(Default)]
pub struct Opening {
    pub notice: Option<String>,
    pub is_warning: bool,
    pub work: Option<Started>,
    /// Whether that work makes an index where there is none to use yet.
    pub builds: bool,
}

pub fn run(call: &Call) -> Opening {
    if call.input.source.as_deref().is_some_and(|source| matches!(source, "reload" | "compact")) {
        return Opening::default();
    }
    let mut run = match Run::new(&call.environment, call.selection, Purpose::Converge) {
        Ok(run) => run,
        Err(refusal) => return summarise(call, &[], vec![refusal.finding]),
    };
    // A hook stays in a harness that the policy has stopped listing.
    if !run.policy.governs(call.harness) {
        return Opening::default();
    }
    if call.environment.by_package
        && let Err(finding) = package::admit(call, &run)
    {
        return summarise(call, &[], vec![finding]);
    }
    // Another harness is repaired too, so that it is right before it starts, but only once the user has applied to it.
    let mut managed = run.managed();
    managed.retain(|name| !run.was_restored(*name) && !run.is_left_to_its_plugin(*name));
    let is_repaired = |name: &HarnessName| *name == call.harness || managed.contains(name);
    let found = run.harnesses.iter().map(|harness| harness.name());
    let untouched: Vec<_> = found.filter(|name| !is_repaired(name) && !run.was_restored(*name)).collect();
    let due_locks = run.due_locks(&untouched);
    run.harnesses.retain(|harness| is_repaired(&harness.name()));
    let is_wanted = call.environment.by_package || managed.contains(&call.harness);
    if run.was_restored(call.harness) || (!is_wanted && was_removed(&run, call.harness)) {
        return Opening::default();
    }
    run.hook = Some(call.harness);
    let plan = run.apply(PATIENCE);
    let due = codegraph::due(&run, &[call.harness]);
    let mut findings = plan.findings;
    findings.retain(|finding| finding.level == Level::Error || !run.follows_from_a_hold(finding));
    findings.extend(due_locks);
    findings.extend(due.findings.iter().cloned());
    let work = due.start(&call.environment).map_err(|finding| findings.push(finding)).ok().flatten();
    let builds = work.is_some() && due.steps.iter().any(|step| step.builds());
    Opening { work, builds, ..summarise(call, &plan.changes, findings) }
}

/// A harness that has been running since before its hook was pruned still calls it.
fn was_removed(run: &Run, harness: HarnessName) -> bool {
    if harness == claude::NAME && ClaudeHooks::find(run.environment).exist() {
        return false;
    }
    let plan = run.plan();
    let mut edits =
        plan.changes.iter().filter(|change| change.harness == harness.key()).flat_map(|change| &change.edits);
    edits.any(|edit| edit.is_glue && edit.action == Action::Add)
}

fn summarise(call: &Call, changes: &[Change], mut findings: Vec<Finding>) -> Opening {
    let is_registered = |finding: &Finding| {
        finding.code == Code::ServerMissing
            && call.input.servers.iter().any(|server| finding.server.as_ref() == Some(server))
    };
    // The hook runs, so whatever was said of its being found is moot.
    let is_moot = |finding: &Finding| finding.code == Code::HookUnreachable || is_registered(finding);
    findings.retain(|finding| finding.level < Level::Note && !is_moot(finding));
    findings.retain(|finding| {
        finding.level == Level::Error
            || finding.harness.as_ref().is_none_or(|harness| harness == call.harness.key())
    });
    finding::sort(&mut findings);
    findings.sort_by_key(|finding| (finding.level, finding.code != Code::ProgramMissing));
    findings.dedup_by(|a, b| a.code == Code::ProgramMissing && a.code == b.code && a.program == b.program);
    let mut parts = repairs::describe(call, changes);
    let is_unguarded = call.harness == claude::NAME && changes.iter().any(narrows_permissions);
    if is_unguarded {
        parts.push(
            "this session runs without the repaired permissions, deny rules included, so restart it"
                .to_owned(),
        );
    }
    parts.extend(findings.first().map(|finding| in_one_line(call, finding)));
    parts.extend((findings.len() > 1).then(|| format!("run `reconcile` for {} more", findings.len() - 1)));
    let notice = (!parts.is_empty()).then(|| format!("reconcile: {}", parts.join("; ")));
    let notice = notice.map(|notice| package::with_path(call, notice));
    Opening { notice, is_warning: is_unguarded || !findings.is_empty(), ..Opening::default() }
}

/// Claude Code has read its permissions before it runs a hook. Only a new `allow` is safe to go without.
fn narrows_permissions(change: &Change) -> bool {
    let narrows = |edit: &Edit| {
        let (Slot::Key { path } | Slot::Member { path, .. }) = &edit.slot else { return false };
        let only_allows = *path == ["permissions", "allow"] && edit.action == Action::Add;
        path.first().is_some_and(|key| key == "permissions") && edit.reason == Reason::Rule && !only_allows
    };
    change.harness == claude::NAME.key() && change.edits.iter().any(narrows)
}

fn in_one_line(call: &Call, finding: &Finding) -> String {
    let place = finding.place().map(|place| call.voice.plain(&place) + ": ").unwrap_or_default();
    let cause: String = call.voice.words(&finding.message).chars().take(LONGEST_CAUSE).collect();
    let help = finding.help.as_ref().map(|help| format!(" ({})", call.voice.plain(help))).unwrap_or_default();
    format!("{place}{cause}{help}")
}
