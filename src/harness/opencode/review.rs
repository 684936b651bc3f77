//! What will still not work in OpenCode once the plan is applied.

use std::collections::HashSet;
use std::rc::Rc;

use serde_json::Value;

use super::config::Config;
use super::{OpenCode, PLUGIN, agents, defects, instructions, limits, names, offers, settings};
use crate::engine::{File, Files};
use crate::harness::members;
use crate::rules::mcp::{Exposure, McpRule};
use crate::rules::settings::SettingRule;
use crate::rules::{Kind, Rule, Rules, servers};
use crate::system::finding::{Code, Finding};

pub fn review(opencode: &OpenCode, rules: &Rules, planned: &Files, changed: &[Rc<File>]) -> Vec<Finding> {
    if rules.all().is_empty() {
        return Vec::new();
    }
    let config = Config::of_session(opencode, planned);
    let mut findings = Vec::from_iter(defects::starts(opencode, &config, planned).err());
    // An unreadable file says nothing about its servers and agents.
    if config.layers.iter().any(|layer| layer.page.is_none() && layer.fault.is_some()) {
        return findings;
    }
    let governed = Config::governed(opencode, planned);
    findings.extend(rules.mcp.iter().flat_map(|rule| of_server(&config, rule)));
    findings
        .extend(offers::rows(&governed, &config, rules).iter().filter_map(|row| row.answer.cause().cloned()));
    findings.extend(lacking(&governed, &config, rules));
    findings.extend(rules.settings.iter().filter_map(|rule| out_of_order(&governed, rule)));
    findings.extend(rules.settings.iter().flat_map(|rule| limits::of_setting(&config, rules, rule)));
    findings.extend(limits::of_grants(&governed, &config, rules));
    findings.extend(instructions::hidden_by(opencode, &config, changed));
    findings.extend(slow_start(opencode, changed));
    // A limit that a rule sets and a grant lifts is found from both sides.
    let mut seen = HashSet::new();
    findings.retain(|it| it.code != Code::LimitLifted || seen.insert(it.message.clone()));
    findings
}

/// Said once, when the plugin is added.
fn slow_start(opencode: &OpenCode, changed: &[Rc<File>]) -> Option<Finding> {
    let plugin =
        changed.iter().find(|it| it.path == opencode.folder.join(PLUGIN) && !it.document.exists())?;
    let message =
        "OpenCode waits for a package from npm before it loads a plugin, for over a minute if it is offline";
    let help = "start it once with a network; where there is none, set npm_config_offline=true for it";
    let finding = Finding::note(Code::PluginWaits, message).at(&plugin.path).help(help);
    (!opencode.folder.join("node_modules").exists()).then_some(finding)
}

fn of_server(config: &Config, rule: &Rule<McpRule>) -> Vec<Finding> {
    match config.server(rule.server()) {
        Ok(declared) if rule.only_removes() => return vec![servers::remains(rule, &declared.file)],
        Err(cause) => return rule.misses(cause).into_iter().collect(),
        Ok(_) => {}
    }
    let mut direct: Vec<_> = rule.exposed(Exposure::Direct).collect();
    direct.extend((rule.exposure == Some(Exposure::Direct)).then_some(names::EVERYTHING));
    let lacking =
        direct.into_iter().filter_map(|tool| offers::reaches(config, None, &rule.full_name(tool)).err());
    lacking.map(|finding| finding.rule(&rule.id)).collect()
}

/// The grants that a denial outlasts.
fn lacking(governed: &Config, config: &Config, rules: &Rules) -> Vec<Finding> {
    let (mut findings, servers) = (Vec::new(), config.server_names());
    for name in governed.agents().into_iter().filter(|_| !rules.agents.is_empty()) {
        for (tool, rule) in agents::select(rules, governed, name).grants() {
            let keys = names::keys(tool, &servers);
            let denied = keys.iter().find_map(|key| offers::permits(config, Some(name), key, tool).err());
            findings.extend(denied.map(|finding| finding.rule(rule)));
        }
    }
    findings
}

/// A whole `value` is equal in any order, so the planner sees no drift in it.
fn out_of_order(governed: &Config, rule: &Rule<SettingRule>) -> Option<Finding> {
    let mut path: Vec<_> = rule.key.iter().flatten().map(String::as_str).collect();
    let wanted = rule.value.as_ref()?;
    let (layer, live) = governed.layers.iter().filter(|it| it.page.is_none()).rev().find_map(|layer| {
        Some((layer, path.iter().try_fold(&layer.content, |value, key| value.get(key))?))
    })?;
    if !crate::document::same(wanted, live) || !has_another_order(&mut path, wanted, live) {
        return None;
    }
    let message = format!(
        "the keys of `{}` are in another order than in {}, which changes what they mean",
        path.join("."),
        rule.id
    );
    let help = "put them in the rule's order, or use `merge` in place of `value`, which repairs it";
    Some(Finding::unmet(Code::KeyOrder, message).at(&layer.file.path).rule(&rule.id).help(help))
}

/// If so, `path` is left at the object.
fn has_another_order<'a>(path: &mut Vec<&'a str>, wanted: &'a Value, live: &Value) -> bool {
    let has_wildcard = members(wanted).any(|(key, _)| key.contains(['*', '?']));
    if settings::is_ranked(path)
        && has_wildcard
        && members(wanted).zip(members(live)).any(|(a, b)| a.0 != b.0)
    {
        return true;
    }
    for (key, inner) in members(wanted) {
        path.push(key);
        if has_another_order(path, inner, &live[key]) {
            return true;
        }
        path.pop();
    }
    false
}
