//! `blocks` and `lines` rules, on agent files and on instruction files.

use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::blocks::{BlockPlace, BlockRule};
use super::lines::LineRule;
use super::pattern::selects;
use super::{Only, Rule, Rules, Survey};
use crate::document::{Format, Slot, blocks, front_matter, text};
use crate::engine::{File, Files, Goal, contradiction};
use crate::system::finding::{Code, Finding, Level, RuleId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Body {
    Editable,
    /// Its installer updates the file only as long as nobody edits it.
    Managed,
}

impl Rules {
    /// Whether there is any reason to read the agents' files.
    pub fn concern_agents(&self) -> bool {
        !self.agents.is_empty()
            || !self.lines.is_empty()
            || blocks_in(self, BlockPlace::Agents).next().is_some()
    }
}

/// Editors and macOS leave `.#name.md` links and `._name.md` files beside the real ones.
pub fn is_agent_file_name(name: &str) -> bool {
    name.ends_with(".md") && !name.starts_with(".#") && !name.starts_with("._")
}

/// Reads a file that a folder's listing has just named.
pub fn read_agent(files: &Files, path: &Utf8Path) -> Result<Rc<File>, Finding> {
    if path.file_name().is_some_and(|name| name.contains(char::REPLACEMENT_CHARACTER)) && !path.exists() {
        return Err(Finding::error(Code::Io, "the file's name is not UTF-8")
            .at(path)
            .help("rename the file"));
    }
    files.read(path, Format::Markdown)
}

/// Reports the agents that could not be read, setting `unread`, and returns the others.
pub fn readable<A>(survey: &mut Survey, agents: Vec<Result<A, Finding>>, unread: &mut bool) -> Vec<A> {
    let report = |finding: Finding| {
        *unread = true;
        if finding.path.as_ref().is_none_or(|path| path.extension() != Some("md")) {
            survey.suspend_pruning();
        }
        survey.report(finding);
    };
    let (read, failed): (Vec<_>, Vec<_>) = agents.into_iter().partition(Result::is_ok);
    failed.into_iter().filter_map(Result::err).for_each(report);
    read.into_iter().flatten().collect()
}

pub fn want_agent_body(survey: &mut Survey, file: &Rc<File>, agent: &str, body: Body) {
    BodyRules::select(survey.rules, agent, |_| true).want(survey, file, body);
}

/// The rules for the text of one agent.
pub struct BodyRules<'a> {
    blocks: Vec<&'a Rule<BlockRule>>,
    lines: Vec<&'a Rule<LineRule>>,
}

impl<'a> BodyRules<'a> {
    pub fn select(rules: &'a Rules, agent: &str, holds: impl Fn(&Only) -> bool) -> Self {
        let blocks = blocks_in(rules, BlockPlace::Agents)
            .filter(|rule| selects(rule.matches.as_deref(), &rule.except, agent) && holds(&rule.only));
        let lines = rules
            .lines
            .iter()
            .filter(|rule| selects(rule.matches.as_deref(), &rule.except, agent) && holds(&rule.only));
        Self { blocks: blocks.collect(), lines: lines.collect() }
    }

    /// Takes out the chosen rules.
    pub fn split_off(&mut self, is_chosen: impl Fn(&Only) -> bool) -> Self {
        Self {
            blocks: self.blocks.extract_if(.., |rule| is_chosen(&rule.only)).collect(),
            lines: self.lines.extract_if(.., |rule| is_chosen(&rule.only)).collect(),
        }
    }

    /// What `want` asks of such a body.
    pub fn edits(&self, body: Body) -> impl Iterator<Item = (Slot, Goal)> {
        let is_editable = body == Body::Editable;
        let blocks = self.blocks.iter().filter(move |rule| is_editable || rule.edit_managed);
        let lines = self.lines.iter().filter(move |rule| is_editable || rule.edit_managed);
        blocks.map(|rule| block(rule)).chain(lines.map(|rule| line(rule)))
    }

    pub fn want(&self, survey: &mut Survey, file: &Rc<File>, body: Body) {
        check_markers(survey, file, &self.blocks);
        check_overlaps(survey, file, &self.lines);
        for rule in &self.lines {
            check_fence(survey, file, &rule.id, rule.starts_with.as_deref().unwrap_or_default());
        }
        for rule in &self.blocks {
            let (slot, goal) = block(rule);
            want_unless_managed(survey, file, rule, slot, goal, body == Body::Managed && !rule.edit_managed);
        }
        for rule in &self.lines {
            let (slot, goal) = line(rule);
            want_unless_managed(survey, file, rule, slot, goal, body == Body::Managed && !rule.edit_managed);
        }
    }

    /// Makes no edit, and keeps those of earlier runs.
    pub fn leave(&self, survey: &mut Survey, file: &Rc<File>) {
        for rule in &self.blocks {
            survey.want(file, &rule.id, block(rule).0, Goal::AsIs);
        }
        for rule in &self.lines {
            survey.want(file, &rule.id, line(rule).0, Goal::AsIs);
        }
    }
}

fn is_met(file: &File, slot: &Slot, goal: &Goal) -> bool {
    match (file.document.get(slot), goal) {
        (Ok(Some(live)), Goal::Is(wanted)) => live == *wanted,
        (Ok(None), Goal::Is(_)) => matches!(slot, Slot::Line { .. }),
        (live, _) => matches!(live, Ok(None)),
    }
}

