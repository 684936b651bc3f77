//! `mcp` rules: the server's entry, and the approval without which a headless run lacks its tools.

use serde_json::Value;

use super::spelling::{self, HTTP_URL, SERVERS};
use super::{Gemini, approval};
use crate::document::Slot;
use crate::engine::{File, Goal, Want};
use crate::rules::mcp::{Exposure, McpRule};
use crate::rules::servers::{EntryWants, ToolLists};
use crate::rules::{Kind, Rule, Survey};
use crate::system::durable::Access;

pub const LISTS: ToolLists = ToolLists { only: "includeTools", except: "excludeTools" };
pub const TRUST: &str = "trust";

/// Gemini CLI hands none of these to a server, since they make a program load other code.
const BARRED_VARIABLES: &str = "BASH_ENV CLASSPATH CORECLR_ENABLE_PROFILING CORECLR_PROFILER_PATH \
    DOTNET_STARTUP_HOOKS DYLD_FALLBACK_FRAMEWORK_PATH DYLD_FALLBACK_LIBRARY_PATH DYLD_FORCE_FLAT_NAMESPACE \
    DYLD_FRAMEWORK_PATH DYLD_INSERT_LIBRARIES DYLD_LIBRARY_PATH ELECTRON_RUN_AS_NODE ENV JAVA_TOOL_OPTIONS \
    LD_AUDIT LD_DEBUG LD_LIBRARY_PATH LD_PRELOAD LD_PROFILE NODE_CLI_FLAGS NODE_OPTIONS NODE_PATH PERL5DB \
    PERL5LIB PERL5OPT PYTHONPATH PYTHONSTARTUP RUBYLIB RUBYOPT _FORCE_NODE_OPTIONS _JAVA_OPTIONS";

pub fn is_barred(variable: &str) -> bool {
    BARRED_VARIABLES.split(' ').any(|barred| barred.eq_ignore_ascii_case(variable))
}

pub fn want(gemini: &Gemini, survey: &mut Survey, rule: &Rule<McpRule>) {
    survey.matched(&rule.id);
    want_entry(gemini, survey, rule);
    if rule.allow && gemini.root.is_none() {
        approval::want(gemini, survey, rule);
    }
    for exposure in [Exposure::Deferred, Exposure::Codemode].into_iter().filter(|it| rule.asks(*it)) {
        let what = format!("the exposure \"{}\"", exposure.key());
        survey.report(survey.unsupported(rule, &what, "it puts every tool into each request"));
    }
    for (name, _) in rule.env.iter().filter(|(name, value)| value.0.is_some() && is_barred(name)) {
        let why = "it hands no server that variable";
        survey.report(survey.unsupported(rule, &format!("`env.{name}`"), why));
    }
}

fn want_entry(gemini: &Gemini, survey: &mut Survey, rule: &Rule<McpRule>) {
    let Some(file) = gemini.settings_file().open(survey) else { return };
    if gemini.root.is_none() {
        survey.target(&file).access = Access::Private;
    }
    let base = [SERVERS, rule.server()];
    let Some(live) = survey.check(&file, file.value(&base)) else { return };
    if rule.only_removes() {
        return survey.want(&file, &rule.id, Slot::key(&base), Goal::Absent);
    }
    let keys = live.clone().unwrap_or_default();
    let is_older = keys.get(HTTP_URL).is_some() || has_displaced(survey, &file, rule, HTTP_URL);
    let mut entry = EntryWants::new(survey, rule, if is_older { &spelling::OLDER } else { &spelling::USUAL });
    // `codegraph install` writes the type and no server needs one, so neither state is drift.
    if live.is_none() || keys.get("type").is_some() {
        entry.set_transport(&keys);
    }
    if survey.check(&file, entry.set_fields(survey)).is_none() {
        return;
    }
    for want in &mut entry.wants {
        accept_bare_references(want, &keys);
        // `gemini mcp add` and `remove` save every server with its variables filled in.
        want.gets_expanded = true;
    }
    survey.check(&file, entry.hide(survey, &LISTS));
    // A project's `policies` folder is not read.
    if rule.allow && gemini.root.is_some() {
        entry.set(&[TRUST], true);
    }
    entry.want(survey, &file, &base, live.as_ref());
}

fn has_displaced(survey: &Survey, file: &File, rule: &Rule<McpRule>, key: &str) -> bool {
    rule.command.is_some() && survey.is_ours(file, &Slot::key(&[SERVERS, rule.server(), key]))
}

/// Someone's `$NAME` already says what the policy's `${NAME}` does.
fn accept_bare_references(want: &mut Want, entry: &Value) {
    let (Slot::Key { path }, Goal::Is(wanted)) = (&want.slot, &want.goal) else { return };
    let live = path.iter().fold(entry, |value, key| &value[key]);
    if !live.to_string().contains(":-") && spelling::braced(live) == *wanted {
        want.goal = Goal::Is(live.clone());
    }
}
