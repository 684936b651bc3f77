//! What a finished plan does to a receipt: the lines that come and go with each file.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;

use super::line::{self, Line};
use super::{Meaning, Receipt, portable, text};
use crate::document::{Document, Format, Slot};
use crate::engine::File;
use crate::engine::ledger::{Claim, Holdings, Ledger, Mark, Record};
use crate::engine::plan::{Action, Change, Edit, Plan, Purpose, Reason};
use crate::system::durable::Access;
use crate::system::finding::{Code, Finding, RuleId};

#[derive(Clone, Debug)]
pub struct Update {
    /// The receipt as it was read.
    pub file: Rc<File>,
    /// What it becomes.
    pub document: Rc<Document>,
    pub steps: Vec<Step>,
    harness: String,
    purpose: Purpose,
}

/// The lines of one file.
#[derive(Clone, Debug, Default)]
pub struct Step {
    /// The file, if the step holds only once its planned change is written.
    pub awaits: Option<Utf8PathBuf>,
    pub added: Vec<String>,
    pub dropped: Vec<String>,
    /// Whether an entry that pruning would have taken stays in the file, and stops being ours.
    gives_up: bool,
}

impl Receipt<'_> {
    /// `ledger` is the one that the plan was made from.
    pub(super) fn follow(&self, ledger: &Ledger, purpose: Purpose, plan: &mut Plan) -> Result<(), Finding> {
        if self.place.has_say {
            plan.findings.extend(self.findings.iter().cloned());
        }
        let (mut steps, mut edited) = (Vec::new(), HashSet::new());
        let may_add = self.place.has_say && purpose != Purpose::Restore;
        for change in plan.changes.iter_mut().filter(|change| self.covers(&change.file.real)) {
            let Some(after) = &mut change.record.pending else { continue };
            let real = &change.file.real;
            let mut step = self.dropped(real.as_str(), after, ledger);
            if may_add {
                step.added = self.added(&change.file, &change.document, after, &step);
            }
            steps.push(Step { awaits: Some(real.clone()), ..step });
            edited.insert(real.to_string());
            if !change.document.exists() && self.listed.contains_key(real.as_str()) {
                plan.folders.extend(self.folders_of(&change.file));
            }
        }
        // Edits from before there was a receipt enter it with the next one.
        let catches_up = may_add && !edited.is_empty();
        let older = ledger.files.keys().filter(|real| catches_up && self.covers(real.as_str().into()));
        let others: BTreeSet<_> =
            self.listed.keys().chain(older).filter(|it| !edited.contains(*it)).collect();
        let filed: HashMap<_, _> =
            plan.bookkeeping.iter().map(|(real, record)| (real, record.as_ref())).collect();
        let mut caught_up = Vec::new();
        for real in others {
            let record = filed.get(real).copied().unwrap_or(ledger.files.get(real));
            let none = Holdings::default();
            let mut step = self.dropped(real, record.map_or(&none, |record| &record.done), ledger);
            if let Some(record) = record.filter(|record| catches_up && record.pending.is_none())
                && let Ok(file) = self.files.read(&record.path, record.format)
                && file.real == *real
            {
                let mut record = record.clone();
                step.added = self.added(&file, &file.document, &mut record.done, &step);
                caught_up.extend((!step.added.is_empty()).then(|| (real.clone(), Some(record))));
            }
            steps.push(step);
        }
        plan.bookkeeping.extend(caught_up);
        steps.retain(|step| !step.added.is_empty() || !step.dropped.is_empty());
        if purpose == Purpose::Check && (!edited.is_empty() || !steps.iter().any(|step| step.gives_up)) {
            // A check fails on the files. Only where no file shows the drift does the receipt stand in.
            plan.findings.extend((edited.is_empty() && !steps.is_empty()).then(|| self.outdated()));
            steps.clear();
        }
        if !steps.is_empty() && self.file.read_only && purpose != Purpose::Check {
            let finding = Finding::error(Code::ReadOnly, "the receipt needs a change but is read-only");
            return Err(finding.at(&self.file.path).help("make it writable, or set `receipt = false`"));
        }
        let harness = self.place.owners.first().map(|owner| owner.harness.clone()).unwrap_or_default();
        let mut update =
            Update { file: self.file.clone(), document: self.file.document.clone(), steps, harness, purpose };
        update.document = update.applied_to(&self.file, self.lines.clone(), |_| true);
        plan.receipts.push(update);
        Ok(())
    }

    fn outdated(&self) -> Finding {
        Finding::note(Code::Receipt, "the receipt lists edits that the files no longer hold")
            .at(&self.file.path)
            .help("the next --apply drops those lines")
    }

    /// The step of a file that is left with these holdings, without the lines that it gains.
    fn dropped(&self, real: &str, after: &Holdings, ledger: &Ledger) -> Step {
        let mut step = Step::default();
        let Some(listed) = self.listed.get(real) else { return step };
        let held: HashMap<_, _> = after.claims.iter().map(|claim| (&claim.slot, claim)).collect();
        let was_ours =
            |slot: &Slot| ledger.files.get(real).is_some_and(|it| it.claims().any(|it| it.slot == *slot));
        let mut keeps_a_claim = self.unjudged.contains(real);
        for (text, meaning) in &listed.lines {
            let Meaning::Claim(claim) = meaning else { continue };
            let is_held = held.get(&claim.slot).is_some_and(|held| held.is_same_edit(claim));
            if is_held || (!self.place.has_say && !was_ours(&claim.slot)) {
                keeps_a_claim = true;
            } else {
                step.dropped.push(text.clone());
                step.gives_up |= !claim.took_away() && claim.stands(&listed.file.document);
            }
        }
        for (text, meaning) in &listed.lines {
            let stays = match meaning {
                Meaning::Claim(_) => true,
                Meaning::Created(slot) => keeps_a_claim && (!self.place.has_say || has_created(after, slot)),
                Meaning::Lapsed => false,
            };
            step.dropped.extend((!stays).then(|| text.clone()));
        }
        step
    }

    /// The lines that the file's holdings lack after `step`. Their claims learn that they are listed.
    fn added(&self, file: &File, document: &Document, after: &mut Holdings, step: &Step) -> Vec<String> {
        let inside = file.real.strip_prefix(&self.checkout.top).ok();
        let Some((inside, name)) = inside.zip(self.place.name_of(&file.path)) else { return Vec::new() };
        let dropped: HashSet<_> = step.dropped.iter().collect();
        let (mut has_line, mut has_created_line) = (HashSet::new(), HashSet::new());
        for (text, meaning) in self.listed.get(file.real.as_str()).iter().flat_map(|listed| &listed.lines) {
            match meaning {
                _ if dropped.contains(text) => {}
                Meaning::Claim(claim) => _ = has_line.insert(&claim.slot),
                Meaning::Created(slot) => _ = has_created_line.insert(slot),
                Meaning::Lapsed => {}
            }
        }
        let blank = |harness: &str, slot: Slot| Line {
            file: portable(inside),
            name: portable(name),
            harness: harness.to_owned(),
            format: json!(document.format()),
            slot,
            rule: None,
            wrote: None,
            replaced: false,
            whole: false,
            stays: false,
            glue: false,
        };
        let (mut lines, mut harness) = (Vec::new(), None);
        for claim in &mut after.claims {
            if !self.place.speaks_for(&claim.owner) || !travels(claim) || !claim.stands(document) {
                continue;
            }
            harness.get_or_insert_with(|| claim.owner.harness.clone());
            claim.receipt = Some(self.name.clone());
            if !has_line.contains(&claim.slot) {
                lines.push(line_of(claim, blank(&claim.owner.harness, claim.slot.clone())).text());
            }
        }
        let Some(harness) = harness else { return lines };
        // The claim on a whole file says by itself whether there was one before.
        let is_whole = after.claims.iter().any(|claim| claim.slot == Slot::File);
        let created =
            after.containers.iter().cloned().chain((after.created && !is_whole).then_some(Slot::File));
        let unlisted = created.filter(|slot| !has_created_line.contains(slot));
        lines.extend(unlisted.map(|slot| blank(&harness, slot).text()));
        lines
    }

    /// The folders that go with a deleted file once they are empty, as they would in git. The harness's own
    /// stays, and so does one that a link leads to.
    fn folders_of(&self, file: &File) -> Vec<Utf8PathBuf> {
        let depth = self.place.name_of(&file.path).map_or(0, |name| name.iter().count());
        let levels = file.real.ancestors().zip(file.path.ancestors()).take(depth);
        let is_plain = |(_, name): &(&Utf8Path, &Utf8Path)| !name.is_symlink();
        levels.take_while(is_plain).skip(1).map(|(real, _)| real.to_owned()).collect()
    }
}

