//! What `reconcile update` says: how each pin moves, then the plan that follows.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8PathBuf;
use schemars::JsonSchema;
use serde::Serialize;

use super::json::{self, JsonReport};
use super::text::{BOLD, DIM, GREEN, RED, YELLOW};
use super::{Format, Output, Report, Voice, gist, github};
use crate::policy::fetch::News;
use crate::policy::git::pins::Pins;
use crate::policy::git::short;
use crate::system::finding::{Code, Finding, Level, count};

const SHOWN_COMMITS: usize = 20;
const LONGEST_SUBJECT: usize = 200;

pub struct UpdateReport<'a> {
    pub report: Report<'a>,
    /// None if the update failed, or the policy can have no lock file.
    pub lock: Option<Lock>,
    /// Whether a pin that is behind fails the command.
    pub only_checks: bool,
}

pub struct Lock {
    pub path: Utf8PathBuf,
    pub old: Pins,
    pub new: Pins,
    pub news: BTreeMap<(String, String), News>,
    pub written: bool,
    /// Whether the file is left other than an update would write it.
    pub is_behind: bool,
}

/// What `reconcile update --format json` prints: the pins, and the plan that follows from them.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "reconcile update")]
pub struct JsonUpdate {
    #[serde(flatten)]
    report: JsonReport,
    /// Where the lock file belongs; null if the update failed, or the policy is built in.
    lock_file: Option<String>,
    /// Whether the lock file was changed.
    written: bool,
    /// Whether the lock file is left other than an update would write it, as `--plan` and `--check` can.
    behind: bool,
    /// Sorted by repository and revision.
    pins: Vec<Move>,
}

#[derive(Serialize, JsonSchema)]
struct Move {
    /// The repository, without credentials.
    git: String,
    rev: String,
    /// The commit before; null for a new pin.
    old: Option<String>,
    /// The commit now; null for a pin that is no longer used.
    new: Option<String>,
    /// The commits after `old`, newest first. Empty unless the pin moves and its history could be fetched.
    commits: Vec<Commit>,
    /// true if `old` is too far back or no ancestor, so that `commits` are only the newest.
    partial: bool,
}

#[derive(Serialize, JsonSchema)]
struct Commit {
    id: String,
    subject: String,
}

impl Move {
    fn words(&self) -> String {
        let commits = match (self.old.as_deref().map(short), self.new.as_deref().map(short)) {
            (Some(old), _) if self.old == self.new => format!("{old} (unchanged)"),
            (Some(old), Some(new)) => format!("{old} → {new}"),
            (None, new) => new.unwrap_or_default().to_owned(),
            (Some(old), None) => format!("{old} (no longer used)"),
        };
        format!("{} {}  {commits}", self.git, short(&self.rev))
    }

    fn subjects(&self, voice: &Voice) -> String {
        let mut text = String::new();
        for Commit { id, subject } in self.commits.iter().take(SHOWN_COMMITS) {
            text += &format!("      {DIM}{}{DIM:#} {}\n", short(id), voice.plain(subject));
        }
        if self.partial {
            text += "      (only the newest: the old commit is far back, or no longer in this history)\n";
        } else if self.commits.len() > SHOWN_COMMITS {
            text += &format!("      and {}\n", count(self.commits.len() - SHOWN_COMMITS, "older commit"));
        }
        text
    }
}

impl UpdateReport<'_> {
    pub fn render(mut self, voice: &Voice) -> Output {
        let moves = self.moves(voice);
        let is_behind = self.lock.as_ref().is_some_and(|lock| lock.is_behind);
        let fails = is_behind && self.only_checks;
        match voice.format {
            Format::Json => json::pretty(&JsonUpdate {
                report: JsonReport::new(&self.report, voice),
                lock_file: self.lock.as_ref().map(|lock| lock.path.to_string()),
                written: self.lock.is_some_and(|lock| lock.written),
                behind: is_behind,
                pins: moves,
            })
            .into(),
            Format::Github => {
                let level = if fails { Level::Error } else { Level::Note };
                let notice =
                    |pin: &Move| github::finding(&Finding::new(level, Code::Pin, pin.words()), voice);
                let notices: String = moves.iter().filter(|pin| pin.old != pin.new).map(notice).collect();
                (notices + &github::render(&self.report, voice)).into()
            }
            Format::Text if voice.quiet && fails => {
                let output = self.report.render(voice);
                Output { stdout: self.pins(&moves, voice) + &output.stdout, ..output }
            }
            Format::Text if voice.quiet => self.report.render(voice),
            Format::Text => {
                let heading = self.report.heading.take();
                let heading = heading.map(|heading| format!("{BOLD}{}{BOLD:#}\n", voice.plain(&heading)));
                let output = self.report.render(voice);
                let rest = Some(output.stdout).filter(|text| !text.is_empty());
                let sections: Vec<_> =
                    heading.into_iter().chain([self.pins(&moves, voice)]).chain(rest).collect();
                Output { stdout: sections.join("\n"), stderr: output.stderr }
            }
        }
    }

    fn moves(&self, voice: &Voice) -> Vec<Move> {
        let Some(Lock { old, new, news, .. }) = &self.lock else { return Vec::new() };
        let keys: BTreeSet<_> = old.0.keys().chain(new.0.keys()).collect();
        let commit = |(id, subject): &(String, String)| Commit {
            id: id.clone(),
            subject: gist(&voice.masked(subject), LONGEST_SUBJECT),
        };
        let of = |key: &(String, String)| Move {
            git: key.0.clone(),
            rev: key.1.clone(),
            old: old.0.get(key).cloned(),
            new: new.0.get(key).cloned(),
            commits: news.get(key).iter().flat_map(|news| &news.commits).map(commit).collect(),
            partial: news.get(key).is_some_and(|news| !news.is_complete),
        };
        keys.into_iter().map(of).collect()
    }

    fn pins(&self, moves: &[Move], voice: &Voice) -> String {
        let lock = match &self.lock {
            Some(lock) if lock.written || !moves.is_empty() => lock,
            None if self.report.plan.count(Level::Error) > 0 => return "No pin was moved.\n".to_owned(),
            _ => return "The policy extends nothing from git, so there is nothing to pin.\n".to_owned(),
        };
        let fate = match lock.written {
            true if lock.new.0.is_empty() => "deleted",
            true => "written",
            false if lock.old == lock.new => "up to date",
            false if self.only_checks => "behind; `reconcile update` moves it",
            false => "not written; the plan below is for the new commits",
        };
        let mut text = format!("{BOLD}{}{BOLD:#} ({fate})\n", voice.plain(lock.path.as_str()));
        for pin in moves {
            let (sign, style) = match (&pin.old, &pin.new) {
                (None, _) => ('+', GREEN),
                (_, None) => ('-', RED),
                (old, new) if old == new => ('=', DIM),
                _ => ('~', YELLOW),
            };
            text += &format!("  {style}{sign} {}{style:#}\n", voice.plain(&pin.words()));
            text += &pin.subjects(voice);
        }
        text
    }
}
