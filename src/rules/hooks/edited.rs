//! Knows a rule's hook again after someone has edited it.

use super::HookRule;
use super::wants::Event;
use crate::document::Slot;
use crate::document::hooks::Hook;
use crate::rules::Rule;
use crate::system::finding::{Code, Finding};

/// The hook that has taken the place of the one that the rule added: it is new since then, and has the
/// rule's command or its matcher.
pub(super) fn find<'a>(event: &'a Event, rule: &Rule<HookRule>, wanted: &Hook) -> Option<&'a Hook> {
    let is_here = rule.event.as_deref() == Some(event.name());
    let (_, _, beside) = event.added().find(|(claim, digest, _)| {
        // A claim keeps the name that its rule had at the time.
        let is_the_rules = claim.rule == rule.id || (is_here && *digest == wanted.digest);
        is_the_rules && event.find(digest).is_none()
    })?;
    let is_same_file = !was_replaced(event, beside);
    let new = event.others().filter(|hook| !beside.contains(&hook.digest) && !event.is_added(hook));
    let fitting = new.filter(|hook| {
        let took_its_place = is_same_file && hook.has_matcher_of(wanted) && !hook.command().is_empty();
        took_its_place || hook.command() == wanted.command()
    });
    fitting.reduce(|best, hook| if likeness(hook, wanted) > likeness(best, wanted) { hook } else { best })
}

/// A tool that puts a new file in place brings hooks of its own, which are no edits of ours. Nothing
/// that was known of the old file is left then.
fn was_replaced(event: &Event, beside: &[String]) -> bool {
    let is_on_this_event = |slot: &Slot| matches!(slot, Slot::Hook { path, .. } if *path == event.path);
    let elsewhere =
        event.claims.iter().filter(|claim| claim.wrote.is_some() && !is_on_this_event(&claim.slot));
    let mut signs: Vec<_> = elsewhere.map(|claim| claim.stands(&event.file.document)).collect();
    signs.extend(beside.iter().map(|digest| event.find(digest).is_some()));
    !signs.is_empty() && !signs.contains(&true) && !event.hooks.iter().any(|hook| event.is_added(hook))
}

/// From 0 to 1.
pub(super) fn likeness(a: &Hook, b: &Hook) -> f64 {
    strsim::sorensen_dice(a.command(), b.command())
}

pub(super) fn overwritten(event: &Event, rule: &Rule<HookRule>) -> Finding {
    let message =
        format!("a hook in {} is taken for an edited version of {}, and goes", event.path.join("."), rule.id);
    let help =
        "it is backed up first; make such changes in the policy, or add your hook again beside the policy's";
    Finding::warning(Code::Overwritten, message).at(&event.file.path).rule(&rule.id).help(help)
}
