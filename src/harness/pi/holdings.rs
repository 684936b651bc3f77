//! What one runner gives an agent: the list in its file, and all that the runner adds or puts in its place.

use serde_json::Value;

use super::Pi;
use super::definitions::Definition;
use super::overlays::Overlaid;
use super::runners::Runner;
use crate::document::Dialect;
use crate::document::front_matter::Header;
use crate::document::tool_list::ToolList;
use crate::engine::Files;
use crate::harness::strings;
use crate::rules::RunnerName;

#[derive(Default)]
pub struct Holdings {
    pub entries: Vec<(String, Source)>,
    /// Whether there is no list, so that the tools of extensions and servers come too.
    pub inherits: bool,
    /// Exact names that the runner takes out at the end.
    pub excluded: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    List,
    /// The runner's own choice for an agent without a list.
    Defaults,
    /// Anything else, named so as to follow "because of".
    Other(&'static str),
}

const OVERRIDE: Source = Source::Other("`subagents.agentOverrides` in settings.json");

impl Holdings {
    /// `overlaid` is the agent's list with gentle-pi's overlays applied.
    pub fn read(pi: &Pi, files: &Files, runner: &Runner, agent: &Definition, overlaid: &Overlaid) -> Self {
        let mut holdings = Self::default();
        let listed = agent.passed();
        match runner.name {
            RunnerName::GentlePi => holdings.add_overlaid(&listed, overlaid),
            RunnerName::PiSubagents | RunnerName::PiSubagentsJ0k3r => holdings.add(listed, Source::List),
        }
        if holdings.entries.is_empty() {
            let is_unseen = !agent.tools.is_empty();
            let source = if is_unseen {
                Source::Other("a list that the runner does not see")
            } else {
                Source::Defaults
            };
            holdings.inherit(pi, files, runner, source);
        }
        if runner.name == RunnerName::PiSubagents {
            holdings.read_other_keys(pi, files, runner, agent);
        }
        holdings
    }

    fn add(&mut self, entries: impl IntoIterator<Item = impl ToString>, source: Source) {
        self.entries.extend(entries.into_iter().map(|entry| (entry.to_string(), source)));
    }

    fn add_overlaid(&mut self, listed: &[String], overlaid: &Overlaid) {
        for entry in &overlaid.tools {
            let is_own = listed.contains(entry) && overlaid.removed.iter().all(|(gone, _)| gone != entry);
            self.add([entry], if is_own { Source::List } else { Source::Other("an overlay's `add`") });
        }
    }

    fn inherit(&mut self, pi: &Pi, files: &Files, runner: &Runner, source: Source) {
        self.add(runner.default_tools, source);
        // This runner's defaults are a list like any other.
        if runner.name == RunnerName::PiSubagentsJ0k3r {
            return;
        }
        self.inherits = true;
        let chosen = setting(pi, files, &["defaultTools"]).unwrap_or_default();
        let added = strings(&chosen).map(|tool| tool.trim_start_matches('+'));
        let added = added.filter(|tool| !tool.starts_with('-') && !runner.default_tools.contains(tool));
        self.add(added, Source::Other("`defaultTools` in settings.json"));
    }

    /// pi-subagents reads more of the header than `tools`, and settings replace it key by key.
    fn read_other_keys(&mut self, pi: &Pi, files: &Files, runner: &Runner, agent: &Definition) {
        let (text, name) = (agent.file.text(), agent.loads_as.as_deref().unwrap_or_default());
        let overridden = |key| setting(pi, files, &["subagents", "agentOverrides", name, key]);
        let list = |key| match overridden(key) {
            Some(value) => strings(&value).map(str::to_owned).collect::<Vec<_>>(),
            None => {
                let list = ToolList::parse(text, key, Dialect::ByLine).ok().flatten();
                list.iter().flat_map(ToolList::names).map(str::to_owned).collect()
            }
        };
        if let Some(tools) = overridden("tools") {
            *self = Self::default();
            self.add(strings(&tools), OVERRIDE);
            if tools == "inherit" {
                self.inherit(pi, files, runner, OVERRIDE);
            }
        }
        if !list("skills").is_empty() || !list("skill").is_empty() {
            self.add(["read"], Source::Other("its `skills`"));
        }
        let nests = match overridden("allowNestedSubagents") {
            Some(value) => value == true,
            None => {
                Header::parse(text).and_then(|header| header.scalar("allowNestedSubagents")) == Some("true")
            }
        };
        // A list filters this tool like any other.
        if nests && self.inherits {
            self.add(["subagent"], Source::Other("`allowNestedSubagents`"));
        }
        self.excluded = list("excludeTools");
    }
}

/// The project's value, else the user's. A runner may read a project's whether or not Pi trusts it.
fn setting(pi: &Pi, files: &Files, keys: &[&str]) -> Option<Value> {
    files.peek(&pi.project.join(".pi/settings.json"), keys).or_else(|| files.peek(&pi.settings_file(), keys))
}
