//! What one layer does to another's rule without its author noticing.

use std::collections::HashSet;

use serde_json::Value;

use super::layers::Layer;
use super::{Policy, Source, locked};
use crate::document::canonical;
use crate::harness::HarnessName;
use crate::system::finding::{self, Code, Finding, RuleId};

/// Their names suggest that a layer adds to them, but like every array they are replaced whole.
const LISTS: [&[&str]; 4] = [&["add"], &["remove"], &["tools", "add"], &["tools", "remove"]];
const MAX_NAMED: usize = 8;

impl Policy {
    /// The rules that a layer on this machine changes, and that only in `old` had a fetched layer beneath.
    pub fn lost_bases(&self, old: &Self) -> Vec<RuleId> {
        let is_fetched = |source: &Source| matches!(source, Source::Git(_));
        let has_lost = |keys: &Vec<&str>| {
            old.origins(keys).any(is_fetched) && self.origins(keys).all(|source| source.path().is_some())
        };
        locked::rules(&self.tree).filter(has_lost).map(|keys| RuleId::new(&keys)).collect()
    }

    /// A note for each list of a file on this machine that drops members of an earlier layer's.
    pub(super) fn replaced_lists(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        let tables: Vec<_> =
            HarnessName::ALL.map(|harness| Some(harness.key())).into_iter().chain([None]).collect();
        for (index, layer) in self.layers.iter().enumerate().skip(1) {
            if layer.source.path().is_none() {
                continue;
            }
            for rule in locked::rules(&layer.tree) {
                for (table, list) in tables.iter().flat_map(|table| LISTS.map(|list| (table, list))) {
                    let keys = [&rule[..], table.as_slice(), list].concat();
                    let finding = self.dropped(&keys, layer, &self.layers[..index]);
                    findings.extend(finding.map(|finding| finding.rule(&RuleId::new(&rule))));
                }
            }
        }
        findings
    }

    fn dropped(&self, keys: &[&str], layer: &Layer, earlier: &[Layer]) -> Option<Finding> {
        let kept = layer.get(keys)?.as_array()?;
        let base = earlier.iter().rfind(|base| base.get(keys).is_some())?;
        // A built-in list is there to be replaced, and does not change behind anyone's back.
        if matches!(base.source, Source::Builtin(_)) {
            return None;
        }
        let kept: HashSet<_> = kept.iter().map(canonical).collect();
        let dropped = base.get(keys)?.as_array()?.iter().filter(|member| !kept.contains(&canonical(member)));
        let dropped: Vec<_> = dropped.collect();
        if dropped.is_empty() {
            return None;
        }
        let message = format!(
            "`{}` replaces the list of {}, and so drops {}",
            keys.join("."),
            base.source,
            in_words(&dropped)
        );
        let finding = Finding::note(Code::ListReplaced, message)
            .help("to keep both lists, give your rule a name of its own");
        Some(self.point(finding, keys, "here"))
    }
}

fn in_words(members: &[&Value]) -> String {
    let mut words: Vec<_> =
        members.iter().filter_map(|it| it.as_str()).take(MAX_NAMED).map(str::to_owned).collect();
    let others = members.len() - words.len();
    if others > 0 {
        words.push(finding::count(others, if words.is_empty() { "member" } else { "other member" }));
    }
    finding::all_of(&words)
}
