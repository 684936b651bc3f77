//! What a runner does that no edit of the policy's files changes: agents from other folders, and a
//! project that brings another runner.

use std::collections::HashSet;

use camino::Utf8PathBuf;

use super::conditions::never_waits;
use super::runners::{McpNames, PI_SUBAGENTS};
use super::{Pi, Scope, agents, extensions};
use crate::document::Dialect;
use crate::document::tool_list::ToolList;
use crate::engine::Files;
use crate::rules::Rules;
use crate::system::finding::{Code, Finding};

pub fn review(pi: &Pi, rules: &Rules, files: &Files) -> Vec<Finding> {
    if !matches!(pi.scope, Scope::User) {
        return Vec::new();
    }
    let mut findings = foreign_agents(pi, rules, files);
    findings.extend(other_runner(pi, rules, files));
    findings
}

fn other_runner(pi: &Pi, rules: &Rules, files: &Files) -> Option<Finding> {
    let rule = rules.agents.iter().find(|rule| rule.grants().any(|tool| McpNames::of(tool).is_some()))?;
    let settings = pi.project.join(".pi/settings.json");
    if !settings.is_file() {
        return None;
    }
    let (usual, here) = (pi.setup(files), pi.session_setup(files));
    if !here.is_known() || here.runner() == usual.runner() {
        return None;
    }
    let message = format!(
        "in this project {} runs the agents, whose MCP tools are written for {}",
        here.runner().package,
        usual.runner().package
    );
    let finding = Finding::warning(Code::RunnerOverridden, message).at(&settings).rule(&rule.id);
    Some(finding.help("install one runner for all projects, in Pi's own settings.json"))
}

/// An update would undo an edit in a package, and other harnesses read `~/.agents` too.
fn foreign_agents(pi: &Pi, rules: &Rules, files: &Files) -> Vec<Finding> {
    if !rules.agents.iter().any(|rule| never_waits(&rule.only) && rule.takes_a_power()) {
        return Vec::new();
    }
    let setup = pi.setup(files);
    if !setup.runners().contains(&&PI_SUBAGENTS) {
        return Vec::new();
    }
    let own = agents::read(&pi.gentle.home, &setup, files).into_iter().flatten();
    let governed: HashSet<_> = own.map(|agent| agent.name).collect();
    let mut findings = Vec::new();
    for (folder, outranks_own) in folders(pi, files) {
        for agent in agents::load(agents::list(&folder, true, files), files).into_iter().flatten() {
            let is_skill = agent.file.path.starts_with(pi.home.join(".agents/skills"));
            if is_skill || (!outranks_own && governed.contains(&agent.name)) {
                continue;
            }
            let list = ToolList::parse(agent.file.text(), "tools", Dialect::ByLine).ok().flatten();
            let listed: Vec<_> = list.iter().flat_map(ToolList::names).collect();
            let mut selected = setup.select(rules, &agent.name, &listed, never_waits);
            selected.spare(|_| true);
            for (tool, rule) in
                selected.revoked(if list.is_some() { &listed } else { PI_SUBAGENTS.default_tools })
            {
                let message =
                    format!("{} keeps {tool}: pi-subagents loads it from outside Pi's agents", agent.name);
                let verb = if outranks_own { "move" } else { "copy" };
                let help =
                    format!("{verb} the file into {}, where rules reach it", pi.gentle.home.join("agents"));
                findings.push(
                    Finding::warning(Code::AgentElsewhere, message)
                        .at(&agent.file.path)
                        .rule(rule)
                        .help(help),
                );
            }
        }
    }
    findings
}

/// The other folders of pi-subagents, each with whether its agents outrank the user's of the same name.
fn folders(pi: &Pi, files: &Files) -> Vec<(Utf8PathBuf, bool)> {
    let named = |path: &Utf8PathBuf, keys: &[&str]| -> Vec<String> {
        files.peek(path, keys).and_then(|list| serde_json::from_value(list).ok()).unwrap_or_default()
    };
    let mut folders = Vec::new();
    for extension in extensions::installed(&pi.folder, &pi.home, files) {
        let manifest = extension.root.join("package.json");
        let mut inside = named(&manifest, &["pi-subagents", "agents"]);
        inside.extend(named(&manifest, &["pi", "subagents", "agents"]));
        if extension.package == PI_SUBAGENTS.package {
            inside.push("agents".to_owned());
        }
        folders.extend(inside.iter().map(|folder| (extension.root.join(folder), false)));
    }
    for folder in named(&pi.settings_file(), &["subagents", "agentScanDirs"]) {
        folders.push((extensions::local(&pi.folder, &pi.home, &folder), false));
    }
    folders.push((pi.home.join(".agents"), true));
    folders.dedup();
    folders
}
