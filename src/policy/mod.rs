//! Parses, layers and validates a policy, and resolves its rules for each harness.

pub mod builtin;
mod choice;
pub mod language;
mod layers;
pub mod pattern;
mod source;
pub mod toml_file;
mod validate;
pub mod values;

use std::ops::Deref;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::disk;
use crate::environment::Environment;
use crate::finding::Finding;
pub use choice::{Choice, Why};
pub use language::HarnessName;
use language::{
    AgentRule, Backup, BlockRule, Create, IndexRule, LineRule, McpRule, RoleRule, SessionRule, SettingRule,
    SkillRule,
};
use layers::{Layer, Table};
pub use source::{SkillFile, Source};
use validate::{Problem, Validate};
use values::{Program, Requirement};

const RULE_SECTIONS: [&str; 7] = ["agents", "blocks", "lines", "mcp", "roles", "settings", "skills"];
const MAX_RULES: usize = 10_000;

/// A rule as it applies to one harness.
#[derive(Debug)]
pub struct Rule<T> {
    /// `section.name`
    pub id: Arc<str>,
    pub name: String,
    pub optional: bool,
    /// Whether the rule names this harness, as opposed to being for every harness found.
    pub explicit: bool,
    pub body: T,
}

impl<T> Deref for Rule<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.body
    }
}

impl Rule<AgentRule> {
    /// Pi turns `-` and `.` in the name of an MCP tool into `_`, and ignores any other spelling.
    fn spelled_for(mut self, harness: HarnessName) -> Self {
        let respell = |name: &str| {
            let differs = harness == HarnessName::Pi
                && name.starts_with("mcp__")
                && name.contains(['-', '.'])
                && !name.contains('[');
            differs.then(|| name.replace(['-', '.'], "_"))
        };
        let AgentRule { tools, holds, .. } = &mut self.body;
        for tool in tools.add.iter_mut().chain(tools.exactly.iter_mut().flatten()) {
            *tool = respell(tool).and_then(|name| name.try_into().ok()).unwrap_or_else(|| tool.clone());
        }
        for patterns in [&mut tools.remove].into_iter().chain(holds) {
            let respelled: Vec<_> =
                patterns.iter().filter_map(|pattern| respell(pattern.as_str())?.try_into().ok()).collect();
            patterns.extend(respelled);
        }
        self
    }
}

impl Rule<McpRule> {
    pub fn server(&self) -> &str {
        self.body.server.as_deref().unwrap_or(&self.name)
    }

    /// Whether the rule creates the server, as opposed to adjusting one that exists.
    pub fn declares(&self) -> bool {
        self.command.is_some() || self.url.is_some()
    }
}

/// The enabled rules for one harness.
#[derive(Debug, Default)]
pub struct Rules {
    pub agents: Vec<Rule<AgentRule>>,
    pub blocks: Vec<Rule<BlockRule>>,
    pub lines: Vec<Rule<LineRule>>,
    pub mcp: Vec<Rule<McpRule>>,
    pub roles: Vec<Rule<RoleRule>>,
    pub settings: Vec<Rule<SettingRule>>,
    pub skills: Vec<(Rule<SkillRule>, Vec<SkillFile>)>,
    pub index: Option<Upkeep>,
    pub session: Option<Rule<SessionRule>>,
}

/// `[index]` for one harness, with its defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Upkeep {
    pub create: Create,
    pub sync: bool,
    pub warm: bool,
    pub prefetch: bool,
}

impl Upkeep {
    fn new(rule: &IndexRule, harness: HarnessName) -> Self {
        let create = if harness == HarnessName::Pi { Create::Manifest } else { Create::OptIn };
        let [sync, warm, prefetch] =
            [rule.sync, rule.warm, rule.prefetch].map(|switch| switch.unwrap_or(true));
        Self { create: rule.create.unwrap_or(create), sync, warm, prefetch }
    }
}

impl Rules {
    /// The rules that are expected to select something.
    pub fn selecting(&self) -> impl Iterator<Item = &Arc<str>> {
        fn required<T>(rules: &[Rule<T>]) -> impl Iterator<Item = &Arc<str>> {
            rules.iter().filter(|rule| !rule.optional).map(|rule| &rule.id)
        }
        required(&self.agents).chain(required(&self.blocks)).chain(required(&self.lines))
    }
}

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
    pub fn load(source: &Source, environment: &Environment) -> Result<Self, Finding> {
        let layers = layers::load(source, environment)?;
        let mut policy = Self { tree: layers::merged(&layers), layers, ..Self::default() };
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
                    .map(|rule| policy.with_files(rule, harness, environment))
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

    pub fn has_section(&self, name: &str) -> bool {
        self.tree.contains_key(name)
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

    /// Changes with any file that the policy is made of. What is built in comes with reconcile itself.
    pub fn fingerprint(&self) -> String {
        let layers = self.layers.iter().map(|layer| match &layer.source {
            Source::Builtin(name) => format!("builtin {name}\n"),
            _ => format!("layer {}\n", disk::digest(layer.file.text.as_bytes())),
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
            if let Some(nested) = own.keys().find(|key| is_harness(key) || *key == "harness") {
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
    ) -> Result<(Rule<SkillRule>, Vec<SkillFile>), Finding> {
        let own = ["skills", &rule.name, harness.key(), "source"];
        let shared = ["skills", &rule.name, "source"];
        let keys: &[&str] =
            if self.layers.iter().any(|layer| layer.get(&own).is_some()) { &own } else { &shared };
        let folder = self
            .origin(keys)
            .zip(rule.source.as_ref())
            .map(|(layer, path)| layer.source.relative(path, environment));
        let files = folder.map_or(Ok(Vec::new()), |folder| folder.skill_files());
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

    /// Rules that consist of `enabled = false` alone: a misspelt name leaves the real rule on.
    fn idle_switches(&self) -> Vec<Finding> {
        let is_idle = |rule: &Table| rule.len() == 1 && rule.contains_key("enabled");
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
