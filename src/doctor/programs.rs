//! Whether the programs that servers and `requires` name are there, and new enough.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use semver::{Version, VersionReq};

use super::gate::{self, Gate};
use super::launch::Launch;
use crate::rules::values::Program;
use crate::system::finding::{Code, Finding};
use crate::system::process;

pub struct Programs<'a> {
    requires: &'a [(String, Program)],
    limit: Duration,
    /// Each program is asked once.
    versions: RefCell<HashMap<PathBuf, Option<Version>>>,
}

impl<'a> Programs<'a> {
    pub fn new(requires: &'a [(String, Program)], limit: Duration) -> Self {
        Self { requires, limit, versions: RefCell::default() }
    }

    /// Why the server's program would not do. A requirement is held against the copy that the server
    /// would run, and only if the doctor `may_start` that.
    pub fn obstacle(&self, launch: &Launch, may_start: bool) -> Option<Finding> {
        let path = match self.locate(launch) {
            Ok(path) if may_start => path,
            located => return located.err(),
        };
        let (name, program) = self.required(launch)?;
        let mismatch = self.mismatch(name, program, &path)?;
        (mismatch.code == Code::ProgramVersion).then(|| mismatch.at(&launch.server.file))
    }

    fn locate(&self, launch: &Launch) -> Result<PathBuf, Finding> {
        let (server, command) = (&launch.server.name, launch.command);
        if !launch.cwd.is_dir() {
            let message = format!("the {server} server cannot start in {}, which is no folder", launch.cwd);
            let finding = Finding::warning(Code::ServerFolderMissing, message).at(&launch.server.file);
            return Err(finding.help("create the folder, or correct the server's `cwd`"));
        }
        let Some(path) = launch.program() else {
            let fault = if command.contains(['/', '\\']) { "is no program" } else { "is not on PATH" };
            // A command line that was put here whole may hold a password.
            let shown = command.split_once(' ').map_or(command.to_owned(), |(first, _)| format!("{first} …"));
            let message = format!("{shown} {fault}, so the {server} server cannot start");
            let help = match self.required(launch) {
                Some((name, program)) if name == command => program.remedy(),
                _ if command.starts_with('~') => {
                    "this harness does not expand ~; write the whole path, or ${HOME}".to_owned()
                }
                _ if command.contains(' ') => {
                    "give the program alone as `command`, and the rest as `args`".to_owned()
                }
                _ => "install it, or correct the server's `command`".to_owned(),
            };
            let finding = Finding::warning(Code::ProgramMissing, message).program(command);
            return Err(finding.at(&launch.server.file).help(help));
        };
        Ok(path)
    }

    pub fn asks_version(&self, launch: &Launch) -> bool {
        self.required(launch).is_some_and(|(_, program)| program.version != VersionReq::STAR)
    }

    fn required(&self, launch: &Launch) -> Option<&(String, Program)> {
        self.requires.iter().find(|(name, _)| launch.runs(name))
    }

    /// What is wrong with the required programs on PATH, whether or not a server runs them.
    pub fn remarks(&self, gate: &Gate) -> Vec<Finding> {
        let remark = |(name, program): &(String, Program)| match program.locate(name) {
            Ok(_) if program.version != VersionReq::STAR && !gate.admits_program(name) => {
                Some(gate::not_started(name))
            }
            Ok(path) => self.mismatch(name, program, &path),
            Err(finding) => Some(finding),
        };
        self.requires.iter().filter_map(remark).collect()
    }

    fn mismatch(&self, name: &str, program: &Program, path: &Path) -> Option<Finding> {
        let (wanted, shown) = (&program.version, path.display());
        if *wanted == VersionReq::STAR {
            return None;
        }
        let mut versions = self.versions.borrow_mut();
        let Some(version) =
            versions.entry(path.to_owned()).or_insert_with(|| process::version(path, None, self.limit))
        else {
            let message =
                format!("{shown} tells no version for --version or -V, so {name} {wanted} is not checked");
            return Some(Finding::warning(Code::VersionUnknown, message).help("run it yourself to see why"));
        };
        let message = format!("{shown} is version {version}, and the policy requires {name} {wanted}");
        let help = match &program.install {
            Some(command) => format!("install a version that fits: {command}"),
            None => "install a version that fits".to_owned(),
        };
        (!wanted.matches(version))
            .then(|| Finding::warning(Code::ProgramVersion, message).program(shown).help(help))
    }
}
