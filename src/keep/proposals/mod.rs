//! For each kind of rule, the overrides that might make it accept a slot as it is, narrowest first.
//! They are guesses, which cost only a plan if they are wrong.

mod agents;

use serde_json::{Map, Value, json};

use crate::document::{Slot, same};
use crate::engine::Rulebook;
use crate::engine::plan::{Action, Change, Edit, Reason};
use crate::harness::HarnessName;
use crate::policy::Policy;
use crate::report::secrets::{self, is_secret_name, masked_value};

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
        let live = live.as_ref().map(crate::document::ranked::bare);
        let mut proposals = match section {
            "blocks" => self.for_block(&rule, live),
            "lines" => self.for_one_agent(&rule, for_text(&rule, "replace", live)),
            "agents" if self.edit.slot == Slot::File => self.for_delivered_agent(),
            "agents" => self.for_one_agent(&rule, self.for_agent(&rule, live)),
            _ if rule.get("state") == Some(&json!("absent")) => self.in_place(turned_off()),
            "settings" if rule.contains_key("merge") => self.in_place(self.for_merge(&rule, live)),
            "settings" => self.in_place(self.for_setting(&rule, live)),
            "hooks" => self.in_place(self.for_hook(&rule)),
            "mcp" => {
                let mut proposals = self.for_server(&rule, live);
                proposals.extend(self.retractions(&rule).into_iter().filter(|_| live.is_none()));
                proposals
            }
            _ if live.is_none() => self.in_place(turned_off()),
            _ => Vec::new(),
        };
        if live.is_some() {
            proposals.extend(self.in_place(one(&["existing"], "keep")));
        }
        proposals
    }

    /// Whether a proposal would copy what may be a secret from the file into the policy.
    pub fn leaks(&self, proposal: &Proposal) -> bool {
        let rule = Value::Object(self.rule());
        let known = texts(&rule);
        let mut copied = proposal.settings.iter().flat_map(|setting| texts(&setting.value));
        copied.any(|text| !known.contains(&text) && secrets::masked(text) != text)
    }

    /// The rule's keys as they are for this harness.
    fn rule(&self) -> Table {
        self.policy.rule_for(&self.change.harness, &self.edit.rule)
    }

    /// Changes the rule itself, and for no other harness unless they share the file.
    fn in_place(&self, keys: Keys) -> Vec<Proposal> {
        let (id, harness) = (&self.edit.rule, self.change.harness.as_str());
        let mut others = HarnessName::ALL.into_iter().filter(|other| other.key() != harness);
        let is_shared = others.any(|other| self.policy.has_rule(other.key(), id));
        let (for_all, for_one) = (id.keys(), [id.keys(), vec![harness]].concat());
        let places = if is_shared { [for_one, for_all] } else { [for_all, for_one] };
        let at = |place: &Vec<&str>| Proposal {
            settings: keys.iter().map(|(inside, value)| Setting::new(place, inside, value.clone())).collect(),
            retires: false,
        };
        if keys.is_empty() { Vec::new() } else { places.iter().map(at).collect() }
    }

    fn for_setting(&self, rule: &Table, live: Option<&Value>) -> Keys {
        match (&self.edit.slot, live) {
            (Slot::Key { path } | Slot::Ranked { path }, Some(value)) if is_secret(path, value) => Vec::new(),
            (Slot::Key { .. } | Slot::Ranked { .. }, Some(value)) => one(&["value"], value.clone()),
            (Slot::Key { .. } | Slot::Ranked { .. }, None) if rule.contains_key("value") => turned_off(),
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

    fn for_merge(&self, rule: &Table, live: Option<&Value>) -> Keys {
        let (Slot::Key { path } | Slot::Ranked { path } | Slot::Member { path, .. }) = &self.edit.slot else {
            return Vec::new();
        };
        let inside = path.get(list(rule.get("key")).len()..).unwrap_or_default();
        let keys = [&["merge".to_owned()], inside].concat();
        match (&self.edit.slot, live) {
            (Slot::Member { value, .. }, None) => {
                let mut members = list(inside.iter().try_fold(&rule["merge"], |table, key| table.get(key)));
                members.retain(|member| !same(member, value));
                vec![(keys, members.into())]
            }
            (Slot::Key { .. } | Slot::Ranked { .. }, Some(value)) if !is_secret(path, value) => {
                vec![(keys, value.clone())]
            }
            _ => Vec::new(),
        }
    }

    /// An edited hook is one that the rule would take out to put its own in. Without one, it was deleted.
    fn for_hook(&self, rule: &Table) -> Keys {
        let mut edits = self.change.edits.iter().filter(|edit| edit.rule == self.edit.rule);
        let edited = edits.find(|edit| edit.action == Action::Remove && edit.reason == Reason::Rule);
        let Some(edited) = edited else { return turned_off() };
        let group = self.change.file.document.get(&edited.slot).ok().flatten().unwrap_or_default();
        if is_secret(&[], &group) {
            return Vec::new();
        }
        let hook = group["hooks"][0].as_object().into_iter().flatten().filter(|(key, _)| *key != "type");
        let matcher = group.as_object().and_then(|group| group.get_key_value("matcher"));
        let mut keys = Keys::new();
        for (key, value) in hook.chain(matcher).filter(|(key, value)| rule.get(*key) != Some(*value)) {
            let is_own = matches!(key.as_str(), "command" | "timeout" | "matcher");
            keys.extend(if is_own {
                one(&[key], value.clone())
            } else {
                one(&["extra", key], value.clone())
            });
        }
        keys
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

    /// For a harness that spells a variable, an approval or an exposure in keys of its own, one of which
    /// the user has deleted.
    fn retractions(&self, rule: &Table) -> Vec<Proposal> {
        let mut guesses = Vec::new();
        if rule.get("allow") == Some(&json!(true)) {
            guesses.push(one(&["allow"], false));
        }
        for field in ["env", "headers"] {
            let names = rule.get(field).and_then(Value::as_object).into_iter().flat_map(Table::keys);
            guesses.extend(names.map(|name| one(&[field, name], false)));
        }
        let exposed = rule.get("expose").and_then(Value::as_object).into_iter().flat_map(Table::keys);
        let mut places: Vec<_> = exposed.map(|tool| vec!["expose", tool]).collect();
        places.extend(rule.contains_key("exposure").then(|| vec!["exposure"]));
        for place in places {
            guesses.extend(["direct", "deferred"].map(|exposure| one(&place, exposure)));
        }
        guesses.into_iter().flat_map(|keys| self.in_place(keys)).collect()
    }

    /// Whether the edit creates a whole entry.
    fn is_whole(&self) -> bool {
        self.change.record.claims().any(|claim| claim.whole && claim.slot == self.edit.slot)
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

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(members) => members.iter().flat_map(texts).collect(),
        Value::Object(members) => members.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

/// A policy gets shared, so a doubt keeps a value out of it.
fn is_secret(path: &[String], value: &Value) -> bool {
    let (keys, text): (Vec<_>, _) = (path.iter().map(String::as_str).collect(), value.to_string());
    masked_value(&keys, value) != *value || secrets::masked(&text) != text
}
