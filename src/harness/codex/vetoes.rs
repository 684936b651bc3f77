//! The changes that are not made: they would stop Codex, drop an agent, or void hooks or their approval.

use super::approvals::Approvals;
use super::config::{self, Config};
use super::{CONFIG, Codex, HOOKS, agents, hooks, shapes};
use crate::engine::{File, Files};
use crate::system::disk;
use crate::system::finding::{Code, Finding};

/// `file` is one that the plan changes, as it is now.
pub fn of(codex: &Codex, file: &File, live: &Files, planned: &Files) -> Option<Finding> {
    let is = |name: &str| file.real == disk::canonical(&codex.folder.join(name));
    let after = planned.read(&file.path, file.document.format()).ok()?;
    let (effect, help) = if is(CONFIG) {
        stops_codex(codex, live, planned)
            .or_else(|| voids_an_approval(&Approvals::read(codex, live), file, &after))?
    } else if is(HOOKS) {
        voids_hooks(file, &after)
            .or_else(|| voids_an_approval(&Approvals::read(codex, live), file, &after))?
    } else if !after.document.exists() {
        is_needed(codex, file, live, planned)?
    } else if file.path.starts_with(codex.folder.join(agents::FOLDER))
        && file.path.extension() == Some("toml")
    {
        drops_the_agent(file, &after)?
    } else {
        return None;
    };
    let message = format!("the file is left as it is, because after the change {effect}");
    Some(Finding::unmet(Code::WouldBreak, message).at(&file.path).help(help))
}

/// What would happen, and the remedy.
type Harm = Option<(String, String)>;

fn stops_codex(codex: &Codex, live: &Files, planned: &Files) -> Harm {
    // A trusted project's file may complete a server of the user's, and be half a server without it.
    let defects = |files: &Files| -> Vec<_> {
        let configs = [Config::governed(codex, files), Config::load(codex, files)];
        configs.iter().flat_map(|config| config.defects(files)).collect()
    };
    let known = defects(live);
    let new = defects(planned).into_iter().find(|defect| !known.contains(defect))?;
    let help = "make that valid, in the policy or by hand, or delete what holds it";
    Some((format!("{new}, and Codex would not start"), help.to_owned()))
}

/// A file that goes while the configuration still names it.
fn is_needed(codex: &Codex, file: &File, live: &Files, planned: &Files) -> Harm {
    let names_it = |files: &Files, key: &str| {
        let config = Config::governed(codex, files);
        let named =
            config.merged[key].as_str().map(|name| config.origin(&[key]).with_file_name("").join(name));
        named.is_some_and(|path| disk::canonical(&path) == file.real)
    };
    let key = shapes::FILE_KEYS.into_iter().find(|key| names_it(planned, key) && names_it(live, key))?;
    Some((
        format!("`{key}` would name a missing file, and Codex would not start"),
        format!("remove `{key}` first"),
    ))
}

fn drops_the_agent(before: &File, after: &File) -> Harm {
    let defect = |file: &File| {
        config::content(file).map_or(Some("it is not TOML".to_owned()), |keys| agents::defect(&keys))
    };
    if !before.document.exists() || defect(before).is_some() {
        return None;
    }
    Some((format!("Codex would drop the agent: {}", defect(after)?), "correct the rule".to_owned()))
}

fn voids_hooks(before: &File, after: &File) -> Harm {
    let defect = hooks::defect(after).filter(|_| hooks::defect(before).is_none())?;
    Some((format!("Codex would ignore all its hooks: {defect}"), "correct the rule".to_owned()))
}

/// Taking a hook out moves those after it, and each approval names a place.
fn voids_an_approval(approvals: &Approvals, before: &File, after: &File) -> Harm {
    let later = hooks::list(after);
    hooks::list(before).iter().filter(|hook| !hooks::is_glue(hook.command())).find_map(|hook| {
        let key = approvals.key(before, hook)?;
        let is_it = |other: &&hooks::Hook| (&other.event, &other.matcher, &other.entry) == (&hook.event, &hook.matcher, &hook.entry);
        let places: Vec<_> = later.iter().filter(is_it).map(|other| other.place).collect();
        (!places.is_empty() && !places.contains(&hook.place)).then(|| {
            let help = format!(
                "to accept that, delete hooks.state.\"{key}\" from your config.toml, run this again, and approve the hook with /hooks"
            );
            (format!("an approved {} hook would move up, and Codex would skip it", hook.event), help)
        })
    })
}
