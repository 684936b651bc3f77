//! One subject's look at its files, in which it says what it wants of them.

use std::rc::Rc;

use camino::Utf8Path;

use super::ledger::{Claim, Ledger, Record};
use super::{
    Bounds, Certainty, File, Files, Goal, Lock, OnDelete, Owner, Rulebook, Target, Want, Wanted, Yields,
};
use crate::document::{Document, Format, Slot, same};
use crate::system::disk;
use crate::system::finding::{Code, Finding, Level, RuleId};

pub struct Survey<'a, Rules = ()> {
    pub policy: &'a dyn Rulebook,
    /// The subject's own; the engine does not look into them.
    pub rules: &'a Rules,
    pub files: &'a Files,
    /// Set for a project's policy.
    pub bounds: Option<&'a Bounds>,
    /// Whose the next wants are.
    pub owner: Rc<Owner>,
    /// Whether the run is a `--check`.
    pub only_checks: bool,
    pub wanted: &'a mut Wanted,
    /// Whether the ledger has a claim on a slot of the file with this real path.
    pub claimed: &'a dyn Fn(&str, &Slot) -> bool,
    /// Whether we wrote the file whole, and nobody has changed it since.
    pub is_our_copy: &'a dyn Fn(&File) -> bool,
    pub ledger: &'a Ledger,
}

impl<'a, Rules> Survey<'a, Rules> {
    pub fn with_rules<'b, Other>(&'b mut self, rules: &'b Other) -> Survey<'b, Other> {
        let Self { policy, files, bounds, only_checks, claimed, is_our_copy, ledger, .. } = *self;
        let owner = self.owner.clone();
        Survey {
            policy,
            rules,
            files,
            bounds,
            owner,
            only_checks,
            wanted: self.wanted,
            claimed,
            is_our_copy,
            ledger,
        }
    }

    /// Behind a folder that cannot be listed are files whose edits are still wanted.
    pub fn suspend_pruning(&mut self) {
        self.wanted.is_partial = true;
    }

    /// Attributes the next wants to these folders of the harness.
    pub fn enter(&mut self, folders: &[&Utf8Path]) {
        let folders = folders.iter().map(|&folder| folder.to_owned()).collect();
        self.owner = Rc::new(Owner { folders, ..Owner::clone(&self.owner) });
    }

    pub fn report(&mut self, finding: Finding) {
        self.wanted.findings.push(finding.harness(&self.owner.harness));
    }

    pub fn read(&mut self, path: &Utf8Path, format: Format) -> Option<Rc<File>> {
        self.files.read(path, format).map_err(|finding| self.report(finding)).ok()
    }

    /// For a harness that must tell our entry from an equal one of someone else's.
    pub fn is_ours(&self, file: &File, slot: &Slot) -> bool {
        (self.claimed)(file.real.as_str(), slot)
    }

    /// For a rule that must know what became of its earlier edits.
    pub fn claims(&self, file: &File) -> Vec<&'a Claim> {
        self.ledger.files.get(file.real.as_str()).into_iter().flat_map(Record::claims).collect()
    }

    /// Whether we created the object or array in this slot, to hold an edit.
    pub fn has_created(&self, file: &File, slot: &Slot) -> bool {
        self.ledger.files.get(file.real.as_str()).is_some_and(|record| record.done.containers.contains(slot))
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

    pub fn want(&mut self, file: &Rc<File>, rule: &RuleId, slot: Slot, goal: Goal) {
        self.add(file, self.new_want(rule, slot, goal));
    }

    /// For a file's whole content, or its absence. Later wants see that in place of the live file, and
    /// the planner makes their edits in it.
    pub fn want_whole(&mut self, live: &Rc<File>, want: Want) {
        let text = if let Goal::Is(content) = &want.goal { content.as_str() } else { None };
        let exists = live.document.exists();
        let is_kept = || want.yields != Yields::Never && exists && !(self.is_our_copy)(live);
        if text != exists.then(|| live.text()) && !is_kept() {
            self.files.foresee(live, Document::new(Format::Whole, text.map(str::to_owned)));
        }
        self.add(live, want);
    }

    /// For one of our own hooks or scripts.
    pub fn want_glue(&mut self, file: &Rc<File>, rule: &RuleId, slot: Slot, goal: Goal) {
        self.add(file, Want { is_glue: true, ..self.new_want(rule, slot, goal) });
    }

    /// For an edit that takes something away by writing, such as an entry in a list of denied tools.
    pub fn want_denial(&mut self, file: &Rc<File>, rule: &RuleId, slot: Slot, goal: Goal) {
        self.add(file, Want { on_delete: OnDelete::Leave, ..self.new_want(rule, slot, goal) });
    }

    /// Brings hooks or glue of an earlier release up to date. An upgrade must not turn a check red, so
    /// a check only notes what an apply would do.
    pub fn want_upkeep(&mut self, file: &Rc<File>, rule: &RuleId, slot: Slot, goal: Goal) {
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
            let finding = Finding::note(Code::GlueOutdated, "the hooks are those of an earlier release");
            self.report(finding.at(&file.path).rule(rule).help("the next --apply brings them up to date"));
        }
        self.want(file, rule, slot, Goal::AsIs);
    }

    /// A want on the usual terms: it overrules others, and only a removal outlasts its rule.
    pub fn new_want(&self, rule: &RuleId, slot: Slot, goal: Goal) -> Want {
        let on_delete = if goal == Goal::Absent { OnDelete::Leave } else { OnDelete::TakeBack };
        let (rule, owner) = (rule.clone(), self.owner.clone());
        Want {
            slot,
            goal,
            yields: Yields::Never,
            on_delete,
            is_glue: false,
            gets_expanded: false,
            rule,
            owner,
        }
    }

    pub fn add(&mut self, file: &Rc<File>, want: Want) {
        // Whether a line is there is known only once the file is planned.
        if !matches!(want.slot, Slot::Line { .. }) {
            self.matched(&want.rule);
        }
        if self.bounds.is_some_and(|bounds| !bounds.holds(&file.real)) {
            return self.report(Bounds::trespass(file).rule(&want.rule));
        }
        self.cover(file).wants.push(want);
    }

    pub fn reached(&mut self, rule: &RuleId, name: &str) {
        self.wanted.reached.entry(rule.clone()).or_default().push(name.to_owned());
    }

    pub fn cover(&mut self, file: &Rc<File>) -> &mut Target {
        let target = self.target(file);
        target.is_covered = true;
        target
    }

    pub fn matched(&mut self, rule: &RuleId) {
        self.wanted.matched.insert(rule.clone());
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
}
