//! Parses, layers and validates a policy, and resolves its rules for each harness.

pub mod builtin;
mod choice;
mod extends;
pub mod fence;
pub mod git;
pub mod language;
mod layers;
mod locked;
pub mod pattern;
mod resolve;
mod rules;
mod source;
pub mod toml_file;
mod validate;
pub mod values;

use crate::disk;
use crate::environment::Environment;
use crate::finding::Finding;
pub use choice::{Choice, Why};
use git::{Cached, Repositories};
use language::Backup;
pub use language::HarnessName;
use layers::{Layer, Table};
pub use rules::{Rule, Rules, Upkeep};
pub use source::{SkillFile, Source};
use values::Program;

pub const RULE_SECTIONS: [&str; 7] = ["agents", "blocks", "lines", "mcp", "roles", "settings", "skills"];
const SINGLE_RULES: [&str; 2] = ["index", "session"];

/// The default is the empty policy, whose plan is a restore.
#[derive(Debug, Default)]
pub struct Policy {
    layers: Vec<Layer>,
    tree: Table,
    rules: [Rules; HarnessName::ALL.len()],
    pub requires: Vec<(String, Program)>,
    pub backup: Backup,
    /// Warnings about the policy itself.
    pub findings: Vec<Finding>,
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
        policy.check_size(source)?;
        for harness in HarnessName::ALL {
            policy.rules[harness as usize] = policy.rules_for(harness, environment, from)?;
        }
        policy.requires = policy.read_requires()?;
        policy.backup = policy.read_backup()?;
        policy.findings = policy.idle_switches();
        Ok(policy)
    }

    pub fn rules(&self, harness: HarnessName) -> &Rules {
        &self.rules[harness as usize]
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.layers.iter().map(|layer| &layer.source)
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.tree.contains_key(name)
    }

    pub fn is_locked(&self, id: &str) -> bool {
        layers::get(&self.tree, &keys_of(id)).is_some_and(locked::is_locked)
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
            if locked::is_locked(rule) && is_named && is_enabled {
                ids.push(keys.join("."));
            }
        }
        ids
    }

    pub fn has_locks(&self) -> bool {
        locked::rules(&self.tree).any(|keys| layers::get(&self.tree, &keys).is_some_and(locked::is_locked))
    }

    /// All layers as one.
    pub fn tree(&self) -> &Table {
        &self.tree
    }

    /// The layers that set a key, earliest first.
    pub fn origins(&self, keys: &[&str]) -> impl Iterator<Item = &Source> {
        self.layers.iter().filter(|layer| layer.get(keys).is_some()).map(|layer| &layer.source)
    }

    /// Hooks are the user's to install; they then apply a project's policy as well.
    pub fn without_hooks(mut self) -> Self {
        let hooks: Vec<_> = self.rules.iter_mut().filter_map(|rules| rules.session.take()).collect();
        if hooks.iter().any(|rule| !rule.optional) {
            let finding = Finding::note(
                "unsupported",
                "a project's policy installs no hooks; those of the user's policy apply it",
            );
            self.findings.push(self.point(finding.help("remove [session] from it"), &["session"], "here"));
        }
        let roles: Vec<_> =
            self.rules.iter_mut().flat_map(|rules| std::mem::take(&mut rules.roles)).collect();
        if let Some(role) = roles.iter().find(|role| !role.optional) {
            let finding = Finding::note("unsupported", "a project's policy gives Pi no roles");
            let finding = finding.help("declare them in the user's policy, which may extend a shared file");
            self.findings.push(self.point_at_rule(finding, &role.id, "here"));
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
        let files = self
            .rules
            .iter()
            .flat_map(|rules| &rules.skills)
            .flat_map(|(_, files)| files)
            .filter(|file| !builtin::holds(&file.bytes));
        let files = files
            .map(|file| format!("file {:?} {} {}\n", file.path, file.executable, disk::digest(&file.bytes)));
        disk::digest(layers.chain(files).collect::<String>().as_bytes())
    }

    /// Adds to a finding the place where a rule is last spoken of.
    pub fn point_at_rule(&self, finding: Finding, id: &str, label: &str) -> Finding {
        self.point(finding, &keys_of(id), label)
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

/// The place of a rule in the tree: its section and, if it has one, its name, which may hold dots.
fn keys_of(id: &str) -> Vec<&str> {
    id.splitn(2, '.').collect()
}
