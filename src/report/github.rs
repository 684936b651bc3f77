//! The report as GitHub Actions annotations: one per edit and one per finding.

use camino::Utf8Path;

use super::{Mode, Report, Voice};
use crate::finding::{Finding, Level};
use crate::plan::Action;

pub fn render(report: &Report, voice: &Voice) -> String {
    let level = if matches!(report.mode, Mode::Check { .. }) { "error" } else { "notice" };
    let mut text = String::new();
    for change in &report.plan.changes {
        for edit in &change.edits {
            let verb = match edit.action {
                Action::Add => "add",
                Action::Remove => "remove",
                Action::Change => "change",
            };
            let message = format!("{verb} {}", voice.slot(&edit.slot));
            text +=
                &annotation(level, Some((&change.file.real, Some(edit.line))), &edit.rule, &message, voice);
        }
    }
    text.extend(report.plan.findings.iter().map(|found| finding(found, voice)));
    text
}

pub fn finding(finding: &Finding, voice: &Voice) -> String {
    let level = match finding.level {
        Level::Error | Level::Unmet => "error",
        Level::Warning => "warning",
        Level::Note => "notice",
    };
    let help = finding.help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
    let place = finding.path.as_deref().map(|path| (path, finding.line));
    annotation(level, place, finding.code, &(voice.masked(&finding.message) + &help), voice)
}

/// GitHub finds a file by its path in the checkout.
fn annotation(
    level: &str,
    place: Option<(&Utf8Path, Option<usize>)>,
    title: &str,
    message: &str,
    voice: &Voice,
) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place = place.map(|(path, line)| {
        let checkout =
            voice.cwd.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&voice.cwd);
        let path =
            path.strip_prefix(checkout).unwrap_or(path).as_str().replace(std::path::MAIN_SEPARATOR, "/");
        format!("file={},line={},", property(&path), line.unwrap_or(1))
    });
    format!("::{level} {}title={}::{}\n", place.unwrap_or_default(), property(title), data(message))
}
