//! `index adopt`: opts a repository in, with two files for the user to commit. They are the user's
//! from then on, so the ledger does not claim them.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;

use super::due::Due;
use super::folder;
use super::site::{Search, Site};
use crate::document::{Format, Slot};
use crate::engine::apply::{self, Job};
use crate::engine::history::Occasion;
use crate::engine::ledger::Ledger;
use crate::engine::plan::{self, Plan, Purpose};
use crate::engine::{Goal, Owner, Rulebook, Subject, Survey};
use crate::harness::claude;
use crate::policy::Policy;
use crate::rules::index::{Create, Upkeep};
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding, Level, RuleId};
use crate::system::{git, process};

const SERVER: [&str; 2] = ["mcpServers", "codegraph"];
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Adoption {
    site: Site,
    /// To be finished before [`Self::complete`].
    pub due: Due,
}

impl Adoption {
    /// Finds what would stop the adoption, before anything is written.
    pub fn prepare(environment: &Environment) -> Result<Self, Finding> {
        let Some(site) = Search::new(environment).for_adoption() else {
            let message = "a home folder, and any folder above one, is never indexed";
            let finding = Finding::error(Code::IndexRefused, message).at(&environment.project);
            return Err(finding.help("change to the project, or name it with --project"));
        };
        warnings(plan(&site, &Ledger::default()))?;
        let upkeep = Upkeep { create: Create::OptIn, sync: false, warm: false, prefetch: false };
        let due = Due::at(environment, &site, upkeep, None);
        match due.findings.first().filter(|_| due.steps.is_empty()) {
            Some(obstacle) => Err(obstacle.clone().level(Level::Error)),
            None => Ok(Self { site, due }),
        }
    }

    /// The files to commit.
    pub fn files(&self) -> [Utf8PathBuf; 2] {
        OptIn::of(&self.site).files
    }

    /// Returns warnings.
    pub fn complete(&self, environment: &Environment) -> Result<Vec<Finding>, Finding> {
        let job = Job {
            state: &environment.state,
            upgrade: crate::run::ledger_v1::upgrade,
            plan: &|ledger| plan(&self.site, ledger),
            remember: &|ledger| ledger.memory.clone(),
            patience: PATIENCE,
            occasion: Occasion::typed("index adopt", &environment.home),
            holds: false,
        };
        let mut findings = warnings(apply::apply(&job, &Ledger::load(&environment.state, job.upgrade)?))?;
        findings.extend(self.files().iter().filter_map(|file| self.ignored(file)));
        Ok(findings)
    }

    /// Many repositories ignore `.codegraph/` as a whole, and a clone would then not opt in.
    fn ignored(&self, file: &Utf8Path) -> Option<Finding> {
        let mut command = git::command();
        command.args(["-C", self.site.root.as_str(), "check-ignore", "--quiet", "--", file.as_str()]);
        process::run(&mut command, Duration::from_secs(10)).ok()?.succeeded().then(|| {
            Finding::warning(Code::IndexIgnored, "git ignores this file, so clones would not get it")
                .at(file)
                .help("commit it with `git add --force`, or change the rule that ignores it")
        })
    }
}

fn plan(site: &Site, ledger: &Ledger) -> Plan {
    let mut plan = plan::plan(&[&OptIn::of(site)], ledger, Purpose::Converge);
    // The ledger holds the same afterwards, as if the user had made the edits.
    for change in &mut plan.changes {
        change.record.pending = Some(change.record.done.clone());
    }
    plan
}

/// Anything graver stops the adoption.
fn warnings(plan: Plan) -> Result<Vec<Finding>, Finding> {
    match plan.findings.iter().find(|finding| finding.level <= Level::Unmet) {
        Some(obstacle) => Err(obstacle.clone().level(Level::Error)),
        None => Ok(plan.findings),
    }
}

/// What an adoption wants of the project, in the form that the planner takes.
struct OptIn {
    root: Utf8PathBuf,
    files: [Utf8PathBuf; 2],
    policy: Policy,
}

impl OptIn {
    fn of(site: &Site) -> Self {
        let sentinel = site.root.join(folder::folder_name(None)).join(".gitignore");
        let files = [sentinel, site.root.join(".mcp.json")];
        Self { root: site.root.clone(), files, policy: Policy::default() }
    }

    /// CodeGraph writes it, except into a folder of another name.
    fn want_sentinel(&self, survey: &mut Survey, rule: &RuleId) {
        let [path, _] = &self.files;
        if path.symlink_metadata().is_ok() || path.parent().is_some_and(Utf8Path::is_symlink) {
            return;
        }
        if let Some(file) = survey.read(path, Format::Whole) {
            survey.want(&file, rule, Slot::File, Goal::Is("*\n!.gitignore\n".into()));
        }
    }

    /// A server of that name is the project's choice, and stays.
    fn want_server(&self, survey: &mut Survey, rule: &RuleId) -> Result<(), Finding> {
        let [_, path] = &self.files;
        let file = survey.files.read(path, Format::Json)?;
        if file.value(&SERVER)?.is_some() {
            return Ok(());
        }
        if !file.real.starts_with(&self.root) || file.read_only {
            let message = "the file is read-only, or a link that leaves the project";
            let finding = Finding::error(Code::IndexRefused, message);
            return Err(finding.at(&file.path).help("make it a plain file that you can write to"));
        }
        let server = json!({ "type": "stdio", "command": "codegraph", "args": ["serve", "--mcp"], "alwaysLoad": true });
        survey.want(&file, rule, Slot::key(&SERVER), Goal::Is(server));
        Ok(())
    }
}

impl Subject for OptIn {
    /// No policy's edit names this folder, so an adoption prunes none.
    fn owner(&self) -> Owner {
        Owner { project: None, harness: claude::NAME.key().to_owned(), folders: vec![self.files[0].clone()] }
    }

    fn policy(&self) -> &dyn Rulebook {
        &self.policy
    }

    fn survey(&self, survey: &mut Survey) {
        let rule = RuleId::new(&["index"]);
        match self.want_server(survey, &rule) {
            Ok(()) => self.want_sentinel(survey, &rule),
            Err(finding) => survey.report(finding),
        }
    }
}
