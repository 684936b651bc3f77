//! The overrides for one agent among many: its tools, its header, and blocks and lines of its text.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{Dispute, Keys, Proposal, Setting, Table, for_text, is_secret, list, one, turned_off};
use crate::document::front_matter::Header;
use crate::document::{Dialect, Document, Format, Slot};
use crate::harness::HarnessName;
use crate::init::spell::glob;
use crate::rules::pattern::{Pattern, any_matches};
use crate::rules::values::is_identifier;

impl Dispute<'_> {
    /// The rule's `tools` and `header`, saying nothing against the slot. Empty if nothing is left of them.
    pub(super) fn for_agent(&self, rule: &Table, live: Option<&Value>) -> Keys {
        let (mut tools, header) = (table(rule.get("tools")), table(rule.get("header")));
        let (mut set, mut removed) = (table(header.get("set")), list(header.get("remove")));
        // An agent that is defined in TOML or JSON has its header's keys as plain ones.
        let is_header_key = |key: &&String| set.contains_key(*key) || removed.iter().any(|it| it == *key);
        let header_key = match &self.edit.slot {
            Slot::Header { key } => Some(key),
            Slot::Key { path } => path.last().filter(is_header_key),
            _ => None,
        };
        let harness = HarnessName::from_key(&self.change.harness);
        match (&self.edit.slot, header_key) {
            (Slot::Tool { name, .. } | Slot::Member { value: Value::String(name), .. }, _) => {
                concede(&mut tools, name, harness)
            }
            (Slot::Ranked { path }, _) => {
                concede(&mut tools, path.last().map_or("", String::as_str), harness);
            }
            (_, Some(key)) => {
                removed.retain(|removed| removed != key);
                let was_set = set.shift_remove(key).is_some();
                if let Some(value) =
                    live.filter(|value| was_set && !is_secret(std::slice::from_ref(key), value))
                {
                    set.insert(key.clone(), value.clone());
                }
            }
            _ => {
                tools.shift_remove("exactly");
                tools
                    .extend(live.filter(|it| it.is_array()).map(|list| ("exactly".to_owned(), list.clone())));
            }
        }
        let mut keys = Keys::new();
        keys.extend(tools.into_iter().flat_map(|(key, entries)| one(&["tools", &key], entries)));
        keys.extend(set.into_iter().flat_map(|(key, value)| one(&["header", "set", &key], value)));
        if header.contains_key("remove") {
            keys.extend(one(&["header", "remove"], removed));
        }
        if keys.iter().any(|(inside, value)| asks_something(inside, value)) { keys } else { Vec::new() }
    }

    /// A rule of its own for what differs in the header, so that the rest still follows the source.
    pub(super) fn for_delivered_agent(&self) -> Vec<Proposal> {
        let (live, wanted) = (&*self.change.file.document, &*self.change.document);
        let (mut keys, mut removed) = (Keys::new(), Vec::new());
        let headers = [live, wanted].map(|version| self.header_of(version));
        let names: IndexSet<_> = headers.iter().flat_map(Table::keys).map(String::as_str).collect();
        for key in names.into_iter().filter(|key| *key != "tools") {
            match headers.each_ref().map(|header| header.get(key)) {
                [live, wanted] if live == wanted => {}
                [Some(value), _] if is_secret(&[key.to_owned()], value) => return Vec::new(),
                [Some(value), _] => keys.extend(one(&["header", "set", key], value.clone())),
                [None, _] => removed.push(key),
            }
        }
        keys.extend(one(&["header", "remove"], removed));
        let slot = Slot::ToolList { list: "tools".to_owned(), dialect: Dialect::Yaml };
        let [live, wanted] = [live, wanted].map(|version| list(version.get(&slot).ok().flatten().as_ref()));
        for (key, has, lacks) in [("add", &live, &wanted), ("remove", &wanted, &live)] {
            let tools: Vec<_> = has.iter().filter(|tool| !lacks.contains(tool)).cloned().collect();
            keys.extend(one(&["tools", key], tools));
        }
        keys.retain(|(inside, value)| asks_something(inside, value));
        let Some(agent) = self.agent_names().shift_remove_index(0).filter(|_| !keys.is_empty()) else {
            return Vec::new();
        };
        let name = self.free_name("agents", &format!("{}-{agent}", self.edit.rule.keys()[1]));
        let scope = [one(&["match"], json!([glob(&agent)])), one(&["harness"], json!([self.change.harness]))];
        let keys = scope.into_iter().flatten().chain(keys);
        let settings = keys.map(|(inside, value)| Setting::new(&["agents", &name], &inside, value)).collect();
        vec![Proposal { settings, retires: false }]
    }

    /// The front matter of one version of an agent's file, or all the keys of one that is TOML.
    fn header_of(&self, version: &Document) -> Table {
        if self.change.file.path.extension() == Some("toml") {
            let keys = Document::new(Format::Toml, Some(version.text().to_owned())).content();
            return table(keys.ok().as_ref());
        }
        let value = |key: &str| version.get(&Slot::Header { key: key.to_owned() }).ok().flatten();
        header_keys(version).into_iter().filter_map(|key| Some((key.to_owned(), value(key)?))).collect()
    }

    pub(super) fn for_block(&self, rule: &Table, live: Option<&Value>) -> Vec<Proposal> {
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
    pub(super) fn for_one_agent(&self, rule: &Table, keys: Keys) -> Vec<Proposal> {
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
        copy.retain(|key, _| !matches!(key.as_str(), "except" | "source" | "existing" | "tools" | "header"));
        copy.retain(|key, _| keys.iter().all(|(inside, _)| inside[0] != *key));
        copy.insert("harness".to_owned(), json!([self.change.harness]));
        let mut proposals = self.in_place(narrowing);
        for Proposal { settings, .. } in proposals.iter_mut().filter(|_| !keys.is_empty()) {
            settings.extend(copy.iter().map(|(key, value)| Setting::new(&place, &[key], value.clone())));
            let asking = keys.iter().filter(|(inside, value)| asks_something(inside, value));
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
        if let Slot::Ranked { path } = &self.edit.slot {
            names.extend(path.iter().rev().nth(2).cloned());
        }
        let (Slot::Key { path } | Slot::Member { path, .. }) = &self.edit.slot else {
            names.extend(Header::parse(file.text()).and_then(|it| it.scalar("name")).map(str::to_owned));
            names.extend(file.path.file_stem().map(str::to_owned));
            return names;
        };
        if file.document.format() == Format::Toml {
            let name = file.document.value(&["name"]).ok().flatten();
            return name.iter().filter_map(Value::as_str).map(str::to_owned).collect();
        }
        for depth in 1..=path.len() {
            let name = file.document.value(&[&path[..depth], &["toolName".to_owned()]].concat());
            names.extend(name.ok().flatten().and_then(|name| Some(name.as_str()?.to_owned())));
        }
        names.extend(path.iter().filter_map(|key| key.rsplit(' ').next()).map(str::to_owned));
        names
    }
}

/// Makes a rule's `tools` agree with a list in which the tool is where the rule does not want it.
fn concede(tools: &mut Table, tool: &str, harness: Option<HarnessName>) {
    // The file has the harness's name for the tool, and the rule may have another.
    let means_it = |entry: &Value| {
        let spelled = harness.zip(entry.as_str()).map(|(harness, name)| harness.spec().driver.spelling(name));
        entry == tool || spelled.is_some_and(|spelled| spelled == tool)
    };
    for (key, entries) in tools {
        let Value::Array(entries) = entries else { continue };
        let count = entries.len();
        entries.retain(|entry| !(means_it(entry) || (key == "remove" && matches(entry, tool))));
        if key == "exactly" && entries.len() == count {
            entries.push(tool.into());
        }
    }
}

fn matches(pattern: &Value, tool: &str) -> bool {
    let pattern = pattern.as_str().and_then(|text| Pattern::try_from(text.to_owned()).ok());
    any_matches(pattern.as_slice(), tool)
}

/// False for an empty list of things to add or to remove.
fn asks_something(keys: &[String], value: &Value) -> bool {
    *value != json!([]) || !keys.last().is_some_and(|key| key == "add" || key == "remove")
}

fn table(value: Option<&Value>) -> Table {
    value.and_then(Value::as_object).cloned().unwrap_or_default()
}

fn header_keys(document: &Document) -> Vec<&str> {
    let lines = Header::parse(document.text()).into_iter().flat_map(|header| header.lines());
    lines.filter_map(|line| Some(line.text.split_once(':')?.0)).filter(|key| is_identifier(key)).collect()
}
