//! Edits the `permission` of one agent, or the global one. Each edit is tried out on a copy of the
//! files, because what a key does depends on those around it and on the files below.

use std::cell::OnceCell;
use std::rc::Rc;

use serde_json::{Value, json};

use super::OpenCode;
use super::config::Config;
use super::layer::{AGENT, Layer};
use super::permissions::{self, ALLOW, DENY, Origin, PERMISSION, Permissions, TOOLS};
use crate::document::front_matter::Header;
use crate::document::ranked::covers;
use crate::document::{Hint, Revision, Slot, same};
use crate::engine::ledger::Claim;
use crate::engine::{Certainty, File, Goal, OnDelete, Want};
use crate::harness::merge;
use crate::rules::Survey;
use crate::system::finding::{Code, Finding, RuleId};

/// A key whose tools are to go, but for some.
pub struct Taking<'a> {
    pub key: String,
    pub spared: Vec<String>,
    pub rule: &'a RuleId,
}

impl<'a> Taking<'a> {
    /// Of the keys that are given, only a narrower one is an exception.
    pub fn new(key: String, given: &[String], rule: &'a RuleId) -> Self {
        let spared = given.iter().filter(|other| **other != key && covers(&key, other)).cloned().collect();
        Self { key, spared, rule }
    }

    pub fn takes(&self, key: &str) -> bool {
        covers(&self.key, key) && !self.spared.iter().any(|spared| covers(spared, key))
    }
}

/// One definition.
pub struct Place {
    /// With the edits that other rules want of it.
    foreseen: Rc<File>,
    /// The keys that lead to the definition. A page has none.
    base: Vec<String>,
    copy: Revision,
    edited: Vec<Slot>,
}

impl Place {
    fn new(layer: &Layer, agent: Option<&str>) -> Self {
        let base = agent.filter(|_| layer.page.is_none()).map(|name| vec![AGENT.to_owned(), name.to_owned()]);
        let copy = Revision::new(layer.file.document.clone());
        Self { foreseen: layer.file.clone(), base: base.unwrap_or_default(), copy, edited: Vec::new() }
    }

    fn path<'a>(&'a self, inside: &[&'a str]) -> Vec<&'a str> {
        self.base.iter().map(String::as_str).chain(inside.iter().copied()).collect()
    }

    fn get(&self, table: &str) -> Value {
        self.copy.get(&Slot::key(&self.path(&[table]))).ok().flatten().unwrap_or_default()
    }

    /// The file as the survey knows it.
    pub fn file(&self, survey: &Survey) -> Rc<File> {
        let own = &self.foreseen;
        survey.files.read(&own.path, own.document.format()).unwrap_or_else(|_| own.clone())
    }

    /// For any other key of the definition.
    pub fn slot(&self, key: &str) -> Slot {
        if self.base.is_empty() {
            Slot::Header { key: key.to_owned() }
        } else {
            Slot::key(&self.path(&[key]))
        }
    }

    fn want(&mut self, survey: &mut Survey, inside: &[&str], value: Option<Value>, like: &Want) {
        let slot = Slot::ranked(&self.path(inside));
        // The planner makes the same edit, and reports it if it fails.
        self.copy.set(&slot, value.as_ref(), &Hint::default()).ok();
        let goal = value.map_or(Goal::Absent, Goal::Is);
        let file = self.file(survey);
        // A later step may think again, as when a repeated exception is a tool that is to go.
        let wants = &mut survey.target(&file).wants;
        if let Some(index) = wants
            .iter()
            .rposition(|it| it.slot == slot && it.goal != Goal::AsIs)
            .filter(|_| self.edited.contains(&slot))
        {
            wants.remove(index);
        }
        self.edited.push(slot.clone());
        survey.add(&file, Want { slot, goal, ..like.clone() });
    }
}

pub struct Editor<'a> {
    config: &'a Config,
    agent: Option<&'a str>,
    /// In the order in which they are merged. New keys go to the last.
    pub places: Vec<Place>,
    /// Holds until the next edit.
    now: OnceCell<Permissions>,
}

impl<'a> Editor<'a> {
    pub fn global(opencode: &OpenCode, config: &'a Config) -> Self {
        let main = opencode.main_file();
        let json = config.layers.iter().filter(|it| it.page.is_none());
        let used = json.filter(|it| it.file.document.exists() || it.file.path == main);
        let places = used.map(|layer| Place::new(layer, None)).collect();
        Self { config, agent: None, places, now: OnceCell::new() }
    }

