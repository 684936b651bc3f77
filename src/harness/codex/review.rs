//! What will still not work in Codex once the plan is applied.

use std::rc::Rc;

use camino::Utf8Path;

use super::approvals::Approvals;
use super::config::{Config, Layer, TRUST_HELP};
use super::{CONFIG, Codex, HOOKS, hooks, offers, shapes, skills};
use crate::document::Format;
use crate::engine::{File, Files};
use crate::rules::mcp::{Exposure, McpRule};
use crate::rules::{Abilities, Kind, Rule, Rules, servers};
use crate::system::finding::{Code, Finding, count};
use crate::system::git;

const MAX_BYTES: &str = "project_doc_max_bytes";
const DEFAULT_MAX_BYTES: u64 = 32 * 1024;

pub fn review(codex: &Codex, rules: &Rules, planned: &Files, changed: &[Rc<File>]) -> Vec<Finding> {
    if rules.all().is_empty() {
        return Vec::new();
    }
    let session = Config::load(codex, planned);
    let needs_trust = !(rules.mcp.is_empty()
        && rules.settings.is_empty()
        && rules.agents.is_empty()
        && rules.hooks.is_empty());
    let is_untrusted = codex.root.is_some() && !session.trusts_project;
    let config = if is_untrusted { Config::governed(codex, planned) } else { session };
    let mut findings = Vec::from_iter(config.starts(planned).err());
    if is_untrusted && needs_trust {
        let message = "Codex does not trust this project yet, so it ignores the configuration in this folder";
        let finding = Finding::warning(Code::ProjectUntrusted, message).at(&codex.folder);
        findings.push(finding.help(TRUST_HELP));
    }
    // An unreadable file has been reported, and says nothing about its servers.
    if config.layers.iter().all(|layer| layer.content.is_ok()) {
        findings.extend(rules.mcp.iter().flat_map(|rule| of_server(&config, rule)));
    }
    findings.extend(of_hooks(codex, &config, rules, planned));
    findings
        .extend(rules.skills.iter().filter_map(|rule| skills::switched_off(codex, &config, rule, planned)));
    findings.extend(of_hooks_in_config(codex, rules, planned));
    findings.extend(of_instructions(codex, rules, planned));
    findings.extend(codex.root.as_ref().and_then(|root| hides_claude_md(root, changed)));
    if changed.iter().any(|file| file.path == codex.folder.join(CONFIG)) {
        findings.extend(unchecked(codex, rules));
    }
    findings
}

fn of_server(config: &Config, rule: &Rule<McpRule>) -> Vec<Finding> {
    let declared = match config.server(rule.server()) {
        Ok(declared) if rule.only_removes() => return vec![servers::remains(rule, &declared.file)],
        Ok(declared) => declared,
        Err(cause) => return rule.misses(cause).into_iter().filter(|_| !hides_all(rule)).collect(),
    };
    let hidden = rule.hidden().into_iter().filter_map(|tools| offers::still_offered(&declared, rule, tools));
    let mut direct: Vec<_> = rule.exposed(Exposure::Direct).collect();
    direct.extend((rule.exposure == Some(Exposure::Direct)).then_some("*"));
    let lacking = direct.into_iter().filter_map(|tool| offers::reaches(config, &rule.full_name(tool)).err());
    hidden.chain(lacking).map(|finding| finding.rule(&rule.id)).collect()
}

/// Such a rule switches the server off itself.
fn hides_all(rule: &McpRule) -> bool {
    rule.hidden().contains(&"*") && rule.exposures().all(|exposure| exposure == Exposure::Hidden)
}

fn of_hooks(codex: &Codex, config: &Config, rules: &Rules, planned: &Files) -> Option<Finding> {
    let commands: Vec<_> =
        rules.hooks.iter().filter(|it| !it.only_removes()).filter_map(|it| it.command.as_deref()).collect();
    if commands.is_empty() && rules.session.is_none() {
        return None;
    }
    let file = planned.read(&codex.folder.join(HOOKS), Format::Json).ok()?;
    if let Some(defect) = hooks::defect(&file) {
        let finding =
            Finding::unmet(Code::SettingsVoid, format!("Codex ignores this whole file, because {defect}"));
        return Some(finding.at(&file.path).help("correct it"));
    }
    if config.merged["features"]["hooks"] == false {
        let finding =
            Finding::warning(Code::HooksOff, "Codex runs no hooks, because `features.hooks` is false");
        return Some(finding.at(&config.origin(&["features", "hooks"])).help("remove that key"));
    }
    if let Some(main) = codex.root.as_deref().and_then(git::top).and_then(git::main_checkout) {
        let message =
            format!("in a linked worktree Codex runs the hooks of {main}, and not those of this file");
        let finding = Finding::warning(Code::HooksOff, message).at(&file.path);
        return Some(finding.help("they take effect once the main checkout has them too"));
    }
    let approvals = Approvals::read(codex, planned);
    let is_ours = |hook: &&hooks::Hook| hooks::is_glue(hook.command()) || commands.contains(&hook.command());
    let waiting =
        hooks::list(&file).iter().filter(is_ours).filter(|it| approvals.key(&file, it).is_none()).count();
    let message = format!("Codex skips {} of the policy until you approve", count(waiting, "hook"));
    let help = "once they are applied, start Codex, type /hooks, and approve each";
    (waiting > 0).then(|| Finding::warning(Code::HookUnapproved, message).at(&file.path).help(help))
}

