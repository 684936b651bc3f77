//! One folder for each harness: where its files live and how it spells things. A harness reads, and
//! returns wants and findings.

pub mod claude;
mod codex;
pub mod declaration;
pub mod driver;
mod dsh;
mod gemini;
pub mod glue;
pub mod inventory;
pub mod live;
pub mod offers;
mod opencode;
pub mod pi;
pub mod project;
mod shapes;
mod spec;
mod translation;
pub mod withheld;

use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::engine::{File, Files};
use crate::rules::{Rules, Survey};
use crate::system::environment::Environment;
use crate::system::finding::Finding;
pub use spec::{HarnessName, Hooks, Spec};

impl HarnessName {
    /// The one list of harnesses, in the order of reports.
    pub const ALL: [Self; 6] = [pi::NAME, dsh::NAME, claude::NAME, codex::NAME, opencode::NAME, gemini::NAME];

    /// Those that a policy without `harnesses` governs. No release may add to them: a policy would then
    /// edit, or fail on, a harness that it was not written for.
    pub const DEFAULT: [Self; 3] = [pi::NAME, dsh::NAME, claude::NAME];

    /// What a policy for these harnesses needs as its `harnesses`. None if the default covers them.
    pub fn listing(wanted: &[Self]) -> Option<Vec<&'static str>> {
        let is_listed = |name: &Self| Self::DEFAULT.contains(name) || wanted.contains(name);
        let listed: Vec<_> = Self::ALL.into_iter().filter(is_listed).map(Self::key).collect();
        (listed.len() > Self::DEFAULT.len()).then_some(listed)
    }
}

/// A harness's files in the user's home, or in one project.
pub trait Harness {
    fn name(&self) -> HarnessName;

    /// The folders that an owner in this run can name, the harness's own first.
    fn folders(&self) -> Vec<&Utf8Path>;

    /// Turns the rules into wants, through [`crate::rules::want`].
    fn survey(&self, survey: &mut Survey);

    /// What will still not work once the plan is applied. `changed` holds the files as they are now.
    fn review(&self, _rules: &Rules, _planned: &Files, _changed: &[Rc<File>]) -> Vec<Finding> {
        Vec::new()
    }

    /// The servers and tool lists that it has today.
    fn describe(&self, _files: &Files) -> live::Live {
        live::Live::default()
    }

    /// What the user has set up in its folder. None where it has no folder of the user's.
    fn inventory(&self, _files: &Files) -> Option<inventory::Inventory> {
        None
    }

    /// Each MCP tool that the rules grant to each agent, and whether it would reach the model today.
    fn offers(&self, _rules: &Rules, _files: &Files) -> Vec<offers::Offer> {
        Vec::new()
    }

    /// Each tool that the rules remove or hide, and whether it would reach the model today.
    fn withheld(&self, _rules: &Rules, _files: &Files) -> Vec<withheld::Withheld> {
        Vec::new()
    }

    /// The servers that the rules name and the harness would start. One that an offer holds may be left out.
    fn servers(&self, _rules: &Rules, _files: &Files) -> Vec<offers::Server> {
        Vec::new()
    }

    /// The planned files that would keep the harness from starting or from reading its settings,
    /// in a way that the live ones do not. Each finding's path names a file to leave alone.
    fn vetoes(&self, _live: &Files, _planned: &Files, _changed: &[Rc<File>]) -> Vec<Finding> {
        Vec::new()
    }

    /// None unless the files let an MCP tool reach this agent or, with no agent, the main session.
    /// A harness whose hook is told the tools has no need to say.
    fn standing(&self, _files: &Files, _agent: Option<&str>, _tool: &str) -> Option<Standing> {
        None
    }

    /// The agent whose instructions these are, for a harness that does not tell a child its name.
    fn agent_with_body(&self, _files: &Files, _instructions: &str) -> Option<String> {
        None
    }

    /// The file that a session loads for a skill's name, for a harness that does not tell its hook.
    fn skill(&self, _name: &str) -> Option<Utf8PathBuf> {
        None
    }

    /// The files that may hold reconcile's own hooks.
    fn hook_files(&self, _files: &Files) -> Vec<Utf8PathBuf> {
        Vec::new()
    }

    /// Where its settings list reconcile's npm package, and that is not there.
    fn lost_packages(&self, _files: &Files) -> Vec<Finding> {
        Vec::new()
    }

    /// Whether the user has installed reconcile's npm package in it, as a plugin.
    fn has_package(&self, _files: &Files) -> bool {
        false
    }

    /// Whether the file is known to be exactly as an installer shipped it.
    fn is_as_shipped(&self, _file: &File, _files: &Files) -> bool {
        false
    }
}

/// An agent that holds a tool.
pub struct Standing {
    pub read_only: bool,
}

/// The harnesses on this machine, of those asked for. One whose folder is missing is skipped.
pub fn find(environment: &Environment, only: &[HarnessName]) -> Vec<Box<dyn Harness>> {
    HarnessName::among(only).filter_map(|name| (name.spec().open)(environment)).collect()
}

/// The strings in an array. Harnesses pass over any other member, and any other value.
fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// The keys and values of an object. Any other value has none.
fn members(object: &Value) -> impl DoubleEndedIterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Objects merge by key, and a key keeps its first place. Arrays are replaced whole.
pub fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

/// The paths of the files below a folder, and what could not be listed. Links are followed.
fn files_below(top: &Utf8Path, files: &Files) -> (Vec<Utf8PathBuf>, Vec<Finding>) {
    // Deeper than this, a folder can only be a link to one above it.
    const MAX_DEPTH: usize = 8;
    let (mut paths, mut findings) = (Vec::new(), Vec::new());
    let mut folders = vec![(top.to_owned(), 0)];
    while let Some((folder, depth)) = folders.pop() {
        for (name, is_folder) in files.list(&folder).map_err(|it| findings.push(it)).unwrap_or_default() {
            if !is_folder {
                paths.push(folder.join(name));
            } else if depth < MAX_DEPTH {
                folders.push((folder.join(name), depth + 1));
            }
        }
    }
    (paths, findings)
}
