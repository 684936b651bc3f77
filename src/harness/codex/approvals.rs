//! Which hooks the user has approved. An approval holds for one definition at one place in its file.
//! It is only ever read here.

use serde_json::{Value, json};

use super::Codex;
use super::config::Layer;
use super::hooks::Hook;
use crate::document::canonical;
use crate::engine::{File, Files};
use crate::system::disk;

pub struct Approvals(Value);

impl Approvals {
    pub fn read(codex: &Codex, files: &Files) -> Self {
        Self(
            Layer::read(&codex.user, files)
                .content
                .map(|it| it["hooks"]["state"].clone())
                .unwrap_or_default(),
        )
    }

    /// The key in `hooks.state` under which the hook is approved.
    pub fn key(&self, file: &File, hook: &Hook) -> Option<String> {
        let (event, (group, index)) = (snake_case(&hook.event), hook.place);
        let in_real_folder = disk::canonical(&file.path.with_file_name("")).join(file.path.file_name()?);
        let keys = [&file.path, &in_real_folder].map(|path| format!("{path}:{event}:{group}:{index}"));
        keys.into_iter().find(|key| {
            let approved = self.0[key]["trusted_hash"].as_str();
            self.0[key]["enabled"] != false
                && approved.is_some_and(|it| hash(hook).is_none_or(|own| own == it))
        })
    }
}

/// None for a hook of which it is not known how Codex fills in the defaults.
fn hash(hook: &Hook) -> Option<String> {
    let is_plain =
        hook.entry.as_object()?.keys().all(|key| ["type", "command", "timeout"].contains(&key.as_str()));
    if !is_plain || ["SessionEnd", "Interrupt"].contains(&hook.event.as_str()) {
        return None;
    }
    let timeout = hook.entry["timeout"].as_u64().unwrap_or(600);
    let entry = json!({ "type": "command", "command": hook.command(), "timeout": timeout, "async": false });
    let mut identity = json!({ "event_name": snake_case(&hook.event), "hooks": [entry] });
    if !hook.matcher.is_null() && !["UserPromptSubmit", "Stop"].contains(&hook.event.as_str()) {
        identity["matcher"] = hook.matcher.clone();
    }
    Some(format!("sha256:{}", disk::digest(canonical(&identity).as_bytes())))
}

fn snake_case(event: &str) -> String {
    let mut name = String::new();
    for letter in event.chars() {
        name.extend((letter.is_ascii_uppercase() && !name.is_empty()).then_some('_'));
        name.push(letter.to_ascii_lowercase());
    }
    name
}
