//! The exported policy in the making: its rules with their files, and what there is to say beside them.

use std::collections::BTreeSet;

use crate::harness::HarnessName;
use crate::init::{SCHEMA, spell};
use crate::policy::toml_file::dotted;
use crate::rules::SourceFile;
use crate::system::finding::{Finding, RuleId};

#[derive(Default)]
pub struct Draft {
    /// The harnesses on this machine, which the policy is to govern.
    pub found: Vec<HarnessName>,
    pub rules: Vec<Rule>,
    /// What was left out, and what will need a hand on another machine.
    pub findings: Vec<Finding>,
    /// The variables whose values were left out, and that no rule can refer to.
    pub withheld: BTreeSet<String>,
}

pub struct Rule {
    pub id: RuleId,
    pub harnesses: Vec<HarnessName>,
    /// All that follows its `harness` key.
    pub lines: Vec<String>,
    /// What its `source` or `merge` names, by paths from the policy's folder.
    pub files: Vec<SourceFile>,
    /// The environment variables that it refers to.
    pub variables: BTreeSet<String>,
}

impl Rule {
    pub fn new(id: RuleId, harnesses: Vec<HarnessName>, lines: Vec<String>) -> Self {
        Self { id, harnesses, lines, files: Vec::new(), variables: BTreeSet::new() }
    }

    pub fn text(&self) -> String {
        let mut lines = vec![format!("[{}]", dotted(&self.id.keys()))];
        // A `files` rule is for the harnesses that it has a `to` for.
        if !self.harnesses.is_empty() && self.id.keys()[0] != "files" {
            lines.push(spell::pair(&["harness"], keys(&self.harnesses)));
        }
        lines.extend(self.lines.iter().cloned());
        lines.join("\n") + "\n"
    }
}

fn keys(harnesses: &[HarnessName]) -> Vec<&'static str> {
    harnesses.iter().map(|harness| harness.key()).collect()
}

impl Draft {
    pub fn has(&self, id: &RuleId) -> bool {
        self.rules.iter().any(|rule| rule.id == *id)
    }

    /// An id that no rule has yet, made of the words in `name`.
    pub fn free_id(&self, section: &str, name: &str) -> RuleId {
        let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let mut plain = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
        if plain.is_empty() {
            plain = "unnamed".to_owned();
        }
        let mut id = RuleId::new(&[section, &plain]);
        let mut number = 1;
        while self.has(&id) {
            number += 1;
            id = RuleId::new(&[section, &format!("{plain}-{number}")]);
        }
        id
    }

    pub fn harnesses(&self) -> Vec<HarnessName> {
        let is_used = |name: &HarnessName| self.rules.iter().any(|rule| rule.harnesses.contains(name));
        HarnessName::ALL.into_iter().filter(is_used).collect()
    }

    pub fn files(&self) -> impl Iterator<Item = &SourceFile> {
        self.rules.iter().flat_map(|rule| &rule.files)
    }

    pub fn variables(&self) -> BTreeSet<String> {
        self.rules.iter().flat_map(|rule| rule.variables.iter().cloned()).collect()
    }

    /// The rule on a line of [`Self::text`].
    pub fn rule_at(&self, line: usize) -> Option<RuleId> {
        let text = self.text();
        let headers = text.lines().take(line).filter(|line| line.starts_with('[')).count();
        Some(self.rules.get(headers.checked_sub(1)?)?.id.clone())
    }

    /// Says nothing of the machine or of what was left out, so that equal set-ups give equal policies.
    pub fn text(&self) -> String {
        let mut lines = vec![
            format!("#:schema ./{SCHEMA}"),
            spell::comment(
                "Written by `reconcile export`. Each `source` and `merge` names files beside this one.",
            ),
            spell::comment("After a change here, run `reconcile --apply --policy` with this file's path."),
        ];
        let variables = Vec::from_iter(self.variables());
        if !variables.is_empty() {
            lines
                .push(spell::comment(&format!("The servers read these variables: {}", variables.join(", "))));
        }
        lines.push(spell::pair(&["version"], 1));
        lines.extend(HarnessName::listing(&self.found).map(|listed| spell::pair(&["harnesses"], listed)));
        let folders = spell::pair(&["create_folders"], keys(&self.harnesses()));
        lines.push(format!("{folders} # even where the harness has never been started"));
        let mut paragraphs = vec![lines.join("\n") + "\n"];
        paragraphs.extend(self.rules.iter().map(Rule::text));
        paragraphs.join("\n")
    }
}
