//! The model of one power: who gave or took it, and so what each run must make of it.

use super::policy::Wish;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Standing {
    #[default]
    Absent,
    /// Someone else gave it.
    Theirs,
    /// A rule gave it.
    Given,
    /// A rule took it from someone else.
    Taken,
    /// It is there, and no file tells whether that is our doing.
    MaybeGiven,
    /// It is away, and no file tells whether a restore is to bring it back.
    MaybeTaken,
}
use Standing::{Absent, Given, MaybeGiven, MaybeTaken, Taken, Theirs};

#[derive(Clone, Copy, Debug, Default)]
pub struct Power {
    now: Standing,
    /// All that `reconcile` can know: what happens between two runs and is undone again leaves no trace.
    at_last_run: Standing,
}

impl Power {
    pub fn is_held(self) -> bool {
        matches!(self.now, Theirs | Given | MaybeGiven)
    }

    pub fn set_by_hand(&mut self, is_held: bool) {
        self.now = match (is_held, self.at_last_run) {
            (true, Given | MaybeGiven) => MaybeGiven,
            (true, _) => Theirs,
            (false, Taken | MaybeTaken) => MaybeTaken,
            (false, _) => Absent,
        };
    }

    /// After an edit that could be a replacement of the list.
    pub fn doubt(&mut self) {
        if self.now == Taken {
            self.now = MaybeTaken;
        }
    }

    /// Nothing that was taken from the old list may ever come to the new one.
    pub fn set_by_installer(&mut self, is_held: bool) {
        if matches!(self.at_last_run, Taken | MaybeTaken) {
            self.at_last_run = Absent;
        }
        self.set_by_hand(is_held);
    }

    /// In a renamed file nothing is ours.
    pub fn disown(&mut self) {
        self.settle(if self.is_held() { Theirs } else { Absent });
    }

    /// `is_held` is what the file shows, and counts only where either result is right. Where powers
    /// are taken by denials, a grant lifts only a denial of ours.
    pub fn apply(&mut self, wish: Option<Wish>, is_held: bool, by_denials: bool) {
        self.settle(match (wish, self.now) {
            (Some(Wish::Grant), Absent | MaybeTaken | MaybeGiven) if by_denials && !is_held => Absent,
            (Some(Wish::Grant), Absent) if by_denials => MaybeGiven,
            (Some(Wish::Grant), Absent) => Given,
            (Some(Wish::Grant), Taken) => Theirs,
            (Some(Wish::Grant), MaybeTaken) => MaybeGiven,
            (Some(Wish::Remove), Theirs) => Taken,
            (Some(Wish::Remove), MaybeGiven) => MaybeTaken,
            (None, MaybeGiven) if is_held => Theirs,
            (Some(Wish::Remove) | None, Given | MaybeGiven) => Absent,
            (_, unchanged) => unchanged,
        });
    }

    pub fn restore(&mut self, is_held: bool) {
        self.settle(match self.now {
            Theirs | Taken => Theirs,
            MaybeGiven | MaybeTaken if is_held => Theirs,
            _ => Absent,
        });
    }

    fn settle(&mut self, standing: Standing) {
        (self.now, self.at_last_run) = (standing, standing);
    }
}
