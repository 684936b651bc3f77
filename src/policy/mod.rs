//! Parses, layers and validates a policy, and resolves its rules for each harness.

pub mod builtin;
mod choice;
mod extends;
pub mod fence;
pub mod fetch;
pub mod folder;
pub mod git;
mod governed;
pub mod language;
mod layers;
mod locked;
mod merge_files;
mod overrides;
pub mod project;
mod resolve;
mod source;
pub mod toml_file;
mod when;
mod written;

use std::cell::OnceCell;
use std::collections::HashSet;
use std::rc::Rc;

use crate::engine::Rulebook;
use crate::harness::HarnessName;
use crate::rules::values::Program;
use crate::rules::{Rules, SourceFile};
use crate::system::disk;
use crate::system::environment::Environment;
use crate::system::finding::{Finding, RuleId};
pub use choice::{Choice, Why};
use git::{Cached, Repositories};
use language::Backup;
use layers::{Layer, Table};
pub use source::Source;

/// The default is the empty policy, whose plan is a restore.
#[derive(Debug)]
pub struct Policy {
    layers: Vec<Layer>,
    tree: Table,
    /// Only these have rules. The empty policy has all, so that a restore reaches them.
    governed: Vec<HarnessName>,
    rules: [Rules; HarnessName::ALL.len()],
    /// Those of `rules`, since the planner asks about every claim.
    ids: [OnceCell<HashSet<RuleId>>; HarnessName::ALL.len()],
    /// The rules whose `when` is false, each with the harness for which it is.
    dormant: Vec<(HarnessName, RuleId)>,
    /// What the sources of the rules hold, dormant ones included, so that `when` does not end a trust.
    files: Vec<(RuleId, Rc<[SourceFile]>)>,
    pub requires: Vec<(String, Program)>,
    pub backup: Backup,
    /// Warnings about the policy itself.
    pub findings: Vec<Finding>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            layers: Vec::new(),
            tree: Table::new(),
            governed: HarnessName::ALL.into(),
            rules: HarnessName::ALL.map(|harness| Rules::none(&harness.spec().conventions)),
            ids: Default::default(),
            dormant: Vec::new(),
            files: Vec::new(),
            requires: Vec::new(),
            backup: Backup::default(),
            findings: Vec::new(),
        }
    }
}

impl Policy {
    /// Never fetches: what comes from git must be pinned and in the cache.
    pub fn load(source: &Source, environment: &Environment) -> Result<Self, Finding> {
        Self::load_from(source, environment, &Cached::new(source, environment))
    }

    pub fn load_from(
        source: &Source,
        environment: &Environment,
        from: &dyn Repositories,
    ) -> Result<Self, Finding> {
        let environment = &fence::around(source, environment)?;
        let layers = layers::load(source, environment, from)?;
        let mut policy =
            Self { tree: locked::merged(&layers, environment, from)?, layers, ..Self::default() };
        policy.governed = governed::by(&policy.layers)?;
        policy.check_size(source)?;
        let folders = resolve::Folders::default();
        for harness in policy.governed.clone() {
            let (rules, seen) = policy.rules_for(harness, environment, from, &folders)?;
            policy.rules[harness.position()] = rules;
            policy.dormant.extend(seen.dormant.into_iter().map(|rule| (harness, rule)));
            policy.files.extend(seen.files);
        }
        policy.requires = policy.read_requires()?;
        policy.backup = policy.read_backup()?;
        policy.findings = policy.idle_switches();
        policy.findings.extend(policy.replaced_lists());
        policy.findings.extend(policy.bare_variables());
        Ok(policy)
    }

    pub fn rules(&self, harness: HarnessName) -> &Rules {
        &self.rules[harness.position()]
    }

    /// Whether the rule counts as deleted here, because of its `when`.
    pub fn is_dormant(&self, harness: HarnessName, rule: &RuleId) -> bool {
        self.dormant.iter().any(|(name, id)| *name == harness && id == rule)
    }

    pub fn has_dormant_rules(&self, harness: HarnessName) -> bool {
        self.dormant.iter().any(|(name, _)| *name == harness)
    }

    pub fn governed(&self) -> &[HarnessName] {
        &self.governed
    }

    pub fn governs(&self, harness: HarnessName) -> bool {
        self.governed.contains(&harness)
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.layers.iter().map(|layer| &layer.source)
    }

    /// The ids of the locked rules that are in force and name this harness.
    pub fn locked_for(&self, harness: HarnessName) -> Vec<String> {
        let mut ids = Vec::new();
        for keys in locked::rules(&self.tree) {
            let Some(rule) = layers::get(&self.tree, &keys) else { continue };
            let own = &rule[harness.key()];
            let is_named = match rule["harness"].as_array() {
                Some(names) => names.iter().any(|name| name == harness.key()),
                None => own.is_object(),
            };
            let is_enabled = own["enabled"].as_bool().or(rule["enabled"].as_bool()).unwrap_or(true);
            if locked::is_locked(rule)
                && is_named
                && is_enabled
                && !self.is_dormant(harness, &RuleId::new(&keys))
            {
                ids.push(keys.join("."));
            }
        }
        ids
    }

