//! What bears on Pi's tools in ways that the doctor does not model. An extension is code, which is never
//! run here. Its text is only searched for the calls by which it could change the tools.

use std::path::PathBuf;

use indexmap::IndexSet;
use walkdir::WalkDir;

use super::Pi;
use super::extensions::{self, Extension};
use super::runners::{GENTLE, J0K3R, PI_SUBAGENTS};
use super::setup::{ADAPTER, Setup};
use crate::engine::Files;
use crate::harness::declaration::Declaration;
use crate::harness::offers::unmodelled;
use crate::rules::names::plain;
use crate::system::finding::{Code, Finding};

const MODELLED: [&str; 4] = [GENTLE.package, PI_SUBAGENTS.package, J0K3R.package, ADAPTER];
/// In text without white space, and with one kind of quote.
const TAKES_TOOLS: [&str; 4] =
    ["setActiveTools", "before_provider_request", "mcp_servers_change", "registerCommand('mcp'"];
const ADDS_SERVERS: [&str; 1] = ["registerMcpServer"];
const RUNS_AGENTS: [&str; 3] = ["subagent", "Subagent", "'--tools'"];

#[derive(Default)]
pub struct Doubts {
    takes_tools: Option<Finding>,
    adds_servers: Option<Finding>,
    runs_agents: Option<Finding>,
}

impl Doubts {
    pub fn find(pi: &Pi, setup: &Setup, files: &Files) -> Self {
        let project = pi.trusts_project(files).then(|| pi.project.join(".pi"));
        let folders = project.into_iter().chain([pi.folder.clone()]);
        let mut doubts = Self::default();
        for extension in folders.flat_map(|folder| extensions::installed(&folder, &pi.home, files)) {
            if !extension.is_loaded || extension.is_ours() || MODELLED.contains(&extension.package.as_str()) {
                continue;
            }
            let text = code(&extension);
            let doubt = |words: &[&str], what: &str| {
                let what = match &text {
                    Some(text) if words.iter().any(|word| text.contains(word)) => what,
                    Some(_) => return None,
                    None => "is not installed yet, or cannot be read",
                };
                Some(unmodelled(&format!("{} {what}", extension.name), Some(&extension.origin)))
            };
            doubts.takes_tools =
                doubts.takes_tools.or_else(|| doubt(&TAKES_TOOLS, "may change a session's tools"));
            doubts.adds_servers =
                doubts.adds_servers.or_else(|| doubt(&ADDS_SERVERS, "adds servers of its own"));
            if !setup.is_known() {
                let what = "may run the agents, and is no runner that reconcile knows";
                doubts.runs_agents = doubts.runs_agents.or_else(|| doubt(&RUNS_AGENTS, what));
            }
        }
        doubts
    }

    /// Why a tool that the files give may be missing all the same. `names` are those of all servers.
    pub fn about_server(
        &self,
        server: &Declaration,
        names: &IndexSet<String>,
        is_for_an_agent: bool,
    ) -> Option<Finding> {
        let Declaration { name, file, config, .. } = server;
        if let Some(doubt) =
            self.takes_tools.as_ref().or(self.runs_agents.as_ref().filter(|_| is_for_an_agent))
        {
            return Some(doubt.clone());
        }
        let what = if config.get("oauth").is_some() || config.get("auth").is_some() {
            format!("the {name} server needs a sign-in")
        } else if config.get("protocol").is_some_and(|protocol| protocol != "auto") {
            format!("the {name} server's entry chooses a `protocol`")
        } else {
            let twin = names.iter().find(|other| *other != name && plain(other) == plain(name))?;
            format!("Pi takes {name} and {twin} for one server")
        };
        Some(unmodelled(&what, Some(file)))
    }

    /// Why a tool that the files do not give may be there all the same.
    pub fn about_cause(&self, cause: &Finding) -> Option<Finding> {
        match cause.code {
            Code::ServerMissing => self.adds_servers.clone(),
            Code::ToolUnlisted | Code::NoToolList | Code::ToolMisread => self.runs_agents.clone(),
            _ => None,
        }
    }
}

/// The extension's own scripts as one text. None if there is one that cannot be read.
fn code(extension: &Extension) -> Option<String> {
    if extension.entries.is_empty() {
        return None;
    }
    let mut paths: IndexSet<PathBuf> = extension.entries.iter().map(PathBuf::from).collect();
    // A lone script has the other extensions, or anything at all, beside it.
    let has_a_folder = extension.has("package.json") || extension.origin.file_stem() == Some("index");
    if has_a_folder {
        let walk = WalkDir::new(&extension.root).into_iter();
        let own =
            walk.filter_entry(|entry| entry.file_name() != "node_modules" && entry.file_name() != ".git");
        let is_script =
            |path: &PathBuf| path.extension().is_some_and(|end| end == "ts" || end == "js" || end == "mjs");
        paths.extend(
            own.flatten()
                .filter(|entry| entry.file_type().is_file())
                .map(|entry| entry.into_path())
                .filter(is_script),
        );
    }
    let mut text = String::new();
    for path in paths {
        let bytes = std::fs::read(path).ok()?;
        text.extend(String::from_utf8_lossy(&bytes).replace(['"', '`'], "'").split_whitespace());
    }
    Some(text)
}
