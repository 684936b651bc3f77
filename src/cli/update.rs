//! `reconcile update`.

use super::{Context, Status};
use crate::engine::plan::{Plan, Purpose};
use crate::policy::Source;
use crate::policy::fetch::{self, Commits};
use crate::policy::git::pins::{self, Pins};
use crate::policy::project::{self, FILE, trust};
use crate::report::update::{Lock, UpdateReport};
use crate::report::{Mode, Report};
use crate::run::{Run, Selection};
use crate::system::disk;
use crate::system::finding::{self, Code, Finding, Level};

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Only show what would move, and leave the lock file as it is
    #[arg(long)]
    plan: bool,
    /// Like --plan, but exit with 1 if a pin is behind
    #[arg(long)]
    check: bool,
}

impl Options {
    fn writes(&self) -> bool {
        !self.plan && !self.check
    }
}

pub fn run(context: &Context, options: &Options) -> Status {
    let Context { environment, console, .. } = context;
    // A pin is for every harness, so the plan is too.
    let selection = Selection { policy: context.selection.policy.clone(), harness: Vec::new() };
    let (heading, choice, plan, lock) =
        match Run::at(environment, &selection, Purpose::Converge, Commits::Newest) {
            Ok(mut run) => {
                // One policy is updated at a time, so a project's has no part unless it is that one.
                if project::root_of(&run.choice.source, environment).is_none() {
                    (run.project, run.inert) = (None, None);
                }
                let mut plan = run.plan();
                plan.list_receipts();
                plan.findings.extend(lost_overrides(&run));
                let lock = pin(&run, options, &mut plan).unwrap_or_else(|finding| {
                    plan = Plan::failed(finding);
                    None
                });
                plan.findings.extend(about_the_project(&run, lock.as_ref()));
                finding::sort(&mut plan.findings);
                (Some(run.heading()), Some(run.choice), plan, lock)
            }
            Err(refusal) => (refusal.heading(), refusal.choice, Plan::failed(refusal.finding), None),
        };
    let report = Report {
        heading,
        policy: choice.map(|choice| choice.source.to_string()),
        has_options: selection.has_options(environment),
        is_review: true,
        ..Report::new(&plan, Mode::Plan)
    };
    let is_behind = options.check && lock.as_ref().is_some_and(|lock| lock.is_behind);
    let of_pins = if is_behind { Status::Failure } else { Status::Success };
    let output = UpdateReport { report, lock, only_checks: options.check }.render(&console.voice);
    console.print(&output).max(Status::of(&plan.findings, Level::Error)).max(of_pins)
}

/// Compares with the policy as it is pinned, if that still loads.
fn lost_overrides(run: &Run) -> Vec<Finding> {
    let has_moved =
        Pins::load(&run.choice.source).is_ok_and(|old| !old.0.is_empty() && old != run.fetched.pins);
    if !has_moved {
        return Vec::new();
    }
    let old = fetch::load(&run.choice, run.environment, Commits::Pinned);
    old.map(|(old, _)| run.lost_overrides(&old)).unwrap_or_default()
}

/// The cache comes first, so that no hook finds a pin without its commit.
fn pin(run: &Run, options: &Options, plan: &mut Plan) -> Result<Option<Lock>, Finding> {
    let (source, new) = (&run.choice.source, run.fetched.pins.clone());
    let Some(path) = pins::path(source).filter(|_| !plan.is_void()) else { return Ok(None) };
    let old = match Pins::replaceable(source) {
        Err(_) if new.0.is_empty() => return Ok(None),
        old => old?,
    };
    let is_current = old.as_ref().map_or(new.0.is_empty(), |old| *old == new);
    let written = !is_current && options.writes();
    let is_outside = |root| !disk::resolve(&path).is_ok_and(|real| real.starts_with(disk::canonical(root)));
    if written && run.project.as_ref().is_some_and(|project| is_outside(&project.bounds.root)) {
        let finding =
            Finding::error(Code::LockFile, "a link leads the project's lock file out of the project");
        return Err(finding.at(&path).help("replace the link with a file"));
    }
    if options.writes() {
        plan.findings.extend(run.fetched.keep(run.environment));
    }
    if written {
        fetch::write_pins(&path, &new)?;
    }
    let (news, is_behind) = (run.fetched.news.clone(), !is_current && !written);
    Ok(Some(Lock { path, old: old.unwrap_or_default(), new, news, written, is_behind }))
}

fn about_the_project(run: &Run, lock: Option<&Lock>) -> Option<Finding> {
    let Some(project) = &run.project else {
        let file = project::nearest(run.environment)?.join(FILE);
        let is_pinned = pins::path(&Source::File(file.clone())).is_some_and(|path| path.exists());
        let message = match is_pinned {
            true => "this project's policy has pins of its own, which stay as they are",
            false => "this project's policy is not the one that was updated",
        };
        let help = format!("`reconcile update --policy {file}` updates it");
        return Some(Finding::note(Code::NotUpdated, message).at(&file).help(help));
    };
    let root = &project.bounds.root;
    let trusted = trust::fingerprint(&run.environment.state, root).ok().flatten()?;
    if !lock?.written || trusted == project.policy.fingerprint() {
        return None;
    }
    let message = "with its new pins, this project's policy needs to be trusted again";
    Some(Finding::warning(Code::Untrusted, message).at(&root.join(FILE)).help(trust::REMEDY))
}
