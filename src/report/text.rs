//! The report for people. It is always styled; the stream strips that where it is not wanted.

use anstyle::{AnsiColor, Style};

use super::edited::{self, Detail};
use super::{IndexWork, Mode, Output, Progress, Report, Voice, Welcome, snippet, tally};
use crate::system::finding::{Code, Finding, Level, count};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// A plan with more lines than fit on a screen ends with a tally.
const SCREEN: usize = 40;

const WELCOME: &str = "\
You have no policy yet, so this plan shows the default. It gives your agents CodeGraph's MCP tool, and
installs hooks that repair drift and look after a project's index at every session start.
To start your own, run `reconcile init`, or `reconcile export DIR` to write one from today's set-up.
";

pub fn render(report: &Report, voice: &Voice) -> Output {
    let plan = report.plan;
    let mut sections = Vec::new();
    let mut output = Output::default();
    let welcome = report.welcome.as_ref().filter(|_| !voice.quiet);
    let lacking = welcome.and_then(|welcome| welcome.lacking.as_ref());
    if !voice.quiet {
        sections.extend(opening(report.heading.as_deref(), welcome, voice));
        sections.extend(plan.changes.iter().map(|change| edited::file(change, detail(report), voice)));
        sections.extend(report.index.as_ref().map(|work| index(work, voice)));
    }
    let is_long = sections.iter().map(|section| section.lines().count() + 1).sum::<usize>() > SCREEN;
    let is_said = |found: &Finding| {
        found.code == Code::ProgramMissing && lacking.is_some_and(|lacking| lacking.program == found.program)
    };
    for found in plan.findings.iter().filter(|found| !is_said(found)) {
        match found.level {
            Level::Error => output.stderr.push_str(&finding(found, voice)),
            level if !voice.quiet || level <= report.mode.failing_level() => {
                sections.push(finding(found, voice))
            }
            _ => {}
        }
    }
    if is_long && plan.changes.len() > 1 {
        sections.push(tally::render(&plan.changes, voice));
    }
    if !voice.quiet && plan.changes.iter().any(|change| edited::is_summarised(change, detail(report), voice))
    {
        sections.push(format!("{DIM}Add --full to see the new files whole.{DIM:#}\n"));
    }
    let drift = matches!(report.mode, Mode::Check { .. }) && !plan.changes.is_empty();
    sections.extend(summary(report).filter(|_| !voice.quiet || drift));
    output.stdout = sections.join("\n");
    output
}

fn detail(report: &Report) -> Detail {
    match report.mode {
        mode if mode.writes() => Detail::Edits,
        Mode::Plan | Mode::Check { .. } if !report.is_review => Detail::Summary,
        _ => Detail::Diff,
    }
}

fn opening(heading: Option<&str>, welcome: Option<&Welcome>, voice: &Voice) -> Option<String> {
    let heading = format!("{BOLD}{}{BOLD:#}\n", voice.plain(heading?));
    let Some(welcome) = welcome else { return Some(heading) };
    let lacking = welcome.lacking.as_ref().map(|lacking| {
        let message =
            format!("CodeGraph is not installed, and the default policy needs it: {}", lacking.message);
        finding(
            &Finding::warning(lacking.code, message).help(lacking.help.clone().unwrap_or_default()),
            voice,
        ) + "\n"
    });
    Some(format!("{}{heading}{WELCOME}", lacking.unwrap_or_default()))
}

fn index(work: &IndexWork, voice: &Voice) -> String {
    let progress = match work.progress {
        Progress::Due => "due",
        Progress::Started => "started in the background",
        Progress::Running => "already running",
        Progress::Done => "done",
        Progress::Failed => "failed",
    };
    let mut text = format!("{BOLD}Index of {}{BOLD:#} ({progress})\n", voice.plain(work.root.as_str()));
    text.extend(work.steps.iter().map(|(_, words)| format!("  {CYAN}* {words}{CYAN:#}\n")));
    text
}

pub fn finding(finding: &Finding, voice: &Voice) -> String {
    let style = match finding.level {
        Level::Error | Level::Unmet => RED,
        Level::Warning => YELLOW,
        Level::Note => CYAN,
    }
    .bold();
    let place = match (&finding.path, finding.line) {
        (Some(path), Some(line)) if finding.snippets.is_empty() => format!("{path}:{line}: "),
        (Some(path), None) => format!("{path}: "),
        _ => String::new(),
    };
    let mut text = format!(
        "{style}{}:{style:#} {}{}\n",
        super::json::spelled(finding.level),
        voice.plain(&place),
        voice.words(&finding.message)
    );
    text.extend(
        finding.snippets.iter().map(|place| snippet::draw(place, &voice.plain(&place.name), voice.mask)),
    );
    if let Some(help) = &finding.help {
        text += &format!("  {BOLD}help:{BOLD:#} {}\n", voice.plain(&voice.command(help)));
    }
    text
}

fn summary(report: &Report) -> Option<String> {
    let plan = report.plan;
    let (errors, unmet) = (plan.count(Level::Error), plan.count(Level::Unmet));
    if errors > 0 && plan.changes.is_empty() && plan.right == 0 {
        return None;
    }
    let files = count(plan.changes.len(), "file");
    let mut parts = vec![match (report.mode, plan.changes.is_empty()) {
        (Mode::Restore | Mode::PlanRestore, true) => "Nothing to restore".to_owned(),
        (Mode::Undo { .. }, true) if unmet > 0 => "Nothing undone".to_owned(),
        (Mode::Undo { .. }, true) => "Nothing to undo".to_owned(),
        (Mode::Keep { .. }, true) if unmet > 0 => "Nothing kept".to_owned(),
        (Mode::Keep { .. }, true) => {
            "Nothing to keep: the policy overrules no change of yours here".to_owned()
        }
        (Mode::Undo { planned: true } | Mode::Keep { planned: true }, _) => format!("{files} to change"),
        (Mode::Undo { .. } | Mode::Keep { .. }, _) => format!("{files} changed"),
        (_, true) => format!("Nothing to change, {} already right", count(plan.right, "file")),
        (Mode::Restore, _) => format!("{files} restored"),
        (Mode::PlanRestore, _) => format!("{files} to restore"),
        (Mode::Apply, _) => format!("{files} changed, {} already right", plan.right),
        (Mode::Plan | Mode::Trust | Mode::Check { .. }, _) => {
            format!("{files} to change, {} already right", plan.right)
        }
    }];
    parts.extend((unmet > 0).then(|| format!("{unmet} unmet")));
    parts.extend((errors > 0).then(|| count(errors, "error")));
    let next = match report.mode {
        _ if plan.changes.is_empty() => "",
        Mode::Undo { planned: true } | Mode::Keep { planned: true } => " Run again without `--plan`.",
        // Only a policy belongs to no harness, and undoing its change holds nothing.
        Mode::Undo { .. } if plan.changes.iter().all(|change| !change.harness.is_empty()) => {
            " Hooks leave this alone until the next `reconcile --apply`."
        }
        _ if report.mode.writes() => "",
        Mode::Trust => "",
        Mode::PlanRestore if report.has_options => " Run again without `--plan`.",
        _ if report.has_options => " Run `reconcile --apply` with the same options.",
        Mode::PlanRestore => " Run `reconcile --restore`.",
        _ => " Run `reconcile --apply`.",
    };
    Some(format!("{}.{next}\n", parts.join(", ")))
}
