//! The settings that keep a delivered skill from the model.

use serde_json::Value;

use super::Codex;
use super::config::Config;
use crate::document::Format;
use crate::document::front_matter::Header;
use crate::engine::Files;
use crate::rules::skills::SkillRule;
use crate::rules::{Kind, Rule};
use crate::system::disk;
use crate::system::finding::{Code, Finding};

pub fn switched_off(
    codex: &Codex,
    config: &Config,
    rule: &Rule<SkillRule>,
    files: &Files,
) -> Option<Finding> {
    if rule.only_removes() {
        return None;
    }
    let (key, help) = if config.merged["skills"]["include_instructions"] == false {
        ("include_instructions", "remove `skills.include_instructions = false`")
    } else if last_entry(codex, config, &rule.name, files)?["enabled"] == false {
        ("config", "remove its entry with `enabled = false` from [[skills.config]]")
    } else {
        return None;
    };
    let message =
        format!("Codex does not tell the model of the skill {}, because it is switched off", rule.name);
    let finding = Finding::warning(Code::SkillOff, message).at(&config.origin(&["skills", key]));
    Some(finding.rule(&rule.id).help(help))
}

/// An entry of `skills.config` knows a skill by the name in its header, or by the path of its SKILL.md.
fn last_entry<'a>(codex: &Codex, config: &'a Config, folder: &str, files: &Files) -> Option<&'a Value> {
    let entries = config.merged["skills"]["config"].as_array()?;
    let file = files.read(&codex.folder.join("skills").join(folder).join("SKILL.md"), Format::Whole).ok()?;
    let name = Header::parse(file.text()).and_then(|header| header.scalar("name")).unwrap_or(folder);
    let base = config.origin(&["skills", "config"]).with_file_name("");
    let is_its_path = |path: &str| {
        let path = path.strip_prefix("~/").map_or_else(|| base.join(path), |below| codex.home.join(below));
        disk::canonical(&path) == file.real
    };
    entries.iter().rfind(|entry| entry["name"] == name || entry["path"].as_str().is_some_and(is_its_path))
}
