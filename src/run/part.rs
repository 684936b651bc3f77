//! Hands policies and their harnesses to the engine.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use camino::Utf8Path;
use indexmap::IndexMap;

use crate::engine::history::{Changed, Entry, Step};
use crate::engine::ledger::Ledger;
use crate::engine::plan::{self, Plan, Purpose, Terms};
use crate::engine::{Bounds, File, Files, Owner, Rulebook, Subject, Survey};
use crate::harness::{Harness, HarnessName};
use crate::policy::Policy;
use crate::rules::Rules;
use crate::rules::pattern::any_matches;
use crate::system::finding::{self, Code, Finding, RuleId};

/// One policy and the harnesses that it governs.
pub struct Part<'a> {
    pub policy: &'a Policy,
    pub harnesses: &'a [Box<dyn Harness>],
    /// Set for a project's policy.
    pub bounds: Option<&'a Bounds>,
}

fn governed<'a>(parts: &'a [Part]) -> Vec<Governed<'a>> {
    let mut governed = Vec::new();
    for part in parts {
        governed.extend(part.harnesses.iter().map(|harness| Governed { part, harness: harness.as_ref() }));
    }
    governed
}

pub fn undo(
    parts: &[Part],
    entry: &Entry,
    ledger: &Ledger,
    is_chosen: &dyn Fn(&Changed, &Step) -> bool,
) -> Plan {
    let governed = governed(parts);
    let subjects: Vec<_> = governed.iter().map(|subject| subject as &dyn Subject).collect();
    plan::undo(&subjects, entry, ledger, is_chosen)
}

pub fn plan(parts: &[Part], ledger: &Ledger, purpose: Purpose) -> Plan {
    plan_on(parts, ledger, purpose, &Terms::default())
}

pub fn plan_on(parts: &[Part], ledger: &Ledger, purpose: Purpose, terms: &Terms) -> Plan {
    let governed = governed(parts);
    let subjects: Vec<_> = governed.iter().map(|subject| subject as &dyn Subject).collect();
    let mut plan = plan::plan_on(&subjects, ledger, purpose, terms);
    if purpose == Purpose::Restore || plan.is_void() {
        return plan;
    }
    for part in parts {
        plan.findings.extend(part.policy.findings.iter().cloned());
        plan.findings.extend(part.unmatched(&plan.matched));
        plan.findings.extend(part.unmatched_names(&plan.reached));
        plan.findings.extend(idle(part.policy));
    }
    finding::sort(&mut plan.findings);
    plan
}

impl Part<'_> {
    pub(super) fn owner(&self, harness: &dyn Harness) -> Owner {
        Owner {
            project: self.bounds.map(|bounds| bounds.root.clone()),
            harness: harness.name().key().to_owned(),
            folders: harness.folders().into_iter().map(Utf8Path::to_owned).collect(),
        }
    }

    /// The rules that found nothing in any harness that they were tried on.
    fn unmatched(&self, matched: &HashSet<RuleId>) -> Vec<Finding> {
        let mut findings = Vec::new();
        for rule in self.harnesses.iter().flat_map(|harness| self.policy.rules(harness.name()).all()) {
            if rule.selects() && !rule.optional && !matched.contains(&rule.id) {
                let help = "check its `match`, `holds` and `starts_with`, or mark it `optional = true`";
                let finding = Finding::warning(Code::RuleUnmatched, format!("{} matches nothing", rule.id));
                let finding = finding.rule(&rule.id).help(help);
                findings.push(self.policy.point_at_rule(finding, &rule.id, "this rule"));
            }
        }
        findings
    }

    /// Only a note: a shared policy may well name an agent that not everybody has.
    fn unmatched_names(&self, reached: &HashMap<RuleId, Vec<String>>) -> Vec<Finding> {
        let mut findings = Vec::new();
        for rule in self.harnesses.iter().flat_map(|harness| &self.policy.rules(harness.name()).agents) {
            let Some(names) = reached.get(&rule.id) else { continue };
            for pattern in rule.matches.iter().flatten() {
                if !names.iter().any(|name| pattern.matches(name))
                    && !any_matches(&rule.except, pattern.as_str())
                {
                    let message = format!("{} finds no agent for \"{}\"", rule.id, pattern.as_str());
                    let help = "correct that entry of `match`, or mark the rule `optional = true`";
                    findings.push(Finding::note(Code::NameUnmatched, message).rule(&rule.id).help(help));
                }
            }
        }
        findings
    }
}

/// The rules that ask nothing of any harness.
fn idle(policy: &Policy) -> Vec<Finding> {
    let mut lacking = IndexMap::new();
    for rule in HarnessName::ALL.into_iter().flat_map(|harness| policy.rules(harness).all()) {
        let keys = lacking.entry(&rule.id).or_insert(rule.lacks());
        *keys = keys.and(rule.lacks());
    }
    let finding = |(id, keys): (&RuleId, Option<&str>)| {
        let help = format!("give it {}", keys?);
        let finding = Finding::warning(Code::RuleEmpty, format!("{id} asks for nothing")).rule(id).help(help);
        Some(policy.point_at_rule(finding, id, "this rule"))
    };
    lacking.into_iter().filter_map(finding).collect()
}

struct Governed<'a> {
    part: &'a Part<'a>,
    harness: &'a dyn Harness,
}

impl Governed<'_> {
    fn rules(&self) -> &Rules {
        self.part.policy.rules(self.harness.name())
    }
}

impl Subject for Governed<'_> {
    fn owner(&self) -> Owner {
        self.part.owner(self.harness)
    }

    fn policy(&self) -> &dyn Rulebook {
        self.part.policy
    }

    fn bounds(&self) -> Option<&Bounds> {
        self.part.bounds
    }

    fn survey(&self, survey: &mut Survey) {
        self.harness.survey(&mut survey.with_rules(self.rules()));
    }

    fn vetoes(&self, live: &Files, planned: &Files, changed: &[Rc<File>]) -> Vec<Finding> {
        self.harness.vetoes(live, planned, changed)
    }

    fn review(&self, planned: &Files, changed: &[Rc<File>]) -> Vec<Finding> {
        self.harness.review(self.rules(), planned, changed)
    }

    fn is_as_shipped(&self, file: &File, files: &Files) -> bool {
        self.harness.is_as_shipped(file, files)
    }
}
