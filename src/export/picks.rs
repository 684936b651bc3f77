//! Which entries of a harness's folder are the user's own. Nobody can list all that programs keep
//! there, so an entry is taken only for a reason.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use crate::harness::inventory::Inventory;

/// No harness loads these, but people keep in them what their hooks and instructions use.
const CUSTOMARY: &[&str] = &["assets", "docs", "lib", "references", "scripts", "sounds", "templates"];
const SCRIPTS: &[&str] = &["bash", "cjs", "fish", "js", "mjs", "pl", "ps1", "py", "rb", "sh", "ts", "zsh"];
/// A JSON file with one of these in its name is written by a program.
const RECORDS: &[&str] =
    &["auth", "cache", "history", "session", "state", "stats", "store", "token", "usage"];

pub struct Picks<'a> {
    inventory: &'a Inventory,
    /// The entries that hold a script or a page to which the set-up refers.
    mentioned: BTreeSet<String>,
}

impl<'a> Picks<'a> {
    /// `mentions` are paths that the settings, the servers or the instructions name.
    pub fn new(inventory: &'a Inventory, mentions: &[Utf8PathBuf]) -> Self {
        let mut mentioned = BTreeSet::new();
        for path in mentions.iter().filter(|path| is_written_by_hand(path) || is_package(path)) {
            let below = path.strip_prefix(&inventory.folder).ok();
            mentioned.extend(below.and_then(|below| below.iter().next()).map(str::to_owned));
        }
        Self { inventory, mentioned }
    }

    pub fn takes(&self, name: &str) -> bool {
        let path = self.inventory.folder.join(name);
        if self.inventory.loaded.iter().any(|(loaded, _)| *loaded == name) || self.mentioned.contains(name) {
            return true;
        }
        if path.is_dir() {
            return CUSTOMARY.contains(&name);
        }
        if name.starts_with('.') {
            return false;
        }
        if path.extension() == Some("json") {
            let is_record = RECORDS.iter().any(|word| name.to_lowercase().contains(word));
            return self.inventory.has_json_configuration && !is_record;
        }
        is_written_by_hand(&path)
    }
}

/// A script or a page.
pub fn is_written_by_hand(path: &Utf8Path) -> bool {
    let Ok(metadata) = path.metadata() else { return false };
    let is_program = path.extension().is_none() && crate::system::disk::is_executable(&metadata);
    let is_source = path.extension().is_some_and(|ending| ending == "md" || SCRIPTS.contains(&ending));
    metadata.is_file() && (is_source || is_program)
}

fn is_package(path: &Utf8Path) -> bool {
    path.join("package.json").is_file() || path.join("SKILL.md").is_file()
}

/// The paths that a command or a page may name. Most are no files at all.
pub fn mentions(text: &str, folder: &Utf8Path, home: &Utf8Path) -> Vec<Utf8PathBuf> {
    let unquoted = text.replace(['"', '\''], "");
    let mut paths = Vec::new();
    for word in unquoted.split(|c: char| c.is_whitespace() || "`;|&<>()=,".contains(c)) {
        let word = word.trim_start_matches('@').trim_end_matches(['.', ':']);
        let in_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|start| word.strip_prefix(start));
        match in_home {
            Some(rest) => paths.push(home.join(rest)),
            None if word.contains('/') => paths.push(folder.join(word.trim_start_matches("./"))),
            None => {}
        }
    }
    paths
}
