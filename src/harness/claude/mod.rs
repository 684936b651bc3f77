//! Claude Code: its subagent files, MCP servers, settings, skills and CLAUDE.md.

mod agent_file;
mod agents;
mod header;
mod hooks;
mod live;
mod mcp;
mod offers;
mod paths;
mod plugins;
mod removals;
mod review;
mod servers;
mod session;
mod settings;
mod shapes;
mod tool_names;
mod void;

use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::live::Live;
use super::offers::Offer;
use super::{File, Files, Harness, Standing, Survey, markdown, skills};
use crate::environment::Environment;
use crate::finding::Finding;
use crate::policy::{HarnessName, Rules};
pub use hooks::ClaudeHooks;
pub use paths::Paths;
pub use paths::Surroundings;
pub use session::Session;

pub struct Claude {
    /// The files that rules act on.
    pub paths: Paths,
    around: Surroundings,
    reach: Reach,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Everything,
    /// A checkout that keeps `.claude.json` and not the folder, which is never created.
    Servers,
}

impl Claude {
    /// The user's own files, if Claude Code's folder exists or `--home` holds its `.claude.json`.
    pub fn find(environment: &Environment) -> Option<Self> {
        let given = &environment.given;
        let is_kept = |home: &Utf8PathBuf| home.join(".claude.json").symlink_metadata().is_ok();
        let reach = match super::home_folder(environment, HarnessName::Claude, paths::VARIABLE, ".claude") {
            Some(_) => Reach::Everything,
            None if given.claude_dir.is_none() && given.home.as_ref().is_some_and(is_kept) => Reach::Servers,
            None => return None,
        };
        Some(Self { paths: Paths::user(environment), around: Surroundings::new(environment), reach })
    }

    /// The project's own files, whether or not any of them exists yet.
    pub fn in_project(environment: &Environment, root: &Utf8Path) -> Self {
        Self { paths: Paths::project(root), around: Surroundings::new(environment), reach: Reach::Everything }
    }
}

impl Harness for Claude {
    fn name(&self) -> HarnessName {
        HarnessName::Claude
    }

    fn folders(&self) -> Vec<&Utf8Path> {
        vec![&self.paths.folder, &self.paths.servers_place]
    }

    fn survey(&self, survey: &mut Survey) {
        if self.reach == Reach::Servers {
            survey.rules.mcp.iter().for_each(|rule| mcp::want_server(&self.paths, survey, rule));
            let finding = Finding::note(
                "servers-only",
                "there is no .claude folder beside this file, so only its servers are governed",
            );
            return survey.report(finding.at(&self.paths.servers).help("add the folder for the other rules"));
        }
        for rule in &survey.rules.mcp {
            mcp::want(&self.paths, survey, rule);
        }
        settings::want(&self.paths, survey);
        hooks::want(&self.paths, survey);
        skills::want(survey, &self.paths.skills);
        markdown::want_instructions(survey, &self.paths.instructions);
        agents::want(&self.paths, survey);
        super::glue::refuse_roles(survey);
    }

    fn review(&self, rules: &Rules, planned: &Files, _changed: &[Rc<File>]) -> Vec<Finding> {
        [review::review(self, rules, planned), removals::review(self, rules, planned)].concat()
    }

    fn servers(&self, rules: &Rules, files: &Files) -> Vec<super::offers::Server> {
        offers::servers(self, rules, files)
    }

    fn describe(&self, files: &Files) -> Live {
        live::describe(&self.paths, files)
    }

    fn offers(&self, rules: &Rules, files: &Files) -> Vec<Offer> {
        offers::offers(self, rules, files)
    }

    fn standing(&self, files: &Files, agent: Option<&str>, tool: &str) -> Option<Standing> {
        offers::standing(self, files, agent, tool)
    }

    /// The user's skill outranks a project's.
    fn skill(&self, name: &str) -> Option<Utf8PathBuf> {
        Some(self.paths.skills.join(name).join("SKILL.md"))
    }

    fn vetoes(&self, _live: &Files, planned: &Files, changed: &[Rc<File>]) -> Vec<Finding> {
        settings::veto(&self.paths, planned, changed).into_iter().collect()
    }
}
