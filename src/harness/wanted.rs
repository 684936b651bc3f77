//! What the harnesses want of their files: the input of the planner.

use std::rc::Rc;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::project::Bounds;
use super::{File, Files};
use crate::disk;
use crate::document::{Format, Slot, same};
use crate::finding::{Finding, Level};
use crate::policy::language::Existing;
use crate::policy::{HarnessName, Policy, Rule, Rules};

/// On whose behalf an edit is made. An edit is pruned only in a run that covers its owner.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    /// The project whose policy it is; none for the user's policy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<Utf8PathBuf>,
    pub harness: HarnessName,
    /// The harness's folders that led to the edit. Options and variables can move each of them.
    pub folders: Vec<Utf8PathBuf>,
}

impl Owner {
    /// A project that has moved and left a link is the same one.
    pub fn is_of(&self, project: Option<&Utf8Path>) -> bool {
        match (self.project.as_deref(), project) {
            (Some(own), Some(other)) => own == other || disk::canonical(own) == other,
            (own, other) => own == other,
        }
    }
}

/// A lock that a harness takes around its own writes to a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lock {
    /// A directory, stale after ten seconds.
    Directory(Utf8PathBuf),
    /// A file holding `pid:token`, stale after ten seconds.
    TokenFile(Utf8PathBuf),
    /// A file holding a process id, stale once that process is gone.
    PidFile(Utf8PathBuf),
    /// A file of JSON with a token, a process id and a time, which never goes stale.
    JsonFile(Utf8PathBuf),
}

impl Lock {
    pub fn path(&self) -> &Utf8Path {
        match self {
            Self::Directory(path) | Self::TokenFile(path) | Self::PidFile(path) | Self::JsonFile(path) => {
                path
            }
        }
    }
}

/// The mode of a file that has to be created.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Plain,
    Executable,
    Private,
    PrivateExecutable,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Goal {
    Is(Value),
    Absent,
    /// The slot holds other slots. If it is missing it is created with this value, and it is
    /// removed again only as a whole: never would a harness be left with half a server.
    Exists(Value),
    /// Leave the slot, and all inside it, with whoever has it.
    AsIs,
}

/// What happens when someone else has filled the slot differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yields {
    Never,
    Alone,
    /// With the rule's later wants that are marked so: arguments are of no use without their command.
    Together,
}

impl From<Existing> for Yields {
    fn from(existing: Existing) -> Self {
        match existing {
            Existing::Replace => Self::Never,
            Existing::Keep => Self::Alone,
        }
    }
}

/// What becomes of an edit when no rule wants it any more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnDelete {
    TakeBack,
    /// It took something away, which only a restore gives back. So does one of a kind that only a
    /// later release knows.
    #[serde(other)]
    Leave,
}

#[derive(Clone, Debug)]
pub struct Want {
    pub slot: Slot,
    pub goal: Goal,
    pub yields: Yields,
    pub on_delete: OnDelete,
    /// Whether it is one of our own hooks, which nobody else writes.
    pub is_glue: bool,
    pub rule: Arc<str>,
    pub owner: Rc<Owner>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// What is not among the wants is not wanted.
    Complete,
    /// Some wants may be missing, so nothing is pruned.
    Partial,
    /// The file is not understood and is left alone.
    Broken,
}

/// One real file with all that is wanted of it.
#[derive(Debug)]
pub struct Target {
    pub file: Rc<File>,
    pub wants: Vec<Want>,
    pub locks: Vec<Lock>,
    pub access: Access,
    pub certainty: Certainty,
    /// Whether a rule covers the file. One that finds nothing to remove has no want to show for it.
    pub is_covered: bool,
}

impl Target {
    pub fn new(file: Rc<File>) -> Self {
        Self {
            file,
            wants: Vec::new(),
            locks: Vec::new(),
            access: Access::Plain,
            certainty: Certainty::Complete,
            is_covered: false,
        }
    }
}

