//! The doctor's diagnosis as a table, JSON or annotations.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::text::{self, BOLD, DIM, GREEN, RED};
use super::{Format, Output, Voice, github, json};
use crate::doctor::{Diagnosis, Verdict};
use crate::policy::Choice;
use crate::system::finding::{Code, Finding, Level, count};

pub struct DoctorReport<'a> {
    pub diagnosis: &'a Diagnosis,
    pub choice: Option<&'a Choice>,
}

/// What `reconcile doctor --format json` prints.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "reconcile doctor report")]
pub struct JsonDiagnosis {
    format_version: u32,
    /// The user's policy; null if the run stopped before choosing one.
    policy: Option<String>,
    /// Sorted by harness, in the order that --help lists them, then by profile, agent and tool.
    offers: Vec<Offer>,
    /// What is not the cause of any offer. Sorted by level, then by place.
    findings: Vec<json::Finding>,
}

/// One MCP tool that the policy grants to one agent.
#[derive(Serialize, JsonSchema)]
struct Offer {
    harness: &'static str,
    /// The DSH profile; null for the other harnesses.
    profile: Option<String>,
    /// null for the main session.
    agent: Option<String>,
    /// As the policy spells it.
    tool: String,
    offered: bool,
    /// Why the tool is not offered; null if it is.
    cause: Option<json::Finding>,
}

/// Each cause once, in the order of the table.
struct Causes<'a>(IndexMap<String, &'a Finding>);

impl<'a> Causes<'a> {
    fn of(verdicts: &'a [Verdict]) -> Self {
        let causes = verdicts.iter().filter_map(|verdict| verdict.cause.as_ref());
        Self(causes.map(|cause| (Self::key(cause), cause)).collect())
    }

    fn key(cause: &Finding) -> String {
        format!("{:?}", (cause.code, &cause.path, cause.line, &cause.message, &cause.help))
    }

    fn number(&self, cause: &Finding) -> usize {
        self.0.get_index_of(&Self::key(cause)).map_or(0, |index| index + 1)
    }
}

impl DoctorReport<'_> {
    pub fn render(&self, voice: &Voice) -> Output {
        let Diagnosis { verdicts, findings } = self.diagnosis;
        match voice.format {
            Format::Text => self.text(voice),
            Format::Json => self.json(voice).into(),
            Format::Github => {
                // GitHub shows only the first ten.
                let mut all: Vec<_> = findings.iter().chain(Causes::of(verdicts).0.into_values()).collect();
                all.sort_by_key(|finding| finding.level);
                all.into_iter().map(|finding| github::finding(finding, voice)).collect::<String>().into()
            }
        }
    }

    fn json(&self, voice: &Voice) -> String {
        let offer = |verdict: &Verdict| Offer {
            harness: verdict.place.harness.key(),
            profile: verdict.place.profile.clone(),
            agent: verdict.place.agent.clone(),
            tool: verdict.place.tool.clone(),
            offered: verdict.cause.is_none(),
            cause: verdict.cause.as_ref().map(|cause| json::Finding::new(cause, voice)),
        };
        json::pretty(&JsonDiagnosis {
            format_version: json::FORMAT_VERSION,
            policy: self.choice.map(|choice| choice.source.to_string()),
            offers: self.diagnosis.verdicts.iter().map(offer).collect(),
            findings: json::Finding::all(&self.diagnosis.findings, voice),
        })
    }

    fn text(&self, voice: &Voice) -> Output {
        let Diagnosis { verdicts, findings } = self.diagnosis;
        let causes = Causes::of(verdicts);
        let (errors, remarks): (Vec<_>, Vec<_>) =
            findings.iter().partition(|found| found.level == Level::Error);
        let mut sections = Vec::new();
        if !voice.quiet {
            let heading = |choice| format!("{BOLD}{}{BOLD:#}\n", voice.plain(&format!("Policy: {choice}")));
            sections.extend(self.choice.map(heading));
        }
        let rows: Vec<_> =
            verdicts.iter().filter(|verdict| !voice.quiet || verdict.cause.is_some()).collect();
        sections.extend((!rows.is_empty()).then(|| table(&rows, &causes, voice)));
        sections.extend(causes.0.values().map(|cause| explanation(causes.number(cause), cause, voice)));
        if !voice.quiet {
            sections.extend(remarks.iter().map(|found| text::finding(found, voice)));
            sections.extend((errors.is_empty() || !verdicts.is_empty()).then(|| self.summary()));
        }
        Output {
            stdout: sections.join("\n"),
            stderr: errors.iter().map(|found| text::finding(found, voice)).collect(),
        }
    }

    fn summary(&self) -> String {
        let Diagnosis { verdicts, findings } = self.diagnosis;
        let offered = verdicts.iter().filter(|verdict| verdict.cause.is_none()).count();
        match verdicts.len() {
            0 if findings.iter().any(|finding| finding.code == Code::NoHarness) => {
                "Nothing to examine.\n".to_owned()
            }
            0 => "The policy grants no MCP tool to any agent here.\n".to_owned(),
            all => format!("{offered} of {} offered.\n", count(all, "granted tool")),
        }
    }
}

fn table(verdicts: &[&Verdict], causes: &Causes, voice: &Voice) -> String {
    let cells = |verdict: &Verdict| {
        let profile = verdict.place.profile.as_deref().unwrap_or("-");
        let agent = verdict.place.agent.as_deref().unwrap_or("(main session)");
        [verdict.place.harness.key(), profile, agent, &verdict.place.tool].map(|cell| voice.plain(cell))
    };
    let titles = ["HARNESS", "PROFILE", "AGENT", "TOOL"].map(str::to_owned);
    let rows: Vec<_> = verdicts.iter().map(|verdict| cells(verdict)).collect();
    let has_profiles = verdicts.iter().any(|verdict| verdict.place.profile.is_some());
    let width = |column: usize| rows.iter().chain([&titles]).map(|row| row[column].chars().count()).max();
    let columns: Vec<_> = (0..titles.len())
        .filter(|&column| column != 1 || has_profiles)
        .map(|column| (column, width(column).unwrap_or(0).min(80)))
        .collect();
    let line = |row: &[String; 4]| -> String {
        columns.iter().map(|&(column, width)| format!("{:width$}  ", row[column])).collect()
    };
    let mut text = format!("{DIM}{}OFFERED{DIM:#}\n", line(&titles));
    for (row, verdict) in rows.iter().zip(verdicts) {
        text += &match &verdict.cause {
            None => format!("{}{GREEN}yes{GREEN:#}\n", line(row)),
            Some(cause) => format!("{}{RED}no [{}]{RED:#}\n", line(row), causes.number(cause)),
        };
    }
    text
}

fn explanation(number: usize, cause: &Finding, voice: &Voice) -> String {
    let label = format!("[{number}]");
    let indent = " ".repeat(label.len());
    let mut text = format!("{RED}{label}{RED:#} {}\n", voice.words(&cause.message));
    if let Some(place) = cause.place() {
        text += &format!("{indent} {BOLD}file:{BOLD:#} {}\n", voice.plain(&place));
    }
    if let Some(help) = &cause.help {
        text += &format!("{indent} {BOLD}help:{BOLD:#} {}\n", voice.plain(help));
    }
    text
}
