//! Describes today's files as a policy whose plan is empty. The planner itself is the judge: a rule
//! that would edit a file, or cannot be met, gives way to one that says less.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};

use camino::{Utf8Path, Utf8PathBuf};

use super::draft::{Base, Draft, Section};
use super::{agents, servers};
use crate::engine::ledger::Ledger;
use crate::engine::plan::{Plan, Purpose, Reason};
use crate::engine::{Bounds, Files};
use crate::harness::{Harness, HarnessName};
use crate::policy::git::Cached;
use crate::policy::{Choice, Policy, Source, builtin};
use crate::run::{self, Part};
use crate::system::durable::Access;
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding, Level, RuleId, count};

pub struct Scene<'a> {
    pub environment: &'a Environment,
    pub ledger: &'a Ledger,
    /// All that a run of the policy would govern, even if only some are described.
    pub harnesses: &'a [Box<dyn Harness>],
    /// Set for a project's policy.
    pub bounds: Option<&'a Bounds>,
}

/// A rule that stands in the way of an empty plan.
struct Objection<'a> {
    rule: Option<&'a RuleId>,
    harness: Option<&'a str>,
    file: Option<&'a Utf8Path>,
}

impl Scene<'_> {
    pub fn describe(&self, described: &[HarnessName]) -> Result<(String, Vec<Finding>), Finding> {
        let (files, mut findings) = (Files::default(), Vec::new());
        let (mut entries, mut lists) = (Vec::new(), Vec::new());
        for harness in self.harnesses.iter().filter(|harness| described.contains(&harness.name())) {
            let live = harness.describe(&files);
            entries.extend(servers::entries(harness.name(), &live));
            lists.extend(agents::entries(harness.name(), &live));
            findings.extend(live.findings.into_iter().map(|finding| finding.harness(harness.name().key())));
        }
        entries.extend(lists);
        let alone = Draft { entries, base: None, found: self.harnesses.iter().map(|it| it.name()).collect() };
        let mut best = self.settle(alone.clone())?;
        // Hooks, skills and literal values of ours are not described, so their policy has to stay.
        // So has one with roles, which no file describes even once they are applied.
        let has_roles = self.has_roles();
        if (has_roles || !best.1.changes.is_empty()) && self.bounds.is_none() {
            let built_on = self.on_previous(alone).and_then(|draft| self.settle(draft).ok());
            best = built_on.filter(|(_, plan)| has_roles || edits(plan) < edits(&best.1)).unwrap_or(best);
        }
        let (draft, plan) = best;
        let absent = draft.entries.iter().filter(|entry| entry.forms.is_empty());
        findings.extend(
            absent.map(|entry| Finding::note(Code::LeftOut, entry.absence()).harness(entry.harness.key())),
        );
        findings.extend(leftover(&plan));
        if draft.base.is_none() && draft.rules().is_empty() {
            let message =
                "the policy has no rules: --from-live describes servers and tool lists, and found none";
            let help =
                "`reconcile export DIR` writes a policy for settings, agents, commands, skills and hooks too";
            findings.push(Finding::warning(Code::NoRules, message).help(help));
        }
        Ok((draft.text(), findings))
    }

    fn settle(&self, mut draft: Draft) -> Result<(Draft, Plan), Finding> {
        loop {
            let policy = self.load(&draft.text())?;
            let part = Part { policy: &policy, harnesses: self.harnesses, bounds: self.bounds };
            let plan = run::plan(&[part], self.ledger, Purpose::Check);
            let objections = objections(&plan);
            if !self.turn_off(&mut draft, &objections) && !say_less(&mut draft, &objections) {
                return Ok((draft, plan));
            }
        }
    }

    /// A policy is loaded from a file, and the draft may be meant for standard output.
    fn load(&self, text: &str) -> Result<Policy, Finding> {
        let name = format!("reconcile-{:x}.toml", RandomState::new().hash_one(()));
        let path = Utf8PathBuf::from(std::env::temp_dir().to_string_lossy().into_owned()).join(name);
        super::create(&path, text, Access::Private).map_err(|error| {
            Finding::io("try the policy out", &path, &error)
                .help("set TMPDIR to a folder that can be written")
        })?;
        // The draft has no lock file of its own yet.
        let pins = self.in_force();
        let policy = Policy::load_from(
            &Source::File(path.clone()),
            self.environment,
            &Cached::new(&pins, self.environment),
        );
        std::fs::remove_file(path).ok();
        policy
    }

    fn in_force(&self) -> Source {
        Choice::new(self.environment, None, self.ledger.memory.policy.as_deref()).source
    }

    fn has_roles(&self) -> bool {
        Policy::load(&self.in_force(), self.environment)
            .is_ok_and(|policy| self.harnesses.iter().any(|it| !policy.rules(it.name()).roles.is_empty()))
    }

    /// The draft on top of the policy that is in force, which goes on declaring its own servers.
    fn on_previous(&self, mut draft: Draft) -> Option<Draft> {
        let load = |source: Source| Some((Policy::load(&source, self.environment).ok()?, source));
        let (policy, source) =
            load(self.in_force()).or_else(|| load(Source::Builtin(builtin::DEFAULT.to_owned())))?;
        draft.entries.retain(|entry| {
            let mut rules = policy.rules(entry.harness).mcp.iter();
            entry.section != Section::Mcp || !rules.any(|rule| rule.declares() && rule.server() == entry.name)
        });
        let in_home = source.path().and_then(|path| path.strip_prefix(&self.environment.home).ok());
        let name = in_home.map_or_else(|| source.to_string(), |path| format!("~/{path}"));
        Some(Draft {
            base: Some(Base { name, rules: ids(&policy), turned_off: Default::default() }),
            ..draft
        })
    }

    /// Turns off the base's rules where they object and have made no edit that would then be pruned.
    fn turn_off(&self, draft: &mut Draft, objections: &[Objection]) -> bool {
        let Some(base) = &mut draft.base else { return false };
        let mut changed = false;
        for Objection { rule, harness, .. } in objections {
            let harness = harness.and_then(HarnessName::from_key);
            let Some((rule, harness)) = rule.filter(|rule| base.rules.contains(*rule)).zip(harness) else {
                continue;
            };
            let mut claims = self.ledger.claims();
            if !claims.any(|claim| claim.rule == *rule && claim.owner.harness == harness.key()) {
                changed |= base.turned_off.entry(rule.to_owned()).or_default().insert(harness);
            }
        }
        changed
    }
}

