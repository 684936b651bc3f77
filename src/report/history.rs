//! `log` and `explain`, as text or JSON.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use schemars::JsonSchema;
use serde::Serialize;

use super::edited::{self, Detail};
use super::json::{self, FORMAT_VERSION};
use super::text::{self, BOLD, DIM};
use super::{Format, Output, Voice, github};
use crate::document::Slot;
use crate::engine::history::{Changed, Entry};
use crate::system::finding::{Finding, Level, RuleId};

pub struct Log {
    /// Newest first.
    pub entries: Vec<Entry>,
    pub patch: bool,
    pub findings: Vec<Finding>,
}

/// What `reconcile log --format json` prints.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "reconcile log")]
pub struct JsonLog {
    format_version: u32,
    /// Newest first.
    runs: Vec<LoggedRun>,
    findings: Vec<json::Finding>,
}

#[derive(Serialize, JsonSchema)]
struct LoggedRun {
    /// What `reconcile undo` takes.
    id: String,
    /// RFC 3339, in UTC.
    time: String,
    /// "typed", or "hook" and the harness, such as "hook claude".
    trigger: String,
    /// apply, restore, undo, keep or "index adopt".
    command: String,
    /// The id of the run that an undo took back.
    undoes: Option<String>,
    /// The user's policy; null for "index adopt".
    policy: Option<String>,
    /// The commit of each repository that a policy came from.
    pins: BTreeMap<String, String>,
    changes: Vec<LoggedChange>,
}

#[derive(Serialize, JsonSchema)]
struct LoggedChange {
    /// Absolute, as the harness knows it.
    path: String,
    /// Empty for a policy that `keep` wrote.
    harness: String,
    edits: Vec<json::Edit>,
    /// As in a plan. Null without --patch, and for a file that was too large to keep.
    diff: Option<String>,
    /// true if the diff is between excerpts of a large file, and so does not apply to it.
    excerpt: bool,
}

impl Log {
    pub fn render(&self, voice: &Voice) -> Output {
        if voice.format == Format::Json {
            let runs = self.entries.iter().map(|entry| self.json_run(entry, voice)).collect();
            let findings = json::Finding::all(&self.findings, voice);
            return json::pretty(&JsonLog { format_version: FORMAT_VERSION, runs, findings }).into();
        }
        let mut sections: Vec<_> = self.entries.iter().map(|entry| self.text_run(entry, voice)).collect();
        if sections.is_empty() {
            sections.push("No run is recorded.\n".to_owned());
        }
        with_findings(sections.join("\n"), &self.findings, voice)
    }

    fn json_run(&self, entry: &Entry, voice: &Voice) -> LoggedRun {
        let change = |file: &Changed| {
            let json::Change { path, harness, edits, diff } = json::change(&file.to_change(), voice);
            let diff = (self.patch && file.content.is_some()).then_some(diff);
            LoggedChange { path, harness, edits, diff, excerpt: is_excerpt(file) }
        };
        let occasion = &entry.occasion;
        LoggedRun {
            id: entry.id.to_string(),
            time: entry.time.clone(),
            trigger: trigger(entry),
            command: occasion.command.clone(),
            undoes: occasion.undoes.map(|id| id.to_string()),
            policy: occasion.policy.clone(),
            pins: occasion.pins.iter().map(|(name, commit)| (voice.command(name), commit.clone())).collect(),
            changes: entry.files.iter().map(change).collect(),
        }
    }

    fn text_run(&self, entry: &Entry, voice: &Voice) -> String {
        let mut text = format!("{BOLD}{}{BOLD:#}\n", voice.plain(&headline(entry)));
        if let Some(policy) = &entry.occasion.policy {
            text += &format!("{DIM}Policy: {}{DIM:#}\n", voice.plain(policy));
        }
        for (repository, commit) in &entry.occasion.pins {
            let pin = format!("{} at {}", voice.command(repository), commit.get(..12).unwrap_or(commit));
            text += &format!("{DIM}Pin: {}{DIM:#}\n", voice.plain(&pin));
        }
        for file in &entry.files {
            text += &edited::file(
                &file.to_change(),
                if self.patch { Detail::Diff } else { Detail::Edits },
                voice,
            );
            if self.patch && file.content.is_none() {
                text += &format!("    {DIM}(too large to keep){DIM:#}\n");
            } else if self.patch && is_excerpt(file) {
                text += &format!("    {DIM}(an excerpt of a large file){DIM:#}\n");
            }
        }
        text
    }
}

