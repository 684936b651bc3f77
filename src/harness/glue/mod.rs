//! The JavaScript that Pi and DSH load. It only forwards events; decisions are made in `hook/`.

use camino::Utf8Path;
use serde_json::Value;

use super::{Goal, Survey};
use crate::document::{Format, Slot};
use crate::policy::language::SessionRule;

pub const PI: &str = include_str!("pi.js");
pub const DSH: &str = include_str!("dsh.js");
const HEADER: &str =
    "// Written by reconcile, which undoes any change here. `reconcile --restore` removes it.\n";
const FORWARD: &str = include_str!("forward.js");

impl SessionRule {
    pub fn program(&self) -> &str {
        self.command.as_deref().unwrap_or("reconcile")
    }
}

/// One file that stands alone: the script with `forward.js` in place of its first line, which imports that.
pub fn bundle(script: &str, program: &str) -> String {
    let command = format!("const COMMAND = {};", Value::from(program));
    let forward = FORWARD.replace("export function", "function").replacen(
        r#"const COMMAND = "reconcile";"#,
        &command,
        1,
    );
    let script = script.split_once('\n').map_or(script, |(_, rest)| rest);
    format!("{HEADER}{forward}{script}")
}

pub fn is_ours(text: &str) -> bool {
    text.starts_with(HEADER)
}

/// Wants the script at a path, if the policy asks for hooks.
pub fn want(survey: &mut Survey, path: &Utf8Path, script: &str) {
    let Some(rule) = &survey.rules.session else {
        return;
    };
    if let Some(file) = survey.read(path, Format::Text) {
        survey.want(&file, &rule.id, Slot::File, Goal::Is(bundle(script, rule.program()).into()));
    }
}
