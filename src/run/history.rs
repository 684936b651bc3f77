//! What a run has to do with the history: its occasion, the holds that it keeps to or lifts, and undoing.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexSet;

use super::part::{self, Part};
use super::{Run, ledger_v1};
use crate::document::Slot;
use crate::engine::apply::{self, Job};
use crate::engine::history::{Changed, Entry, Occasion, Step};
use crate::engine::ledger::{Hold, Ledger, Memory};
use crate::engine::plan::{Change, Plan, Purpose, Terms};
use crate::engine::{File, Files, Owner, Rulebook};
use crate::policy::toml_file::guess;
use crate::policy::{Policy, Source};
use crate::system::disk;
use crate::system::finding::{Code, Finding, RuleId, all_of, count};

/// Narrows a restore. Where both are given, an edit must be of one of the rules and in one of the files.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Only {
    /// With --restore, only this rule's edits, which hooks then leave alone; may be repeated
    #[arg(long = "rule", value_name = "ID", requires = "restore", conflicts_with_all = ["apply", "check"])]
    pub rules: Vec<String>,
    /// With --restore, only the edits in this file or folder; may be repeated
    #[arg(long = "file", value_name = "PATH", requires = "restore", conflicts_with_all = ["apply", "check"])]
    pub files: Vec<Utf8PathBuf>,
}

impl Only {
    pub fn is_everything(&self) -> bool {
        self.rules.is_empty() && self.files.is_empty()
    }
}

