//! Hooks in Gemini CLI's terms: its events, its tools' names, and milliseconds.

use serde_json::json;

use super::{Gemini, tool_names};
use crate::document::{Slot, hooks};
use crate::engine::Goal;
use crate::harness::glue;
use crate::rules::hooks::HookRule;
use crate::rules::{Problem, Rules, Survey};

pub const EVENTS: &[&str] = &[
    "AfterAgent",
    "AfterModel",
    "AfterTool",
    "BeforeAgent",
    "BeforeModel",
    "BeforeTool",
    "BeforeToolSelection",
    "Notification",
    "PreCompress",
    "SessionEnd",
    "SessionStart",
];

/// Claude Code's names for some of them.
const RENAMED: [(&str, &str); 5] = [
    ("PostToolUse", "AfterTool"),
    ("PreCompact", "PreCompress"),
    ("PreToolUse", "BeforeTool"),
    ("Stop", "AfterAgent"),
    ("UserPromptSubmit", "BeforeAgent"),
];

pub const DELEGATION: &str = "invoke_agent";
const ENDING: &str = " 2>/dev/null || true";

pub fn translate(rule: &mut HookRule) -> Result<(), Problem> {
    if let Some((_, own)) = RENAMED.iter().find(|(name, _)| rule.event.as_deref() == Some(name)) {
        rule.event = Some((*own).to_owned());
    }
    if let Some(seconds) = rule.timeout.as_ref().and_then(|timeout| timeout.as_f64()) {
        // JavaScript's timers take no more than this, and fire at once beyond it.
        rule.timeout = Some(((seconds * 1000.0).ceil().min(i32::MAX.into()) as u64).into());
    }
    let Some(matcher) = &mut rule.matcher else { return Ok(()) };
    match rule.event.as_deref() {
        Some("SessionStart" | "SessionEnd" | "PreCompress") if matcher.contains('|') => Err(Problem(
            "matcher",
            "has several choices in a `matcher` for which Gemini CLI takes one word".to_owned(),
            "give it one in `gemini.matcher`, or \"*\" for all",
        )),
        _ => {
            *matcher = for_tools(matcher);
            Ok(())
        }
    }
}

/// Claude Code compares a list of plain names exactly, where Gemini CLI searches for a pattern.
fn for_tools(matcher: &str) -> String {
    let own = |choice: &str| match tool_names::COUNTERPARTS.iter().find(|(name, _)| *name == choice) {
        Some((_, own)) => (*own).to_owned(),
        None if choice == "Agent" || choice == "Task" => DELEGATION.to_owned(),
        None if choice.contains("mcp__") => choice.replacen("__", "_", 2),
        None => choice.to_owned(),
    };
    let is_plain = matcher.chars().all(|c| c.is_ascii_alphanumeric() || "_-|".contains(c));
    let mut translated = String::new();
    for piece in matcher.split_inclusive(['|', '(', ')', '^', '$']) {
        let choice = piece.trim_end_matches(['|', '(', ')', '^', '$']);
        translated += &(own(choice) + &piece[choice.len()..]);
    }
    if is_plain && translated != matcher { format!("^({translated})$") } else { translated }
}

/// Each event, with its matcher and its name for `reconcile hook`.
fn needed(rules: &Rules) -> Vec<(&'static str, Option<&'static str>, &'static str)> {
    let mut hooks = vec![("SessionStart", None, "start")];
    let reminds = rules.skills.iter().any(|skill| skill.remind || !skill.remind_agents.is_empty());
    if rules.index.is_some() || reminds {
        hooks.extend([("BeforeAgent", None, "prompt"), ("BeforeTool", Some(DELEGATION), "task")]);
    }
    hooks
}

pub fn is_glue(command: &str) -> bool {
    command.contains(" hook gemini ") && command.ends_with(ENDING)
}

pub fn want_session(gemini: &Gemini, survey: &mut Survey) {
    let rules = survey.rules;
    let Some(rule) = &rules.session else { return };
    let Some(file) = gemini.settings_file().open(survey) else { return };
    for (event, matcher, name) in needed(rules) {
        let command = format!("{} hook gemini {name}{ENDING}", glue::shell_word(rule.program()));
        let groups = file.document.members(&["hooks".into(), event.into()]).unwrap_or_default();
        // One that the user has tuned, or that another tool has regrouped, is there all the same.
        let is_there = groups.iter().flat_map(hooks::in_group).any(|hook| hook.command() == command);
        let entry = json!({ "type": "command", "command": command, "timeout": 15_000 });
        let group = hooks::Hook::new(matcher.map(Into::into), entry).group();
        let goal = if is_there { Goal::AsIs } else { Goal::Is(true.into()) };
        survey.want_glue(&file, &rule.id, Slot::member(&["hooks", event], group), goal);
    }
}
