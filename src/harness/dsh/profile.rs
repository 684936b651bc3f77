//! A profile's rows, found by replaying its layers as DSH does: bundles, its own patch, the home's.

use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::document::{Format, patch};
use crate::engine::{File, Files};
use crate::harness::one_or_many;
use crate::system::finding::Finding;
use crate::system::npm;

pub const PATCH: &str = "cordis.patch.yml";
pub const MCP_CLIENT: &str = "@deepseek-ai/dsh-mcp-client";
pub const SUBAGENT: &str = "@deepseek-ai/dsh-tool-subagent";
pub const WEB: &str = "@deepseek-ai/dsh-tool-web";
const PRESETS: &str = "@deepseek-ai/dsh-agent-presets";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    Bundle,
    Profile,
    Home,
    /// A user's agent preset, which no patch reaches.
    Preset,
}

/// The entry of a patch that had the last word on something.
#[derive(Clone, Debug)]
pub struct Place {
    pub layer: Layer,
    pub file: Rc<File>,
    /// The entry's key in that file.
    pub key: String,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub id: Option<String>,
    pub package: String,
    pub inserted: Place,
    /// Null in a bundle's row that declares no server, subagent or web tool.
    pub config: Rc<Value>,
    pub config_from: Place,
    /// What the bundles alone make of `config`, if one of them inserts the row.
    pub shipped: Option<Rc<Value>>,
    pub disabled: Option<(Value, Place)>,
    /// The index of the row whose group it is in, while the profile has all its rows.
    pub group: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Switch {
    On,
    /// Code decides at boot.
    Unknown,
    Off,
}

pub struct Profile {
    pub name: String,
    pub folder: Utf8PathBuf,
    pub patch: Rc<File>,
    pub home_patch: Rc<File>,
    pub rows: Vec<Row>,
    /// The overrides that DSH skips, because their row is not there or has another `name`.
    pub skipped: Vec<(Value, Place)>,
    /// Other people's bundles that are not installed where we can see them.
    pub unseen: Vec<String>,
}

impl Row {
    pub fn new(row: &Value, layer: Layer, file: &Rc<File>) -> Self {
        let place = Place { layer, file: file.clone(), key: patch::row_key(row).unwrap_or_default() };
        let (package, config) = (row["name"].as_str().unwrap_or_default(), &row["config"]);
        // Bundles have hundreds of rows, and every session's start replays them.
        let is_read = place.layer != Layer::Bundle
            || [MCP_CLIENT, SUBAGENT, WEB].contains(&package)
            || config.get("serverName").is_some();
        let config = Rc::new(if is_read { config.clone() } else { Value::Null });
        Self {
            id: row["id"].as_str().map(str::to_owned),
            package: package.to_owned(),
            shipped: (place.layer == Layer::Bundle).then(|| config.clone()),
            config,
            disabled: row.get("disabled").map(|value| (value.clone(), place.clone())),
            group: None,
            config_from: place.clone(),
            inserted: place,
        }
    }

    /// False if the entry is for another row. Each key that it gives is replaced whole.
    pub fn overridden_by(&mut self, entry: &Value, place: &Place) -> bool {
        let applies = self.id.as_deref().is_some_and(|id| entry["id"] == id)
            && entry["name"].as_str().is_none_or(|name| name == self.package);
        if let Some(config) = entry.get("config").filter(|_| applies) {
            (self.config, self.config_from) = (Rc::new(config.clone()), place.clone());
            self.shipped =
                if place.layer == Layer::Bundle { Some(self.config.clone()) } else { self.shipped.take() };
        }
        if let Some(disabled) = entry.get("disabled").filter(|_| applies) {
            self.disabled = Some((disabled.clone(), place.clone()));
        }
        applies
    }

    /// Any value that JavaScript takes for true disables, the text `no` included.
    pub fn switch(&self) -> Switch {
        let Some((disabled, _)) = &self.disabled else {
            return Switch::On;
        };
        let off = match patch::as_code(disabled) {
            Some("process.platform === 'win32'") => cfg!(windows),
            Some("process.platform !== 'win32'") => !cfg!(windows),
            Some(_) => return Switch::Unknown,
            None => !(disabled.is_null() || *disabled == false || *disabled == 0 || *disabled == ""),
        };
        if off { Switch::Off } else { Switch::On }
    }

    pub fn server(&self) -> Option<&str> {
        self.config["serverName"].as_str()
    }

    /// The name of the subagent that the row declares.
    pub fn agent(&self) -> Option<&str> {
        (self.package == SUBAGENT).then(|| self.config["toolName"].as_str().unwrap_or("subagent"))
    }

