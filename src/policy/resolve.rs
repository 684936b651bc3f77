//! Turns the merged tree into typed, validated rules for each harness.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::git::Repositories;
use super::language::Backup;
use super::layers::{self, Table};
use super::when::When;
use super::written::{self, WHEN};
use super::{Policy, Source, merge_files, toml_file};
use crate::harness::HarnessName;
use crate::rules::values::{Program, Requirement};
use crate::rules::{self, Kind, NAMED_SECTIONS, Problem, Rule, Rules, SourceFile, with_kinds};
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding, RuleId};

const MAX_RULES: usize = 10_000;

/// What each `source` holds, by the place of its key. The harnesses share one reading.
pub(super) type Folders = RefCell<HashMap<Vec<String>, Rc<[SourceFile]>>>;

/// What resolving learns besides the rules that are in force.
#[derive(Default)]
pub(super) struct Seen {
    pub dormant: Vec<RuleId>,
    pub files: Vec<(RuleId, Rc<[SourceFile]>)>,
}

impl Policy {
    pub(super) fn check_size(&self, source: &Source) -> Result<(), Finding> {
        let rules: usize = NAMED_SECTIONS.iter().map(|section| self.section(section).count()).sum();
        if rules <= MAX_RULES {
            return Ok(());
        }
        let message = format!("{source} has more than the limit of {MAX_RULES} rules");
        Err(Finding::error(Code::Limit, message).help("let one rule cover several agents with `match`"))
    }

    pub(super) fn rules_for(
        &self,
        harness: HarnessName,
        environment: &Environment,
        from: &dyn Repositories,
        folders: &Folders,
    ) -> Result<(Rules, Seen), Finding> {
        let resolver =
            Resolver { policy: self, harness, environment, from, folders, seen: RefCell::default() };
        macro_rules! resolve_each {
            (
                named { $($(#[$_named:meta])* $named:ident: $Named:ident,)* }
                single { $($(#[$_single:meta])* $single:ident: $Single:ident,)* }
            ) => {
                Rules {
                    conventions: &harness.spec().conventions,
                    $($named: resolver.named(stringify!($named))?,)*
                    $($single: resolver.single(stringify!($single))?,)*
                }
            };
        }
        Ok((with_kinds!(resolve_each), resolver.seen.take()))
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
            let message = "`beside` must be a suffix for a file's name that no harness loads";
            let finding = Finding::error(Code::Policy, message);
            return Err(self.point(finding.help("use one like \".bak\""), &["backup", "beside"], "here"));
        }
        Ok(backup)
    }

    /// Rules that consist of `enabled`, `locked` or `when` alone: a misspelt name leaves the real rule as it was.
    pub(super) fn idle_switches(&self) -> Vec<Finding> {
        let is_idle = |rule: &Table| {
            !rule.is_empty() && rule.keys().all(|key| matches!(key.as_str(), "enabled" | "locked" | WHEN))
        };
        let mut findings = Vec::new();
        for &section in NAMED_SECTIONS {
            let (idle, real): (Vec<_>, Vec<_>) = self.section(section).partition(|(_, rule)| is_idle(rule));
            let known: Vec<_> = real.iter().map(|(name, _)| name.as_str()).collect();
            for (name, _) in idle {
                let message = format!("no layer declares the rule {section}.{name}");
                let finding =
                    Finding::warning(Code::RuleUnmatched, message).help(toml_file::nearest(name, &known));
                findings.push(self.point(finding, &[section, name], "here"));
            }
        }
        findings
    }

    /// A server's `$NAME` is text, where a shell's user expects a reference.
    pub(super) fn bare_variables(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (name, rule) in self.section("mcp") {
            for table in ["env", "headers"] {
                for (key, value) in rule.get(table).and_then(Value::as_object).into_iter().flatten() {
                    if value.as_str().is_some_and(ends_with_bare_variable) {
                        let message = format!("{table}.{key} of mcp.{name} is passed as text, with its `$`");
                        let note = Finding::note(Code::BareVariable, message)
                            .help("to refer to a variable, put its name in braces: ${NAME}");
                        findings.push(self.point(note, &["mcp", name, table, key], "here"));
                    }
                }
            }
        }
        findings
    }

    fn section(&self, section: &str) -> impl Iterator<Item = (&String, &Table)> {
        let rules = self.tree.get(section).and_then(Value::as_object).into_iter().flatten();
        rules.filter_map(|(name, rule)| Some((name, rule.as_object()?)))
    }

    fn typed<T: DeserializeOwned>(&self, keys: &[&str], value: Value) -> Result<T, Finding> {
        T::deserialize(value)
            .map_err(|error| self.point(Finding::error(Code::Policy, error.to_string()), keys, "here"))
    }
}

/// Reads the rules for one harness.
struct Resolver<'a> {
    policy: &'a Policy,
    harness: HarnessName,
    environment: &'a Environment,
    from: &'a dyn Repositories,
    folders: &'a Folders,
    seen: RefCell<Seen>,
}

impl Resolver<'_> {
    fn named<T: DeserializeOwned + Kind>(&self, section: &str) -> Result<Vec<Rule<T>>, Finding> {
        let mut rules = Vec::new();
        for (name, table) in self.policy.section(section) {
            rules.extend(self.rule(&[section, name], table)?);
        }
        T::sort(&mut rules);
        Ok(rules)
    }

    fn single<T: DeserializeOwned + Kind>(&self, section: &str) -> Result<Option<Rule<T>>, Finding> {
        match self.policy.tree.get(section).and_then(Value::as_object) {
            Some(table) => self.rule(&[section], table),
            None => Ok(None),
        }
    }

    fn rule<T: DeserializeOwned + Kind>(
        &self,
        keys: &[&str],
        table: &Table,
    ) -> Result<Option<Rule<T>>, Finding> {
        let Some(mut resolved) = self.for_harness(keys, table)? else {
            return Ok(None);
        };
        let (id, name) = (RuleId::new(keys), keys.last().copied().unwrap_or_default());
        let conventions = &self.harness.spec().conventions;
        if !conventions.has_runners && resolved.contains_key("only") {
            let finding = Finding::error(Code::Policy, format!("{id} has `only`, which is for Pi alone"));
            let finding = finding.help("write it as `pi.only`, or set harness = [\"pi\"]");
            return Err(self.policy.point(finding, keys, "this rule"));
        }
        let optional = resolved.get("optional") == Some(&true.into());
        let holds = resolved.get(WHEN).map_or(Ok(true), |when| self.holds(keys, when))?;
        if holds && let Some(Value::String(name)) = resolved.get("merge") {
            resolved["merge"] = self.merge_file(keys, name)?;
        }
        resolved.retain(|key, _| written::shared_keys().all(|shared| shared != key));
        let mut body: T = self.policy.typed(keys, resolved.into())?;
        let explain = |Problem(key, problem, remedy)| {
            let finding = Finding::error(Code::Policy, format!("{id} {problem}")).help(remedy);
            self.policy.point(finding, &self.place_of(keys, key), "here")
        };
        body.validate(name).map_err(explain)?;
        let files = body.source().map_or(Ok(Rc::default()), |source| self.source_files(keys, source));
        if let (Some(_), Ok(files)) = (body.source(), &files) {
            self.seen.borrow_mut().files.push((id.clone(), files.clone()));
        }
        // A mistake in the rule shows on every machine, but its source may exist only where it applies.
        if !holds {
            body.adapt(name, conventions).map_err(explain)?;
            self.seen.borrow_mut().dormant.push(id);
            return Ok(None);
        }
        let files = files?;
        body.take_source(&files, conventions).map_err(explain)?;
        body.adapt(name, conventions).map_err(explain)?;
        let explicit = table.contains_key("harness") || table.contains_key(self.harness.key());
        Ok(Some(Rule { id, name: name.to_owned(), optional, explicit, files, body }))
    }

    /// A table with the harness's own keys laid over the rest, or none if it is not for that harness.
    fn for_harness(&self, keys: &[&str], table: &Table) -> Result<Option<Table>, Finding> {
        let harness = self.harness;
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
                let message = format!("`{nested}` cannot stand inside `{}`", harness.key());
                let finding = Finding::error(Code::Policy, message);
                let keys = [keys, &[harness.key(), nested]].concat();
                return Err(self.policy.point(finding.help("move it up into the rule"), &keys, "here"));
            }
            layers::merge_rule(&mut resolved, own, rules::excludes(keys[0]));
        }
        Ok(Some(resolved).filter(|table| table.get("enabled") != Some(&false.into())))
    }

    /// Where a rule's key is written: in the harness's own table if that has it.
    fn place_of<'k>(&self, rule: &[&'k str], key: &'k str) -> Vec<&'k str> {
        let own = [rule, &[self.harness.key(), key]].concat();
        if layers::get(&self.policy.tree, &own).is_some() { own } else { [rule, &[key]].concat() }
    }