fn is_excerpt(file: &Changed) -> bool {
    file.content.as_ref().is_some_and(|content| content.excerpt)
}

fn trigger(entry: &Entry) -> String {
    entry.occasion.hook.as_ref().map_or_else(|| "typed".to_owned(), |harness| format!("hook {harness}"))
}

/// A run in one line.
pub fn headline(entry: &Entry) -> String {
    let undone = entry.occasion.undoes.map(|id| format!(" of run {id}")).unwrap_or_default();
    format!("Run {}, {}: {}{undone} ({})", entry.id, entry.time, entry.occasion.command, trigger(entry))
}

fn with_findings(stdout: String, findings: &[Finding], voice: &Voice) -> Output {
    let mut output = Output::from(if voice.is_chatty() { stdout } else { String::new() });
    for finding in findings.iter().filter(|finding| !voice.quiet || finding.level == Level::Error) {
        match voice.format {
            Format::Github => output.stdout += &github::finding(finding, voice),
            _ => output.stderr += &text::finding(finding, voice),
        }
    }
    output
}

/// What is ours in one file.
pub struct Explanation {
    pub path: Utf8PathBuf,
    pub slots: Vec<Explained>,
    pub findings: Vec<Finding>,
}

pub struct Explained {
    pub slot: Slot,
    pub rule: RuleId,
    pub state: SlotState,
    /// Earliest first. None if the rule is deleted.
    pub layers: Vec<String>,
    /// The id and the headline of the run that wrote it.
    pub run: Option<(u64, String)>,
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SlotState {
    /// It holds what reconcile wrote.
    Written,
    /// reconcile took it out.
    Removed,
    /// Someone has changed it since.
    Changed,
    /// It was taken back, and hooks leave it alone.
    Held,
}

/// What `reconcile explain --format json` prints.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "reconcile explanation")]
pub struct JsonExplanation {
    format_version: u32,
    path: String,
    slots: Vec<JsonSlot>,
    findings: Vec<json::Finding>,
}

#[derive(Serialize, JsonSchema)]
struct JsonSlot {
    /// The slot, in words.
    slot: String,
    state: SlotState,
    rule: String,
    /// The policies that speak of the rule, earliest first. Empty if it is not in force.
    layers: Vec<String>,
    /// The id of the run that wrote the slot; null if the history does not have it.
    run: Option<String>,
}

impl Explanation {
    pub fn render(&self, voice: &Voice) -> Output {
        if voice.format == Format::Json {
            let slot = |explained: &Explained| JsonSlot {
                slot: voice.slot(&explained.slot),
                state: explained.state,
                rule: explained.rule.to_string(),
                layers: explained.layers.iter().map(|layer| voice.command(layer)).collect(),
                run: explained.run.as_ref().map(|(id, _)| id.to_string()),
            };
            let report = JsonExplanation {
                format_version: FORMAT_VERSION,
                path: self.path.to_string(),
                slots: self.slots.iter().map(slot).collect(),
                findings: json::Finding::all(&self.findings, voice),
            };
            return json::pretty(&report).into();
        }
        let mut text = format!("{BOLD}{}{BOLD:#}\n", voice.plain(self.path.as_str()));
        for Explained { slot, rule, state, layers, run } in &self.slots {
            let origin = match layers.as_slice() {
                [] => format!("{rule}, which is not in force"),
                layers => format!("{rule}, from {}", voice.command(&layers.join(", then "))),
            };
            let run = run.as_ref().map_or("Not in the history", |(_, headline)| headline);
            text += &format!("  {} ({})\n", voice.plain(&voice.slot(slot)), json::spelled(state));
            text += &format!("    {DIM}{}\n    {}{DIM:#}\n", voice.plain(&origin), voice.plain(run));
        }
        if self.slots.is_empty() {
            text += "  Nothing here is reconcile's.\n";
        }
        with_findings(text, &self.findings, voice)
    }
}
