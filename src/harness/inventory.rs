//! What a user has set up in a harness's folder, told apart from what programs keep there.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::live::Live;
use crate::document::Format;
use crate::system::finding::{Code, Finding};

/// The label of the file that holds a harness's standing instructions.
pub const INSTRUCTIONS: &str = "instructions";
/// The label of the folder whose folders are skills.
pub const SKILLS: &str = "skills";

pub struct Inventory {
    pub folder: Utf8PathBuf,
    /// The entries of the folder that the harness loads, each with a label that all harnesses share.
    pub loaded: &'static [(&'static str, &'static str)],
    /// Whether any JSON file at the top of the folder is taken for configuration.
    pub has_json_configuration: bool,
    /// What a package has put among the user's files, each with the reason to leave it.
    pub installed: Vec<(Utf8PathBuf, &'static str)>,
    pub settings: Option<Settings>,
    /// Without agents, which are among the files.
    pub live: Live,
    /// Files of the folder that `live` describes.
    pub described: Vec<Utf8PathBuf>,
    /// Parts of the set-up that no rule can rebuild.
    pub beyond: Vec<Finding>,
}

pub struct Settings {
    pub path: Utf8PathBuf,
    /// Files that the harness merges before that one, in order.
    pub below: Vec<Utf8PathBuf>,
    pub format: Format,
    /// Why a top-level key with this value has no place in a policy.
    pub refuses: fn(&str, &Value) -> Option<&'static str>,
    /// The key that a merge writes after the others, because it has rules of its own.
    pub merged_last: Option<&'static str>,
    /// None if the settings hold no command hooks.
    pub hooks: Option<CommandHooks>,
}

pub struct CommandHooks {
    /// A JSON file that holds them in place of the settings.
    pub file: Option<Utf8PathBuf>,
    pub events: &'static [&'static str],
    /// Whether a command is one of reconcile's session hooks.
    pub is_glue: fn(&str) -> bool,
}

/// A key that is refused for this reason is exported all the same, so nothing is said of it.
pub const SERVERS_APART: &str = "each server has a rule of its own";
pub const STATE: &str = "the harness keeps its state there";

pub fn left_out(what: &str, why: &str) -> Finding {
    Finding::note(Code::LeftOut, format!("{what} is left out: {why}"))
}

/// Pi and DSH also load skills from a folder that belongs to neither.
pub fn common_skills(home: &Utf8Path) -> Option<Finding> {
    let folder = home.join(".agents/skills");
    let finding = left_out("this folder", "it lies outside every harness's own").at(&folder);
    folder.is_dir().then(|| finding.help("link the skills that you want into a harness's `skills` folder"))
}
