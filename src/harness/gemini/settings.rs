//! The values with which Gemini CLI does not start, and the `settings` rules that it does not get.

use std::sync::LazyLock;

use serde_json::Value;

use crate::harness::members;
use crate::harness::shapes::{Defect, Shapes};
use crate::rules::settings::SettingRule;
use crate::rules::{Rule, Survey};
use crate::system::finding::{Code, Finding};

static SHAPES: LazyLock<Shapes> = LazyLock::new(|| Shapes::new(include_str!("shapes.txt")));

/// The top-level keys that hold a table.
const SECTIONS: &str = "admin advanced agents billing context contextManagement experimental extensions \
    general hooks hooksConfig ide mcp mcpServers model modelConfigs output privacy security skills telemetry \
    tools ui";
const OTHER_KEYS: [&str; 4] = ["$schema", "adminPolicyPaths", "policyPaths", "useWriteTodos"];

/// Of any part of the settings.
pub fn mistyped(settings: &Value) -> Vec<Defect> {
    let mut defects = SHAPES.mistyped(settings);
    for (agent, keys) in members(&settings["agents"]["overrides"]) {
        if keys.get("tools").is_some() && super::agent_file::BUILT_IN.contains(&agent.as_str()) {
            defects.push(Defect::new(&["agents", "overrides", agent, "tools"], "is set"));
        }
    }
    defects
}

/// Of the whole settings.
pub fn defects(settings: &Value) -> Vec<Defect> {
    let mut defects = mistyped(settings);
    let auth = &settings["security"]["auth"];
    if let (Some(enforced), Some(selected)) = (auth["enforcedType"].as_str(), auth["selectedType"].as_str())
        && enforced != selected
    {
        defects.push(Defect::new(&["security", "auth", "selectedType"], "is not the `enforcedType`"));
    }
    defects
}

pub fn check(survey: &Survey, rule: &Rule<SettingRule>) -> Result<(), Finding> {
    let given = rule.given();
    if let Some(defect) = mistyped(&given).first() {
        let message = format!("{} is not applied: Gemini CLI does not start if {defect}", rule.id);
        let help = "correct the rule's value, or keep it to other harnesses with `harness = [...]`";
        return Err(Finding::unmet(Code::SettingType, message).help(help));
    }
    // A rule for every harness was most likely written for another one's settings, and would do nothing.
    let is_its_own = |key: &str, value: &Value| {
        OTHER_KEYS.contains(&key) || (value.is_object() && SECTIONS.split(' ').any(|section| section == key))
    };
    match members(&given).find(|(key, value)| !rule.explicit && !is_its_own(key, value)) {
        Some((key, _)) => {
            let why = format!("it has no setting `{key}` that takes such a value");
            Err(survey.unsupported(rule, "the key", &why).help("say whom it is for, with `harness = [...]`"))
        }
        None => Ok(()),
    }
}