fn has_created(holdings: &Holdings, slot: &Slot) -> bool {
    if *slot == Slot::File { holdings.created } else { holdings.containers.contains(slot) }
}

/// What we removed is an earlier value, and only this machine could give it back. A key that merely
/// made room is listed, so that other clones can say that it does not return.
fn travels(claim: &Claim) -> bool {
    let made_room = !claim.took_away() && claim.slot.key_path().is_some();
    !claim.is_unknown() && (claim.wrote.is_some() || made_room)
}

fn line_of(claim: &Claim, blank: Line) -> Line {
    let (slot, known_by) = line::without_value(&claim.slot);
    let mark = known_by.as_ref().map(Mark::of).or(claim.wrote.clone());
    let spell =
        |mark: Mark| if claim.whole { mark.as_str().to_owned() } else { line::digest(&blank.file, &mark) };
    Line {
        slot,
        rule: Some(claim.rule.clone()),
        wrote: mark.map(spell),
        replaced: claim.replaced,
        whole: claim.whole,
        stays: claim.took_away(),
        glue: claim.glue,
        ..blank
    }
}

impl Update {
    /// The receipt with the new lines and the old ones, which is true whichever files get written.
    pub fn announced(&self, live: &File, mut lines: BTreeSet<String>) -> Rc<Document> {
        let count = lines.len();
        lines.extend(self.steps.iter().flat_map(|step| &step.added).cloned());
        if lines.len() == count { live.document.clone() } else { Rc::new(text::document(&lines, live)) }
    }

