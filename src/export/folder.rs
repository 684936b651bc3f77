//! One harness's folder: the files to copy from it, and a word on all the rest.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Map, Value};

use super::Scene;
use super::picks::{self, Picks};
use super::walk::{Barred, Walk};
use crate::document::Format;
use crate::engine::Files;
use crate::harness::inventory::{INSTRUCTIONS, Inventory};
use crate::harness::{HarnessName, merge};
use crate::policy::folder::is_skipped;
use crate::rules::SourceFile;
use crate::system::disk::{self, MEGABYTE};
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};

pub struct Folder<'a> {
    scene: &'a Scene<'a>,
    pub harness: HarnessName,
    pub inventory: &'a Inventory,
    pub settings: Map<String, Value>,
    /// By event, those that have a file of their own.
    pub hooks: Value,
    /// The names in it, sorted.
    entries: Vec<String>,
}

impl<'a> Folder<'a> {
    /// Settings or servers that cannot be read end the export, which would pass for a whole one without them.
    pub fn open(
        scene: &'a Scene,
        harness: HarnessName,
        inventory: &'a Inventory,
        files: &Files,
    ) -> Result<Self, Finding> {
        if let Some(finding) = inventory.live.findings.first() {
            return Err(finding.clone());
        }
        let mut settings = Map::new();
        if let Some(place) = &inventory.settings {
            let mut merged = Value::Null;
            for path in place.below.iter().chain([&place.path]) {
                let file = files.read(path, place.format)?;
                merge(&mut merged, file.document.content().map_err(|fault| file.finding(fault))?);
            }
            if let Value::Object(content) = merged {
                settings = content;
            }
        }
        let mut hooks = Value::Null;
        if let Some(path) = inventory.settings.as_ref().and_then(|it| it.hooks.as_ref()?.file.as_ref()) {
            hooks = files.read(path, Format::Json)?.value(&["hooks"])?.unwrap_or_default();
        }
        let entries = files.list(&inventory.folder)?.into_iter().map(|(name, _)| name).collect();
        Ok(Self { scene, harness, inventory, settings, hooks, entries })
    }

