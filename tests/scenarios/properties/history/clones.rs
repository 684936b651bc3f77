//! Histories of one repository in several clones, each with a state of its own. All clones of a commit
//! agree on `--check`, no entry that a person wrote is lost, and any clone takes back what a rule gave.

use std::collections::{BTreeMap, BTreeSet};

use super::dice::Dice;
use super::kind::{Content, Kind};
use super::policy::{Policy, SECRET, Wish};
use super::variable;
use crate::support::{Home, Run, STATE};

const CLONES: usize = 3;
const RECEIPT: &str = ".config/reconcile/policy.receipt";

#[derive(Clone, Copy, Debug)]
enum Step {
    ChangeWish,
    ChangeValue,
    DeleteRules,
    EditByHand,
    Apply,
    Restore,
    Undo,
    /// Changes a file by hand, keeps that, and has every clone check the result.
    Keep,
    /// Commits, and another clone pulls and goes on.
    HandOver,
    /// Commits, and reverts that commit.
    Revert,
    /// Commits, and every clone pulls and checks.
    CheckAll,
    LoseState,
}

const WEIGHTS: [(Step, usize); 12] = [
    (Step::ChangeWish, 24),
    (Step::ChangeValue, 8),
    (Step::DeleteRules, 6),
    (Step::EditByHand, 20),
    (Step::Apply, 20),
    (Step::Restore, 2),
    (Step::Undo, 6),
    (Step::Keep, 3),
    (Step::HandOver, 10),
    (Step::Revert, 2),
    (Step::CheckAll, 7),
    (Step::LoseState, 1),
];

/// Who wrote what one file holds.
#[derive(Clone, Debug, Default)]
struct Authors {
    /// The entries that people wrote, and no rule has removed since.
    people: BTreeSet<String>,
    /// The entries that rules added, and that were there at the last run.
    rules: BTreeSet<String>,
    /// Those that a rule once removed. If one returns, a ledger may know it as a person's.
    once_removed: BTreeSet<String>,
    persons_value: Option<String>,
    /// Whether the value is a rule's, and took the place of none.
    is_value_given: bool,
}

/// What a commit holds, besides the files.
#[derive(Clone, Default)]
struct Model {
    policy: Policy,
    files: BTreeMap<Kind, Authors>,
}

struct Team {
    seed: u64,
    dice: Dice,
    clones: Vec<Home>,
    /// The clone in which the work goes on.
    current: usize,
    model: Model,
    committed: Model,
    log: Vec<String>,
}

fn read(home: &Home, kind: Kind) -> Content {
    kind.read(std::fs::read_to_string(home.path(&kind.path(0))).ok().as_deref())
}

fn write(home: &Home, kind: Kind, content: &Content) {
    match kind.write(content) {
        Some(text) => _ = home.write(&kind.path(0), text),
        None => _ = std::fs::remove_file(home.path(&kind.path(0))),
    }
}

impl Team {
    fn new(seed: u64) -> Self {
        let clones: Vec<_> = (0..CLONES).map(|_| Home::volatile()).collect();
        let mut model = Model::default();
        for kind in Kind::ALL {
            let list = if kind == Kind::Skill { vec![] } else { vec!["Own".to_owned(), "Read".to_owned()] };
            write(&clones[0], kind, &Content { list: list.clone(), value: None, note: "note".to_owned() });
            model.files.insert(kind, Authors { people: list.into_iter().collect(), ..Authors::default() });
        }
        model.policy.save(&clones[0]);
        clones[0].git("", &["init", "--quiet"]);
        clones[0].commit("");
        Self {
            seed,
            dice: Dice::new(seed),
            clones,
            current: 0,
            committed: model.clone(),
            model,
            log: Vec::new(),
        }
    }

    fn home(&self) -> &Home {
        &self.clones[self.current]
    }

