//! Turns the merged tree into typed, validated rules for each harness.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::git::Repositories;
use super::language::{AgentRule, Backup, McpRule, SkillRule};
use super::layers::{self, Table};
use super::validate::{Problem, Validate};
use super::values::{Program, Requirement};
use super::{HarnessName, Policy, RULE_SECTIONS, Rule, Rules, SkillFile, Source, Upkeep, toml_file};
use crate::environment::Environment;
use crate::finding::Finding;

const MAX_RULES: usize = 10_000;

impl Policy {
    pub(super) fn check_size(&self, source: &Source) -> Result<(), Finding> {
        let rules: usize = RULE_SECTIONS.iter().map(|section| self.section(section).count()).sum();
        if rules <= MAX_RULES {
            return Ok(());
        }
        let message = format!("{source} has more than the limit of {MAX_RULES} rules");
        Err(Finding::error("limit", message).help("let one rule cover several agents with `match`"))
    }

    pub(super) fn rules_for(
        &self,
        harness: HarnessName,
        environment: &Environment,
        from: &dyn Repositories,
    ) -> Result<Rules, Finding> {
        let skills = self.resolve("skills", harness)?.into_iter();
        let skills = skills.map(|rule| self.with_files(rule, harness, environment, from));
        let respell = |rule: Rule<AgentRule>| rule.spelled_for(harness);
        let mut mcp = self.resolve::<McpRule>("mcp", harness)?;
        // A server is declared before other rules adjust it.
        mcp.sort_by_key(|rule| !rule.declares());
        Ok(Rules {
            index: self.single("index", harness)?.map(|rule| Upkeep::new(&rule, harness)),
            session: self.single("session", harness)?,
            agents: self.resolve("agents", harness)?.into_iter().map(respell).collect(),
            blocks: self.resolve("blocks", harness)?,
            lines: self.resolve("lines", harness)?,
            mcp,
            roles: self.resolve("roles", harness)?,
            settings: self.resolve("settings", harness)?,
            skills: skills.collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn read_requires(&self) -> Result<Vec<(String, Program)>, Finding> {
        let mut requires = Vec::new();
        for (name, value) in self.tree.get("requires").and_then(Value::as_object).into_iter().flatten() {
            let Requirement(program) = self.typed(&["requires", name], value.clone())?;
            requires.extend(program.map(|program| (name.clone(), program)));
        }
        Ok(requires)
    }

    pub(super) fn read_backup(&self) -> Result<Backup, Finding> {
        let backup: Backup =
            self.typed(&["backup"], self.tree.get("backup").cloned().unwrap_or(Table::new().into()))?;
        let loadable = |suffix: &str| {
            [".md", ".json", ".js", ".ts", ".lock"].iter().any(|ending| suffix.ends_with(ending))
        };
        let is_unfit =
            |suffix: &str| suffix.is_empty() || suffix.contains(['/', '\\', '\0']) || loadable(suffix);
        if backup.beside.as_deref().is_some_and(is_unfit) {
            let finding =
                Finding::error("policy", "`beside` must be a suffix for a file's name that no harness loads");
            return Err(self.point(finding.help("use one like \".bak\""), &["backup", "beside"], "here"));
        }
        Ok(backup)
    }

    /// Rules that consist of `enabled` or `locked` alone: a misspelt name leaves the real rule as it was.
    pub(super) fn idle_switches(&self) -> Vec<Finding> {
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

    fn section(&self, section: &str) -> impl Iterator<Item = (&String, &Table)> {
        let rules = self.tree.get(section).and_then(Value::as_object).into_iter().flatten();
        rules.filter_map(|(name, rule)| Some((name, rule.as_object()?)))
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
        if harness != HarnessName::Pi && resolved.contains_key("only") {
            let finding = Finding::error("policy", format!("{id} has `only`, which is for Pi alone"));
            let finding = finding.help("write it as `pi.only`, or set harness = [\"pi\"]");
            return Err(self.point(finding, keys, "this rule"));
        }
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

    /// A table with the harness's own keys laid over the rest, or none if it is not for that harness.
    fn for_harness(
        &self,
        keys: &[&str],
        table: &Table,
        harness: HarnessName,
    ) -> Result<Option<Table>, Finding> {
        let is_harness = |key: &str| HarnessName::from_key(key).is_some();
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

    fn typed<T: DeserializeOwned>(&self, keys: &[&str], value: Value) -> Result<T, Finding> {
        T::deserialize(value)
            .map_err(|error| self.point(Finding::error("policy", error.to_string()), keys, "here"))
    }
}
