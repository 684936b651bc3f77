//! What will still not work in Claude Code once the plan is applied.

use serde_json::Value;

use super::servers::{Origin, Server};
use super::session::Session;
use super::{Claude, agent_file, mcp, settings, tool_names, void};
use crate::document::Format;
use crate::engine::Files;
use crate::rules::mcp::{Exposure, McpRule};
use crate::rules::{Rule, Rules};
use crate::system::finding::{Code, Finding, Level};

pub fn review(claude: &Claude, rules: &Rules, files: &Files) -> Vec<Finding> {
    let mut findings = disallowed(claude, rules, files);
    let has_permissions = |rule: &Rule<McpRule>| rule.allow || mcp::asks(rule, Exposure::Hidden);
    let uses_settings = !rules.settings.is_empty() || rules.session.is_some();
    if uses_settings || rules.mcp.iter().any(has_permissions) {
        // One that is not JSON has been reported as an error.
        let file =
            files.read(&claude.paths.settings, Format::Json).ok().filter(|file| file.value(&[""]).is_ok());
        findings.extend(file.and_then(|file| settings::loads(&file).err()));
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
    for agent in agent_file::read(&claude.paths.agents, files).iter().flatten() {
        for (tool, id) in agent.rules(rules).grants().filter(|_| agent.loads().is_ok()) {
            let optional = rules.agents.iter().any(|rule| rule.id == *id && rule.optional);
            let level = if optional { Level::Warning } else { Level::Unmet };
            findings.extend(agent.allows(tool).err().map(|finding| finding.level(level).rule(id)));
        }
    }
    findings
}

fn server(claude: &Claude, session: &Session, rule: &Rule<McpRule>) -> Vec<Finding> {
    let name = rule.server();
    let file = session.files.read(&claude.paths.servers, Format::Json);
    let Ok(own) = file.and_then(|file| file.value(&["mcpServers", name])) else {
        return Vec::new();
    };
    let server = match session.server(name) {
        Ok(server) => server,
        // Why the rule could not declare it has been reported.
        Err(finding) if finding.code == Code::ServerMissing && rule.declares() => return Vec::new(),
        Err(_) if rule.only_withholds() => return Vec::new(),
        Err(finding) => return vec![finding.level(Level::Warning)],
    };
    let mut findings: Vec<_> = overridden(claude, &server, own, rule).into_iter().collect();
    let whole = (rule.exposure != Some(Exposure::Hidden)).then(|| ("*", rule.exposure));
    let single = rule.expose.iter().map(|(tool, exposure)| (tool.as_str(), Some(*exposure)));
    let mut tools: Vec<_> = single.filter(|(_, exposure)| *exposure != Some(Exposure::Hidden)).collect();
    tools.extend(whole.filter(|(_, exposure)| exposure.is_some() || tools.is_empty()));
    for (tool, exposure) in tools {
        let full = format!("mcp__{name}__{tool}");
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

fn overridden(claude: &Claude, server: &Server, own: Option<Value>, rule: &Rule<McpRule>) -> Option<Finding> {
    let is_own = server.origin != Origin::Local && server.file == claude.paths.servers;
    // `type` is implied by the other keys.
    let meaning =
        |mut config: Value| config.as_object_mut().map(|keys| keys.shift_remove("type")).map(|_| config);
    if is_own || own.clone().and_then(meaning) == meaning(server.config.clone()) {
        return None;
    }
    let (entry, scope) = match server.origin {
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
