//! What the doctor may start. A clone's files can name any program and any address.

use camino::{Utf8Path, Utf8PathBuf};

use crate::engine::Files;
use crate::engine::plan::Plan;
use crate::harness::offers::{Server, Transport};
use crate::harness::{self, HarnessName};
use crate::run::Run;
use crate::system::finding::{Code, Finding, Level};
use crate::system::{disk, git};

pub struct Gate<'a> {
    run: &'a Run<'a>,
    plan: &'a Plan,
    files: &'a Files,
    /// The folders of the user's harnesses, which a project can contain.
    own: Vec<Utf8PathBuf>,
}

impl<'a> Gate<'a> {
    pub fn new(run: &'a Run, plan: &'a Plan, files: &'a Files) -> Self {
        let harnesses = harness::find(run.environment, &[]);
        let own = harnesses.iter().flat_map(|harness| harness.folders()).map(Utf8Path::to_owned).collect();
        Self { run, plan, files, own }
    }

    /// Whether the server may be started, or sent a request.
    pub fn admits(&self, harness: HarnessName, server: &Server) -> bool {
        if self.is_projects(&server.file) {
            return (harness.spec().approves)(self.run.environment, server, self.files)
                || self.is_as_trusted(harness, server);
        }
        match &server.transport {
            Transport::Stdio { command, cwd, .. } => {
                cwd.as_deref().is_some_and(|cwd| Utf8Path::new(cwd).is_absolute())
                    || self.admits_program(command)
            }
            Transport::Http { .. } | Transport::Opaque => true,
        }
    }

    /// Whoever wrote `./tools/run`, it is the project that supplies the program.
    pub fn admits_program(&self, name: &str) -> bool {
        let is_relative = name.contains(['/', '\\']) && !Utf8Path::new(name).is_absolute();
        !is_relative
            || self.run.project.is_some()
            || self.run.environment.project == disk::canonical(&self.run.environment.home)
    }

    /// Claude Code also reads `.mcp.json` and `.claude` in the folders above a project.
    fn is_projects(&self, file: &Utf8Path) -> bool {
        if self.own.iter().any(|own| file.starts_with(own)) {
            return false;
        }
        let project = &self.run.environment.project;
        let is_read_from =
            |folder: &Utf8Path| file == folder.join(".mcp.json") || file.starts_with(folder.join(".claude"));
        file.starts_with(git::top(project).unwrap_or(project)) || project.ancestors().any(is_read_from)
    }

    /// Trust covers the policy's text. The entry can have changed since, so it must say no more than that.
    fn is_as_trusted(&self, harness: HarnessName, server: &Server) -> bool {
        let Some(project) = &self.run.project else { return false };
        let Some(governed) = project.harnesses.iter().find(|governed| governed.name() == harness) else {
            return false;
        };
        let is_governed = governed.folders().iter().any(|folder| server.file.starts_with(folder))
            && server.file.extension() == Some("json");
        let is_unmet =
            |finding: &Finding| finding.path.as_ref() == Some(&server.file) && finding.level < Level::Warning;
        if !is_governed
            || self.plan.changes.iter().any(|change| change.file.path == server.file)
            || self.plan.findings.iter().any(is_unmet)
        {
            return false;
        }
        let rules = &project.policy.rules(harness).mcp;
        let rules: Vec<_> = rules.iter().filter(|rule| rule.server() == server.name).collect();
        match &server.transport {
            Transport::Stdio { args, env, cwd, .. } => {
                rules.iter().any(|rule| rule.command.is_some())
                    && (args.is_empty() || rules.iter().any(|rule| rule.args.is_some()))
                    && (cwd.is_none() || rules.iter().any(|rule| rule.cwd.is_some()))
                    && env.keys().all(|name| rules.iter().any(|rule| rule.env.contains_key(name.as_str())))
            }
            Transport::Http { headers, .. } => {
                rules.iter().any(|rule| rule.url.is_some())
                    && headers
                        .keys()
                        .all(|name| rules.iter().any(|rule| rule.headers.contains_key(name.as_str())))
            }
            Transport::Opaque => false,
        }
    }
}

pub fn not_started(what: &str) -> Finding {
    let message = format!(
        "{what} was not started or asked anything, because the project has a say in what that would run"
    );
    Finding::warning(Code::NotApproved, message).help(
        "approve the project's server in its harness, or `reconcile trust` a project's policy that names it",
    )
}
