//! Finds and reads subagent files as Claude Code does.

use std::io::ErrorKind;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;
use walkdir::WalkDir;

use super::{header, tool_names};
use crate::document::front_matter::Header;
use crate::document::tool_list::ToolList;
use crate::document::{Dialect, pasted, text};
use crate::engine::{File, Files};
use crate::harness::{members, one_or_many};
use crate::rules::tools::ToolRules;
use crate::rules::{Rules, markdown};
use crate::system::finding::{Code, Finding};

pub const TOOLS: &str = "tools";
pub const DISALLOWED: &str = "disallowedTools";
/// Claude Code offers the tools of an agent's own servers even where a deny rule names them.
pub const OWN_SERVERS: &str = "mcpServers";

pub struct Agent {
    /// Its `name`. A file without one goes by its own, so that a rule meant for it can say so.
    pub name: String,
    pub file: Rc<File>,
    /// Why Claude Code skips the file, and the remedy.
    defect: Option<(&'static str, &'static str)>,
    /// The offset of a `---` inside a value, past which Claude Code reads no key.
    pub cut: Option<usize>,
    header: Value,
}

/// One way in which an agent comes by a tool, a whole server or everything.
#[derive(Clone)]
pub struct Source {
    pub entry: String,
    /// The header's key that brings it. None if the agent inherits every tool.
    pub key: Option<&'static str>,
}

/// Those of the folder's agents that Claude Code loads.
pub fn loaded(folder: &Utf8Path, files: &Files) -> Vec<Agent> {
    read(folder, files).into_iter().flatten().filter(|agent| agent.loads().is_ok()).collect()
}

/// The agents below a folder, through links and hidden folders. A file without a header, such as a
/// README, is none.
pub fn read(folder: &Utf8Path, files: &Files) -> Vec<Result<Agent, Finding>> {
    // Unlike the walk, this tells a missing folder from a link to nothing.
    match files.list(folder) {
        Ok(entries) if entries.is_empty() => return Vec::new(),
        Ok(_) => {}
        Err(finding) => return vec![Err(finding)],
    }
    let lossy = |path: &std::path::Path| Utf8PathBuf::from(path.to_string_lossy().into_owned());
    let is_agent = |path: &Utf8Path| path.file_name().is_some_and(markdown::is_agent_file_name);
    let (mut agents, mut paths) = (Vec::new(), Vec::new());
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        let path = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => lossy(entry.path()),
            Err(error) => {
                let path = error.path().map_or_else(|| folder.to_owned(), lossy);
                // A link back to a folder above leads to nothing new.
                let Some(cause) = error.io_error() else { continue };
                if cause.kind() == ErrorKind::PermissionDenied && !is_agent(&path) {
                    agents.push(Err(Finding::io("list the folder", &path, cause)));
                }
                path
            }
        };
        paths.extend(is_agent(&path).then_some(path));
    }
    paths.extend(files.unborn_below(folder).into_iter().filter(|path| is_agent(path)));
    agents.extend(
        paths.iter().filter_map(|path| markdown::read_agent(files, path).map(Agent::new).transpose()),
    );
    agents
}

impl Agent {
    pub fn new(file: Rc<File>) -> Option<Self> {
        let text = file.text();
        let stem = file.path.file_stem()?;
        let Some(fences) = Header::parse(text) else {
            let mut lines = text::without_bom(text).trim_start().lines().map(str::trim_end);
            lines.next().filter(|first| *first == "---")?;
            let name = lines.take_while(|line| *line != "---").find_map(|line| line.strip_prefix("name:"))?;
            let defect = (
                "its header does not start on the first line, or is never closed",
                "put it between two --- lines",
            );
            let name = name.trim().to_owned();
            return Some(Self { name, defect: Some(defect), cut: None, header: Value::Null, file });
        };
        let end = header::end(text, &fences);
        let header = header::read(&text[fences.inner.start..end]).unwrap_or_default();
        let words = |key: &str| header[key].as_str().filter(|words| !words.is_empty());
        let defect = match (words("name"), words("description")) {
            _ if !header.is_object() && text[fences.inner.clone()].contains(pasted::is_odd_space) => {
                Some(("its header is not YAML", "replace the no-break spaces in it with plain ones"))
            }
            _ if !header.is_object() => {
                Some(("its header is not YAML", "keep each value on one line after `key: `, or quote it"))
            }
            (None, _) => Some(("it has no `name`", "give it one")),
            (Some(name), _) if name.contains(':') => Some(("its `name` holds a colon", "rename the agent")),
            (_, None) => Some(("it has no `description`", "give it one")),
            _ => None,
        };
        let name = words("name").or(fences.scalar("name")).unwrap_or(stem).to_owned();
        let cut = (end < fences.inner.end).then_some(end);
        Some(Self { name, defect, cut, header, file })
    }