    /// `live`, which has these lines, after the steps that have happened and without the others.
    pub fn applied_to(
        &self,
        live: &File,
        mut lines: BTreeSet<String>,
        has_happened: impl Fn(&Step) -> bool,
    ) -> Rc<Document> {
        let before = lines.clone();
        for step in &self.steps {
            let (gone, there) =
                if has_happened(step) { (&step.dropped, &step.added) } else { (&step.added, &step.dropped) };
            for line in gone {
                lines.remove(line);
            }
            lines.extend(there.iter().cloned());
        }
        // An empty receipt outlasts pruning: it tells the ledgers of other clones that nothing is theirs.
        let may_go = self.purpose == Purpose::Restore || !self.file.document.exists();
        if lines == before {
            live.document.clone()
        } else if lines.is_empty() && may_go {
            Rc::new(Document::new(Format::Whole, None))
        } else {
            Rc::new(text::document(&lines, live))
        }
    }

    pub fn changes_it(&self) -> bool {
        self.document.text() != self.file.text()
    }

    /// For a report, in which it stands among the files.
    pub fn into_change(self) -> Change {
        let action = Action::between(self.file.document.exists(), self.document.exists());
        let reason = if self.purpose == Purpose::Restore { Reason::Restore } else { Reason::Rule };
        let rule = RuleId::new(&["receipt"]);
        let record = Record {
            path: self.file.path.clone(),
            format: Format::Whole,
            locks: Vec::new(),
            backed_up: false,
            done: Holdings::default(),
            pending: None,
        };
        Change {
            file: self.file,
            document: self.document,
            harness: self.harness,
            edits: vec![Edit { action, slot: Slot::File, rule, reason, is_glue: false, line: 1 }],
            access: Access::Plain,
            backup: None,
            record,
        }
    }
}
