//! Tries the draft out before anyone gets it: it must load, and plan nothing on this machine.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use camino::Utf8PathBuf;

use super::draft::Draft;
use super::{POLICY, Scene, carried, destination};
use crate::engine::plan::{Plan, Purpose, Reason};
use crate::harness::HarnessName;
use crate::harness::inventory::left_out;
use crate::policy::{Policy, Source};
use crate::run::{self, Part};
use crate::system::durable::{self, Access};
use crate::system::finding::{Code, Finding, Level, RuleId, count};

pub fn settle(scene: &Scene, draft: &mut Draft, in_force: &Policy) -> Result<(), Finding> {
    let unusable = |error: std::io::Error| {
        let folder = std::env::temp_dir().to_string_lossy().into_owned();
        Finding::io("try the policy out", folder.as_str().into(), &error)
            .help("set TMPDIR to a folder that can be written")
    };
    let stage = tempfile::tempdir().map_err(unusable)?;
    let folder = Utf8PathBuf::try_from(stage.path().join("export"))
        .map_err(|error| unusable(error.into_io_error()))?;
    durable::create_folder(&folder, Access::Private).map_err(unusable)?;
    destination::write(&folder, &draft.files().cloned().collect::<Vec<_>>())?;
    let mut tried = HashSet::new();
    loop {
        std::fs::write(folder.join(POLICY), draft.text()).map_err(unusable)?;
        let policy = match Policy::load(&Source::File(folder.join(POLICY)), scene.environment) {
            Ok(policy) => policy,
            Err(finding) => {
                let rule =
                    finding.line.and_then(|line| draft.rule_at(line)).ok_or_else(|| finding.clone())?;
                remove(draft, &rule, &finding.message);
                continue;
            }
        };
        let part = Part { policy: &policy, harnesses: scene.harnesses, bounds: None };
        let plan = run::plan(&[part], scene.ledger, Purpose::Check);
        let mut changed = false;
        for (rule, harnesses) in pruned(&plan, scene.exported) {
            changed |= tried.insert(rule.clone()) && carried::add(draft, in_force, &rule, &harnesses);
        }
        if !changed {
            draft.findings.extend(leftover(&plan));
            return Ok(());
        }
    }
}

fn remove(draft: &mut Draft, rule: &RuleId, why: &str) {
    draft.rules.retain(|other| other.id != *rule);
    draft.findings.push(left_out(&format!("the rule {rule}"), why).level(Level::Warning));
}

/// The earlier rules whose edits the plan takes back, each with the harnesses where it does.
fn pruned(plan: &Plan, among: &[HarnessName]) -> BTreeMap<RuleId, Vec<HarnessName>> {
    let mut pruned: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &harness in among {
        let changes = plan.changes.iter().filter(|change| change.harness == harness.key());
        let edits = changes.flat_map(|change| &change.edits).filter(|edit| edit.reason == Reason::Prune);
        for rule in edits.map(|edit| &edit.rule).collect::<BTreeSet<_>>() {
            pruned.entry(rule.clone()).or_default().push(harness);
        }
    }
    pruned
}

/// Whatever keeps the plan from being empty.
fn leftover(plan: &Plan) -> Vec<Finding> {
    let mut findings = Vec::new();
    for change in &plan.changes {
        let rules: BTreeSet<_> = change.edits.iter().map(|edit| edit.rule.to_string()).collect();
        let message = format!(
            "on this machine the exported policy would make {} here, because of {}",
            count(change.edits.len(), "edit"),
            Vec::from_iter(rules).join(", ")
        );
        let finding = Finding::warning(Code::PlanNotEmpty, message).at(&change.file.path);
        findings.push(finding.help("read its plan before you apply it here"));
    }
    for unmet in plan.findings.iter().filter(|finding| finding.level <= Level::Unmet) {
        let message = format!("on this machine the exported policy cannot be met: {}", unmet.message);
        let finding = Finding::warning(Code::PlanNotEmpty, message).help("its plan says more");
        findings.push(unmet.path.iter().fold(finding, |finding, path| finding.at(path)));
    }
    findings
}
