//! `settings` rules, and what all edits of the JSON have in common.

use std::rc::Rc;

use serde_json::{Value, json};

use super::config::Config;
use super::layer::AGENT;
use super::permissions::{PERMISSION, TOOLS};
use super::{OpenCode, defects};
use crate::document::ranked::covers;
use crate::document::{Format, Hint, Revision, Slot, equal, same};
use crate::engine::{File, Goal, Want, Yields};
use crate::harness::members;
use crate::rules::settings::SettingRule;
use crate::rules::{Rule, Survey};
use crate::system::disk;
use crate::system::finding::{Code, Finding};

const SCHEMA: (&str, &str) = ("$schema", "https://opencode.ai/config.json");

/// What only shows in the whole file is left to the veto.
pub fn check(survey: &Survey, rule: &Rule<SettingRule>) -> Result<(), Finding> {
    let given = rule.given();
    if ["keybinds", "theme", "tui"].iter().any(|key| given.get(key).is_some()) {
        let finding = survey.unsupported(rule, "the key", "it reads that only from tui.json");
        return Err(finding.help("deliver tui.json with a `files` rule, or keep the rule to other harnesses"));
    }
    if let Some(defect) = defects::mistyped(&given).first() {
        let message = format!("{} is not applied: OpenCode does not start if {defect}", rule.id);
        let help = "correct the rule's value, or keep it to other harnesses with `harness = [...]`";
        return Err(Finding::unmet(Code::SettingType, message).help(help));
    }
    // A rule for every harness was most likely written for another one's settings.
    match members(&given).find(|(key, _)| defects::SHAPES.of(&[key]).is_none()).filter(|_| !rule.explicit) {
        Some((key, _)) => {
            let finding =
                survey.unsupported(rule, "the key", &format!("`{key}` is not known to be a key of it"));
            Err(finding.help("say whom it is for, with `harness = [...]`"))
        }
        None => Ok(()),
    }
}

/// Whether the order of the keys in the object at this path is meaning.
pub fn is_ranked(object: &[impl AsRef<str>]) -> bool {
    let path: Vec<_> = object.iter().map(AsRef::as_ref).collect();
    let inside = if let [AGENT, _, inside @ ..] = &path[..] { inside } else { &path };
    matches!(inside, [TOOLS] | [PERMISSION] | [PERMISSION, _])
}

/// Makes the keys that `settings` rules set in a `permission` count. Where the policy itself puts a
/// wider key after a narrower one, both stay plain keys, which are written in the policy's order.
fn rank(wants: &mut [Want]) {
    let set_path = |want: &Want| match (&want.slot, &want.goal) {
        (Slot::Key { path }, Goal::Is(value))
            if *value != json!({}) && is_ranked(&path[..path.len() - 1]) =>
        {
            path.clone()
        }
        _ => Vec::new(),
    };
    let paths: Vec<_> = wants.iter().map(set_path).collect();
    let overrules = |later: &[String], earlier: &[String]| {
        let Some((key, object)) = later.split_last() else { return false };
        earlier
            .strip_prefix(object)
            .and_then(<[String]>::first)
            .is_some_and(|own| own != key && covers(key, own))
    };
    for (index, path) in paths.iter().enumerate().filter(|(_, path)| !path.is_empty()) {
        let is_overruled =
            paths[index + 1..].iter().any(|later| later.len() == path.len() && overrules(later, path));
        if !is_overruled && !paths[..index].iter().any(|earlier| overrules(path, earlier)) {
            wants[index].slot = Slot::ranked(path);
        }
    }
}

fn wants_of<'s>(survey: &'s mut Survey, path: &camino::Utf8Path) -> Option<(Rc<File>, &'s mut Vec<Want>)> {
    let target = survey.wanted.targets.get_mut(disk::canonical(path).as_str())?;
    Some((target.file.clone(), &mut target.wants))
}

/// `settings` rules know only the main file. A list there would replace the one in a file below it, and a
/// wildcard would overrule that file's keys, so each want moves to the file that has most of its path.
fn place(opencode: &OpenCode, survey: &mut Survey) {
    let existing =
        opencode.config_files().into_iter().filter_map(|path| survey.files.read(&path, Format::Jsonc).ok());
    let existing: Vec<_> = existing.filter(|file| file.document.exists()).collect();
    let Some((main, wants)) = wants_of(survey, &opencode.main_file()) else { return };
    rank(wants);
    if existing.len() < 2 {
        return;
    }
    let is_setting = |want: &mut Want| want.rule.keys().first() == Some(&"settings");
    for want in wants.extract_if(.., is_setting).collect::<Vec<_>>() {
        let path = [want.slot.containers(), vec![want.slot.clone()]].concat();
        let depth = |file: &&Rc<File>| path.iter().take_while(|slot| file.document.has(slot)).count();
        let deepest = existing.iter().max_by_key(depth).unwrap_or(&main);
        for file in &existing {
            // What goes from one file would come back from the one below it.
            if file.real == deepest.real || (want.goal == Goal::Absent && file.document.has(&want.slot)) {
                let wants = &mut survey.target(file).wants;
                if wants.iter().all(|other| {
                    (&other.slot, &other.goal, &other.rule) != (&want.slot, &want.goal, &want.rule)
                }) {
                    survey.add(file, want.clone());
                }
            }
        }
    }
}

/// The governed files as the wants so far leave them.
pub fn foreseen(opencode: &OpenCode, survey: &mut Survey) -> Config {
    place(opencode, survey);
    Config::governed(opencode, survey.files).with(|file| {
        let mut copy = Revision::new(file.document.clone());
        let target = survey.wanted.targets.get(file.real.as_str());
        for want in target.iter().flat_map(|target| &target.wants) {
            let Ok(live) = copy.get(&want.slot) else { continue };
            let value = match &want.goal {
                Goal::Is(value) if live.is_none() || want.yields == Yields::Never => Some(value),
                Goal::Exists(value) if live.is_none() => Some(value),
                Goal::Absent => None,
                _ => continue,
            };
            if !equal(value, live.as_ref()) {
                copy.set(&want.slot, value, &Hint::default()).ok();
            }
        }
        copy.write().map_or_else(|_| file.clone(), |document| Rc::new(File { document, ..File::clone(file) }))
    })
}

/// Once all rules have had their say.
pub fn finish(opencode: &OpenCode, survey: &mut Survey) {
    place(opencode, survey);
    let main = opencode.main_file();
    let Some((file, wants)) = wants_of(survey, &main) else { return };
    let filled: Vec<_> =
        wants.iter().filter(|it| it.goal != Goal::Absent).map(|it| it.slot.clone()).collect();
    let is_to_be_empty =
        |want: &Want| matches!(&want.goal, Goal::Is(it) if *it == json!({}) || *it == json!([]));
    wants.retain(|want| !is_to_be_empty(want) || !filled.iter().any(|slot| want.slot.contains(slot)));

    // OpenCode adds this key to a file that lacks it, which would then outlast a restore.
    let (slot, url) = (Slot::key(&[SCHEMA.0]), Value::from(SCHEMA.1));
    let first =
        wants.iter().find(|want| want.goal != Goal::Absent).filter(|_| !filled.contains(&slot)).cloned();
    if let Some(first) = first.filter(|_| !file.document.exists() || survey.is_ours(&file, &slot)) {
        let is_changed =
            file.document.get(&slot).is_ok_and(|live| live.is_some_and(|live| !same(&live, &url)));
        let want = survey.new_want(&first.rule, slot, if is_changed { Goal::AsIs } else { Goal::Is(url) });
        survey.target(&file).wants.insert(0, want);
    }
}
