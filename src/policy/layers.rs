//! Follows `extends` and merges the layers: by key, the later one winning, arrays replaced whole.

use serde_json::{Map, Value, json};

use super::extends::{Base, LocalBase};
use super::git::{GitPath, Repositories, Repository};
use super::language::{PolicyFile, VERSION};
use super::merge_files;
use super::source::Source;
use super::toml_file::TomlFile;
use crate::harness::HarnessName;
use crate::rules::{self, Excludes};
use crate::system::disk;
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};

const MAX_DEPTH: usize = 32;
const MAX_LAYERS: usize = 256;

pub type Table = Map<String, Value>;

#[derive(Debug)]
pub struct Layer {
    pub source: Source,
    pub file: TomlFile,
    pub tree: Table,
    /// What the files that its `merge` keys name hold.
    pub merged: Vec<Value>,
}

impl Layer {
    pub fn get(&self, keys: &[&str]) -> Option<&Value> {
        get(&self.tree, keys)
    }
}

pub fn get<'a>(tree: &'a Table, keys: &[&str]) -> Option<&'a Value> {
    let (first, rest) = keys.split_first()?;
    rest.iter().try_fold(tree.get(*first)?, |value, key| value.get(key))
}

/// The layers of a policy, earliest first. One that is reached twice keeps its first place, so that
/// it does not undo what came in between.
pub fn load(
    source: &Source,
    environment: &Environment,
    from: &dyn Repositories,
) -> Result<Vec<Layer>, Finding> {
    let mut loader =
        Loader { root: source, environment, from, layers: Vec::new(), seen: Vec::new(), chain: Vec::new() };
    loader.visit(source.clone())?;
    Ok(loader.layers)
}

struct Loader<'a> {
    root: &'a Source,
    environment: &'a Environment,
    from: &'a dyn Repositories,
    layers: Vec<Layer>,
    seen: Vec<Source>,
    chain: Vec<Source>,
}

impl Loader<'_> {
    fn visit(&mut self, source: Source) -> Result<(), Finding> {
        let identity = source.identity();
        if let Some(start) = self.chain.iter().position(|other| *other == identity) {
            let cycle: Vec<_> =
                self.chain[start..].iter().chain([&identity]).map(Source::to_string).collect();
            let message = format!("these policies extend each other in a cycle: {}", cycle.join(" → "));
            return Err(Finding::error(Code::Policy, message).help("remove one of the `extends` entries"));
        }
        if self.seen.contains(&identity) {
            return Ok(());
        }
        if self.chain.len() > MAX_DEPTH || self.seen.len() == MAX_LAYERS {
            let message =
                format!("`extends` may be at most {MAX_DEPTH} levels deep and reach {MAX_LAYERS} policies");
            return Err(Finding::error(Code::Limit, message).help("merge some of the policies"));
        }
        // A fetched file has no path here, but a report without snippets still has to name it.
        let place = (!matches!(source, Source::Builtin(_))).then(|| source.to_string().into());
        let file = TomlFile::new(Code::Policy, source.to_string(), place, source.read(self.from)?)?;
        let (typed, mut tree) =
            file.parse::<PolicyFile>(VERSION, "`reconcile schema` describes every key")?;
        if typed.version.is_none_or(|version| version == 0) {
            let finding =
                file.error_at(&["version"], "the policy does not say which version of the format it uses");
            return Err(finding.help(format!("make `version = {VERSION}` its first line")));
        }
        self.seen.push(identity.clone());
        self.chain.push(identity);
        for (index, base) in typed.extends.iter().enumerate() {
            let point_here = |finding: Finding| match finding.snippets.is_empty() {
                true => {
                    let span = file.span(&["extends", &index.to_string()]);
                    file.point(in_words(finding), span, "extended here")
                }
                false => finding,
            };
            if let Some(base) = self.locate(base, &source).map_err(point_here)? {
                self.visit(base).map_err(point_here)?;
            }
        }
        self.chain.pop();
        let merged = merge_files::inline(&mut tree, &source, self.environment, self.from);
        self.layers.push(Layer { source, file, tree, merged });
        Ok(())
    }

    /// None for an optional policy that is not there.
    fn locate(&self, base: &Base, by: &Source) -> Result<Option<Source>, Finding> {
        match base {
            Base::Local(LocalBase { path, optional: Some(true) }) => {
                match by.relative(path, self.environment, self.from) {
                    // A broken link is no missing file: it names one that was meant to be there.
                    Ok(Source::File(path)) if matches!(disk::optional(path.symlink_metadata()), Ok(None)) => {
                        Ok(None)
                    }
                    // Any other trouble with a commit has a code of its own.
                    Err(finding) if finding.code == Code::Policy && matches!(by, Source::Git(_)) => Ok(None),
                    found => found.map(Some),
                }
            }
            Base::Named(path) | Base::Local(LocalBase { path, .. }) => {
                by.relative(path, self.environment, self.from).map(Some)
            }
            Base::Git(base) => {
                let repository =
                    Repository::named(&base.git, base.rev.as_ref(), [by, self.root], self.environment)?;
                let path = base.path.as_deref().unwrap_or("policy.toml");
                Ok(Some(Source::Git(GitPath::open(repository, path, self.from)?.into())))
            }
        }
    }
}

/// Moves a finding's file into its message, to make room for the place that named that file.
pub fn in_words(finding: Finding) -> Finding {
    match (&finding.path, &finding.help) {
        (Some(path), Some(help)) => {
            Finding::new(finding.level, finding.code, format!("{path}: {}", finding.message)).help(help)
        }
        _ => finding,
    }
}

/// Lays the keys of one rule over those of another.
pub fn merge_rule(base: &mut Table, over: &Table, excludes: Excludes) {
    for (key, excluded) in excludes {
        if over.get(*key).is_some_and(|value| (*key, value.as_str()) != ("state", Some("present"))) {
            let exclude = |table: &mut Table| table.retain(|key, _| !excluded.contains(&key.as_str()));
            exclude(base);
            for harness in HarnessName::ALL {
                base.get_mut(harness.key()).and_then(Value::as_object_mut).into_iter().for_each(exclude);
            }
        }
    }
    for (key, value) in over {
        match (base.get_mut(key), value) {
            (Some(Value::Object(base)), Value::Object(over))
                if key == "tools" || HarnessName::from_key(key).is_some() =>
            {
                merge_rule(base, over, excludes);
            }
            (Some(base), _) => merge(base, value),
            (None, _) => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, _) => *base = over.clone(),
    }
}

/// Lays a layer over those before it.
pub fn lay(merged: &mut Table, layer: &Layer) {
    for (section, value) in &layer.tree {
        let slot = merged.entry(section).or_insert(Value::Null);
        match (slot, value) {
            (Value::Object(named), Value::Object(over))
                if rules::NAMED_SECTIONS.contains(&section.as_str()) =>
            {
                for (name, rule) in over {
                    if let (Value::Object(base), Value::Object(rule)) =
                        (named.entry(name).or_insert(Table::new().into()), rule)
                    {
                        merge_rule(base, rule, rules::excludes(section));
                    }
                }
            }
            (Value::Object(programs), Value::Object(over)) if section == "requires" => {
                for (name, program) in over {
                    // A bare version is short for a table, so it keeps the earlier install hint.
                    let program = if program.is_string() { &json!({"version": program}) } else { program };
                    let base = programs.entry(name).or_insert(Value::Null);
                    if base.is_string() {
                        *base = json!({"version": base.take()});
                    }
                    merge(base, program);
                }
            }
            (slot, _) => merge(slot, value),
        }
    }
}
