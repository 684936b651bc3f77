//! `packages` in Pi's settings. Pi knows a package by its name and loads only its first entry, so a rule
//! leaves one entry for each.

use std::rc::Rc;

use camino::Utf8PathBuf;
use indexmap::IndexMap;
use serde_json::Value;

use super::extensions::installed_at;
use crate::document::{Slot, same};
use crate::engine::{File, Goal, OnDelete, Want, contradiction};
use crate::rules::settings::{Change, OwnList, Wish};
use crate::rules::{Existing, Survey};
use crate::system::finding::{Code, Finding};

const KEY: &str = "packages";
pub const LIST: OwnList = OwnList { key: KEY, want };

/// All that concerns one package.
#[derive(Default)]
struct Package<'a> {
    live: Vec<&'a Value>,
    added: Vec<(&'a Wish<'a>, &'a Value)>,
    removed: Vec<(&'a Wish<'a>, &'a Value)>,
}

pub fn source(entry: &Value) -> Option<&str> {
    entry.get("source").unwrap_or(entry).as_str()
}

/// The same for every version of a package, and for every address of a repository.
fn name(entry: &Value) -> Option<Utf8PathBuf> {
    Some(installed_at("".into(), "~".into(), source(entry)?))
}

/// Whether the entry is a name alone, without a version or filters.
fn is_bare(entry: &Value) -> bool {
    let (Some(source), Some(name)) = (entry.as_str(), name(entry)) else {
        return false;
    };
    let last = source.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next();
    last == name.file_name()
}

fn slot(entry: &Value) -> Slot {
    Slot::member(&[KEY], entry.clone())
}

fn want(survey: &mut Survey, file: &Rc<File>, wishes: &[&Wish]) {
    let live = file.document.members(&[KEY.to_owned()]).map_err(|fault| file.finding(fault));
    let Some(live) = survey.check(file, live) else { return };
    let mut packages = IndexMap::<_, Package>::new();
    for &wish in wishes {
        let (Change::Add(entry) | Change::Remove(entry)) = wish.change else { continue };
        match (name(entry), wish.change) {
            (Some(name), Change::Add(_)) => packages.entry(name).or_default().added.push((wish, entry)),
            (Some(name), _) => packages.entry(name).or_default().removed.push((wish, entry)),
            (None, _) => wish.want(survey, file),
        }
    }
    for entry in &live {
        if let Some(package) = name(entry).and_then(|name| packages.get_mut(&name)) {
            package.live.push(entry);
        }
    }
    for package in packages.values_mut() {
        package.remove(survey, file);
        package.add(survey, file);
    }
}

impl Package<'_> {
    /// Every version goes, unless a rule adds one: then it means just the entry that it names.
    fn remove(&mut self, survey: &mut Survey, file: &Rc<File>) {
        for (wish, entry) in &self.removed {
            wish.want(survey, file);
            self.live.retain(|live| !same(live, entry));
            if self.added.is_empty() {
                self.live.iter().for_each(|live| survey.want(file, &wish.rule.id, slot(live), Goal::Absent));
            }
        }
    }

    fn add(&self, survey: &mut Survey, file: &Rc<File>) {
        let specific: Vec<_> = self.added.iter().filter(|(_, entry)| !is_bare(entry)).collect();
        let Some(&(wish, wanted)) = specific.first().copied().or(self.added.first()) else { return };
        let id = &wish.rule.id;
        if let Some((other, _)) = specific.iter().find(|(_, entry)| !same(entry, wanted)) {
            return survey.report(two_entries(survey, [wish, other], wanted));
        }
        self.added.iter().for_each(|(wish, _)| survey.matched(&wish.rule.id));
        survey.cover(file);
        let mut others = self.live.iter().copied().filter(|live| !same(live, wanted));
        let fitting = others.clone().find(|live| fits(live, wanted));
        // An entry that stays has no want, so that it is pruned if an earlier version of the rule added it.
        let entry = match (fitting, others.next()) {
            (Some(fitting), _) => fitting.clone(),
            (None, Some(_)) if wish.rule.existing == Existing::Keep => {
                let message =
                    format!("a package's entry differs from {id} and is kept, because someone else set it");
                let help = format!("set existing = \"replace\" in [{id}] to overwrite it");
                return survey.report(Finding::note(Code::Kept, message).at(&file.path).rule(id).help(help));
            }
            (None, other) => {
                let entry = with_filters_of(other, wanted);
                survey.want(file, id, slot(&entry), Goal::Is(true.into()));
                entry
            }
        };
        for other in self.live.iter().filter(|live| !same(live, &entry)) {
            let want = survey.new_want(id, slot(other), Goal::Absent);
            survey.add(file, Want { on_delete: OnDelete::TakeBack, ..want });
        }
    }
}

/// A rule leaves open what it does not say: the version, or the filters.
fn fits(live: &Value, wanted: &Value) -> bool {
    is_bare(wanted) || (wanted.is_string() && source(live) == source(wanted))
}

/// A new version must not load what someone has filtered out of the old one.
fn with_filters_of(old: Option<&Value>, wanted: &Value) -> Value {
    match old {
        Some(old) if old.is_object() && wanted.is_string() => {
            let mut entry = old.clone();
            entry["source"] = wanted.clone();
            entry
        }
        _ => wanted.clone(),
    }
}

fn two_entries(survey: &Survey, wishes: [&Wish; 2], entry: &Value) -> Finding {
    let about = format!("the package {}", source(entry).unwrap_or_default());
    let [first, second] = wishes.map(|wish| &wish.rule.id);
    if first != second {
        return contradiction(survey.policy, [first, second], &about);
    }
    let finding = Finding::error(Code::Contradiction, format!("{first} adds two entries for {about}"));
    survey.policy.point_at_rule(
        finding.rule(first).help("keep one; Pi loads only the first"),
        first,
        "this rule",
    )
}