    pub fn has_locks(&self) -> bool {
        locked::rules(&self.tree).any(|keys| layers::get(&self.tree, &keys).is_some_and(locked::is_locked))
    }

    pub fn keeps_a_receipt(&self) -> bool {
        self.tree.get("receipt") != Some(&false.into())
    }

    /// The harnesses that it governs even where their folder does not exist yet.
    pub fn create_folders(&self) -> Vec<HarnessName> {
        let listed = self.tree.get("create_folders").and_then(|names| names.as_array());
        listed.into_iter().flatten().filter_map(|name| HarnessName::from_key(name.as_str()?)).collect()
    }

    /// All layers as one.
    pub fn tree(&self) -> &Table {
        &self.tree
    }

    /// A rule as all layers leave it, with one harness's own keys laid over the rest.
    pub fn rule_for(&self, harness: &str, rule: &RuleId) -> Table {
        let keys = rule.keys();
        let written = layers::get(&self.tree, &keys).and_then(|rule| rule.as_object());
        let mut table = written.cloned().unwrap_or_default();
        table.retain(|key, _| HarnessName::from_key(key).is_none());
        if let Some(own) = written.and_then(|rule| rule.get(harness)?.as_object()) {
            layers::merge_rule(&mut table, own, crate::rules::excludes(keys[0]));
        }
        table
    }

    /// The layers that set a key, earliest first.
    pub fn origins(&self, keys: &[&str]) -> impl Iterator<Item = &Source> {
        self.layers.iter().filter(|layer| layer.get(keys).is_some()).map(|layer| &layer.source)
    }

    /// Without the rules that only the user's own policy can have.
    pub fn for_a_project(mut self) -> Self {
        let notes: Vec<_> = self.rules.iter_mut().flat_map(Rules::keep_to_a_project).collect();
        for note in notes {
            if let Some(rule) = note.rule.clone() {
                self.findings.push(self.point_at_rule(note, &rule, "here"));
            }
        }
        self
    }

    /// Changes with any file or commit that the policy is made of. What is built in comes with reconcile itself.
    pub fn fingerprint(&self) -> String {
        let layers = self.layers.iter().map(|layer| match &layer.source {
            Source::Builtin(name) => format!("builtin {name}\n"),
            Source::Git(file) => {
                format!("git {} {}\n", file.commit, disk::digest(layer.file.text.as_bytes()))
            }
            Source::File(_) => format!("layer {}\n", disk::digest(layer.file.text.as_bytes())),
        });
        let files = self.files.iter().map(|(rule, files)| source_prints(rule, files));
        let merged =
            self.layers.iter().flat_map(|layer| &layer.merged).map(|table| format!("merge {table}\n"));
        disk::digest(layers.chain(files).chain(merged).collect::<String>().as_bytes())
    }

    /// The last layer that sets a key, or the nearest table around it.
    fn origin(&self, keys: &[&str]) -> Option<&Layer> {
        (1..=keys.len())
            .rev()
            .find_map(|depth| self.layers.iter().rfind(|layer| layer.get(&keys[..depth]).is_some()))
    }

    fn point(&self, finding: Finding, keys: &[&str], label: &str) -> Finding {
        match self.origin(keys) {
            Some(layer) => layer.file.point(finding, layer.file.span(keys), label),
            None => finding,
        }
    }
}

/// A rule's share of the fingerprint. It names the rule, because a file that moves to another's source
/// goes to another place. Skills' lines are those of the fingerprints that release 0.1 stored.
fn source_prints(rule: &RuleId, files: &[SourceFile]) -> String {
    let is_skill = rule.keys().first() == Some(&"skills");
    let mut prints = String::new();
    if !is_skill {
        prints += &format!("rule {:?} {}\n", rule.keys(), files.iter().any(|file| file.is_alone));
    }
    for file in files.iter().filter(|file| !is_skill || !builtin::holds(&file.bytes)) {
        prints += &format!("file {:?} {} {}\n", file.path, file.executable, disk::digest(&file.bytes));
    }
    prints
}

impl Rulebook for Policy {
    fn has_rule(&self, harness: &str, rule: &RuleId) -> bool {
        HarnessName::from_key(harness).is_some_and(|name| {
            let ids = || self.rules(name).all().iter().map(|rule| rule.id.clone()).collect();
            self.ids[name.position()].get_or_init(ids).contains(rule)
        })
    }

    fn is_locked(&self, rule: &RuleId) -> bool {
        layers::get(&self.tree, &rule.keys()).is_some_and(locked::is_locked)
    }

    fn point_at_rule(&self, finding: Finding, rule: &RuleId, label: &str) -> Finding {
        self.point(finding, &rule.keys(), label)
    }

    fn backup_suffix(&self) -> Option<&str> {
        self.backup.beside.as_deref()
    }
}