    pub fn label(&self) -> &str {
        self.id.as_deref().or(self.server()).or(self.agent()).unwrap_or(&self.package)
    }
}

/// The names of the profiles. A folder without a manifest is none.
pub fn names(home: &Utf8Path, files: &Files) -> Result<Vec<String>, Finding> {
    let folder = home.join("profiles");
    let is_profile = |name: &String| {
        name != "node_modules" && folder.join(name).join("package.json").symlink_metadata().is_ok()
    };
    let folders = files.list(&folder)?.into_iter().filter(|(_, is_folder)| *is_folder);
    Ok(folders.map(|(name, _)| name).filter(is_profile).collect())
}

impl Profile {
    pub fn load(home: &Utf8Path, name: &str, files: &Files) -> Result<Self, Finding> {
        let folder = home.join("profiles").join(name);
        let (patch, home_patch) =
            (files.read(&folder.join(PATCH), Format::Patch)?, files.read(&home.join(PATCH), Format::Patch)?);
        let bundles =
            files.read(&folder.join("package.json"), Format::Json)?.value(&["dsh", "profile", "bundles"])?;
        let mut profile = Self {
            name: name.to_owned(),
            folder,
            patch,
            home_patch,
            rows: Vec::new(),
            skipped: Vec::new(),
            unseen: Vec::new(),
        };
        for bundle in bundles.iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str) {
            profile.replay_bundle(home, bundle, files)?;
        }
        profile.replay(Layer::Profile, &profile.patch.clone())?;
        profile.replay(Layer::Home, &profile.home_patch.clone())?;
        if profile.has_presets() {
            profile.read_presets(&home.join(".agent-presets"), files);
        }
        Ok(profile)
    }

    /// Whether each session gets its tools from a preset, as in the web profile.
    pub fn has_presets(&self) -> bool {
        self.rows.iter().any(|row| row.package == PRESETS && row.switch() != Switch::Off)
    }

    /// The groups that the row is in, the innermost first.
    pub fn groups(&self, row: &Row) -> impl Iterator<Item = &Row> {
        let group_of = |row: &Row| self.rows.get(row.group?);
        std::iter::successors(group_of(row), move |row| group_of(row))
    }

    /// Whether a preset stands in for the row, so that no patch has a say in it.
    pub fn preset_owns(&self, row: &Row) -> bool {
        let set_aside = row.disabled.as_ref().is_some_and(|(_, place)| place.layer == Layer::Bundle)
            && row.switch() == Switch::Off;
        row.inserted.layer == Layer::Preset || (set_aside && self.has_presets())
    }

    /// `profiles/node_modules` links to DSH's installation, which has the first say.
    fn replay_bundle(&mut self, home: &Utf8Path, bundle: &str, files: &Files) -> Result<(), Finding> {
        let places = [home.join("profiles"), self.folder.clone()]
            .map(|folder| folder.join("node_modules").join(bundle));
        let Some(package) = places.iter().find(|package| package.join("package.json").is_file()) else {
            // DSH's own bundles declare no MCP server, and nor does reconcile's.
            if !bundle.starts_with("@deepseek-ai/") && bundle != npm::PACKAGE {
                self.unseen.push(bundle.to_owned());
            }
            return Ok(());
        };
        let manifest = files.read(&package.join("package.json"), Format::Json)?;
        let patches = manifest.value(&["dsh", "bundle", "patch"])?.unwrap_or_default();
        for path in one_or_many(&patches).iter().filter_map(Value::as_str) {
            let file = files.read(&package.join(path.trim_start_matches("./")), Format::Patch)?;
            self.replay(Layer::Bundle, &file)?;
        }
        Ok(())
    }

    fn replay(&mut self, layer: Layer, file: &Rc<File>) -> Result<(), Finding> {
        for entry in file.document.entries().map_err(|fault| file.finding(fault))?.unwrap_or_default() {
            match (entry["insert"].as_array(), entry["id"].as_str()) {
                (Some(rows), Some(id)) => {
                    if let Some(group) = self.rows.iter().rposition(|row| row.id.as_deref() == Some(id)) {
                        self.insert(rows, layer, file, Some(group));
                    }
                }
                (Some(rows), None) => self.insert(rows, layer, file, None),
                (None, Some(id)) => {
                    let place = Place { layer, file: file.clone(), key: patch::override_key(id) };
                    let mut namesakes =
                        self.rows.iter_mut().rev().filter(|row| row.id.as_deref() == Some(id));
                    if !namesakes.any(|row| row.overridden_by(entry, &place)) {
                        self.skipped.push((entry.clone(), place));
                    }
                }
                (None, None) => {}
            }
        }
        Ok(())
    }

    fn insert(&mut self, rows: &[Value], layer: Layer, file: &Rc<File>, group: Option<usize>) {
        for row in rows {
            self.rows.push(Row { group, ..Row::new(row, layer, file) });
            if let Some(children) = row["config"].as_array().filter(|_| row["group"] == true) {
                self.insert(children, layer, file, Some(self.rows.len() - 1));
            }
        }
    }

    /// A preset that cannot be read fails on its own, when a session picks it.
    fn read_presets(&mut self, folder: &Utf8Path, files: &Files) {
        for (name, _) in files.list(folder).unwrap_or_default() {
            if let Ok(file) = files.read(&folder.join(name).join("agent.cordis.yml"), Format::Patch) {
                self.insert(
                    file.document.entries().ok().flatten().unwrap_or_default(),
                    Layer::Preset,
                    &file,
                    None,
                );
            }
        }
    }
}