    /// By their paths from the folder.
    pub fn read(&self, barred: &Barred, findings: &mut Vec<Finding>) -> Vec<SourceFile> {
        let Inventory { folder, settings, described, .. } = self.inventory;
        let included = self.scene.included;
        let used = self.used_paths();
        let mentions: Vec<_> = used.iter().map(|(path, _)| path.clone()).chain(self.imports()).collect();
        let picks = Picks::new(self.inventory, &mentions);
        let (mut files, mut private, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
        let mut walk = Walk { barred, included, findings };
        for name in &self.entries {
            let path = folder.join(name);
            let is_described =
                described.contains(&path) || settings.as_ref().is_some_and(|file| file.path == path);
            if is_described || is_skipped(name.as_ref()) {
                continue;
            }
            if self.is_programs_own(name) && !included.iter().any(|inner| inner.starts_with(&path)) {
                private.push(name.as_str());
            } else if (picks.takes(name) && !self.is_programs_own(name)) || included.contains(&path) {
                files.extend(walk.read(folder, name));
            } else {
                unknown.push(name.as_str());
                for inner in included.iter().filter(|inner| inner.starts_with(&path)) {
                    files.extend(walk.read(folder, inner.strip_prefix(folder).unwrap_or(inner).as_str()));
                }
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files.dedup_by(|a, b| a.path == b.path);
        findings.extend(self.passed_over(&private, "as credentials, state or an installer's own"));
        let unknown = self.passed_over(&unknown, "because nothing shows that they are part of the set-up");
        findings.extend(unknown.map(|finding| finding.help("name those that are with --include")));
        findings.extend(used.iter().filter_map(|(path, by)| Some(self.not_portable(path, &files)?.at(by))));
        findings.extend(self.named_homes());
        findings.extend(self.inventory.beyond.iter().cloned());
        files
    }

    /// Whether the entry holds any of the harness's own files, and nothing that it loads from the user.
    fn is_programs_own(&self, name: &str) -> bool {
        let own_files = self.harness.spec().conventions.own_files;
        let is_loaded = self.inventory.loaded.iter().any(|(loaded, _)| *loaded == name);
        !is_loaded && own_files.iter().any(|own| Utf8Path::new(own).starts_with(name))
    }

    fn passed_over(&self, names: &[&str], why: &str) -> Option<Finding> {
        let message = format!("left out {why}: {}", names.join(", "));
        (!names.is_empty()).then(|| Finding::note(Code::LeftOut, message).at(&self.inventory.folder))
    }

    /// Each text of the settings and the servers, with its file. A permission uses no file that it names.
    fn texts(&self) -> Vec<(&str, &Utf8Path)> {
        let mut texts = Vec::new();
        if let Some(file) = &self.inventory.settings {
            for (_, value) in
                self.settings.iter().filter(|(key, _)| !matches!(key.as_str(), "permissions" | "sandbox"))
            {
                gather_texts(value, &file.path, &mut texts);
            }
            if let Some(path) = file.hooks.as_ref().and_then(|hooks| hooks.file.as_ref()) {
                gather_texts(&self.hooks, path, &mut texts);
            }
        }
        for server in &self.inventory.live.servers {
            gather_texts(&server.declared.config, &server.declared.file, &mut texts);
        }
        texts
    }

    /// The paths that the settings and the servers may name, each with the file that does.
    fn used_paths(&self) -> Vec<(Utf8PathBuf, &Utf8Path)> {
        let mut paths = Vec::new();
        for (text, file) in self.texts() {
            let mentions = picks::mentions(text, &self.inventory.folder, &self.scene.environment.home);
            paths.extend(mentions.into_iter().map(|path| (path, file)));
        }
        paths
    }

    /// The pages that the instructions pull in with `@`.
    fn imports(&self) -> Vec<Utf8PathBuf> {
        let Inventory { folder, loaded, .. } = self.inventory;
        let mut paths = Vec::new();
        for (name, _) in loaded.iter().filter(|(_, label)| *label == INSTRUCTIONS) {
            let page = disk::read_text(&folder.join(name), MEGABYTE).unwrap_or_default();
            for word in page.split_whitespace().filter(|word| word.starts_with('@')) {
                paths.extend(picks::mentions(word, folder, &self.scene.environment.home));
            }
        }
        paths
    }

    fn not_portable(&self, path: &Utf8Path, copied: &[SourceFile]) -> Option<Finding> {
        let is_copied = path
            .strip_prefix(&self.inventory.folder)
            .is_ok_and(|below| copied.iter().any(|file| file.path == below));
        if is_copied || !path.starts_with(&self.scene.environment.home) || !picks::is_written_by_hand(path) {
            return None;
        }
        let finding = Finding::warning(Code::NotPortable, format!("this uses {path}, which is not exported"));
        Some(finding.help("bring it to the new machine in another way"))
    }

    /// Rewriting such a path would be a change to this machine.
    fn named_homes(&self) -> Vec<Finding> {
        let home = format!("{}{}", self.scene.environment.home, std::path::MAIN_SEPARATOR);
        let files: BTreeSet<_> =
            self.texts().into_iter().filter(|(text, _)| text.contains(&home)).map(|(_, file)| file).collect();
        let finding = Finding::note(
            Code::NotPortable,
            "this spells out the path of your home, which may differ elsewhere",
        );
        let finding = finding.help("in the export, write ~ or $HOME where the harness takes that");
        files.into_iter().map(|file| finding.clone().at(file)).collect()
    }
}

fn gather_texts<'a>(value: &'a Value, file: &'a Utf8Path, texts: &mut Vec<(&'a str, &'a Utf8Path)>) {
    match value {
        Value::String(text) => texts.push((text, file)),
        Value::Array(items) => items.iter().for_each(|item| gather_texts(item, file, texts)),
        Value::Object(members) => members.values().for_each(|member| gather_texts(member, file, texts)),
        _ => {}
    }
}

pub fn barred(environment: &Environment, inventories: &[(HarnessName, Inventory)]) -> Barred {
    let mut barred = Barred { places: BTreeMap::new() };
    let mut bar = |path: &Utf8Path, why| barred.places.insert(disk::canonical(path), why);
    bar(&environment.state, "reconcile keeps its state there");
    for (harness, inventory) in inventories {
        for (path, why) in &inventory.installed {
            bar(path, why);
        }
        for path in inventory.described.iter().chain(inventory.settings.iter().map(|file| &file.path)) {
            bar(path, "rules describe it, without its secrets");
        }
        for name in harness.spec().conventions.own_files {
            bar(&inventory.folder.join(name), "it holds credentials, state or reconcile's own hooks");
        }
    }
    barred
}

pub fn require_includable(
    included: &[Utf8PathBuf],
    folders: &[Folder],
    barred: &Barred,
) -> Result<(), Finding> {
    for path in included {
        path.metadata().map_err(|error| Finding::io("include this", path, &error))?;
        let is_inside =
            |folder: &Folder| path.starts_with(&folder.inventory.folder) && *path != folder.inventory.folder;
        let why = match barred.why(path) {
            Some(why) => why,
            None if folders.iter().any(is_inside) => continue,
            None => "it is not inside the folder of a harness that is exported",
        };
        let finding = Finding::error(Code::LeftOut, format!("this cannot be included: {why}"));
        return Err(finding.at(path).help("leave this --include out"));
    }
    Ok(())
}
