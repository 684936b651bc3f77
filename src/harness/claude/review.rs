//! What will still not work in Claude Code once the plan is applied.

use serde_json::Value;

use super::servers::{Candidate, Origin};
use super::session::Session;
use super::spelling::SERVERS;
use super::{Claude, agent_file, settings, tool_names, void};
use crate::document::Format;
use crate::engine::Files;
use crate::rules::mcp::{Exposure, McpRule};
use crate::rules::{Kind, Rule, Rules, servers};
use crate::system::finding::{Code, Finding, Level};

pub fn review(claude: &Claude, rules: &Rules, files: &Files) -> Vec<Finding> {
    let mut findings = disallowed(claude, rules, files);
    let has_permissions = |rule: &Rule<McpRule>| rule.allow || rule.asks(Exposure::Hidden);
    let uses_settings = !rules.settings.is_empty() || !rules.hooks.is_empty() || rules.session.is_some();
    if uses_settings || rules.mcp.iter().any(has_permissions) {
        findings.extend(settings::read(&claude.paths, files).and_then(|file| settings::loads(&file).err()));
    }
    if uses_settings || !rules.mcp.is_empty() {
        let session = Session::new(&claude.around, files);
        findings.extend(void::hooks(&session, rules));
        findings.extend(void::permissions(&session, rules));
        for rule in &rules.mcp {
            findings.extend(server(claude, &session, rule).into_iter().map(|finding| finding.rule(&rule.id)));
        }
    }
    findings
}

/// Someone's `disallowedTools` is never lifted. It is judged here because pruning may lift our own.
fn disallowed(claude: &Claude, rules: &Rules, files: &Files) -> Vec<Finding> {
    let mut findings = Vec::new();
    if rules.agents.iter().all(|rule| rule.grants().next().is_none()) {
        return findings;
    }
    for agent in agent_file::loaded(&claude.paths.agents, files) {
        let rules = agent.rules(rules);
        for (tool, id) in rules.grants() {
            let level = if rules.is_optional(id) { Level::Warning } else { Level::Unmet };
            findings.extend(agent.allows(tool).err().map(|finding| finding.level(level).rule(id)));
        }
    }
    findings
}

fn server(claude: &Claude, session: &Session, rule: &Rule<McpRule>) -> Vec<Finding> {
    let name = rule.server();
    let file = session.files.read(&claude.paths.servers, Format::Json);
    let Ok(own) = file.and_then(|file| file.value(&[SERVERS, name])) else {
        return Vec::new();
    };
    if rule.only_removes() {
        return remaining(session, rule).into_iter().collect();
    }
    let server = match session.server(name) {
        Ok(server) => server,
        Err(cause) => return rule.misses(cause.level(Level::Warning)).into_iter().collect(),
    };
    let mut findings: Vec<_> = overridden(claude, &server, own, rule).into_iter().collect();
    let whole = (rule.exposure != Some(Exposure::Hidden)).then(|| ("*", rule.exposure));
    let single = rule.expose.iter().map(|(tool, exposure)| (tool.as_str(), Some(*exposure)));
    let mut tools: Vec<_> = single.filter(|(_, exposure)| *exposure != Some(Exposure::Hidden)).collect();
    tools.extend(whole.filter(|(_, exposure)| exposure.is_some() || tools.is_empty()));
    for (tool, exposure) in tools {
        let full = rule.full_name(tool);
        findings.extend(session.permits(&full).err());
        if exposure == Some(Exposure::Direct) && session.searches_tools() {
            findings.extend(server.loads(Some(tool)).err());
        }
        let asking = session.permission("ask", |ask| rule.allow && tool_names::rule_covers(ask, &full));
        findings.extend(asking.map(|(ask, path)| {
            let message =
                format!("the ask rule {ask} outranks `allow`, so calls of {full} still need approval");
            Finding::warning(Code::AllowOutranked, message)
                .at(&path)
                .help(format!("take {ask} out of `permissions.ask`"))
        }));
    }
    findings
}

/// Headless runs start a project's server without approval.
fn remaining(session: &Session, rule: &Rule<McpRule>) -> Option<Finding> {
    let file = match session.server(rule.server()) {
        Ok(server) => server.declared.file,
        Err(cause) if cause.code == Code::ServerUnapproved => cause.path.clone()?,
        Err(_) => return None,
    };
    let help = "remove that entry too, or list the server in `deniedMcpServers` with a `settings` rule";
    Some(servers::remains(rule, &file).help(help))
}

fn overridden(
    claude: &Claude,
    server: &Candidate,
    own: Option<Value>,
    rule: &Rule<McpRule>,
) -> Option<Finding> {
    let Candidate { declared: server, origin } = server;
    let is_own = *origin != Origin::Local && server.file == claude.paths.servers;
    // `type` is implied by the other keys.
    let meaning =
        |mut config: Value| config.as_object_mut().map(|keys| keys.shift_remove("type")).map(|_| config);
    if is_own || own.clone().and_then(meaning) == meaning(server.config.clone()) {
        return None;
    }
    let (entry, scope) = match origin {
        Origin::Managed | Origin::Plugin => return None,
        Origin::Local => ("this project's own entry", "local"),
        Origin::User => ("the user's entry", "user"),
        Origin::Project | Origin::Agent => ("the project's entry", "project"),
    };
    let name = &server.name;
    let message =
        format!("Claude Code uses {entry} for the {name} server, so {} may not take effect here", rule.id);
    let help = format!("make it say the same, or run `claude mcp remove --scope {scope} {name}`");
    Some(Finding::warning(Code::ServerOverridden, message).at(&server.file).help(help))
}
