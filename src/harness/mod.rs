//! One module per harness: where its files live and how it spells things. A harness reads, and
//! returns wanted slots and findings. The other modules here are what the harnesses share.

mod claude;
mod dsh;
mod files;
pub mod glue;
pub mod live;
mod markdown;
pub mod offers;
mod pi;
pub mod project;
mod servers;
mod settings;
mod skills;
mod tools;
mod wanted;

use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use crate::environment::Environment;
use crate::finding::Finding;
use crate::policy::{HarnessName, Rules};
pub use files::{File, Files};
pub use skills::IN_THE_WAY;
pub use wanted::{
    Access, CONTRADICTION, Certainty, Goal, Lock, OnDelete, Owner, Survey, Target, Want, Wanted, Yields,
    contradiction,
};

pub trait Harness {
    fn name(&self) -> HarnessName;

    /// The folders that an [`Owner`] in this run can name, the harness's own first.
    fn folders(&self) -> Vec<&Utf8Path>;

    /// Turns the rules into wants.
    fn survey(&self, survey: &mut Survey);

    /// What will still not work once the plan is applied. `changed` holds the files as they are now.
    fn review(&self, rules: &Rules, planned: &Files, changed: &[Rc<File>]) -> Vec<Finding>;

    /// The servers and tool lists that it has today.
    fn describe(&self, _files: &Files) -> live::Live {
        live::Live::default()
    }

    /// Each MCP tool that the rules grant to each agent, and whether it would reach the model today.
    fn offers(&self, _rules: &Rules, _files: &Files) -> Vec<offers::Offer> {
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

    /// Whether the file is known to be exactly as an installer shipped it.
    fn is_pristine(&self, _file: &File, _files: &Files) -> bool {
        false
    }
}

/// An agent that holds a tool.
pub struct Standing {
    pub read_only: bool,
}

/// The harnesses on this machine, of those asked for. One whose folder is missing is skipped.
pub fn find(environment: &Environment, only: &[HarnessName]) -> Vec<Box<dyn Harness>> {
    let asked = HarnessName::ALL.into_iter().filter(|name| only.is_empty() || only.contains(name));
    let found = asked.filter_map(|name| -> Option<Box<dyn Harness>> {
        match name {
            HarnessName::Pi => Some(Box::new(pi::Pi::find(environment)?)),
            HarnessName::Dsh => Some(Box::new(dsh::Dsh::find(environment)?)),
            HarnessName::Claude => Some(Box::new(claude::Claude::find(environment)?)),
        }
    });
    found.collect()
}

/// The folder that an option names for a harness.
pub fn given_folder(environment: &Environment, name: HarnessName) -> Option<&Utf8PathBuf> {
    match name {
        HarnessName::Pi => environment.given.pi_dir.as_ref(),
        HarnessName::Dsh => environment.given.dsh_dir.as_ref(),
        HarnessName::Claude => environment.given.claude_dir.as_ref(),
    }
}

/// A harness's own folder: from the option, else the harness's variable, else the default in the home.
fn home_folder(
    environment: &Environment,
    name: HarnessName,
    variable: &str,
    default: &str,
) -> Option<Utf8PathBuf> {
    let folder = given_folder(environment, name).cloned().or_else(|| environment.folder_from(variable));
    // A link to nothing is found, so that reading through it gives an error and not silence.
    Some(folder.unwrap_or_else(|| environment.home.join(default)))
        .filter(|folder| folder.is_dir() || folder.is_symlink())
}
