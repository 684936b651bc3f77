//! Git in a scratch home, with no configuration but the test's.

use std::ffi::OsStr;

use super::{Home, Run};

const SETTINGS: [&str; 5] = [
    "user.name=test",
    "user.email=test@git.invalid",
    "init.defaultBranch=main",
    "maintenance.auto=false",
    "gc.auto=0",
];

impl Home {
    /// Git is not on the `PATH` of reconcile, which has to do without it.
    pub fn try_git(&self, folder: &str, arguments: &[&str]) -> Run {
        let git = which::which("git").unwrap();
        let mut command = self.program(git.to_str().unwrap());
        command.env("PATH", git.parent().map_or(OsStr::new(""), |folder| folder.as_os_str()));
        command.env("GIT_CONFIG_NOSYSTEM", "1").current_dir(self.path(folder));
        self.finish(command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments))
    }

    #[track_caller]
    pub fn git(&self, folder: &str, arguments: &[&str]) -> String {
        self.try_git(folder, arguments).exits(0).stdout
    }

    #[track_caller]
    pub fn commit(&self, folder: &str) -> &Self {
        self.git(folder, &["add", "--all"]);
        self.git(folder, &["commit", "--quiet", "--allow-empty", "--message", "Change"]);
        self
    }

    /// Makes a folder a clone of the same folder in another home, or brings it up to date.
    #[track_caller]
    pub fn pull(&self, folder: &str, from: &Self) -> &Self {
        if !self.folder(folder).path(folder).join(".git").exists() {
            self.git(folder, &["init", "--quiet"]);
        }
        self.git(folder, &["pull", "--quiet", "--ff-only", from.path(folder).as_str(), "main"]);
        self
    }
}
