//! The doctor's diagnosis as a table, JSON or annotations.

use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::Serialize;

use super::text::{self, BOLD, DIM, GREEN, RED, YELLOW};
use super::{Format, Output, Voice, github, json};
use crate::doctor::live::{self, Evidence};
use crate::doctor::{Diagnosis, Verdict};
use crate::harness::offers::Answer;
use crate::policy::Choice;
use crate::system::finding::{Code, Finding, Level, all_of, count};

pub struct DoctorReport<'a> {
    pub diagnosis: &'a Diagnosis,
    pub choice: Option<&'a Choice>,
    pub is_live: bool,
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
    /// Sorted like `offers`.
    withheld: Vec<Withheld>,
    /// Those that answered `--live`, sorted like `offers`.
    sessions: Vec<Session>,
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
    /// false if the tool is known not to be offered.
    offered: bool,
    /// false if the verdict is "unknown".
    certain: bool,
    /// Why the tool is not offered; null if it is.
    cause: Option<json::Finding>,
    /// Why the verdict is "unknown"; null if it is certain.
    doubt: Option<json::Finding>,
    /// Whether `--live` had the answer from the harness itself.
    observed: bool,
    /// Whether the files had said the opposite of what was observed.
    differed: bool,
}

/// One tool that the policy removes from one agent, or hides.
#[derive(Serialize, JsonSchema)]
struct Withheld {
    harness: &'static str,
    /// The DSH profile; null for the other harnesses.
    profile: Option<String>,
    /// null for the main session.
    agent: Option<String>,
    /// A name or a glob, as the policy spells it. `*` stands for all that a `tools.exactly` leaves out.
    tool: String,
    /// What `tool` covers, and the policy gives all the same.
    except: Vec<String>,
    /// false if the tool is known not to be offered.
    offered: bool,
    /// false if the verdict is "unknown".
    certain: bool,
    /// Why the tool is certainly still offered; otherwise null.
    cause: Option<json::Finding>,
    /// Why the verdict is "unknown"; null if it is certain.
    doubt: Option<json::Finding>,
    /// Whether `--live` had the answer from the harness itself.
    observed: bool,
    /// Whether the files had said the opposite of what was observed.
    differed: bool,
}

/// All the tools in the first request of one session.
#[derive(Serialize, JsonSchema)]
struct Session {
    harness: &'static str,
    /// The DSH profile; null for the other harnesses.
    profile: Option<String>,
    /// null for the main session.
    agent: Option<String>,
    /// Sorted, as the harness spells them.
    tools: Vec<String>,
    /// Those that the model is told of, and gets by searching.
    deferred: Vec<String>,
}

impl Session {
    fn new(session: &live::Session) -> Self {
        Self {
            harness: session.harness.key(),
            profile: session.profile.clone(),
            agent: session.agent.clone(),
            tools: session.offered.loaded.iter().cloned().collect(),
            deferred: session.offered.deferred.iter().cloned().collect(),
        }
    }
}

/// The last two titles of a table, and its words for a row that is as the policy wants and one that is not.
struct Wording {
    titles: [&'static str; 2],
    met: &'static str,
    unmet: &'static str,
}

const GRANTED: Wording = Wording { titles: ["TOOL", "OFFERED"], met: "yes", unmet: "no" };
const WITHHELD: Wording = Wording { titles: ["WITHHELD TOOL", "STILL OFFERED"], met: "no", unmet: "yes" };

/// Each cause and each doubt once, in the order of the tables.
struct Causes<'a>(IndexMap<String, &'a Finding>);

impl<'a> Causes<'a> {
    fn of(diagnosis: &'a Diagnosis) -> Self {
        let causes = diagnosis.answers().filter_map(Answer::finding);
        Self(causes.map(|cause| (Self::key(cause), cause)).collect())
    }

    fn key(cause: &Finding) -> String {
        format!("{:?}", (cause.code, &cause.path, cause.line, &cause.message, &cause.help))
    }