    fn play(&mut self, step: Step, kind: Kind) {
        let (dice, policy) = (&mut self.dice, &mut self.model.policy);
        match step {
            Step::ChangeWish if kind != Kind::Skill => {
                let power = (kind, dice.pick(kind.powers()));
                match dice.pick(&[Some(Wish::Grant), Some(Wish::Grant), Some(Wish::Remove), None]) {
                    Some(wish) => policy.powers.insert(power, wish),
                    None => policy.powers.remove(&power),
                };
            }
            Step::ChangeWish | Step::ChangeValue => _ = policy.values.insert(kind, dice.fresh(SECRET)),
            Step::DeleteRules => {
                policy.powers.retain(|(other, _), _| *other != kind);
                policy.values.remove(&kind);
            }
            Step::EditByHand => self.edit_by_hand(kind),
            Step::Apply => self.run("--apply", &self.model.policy.clone()),
            Step::Restore => self.run("--restore", &Policy::default()),
            Step::Undo => _ = self.go_back(&["undo"]),
            Step::Keep => self.keep(kind),
            Step::HandOver => {
                self.commit();
                let next = self.dice.below(CLONES);
                self.clones[next].pull("", self.home());
                self.current = next;
            }
            Step::Revert => {
                let earlier = self.committed.clone();
                self.commit();
                self.home().git("", &["revert", "--no-commit", "HEAD"]);
                self.model = earlier;
                self.commit();
            }
            Step::CheckAll => self.check_all(),
            Step::LoseState => _ = std::fs::remove_dir_all(self.home().path(STATE)),
        }
        self.model.policy.save(self.home());
    }

    fn commit(&mut self) {
        self.home().commit("");
        self.committed = self.model.clone();
    }

    fn edit_by_hand(&mut self, kind: Kind) {
        let mut content = read(self.home(), kind);
        let authors = self.model.files.get_mut(&kind).unwrap();
        if kind == Kind::Skill || self.dice.one_in(4) {
            content.value = self.dice.one_in(2).then(|| self.dice.fresh("mine"));
            (authors.persons_value, authors.is_value_given) = (content.value.clone(), false);
        } else {
            let entry = self.dice.pick(kind.powers()).to_owned();
            if content.list.contains(&entry) {
                content.list.retain(|other| *other != entry);
                authors.people.remove(&entry);
            } else {
                content.list.insert(0, entry.clone());
                // What is taken out and put back between two runs leaves no trace.
                if !authors.rules.contains(&entry) {
                    authors.people.insert(entry);
                }
            }
        }
        write(self.home(), kind, &content);
    }

    fn run(&mut self, mode: &str, policy: &Policy) {
        let before = Kind::ALL.map(|kind| read(self.home(), kind));
        let run = self.home().run(&[mode]);
        assert!(matches!(run.status, Some(0 | 1)), "{run}");
        self.log.push(run.stdout);
        for (kind, before) in Kind::ALL.into_iter().zip(before) {
            let after = read(self.home(), kind);
            self.model.files.get_mut(&kind).unwrap().judge(kind, policy, &before, &after);
        }
        let receipt = std::fs::read_to_string(self.home().path(RECEIPT)).unwrap_or_default();
        assert!(!receipt.contains(SECRET) && !receipt.contains("mine"), "{receipt}");
    }

    /// For a command that may take back a run of this clone, however long ago that was.
    fn go_back(&mut self, arguments: &[&str]) -> Run {
        let before = Kind::ALL.map(|kind| read(self.home(), kind));
        let run = self.home().run(arguments);
        assert!(matches!(run.status, Some(0 | 1)) || run.stderr.contains("no run"), "{run}");
        self.log.push(run.to_string());
        for (kind, before) in Kind::ALL.into_iter().zip(before) {
            let after = read(self.home(), kind);
            self.model.files.get_mut(&kind).unwrap().judge_undo(kind, &before, &after);
        }
        run
    }

    /// The override lasts until the policy is next saved.
    fn keep(&mut self, kind: Kind) {
        self.run("--apply", &self.model.policy.clone());
        self.edit_by_hand(kind);
        let path = self.home().path(&kind.path(0));
        if path.exists() && self.go_back(&["keep", path.as_str()]).status == Some(0) {
            let plan = self.home().run(&["--plan", "--format", "json"]).json();
            let is_its = |change: &&serde_json::Value| change["path"] == format!("$HOME/{}", kind.path(0));
            assert_eq!(plan["changes"].as_array().unwrap().iter().find(is_its), None);
            self.check_all();
        }
    }