#[derive(Debug, Default)]
pub struct Wanted {
    /// By real path.
    pub targets: IndexMap<String, Target, foldhash::fast::RandomState>,
    pub findings: Vec<Finding>,
    /// The rules that found something to act on.
    pub matched: foldhash::HashSet<Arc<str>>,
}

/// One harness's look at its files under one policy.
pub struct Survey<'a> {
    pub policy: &'a Policy,
    pub rules: &'a Rules,
    pub files: &'a Files,
    /// Set for a project's policy.
    pub bounds: Option<&'a Bounds>,
    /// Whose the next wants are.
    pub owner: Rc<Owner>,
    /// Cleared when a whole folder could not be read, which suspends pruning for the harness.
    pub complete: bool,
    /// Whether the run is a `--check`.
    pub only_checks: bool,
    pub wanted: &'a mut Wanted,
    /// Whether the ledger has a claim on a slot of the file with this real path.
    pub claimed: &'a dyn Fn(&str, &Slot) -> bool,
}

impl Survey<'_> {
    /// Attributes the next wants to these folders of the harness.
    pub fn enter(&mut self, folders: &[&Utf8Path]) {
        let folders = folders.iter().map(|&folder| folder.to_owned()).collect();
        self.owner = Rc::new(Owner { folders, ..Owner::clone(&self.owner) });
    }

    pub fn report(&mut self, finding: Finding) {
        self.wanted.findings.push(finding.harness(self.owner.harness.key()));
    }

    pub fn read(&mut self, path: &Utf8Path, format: Format) -> Option<Rc<File>> {
        self.files.read(path, format).map_err(|finding| self.report(finding)).ok()
    }

    /// For a harness that must tell our entry from an equal one of someone else's.
    pub fn is_ours(&self, file: &File, slot: &Slot) -> bool {
        (self.claimed)(file.real.as_str(), slot)
    }

    pub fn target(&mut self, file: &Rc<File>) -> &mut Target {
        let targets = &mut self.wanted.targets;
        let index = match targets.get_index_of(file.real.as_str()) {
            Some(index) => index,
            None => targets.insert_full(file.real.to_string(), Target::new(file.clone())).0,
        };
        &mut targets[index]
    }

    pub fn lock(&mut self, file: &Rc<File>, lock: Lock) {
        if self
            .bounds
            .is_some_and(|bounds| !bounds.holds(&file.real) || !bounds.holds(&disk::canonical(lock.path())))
        {
            return;
        }
        let locks = &mut self.target(file).locks;
        if !locks.contains(&lock) {
            locks.push(lock);
        }
    }

    pub fn want(&mut self, file: &Rc<File>, rule: &Arc<str>, slot: Slot, goal: Goal) {
        self.add(file, self.new_want(rule, slot, goal));
    }

    /// For one of our own hooks or scripts.
    pub fn want_glue(&mut self, file: &Rc<File>, rule: &Arc<str>, slot: Slot, goal: Goal) {
        self.add(file, Want { is_glue: true, ..self.new_want(rule, slot, goal) });
    }

    /// For an edit that takes something away by writing, such as an entry in a list of denied tools.
    pub fn want_denial(&mut self, file: &Rc<File>, rule: &Arc<str>, slot: Slot, goal: Goal) {
        self.add(file, Want { on_delete: OnDelete::Leave, ..self.new_want(rule, slot, goal) });
    }

    /// Brings hooks or glue of an earlier release up to date. An upgrade must not turn a check red, so
    /// a check only notes what an apply would do.
    pub fn want_upkeep(&mut self, file: &Rc<File>, rule: &Arc<str>, slot: Slot, goal: Goal) {
        if !self.only_checks {
            return self.want_glue(file, rule, slot, goal);
        }
        let is_met = match (&goal, file.document.get(&slot)) {
            (Goal::Is(wanted), Ok(live)) => live.is_some_and(|live| same(&live, wanted)),
            (Goal::Exists(_), Ok(live)) => live.is_some(),
            (Goal::Absent, Ok(live)) => live.is_none(),
            (Goal::AsIs, _) | (_, Err(_)) => true,
        };
        if !is_met {
            let finding = Finding::note("glue-outdated", "the session hooks are those of an earlier release");
            self.report(finding.at(&file.path).rule(rule).help("the next --apply brings them up to date"));
        }
        self.want(file, rule, slot, Goal::AsIs);
    }

    /// A want on the usual terms: it overrules others, and only a removal outlasts its rule.
    pub fn new_want(&self, rule: &Arc<str>, slot: Slot, goal: Goal) -> Want {
        let on_delete = if goal == Goal::Absent { OnDelete::Leave } else { OnDelete::TakeBack };
        let (rule, owner) = (rule.clone(), self.owner.clone());
        Want { slot, goal, yields: Yields::Never, on_delete, is_glue: false, rule, owner }
    }

    pub fn add(&mut self, file: &Rc<File>, want: Want) {
        self.matched(&want.rule);
        if self.bounds.is_some_and(|bounds| !bounds.holds(&file.real)) {
            return self.report(Bounds::trespass(file).rule(&want.rule));
        }
        self.cover(file).wants.push(want);
    }

    pub fn cover(&mut self, file: &Rc<File>) -> &mut Target {
        let target = self.target(file);
        target.is_covered = true;
        target
    }

    pub fn matched(&mut self, rule: &Arc<str>) {
        if !self.wanted.matched.contains(rule) {
            self.wanted.matched.insert(rule.clone());
        }
    }

    pub fn doubt(&mut self, file: &Rc<File>, certainty: Certainty) {
        let target = self.target(file);
        target.certainty = target.certainty.max(certainty);
    }

    /// Unwraps what was read from a file. An error leaves that file alone; a lesser finding only
    /// keeps our edits in it.
    pub fn check<T>(&mut self, file: &Rc<File>, result: Result<T, Finding>) -> Option<T> {
        let report = |finding: Finding| {
            self.doubt(
                file,
                if finding.level == Level::Error { Certainty::Broken } else { Certainty::Partial },
            );
            self.report(finding);
        };
        result.map_err(report).ok()
    }

    /// Reports a wish that this harness has no way to express and no need for.
    pub fn note_unsupported<T>(&mut self, rule: &Rule<T>, what: &str, why: &str) {
        self.report(self.unsupported(rule, what, why).level(Level::Note));
    }

    /// The finding for something that this harness has no way to express.
    pub fn unsupported<T>(&self, rule: &Rule<T>, what: &str, why: &str) -> Finding {
        let message = format!("{} cannot express {what} of {}: {why}", self.owner.harness.title(), rule.id);
        let help = "keep it to the other harnesses, with `harness = [...]` or in their own tables";
        Finding::unmet("unsupported", message).rule(&rule.id).help(help)
    }
}

/// The code of a finding that stops the whole plan.
pub const CONTRADICTION: &str = "contradiction";

pub fn contradiction(policy: &Policy, rules: [&Arc<str>; 2], about: &str) -> Finding {
    let [first, second] = rules;
    if first == second {
        let finding = Finding::error(
            CONTRADICTION,
            format!("{first} wants two things of {about}, a file that several harnesses or profiles share"),
        );
        return policy.point_at_rule(
            finding.help("make the rule say the same for all of them, or give each a file of its own"),
            first,
            "this rule",
        );
    }
    let finding =
        Finding::error(CONTRADICTION, format!("{first} and {second} contradict each other about {about}"))
            .help(match rules.map(|rule| policy.is_locked(rule)) {
                [true, false] => {
                    format!("{first} is locked, so narrow {second} or turn it off with `enabled = false`")
                }
                [false, true] => {
                    format!("{second} is locked, so narrow {first} or turn it off with `enabled = false`")
                }
                _ => "narrow one of them, or turn it off with `enabled = false`".to_owned(),
            });
    let finding = policy.point_at_rule(finding, second, "this rule");
    policy.point_at_rule(finding, first, "contradicts this one")
}
