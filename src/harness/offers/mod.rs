//! What a harness would offer its model, judged from the files as they are: the doctor's input.

pub mod names;

use camino::Utf8PathBuf;
use indexmap::IndexMap;

use crate::rules::Rules;
use crate::rules::mcp::Exposure;
use crate::system::finding::Finding;

/// One MCP tool that the policy grants to one agent.
#[derive(Clone, Debug)]
pub struct Offer {
    /// The DSH profile.
    pub profile: Option<String>,
    /// None for the main session.
    pub agent: Option<String>,
    /// As the policy spells it: `mcp__server__tool`, or a form that names a whole server.
    pub tool: String,
    /// The server behind the tool, or why the files keep the tool from the model.
    pub server: Result<Server, Finding>,
}

/// A server as the harness would start it, with references to variables filled in. Never printed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server {
    pub name: String,
    /// The file that declares it.
    pub file: Utf8PathBuf,
    pub transport: Transport,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transport {
    Stdio {
        command: String,
        args: Vec<String>,
        env: IndexMap<String, String>,
        cwd: Option<String>,
    },
    Http {
        url: String,
        headers: IndexMap<String, String>,
    },
    /// Only the harness can tell, because a value is code or a command's output.
    Opaque,
}

impl Transport {
    /// From the keys that all harnesses share. `expand` gives a value of the named key as text.
    pub fn read(
        config: &serde_json::Value,
        expand: impl Fn(&str, &serde_json::Value) -> Option<String>,
    ) -> Self {
        let one = |key: &str| expand(key, &config[key]);
        let table = |key: &str| -> Option<IndexMap<_, _>> {
            config[key]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| Some((name.clone(), expand(key, value)?)))
                .collect()
        };
        let read = || {
            if config.get("command").is_none() {
                return Some(Self::Http { url: one("url")?, headers: table("headers")? });
            }
            let args = config["args"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|arg| expand("args", arg))
                .collect::<Option<_>>()?;
            Some(Self::Stdio { command: one("command")?, args, env: table("env")?, cwd: one("cwd") })
        };
        read().unwrap_or(Self::Opaque)
    }
}

/// The server and the tool in `mcp__server__tool`. A name for a whole server has no tool.
pub fn split_tool(name: &str) -> Option<(&str, Option<&str>)> {
    let rest = name.strip_prefix("mcp__")?;
    Some(
        rest.split_once("__")
            .map_or((rest, None), |(server, tool)| (server, Some(tool).filter(|tool| *tool != "*"))),
    )
}

/// A name or a pattern with `_` for every character that some harness replaces.
pub fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '*', "_")
}

impl Rules {
    /// The tools that the main session is meant to have: those that a rule exposes directly.
    pub fn session_tools(&self) -> Vec<String> {
        let mut tools = indexmap::IndexSet::new();
        for rule in &self.mcp {
            let direct = rule.expose.iter().filter(|(_, exposure)| **exposure == Exposure::Direct);
            let mut names: Vec<&str> = direct.map(|(tool, _)| tool.as_str()).collect();
            if names.is_empty() && rule.exposure == Some(Exposure::Direct) {
                names.push("*");
            }
            tools.extend(names.into_iter().map(|tool| format!("mcp__{}__{tool}", rule.server())));
        }
        tools.into_iter().collect()
    }
}
