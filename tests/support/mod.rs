//! A scratch home folder, and `reconcile` run inside it with a cleared environment.

#![allow(dead_code, reason = "each test binary uses its own part of this")]

mod git;
pub mod guide;

use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::process::{Command, Output, Stdio};

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_reconcile");
pub const EXPLORE: &str = "mcp__codegraph__codegraph_explore";
pub const POLICY: &str = ".config/reconcile/policy.toml";
pub const STATE: &str = ".local/state/reconcile";

pub struct Home {
    _folder: tempfile::TempDir,
    pub root: Utf8PathBuf,
}

impl Home {
    pub fn new() -> Self {
        Self::named("home")
    }

    pub fn named(name: &str) -> Self {
        Self::inside(tempfile::tempdir().unwrap(), name)
    }

    /// In memory where the system offers that, for tests that would spend their time on `fsync`.
    pub fn volatile() -> Self {
        Self::inside(tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap(), "home")
    }

    fn inside(folder: tempfile::TempDir, name: &str) -> Self {
        let root = Utf8PathBuf::try_from(dunce::canonicalize(folder.path()).unwrap()).unwrap().join(name);
        fs::create_dir(&root).unwrap();
        Self { _folder: folder, root }
    }

    /// A home with an empty Pi folder.
    pub fn pi() -> Self {
        let home = Self::new();
        home.folder(".pi/agent");
        home
    }

    pub fn path(&self, path: &str) -> Utf8PathBuf {
        self.root.join(path)
    }

    pub fn folder(&self, path: &str) -> &Self {
        fs::create_dir_all(self.path(path)).unwrap();
        self
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(self.read(path).trim_start_matches('\u{feff}')).unwrap()
    }

    /// Edits a file as its user would. The old text must be there.
    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) -> &Self {
        let text = self.read(path);
        assert!(text.contains(old), "{path} does not hold {old:?}:\n{text}");
        self.write(path, text.replacen(old, new, 1))
    }

    pub fn exists(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// Writes the user's policy, adding the version line.
    pub fn policy(&self, rules: &str) -> &Self {
        self.write(POLICY, format!("version = 1\n{rules}"))
    }

    /// Copies a folder of the repository into the home.
    pub fn copy(&self, from: &str) -> &Self {
        let from = Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join(from);
        for entry in walkdir::WalkDir::new(&from).into_iter().map(Result::unwrap) {
            if entry.file_type().is_file() {
                let path = entry.path().strip_prefix(&from).unwrap().to_str().unwrap();
                self.write(path, fs::read(entry.path()).unwrap());
            }
        }
        self
    }

    /// Any program, started in the home with nothing but `HOME` and a `PATH` of `~/bin`.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", &self.root)
            .env("USERPROFILE", &self.root)
            .env("PATH", self.path("bin"));
        command.current_dir(&self.root).stdin(Stdio::null());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.finish(&mut self.command(arguments))
    }

    pub fn finish(&self, command: &mut Command) -> Run {
        self.outcome(command.output().unwrap())
    }

    /// In the output, the home's path reads `$HOME`.
    pub fn outcome(&self, output: Output) -> Run {
        let text = |bytes| String::from_utf8_lossy(bytes).replace(self.root.as_str(), "$HOME");
        Run { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn apply(&self) -> Run {
        self.run(&["--apply"]).exits(0)
    }

    #[track_caller]
    pub fn restore(&self) -> Run {
        self.run(&["--restore"]).exits(0)
    }

    /// Every file, link and folder with its content, without the state folder and the user's policy.
    pub fn tree(&self) -> BTreeMap<String, String> {
        let mut tree = self.walk(|_| String::new());
        tree.retain(|path, _| !path.starts_with(".local") && !path.starts_with(".config"));
        tree
    }

    /// Everything, with modification times: equal before and after if nothing at all was written.
    pub fn stamps(&self) -> BTreeMap<String, String> {
        self.walk(|metadata| format!("{:?} ", metadata.modified().unwrap()))
    }

    fn walk(&self, describe: impl Fn(&fs::Metadata) -> String) -> BTreeMap<String, String> {
        let entry = |entry: walkdir::DirEntry| {
            let (path, metadata) = (entry.path(), entry.path().symlink_metadata().unwrap());
            let content = match entry.file_type() {
                kind if kind.is_file() => String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned(),
                kind if kind.is_symlink() => format!("-> {}", fs::read_link(path).unwrap().display()),
                _ => "(no content)".to_owned(),
            };
            (
                path.strip_prefix(&self.root).unwrap().to_string_lossy().into_owned(),
                describe(&metadata) + &content,
            )
        };
        walkdir::WalkDir::new(&self.root).into_iter().map(Result::unwrap).map(entry).collect()
    }
}

#[derive(Debug)]
pub struct Run {
    /// None if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{self}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "{text:?} is not in:\n{self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "{text:?} is in:\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{self}"))
    }

    /// The codes of the findings in a JSON report.
    #[track_caller]
    pub fn codes(&self) -> Vec<String> {
        let findings = self.json()["findings"].as_array().unwrap().clone();
        findings.iter().map(|finding| finding["code"].as_str().unwrap().to_owned()).collect()
    }
}

/// Status, stdout and stderr together, as snapshots hold them.
impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = self.status.map_or("killed".to_owned(), |status| status.to_string());
        write!(f, "exit: {status}\n--- stdout\n{}--- stderr\n{}", self.stdout, self.stderr)
    }
}
