//! The settings that a session of Gemini CLI gets: the user's, and over them those of a trusted folder.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::spelling::{self, SERVERS};
use super::trust::Trust;
use super::{FOLDER, Gemini, SETTINGS, settings};
use crate::document::{Format, text};
use crate::engine::{File, Files};
use crate::harness::declaration::Declaration;
use crate::harness::{members, merge, strings};
use crate::rules::servers;
use crate::rules::spelling::Field;
use crate::system::finding::{Code, Finding};
use crate::system::{disk, environment};

pub const ENABLEMENT: &str = "mcp-server-enablement.json";
const SYSTEM_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli"
} else if cfg!(windows) {
    r"C:\ProgramData\gemini-cli"
} else {
    "/etc/gemini-cli"
};

pub struct Config {
    pub merged: Value,
    /// The user's first. That of a folder without trust is missing.
    pub layers: Vec<Layer>,
    pub trust: Trust,
    /// Even a file that is not trusted has to parse.
    fault: Option<Finding>,
    enablement: Layer,
}

pub struct Layer {
    pub path: Utf8PathBuf,
    /// Empty if it cannot be read.
    pub content: Value,
    pub is_readable: bool,
    /// Why Gemini CLI cannot parse the file, and the line.
    pub fault: Option<(&'static str, Option<usize>)>,
}

/// An administrator's settings or policies, which the doctor does not model.
pub fn managed_file() -> Option<Utf8PathBuf> {
    let moved =
        ["GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH"].map(environment::value_of);
    let usual =
        [SETTINGS, "system-defaults.json", "policies"].map(|it| Utf8Path::new(SYSTEM_FOLDER).join(it));
    moved.into_iter().flatten().map(Utf8PathBuf::from).chain(usual).find(|path| path.exists())
}

impl Gemini {
    /// A path of the settings.
    pub(super) fn resolve(&self, path: &str) -> Utf8PathBuf {
        match path.strip_prefix("~/") {
            Some(rest) => self.user.parent().unwrap_or(&self.user).join(rest),
            None => self.start.join(path),
        }
    }

    /// None where a session starts in the home.
    pub(super) fn project_folder(&self) -> Option<Utf8PathBuf> {
        let folder = self.start.join(FOLDER);
        (disk::canonical(&folder) != disk::canonical(&self.user)).then_some(folder)
    }
}

impl Layer {
    pub fn read(path: &Utf8Path, files: &Files) -> Self {
        let file = files.read(path, Format::Jsonc);
        let content = file.as_ref().ok().and_then(|file| file.document.content().ok());
        let fault = file.map_or(Some(("cannot be read", None)), |file| syntax_fault(&file));
        let is_readable = content.is_some();
        Self { path: path.to_owned(), content: content.unwrap_or_else(|| json!({})), is_readable, fault }
    }
}

/// Gemini CLI takes comments, and nothing else that JSON lacks.
fn syntax_fault(file: &File) -> Option<(&'static str, Option<usize>)> {
    let document = &file.document;
    if let Err(fault) = document.content() {
        return Some(("is not valid JSON", fault.at.map(|at| file.line_of(at))));
    }
    if file.text().starts_with(text::BOM) {
        return Some(("starts with a byte order mark", None));
    }
    if document.exists() && !file.text().contains('{') {
        return Some(("is empty", None));
    }
    document.trailing_comma().map(|at| ("has a trailing comma", Some(file.line_of(at))))
}

impl Config {
    pub fn load(gemini: &Gemini, files: &Files) -> Self {
        let user = Layer::read(&gemini.user.join(SETTINGS), files);
        let trust = Trust::of(gemini, &user.content, files);
        Self::of(gemini, user, gemini.project_folder(), trust, files)
    }

    /// The files that the rules act on, and below a project's the user's, whatever is trusted today.
    pub fn governed(gemini: &Gemini, files: &Files) -> Self {
        let user = Layer::read(&gemini.user.join(SETTINGS), files);
        Self::of(gemini, user, gemini.root.as_ref().map(|_| gemini.folder.clone()), Trust::Given, files)
    }

