//! The session hooks: one group per event in settings.json, beside those of other tools.

use serde_json::json;

use super::Paths;
use crate::document::{Format, Slot};
use crate::finding::Finding;
use crate::harness::{Goal, Survey};
use crate::process;

pub fn want(paths: &Paths, survey: &mut Survey) {
    let rules = survey.rules;
    let Some(rule) = &rules.session else { return };
    let Some(file) = survey.read(&paths.settings, Format::Json) else { return };
    let program = shell_word(rule.program());
    let reminds = rules.skills.iter().any(|(skill, _)| skill.remind || !skill.remind_agents.is_empty());
    let adds_context = rules.index.is_some() || reminds;
    // Exit 2 would block the prompt or the call, and a missing program would be reported at each.
    let failed =
        r#"echo '{"systemMessage":"reconcile could not be started, so the set-up was not checked"}'"#;
    let hooks = [
        ("SessionStart", Some("startup|resume|clear|fork"), "start", failed, true),
        ("UserPromptSubmit", None, "prompt", "true", adds_context),
        ("SubagentStart", None, "subagent", "true", adds_context),
        ("PreToolUse", Some("Agent|Task"), "task", "true", rules.index.is_some_and(|upkeep| upkeep.prefetch)),
    ];
    for (event, matcher, name, otherwise, _) in hooks.into_iter().filter(|(.., wanted)| *wanted) {
        let command = format!("{program} hook claude {name} 2>/dev/null || {otherwise}");
        let hooks = json!([{ "type": "command", "command": command, "timeout": 15 }]);
        let group = matcher.map_or_else(
            || json!({ "hooks": hooks }),
            |matcher| json!({ "matcher": matcher, "hooks": hooks }),
        );
        // One that the user has tuned, or that another tool has regrouped, is there all the same.
        let groups = file.value(&["hooks", event]).ok().flatten().unwrap_or_default();
        let mut live =
            groups.as_array().into_iter().flatten().filter_map(|group| group["hooks"].as_array()).flatten();
        let goal =
            if live.any(|hook| hook["command"] == command) { Goal::AsIs } else { Goal::Is(true.into()) };
        survey.want(&file, &rule.id, Slot::member(&["hooks", event], group), goal);
    }
    if file.value(&["disableAllHooks"]).is_ok_and(|off| off == Some(true.into())) {
        let finding = Finding::warning("hooks-off", "`disableAllHooks` keeps the session hooks from running");
        survey.report(
            finding.at(&file.path).rule(&rule.id).help("remove it, or leave Claude Code out of [session]"),
        );
    }
}

/// A leading `~/` stays outside the quotes, where the shell expands it.
fn shell_word(program: &str) -> String {
    let (home, rest) = program.strip_prefix("~/").map_or(("", program), |rest| ("~/", rest));
    format!("{home}{}", process::quoted(rest))
}
