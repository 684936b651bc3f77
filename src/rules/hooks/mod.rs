//! `hooks` rules: commands that a harness runs at its events.

mod edited;
mod wants;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Number, Value, json};

use super::checks::require;
use super::{Abilities, Conventions, Kind, Problem, State, Survey};
use crate::document::hooks::Hook;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct HookRule {
    /// When it runs, by Claude Code's name for the event, such as "PostToolUse".
    pub event: Option<String>,
    /// Which tools, or other subjects of the event, it runs for. Default: all.
    pub matcher: Option<String>,
    /// A shell command, written as it is.
    pub command: Option<String>,
    /// In seconds. Default: the harness's.
    pub timeout: Option<Number>,
    /// Any other key of the hook's entry, such as `async`, written as it is.
    pub extra: Map<String, Value>,
    /// "absent" removes the hook that this rule added, and anyone's that has this `command`.
    pub state: Option<State>,
}

impl HookRule {
    fn hook(&self) -> Option<Hook> {
        let mut entry = json!({ "type": "command", "command": self.command.as_ref()? });
        if let Some(timeout) = &self.timeout {
            entry["timeout"] = timeout.clone().into();
        }
        entry.as_object_mut()?.extend(self.extra.clone());
        Some(Hook::new(self.matcher.clone().map(Value::from), entry))
    }
}

impl Kind for HookRule {
    fn validate(&self, _: &str) -> Result<(), Problem> {
        let is_command = |command: &str| !command.trim().is_empty() && !command.contains('\0');
        require(
            self.command.as_deref().is_none_or(is_command),
            "command",
            "has a `command` that is empty or holds a zero byte",
            "give a shell command",
        )?;
        require(
            self.timeout.as_ref().and_then(Number::as_f64).is_none_or(|seconds| seconds > 0.0),
            "timeout",
            "has a `timeout` that is not above 0",
            "give it in seconds, or leave it out",
        )?;
        require(
            ["type", "command", "timeout", "matcher"].iter().all(|key| !self.extra.contains_key(*key)),
            "extra",
            "has `type`, `command`, `timeout` or `matcher` in `extra`",
            "use the rule's own key; a hook that is no command takes a `settings` rule",
        )
    }

    fn excludes() -> super::Excludes {
        &[("command", &["state"])]
    }

    fn adapt(&mut self, _: &str, conventions: &Conventions) -> Result<(), Problem> {
        if let Some(translate) = conventions.translate_hook {
            translate(self)?;
        }
        let known = conventions.hook_events;
        // A harness without events refuses the whole rule later. An event that is gone can still be cleared.
        if known.is_empty() || self.only_removes() {
            return Ok(());
        }
        require(self.event.is_some(), "", "has no `event`", "add one, such as event = \"PostToolUse\"")?;
        require(self.command.is_some(), "", "has no `command`", "add it, or state = \"absent\"")?;
        let event = self.event.as_deref().unwrap_or_default();
        if known.contains(&event) {
            return Ok(());
        }
        let likeness = |other: &str| strsim::jaro_winkler(&event.to_lowercase(), &other.to_lowercase());
        let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or(&"");
        let problem = format!("has an event that {} lacks; the nearest is {nearest}", conventions.title);
        Err(Problem("event", problem, "correct it; an event of a later release takes a `settings` rule"))
    }

    fn only_removes(&self) -> bool {
        self.state == Some(State::Absent)
    }

    fn want(harness: &dyn Abilities, survey: &mut Survey) {
        let rules = &survey.rules.hooks;
        match harness.hooks() {
            Ok(_) if rules.is_empty() => {}
            Ok(settings) => wants::want(survey, &settings),
            Err(why) => survey.refuse(rules, "the hook", why),
        }
    }
}
