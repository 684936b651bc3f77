//! What one run remembers for the next, so that hooks keep doing what the user last asked for.

use super::{Run, Selection};
use crate::engine::ledger::{Claim, Ledger, Memory};
use crate::engine::plan::Purpose;
use crate::harness::{Harness, HarnessName};
use crate::policy::{Choice, Source, Why};
use crate::system::disk;
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding, Level};

/// In place of a policy's name: the user applied the default, and it had nothing to change.
const DEFAULT: &str = "default";

/// A harness started from a launcher lacks the shell's variables, and a policy can go missing with its
/// dotfiles. A hook must not take either for a change of policy, and prune the user's rules.
pub(super) fn choose(environment: &Environment, selection: &Selection, memory: &Memory) -> Choice {
    let choice = Choice::new(environment, selection.policy.as_deref(), memory.policy.as_deref());
    match memory.found.as_deref() {
        Some(name) if environment.in_hook && choice.why != Why::Given && name != DEFAULT => {
            Choice { source: Source::named(name, environment), why: Why::LastFound }
        }
        _ => choice,
    }
}

/// Hooks can arrive with synced dotfiles, on a machine whose user has asked for nothing.
pub(super) fn require_chosen(
    environment: &Environment,
    choice: &Choice,
    ledger: &Ledger,
) -> Result<(), Finding> {
    let memory = &ledger.memory;
    let is_typed =
        |claim: &Claim| claim.owner.project.is_none() && !memory.by_plugin.contains(&claim.owner.harness);
    let was_applied = ledger.claims().any(is_typed) || memory.found.is_some();
    if !environment.in_hook || environment.by_package || choice.why != Why::Default || was_applied {
        return Ok(());
    }
    let message = "no policy has been applied on this machine, so nothing was changed";
    let finding = Finding::warning(Code::NoPolicy, message).help("run `reconcile --apply`");
    // Whoever has restored wants no reminder from a hook that is left.
    Err(if memory.restored.is_empty() { finding } else { finding.level(Level::Note) })
}

fn has_edits(ledger: &Ledger) -> bool {
    ledger.claims().any(|claim| claim.owner.project.is_none())
}

impl Run<'_> {
    /// The ledger is as this run leaves it.
    pub(super) fn remember(&self, ledger: &Ledger) -> Memory {
        let mut memory = ledger.memory.clone();
        if self.is_an_aside(&memory) {
            return memory;
        }
        self.lift_holds(&mut memory);
        self.note_plugins(&mut memory, ledger);
        let names = self.harnesses.iter().map(|harness| harness.name());
        let name = Some(self.choice.source.to_string());
        match (self.purpose, self.choice.why) {
            _ if self.harnesses.is_empty() => {}
            (Purpose::Restore, _) => {
                memory.restored.extend(self.managed().iter().map(|name| name.key().to_owned()));
                if !has_edits(ledger) {
                    (memory.policy, memory.found) = (None, None);
                }
            }
            (_, why) => {
                names.for_each(|name| _ = memory.restored.remove(name.key()));
                match why {
                    _ if self.is_a_visit() => {}
                    Why::Given => (memory.policy, memory.found) = (name, None),
                    Why::Variable | Why::UsualPlace | Why::LastFound if has_edits(ledger) => {
                        memory.found = name
                    }
                    Why::Default if self.environment.by_package => {}
                    Why::Default if has_edits(ledger) || !self.has_hooks() => memory.found = None,
                    // With no edit in the ledger, nothing else tells the hooks what the user chose.
                    Why::Default => memory.found = Some(DEFAULT.to_owned()),
                    Why::Variable | Why::UsualPlace | Why::LastFound if self.is_hidden_from_hooks() => {
                        memory.found = name
                    }
                    _ => memory.found = None,
                }
            }
        }
        memory
    }

    /// To install the package in a harness is no consent to the hooks of other harnesses.
    fn note_plugins(&self, memory: &mut Memory, ledger: &Ledger) {
        for key in self.harnesses.iter().map(|harness| harness.name().key()) {
            let is_there = |claim: &Claim| claim.owner.project.is_none() && claim.owner.harness == key;
            if !self.environment.in_hook {
                memory.by_plugin.remove(key);
            } else if self.environment.by_package
                && !self.ledger.claims().any(is_there)
                && ledger.claims().any(is_there)
            {
                memory.by_plugin.insert(key.to_owned());
            }
        }
    }

    /// Whether the user has only installed the package in this harness, and never applied to it.
    pub fn is_left_to_its_plugin(&self, harness: HarnessName) -> bool {
        self.ledger.memory.by_plugin.contains(harness.key())
    }

    fn has_hooks(&self) -> bool {
        self.harnesses.iter().any(|harness| self.policy.rules(harness.name()).session.is_some())
    }

    /// Whether there are hooks, and they would not find the policy by themselves.
    fn is_hidden_from_hooks(&self) -> bool {
        let in_hook = Environment { in_hook: true, ..self.environment.clone() };
        self.has_hooks() && self.choice.source != Source::File(in_hook.user_policy())
    }

    /// Whether options point the run away from folders that hold edits of ours. Their hooks must not
    /// take up the policy of a checkout.
    pub(super) fn is_a_visit(&self) -> bool {
        let is_moved = |harness: &&dyn Harness| harness.name().given_folder(self.environment).is_some();
        self.harnesses
            .iter()
            .map(Box::as_ref)
            .filter(is_moved)
            .any(|harness| self.has_edits_elsewhere(harness))
    }

    fn has_edits_elsewhere(&self, harness: &dyn Harness) -> bool {
        let folders: Vec<_> = harness.folders().into_iter().map(disk::canonical).collect();
        let is_here = |folder| folders.contains(folder) || folders.contains(&disk::canonical(folder));
        let mut owners = self.ledger.claims().map(|claim| &claim.owner);
        owners.any(|owner| {
            owner.project.is_none()
                && owner.harness == harness.name().key()
                && !owner.folders.first().is_some_and(is_here)
        })
    }

    /// A hook can outlive a restore: in a running session, or as a copy that someone has edited.
    pub fn was_restored(&self, harness: HarnessName) -> bool {
        self.ledger.memory.restored.contains(harness.key())
    }

    /// The harnesses in whose folders we have made edits.
    pub fn managed(&self) -> Vec<HarnessName> {
        let has_claims = |harness: &&dyn Harness| {
            let folders = harness.folders();
            let mut owners = self.ledger.claims().map(|claim| &claim.owner);
            owners.any(|owner| {
                owner.harness == harness.name().key()
                    && owner.folders.first().is_some_and(|folder| folders.contains(&folder.as_path()))
            })
        };
        self.harnesses.iter().map(Box::as_ref).filter(has_claims).map(Harness::name).collect()
    }
}
