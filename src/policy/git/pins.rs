//! The lock file: which commit stands for each revision that a policy extends, at any depth.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use serde::Deserialize;

use super::{Repository, is_id};
use crate::policy::Source;
use crate::policy::toml_file::{TomlFile, quoted};
use crate::system::disk::{self, MEGABYTE};
use crate::system::finding::{Code, Finding};

const VERSION: u32 = 1;
const HEADER: &str = "# Written by `reconcile update`. Keep it in version control, beside the policy.";

/// Commits, by the repository's name and the revision.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pins(pub BTreeMap<(String, String), String>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LockFile {
    /// It must be there; `TomlFile` compares it.
    #[serde(rename = "version")]
    _version: u32,
    #[serde(default)]
    pin: Vec<Pin>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pin {
    git: String,
    rev: String,
    commit: String,
}

/// `policy.lock` for `policy.toml`, beside the target of a link. A built-in policy has none.
pub fn path(policy: &Source) -> Option<Utf8PathBuf> {
    policy.beside("lock")
}

fn read(policy: &Source) -> Result<Option<TomlFile>, Finding> {
    let Some(path) = path(policy) else { return Ok(None) };
    let bytes = disk::optional(disk::read(&path, MEGABYTE))
        .map_err(|error| Finding::io("read the lock file", &path, &error))?;
    bytes.map(|bytes| TomlFile::new(Code::LockFile, path.to_string(), Some(path.clone()), bytes)).transpose()
}

impl Pins {
    pub fn load(policy: &Source) -> Result<Self, Finding> {
        read(policy)?.map_or_else(|| Ok(Self::default()), |file| Self::parse(&file))
    }

    /// The pins that an update replaces; none if there is no lock file or a damaged one, as after a merge
    /// conflict. Another program's file of that name, or a newer release's, is not ours to replace.
    pub fn replaceable(policy: &Source) -> Result<Option<Self>, Finding> {
        let Some(file) = read(policy)? else { return Ok(None) };
        let is_ours = file.text.contains(HEADER) || file.text.trim().is_empty();
        match Self::parse(&file) {
            Err(_) if is_ours && !is_newer(&file) => Ok(None),
            parsed => parsed.map(Some),
        }
    }

    fn parse(file: &TomlFile) -> Result<Self, Finding> {
        const REMEDY: &str =
            "bring the lock file back from version control, or delete it and run `reconcile update`";
        let (typed, _) = file
            .parse::<LockFile>(VERSION, REMEDY)
            .map_err(|finding| if is_newer(file) { finding } else { finding.help(REMEDY) })?;
        let mut pins = BTreeMap::new();
        for (index, Pin { git, rev, commit }) in typed.pin.into_iter().enumerate() {
            let fault = |message| file.error_at(&["pin", &index.to_string(), "commit"], message).help(REMEDY);
            if !is_id(&commit) {
                return Err(fault("this is not the whole id of a commit"));
            }
            if pins.insert((git, rev), commit).is_some() {
                return Err(fault("this revision is pinned twice"));
            }
        }
        Ok(Self(pins))
    }

    pub fn get(&self, repository: &Repository) -> Option<&str> {
        self.0.get(&(repository.name.clone(), repository.rev.clone())).map(String::as_str)
    }

    pub fn set(&mut self, repository: &Repository, commit: &str) {
        self.0.insert((repository.name.clone(), repository.rev.clone()), commit.to_owned());
    }

    pub fn text(&self) -> String {
        let pin = |((git, rev), commit): (&(String, String), &String)| {
            format!("\n[[pin]]\ngit = {}\nrev = {}\ncommit = \"{commit}\"\n", quoted(git), quoted(rev))
        };
        format!("{HEADER}\nversion = {VERSION}\n{}", self.0.iter().map(pin).collect::<String>())
    }
}

fn is_newer(file: &TomlFile) -> bool {
    let table = file.text.parse::<toml::Table>().unwrap_or_default();
    table.get("version").and_then(toml::Value::as_integer).is_some_and(|version| version > VERSION.into())
}
