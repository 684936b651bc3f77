//! The agents and servers that enabled plugins bring. They are only read: an update of the plugin would undo an edit.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::agent_file::{self, Agent};
use super::servers::{Candidate, Origin};
use super::session::{Scope, Session};
use super::spelling::SERVERS;
use crate::document::{Format, text};
use crate::engine::Files;
use crate::harness::{members, one_or_many};

const MANIFEST: &str = ".claude-plugin/plugin.json";
const ROOT: &str = "CLAUDE_PLUGIN_ROOT";

pub struct PluginAgent {
    /// As a session knows it: `plugin:name`, with any subfolders between the two.
    pub full_name: String,
    pub agent: Agent,
}

pub fn agents(session: &Session) -> Vec<PluginAgent> {
    enabled(session).iter().flat_map(|(name, folder)| read(name, folder, session.files)).collect()
}

/// The name and the folder of each plugin that a session loads.
pub fn enabled(session: &Session) -> Vec<(String, Utf8PathBuf)> {
    let mut plugins = installed(session);
    if session.plugins_only(None).is_none() {
        plugins.extend(among_skills(session));
    }
    plugins
}

/// Each is named `plugin:PLUGIN:SERVER`. Those in a bundle, which Claude Code unpacks, are not among them.
pub fn servers(session: &Session) -> Vec<Candidate> {
    let mut servers = Vec::new();
    for (plugin, folder) in enabled(session) {
        if is_a_clones_choice(session, &plugin) {
            continue;
        }
        for (file, table) in server_tables(&folder, session.files) {
            for (name, config) in members(&table) {
                let name = format!("plugin:{plugin}:{name}");
                servers.push(Candidate::new(&name, &file, rooted(config, &folder), Origin::Plugin));
            }
        }
    }
    servers
}

/// The doctor starts servers, and an untrusted project must not choose which.
fn is_a_clones_choice(session: &Session, plugin: &str) -> bool {
    let names_it = |id: &String| id.split('@').next() == Some(plugin);
    let switches = session.values(&["enabledPlugins"]);
    let mut in_project = switches.iter().filter(|(scope, ..)| *scope == Scope::Project);
    in_project.any(|(.., table)| members(table).any(|(id, _)| names_it(id))) && !session.trusts_project()
}

/// The tables of servers with their files, the one that wins first.
fn server_tables(folder: &Utf8Path, files: &Files) -> Vec<(Utf8PathBuf, Value)> {
    let manifest = folder.join(MANIFEST);
    let named = files.peek(&manifest, &[SERVERS]).unwrap_or_default();
    let usual = Value::from(".mcp.json");
    let mut tables = Vec::new();
    for entry in one_or_many(&named).iter().rev().chain([&usual]) {
        let Some(path) = entry.as_str() else {
            tables.push((manifest.clone(), entry.clone()));
            continue;
        };
        let path = folder.join(path.trim_start_matches("./"));
        let text = files.read(&path, Format::Json).map(|file| text::without_bom(file.text()).to_owned());
        let whole: Value = serde_json::from_str(&text.unwrap_or_default()).unwrap_or_default();
        // A plugin's file may leave out the key around its servers.
        tables.push((path, whole.get(SERVERS).unwrap_or(&whole).clone()));
    }
    tables
}

/// The entry with the plugin's folder filled in, which its program also finds in a variable.
fn rooted(config: &Value, folder: &Utf8Path) -> Value {
    let quoted = Value::from(folder.as_str()).to_string();
    let filled = config.to_string().replace(&format!("${{{ROOT}}}"), &quoted[1..quoted.len() - 1]);
    let mut config: Value = serde_json::from_str(&filled).unwrap_or_default();
    if config.get("command").is_some() && config.get("env").is_none_or(Value::is_object) {
        config["env"][ROOT] = folder.as_str().into();
    }
    config
}

fn switch(session: &Session, id: &str) -> Option<bool> {
    session.values(&["enabledPlugins", id]).first().map(|(.., value)| *value != false)
}

/// The names and folders of the enabled plugins that came from a marketplace.
fn installed(session: &Session) -> Vec<(String, Utf8PathBuf)> {
    let folder = session.around.user.folder.join("plugins");
    let record = session.files.peek(&folder.join("installed_plugins.json"), &["plugins"]).unwrap_or_default();
    let mut plugins = Vec::new();
    for (id, installs) in members(&record) {
        if switch(session, id) != Some(true) {
            continue;
        }
        let (name, marketplace) = id.split_once('@').unwrap_or((id, ""));
        let source = session.files.peek(&folder.join("known_marketplaces.json"), &[marketplace, "source"]);
        for install in one_or_many(installs) {
            if install["projectPath"]
                .as_str()
                .is_none_or(|project| session.around.project.starts_with(project))
            {
                plugins.extend(place(install, source.as_ref()).map(|place| (name.to_owned(), place)));
            }
        }
    }
    plugins
}

/// A plugin of a marketplace that is a folder on this machine is read there, and not from its copy.
fn place(install: &Value, source: Option<&Value>) -> Option<Utf8PathBuf> {
    let relative = install["entryDeclarations"]["relativeSource"].as_str();
    match (source, relative) {
        (Some(source), Some(relative)) if source["source"] == "directory" => {
            Some(Utf8Path::new(source["path"].as_str()?).join(relative.trim_start_matches("./")))
        }
        _ => install["installPath"].as_str().map(Utf8PathBuf::from),
    }
}

/// A skill's folder with a manifest is a plugin, and is on unless it is switched off.
fn among_skills(session: &Session) -> Vec<(String, Utf8PathBuf)> {
    let skills = &session.around.user.skills;
    let mut plugins = Vec::new();
    for (entry, _) in session.files.list(skills).unwrap_or_default() {
        let folder = skills.join(entry);
        let Some(Value::String(name)) = session.files.peek(&folder.join(MANIFEST), &["name"]) else {
            continue;
        };
        if switch(session, &format!("{name}@skills-dir")) != Some(false) {
            plugins.push((name, folder));
        }
    }
    plugins
}

/// The manifest's `agents` take the place of the folder `agents`.
fn read(plugin: &str, folder: &Utf8Path, files: &Files) -> Vec<PluginAgent> {
    let places = files.peek(&folder.join(MANIFEST), &["agents"]).unwrap_or_else(|| "agents".into());
    let mut found = Vec::new();
    for place in one_or_many(&places).iter().filter_map(Value::as_str) {
        let place = folder.join(place.trim_start_matches("./"));
        let agents: Vec<_> = if place.is_dir() {
            agent_file::read(&place, files).into_iter().flatten().collect()
        } else {
            files.read(&place, Format::Markdown).ok().and_then(Agent::new).into_iter().collect()
        };
        for agent in agents {
            let below = agent.file.path.strip_prefix(&place).ok().and_then(Utf8Path::parent);
            let parts: Vec<_> =
                [plugin].into_iter().chain(below.into_iter().flatten()).chain([&*agent.name]).collect();
            found.push(PluginAgent { full_name: parts.join(":"), agent: agent.in_a_plugin() });
        }
    }
    found
}
