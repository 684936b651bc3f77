//! The merged policy, as TOML or JSON, with the layers that each rule comes from.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::json::{self, FORMAT_VERSION};
use super::text::{self, BOLD, DIM};
use super::{Format, Output, Voice, escape, github};
use crate::policy::toml_file::{dotted, inline, quoted};
use crate::policy::{Policy, Source};
use crate::rules::NAMED_SECTIONS;
use crate::system::finding::{Finding, Level};

#[derive(Default)]
pub struct PolicyReport<'a> {
    pub heading: Option<String>,
    pub policy: Option<&'a Policy>,
    /// A trusted project's, beside the user's.
    pub project: Option<&'a Policy>,
    pub findings: Vec<Finding>,
}

/// What `reconcile policy --format json` prints.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "reconcile merged policy")]
pub struct JsonPolicies {
    format_version: u32,
    /// The chosen policy; null if it does not load.
    policy: Option<Merged>,
    /// The policy of the trusted project that the command ran in, or null.
    project: Option<Merged>,
    findings: Vec<json::Finding>,
}

#[derive(Serialize, JsonSchema)]
struct Merged {
    /// Earliest first. The last is the policy itself.
    layers: Vec<Layer>,
    /// All layers as one policy, with secrets masked.
    merged: Map<String, Value>,
    /// For each rule and each other table, the names of the layers that speak of it, earliest first.
    origins: IndexMap<String, Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
struct Layer {
    name: String,
    /// null unless the layer was fetched.
    pin: Option<Pin>,
}

#[derive(Serialize, JsonSchema)]
struct Pin {
    /// The repository, without credentials.
    git: String,
    rev: String,
    commit: String,
    path: String,
}

impl Merged {
    fn new(policy: &Policy, voice: &Voice) -> Self {
        let section = |(key, value): (&String, &Value)| (key.clone(), voice.value(&[key], value));
        let merged = policy.tree().iter().map(section).collect();
        let mut origins = IndexMap::new();
        for (keys, _) in tables(policy.tree()) {
            origins.insert(keys.join("."), policy.origins(&keys).map(Source::to_string).collect());
        }
        let layer = |source: &Source| Layer {
            name: source.to_string(),
            pin: match source {
                Source::Git(file) => Some(Pin {
                    git: file.repository.name.clone(),
                    rev: file.repository.rev.clone(),
                    commit: file.commit.clone(),
                    path: file.path.clone(),
                }),
                _ => None,
            },
        };
        Self { layers: policy.sources().map(layer).collect(), merged, origins }
    }

    /// `under` is the table that holds it all, if any: two policies at the top would not be TOML.
    fn toml(&self, under: Option<&str>, voice: &Voice) -> String {
        let comment = |text: &str| format!("{DIM}# {}{DIM:#}\n", voice.plain(text));
        let header =
            |keys: &[&str]| format!("{BOLD}[{}]{BOLD:#}\n", dotted(&[under.as_slice(), keys].concat()));
        let mut text = comment("Layers, earliest first:");
        text.extend(self.layers.iter().map(|layer| comment(&format!("  {}", layer.name))));
        text.extend(under.map(|_| header(&[])));
        text.extend(self.merged.get("version").map(|version| format!("version = {version}\n")));
        text.extend(self.merged.get("harnesses").map(|names| format!("harnesses = {}\n", inline(names))));
        text.extend(self.merged.get("receipt").map(|receipt| format!("receipt = {receipt}\n")));
        text.extend(
            self.merged.get("create_folders").map(|names| format!("create_folders = {}\n", inline(names))),
        );
        for (keys, table) in tables(&self.merged) {
            text.push('\n');
            for (index, name) in self.origins.get(&keys.join(".")).into_iter().flatten().enumerate() {
                text += &comment(&format!("{} {name}", if index == 0 { "from" } else { "then" }));
            }
            text += &header(&keys);
            assignments(&[], table, &mut text);
        }
        escape::in_toml(&text)
    }
}

impl PolicyReport<'_> {
    pub fn render(&self, voice: &Voice) -> Output {
        let [policy, project] = [self.policy, self.project].map(|policy| Some(Merged::new(policy?, voice)));
        if voice.format == Format::Json {
            let findings = json::Finding::all(&self.findings, voice);
            return json::pretty(&JsonPolicies { format_version: FORMAT_VERSION, policy, project, findings })
                .into();
        }
        let mut stdout = String::new();
        if !voice.quiet {
            stdout.extend(
                self.heading.as_ref().map(|heading| format!("{DIM}# {}{DIM:#}\n", voice.plain(heading))),
            );
            stdout.extend(policy.map(|policy| policy.toml(None, voice)));
            stdout.extend(project.map(|project| {
                format!("\n{DIM}# The project's policy.{DIM:#}\n{}", project.toml(Some("project"), voice))
            }));
        }
        // Standard output stays TOML, and GitHub reads annotations from either stream.
        let say = if voice.format == Format::Github { github::finding } else { text::finding };
        let shown = self.findings.iter().filter(|found| !voice.quiet || found.level == Level::Error);
        Output { stdout, stderr: shown.map(|found| say(found, voice)).collect() }
    }
}

/// Each rule, and each section that holds no named rules.
fn tables(tree: &Map<String, Value>) -> Vec<(Vec<&str>, &Map<String, Value>)> {
    let mut tables = Vec::new();
    for (section, table) in tree.iter().filter_map(|(key, value)| Some((key.as_str(), value.as_object()?))) {
        if NAMED_SECTIONS.contains(&section) {
            tables.extend(
                table.iter().filter_map(|(name, rule)| Some((vec![section, name], rule.as_object()?))),
            );
        } else {
            tables.push((vec![section], table));
        }
    }
    tables
}

fn assignments(above: &[&str], table: &Map<String, Value>, text: &mut String) {
    for (key, value) in table {
        let keys = [above, &[key]].concat();
        match value {
            Value::Object(inner) if !inner.is_empty() => assignments(&keys, inner, text),
            Value::String(lines) if lines.contains('\n') => {
                let escaped = lines.split('\n').map(quoted).map(|line| line[1..line.len() - 1].to_owned());
                *text += &format!(
                    "{} = \"\"\"\n{}\"\"\"\n",
                    dotted(&keys),
                    escaped.collect::<Vec<_>>().join("\n")
                );
            }
            // Only a merged file can hold it.
            Value::Null => *text += &format!("# {} is null, which TOML cannot say\n", dotted(&keys)),
            _ => *text += &format!("{} = {}\n", dotted(&keys), inline(value)),
        }
    }
}