fn line(rule: &LineRule) -> (Slot, Goal) {
    let starts_with = rule.starts_with.clone().unwrap_or_default();
    let slot = Slot::Line { starts_with, becomes: rule.replace.clone() };
    (slot, rule.replace.clone().map_or(Goal::Absent, |line| Goal::Is(line.into())))
}

/// Once one rule has replaced a line, a rival would find nothing and lose in silence.
fn check_overlaps(survey: &mut Survey, file: &File, rules: &[&Rule<LineRule>]) {
    let mut claimed = std::collections::HashMap::new();
    for &rule in rules.iter().filter(|_| rules.len() > 1) {
        if let Ok(Some(found)) = file.document.get(&line(rule).0) {
            let first: &Rule<LineRule> = claimed.entry(found).or_insert(rule);
            if first.replace != rule.replace {
                let about = format!("a line of {}", file.path);
                survey.report(contradiction(survey.policy, [&first.id, &rule.id], &about));
            }
        }
    }
}

fn want_unless_managed<T>(
    survey: &mut Survey,
    file: &Rc<File>,
    rule: &Rule<T>,
    slot: Slot,
    goal: Goal,
    managed: bool,
) {
    if !managed {
        return survey.want(file, &rule.id, slot, goal);
    }
    survey.matched(&rule.id);
    if !is_met(file, &slot, &goal) {
        let finding = match rule.optional {
            true => Finding::new(
                Level::Note,
                Code::ManagedFile,
                "its text is left as shipped, so that gentle-pi keeps updating it",
            ),
            false => Finding::unmet(
                Code::ManagedFile,
                format!("{} is not applied, because gentle-pi would stop updating the file", rule.id),
            ),
        };
        survey.report(
            finding
                .at(&file.path)
                .rule(&rule.id)
                .help("set `edit_managed = true` in a `blocks` or `lines` rule to edit it anyway"),
        );
    }
}

/// A block is removed from every file in `paths`. One to keep stays where it is, else goes to the first.
pub fn want_instructions(survey: &mut Survey, paths: &[Utf8PathBuf]) {
    let rules: Vec<_> = blocks_in(survey.rules, BlockPlace::Instructions).collect();
    if rules.is_empty() {
        return;
    }
    let files: Vec<_> = paths.iter().map(|path| survey.read(path, Format::Markdown)).collect();
    files.iter().flatten().for_each(|file| check_markers(survey, file, &rules));
    for rule in rules {
        let (slot, goal) = block(rule);
        let holds = |file: &&Rc<File>| !matches!(file.document.get(&slot), Ok(None));
        let mut chosen: Vec<_> = files.iter().flatten().filter(holds).collect();
        if chosen.is_empty() {
            chosen.extend(files.first().into_iter().flatten());
        }
        chosen.into_iter().for_each(|file| survey.want(file, &rule.id, slot.clone(), goal.clone()));
    }
}

fn blocks_in(rules: &Rules, place: BlockPlace) -> impl Iterator<Item = &Rule<BlockRule>> {
    rules.blocks.iter().filter(move |rule| rule.places.iter().flatten().any(|listed| *listed == place))
}

fn block(rule: &BlockRule) -> (Slot, Goal) {
    let slot = Slot::Block {
        start: rule.start.clone().unwrap_or_default(),
        end: rule.end.clone().unwrap_or_default(),
    };
    (
        slot,
        rule.content.as_deref().map_or(Goal::Absent, |content| Goal::Is(blocks::normalise(content).into())),
    )
}

/// Openers that share a closer can be told from broken markers only when they are seen together.
fn check_markers(survey: &mut Survey, file: &Rc<File>, rules: &[&Rule<BlockRule>]) {
    let mut families = indexmap::IndexMap::<&str, Vec<&str>>::new();
    for (start, end) in rules.iter().filter_map(|rule| rule.start.as_deref().zip(rule.end.as_deref())) {
        families.entry(end).or_default().push(start);
    }
    for rule in rules {
        check_fence(survey, file, &rule.id, rule.start.as_deref().unwrap_or_default());
    }
    for (end, starts) in families {
        let scan = blocks::scan(file.text(), &starts, end).map_err(|fault| file.finding(fault));
        for stray in survey.check(file, scan).into_iter().flat_map(|scan| scan.strays) {
            let finding = Finding::warning(Code::StrayMarker, format!("{end} closes no block"));
            survey.report(finding.at(&file.path).line(Some(file.line_of(stray))).help("delete the line"));
        }
    }
}

/// After a code fence that never closes all is code, so a rule would pass over its block or line in silence.
fn check_fence(survey: &mut Survey, file: &File, rule: &RuleId, sought: &str) {
    let text = file.text();
    if memchr::memmem::find(text.as_bytes(), sought.as_bytes()).is_none() {
        return;
    }
    let Some(fence) = text::open_fence(text, front_matter::body_start(text)) else {
        return;
    };
    if text::lines(text, fence).any(|line| line.text.trim_start().starts_with(sought.trim_start())) {
        let message =
            format!("this code fence never closes, so what {rule} looks for after it counts as code");
        let finding = Finding::warning(Code::OpenFence, message).help("close the fence");
        survey.report(finding.at(&file.path).line(Some(file.line_of(fence))).rule(rule));
    }
}
