//! The command hooks of the settings as `hooks` rules, wherever those rebuild the same groups in the
//! same order. The others stay among the settings.

use camino::Utf8Path;
use serde_json::{Map, Value, json};

use super::draft::{Draft, Rule};
use crate::document::hooks::in_group;
use crate::harness::HarnessName;
use crate::harness::inventory::{CommandHooks, Settings, left_out};
use crate::init::literal::holds_secret;
use crate::init::spell;
use crate::system::finding::Level;

const INTERPRETERS: &[&str] =
    &["bash", "bun", "env", "node", "npx", "python", "python3", "run", "sh", "uv", "uvx"];

pub struct HookRule {
    pub name: String,
    pub lines: Vec<String>,
}

/// Takes out of `values` the hooks that become rules, and those that must stay behind.
pub fn take(draft: &mut Draft, settings: &Settings, values: &mut Map<String, Value>) -> Vec<HookRule> {
    let (Some(kinds), Some(Value::Object(events))) = (&settings.hooks, values.get_mut("hooks")) else {
        return Vec::new();
    };
    if events.is_empty() {
        return Vec::new();
    }
    let mut rules = Vec::new();
    // Which of a policy's rules first writes an event decides its place, so today's order would not last.
    events.sort_keys();
    events.retain(|event, groups| {
        let Some(groups) = groups.as_array_mut().filter(|groups| !groups.is_empty()) else { return true };
        rules.extend(Event { name: event, kinds, file: &settings.path }.take(draft, groups));
        !groups.is_empty()
    });
    if events.is_empty() {
        values.shift_remove("hooks");
    }
    rules
}

/// No settings can carry these, so each hook becomes a rule or is left out.
pub fn add_from_own_file(draft: &mut Draft, harness: HarnessName, settings: &Settings, events: &Value) {
    let Some((kinds, file)) = settings.hooks.as_ref().and_then(|it| Some((it, it.file.as_ref()?))) else {
        return;
    };
    for (name, groups) in events.as_object().into_iter().flatten() {
        let event = Event { name, kinds, file };
        for hook in groups.as_array().into_iter().flatten().flat_map(in_group) {
            if !event.may_leave(draft, &hook.entry) {
                continue;
            }
            match event.rule(&hook.group()) {
                Some(rule) => {
                    draft.rules.push(Rule::new(draft.free_id("hooks", &rule.name), vec![harness], rule.lines))
                }
                None => event.leave_out(draft, "no `hooks` rule writes such an entry"),
            }
        }
    }
}

struct Event<'a> {
    name: &'a str,
    kinds: &'a CommandHooks,
    file: &'a Utf8Path,
}

impl Event<'_> {
    fn take(&self, draft: &mut Draft, groups: &mut Vec<Value>) -> Vec<HookRule> {
        let mut rescued = Vec::new();
        groups.retain(|group| {
            let hooks = group["hooks"].as_array().map_or(&[][..], Vec::as_slice);
            let kept: Vec<_> = hooks.iter().filter(|hook| self.may_leave(draft, hook)).collect();
            if kept.len() == hooks.len() {
                return true;
            }
            // Merged into today's settings, the rest of the group would be there twice.
            for hook in kept {
                let mut alone = group.clone();
                alone["hooks"] = json!([hook]);
                match self.rule(&alone) {
                    Some(rule) => rescued.push(rule),
                    None => self.leave_out(draft, "it shares its group with one that stays behind"),
                }
            }
            false
        });
        // Rules add their groups after those of the merge.
        let mut rules = Vec::new();
        while let Some(rule) = groups.last().and_then(|group| self.rule(group)) {
            groups.pop();
            rules.insert(0, rule);
        }
        let mut distinct: Vec<HookRule> = Vec::new();
        for rule in rules.into_iter().chain(rescued) {
            if distinct.iter().all(|other| other.lines != rule.lines) {
                distinct.push(rule);
            }
        }
        distinct
    }

    fn may_leave(&self, draft: &mut Draft, hook: &Value) -> bool {
        if hook["command"].as_str().is_some_and(self.kinds.is_glue) {
            return false;
        }
        let is_secret = holds_secret(&[], hook);
        if is_secret {
            self.leave_out(draft, "it may hold a secret");
        }
        !is_secret
    }

    fn leave_out(&self, draft: &mut Draft, why: &str) {
        let finding = left_out(&format!("a hook for {}", self.name), why);
        draft.findings.push(finding.level(Level::Warning).at(self.file));
    }

    /// None unless the group is exactly what a rule writes.
    fn rule(&self, group: &Value) -> Option<HookRule> {
        let [hook] = &group["hooks"].as_array()?[..] else { return None };
        let command = hook["command"].as_str().filter(|command| !command.trim().is_empty())?;
        let mut lines = vec![spell::pair(&["event"], self.name)];
        let mut written = json!({ "hooks": [{ "type": "command", "command": command }] });
        if let Some(matcher) = group["matcher"].as_str() {
            lines.push(spell::pair(&["matcher"], matcher));
            written["matcher"] = matcher.into();
        }
        lines.push(spell::pair(&["command"], command));
        if let Some(timeout) = hook["timeout"].as_i64().filter(|seconds| *seconds > 0) {
            lines.push(spell::pair(&["timeout"], timeout));
            written["hooks"][0]["timeout"] = timeout.into();
        }
        let mut others = hook.as_object()?.clone();
        others.retain(|key, value| {
            !matches!(key.as_str(), "type" | "command" | "timeout" | "matcher") && spell::fits_toml(value)
        });
        for (key, value) in others {
            lines.push(spell::pair(&["extra", &key], value.clone()));
            written["hooks"][0][key] = value;
        }
        if written != *group || !self.kinds.events.contains(&self.name) {
            return None;
        }
        Some(HookRule { name: format!("{} {}", in_words(self.name), program(command)), lines })
    }
}

/// `PreToolUse` as `pre tool use`.
fn in_words(event: &str) -> String {
    let mut words = String::new();
    for c in event.chars() {
        if c.is_uppercase() {
            words.push(' ');
        }
        words.extend(c.to_lowercase());
    }
    words
}

/// The name of the script or the program that a command starts, if that is plain to see.
fn program(command: &str) -> &str {
    let words = command.split_whitespace().filter(|word| !word.starts_with('-'));
    let mut names =
        words.map(|word| Utf8Path::new(word.trim_matches(['"', '\''])).file_stem().unwrap_or_default());
    let name = names.find(|name| !INTERPRETERS.contains(name)).unwrap_or_default();
    if name.len() <= 40 && !name.contains(['=', '$', '(']) { name } else { "" }
}
