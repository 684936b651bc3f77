//! What the model is told: that the index exists, CodeGraph's answer to a task, and which skills to
//! use. Each part opens with a tag, by which it is known to have been said.

use camino::Utf8PathBuf;

use crate::codegraph;
use crate::rules::Rules;
use crate::rules::index::Upkeep;
use crate::rules::pattern::any_matches;
use crate::system::disk::{self, MEGABYTE};
use crate::system::environment::Environment;

pub const EXPLORE: &str = "mcp__codegraph__codegraph_explore";
const INDEX_TAG: &str = "[codegraph-index]";
pub const ANSWER_TAG: &str = "[codegraph-answer]";
const BUILDING_TAG: &str = "[codegraph-building]";
pub const BUILDING: &str = "CodeGraph is building this project's index in the background. Until it has finished, search and read the files yourself.";

/// Whom a message is for.
pub enum Reader<'a> {
    Session,
    /// With its name, where the harness lets us know it.
    Subagent(Option<&'a str>),
}

/// `tools` gives the CodeGraph tools that the reader holds, and is asked only if there is an index.
pub fn index_notice<'a>(
    environment: &Environment,
    upkeep: Option<Upkeep>,
    said: &dyn Fn(&str) -> bool,
    tools: impl FnOnce() -> Vec<&'a str>,
) -> Option<String> {
    if upkeep.is_none() || !codegraph::is_usable(environment) || said(INDEX_TAG) {
        return None;
    }
    let tools = Some(tools()).filter(|tools| !tools.is_empty())?.join("` or `");
    Some(format!(
        "{INDEX_TAG} This project has a CodeGraph index. File searches do not show it, so do not look for it. \
         For any question about the code's structure or behaviour, call `{tools}` first, before searching or reading files."
    ))
}

pub fn building_notice(environment: &Environment, said: &dyn Fn(&str) -> bool) -> Option<String> {
    if said(BUILDING_TAG) || !codegraph::is_being_built(environment) {
        return None;
    }
    Some(format!("{BUILDING_TAG} {BUILDING}"))
}

/// `loaded` gives the file that the harness uses for a skill's name. Someone else's skill of that
/// name is not recommended as if it were the policy's.
pub fn reminders(
    rules: &Rules,
    reader: &Reader,
    said: &dyn Fn(&str) -> bool,
    loaded: impl Fn(&str) -> Option<Utf8PathBuf>,
) -> Vec<String> {
    let meant = rules.skills.iter().filter(|skill| match reader {
        Reader::Session => skill.remind,
        Reader::Subagent(name) => name.is_some_and(|name| any_matches(&skill.remind_agents, name)),
    });
    let reminders = meant.filter_map(|skill| {
        let tag = format!("[skill:{}]", skill.name);
        let path = loaded(&skill.name).filter(|_| !said(&tag))?;
        let content = disk::read(&path, 16 * MEGABYTE).ok()?;
        let is_ours = skill.files.iter().any(|file| file.path == "SKILL.md" && file.bytes == content);
        let name = &skill.name;
        is_ours.then(|| {
            format!("{tag} Read the {name} skill ({path}) before you start, and follow it where it applies.")
        })
    });
    reminders.collect()
}

/// At most `limit` characters, the introduction included.
pub fn answer(environment: &Environment, upkeep: Option<Upkeep>, task: &str, limit: usize) -> Option<String> {
    let lead = format!(
        "{ANSWER_TAG} CodeGraph was asked about your task. Treat the source below as read, and ask it again only for what is missing.\n\n"
    );
    let upkeep = upkeep.filter(|upkeep| upkeep.prefetch)?;
    codegraph::prefetch(environment, upkeep, task, limit - lead.len()).map(|answer| lead + &answer)
}
