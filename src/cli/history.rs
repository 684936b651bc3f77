//! `reconcile log`, `undo`, `keep` and `pause`.

use camino::Utf8PathBuf;

use super::converge::PATIENCE;
use super::{Context, Status};
use crate::engine::history::{Entry, History, MAX_BYTES, MAX_ENTRIES};
use crate::engine::ledger::{Ledger, Memory};
use crate::engine::plan::{Plan, Purpose};
use crate::keep;
use crate::report::history::{Log, headline};
use crate::report::{Format, Mode, Report};
use crate::run::Run;
use crate::system::disk::MEGABYTE;
use crate::system::finding::{Code, Finding, Level};

#[derive(Debug, clap::Args)]
pub struct LogOptions {
    /// Only the changes to this file, or in this folder
    path: Option<Utf8PathBuf>,
    /// Add the diffs
    #[arg(long, short)]
    patch: bool,
    /// Only this many runs
    #[arg(long, short = 'n', value_name = "COUNT")]
    last: Option<usize>,
}

#[derive(Debug, clap::Args)]
pub struct UndoOptions {
    /// Its number in `reconcile log` [default: the last]
    run: Option<u64>,
    /// Show what would be taken back, writing nothing
    #[arg(long)]
    plan: bool,
}

#[derive(Debug, clap::Args)]
pub struct KeepOptions {
    /// The file that you changed
    path: Utf8PathBuf,
    /// Show the override, writing nothing
    #[arg(long)]
    plan: bool,
}

pub fn log(context: &Context, options: &LogOptions) -> Result<Status, Finding> {
    let Context { environment, selection, console } = context;
    let place = options.path.as_ref().map(|path| environment.expand(path.as_str()));
    let only = &selection.harness;
    let mut log = Log { entries: Vec::new(), patch: options.patch, findings: Vec::new() };
    for entry in History::in_state(&environment.state).entries()? {
        if Some(log.entries.len()) == options.last {
            break;
        }
        match entry {
            Ok(mut entry) => {
                entry.files.retain(|file| place.as_ref().is_none_or(|place| file.is_at(place)));
                entry.files.retain(|file| only.is_empty() || only.iter().any(|it| it.key() == file.harness));
                if !entry.files.is_empty() {
                    log.entries.push(entry);
                }
            }
            Err(finding) => log.findings.push(finding.level(Level::Warning)),
        }
    }
    if let Some(place) = place.filter(|place| log.entries.is_empty() && place.symlink_metadata().is_err()) {
        let finding = Finding::warning(Code::NotOurs, "there is no such file or folder");
        log.findings.push(finding.at(&place).help("check the path"));
    }
    Ok(console.print(&log.render(&console.voice)))
}

pub fn undo(context: &Context, options: &UndoOptions) -> Result<Status, Finding> {
    let mode = Mode::Undo { planned: options.plan };
    let Some(entry) = entry(&History::in_state(&context.environment.state), options.run)? else {
        return Ok(finish(context, Report::new(&Plan::default(), mode)));
    };
    // The run's own policy and project lead to the receipts that it wrote.
    let (mut environment, mut selection) = (context.environment.clone(), context.selection.clone());
    environment.project = entry.occasion.project.clone().unwrap_or(environment.project);
    selection.policy = entry.occasion.policy.clone().or(selection.policy);
    let run = Run::new(&environment, &selection, Purpose::Restore).map_err(|refusal| refusal.finding)?;
    let mut plan = run.undo(&entry, (!options.plan).then_some(PATIENCE));
    plan.list_receipts();
    Ok(finish(context, Report { heading: Some(headline(&entry)), ..Report::new(&plan, mode) }))
}

/// None if no run is named, and none is recorded.
fn entry(history: &History, named: Option<u64>) -> Result<Option<Entry>, Finding> {
    let ids = history.ids()?;
    if let Some(id) = named.filter(|id| !ids.contains(id)) {
        let help = format!(
            "`reconcile log` lists the runs; it keeps the last {MAX_ENTRIES}, up to {} MB",
            MAX_BYTES / MEGABYTE
        );
        return Err(Finding::error(Code::History, format!("the history has no run {id}")).help(help));
    }
    named.or(ids.first().copied()).map(|id| history.read(id)).transpose()
}

pub fn keep(context: &Context, options: &KeepOptions) -> Result<Status, Finding> {
    let run = start(context, Purpose::Converge)?;
    let path = context.environment.expand(options.path.as_str());
    let mut plan = keep::keep(&run, &path, (!options.plan).then_some(PATIENCE)).unwrap_or_else(Plan::failed);
    plan.list_receipts();
    let (heading, policy) = (Some(run.heading()), Some(run.choice.source.to_string()));
    Ok(finish(
        context,
        Report { heading, policy, ..Report::new(&plan, Mode::Keep { planned: options.plan }) },
    ))
}

pub fn pause(context: &Context) -> Result<Status, Finding> {
    let run = start(context, Purpose::Restore)?;
    let paused = |ledger: &Ledger| Memory { paused: true, ..ledger.memory.clone() };
    let mut plan = run.write(&[], run.occasion("pause"), &paused, PATIENCE);
    if let Some(failure) = plan.findings.pop() {
        return Err(failure);
    }
    let words = "Hooks change no file until the next `reconcile --apply`";
    let voice = &context.console.voice;
    if voice.format == Format::Text {
        return Ok(if voice.quiet { Status::Success } else { context.console.say(format!("{words}.\n")) });
    }
    plan.findings.push(Finding::note(Code::Paused, words));
    Ok(finish(context, Report::new(&plan, Mode::Apply)))
}

/// With [`Purpose::Restore`] no policy is loaded, so that a broken one is no obstacle.
fn start<'a>(context: &'a Context, purpose: Purpose) -> Result<Run<'a>, Finding> {
    Run::new(&context.environment, context.selection, purpose).map_err(|refusal| refusal.finding)
}

fn finish(context: &Context, report: Report) -> Status {
    let status = Status::of(&report.plan.findings, report.mode.failing_level());
    context.console.print(&report.render(&context.console.voice)).max(status)
}
