//! The guards that keep any edit from voiding settings.json.

use std::rc::Rc;

use super::Paths;
use super::shapes::{self, Defect};
use crate::document::Format;
use crate::engine::{File, Files};
use crate::rules::settings::SettingRule;
use crate::rules::{Rule, Survey};
use crate::system::disk;
use crate::system::finding::{Code, Finding};

/// A key that is missing may come from the file or another rule, so it is left to [`veto`].
pub fn check(survey: &Survey, rule: &Rule<SettingRule>) -> Result<(), Finding> {
    let whole = rule.given();
    if whole.get("mcpServers").is_some() {
        let finding = survey.unsupported(rule, "the key", "it ignores `mcpServers` in its settings");
        return Err(finding.help("declare the server with an `mcp` rule"));
    }
    let mut defects = shapes::defects(|top| whole.get(top).cloned()).into_iter();
    defects.find(|defect| matches!(defect, Defect::Mistyped { .. })).map_or(Ok(()), |defect| {
        let message = format!("{} is not applied: Claude Code ignores all its settings if {defect}", rule.id);
        Err(Finding::unmet(Code::SettingType, message).help("correct the rule's value"))
    })
}

/// None if the file is not JSON, which has been reported as an error.
pub fn read(paths: &Paths, files: &Files) -> Option<Rc<File>> {
    files.read(&paths.settings, Format::Json).ok().filter(|file| file.value(&[""]).is_ok())
}

/// Whether Claude Code reads the file.
pub fn loads(file: &File) -> Result<(), Finding> {
    let void = |cause: String| {
        let message = format!("Claude Code ignores this whole file, because {cause}");
        Finding::warning(Code::SettingsVoid, message)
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
    Some(Finding::error(Code::WouldVoidSettings, message).at(&live.path).help(help))
}

fn defects(file: &File) -> Vec<Defect> {
    shapes::defects(|top| file.value(&[top]).ok().flatten())
}