    fn check_all(&mut self) {
        self.commit();
        let mut runs = Vec::new();
        for clone in &self.clones {
            runs.push(clone.pull("", self.home()).run(&["--check"]));
        }
        runs.push(self.home().run(&["--check", "--state-dir", "no-state"]));
        let agree = runs.iter().all(|run| run.status == runs[0].status);
        assert!(agree, "{}", runs.iter().map(ToString::to_string).collect::<String>());
    }
}

impl Authors {
    /// An undo may take out again what a restore gave back, and nothing else of a person's.
    fn judge_undo(&mut self, kind: Kind, before: &Content, after: &Content) {
        for entry in before.list.iter().filter(|entry| !after.list.contains(entry)) {
            let was_a_persons = self.people.remove(entry) && !self.once_removed.contains(entry);
            assert!(!was_a_persons, "{kind:?} has lost {entry}, which a person wrote");
            self.rules.remove(entry);
        }
        for entry in after.list.iter().filter(|entry| !before.list.contains(entry)) {
            self.rules.insert(entry.clone());
            self.once_removed.insert(entry.clone());
        }
        if after.value != before.value {
            assert_eq!(self.persons_value, None, "the value of {kind:?}");
            self.is_value_given = false;
        }
    }

    /// Holds a run to the model, and learns from it.
    fn judge(&mut self, kind: Kind, policy: &Policy, before: &Content, after: &Content) {
        // In a list of denials, a rule that removes a power adds an entry, which outlasts it.
        let adds = kind != Kind::OpenAgent;
        for &entry in kind.powers() {
            let wish = policy.powers.get(&(kind, entry)).copied();
            let [was_there, is_there] = [before, after].map(|side| side.list.iter().any(|it| it == entry));
            if adds && wish == Some(Wish::Remove) && was_there {
                self.people.remove(entry);
                self.once_removed.insert(entry.to_owned());
            }
            let is_given = self.rules.contains(entry) && !self.once_removed.contains(entry);
            assert!(
                !(adds && is_given && is_there && wish.is_none()),
                "{kind:?} keeps {entry}, which a rule gave"
            );
            if !is_there {
                self.rules.remove(entry);
            } else if !was_there {
                self.rules.insert(entry.to_owned());
            }
        }
        for entry in &self.people {
            assert!(after.list.contains(entry), "{kind:?} has lost {entry}, which a person wrote");
        }
        if let Some(value) = policy.values.get(&kind) {
            assert_eq!(after.value.as_ref(), Some(value), "the value of {kind:?}");
            self.is_value_given |= before.value.is_none();
            self.persons_value = None;
        } else if self.persons_value.is_some() || std::mem::take(&mut self.is_value_given) {
            assert_eq!(after.value, self.persons_value, "the value of {kind:?}");
        }
        assert_eq!(after.note, before.note, "the note of {kind:?}");
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let receipt = std::fs::read_to_string(self.home().path(RECEIPT)).unwrap_or_default();
            let latest = &self.log[self.log.len().saturating_sub(super::SHOWN)..];
            eprintln!("{}\n{receipt}HISTORY_SEED={}", latest.join("\n"), self.seed);
        }
    }
}

#[test]
fn clones_agree_and_lose_nothing_of_a_persons() {
    let mut team = Team::new(variable("HISTORY_SEED", 1));
    let deck: Vec<_> = WEIGHTS.iter().flat_map(|&(step, weight)| vec![step; weight]).collect();
    for number in 1..=variable("HISTORY_STEPS", 300) {
        let (step, kind) = (team.dice.pick(&deck), team.dice.pick(&Kind::ALL));
        team.log.push(format!("{number}: {step:?} in clone {}, {kind:?}", team.current));
        team.play(step, kind);
    }
}
