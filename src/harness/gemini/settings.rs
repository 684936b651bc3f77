//! The values with which Gemini CLI does not start, and the `settings` rules that it does not get.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::harness::members;
use crate::harness::shapes::{Defect, Shapes};
use crate::rules::settings::SettingRule;
use crate::rules::{Rule, Survey};
use crate::system::finding::{Code, Finding};

static SHAPES: LazyLock<Shapes> = LazyLock::new(|| Shapes::new(include_str!("shapes.txt")));
static TYPES: LazyLock<Shapes> = LazyLock::new(|| Shapes::new(include_str!("types.txt")));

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
    // A rule for every harness was most likely written for another one's settings, and would do nothing.
    let is_strange = |key: &str| key != "$schema" && !TYPES.unknown(&json!({ key: null })).is_empty();
    if let Some((key, _)) = members(&given).find(|(key, _)| !rule.explicit && is_strange(key)) {
        let finding = survey.unsupported(rule, "the key", &format!("it has no setting `{key}`"));
        return Err(finding.help("say whom it is for, with `harness = [...]`"));
    }
    let fatal = mistyped(&given).into_iter().map(|defect| format!("does not start if {defect}"));
    let rejected = rejected(&given).into_iter().map(|defect| format!("rejects it, because {defect}"));
    let Some(effect) = fatal.chain(rejected).next() else { return Ok(()) };
    let help = "correct the rule's value, or keep it to other harnesses with `harness = [...]`";
    Err(Finding::unmet(Code::SettingType, format!("{} is not applied: Gemini CLI {effect}", rule.id))
        .help(help))
}

/// Gemini CLI fills in variables first, and then takes a text for the boolean or the number that it spells.
fn rejected(settings: &Value) -> Vec<Defect> {
    let is_read_as_it_should = |path: &[String]| {
        let Some(text) = path.iter().fold(settings, |value, key| &value[key]).as_str() else { return false };
        let spelled = serde_json::from_str(&text.to_lowercase()).ok();
        let spelled = spelled.filter(|value: &Value| value.is_boolean() || value.is_number());
        let in_place = spelled.map(|value| path.iter().rev().fold(value, |inner, key| json!({ key: inner })));
        text.contains('$') || in_place.is_some_and(|settings| TYPES.mistyped(&settings).is_empty())
    };
    TYPES.mistyped(settings).into_iter().filter(|defect| !is_read_as_it_should(&defect.path)).collect()
}