    /// A built-in agent, and one whose page has no header, gets its keys in the JSON.
    pub fn of_agent(opencode: &OpenCode, config: &'a Config, name: &'a str) -> Self {
        let has_keys = |it: &&Layer| it.page.is_none() || Header::parse(it.file.text()).is_some();
        let mut layers: Vec<_> = config.definitions(name).filter(has_keys).collect();
        if layers.is_empty() {
            let main = opencode.main_file();
            layers.extend(config.layers.iter().find(|layer| layer.file.path == main));
        }
        let places = layers.into_iter().map(|layer| Place::new(layer, Some(name))).collect();
        Self { config, agent: Some(name), places, now: OnceCell::new() }
    }

    /// As the edits so far leave them.
    pub fn now(&self) -> Permissions {
        self.now.get_or_init(|| self.read()).clone()
    }

    fn read(&self) -> Permissions {
        let (mut tools, mut own) = (json!({}), json!({}));
        for place in &self.places {
            if self.agent.is_some() {
                merge(&mut own, permissions::table(&place.get(TOOLS), &place.get(PERMISSION)));
            } else {
                merge(&mut tools, place.get(TOOLS).as_object().cloned().unwrap_or_default().into());
                merge(&mut own, permissions::table(&Value::Null, &place.get(PERMISSION)));
            }
        }
        match self.agent {
            Some(agent) => self.config.permissions_with(agent, &own),
            None => Permissions::built_in("").then(&permissions::table(&tools, &own), Origin::Global),
        }
    }

    /// Keeps the edits that an earlier run made for a key, which need not be made again.
    pub fn keep(&self, survey: &mut Survey, key: &str, rule: &RuleId) {
        self.keep_if(survey, key, rule, |_| true);
    }

    /// Brings a key that an earlier run gave the agent up to date with the global limits that it repeats.
    pub fn renew(&mut self, survey: &mut Survey, key: &str, rule: &RuleId) {
        let Some(place) = self.places.last() else { return };
        let (file, usual) = (place.file(survey), self.config.inherited(""));
        let slots = [PERMISSION, TOOLS].map(|table| Slot::ranked(&place.path(&[table, key])));
        let is_given = |claim: &&Claim| slots.contains(&claim.slot) && !claim.replaced;
        let Some(claim) = survey.claims(&file).into_iter().find(is_given) else { return };
        let (live, wanted) = (self.now().value_for(key), usual.value_for(key));
        let stands = claim.stands(&file.document);
        // The planner surveys again once it has renewed the value, and the claim is then still the old one.
        let is_renewed = !stands && live == wanted && file.document.has(&claim.slot);
        // What stood in for the agent's own "*" can be stricter than the global keys.
        let is_a_repetition = stands && (!claim.took_away() || live == ALLOW);
        if !usual.offers(key) || !(is_renewed || is_a_repetition) {
            return;
        }
        if is_renewed || wanted != live {
            self.put(survey, key, wanted, rule, claim.on_delete);
        }
        self.repeat_exceptions(survey, key, &usual, rule, claim.on_delete);
    }

    fn keep_if(&self, survey: &mut Survey, key: &str, rule: &RuleId, is_chosen: fn(&Claim) -> bool) {
        for place in &self.places {
            let file = place.file(survey);
            for claim in survey.claims(&file) {
                if let Slot::Ranked { path } = &claim.slot
                    && let Some([_, own]) = path.strip_prefix(&place.base[..])
                    && covers(key, own)
                    && is_chosen(claim)
                    && claim.stands(&file.document)
                {
                    survey.want(&file, rule, claim.slot.clone(), Goal::AsIs);
                }
            }
        }
    }