    fn of(gemini: &Gemini, user: Layer, project: Option<Utf8PathBuf>, trust: Trust, files: &Files) -> Self {
        let mut layers = vec![user];
        layers.extend(project.map(|folder| Layer::read(&folder.join(SETTINGS), files)));
        let fault = layers.iter().find_map(|layer| {
            let (cause, line) = layer.fault?;
            Some(stops(&format!("this file {cause}"), &layer.path).line(line))
        });
        if trust != Trust::Given {
            layers.truncate(1);
        }
        let mut merged = json!({});
        for layer in &layers {
            merge(&mut merged, layer.content.clone());
            // A project's server takes the place of the user's whole.
            for (name, entry) in members(&layer.content[SERVERS]) {
                merged[SERVERS][name] = entry.clone();
            }
        }
        let enablement = Layer::read(&gemini.user.join(ENABLEMENT), files);
        Self { merged, layers, trust, fault, enablement }
    }

    /// The file that has the last word on a key.
    pub fn origin(&self, path: &[impl AsRef<str>]) -> Utf8PathBuf {
        let has =
            |layer: &&Layer| path.iter().try_fold(&layer.content, |it, key| it.get(key.as_ref())).is_some();
        self.layers.iter().rfind(has).unwrap_or(&self.layers[0]).path.clone()
    }

    /// The members of a list to which every layer adds.
    pub fn gathered(&self, [table, key]: [&'static str; 2]) -> impl Iterator<Item = &str> {
        self.layers.iter().flat_map(move |layer| strings(&layer.content[table][key]))
    }

    /// All that keeps Gemini CLI from starting.
    pub fn obstacles(&self) -> Vec<Finding> {
        let defects = settings::defects(&self.merged).into_iter();
        let defects = defects.map(|defect| stops(&defect.to_string(), &self.origin(&defect.path)));
        self.fault.iter().cloned().chain(defects).collect()
    }

    pub fn server_names(&self) -> Vec<String> {
        members(&self.merged[SERVERS]).map(|(name, _)| name.clone()).collect()
    }

    pub fn is_switched_off(&self, server: &str) -> bool {
        !self.enablement.is_readable || self.enablement.content[server.to_lowercase()]["enabled"] == false
    }

    /// The server, if Gemini CLI starts it in a folder that it trusts.
    pub fn server(&self, name: &str) -> Result<Declaration, Finding> {
        let file = self.origin(&[SERVERS, name]);
        let Some(mut entry) = self.merged[SERVERS].get(name).filter(|entry| entry.is_object()).cloned()
        else {
            return Err(servers::missing(name, &file));
        };
        if self.is_switched_off(name) {
            let finding =
                Finding::warning(Code::ServerDisabled, format!("the server {name} is switched off"));
            return Err(finding
                .at(&self.enablement.path)
                .server(name)
                .help(format!("run `gemini mcp enable {name}`")));
        }
        if let Some(key) = self.barring_list(name) {
            let finding = Finding::warning(Code::ServerDenied, format!("`mcp.{key}` bars the server {name}"));
            return Err(finding.at(&self.origin(&["mcp", key])).server(name).help("change that list"));
        }
        // An address outranks a command, and a `type` matters only beside an address.
        let spelling = spelling::of_entry(&entry);
        let has_address = entry.get("url").or(entry.get(spelling::HTTP_URL)).is_some();
        if let Some(keys) = entry.as_object_mut() {
            keys.shift_remove(if has_address { "command" } else { "type" });
        }
        let declared = Declaration::new(name, &file, entry, spelling);
        if !has_address && declared.get(Field::Command).is_none() {
            return Err(declared.dropped("Gemini CLI", "it has neither `command` nor `url`"));
        }
        Ok(declared)
    }

    fn barring_list(&self, server: &str) -> Option<&'static str> {
        if self.gathered(["mcp", "excluded"]).any(|name| name == server || name == "*") {
            return Some("excluded");
        }
        let lists: Vec<_> =
            self.layers.iter().filter_map(|layer| layer.content["mcp"].get("allowed")).collect();
        let is_in_all = |name: &str| lists.iter().all(|list| strings(list).any(|it| it == name));
        // Lists with nothing in common bar nothing.
        let limits = lists.first().is_some_and(|first| strings(first).any(is_in_all));
        (limits && !is_in_all(server)).then_some("allowed")
    }
}

fn stops(cause: &str, file: &Utf8Path) -> Finding {
    let finding = Finding::warning(Code::BootFails, format!("Gemini CLI does not start, because {cause}"));
    finding.at(file).help("correct that")
}
