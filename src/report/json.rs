//! The report for programs. It has types of its own, so that the engine's can change freely.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Progress, Report, Voice, diff, escape};
use crate::engine::plan::{self, Action, Reason};
use crate::system::finding::{self, Level};

/// Raised only when a field goes away or changes its meaning.
pub const FORMAT_VERSION: u32 = 1;

/// What `reconcile --format json` prints for --plan, --apply, --check and --restore.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "reconcile report")]
pub struct JsonReport {
    format_version: u32,
    /// The user's policy; null for a restore, or if the run stopped before choosing one.
    policy: Option<String>,
    /// true if the changes were made, false if they are only planned.
    applied: bool,
    /// Sorted by path.
    changes: Vec<Change>,
    /// How many files the rules cover that need no change.
    unchanged: usize,
    /// The index work that is due; null if there is none. It is never drift.
    index: Option<Index>,
    /// Sorted by level, then by place.
    findings: Vec<Finding>,
}

#[derive(Serialize, JsonSchema)]
struct Index {
    /// The root of the project that the index covers.
    root: String,
    /// In order, of create, repair, sync and warm.
    steps: Vec<&'static str>,
    progress: Progress,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Change {
    /// Absolute, as the harness knows it.
    pub path: String,
    pub harness: String,
    pub edits: Vec<Edit>,
    /// A unified diff. It applies only with --show-secrets: otherwise values are masked or left out.
    pub diff: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Edit {
    action: Action,
    /// The slot, in words.
    slot: String,
    rule: String,
    reason: Reason,
    /// In the file before the change, counted from 1.
    line: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Finding {
    level: Level,
    /// Stable across releases.
    code: &'static str,
    message: String,
    help: Option<String>,
    path: Option<String>,
    line: Option<usize>,
    harness: Option<String>,
    rule: Option<String>,
}

impl Finding {
    pub fn all<'a>(findings: impl IntoIterator<Item = &'a finding::Finding>, voice: &Voice) -> Vec<Self> {
        findings.into_iter().map(|finding| Self::new(finding, voice)).collect()
    }

    pub fn new(finding: &finding::Finding, voice: &Voice) -> Self {
        Self {
            level: finding.level,
            code: finding.code.key(),
            message: voice.masked(&finding.message),
            help: finding.help.as_deref().map(|help| voice.command(help)),
            path: finding.path.as_ref().map(ToString::to_string),
            line: finding.line,
            harness: finding.harness.clone(),
            rule: finding.rule.as_ref().map(ToString::to_string),
        }
    }
}

impl JsonReport {
    pub fn new(report: &Report, voice: &Voice) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            policy: report.policy.clone(),
            applied: report.mode.writes(),
            changes: report.plan.changes.iter().map(|planned| change(planned, voice)).collect(),
            unchanged: report.plan.right,
            index: report.index.as_ref().map(|work| Index {
                root: work.root.to_string(),
                steps: work.steps.iter().map(|(name, _)| *name).collect(),
                progress: work.progress,
            }),
            findings: Finding::all(&report.plan.findings, voice),
        }
    }
}

pub fn render(report: &Report, voice: &Voice) -> String {
    pretty(&JsonReport::new(report, voice))
}

/// A variant's name as serde spells it, which is also its name in text.
pub fn spelled(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}

pub fn pretty(value: &impl Serialize) -> String {
    escape::in_json(&serde_json::to_string_pretty(value).unwrap_or_default()) + "\n"
}

pub(super) fn change(change: &plan::Change, voice: &Voice) -> Change {
    let path = change.file.path.as_str();
    let name = |exists: bool| if exists { super::printable(path) } else { "/dev/null".to_owned() };
    let mut diff =
        format!("--- {}\n+++ {}\n", name(change.file.document.exists()), name(change.document.exists()));
    diff.extend(diff::lines(change, voice).into_iter().map(|line| line.text + "\n"));
    let edit = |edit: &plan::Edit| Edit {
        action: edit.action,
        slot: voice.slot(&edit.slot),
        rule: edit.rule.to_string(),
        reason: edit.reason,
        line: edit.line,
    };
    Change {
        path: path.to_owned(),
        harness: change.harness.clone(),
        edits: change.edits.iter().map(edit).collect(),
        diff,
    }
}
