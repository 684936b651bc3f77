//! The configuration that a session gets: all its files, merged in OpenCode's order.

use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::layer::{AGENT, Layer, SERVERS};
use super::permissions::{self, EXPLORER, Origin, PERMISSION, Permissions, TOOLS};
use super::spelling::OpenCodeSpelling;
use super::{CONFIGS, FOLDER, OpenCode, defects};
use crate::document::Format;
use crate::engine::{File, Files};
use crate::harness::declaration::Declaration;
use crate::harness::{files_below, members, merge, strings};
use crate::rules::{markdown, servers};
use crate::system::finding::{Code, Finding};
use crate::system::{disk, git};

/// The built-in agents with which the user talks.
pub const PRIMARY: [&str; 2] = ["build", "plan"];
pub const SUBAGENTS: [&str; 2] = ["general", EXPLORER];
/// Those that OpenCode uses for its own chores.
pub const INTERNAL: [&str; 3] = ["compaction", "summary", "title"];

#[derive(Default)]
pub struct Config {
    pub layers: Vec<Layer>,
    pub merged: Value,
    /// The folders that have agents, commands and plugins.
    pub folders: Vec<Utf8PathBuf>,
    /// The files and folders that could not be opened.
    pub unread: Vec<Finding>,
    main_file: Utf8PathBuf,
    /// What `merged` says for all agents.
    global: Permissions,
}

