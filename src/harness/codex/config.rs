//! The configuration that a session of Codex gets: the user's file, and over it those of a trusted project.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::spelling::{CodexSpelling, SERVERS};
use super::{CONFIG, Codex, FOLDER, shapes};
use crate::document::{Document, Format};
use crate::engine::{File, Files};
use crate::harness::declaration::Declaration;
use crate::harness::merge;
use crate::rules::servers;
use crate::system::finding::{Code, Finding};
use crate::system::{disk, git};

/// Codex passes over these in a project's file.
pub const USERS_ONLY: [&str; 5] = ["model_provider", "model_providers", "notify", "profile", "projects"];
pub const TRUST_HELP: &str = "start Codex here, and trust the project when it asks";
/// An administrator's files, which the doctor does not model.
const MANAGED: [&str; 3] =
    ["/etc/codex/managed_config.toml", "/etc/codex/requirements.toml", "/etc/codex/config.toml"];

pub struct Config {
    pub merged: Value,
    /// The user's first.
    pub layers: Vec<Layer>,
    pub trusts_project: bool,
    /// Those that Codex passes over, because it does not trust their folders.
    untrusted: Vec<Layer>,
}

pub struct Layer {
    pub folder: Utf8PathBuf,
    pub content: Result<Value, Finding>,
}

/// All of a TOML file, even one that a rule delivers whole.
pub fn content(file: &File) -> Result<Value, Finding> {
    let content = match file.document.format() {
        Format::Toml => file.document.value(&[""; 0]),
        _ => Document::new(Format::Toml, Some(file.text().to_owned())).value(&[""; 0]),
    };
    content.map(Option::unwrap_or_default).map_err(|fault| file.finding(fault))
}

pub fn managed_file() -> Option<&'static Utf8Path> {
    MANAGED.into_iter().map(Utf8Path::new).find(|path| path.exists())
}

impl Layer {
    pub fn read(folder: &Utf8Path, files: &Files) -> Self {
        let content = files.read(&folder.join(CONFIG), Format::Toml).and_then(|file| content(&file));
        Self { folder: folder.to_owned(), content }
    }

    /// What the user's layer says of a project's folder, of its checkout, or of that worktree's main
    /// checkout. None if they have not decided.
    pub fn trust(&self, folder: &Utf8Path) -> Option<bool> {
        let projects = &self.content.as_ref().ok()?["projects"];
        let top = git::top(folder);
        let main = top.and_then(git::main_checkout);
        let mut names = [Some(folder), top, main.as_deref()].into_iter().flatten();
        names.find_map(|name| projects[name.as_str()]["trust_level"].as_str()).map(|level| level == "trusted")
    }
}

impl Config {
    pub fn load(codex: &Codex, files: &Files) -> Self {
        let user = Layer::read(&codex.user, files);
        let top = git::top(&codex.start).unwrap_or(&codex.start);
        let (mut layers, mut untrusted) = (Vec::new(), Vec::new());
        for above in codex.start.ancestors().take_while(|above| above.starts_with(top)) {
            let folder = above.join(FOLDER);
            if disk::canonical(&folder) != disk::canonical(&codex.user) {
                let list = if user.trust(above) == Some(true) { &mut layers } else { &mut untrusted };
                list.push(Layer::read(&folder, files));
            }
        }
        let trusts_project = user.trust(codex.root.as_ref().unwrap_or(&codex.start)) == Some(true);
        layers.push(user);
        layers.reverse();
        Self { trusts_project, untrusted, ..Self::of(layers) }
    }

    /// The files that the rules act on, and below a project's the user's, whatever is trusted today.
    pub fn governed(codex: &Codex, files: &Files) -> Self {
        let mut layers = vec![Layer::read(&codex.user, files)];
        layers.extend(codex.root.as_ref().map(|_| Layer::read(&codex.folder, files)));
        Self::of(layers)
    }

    fn of(layers: Vec<Layer>) -> Self {
        let mut merged = json!({});
        for (index, layer) in layers.iter().enumerate() {
            let mut content = layer.content.clone().unwrap_or_else(|_| json!({}));
            if let Some(keys) = content.as_object_mut().filter(|_| index > 0) {
                keys.retain(|key, _| !USERS_ONLY.contains(&key.as_str()));
            }
            merge(&mut merged, content);
        }
        Self { merged, layers, trusts_project: false, untrusted: Vec::new() }
    }

    /// The file that has the last word on a key.
    pub fn origin(&self, path: &[impl AsRef<str>]) -> Utf8PathBuf {
        let has = |layer: &&Layer| {
            let content = layer.content.as_ref().ok();
            content.and_then(|all| path.iter().try_fold(all, |value, key| value.get(key.as_ref()))).is_some()
        };
        self.layers.iter().rfind(has).unwrap_or(&self.layers[0]).folder.join(CONFIG)
    }

    pub fn defects(&self, files: &Files) -> Vec<shapes::Defect> {
        // The same plan may deliver the file, or remove it.
        let exists = |path: &Utf8Path| {
            files.read(path, Format::Whole).map_or(path.exists(), |it| it.document.exists())
        };
        let mut defects = shapes::defects(&self.merged);
        for key in shapes::FILE_KEYS {
            let named = self.merged[key].as_str().filter(|name| !name.starts_with('~'));
            if named.is_some_and(|name| !exists(&self.origin(&[key]).with_file_name("").join(name))) {
                defects.push(shapes::Defect::new(&[key], "names a file that does not exist"));
            }
        }
        defects
    }

    pub fn starts(&self, files: &Files) -> Result<(), Finding> {
        let stops = |cause: &str, file: &Utf8Path| {
            let finding = Finding::warning(Code::BootFails, format!("Codex does not start, because {cause}"));
            finding.at(file).help("correct it; `codex features list` then runs")
        };
        for layer in &self.layers {
            if let Err(fault) = &layer.content {
                return Err(stops("it cannot read this file", &layer.folder.join(CONFIG)).line(fault.line));
            }
        }
        match self.defects(files).first() {
            Some(defect) => Err(stops(&defect.to_string(), &self.origin(&defect.path))),
            None => Ok(()),
        }
    }

    fn awaits_trust(&self, server: &str) -> Option<Finding> {
        let has_it =
            |layer: &&Layer| layer.content.as_ref().is_ok_and(|it| it[SERVERS].get(server).is_some());
        let file = self.untrusted.iter().find(has_it)?.folder.join(CONFIG);
        let message =
            format!("Codex does not trust this project yet, so it does not start the server {server}");
        Some(Finding::warning(Code::ProjectUntrusted, message).at(&file).server(server).help(TRUST_HELP))
    }

    /// The server, if Codex starts it.
    pub fn server(&self, name: &str) -> Result<Declaration, Finding> {
        let file = self.origin(&[SERVERS, name]);
        let Some(entry) = self.merged[SERVERS].get(name).filter(|entry| entry.is_object()) else {
            return Err(self.awaits_trust(name).unwrap_or_else(|| servers::missing(name, &file)));
        };
        if entry["enabled"] == false {
            let finding =
                Finding::warning(Code::ServerDisabled, format!("the server {name} is switched off"));
            let file = self.origin(&[SERVERS, name, "enabled"]);
            return Err(finding.at(&file).server(name).help("remove its `enabled = false`"));
        }
        Ok(Declaration::new(name, &file, entry.clone(), &CodexSpelling))
    }
}