/// Codex also runs the hooks in config.toml, which `hooks` rules do not edit.
fn of_hooks_in_config(codex: &Codex, rules: &Rules, planned: &Files) -> Vec<Finding> {
    let Ok(file) = planned.read(&codex.folder.join(CONFIG), Format::Toml) else { return Vec::new() };
    let hooks = hooks::list(&file);
    let mut findings = Vec::new();
    for rule in &rules.hooks {
        let is_meant = |hook: &hooks::Hook| {
            rule.command.as_deref() == Some(hook.command())
                && rule.event.as_ref().is_none_or(|event| *event == hook.event)
                && rule.matcher.as_ref().is_none_or(|matcher| hook.matcher == **matcher)
        };
        if !hooks.iter().any(is_meant) {
            continue;
        }
        let finding = if rule.only_removes() {
            Finding::unmet(
                Code::HookRemains,
                format!("{} removes a hook, but this file still has it", rule.id),
            )
        } else {
            Finding::warning(Code::HookAlike, format!("{} runs twice, since this file has it too", rule.id))
        };
        findings.push(finding.at(&file.path).rule(&rule.id).help("delete it from [hooks] here"));
    }
    findings
}

/// What keeps a project's instructions, or their end, from the model. New blocks stand at the end.
fn of_instructions(codex: &Codex, rules: &Rules, planned: &Files) -> Option<Finding> {
    let root = codex.root.as_ref().filter(|_| !rules.blocks.is_empty())?;
    let file = planned.read(&codex.instruction_files(planned).pop()?, Format::Markdown).ok()?;
    if !file.document.exists() {
        return None;
    }
    if Layer::read(&codex.user, planned).trust(root) == Some(false) {
        let message = "Codex does not read this file, because you have marked the project as untrusted";
        let finding = Finding::warning(Code::ProjectUntrusted, message).at(&file.path);
        return Some(finding.help("change its `trust_level` in your config.toml"));
    }
    let limit = Config::load(codex, planned).merged[MAX_BYTES].as_u64().unwrap_or(DEFAULT_MAX_BYTES);
    let message = format!("Codex reads only the first {limit} bytes of this file");
    let help = format!("shorten it, or raise `{MAX_BYTES}` with a `settings` rule");
    let finding = Finding::warning(Code::InstructionsCut, message).at(&file.path).help(help);
    (file.text().len() as u64 > limit).then_some(finding)
}

/// Pi reads a project's instructions even where the policy does not govern it.
fn hides_claude_md(root: &Utf8Path, changed: &[Rc<File>]) -> Option<Finding> {
    let page = root.join("AGENTS.md");
    let is_created = changed.iter().any(|file| file.path == page && !file.document.exists());
    if !is_created || !root.join("CLAUDE.md").exists() {
        return None;
    }
    let message = "Codex needs this file, but anyone who runs Pi here then no longer gets CLAUDE.md";
    let help = "to give all of them one text, make this file a link to CLAUDE.md";
    Some(Finding::note(Code::InstructionsHidden, message).at(&page).help(help))
}

/// Said while the file changes, which is when a wrong value would do its harm.
fn unchecked(codex: &Codex, rules: &Rules) -> Vec<Finding> {
    let settings = rules.settings.iter().filter(|rule| rule.explicit).map(|rule| (&rule.id, rule.given()));
    let extras = rules
        .mcp
        .iter()
        .map(|rule| (&rule.id, serde_json::json!({ "mcp_servers": { rule.server(): rule.extra } })));
    let mut findings = Vec::new();
    for (id, given) in settings.chain(extras) {
        let keys = shapes::unknown(&given);
        if !keys.is_empty() {
            let message =
                format!("what Codex takes for {} is not known, and a wrong value stops it", keys.join(", "));
            let finding = Finding::warning(Code::ValueUnchecked, message).at(&codex.folder.join(CONFIG));
            findings
                .push(finding.rule(id).help("after the apply, see that `codex features list` still runs"));
        }
    }
    findings
}
