//! Finds, for one edit after another, the first proposed override that the planner accepts.

use std::collections::HashSet;

use camino::Utf8Path;
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::own_policy::OwnPolicy;
use super::proposals::{Dispute, Proposal, Setting};
use crate::document::Slot;
use crate::engine::Rulebook;
use crate::engine::plan::{Change, Edit, Plan, Reason};
use crate::policy::Policy;
use crate::policy::toml_file::{dotted, inline};
use crate::report::secrets::masked_value;
use crate::run::Run;
use crate::system::finding::{Code, Finding, Level, RuleId, count};

pub struct Search<'a> {
    run: &'a Run<'a>,
    real: &'a Utf8Path,
    assumed: Option<&'a Change>,
    /// With the overrides so far. None before the first.
    policy: Option<Policy>,
    /// Of that policy.
    plan: Plan,
    settings: IndexMap<Vec<String>, Value>,
    /// What the overrides bring about besides.
    consequences: Vec<Finding>,
}

/// A policy with one more override, and its plan.
struct Trial {
    text: String,
    policy: Policy,
    plan: Plan,
}

impl<'a> Search<'a> {
    pub fn new(run: &'a Run<'a>, real: &'a Utf8Path, assumed: Option<&'a Change>, plan: Plan) -> Self {
        Self { run, real, assumed, policy: None, plan, settings: IndexMap::new(), consequences: Vec::new() }
    }

    /// Fails unless the user's policy can override the rule behind each slot.
    pub fn require_open_rules(&self, slots: &[Slot]) -> Result<(), Finding> {
        for (change, edit) in slots.iter().filter_map(|slot| self.edit_of(&self.plan, slot)) {
            let refusal = |why: &str, help: &str| {
                let message = format!("{} is not kept, because {} {why}", edit.slot, edit.rule);
                Finding::unmet(Code::NotKept, message).at(&change.file.path).rule(&edit.rule).help(help)
            };
            let mut claims = change.record.claims().filter(|claim| claim.slot == edit.slot);
            if claims.any(|claim| claim.owner.project.is_some()) {
                return Err(refusal("is the project's", "change the rule in the project's reconcile.toml"));
            }
            if self.run.policy.is_locked(&edit.rule) {
                let finding = refusal("is locked", "have the lock lifted where it is set");
                return Err(self.run.policy.point_at_rule(finding, &edit.rule, "this rule"));
            }
        }
        Ok(())
    }

    /// Overrides each rule that would edit the slot. Several can want the same of it.
    pub fn settle(&mut self, slot: &Slot, own: &mut OwnPolicy) -> Result<(), Finding> {
        let mut overridden = HashSet::new();
        while let Some((change, edit)) = self.edit_of(&self.plan, slot) {
            self.require_open_rules(std::slice::from_ref(slot))?;
            let policy = self.policy.as_ref().unwrap_or(&self.run.policy);
            let dispute = Dispute { policy, change, edit };
            let (leaking, mut proposals): (Vec<_>, Vec<_>) =
                dispute.proposals().into_iter().partition(|it| dispute.leaks(it));
            if !overridden.insert(edit.rule.clone()) {
                proposals.clear();
            }
            let found = proposals.into_iter().find_map(|proposal| self.judge(proposal, edit, own));
            let (proposal, trial) = found.ok_or_else(|| inexpressible(change, edit, !leaking.is_empty()))?;
            let consequences = self.consequences_of(&trial.plan);
            self.consequences.extend(consequences);
            self.settings.extend(proposal.settings.into_iter().map(|it| (it.keys, it.value)));
            (own.text, self.policy, self.plan) = (trial.text, Some(trial.policy), trial.plan);
        }
        Ok(())
    }

