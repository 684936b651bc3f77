//! The overrides that an update leaves without the rule beneath them.

use std::collections::BTreeSet;

use super::Run;
use crate::engine::{Files, Rulebook};
use crate::policy::Policy;
use crate::rules::Rules;
use crate::rules::pattern::selects;
use crate::system::finding::{self, Code, Finding, RuleId};

impl Run<'_> {
    /// `old` is the policy as it was pinned. An override that stands alone lacks the keys that narrowed it.
    pub fn lost_overrides(&self, old: &Policy) -> Vec<Finding> {
        let (mut findings, files) = (Vec::new(), Files::default());
        for part in self.parts() {
            for id in part.policy.lost_bases(old) {
                let mut hit = BTreeSet::new();
                for harness in part.harnesses {
                    let [now, before] = [part.policy, old].map(|policy| policy.rules(harness.name()));
                    let agents = harness.describe(&files).agents.into_iter().map(|agent| agent.name);
                    hit.extend(agents.filter(|agent| names(now, &id, agent) && !names(before, &id, agent)));
                }
                let mut message =
                    format!("the new commits no longer have {id}, so your override of it stands alone");
                if !hit.is_empty() {
                    message += &format!(", and newly hits {}", finding::all_of(&Vec::from_iter(hit)));
                }
                let help =
                    "before the next apply or session, give it the rule's new name, complete it or delete it";
                let finding = Finding::warning(Code::OverrideAlone, message).rule(&id).help(help);
                findings.push(part.policy.point_at_rule(finding, &id, "this override"));
            }
        }
        findings
    }
}

/// Whether the rule with this id is for the agent, as far as names go.
fn names(rules: &Rules, id: &RuleId, agent: &str) -> bool {
    let of_agents = rules.agents.iter().filter(|rule| rule.id == *id).any(|rule| rule.names(agent));
    let blocks = rules.blocks.iter().filter(|rule| rule.id == *id).map(|rule| (&rule.matches, &rule.except));
    let lines = rules.lines.iter().filter(|rule| rule.id == *id).map(|rule| (&rule.matches, &rule.except));
    of_agents || blocks.chain(lines).any(|(matches, except)| selects(matches.as_deref(), except, agent))
}
