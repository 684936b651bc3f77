//! `mcp` rules: the server's table, and the keys that bring its tools into the first request.

use std::rc::Rc;

use serde_json::Value;

use super::spelling::{self, BEARER, CodexSpelling, FILLED_HEADERS, FORWARDED, HTTP_EXTRAS, SERVERS};
use super::{CONFIG, Codex};
use crate::document::{Format, Slot};
use crate::engine::{File, Goal, OnDelete, Want};
use crate::harness::members;
use crate::rules::mcp::{Exposure, McpRule};
use crate::rules::servers::{EntryWants, ToolLists};
use crate::rules::{Existing, Kind, Rule, Survey, names};
use crate::system::durable::Access;

/// Lists servers whose tools are direct. Installers that rewrite a server's table leave it alone.
pub const DIRECT: [&str; 3] = ["features", "code_mode", "direct_only_tool_namespaces"];
/// How long the first request waits for servers. With 0 it waits until each has started or failed.
pub const GRACE: &str = "mcp_optional_startup_grace_ms";
pub const LISTS: ToolLists = ToolLists { only: "enabled_tools", except: "disabled_tools" };
pub const OMITTED: &str = "omit_tools_from";
pub const APPROVAL: &str = "default_tools_approval_mode";

pub fn namespace(server: &str) -> String {
    names::plain(&format!("mcp__{server}"))
}

pub fn want(codex: &Codex, survey: &mut Survey, rule: &Rule<McpRule>) {
    survey.matched(&rule.id);
    let Some(file) = survey.read(&codex.folder.join(CONFIG), Format::Toml) else { return };
    if codex.root.is_none() {
        survey.target(&file).access = Access::Private;
    }
    let base = [SERVERS, rule.server()];
    let Some(live) = survey.check(&file, file.value(&base)) else { return };
    if rule.only_removes() {
        return survey.want(&file, &rule.id, Slot::key(&base), Goal::Absent);
    }
    let mut entry = EntryWants::new(survey, rule, &CodexSpelling);
    if survey.check(&file, entry.set_fields(survey)).is_none() {
        return;
    }
    entry.wants.extend(variables(survey, rule));
    if let Some(live) = live.as_ref().filter(|_| rule.existing == Existing::Keep) {
        entry.wants.retain(|want| !has_literal_for(live, &want.slot));
    }
    hide(&mut entry, survey, &file, rule);
    if rule.allow {
        entry.set(&[APPROVAL], "approve");
    }
    // A project's list would replace the user's, and `code_mode = true` has no room for one.
    let has_list = codex.root.is_none() && file.value(&DIRECT).is_ok();
    entry.wants.extend(omissions(survey, rule, has_list));
    entry.want(survey, &file, &base, live.as_ref());
    if live.is_some() || survey.rules.for_server(rule.server()).any(Rule::declares) {
        want_exposure(survey, &file, rule, has_list, &live.unwrap_or_default());
    }
}

fn member(survey: &Survey, rule: &Rule<McpRule>, list: &[&str], name: &str, is_wanted: bool) -> Want {
    let goal = if is_wanted { Goal::Is(true.into()) } else { Goal::Absent };
    survey.new_want(&rule.id, Slot::member(list, name), goal)
}

/// The variables to hand on. Those of a transport that the rule replaces go too, or Codex would not start.
fn variables(survey: &Survey, rule: &Rule<McpRule>) -> Vec<Want> {
    let mut wants: Vec<_> =
        spelling::forwarded(rule).map(|it| member(survey, rule, &[FORWARDED], it, true)).collect();
    let unset = rule.env.iter().filter(|(_, variable)| variable.0.is_none());
    wants.extend(unset.map(|(name, _)| member(survey, rule, &[FORWARDED], name, false)));
    if rule.declares() && rule.existing == Existing::Replace {
        let foreign: &[&str] = if rule.url.is_some() { &[FORWARDED] } else { HTTP_EXTRAS };
        for key in foreign {
            let want = survey.new_want(&rule.id, Slot::key(&[key]), Goal::Absent);
            wants.push(Want { on_delete: OnDelete::TakeBack, ..want });
        }
    }
    wants
}

/// Whether the slot names the variable for a value that the entry holds as plain text.
fn has_literal_for(entry: &Value, slot: &Slot) -> bool {
    let has_header =
        |name: &str| members(&entry["http_headers"]).any(|(own, _)| own.eq_ignore_ascii_case(name));
    match slot {
        Slot::Member { path, value: Value::String(name) } => {
            *path == [FORWARDED] && !entry["env"][name].is_null()
        }
        Slot::Key { path } => match path.as_slice() {
            [key] => key == BEARER && has_header("authorization"),
            [key, name] => key == FILLED_HEADERS && has_header(name),
            _ => false,
        },
        _ => false,
    }
}

fn hide(entry: &mut EntryWants, survey: &mut Survey, file: &Rc<File>, rule: &Rule<McpRule>) {
    if rule.hidden().contains(&"*") && rule.exposures().all(|exposure| exposure == Exposure::Hidden) {
        let want = survey.new_want(&rule.id, Slot::key(&["enabled"]), Goal::Is(false.into()));
        return entry.wants.push(Want { on_delete: OnDelete::Leave, ..want });
    }
    let hidden = entry.hide(survey, &LISTS);
    survey.check(file, hidden);
}

/// The exposure, as far as it stands in the server's own table.
fn omissions(survey: &Survey, rule: &Rule<McpRule>, has_list: bool) -> Vec<Want> {
    let omit = |place, is_omitted| member(survey, rule, &[OMITTED], place, is_omitted);
    match (rule.asks(Exposure::Direct), rule.asks(Exposure::Deferred)) {
        (true, _) if !has_list => vec![omit("deferred", true), omit("code_mode", true)],
        (false, true) => vec![omit("deferred", false)],
        _ => Vec::new(),
    }
}

fn want_exposure(survey: &mut Survey, file: &Rc<File>, rule: &Rule<McpRule>, has_list: bool, live: &Value) {
    let (is_direct, is_deferred) = (rule.asks(Exposure::Direct), rule.asks(Exposure::Deferred));
    if has_list && (is_direct || is_deferred) {
        survey.add(file, member(survey, rule, &DIRECT, &namespace(rule.server()), is_direct));
    }
    // `required = true` waits too, but would stop Codex whenever the server fails.
    if is_direct && live["required"] != true {
        let want = survey.new_want(&rule.id, Slot::key(&[GRACE]), Goal::Is(0.into()));
        survey.add(file, Want { yields: rule.existing.into(), ..want });
    }
    if is_direct && is_deferred {
        let why = "it loads a server's tools all or none, and another is to be direct";
        survey.report(survey.unsupported(rule, "the exposure \"deferred\"", why));
    }
    if rule.asks(Exposure::Codemode) {
        survey.report(survey.unsupported(
            rule,
            "the exposure \"codemode\"",
            "only some of its models run scripts",
        ));
    }
}
