//! The keys of a brief. These types generate `schemas/brief.json`.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::policy::toml_file::TomlFile;
use crate::report::json::spelled;
use crate::system::disk::{self, MEGABYTE};
use crate::system::finding::{Code, Finding, Level};

const VERSION: u32 = 1;

/// The desired state for one piece of delegated work. Paths start at the repository's root.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a brief")]
#[schemars(title = "reconcile brief")]
pub struct Brief {
    /// The version of the brief format.
    #[serde(default = "number::<VERSION>")]
    #[schemars(range(min = 1, max = VERSION))]
    pub version: u32,
    /// What the child is to do.
    pub task: String,
    /// The existing files that the child may read and edit. No globs and no folders.
    pub allowed_files: Vec<Listed>,
    /// The shell command that proves the task done.
    pub gate_command: String,
    /// Who runs the gate first. Verification runs it again either way.
    pub gate_owner: Owner,
    /// Whether the allowed files may also be deleted.
    #[serde(default)]
    pub write_policy: WritePolicy,
    /// The only files that the child may create.
    #[serde(default)]
    pub allowed_new_files: Vec<Listed>,
    /// Whether the child may run `commands`.
    #[serde(default)]
    pub shell: bool,
    /// Whether the child may run git, and stage and commit its own files.
    #[serde(default)]
    pub git: bool,
    /// Whether the child may use the network. This is an instruction; nothing enforces it.
    #[serde(default)]
    pub network: bool,
    /// The exact commands that the child may run. A final " ..." permits further plain arguments.
    #[serde(default)]
    pub commands: Vec<String>,
    /// The child's tools. Default: all of them, with bash only if `shell` is on.
    pub tools: Option<Vec<Tool>>,
    /// Two to four of the allowed files, where the child starts.
    #[serde(default)]
    pub vetted_paths: Vec<Listed>,
    /// One narrow search, for when the vetted paths do not fit: a symbol, and where to look.
    pub search_hint: Option<String>,
    /// Steps besides the gate that have an effect, each with who carries it out.
    #[serde(default)]
    pub side_effects: IndexMap<String, Owner>,
    /// For a task that counts something: the evidence that the count comes from.
    pub metric: Option<String>,
    /// What that count leaves out.
    pub metric_excludes: Option<Vec<String>>,
    /// Briefs that must be accepted before this one starts, relative to this file.
    #[serde(default)]
    pub after: Vec<String>,
    /// The middle of the child's id, pi-AGENT-xxxxxx. Default: "worker".
    pub agent: Option<String>,
    /// The child's model, as provider/id[:thinking]. Default: the caller's, else Pi's own choice.
    pub model: Option<String>,
    /// How many seconds the child may take.
    #[serde(default = "number::<1800>")]
    #[schemars(range(min = 1))]
    pub timeout: u32,
    /// How many seconds the gate may take.
    #[serde(default = "number::<600>")]
    #[schemars(range(min = 1))]
    pub gate_timeout: u32,
}

fn number<const N: u32>() -> u32 {
    N
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Owner {
    Parent,
    Child,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WritePolicy {
    /// Allowed files may be edited or deleted.
    #[default]
    NoNewFiles,
    /// Allowed files may only be edited.
    EditOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    Read,
    Grep,
    Find,
    Ls,
    Edit,
    Write,
    Bash,
}

/// A file's path from the root of the repository.
// It is kept as git spells it: with `/`, and without `./`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Listed(String);

impl<'de> Deserialize<'de> for Listed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let path = Utf8Path::new(&text);
        let parts = path.components().filter(|part| *part != Utf8Component::CurDir);
        let parts: Vec<_> = parts.map(|part| part.as_str()).collect();
        Ok(Self(if path.has_root() || parts.is_empty() { text.clone() } else { parts.join("/") }))
    }
}

impl std::ops::Deref for Listed {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

pub fn joined(paths: &[Listed]) -> String {
    paths.iter().map(|path| &**path).collect::<Vec<_>>().join(", ")
}

impl Brief {
    /// Every file that the child may write.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.allowed_files.iter().chain(&self.allowed_new_files).map(|path| &**path)
    }

