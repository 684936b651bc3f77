//! What `hooks` rules want of the file that holds the hooks.
//!
//! The file cannot say which rule a hook belongs to: Claude Code drops every key that it does not know
//! whenever it writes its settings. The claims say it.

use std::collections::HashSet;
use std::rc::Rc;

use serde_json::Value;

use super::{HookRule, edited};
use crate::document::hooks::{self, Hook};
use crate::document::{Slot, same};
use crate::engine::ledger::Claim;
use crate::engine::{File, Goal, OnDelete, Want, contradiction};
use crate::rules::settings::SettingsFile;
use crate::rules::{Kind, Rule, Survey};
use crate::system::finding::{Code, Finding};

const KEY: &str = "hooks";

/// The hooks of one event, as the file has them.
pub(super) struct Event<'a> {
    pub file: &'a Rc<File>,
    pub path: Vec<String>,
    pub hooks: Vec<Hook>,
    /// Those on the whole file.
    pub claims: &'a [&'a Claim],
    /// The digests of the hooks that some rule wants here.
    pub wanted: HashSet<String>,
}

pub fn want(survey: &mut Survey, settings: &SettingsFile) {
    let Some(file) = settings.open(survey) else { return };
    let Some(live) = survey.check(&file, file.value(&[KEY])) else { return };
    let rules = &survey.rules.hooks;
    survey.cover(&file);
    rules.iter().for_each(|rule| survey.matched(&rule.id));
    let mut names: Vec<&str> = Vec::new();
    let lists = live.iter().filter_map(Value::as_object).flatten().filter(|(_, groups)| groups.is_array());
    for name in lists.map(|(name, _)| name).chain(rules.iter().filter_map(|rule| rule.event.as_ref())) {
        if !names.contains(&name.as_str()) {
            names.push(name);
        }
    }
    let claims = survey.claims(&file);
    for name in names {
        let event = Event::read(survey, &file, name, &claims);
        let Some(event) = survey.check(&file, event) else { return };
        for rule in rules {
            event.want(survey, rule);
        }
    }
}