    /// Whether the finding says what a doubt does, and would only repeat it.
    fn hold(&self, finding: &Finding) -> bool {
        self.0.values().any(|known| known.message == finding.message && known.path == finding.path)
    }

    fn number(&self, cause: &Finding) -> usize {
        self.0.get_index_of(&Self::key(cause)).map_or(0, |index| index + 1)
    }
}

impl DoctorReport<'_> {
    pub fn render(&self, voice: &Voice) -> Output {
        match voice.format {
            Format::Text => self.text(voice),
            Format::Json => self.json(voice).into(),
            Format::Github => {
                // GitHub shows only the first ten.
                let causes = Causes::of(self.diagnosis);
                let findings = self.diagnosis.findings.iter().filter(|finding| !causes.hold(finding));
                let mut all: Vec<_> = findings.chain(causes.0.values().copied()).collect();
                all.sort_by_key(|finding| finding.level);
                all.into_iter().map(|finding| github::finding(finding, voice)).collect::<String>().into()
            }
        }
    }

    fn json(&self, voice: &Voice) -> String {
        let finding = |found: Option<&Finding>| found.map(|found| json::Finding::new(found, voice));
        let offer = |verdict: &Verdict| Offer {
            harness: verdict.place.harness.key(),
            profile: verdict.place.profile.clone(),
            agent: verdict.place.agent.clone(),
            tool: verdict.place.tool.clone(),
            offered: verdict.answer.cause().is_none(),
            certain: verdict.answer.doubt().is_none(),
            cause: finding(verdict.answer.cause()),
            doubt: finding(verdict.answer.doubt()),
            observed: verdict.evidence != Evidence::Files,
            differed: verdict.evidence == Evidence::Differed,
        };
        let withheld = |verdict: &Verdict| Withheld {
            harness: verdict.place.harness.key(),
            profile: verdict.place.profile.clone(),
            agent: verdict.place.agent.clone(),
            tool: verdict.place.tool.clone(),
            except: verdict.spared.clone(),
            offered: verdict.answer.finding().is_some(),
            certain: verdict.answer.doubt().is_none(),
            cause: finding(verdict.answer.cause()),
            doubt: finding(verdict.answer.doubt()),
            observed: verdict.evidence != Evidence::Files,
            differed: verdict.evidence == Evidence::Differed,
        };
        json::pretty(&JsonDiagnosis {
            format_version: json::FORMAT_VERSION,
            policy: self.choice.map(|choice| choice.source.to_string()),
            offers: self.diagnosis.verdicts.iter().map(offer).collect(),
            withheld: self.diagnosis.withheld.iter().map(withheld).collect(),
            sessions: self.diagnosis.sessions.iter().map(Session::new).collect(),
            findings: json::Finding::all(&self.diagnosis.findings, voice),
        })
    }

    fn text(&self, voice: &Voice) -> Output {
        let Diagnosis { verdicts, withheld, findings, .. } = self.diagnosis;
        let causes = Causes::of(self.diagnosis);
        let (errors, remarks): (Vec<_>, Vec<_>) =
            findings.iter().partition(|found| found.level == Level::Error);
        let mut sections = Vec::new();
        if !voice.quiet {
            let heading = |choice| format!("{BOLD}{}{BOLD:#}\n", voice.plain(&format!("Policy: {choice}")));
            sections.extend(self.choice.map(heading));
        }
        for (verdicts, wording) in [(verdicts, &GRANTED), (withheld, &WITHHELD)] {
            let rows: Vec<_> = verdicts
                .iter()
                .filter(|verdict| !voice.quiet || verdict.answer.finding().is_some())
                .collect();
            sections.extend((!rows.is_empty()).then(|| table(&rows, wording, &causes, self.is_live, voice)));
        }
        sections.extend(causes.0.values().map(|cause| explanation(causes.number(cause), cause, voice)));
        if !voice.quiet {
            let remarks = remarks.iter().filter(|found| !causes.hold(found));
            sections.extend(remarks.map(|found| text::finding(found, voice)));
            sections.extend((errors.is_empty() || !verdicts.is_empty()).then(|| self.summary()));
        }
        Output {
            stdout: sections.join("\n"),
            stderr: errors.iter().map(|found| text::finding(found, voice)).collect(),
        }
    }

    fn summary(&self) -> String {
        let Diagnosis { verdicts, withheld, findings, .. } = self.diagnosis;
        let mut summary = match verdicts.len() {
            0 if findings.iter().any(|finding| finding.code == Code::NoHarness) => {
                "Nothing to examine.\n".to_owned()
            }
            0 => "The policy grants no MCP tool to any agent here. A server has rows once its rule has \
                  `exposure = \"direct\"`, or an agent's `tools.add` names one of its tools.\n"
                .to_owned(),
            _ => tally(verdicts, "granted tool", "offered"),
        };
        if !withheld.is_empty() {
            summary += &tally(withheld, "withheld tool", "out of reach");
        }
        let sessions = &self.diagnosis.sessions;
        if !sessions.is_empty() {
            let titles: IndexSet<_> = sessions.iter().map(|session| session.harness.title()).collect();
            let titles = all_of(&Vec::from_iter(titles));
            summary += &format!("{} of {titles} answered live.\n", count(sessions.len(), "session"));
        }
        summary
    }
}

