//! What the kinds of rule ask of a harness.

use camino::Utf8PathBuf;

use super::hooks::HookRule;
use super::index::Create;
use super::settings::SettingsFile;
use super::{Problem, Survey};
use crate::engine::Files;

/// The error says why the harness has no such thing, as in "it has no settings.json".
pub type Ability<T = ()> = Result<T, &'static str>;

/// No method has a default, so that a new kind of rule makes every harness answer.
pub trait Abilities {
    fn want_servers(&self, survey: &mut Survey) -> Ability;

    fn settings(&self) -> Ability<SettingsFile>;

    /// The file whose `hooks` hold groups of commands, as Claude Code's settings do.
    fn hooks(&self) -> Ability<SettingsFile>;

    /// The folder that `to` starts in.
    fn files_folder(&self) -> Ability<Utf8PathBuf>;

    fn skills_folder(&self) -> Ability<Utf8PathBuf>;

    /// A new block goes to the first.
    fn instruction_files(&self, files: &Files) -> Vec<Utf8PathBuf>;

    /// Their delivery, their tool lists and headers, and the blocks and lines of their bodies.
    fn want_agents(&self, survey: &mut Survey) -> Ability;

    fn agent_bodies(&self) -> Ability;

    fn want_roles(&self, survey: &mut Survey) -> Ability;

    fn want_session(&self, survey: &mut Survey) -> Ability;
}

type Translation = fn(&mut HookRule) -> Result<(), Problem>;

/// What rules need to know of a harness before any file is read.
#[derive(Debug)]
pub struct Conventions {
    /// The name in sentences.
    pub title: &'static str,
    /// Set if it turns other characters than letters, digits and these into `_` in an MCP tool's name.
    pub kept_in_tool_names: Option<&'static str>,
    /// Whether packages run its agents, so that a rule's `only` can choose among them.
    pub has_runners: bool,
    /// The slash commands that no role can be named after, separated by spaces.
    pub taken_commands: &'static str,
    /// The files and folders in its folder that hold credentials, its state or our glue.
    pub own_files: &'static [&'static str],
    /// Its name for each tool that a source names otherwise. Empty if it uses the names of sources.
    pub tool_names: &'static [(&'static str, &'static str)],
    /// The events at which it runs command hooks.
    pub hook_events: &'static [&'static str],
    /// Set if its events, matchers or units of time are not Claude Code's.
    pub translate_hook: Option<Translation>,
    /// Where a missing index is built, unless the policy says.
    pub creates_index: Create,
}

impl Conventions {
    /// Its name for one of the tools that sources name, MCP tools aside.
    pub fn counterpart(&self, tool: &str) -> Option<&'static str> {
        self.tool_names.iter().find(|(in_source, _)| *in_source == tool).map(|(_, own)| *own)
    }
}
