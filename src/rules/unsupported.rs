//! The one place that says that a rule, or part of one, cannot be expressed.

use super::{Kind, Rule, Survey};
use crate::system::finding::{Code, Finding, Level, RuleId};

impl Survey<'_> {
    /// For a part of a rule. `what` names the part, and `why` is a clause about the harness.
    pub fn unsupported<T>(&self, rule: &Rule<T>, what: &str, why: &str) -> Finding {
        let level = if rule.optional { Level::Note } else { Level::Unmet };
        let message = format!("{} cannot express {what} of {}: {why}", self.rules.conventions.title, rule.id);
        let help = "keep it to the other harnesses, with `harness = [...]` or in their own tables";
        Finding::new(level, Code::Unsupported, message).rule(&rule.id).help(help)
    }

    /// For a part that the harness has no need of.
    pub fn note_unsupported<T>(&mut self, rule: &Rule<T>, what: &str, why: &str) {
        self.report(self.unsupported(rule, what, why).level(Level::Note));
    }

    /// For whole rules. One that is for every harness found is unmet nowhere, and what a harness cannot
    /// have is absent.
    pub fn refuse<'r, T: Kind + 'r>(
        &mut self,
        rules: impl IntoIterator<Item = &'r Rule<T>>,
        what: &str,
        why: &str,
    ) {
        for rule in rules {
            if rule.optional || (rule.only_removes() && !rule.explicit) {
                self.matched(&rule.id);
                continue;
            }
            let level = if rule.explicit { Level::Unmet } else { Level::Note };
            self.report(self.unsupported(rule, what, why).level(level));
        }
    }
}

pub(super) fn in_a_project(rule: &RuleId, help: &str) -> Finding {
    let message = format!("{rule} is not applied, because only the user's own policy can have such a rule");
    Finding::note(Code::Unsupported, message).rule(rule).help(help)
}
