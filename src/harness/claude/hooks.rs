//! The session hooks: one group per event in settings.json, beside those of other tools, and a
//! plugin that stands in for them when a tool has replaced that file.

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::paths::Surroundings;
use super::session::Session;
use super::{Paths, void};
use crate::document::{Format, Slot};
use crate::engine::{File, Files, Goal};
use crate::harness::glue::{PROGRAM, shell_word};
use crate::rules::session::SessionRule;
use crate::rules::{Rule, Rules, Survey};
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};

const PLUGIN: &str = "reconcile-session";

struct Hook {
    event: &'static str,
    matcher: Option<&'static str>,
    /// The event, as `reconcile hook` calls it.
    name: &'static str,
    /// What runs if reconcile fails. Exit 2 would block the prompt or the call.
    otherwise: &'static str,
}

const START: Hook = Hook {
    event: "SessionStart",
    matcher: Some("startup|resume|clear|fork"),
    name: "start",
    otherwise: r#"echo '{"systemMessage":"reconcile could not be started, so the set-up was not checked"}'"#,
};
const STANDBY: Hook = Hook { name: "standby", otherwise: "true", ..START };
const PROMPT: Hook = Hook { event: "UserPromptSubmit", matcher: None, name: "prompt", otherwise: "true" };
const COMPACTED: Hook = Hook { event: "SessionStart", matcher: Some("compact"), ..PROMPT };
const SUBAGENT: Hook = Hook { event: "SubagentStart", name: "subagent", ..PROMPT };
const TASK: Hook = Hook { event: "PreToolUse", matcher: Some("Agent|Task"), name: "task", ..PROMPT };

impl Hook {
    /// `program` is spelled for the shell, here and below.
    fn command(&self, program: &str) -> String {
        format!("{program} hook claude {} 2>/dev/null || {}", self.name, self.otherwise)
    }

    fn group(&self, program: &str) -> Value {
        let hooks = json!([{ "type": "command", "command": self.command(program), "timeout": 15 }]);
        match self.matcher {
            Some(matcher) => json!({ "matcher": matcher, "hooks": hooks }),
            None => json!({ "hooks": hooks }),
        }
    }

    /// One that the user has tuned, or that another tool has regrouped, is there all the same.
    fn is_in(&self, settings: &File, program: &str) -> bool {
        let groups = settings.value(&["hooks", self.event]).ok().flatten().unwrap_or_default();
        commands(&groups).any(|command| command == self.command(program))
    }
}

fn commands(groups: &Value) -> impl Iterator<Item = &str> {
    let hooks = groups.as_array().into_iter().flatten().filter_map(|group| group["hooks"].as_array());
    hooks.flatten().filter_map(|hook| hook["command"].as_str())
}

fn needed(rules: &Rules) -> Vec<Hook> {
    let mut hooks = vec![START];
    let reminds = rules.skills.iter().any(|skill| skill.remind || !skill.remind_agents.is_empty());
    if rules.index.is_some() || reminds {
        hooks.extend([COMPACTED, PROMPT, SUBAGENT]);
    }
    if rules.upkeep().is_some_and(|upkeep| upkeep.prefetch) {
        hooks.push(TASK);
    }
    hooks
}

pub fn want(paths: &Paths, survey: &mut Survey) {
    let rules = survey.rules;
    let Some(rule) = &rules.session else { return };
    let Some(file) = survey.read(&paths.settings, Format::Json) else { return };
    let program = &shell_word(rule.program());
    // An earlier release called the default program by its bare name.
    let earlier = if rule.program() == PROGRAM { PROGRAM } else { program };
    let is_there = |hook: &Hook| hook.is_in(&file, program) || hook.is_in(&file, earlier);
    for hook in needed(rules) {
        let [slot, old] =
            [program, earlier].map(|word| Slot::member(&["hooks", hook.event], hook.group(word)));
        let is_as_released = matches!(file.document.get(&old), Ok(Some(_)));
        if slot != old && !is_as_released && hook.is_in(&file, earlier) && !hook.is_in(&file, program) {
            // The user has tuned it, so it stays.
            survey.want_glue(&file, &rule.id, old, Goal::AsIs);
            continue;
        }
        if slot != old {
            survey.want_upkeep(&file, &rule.id, old, Goal::Absent);
        }
        if hook.is_in(&file, program) {
            survey.want_glue(&file, &rule.id, slot, Goal::AsIs);
        } else if is_as_released || (hook.matcher == COMPACTED.matcher && is_there(&PROMPT)) {
            // That release also wrote the prompt's hook without the one for a compaction.
            survey.want_upkeep(&file, &rule.id, slot, Goal::Is(true.into()));
        } else {
            survey.want_glue(&file, &rule.id, slot, Goal::Is(true.into()));
        }
    }
    want_plugin(paths, survey, rule, is_there(&START));
}

/// Claude Code loads a plugin among the skills with no entry in settings.json.
pub fn manifest(paths: &Paths) -> Utf8PathBuf {
    paths.skills.join(PLUGIN).join(".claude-plugin").join("plugin.json")
}

/// The plugin only stands by, because older releases of Claude Code and some organisations do not load it.
fn want_plugin(paths: &Paths, survey: &mut Survey, rule: &Rule<SessionRule>, has_hooks: bool) {
    let path = manifest(paths);
    if !path.exists() && !can_hold_a_plugin(paths) {
        let message = "no plugin can be added to this folder, so the session hooks would not outlast a replaced settings.json";
        let finding = Finding::note(Code::NoStandby, message).at(&paths.skills).rule(&rule.id);
        return survey.report(finding.help("make it a folder that you can write to"));
    }
    let Some(file) = survey.read(&path, Format::Whole) else { return };
    let plugin = json!({
        "name": PLUGIN,
        "description": "Puts reconcile's hooks back if settings.json loses them. `reconcile --restore` removes it.",
        "hooks": { STANDBY.event: [STANDBY.group(&shell_word(rule.program()))] },
    });
    let goal = Goal::Is(format!("{plugin:#}\n").into());
    if has_hooks && !file.document.exists() {
        survey.want_upkeep(&file, &rule.id, Slot::File, goal);
    } else {
        survey.want_glue(&file, &rule.id, Slot::File, goal);
    }
}

/// The skills may be a link into a read-only store, or to a disk that is not there.
fn can_hold_a_plugin(paths: &Paths) -> bool {
    match paths.skills.metadata() {
        Ok(found) => found.is_dir() && !found.permissions().readonly(),
        Err(_) => !paths.skills.is_symlink(),
    }
}

/// Which of our hooks a session of Claude Code in the project finds.
pub struct ClaudeHooks {
    /// Whether it runs the start hook of a settings file, whatever program that names.
    pub in_settings: bool,
    plugin: bool,
}

impl ClaudeHooks {
    pub fn find(environment: &Environment) -> Self {
        let (around, files) = (Surroundings::new(environment), Files::default());
        let session = Session::new(&around, &files);
        let is_listed = session
            .values(&["hooks", START.event])
            .iter()
            .any(|(_, _, groups)| commands(groups).any(|command| command.contains(" hook claude start")));
        Self {
            in_settings: is_listed && void::hooks_switch(&session).is_none(),
            plugin: manifest(&around.user).exists(),
        }
    }

    pub fn exist(&self) -> bool {
        self.in_settings || self.plugin
    }
}
