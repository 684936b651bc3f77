//! The end of a long plan: how many edits each rule makes in each harness.

use std::collections::{BTreeMap, BTreeSet};

use super::Voice;
use super::edited::sign;
use super::text::{BOLD, DIM};
use crate::engine::plan::{Action, Change};
use crate::harness::HarnessName;
use crate::system::finding::{RuleId, count};

/// The edits of one rule in one harness.
#[derive(Default)]
struct Tally {
    actions: Vec<Action>,
    /// By their place in the plan.
    files: BTreeSet<usize>,
}

pub fn render(changes: &[Change], voice: &Voice) -> String {
    let mut tallies: BTreeMap<(&str, &RuleId), Tally> = BTreeMap::new();
    for (file, change) in changes.iter().enumerate() {
        for edit in &change.edits {
            let tally = tallies.entry((title(&change.harness), &edit.rule)).or_default();
            tally.actions.push(edit.action);
            tally.files.insert(file);
        }
    }
    let rules: Vec<_> = tallies.keys().map(|(_, rule)| voice.plain(&rule.to_string())).collect();
    let width = rules.iter().map(|rule| rule.chars().count()).max().unwrap_or(0);
    let mut text = format!("{BOLD}Summary{BOLD:#}\n");
    let mut last = None;
    for (((harness, _), tally), rule) in tallies.iter().zip(rules) {
        if last.replace(harness) != Some(harness) {
            text += &format!("  {}\n", voice.plain(harness));
        }
        let files = count(tally.files.len(), "file");
        text += &format!("    {rule:width$}  {} {DIM}in {files}{DIM:#}\n", tally.counts());
    }
    text
}

fn title(harness: &str) -> &str {
    match HarnessName::from_key(harness) {
        Some(name) => name.title(),
        None if harness.is_empty() => "Beside the policy",
        None => harness,
    }
}

impl Tally {
    /// Such as `+3 -1`.
    fn counts(&self) -> String {
        let counted = [Action::Add, Action::Change, Action::Remove].into_iter().filter_map(|action| {
            let edits = self.actions.iter().filter(|&&other| other == action).count();
            let (sign, style) = sign(action);
            (edits > 0).then(|| format!("{style}{sign}{edits}{style:#}"))
        });
        counted.collect::<Vec<_>>().join(" ")
    }
}
