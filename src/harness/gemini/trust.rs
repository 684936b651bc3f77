//! Whether Gemini CLI trusts the folder of a session. Without that it starts no server and runs no hook.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::Gemini;
use crate::document::Format;
use crate::engine::Files;
use crate::harness::members;
use crate::system::finding::{Code, Finding};
use crate::system::{disk, environment};

pub const FILE: &str = "trustedFolders.json";
pub const VARIABLE: &str = "GEMINI_CLI_TRUST_WORKSPACE";
pub const FILE_VARIABLE: &str = "GEMINI_CLI_TRUSTED_FOLDERS_PATH";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    Given,
    /// An interactive session will ask.
    Open,
    Refused,
}

impl Trust {
    /// `settings` are the user's.
    pub fn of(gemini: &Gemini, settings: &Value, files: &Files) -> Self {
        if gemini.is_in_hook {
            return Self::Given;
        }
        let says = |name: &str, value: &str| environment::value_of(name).is_some_and(|it| it == value);
        if says(VARIABLE, "false") || says("GEMINI_RESTRICTED_MODE", "true") {
            return Self::Refused;
        }
        if says(VARIABLE, "true") || settings["security"]["folderTrust"]["enabled"] == false {
            return Self::Given;
        }
        let path =
            environment::value_of(FILE_VARIABLE).map_or_else(|| gemini.user.join(FILE), Utf8PathBuf::from);
        let folders = files.read(&path, Format::Jsonc).ok().and_then(|file| file.document.content().ok());
        let folders = folders.unwrap_or_default();
        let covers = |(path, level): &(&String, &Value)| {
            let path = Utf8Path::new(path);
            let top = if *level == "TRUST_PARENT" { path.parent().unwrap_or(path) } else { path };
            top.is_absolute() && gemini.start.starts_with(disk::canonical(top))
        };
        let nearest = members(&folders).filter(covers).rev().max_by_key(|(path, _)| path.len());
        match nearest.and_then(|(_, level)| level.as_str()) {
            Some("TRUST_FOLDER" | "TRUST_PARENT") => Self::Given,
            Some(_) => Self::Refused,
            None => Self::Open,
        }
    }

    /// What to tell a user who has not given it.
    pub fn lack(self, folder: &Utf8Path) -> Option<Finding> {
        let (words, help) = match self {
            Self::Given => return None,
            Self::Open => {
                ("does not trust this folder yet", "start `gemini` here, and trust the folder when it asks")
            }
            Self::Refused => {
                ("is told not to trust this folder", "change that with /permissions in Gemini CLI")
            }
        };
        let message = format!("Gemini CLI {words}, so it starts no server, hook or headless run here");
        Some(Finding::warning(Code::ProjectUntrusted, message).at(folder).help(help))
    }
}
