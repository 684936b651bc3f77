//! The verdicts on the tools that the policy removes or hides.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::{Place, Verdict};
use crate::engine::Files;
use crate::harness::offers::Answer;
use crate::harness::withheld::Withheld;
use crate::run::Run;

/// `applied` are the files as the plan would leave them, and `apply` says how to get there.
pub fn verdicts(run: &Run, files: &Files, applied: &Files, apply: &str) -> Vec<Verdict> {
    let planned = rows(run, applied);
    let mut verdicts = Vec::new();
    for (place, (spared, answer)) in rows(run, files) {
        let is_mended = matches!(planned.get(&place), None | Some((_, Answer::Met)));
        let answer = match answer {
            Answer::Unmet(cause) if is_mended => Answer::Unmet(cause.help(format!("run {apply}"))),
            Answer::Unknown(doubt) if is_mended => Answer::Unknown(doubt.help(format!("run {apply}"))),
            answer => answer,
        };
        verdicts.push(Verdict::new(place, spared, answer));
    }
    verdicts
}

/// Two runners or two policies can each give a row for one place. The worse answer counts.
fn rows(run: &Run, files: &Files) -> BTreeMap<Place, (Vec<String>, Answer)> {
    let mut rows = BTreeMap::new();
    for (harness, rules) in run.governed() {
        for Withheld { profile, agent, tool, spared, answer } in harness.withheld(rules, files) {
            match rows.entry(Place { harness: harness.name(), profile, agent, tool }) {
                Entry::Vacant(place) => {
                    place.insert((spared, answer));
                }
                Entry::Occupied(mut known) if gravity(&answer) > gravity(&known.get().1) => {
                    known.insert((spared, answer));
                }
                Entry::Occupied(_) => {}
            }
        }
    }
    rows
}

fn gravity(answer: &Answer) -> u8 {
    match answer {
        Answer::Met => 0,
        Answer::Unknown(_) => 1,
        Answer::Unmet(_) => 2,
    }
}