/// The JSON files of any folder but the user's.
pub fn files_in(folder: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> {
    CONFIGS[1..].iter().map(move |name| folder.join(name))
}

/// An administrator's file, which outranks all others.
pub fn managed_file() -> Option<Utf8PathBuf> {
    let folders = ["/etc/opencode", "/Library/Application Support/opencode", r"C:\ProgramData\opencode"];
    folders
        .into_iter()
        .flat_map(|folder| files_in(folder.into()))
        .find(|path| path.is_absolute() && path.exists())
}

impl Config {
    /// Only the files that the rules act on, so that a project gets the same edits on every machine.
    pub fn governed(opencode: &OpenCode, files: &Files) -> Self {
        let mut config = Self { main_file: opencode.main_file(), ..Self::default() };
        config.add_json(opencode.config_files(), files);
        config.add_pages(&opencode.folder, files);
        config.merged()
    }

    pub fn of_session(opencode: &OpenCode, files: &Files) -> Self {
        let (start, home) = (&opencode.environment.project, &opencode.environment.home);
        let top = git::top(start);
        let upwards: Vec<_> =
            start.ancestors().take_while(|it| top.is_none_or(|top| it.starts_with(top))).collect();
        let mut config = Self { main_file: opencode.main_file(), ..Self::default() };
        config.add_json(CONFIGS.map(|name| opencode.user.join(name)), files);
        config.add_json(upwards.iter().rev().flat_map(|folder| files_in(folder)), files);
        config.add_pages(&opencode.user, files);
        let folders = upwards.iter().copied().chain([&**home]).map(|folder| folder.join(FOLDER));
        let mut seen = IndexSet::from([disk::canonical(&opencode.user)]);
        for folder in folders.filter(|folder| *folder == opencode.folder || folder.is_dir()) {
            if seen.insert(disk::canonical(&folder)) {
                config.add_json(files_in(&folder), files);
                config.add_pages(&folder, files);
            }
        }
        config.merged()
    }

    /// The same with each JSON file replaced.
    pub fn with(mut self, replace: impl Fn(&Rc<File>) -> Rc<File>) -> Self {
        for layer in self.layers.iter_mut().filter(|layer| layer.page.is_none()) {
            *layer = Layer::json(replace(&layer.file));
        }
        self.merged()
    }

    fn add_json(&mut self, paths: impl IntoIterator<Item = Utf8PathBuf>, files: &Files) {
        for path in paths {
            match files.read(&path, Format::Jsonc) {
                Ok(file) if file.document.exists() || path == self.main_file => {
                    self.layers.push(Layer::json(file))
                }
                Ok(_) => {}
                Err(finding) => self.unread.push(finding),
            }
        }
    }

    fn add_pages(&mut self, folder: &Utf8Path, files: &Files) {
        self.folders.push(folder.to_owned());
        let (pages, unread) = pages(folder, AGENT, files);
        self.layers.extend(pages);
        self.unread.extend(unread);
    }

    fn merged(mut self) -> Self {
        self.merged = json!({});
        self.layers.iter().for_each(|layer| merge(&mut self.merged, layer.lowered()));
        let global = permissions::table(&self.merged[TOOLS], &self.merged[PERMISSION]);
        self.global = Permissions::none().then(&global, Origin::Global);
        self
    }

    /// The file that has the last word on a key.
    pub fn origin(&self, path: &[&str]) -> &Utf8Path {
        let has =
            |layer: &&Layer| path.iter().try_fold(&layer.lowered(), |value, key| value.get(key)).is_some();
        self.layers.iter().rfind(has).map_or(&self.main_file, |layer| &layer.file.path)
    }

    pub fn server_names(&self) -> Vec<&str> {
        members(&self.merged[SERVERS]).map(|(name, _)| name.as_str()).collect()
    }

    /// The server, if OpenCode starts it.
    pub fn server(&self, name: &str) -> Result<Declaration, Finding> {
        let entry = &self.merged[SERVERS][name];
        if entry["enabled"] == false {
            let finding =
                Finding::warning(Code::ServerDisabled, format!("the server {name} is switched off"));
            let help = "remove its `\"enabled\": false` or `\"disabled\": true`";
            return Err(finding.at(self.origin(&[SERVERS, name, "enabled"])).server(name).help(help));
        }
        for layer in self.layers.iter().rev().filter(|layer| layer.page.is_none()) {
            let Some((_, own, is_nested)) = layer.servers().into_iter().find(|(it, ..)| *it == name) else {
                continue;
            };
            let declared = Declaration::new(name, &layer.file.path, entry.clone(), &OpenCodeSpelling);
            match defects::of_server(own, is_nested) {
                None => return Ok(declared),
                Some(defect) if entry.get("type").is_none() => {
                    return Err(declared.dropped("OpenCode", &format!("it {defect}")));
                }
                Some(_) => {}
            }
        }
        Err(servers::missing(name, &self.main_file))
    }

    /// All that can be started, the built-in ones first.
    pub fn agents(&self) -> Vec<&str> {
        let own = members(&self.merged[AGENT]).map(|(name, _)| name.as_str());
        let all: IndexSet<_> = PRIMARY.into_iter().chain(SUBAGENTS).chain(own).collect();
        all.into_iter()
            .filter(|name| !INTERNAL.contains(name) && self.agent(name)["disable"] != true)
            .collect()
    }

    pub fn agent(&self, name: &str) -> &Value {
        &self.merged[AGENT][name]
    }

    /// The files that define the agent, in the order in which they are merged.
    pub fn definitions<'a>(&'a self, name: &'a str) -> impl DoubleEndedIterator<Item = &'a Layer> {
        self.layers.iter().filter(move |layer| layer.content[AGENT].get(name).is_some())
    }

    pub fn is_subagent(&self, name: &str) -> bool {
        self.agent(name)["mode"].as_str().map_or(SUBAGENTS.contains(&name), |mode| mode == "subagent")
    }

    /// Whether a session can start with this agent.
    pub fn can_lead(&self, name: &str) -> bool {
        !self.is_subagent(name) && self.agent(name)["hidden"] != true
    }

    /// The agent of a session that names none.
    pub fn main_agent(&self) -> &str {
        let first = || self.agents().into_iter().find(|name| self.can_lead(name));
        self.merged["default_agent"].as_str().or_else(first).unwrap_or(PRIMARY[0])
    }

    /// What an agent has before its own keys count.
    pub fn inherited(&self, agent: &str) -> Permissions {
        Permissions::built_in(agent).followed_by(&self.global)
    }

    pub fn permissions(&self, agent: &str) -> Permissions {
        self.permissions_with(agent, &self.agent(agent)[PERMISSION])
    }

    /// With other keys of its own than the files have.
    pub fn permissions_with(&self, agent: &str, own: &Value) -> Permissions {
        let permissions = self.inherited(agent).then(own, Origin::Agent);
        if !self.is_subagent(agent) {
            return permissions;
        }
        permissions.as_subagent(strings(&self.merged["experimental"]["primary_tools"]))
    }

    /// The file that has an entry of an agent's permissions.
    pub fn origin_of(&self, agent: &str, entry: &permissions::Entry) -> &Utf8Path {
        match entry.origin {
            Origin::Global => self.origin(&[PERMISSION, &entry.key]),
            Origin::Agent => self.origin(&[AGENT, agent, PERMISSION, &entry.key]),
            Origin::BuiltIn => self.origin(&[AGENT, agent]),
        }
    }
}

/// The pages of one section, whose folder may have its name in the singular or the plural.
pub fn pages(folder: &Utf8Path, section: &str, files: &Files) -> (Vec<Layer>, Vec<Finding>) {
    let (mut layers, mut findings) = (Vec::new(), Vec::new());
    for top in [folder.join(section), folder.join(format!("{section}s"))] {
        let (paths, unlisted) = files_below(&top, files);
        findings.extend(unlisted);
        for path in paths.iter().filter(|path| path.file_name().is_some_and(markdown::is_agent_file_name)) {
            match markdown::read_agent(files, path) {
                Ok(file) if file.document.exists() => layers.push(Layer::page(file, section, &top)),
                Ok(_) => {}
                Err(finding) => findings.push(finding),
            }
        }
    }
    (layers, findings)
}
