//! For each kind of rule, the overrides that might make it accept a slot as it is, narrowest first.
//! They are guesses, which cost only a plan if they are wrong.

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use crate::document::front_matter::Header;
use crate::document::{Slot, same};
use crate::engine::Rulebook;
use crate::engine::plan::{Change, Edit};
use crate::harness::HarnessName;
use crate::init::spell::glob;
use crate::policy::Policy;
use crate::report::secrets::{self, is_secret_name, masked_value};
use crate::rules::pattern::{Pattern, any_matches};
use crate::rules::values::is_identifier;

type Table = Map<String, Value>;
/// Keys inside a rule, each with its new value.
type Keys = Vec<(Vec<String>, Value)>;

pub struct Setting {
    /// From the top of the policy.
    pub keys: Vec<String>,
    pub value: Value,
}

impl Setting {
    pub fn new(rule: &[&str], inside: &[impl AsRef<str>], value: impl Into<Value>) -> Self {
        let keys = rule.iter().copied().chain(inside.iter().map(AsRef::as_ref));
        Self { keys: keys.map(str::to_owned).collect(), value: value.into() }
    }
}

pub struct Proposal {
    pub settings: Vec<Setting>,
    /// Whether it turns off a rule whose subject is gone, so that the rule's other edits may go too.
    pub retires: bool,
}

/// An edit that would undo the user's change.
pub struct Dispute<'a> {
    pub policy: &'a Policy,
    pub change: &'a Change,
    pub edit: &'a Edit,
}

