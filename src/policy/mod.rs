//! Parses, layers and validates a policy, and resolves its rules for each harness.

pub mod builtin;
mod choice;
mod extends;
pub mod git;
pub mod language;
mod layers;
mod locked;
pub mod pattern;
mod rules;
mod source;
pub mod toml_file;
mod validate;
pub mod values;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::disk;
use crate::environment::Environment;
use crate::finding::Finding;
pub use choice::{Choice, Why};
use git::{Cached, Repositories};
pub use language::HarnessName;
use language::{AgentRule, Backup, McpRule, SkillRule};
use layers::{Layer, Table};
pub use rules::{Rule, Rules, Upkeep};
pub use source::{SkillFile, Source};
use validate::{Problem, Validate};
use values::{Program, Requirement};

pub const RULE_SECTIONS: [&str; 7] = ["agents", "blocks", "lines", "mcp", "roles", "settings", "skills"];
const SINGLE_RULES: [&str; 2] = ["index", "session"];
const MAX_RULES: usize = 10_000;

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
        let layers = layers::load(source, environment, from)?;
        let mut policy =
            Self { tree: locked::merged(&layers, environment, from)?, layers, ..Self::default() };
        if RULE_SECTIONS.iter().map(|section| policy.section(section).count()).sum::<usize>() > MAX_RULES {
            let message = format!("{source} has more than the limit of {MAX_RULES} rules");
            return Err(
                Finding::error("limit", message).help("let one rule cover several agents with `match`")
            );
        }
        for harness in HarnessName::ALL {
            let skills = policy.resolve("skills", harness)?.into_iter();
            let mut mcp: Vec<Rule<McpRule>> = policy.resolve("mcp", harness)?;
            // A server is declared before other rules adjust it.
            mcp.sort_by_key(|rule| !rule.declares());
            policy.rules[harness as usize] = Rules {
                index: policy.single("index", harness)?.map(|rule| Upkeep::new(&rule, harness)),
                session: policy.single("session", harness)?,
                agents: policy
                    .resolve::<AgentRule>("agents", harness)?
                    .into_iter()
                    .map(|rule| rule.spelled_for(harness))
                    .collect(),
                blocks: policy.resolve("blocks", harness)?,
                lines: policy.resolve("lines", harness)?,
                mcp,
                roles: policy.resolve("roles", harness)?,
                settings: policy.resolve("settings", harness)?,
                skills: skills
                    .map(|rule| policy.with_files(rule, harness, environment, from))
                    .collect::<Result<_, _>>()?,
            };
        }
        for (name, value) in policy.tree.get("requires").and_then(Value::as_object).into_iter().flatten() {
            let Requirement(program) = policy.typed(&["requires", name], value.clone())?;
            policy.requires.extend(program.map(|program| (name.clone(), program)));
        }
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

    pub fn is_locked(&self, section: &str) -> bool {
        self.tree.get(section).is_some_and(locked::is_locked)
    }

    /// All layers as one.
    pub fn tree(&self) -> &Table {
        &self.tree
    }

    /// The layers, earliest first.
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
        self.point(finding, &id.splitn(2, '.').collect::<Vec<_>>(), label)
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

    fn section(&self, section: &str) -> impl Iterator<Item = (&String, &Table)> {
        let rules = self.tree.get(section).and_then(Value::as_object).into_iter().flatten();
        rules.filter_map(|(name, rule)| Some((name, rule.as_object()?)))
    }

    fn typed<T: DeserializeOwned>(&self, keys: &[&str], value: Value) -> Result<T, Finding> {
        T::deserialize(value)
            .map_err(|error| self.point(Finding::error("policy", error.to_string()), keys, "here"))
    }

    /// A table with the harness's own keys laid over the rest, or none if it is not for that harness.
    fn for_harness(
        &self,
        keys: &[&str],
        table: &Table,
        harness: HarnessName,
    ) -> Result<Option<Table>, Finding> {
        let is_harness = |key: &str| HarnessName::ALL.iter().any(|harness| harness.key() == key);
        let listed = table.get("harness").and_then(Value::as_array);
        if listed.is_some_and(|listed| !listed.iter().any(|name| name == harness.key())) {
            return Ok(None);
        }
        let shared = table.iter().filter(|(key, _)| !is_harness(key));
        let mut resolved: Table = shared.map(|(key, value)| (key.clone(), value.clone())).collect();
        if let Some(own) = table.get(harness.key()).and_then(Value::as_object) {
            if let Some(nested) =
                own.keys().find(|key| is_harness(key) || matches!(key.as_str(), "harness" | "locked"))
            {
                let finding =
                    Finding::error("policy", format!("`{nested}` cannot stand inside `{}`", harness.key()));
                let keys = [keys, &[harness.key(), nested]].concat();
                return Err(self.point(finding.help("move it up into the rule"), &keys, "here"));
            }
            layers::merge_rule(&mut resolved, own);
        }
        Ok(Some(resolved).filter(|table| table.get("enabled") != Some(&false.into())))
    }

    fn resolve<T: DeserializeOwned + Validate>(
        &self,
        section: &str,
        harness: HarnessName,
    ) -> Result<Vec<Rule<T>>, Finding> {
        let rules = self.section(section).map(|(name, table)| self.rule(&[section, name], table, harness));
        rules.filter_map(Result::transpose).collect()
    }

    /// A section that is one rule without a name.
    fn single<T: DeserializeOwned + Validate>(
        &self,
        section: &str,
        harness: HarnessName,
    ) -> Result<Option<Rule<T>>, Finding> {
        self.tree
            .get(section)
            .and_then(Value::as_object)
            .map_or(Ok(None), |table| self.rule(&[section], table, harness))
    }

    fn rule<T: DeserializeOwned + Validate>(
        &self,
        keys: &[&str],
        table: &Table,
        harness: HarnessName,
    ) -> Result<Option<Rule<T>>, Finding> {
        let Some(resolved) = self.for_harness(keys, table, harness)? else {
            return Ok(None);
        };
        let (id, name) = (keys.join("."), keys.last().copied().unwrap_or_default());
        let optional = resolved.get("optional") == Some(&true.into());
        let body: T = self.typed(keys, resolved.into())?;
        body.validate(name).map_err(|Problem(key, problem, remedy)| {
            let finding = Finding::error("policy", format!("{id} {problem}")).help(remedy);
            match table.get(harness.key()).and_then(|own| own.get(key)) {
                Some(_) => self.point(finding, &[keys, &[harness.key(), key]].concat(), "here"),
                None => self.point(finding, &[keys, &[key]].concat(), "here"),
            }
        })?;
        let explicit = table.contains_key("harness") || table.contains_key(harness.key());
        Ok(Some(Rule { id: id.into(), name: name.to_owned(), optional, explicit, body }))
    }

    fn with_files(
        &self,
        rule: Rule<SkillRule>,
        harness: HarnessName,
        environment: &Environment,
        from: &dyn Repositories,
    ) -> Result<(Rule<SkillRule>, Vec<SkillFile>), Finding> {
        let own = ["skills", &rule.name, harness.key(), "source"];
        let shared = ["skills", &rule.name, "source"];
        let keys: &[&str] =
            if self.layers.iter().any(|layer| layer.get(&own).is_some()) { &own } else { &shared };
        let folder = self
            .origin(keys)
            .zip(rule.source.as_ref())
            .map(|(layer, path)| layer.source.relative(path, environment, from));
        let files = folder.map_or(Ok(Vec::new()), |folder| folder?.skill_files(from));
        let files = files.map_err(|finding| self.point(layers::in_words(finding), keys, "named here"))?;
        if !files.iter().any(|file| file.path == "SKILL.md") {
            let finding = Finding::error("policy", format!("the `source` of {} holds no SKILL.md", rule.id));
            return Err(self.point(
                finding.help("name the folder that holds it, relative to the policy file"),
                keys,
                "here",
            ));
        }
        Ok((rule, files))
    }

    fn read_backup(&self) -> Result<Backup, Finding> {
        let backup: Backup =
            self.typed(&["backup"], self.tree.get("backup").cloned().unwrap_or(Table::new().into()))?;
        let loadable = |suffix: &str| {
            [".md", ".json", ".js", ".ts", ".lock"].iter().any(|ending| suffix.ends_with(ending))
        };
        if backup
            .beside
            .as_deref()
            .is_some_and(|suffix| suffix.is_empty() || suffix.contains(['/', '\\', '\0']) || loadable(suffix))
        {
            let finding =
                Finding::error("policy", "`beside` must be a suffix for a file's name that no harness loads");
            return Err(self.point(finding.help("use one like \".bak\""), &["backup", "beside"], "here"));
        }
        Ok(backup)
    }

    /// Rules that consist of `enabled` or `locked` alone: a misspelt name leaves the real rule as it was.
    fn idle_switches(&self) -> Vec<Finding> {
        let is_idle =
            |rule: &Table| !rule.is_empty() && rule.keys().all(|key| key == "enabled" || key == "locked");
        let mut findings = Vec::new();
        for section in RULE_SECTIONS {
            for (name, _) in self.section(section).filter(|(_, rule)| is_idle(rule)) {
                let known: Vec<_> = self
                    .section(section)
                    .filter(|(_, rule)| !is_idle(rule))
                    .map(|(name, _)| name.as_str())
                    .collect();
                let finding = Finding::warning(
                    "rule-unmatched",
                    format!("no layer declares the rule {section}.{name}"),
                );
                findings.push(self.point(
                    finding.help(toml_file::nearest(name, &known)),
                    &[section, name],
                    "here",
                ));
            }
        }
        findings
    }
}
