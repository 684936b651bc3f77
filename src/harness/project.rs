//! The harnesses as a project's own policy sees them: its files, and nothing outside.

use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::claude::{Claude, Session, Surroundings};
use super::offers::Server;
use super::pi::Pi;
use super::{File, Files, Harness, Survey, markdown};
use crate::disk;
use crate::environment::Environment;
use crate::finding::{Finding, Level};
use crate::policy::language::BlockPlace;
use crate::policy::{HarnessName, Policy, Rule, Rules};

/// Where a project's policy may write. Paths are compared without links.
#[derive(Clone, Debug)]
pub struct Bounds {
    pub root: Utf8PathBuf,
    /// The user's own folders, should the project happen to contain them.
    excluded: Vec<Utf8PathBuf>,
}

impl Bounds {
    pub fn new(root: &Utf8Path, environment: &Environment) -> Self {
        let harnesses = super::find(environment, &[]);
        let own = harnesses
            .iter()
            .flat_map(|harness| harness.folders())
            .chain([&*environment.home, &environment.state]);
        Self {
            root: root.to_owned(),
            excluded: own.map(disk::canonical).filter(|folder| folder.starts_with(root)).collect(),
        }
    }

    /// What lies in `.git` can run commands and is in nobody's review.
    pub fn holds(&self, real: &Utf8Path) -> bool {
        let inside = real
            .strip_prefix(&self.root)
            .is_ok_and(|rest| !rest.iter().any(|part| part.eq_ignore_ascii_case(".git")));
        inside && !self.excluded.iter().any(|folder| real.starts_with(folder))
    }

    pub fn trespass(file: &File) -> Finding {
        let finding = Finding::unmet(
            "outside-project",
            format!("this is {}, which is not one of the project's own files", file.real),
        );
        finding.at(&file.path).help("replace the link with a file, or narrow the rule")
    }
}

/// The harnesses that the project has files for, or that a rule asks for by name. Without a policy,
/// as in a restore, all of them.
pub fn find(
    environment: &Environment,
    root: &Utf8Path,
    policy: Option<&Policy>,
    only: &[HarnessName],
) -> Vec<Box<dyn Harness>> {
    let inside = if environment.project.starts_with(root) { &environment.project } else { root };
    let environment = &Environment { project: inside.to_owned(), ..environment.clone() };
    let asked = HarnessName::ALL.into_iter().filter(|name| only.is_empty() || only.contains(name));
    let found = asked.filter_map(|name| {
        let (signs, harness): (&[&str], Box<dyn Harness>) = match name {
            HarnessName::Pi => (&[".pi"], Box::new(Pi::in_project(environment, root))),
            HarnessName::Dsh => (&[".dsh", "AGENTS.md"], Box::new(Instructions(root.to_owned()))),
            HarnessName::Claude => {
                (&[".claude", ".mcp.json", "CLAUDE.md"], Box::new(Claude::in_project(environment, root)))
            }
        };
        let is_used = signs.iter().any(|sign| root.join(sign).symlink_metadata().is_ok());
        // Claude Code's project files need no folder, so having it at all is sign enough.
        let is_implied = || name == HarnessName::Claude && Claude::find(environment).is_some();
        (is_used || policy.is_none_or(|policy| policy.rules(name).insist()) || is_implied())
            .then_some(harness)
    });
    found.collect()
}

/// Whether the user has told the harness itself that it may start this server of a project.
pub fn approves(environment: &Environment, harness: HarnessName, server: &Server, files: &Files) -> bool {
    match harness {
        HarnessName::Pi => Pi::find(environment).is_some_and(|pi| pi.trusts_project(files)),
        HarnessName::Dsh => false,
        HarnessName::Claude => {
            let around = Surroundings::new(environment);
            let session = Session::new(&around, files);
            // A server inside an agent's file has no approval of its own.
            if server.file.ends_with(".mcp.json") {
                session.approves(&server.name)
            } else {
                session.trusts_project()
            }
        }
    }
}

impl<T> Rule<T> {
    fn insists(&self) -> bool {
        self.explicit && !self.optional
    }
}

impl Rules {
    fn insist(&self) -> bool {
        self.agents.iter().any(Rule::insists)
            || self.blocks.iter().any(Rule::insists)
            || self.lines.iter().any(Rule::insists)
            || self.mcp.iter().any(Rule::insists)
            || self.settings.iter().any(Rule::insists)
            || self.skills.iter().any(|(rule, _)| rule.insists())
    }
}

/// All that DSH takes from a project's policy.
struct Instructions(Utf8PathBuf);

impl Harness for Instructions {
    fn name(&self) -> HarnessName {
        HarnessName::Dsh
    }

    fn folders(&self) -> Vec<&Utf8Path> {
        vec![&self.0]
    }

    fn survey(&self, survey: &mut Survey) {
        fn lacking<'a, T: 'a>(survey: &mut Survey, rules: impl IntoIterator<Item = &'a Rule<T>>) {
            for rule in rules.into_iter().filter(|rule| !rule.optional) {
                let finding = survey.unsupported(
                    rule,
                    "any part",
                    "in a project, it takes only blocks in instructions",
                );
                survey.report(finding.level(if rule.explicit { Level::Unmet } else { Level::Note }));
            }
        }
        let mut files = ["AGENTS.md", "CLAUDE.md"].map(|name| self.0.join(name));
        files.sort_by_key(|path| !path.exists());
        markdown::want_instructions(survey, &files[..1]);
        let rules = survey.rules;
        lacking(survey, &rules.agents);
        lacking(
            survey,
            rules.blocks.iter().filter(|rule| rule.places.as_deref() == Some(&[BlockPlace::Agents])),
        );
        lacking(survey, &rules.lines);
        lacking(survey, &rules.mcp);
        lacking(survey, &rules.settings);
        lacking(survey, rules.skills.iter().map(|(rule, _)| rule));
    }

    fn review(&self, _: &Rules, _: &Files, _: &[Rc<File>]) -> Vec<Finding> {
        Vec::new()
    }
}
