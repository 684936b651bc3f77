//! hooks.json: the session hooks in it, and what makes Codex ignore the file.

use serde_json::{Value, json};

use super::{Codex, HOOKS};
use crate::document::{Format, Slot, text};
use crate::engine::{File, Goal};
use crate::harness::{glue, members};
use crate::rules::{Rules, Survey};

pub const EVENTS: &[&str] = &[
    "Interrupt",
    "PermissionRequest",
    "PostCompact",
    "PostToolUse",
    "PreCompact",
    "PreToolUse",
    "SessionEnd",
    "SessionStart",
    "Stop",
    "SubagentStart",
    "SubagentStop",
    "UserPromptSubmit",
];

/// Each event with its name for `reconcile hook`. A change to a hook's text would cost its approval.
fn needed(rules: &Rules) -> Vec<(&'static str, &'static str)> {
    let mut hooks = vec![("SessionStart", "start")];
    let reminds = rules.skills.iter().any(|skill| skill.remind || !skill.remind_agents.is_empty());
    if rules.index.is_some() || reminds {
        hooks.extend([("UserPromptSubmit", "prompt"), ("SubagentStart", "subagent")]);
    }
    hooks
}

pub fn is_glue(command: &str) -> bool {
    command.contains(" hook codex ") && command.ends_with(" 2>/dev/null || true")
}

pub fn want_session(codex: &Codex, survey: &mut Survey) {
    let rules = survey.rules;
    let Some(rule) = &rules.session else { return };
    let Some(file) = survey.read(&codex.folder.join(HOOKS), Format::Json) else { return };
    let present = list(&file);
    for (event, name) in needed(rules) {
        let command = format!("{} hook codex {name} 2>/dev/null || true", glue::shell_word(rule.program()));
        // One that the user has tuned, or that another tool has regrouped, is there all the same.
        let is_there = present.iter().any(|hook| hook.event == event && hook.command() == command);
        let group = json!({ "hooks": [{ "type": "command", "command": command, "timeout": 15 }] });
        let goal = if is_there { Goal::AsIs } else { Goal::Is(true.into()) };
        survey.want_glue(&file, &rule.id, Slot::member(&["hooks", event], group), goal);
    }
    if let Some(index) = rules.index.as_ref().filter(|index| index.prefetch == Some(true)) {
        survey.note_unsupported(index, "`prefetch`", "it hides a subagent's task from hooks");
    }
}

pub struct Hook {
    pub event: String,
    /// The number of its group, and its own in that.
    pub place: (usize, usize),
    pub matcher: Value,
    pub entry: Value,
}

impl Hook {
    pub fn command(&self) -> &str {
        self.entry["command"].as_str().unwrap_or_default()
    }
}

pub fn list(file: &File) -> Vec<Hook> {
    let events = file.value(&["hooks"]).ok().flatten().unwrap_or_default();
    let mut hooks = Vec::new();
    for (event, groups) in members(&events).filter(|(event, _)| EVENTS.contains(&event.as_str())) {
        for (number, group) in groups.as_array().into_iter().flatten().enumerate() {
            for (index, entry) in group["hooks"].as_array().into_iter().flatten().enumerate() {
                let (event, matcher) = (event.clone(), group["matcher"].clone());
                hooks.push(Hook { event, place: (number, index), matcher, entry: entry.clone() });
            }
        }
    }
    hooks
}

/// Why Codex would run none of the file's hooks.
pub fn defect(file: &File) -> Option<String> {
    if file.text().starts_with(text::BOM) {
        return Some("it starts with a byte order mark".to_owned());
    }
    let whole: Value = serde_json::from_str(file.text()).ok()?;
    if let Some((key, _)) = members(&whole).find(|(key, _)| !["hooks", "description"].contains(&key.as_str()))
    {
        return Some(format!("it has the key `{key}` at its top"));
    }
    list(file).iter().find_map(|hook| {
        let entry = &hook.entry;
        let checks = [
            ("command", entry["command"].is_string(), "a string"),
            ("timeout", entry["timeout"].is_u64(), "a whole number"),
            ("async", entry["async"].is_boolean(), "a boolean"),
            ("statusMessage", entry["statusMessage"].is_string(), "a string"),
        ];
        let (key, _, wanted) = checks.into_iter().find(|(key, fits, _)| !entry[key].is_null() && !fits)?;
        Some(format!("the `{key}` of a {} hook is not {wanted}", hook.event))
    })
}
