//! Tool lists as `agents` rules. A rule goes by name, so it says what all agents of that name share.

use indexmap::{IndexMap, IndexSet};

use super::draft::{Entry, Form};
use super::spell;
use crate::harness::HarnessName;
use crate::harness::live::{Agent, Live};
use crate::rules::pattern::Pattern;

/// An agent with neither a list nor a denial has nothing to describe.
pub fn entries(harness: HarnessName, live: &Live) -> Vec<Entry> {
    let mut by_name = IndexMap::<_, Vec<_>>::new();
    live.agents.iter().for_each(|agent| by_name.entry(&agent.name).or_default().push(agent));
    by_name.retain(|_, agents| agents.iter().any(|agent| agent.tools.is_some() || !agent.denied.is_empty()));
    by_name.into_iter().map(|(name, agents)| entry(harness, name, &agents)).collect()
}

fn entry(harness: HarnessName, name: &str, agents: &[&Agent]) -> Entry {
    let mut entry =
        Entry::new("agents", harness, name, agents.iter().map(|agent| agent.file.clone()).collect());
    let tools = shared(agents, |agent| agent.tools.as_deref().unwrap_or_default());
    let mut denied = shared(agents, |agent| &agent.denied);
    // A policy reads these as globs, and refuses a broken one, or a rule that takes back what it grants.
    denied.retain(|name| {
        Pattern::try_from((*name).to_owned()).is_ok_and(|glob| !tools.iter().any(|tool| glob.matches(tool)))
    });
    let is_whole = |agent: &&Agent| {
        agent.partial.is_none()
            && agent.tools.as_ref().is_some_and(|own| own.iter().all(|tool| tools.contains(&&**tool)))
    };
    let line = |key: &str, names: &[&str]| spell::pair(&["tools", key], names);
    let selector = spell::pair(&["match"], [spell::glob(name)]);
    let form = |lines: &[&Option<String>]| -> Form {
        std::iter::once(&selector).chain(lines.iter().copied().flatten()).cloned().collect()
    };
    let why = agents.iter().find_map(|agent| agent.partial).unwrap_or(match agents.iter().all(is_whole) {
        true => "that would change a file",
        false => "the agents of this name have different lists",
    });
    let exactly = agents.iter().all(is_whole).then(|| line("exactly", &tools));
    let add = (!tools.is_empty()).then(|| format!("{} # not `exactly`: {why}", line("add", &tools)));
    let remove = (!denied.is_empty()).then(|| line("remove", &denied));
    for (list, remove) in [(&exactly, &remove), (&exactly, &None), (&add, &remove), (&add, &None)] {
        entry.forms.extend(list.is_some().then(|| form(&[list, remove])));
    }
    entry.forms.extend(remove.is_some().then(|| form(&[&remove])));
    entry.forms.dedup();
    if entry.forms.is_empty() {
        entry.excuse = why;
    }
    entry
}

fn shared<'a>(agents: &[&'a Agent], list: impl Fn(&'a Agent) -> &'a [String]) -> Vec<&'a str> {
    let all: IndexSet<_> = agents.iter().flat_map(|agent| list(agent)).collect();
    all.into_iter()
        .filter(|tool| agents.iter().all(|agent| list(agent).contains(tool)))
        .map(String::as_str)
        .collect()
}
