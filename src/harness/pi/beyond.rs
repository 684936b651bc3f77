//! What a runner does that no edit of the policy's files changes: agents from other folders, and a
//! project that brings another runner.

use std::collections::HashSet;

use camino::Utf8PathBuf;

use super::conditions::never_waits;
use super::definitions::Definition;
use super::runners::{McpNames, PI_SUBAGENTS};
use super::setup::Setup;
use super::{Pi, Scope, agents, extensions};
use crate::document::front_matter::Header;
use crate::engine::Files;
use crate::rules::{Rules, markdown};
use crate::system::finding::{Code, Finding};

pub fn other_runner(pi: &Pi, rules: &Rules, files: &Files) -> Option<Finding> {
    let rule = rules.agents.iter().find(|rule| rule.grants().any(|tool| McpNames::of(tool).is_some()))?;
    let settings = pi.project.join(".pi/settings.json");
    if !matches!(pi.scope, Scope::User) || !settings.is_file() {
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

/// The agents that pi-subagents loads from other folders, each with its name and the way to govern it.
/// They are only read: an update would undo an edit in a package, and other harnesses read `~/.agents` too.
pub fn foreign_agents(
    pi: &Pi,
    rules: &Rules,
    setup: &Setup,
    files: &Files,
) -> Vec<(String, Definition, String)> {
    let mut found = Vec::new();
    let is_loaded = matches!(pi.scope, Scope::User) && setup.runners().contains(&&PI_SUBAGENTS);
    if !is_loaded || !rules.agents.iter().any(|rule| never_waits(&rule.only) && rule.takes_a_power()) {
        return found;
    }
    let own = agents::read(&pi.gentle.home, setup, files).into_iter().flatten();
    let governed: HashSet<_> = own.map(|agent| agent.name).collect();
    for (folder, outranks_own) in folders(pi, files) {
        let verb = if outranks_own { "move" } else { "copy" };
        let help = format!("{verb} the file into {}, where rules reach it", pi.gentle.home.join("agents"));
        let paths = agents::list(&folder, true, files).into_iter().flatten().flatten();
        let paths = paths.filter(|path| !path.starts_with(pi.home.join(".agents/skills")));
        for file in paths.filter_map(|path| markdown::read_agent(files, &path).ok()) {
            let Some(header) = Header::parse(file.text()) else { continue };
            let name = header.scalar("name").or(file.path.file_stem()).unwrap_or_default();
            if outranks_own || !governed.contains(name) {
                found.push((
                    name.to_owned(),
                    Definition::read(&file, name, Some(header), false),
                    help.clone(),
                ));
            }
        }
    }
    found
}

/// The other folders of pi-subagents, each with whether its agents outrank the user's of the same name.
pub fn folders(pi: &Pi, files: &Files) -> Vec<(Utf8PathBuf, bool)> {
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