    fn edit_of<'p>(&self, plan: &'p Plan, slot: &Slot) -> Option<(&'p Change, &'p Edit)> {
        let change = plan.changes.iter().find(|change| change.file.real == self.real)?;
        Some((change, change.edits.iter().find(|edit| edit.slot == *slot)?))
    }

    fn try_settings(&self, settings: &[Setting], own: &OwnPolicy) -> Option<Trial> {
        let text = own.with(settings)?;
        let policy = own.load(&text, self.run.environment).ok()?;
        Some(Trial { plan: self.run.try_policy(&policy, self.assumed), text, policy })
    }

    fn judge(&self, mut proposal: Proposal, edit: &Edit, own: &OwnPolicy) -> Option<(Proposal, Trial)> {
        let mut trial = self.try_settings(&proposal.settings, own)?;
        // A new rule that wants the same edit would be overridden in its turn, without end.
        let before = self.policy.as_ref().unwrap_or(&self.run.policy);
        let remains = self
            .edit_of(&trial.plan, &edit.slot)
            .is_some_and(|(change, it)| it.rule == edit.rule || !before.has_rule(&change.harness, &it.rule));
        let is_harmful = |(change, new): (&Change, &Edit)| {
            let is_leftover = new.reason == Reason::Prune && new.rule == edit.rule;
            !(proposal.retires && is_leftover && change.file.real != self.real)
        };
        if remains
            || self.new_edits(&trial.plan).into_iter().any(is_harmful)
            || self.new_findings(&trial.plan).any(|finding| finding.level <= Level::Unmet)
        {
            return None;
        }
        // The rule may have matched nothing but what is now left out of it.
        let is_idle = |it: &Finding| it.code == Code::RuleUnmatched && it.rule.as_ref() == Some(&edit.rule);
        if self.new_findings(&trial.plan).any(is_idle) {
            proposal.settings.push(Setting::new(&edit.rule.keys(), &["optional"], true));
            trial = self.try_settings(&proposal.settings, own)?;
        }
        Some((proposal, trial))
    }

    fn new_edits<'p>(&self, plan: &'p Plan) -> Vec<(&'p Change, &'p Edit)> {
        let known: HashSet<_> = edits(&self.plan).map(|(change, it)| (&change.file.real, &it.slot)).collect();
        edits(plan).filter(|(change, edit)| !known.contains(&(&change.file.real, &edit.slot))).collect()
    }

    fn new_findings<'p>(&'p self, plan: &'p Plan) -> impl Iterator<Item = &'p Finding> {
        let is_same =
            |a: &Finding, b: &Finding| (a.code, &a.path, &a.message) == (b.code, &b.path, &b.message);
        plan.findings.iter().filter(move |new| !self.plan.findings.iter().any(|old| is_same(old, new)))
    }

    fn consequences_of(&self, plan: &Plan) -> Vec<Finding> {
        let warnings = self.new_findings(plan).filter(|finding| finding.level == Level::Warning);
        let mut findings: Vec<_> = warnings.cloned().collect();
        if let leftovers @ [(_, first), ..] = self.new_edits(plan).as_slice() {
            let message =
                format!("{} no longer wants {} elsewhere", first.rule, count(leftovers.len(), "edit"));
            findings.push(Finding::note(Code::Overridden, message).help("run `reconcile --apply`"));
        }
        findings
    }

    pub fn overridden(&self) -> Vec<RuleId> {
        let rules: IndexSet<_> = self.settings.keys().map(|keys| rule_of(keys)).collect();
        rules.into_iter().collect()
    }

    /// One note for each overridden rule, then the consequences.
    pub fn findings(self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for rule in self.overridden() {
            let mut pairs = Vec::new();
            for (keys, value) in self.settings.iter().filter(|(keys, _)| rule_of(keys) == rule) {
                let path: Vec<_> = keys.iter().map(String::as_str).collect();
                pairs.push(format!("{} = {}", dotted(&keys[2..]), inline(&masked_value(&path, value))));
            }
            let message = format!("[{rule}] gets {}", pairs.join(", "));
            findings.push(Finding::note(Code::Overridden, message).rule(&rule));
        }
        findings.extend(self.consequences);
        findings
    }
}

fn edits(plan: &Plan) -> impl Iterator<Item = (&Change, &Edit)> {
    plan.changes.iter().flat_map(|change| change.edits.iter().map(move |edit| (change, edit)))
}

fn rule_of(keys: &[String]) -> RuleId {
    RuleId::new(&keys.iter().take(2).map(String::as_str).collect::<Vec<_>>())
}

fn inexpressible(change: &Change, edit: &Edit, would_leak: bool) -> Finding {
    let why = if would_leak {
        "it may hold a secret, which does not belong in a policy".to_owned()
    } else {
        format!("no override of {} would change only that", edit.rule)
    };
    let message = format!("{} is not kept, because {why}", edit.slot);
    let help = "edit the rule by hand; until then, `reconcile pause` keeps the hooks from reverting it";
    Finding::unmet(Code::NotKept, message).at(&change.file.path).rule(&edit.rule).help(help)
}
