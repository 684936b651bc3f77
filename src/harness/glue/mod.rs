//! The JavaScript that Pi, DSH and OpenCode load. It only forwards events; decisions are made in `hook/` and `delegate/`.

use std::rc::Rc;

use camino::Utf8Path;
use serde_json::Value;

use crate::document::{Format, Slot};
use crate::engine::script::HEADER;
use crate::engine::{File, Goal};
use crate::rules::session::SessionRule;
use crate::rules::{Rules, Survey};
use crate::system::finding::RuleId;
use crate::system::{disk, npm, process};

pub const NO_ROLES: &str = "only Pi's sessions can be forked into subagents";
pub const PI: &str = include_str!("pi.js");
pub const DSH: &str = include_str!("dsh.js");
pub const OPENCODE: &str = include_str!("opencode.js");
const SUBAGENTS: &str = include_str!("subagents.js");
/// The tool that `subagents.js` registers.
pub const SUBAGENT_TOOL: &str = "subagent";
pub const PROGRAM: &str = "reconcile";
const WITHOUT_ROLES: &str = "const ROLES = {};";
const FORWARD: &str = include_str!("forward.js");
/// The digests of the scripts that earlier releases wrote for Pi and DSH, with the default command and no roles.
const RELEASED: [&str; 3] = [
    "313f7146ebecff531baf0ce309698c9effbec243af645a0e78a4d11d44fb91a6",
    "b7480306536e44965bcaf28a28133250fb831eccb7f580edda39feb3646f5392",
    "6cf0f5e1fc59dd66010b9b9aea7ba604d5f189281f7b48e01021442cc512d5bc",
];

impl SessionRule {
    pub fn program(&self) -> &str {
        self.command.as_deref().unwrap_or(PROGRAM)
    }
}

/// What a harness's glue calls, if the rules give it any.
pub fn program(rules: &Rules) -> Option<&str> {
    rules.session.as_ref().map(|session| session.program()).or((!rules.roles.is_empty()).then_some(PROGRAM))
}

/// Pi's extension for roles. It holds only their names and descriptions; the rest is read at each call.
pub fn want_subagents(survey: &mut Survey, file: &Rc<File>, rule: &RuleId) {
    let rules = survey.rules;
    let described = rules.roles.iter().map(|role| {
        let default = || format!("Hand a task to a subagent in the role {}", role.name);
        (role.name.clone(), Value::from(role.description.clone().unwrap_or_else(default)))
    });
    let roles = format!("const ROLES = {};", Value::Object(described.collect()));
    let (text, program) = (file.text(), program(rules).unwrap_or(PROGRAM));
    let current = bundle(&SUBAGENTS.replacen(WITHOUT_ROLES, &roles, 1), program);
    if text.contains(&roles) && is_of_an_earlier_release(&text.replacen(&roles, WITHOUT_ROLES, 1), program) {
        survey.want_upkeep(file, rule, Slot::File, Goal::Is(current.into()));
    } else {
        survey.want_glue(file, rule, Slot::File, Goal::Is(current.into()));
    }
}

/// One file that stands alone: the script with `forward.js` in place of its first line, which imports that.
pub fn bundle(script: &str, program: &str) -> String {
    let forward =
        FORWARD.replace("export function", "function").replacen(&naming(PROGRAM), &naming(program), 1);
    let script = script.split_once('\n').map_or(script, |(_, rest)| rest);
    format!("{HEADER}{forward}{script}")
}

/// The line of a script that names the program.
fn naming(program: &str) -> String {
    format!("const COMMAND = {};", Value::from(program))
}

/// A script that someone has edited, or that calls another program, is drift like any other.
fn is_of_an_earlier_release(text: &str, program: &str) -> bool {
    let usual = text.replacen(&naming(program), &naming(PROGRAM), 1);
    text.contains(&naming(program)) && RELEASED.contains(&disk::digest(usual.as_bytes()).as_str())
}

/// Wants the script at a path, if the policy asks for hooks.
pub fn want(survey: &mut Survey, path: &Utf8Path, script: &str) {
    let Some(rule) = &survey.rules.session else {
        return;
    };
    let Some(file) = survey.read(path, Format::Whole) else {
        return;
    };
    let current = bundle(script, rule.program());
    if file.text() != current && is_of_an_earlier_release(file.text(), rule.program()) {
        survey.want_upkeep(&file, &rule.id, Slot::File, Goal::Is(current.into()));
    } else {
        survey.want_glue(&file, &rule.id, Slot::File, Goal::Is(current.into()));
    }
}

/// Beside the npm package no hook is added, but one that is there is kept up for when the package goes.
pub fn is_installed(survey: &Survey, script: &Utf8Path) -> bool {
    script.exists() || (survey.claimed)(disk::canonical(script).as_str(), &Slot::File)
}

/// How a hook's shell command starts. The default looks behind the link to the npm package, then on `PATH`.
pub fn shell_word(program: &str) -> String {
    if program == PROGRAM {
        return format!(r#"PATH="$HOME/{}:$PATH" {PROGRAM}"#, npm::LINK);
    }
    // A leading `~/` stays outside the quotes, where the shell expands it.
    let (home, rest) = program.strip_prefix("~/").map_or(("", program), |rest| ("~/", rest));
    format!("{home}{}", process::quoted(rest))
}
