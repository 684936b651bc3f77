//! `reconcile trust`.

use std::io::IsTerminal;

use camino::Utf8Path;
use semver::VersionReq;

use super::converge::PATIENCE;
use super::upkeep::{Ground, upkeep};
use super::{Context, Status};
use crate::engine::plan::Purpose;
use crate::policy::Policy;
use crate::policy::project::{self, FILE, trust};
use crate::report::policy::PolicyReport;
use crate::report::{Mode, Report, printable};
use crate::rules::values::Program;
use crate::run::{Run, Selection};
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding, Level};
use crate::system::{disk, process};

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Only show what the project's policy would do
    #[arg(long)]
    plan: bool,
    /// Do not ask, even at a terminal
    #[arg(long, short)]
    yes: bool,
    /// Withdraw the trust. The policy's edits stay until --restore
    #[arg(long, conflicts_with_all = ["plan", "yes"])]
    revoke: bool,
}

pub fn run(context: &Context, options: &Options) -> Result<Status, Finding> {
    let Context { environment, console, .. } = context;
    let named = context.selection.policy.as_ref().map(|name| crate::policy::Source::named(name, environment));
    let root =
        named.map_or_else(|| project::nearest(environment), |source| project::root_of(&source, environment));
    let root = root.ok_or_else(|| {
        Finding::error(Code::Trust, format!("there is no project's {FILE} to trust"))
            .at(&environment.project)
            .help("run this inside the project, or pass --project")
    })?;
    let tell = |text: &str| {
        if console.voice.is_chatty() { console.say(format!("{text}\n")) } else { Status::Success }
    };
    if options.revoke {
        trust::record(&environment.state, &root, None, PATIENCE)?;
        return Ok(tell(
            "The project's policy is not trusted any more. Its edits stay until `reconcile --restore`.",
        ));
    }
    // The trust is for every harness, so the plan is too.
    let selection = Selection { policy: Some(root.join(FILE).into_string()), harness: Vec::new() };
    let run = Run::new(environment, &selection, Purpose::Converge).map_err(|refusal| refusal.finding)?;
    let mut plan = run.plan();
    plan.list_receipts();
    if !options.plan {
        plan.findings.extend(run.fetched.keep(environment));
    }
    let policy = run.project.as_ref().map(|project| &project.policy);
    plan.findings.extend(run.requires().iter().filter_map(version_query));
    let index = upkeep(context, &run, &mut plan, Mode::Trust, Ground::Background);
    let report = Report {
        heading: Some(run.heading()),
        policy: selection.policy.clone(),
        index,
        is_review: true,
        ..Report::new(&plan, Mode::Trust)
    };
    let mut output = report.render(&console.voice);
    // The plan alone would omit a command that the clone's files already hold.
    if console.voice.is_chatty() {
        let rules = PolicyReport { policy, ..PolicyReport::default() };
        output.stdout = format!("{}\n{}", rules.render(&console.voice).stdout, output.stdout);
    }
    let status = console.print(&output).max(Status::of(&plan.findings, Level::Error));
    if console.voice.mask && output.stdout.contains("***") {
        tell("A masked value can decide what runs. `reconcile trust --plan --show-secrets` shows them.");
    }
    if options.plan || plan.is_void() {
        return Ok(status);
    }
    if !options.yes
        && std::io::stdin().is_terminal()
        && !console.confirm("\nTrust this policy, so that it is applied at every session start?")
    {
        return Ok(tell("Not trusted.").max(Status::Failure));
    }
    trust::record(&environment.state, &root, policy.map(Policy::fingerprint), PATIENCE)?;
    Ok(tell(&advice(environment, &root)).max(status))
}

fn version_query((name, program): &(String, Program)) -> Option<Finding> {
    if program.version == VersionReq::STAR {
        return None;
    }
    let message = format!("once the policy is trusted, `reconcile doctor` runs {name} to learn its version");
    Some(Finding::note(Code::RunsProgram, message))
}

/// A bare `--apply` would also apply the user's policy, or the default, which the plan did not show.
fn advice(environment: &Environment, root: &Utf8Path) -> String {
    let file = root.join(FILE);
    let file = file.strip_prefix(disk::canonical(&environment.cwd)).unwrap_or(&file);
    let file = printable(&process::quoted(file.as_str()));
    let options = if environment.given.moves_a_harness() || environment.given.state_dir.is_some() {
        " with the same options"
    } else {
        ""
    };
    format!(
        "Trusted, until it changes. To make just these changes, run `reconcile --apply --policy {file}`{options}.\n\
         Your session hooks and a plain --apply now apply it too, beside your own policy."
    )
}
