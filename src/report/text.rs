//! The report for people. It is always styled; the stream strips that where it is not wanted.

use anstyle::{AnsiColor, Style};

use super::diff::{self, Kind};
use super::{IndexWork, Mode, Output, Progress, Report, Voice, snippet};
use crate::document::Slot;
use crate::engine::plan::{Action, Change, Reason};
use crate::engine::script;
use crate::system::finding::{Finding, Level, count};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();

pub fn render(report: &Report, voice: &Voice) -> Output {
    let plan = report.plan;
    let mut sections = Vec::new();
    let mut output = Output::default();
    if !voice.quiet {
        sections.extend(
            report.heading.as_ref().map(|heading| format!("{BOLD}{}{BOLD:#}\n", voice.plain(heading))),
        );
        sections.extend(plan.changes.iter().map(|change| file(change, report.mode, voice)));
        sections.extend(report.index.as_ref().map(|work| index(work, voice)));
    }
    for found in &plan.findings {
        match found.level {
            Level::Error => output.stderr.push_str(&finding(found, voice)),
            level if !voice.quiet || level <= report.mode.failing_level() => {
                sections.push(finding(found, voice))
            }
            _ => {}
        }
    }
    let drift = matches!(report.mode, Mode::Check { .. }) && !plan.changes.is_empty();
    sections.extend(summary(report).filter(|_| !voice.quiet || drift));
    output.stdout = sections.join("\n");
    output
}

pub(super) fn file(change: &Change, mode: Mode, voice: &Voice) -> String {
    let fate = match (change.file.document.exists(), change.document.exists()) {
        (false, _) => " (new file)",
        (_, false) => " (deleted)",
        _ => "",
    };
    let mut text = format!("{BOLD}{}{BOLD:#}{fate}\n", voice.plain(change.file.path.as_str()));
    let slots: Vec<_> = change.edits.iter().map(|edit| voice.plain(&voice.slot(&edit.slot))).collect();
    let width = slots.iter().map(|slot| slot.chars().count()).max().unwrap_or(0).clamp(40, 64);
    for (edit, slot) in change.edits.iter().zip(slots) {
        let (sign, style) = match edit.action {
            Action::Add => ('+', GREEN),
            Action::Remove => ('-', RED),
            Action::Change => ('~', YELLOW),
        };
        let why = if edit.reason == Reason::Prune { " (no longer wanted)" } else { "" };
        text += &format!(
            "  {style}{sign} {slot:width$}{style:#}  {DIM}{}{why}{DIM:#}\n",
            voice.plain(&edit.rule.to_string())
        );
    }
    // A script of ours is not for reading, unless it replaces someone else's. The JSON report has it.
    let is_script = [&change.document, &change.file.document]
        .iter()
        .all(|side| !side.exists() || script::is_ours(side.text()));
    let is_chosen = change.edits.iter().any(|edit| !edit.is_glue || edit.slot != Slot::File);
    if !mode.writes() && (is_chosen || !is_script) {
        for line in diff::lines(change, voice) {
            let style = match line.kind {
                Kind::Header => CYAN,
                Kind::Same => Style::new(),
                Kind::Removed => RED,
                Kind::Added => GREEN,
            };
            let shown = super::printable(line.text.trim_end_matches([' ', '\t', '\r']));
            text +=
                &if shown.is_empty() { "\n".to_owned() } else { format!("    {style}{shown}{style:#}\n") };
        }
    }
    text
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