impl Run<'_> {
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// With the claims that receipts add, and without those that they have given up.
    pub fn corrected_ledger(&self) -> Ledger {
        let mut corrected = Ledger::default();
        self.with_receipts(&self.ledger, Purpose::Check, |_, ledger| {
            corrected = ledger.clone();
            Plan::default()
        });
        corrected
    }

    /// The policy of the user or of the project, whichever an owner follows.
    pub fn policy_of(&self, owner: &Owner) -> Option<&Policy> {
        let is_its = |part: &Part| owner.is_of(part.bounds.map(|bounds| &*bounds.root));
        self.parts().into_iter().find(is_its).map(|part| part.policy)
    }

    pub fn occasion(&self, command: &str) -> Occasion {
        let mut occasion = Occasion::typed(command, &self.environment.home);
        occasion.project = self.project.as_ref().map(|project| project.bounds.root.clone());
        occasion.hook = self.hook.map(|harness| harness.key().to_owned());
        occasion.policy = Some(self.choice.source.to_string());
        for source in self.parts().into_iter().flat_map(|part| part.policy.sources()) {
            if let Source::Git(file) = source {
                occasion.pins.insert(file.repository.name.to_string(), file.commit.clone());
            }
        }
        occasion
    }

    /// For an apply or a restore.
    pub(super) fn own_occasion(&self) -> Occasion {
        if self.purpose != Purpose::Restore {
            return self.occasion("apply");
        }
        Occasion { forgot: self.only.is_everything().then(|| self.choices()), ..self.occasion("restore") }
    }

    /// The ledger's memory of what was applied and restored.
    pub fn choices(&self) -> Memory {
        Memory { paused: false, held: Default::default(), ..self.ledger.memory.clone() }
    }

    /// The plan, less what a hook has to leave alone or a restore is not asked for.
    pub(super) fn plan_within_limits(&self, ledger: &Ledger) -> Plan {
        let memory = &ledger.memory;
        if self.hook.is_some() && memory.paused {
            return Plan::default();
        }
        let places: Vec<_> = self.only.files.iter().map(|it| self.environment.expand(it.as_str())).collect();
        let places: Vec<_> =
            places.iter().flat_map(|place| [place.clone(), disk::canonical(place)]).collect();
        let is_unasked = |file: &File, _: &Slot, rule: &RuleId, _: &Owner| {
            let is_inside =
                |place: &Utf8PathBuf| file.path.starts_with(place) || file.real.starts_with(place);
            let is_other_rule = !self.only.rules.is_empty() && !self.only.rules.contains(&rule.to_string());
            is_other_rule || (!places.is_empty() && !places.iter().any(is_inside))
        };
        let is_held = |file: &File, slot: &Slot, rule: &RuleId, owner: &Owner| {
            memory.held.get(file.real.as_str()).is_some_and(|hold| hold.covers(slot))
                && !self.policy_of(owner).is_some_and(|policy| policy.is_locked(rule))
        };
        let mut terms = Terms::default();
        if !self.only.is_everything() {
            terms.spares = Some(&is_unasked);
        } else if self.hook.is_some() && !memory.held.is_empty() {
            terms.spares = Some(&is_held);
        }
        self.with_receipts(ledger, self.purpose, |parts, ledger| {
            part::plan_on(parts, ledger, self.purpose, &terms)
        })
    }

    /// Whether the run leaves the ledger's memory as it is.
    pub(super) fn is_an_aside(&self, memory: &Memory) -> bool {
        !self.only.is_everything() || (self.hook.is_some() && memory.paused)
    }

    /// A typed apply or a full restore ends the pause, and the holds in the folders that it covers.
    pub(super) fn lift_holds(&self, memory: &mut Memory) {
        if self.hook.is_some() {
            return;
        }
        memory.paused &= self.is_a_visit();
        let is_deleted = |hold: &Hold| hold.owner.project.as_ref().is_some_and(|root| !root.exists());
        memory.held.retain(|_, hold| !self.governs(&hold.owner) && !is_deleted(hold));
    }

    /// For an apply or a restore that has been made. Even a narrow one ends the pause for all harnesses.
    pub(super) fn end_of_pause(&self) -> Option<Finding> {
        if self.hook.is_some() || !self.ledger.memory.paused {
            return None;
        }
        let now = Ledger::load(&self.environment.state, ledger_v1::upgrade).ok()?;
        let finding = Finding::note(Code::Paused, "the pause has ended, so all hooks repair files again");
        (!now.memory.paused).then(|| finding.help("`reconcile pause` starts another"))
    }

    fn governs(&self, owner: &Owner) -> bool {
        let Some(own) = owner.folders.first().map(|folder| disk::canonical(folder)) else { return true };
        let parts = self.parts();
        let parts = parts.iter().filter(|part| owner.is_of(part.bounds.map(|bounds| &*bounds.root)));
        parts.flat_map(|part| part.harnesses).any(|harness| {
            harness.name().key() == owner.harness
                && harness.folders().into_iter().any(|folder| disk::canonical(folder) == own)
        })
    }

    /// Says what hooks leave alone.
    pub fn holds(&self) -> Vec<Finding> {
        let memory = &self.ledger.memory;
        let mut findings = Vec::new();
        if memory.paused {
            let finding = Finding::note(Code::Paused, "the hooks are paused, and change no file");
            findings.push(finding.help("`reconcile --apply` ends the pause"));
        }
        for hold in memory.held.values().filter(|hold| self.governs(&hold.owner)) {
            let rules: IndexSet<_> = hold.slots.values().map(RuleId::to_string).collect();
            let message = format!(
                "hooks hold back {} of {}",
                count(hold.slots.len(), "edit"),
                all_of(&Vec::from_iter(rules))
            );
            let help = match hold.owner.project {
                Some(_) => "`reconcile --apply` ends that",
                None => "`reconcile --apply` ends that; `reconcile keep` with this path makes it the policy",
            };
            findings.push(Finding::note(Code::Held, message).at(&hold.path).help(help));
        }
        findings
    }

    /// Whether a finding is only what comes of a hold.
    pub fn follows_from_a_hold(&self, finding: &Finding) -> bool {
        let mut held = self.ledger.memory.held.values().flat_map(|hold| hold.slots.values());
        finding.rule.as_ref().is_some_and(|rule| !self.policy.is_locked(rule) && held.any(|it| it == rule))
    }

    /// For a narrowed restore: the rules and files that the ledger has no edit of.
    pub fn unmatched_limits(&self, plan: &Plan) -> Vec<Finding> {
        let mut findings = Vec::new();
        if self.only.is_everything() {
            return findings;
        }
        // Those of a receipt are only in the plan.
        let planned = plan.changes.iter().map(|change| (change.file.real.as_str(), &change.record));
        let records: Vec<_> =
            self.ledger.files.iter().map(|(real, it)| (real.as_str(), it)).chain(planned).collect();
        let claims = records.iter().flat_map(|(_, record)| record.claims());
        let known: IndexSet<_> = claims.map(|claim| claim.rule.to_string()).collect();
        let names: Vec<_> = known.iter().map(String::as_str).collect();
        for rule in self.only.rules.iter().filter(|rule| !known.contains(*rule)) {
            let help = guess(rule, &names)
                .unwrap_or_else(|| "`reconcile explain PATH` names the rule of each edit".to_owned());
            findings.push(Finding::warning(Code::NotOurs, format!("no edit is known of {rule}")).help(help));
        }
        for place in self.only.files.iter().map(|file| self.environment.expand(file.as_str())) {
            let real = disk::canonical(&place);
            let mut records = records.iter();
            if !records.any(|(key, it)| it.path.starts_with(&place) || Utf8Path::new(key).starts_with(&real))
            {
                let finding = Finding::warning(Code::NotOurs, "no edit is known here").at(&place);
                findings.push(finding.help("check the path"));
            }
        }
        findings
    }

    /// Takes back the chosen steps of a recorded run.
    pub fn plan_undo(&self, entry: &Entry, is_chosen: &dyn Fn(&Changed, &Step) -> bool) -> Plan {
        self.undo_from(&self.ledger, entry, is_chosen)
    }

    /// An undo can make edits ours again, so receipts gain lines as in an apply.
    fn undo_from(&self, ledger: &Ledger, entry: &Entry, is_chosen: &dyn Fn(&Changed, &Step) -> bool) -> Plan {
        self.with_receipts(ledger, Purpose::Converge, |parts, ledger| {
            part::undo(parts, entry, ledger, is_chosen)
        })
    }

    /// Without `patience`, only plans it.
    pub fn undo(&self, entry: &Entry, patience: Option<Duration>) -> Plan {
        if entry.occasion.home != disk::canonical(&self.environment.home) {
            let message = format!("run {} was made for another home, {}", entry.id, entry.occasion.home);
            return Plan::failed(Finding::error(Code::History, message).help("undo it with that --home"));
        }
        let only = &self.selection.harness;
        let is_chosen = |file: &Changed, _: &Step| {
            only.is_empty() || only.iter().any(|harness| harness.key() == file.harness)
        };
        let Some(patience) = patience else { return self.plan_undo(entry, &is_chosen) };
        let remember = |ledger: &Ledger| {
            let mut memory = ledger.memory.clone();
            if let Some(forgot) = entry.occasion.forgot.as_ref().filter(|_| memory.policy.is_none()) {
                (memory.policy, memory.found) = (forgot.policy.clone(), forgot.found.clone());
                memory.restored.retain(|harness| forgot.restored.contains(harness));
            }
            memory
        };
        let job = Job {
            state: &self.environment.state,
            upgrade: ledger_v1::upgrade,
            plan: &|ledger| self.undo_from(ledger, entry, &is_chosen),
            remember: &remember,
            patience,
            occasion: Occasion { undoes: Some(entry.id), ..self.occasion("undo") },
            // A keep that is undone leaves the policy in charge again.
            holds: entry.occasion.command != "keep",
        };
        apply::apply(&job, &self.ledger)
    }

    /// Writes changes that are planned already.
    pub fn write(
        &self,
        changes: &[Change],
        occasion: Occasion,
        remember: &dyn Fn(&Ledger) -> Memory,
        patience: Duration,
    ) -> Plan {
        let plan = |ledger: &Ledger| {
            let plan = Plan { changes: changes.to_vec(), ..Plan::default() };
            if changes.iter().all(|change| change.record.claims().next().is_none()) {
                return plan;
            }
            self.with_receipts(ledger, Purpose::Converge, |_, _| plan)
        };
        let job = Job {
            state: &self.environment.state,
            upgrade: ledger_v1::upgrade,
            plan: &plan,
            remember,
            patience,
            occasion,
            holds: false,
        };
        apply::apply(&job, &self.ledger)
    }

    /// What a check would find if the user's policy were this one, and the `assumed` change made.
    pub fn try_policy(&self, policy: &Policy, assumed: Option<&Change>) -> Plan {
        self.with_receipts(&self.ledger, Purpose::Check, |parts, ledger| {
            let (mut ledger, mut files, mut tried) = (ledger.clone(), Files::default(), Vec::new());
            for part in parts {
                tried
                    .push(Part { policy: if part.bounds.is_none() { policy } else { part.policy }, ..*part });
            }
            if let Some(change) = assumed {
                // Only a file that has been read is replaced.
                files.read(&change.file.path, change.document.format()).ok();
                files = files.with(&[(change.file.real.as_str(), &change.document)].into());
                let mut record = change.record.clone();
                record.done = record.pending.take().unwrap_or_default();
                ledger.files.insert(change.file.real.to_string(), record);
            }
            part::plan_on(&tried, &ledger, Purpose::Check, &Terms { files, spares: None })
        })
    }
}
