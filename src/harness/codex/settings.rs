//! The `settings` rules that Codex's config.toml does not get.

use super::config::USERS_ONLY;
use super::shapes;
use crate::rules::settings::SettingRule;
use crate::rules::{Rule, Survey};
use crate::system::finding::{Code, Finding};

/// What only shows in the whole file is left to the veto.
pub fn check(survey: &Survey, rule: &Rule<SettingRule>) -> Result<(), Finding> {
    let given = rule.given();
    if given["hooks"].get("state").is_some() {
        let finding = survey.unsupported(rule, "the key", "only its user approves hooks");
        return Err(finding.help("approve them with /hooks in Codex"));
    }
    if survey.bounds.is_some() && USERS_ONLY.iter().any(|key| given.get(key).is_some()) {
        let finding = survey.unsupported(rule, "the key", "it ignores that in a project's file");
        return Err(finding.help("move the rule to your own policy"));
    }
    if let Some(defect) = shapes::mistyped(&given).first() {
        let message = format!("{} is not applied: Codex does not start if {defect}", rule.id);
        let help = "correct the rule's value, or keep it to other harnesses with `harness = [...]`";
        return Err(Finding::unmet(Code::SettingType, message).help(help));
    }
    // A rule for every harness was most likely written for another one's settings.
    match shapes::unknown(&given).first().filter(|_| !rule.explicit) {
        Some(key) => {
            let why = format!("`{key}` is not known to be a key of it, and a wrong value stops it");
            Err(survey.unsupported(rule, "the key", &why).help("say whom it is for, with `harness = [...]`"))
        }
        None => Ok(()),
    }
}
