//! A policy in the making: each server and agent with the ways to describe it, and the text of it all.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use camino::Utf8PathBuf;

use super::spell;
use crate::harness::HarnessName;
use crate::policy::toml_file::dotted;
use crate::system::finding::RuleId;

const HEADER: &str = "\
# The servers and tool lists as `reconcile init --from-live` found them.
# Values that may be secrets are left out, and stay in the harnesses' files. To have this policy set
# one, refer to a variable: env.TOKEN = \"${TOKEN}\". Look over each `args` and `url` before you share this.
version = 1
";

/// The lines of a rule.
pub type Form = Vec<String>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Mcp,
    Agents,
}

impl Section {
    fn id(self, name: &str) -> RuleId {
        RuleId::new(&[if self == Self::Mcp { "mcp" } else { "agents" }, name])
    }
}

/// One server or agent of one harness.
#[derive(Clone)]
pub struct Entry {
    pub section: Section,
    pub harness: HarnessName,
    pub name: String,
    pub files: Vec<Utf8PathBuf>,
    /// From the one that says most to the one that says least. The first is used.
    pub forms: Vec<Form>,
    /// Lines that go below the harness's name.
    pub own: Vec<String>,
    /// Why it is left out, once there is no form.
    pub excuse: &'static str,
}

/// The policy that this one builds on.
#[derive(Clone)]
pub struct Base {
    pub name: String,
    /// The ids of its rules, with which ours must not merge.
    pub rules: HashSet<RuleId>,
    pub turned_off: BTreeMap<RuleId, BTreeSet<HarnessName>>,
}

#[derive(Clone)]
pub struct Draft {
    pub entries: Vec<Entry>,
    pub base: Option<Base>,
    /// Those on this machine, which the policy is to govern.
    pub found: Vec<HarnessName>,
}

/// Entries of different harnesses that say the same.
pub struct Rule {
    pub id: RuleId,
    /// Indexes into the draft's entries.
    pub entries: Vec<usize>,
}

impl Entry {
    pub fn new(section: Section, harness: HarnessName, name: &str, files: Vec<Utf8PathBuf>) -> Self {
        let excuse = "any rule for it would change it, or could not be met";
        Self { section, harness, name: name.to_owned(), files, forms: Vec::new(), own: Vec::new(), excuse }
    }

    pub fn absence(&self) -> String {
        let kind = if self.section == Section::Mcp { "server" } else { "agent" };
        format!("{}'s {kind} {} is left out: {}", self.harness.title(), self.name, self.excuse)
    }
}

impl Draft {
    pub fn rules(&self) -> Vec<Rule> {
        let mut taken = self.base.as_ref().map(|base| base.rules.clone()).unwrap_or_default();
        let mut rules: Vec<Rule> = Vec::new();
        for (index, entry) in self.entries.iter().enumerate().filter(|(_, entry)| !entry.forms.is_empty()) {
            let joins = |&other: &usize| {
                let other = &self.entries[other];
                (other.section, &other.name, other.forms.first())
                    == (entry.section, &entry.name, entry.forms.first())
                    && other.harness != entry.harness
            };
            if let Some(rule) = rules.iter_mut().find(|rule| rule.entries.iter().all(joins)) {
                rule.entries.push(index);
                continue;
            }
            let words: Vec<_> = entry
                .name
                .split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c))
                .filter(|word| !word.is_empty())
                .collect();
            let plain = if words.is_empty() { "agent".to_owned() } else { words.join("-") };
            let of_harness = format!("{plain}-{}", entry.harness.key());
            let numbered = (2..).map(|number| format!("{of_harness}-{number}"));
            let mut ids =
                [plain, of_harness.clone()].into_iter().chain(numbered).map(|name| entry.section.id(&name));
            rules.extend(ids.find(|id| taken.insert(id.clone())).map(|id| Rule { id, entries: vec![index] }));
        }
        rules
    }

    pub fn text(&self) -> String {
        let mut paragraphs = Vec::new();
        if let Some(Base { name, turned_off, .. }) = &self.base {
            let why =
                "The policy used so far. Without it, what it has added, such as hooks, would be pruned.";
            paragraphs.push(vec![spell::comment(why), spell::pair(&["extends"], [name.as_str()])]);
            for (id, harnesses) in turned_off {
                let header = format!("[{}] # not applied today", dotted(&id.keys()));
                let switches =
                    harnesses.iter().map(|harness| spell::pair(&[harness.key(), "enabled"], false));
                paragraphs.push([header].into_iter().chain(switches).collect());
            }
        }
        paragraphs.extend(self.rules().iter().map(|rule| self.lines(rule)));
        let absent = self.entries.iter().filter(|entry| entry.forms.is_empty());
        paragraphs.push(absent.map(|entry| spell::comment(&entry.absence())).collect());
        paragraphs.retain(|lines| !lines.is_empty());
        let header = HEADER.to_owned() + &super::harnesses_line(&self.found).unwrap_or_default();
        paragraphs.iter().fold(header, |text, lines| format!("{text}\n{}\n", lines.join("\n")))
    }

    fn lines(&self, rule: &Rule) -> Vec<String> {
        let entries: Vec<_> = rule.entries.iter().map(|&index| &self.entries[index]).collect();
        let harnesses: Vec<_> = entries.iter().map(|entry| entry.harness.key()).collect();
        let first = entries[0];
        let is_renamed = first.section == Section::Mcp && rule.id != first.section.id(&first.name);
        let mut lines = vec![format!("[{}]", rule.id), spell::pair(&["harness"], harnesses)];
        lines.extend(is_renamed.then(|| spell::pair(&["server"], first.name.as_str())));
        lines.extend(first.forms.iter().take(1).flatten().cloned());
        for entry in entries {
            lines.extend(entry.own.iter().map(|line| format!("{}.{line}", entry.harness.key())));
        }
        lines
    }
}
