//! What the engine needs to know of those that it plans for.

use std::rc::Rc;

use super::{Bounds, File, Files, Owner, Survey};
use crate::system::finding::{Code, Finding, RuleId};

/// One program's files under one policy.
pub trait Subject {
    /// With every folder that an owner in this run can name, the program's own first.
    fn owner(&self) -> Owner;

    fn policy(&self) -> &dyn Rulebook;

    /// Set for a project's policy.
    fn bounds(&self) -> Option<&Bounds> {
        None
    }

    fn survey(&self, survey: &mut Survey);

    /// The planned files that would keep the program from starting or from reading its settings,
    /// in a way that the live ones do not. Each finding's path names a file to leave alone.
    fn vetoes(&self, _live: &Files, _planned: &Files, _changed: &[Rc<File>]) -> Vec<Finding> {
        Vec::new()
    }

    /// What will still not work once the plan is applied. `changed` holds the files as they are now.
    fn review(&self, _planned: &Files, _changed: &[Rc<File>]) -> Vec<Finding> {
        Vec::new()
    }

    /// Whether the file is known to be exactly as an installer wrote it, so that no edit in it is ours.
    fn is_as_shipped(&self, _file: &File, _files: &Files) -> bool {
        false
    }
}

/// A policy, without what its rules say.
pub trait Rulebook {
    fn has_rule(&self, harness: &str, rule: &RuleId) -> bool;

    fn is_locked(&self, rule: &RuleId) -> bool;

    /// Adds to a finding the place where a rule is last spoken of.
    fn point_at_rule(&self, finding: Finding, rule: &RuleId, label: &str) -> Finding;

    /// Set if backups go beside their files.
    fn backup_suffix(&self) -> Option<&str>;
}

/// The finding that stops a whole plan.
pub fn contradiction(policy: &dyn Rulebook, rules: [&RuleId; 2], about: &str) -> Finding {
    let [first, second] = rules;
    let finding = |message: String| Finding::error(Code::Contradiction, message).rule(first).rival(second);
    if first == second {
        let message =
            format!("{first} wants two things of {about}, a file that several harnesses or profiles share");
        let help = "make the rule say the same for all of them, or give each a file of its own";
        return policy.point_at_rule(finding(message).help(help), first, "this rule");
    }
    let help = match rules.map(|rule| policy.is_locked(rule)) {
        [true, false] => {
            format!("{first} is locked, so narrow {second} or turn it off with `enabled = false`")
        }
        [false, true] => {
            format!("{second} is locked, so narrow {first} or turn it off with `enabled = false`")
        }
        _ => "narrow one of them, or turn it off with `enabled = false`".to_owned(),
    };
    let finding = finding(format!("{first} and {second} contradict each other about {about}")).help(help);
    let finding = policy.point_at_rule(finding, second, "this rule");
    policy.point_at_rule(finding, first, "contradicts this one")
}