impl Dispute<'_> {
    pub fn proposals(&self) -> Vec<Proposal> {
        let [section, _] = self.edit.rule.keys()[..] else { return Vec::new() };
        let (rule, live) = (self.rule(), self.change.file.document.get(&self.edit.slot).ok().flatten());
        let live = live.as_ref();
        let mut proposals = match section {
            "settings" => self.in_place(self.for_setting(&rule, live)),
            "mcp" => self.for_server(&rule, live),
            "agents" => self.for_one_agent(&rule, self.for_tools(&rule, live)),
            "blocks" => self.for_block(&rule, live),
            "lines" => self.for_one_agent(&rule, for_text(&rule, "replace", live)),
            _ if live.is_none() => self.in_place(turned_off()),
            _ => Vec::new(),
        };
        if live.is_some() {
            proposals.extend(self.in_place(one(&["existing"], "keep")));
        }
        proposals
    }

    /// The rule's keys as they are for this harness.
    fn rule(&self) -> Table {
        self.policy.rule_for(&self.change.harness, &self.edit.rule)
    }

    /// Changes the rule itself, but for no other harness.
    fn in_place(&self, keys: Keys) -> Vec<Proposal> {
        let (id, harness) = (&self.edit.rule, self.change.harness.as_str());
        let mut others = HarnessName::ALL.into_iter().filter(|other| other.key() != harness);
        let is_shared = others.any(|other| self.policy.has_rule(other.key(), id));
        let mut places = vec![id.keys(), [id.keys(), vec![harness]].concat()];
        if is_shared {
            places.remove(0);
        }
        let at = |place: &Vec<&str>| Proposal {
            settings: keys.iter().map(|(inside, value)| Setting::new(place, inside, value.clone())).collect(),
            retires: false,
        };
        if keys.is_empty() { Vec::new() } else { places.iter().map(at).collect() }
    }

    fn for_setting(&self, rule: &Table, live: Option<&Value>) -> Keys {
        match (&self.edit.slot, live) {
            (Slot::Key { path }, Some(value)) if is_secret(path, value) => Vec::new(),
            (Slot::Key { .. }, Some(value)) => one(&["value"], value.clone()),
            (Slot::Key { .. }, None) if rule.contains_key("value") => turned_off(),
            (Slot::Member { value, .. }, _) => {
                let key = if live.is_some() { "remove" } else { "add" };
                let mut members = list(rule.get(key));
                members.retain(|member| !same(member, value));
                if list(rule.get("add")).len() + list(rule.get("remove")).len() == 1 {
                    return turned_off();
                }
                one(&[key], members)
            }
            _ => Vec::new(),
        }
    }

    fn for_server(&self, rule: &Table, live: Option<&Value>) -> Vec<Proposal> {
        let Slot::Key { path } = &self.edit.slot else {
            let allows = rule.get("allow") == Some(&json!(true));
            return if allows { self.in_place(one(&["allow"], false)) } else { Vec::new() };
        };
        let inside: Vec<_> = path.iter().map(String::as_str).collect();
        let keys = match (inside.as_slice(), live) {
            ([.., field @ ("env" | "headers"), name], None) => one(&[field, name], false),
            // Whatever is literal there may be a secret, which belongs in the harness's file alone.
            ([.., field @ ("env" | "headers"), name], Some(value)) => {
                let text = value.as_str().unwrap_or_default();
                let is_plain = *field == "env" && !is_secret_name(name) && !secrets::is_doubtful(text);
                if is_plain && secrets::masked(text) == text { one(&[field, name], text) } else { Vec::new() }
            }
            (_, Some(value)) if is_secret(path, value) => Vec::new(),
            ([.., key @ ("command" | "args" | "cwd" | "url" | "exposure")], Some(value)) => {
                one(&[key], value.clone())
            }
            ([.., "toolExposure", tool], Some(value)) => one(&["expose", tool], value.clone()),
            ([.., key], Some(value)) => one(&["extra", key], value.clone()),
            ([.., "args"], None) => one(&["args"], json!([])),
            (_, None) if self.is_whole() => {
                let proposals = self.in_place(turned_off()).into_iter();
                return proposals.map(|proposal| Proposal { retires: true, ..proposal }).collect();
            }
            _ => Vec::new(),
        };
        self.in_place(keys)
    }

    /// Whether the edit creates a whole entry.
    fn is_whole(&self) -> bool {
        self.change.record.claims().any(|claim| claim.whole && claim.slot == self.edit.slot)
    }

    /// The rule's `tools`, saying nothing against the list as it is. Empty if nothing is left of them.
    fn for_tools(&self, rule: &Table, live: Option<&Value>) -> Keys {
        let mut tools = rule.get("tools").and_then(Value::as_object).cloned().unwrap_or_default();
        let tool = match &self.edit.slot {
            Slot::Tool { name, .. } => name.as_str(),
            Slot::Member { value: Value::String(name), .. } => name.as_str(),
            _ => {
                tools.shift_remove("exactly");
                tools
                    .extend(live.filter(|it| it.is_array()).map(|list| ("exactly".to_owned(), list.clone())));
                ""
            }
        };
        for (key, entries) in tools.iter_mut().filter(|_| !tool.is_empty()) {
            let Value::Array(entries) = entries else { continue };
            let count = entries.len();
            entries.retain(|entry| entry != tool && !(key == "remove" && matches(entry, tool)));
            if key == "exactly" && entries.len() == count {
                entries.push(tool.into());
            }
        }
        let asks = |(key, entries): (&String, &Value)| key == "exactly" || *entries != json!([]);
        if !tools.iter().any(asks) {
            return Vec::new();
        }
        tools.into_iter().map(|(key, entries)| (vec!["tools".to_owned(), key], entries)).collect()
    }

    fn for_block(&self, rule: &Table, live: Option<&Value>) -> Vec<Proposal> {
        let keys = for_text(rule, "content", live);
        let (agents, instructions) = (json!(["agents"]), json!(["instructions"]));
        if rule.get("in") == Some(&instructions) {
            return self.in_place(if keys.is_empty() { turned_off() } else { keys });
        }
        let mut narrowed = rule.clone();
        narrowed.insert("in".to_owned(), agents.clone());
        let mut proposals = self.for_one_agent(&narrowed, keys.clone());
        if rule.get("in") != Some(&agents) {
            narrowed.insert("in".to_owned(), instructions);
            proposals.extend(self.split(one(&["in"], agents), narrowed, "instructions", &keys));
        }
        proposals
    }

    /// Leaves the agent out of the rule, and gives it a copy with these keys unless there are none.
    fn for_one_agent(&self, rule: &Table, keys: Keys) -> Vec<Proposal> {
        let mut proposals = Vec::new();
        for agent in self.agent_names() {
            let only = json!([glob(&agent)]);
            if rule.get("match") == Some(&only) && !keys.is_empty() {
                proposals.extend(self.in_place(keys.clone()));
            }
            let mut except = list(rule.get("except"));
            except.push(glob(&agent).into());
            let mut copy = rule.clone();
            copy.insert("match".to_owned(), only);
            proposals.extend(self.split(one(&["except"], except), copy, &agent, &keys));
        }
        proposals
    }

    /// Narrows the rule, and adds `copy` with these keys for what it no longer covers.
    fn split(&self, narrowing: Keys, mut copy: Table, suffix: &str, keys: &Keys) -> Vec<Proposal> {
        let id = self.edit.rule.keys();
        let name = self.free_name(id[0], &format!("{}-{suffix}", id[1]));
        let place = [id[0], name.as_str()];
        copy.retain(|key, _| !matches!(key.as_str(), "except" | "source" | "existing"));
        copy.retain(|key, _| keys.iter().all(|(inside, _)| inside[0] != *key));
        copy.insert("harness".to_owned(), json!([self.change.harness]));
        let mut proposals = self.in_place(narrowing);
        for Proposal { settings, .. } in proposals.iter_mut().filter(|_| !keys.is_empty()) {
            settings.extend(copy.iter().map(|(key, value)| Setting::new(&place, &[key], value.clone())));
            let asking = keys.iter().filter(|(inside, value)| *value != json!([]) || inside[1] == "exactly");
            settings.extend(asking.map(|(inside, value)| Setting::new(&place, inside, value.clone())));
        }
        proposals
    }

    fn free_name(&self, section: &str, wish: &str) -> String {
        let plain = |c: char| if is_identifier(&c.to_string()) { c } else { '-' };
        let mut name: String = wish.chars().map(plain).collect();
        while self.policy.tree().get(section).is_some_and(|rules| rules.get(&name).is_some()) {
            name += "-kept";
        }
        name
    }

    /// What the agent may be called: by its header, by its file, or by its place in a file of many.
    fn agent_names(&self) -> IndexSet<String> {
        let file = &self.change.file;
        let mut names = IndexSet::new();
        let (Slot::Key { path } | Slot::Member { path, .. }) = &self.edit.slot else {
            names.extend(Header::parse(file.text()).and_then(|it| it.scalar("name")).map(str::to_owned));
            names.extend(file.path.file_stem().map(str::to_owned));
            return names;
        };
        for depth in 1..=path.len() {
            let name = file.document.value(&[&path[..depth], &["toolName".to_owned()]].concat());
            names.extend(name.ok().flatten().and_then(|name| Some(name.as_str()?.to_owned())));
        }
        names.extend(path.iter().filter_map(|key| key.rsplit(' ').next()).map(str::to_owned));
        names
    }
}

/// The user's text in place of the rule's. Nothing if either is none: the rule then has to keep out.
fn for_text(rule: &Table, key: &str, live: Option<&Value>) -> Keys {
    match live {
        Some(text) if rule.contains_key(key) => one(&[key], text.clone()),
        _ => Vec::new(),
    }
}

fn one(keys: &[&str], value: impl Into<Value>) -> Keys {
    vec![(keys.iter().map(|&key| key.to_owned()).collect(), value.into())]
}

fn turned_off() -> Keys {
    one(&["enabled"], false)
}

fn list(value: Option<&Value>) -> Vec<Value> {
    value.and_then(Value::as_array).cloned().unwrap_or_default()
}

fn matches(pattern: &Value, tool: &str) -> bool {
    let pattern = pattern.as_str().and_then(|text| Pattern::try_from(text.to_owned()).ok());
    any_matches(pattern.as_slice(), tool)
}

/// A policy gets shared, so a doubt keeps a value out of it.
fn is_secret(path: &[String], value: &Value) -> bool {
    let (keys, text): (Vec<_>, _) = (path.iter().map(String::as_str).collect(), value.to_string());
    masked_value(&keys, value) != *value || secrets::masked(&text) != text
}