    pub fn owns(&self, path: &str) -> bool {
        self.files().any(|file| file == path)
    }

    pub fn may_create(&self, path: &str) -> bool {
        self.allowed_new_files.iter().any(|file| &**file == path)
    }

    pub fn tools(&self) -> Vec<Tool> {
        use Tool::*;
        let default = || [Read, Grep, Find, Ls, Edit, Write].into_iter().chain(self.shell.then_some(Bash));
        self.tools.clone().unwrap_or_else(|| default().collect())
    }

    pub fn tool_names(&self) -> Vec<String> {
        self.tools().into_iter().map(spelled).collect()
    }

    /// The gate, if it is the child's to run.
    pub fn own_gate(&self) -> Option<&str> {
        (self.gate_owner == Owner::Child).then_some(self.gate_command.trim())
    }
}

/// A brief with its file.
#[derive(Debug)]
pub struct Lane {
    /// Without links, so that every way of naming the file finds the same record.
    pub path: Utf8PathBuf,
    pub file: TomlFile,
    pub brief: Brief,
}

impl Lane {
    pub fn load(path: &Utf8Path) -> Result<Self, Finding> {
        Self::parse(path, read(path).map_err(|error| Finding::io("read the brief", path, &error))?)
    }

    pub fn parse(path: &Utf8Path, bytes: Vec<u8>) -> Result<Self, Finding> {
        let file = TomlFile::new(Code::BriefInvalid, path.to_string(), Some(path.to_owned()), bytes)?;
        refuse_files_in_write_policy(&file)?;
        let (brief, _) = file.parse::<Brief>(VERSION, "`reconcile schema brief` describes every key")?;
        if brief.version == 0 {
            return Err(file.error_at(&["version"], "there is no version 0").help("write `version = 1`"));
        }
        Ok(Self { path: path.to_owned(), file, brief })
    }

    pub fn name(&self) -> &str {
        self.path.file_name().unwrap_or_default()
    }

    /// A finding that points at one of the brief's keys.
    pub fn at(&self, key: &str, level: Level, code: Code, message: String) -> Finding {
        self.file.point(Finding::new(level, code, message), self.file.span(&[key]), "here")
    }

    pub fn prerequisites(&self) -> impl Iterator<Item = Utf8PathBuf> {
        let paths = self.brief.after.iter().map(|name| self.path.with_file_name("").join(name));
        paths.map(|path| disk::canonical(&path))
    }

    /// The lanes that this one waits for, directly or not. In a circle it is among them itself.
    pub fn awaited<'a>(&'a self, lanes: &[&'a Lane]) -> Vec<&'a Lane> {
        let (mut found, mut pending): (Vec<&Lane>, Vec<_>) = (Vec::new(), self.prerequisites().collect());
        while let Some(path) = pending.pop() {
            let is_new = !found.iter().any(|lane| lane.path == path);
            if let Some(lane) = lanes.iter().find(|lane| is_new && lane.path == path) {
                pending.extend(lane.prerequisites());
                found.push(lane);
            }
        }
        found
    }
}

/// Briefs in prose put the new files there, as in `write_policy = "allowed_new_files:a.rs"`.
fn refuse_files_in_write_policy(file: &TomlFile) -> Result<(), Finding> {
    let keys: toml::Table = file.text.parse().unwrap_or_default();
    let Some(policy) = keys.get("write_policy") else { return Ok(()) };
    let policy = policy.as_str().map_or_else(|| policy.to_string(), str::to_owned);
    if !policy.contains("allowed_new_files") {
        return Ok(());
    }
    let finding = file.error_at(&["write_policy"], "`write_policy` takes no list of files");
    Err(finding.help(
        "new files have a key of their own: `allowed_new_files = [\"FILE\"]`. `write_policy` is \"no_new_files\" or \"edit_only\", or is left out",
    ))
}

pub fn read(path: &Utf8Path) -> std::io::Result<Vec<u8>> {
    disk::read(path, MEGABYTE)
}
