//! What will still not work in Gemini CLI once the plan is applied, and the changes that are not made.

use std::rc::Rc;

use super::agent_file::{self, Agent};
use super::config::Config;
use super::offers::{self, Session};
use super::trust::Trust;
use super::{Gemini, SETTINGS, agents, hooks};
use crate::document::front_matter::Header;
use crate::engine::{File, Files};
use crate::harness::offers::Answer;
use crate::rules::markdown::BodyRule;
use crate::rules::mcp::{Exposure, McpRule};
use crate::rules::skills::SkillRule;
use crate::rules::{Kind, Rule, Rules, servers};
use crate::system::disk;
use crate::system::finding::{Code, Finding, Level};

pub fn review(gemini: &Gemini, rules: &Rules, planned: &Files) -> Vec<Finding> {
    if rules.all().is_empty() {
        return Vec::new();
    }
    let mut findings = Vec::new();
    // A session in a subfolder reads none of the project's files, so those are judged from its root.
    let gemini =
        &Gemini { start: gemini.root.clone().unwrap_or_else(|| gemini.start.clone()), ..gemini.clone() };
    let mut config = Config::load(gemini, planned);
    if gemini.root.is_some() && config.trust != Trust::Given {
        findings.extend(config.trust.lack(&gemini.start));
        config = Config::governed(gemini, planned);
    }
    findings.extend(config.obstacles().into_iter().take(1));
    // An unreadable file has been reported, and says nothing about its servers.
    if !config.layers.iter().all(|layer| layer.is_readable) {
        return findings;
    }
    let session = Session::new(gemini, &config, planned);
    findings.extend(rules.mcp.iter().flat_map(|rule| of_server(&config, &session, rule)));
    for row in offers::withheld(gemini, &config, rules, planned) {
        findings.extend(if let Answer::Unmet(cause) = row.answer { Some(cause) } else { None });
    }
    if rules.concern_agents() {
        let agents = agent_file::read(&gemini.folder, &agents::server_names(&config, rules), planned);
        let is_meant =
            |it: &Agent| !it.rules(rules).is_empty() || !BodyRule::select(rules, &it.name).is_empty();
        findings
            .extend(agents.into_iter().flatten().filter(is_meant).filter_map(|it| session.starts(&it).err()));
    }
    findings.extend(hooks_off(&config, rules));
    findings.extend(rules.skills.iter().filter_map(|rule| skill_off(&config, rule)));
    findings
}

fn of_server(config: &Config, session: &Session, rule: &Rule<McpRule>) -> Vec<Finding> {
    match config.server(rule.server()) {
        Ok(declared) if rule.only_removes() => return vec![servers::remains(rule, &declared.file)],
        Ok(_) => {}
        Err(cause) => return rule.misses(cause).into_iter().collect(),
    }
    let mut tools: Vec<_> = rule.exposed(Exposure::Direct).collect();
    if tools.is_empty()
        && (rule.exposure == Some(Exposure::Direct) || rule.allow)
        && !rule.hidden().contains(&"*")
    {
        tools.push("*");
    }
    let lacking = tools.into_iter().filter_map(|tool| session.reaches(&rule.full_name(tool)).err());
    let judged = |cause: Finding| match cause.code {
        Code::ToolUnapproved if rule.allow && !rule.optional => cause.level(Level::Unmet),
        _ => cause,
    };
    lacking.map(|cause| judged(cause).rule(&rule.id)).collect()
}

fn skill_off(config: &Config, rule: &Rule<SkillRule>) -> Option<Finding> {
    // Gemini CLI knows a skill by the name in its header.
    let manual = String::from_utf8_lossy(&rule.files.iter().find(|file| file.path == "SKILL.md")?.bytes);
    let name = Header::parse(&manual).and_then(|header| header.scalar("name")).unwrap_or(&rule.name);
    let (key, help) = if config.merged["skills"]["enabled"] == false {
        ("enabled", "remove that key".to_owned())
    } else if config.gathered(["skills", "disabled"]).any(|it| it.eq_ignore_ascii_case(name)) {
        ("disabled", format!("run `gemini skills enable {name}`, or keep the rule to other harnesses"))
    } else {
        return None;
    };
    let message = format!("`skills.{key}` keeps the skill {name} from Gemini CLI's model");
    let finding = Finding::warning(Code::SkillOff, message).at(&config.origin(&["skills", key]));
    Some(finding.rule(&rule.id).help(help))
}

fn hooks_off(config: &Config, rules: &Rules) -> Option<Finding> {
    let commands: Vec<_> =
        rules.hooks.iter().filter(|it| !it.only_removes()).filter_map(|it| it.command.as_deref()).collect();
    let is_ours =
        |command: &str| commands.contains(&command) || (rules.session.is_some() && hooks::is_glue(command));
    let (key, words) = if config.gathered(["hooksConfig", "disabled"]).any(is_ours) {
        ("disabled", "skips a hook of the policy, because `hooksConfig.disabled` lists it")
    } else if config.merged["hooksConfig"]["enabled"] == false
        && (rules.session.is_some() || !commands.is_empty())
    {
        ("enabled", "runs no hooks, because `hooksConfig.enabled` is false")
    } else {
        return None;
    };
    let finding = Finding::warning(Code::HooksOff, format!("Gemini CLI {words}"));
    Some(finding.at(&config.origin(&["hooksConfig", key])).help("change that key"))
}

/// `file` is one that the plan changes, as it is now.
pub fn veto(gemini: &Gemini, file: &Rc<File>, live: &Files, planned: &Files) -> Option<Finding> {
    let effect = if file.real == disk::canonical(&gemini.folder.join(SETTINGS)) {
        let obstacles =
            |files| Config::governed(gemini, files).obstacles().into_iter().map(|it| it.message.clone());
        let known: Vec<_> = obstacles(live).collect();
        obstacles(planned).find(|obstacle| !known.contains(obstacle))?
    } else if file.path.parent() == Some(&gemini.folder.join(agent_file::FOLDER)) {
        let after = planned.read(&file.path, file.document.format()).ok()?;
        Agent::new(file.clone(), &[]).filter(|before| before.defect().is_none())?;
        format!("Gemini CLI cannot start the agent, because {}", agent_file::defect(after.text())?)
    } else {
        return None;
    };
    let message = format!("the file is left as it is: after the change, {effect}");
    let help = "make that valid, in the policy or by hand, or delete what holds it";
    Some(Finding::unmet(Code::WouldBreak, message).at(&file.path).help(help))
}