    fn holds(&self, rule: &[&str], when: &Value) -> Result<bool, Finding> {
        let when: When = self.policy.typed(&self.place_of(rule, WHEN), when.clone())?;
        let own = [rule, &[self.harness.key(), WHEN, "exists"]].concat();
        let keys = if layers::get(&self.policy.tree, &own).is_some() {
            own
        } else {
            [rule, &[WHEN, "exists"]].concat()
        };
        let Some(layer) = self.policy.origin(&keys) else {
            return Ok(true);
        };
        when.holds(&layer.source, self.environment)
            .map_err(|finding| self.policy.point(finding, &keys, "here"))
    }

    /// Its layer could not read it, so this is for the error.
    fn merge_file(&self, rule: &[&str], name: &str) -> Result<Value, Finding> {
        let keys = self.place_of(rule, "merge");
        let Some(layer) = self.policy.origin(&keys) else {
            return Ok(Table::new().into());
        };
        merge_files::read(name, &layer.source, self.environment, self.from)
            .map_err(|finding| self.policy.point(layers::in_words(finding), &keys, "named here"))
    }

    /// A `source` is relative to the layer that names it.
    fn source_files(&self, rule: &[&str], source: &str) -> Result<Rc<[SourceFile]>, Finding> {
        let keys = self.place_of(rule, "source");
        let place: Vec<_> = keys.iter().map(|&key| key.to_owned()).collect();
        if let Some(known) = self.folders.borrow().get(&place) {
            return Ok(known.clone());
        }
        let Some(layer) = self.policy.origin(&keys) else {
            return Ok(Rc::default());
        };
        let folder = layer.source.relative(source, self.environment, self.from);
        let files = folder.and_then(|folder| folder.files(&layer.source, rule[0], self.from));
        let files =
            files.map_err(|finding| self.policy.point(layers::in_words(finding), &keys, "named here"))?;
        Ok(self.folders.borrow_mut().entry(place).or_insert(files.into()).clone())
    }
}

/// Such as `$TOKEN` or `Bearer $TOKEN`.
fn ends_with_bare_variable(text: &str) -> bool {
    let name = text.rsplit(' ').next().and_then(|word| word.strip_prefix('$')).unwrap_or_default();
    name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}
