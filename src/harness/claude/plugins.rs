//! The agents that enabled plugins bring. They are only read: an update of the plugin would undo an edit.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::agent_file::{self, Agent};
use super::session::Session;
use crate::document::Format;
use crate::engine::Files;
use crate::harness::{members, one_or_many};

const MANIFEST: &str = ".claude-plugin/plugin.json";

pub struct PluginAgent {
    /// As a session knows it: `plugin:name`, with any subfolders between the two.
    pub full_name: String,
    pub agent: Agent,
}

pub fn agents(session: &Session) -> Vec<PluginAgent> {
    let folders = installed(session).into_iter().chain(among_skills(session));
    folders.flat_map(|(name, folder)| read(&name, &folder, session.files)).collect()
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
            found.push(PluginAgent { full_name: parts.join(":"), agent });
        }
    }
    found
}
