//! What is known of a harness without looking at a machine. Options, help texts and the schema come from it.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use camino::{Utf8Path, Utf8PathBuf};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Harness;
use super::driver::Driver;
use super::offers::{Client, Server};
use crate::engine::{File, Files};
use crate::rules::Conventions;
use crate::system::environment::Environment;

pub struct Spec {
    /// The name in policies, options and the ledger.
    pub key: &'static str,
    pub conventions: Conventions,
    /// What it calls its folder, the variable that moves that, and its usual place in the home.
    pub folder_title: &'static str,
    /// `NAME/sub` if the variable names the folder above.
    pub folder_variable: &'static str,
    pub default_folder: &'static str,
    /// None if it is not on this machine.
    pub open: fn(&Environment) -> Option<Box<dyn Harness>>,
    /// The files of the project at this root, whether or not any exists yet.
    pub open_project: fn(&Environment, &Utf8Path) -> Box<dyn Harness>,
    /// A project that has one of these uses it.
    pub project_signs: &'static [&'static str],
    /// Whether its project files need no folder, so that having it at all is sign enough.
    pub joins_every_project: bool,
    /// Whether the user has told the harness itself that it may start this server of a project.
    pub approves: fn(&Environment, &Server, &Files) -> bool,
    /// The files of a project from which it hands variables to the user's hooks.
    pub variable_files: &'static [&'static str],
    /// The variable that tells a hook where the session started.
    pub start_variable: Option<&'static str>,
    pub hooks: Hooks,
    /// How `doctor --live` starts it.
    pub driver: &'static dyn Driver,
    /// Whether a session reads the file only after its start hook has run.
    pub reads_after_hook: fn(&File) -> bool,
    /// Its names for the tools that run commands and write files.
    pub writing_tools: &'static [&'static str],
    pub client: Client,
}

/// How a harness calls `reconcile hook`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hooks {
    /// As a command, with Claude Code's JSON.
    Commands,
    /// Likewise, but none runs in a subagent. It is reached only through the call that gives it its task.
    CommandsOfTheSession,
    /// Through a script of ours.
    Glue,
}

#[derive(Clone, Copy)]
pub struct HarnessName(pub(super) &'static Spec);

impl HarnessName {
    pub fn from_key(key: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|name| name.key() == key)
    }

    /// Those that were asked for, or all if none was.
    pub fn among(only: &[Self]) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(move |name| only.is_empty() || only.contains(name))
    }

    pub fn spec(self) -> &'static Spec {
        self.0
    }

    pub fn key(self) -> &'static str {
        self.0.key
    }

    pub fn title(self) -> &'static str {
        self.0.conventions.title
    }

    /// The option that moves its folder, without the dashes.
    pub fn option(self) -> String {
        format!("{}-dir", self.key())
    }

    pub fn position(self) -> usize {
        Self::ALL.iter().take_while(|other| **other != self).count()
    }

    /// The folder that its option names.
    pub fn given_folder(self, environment: &Environment) -> Option<&Utf8PathBuf> {
        environment.given.harnesses.iter().find(|place| place.key == self.key())?.folder.as_ref()
    }

    /// The variable that moves its folder, and the folder's name below the one that the variable names.
    pub fn variable(self) -> (&'static str, Option<&'static str>) {
        let whole = self.0.folder_variable;
        whole.split_once('/').map_or((whole, None), |(variable, below)| (variable, Some(below)))
    }

    /// Where its folder belongs: from the option, else its variable, else the usual one.
    pub(super) fn place(self, environment: &Environment) -> Utf8PathBuf {
        let (variable, below) = self.variable();
        let from_variable = || Some(environment.folder_from(variable)?.iter().chain(below).collect());
        let moved = self.given_folder(environment).cloned().or_else(from_variable);
        moved.unwrap_or_else(|| environment.home.join(self.0.default_folder))
    }

    /// Its folder, if that exists or may be created.
    pub(super) fn folder(self, environment: &Environment) -> Option<Utf8PathBuf> {
        let folder = self.place(environment);
        // A link to nothing is found, so that reading through it gives an error and not silence.
        (folder.is_dir() || folder.is_symlink() || environment.creatable.contains(&self.key()))
            .then_some(folder)
    }
}

impl PartialEq for HarnessName {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for HarnessName {}

impl Ord for HarnessName {
    fn cmp(&self, other: &Self) -> Ordering {
        self.position().cmp(&other.position())
    }
}

impl PartialOrd for HarnessName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for HarnessName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Debug for HarnessName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.key())
    }
}

impl Serialize for HarnessName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.key())
    }
}

impl<'de> Deserialize<'de> for HarnessName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let key = String::deserialize(deserializer)?;
        Self::from_key(&key).ok_or_else(|| {
            let known = Self::ALL.map(|name| format!("`{}`", name.key())).join(", ");
            serde::de::Error::custom(format!("unknown variant `{key}`, expected one of {known}"))
        })
    }
}

impl JsonSchema for HarnessName {
    fn schema_name() -> Cow<'static, str> {
        "HarnessName".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "enum": Self::ALL.map(Self::key) })
    }
}

impl clap::ValueEnum for HarnessName {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        Some(self.key().into())
    }
}
