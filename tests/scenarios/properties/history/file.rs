//! One file of a home: what people do to it, and what it must hold after each run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use super::dice::Dice;
use super::kind::{Content, Kind};
use super::policy::{Policy, Wish};
use super::power::Power;
use crate::support::Home;

/// How many names an agent's file goes by in turn.
pub const NAMES: usize = 3;

#[derive(Debug)]
pub struct File {
    pub kind: Kind,
    name: usize,
    is_renamed_since_run: bool,
    powers: BTreeMap<&'static str, Power>,
    /// The entries that no rule names. The first is the installer's, and sets its list apart from all others.
    own_entries: Vec<String>,
    their_value: Option<String>,
    note: String,
    /// What a restore must give to the byte, since nobody else has written after our first edit.
    original: Option<Option<String>>,
    may_hold_edits: bool,
}

impl File {
    pub fn install(kind: Kind, home: &Home, dice: &mut Dice) -> Self {
        let mut file = Self {
            kind,
            name: 0,
            is_renamed_since_run: false,
            powers: kind.powers().iter().map(|&power| (power, Power::default())).collect(),
            own_entries: Vec::new(),
            their_value: None,
            note: String::new(),
            original: None,
            may_hold_edits: false,
        };
        file.overwrite(home, dice);
        file
    }

    pub fn text(&self, home: &Home) -> Option<String> {
        fs::read_to_string(home.path(&self.kind.path(self.name))).ok()
    }

    fn content(&self, home: &Home) -> Content {
        self.kind.read(self.text(home).as_deref())
    }

    fn save(&mut self, home: &Home, content: &Content) {
        let (path, text) = (self.kind.path(self.name), self.kind.write(content));
        match &text {
            Some(text) => _ = home.write(&path, text),
            None => _ = fs::remove_file(home.path(&path)),
        }
        self.original = (!self.may_hold_edits).then_some(text);
    }

    pub fn overwrite(&mut self, home: &Home, dice: &mut Dice) {
        self.their_value = dice.one_in(2).then(|| dice.fresh("shipped"));
        if self.kind != Kind::Skill {
            (self.own_entries, self.note) = (vec![dice.fresh("Own")], dice.fresh("note"));
        }
        if self.kind == Kind::ClaudeAgent {
            // A removal that would leave it no tool that Claude Code knows is refused.
            self.own_entries.push("Read".to_owned());
        }
        let mut content = Content {
            list: self.own_entries.clone(),
            value: self.their_value.clone(),
            note: self.note.clone(),
        };
        for (name, power) in &mut self.powers {
            power.set_by_installer(dice.one_in(2));
            self.kind.set_power(&mut content, name, power.is_held());
        }
        self.save(home, &content);
    }

    pub fn edit_by_hand(&mut self, home: &Home, dice: &mut Dice) {
        let mut content = self.content(home);
        let mut is_doubtful = true;
        match if self.kind == Kind::Skill { 0 } else { dice.below(6) } {
            0 => {
                self.their_value = (!dice.one_in(3)).then(|| dice.fresh("mine"));
                content.value = self.their_value.clone();
            }
            1 => {
                self.note = dice.fresh("note");
                (content.note, is_doubtful) = (self.note.clone(), false);
            }
            2 if self.own_entries.len() < 3 => {
                self.own_entries.push(dice.fresh("Own"));
                content.list.extend(self.own_entries.last().cloned());
                is_doubtful = false;
            }
            2 => {
                let dropped = self.own_entries.pop().unwrap();
                content.list.retain(|entry| *entry != dropped);
            }
            _ => {
                let name = dice.pick(self.kind.powers());
                let power = self.powers.get_mut(name).unwrap();
                power.set_by_hand(!power.is_held());
                self.kind.set_power(&mut content, name, power.is_held());
            }
        }
        if is_doubtful {
            self.powers.values_mut().for_each(Power::doubt);
        }
        self.save(home, &content);
    }

    /// Once between two runs, so that it never comes back to a name that is still in the ledger.
    pub fn rename(&mut self, home: &Home) {
        if self.kind.agent().is_none() || self.is_renamed_since_run {
            return;
        }
        let old = self.kind.path(self.name);
        (self.name, self.is_renamed_since_run) = ((self.name + 1) % NAMES, true);
        fs::rename(home.path(&old), home.path(&self.kind.path(self.name))).unwrap();
        self.powers.values_mut().for_each(Power::disown);
        self.their_value = self.content(home).value;
        (self.original, self.may_hold_edits) = (Some(self.text(home)), false);
    }

    pub fn check_applied(&mut self, home: &Home, policy: &Policy) {
        let (kind, content) = (self.kind, self.content(home));
        for (&name, power) in &mut self.powers {
            let wish = policy.powers.get(&(kind, name)).copied();
            power.apply(wish, kind.has_power(&content, name), kind == Kind::OpenAgent);
        }
        self.check(&content, policy.values.get(&kind).or(self.their_value.as_ref()));
        (self.is_renamed_since_run, self.may_hold_edits) = (false, true);
    }

    /// Someone's own denial can leave a rule unmet.
    pub fn lacks_a_grant(&self, policy: &Policy) -> bool {
        let is_granted = |name| policy.powers.get(&(self.kind, name)) == Some(&Wish::Grant);
        self.powers.iter().any(|(&name, power)| is_granted(name) && !power.is_held())
    }

    pub fn check_restored(&mut self, home: &Home) {
        let content = self.content(home);
        for (name, power) in &mut self.powers {
            power.restore(self.kind.has_power(&content, name));
        }
        self.check(&content, self.their_value.as_ref());
        if let Some(original) = &self.original {
            assert_eq!(self.text(home), *original, "{:?} is not restored to the byte", self.kind);
        }
        self.original = Some(self.text(home));
        (self.is_renamed_since_run, self.may_hold_edits) = (false, false);
    }

    fn check(&self, content: &Content, value: Option<&String>) {
        let kind = self.kind;
        for (name, power) in &self.powers {
            let verb = if power.is_held() { "lost" } else { "gained" };
            assert_eq!(
                kind.has_power(content, name),
                power.is_held(),
                "{kind:?} has {verb} {name}: {power:?}"
            );
        }
        let others: BTreeSet<_> =
            content.list.iter().filter(|it| !self.powers.contains_key(it.as_str())).collect();
        assert_eq!(others, self.own_entries.iter().collect(), "the other entries of {kind:?}");
        assert_eq!(content.value.as_ref(), value, "the value of {kind:?}");
        assert_eq!(content.note, self.note, "the note of {kind:?}");
    }
}
