//! What an `mcp` rule wants inside its server's entry.

use std::rc::Rc;

use camino::Utf8Path;
use serde_json::{Value, json};

use super::mcp::{Exposure, McpRule};
use super::spelling::{Field, Spelling};
use super::{Existing, Kind, Rule, Rules, Survey, names};
use crate::document::Slot;
use crate::engine::{self, File, Goal, OnDelete, Want, Yields};
use crate::system::finding::{Code, Finding};

/// The keys of an entry that list the only tools to offer, and those never to.
pub struct ToolLists {
    pub only: &'static str,
    pub except: &'static str,
}

pub struct EntryWants<'a> {
    rule: &'a Rule<McpRule>,
    rules: &'a Rules,
    spelling: &'a dyn Spelling,
    /// What all of them have in common.
    blank: Want,
    /// Their slots start inside the entry.
    pub wants: Vec<Want>,
}

impl<'a> EntryWants<'a> {
    pub fn new(survey: &Survey<'a>, rule: &'a Rule<McpRule>, spelling: &'a dyn Spelling) -> Self {
        let blank = survey.new_want(&rule.id, Slot::File, Goal::AsIs);
        Self { rule, rules: survey.rules, spelling, blank, wants: Vec::new() }
    }

    /// Unless an `extra` has the key, as it does to name another transport.
    pub fn set(&mut self, path: &[impl AsRef<str>], value: impl Into<Value>) {
        let mut namesakes = self.rules.for_server(self.rule.server());
        if path.first().is_some_and(|key| namesakes.any(|rule| rule.extra.contains_key(key.as_ref()))) {
            return;
        }
        self.push(Slot::key(path), Goal::Is(value.into()), OnDelete::TakeBack);
    }

    /// For a key that belongs to the command or address that the rule replaces, and comes back with it.
    fn displace(&mut self, field: Field) {
        self.push(Slot::key(&[self.spelling.key(field)]), Goal::Absent, OnDelete::TakeBack);
    }

    fn push(&mut self, slot: Slot, goal: Goal, on_delete: OnDelete) {
        let keys =
            [Field::Command, Field::Args, Field::Cwd, Field::Url].map(|field| self.spelling.key(field));
        let launches =
            keys.iter().chain([&self.spelling.transports().key]).any(|key| slot == Slot::key(&[key]));
        let existing = self.rule.existing;
        let yields = if launches && existing == Existing::Keep { Yields::Together } else { existing.into() };
        self.wants.push(Want { slot, goal, yields, on_delete, ..self.blank.clone() });
    }

    /// Names the transport of a server that the rule declares. Another name for the same one stays.
    pub fn set_transport(&mut self, live: &Value) {
        let names = self.spelling.transports();
        if self.rule.command.is_some() {
            self.set(&[names.key], names.stdio);
        } else if self.rule.url.is_some() {
            let kept = names.http.iter().find(|name| live[names.key] == **name);
            self.set(&[names.key], *kept.unwrap_or(&names.http[0]));
        }
    }

    /// Adds each field that the rule speaks of.
    pub fn set_fields(&mut self, survey: &Survey) -> Result<(), Finding> {
        let rule = self.rule;
        if rule.declares() {
            self.displace(if rule.command.is_some() { Field::Url } else { Field::Command });
        }
        for field in [Field::Command, Field::Url, Field::Args, Field::Cwd, Field::Env, Field::Headers] {
            let unsupported = |why| survey.unsupported(rule, &format!("`{}`", field.key()), why);
            for (path, value) in self.spelling.write(rule, field).map_err(unsupported)? {
                match value {
                    Some(value) => self.set(&path, value),
                    None => self.push(Slot::Key { path }, Goal::Absent, OnDelete::Leave),
                }
            }
        }
        for (key, value) in &rule.extra {
            self.push(Slot::key(&[key]), Goal::Is(value.clone()), OnDelete::TakeBack);
        }
        Ok(())
    }