    /// Claude Code gives a plugin's agent no servers of its own.
    pub fn in_a_plugin(mut self) -> Self {
        if let Some(keys) = self.header.as_object_mut() {
            keys.shift_remove(OWN_SERVERS);
        }
        self
    }

    pub fn loads(&self) -> Result<(), Finding> {
        self.defect.map_or(Ok(()), |(cause, remedy)| {
            let message = format!("Claude Code does not load {}, because {cause}", self.name);
            Err(Finding::warning(Code::AgentNotLoaded, message).at(&self.file.path).help(remedy))
        })
    }

    /// The entries under a key, as they are written.
    pub fn list(&self, key: &'static str) -> Result<Option<Vec<&str>>, Finding> {
        let list = ToolList::parse(self.file.text(), key, Dialect::Yaml);
        Ok(list.map_err(|fault| self.file.finding(fault))?.map(|list| list.names().collect()))
    }

    /// The entries under a key, as Claude Code ends up with them.
    pub fn effective(&self, key: &str) -> Option<Vec<&str>> {
        let items = one_or_many(self.header.get(key)?);
        Some(items.iter().filter_map(Value::as_str).flat_map(tool_names::split).collect())
    }

    pub fn rules<'a>(&self, rules: &'a Rules) -> ToolRules<'a> {
        let listed = self.list(TOOLS).ok().flatten().or_else(|| self.effective(TOOLS));
        ToolRules::select(&rules.agents, &self.name, &listed.unwrap_or_default())
    }

    /// The server's entry in `mcpServers`, which brings its tools whatever `tools` says: the name
    /// itself, or a definition.
    pub fn own_server(&self, name: &str) -> Option<&Value> {
        let mut entries = self.header[OWN_SERVERS].as_array()?.iter();
        entries.find_map(|entry| if entry == name { Some(entry) } else { entry.get(name) })
    }

    /// What the agent has whatever its `tools` say: its own servers, and the tools for its `memory`.
    pub fn implied(&self) -> Vec<Source> {
        let mut implied = Vec::new();
        for entry in self.header[OWN_SERVERS].as_array().into_iter().flatten() {
            for server in entry.as_str().into_iter().chain(members(entry).map(|(name, _)| name.as_str())) {
                let entry = format!("mcp__{}__*", tool_names::spelled(server));
                implied.push(Source { entry, key: Some(OWN_SERVERS) });
            }
        }
        if matches!(self.header["memory"].as_str(), Some("user" | "project" | "local")) {
            implied.extend(
                ["Read", "Write", "Edit"].map(|tool| Source { entry: tool.into(), key: Some("memory") }),
            );
        }
        implied
    }

    pub fn sources(&self) -> Vec<Source> {
        let list = self.effective(TOOLS);
        let key = list.is_some().then_some(TOOLS);
        let entries = list.unwrap_or(vec![tool_names::EVERYTHING]).into_iter();
        let matching = entries.filter(|entry| tool_names::is_well_formed(entry));
        matching.map(|entry| Source { entry: entry.to_owned(), key }).chain(self.implied()).collect()
    }

    pub fn lists(&self, tool: &str) -> bool {
        self.effective(TOOLS).is_none_or(|list| list.iter().any(|entry| tool_names::grants(entry, tool)))
    }

    pub fn allows(&self, tool: &str) -> Result<(), Finding> {
        let denials = self.effective(DISALLOWED).unwrap_or_default();
        denials.iter().find(|entry| tool_names::disallows(entry, tool)).map_or(Ok(()), |entry| {
            let message =
                format!("{} does not get {tool}: {entry} in `{DISALLOWED}` takes it back", self.name);
            Err(Finding::warning(Code::ToolDisallowed, message)
                .at(&self.file.path)
                .help(format!("take {entry} out of `{DISALLOWED}`, or add the agent to the rule's `except`")))
        })
    }
}
