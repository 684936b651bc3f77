//! Finds and reads agents' files as Gemini CLI does. It drops an agent for any slip in its header.

use std::rc::Rc;

use camino::Utf8Path;
use serde_json::Value;

use super::Gemini;
use super::tool_names::{self, EVERYTHING};
use crate::document::front_matter::Header;
use crate::document::patch::header;
use crate::engine::{File, Files};
use crate::harness::{members, strings};
use crate::rules::tools::ToolRules;
use crate::rules::{Rules, markdown};
use crate::system::disk;
use crate::system::finding::{Code, Finding};

pub const FOLDER: &str = "agents";
pub const TOOLS: &str = "tools";
pub const OWN_SERVERS: &str = "mcp_servers";
/// The one that has all the tools of its parent.
pub const GENERALIST: &str = "generalist";
/// No file can take the place of these.
pub const BUILT_IN: [&str; 3] = ["cli_help", "codebase_investigator", GENERALIST];
/// What `${…}` may name in an agent's text.
const PLACEHOLDERS: [&str; 4] = ["activeModel", "cliVersion", "query", "today"];

pub struct Agent {
    pub name: String,
    pub file: Rc<File>,
    pub header: Value,
    /// The entries of its list, as rules name them. None if it inherits every tool.
    pub tools: Option<Vec<String>>,
}

/// The agents at the top of a folder. One that runs on another machine has no tools of this one's.
pub fn read(folder: &Utf8Path, servers: &[String], files: &Files) -> Vec<Result<Agent, Finding>> {
    let entries = match files.list(&folder.join(FOLDER)) {
        Ok(entries) => entries,
        Err(finding) => return vec![Err(finding)],
    };
    let mut agents = Vec::new();
    for (name, is_folder) in entries {
        if !is_folder && markdown::is_agent_file_name(&name) && !name.starts_with('_') {
            let file = markdown::read_agent(files, &folder.join(FOLDER).join(name));
            agents.extend(file.map(|file| Agent::new(file, servers)).transpose());
        }
    }
    agents
}

impl Agent {
    pub fn new(file: Rc<File>, servers: &[String]) -> Option<Self> {
        let fences = Header::parse(file.text())?;
        let header = header::strict(&file.text()[fences.inner.clone()]).unwrap_or_default();
        let is_remote = ["agent_card_url", "agent_card_json"].iter().any(|key| header.get(key).is_some());
        if is_remote || header.is_array() {
            return None;
        }
        let name = header["name"].as_str().or(fences.scalar("name")).or(file.path.file_stem())?.to_owned();
        let meant = |list| strings(list).map(|entry| tool_names::meant(entry, servers)).collect();
        let tools = header.get(TOOLS).map(meant);
        Some(Self { name, tools, header, file })
    }

    pub fn defect(&self) -> Option<String> {
        defect(self.file.text())
            .or_else(|| self.file.linked.then(|| "its file is a symbolic link".to_owned()))
    }

    pub fn loads(&self) -> Result<(), Finding> {
        let Some(cause) = self.defect() else { return Ok(()) };
        let message = format!("Gemini CLI cannot start {}, because {cause}", self.name);
        Err(Finding::warning(Code::AgentNotLoaded, message).at(&self.file.path).help("correct the file"))
    }

    /// Gemini CLI loads a project's agent only while the user has accepted these very bytes.
    pub fn is_acknowledged(&self, gemini: &Gemini, project: &Utf8Path, files: &Files) -> Result<(), Finding> {
        let accepted =
            files.peek(&gemini.user.join("acknowledgments/agents.json"), &[project.as_str(), &self.name]);
        if accepted.is_some_and(|digest| digest == disk::digest(self.file.text().as_bytes())) {
            return Ok(());
        }
        let message = format!("Gemini CLI skips {} until you accept this version of it", self.name);
        let help = "once it is applied, start `gemini` here, and enable the agent when it asks";
        Err(Finding::warning(Code::AgentUnapproved, message).at(&self.file.path).help(help))
    }

    pub fn rules<'a>(&self, rules: &'a Rules) -> ToolRules<'a> {
        let listed: Vec<_> = self.tools.iter().flatten().map(String::as_str).collect();
        ToolRules::select_with(rules.agents.iter(), &self.name, &listed, tool_names::spelled)
    }

    /// All the names and wildcards by which it gets tools, as rules spell them.
    pub fn held(&self) -> Vec<String> {
        let own_servers = members(&self.header[OWN_SERVERS]).map(|(name, _)| format!("mcp__{name}__*"));
        self.tools
            .clone()
            .unwrap_or_else(|| vec![EVERYTHING.to_owned()])
            .into_iter()
            .chain(own_servers)
            .collect()
    }

    pub fn lists(&self, tool: &str) -> bool {
        self.tools.as_ref().is_none_or(|entries| entries.iter().any(|entry| gives(entry, tool)))
    }
}

/// Whether an entry gives all that a name or wildcard stands for. Either may be in either spelling.
pub fn gives(entry: &str, tool: &str) -> bool {
    let (entry, tool) = (tool_names::spelled(entry), tool_names::spelled(tool));
    entry == tool || entry.strip_suffix('*').is_some_and(|start| tool.starts_with(start))
}

/// Why Gemini CLI does not start the agent of this text.
pub fn defect(text: &str) -> Option<String> {
    let fences = Header::parse(text)?;
    let Some(header @ Value::Object(_)) = header::strict(&text[fences.inner.clone()]) else {
        return Some("its header is not YAML".to_owned());
    };
    if let Some(key) = ["name", "description"].into_iter().find(|key| header.get(key).is_none()) {
        return Some(format!("it has no `{key}`"));
    }
    for (key, value) in members(&header) {
        if fences.fields(key).count() > 1 {
            return Some(format!("it has `{key}` twice"));
        }
        if let Some(problem) = key_problem(key, value) {
            return Some(problem);
        }
    }
    let is_word =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let mut named = text[fences.body..].split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    let strange = named.find(|name| is_word(name) && !PLACEHOLDERS.contains(name))?;
    Some(format!("its text has ${{{strange}}}, which is taken for an input that it lacks"))
}

pub fn key_problem(key: &str, value: &Value) -> Option<String> {
    let is_slug = |name: &str| {
        !name.is_empty()
            && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c))
    };
    let (fits, wanted) = match key {
        "name" if BUILT_IN.iter().any(|name| value == name) => (false, "free: a built-in agent has it"),
        "name" => (value.as_str().is_some_and(is_slug), "made of small letters, digits, _ and -"),
        "description" => (value.as_str().is_some_and(|text| !text.is_empty()), "a text"),
        "display_name" | "model" => (value.is_string(), "a text"),
        "kind" => (value == "local", "`local`"),
        "temperature" => (value.is_number(), "a number"),
        "max_turns" | "timeout_mins" => (value.as_u64().is_some_and(|it| it > 0), "a whole number from 1 up"),
        OWN_SERVERS => (value.is_object(), "a table"),
        TOOLS => {
            if let Some(entry) = strings(value).find(|entry| !tool_names::is_valid(entry)) {
                return Some(format!("it lists {entry}, which is not a name of Gemini CLI's"));
            }
            (value.as_array().is_some_and(|all| all.iter().all(Value::is_string)), "a list such as [a, b]")
        }
        _ => return Some(format!("`{key}` is not a key of its agents")),
    };
    (!fits).then(|| format!("its `{key}` is not {wanted}"))
}
