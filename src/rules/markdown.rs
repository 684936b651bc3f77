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
    /// The installer of this name updates the file only as long as nobody edits it.
    Managed(&'static str),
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

/// Reports the agents that could not be read, and returns the others.
pub fn readable<A>(survey: &mut Survey, agents: Vec<Result<A, Finding>>) -> Vec<A> {
    for finding in agents.iter().filter_map(|agent| agent.as_ref().err()) {
        if finding.path.as_ref().is_none_or(|path| path.extension() != Some("md")) {
            survey.suspend_pruning();
        }
        survey.report(finding.clone());
    }
    agents.into_iter().flatten().collect()
}

/// A `blocks` or a `lines` rule.
pub struct BodyRule<'a> {
    id: &'a RuleId,
    optional: bool,
    edit_managed: bool,
    pub only: &'a Only,
    slot: Slot,
    goal: Goal,
}

impl<'a> BodyRule<'a> {
    /// The rules for the text of one agent.
    pub fn select(rules: &'a Rules, agent: &str) -> Vec<Self> {
        let blocks = blocks_in(rules, BlockPlace::Agents);
        let blocks = blocks.filter(|rule| selects(rule.matches.as_deref(), &rule.except, agent));
        let lines = rules.lines.iter().filter(|rule| selects(rule.matches.as_deref(), &rule.except, agent));
        blocks.map(Self::block).chain(lines.map(Self::line)).collect()
    }

    fn block(rule: &'a Rule<BlockRule>) -> Self {
        let [start, end] = [&rule.start, &rule.end].map(|marker| marker.clone().unwrap_or_default());
        let slot = Slot::Block { start, end };
        let goal =
            rule.content.as_deref().map_or(Goal::Absent, |text| Goal::Is(blocks::normalise(text).into()));
        let (id, only) = (&rule.id, &rule.only);
        Self { id, optional: rule.optional, edit_managed: rule.edit_managed, only, slot, goal }
    }

    fn line(rule: &'a Rule<LineRule>) -> Self {
        let starts_with = rule.starts_with.clone().unwrap_or_default();
        let slot = Slot::Line { starts_with, becomes: rule.replace.clone() };
        let goal = rule.replace.clone().map_or(Goal::Absent, |line| Goal::Is(line.into()));
        let (id, only) = (&rule.id, &rule.only);
        Self { id, optional: rule.optional, edit_managed: rule.edit_managed, only, slot, goal }
    }

    /// What the rule asks of such a body.
    pub fn edit(&self, body: Body) -> Option<(Slot, Goal)> {
        (body == Body::Editable || self.edit_managed).then(|| (self.slot.clone(), self.goal.clone()))
    }

    /// Makes no edit, and keeps that of an earlier run.
    pub fn leave(&self, survey: &mut Survey, file: &Rc<File>) {
        survey.want(file, self.id, self.slot.clone(), Goal::AsIs);
    }

    fn is_met(&self, file: &File) -> bool {
        match (file.document.get(&self.slot), &self.goal) {
            (Ok(Some(live)), Goal::Is(wanted)) => live == *wanted,
            (Ok(None), Goal::Is(_)) => matches!(self.slot, Slot::Line { .. }),
            (live, _) => matches!(live, Ok(None)),
        }
    }

    fn not_applied(&self, installer: &str) -> Finding {
        let (level, message) = if self.optional {
            (Level::Note, format!("its text is left as shipped, so that {installer} keeps updating it"))
        } else {
            (
                Level::Unmet,
                format!("{} is not applied, because {installer} would stop updating the file", self.id),
            )
        };
        let help = "set `edit_managed = true` in a `blocks` or `lines` rule to edit it anyway";
        Finding::new(level, Code::ManagedFile, message).rule(self.id).help(help)
    }
}

pub fn want_body(survey: &mut Survey, file: &Rc<File>, rules: &[BodyRule], body: Body) {
    check_markers(survey, file, rules);
    check_overlaps(survey, file, rules);
    for rule in rules {
        if let Some((slot, goal)) = rule.edit(body) {
            survey.want(file, rule.id, slot, goal);
        } else if let Body::Managed(installer) = body {
            survey.matched(rule.id);
            if !rule.is_met(file) {
                survey.report(rule.not_applied(installer).at(&file.path));
            }
        }
    }
}

/// A block is removed from every file in `paths`. One to keep stays where it is, else goes to the first.
pub fn want_instructions(survey: &mut Survey, paths: &[Utf8PathBuf]) {
    let rules: Vec<_> = blocks_in(survey.rules, BlockPlace::Instructions).map(BodyRule::block).collect();
    if rules.is_empty() {
        return;
    }
    let files: Vec<_> = paths.iter().map(|path| survey.read(path, Format::Markdown)).collect();
    files.iter().flatten().for_each(|file| check_markers(survey, file, &rules));
    for BodyRule { id, slot, goal, .. } in rules {
        let holds = |file: &&Rc<File>| !matches!(file.document.get(&slot), Ok(None));
        let mut chosen: Vec<_> = files.iter().flatten().filter(holds).collect();
        if chosen.is_empty() {
            chosen.extend(files.first().into_iter().flatten());
        }
        chosen.into_iter().for_each(|file| survey.want(file, id, slot.clone(), goal.clone()));
    }
}

fn blocks_in(rules: &Rules, place: BlockPlace) -> impl Iterator<Item = &Rule<BlockRule>> {
    rules.blocks.iter().filter(move |rule| rule.places.iter().flatten().any(|listed| *listed == place))
}

/// Once one rule has replaced a line, a rival would find nothing and lose in silence.
fn check_overlaps(survey: &mut Survey, file: &File, rules: &[BodyRule]) {
    let mut claimed = std::collections::HashMap::new();
    for rule in rules.iter().filter(|rule| matches!(rule.slot, Slot::Line { .. })) {
        if let Ok(Some(found)) = file.document.get(&rule.slot) {
            let first: &BodyRule = claimed.entry(found).or_insert(rule);
            if first.goal != rule.goal {
                let about = format!("a line of {}", file.path);
                survey.report(contradiction(survey.policy, [first.id, rule.id], &about));
            }
        }
    }
}

/// Openers that share a closer can be told from broken markers only when they are seen together.
fn check_markers(survey: &mut Survey, file: &Rc<File>, rules: &[BodyRule]) {
    let mut families = indexmap::IndexMap::<&str, Vec<&str>>::new();
    for rule in rules {
        if let Slot::Block { start, .. } | Slot::Line { starts_with: start, .. } = &rule.slot {
            check_fence(survey, file, rule.id, start);
        }
        if let Slot::Block { start, end } = &rule.slot {
            families.entry(end).or_default().push(start);
        }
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
