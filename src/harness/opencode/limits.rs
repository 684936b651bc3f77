//! Whether a `deny` or an `ask` has the effect that it seems to have, once all files and agents are merged.

use serde_json::Value;

use super::config::Config;
use super::layer::AGENT;
use super::permissions::{self, Limit, Origin, PERMISSION, Permissions, TOOLS};
use super::{agents, names};
use crate::harness::members;
use crate::rules::settings::SettingRule;
use crate::rules::{Existing, Rule, Rules};
use crate::system::finding::{Code, Finding};

/// The limits that a `settings` rule sets, for everyone or for one agent.
pub fn of_setting(config: &Config, rules: &Rules, rule: &Rule<SettingRule>) -> Vec<Finding> {
    let given = rule.given();
    let of_agents = members(&given[AGENT]).map(|(name, keys)| (Some(name.as_str()), keys));
    let mut findings = Vec::new();
    for (agent, keys) in [(None, &given)].into_iter().chain(of_agents) {
        findings.extend(members(&keys[PERMISSION]).filter_map(|(key, _)| misnamed(key)));
        let own =
            Permissions::none().then(&permissions::table(&keys[TOOLS], &keys[PERMISSION]), Origin::Global);
        let merged = agent.map_or_else(|| config.inherited(""), |name| config.permissions(name));
        for limit in own.limits().iter().filter(|_| rule.existing == Existing::Replace) {
            if let Some(entry) = merged.lifter(limit) {
                let message = format!(
                    "{limit} of {} has no effect: \"{}\" comes later once the files are merged",
                    rule.id, entry.key
                );
                let help = "put the wider key first, in the first file that has either of the two";
                let file = config.origin_of(agent.unwrap_or_default(), entry);
                findings.push(Finding::unmet(Code::KeyOrder, message).at(file).help(help));
            } else if agent.is_none() {
                let others = config.agents().into_iter().filter(|name| !is_defined_by(rules, config, name));
                findings.extend(others.filter_map(|name| lifted(config, name, limit)));
            }
        }
    }
    findings.into_iter().map(|finding| finding.rule(&rule.id)).collect()
}

/// An exception that the policy itself writes out is no accident.
fn is_defined_by(rules: &Rules, config: &Config, agent: &str) -> bool {
    let has_table = |keys: &Value| keys.get(PERMISSION).or(keys.get(TOOLS)).is_some();
    let mut copied = rules.files.iter().flat_map(|rule| rule.files.iter());
    let is_copied =
        copied.any(|source| config.definitions(agent).any(|it| it.file.text().as_bytes() == source.bytes));
    is_copied || rules.settings.iter().any(|rule| has_table(&rule.given()[AGENT][agent]))
}

fn misnamed(key: &str) -> Option<Finding> {
    let meant = names::keys(key, &[]).pop().filter(|meant| meant != key)?;
    let message =
        format!("the key \"{key}\" in `permission` has no effect, because OpenCode has no such permission");
    Some(Finding::warning(Code::UnknownTool, message).help(format!("name it \"{meant}\"")))
}

fn lifted(config: &Config, agent: &str, limit: &Limit) -> Option<Finding> {
    let permissions = config.permissions(agent);
    let entry = permissions.lifter(limit).filter(|entry| entry.origin == Origin::Agent)?;
    let message =
        format!("the global {limit} does not hold for {agent}, whose own \"{}\" overrules it", entry.key);
    let help = "repeat the limit at the end of the agent's `permission`, or take the tool from the agent";
    Some(Finding::warning(Code::LimitLifted, message).at(config.origin_of(agent, entry)).help(help))
}

/// The global limits that the rules' grants overrule, such as the user's under a project's policy. To grant
/// a server's tool that is denied to everyone else is the usual way of giving it to one agent.
pub fn of_grants(governed: &Config, config: &Config, rules: &Rules) -> Vec<Finding> {
    let usual = config.inherited("");
    let limits_on = |key: &str| usual.limits_on(key, Origin::Global);
    let mut findings = Vec::new();
    if rules.agents.is_empty() || usual.limits().iter().all(|limit| limits_on(&limit.key).is_empty()) {
        return findings;
    }
    for name in governed.agents() {
        let selected = agents::select(rules, governed, name);
        let built_in = selected.grants().filter(|(tool, _)| !tool.starts_with("mcp__"));
        let mut granted: Vec<_> = built_in
            .flat_map(|(tool, rule)| names::keys(tool, &[]).into_iter().map(move |key| (key, rule)))
            .collect();
        for rule in rules.agents.iter().filter(|rule| rule.delivered.iter().any(|it| it.name == name)) {
            let keys = members(&governed.agent(name)[PERMISSION]).map(|(key, _)| key);
            let is_added = |key: &&String| {
                selected.grants().any(|(tool, _)| names::keys(tool, &governed.server_names()).contains(key))
            };
            granted.extend(keys.filter(|key| !is_added(key)).map(|key| (key.clone(), &rule.id)));
        }
        for (key, rule) in granted {
            findings.extend(
                limits_on(&key).iter().find_map(|limit| lifted(config, name, limit)).map(|it| it.rule(rule)),
            );
        }
    }
    findings
}
