//! `settings` rules, and the guard that keeps any edit from voiding settings.json.

use std::rc::Rc;

use serde_json::{Value, json};

use super::Paths;
use super::shapes::{self, Defect};
use crate::disk;
use crate::document::Format;
use crate::finding::Finding;
use crate::harness::{Certainty, File, Files, Survey, settings};
use crate::policy::Rule;
use crate::policy::language::SettingRule;

pub fn want(paths: &Paths, survey: &mut Survey) {
    for rule in &survey.rules.settings {
        let Some(file) = survey.read(&paths.settings, Format::Json) else {
            return;
        };
        match check(rule) {
            Ok(()) => settings::want(survey, &file, rule),
            Err(finding) => {
                survey.doubt(&file, Certainty::Partial);
                survey.report(survey.policy.point_at_rule(
                    finding.at(&file.path).rule(&rule.id),
                    &rule.id,
                    "this rule",
                ));
            }
        }
    }
}

/// A key that is missing may come from the file or another rule, so it is left to [`veto`].
fn check(rule: &Rule<SettingRule>) -> Result<(), Finding> {
    let key = rule.key.as_deref().unwrap_or_default();
    if key.first().is_some_and(|top| top == "mcpServers") {
        let message = format!("{} is not applied: Claude Code ignores `mcpServers` in its settings", rule.id);
        return Err(Finding::unmet("unsupported", message).help("declare the server with an `mcp` rule"));
    }
    let Some(value) = rule.value.clone().or_else(|| (!rule.add.is_empty()).then(|| rule.add.clone().into()))
    else {
        return Ok(());
    };
    let whole: Value = key.iter().rev().fold(value, |inner, key| json!({ key: inner }));
    let mut defects = shapes::defects(|top| whole.get(top).cloned()).into_iter();
    defects.find(|defect| matches!(defect, Defect::Mistyped { .. })).map_or(Ok(()), |defect| {
        let message = format!("{} is not applied: Claude Code ignores all its settings if {defect}", rule.id);
        Err(Finding::unmet("setting-type", message).help("correct the rule's value"))
    })
}

/// Whether Claude Code reads the file.
pub fn loads(file: &File) -> Result<(), Finding> {
    let void = |cause: String| {
        let message = format!("Claude Code ignores this whole file, because {cause}");
        Finding::warning("settings-void", message)
            .at(&file.path)
            .help("correct it; `claude doctor` lists every fault")
    };
    // Looking for any key at all checks the syntax.
    file.value(&[""]).map_err(|fault| void("it is not a valid JSON object".to_owned()).line(fault.line))?;
    defects(file).first().map_or(Ok(()), |defect| Err(void(defect.to_string())))
}

pub fn veto(paths: &Paths, planned: &Files, changed: &[Rc<File>]) -> Option<Finding> {
    let real = disk::canonical(&paths.settings);
    let live = changed.iter().find(|file| file.real == real)?;
    let (known, planned) = (defects(live), planned.read(&live.path, Format::Json).ok()?);
    let defect = defects(&planned).into_iter().find(|defect| !known.contains(defect))?;
    let message =
        format!("the file is left alone: after the edit {defect}, and Claude Code would ignore all of it");
    let help = "give that key a valid value, in the policy or by hand, or delete what holds it";
    Some(Finding::error("would-void-settings", message).at(&live.path).help(help))
}

fn defects(file: &File) -> Vec<Defect> {
    shapes::defects(|top| file.value(&[top]).ok().flatten())
}
