//! The report as GitHub Actions annotations: one per finding, then one per edit.

use camino::{Utf8Path, Utf8PathBuf};

use super::json::spelled;
use super::{Mode, Report, Voice, printable};
use crate::engine::plan::Reason;
use crate::system::finding::{Finding, Level};
use crate::system::{disk, git};

pub fn render(report: &Report, voice: &Voice) -> String {
    let fails = matches!(report.mode, Mode::Check { .. });
    let level = if fails { "error" } else { "notice" };
    // GitHub shows only the first ten of each level, and an error matters more than a tenth edit.
    let is_said = |found: &&Finding| !voice.quiet || found.level <= report.mode.failing_level();
    let mut text: String =
        report.plan.findings.iter().filter(is_said).map(|found| finding(found, voice)).collect();
    for change in report.plan.changes.iter().filter(|_| fails || !voice.quiet) {
        // What is appended has no line yet, and GitHub shows nothing past the last one.
        let last = change.file.text().lines().count().max(1);
        for edit in &change.edits {
            let why = if edit.reason == Reason::Prune { " (no longer wanted)" } else { "" };
            let message = format!("{} {}{why}", spelled(edit.action), voice.slot(&edit.slot));
            let place = (&*change.file.path, Some(edit.line.min(last)));
            text += &annotation(level, Some(place), &edit.rule.to_string(), &message, voice);
        }
    }
    text
}

pub fn finding(finding: &Finding, voice: &Voice) -> String {
    let level = match finding.level {
        Level::Error | Level::Unmet => "error",
        Level::Warning => "warning",
        Level::Note => "notice",
    };
    let help =
        finding.help.as_ref().map(|help| format!("\nhelp: {}", voice.command(help))).unwrap_or_default();
    let place = finding.path.as_deref().map(|path| (path, finding.line));
    annotation(level, place, finding.code.key(), &(voice.masked(&finding.message) + &help), voice)
}

fn annotation(
    level: &str,
    place: Option<(&Utf8Path, Option<usize>)>,
    title: &str,
    message: &str,
    voice: &Voice,
) -> String {
    let data = |text: &str| printable(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"));
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place = place.map(|(path, line)| {
        let path = in_checkout(path, &voice.cwd).as_str().replace(std::path::MAIN_SEPARATOR, "/");
        format!("file={},line={},", property(&path), line.unwrap_or(1))
    });
    format!("::{level} {}title={}::{}\n", place.unwrap_or_default(), property(title), data(message))
}

/// GitHub finds a file by its path in the repository, and only a link's target has lines. The
/// checkout is the one that the command runs in, else the file's own, else the working directory.
fn in_checkout(path: &Utf8Path, cwd: &Utf8Path) -> Utf8PathBuf {
    let real = disk::canonical(path);
    let mut roots = [git::top(cwd), git::top(&real), Some(cwd)].into_iter().flatten();
    let inside = roots.find_map(|root| real.strip_prefix(root).or(path.strip_prefix(root)).ok());
    inside.unwrap_or(path).to_owned()
}
