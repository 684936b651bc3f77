//! What came of each brief, as text, JSON or annotations.

use camino::Utf8PathBuf;
use schemars::JsonSchema;
use serde::Serialize;

use super::gate::Gate;
use super::language::Lane;
use super::scope::{Action, Change};
use crate::report::json::spelled;
use crate::report::text::{self, BOLD, DIM, GREEN, RED, YELLOW};
use crate::report::{Format, Output, Voice, github, json, printable};
use crate::system::finding::{self, Finding, Level};

#[derive(Default)]
pub struct Report {
    pub briefs: Vec<Account>,
    pub findings: Vec<Finding>,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Outcome")]
pub struct Account {
    /// The brief's file.
    #[schemars(with = "String")]
    pub path: Utf8PathBuf,
    pub verdict: Verdict,
    /// The id of the record of the checkout, for `brief verify --record`.
    pub record: Option<String>,
    pub agent_id: Option<String>,
    /// Only from `brief render`.
    pub prompt: Option<String>,
    /// The child's last reply. What it claims is unverified.
    pub answer: Option<String>,
    /// Why the guard refused each call that it did.
    pub blocked: Vec<String>,
    /// Changes to the brief's own files. Others are findings.
    pub changes: Vec<Change>,
    /// Null if it was not run.
    pub gate: Option<Gate>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It passed the preflight.
    Ready,
    /// The work is in scope, and the gate passed.
    Accepted,
    #[default]
    Rejected,
    /// It was not started, because of another brief.
    Skipped,
}

/// What `reconcile brief --format json` prints.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "reconcile brief report")]
pub struct JsonBriefs {
    format_version: u32,
    briefs: Vec<Account>,
    /// Sorted by level, then by place.
    findings: Vec<json::Finding>,
}

impl Account {
    pub fn new(lane: &Lane, verdict: Verdict) -> Self {
        Self { path: lane.path.clone(), verdict, ..Self::default() }
    }

    /// Masks what other programs have said.
    fn mask(&mut self, voice: &Voice) {
        let gate = self.gate.iter_mut().flat_map(|gate| [&mut gate.command, &mut gate.output]);
        for text in gate.chain(&mut self.answer).chain(&mut self.blocked) {
            *text = text.lines().map(|line| voice.masked(line)).collect::<Vec<_>>().join("\n");
        }
    }

    fn text(&self, voice: &Voice) -> String {
        let style = match self.verdict {
            Verdict::Ready | Verdict::Accepted => GREEN,
            Verdict::Rejected => RED,
            Verdict::Skipped => YELLOW,
        };
        let name = voice.plain(self.path.strip_prefix(&voice.cwd).unwrap_or(&self.path).as_str());
        let mut text = format!("{BOLD}{name}{BOLD:#}: {style}{}{style:#}\n", spelled(self.verdict));
        let quoted = |text: &str| {
            text.lines().map(|line| format!("    {DIM}|{DIM:#} {}\n", printable(line))).collect::<String>()
        };
        if let (Verdict::Ready, Some(record)) = (self.verdict, &self.record) {
            text += &format!("  recorded the working tree as {record}\n");
        }
        for Change { path, action } in &self.changes {
            let sign = match action {
                Action::Created => '+',
                Action::Changed => '~',
                Action::Deleted => '-',
            };
            text += &format!("  {sign} {}\n", printable(path));
        }
        text.extend(self.blocked.iter().map(|reason| format!("  blocked: {}\n", voice.plain(reason))));
        if let (Some(id), Some(answer)) = (&self.agent_id, &self.answer) {
            text += &format!("  {id} says (unverified):\n{}", quoted(answer));
        }
        if let Some(Gate { command, passed, output, .. }) = &self.gate {
            let (word, output) = if *passed { ("passed", String::new()) } else { ("failed", quoted(output)) };
            text += &format!("  gate {word}: {}\n{output}", printable(command));
        }
        text
    }
}

impl Report {
    pub fn render(mut self, voice: &Voice) -> Output {
        finding::sort(&mut self.findings);
        self.briefs.iter_mut().for_each(|account| account.mask(voice));
        let findings = self.findings.iter();
        let prompt = self.briefs.iter().find_map(|account| account.prompt.clone());
        match (voice.format, prompt) {
            (Format::Json, _) => json::pretty(&JsonBriefs {
                format_version: json::FORMAT_VERSION,
                findings: json::Finding::all(findings, voice),
                briefs: self.briefs,
            })
            .into(),
            // The prompt is all of standard output, so that it can be piped.
            (_, Some(prompt)) => {
                let said = findings.filter(|_| !voice.quiet).map(|finding| text::finding(finding, voice));
                Output { stdout: prompt, stderr: said.collect() }
            }
            (Format::Github, None) => {
                findings.map(|finding| github::finding(finding, voice)).collect::<String>().into()
            }
            (Format::Text, None) => {
                let shown =
                    self.briefs.iter().filter(|account| !voice.quiet || account.verdict == Verdict::Rejected);
                let findings = findings.filter(|finding| !voice.quiet || finding.level <= Level::Unmet);
                let (errors, others): (Vec<_>, Vec<_>) =
                    findings.partition(|finding| finding.level == Level::Error);
                let said = |finding| text::finding(finding, voice);
                let sections: Vec<_> =
                    shown.map(|account| account.text(voice)).chain(others.into_iter().map(said)).collect();
                Output { stdout: sections.join("\n"), stderr: errors.into_iter().map(said).collect() }
            }
        }
    }
}