fn tally(verdicts: &[Verdict], noun: &str, as_wanted: &str) -> String {
    let met = verdicts.iter().filter(|verdict| verdict.answer.finding().is_none()).count();
    let all = count(verdicts.len(), noun);
    match verdicts.iter().filter(|verdict| verdict.answer.doubt().is_some()).count() {
        0 => format!("{met} of {all} {as_wanted}.\n"),
        unknown => format!("{met} of {all} {as_wanted}, {unknown} unknown.\n"),
    }
}

fn table(verdicts: &[&Verdict], wording: &Wording, causes: &Causes, is_live: bool, voice: &Voice) -> String {
    let cells = |verdict: &Verdict| {
        let profile = verdict.place.profile.as_deref().unwrap_or("-");
        let agent = verdict.place.agent.as_deref().unwrap_or("(main session)");
        let mut tool = verdict.place.tool.clone();
        if !verdict.spared.is_empty() {
            tool += &format!(" (but for {})", count(verdict.spared.len(), "grant"));
        }
        [verdict.place.harness.key(), profile, agent, &tool].map(|cell| voice.plain(cell))
    };
    let Wording { titles: [tool_title, last_title], met, unmet } = wording;
    let titles = ["HARNESS", "PROFILE", "AGENT", tool_title].map(str::to_owned);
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
    let mut text = format!("{DIM}{}{last_title}{DIM:#}\n", line(&titles));
    for (row, verdict) in rows.iter().zip(verdicts) {
        let answer = match &verdict.answer {
            Answer::Met => format!("{GREEN}{met}{GREEN:#}"),
            Answer::Unmet(cause) => format!("{RED}{unmet} [{}]{RED:#}", causes.number(cause)),
            Answer::Unknown(doubt) => format!("{YELLOW}unknown [{}]{YELLOW:#}", causes.number(doubt)),
        };
        let remark = match verdict.evidence {
            Evidence::Differed => " (the files say otherwise)",
            Evidence::Files if is_live && verdict.answer.doubt().is_none() => " (from the files)",
            Evidence::Files | Evidence::Observed => "",
        };
        text += &format!("{}{answer}{remark}\n", line(row));
    }
    text
}

fn explanation(number: usize, cause: &Finding, voice: &Voice) -> String {
    let label = format!("[{number}]");
    let indent = " ".repeat(label.len());
    let colour = if cause.level == Level::Warning { YELLOW } else { RED };
    let mut text = format!("{colour}{label}{colour:#} {}\n", voice.words(&cause.message));
    if let Some(place) = cause.place() {
        text += &format!("{indent} {BOLD}file:{BOLD:#} {}\n", voice.plain(&place));
    }
    if let Some(help) = &cause.help {
        text += &format!("{indent} {BOLD}help:{BOLD:#} {}\n", voice.plain(help));
    }
    text
}