    /// Hides what the rule hides, by whole names. A pattern among them is the error, and the rest is hidden.
    pub fn hide(&mut self, survey: &Survey, lists: &ToolLists) -> Result<(), Finding> {
        let rule = self.rule;
        let hidden = rule.hidden();
        let shown = rule.expose.iter().filter(|(_, exposure)| **exposure != Exposure::Hidden);
        let hides_all = hidden.contains(&"*");
        let named = if hides_all { shown.map(|(tool, _)| tool.as_str()).collect() } else { hidden };
        let (patterns, named): (Vec<_>, Vec<_>) = named.into_iter().partition(|tool| names::is_glob(tool));
        if hides_all {
            self.push(Slot::key(&[lists.only]), Goal::Is(named.into()), OnDelete::Leave);
        } else {
            for tool in named {
                self.push(Slot::member(&[lists.except], tool), Goal::Is(true.into()), OnDelete::Leave);
            }
        }
        if patterns.is_empty() {
            return Ok(());
        }
        Err(survey.unsupported(rule, "a pattern in `expose`", "its lists take only whole names"))
    }

    /// Takes out what goes when the rule's `command` or `url` takes the place of someone else's: arguments
    /// belong to their command, and each transport has its own keys. `live` is the entry at `base`.
    pub fn clear_replaced(&mut self, survey: &Survey, file: &File, base: &[&str], live: &Value) {
        let (rule, spelling) = (self.rule, self.spelling);
        let (key, others): (_, &[Field]) = match rule.command {
            Some(_) => (spelling.key(Field::Command), &[Field::Args, Field::Headers]),
            None => (spelling.key(Field::Url), &[Field::Args, Field::Cwd, Field::Env]),
        };
        let is_wanted =
            |want: &Want| want.slot == Slot::key(&[key]) && want.goal == Goal::Is(live[key].clone());
        let is_ours = survey.is_ours(file, &Slot::key(&[base, &[key]].concat()));
        if !rule.declares()
            || rule.existing == Existing::Keep
            || (self.wants.iter().any(is_wanted) && !is_ours)
        {
            return;
        }
        for &field in others.iter().filter(|field| spelling.key(**field) != key) {
            if !survey.rules.for_server(rule.server()).any(|other| other.sets(field)) {
                self.displace(field);
            }
        }
    }

    /// Wants the entry at `base`. A rule that declares no server adjusts only what is there.
    pub fn want(mut self, survey: &mut Survey, file: &Rc<File>, base: &[&str], live: Option<&Value>) {
        let rule = self.rule;
        if let Some(removing) = self.rules.for_server(rule.server()).find(|other| other.only_removes()) {
            if rule.declares() {
                survey.report(contradiction(survey, rule, removing));
            }
            return;
        }
        if let Some(live) = live {
            self.clear_replaced(survey, file, base, live);
        }
        if rule.declares() {
            survey.want(file, &rule.id, Slot::key(base), Goal::Exists(json!({})));
        }
        if live.is_some() || survey.rules.for_server(rule.server()).any(Rule::declares) {
            want_below(survey, file, base, self.wants);
        }
    }
}

/// Adds wants whose slots start at `base`.
pub fn want_below(survey: &mut Survey, file: &Rc<File>, base: &[&str], wants: Vec<Want>) {
    for mut want in wants {
        if let Slot::Key { path } | Slot::Member { path, .. } = &mut want.slot {
            path.splice(..0, base.iter().map(|&key| key.to_owned()));
        }
        survey.add(file, want);
    }
}

pub fn missing(server: &str, file: &Utf8Path) -> Finding {
    let message = format!("there is no MCP server named {server}, so no agent can call its tools");
    let help = format!("add the server, or give [mcp.{server}] a `command` or a `url`");
    Finding::warning(Code::ServerMissing, message).at(file).server(server).help(help)
}

pub fn contradiction(survey: &Survey, declaring: &Rule<McpRule>, removing: &Rule<McpRule>) -> Finding {
    let about = format!("the server {}", declaring.server());
    engine::contradiction(survey.policy, [&declaring.id, &removing.id], &about)
}

/// For an entry in a file that the rule does not govern.
pub fn remains(rule: &Rule<McpRule>, file: &Utf8Path) -> Finding {
    let message =
        format!("{} removes the server {}, but this file still has it started", rule.id, rule.server());
    Finding::unmet(Code::ServerRemains, message).at(file).rule(&rule.id).help("remove that entry too")
}
