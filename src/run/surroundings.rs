//! The findings of a run that depend on the machine or the options. Its changes never do.

use std::collections::BTreeSet;

use super::{Run, checked_alone};
use crate::engine::Rulebook;
use crate::engine::ledger::Ledger;
use crate::engine::plan::{Plan, Purpose};
use crate::harness::{self, HarnessName};
use crate::policy::project::{self, trust};
use crate::policy::{Source, Why};
use crate::system::finding::{self, Code, Finding, Level, RuleId};

impl Run<'_> {
    pub(super) fn with_surroundings(&self, mut plan: Plan) -> Plan {
        plan.findings.extend(self.missing_harnesses());
        plan.findings.extend(
            [self.inert.clone(), self.locked_index(), self.passed_over(), self.lost_ledger()]
                .into_iter()
                .flatten(),
        );
        plan.findings.extend(self.nothing_to_check(&plan));
        plan.findings.extend(self.folders_only(&plan));
        plan.findings.extend(self.missing_programs());
        plan.findings.extend(self.waiting_locks());
        finding::sort(&mut plan.findings);
        plan
    }

    fn lost_ledger(&self) -> Option<Finding> {
        let (state, backups) = (&self.environment.state, self.environment.state.join("backups"));
        (self.purpose == Purpose::Restore && backups.exists() && !state.join(Ledger::FILE).exists()).then(
            || {
                let finding = Finding::warning(
                    Code::Ledger,
                    "there are backups but no ledger, so earlier edits cannot be taken back",
                );
                finding.at(&backups).help("compare each file with its backup here")
            },
        )
    }

    fn nothing_to_check(&self, plan: &Plan) -> Option<Finding> {
        let has_failed = plan.findings.iter().any(|finding| finding.level <= Level::Unmet);
        if self.purpose != Purpose::Check || plan.right > 0 || !plan.changes.is_empty() || has_failed {
            return None;
        }
        let message = "no rule of the policy covers any file here, so nothing was checked";
        let help = format!("point --home, {} at the files", folder_options());
        Some(Finding::error(Code::NothingToCheck, message).help(help))
    }

    fn folders_only(&self, plan: &Plan) -> Option<Finding> {
        let named = checked_alone(self.environment, self.selection, self.purpose)?;
        let names: Vec<_> = named.into_iter().map(HarnessName::key).collect();
        let message =
            "only the named folders were checked, but --apply also finds this machine's other harnesses";
        let help = format!("to keep it to these, add --harness {}", names.join(","));
        (!plan.changes.is_empty()).then(|| Finding::note(Code::FoldersOnly, message).help(help))
    }

    fn missing_programs(&self) -> Vec<Finding> {
        // A checkout that is only checked does not run the programs.
        let elsewhere = self.purpose == Purpose::Check
            && (self.environment.given.moves_a_harness() || self.harnesses.is_empty());
        let mut requires = self.requires();
        if self.environment.in_hook {
            // The index work misses CodeGraph in the projects that use it. Others would hear of it at every start.
            requires.retain(|(name, _)| name != "codegraph");
        }
        let required = requires.into_iter().filter_map(|(name, program)| program.locate(&name).err());
        let missing = required.chain(self.unreachable_hooks());
        missing.map(|finding| if elsewhere { finding.level(Level::Note) } else { finding }).collect()
    }

    /// Only a harness that was asked for is missed, unless there is none at all.
    pub fn missing_harnesses(&self) -> Vec<Finding> {
        let only = &self.selection.harness;
        let level = if self.purpose == Purpose::Check { Level::Error } else { Level::Warning };
        let help = &format!("start the harness once, or name its folder with {}", folder_options());
        let asked = |name: &HarnessName| {
            only.contains(name) || (only.is_empty() && name.given_folder(self.environment).is_some())
        };
        let missing = HarnessName::ALL
            .into_iter()
            .filter(asked)
            .filter(|name| self.governed().all(|(found, _)| found.name() != *name));
        let mut messages: Vec<_> = missing
            .map(|name| {
                let place = name
                    .given_folder(self.environment)
                    .map(|folder| format!(" at {folder}"))
                    .unwrap_or_default();
                format!("there is no folder of {}{place}, so it is skipped", name.title())
            })
            .collect();
        if messages.is_empty() && self.governed().next().is_none() {
            messages.push(format!(
                "found no folder of {}",
                finding::either(&HarnessName::ALL.map(HarnessName::title))
            ));
        }
        messages.into_iter().map(|message| Finding::new(level, Code::NoHarness, message).help(help)).collect()
    }

    /// Hooks find reconcile and its state as any command without options does.
    fn unreachable_hooks(&self) -> Vec<Finding> {
        let rules = self.harnesses.iter().map(|harness| (harness.name(), self.policy.rules(harness.name())));
        let glued =
            rules.filter(|(name, rules)| name.spec().conventions.has_runners || rules.session.is_some());
        let programs: BTreeSet<_> = glued.filter_map(|(_, rules)| harness::glue::program(rules)).collect();
        let is_found = |program: &str| match program.starts_with("~/") {
            true => which::which(self.environment.expand(program)).is_ok(),
            false => which::which(program).is_ok(),
        };
        let missing = |program: &&str| {
            let finding = Finding::warning(
                Code::HookUnreachable,
                format!("the session hooks call {program}, which is not on PATH"),
            );
            finding.help("install it there, or give its path as `command` in [session]")
        };
        let mut findings: Vec<_> =
            programs.iter().filter(|program| !is_found(program)).map(missing).collect();
        if self.environment.given.state_dir.is_some() && !programs.is_empty() {
            let finding = Finding::warning(
                Code::HookUnreachable,
                "the session hooks do not know of --state-dir, so they use another ledger and may choose another policy",
            );
            findings.push(finding.help("move the state folder with XDG_STATE_HOME instead"));
        }
        findings
    }

    /// To name a project's policy is consent, but the user may be repeating what `trust` advised for
    /// an earlier text. A check applies nothing, and must not fail in one checkout and pass in another.
    pub fn changed_since_trusted(&self) -> Option<Finding> {
        let project = self.project.as_ref().filter(|_| self.purpose == Purpose::Converge)?;
        let root = &project.bounds.root;
        let trusted = trust::fingerprint(&self.environment.state, root).ok()??;
        if project::root_of(&self.choice.source, self.environment).is_none()
            || trusted == project.policy.fingerprint()
        {
            return None;
        }
        let message =
            "this policy has changed since you trusted it, and is used as it reads now because you named it";
        let help = "read it with `reconcile trust`; `--restore` with the same --policy takes its edits back";
        Some(Finding::warning(Code::Untrusted, message).at(&root.join(project::FILE)).help(help))
    }

    /// No error, as between layers: the project is not the user's to correct.
    pub fn locked_index(&self) -> Option<Finding> {
        let project = &self.project.as_ref().filter(|project| project.policy.has_section("index"))?.policy;
        let locker = self
            .policy
            .origins(&["index", "locked"])
            .last()
            .filter(|_| self.policy.is_locked(&RuleId::new(&["index"])))?;
        let differs =
            HarnessName::ALL.iter().any(|&harness| project.rules(harness).upkeep() != self.upkeep(harness));
        let finding = Finding::note(
            Code::RuleLocked,
            format!("the project's [index] is not used, because {locker} locks yours"),
        );
        differs.then(|| project.point_at_rule(finding, &RuleId::new(&["index"]), "here"))
    }

    fn passed_over(&self) -> Option<Finding> {
        if self.choice.why == Why::Given && self.purpose == Purpose::Converge && self.is_a_visit() {
            let finding = Finding::note(
                Code::Outranked,
                "this policy is not remembered, because other folders of these harnesses follow another",
            );
            return Some(finding.help("name it again next time"));
        }
        let own = self.environment.user_policy();
        let is_used = || self.policy.sources().any(|source| *source == Source::File(own.clone()));
        (self.choice.why == Why::Remembered && self.purpose != Purpose::Restore && !is_used() && own.exists())
            .then(|| {
                let finding = Finding::note(
                    Code::Outranked,
                    "this policy is not used, because another was last applied with --policy",
                );
                finding.at(&own).help(format!("to use it, run `reconcile --apply --policy {own}`"))
            })
    }
}

pub fn folder_options() -> String {
    finding::either(&HarnessName::ALL.map(|name| format!("--{}", name.option())))
}
