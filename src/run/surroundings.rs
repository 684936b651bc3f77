//! The findings of a run that depend on the machine or the options. Its changes never do.

use std::collections::BTreeSet;

use super::{INDEX, Part, Run, checked_alone};
use crate::engine::ledger::Ledger;
use crate::engine::plan::{Plan, Purpose};
use crate::engine::{Files, Rulebook};
use crate::harness::{self, HarnessName};
use crate::policy::project::{self, trust};
use crate::policy::{Policy, Source, Why};
use crate::system::finding::{self, Code, Finding, Level, RuleId};

impl Run<'_> {
    pub(super) fn with_surroundings(&self, mut plan: Plan) -> Plan {
        plan.findings.extend(self.missing_harnesses());
        plan.findings.extend(self.inert.clone());
        plan.findings.extend(self.locked_index());
        plan.findings.extend(self.passed_over());
        plan.findings.extend(self.lost_ledger());
        plan.findings.extend(self.leftovers(&plan));
        plan.findings.extend(self.unmatched_limits(&plan));
        plan.findings.extend(self.nothing_to_check(&plan));
        plan.findings.extend(self.folders_only(&plan));
        plan.findings.extend(self.missing_programs());
        plan.findings.extend(self.waiting_locks());
        finding::sort(&mut plan.findings);
        plan
    }

    fn lost_ledger(&self) -> Option<Finding> {
        let (state, backups) = (&self.environment.state, self.environment.state.join("backups"));
        if self.purpose != Purpose::Restore || !backups.exists() || state.join(Ledger::FILE).exists() {
            return None;
        }
        let message = "there are backups but no ledger, so earlier edits cannot be taken back";
        Some(
            Finding::warning(Code::Ledger, message)
                .at(&backups)
                .help("compare each file with its backup here"),
        )
    }

    fn nothing_to_check(&self, plan: &Plan) -> Option<Finding> {
        let has_failed = plan.findings.iter().any(|finding| finding.level <= Level::Unmet);
        if self.purpose != Purpose::Check || plan.right > 0 || !plan.changes.is_empty() || has_failed {
            return None;
        }
        if self.expects_no_file(plan) {
            return None;
        }
        let is_empty =
            |part: &Part| HarnessName::ALL.iter().all(|&name| part.policy.rules(name).all().is_empty());
        if self.parts().iter().all(is_empty) {
            let finding =
                Finding::error(Code::NothingToCheck, "the policy has no rules, so nothing was checked");
            return Some(
                finding.help("add some, or let `reconcile export DIR` write them from today's files"),
            );
        }
        let message = "no rule of the policy covers any file here, so nothing was checked";
        let help = format!("point --home, {} at the files", folder_options());
        Some(Finding::error(Code::NothingToCheck, message).help(help))
    }

    /// Whether the policy has rules for these harnesses, but none that needs a file here: each is for
    /// other machines, or removes something, or is optional and was not left looking for its files.
    fn expects_no_file(&self, plan: &Plan) -> bool {
        let rules: Vec<_> = self.governed().flat_map(|(_, rules)| rules.all()).collect();
        let has_dormant =
            |part: &Part| part.harnesses.iter().any(|it| part.policy.has_dormant_rules(it.name()));
        (!rules.is_empty() || self.parts().iter().any(has_dormant))
            && rules
                .iter()
                .all(|rule| rule.only_removes() || (rule.optional && plan.matched.contains(&rule.id)))
    }

    fn folders_only(&self, plan: &Plan) -> Option<Finding> {
        let named = checked_alone(self.environment, self.selection, self.purpose, self.policy.governed())?;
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
        let files = Files::default();
        let packages = self.harnesses.iter().flat_map(|harness| harness.lost_packages(&files));
        let packages =
            packages.map(|it| if self.purpose == Purpose::Restore { it.level(Level::Warning) } else { it });
        let missing = required.chain(self.unreachable_hooks()).chain(packages);
        missing.map(|finding| if elsewhere { finding.level(Level::Note) } else { finding }).collect()
    }

    /// Only a harness that was asked for is missed, unless there is none at all.
    pub fn missing_harnesses(&self) -> Vec<Finding> {
        let only = &self.selection.harness;
        let level = if self.purpose == Purpose::Check { Level::Error } else { Level::Warning };
        let help = &format!(
            "start the harness once, set `create_folders` in the policy, or name its folder with {}",
            folder_options()
        );
        let mut messages = Vec::new();
        let governed = self.chosen().governed();
        for name in HarnessName::among(only).filter(|name| governed.contains(name)) {
            let folder = name.given_folder(self.environment);
            let is_asked_for = !only.is_empty() || folder.is_some();
            if is_asked_for && self.governed().all(|(found, _)| found.name() != name) {
                let place = folder.map(|folder| format!(" at {folder}")).unwrap_or_default();
                messages.push(format!("there is no folder of {}{place}, so it is skipped", name.title()));
            }
        }
        if messages.is_empty() && self.governed().next().is_none() {
            let titles: Vec<_> = HarnessName::among(only)
                .filter(|name| governed.contains(name))
                .map(HarnessName::title)
                .collect();
            messages.push(match titles.is_empty() {
                true => "the policy's `harnesses` leaves nothing to work on".to_owned(),
                false => format!("found no folder of {}", finding::either(&titles)),
            });
        }
        let missing =
            messages.into_iter().map(|message| Finding::new(level, Code::NoHarness, message).help(help));
        missing.chain(self.ungoverned()).collect()
    }

    /// Hooks find reconcile and its state as any command without options does.
    fn unreachable_hooks(&self) -> Vec<Finding> {
        let rules = self.harnesses.iter().map(|harness| (harness.name(), self.policy.rules(harness.name())));
        let glued =
            rules.filter(|(name, rules)| name.spec().conventions.has_runners || rules.session.is_some());
        let programs: BTreeSet<_> = glued.filter_map(|(_, rules)| harness::glue::program(rules)).collect();
        let unreachable = |message: &str| Finding::warning(Code::HookUnreachable, message);
        let mut findings = Vec::new();
        for &program in &programs {
            let path =
                if program.starts_with("~/") { self.environment.expand(program) } else { program.into() };
            if which::which(path).is_err() && !(program == harness::glue::PROGRAM && self.has_link()) {
                let finding = unreachable(&format!("the session hooks call {program}, which is not on PATH"));
                findings.push(finding.help("install it there, or give its path as `command` in [session]"));
            }
        }
        if self.environment.given.state_dir.is_some() && !programs.is_empty() {
            let message = "the session hooks do not know of --state-dir, so they use another ledger and may choose another policy";
            findings.push(unreachable(message).help("move the state folder with XDG_STATE_HOME instead"));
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
        let project = self.projects_index()?;
        let locker = self.policy.origins(&["index", "locked"]).last()?;
        // Without the lock, the project's is the one in use.
        if HarnessName::ALL.iter().all(|&harness| project.rules(harness).upkeep() == self.upkeep(harness)) {
            return None;
        }
        let message = format!("the project's [index] is not used, because {locker} locks yours");
        Some(project.point_at_rule(Finding::note(Code::RuleLocked, message), &RuleId::new(INDEX), "here"))
    }

    /// The user's own policy may extend the named one, as it does after `keep`.
    fn bypassed_overrides(&self) -> Option<Finding> {
        let own = self.environment.user_policy();
        let policy = Policy::load(&Source::File(own.clone()), self.environment).ok()?;
        let message = "this policy extends the one that --policy names, and its overrides are not used";
        let help = format!("to use them, name it instead: --policy {own}");
        let is_extended = policy.sources().any(|source| *source == self.choice.source);
        is_extended.then(|| Finding::note(Code::Outranked, message).at(&own).help(help))
    }

    fn passed_over(&self) -> Option<Finding> {
        if self.choice.why == Why::Given && self.purpose == Purpose::Converge && self.is_a_visit() {
            let message =
                "this policy is not remembered, because other folders of these harnesses follow another";
            return Some(Finding::note(Code::Outranked, message).help("name it again next time"));
        }
        let own = self.environment.user_policy();
        let is_used = self.policy.sources().any(|source| source.path() == Some(&own));
        if self.choice.why == Why::Given && self.purpose == Purpose::Converge && !is_used {
            return self.bypassed_overrides();
        }
        if self.choice.why != Why::Remembered || self.purpose == Purpose::Restore || is_used || !own.exists()
        {
            return None;
        }
        let message = "this policy is not used, because another was last applied with --policy";
        let help = format!("to use it, run `reconcile --apply --policy {own}`");
        Some(Finding::note(Code::Outranked, message).at(&own).help(help))
    }
}

pub fn folder_options() -> String {
    finding::either(&HarnessName::ALL.map(|name| format!("--{}", name.option())))
}