    pub fn withhold(&mut self, survey: &mut Survey, taking: &Taking) {
        self.keep_if(survey, &taking.key, taking.rule, Claim::took_away);
        let own = if self.agent.is_some() { Origin::Agent } else { Origin::Global };
        let (before, mut denied) = (self.now(), Vec::new());
        let mut leak = before.leak(&taking.key, &taking.spared).cloned();
        while let Some(entry) = leak {
            let is_narrower = entry.origin == own && covers(&taking.key, &entry.key);
            let key = if is_narrower { entry.key } else { taking.key.clone() };
            // The review reports what no key of ours can settle.
            if denied.contains(&key) {
                break;
            }
            self.put(survey, &key, DENY.into(), taking.rule, OnDelete::Leave);
            denied.push(key);
            leak = self.now().leak(&taking.key, &taking.spared).cloned();
        }
        // Only the denial took these, and that outlasts its rule, so they do too.
        for key in taking.spared.iter().filter(|key| !denied.is_empty() && before.offers(key)) {
            if !self.now().offers(key) {
                // As `renew` would in the next run.
                let usual = self.config.inherited("");
                let repeats = self.agent.is_some() && before.value_for(key) == ALLOW && usual.offers(key);
                let source = if repeats { &usual } else { &before };
                self.put(survey, key, source.value_for(key), taking.rule, OnDelete::Leave);
                self.repeat_exceptions(survey, key, source, taking.rule, OnDelete::Leave);
                self.repeat_exceptions(survey, key, &before, taking.rule, OnDelete::Leave);
            }
        }
    }

    /// After a wildcard that would overrule what `source` says of some of its tools.
    pub fn repeat_exceptions(
        &mut self,
        survey: &mut Survey,
        key: &str,
        source: &Permissions,
        rule: &RuleId,
        on_delete: OnDelete,
    ) {
        for (narrower, value) in source.exceptions(key) {
            if self.now().decisive(&narrower).is_some_and(|entry| entry.key == key) {
                self.put(survey, &narrower, value, rule, on_delete);
            }
        }
    }

    /// Gives the key this value, at a place where it counts.
    pub fn put(&mut self, survey: &mut Survey, key: &str, value: Value, rule: &RuleId, on_delete: OnDelete) {
        let like = Want { on_delete, ..survey.new_want(rule, Slot::File, Goal::AsIs) };
        let is_agents = self.agent.is_some();
        // A wildcard in a file of its own would come after all the keys of the others.
        let with_table = self.places.iter().rposition(|place| !is_agents && !place.get(PERMISSION).is_null());
        let Some(last) = with_table.or(self.places.len().checked_sub(1)) else { return };
        let place = &mut self.places[last];
        if let Some(obstacle) = obstacle(place, self.agent) {
            let file = place.file(survey);
            survey.doubt(&file, Certainty::Partial);
            return survey.report(obstacle.at(&file.path).rule(rule));
        }
        // An agent that has only the older table keeps to it. There `write` could overrule `edit`.
        let is_a_switch = (value == ALLOW || value == DENY) && key != "edit";
        let uses_tools =
            is_agents && is_a_switch && place.get(TOOLS).is_object() && place.get(PERMISSION).is_null();
        let (table, written) =
            if uses_tools { (TOOLS, (value == ALLOW).into()) } else { (PERMISSION, value.clone()) };
        place.want(survey, &[table, key], Some(written), &like);
        self.now.take();
        if self.now().decisive(key).is_some_and(|entry| same(&entry.value, &value)) {
            return;
        }
        // A key keeps the place that it has in the first table that names it, which may be before "*".
        for (index, place) in self.places.iter_mut().enumerate() {
            for other in [TOOLS, PERMISSION].into_iter().filter(|other| (index, *other) != (last, table)) {
                let aliases: &[&str] =
                    if (other, key) == (TOOLS, "edit") { &["write", "patch"] } else { &[] };
                for name in aliases.iter().chain([&key]) {
                    if place.get(other).get(name).is_some() {
                        place.want(survey, &[other, name], None, &like);
                        self.now.take();
                    }
                }
            }
        }
    }
}

/// Why no key can be added to a definition.
fn obstacle(place: &Place, agent: Option<&str>) -> Option<Finding> {
    if let Some(action) = place.get(PERMISSION).as_str() {
        let finding =
            Finding::unmet(Code::UnsafeEdit, "`permission` is one word, which has no room for a tool");
        return Some(
            finding.help(format!("write it as {{\"*\": {}}}, which means the same", Value::from(action))),
        );
    }
    let name = agent.filter(|_| !place.base.is_empty())?;
    let document = &place.foreseen.document;
    if document.has(&Slot::key(&["agents", name])) && !document.has(&Slot::key(&place.base)) {
        let message = format!("an entry for {name} in `agent` would void the one in `agents`");
        return Some(Finding::unmet(Code::UnsafeEdit, message).help("move that entry to `agent`"));
    }
    None
}