fn objections(plan: &Plan) -> Vec<Objection<'_>> {
    let mut objections = Vec::new();
    for change in &plan.changes {
        objections.extend(
            change.edits.iter().filter(|edit| edit.reason == Reason::Rule).map(|edit| Objection {
                rule: Some(&edit.rule),
                harness: Some(&change.harness),
                file: None,
            }),
        );
    }
    for finding in &plan.findings {
        let objection =
            |rule| Objection { rule, harness: finding.harness.as_deref(), file: finding.path.as_deref() };
        if finding.code == Code::Contradiction {
            objections.extend([&finding.rule, &finding.rival].map(|rule| objection(rule.as_ref())));
        } else if finding.level == Level::Unmet || finding.code == Code::RuleUnmatched {
            objections.push(objection(finding.rule.as_ref()));
        }
    }
    objections
}

/// Moves each entry that is objected to on to its next form. False if there is none such.
fn say_less(draft: &mut Draft, objections: &[Objection]) -> bool {
    let mut blamed = BTreeSet::new();
    for rule in draft.rules() {
        blamed.extend(rule.entries.iter().copied().filter(|&index| {
            let entry = &draft.entries[index];
            objections.iter().any(|objection| {
                let in_file = || entry.files.iter().any(|file| Some(file.as_path()) == objection.file);
                objection.harness.is_none_or(|harness| harness == entry.harness.key())
                    && objection.rule.map_or_else(in_file, |id| *id == rule.id)
            })
        }));
    }
    blamed.iter().for_each(|&index| drop(draft.entries[index].forms.remove(0)));
    !blamed.is_empty()
}

fn ids(policy: &Policy) -> HashSet<RuleId> {
    HarnessName::ALL
        .into_iter()
        .flat_map(|harness| policy.rules(harness).all())
        .map(|rule| rule.id.clone())
        .collect()
}

/// A plan that is void has no edits only because nothing at all may follow from it.
fn edits(plan: &Plan) -> usize {
    if plan.is_void() { usize::MAX } else { plan.changes.iter().map(|change| change.edits.len()).sum() }
}

fn leftover(plan: &Plan) -> Option<Finding> {
    let edits = plan.changes.iter().flat_map(|change| &change.edits);
    let unmet = plan.findings.iter().filter(|finding| finding.level == Level::Unmet);
    let rules: BTreeSet<_> =
        edits.map(|edit| &edit.rule).chain(unmet.filter_map(|finding| finding.rule.as_ref())).collect();
    let message = format!(
        "the plan is not empty, because of {} of the policy applied before: {}",
        count(rules.len(), "rule"),
        rules.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    );
    let help = "read the plan before you apply it, and add a rule for each edit that is to stay";
    (!rules.is_empty()).then(|| Finding::warning(Code::PlanNotEmpty, message).help(help))
}