impl<'a> Event<'a> {
    fn read(
        survey: &mut Survey,
        file: &'a Rc<File>,
        name: &str,
        claims: &'a [&'a Claim],
    ) -> Result<Self, Finding> {
        let path = vec![KEY.to_owned(), name.to_owned()];
        let groups = file.document.members(&path).map_err(|fault| file.finding(fault))?;
        let rules = survey.rules.hooks.iter().filter(|rule| adds_to(rule, name));
        let mut wanted: Vec<_> = rules.filter_map(|rule| rule.hook()).collect();
        // `settings` rules and the session's hooks add whole groups.
        let wants = survey.target(file).wants.iter().filter(|want| want.goal != Goal::Absent);
        let added = claims.iter().filter(|claim| claim.glue);
        for slot in wants.map(|want| &want.slot).chain(added.map(|claim| &claim.slot)) {
            if let Slot::Member { path: list, value } = slot
                && *list == path
            {
                wanted.extend(hooks::in_group(value));
            }
        }
        let wanted = wanted.into_iter().map(|hook| hook.digest).collect();
        Ok(Self { file, path, hooks: groups.iter().flat_map(hooks::in_group).collect(), claims, wanted })
    }

    pub fn name(&self) -> &str {
        &self.path[1]
    }

    pub fn find(&self, digest: &str) -> Option<&Hook> {
        self.hooks.iter().find(|hook| hook.digest == digest)
    }

    /// Those that no rule wants.
    pub fn others(&self) -> impl Iterator<Item = &Hook> {
        self.hooks.iter().filter(|hook| !self.wanted.contains(&hook.digest))
    }

    /// The claims on hooks that were added to this event, each with its digest and what stood beside it.
    pub fn added(&self) -> impl Iterator<Item = (&Claim, &str, &[String])> {
        self.claims.iter().filter_map(|claim| match &claim.slot {
            Slot::Hook { path, digest, beside } if *path == self.path && claim.wrote.is_some() => {
                Some((*claim, digest.as_str(), beside.as_slice()))
            }
            _ => None,
        })
    }

    /// For a hook that is in the file.
    fn slot(&self, hook: &Hook) -> Slot {
        match self.added().find(|(_, digest, _)| *digest == hook.digest) {
            Some((claim, ..)) => claim.slot.clone(),
            None => Slot::Hook { path: self.path.clone(), digest: hook.digest.clone(), beside: Vec::new() },
        }
    }

    fn want(&self, survey: &mut Survey, rule: &Rule<HookRule>) {
        // Left to pruning, the rule's old hook would be missing in the next survey, and pass for edited.
        for (_, digest, _) in self.added().filter(|(claim, ..)| claim.rule == rule.id) {
            if let Some(old) = self.others().find(|hook| hook.digest == digest) {
                survey.want(self.file, &rule.id, self.slot(old), Goal::Absent);
            }
        }
        let Some(hook) = rule.hook() else { return };
        let is_here = rule.event.as_deref().is_none_or(|event| event == self.name());
        if !(is_here && self.find(&hook.digest).is_some())
            && let Some(edited) = edited::find(self, rule, &hook)
        {
            survey.want(self.file, &rule.id, self.slot(edited), Goal::Absent);
            survey.report(edited::overwritten(self, rule));
        } else if adds_to(rule, self.name()) {
            self.report_a_lookalike(survey, rule, &hook);
        }
        if is_here && rule.only_removes() {
            self.remove(survey, rule, &hook);
        } else if is_here {
            self.add(survey, rule, &hook);
        }
    }

    fn remove(&self, survey: &mut Survey, rule: &Rule<HookRule>, hook: &Hook) {
        let is_meant = |other: &Hook| {
            other.command() == hook.command() && (rule.matcher.is_none() || other.has_matcher_of(hook))
        };
        let mut adding = survey.rules.hooks.iter().filter(|other| adds_to(other, self.name()));
        if let Some(other) = adding.find(|other| other.hook().is_some_and(|added| is_meant(&added))) {
            let about = format!("a hook in {}", self.path.join("."));
            return survey.report(contradiction(survey.policy, [&other.id, &rule.id], &about));
        }
        for live in self.hooks.iter().filter(|live| is_meant(live)) {
            survey.want(self.file, &rule.id, self.slot(live), Goal::Absent);
        }
    }

    fn add(&self, survey: &mut Survey, rule: &Rule<HookRule>, hook: &Hook) {
        for twin in self.others().filter(|other| differs_in_timeout_alone(other, hook)) {
            let want = survey.new_want(&rule.id, self.slot(twin), Goal::Absent);
            survey.add(self.file, Want { on_delete: OnDelete::TakeBack, ..want });
        }
        if let Some(live) = self.find(&hook.digest) {
            return survey.want(self.file, &rule.id, self.slot(live), Goal::Is(live.group()));
        }
        // What goes now must be known for an edit if it comes again.
        let wants = &survey.target(self.file).wants;
        let goes = |other: &Hook| {
            let slot = self.slot(other);
            wants.iter().any(|want| want.goal == Goal::Absent && want.slot == slot)
        };
        let beside = self.others().filter(|other| !self.is_added(other) && !goes(other));
        let beside = beside.map(|other| other.digest.clone()).collect();
        let slot = Slot::Hook { path: self.path.clone(), digest: hook.digest.clone(), beside };
        survey.want(self.file, &rule.id, slot, Goal::Is(hook.group()));
    }

    /// Whether it is one of ours, which a `settings` rule may have added too.
    pub fn is_added(&self, hook: &Hook) -> bool {
        self.claims.iter().filter(|claim| claim.wrote.is_some()).any(|claim| match &claim.slot {
            Slot::Hook { path, digest, .. } => *path == self.path && *digest == hook.digest,
            Slot::Member { path, value } => {
                *path == self.path && hooks::in_group(value).iter().any(|it| it.digest == hook.digest)
            }
            _ => false,
        })
    }

    /// A hook that was there before its rule has no claim, so a new command cannot replace it. To claim it
    /// would take a write in a run that has nothing to change.
    fn report_a_lookalike(&self, survey: &mut Survey, rule: &Rule<HookRule>, hook: &Hook) {
        let is_new = self.find(&hook.digest).is_none();
        let beside = self.added().find(|(_, digest, _)| *digest == hook.digest).map(|(.., beside)| beside);
        let program = |hook: &Hook| hook.command().split_whitespace().next().map(str::to_owned);
        // Scripts in one folder look alike too, so the warning lasts only for the same program.
        let was_joined = |other: &Hook| {
            beside.is_some_and(|beside| beside.contains(&other.digest)) && program(other) == program(hook)
        };
        let is_removed = |other: &Hook| {
            let mut removing = survey.rules.hooks.iter().filter(|rule| rule.only_removes());
            removing.any(|rule| rule.command.as_deref() == Some(other.command()))
        };
        let is_alike = |other: &Hook| {
            (is_new || was_joined(other))
                && other.has_matcher_of(hook)
                && edited::likeness(other, hook) > 0.7
                && !differs_in_timeout_alone(other, hook)
                && !self.is_added(other)
                && !is_removed(other)
        };
        if self.others().any(is_alike) {
            let message =
                format!("{} runs beside a similar {} hook that it did not add", rule.id, self.name());
            let help = "if that is an older version, delete it, or name its command in a rule with \
                        state = \"absent\"; to keep both, give it a rule too";
            let finding = Finding::warning(Code::HookAlike, message).at(&self.file.path);
            survey.report(finding.rule(&rule.id).help(help));
        }
    }
}

fn adds_to(rule: &HookRule, event: &str) -> bool {
    !rule.only_removes() && rule.event.as_deref() == Some(event)
}

fn differs_in_timeout_alone(a: &Hook, b: &Hook) -> bool {
    let untimed = |hook: &Hook| {
        let mut entry = hook.entry.as_object().cloned().unwrap_or_default();
        entry.shift_remove("timeout");
        Value::from(entry)
    };
    a.has_matcher_of(b) && same(&untimed(a), &untimed(b))
}
