//! Tool lists as `agents` rules. A rule goes by name, so it says what all agents of that name share.

use indexmap::{IndexMap, IndexSet};

use super::draft::{Entry, Section};
use super::{secrecy, spell};
use crate::harness::HarnessName;
use crate::harness::live::{Agent, Live};
use crate::rules::pattern::Pattern;

const SECRET: &str = "an entry of its list may hold a secret";

/// An agent with neither a list nor a denial has nothing to describe.
pub fn entries(harness: HarnessName, live: &Live) -> Vec<Entry> {
    let mut by_name = IndexMap::<_, Vec<_>>::new();
    live.agents.iter().for_each(|agent| by_name.entry(&agent.name).or_default().push(agent));
    by_name.retain(|_, agents| agents.iter().any(|agent| agent.tools.is_some() || !agent.denied.is_empty()));
    by_name.into_iter().map(|(name, agents)| entry(harness, name, &agents)).collect()
}

fn entry(harness: HarnessName, name: &str, agents: &[&Agent]) -> Entry {
    let mut entry =
        Entry::new(Section::Agents, harness, name, agents.iter().map(|agent| agent.file.clone()).collect());
    let mut tools = shared(agents, |agent| agent.tools.as_deref().unwrap_or_default());
    let mut denied = shared(agents, |agent| &agent.denied);
    // A policy reads these as globs, and refuses a broken one, or a rule that takes back what it grants.
    denied.retain(|name| {
        Pattern::try_from((*name).to_owned()).is_ok_and(|glob| !tools.iter().any(|tool| glob.matches(tool)))
    });
    let mut head = vec![spell::pair(&["match"], [spell::glob(name)])];
    let mut partial = agents.iter().find_map(|agent| agent.partial);
    if !agents.iter().all(|agent| is_whole(agent, &tools)) {
        partial.get_or_insert("the agents of this name have different lists");
    }
    if withhold_secrets(&mut tools) {
        partial = Some(SECRET);
    }
    if withhold_secrets(&mut denied) {
        head.push(spell::comment("a denied tool is left out: it may hold a secret"));
        entry.excuse = SECRET;
    }

    let line = |key: &str, names: &[&str]| spell::pair(&["tools", key], names);
    let why = partial.unwrap_or("that would change a file");
    let exactly = partial.is_none().then(|| line("exactly", &tools));
    let add = (!tools.is_empty()).then(|| format!("{} # not `exactly`: {why}", line("add", &tools)));
    let remove = Vec::from_iter((!denied.is_empty()).then(|| line("remove", &denied)));
    for list in [exactly, add].into_iter().flatten() {
        let form = [head.clone(), vec![list]].concat();
        entry.forms.extend([[form.clone(), remove.clone()].concat(), form]);
    }
    if !remove.is_empty() {
        entry.forms.push([head, remove].concat());
    }
    entry.forms.dedup();
    if entry.forms.is_empty() && entry.excuse != SECRET {
        entry.excuse = why;
    }
    entry
}

/// Whether the agent has a list, and nothing in it besides these tools.
fn is_whole(agent: &Agent, tools: &[&str]) -> bool {
    agent.tools.as_ref().is_some_and(|own| own.iter().all(|tool| tools.contains(&tool.as_str())))
}

/// True if there was one.
fn withhold_secrets(tools: &mut Vec<&str>) -> bool {
    let all = tools.len();
    tools.retain(|tool| !secrecy::is_in_tool(tool));
    tools.len() < all
}

fn shared<'a>(agents: &[&'a Agent], list: impl Fn(&'a Agent) -> &'a [String]) -> Vec<&'a str> {
    let all: IndexSet<_> = agents.iter().flat_map(|agent| list(agent)).collect();
    all.into_iter()
        .filter(|tool| agents.iter().all(|agent| list(agent).contains(tool)))
        .map(String::as_str)
        .collect()
}
