//! Long histories of people, installers and `reconcile` at the same files, judged by a model: nothing of
//! someone else's is lost, no agent gains a power, and the state stays bounded.
//!
//! `HISTORY_STEPS` and `HISTORY_SEED` choose the history, and `HISTORY_PROGRAM` another build. A new
//! kind of event is a `Step`, with its weight and its arm in `History::play`.

mod clones;
mod dice;
mod file;
mod kind;
mod machine;
mod policy;
mod power;

use std::collections::VecDeque;

use dice::Dice;
use kind::Kind;
use machine::Machine;
use policy::{Policy, SECRET, Wish};

/// How many steps a failure shows.
const SHOWN: usize = 60;

#[derive(Clone, Copy, Debug)]
enum Step {
    ChangeWish,
    ChangeValue,
    RenameRules,
    DeleteRules,
    EditByHand,
    Overwrite,
    RenameFile,
    Apply,
    ApplyTwice,
    Restore,
}

const WEIGHTS: [(Step, usize); 10] = [
    (Step::ChangeWish, 26),
    (Step::ChangeValue, 8),
    (Step::RenameRules, 2),
    (Step::DeleteRules, 2),
    (Step::EditByHand, 26),
    (Step::Overwrite, 6),
    (Step::RenameFile, 4),
    (Step::Apply, 18),
    (Step::ApplyTwice, 4),
    (Step::Restore, 4),
];

struct History {
    seed: u64,
    dice: Dice,
    policy: Policy,
    machines: Vec<Machine>,
    /// Each of the latest steps, with the policy and the files as it found them.
    latest: VecDeque<(String, Policy, Vec<Option<String>>)>,
}

impl History {
    fn new(seed: u64, machines: usize) -> Self {
        let mut dice = Dice::new(seed);
        let machines = (0..machines).map(|_| Machine::new(&mut dice)).collect();
        Self { seed, dice, policy: Policy::default(), machines, latest: VecDeque::new() }
    }

    fn run(&mut self, steps: u64) {
        let deck: Vec<_> = WEIGHTS.iter().flat_map(|&(step, weight)| vec![step; weight]).collect();
        for number in 1..=steps {
            let (step, machine) = (self.dice.pick(&deck), self.dice.below(self.machines.len()));
            let file = self.dice.below(Kind::ALL.len());
            let Machine { home, files } = &self.machines[machine];
            let title = format!("{number}: {step:?} on machine {machine}, {:?}", files[file].kind);
            let texts = files.iter().map(|file| file.text(home)).collect();
            self.latest.push_back((title, self.policy.clone(), texts));
            if self.latest.len() > SHOWN {
                self.latest.pop_front();
            }
            self.play(step, machine, file);
            if number % 5000 == 0 {
                eprintln!("{number} steps");
            }
        }
    }

    fn play(&mut self, step: Step, machine: usize, file: usize) {
        let Self { dice, policy, machines, .. } = self;
        let machine = &mut machines[machine];
        let (home, file) = (&machine.home, &mut machine.files[file]);
        let kind = file.kind;
        match step {
            Step::ChangeWish if kind != Kind::Skill => {
                let power = (kind, dice.pick(kind.powers()));
                match dice.pick(&[Some(Wish::Grant), Some(Wish::Remove), None]) {
                    Some(wish) => policy.powers.insert(power, wish),
                    None => policy.powers.remove(&power),
                };
            }
            Step::ChangeWish | Step::ChangeValue if dice.one_in(3) => _ = policy.values.remove(&kind),
            Step::ChangeWish | Step::ChangeValue => _ = policy.values.insert(kind, dice.fresh(SECRET)),
            Step::RenameRules => policy.suffix = dice.fresh("-"),
            Step::DeleteRules => {
                policy.powers.retain(|(other, _), _| *other != kind);
                policy.values.remove(&kind);
            }
            Step::EditByHand => file.edit_by_hand(home, dice),
            Step::Overwrite => file.overwrite(home, dice),
            Step::RenameFile => file.rename(home),
            Step::Apply => machine.apply(policy),
            Step::ApplyTwice => {
                machine.apply(policy);
                machine.check_converged();
            }
            Step::Restore => machine.restore(),
        }
    }
}

/// A failure shows what led to it: each step, and what had changed by then.
impl Drop for History {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        let mut known = vec![String::new(); Kind::ALL.len()];
        for (title, policy, texts) in &self.latest {
            for ((kind, text), known) in Kind::ALL.into_iter().zip(texts).zip(&mut known) {
                let wishes = policy.powers.iter().filter(|((other, _), _)| *other == kind);
                let wishes: Vec<_> = wishes.map(|((_, power), wish)| (wish, power)).collect();
                let now = format!("{text:?} under {wishes:?} {:?}", policy.values.get(&kind));
                if now != *known {
                    eprintln!("    {kind:?}: {now}");
                    *known = now;
                }
            }
            eprintln!("{title}");
        }
        eprintln!("HISTORY_SEED={}", self.seed);
    }
}

fn variable(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

#[test]
fn no_history_loses_a_value_widens_a_power_or_grows_the_state() {
    History::new(variable("HISTORY_SEED", 1), 1).run(variable("HISTORY_STEPS", 400));
}
